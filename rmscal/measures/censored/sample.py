"""Predicted risks beside censored outcomes: the one input that every measure at a horizon takes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from rmscal.measures.censored.completion import GivenPrediction
from rmscal.measures.censored.follow_up import EVENT, FollowUp
from rmscal.measures.censored.hazards.bins import Bins, knots_for
from rmscal.measures.censored.hazards.flexible import Hazards, fit_hazards
from rmscal.measures.sample import Ranking, Sample, certain_logits
from rmscal.numerics.arrays import Bools, Floats, Ints


class Risks:
    """A batch of predictions for the horizon, (sets, rows), shared by all their samples.

    Args:
        scale: "cloglog" is log(-log(1 - risk)): a Cox model's linear predictor plus the log of its
            baseline hazard.
        resolution: Predictions closer than this are tied.
    """

    def __init__(
        self, values: Floats, scale: Literal["risk", "cloglog"] = "risk", resolution: float = 0.0
    ) -> None:
        self.values, self.scale, self.resolution = values, scale, resolution
        self._bins: dict[FollowUp, Bins] = {}

    @cached_property
    def risk(self) -> Floats:
        return self.values if self.scale == "risk" else from_cloglog(self.values)

    @cached_property
    def cloglog(self) -> Floats:
        """Finite even for a risk of 0 or 1, which count as they do on the logit scale."""
        return self._held(self._exact)

    def place(self, grid: Floats) -> Floats:
        """(sets, places): where these risks lie among `cloglog`."""
        return self._held(np.broadcast_to(cloglog(grid), (len(self.values), len(grid))))

    @cached_property
    def ranking(self) -> Ranking:
        """For the order and the ties alone."""
        return (
            self.by_risk if self.scale == "risk" else Ranking(self.cloglog, "mean", self.resolution)
        )

    @cached_property
    def by_risk(self) -> Ranking:
        return Ranking(self.risk, "risk", self.resolution if self.scale == "risk" else 0.0)

    @cached_property
    def twice(self) -> Ranking:
        """Each row's risk twice over: for the row as a control, and then as a case."""
        tied = self.ranking.score if self.scale == "risk" else from_cloglog(self.ranking.score)
        twice = Ranking(np.repeat(tied, 2, axis=1), "risk")
        rows = np.take_along_axis(self.ranking.order, twice.order // 2, axis=1)
        twice.order = 2 * rows + twice.order % 2
        return twice

    def bins(self, follow_up: FollowUp) -> Bins:
        if follow_up not in self._bins:
            events = follow_up.weight @ (follow_up.status == EVENT)
            self._bins[follow_up] = Bins(self.cloglog, follow_up.weight, knots_for(events))
        return self._bins[follow_up]

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Per set, the cloglogs that stand for risks of 0 and 1."""
        with np.errstate(divide="ignore", over="ignore"):
            low, high = certain_logits(np.log(np.expm1(np.exp(self._exact))))
        return np.log(np.logaddexp(0, low)), np.log(np.logaddexp(0, high))

    @cached_property
    def _exact(self) -> Floats:
        return self.values if self.scale == "cloglog" else cloglog(self.values)

    def _held(self, values: Floats) -> Floats:
        if np.isfinite(values).all():
            return values
        return np.where(np.isinf(values), np.where(values < 0, *self.ends), values)


@dataclass(frozen=True)
class CensoredSample:
    """Predictions, outcomes and (sets, rows) weights, all in the order of `follow_up`.

    Attributes:
        source: Where that is not the model's own: its predictions, and which of its rows these are,
            (1 or sets, rows).
    """

    risks: Risks
    follow_up: FollowUp
    weight: Floats
    source: tuple[Risks, Ints] | None = None

    @classmethod
    def of(cls, risks: Risks, y: Floats, horizon: float, weight: Floats) -> CensoredSample:
        """`y` is (3, rows), or (3, sets, rows) where each set has the outcomes in another order."""
        y = y.reshape(3, -1, y.shape[-1])
        if y.shape[1] == 1:
            return cls.of_rows(risks, FollowUp.until(y[:, 0], horizon), weight)
        rows = np.lexsort(y)
        return cls.of_rows(risks, FollowUp.until(y[:, 0, rows[0]], horizon), weight, rows)

    @classmethod
    def of_rows(
        cls, risks: Risks, follow_up: FollowUp, weight: Floats, rows: Ints | None = None
    ) -> CensoredSample:
        """From a model's predictions and weights, of which `follow_up` has these `rows`, or all."""
        weight = np.broadcast_to(weight, risks.values.shape)
        if rows is None:
            return cls(risks, follow_up, weight)
        rows = np.atleast_2d(rows)
        own = Risks(np.take_along_axis(risks.values, rows, 1), risks.scale, risks.resolution)
        return cls(own, follow_up, np.take_along_axis(weight, rows, 1), (risks, rows))

    def tested_on(self, weight: Floats, y: Floats | None = None) -> CensoredSample:
        if y is None:
            return replace(self, weight=self._own(weight))
        risks = self.source[0] if self.source else self.risks
        return CensoredSample.of(risks, y, self.follow_up.horizon, weight)

    def only(self, rows: Bools) -> CensoredSample:
        return replace(self, weight=self.weight * self._own(rows.astype(float)))

    def ordered(self) -> Sample:
        """Beside 1 for the event, 0 for none, or for a censored row the chance of it."""
        ranking, shares = self.risks.by_risk, GivenPrediction(self).shares
        chance = shares[1] / np.maximum(shares.sum(axis=0), 1)
        return Sample(ranking, ranking.arrange(chance), ranking.arrange(self.weight))

    def arrange(self, values: Floats) -> Floats:
        return self.risks.by_risk.arrange(self._own(values))

    def _own(self, values: Floats) -> Floats:
        values = np.atleast_2d(values)
        values = np.take_along_axis(values, self.source[1], 1) if self.source else values
        return np.broadcast_to(values, self.weight.shape)

    @cached_property
    def n(self) -> Floats:
        return self.weight.sum(axis=1)

    @cached_property
    def hazards(self) -> Hazards:
        """How the outcome depends on the prediction, in each set."""
        return fit_hazards(self.follow_up.pieces, self.risks.bins(self.follow_up), self.weight)


def cloglog(risk: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(-np.log1p(-risk))


def from_cloglog(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return -np.expm1(-np.exp(values))
