"""Standard errors and intervals that honour sampling weights and clusters."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import betaincinv, chdtrc, ndtr, ndtri, stdtrit

from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints

FEW_EVENTS = 30
_HANDFUL = 2.5  # events
_MOST_CLUSTER_CELLS = 100_000_000


class Interval(NamedTuple):
    estimate: float = math.nan
    lower: float = math.nan
    upper: float = math.nan

    def within(self, low: float, high: float = math.inf) -> Interval:
        """With limits held to what is possible, and around the estimate."""
        lower, upper = np.clip([self.lower, self.upper], low, high)
        return Interval(
            self.estimate, np.minimum(lower, self.estimate), np.maximum(upper, self.estimate)
        )


@dataclass(frozen=True)
class Survey:
    """How rows were drawn: with weights (of mean 1), and perhaps in clusters numbered from 0.

    Attributes:
        n_rarer: How many rows have the rarer outcome. If few do, a variance rests on them alone.
    """

    weight: Floats
    cluster: Ints | None = None
    weighted: bool = False
    n_rarer: float = math.inf

    @cached_property
    def n_units(self) -> int:
        return len(self.weight) if self.cluster is None else int(self.cluster.max()) + 1

    @property
    def is_simple(self) -> bool:
        return self.cluster is None and not self.weighted

    @property
    def has_few_events(self) -> bool:
        return self.n_rarer < FEW_EVENTS

    def critical_value(self, level: float) -> float:
        return critical_value(level, math.inf if self.cluster is None else self.n_units - 1)

    def wald_factor(self, level: float) -> float:
        """The critical value where the variance is estimated from the outcomes: t, if events are few."""
        df = self.n_rarer - 1 if self.has_few_events else math.inf
        return float(np.maximum(self.critical_value(level), critical_value(level, df)))

    def error_of_mean(self, influence: Floats) -> float:
        """The standard error of an estimate whose own error is the weighted mean of `influence`."""
        parts = self.weight * influence
        totals = parts if self.cluster is None else np.bincount(self.cluster, parts)
        return math.sqrt(self._correction * (totals @ totals)) / self._total

    def interval(self, estimate: float, influence: Floats, level: float) -> Interval:
        reach = self.wald_factor(level) * self.error_of_mean(influence)
        return Interval(estimate, estimate - reach, estimate + reach)

    def mean(self, values: Floats, level: float) -> Interval:
        mean = float(self.weight @ values) / self._total
        return self.interval(mean, values - mean, level)

    def proportion(self, values: Floats, level: float) -> Interval:
        """Of values from 0 to 1: Wilson's interval, widened for weights and clusters."""
        mean = np.array(self.weight @ values / self._total)
        variance = np.array(self.error_of_mean(values - mean) ** 2)
        variance /= self._correction if self.cluster is None else 1
        per_unit = np.array(self.weight @ self.weight / self._total**2)
        limits = score_interval(mean, variance, per_unit, self.critical_value(level))
        return Interval(float(mean), float(limits[0]), float(limits[1]))

    def exact_proportion(self, values: Floats, level: float) -> Interval:
        """Clopper and Pearson's, at the effective sample size (Korn and Graubard 1998)."""
        mean = float(self.weight @ values) / self._total
        if 0 < mean < 1 and not self.is_simple:
            spread = mean * (1 - mean)
            n = spread / max(self.error_of_mean(values - mean) ** 2, spread / len(values))
        else:  # outcomes that are all alike cannot show how far a cluster's rows depend
            totals = self.weight if self.cluster is None else np.bincount(self.cluster, self.weight)
            n = self._total**2 / float(totals @ totals)
        return Interval(mean, *map(float, exact_limits(np.array(mean), np.array(n), level)))

    @cached_property
    def _total(self) -> float:
        return float(self.weight.sum())

    @property
    def _correction(self) -> float:
        return self.n_units / (self.n_units - 1) if self.n_units > 1 else math.nan

    def covariance(self, blocks: Iterable[tuple[slice, Floats]]) -> Floats:
        """Of sums whose (sums, rows) terms have mean 0, and come a block of rows at a time."""
        if self.cluster is None:
            return self._correction * np.sum([terms @ terms.T for _, terms in blocks], axis=0)
        totals = np.empty(0)
        for rows, terms in blocks:
            if not totals.size:
                if self.n_units * len(terms) > _MOST_CLUSTER_CELLS:
                    raise RmscalError(f"{self.n_units:,} clusters are too many to hold in memory.")
                totals = np.zeros((self.n_units, len(terms)))
            present, place = np.unique(self.cluster[rows], return_inverse=True)
            membership = csr_array((np.ones(len(place)), (place, np.arange(len(place)))))
            totals[present] += membership @ terms.T
        return self._correction * (totals.T @ totals)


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


def cautious_score_interval(
    estimate: Floats, variance: Floats, per_unit: Floats, z: float
) -> tuple[Floats, Floats]:
    """A score limit is too bold where it rests on an event or two (Brown, Cai and DasGupta 2001)."""
    lower, upper = score_interval(estimate, variance, per_unit, z)
    exact = exact_limits(np.clip(estimate, 0, 1), 1 / per_unit, 2 * ndtr(z) - 1)
    return (
        np.where(estimate < _HANDFUL * per_unit, np.minimum(lower, exact[0]), lower),
        np.where(1 - estimate < _HANDFUL * per_unit, np.maximum(upper, exact[1]), upper),
    )


def exact_limits(proportion: Floats, n: Floats, level: float) -> tuple[Floats, Floats]:
    """Clopper and Pearson's. Neither the count nor n need be whole."""
    events, tail = n * proportion, (1 - level) / 2
    return (
        np.where(events <= 0, 0.0, betaincinv(events, n - events + 1, tail)),
        np.where(events >= n, 1.0, betaincinv(events + 1, n - events, 1 - tail)),
    )


def chi_square_p(statistic: float, df: float) -> float:
    return float(chdtrc(df, np.maximum(statistic, 0.0))) if df > 0 else math.nan
