"""Predicted risks and observed outcomes as users hand them over, checked and paired."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from rmscal.data.doubts import check_spelling
from rmscal.data.frames import aligned, check_row_count, column_name, to_numbers, to_weights
from rmscal.data.groups import OVERALL, columns_of, crossed, names_in
from rmscal.data.left_out import drop_incomplete
from rmscal.data.surv import Surv
from rmscal.data.vectors import Vector, to_series, to_vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, choice, listing, warn
from rmscal.measures import steps
from rmscal.measures.assessment import Assessor
from rmscal.measures.net_benefit import NetBenefit
from rmscal.measures.sample import Ranking, Sample
from rmscal.measures.smooths import SMOOTHS, SPLINE_KNOTS, FittedCurve, fit_smooth
from rmscal.measures.uncertainty import Survey
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.outcomes.coding import code_levels
from rmscal.outcomes.event import check_same_target, event_of
from rmscal.outcomes.outcome import Outcome

_MOST_NAMES = 5  # a longer list is more likely labels, with some rows missing
_SWAPPED = "p and y look swapped: predictions come first, and outcomes second."
_HELD = (
    "On the {} scale they count as 0.001 and 0.999, or as just beyond the other risks if those "
    "go further."
)


@dataclass(frozen=True)
class Observations:
    """Complete pairs, with `y` as 0/1.

    Attributes:
        used: Which of the rows given they are.
    """

    p: Floats
    y: Floats
    outcome: Outcome
    used: Bools
    index: pd.Index
    weights: Floats | None = None
    cluster: Floats | None = None
    by: Vector | None = None
    dropped: tuple[str, ...] = ()
    by_name: str | None = None

    smoother_in_r: ClassVar[str] = "loess"
    smoother_of_ties: ClassVar[str | None] = "lowess"
    if_reversed: ClassVar[str] = "They may be the risk of the other value: say which with event=."

    @property
    def n(self) -> int:
        return len(self.p)

    @property
    def cases(self) -> Bools:
        """Who is seen to have the event."""
        return np.asarray(self.y == 1)

    @property
    def controls(self) -> Bools:
        """Who is seen not to."""
        return np.asarray(self.y == 0)

    @cached_property
    def weight(self) -> Floats:
        """Scaled to a mean of 1."""
        return np.ones(self.n) if self.weights is None else self.weights / self.weights.mean()

    @property
    def event(self) -> str:
        return self.outcome.label

    @cached_property
    def sample(self) -> Sample:
        """With weights as sampling weights: scaled to a mean of 1."""
        return self.weighed_by(None if self.weights is None else self.weight)

    def weighed_by(self, weights: Floats | None) -> Sample:
        ranking = Ranking(self.p[None], "risk")
        weight = np.ones((1, len(self.p))) if weights is None else ranking.arrange(weights)
        return Sample(ranking, ranking.arrange(self.y), weight)

    @cached_property
    def survey(self) -> Survey:
        """How the rows of `sample` were drawn."""
        cluster = None
        if self.cluster is not None:
            cluster = pd.factorize(self.sample.ranking.arrange(self.cluster)[0])[0]
        return Survey(self.sample.weight[0], cluster, self.weights is not None, self.n_rarer)

    @property
    def n_rarer(self) -> int:
        """How many have the event, or lack it if that is rarer."""
        return int(min(self.cases.sum(), self.controls.sum()))

    def smoother(self, given: object, *others: str) -> str | None:
        """The option, checked. `others` are curves that are not smooth, where they are offered."""
        return choice("smoother", given, (*SMOOTHS, *others)) if given else None

    def smooth(
        self, name: str | None, knots: int | None = None, as_rms: bool = False
    ) -> FittedCurve:
        return fit_smooth(self.sample, self.survey, name, knots or SPLINE_KNOTS, as_rms)

    def bins(self, count: int, equal_width: bool, level: float) -> dict[str, Floats]:
        return steps.binned(self.sample, self.survey, count, equal_width, level)

    def assessor(self, level: float) -> Assessor:
        return Assessor(self.sample, self.survey, level)

    def net_benefit(self, thresholds: Floats) -> tuple[Floats, Floats]:
        """With its standard errors."""
        measure = NetBenefit(thresholds)
        return measure(self.sample, "test")[0], measure.standard_errors(self.sample, self.survey)

    def groups(self, overall: bool = True) -> dict[str, Observations]:
        """Those of `by`, if any, and then all the rows."""
        by, everyone = self.by or Vector(np.empty(0)), {OVERALL: self} if overall else {}
        rows = (np.flatnonzero(by.values == code) for code in range(len(by.levels)))
        return dict(zip(by.levels, map(self.take, rows), strict=True)) | everyone

    def take(self, rows: Ints) -> Self:
        """Some rows. Within a single cluster they are taken as independent."""
        weights, cluster = (v if v is None else v[rows] for v in (self.weights, self.cluster))
        if cluster is not None and np.ptp(cluster) == 0:
            cluster = None
        return replace(
            self,
            p=self.p[rows],
            y=self.y.take(rows, axis=-1),
            weights=weights,
            cluster=cluster,
            by=None,
        )

    def heading(self) -> str:
        return f"n = {self.n:,}, of whom {self.cases.sum():,} with {self.event}"

    def method_notes(self) -> list[str]:
        """How outcomes that were not seen are allowed for."""
        return []

    def curve_notes(self, smoother: str) -> list[str]:
        """What a curve by this smoother assumes of them."""
        return []

    def definitions(self) -> list[str]:
        """`method_notes`, and what else a reader of `assess` must know of its figures."""
        return []

    def departures(self) -> list[str]:
        """Where the figures of `assess` differ noticeably from R's."""
        return []

    def doubts(self) -> list[str]:
        """Why any figure from these rows may be unsound."""
        return []

    def survey_notes(self) -> list[str]:
        notes = []
        if self.weights is not None:
            notes.append("Weights are sampling weights: their scale changes nothing.")
        if self.cluster is not None:
            notes.append(f"The limits allow for {plural(self.survey.n_units, 'cluster')}.")
        return notes

    def separation_notes(self) -> list[str]:
        """For a result that has a calibration slope."""
        if not self.n_rarer:
            return ["Events or non-events are lacking, so some measures do not exist."]
        note = "The predictions separate events from non-events, so no finite slope fits them."
        return [note] if self._separated and np.ptp(self.p) > 0 else []

    @property
    def _separated(self) -> bool:
        events, others = self.p[self.cases], self.p[self.controls]
        return bool(events.min() >= others.max() or events.max() <= others.min())

    def certainty_notes(self, treatment: str | None = None) -> list[str]:
        """For a result that has a fit on the logit scale."""
        certain = (self.p == 0) | (self.p == 1)
        if not certain.any():
            return []
        contradicted = ((self.p == 0) & self.cases) | ((self.p == 1) & self.controls)
        return [
            f"Predictions of exactly 0 or 1: {certain.sum():,}, of which the outcome contradicts "
            f"{contradicted.sum():,}. {treatment or _HELD.format(self.outcome.link)}"
        ]


