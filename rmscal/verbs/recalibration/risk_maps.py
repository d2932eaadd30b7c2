"""Functions from a predicted risk, or a raw score, to a better risk."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from rmscal.measures import steps
from rmscal.measures.censored.sample import cloglog, from_cloglog
from rmscal.measures.sample import Ranking, certain_logits
from rmscal.numerics.arrays import Bools, Floats, expit, logit
from rmscal.verbs.external.observations import Observations

_SCORE_RANGE = (-5.0, 2.0)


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


class HazardLine(Line):
    """The same on the scale of log(-log(1 - risk)), where it keeps a Cox model a Cox model."""

    def __call__(self, values: Floats, scores: bool) -> Floats:
        logs = values if scores else cloglog(values)
        logs = np.nan_to_num(logs, nan=np.nan, neginf=self.ends[0], posinf=self.ends[1])
        return from_cloglog(self.intercept + self.slope * logs)


@dataclass(frozen=True)
class Steps:
    """Linear between its corners, and level beyond them."""

    corners: Floats
    heights: Floats

    def __call__(self, values: Floats, scores: bool) -> Floats:
        return np.where(np.isnan(values), np.nan, np.interp(values, self.corners, self.heights))


RiskMap = Line | Steps


class Corrector:
    """Fits maps to some predictions and their outcomes. With `scores` they may be any numbers."""

    line: ClassVar[type[Line]] = Line

    def __init__(self, seen: Observations, scores: bool) -> None:
        self.seen, self.scores = seen, scores

    def fit(self, method: str, rows: Bools | None = None) -> RiskMap:
        """To these rows, or all."""
        sample = self._sample if rows is None else self._sample.only(rows)
        if method != "isotonic":
            return self._line(
                *self.seen.outcome.line(sample, 1.0 if method == "intercept" else None)
            )
        ordered = sample.ordered()
        columns = sample.arrange(self.seen.p)[0], ordered.observed[0], ordered.weight[0]
        return Steps(*steps.isotonic(*(values[ordered.weight[0] > 0] for values in columns)))

    @cached_property
    def _sample(self) -> Any:
        ranking = Ranking(self.seen.p[None], "logit" if self.scores else "risk")
        return self.seen.outcome.sample(ranking, self.seen.y, self.seen.weight)

    def _line(self, intercepts: Floats, slope: float) -> Line:
        ends = tuple(end.item() for end in certain_logits(logit(self._sample.predicted)))
        return Line(float(intercepts[0]), slope, ends)


class _HazardCorrector(Corrector):
    """Raw scores are first put in a range where they can stand for risks."""

    line = HazardLine

    @cached_property
    def _rescaling(self) -> tuple[float, float]:
        if not self.scores:
            return 0.0, 1.0
        factor = (_SCORE_RANGE[1] - _SCORE_RANGE[0]) / (np.ptp(self.seen.p) or 1)
        return _SCORE_RANGE[0] - factor * self.seen.p.min(), factor

    @cached_property
    def _sample(self) -> Any:
        (shift, factor), p = self._rescaling, self.seen.p
        ranking = Ranking((from_cloglog(shift + factor * p) if self.scores else p)[None], "risk")
        return self.seen.outcome.sample(ranking, self.seen.y, self.seen.weight)

    def _line(self, intercepts: Floats, slope: float) -> Line:
        (shift, factor), ends = (
            self._rescaling,
            tuple(end.item() for end in self._sample.risks.ends),
        )
        return HazardLine(float(intercepts[0] + slope * shift), float(slope * factor), ends)


CORRECTORS = {"logit": Corrector, "cloglog": _HazardCorrector}
"""By the outcome's `link`."""
