"""How well predictions order subjects, and how widely they spread them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.measures.sample import Sample
from rmscal.numerics.arrays import Floats
from rmscal.numerics.ranks import count_pairs, rank_weighted_sum, tie_starts


@dataclass(frozen=True)
class Concordance:
    """Exact rank indexes, from the pairs of subjects whose outcomes differ."""

    concordant: Floats
    discordant: Floats
    comparable: Floats
    n: Floats

    @classmethod
    def of(cls, sample: Sample) -> Concordance:
        pairs = count_pairs(sample.ranking.score, sample.outcome, sample.weight, sample.n_levels)
        return cls(pairs[:, 0], pairs[:, 1], pairs[:, 2], sample.n)

    @property
    def dxy(self) -> Floats:
        return (self.concordant - self.discordant) / self.comparable

    @property
    def c(self) -> Floats:
        return 0.5 + self.dxy / 2

    @property
    def gamma(self) -> Floats:
        return (self.concordant - self.discordant) / (self.concordant + self.discordant)

    @property
    def tau_a(self) -> Floats:
        return (self.concordant - self.discordant) / (self.n * (self.n - 1) / 2)


def mean_difference(sample: Sample, values: Floats) -> Floats:
    """Gini's mean difference of values that rise with the prediction; negative if they fall."""
    return 2 * rank_weighted_sum(values, sample.weight) / (sample.n * (sample.n - 1))


def placements(sample: Sample) -> Floats:
    """For each row of the first set, the share of the other class that it is rightly ordered with."""
    y, weight = sample.observed[0], sample.weight[0]
    starts = tie_starts(sample.ranking.score[0])
    events, others = (np.add.reduceat(weight * part, starts) for part in (y, 1 - y))
    below = (np.cumsum(others) - others / 2) / others.sum()
    above = 1 - (np.cumsum(events) - events / 2) / events.sum()
    sizes = np.diff(starts, append=len(y))
    return np.where(y == 1, np.repeat(below, sizes), np.repeat(above, sizes))


def auc_score_limits(auc: float, sizes: Floats, z: float) -> tuple[float, float]:
    """The AUCs that lie within z of their own standard errors from the estimate (Newcombe 2006).

    Args:
        sizes: How many subjects each class has.
    """
    if np.isnan(auc):
        return np.nan, np.nan
    area = np.append(np.linspace(0, 1, 10_001), auc)
    shape = (1 - area) / (2 - area) + area / (1 + area)
    variance = area * (1 - area) * (1 + (sizes.mean() - 1) * shape) / sizes.prod()
    plausible = area[(area - auc) ** 2 <= z * z * variance]
    return plausible.min(), plausible.max()
