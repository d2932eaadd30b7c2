"""What every resampled result carries: its replicates, and the account of its run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from rmscal.display.numbers import plural
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import AS_RMS
from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.failures import Failures
from rmscal.resampling.model import Details
from rmscal.resampling.optimism import Corrected, Replicates
from rmscal.verbs.seeds import Seed


@dataclass(frozen=True)
class Selection:
    """What step-down kept: in the model of all rows, and in each usable resample."""

    terms: tuple[str, ...]
    original: Bools
    resamples: Bools

    def printout(self) -> list[Part]:
        rows = [
            [term, "yes" if original else "no", f"{kept.sum():,}", f"{kept.mean():.0%}"]
            for term, original, kept in zip(
                self.terms, self.original, self.resamples.T, strict=True
            )
        ]
        parts: list[Part] = [
            Heading(f"Terms kept by step-down, in {plural(len(self.resamples), 'resample')}"),
            Table(["", "All rows", "Resamples", "Share"], rows),
        ]
        if empty := int((~self.resamples.any(axis=1)).sum()):
            parts.append(
                Note(
                    f"Step-down kept nothing in {plural(empty, 'resample')}. Constant predictions "
                    "have no curve, and no slope (for ols it is taken as 1, as in R); n counts the "
                    "resamples that have a value."
                )
            )
        return parts


@dataclass(frozen=True)
class RunRecord:
    """How a run went; its results share one."""

    method: str
    B: int
    description: str
    conf_int: float | None
    seed: Seed
    failures: Failures
    selection: Selection | None
    notes: tuple[str, ...]
    details: Details

    def printout(self, corrections: Sequence[str] = ()) -> list[Part]:
        notes = [*corrections, *self.notes, *self.failures.notes(), *self.seed.notes()]
        return [*(self.selection.printout() if self.selection else []), *map(Note, notes)]


@dataclass(frozen=True)
class Resampled:
    """One measure's share of a run.

    Attributes:
        corrections: Where this result departs from R's.
    """

    record: RunRecord
    replicates: Replicates
    corrected: Corrected
    corrections: tuple[str, ...] = ()

    def noting(self, correction: str) -> Resampled:
        """With one more departure from R."""
        return replace(self, corrections=(*self.corrections, f"{correction} {AS_RMS}"))

    def within(self, low: Floats, high: Floats) -> Resampled:
        return replace(self, corrected=self.corrected.within(low, high))


@dataclass(frozen=True, repr=False, eq=False)
class ResampledResult(Printable):
    """What every optimism-corrected result carries besides its `table`."""

    table: pd.DataFrame
    resampled: Resampled

    @property
    def B(self) -> int:
        """How many resamples were drawn."""
        return self.resampled.record.B

    @property
    def method(self) -> str:
        return self.resampled.record.method

    @property
    def seed(self) -> int | RRandom:
        """What to pass as `seed=` to repeat this result."""
        return self.resampled.record.seed.value()

    @property
    def failures(self) -> Failures:
        """How many resamples were dropped or separated, and why."""
        return self.resampled.record.failures

    @property
    def replicates(self) -> pd.DataFrame:
        """A row per resample; `["training"]` and `["test"]` have a column per row of `table`."""
        values = self.resampled.replicates
        samples = {"training": values.training, "test": values.test}
        frames = {name: self._per_index(part) for name, part in samples.items()}
        return pd.concat(frames, axis=1).rename_axis("resample")

    @property
    def monte_carlo_se(self) -> pd.Series:
        """The standard error that a finite B leaves in each corrected value."""
        error = self._per_index(self.resampled.corrected.monte_carlo_error[None])
        return error.iloc[0].rename("monte_carlo_se")

    @property
    def kept(self) -> pd.DataFrame | None:
        """With `bw=True`, whether each term was kept in each usable resample."""
        selection = self.resampled.record.selection
        if selection is None:
            return None
        return pd.DataFrame(selection.resamples, columns=selection.terms, copy=True)

    def _per_index(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values, columns=self.table.index, copy=True)
