"""`val_prob`: rms's statistics for predictions made without these outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.groups import MAX_GROUPS, OVERALL
from rmscal.data.vectors import Vector
from rmscal.display import axes, calibration_plot
from rmscal.display.calibration_plot import Distribution
from rmscal.display.numbers import count, fixed, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import AS_RMS, flag, whole_number
from rmscal.measures import val_prob_indexes as indexes
from rmscal.measures.curves import distribution
from rmscal.measures.sample import Sample
from rmscal.numerics.arrays import Floats, expit, logit
from rmscal.numerics.ranks import quantiles
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.observations import Observations, observe

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUANTILES = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99)
_IN_THE_PLOT = ("C (ROC)", "R2", "Brier", "Intercept", "Slope", "Emax", "E90", "Eavg", "S:z", "S:p")
_CURVE_POINTS = 200


@dataclass(frozen=True, repr=False, eq=False)
class ProbabilityValidation(Printable):
    """What `val_prob` returns.

    Attributes:
        stats: R's 18 statistics. With `group`, R's 12 for each group, as a frame.
        quantiles: With `group`, those of each group's predictions.
        curve: `predicted` and `observed` along the smooth; with `group`, the group is the index.
    """

    stats: Any
    quantiles: pd.DataFrame | None
    curve: pd.DataFrame
    event: str
    distributions: Mapping[str, Distribution]
    notes: tuple[str, ...]

    @property
    def table(self) -> pd.DataFrame:
        """`stats` as a frame, with a row per group."""
        return self.stats.to_frame(OVERALL).T if self.quantiles is None else self.stats

    def printout(self) -> list[Part]:
        notes = list(map(Note, self.notes))
        if self.quantiles is None:
            thirds = (self.stats[start : start + 6] for start in (0, 6, 12))
            return [*(Table([*t.index], [[significant(v) for v in t]], 0) for t in thirds), *notes]
        return [
            Table.of(self.stats, {"n": count}, fixed(3)),
            Heading("Quantiles of Predicted Probabilities"),
            Table.of(self.quantiles, default=fixed(3)),
            *notes,
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The smooth, the logistic recalibration and the main statistics; or a curve per group."""
        grouped = self.quantiles is not None
        for name, spread in self.distributions.items():
            curve = self.curve.loc[[name]] if grouped else self.curve
            values = curve.assign(lower=np.nan, upper=np.nan).to_numpy()
            ax = calibration_plot.risk_curve(ax, values, spread, self.event, name, None)
        assert ax is not None
        if not grouped:
            if np.isfinite(self.stats["Slope"]):
                x = np.clip(self.curve["predicted"].to_numpy(), 1e-12, 1 - 1e-12)
                line = expit(self.stats["Intercept"] + self.stats["Slope"] * logit(x))
                ax.plot(x, line, label="Logistic calibration", **axes.next_style(ax))
                calibration_plot.curve_legend(ax)
            figures = (f"{name}  {fixed(3)(self.stats[name])}" for name in _IN_THE_PLOT)
            calibration_plot.caption(ax, "\n".join(figures))
        return ax