def observe(
    p: Any, y: Any, event: object = None, *, scores: bool = False, **columns: Any
) -> Observations:
    """Pair the inputs row by row. With `scores`, `p` may be any numbers. `columns` go to `gather`."""
    if isinstance(y, Surv):
        raise RmscalError("This takes no censored outcome. Use assess(p, y, u=) or cal_curve.")
    risk, outcome, rest = gather(p, y, **columns)
    _check_outcome(risk, outcome)
    if not scores:
        check_risks(risk)
    name = column_name(y) or "y"
    event = event_of(p, name, outcome) if event is None else event
    coded, events = code_levels(name, outcome, event)
    check_same_target(p, coded)
    return Observations(risk, events, coded, **rest)


def gather(
    p: Any,
    y: Any,
    *,
    weights: Any = None,
    cluster: Any = None,
    by: Any = None,
    by_argument: str = "by",
    regroup: Callable[[Vector], Vector] = lambda labels: labels,
) -> tuple[Floats, Vector, dict[str, Any]]:
    """The complete rows' predictions and outcomes, and the other fields of `Observations`."""
    if isinstance(p, Surv):
        raise RmscalError(_SWAPPED)
    if getattr(p, "ndim", 1) == 2 and p.shape[1] == 2:
        raise RmscalError("p has two columns. From predict_proba, pass the event's: p[:, 1].")
    if 0 < len(names := names_in(by, len(p) if hasattr(p, "__len__") else 0)) < _MOST_NAMES:
        raise RmscalError(
            f"{by_argument} names {listing(names)}, but there are no data to look in. Pass the "
            f"columns themselves, such as data[{by!r}]."
        )
    by_columns = columns_of(by)
    grouping = {
        by_argument if len(by_columns) == 1 else f"{by_argument} ({name or place})": values
        for place, (name, values) in enumerate(by_columns, start=1)
    }
    optional = {"weights": weights, "cluster": cluster}
    series, index = pair(
        {"p": p, "y": y} | {name: v for name, v in optional.items() if v is not None} | grouping
    )
    risk, outcome = to_numbers(series["p"], "p"), to_vector(series["y"], "y")
    labels = {
        name: to_vector(series[name], name, dates_as_levels=True)
        for name in ("cluster", *grouping)
        if name in series
    }
    for name, vector in {"y": outcome, **labels}.items():
        check_spelling(vector, name)
    weight = to_weights(series["weights"], "weights") if "weights" in series else None
    absent = {"p missing": np.isnan(risk), "y missing": outcome.missing}
    for name, vector in labels.items():
        if not name.startswith("by"):  # a row in no group of `by` still counts overall
            absent[f"{name} missing"] = vector.missing
    if weight is not None:
        absent["weights missing or 0"] = ~(weight > 0)
    used, dropped = drop_incomplete(absent)
    labels = {name: vector.take(used) for name, vector in labels.items()}
    groups = None
    if grouping:
        groups = crossed([regroup(labels[name]) for name in grouping], by_argument)
        dropped += _ungrouped_notes(groups)
    if "cluster" in labels and np.ptp(labels["cluster"].values) == 0:
        raise RmscalError("cluster has one level, so no limits can allow for it. Leave it out.")
    rest = {
        "used": used,
        "index": index,
        "weights": None if weight is None else weight[used] * 1.0,
        "cluster": labels["cluster"].values if "cluster" in labels else None,
        "by": groups,
        "dropped": dropped,
        "by_name": ", ".join(name for name, _ in by_columns if name) or None,
    }
    return risk[used], outcome.take(used), rest


