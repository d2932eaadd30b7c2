"""Plans: how often each row counts in each resample's training and test samples.

Drawing takes R's stream and so happens in order, in one thread. Turning draws into counts is left
to the workers.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.data.rows import Rows
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints, kernel
from rmscal.numerics.rrandom import RRandom

METHODS = ("boot", "crossvalidation", ".632", "randomization")


@dataclass(frozen=True)
class Units:
    """What is drawn: subjects or whole clusters, numbered stratum by stratum.

    Attributes:
        strata: How many units each stratum has.
        first: Unit u's subjects are in the rows `row[first[u]:first[u + 1]]`; None if u has one.
    """

    rows: Rows
    strata: Ints
    row: Ints
    first: Ints | None = None

    @classmethod
    def of(cls, rows: Rows, group: Ints | None = None, cluster: Ints | None = None) -> Units:
        """`group` and `cluster` give each record's level, numbered from 0 without gaps."""
        if cluster is None and group is None:
            return cls(rows, np.array([rows.n_subjects]), rows.of_subject)
        if cluster is None:
            assert group is not None
            group = rows.by_subject(group)
            return cls(rows, np.bincount(group), rows.of_subject[_stable_order(group)])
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
        return cls(rows, strata, rows.of_subject[_stable_order(cluster)], np.cumsum([0, *sizes]))

    @cached_property
    def n(self) -> int:
        return int(self.strata.sum())

    @cached_property
    def starts(self) -> Ints:
        """For each unit, the number of the first in its stratum."""
        return np.repeat(np.cumsum(self.strata) - self.strata, self.strata)

    def count_draws(self, drawn: Ints) -> Floats:
        """(resamples, units) counts of units drawn."""
        return _tally(drawn, np.arange(self.n), self.n)

    def rows_of_draws(self, drawn: Ints) -> Floats:
        """(resamples, rows) counts of units drawn."""
        if self.first is None:
            return _tally(drawn, self.row, len(self.rows.y))
        return self.to_rows(self.count_draws(drawn))

    def to_rows(self, unit_counts: Floats) -> Floats:
        return np.ascontiguousarray((self._membership @ unit_counts.T).T)

    @cached_property
    def _membership(self) -> Any:
        from scipy.sparse import csc_array

        first = np.arange(self.n + 1) if self.first is None else self.first
        return csc_array((np.ones(len(self.row)), self.row, first), (len(self.rows.y), self.n))


@dataclass(frozen=True)
class Splits:
    """A batch of resamples as counts over rows.

    Attributes:
        test: One row for all, or one per resample.
        outcome: The training outcome, where it is permuted.
        share: Each resample's weight in the mean of the test values.
    """

    train: Floats
    test: Floats
    outcome: Floats | None = None
    share: Floats | None = None


