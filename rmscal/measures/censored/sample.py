"""Predicted risks beside censored outcomes: the one input that every measure at a horizon takes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rmscal.measures.censored.follow_up import FollowUp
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

    @cached_property
    def risk(self) -> Floats:
        return self.values if self.scale == "risk" else from_cloglog(self.values)

    @cached_property
    def cloglog(self) -> Floats:
        """Finite even for a risk of 0 or 1, which count as they do on the logit scale."""
        values = self.values if self.scale == "cloglog" else cloglog(self.values)
        if np.isfinite(values).all():
            return values
        with np.errstate(divide="ignore", over="ignore"):
            low, high = certain_logits(np.log(np.expm1(np.exp(values))))
        ends = (np.log(np.logaddexp(0, end)) for end in (low, high))
        return np.where(np.isfinite(values), values, np.where(values < 0, *ends))

    @cached_property
    def ranking(self) -> Ranking:
        """For the order and the ties alone."""
        return Ranking(
            self.values if self.scale == "risk" else self.cloglog, "mean", self.resolution
        )


@dataclass(frozen=True)
class CensoredSample:
    """Predictions, outcomes and (sets, rows) weights, all in the rows' own order."""

    risks: Risks
    follow_up: FollowUp
    weight: Floats

    @cached_property
    def n(self) -> Floats:
        return self.weight.sum(axis=1)


def cloglog(risk: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(-np.log1p(-risk))


def from_cloglog(values: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return -np.expm1(-np.exp(values))