def _ungrouped_notes(groups: Vector) -> tuple[str, ...]:
    if not (ungrouped := groups.missing.sum()):
        return ()
    if ungrouped == len(groups.values):
        raise RmscalError("by is missing in every row.")
    note = f"by is missing in {plural(ungrouped, 'row')}: in no group, but counted overall."
    warn(note)
    return (note,)


def pair(given: dict[str, Any]) -> tuple[dict[str, pd.Series], pd.Index]:
    """Inputs of one length, whose Series all have one index."""
    first, values = next(iter(given.items()))
    labelled = [v.index for v in given.values() if isinstance(v, pd.Series)]
    index = to_series(values, first).index
    if labelled and len(labelled[0]) == len(index):
        index = labelled[0]
    check_row_count(len(index))
    if not len(index):
        raise RmscalError(f"{first} is empty.")
    return {name: aligned(name, values, index) for name, values in given.items()}, index


def check_risks(
    risk: Floats, argument: str = "p", otherwise: str = "logits, apply expit to them"
) -> None:
    known = risk[~np.isnan(risk)]
    if len(known) and not 0 <= known.min() <= known.max() <= 1:
        percentages = known.min() >= 0 and known.max() <= 100
        hint = "percentages, divide them by 100" if percentages else otherwise
        raise RmscalError(
            f"{argument} must hold probabilities from 0 to 1, but runs from {known.min():.10g} to "
            f"{known.max():.10g}. If these are {hint}."
        )


def to_thresholds(given: Any, most: int, argument: str = "thresholds") -> Floats:
    """Distinct probabilities in rising order."""
    listed = [] if given is None else [given] if np.isscalar(given) else given
    values = to_numbers(to_series(listed, argument), argument)
    values = np.unique([float(f"{value:.14g}") for value in values])  # 0.1 + 0.2 is meant as 0.3
    if not ((values >= 0) & (values < 1)).all() or len(values) > most:
        raise RmscalError(
            f"{argument} must be at most {most:,} values from 0 to below 1, such as [0.1, 0.2], not "
            f"{listing(values)}."
        )
    return values


def _check_outcome(risk: Floats, outcome: Vector) -> None:
    distinct = pd.unique(outcome.values)
    swapped = not outcome.is_factor and ((distinct > 0) & (distinct < 1)).any()
    if swapped and distinct.max() <= 1 and len(pd.unique(risk)) <= 2 and (risk % 1 == 0).all():
        raise RmscalError(_SWAPPED)
    if len(distinct) > 2:
        values = [outcome.levels[int(v)] for v in distinct] if outcome.is_factor else distinct
        raise RmscalError(f"y must have two values, such as 0 and 1, but has {listing(values, 5)}.")
