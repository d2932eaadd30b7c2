"""`assess`: external validation in one table, with an interval for every figure."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.groups import OVERALL
from rmscal.data.surv import Surv
from rmscal.display import axes, calibration_plot
from rmscal.display.numbers import percent, with_limits
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, choice, confidence_level, flag, whole_number
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.cal_curve import (
    CalibrationCurve,
    Curve,
    curve_result,
    smooth_table,
    smoother_notes,
)
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.observations import Observations, to_thresholds
from rmscal.verbs.external.verdict import Verdict
from rmscal.verbs.seeds import Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SIMULATIONS = 20_000
_MOST_PANELS = 30
_AT_A_GLANCE = ("AUC", "Observed/expected", "Slope", "ICI")
_FEW_CLUSTERS = 20
_INTERCEPTS = (
    "Calibration-in-the-large is the intercept with the slope held at 1; Intercept is fitted "
    "together with Slope. ICI, E50, E90, Emax and ECI measure the {} curve."
)
_ACROSS = (
    "Share across: the subjects whose observed risk, read off the curve, lies on the other side of "
    "the threshold from their prediction."
)


@dataclass(frozen=True, repr=False, eq=False)
class Assessment(Printable):
    """What `assess` returns.

    Attributes:
        table: `estimate`, `lower` and `upper` per measure. With `by`, the index is (group, measure),
            and the last group is "Overall".
        counts: `n` and `events` per group.
        non_events: Per group, how many are seen not to have the event.
        calibration: The curves that the errors are read from.
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    calibration: CalibrationCurve
    notes: tuple[str, ...]
    origin: Seed
    non_events: Mapping[str, int]

    @property
    def overall(self) -> pd.DataFrame:
        """The part of `table` that is about all the rows."""
        return self._tables()[OVERALL]

    @property
    def curve(self) -> pd.DataFrame:
        """`predicted`, `observed`, `lower` and `upper`."""
        return self.calibration.curve

    @property
    def seed(self) -> int | RRandom:
        """What to pass as `seed=` to repeat the simulated limits."""
        return self.origin.value()

    @property
    def verdict(self) -> str:
        """What the intervals show about all the rows, and how large the error is."""
        return self.verdicts[OVERALL]

    @property
    def verdicts(self) -> dict[str, str]:
        """The same for each group."""
        return {name: str(verdict) for name, verdict in self._verdicts().items()}

    def printout(self) -> list[Part]:
        return [*self.overall_printout(), *self.groups_printout(), *map(Note, self.notes)]

    def overall_printout(self) -> list[Part]:
        title = f"Performance, with {percent(self.calibration.conf_int)} intervals"
        table = Table.of(self.overall.rename_axis(None))
        return [Heading(title), table, Note(self.verdict)]

    def groups_printout(self) -> list[Part]:
        """A row per group, and what its intervals show."""
        *groups, _ = self._tables().items()
        rows = [
            [name, *(f"{n:,}" for n in self.counts.loc[name])]
            + [with_limits(table.loc[measure]) for measure in _AT_A_GLANCE]
            for name, table in groups
        ]
        if not rows:
            return []
        parts: list[Part] = [Table([self.calibration.by or "", "n", "events", *_AT_A_GLANCE], rows)]
        *verdicts, _ = self._verdicts().items()
        parts += [Note(f"{self.calibration.title(name)}: {v}") for name, v in verdicts if v.finding]
        if unjudged := [name for name, v in verdicts if v.has_too_few and not v.finding]:
            titles = "; ".join(map(self.calibration.title, unjudged))
            parts.append(Note(f"There are too few events to judge: {titles}."))
        return parts

    def plot(
        self, ax: Axes | None = None, *, label: str | None = None, group: str | None = None
    ) -> Axes:
        """The calibration curve with the main figures.

        With `by`, a panel per group, whose first Axes is returned; given `ax`, all on that one;
        given `group`, that group alone.
        """
        tables = self._tables()
        name = None if group is None else choice("group", str(group), list(tables))
        if name and len(tables) > 1:
            ax = self.calibration.only(name).plot(ax, label=label)
            calibration_plot.caption(ax, self._caption(name))
            return ax
        if len(tables) == 1:
            alone = label is None and (ax is None or not axes.series(ax))
            ax = self.calibration.plot(ax, label=label)
            if alone:
                calibration_plot.caption(ax, self._caption(OVERALL))
            return ax
        if ax is not None or len(tables) > _MOST_PANELS:
            return self.calibration.plot(ax, label=label)
        squares = calibration_plot.panel(len(tables))
        for name, square in zip(tables, squares, strict=True):
            self.plot(square, group=name)
        calibration_plot.share_scale(squares)
        return squares[0]

    def _tables(self) -> dict[str, pd.DataFrame]:
        if self.table.index.nlevels == 1:
            return {OVERALL: self.table}
        return {name: self.table.xs(name) for name in self.counts.index}

    def _verdicts(self) -> dict[str, Verdict]:
        events, tables = self.counts["events"], self._tables().items()
        return {name: Verdict(t, events[name], self.non_events[name]) for name, t in tables}

    def _caption(self, group: str) -> str:
        table, (n, events) = self._tables()[group], self.counts.loc[group]
        names = ("AUC", "O/E", "Slope", "ICI")
        figures = (with_limits(table.loc[measure]) for measure in _AT_A_GLANCE)
        lines = [f"{name} {figure}" for name, figure in zip(names, figures, strict=True)]
        counted = f"n = {n:,}, {events:,} events"
        if censored := n - events - self.non_events[group]:
            counted += f", {censored:,} censored"
        return "\n".join([counted, *lines])


