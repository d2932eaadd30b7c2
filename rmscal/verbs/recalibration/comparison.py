"""Before and after a correction, judged on rows that it has not seen."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.rows import Rows
from rmscal.display.numbers import with_limits
from rmscal.display.printout import Note, Part, Printable, Table
from rmscal.errors import RmscalError, whole_number
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.folds import CrossValidation
from rmscal.resampling.units import Units
from rmscal.verbs.seeds import Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class BeforeAndAfter(Printable):
    """A correction, with the results "before" and "after" it where it was fitted to data."""

    comparison: Mapping[str, Any]
    notes: tuple[str, ...]
    origin: Seed | None

    @property
    def table(self) -> pd.DataFrame:
        """Each measure's `estimate`, `lower` and `upper`, under "before" and "after"."""
        return pd.concat({when: result.table for when, result in self._results().items()}, axis=1)

    @property
    def seed(self) -> int | RRandom | None:
        """What to pass as `seed=` to repeat the comparison."""
        return self.origin.value() if self.origin else None

    def plot(self, ax: Axes | None = None) -> Axes:
        """The calibration curves before and after."""
        for when, result in self._results().items():
            ax = result.plot(ax, label=when.capitalize())
        assert ax is not None
        return ax

    def _comparison(self, rows: Any) -> list[Part]:
        cells = {
            when: r.table.loc[rows].apply(with_limits, axis=1, decimals=3)
            for when, r in self.comparison.items()
        }
        table: list[Part] = [Table.of(pd.DataFrame(cells).rename_axis(None))] if cells else []
        return [*table, *map(Note, (*self.notes, *(self.origin.notes() if self.origin else ())))]

    def _results(self) -> Mapping[str, Any]:
        if not self.comparison:
            raise RmscalError("This recalibration holds no comparison. Use assess on new data.")
        return self.comparison


def cross_fit(
    n: int, cluster: Floats | None, folds: int | None, stream: RRandom, events: Bools | None = None
) -> Iterator[Bools]:
    """The rows of each fold: whole clusters, or else an even share of the events."""
    codes: Ints | None = None if cluster is None else pd.factorize(cluster, sort=True)[0]
    strata = None if events is None or cluster is not None else events.astype(np.int64)
    units = Units.of(Rows.of(np.zeros(n)), strata, codes)
    count = min(10, units.n // 2) if folds is None else whole_number("B", folds, 2, 1000)
    plan = CrossValidation(count).prepare(units, stream, 1)
    return (plan.split(units, drawn).test[0] > 0 for drawn in plan.draw(units, stream, [1] * count))


def cross_fitted_note(folds: int) -> str:
    return f'"after" is cross-fitted: each of {folds} folds is corrected by a fit to the others.'
