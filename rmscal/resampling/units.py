"""What a plan draws: subjects, or whole clusters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.data.rows import Rows
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints, kernel
from rmscal.numerics.rrandom import RRandom


@dataclass(frozen=True)
class Units:
    """What is drawn: subjects or whole clusters, numbered stratum by stratum.

    Attributes:
        rows: The rows that they are counted in.
        strata: How many units each stratum has.
        first: Unit u's subjects are in the rows `row[first[u]:first[u + 1]]`; None if u has one.
        cluster: Each record's cluster, if units are clusters.
    """

    rows: Rows
    strata: Ints
    row: Ints
    first: Ints | None = None
    cluster: Ints | None = None

    @classmethod
    def of(cls, rows: Rows, group: Ints | None = None, cluster: Ints | None = None) -> Units:
        """`group` and `cluster` give each record's level, numbered from 0 without gaps."""
        if cluster is None and group is None:
            return cls(rows, np.array([rows.n_subjects]), rows.of_subject)
        if cluster is None:
            assert group is not None
            group = rows.by_subject(group)
            return cls(rows, np.bincount(group), rows.of_subject[_stable_order(group)])
        given = cluster
        if group is not None:
            stratum = np.zeros(cluster.max() + 1, np.int64)
            stratum[cluster] = group
            if (stratum[cluster] != group).any():
                raise RmscalError(
                    "With both group and cluster, each cluster must lie in one group."
                )
            cluster = np.argsort(_stable_order(stratum))[cluster]
        cluster = rows.by_subject(cluster)
        sizes = np.bincount(cluster)
        if len(sizes) < 2:
            raise RmscalError("cluster has one level, so there is nothing to resample.")
        strata = np.array([len(sizes)]) if group is None else np.bincount(stratum)
        row = rows.of_subject[_stable_order(cluster)]
        return cls(rows, strata, row, np.cumsum([0, *sizes]), given)

    @cached_property
    def n(self) -> int:
        """How many there are."""
        return int(self.strata.sum())

    @property
    def are_clusters(self) -> bool:
        return self.first is not None

    @property
    def description(self) -> str:
        """What follows a plan's own."""
        clusters = f" of {self.n:,} clusters" if self.are_clusters else ""
        return clusters + (f" in {len(self.strata):,} strata" if len(self.strata) > 1 else "")

    @property
    def of_subject(self) -> Ints:
        """Each subject's unit, in the order of `row`."""
        numbers = np.arange(self.n)
        return numbers if self.first is None else numbers.repeat(np.diff(self.first))

    @cached_property
    def starts(self) -> Ints:
        """For each unit, the number of the first in its stratum."""
        return np.repeat(np.cumsum(self.strata) - self.strata, self.strata)

    def shuffled(self, stream: RRandom, times: int) -> Ints:
        """(times, units) orders in which each stratum keeps its place."""
        order = stream.permutations(self.n, self.n, times)
        if len(self.strata) == 1:
            return order
        within = np.argsort(self.starts[order], axis=1, kind="stable")
        return np.take_along_axis(order, within, axis=1)

    def count_draws(self, drawn: Ints) -> Floats:
        """(resamples, units) counts of units drawn."""
        return _tally(drawn, np.arange(self.n), self.n)

    def rows_of_draws(self, drawn: Ints) -> Floats:
        """(resamples, rows) counts of units drawn."""
        if self.first is None:
            return _tally(drawn, self.row, self.rows.size)
        return self.to_rows(self.count_draws(drawn))

    def to_rows(self, unit_counts: Floats) -> Floats:
        """From (resamples, units) counts to (resamples, rows)."""
        return np.ascontiguousarray((self._membership @ unit_counts.T).T)

    @cached_property
    def _membership(self) -> Any:
        from scipy.sparse import csc_array

        first = np.arange(self.n + 1) if self.first is None else self.first
        return csc_array((np.ones(len(self.row)), self.row, first), (self.rows.size, self.n))


def _stable_order(codes: Ints) -> Ints:
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def _tally(drawn: Ints, place: Ints, places: int) -> Floats:
    counts = np.zeros((len(drawn), places))
    _add_draws(drawn, place, counts)
    return counts


@kernel()
def _add_draws(drawn: Ints, place: Ints, counts: Floats) -> None:
    for resample in range(len(drawn)):
        for unit in drawn[resample]:
            counts[resample, place[unit]] += 1.0
