"""`instability`: how much each prediction owes to the luck of the sample (Riley and Collins 2023)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from rmscal.display import instability_plots
from rmscal.display.numbers import percent, significant
from rmscal.display.printout import Heading, Note, Part, Table
from rmscal.errors import RmscalError, choice, confidence_level, number
from rmscal.measures.curves import CalibrationGap
from rmscal.numerics.arrays import Floats
from rmscal.resampling.engine import Predictions
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import spelt_out
from rmscal.verbs.internal.calibrate import calibration_gap
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_TAIL_CELLS = 100_000_000
_DRAWN_SUBJECTS, _DRAWN_RESAMPLES, _DRAWN_DOTS = 300, 100, 3000
_KINDS = ("prediction", "calibration", "mape", "classification")


@dataclass(frozen=True, repr=False, eq=False)
class Instability(ResampledResult):
    """What `instability` returns.

    Attributes:
        table: Per subject: the model's own prediction (`predicted`), the range that holds most
            bootstrap models' (`lower`, `upper`), and their mean distance from it (`mape`). With a
            threshold, `reclassified` is the share of them on its other side.
        mape: The mean of `mape` over subjects.
        reclassified: The mean of `reclassified`, or None.
        curves: Each bootstrap model's calibration curve in the original rows, a column each.
    """

    mape: float
    reclassified: float | None
    threshold: float | None
    curves: pd.DataFrame
    event: str
    conf_int: float
    drawn: pd.DataFrame
    mape_error: float
    fifths: pd.DataFrame

    @property
    def replicates(self) -> pd.DataFrame:
        """Each resample's calibration curve."""
        return self.curves.T.rename_axis("resample")

    @property
    def monte_carlo_se(self) -> pd.Series:
        """The standard error that a finite B leaves in `mape`."""
        return pd.Series({"mape": self.mape_error}, name="monte_carlo_se")

    def printout(self) -> list[Part]:
        record = self.resampled.record
        title = f"Instability of predictions of {self.event}: {record.description}"
        return [Heading(title), *self.findings(), *record.printout()]

    def findings(self) -> list[Part]:
        """The printout without its heading, or the notes on the run."""
        figures = f"Mean absolute prediction error (MAPE) = {significant(self.mape, 3)}."
        if self.reclassified is not None:
            figures += (
                f" At a threshold of {self.threshold:g}, a bootstrap model classes "
                f"{percent(round(self.reclassified, 3))} of subjects differently."
            )
        return [
            Note(figures),
            Table.of(self.fifths),
            Note(
                f"Means by fifth of prediction. The ranges hold {percent(self.conf_int)} of models."
            ),
        ]

    def plot(self, ax: Axes | None = None, *, kind: str = "prediction") -> Axes:
        """One of the four plots: "prediction", "calibration", "mape" or "classification"."""
        kind, ordered = choice("kind", kind, _KINDS), self.table.sort_values("predicted")
        dots = ordered.iloc[np.unique(np.linspace(0, len(ordered) - 1, _DRAWN_DOTS).astype(int))]
        if kind == "prediction":
            parts = np.array_split(ordered.to_numpy()[:, :3], min(max(len(ordered) // 25, 4), 25))
            limits = np.array([part.mean(axis=0) for part in parts if len(part)])
            return instability_plots.predictions(ax, self.drawn, limits, self.event, self.conf_int)
        if kind == "calibration":
            own = self.curves.index + self.resampled.corrected.apparent
            return instability_plots.calibration(
                ax, self.curves.iloc[:, : 2 * _DRAWN_RESAMPLES], own, self.event
            )
        if kind == "classification" and self.threshold is None:
            raise RmscalError("The classification plot needs instability(fit, threshold=...).")
        column = "mape" if kind == "mape" else "reclassified"
        return instability_plots.per_subject(ax, dots, column, self.event, self.threshold)


class Spread:
    """Observes the refits' predictions go by. Of B per subject it keeps only the two tails."""

    def __init__(self, study: Study, threshold: float | None, conf_int: float) -> None:
        self.threshold, self.conf_int = threshold, conf_int
        self.own = study.model.predicted(study.apparent)[0]
        self.weight = study.model.rows.weight * (1 if study.subset is None else study.subset)
        self.tail = math.ceil((1 - conf_int) / 2 * (study.plan.size - 1)) + 1
        if 4 * self.tail * len(self.own) > MAX_TAIL_CELLS:
            raise RmscalError(
                f"Per-subject ranges of {len(self.own):,} rows by {study.plan.size:,} resamples "
                "would not fit in memory. Lower B."
            )
        rising = np.argsort(self.own, kind="stable")
        rising = rising[self.weight[rising] > 0]
        self.shown = rising[np.unique(np.linspace(0, len(rising) - 1, _DRAWN_SUBJECTS).astype(int))]
        self.distance, self.crossings = np.zeros((2, len(self.own)))
        self.held: list[Floats] = []
        self.drawn: list[Floats] = []
        self.means: list[float] = []

    def __call__(self, batch: Predictions) -> None:
        predicted = batch.predicted
        distance = np.abs(predicted - self.own)
        self.distance += distance.sum(axis=0)
        self.means += list(distance @ self.weight / self.weight.sum())
        if self.threshold is not None:
            self.crossings += ((predicted >= self.threshold) != (self.own >= self.threshold)).sum(
                axis=0
            )
        self.drawn += list(predicted[: max(_DRAWN_RESAMPLES - len(self.drawn), 0), self.shown])
        self.held.append(predicted.T)
        if sum(part.shape[1] for part in self.held) >= 4 * self.tail:
            self.held = [self._tails()]

    def table(self) -> dict[str, Floats]:
        """Per row. The limits are R's default quantiles."""
        tails, count = self._tails(), len(self.means)
        place = (1 - self.conf_int) / 2 * (count - 1)
        lower, upper = (
            side[:, int(place)] + place % 1 * (side[:, math.ceil(place)] - side[:, int(place)])
            for side in (tails, tails[:, ::-1])
        )
        columns = {
            "predicted": self.own,
            "lower": lower,
            "upper": upper,
            "mape": self.distance / count,
        }
        return columns | (
            {} if self.threshold is None else {"reclassified": self.crossings / count}
        )

    def _tails(self) -> Floats:
        values = np.empty((len(self.own), sum(part.shape[1] for part in self.held)))
        np.concatenate(self.held, axis=1, out=values).sort(axis=1)
        if values.shape[1] <= 2 * self.tail:
            return values
        return np.hstack([values[:, : self.tail], values[:, -self.tail :]])


@spelt_out(ResamplingOptions)
def instability(
    fit: Any, *, threshold: float | None = None, **options: Unpack[ResamplingOptions]
) -> Instability:
    """Build the model again in each bootstrap resample, and see how each subject's prediction moves.

    Args:
        fit: From `lrm`, `ols` or `procedure`; a statsmodels Logit, binomial GLM or OLS result; or
            a `Model` of your own.
        threshold: A decision threshold, for classification instability.
        B: Resamples; 200 by default.
        method: "boot", the default for every model, or a `Plan` of your own.
        repeats: Does not apply.
        conf_int: The share of the bootstrap models that each subject's range holds.

    Returns:
        Each subject's range of predictions, their mean distance from the model's own, and plots.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.lrm("hormon ~ rcs(age, 3) + meno + nodes", rc.datasets.gbsg())
        >>> round(rc.instability(fit, seed=1).mape, 3)
        0.029

    References:
        Riley and Collins (2023). Stability of clinical prediction models developed using
        statistical or machine learning methods. Biom J 65, 2200302.
    """
    method, conf_int = options["method"] or "boot", confidence_level(options["conf_int"])
    method = choice("method", method, ["boot"]) if isinstance(method, str) else method
    given = options | {"method": method, "conf_int": None}
    with Study.open(fit, given, "instability", resamples=200) as study:
        spread, measure = watch_spread(study, threshold, conf_int), calibration_gap(study)
        record, run = study.resample([measure], [spread])
        return instability_of(study, spread, measure, *study.corrected(record, run))


def watch_spread(study: Study, threshold: float | None, conf_int: float) -> Spread:
    bounds = study.model.outcome.bounds
    checked = None if threshold is None else number("threshold", threshold, *bounds)
    return Spread(study, checked, conf_int)


def instability_of(
    study: Study, spread: Spread, measure: CalibrationGap, resampled: Resampled
) -> Instability:
    model, columns = study.model, spread.table()
    table = pd.DataFrame({n: model.rows.by_record(v) for n, v in columns.items()})
    if study.subset is None:
        table.index = model.origin.used_index
    else:  # a row per subject
        records = model.rows.by_subject(np.arange(len(model.origin.used_index)))
        table = table.set_axis(model.origin.used_index[records])[study.subset]
    crossed = columns.get("reclassified")
    low, high = model.outcome.bounds  # which a local line can pass
    curves = np.clip(resampled.replicates.test + measure.grid, low, high)
    resampled = resampled.within(low - measure.grid, high - measure.grid)
    return Instability(
        table,
        resampled,
        float(np.mean(spread.means)),
        None if crossed is None else float(np.average(crossed, weights=spread.weight)),
        spread.threshold,
        pd.DataFrame(curves.T, pd.Index(measure.grid, name="predicted")),
        study.model.outcome.label,
        spread.conf_int,
        pd.DataFrame(np.transpose(spread.drawn), spread.own[spread.shown]),
        float(pd.Series(spread.means).sem()),
        _by_fifth(pd.DataFrame(columns), spread.weight),
    )


def _by_fifth(table: pd.DataFrame, weight: Floats) -> pd.DataFrame:
    """Means in five equal shares of the weight. A row on a boundary is shared."""
    order = np.argsort(table["predicted"].to_numpy(), kind="stable")
    reached = 5 * np.cumsum(np.append(0, weight[order])) / weight.sum()
    shares = np.diff(np.clip(reached - np.arange(5)[:, None], 0, 1), axis=1)
    return pd.DataFrame(
        shares @ table.to_numpy()[order], [f"Fifth {i}" for i in "12345"], table.columns
    )
