"""Functions from a predicted risk, or a raw score, to a better risk."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.errors import RmscalError
from rmscal.measures import steps
from rmscal.measures.calibration_line import calibration_in_the_large, logistic_line
from rmscal.measures.sample import Ranking, Sample, certain_logits
from rmscal.numerics.arrays import Floats, expit, logit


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


def fit_map(method: str, ranking: Ranking, y: Floats, weight: Floats) -> RiskMap:
    """From one set of predictions, with `y` and `weight` in its order. Scores have scale "logit"."""
    if method == "isotonic":
        present = weight > 0
        return Steps(*steps.isotonic(ranking.score[0][present], y[present], weight[present]))
    sample = Sample(ranking, y[None], weight[None])
    if not (sample.level_weights > 0).all():
        raise RmscalError("Recalibration needs both events and non-events.")
    ends = tuple(end.item() for end in certain_logits(logit(ranking.predicted)))
    if method == "intercept":
        return Line(float(calibration_in_the_large(sample)[0]), 1.0, ends)
    line = logistic_line(sample)
    if line.separated[0] or np.isnan(line.slope[0]):
        cause = "are all equal" if line.constant[0] else "separate events from non-events"
        raise RmscalError(
            f'The predictions {cause}, so no finite slope fits. Use method="intercept".'
        )
    return Line(float(line.intercept[0]), float(line.slope[0]), ends)
