"""Standard errors and intervals that honour sampling weights and clusters."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtrit

from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints

_MOST_CLUSTER_CELLS = 100_000_000


@dataclass(frozen=True)
class Survey:
    """How rows were drawn: with weights (of mean 1), and perhaps in clusters numbered from 0."""

    weight: Floats
    cluster: Ints | None = None
    weighted: bool = False

    @cached_property
    def n_units(self) -> int:
        return len(self.weight) if self.cluster is None else int(self.cluster.max()) + 1

    @property
    def is_simple(self) -> bool:
        return self.cluster is None and not self.weighted

    def critical_value(self, level: float) -> float:
        return critical_value(level, math.inf if self.cluster is None else self.n_units - 1)

    def error_of_mean(self, influence: Floats) -> float:
        """The standard error of an estimate whose own error is the weighted mean of `influence`."""
        parts = self.weight * influence / self.weight.sum()
        return math.sqrt(self.covariance([(slice(None), parts[None])])[0, 0])

    def covariance(self, blocks: Iterable[tuple[slice, Floats]]) -> Floats:
        """Of sums whose (sums, rows) terms have mean 0, and come a block of rows at a time."""
        correction = self.n_units / (self.n_units - 1) if self.n_units > 1 else math.nan
        if self.cluster is None:
            return correction * np.sum([terms @ terms.T for _, terms in blocks], axis=0)
        totals = np.empty(0)
        for rows, terms in blocks:
            if not totals.size:
                if self.n_units * len(terms) > _MOST_CLUSTER_CELLS:
                    raise RmscalError(f"{self.n_units:,} clusters are too many to hold in memory.")
                totals = np.zeros((self.n_units, len(terms)))
            present, place = np.unique(self.cluster[rows], return_inverse=True)
            membership = csr_array((np.ones(len(place)), (place, np.arange(len(place)))))
            totals[present] += membership @ terms.T
        return correction * (totals.T @ totals)


def critical_value(level: float, df: float = math.inf) -> float:
    """How many standard errors a two-sided interval reaches."""
    tail = (1 + level) / 2
    return float(ndtri(tail) if math.isinf(df) else stdtrit(df, tail))


def score_interval(
    estimate: Floats, variance: Floats, per_unit: Floats, z: float
) -> tuple[Floats, Floats]:
    """The proportions that lie within z of their own standard errors from the estimate.

    A proportion t is given the variance `variance + per_unit * (t (1 - t) - e (1 - e))`, with e the
    estimate held to [0, 1]. For a plain proportion, where `per_unit` is 1/n, this is Wilson's.
    """
    held = np.clip(estimate, 0, 1)
    k = z * z * per_unit
    rest = z * z * variance - k * held * (1 - held)
    centre = (held + k / 2) / (1 + k)
    reach = np.sqrt(np.maximum(centre * centre - (held * held - rest) / (1 + k), 0))
    lower, upper = np.clip(centre - reach, 0, 1), np.clip(centre + reach, 0, 1)
    return np.minimum(lower, estimate), np.maximum(upper, estimate)
