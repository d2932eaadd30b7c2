"""Scoring only some of the rows that a model is fitted to."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from rmscal.measures.sample import Role, Sample
from rmscal.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Subset:
    rows: Bools

    def of(self, sample: Sample) -> Sample:
        weight = sample.weight * sample.ranking.arrange(self.rows.astype(float))
        return replace(sample, weight=weight, penalty=None)

    def score(
        self, measure: Callable[[Sample, Role], Floats], sample: Sample, role: Role
    ) -> Floats:
        """Always as a test sample: a fit is not ideal in part of its rows."""
        return measure(self.of(sample), "test")
