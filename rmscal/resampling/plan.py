"""What the engine needs of a way to resample."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.optimism import Correction
from rmscal.resampling.units import Units


@dataclass(frozen=True)
class Splits:
    """A batch of resamples as counts over rows.

    Attributes:
        train: (resamples, rows).
        test: One row for all, or one per resample.
        permutation: (resamples, rows): whose outcome each row is trained on, if not its own.
        share: Each resample's weight in the mean of the test values, if they differ.
    """

    train: Floats
    test: Floats
    permutation: Ints | None = None
    share: Floats | None = None


@runtime_checkable
class Plan(Protocol):
    """How often each row counts in each resample. Pass one to a verb as `method=`.

    Subclass it, set `size` and `description`, and write `draw`. By default the units drawn are
    trained on, all rows are tested, and optimism is the mean of training less test. A plan knows
    no model, so several can share one.

    Attributes:
        size: How many resamples it draws.
        description: In words, such as "200 bootstrap resamples".
        name: What a result's `.method` says.
        gives_limits: Whether the bootstrap's limits hold for it.
        permutes: Whether it permutes outcomes, for which each subject needs a row.
        pooled_folds: If not 0, the out-of-fold predictions of so many resamples in a row are
            scored together.

    Examples:
        >>> import numpy as np, rmscal as rc
        >>> class Halves(rc.Plan):
        ...     size, description = 20, "20 random halves"
        ...     def draw(self, units, stream, sizes):
        ...         for size in sizes:
        ...             yield np.array([stream.sample(units.n, units.n // 2) for _ in range(size)])
        >>> fit = rc.lrm("hormon ~ age + meno", rc.datasets.gbsg())
        >>> rc.validate(fit, method=Halves(), seed=1).B
        20
    """

    size: int
    description: str
    name: str = "custom"
    gives_limits: bool = False
    permutes: bool = False
    pooled_folds: int = 0

    @abstractmethod
    def draw(self, units: Units, stream: RRandom, sizes: list[int]) -> Iterator[Ints]:
        """For each size, a batch of that many resamples: by default a row of unit numbers each.

        It runs in order, in one thread. Use no random numbers but the stream's.
        """

    def split(self, units: Units, drawn: Ints) -> Splits:
        """Turn a batch of draws into counts. It runs in the workers."""
        if not 0 <= drawn.min() <= drawn.max() < units.n:  # the kernel that counts them trusts it
            raise RmscalError(f"draw must give unit numbers from 0 to {units.n - 1:,}.")
        return Splits(units.rows_of_draws(drawn), units.rows.count[None])

    def prepare(self, units: Units, stream: RRandom, batch: int) -> Plan:
        """The plan as it will run on these units; or an error, if it cannot."""
        return self

    def correction(self, conf_int: float | None, as_rms: bool) -> Correction:
        """How its replicates are averaged."""
        return Correction(conf_int=conf_int)

    def describe(self, units: Units) -> str:
        return self.description + units.description

    def notes(self, units: Units) -> list[str]:
        """What a reader of any result should know about the plan."""
        return []


def batch_sizes(total: int, most: int) -> list[int]:
    """Nearly equal batches of at most `most`."""
    batches = -(-total // most)
    return [(total + i) // batches for i in range(batches)]
