"""Follow-up cut into a few pieces, within each of which a subject's hazard is a multiple of all's.

Time runs on each cause's own clock, its cumulative hazard among all rows. So the shape of the
hazard, the unit of time and any ties are taken from the data, and a rate of 1 is the average.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Floats, Ints

PERIODS = 3
_PIECES_PER_PERIOD = 3


class Pieces:
    """Each would hold about as many events, had no one been censored. Three make a period.

    Cuts at the events that were seen would fall early, and carry early effects to the horizon.

    Args:
        at_risk, causes: The weight at risk, and failing of each cause, at each time of an event.
        mass: The share of the population that a unit of weight failing then stands for.
        first, last, status: Per row: it is at risk at those times `[first:last]`, and then is
            censored (0) or fails of a cause, numbered from 1.

    Attributes:
        starts: Each piece's first place among the times, and then the number of those.
        clocks: One per cause.
    """

    def __init__(
        self,
        at_risk: Floats,
        mass: Floats,
        causes: list[Floats],
        first: Ints,
        last: Ints,
        status: Ints,
    ) -> None:
        self.first, self.last, self.status = first, last, status
        shares = [mass * events / (mass @ events) for events in causes if mass @ events > 0]
        shares = shares or [0 * at_risk]
        share, most = np.mean(shares, axis=0), PERIODS * _PIECES_PER_PERIOD
        wanted = np.minimum((np.cumsum(share) - share / 2) * most + 1e-9, most - 1).astype(np.int64)
        kept, starts = np.unique(wanted if len(wanted) else [0], return_index=True)
        self.period: Ints = kept // _PIECES_PER_PERIOD
        self.starts: Ints = np.append(starts, len(wanted))
        self.clocks = []
        for cause, events in enumerate(causes, start=1):
            self.clocks.append(Clock(self, cause, _steps(events, at_risk), events))
            at_risk = at_risk - events  # at a tied time the causes take turns

    def __len__(self) -> int:
        return len(self.period)

    def of(self, places: Ints) -> Ints:
        """The piece of each place among the times; the last, for the place after them all."""
        return np.minimum(self.starts.searchsorted(places, "right"), len(self)) - 1

    def add_up(self, per_time: Floats) -> Floats:
        """(..., times) to (..., pieces)."""
        padded = np.concatenate([per_time, np.zeros((*per_time.shape[:-1], 1))], axis=-1)
        return np.add.reduceat(padded, self.starts[:-1], axis=-1)

    def average(self, per_time: Floats, weight: Floats) -> Floats:
        """0 for a piece of no weight."""
        total = self.add_up(weight)
        return self.add_up(per_time * weight) / np.where(total > 0, total, 1)

    @cached_property
    def rivalry(self) -> Floats:
        """Per piece, twice the share of its competing hazard that comes before a typical event.

        That is 1 where both causes run evenly, and 0 where the piece is a single time.
        """
        own, other = self.clocks[0], self.clocks[-1]
        piece = self.of(np.arange(len(own.steps)))
        before = self.average(other.reading[:-1] - other.opens[piece], own.steps)
        return 2 * before / np.where(other.width > 0, other.width, 1)

    @cached_property
    def untied(self) -> Floats:
        """Per piece, the share of its pairs of events that differ in time."""
        events = self.clocks[0].events
        total = self.add_up(events)
        return 1 - self.average(events, events) / np.where(total > 0, total, 1)


@dataclass(frozen=True, eq=False)
class Clock:
    """One cause's time. `steps` and `events` have a value for each time of an event."""

    pieces: Pieces
    cause: int
    steps: Floats
    events: Floats

    @cached_property
    def reading(self) -> Floats:
        """Before each time, and after the last."""
        return np.append(0, np.cumsum(self.steps))

    @cached_property
    def opens(self) -> Floats:
        return self.reading[self.pieces.starts[:-1]]

    @cached_property
    def width(self) -> Floats:
        return np.diff(self.reading[self.pieces.starts])

    @cached_property
    def typical_step(self) -> Floats:
        """Per piece: an event is known only to lie within its step, which is long if many tie."""
        return np.maximum(self.pieces.average(self.steps, self.events), 1e-12)

    @cached_property
    def failed(self) -> Ints:
        return (self.pieces.status == self.cause).astype(np.int64)

    @cached_property
    def at_exit(self) -> tuple[Ints, Floats]:
        """Each row's piece, and how far into it the row is known to be spared."""
        ended = (self.pieces.status > 0) & (self.pieces.status <= self.cause)
        return self._place(self.pieces.last - ended)

    @cached_property
    def at_entry(self) -> tuple[Ints, Floats]:
        return self._place(self.pieces.first)

    def passed(self, places: Ints) -> Floats:
        """(pieces, places): how much of each piece lies before those places among the times."""
        return np.clip(self.reading[places] - self.opens[:, None], 0, self.width[:, None])

    def _place(self, places: Ints) -> tuple[Ints, Floats]:
        piece = self.pieces.of(np.arange(len(self.reading)))[places]
        return piece, self.reading[places] - self.opens[piece]


def _steps(events: Floats, at_risk: Floats) -> Floats:
    """Close to -log(1 - events / at_risk), but finite where all fail."""
    exposed = np.maximum(at_risk, events) - events / 2
    return np.divide(events, exposed, out=np.zeros(len(events)), where=events > 0)
