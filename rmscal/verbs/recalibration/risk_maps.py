"""Functions from a predicted risk, or a raw score, to a better risk."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.measures import steps
from rmscal.measures.sample import Sample, certain_logits
from rmscal.numerics.arrays import Floats, expit, logit
from rmscal.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Line:
    """A straight line on the logit scale.

    Attributes:
        ends: The logits that stand in for risks of exactly 0 and 1. Without them such risks stay
            as they are.
    """

    intercept: float
    slope: float
    ends: tuple[float, ...] = ()

    def __call__(self, values: Floats, scores: bool) -> Floats:
        logits = values if scores else logit(values)
        if self.ends:
            logits = np.nan_to_num(logits, nan=np.nan, neginf=self.ends[0], posinf=self.ends[1])
        return expit(self.intercept + self.slope * logits)


@dataclass(frozen=True)
class Steps:
    """Linear between its corners, and level beyond them."""

    corners: Floats
    heights: Floats

    def __call__(self, values: Floats, scores: bool) -> Floats:
        return np.where(np.isnan(values), np.nan, np.interp(values, self.corners, self.heights))


RiskMap = Line | Steps


def fit_map(method: str, outcome: Outcome, sample: Sample) -> RiskMap:
    """From one set of predictions. Scores have the scale "logit"."""
    if method == "isotonic":
        rows = sample.ranking.score[0], sample.observed[0], sample.weight[0]
        return Steps(*steps.isotonic(*(values[sample.weight[0] > 0] for values in rows)))
    intercepts, slope = outcome.line(sample, 1.0 if method == "intercept" else None)
    ends = tuple(end.item() for end in certain_logits(logit(sample.predicted)))
    return Line(float(intercepts[0]), slope, ends)
