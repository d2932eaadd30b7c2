"""From replicates to optimism-corrected indexes, their limits and their Monte Carlo error."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rmscal.measures.uncertainty import critical_value
from rmscal.numerics.arrays import Bools, Floats

_TEST_WEIGHT = 1.25  # in the spread behind Harrell's limits
_FEWEST_FOR_ASYMMETRY = 10
_BOUNDED = ("apparent", "corrected", "lower", "upper")


@dataclass(frozen=True)
class Replicates:
    """One measure's values. A failed resample has a row of NaN.

    Attributes:
        apparent: (indexes,), of the original model on all rows.
        training: (resamples, indexes).
        test: (resamples, indexes).
    """

    apparent: Floats
    training: Floats
    test: Floats


@dataclass(frozen=True)
class Corrected:
    """One value per index."""

    apparent: Floats
    training: Floats
    test: Floats
    optimism: Floats
    corrected: Floats
    lower: Floats
    upper: Floats
    n: Floats
    monte_carlo_error: Floats

    def within(self, low: Floats, high: Floats) -> Corrected:
        """Subtracting optimism, or adding a margin, can pass the ends of an index's range."""
        held = {name: np.clip(getattr(self, name), low, high) for name in _BOUNDED}
        return replace(self, **held)

    def outside(self, low: Floats, high: Floats) -> Bools:
        """The indexes that `within` would change, by more than rounding."""
        values = np.array([getattr(self, name) for name in _BOUNDED])
        return np.asarray(((values < low - 1e-12) | (values > high + 1e-12)).any(axis=0))

    def columns(self) -> dict[str, Floats]:
        """Under R's names."""
        return {
            "index.orig": self.apparent,
            "training": self.training,
            "test": self.test,
            "optimism": self.optimism,
            "index.corrected": self.corrected,
            "Lower": self.lower,
            "Upper": self.upper,
            "n": self.n,
        }


@dataclass(frozen=True)
class Correction:
    """How a run's replicates are averaged.

    Attributes:
        pull: If set, optimism is this share of apparent less test, in place of training less test.
            At 1, the corrected value is the mean test value, and needs no other.
        renormalise: Whether the shares of missing values go to the others; rms counts them as 0.
        conf_int: The level of the limits, if there are to be any.
    """

    pull: float | None = None
    renormalise: bool = True
    conf_int: float | None = None

    def __call__(self, replicates: Replicates, usable: Bools, shares: Floats | None) -> Corrected:
        """`shares` are the resamples' weights in the mean of the test values, if they differ."""
        apparent, training, test = replicates.apparent, replicates.training, replicates.test
        apparent = np.where(np.isfinite(apparent), apparent, np.nan)
        trained = np.isfinite(training) & np.isfinite(test)
        present = np.isfinite(test) if self.pull == 1 else trained
        n = present.sum(axis=0)
        training, test = np.where(trained, training, 0.0), np.where(present, test, 0.0)
        with np.errstate(all="ignore"):
            equal = present / n
            share = equal if shares is None else present * shares[:, None]
            if self.renormalise:
                share = share / share.sum(axis=0)
            mean_training = training.sum(axis=0) / trained.sum(axis=0)
            mean_test = np.where(n > 0, (share * test).sum(axis=0), np.nan)
            if self.pull is None:
                optimism = mean_training - mean_test
                deviation = training - test - optimism
            else:
                optimism = self.pull * (apparent - mean_test)
                deviation = self.pull * (test - mean_test)
            error = np.sqrt(((share * deviation) ** 2).sum(axis=0) * n / (n - 1))
            corrected = mean_test if self.pull == 1 else apparent - optimism
            below, above = self._reach(training - _TEST_WEIGHT * test, present, usable)
        limits = corrected - below, corrected + above
        return Corrected(apparent, mean_training, mean_test, optimism, corrected, *limits, n, error)

    def _reach(self, v: Floats, present: Bools, usable: Bools) -> tuple[Floats, Floats]:
        """How far the limits lie below and above: from the spread of v on the opposite side."""
        n = present.sum(axis=0)
        if self.conf_int is None:
            return np.full(len(n), np.nan), np.full(len(n), np.nan)
        deviation = (v - v.sum(axis=0) / n) * present
        squares = deviation * deviation
        plain = np.sqrt(squares.sum(axis=0) / (n - 1))
        z = np.where(2 * n >= usable.sum(), critical_value(self.conf_int), np.nan)
        below, above = (
            z
            * np.where(
                (n < _FEWEST_FOR_ASYMMETRY) | (side.sum(axis=0) < 2),
                plain,
                np.sqrt((squares * side).sum(axis=0) / np.maximum(side.sum(axis=0) - 1, 0)),
            )
            for side in (present & (deviation >= 0), present & (deviation <= 0))
        )
        return below, above
