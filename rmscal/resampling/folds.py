"""Plans that leave out one fold at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rmscal.errors import AS_RMS, RmscalError
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.optimism import Correction
from rmscal.resampling.plan import Plan, Splits
from rmscal.resampling.units import Units


@dataclass
class CrossValidation(Plan):
    """Shuffle, then leave out one fold at a time. Strata are dealt evenly over the folds.

    Attributes:
        as_rms: Cut folds of one rounded length, as rms does, which can miss rows or repeat them.
        pooled: Judge by each repeat's out-of-fold predictions alone.
    """

    folds: int
    repeats: int = 1
    as_rms: bool = False
    pooled: bool = False

    name = "crossvalidation"

    def __post_init__(self) -> None:
        self.size, self.description = (
            self.folds * self.repeats,
            f"{self.folds}-fold cross-validation",
        )
        self.pooled_folds = self.folds if self.pooled else 0

    def prepare(self, units: Units, stream: RRandom, batch: int) -> Plan:
        if not 2 <= self.folds <= self.most_folds(units):
            raise RmscalError(
                f"Cross-validation takes B as the number of folds: from 2 to half the {units.n:,} "
                f"{'clusters' if units.are_clusters else 'rows'}, not {self.folds:,}."
            )
        return self

    @staticmethod
    def most_folds(units: Units) -> int:
        return units.n // 2

    def draw(self, units: Units, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        folds = (
            order[self._fold(units, fold)]
            for order in (units.shuffled(stream, 1)[0] for _ in range(self.repeats))
            for fold in range(self.folds)
        )
        for size in sizes:
            held_out = np.zeros((size, units.n), np.int64)
            for marks in held_out:
                marks[next(folds)] = 1
            yield held_out

    def split(self, units: Units, drawn: Ints) -> Splits:
        test = units.to_rows(drawn.astype(float))
        return Splits(units.rows.count - test, test)

    def correction(self, conf_int: float | None, as_rms: bool) -> Correction:
        return Correction(pull=1 if self.pooled else None)

    def describe(self, units: Units) -> str:
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return super().describe(units) + repeated

    def notes(self, units: Units) -> list[str]:
        if self.as_rms or units.n % self.folds == 0 or len(units.strata) > 1:
            return []
        return [f"Each row is tested once, which R's folds miss at this size. {AS_RMS}"]

    def _fold(self, units: Units, fold: int) -> slice:
        if len(units.strata) > 1:
            return slice(fold, None, self.folds)
        length = units.n / self.folds
        start = round(fold * length)
        return slice(start, round(start + length if self.as_rms else (fold + 1) * length))


@dataclass
class BalancedFolds(CrossValidation):
    """Folds whose out-of-fold predictions can be scored together.

    A fold with more events than its share leaves fewer to train on, and so gets lower risks: pooled,
    a model that knows nothing seems worse than chance. So outcomes are dealt evenly over the folds,
    and a few rows sit out until every training sample of a repeat has the same number of events,
    and of non-events.
    """

    pooled: bool = True
    outcome: Outcome = field(kw_only=True)

    @staticmethod
    def most_folds(units: Units) -> int:
        return units.n if units.are_clusters else units.n // 2

    def draw(self, units: Units, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        """Per resample, the counts of rows to train on and to test on: (resamples, 2, rows)."""
        folds = (fold for _ in range(self.repeats) for fold in self._repeat(units, stream))
        for size in sizes:
            yield np.array([next(folds) for _ in range(size)], np.int64)

    def split(self, units: Units, drawn: Ints) -> Splits:
        return Splits(drawn[:, 0].astype(float), drawn[:, 1].astype(float))

    def notes(self, units: Units) -> list[str]:
        if not self.outcome.is_risk:
            return []
        return [
            "The folds are stratified by the outcome, and rows sit out of training where that "
            "gives every fold's model the same numbers of events and non-events."
        ]

    def _repeat(self, units: Units, stream: RRandom) -> Iterator[tuple[Ints, Ints]]:
        shuffled, row = units.shuffled(stream, 1)[0], units.row
        order = shuffled[np.lexsort((self._unit_outcomes(units)[shuffled], units.starts[shuffled]))]
        fold_of_unit = np.empty(units.n, np.int64)
        fold_of_unit[order] = np.arange(units.n) % self.folds
        fold, classes = fold_of_unit[units.of_subject], self.outcome.classes(units.rows.y[..., row])
        # A class that lies in one fold is left alone: that fold fails, and is counted.
        fewest = [each.sum() - np.bincount(fold[each], minlength=1).max() for each in classes]
        chance = np.random.default_rng(shuffled[:32])  # follows from R's stream, and takes none
        for tested in range(self.folds):
            trained = fold != tested
            for members, wanted in zip(classes, fewest, strict=True):
                if wanted:
                    present = np.flatnonzero(trained & members)
                    trained[chance.choice(present, len(present) - wanted, replace=False)] = False
            yield (
                np.bincount(row[trained], minlength=units.rows.size),
                np.bincount(row[fold == tested], minlength=units.rows.size),
            )

    def _unit_outcomes(self, units: Units) -> Floats:
        """Each unit's number of events, or the tenth that its mean outcome lies in."""
        unit, y = units.of_subject, units.rows.y[..., units.row]
        if classes := self.outcome.classes(y):
            return np.bincount(unit, classes[0]).astype(float)
        means = np.bincount(unit, self.outcome.observed(y)) / np.bincount(unit)
        return np.searchsorted(np.quantile(means, np.arange(1, 10) / 10), means).astype(float)