@dataclass(frozen=True)
class Bootstrap:
    """Draw with replacement within each stratum; test on all rows."""

    units: Units
    size: int

    def prepare(self, stream: RRandom, batch: int) -> Plan:
        return self

    def draw(self, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        strata = self.units.strata
        drawn_from = strata[strata > 1]  # R draws nothing for a stratum of one
        for size in sizes:
            drawn = stream.indices(np.tile(drawn_from, size), np.tile(drawn_from, size))
            drawn = drawn.reshape(size, -1)
            if len(drawn_from) < len(strata):
                padded = np.zeros((size, self.units.n), np.int64)
                padded[:, np.repeat(strata > 1, strata)] = drawn
                drawn = padded
            yield drawn + self.units.starts if len(strata) > 1 else drawn

    def split(self, drawn: Ints) -> Splits:
        return Splits(self.units.rows_of_draws(drawn), self.units.rows.count[None])


@dataclass(frozen=True)
class OutOfBag(Bootstrap):
    """Efron's .632 bootstrap: test on the units left out, so that each unit has an equal say."""

    say: Floats = field(default_factory=lambda: np.empty(0))

    def prepare(self, stream: RRandom, batch: int) -> Plan:
        """Count omissions on a copy of the stream, since keeping the draws would take B times n."""
        omissions = np.zeros(self.units.n)
        for drawn in self.draw(copy.copy(stream), batch_sizes(self.size, batch)):
            omissions += (self.units.count_draws(drawn) == 0).sum(axis=0)
        say = (omissions > 0) / np.maximum(omissions * np.count_nonzero(omissions), 1)
        return OutOfBag(self.units, self.size, say)

    def split(self, drawn: Ints) -> Splits:
        omitted = (self.units.count_draws(drawn) == 0).astype(float)
        train = self.units.rows_of_draws(drawn)
        return Splits(train, self.units.to_rows(omitted), share=omitted @ self.say)


@dataclass(frozen=True)
class Randomization(Bootstrap):
    """Permute the outcome within each stratum; test on the true outcomes."""

    def draw(self, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        return (_shuffled(stream, self.units, size) for size in sizes)

    def split(self, drawn: Ints) -> Splits:
        rows, row = self.units.rows, self.units.row
        outcome = np.empty(drawn.shape)
        outcome[:, row] = rows.y[row].take(drawn)
        return Splits(np.ones(drawn.shape), rows.count[None], outcome)


@dataclass(frozen=True)
class CrossValidation:
    """Shuffle, then leave out one fold at a time. Strata are dealt evenly over the folds.

    rms cuts folds of one rounded length, which can miss rows or repeat them; `as_rms` does too.
    """

    units: Units
    folds: int
    repeats: int = 1
    as_rms: bool = False

    def __post_init__(self) -> None:
        if not 2 <= self.folds <= self.units.n // 2:
            unit = "rows" if self.units.first is None else "clusters"
            raise RmscalError(
                f"Cross-validation takes B as the number of folds: from 2 to half the "
                f"{self.units.n:,} {unit}, not {self.folds:,}."
            )

    @property
    def size(self) -> int:
        return self.folds * self.repeats

    @property
    def differs_from_rms(self) -> bool:
        return self.units.n % self.folds != 0 and len(self.units.strata) == 1

    def prepare(self, stream: RRandom, batch: int) -> Plan:
        return self

    def draw(self, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        folds = (
            order[self._fold(fold)]
            for order in (_shuffled(stream, self.units, 1)[0] for _ in range(self.repeats))
            for fold in range(self.folds)
        )
        for size in sizes:
            held_out = np.zeros((size, self.units.n), np.int64)
            for marks in held_out:
                marks[next(folds)] = 1
            yield held_out

    def split(self, drawn: Ints) -> Splits:
        test = self.units.to_rows(drawn.astype(float))
        return Splits(self.units.rows.count - test, test)

    def _fold(self, fold: int) -> slice:
        if len(self.units.strata) > 1:
            return slice(fold, None, self.folds)
        length = self.units.n / self.folds
        start = round(fold * length)
        return slice(start, round(start + length if self.as_rms else (fold + 1) * length))


@dataclass(frozen=True)
class BalancedFolds(CrossValidation):
    """Folds whose out-of-fold predictions can be scored together.

    A fold with more events than its share leaves fewer to train on, and so gets lower risks: pooled,
    a model that knows nothing seems worse than chance. So outcomes are dealt evenly over the folds,
    and a few rows sit out until every training sample of a repeat has the same number of events,
    and of non-events.

    Attributes:
        event_level: The lowest outcome that is an event; None if the outcome is continuous.
    """

    event_level: int | None = None

    def __post_init__(self) -> None:
        if self.units.first is None or not 2 <= self.folds <= self.units.n:
            super().__post_init__()

    @property
    def differs_from_rms(self) -> bool:
        return False

    def draw(self, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        """Per resample, the counts of rows to train on and to test on: (resamples, 2, rows)."""
        folds = (fold for _ in range(self.repeats) for fold in self._repeat(stream))
        for size in sizes:
            yield np.array([next(folds) for _ in range(size)], np.int64)

    def split(self, drawn: Ints) -> Splits:
        return Splits(drawn[:, 0].astype(float), drawn[:, 1].astype(float))

    def _repeat(self, stream: RRandom) -> Iterator[tuple[Ints, Ints]]:
        units, shuffled = self.units, _shuffled(stream, self.units, 1)[0]
        order = shuffled[np.lexsort((self._unit_outcomes[shuffled], units.starts[shuffled]))]
        fold_of_unit = np.empty(units.n, np.int64)
        fold_of_unit[order] = np.arange(units.n) % self.folds
        fold, row = fold_of_unit[self._unit_of_subject], units.row
        classes = []
        if self.event_level is not None:
            classes = [units.rows.y[row] >= self.event_level, units.rows.y[row] < self.event_level]
        # A class that lies in one fold is left alone: that fold fails, and is counted.
        fewest = [members.sum() - np.bincount(fold[members]).max() for members in classes]
        chance = np.random.default_rng(
            shuffled[:32]
        )  # follows from R's stream, and takes none of it
        for tested in range(self.folds):
            trained = fold != tested
            for members, wanted in zip(classes, fewest, strict=True):
                if wanted:
                    present = np.flatnonzero(trained & members)
                    trained[chance.choice(present, len(present) - wanted, replace=False)] = False
            yield (
                np.bincount(row[trained], minlength=len(units.rows.y)),
                np.bincount(row[fold == tested], minlength=len(units.rows.y)),
            )

    @cached_property
    def _unit_of_subject(self) -> Ints:
        """In the order of `units.row`."""
        numbers = np.arange(self.units.n)
        return numbers if self.units.first is None else numbers.repeat(np.diff(self.units.first))

    @cached_property
    def _unit_outcomes(self) -> Floats:
        """Each unit's number of events, or the tenth that its mean outcome lies in."""
        unit, y = self._unit_of_subject, self.units.rows.y[self.units.row]
        if self.event_level is not None:
            return np.bincount(unit, y >= self.event_level).astype(float)
        means = np.bincount(unit, y) / np.bincount(unit)
        return np.searchsorted(np.quantile(means, np.arange(1, 10) / 10), means).astype(float)


Plan = Bootstrap | CrossValidation


def batch_sizes(total: int, most: int) -> list[int]:
    """Nearly equal batches of at most `most`."""
    batches = -(-total // most)
    return [(total + i) // batches for i in range(batches)]


def _stable_order(codes: Ints) -> Ints:
    return np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")


def _shuffled(stream: RRandom, units: Units, times: int) -> Ints:
    order = stream.permutations(units.n, units.n, times)
    if len(units.strata) == 1:
        return order
    return np.take_along_axis(order, np.argsort(units.starts[order], axis=1, kind="stable"), axis=1)


def _tally(drawn: Ints, place: Ints, places: int) -> Floats:
    counts = np.zeros((len(drawn), places))
    _add_draws(drawn, place, counts)
    return counts


@kernel()
def _add_draws(drawn: Ints, place: Ints, counts: Floats) -> None:
    for resample in range(len(drawn)):
        for unit in drawn[resample]:
            counts[resample, place[unit]] += 1.0
