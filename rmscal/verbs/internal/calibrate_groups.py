"""`calibrate(cmethod="KM")`: Kaplan-Meier estimates in groups of predicted survival."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd

from rmscal.data.frames import to_numbers
from rmscal.data.vectors import to_series
from rmscal.display import axes, calibration_plot
from rmscal.display.calibration_plot import Distribution
from rmscal.display.numbers import count, percent, plural, rounded
from rmscal.display.printout import Note, Part, Table
from rmscal.errors import RmscalError, brief, number
from rmscal.measures.censored.groups import GroupGaps, quantile_cuts
from rmscal.measures.censored.sample import CensoredSample
from rmscal.measures.curves import distribution
from rmscal.measures.errors_of_curve import absolute_errors
from rmscal.measures.sample import Scored
from rmscal.numerics.arrays import Floats
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GROUPS = 10_000
_R_GROUP_SIZE = 150


@dataclass(frozen=True, repr=False, eq=False)
class GroupedCalibration(ResampledResult):
    """Calibration at a horizon in groups of subjects, corrected for overfitting.

    Attributes:
        table: R's columns, a row per group, on R's scale of survival. The indexes and their limits
            are observed less predicted; `std.err` is that of the log of `KM`.
        sizes: Each group's subjects.
        mae: The subjects' mean absolute distance between their group's corrected and predicted
            values. It leaves out those in a group that has no estimate.
        q90: The 0.9 quantile of that distance.
    """

    sizes: pd.Series
    mae: float
    q90: float
    event: str
    estimator: str
    distribution: Distribution

    @property
    def n(self) -> int:
        """The subjects."""
        return round(self.sizes.sum())

    @property
    def curve(self) -> pd.DataFrame:
        """`predicted`, `apparent`, `corrected`, `lower` and `upper`, as risks in rising order."""
        table, predicted = self.table, self.table["mean.predicted"]
        survival = {
            "predicted": predicted,
            "apparent": table["KM"],
            "corrected": table["KM.corrected"],
            "lower": predicted + table["Upper"],
            "upper": predicted + table["Lower"],
        }
        return (1 - pd.DataFrame(survival))[::-1].reset_index(drop=True)

    def printout(self) -> list[Part]:
        record, shown = self.resampled.record, self.table.dropna(axis=1, how="all")
        about = (
            f"{self.estimator} estimates of being free of {self.event}, less the predictions, in "
            f"{plural(len(shown), 'group')} of {plural(self.n, 'subject')}: {record.description}. "
            f"Mean absolute error={rounded(self.mae, 3)}."
        )
        if unknown := round(self.sizes[self.table["KM.corrected"].isna()].sum()):
            about += (
                f" That leaves out {unknown:,} in groups that are too small or not followed to u."
            )
        notes = record.printout(self.resampled.corrections)
        return [Table.of(shown, {"n": count}).bare(), Note(about), *notes]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Each group's observed risk against its mean prediction, before and after correction.

        Args:
            ax: Where to draw; by default a new figure.
            label: Names this model where several share the Axes; only corrected points are drawn.
        """
        record, curve = self.resampled.record, self.curve.dropna(subset="corrected")
        alone = label is None and (ax is None or not axes.series(axes.prepare(ax)))
        points, name = curve.drop(columns="apparent").to_numpy(), label or "Bias-corrected"
        if alone and record.conf_int:
            name += f", {percent(record.conf_int)} limits"
        ax = calibration_plot.risk_curve(
            ax, points, self.distribution, self.event, name, None, as_points=True
        )
        if alone:
            ax.plot(curve["predicted"], curve["apparent"], "x", color="0.1", label="Apparent")
        axes.legend(ax, "upper left")
        if alone:
            summary = f"n = {self.n:,}; mean absolute error = {rounded(self.mae, 3)}"
            calibration_plot.caption(ax, f"{summary}\n{record.description}")
        return ax


def group_gaps(study: Study, full: Scored, m: Any, cuts: Any) -> GroupGaps:
    """The measure. Without `cuts`, the groups are those of the `full` model's predictions."""
    if not isinstance(study.original, CensoredSample):
        study.model.outcome.require_target()
        raise RmscalError('cmethod="KM" is for a model of a censored outcome, such as cph\'s.')
    if cuts is None:
        size = _R_GROUP_SIZE if m is None else number("m", m, 2)
        risks = cast(CensoredSample, full).risks.by_risk.score[0]
        edges = quantile_cuts(1 - risks, full.arrange(study.model.rows.count)[0], size)
    elif m is not None:
        raise RmscalError("Give m= or cuts=, not both: each sets the groups.")
    else:
        edges = to_numbers(to_series([cuts] if np.isscalar(cuts) else cuts, "cuts"), "cuts")
        if len(edges) < 2 or not (np.diff(edges) > 0).all() or (edges[0], edges[-1]) != (0, 1):
            raise RmscalError(
                f"cuts must be predicted survivals that rise from 0 to 1, not {brief(cuts)}."
            )
    if len(edges) > MAX_GROUPS:
        raise RmscalError(f"That makes over {MAX_GROUPS:,} groups. Raise m, or give fewer cuts.")
    weighted = study.model.rows.sampling_weight is not None
    return GroupGaps(study.original.follow_up, edges, weighted, study.as_rms)


def grouped_calibration(
    study: Study, measure: GroupGaps, resampled: Resampled
) -> GroupedCalibration:
    sample = cast(CensoredSample, study.scored(study.original))
    with np.errstate(all="ignore"):
        groups = measure.of(sample)
    predicted, observed, error = groups.predicted[0], groups.observed[0], groups.error[0]
    if not study.as_rms:
        if resampled.corrected.outside(-predicted, 1 - predicted).any():
            resampled = resampled.noting("The estimates and their limits are held within 0 and 1.")
        resampled = resampled.within(-predicted, 1 - predicted)
    gaps = resampled.corrected
    if np.isnan(gaps.corrected).all():
        raise RmscalError("No group has an estimate at u in any resample. Raise m, or lower u.")
    competes = sample.follow_up.has_competing
    is_plain = not (competes or measure.weighted or study.units.are_clusters) or study.as_rms
    columns: dict[str, Floats] = {
        "index.orig": gaps.apparent,
        "training": gaps.training,
        "test": gaps.test,
        "mean.optimism": gaps.optimism,
        "mean.corrected": gaps.corrected,
        "n": gaps.n,
        "mean.predicted": predicted,
        "KM": observed,
        "KM.corrected": predicted + gaps.corrected,
        "std.err": error if is_plain and not competes else np.full(len(error), np.nan),
        "Lower": gaps.lower,
        "Upper": gaps.upper,
    }
    if not study.as_rms and (stuck := (observed <= 0) | (observed >= 1)).any():
        for name in ("std.err", "Lower", "Upper"):
            columns[name] = np.where(stuck, np.nan, columns[name])
        resampled = resampled.noting(
            "An estimate of 0 or 1 has no limits: resamples cannot show how uncertain it is."
        )
    errors = absolute_errors(gaps.corrected, groups.weight[0])
    return GroupedCalibration(
        pd.DataFrame(columns),
        resampled,
        pd.Series(groups.size[0], name="subjects"),
        errors.mean,
        errors.q90,
        study.model.outcome.label,
        "Aalen-Johansen" if competes else "Kaplan-Meier",
        distribution(sample.ordered()),
    )
