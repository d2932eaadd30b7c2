"""`calibrate`: the apparent and bias-corrected calibration curves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from rmscal.data.frames import to_numbers
from rmscal.data.vectors import to_series
from rmscal.display import axes, calibration_plot
from rmscal.display.calibration_plot import Distribution
from rmscal.display.numbers import percent, plural, rounded
from rmscal.display.printout import Note, Part, Table, Verbatim
from rmscal.errors import RmscalError, choice
from rmscal.measures.censored.curves import to_smoother
from rmscal.measures.curves import CalibrationGap, Smoother, distribution, interpolate
from rmscal.measures.errors_of_curve import absolute_errors
from rmscal.measures.sample import Scored
from rmscal.measures.smooths import fit_smooth
from rmscal.measures.uncertainty import Survey
from rmscal.numerics.arrays import Floats
from rmscal.numerics.loess import Loess
from rmscal.numerics.ranks import order_statistics
from rmscal.resampling.engine import apparent, original_sample
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import spelt_out
from rmscal.verbs.internal.calibrate_groups import group_gaps, grouped_calibration
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_REPLICATES = 20_000_000  # resamples times grid points
_GRID_POINTS = 50
_TRIMMED = 4  # subjects beyond each end of the default grid
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True, repr=False, eq=False)
class Calibration(ResampledResult):
    """A calibration curve, corrected for overfitting.

    Attributes:
        table: R's 11 columns, a row per grid point.
        mae: The mean absolute distance of subjects' predictions from the corrected curve. As in R,
            it leaves out the `n_off_grid` subjects whose predictions lie beyond the curve.
        n: The subjects.
        mse: The mean squared distance.
        q90: The 0.9 quantile of the absolute distance.
    """

    n: int
    n_off_grid: int
    mae: float
    mse: float
    q90: float
    event: str
    distribution: Distribution

    @property
    def curve(self) -> pd.DataFrame:
        """`predicted`, `apparent`, `corrected`, `lower` and `upper`, on the outcome's scale."""
        table, grid = self.table, self.table["predy"]
        curves = {"apparent": table["calibrated.orig"], "corrected": table["calibrated.corrected"]}
        limits = {"lower": grid + table["Lower"], "upper": grid + table["Upper"]}
        return pd.DataFrame({"predicted": grid, **curves, **limits})

    def errors(self) -> Verbatim:
        """R's two lines."""
        return Verbatim(
            f"n={self.n}   Mean absolute error={rounded(self.mae, 3)}   "
            f"Mean squared error={rounded(self.mse, 5)}\n"
            f"0.9 Quantile of absolute error={rounded(self.q90, 3)}"
        )

    def printout(self) -> list[Part]:
        # R's two lines stand alone only where its trimmed ends are all that is missing, and are few.
        trimmed = self.n_off_grid <= min(2 * _TRIMMED, _NEGLIGIBLE_SHARE * self.n)
        left_out = [] if trimmed else self.left_out()
        return [
            self.errors(),
            *left_out,
            *self.resampled.record.printout(self.resampled.corrections),
        ]

    def left_out(self) -> list[Note]:
        """A note on the subjects that the errors leave out, if there are any."""
        if not self.n_off_grid:
            return []
        return [
            Note(
                f"These errors leave out {self.n_off_grid:,} of {plural(self.n, 'subject')}, whose "
                "predictions lie beyond the ends of the curve."
            )
        ]

    def _repr_html_(self) -> str:
        shown = self.curve.iloc[np.unique(np.linspace(0, len(self.table) - 1, 8).astype(int))]
        unsaid = "".join(note.html() for note in self.left_out() if note not in self.printout())
        return super()._repr_html_() + unsaid + Table.of(shown).bare().html()

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Draw both curves, the limits and the distribution of predictions.

        Args:
            label: Names this model where several share the Axes; only its corrected curve is drawn.
        """
        ax, record = axes.prepare(ax), self.resampled.record
        curve = self.curve.sort_values("predicted").to_numpy()
        grid, apparent, corrected, lower, upper = curve.T
        shown = np.append(curve, self.distribution.places[[0, -1]])
        low, high = np.nanmin(shown), np.nanmax(shown)
        labels = f"Predicted {self.event}", f"Observed {self.event}"
        if len(self.distribution.weights) == 2:
            low, high, labels = max(low, 0), min(high, 1), calibration_plot.event_labels(self.event)
        alone = label is None and not axes.series(ax)
        calibration_plot.square(ax, low, high, *labels)
        style = axes.next_style(ax)
        if alone:
            ax.plot(grid, apparent, color="0.1", linestyle=(0, (1.2, 1.6)), label="Apparent")
        ax.plot(grid, corrected, label=axes.plain(label or "Bias-corrected"), **style)
        if record.conf_int:
            name = f"{percent(record.conf_int)} confidence limits" if alone else None
            axes.band(ax, grid, lower, upper, style["color"], name)
        calibration_plot.distribution_strip(ax, self.distribution, style["color"])
        axes.legend(ax, "upper left")
        if alone:
            summary = f"n = {self.n:,}; mean absolute error = {rounded(self.mae, 3)}"
            if self.n_off_grid:
                summary += f"\n(without {self.n_off_grid:,} beyond the curve's ends)"
            calibration_plot.caption(ax, f"{summary}\n{record.description}")
        return ax


@spelt_out(ResamplingOptions)
def calibrate(
    fit: Any,
    *,
    predy: Any = None,
    smoother: Smoother | None = None,
    cmethod: str | None = None,
    m: float | None = None,
    cuts: Any = None,
    **options: Unpack[ResamplingOptions],
) -> Any:
    """rms's `calibrate`: observed against predicted, corrected for overfitting by resampling.

    At each point of a grid, the smooth of observed on predicted less the prediction is corrected
    for optimism as an index of `validate` is.

    Args:
        fit: From `lrm`, `ols`, `cph` or `procedure`; a statsmodels Logit, binomial GLM or OLS result; or
            a `Model` of your own.
        predy: The predictions at which to read the curves. By default, 50 from the 5th smallest
            to the 5th largest.
        smoother: "lowess" (the default), "loess", or a function of sorted x and y that returns the
            smoothed y, or a curve (x, y). For a censored outcome, "flexible" (the default),
            "spline" or "pseudo", as in `cal_curve`.
        cmethod: "KM" replaces a censored outcome's smooth curve by Kaplan-Meier estimates in groups
            of predicted survival, as in rms. With competing causes they are Aalen-Johansen's.
        m: With "KM", about how many subjects each group has; 150 by default.
        cuts: With "KM", the groups' bounds instead: predicted survivals that rise from 0 to 1.

    Returns:
        The apparent and corrected curves, and how far subjects' predictions lie from the latter:
        a `Calibration`, or with "KM" a `GroupedCalibration`.

    Examples:
        >>> import rmscal as rc
        >>> rng = rc.RRandom(124)
        >>> dat = rc.datasets.insteval()
        >>> dat = dat.iloc[rng.sample(len(dat), 1000)]
        >>> fit = rc.lrm("y > 3 ~ studage + lectage + service + dept", dat)
        >>> rc.calibrate(fit, B=400, seed=rng)
        n=1000   Mean absolute error=0.031   Mean squared error=0.00131
        0.9 Quantile of absolute error=0.053

    References:
        Harrell (2015). Regression Modeling Strategies, 2nd edition, chapter 10. Springer.
    """
    grouped = _is_grouped(cmethod, {"predy": predy, "smoother": smoother}, {"m": m, "cuts": cuts})
    with Study.open(fit, options, "calibrate") as study:
        if grouped:
            gaps = group_gaps(study, _before_step_down(study), m, cuts)
            return grouped_calibration(study, gaps, *study.run([gaps]))
        measure = calibration_gap(study, predy, smoother)
        return calibration(study, measure, *study.run([measure]))


def _is_grouped(cmethod: Any, of_curves: dict[str, Any], of_groups: dict[str, Any]) -> bool:
    if cmethod == "hare":
        to_smoother(cmethod, "cmethod")  # which says why not
    grouped = cmethod is not None and choice("cmethod", cmethod, ["KM"]) == "KM"
    for name, value in (of_curves if grouped else of_groups).items():
        if value is not None:
            raise RmscalError(
                f'{name}= {"does not apply to" if grouped else "needs"} cmethod="KM".'
            )
    return grouped


def calibration_gap(
    study: Study, predy: Any = None, smoother: Smoother | None = None
) -> CalibrationGap:
    """The measure, on a grid that suits the model."""
    weighted = study.model.rows.sampling_weight is not None
    smoother, original = study.model.outcome.smoother(smoother), study.original.ordered()
    if callable(smoother) and weighted:
        raise RmscalError('A smoother(x, y) cannot take sampling weights. Use "lowess" or "loess".')
    if original.is_constant()[0]:
        cause = "Step-down keeps no term" if study.options["bw"] else "The model has no predictors"
        raise RmscalError(f"{cause}, so all predictions are equal and there is no curve to draw.")
    if smoother == "loess":  # raises, with the reason, if these predictions defeat it
        x = np.repeat(original.predicted[0], _counts(study, study.original).astype(int))
        Loess.over(x, np.ones(len(x)))
        if study.model.outcome.is_risk and not study.as_rms:
            fit_smooth(original, Survey(original.weight[0]), "loess")
    grid = _default_grid(study) if predy is None else _given_grid(study, predy)
    return study.model.outcome.calibration_gap(grid, smoother, weighted)


def calibration(study: Study, measure: CalibrationGap, resampled: Resampled) -> Calibration:
    grid, (low, high) = measure.grid, study.model.outcome.bounds
    if not study.as_rms:
        if resampled.corrected.outside(low - grid, high - grid).any():
            resampled = resampled.noting("The curves and their limits are held within 0 and 1.")
        resampled = resampled.within(low - grid, high - grid)
    corrected = resampled.corrected
    curve = grid + corrected.corrected
    selection, subjects = resampled.record.selection, study.original
    if selection and not selection.resamples.any():
        raise RmscalError("Step-down keeps no term in any resample, so none has a curve.")
    if np.isnan(curve).all():
        predicted = subjects.ordered().predicted
        raise RmscalError(
            f"No resample has a curve between {grid.min():.4g} and {grid.max():.4g}; the predictions "
            f"run from {predicted.min():.4g} to {predicted.max():.4g}."
        )
    curves = {"calibrated.orig": grid + corrected.apparent, "calibrated.corrected": curve}
    table = pd.DataFrame({"predy": grid, **curves, **corrected.columns()})
    if selection and not selection.original.all():
        if study.as_rms:
            subjects = _before_step_down(study)
        else:
            resampled = resampled.noting(
                "The errors and the default grid are those of the selected model's predictions."
            )
    counts = _counts(study, subjects)
    if study.subset is not None and not study.as_rms:
        subjects = study.scored(subjects)
        counts = counts * (subjects.ordered().weight[0] > 0)
        resampled = resampled.noting("The errors are those of the subset's predictions.")
    n = round(counts.sum())
    if study.held_out:  # a forest's predictions for its own rows are too bold to stand for new ones
        subjects = study.held_out.sample()
    ordered = subjects.ordered()
    counts = ordered.weight[0] if study.held_out else counts
    rising, predicted = np.argsort(grid), ordered.predicted[0]
    gap = interpolate(predicted, grid[rising], curve[rising]) - predicted
    if study.held_out and not study.as_rms and (beyond := np.isnan(gap)).any():
        # The grid was laid before these predictions were known, so the rest is read off directly.
        rest = replace(measure, grid=predicted[beyond], fractional_weights=True)
        observed = rest(subjects, "test")[0] + rest.grid
        gap[beyond] = observed.clip(low, high) - predicted[beyond]
    errors = absolute_errors(gap, ordered.weight[0])
    return Calibration(
        table,
        resampled,
        n,
        round(counts[np.isnan(gap)].sum()),
        errors.mean,
        errors.mean_square,
        errors.q90,
        study.model.outcome.label,
        distribution(ordered),
    )


def _before_step_down(study: Study) -> Scored:
    model = study.model.without_selection()
    return original_sample(model, apparent(model)) if study.options["bw"] else study.original


def _counts(study: Study, sample: Scored) -> Floats:
    return sample.arrange(study.model.rows.count)[0]


def _default_grid(study: Study) -> Floats:
    sample = _before_step_down(study) if study.as_rms else study.original
    predicted, counts = sample.ordered().predicted[0], _counts(study, sample)
    n = round(counts.sum())
    if n < 2 * _TRIMMED + 2:
        raise RmscalError(
            f"Too few rows: a calibration curve needs at least 10, and there are {n}."
        )
    ranks = np.array([_TRIMMED, n - 1 - _TRIMMED])
    low, high = order_statistics(predicted, counts, ranks)
    if low == high and not study.as_rms:  # all but a few subjects have one prediction
        low, high = predicted[[0, -1]]
    return np.linspace(low, high, _GRID_POINTS)


def _given_grid(study: Study, predy: Any) -> Floats:
    grid = to_numbers(to_series([predy] if np.isscalar(predy) else predy, "predy"), "predy").copy()
    if not len(grid) or np.isnan(grid).any():
        raise RmscalError("predy must hold at least one number, and no missing values.")
    if study.model.outcome.is_risk and not 0 <= grid.min() <= grid.max() <= 1:
        raise RmscalError(f"predy must hold probabilities, not {grid.min():g} to {grid.max():g}.")
    if len(grid) * study.plan.size > MAX_REPLICATES:
        raise RmscalError(f"B times the length of predy is past the limit of {MAX_REPLICATES:,}.")
    return grid
