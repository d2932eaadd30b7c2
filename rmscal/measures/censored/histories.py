"""Rows of a censored outcome as a model of hazards sees them, and predictions beside them."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.measures.censored.follow_up import EVENT, FROM_THE_START, FollowUp, join_rows
from rmscal.measures.censored.sample import CensoredSample, Risks
from rmscal.measures.sample import Ranking
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox.pairs import Pairs
from rmscal.numerics.cox.risk_sets import RiskSets


@dataclass(frozen=True, eq=False)
class Histories:
    """Worked out once for all resamples.

    Attributes:
        y: (3, rows): entry, time and status.
        weight: The rows' own, before any resampling.
        unit: What one copy of each row weighs, for sampling weights.
        subject: Whose each row is, from 0, if subjects have several.
        cause: The status whose hazard is modelled.
    """

    y: Floats
    weight: Floats
    horizon: float | None = None
    unit: Floats | None = None
    stratum: Ints | None = None
    subject: Ints | None = None
    efron: bool = True
    cause: int = EVENT

    def until(self, horizon: float | None) -> Histories:
        """With the risk sets and pairs that are known already."""
        histories = replace(self, horizon=horizon)
        vars(histories).update(sets=self.sets, pairs=self.pairs)
        return histories

    @cached_property
    def sets(self) -> RiskSets:
        return self._risk_sets(self.stratum)

    @cached_property
    def pooled(self) -> RiskSets:
        """Without the strata."""
        return self.sets if self.stratum is None else self._risk_sets(None)

    @cached_property
    def pairs(self) -> Pairs:
        return Pairs(self.sets)

    @cached_property
    def pooled_pairs(self) -> Pairs:
        return Pairs(self.pooled)

    @cached_property
    def share(self) -> Floats:
        """How much of a subject each row is."""
        if self.subject is None:
            return np.ones(len(self.weight))
        return 1 / np.bincount(self.subject)[self.subject]

    @cached_property
    def follow_up(self) -> FollowUp:
        """Up to the horizon, with a row for each unbroken stretch of a subject's time."""
        assert self.horizon is not None
        return FollowUp.until(self._joined[0], self.horizon, self.weight[self.first_rows])

    @property
    def first_rows(self) -> Ints | slice:
        """The row that each of those stretches begins with."""
        return self._joined[1]

    @cached_property
    def _joined(self) -> tuple[Floats, Ints | slice]:
        return (self.y, slice(None)) if self.subject is None else join_rows(self.y, self.subject)

    def _risk_sets(self, stratum: Ints | None) -> RiskSets:
        entry, time, status = self.y
        late = np.where(entry > 0, entry, FROM_THE_START) if (entry > 0).any() else None
        return RiskSets.of(time, status == self.cause, late, stratum)


class Forecasts:
    """A batch of models' predictions, (sets, rows), shared by their training and test samples.

    Args:
        linear: The linear predictors.
        risks: By the horizon, if there is one.
    """

    def __init__(self, linear: Floats, risks: Risks | None, resolution: float = 0.0) -> None:
        self.linear, self.risks, self.resolution = linear, risks, resolution
        self._of_stretches: Risks | None = None

    @cached_property
    def ranking(self) -> Ranking:
        return Ranking(self.linear, "mean", self.resolution)

    def of_stretches(self, first_rows: Ints | slice) -> Risks:
        risks = self.risks
        assert risks is not None
        if isinstance(first_rows, slice):
            return risks
        if self._of_stretches is None:
            self._of_stretches = Risks(risks.values[:, first_rows], risks.scale, risks.resolution)
        return self._of_stretches


@dataclass(frozen=True)
class SurvivalSample:
    """A batch of forecasts beside the whole of follow-up.

    Attributes:
        own_weight: (1 or sets, rows), in the rows' own order.
        deviances: (sets, 2): without predictors and with these, if the fits gave them already.
        unpermuted: Outcomes are permuted by moving the forecasts instead. These are the forecasts
            in their own places, and `source` says whose each outcome was given.
    """

    forecasts: Forecasts
    histories: Histories
    own_weight: Floats
    deviances: Floats | None = None
    unpermuted: Forecasts | None = None
    source: Ints | None = None

    @cached_property
    def weights(self) -> Floats:
        """`own_weight` with a row for every set."""
        return np.ascontiguousarray(np.broadcast_to(self.own_weight, self.forecasts.linear.shape))

    @property
    def whole(self) -> SurvivalSample:
        return self

    def for_measures(self) -> SurvivalSample | HorizonSample:
        """With a horizon, also a sample for all that is measured there."""
        if (risks := self.forecasts.risks) is None:
            return self
        rows, follow_up = self.histories.first_rows, self.histories.follow_up
        own, weight = self.forecasts.of_stretches(rows), np.ascontiguousarray(self.weights[:, rows])
        source = None if isinstance(rows, slice) else (risks, rows[None])
        return HorizonSample(own, follow_up, weight, source, whole=self)

    def tested_on(self, weight: Floats, y: Floats | None = None) -> Any:
        forecasts = self.unpermuted or self.forecasts
        return SurvivalSample(forecasts, self.histories, np.atleast_2d(weight)).for_measures()

    def only(self, rows: Bools) -> Any:
        chosen = rows if self.source is None else rows[self.source]
        return replace(self, own_weight=self.own_weight * chosen, deviances=None).for_measures()


@dataclass(frozen=True)
class HorizonSample(CensoredSample):
    """The risks by the horizon, which keep hold of the `whole` of follow-up."""

    whole: SurvivalSample = field(kw_only=True)

    def tested_on(self, weight: Floats, y: Floats | None = None) -> Any:
        return self.whole.tested_on(weight, y)

    def only(self, rows: Bools) -> Any:
        return self.whole.only(rows)
