"""Plans that train on as many units as there are: the bootstraps, and randomization."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from rmscal.display.numbers import plural
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.optimism import Correction
from rmscal.resampling.plan import Plan, Splits, batch_sizes
from rmscal.resampling.units import Units


@dataclass
class Bootstrap(Plan):
    """Draw with replacement within each stratum; test on all rows."""

    size: int

    name, noun, gives_limits = "boot", "bootstrap resample", True

    def __post_init__(self) -> None:
        self.description = plural(self.size, self.noun)

    def prepare(self, units: Units, stream: RRandom, batch: int) -> Plan:
        if units.strata.max() == 1:
            raise RmscalError("Every level of group has one member, so no resample could differ.")
        return self

    def draw(self, units: Units, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        strata = units.strata
        drawn_from = strata[strata > 1]  # R draws nothing for a stratum of one
        for size in sizes:
            drawn = stream.indices(np.tile(drawn_from, size), np.tile(drawn_from, size))
            drawn = drawn.reshape(size, -1)
            if len(drawn_from) < len(strata):
                padded = np.zeros((size, units.n), np.int64)
                padded[:, np.repeat(strata > 1, strata)] = drawn
                drawn = padded
            yield drawn + units.starts if len(strata) > 1 else drawn

    def split(self, units: Units, drawn: Ints) -> Splits:
        return Splits(units.rows_of_draws(drawn), units.rows.count[None])


@dataclass
class OutOfBag(Bootstrap):
    """Efron's .632 bootstrap: test on the units left out, so that each unit has an equal say."""

    say: Floats = field(default_factory=lambda: np.empty(0))

    name, noun, gives_limits = ".632", ".632 bootstrap resample", False

    def prepare(self, units: Units, stream: RRandom, batch: int) -> Plan:
        """Count omissions on a copy of the stream, since keeping the draws would take B times n."""
        super().prepare(units, stream, batch)
        omissions = np.zeros(units.n)
        for drawn in self.draw(units, copy.copy(stream), batch_sizes(self.size, batch)):
            omissions += (units.count_draws(drawn) == 0).sum(axis=0)
        say = (omissions > 0) / np.maximum(omissions * np.count_nonzero(omissions), 1)
        return OutOfBag(self.size, say)

    def split(self, units: Units, drawn: Ints) -> Splits:
        omitted = (units.count_draws(drawn) == 0).astype(float)
        return Splits(units.rows_of_draws(drawn), units.to_rows(omitted), share=omitted @ self.say)

    def correction(self, conf_int: float | None, as_rms: bool) -> Correction:
        return Correction(pull=0.632, renormalise=not as_rms)


class Randomization(Bootstrap):
    """Permute the outcome within each stratum; test on the true outcomes."""

    name, noun, gives_limits, permutes = "randomization", "permutation", False, True

    def prepare(self, units: Units, stream: RRandom, batch: int) -> Plan:
        if units.are_clusters:
            raise RmscalError(
                "Randomization permutes single outcomes, so it cannot keep clusters whole."
            )
        return super().prepare(units, stream, batch)

    def draw(self, units: Units, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        return (units.shuffled(stream, size) for size in sizes)

    def split(self, units: Units, drawn: Ints) -> Splits:
        permutation = np.empty(drawn.shape, np.int64)
        permutation[:, units.row] = units.row.take(drawn)
        return Splits(np.ones(drawn.shape), units.rows.count[None], permutation)