def assess(
    p: Any,
    y: Any,
    *,
    u: float | None = None,
    by: Any = None,
    thresholds: Any = None,
    weights: Any = None,
    cluster: Any = None,
    event: object = None,
    smoother: str | None = None,
    conf_int: float = 0.95,
    B: int = 1000,
    seed: int | RRandom | None = None,
    as_rms: bool = False,
) -> Assessment:
    """Discrimination, calibration and overall accuracy of predictions made without these outcomes.

    Args:
        p: Predicted probabilities.
        y: Outcomes with two values, or a `Surv`.
        u: With a `Surv`, the horizon: `p` is the risk of the event by this time.
        by: A site, subgroup or period per row, for the same figures in each; or several such
            columns, for each combination.
        thresholds: Decision thresholds at which to read the observed risk.
        weights: Sampling weights.
        cluster: A label per row, where rows with the same one are not independent.
        event: The value of `y` that `p` predicts. It is needed for labels other than no and yes,
            unless `p` is a model's own predictions. Of two numbers it is the larger.
        smoother: "loess", "lowess" or "spline". By default loess, or lowess where ties or
            skew make loess swing. With a `Surv`, "flexible", "spline" or "pseudo", as in `cal_curve`.
        conf_int: The level of the intervals.
        B: How many curves to simulate for the limits of ICI and its kin. Nothing else is random.
        seed: For that simulation. Without one, a seed is drawn and kept in the result.
        as_rms: With a `Surv`, give the figures of R's riskRegression and survival packages, which
            are biased if censoring depends on risk.

    Returns:
        A table of measures with their intervals, the calibration curve, and a verdict in words.
        A `Surv` adds Harrell's and Uno's C.

    Examples:
        >>> p, y = [0.1, 0.2, 0.3, 0.6, 0.7, 0.9] * 10, [0, 0, 1, 0, 1, 1] * 10
        >>> assess(p, y, seed=1).table.loc["AUC"].round(3).tolist()
        [0.889, 0.808, 0.97]

        >>> import rmscal as rc
        >>> data = rc.datasets.gbsg()
        >>> risk = 1 - 0.7 ** (data["nodes"] ** 0.5)
        >>> result = assess(risk, rc.Surv(data["rfstime"], data["status"]), u=1826, seed=1)
        >>> result.table.loc["Observed/expected"].round(2).tolist()
        [1.06, 0.97, 1.15]

    References:
        Van Calster et al. (2016). A calibration hierarchy for risk models was defined. J Clin
        Epidemiol 74, 167-176.

        Austin and Steyerberg (2019). The Integrated Calibration Index (ICI) and related metrics.
        Stat Med 38, 4051-4065.

        DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more correlated
        receiver operating characteristic curves. Biometrics 44, 837-845.

        McLernon et al. (2023). Assessing performance and clinical usefulness in prediction models
        with survival outcomes. Ann Intern Med 176, 105-114.
    """
    level, cuts = confidence_level(conf_int), to_thresholds(thresholds, 100).tolist()
    simulations = whole_number("B", B, 20, MAX_SIMULATIONS)
    if flag("as_rms", as_rms) and not isinstance(y, Surv):
        raise RmscalError("as_rms= is for a Surv. For rms's figures of a binary y, use val_prob.")
    seen = observe_at(p, y, u, event, as_rms=as_rms, weights=weights, cluster=cluster, by=by)
    return assessment(seen, seed, cuts, seen.smoother(smoother), level, simulations)


def assessment(
    seen: Observations,
    seed: int | RRandom | None,
    cuts: Sequence[float] = (),
    smoother: str | None = None,
    level: float = 0.95,
    simulations: int = 1000,
) -> Assessment:
    origin, stream = Seed.open(seed)
    groups = seen.groups()
    tables, curves = {}, {}
    with single_threaded_blas(), np.errstate(all="ignore"):
        for name, group in groups.items():
            own = stream if name == OVERALL else copy.copy(stream)  # no group depends on another
            smooth = group.smooth(smoother)
            rows = group.assessor(level).table(smooth, cuts, simulations, own)
            tables[name] = pd.DataFrame(rows.values(), pd.Index(rows, name="measure"), dtype=float)
            drawn = smooth_table(smooth, None, "binomial", level)
            curves[name if seen.by else None] = Curve(group, smooth.name, drawn)
    counts = {name: (group.n, int(group.cases.sum())) for name, group in groups.items()}
    return Assessment(
        pd.concat(tables, names=["group"]) if seen.by else tables[OVERALL],
        pd.DataFrame(counts, ["n", "events"]).T,
        curve_result(seen, curves, level, []),
        (*_notes(seen, groups, curves, cuts), *origin.notes()),
        origin,
        {name: int(group.controls.sum()) for name, group in groups.items()},
    )


def _notes(
    seen: Observations,
    groups: dict[str, Observations],
    curves: dict[str | None, Curve],
    thresholds: Sequence[float],
) -> list[str]:
    smoother = [*curves.values()][-1].smoother
    notes = [f"{seen.heading()}. {_INTERCEPTS.format(smoother)}", *seen.definitions()]
    notes += [*seen.departures(), *seen.curve_notes(smoother), *smoother_notes(curves)]
    if thresholds:
        notes.append(_ACROSS)
    notes += [*seen.dropped, *seen.certainty_notes(), *seen.survey_notes()]
    for name, group in groups.items():
        where = "" if name == OVERALL else f"{name}: "
        notes += [where + note for note in (*group.doubts(), *group.separation_notes())]
        if group.cluster is not None and group.survey.n_units < _FEW_CLUSTERS:
            notes.append(f"{where}So few clusters ({group.survey.n_units}) give rough limits.")
    if seen.cluster is not None and any(group.cluster is None for group in groups.values()):
        notes.append("A group that is a single cluster has limits for that cluster alone.")
    return notes
