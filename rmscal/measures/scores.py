"""Overall scores of predictions as they stand."""

from __future__ import annotations

import numpy as np

from rmscal.measures.sample import Sample, line_likelihood
from rmscal.numerics.arrays import Floats, Ints, row_dot


def squared_error(sample: Sample) -> Floats:
    """The mean squared error, which for an event is the Brier score."""
    error = sample.observed - sample.predicted
    error *= error
    return sample.mean(error)


def variance_explained(sample: Sample) -> Floats:
    """One less the squared error over that of predicting the mean: R2, or the scaled Brier score."""
    centred = sample.observed - sample.mean(sample.observed)[:, None]
    variance = sample.mean(centred * centred)
    return 1 - squared_error(sample) / np.where(variance > 0, variance, np.nan)


def null_and_given_deviance(sample: Sample, largest_logit: float = np.inf) -> tuple[Floats, Floats]:
    """-2 log likelihood of each level's share (NaN for one class), and of the predictions."""
    null, likelihood = null_deviance(sample.level_weights), sample.likelihood
    if np.abs(sample.ranking.logit[:, [0, -1]]).max() > largest_logit:
        held = np.clip(sample.ranking.logit, -largest_logit, largest_logit)
        likelihood = line_likelihood(held, sample.outcome, likelihood.weight, sample.n_levels)
    return np.where(null > 0, null, np.nan), likelihood.deviance(sample.as_given())


def median_level(level_weights: Floats) -> Ints:
    """Per set, the lower median of an ordinal outcome, but at least 1: rms's usual intercept."""
    at_or_below = np.cumsum(level_weights, axis=1)
    return np.maximum((at_or_below < at_or_below[:, -1:] / 2).sum(axis=1), 1)


def null_deviance(level_weights: Floats) -> Floats:
    """-2 log likelihood of predicting each level's share."""
    shares = level_weights / level_weights.sum(axis=-1, keepdims=True)
    return -2 * row_dot(level_weights, np.log(np.where(shares > 0, shares, 1.0)))


def nagelkerke(chi_square: Floats, null: Floats, n: Floats) -> Floats:
    return np.expm1(-chi_square / n) / np.expm1(-null / n)


def discrimination_index(chi_square: Floats, n: Floats) -> Floats:
    """Harrell's D."""
    return (chi_square - 1) / n


def unreliability_index(chi_square: Floats, n: Floats, df: int = 2) -> Floats:
    """Harrell's U, from the test of intercept 0 and slope 1."""
    return (chi_square - df) / n


def quality_index(chi_square: Floats, n: Floats) -> Floats:
    """Harrell's Q, the logarithmic score: D less U, from the predictions as given."""
    return (chi_square + 1) / n