def val_prob(
    p: Any,
    y: Any,
    *,
    group: Any = None,
    weights: Any = None,
    normwt: bool = False,
    g_group: int = 4,
    event: object = None,
    as_rms: bool = False,
) -> ProbabilityValidation:
    """rms's `val.prob`. For intervals, and the definitions most papers use, see `assess`.

    Args:
        p: Predicted probabilities.
        y: Outcomes with two values.
        group: A label per row for the grouped form, or True for that form with one group. Numbers
            are cut into groups of about equal size.
        g_group: How many of those.
        weights: How many subjects each row stands for, as in R.
        normwt: Scale the weights so that they add up to the number of rows.
        event: The value of `y` that `p` predicts, as in `assess`.
        as_rms: Let the curve leave 0 to 1, and leave risks of 0 and 1 out of the line, as R does.

    Returns:
        R's statistics in `.stats`, and the curve.

    Examples:
        >>> stats = val_prob([0.4] * 100, [0, 0, 0, 1] * 25).stats
        >>> stats[["Eavg", "S:z", "S:p"]].round(4).tolist()
        [0.15, -3.0619, 0.0022]

    References:
        Harrell (2015). Regression Modeling Strategies, 2nd edition, chapter 10. Springer.

        Spiegelhalter (1986). Probabilistic prediction in patient management and clinical trials.
        Stat Med 5, 421-433.
    """
    groups = whole_number("g_group", g_group, 1, MAX_GROUPS)
    seen = observe(
        p,
        y,
        event,
        weights=weights,
        by=None if group is True else group,
        by_argument="group",
        regroup=lambda labels: _quantile_groups(labels, groups),
    )
    if flag("normwt", normwt) and seen.weights is not None:
        seen = replace(seen, weights=seen.weights / seen.weights.mean())
    notes = [f"{seen.heading()}.", *seen.dropped]
    if flag("as_rms", as_rms):
        notes += seen.certainty_notes("As in R, they are left out of the ranks and the line.")
    else:
        notes += [f"{note} {AS_RMS}" for note in seen.certainty_notes()]
    if weights is not None:
        notes.append("Weights are frequencies: a row stands for that many subjects.")
    with single_threaded_blas(), np.errstate(all="ignore"):
        if group is not None:
            return _grouped(seen, notes, as_rms)
        sample = seen.weighed_by(seen.weights)
        heights = _possible(indexes.lowess_heights(sample), notes, as_rms)
        scored = indexes.rms_indexes if as_rms else indexes.plain_indexes
        stats = pd.Series(scored(sample, heights))
    notes += seen.separation_notes()
    spread = {"Lowess": distribution(sample)}
    return ProbabilityValidation(
        stats, None, _curve(sample, heights), seen.event, spread, (*notes,)
    )


def _grouped(seen: Observations, notes: list[str], as_rms: bool) -> ProbabilityValidation:
    stats, spreads, curves, distributions = {}, {}, {}, {}
    for name, group in seen.groups().items():
        sample = group.weighed_by(group.weights)
        heights = _possible(indexes.group_heights(sample), notes, as_rms)
        stats[name] = indexes.group_indexes(sample, heights, as_rms)
        spreads[name] = quantiles(sample.predicted[0], sample.weight[0], np.array(_QUANTILES))
        curves[name], distributions[name] = _curve(sample, heights), distribution(sample)
    return ProbabilityValidation(
        pd.DataFrame(stats).T,
        pd.DataFrame(spreads, _QUANTILES).T,
        pd.concat(curves, names=["group"]).droplevel(1),
        seen.event,
        distributions,
        tuple(dict.fromkeys(notes)),
    )


def _possible(heights: Floats, notes: list[str], as_rms: bool) -> Floats:
    """The curve within 0 to 1, with a note if it strayed by more than rounding."""
    if as_rms:
        return heights
    held = np.clip(heights, 0, 1)
    if not np.allclose(held, heights, rtol=0, atol=1e-10):
        notes.append(f"The curve is held within 0 to 1, which R's leaves. {AS_RMS}")
    return held


def _curve(sample: Sample, heights: Floats) -> pd.DataFrame:
    x = sample.predicted[0]
    grid = np.unique(np.linspace(x[0], x[-1], _CURVE_POINTS))
    return pd.DataFrame({"predicted": grid, "observed": np.interp(grid, x, heights)})


def _quantile_groups(labels: Vector, count: int) -> Vector:
    """Numbers in groups that each end at a quantile, named as R names them."""
    if labels.kind != "number":
        return labels
    distinct, shares = np.unique(labels.values), np.arange(1, count + 1) / count
    ends = np.unique(np.quantile(labels.values, shares, method="inverted_cdf"))
    starts = [0, *distinct.searchsorted(ends, "right")]
    cuts = _told_apart(distinct[np.minimum(starts, len(distinct) - 1)])
    names = [
        low if past == first + 1 else f"[{low}, {high}{']' if past == len(distinct) else ')'}"
        for (first, past), (low, high) in zip(pairwise(starts), pairwise(cuts), strict=True)
    ]
    return Vector(ends.searchsorted(labels.values).astype(float), "factor", tuple(names))


def _told_apart(values: Floats) -> list[str]:
    """With 3 digits, or as many as whole numbers and close neighbours need."""
    for digits in range(max(3, len(f"{np.abs(values).max():.0f}")), 17):
        if len({significant(value, digits) for value in values}) == len(set(values)):
            return [significant(value, digits) for value in values]
    return [repr(value) for value in values.tolist()]
