"""Who is at risk at each event time. Worked out once, for every resample and every step."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox.walk import Walk


@dataclass(frozen=True)
class RiskSets:
    """There is a set for each time of an event in each stratum, in order of stratum and then time.

    A row is at risk after its entry, up to and including its own time. Rows that are in no set are
    left out of `order`; the others are called *arranged* when they are in that order.

    Attributes:
        order: The rows by their last set, its events first.
        time: Of each set.
        stratum_starts: The first set of each stratum, and then the number of sets.
        starts: Per set, the first arranged row whose last set it is; and then the number of rows.
        n_events: Per set, how many of those rows end in the event.
        event: Per arranged row, 1 or 0.
        first_set, last_set: Per arranged row.
        late: The arranged rows that miss their stratum's first set, by their own first.
        late_starts: Per set, where those whose first set it is begin in `late`; then its length.
    """

    n_rows: int
    order: Ints
    time: Floats
    stratum_starts: Ints
    starts: Ints
    n_events: Ints
    event: Floats
    first_set: Ints
    last_set: Ints
    late: Ints
    late_starts: Ints

    @classmethod
    def of(
        cls,
        time: Floats,
        event: Bools | Floats,
        entry: Floats | None = None,
        stratum: Ints | None = None,
        n_strata: int | None = None,
    ) -> RiskSets:
        """`stratum` counts from 0. An entry of minus infinity is none."""
        event = np.asarray(event, bool)
        stratum = np.zeros(len(time), np.int64) if stratum is None else stratum.astype(np.int64)
        n_strata = n_strata or int(stratum.max(initial=0)) + 1
        # One integer holds a stratum and a time, so that one search serves all strata.
        times, rank = np.unique(time, return_inverse=True)
        span = len(times) + 1
        key = stratum * span + rank
        order = np.argsort(2 * key + (event == 0), kind="stable")
        key, event, floor = key[order], event[order], stratum[order] * span
        opens = event & np.append(True, key[1:] != key[:-1])
        set_keys, last_set = key[opens], np.cumsum(opens) - 1
        stratum_starts = set_keys.searchsorted(np.arange(n_strata + 1) * span)
        first_set = earliest = stratum_starts[stratum[order]]
        if entry is not None:
            first_set = set_keys.searchsorted(floor + times.searchsorted(entry[order], "right"))
        used = first_set <= last_set
        first_set, last_set, event = first_set[used], last_set[used], event[used]
        late = np.flatnonzero(first_set > earliest[used])
        late = late[np.argsort(first_set[late], kind="stable")]
        n_sets = len(set_keys)
        return cls(
            n_rows=len(time),
            order=order[used],
            time=times[set_keys % span].astype(float),
            stratum_starts=stratum_starts,
            starts=_starts(last_set, n_sets),
            n_events=np.bincount(last_set[event], minlength=n_sets),
            event=event.astype(float),
            first_set=first_set,
            last_set=last_set,
            late=late,
            late_starts=_starts(first_set[late], n_sets),
        )

    @cached_property
    def walk(self) -> Walk:
        return Walk.through(self)

    @property
    def n_strata(self) -> int:
        return len(self.stratum_starts) - 1

    def of_stratum(self, stratum: int) -> slice:
        """Its sets."""
        return slice(self.stratum_starts[stratum], self.stratum_starts[stratum + 1])

    def arrange(self, values: Floats) -> Floats:
        """(..., rows) in the rows' own order, arranged."""
        return np.take(np.asarray(values, float), self.order, axis=-1)

    def restore(self, values: Floats) -> Floats:
        """(..., arranged rows) in the rows' own order, with 0 for those that are in no set."""
        restored = np.zeros((*values.shape[:-1], self.n_rows))
        restored[..., self.order] = values
        return restored

    def accumulate(self, steps: Floats, times: Floats) -> Floats:
        """Sum (..., sets) over each stratum's sets up to each time: (..., strata, times)."""
        totals = np.zeros((*steps.shape[:-1], self.n_strata, len(times)))
        for stratum in range(self.n_strata):
            own = self.of_stratum(stratum)
            passed = self.time[own].searchsorted(times, "right")
            running = np.cumsum(steps[..., own], axis=-1)
            totals[..., stratum, passed > 0] = running[..., passed[passed > 0] - 1]
        return totals

    def while_at_risk(self, steps: Floats) -> Floats:
        """Sum (..., sets) over the sets that each arranged row is in."""
        through = np.empty(steps.shape)
        for stratum in range(self.n_strata):
            own = self.of_stratum(stratum)
            np.cumsum(steps[..., own], axis=-1, out=through[..., own])
        totals = through[..., self.last_set]
        totals[..., self.late] -= through[..., self.first_set[self.late] - 1]
        return totals

    def sum_at_risk(self, values: Floats) -> Floats:
        """Sum (..., arranged rows) over each set."""
        change = np.add.reduceat(values, self.starts[:-1], axis=-1)
        joined = np.flatnonzero(np.diff(self.late_starts))
        if len(joined):
            late = values[..., self.late]
            change[..., joined - 1] -= np.add.reduceat(late, self.late_starts[joined], axis=-1)
        for stratum in range(self.n_strata):
            backward = change[..., self.of_stratum(stratum)][..., ::-1]
            np.cumsum(backward, axis=-1, out=backward)
        return change

    def sum_of_events(self, values: Floats) -> Floats:
        """Sum (..., arranged rows) over each set's events."""
        return np.add.reduceat(values * self.event, self.starts[:-1], axis=-1)


def _starts(sets: Ints, n_sets: int) -> Ints:
    return np.append(0, np.cumsum(np.bincount(sets, minlength=n_sets)))
