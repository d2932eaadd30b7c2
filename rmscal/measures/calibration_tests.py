"""Score tests that predicted risks are the true ones."""

from __future__ import annotations

import numpy as np

from rmscal.measures.sample import Sample
from rmscal.numerics.arrays import Floats


def spiegelhalter_terms(sample: Sample) -> tuple[Floats, Floats]:
    """Each row's squared error less its expectation, and the variance of that."""
    p = sample.predicted
    lever = 1 - 2 * p
    return (sample.observed - p) * lever, lever * lever * p * (1 - p)


def spiegelhalter_z(sample: Sample) -> Floats:
    excess, variance = spiegelhalter_terms(sample)
    return sample.mean(excess) * np.sqrt(sample.n / sample.mean(variance))


def mean_chi_square(sample: Sample) -> Floats:
    """Observed against expected events, on 1 d.f."""
    p = sample.predicted
    return sample.n * sample.mean(sample.observed - p) ** 2 / sample.mean(p * (1 - p))


def line_chi_square(sample: Sample) -> Floats:
    """Intercept 0 and slope 1 (Cox 1958), on 2 d.f."""
    at = sample.likelihood.evaluate(sample.as_given(), np.ones(len(sample.weight), bool))
    (u, v), ((a, b), (_, d)) = at.gradient.T, at.information.T
    statistic = (d * u * u - 2 * b * u * v + a * v * v) / (a * d - b * b)
    return np.where(sample.is_constant(), np.nan, statistic)
