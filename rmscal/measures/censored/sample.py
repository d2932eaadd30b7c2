"""Predicted risks beside censored outcomes: the one input that every measure at a horizon takes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rmscal.measures.censored.bins import Bins, knots_for
from rmscal.measures.censored.follow_up import EVENT, FollowUp
from rmscal.measures.censored.hazards import Hazards, fit_hazards
from rmscal.measures.sample import Ranking, certain_logits
from rmscal.numerics.arrays import Floats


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
        return Ranking(
            self.values if self.scale == "risk" else self.cloglog, "mean", self.resolution
        )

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
    """Predictions, outcomes and (sets, rows) weights, all in the rows' own order."""

    risks: Risks
    follow_up: FollowUp
    weight: Floats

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
