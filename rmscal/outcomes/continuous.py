"""A measurement, of which the mean is predicted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, listing
from rmscal.measures.calibration_line import linear_line
from rmscal.measures.sample import Ranking, Sample
from rmscal.measures.validation_indexes import LinearIndexes
from rmscal.numerics.arrays import Floats
from rmscal.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Continuous(Outcome):
    is_risk, dtype = False, float

    def code(self, response: Vector) -> Floats:
        if response.is_factor:
            raise RmscalError(
                f"The outcome {self.name} holds categories, such as {listing(response.levels[:1])}. "
                "ols needs numbers; lrm fits categories."
            )
        return response.values

    def sample(self, ranking: Ranking, y: Floats, weight: Floats) -> Sample:
        return Sample(ranking, ranking.arrange(y), ranking.arrange(weight), n_levels=0)

    def indexes(self, ideal_training: bool, as_rms: bool, stepped_down: bool) -> LinearIndexes:
        return LinearIndexes(ideal_training, as_rms)

    def line(self, sample: Sample, slope: float | None) -> tuple[Floats, float]:
        if slope is None and sample.is_constant()[0]:
            raise RmscalError(
                'The predictions are all equal, so no slope fits. Use method="intercept".'
            )
        slope = float(linear_line(sample)[1][0]) if slope is None else slope
        return np.asarray(sample.mean(sample.observed - slope * sample.predicted)), slope
