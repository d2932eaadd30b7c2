"""Censored outcomes as seen from a horizon, and their Kaplan-Meier and Aalen-Johansen estimates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.measures.censored.hazards.pieces import Pieces
from rmscal.numerics.arrays import Bools, Floats, Ints

CENSORED, EVENT, COMPETING = 0, 1, 2
FROM_THE_START = -np.inf  # as an entry: at risk even at time 0
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Each row is at risk after `entry`, up to and at `exit`. All are censored at the horizon.

    Attributes:
        weight: The rows' own weights, before any resampling; of mean 1 if sampling weights.
        y: The outcomes as they came, for a smoother that uses all follow-up.
    """

    entry: Floats
    exit: Floats
    status: Ints
    horizon: float
    weight: Floats
    y: Floats

    @classmethod
    def until(cls, y: Floats, horizon: float, weight: Floats | None = None) -> FollowUp:
        """From (3, rows) entry, time and status. Every status above 1 competes with the event."""
        entry, time, status = y = np.array([y[0], y[1], np.minimum(y[2], COMPETING)])
        time = cls.snapped(time, horizon)
        status = np.where(time > horizon, CENSORED, status).astype(np.int64)
        entry = np.where(entry <= 0, FROM_THE_START, np.minimum(entry, horizon))
        weight = np.ones(len(time)) if weight is None else weight
        return cls(entry, np.minimum(time, horizon), status, horizon, weight, y)

    @staticmethod
    def snapped(time: Floats, horizon: float) -> Floats:
        """A time that misses the horizon by rounding error is the horizon."""
        return np.where(np.abs(time - horizon) <= _ROUNDING * horizon, horizon, time)

    def __len__(self) -> int:
        return len(self.exit)

    @cached_property
    def is_delayed(self) -> bool:
        return bool((self.entry > 0).any())

    @cached_property
    def has_competing(self) -> bool:
        return bool((self.status == COMPETING).any())

    @cached_property
    def survived(self) -> Bools:
        """Seen to be free of every event at the horizon."""
        return (self.exit == self.horizon) & (self.status == CENSORED) & (self.entry < self.exit)

    @cached_property
    def spared(self) -> Bools:
        """Known not to have the event by the horizon."""
        return self.survived | (self.status == COMPETING)

    @cached_property
    def lost(self) -> Bools:
        """Censored before the horizon."""
        return (self.exit < self.horizon) & (self.status == CENSORED)

    @cached_property
    def times(self) -> Floats:
        """The distinct times of events of any cause."""
        return np.unique(self.exit[self.status != CENSORED])

    @cached_property
    def first(self) -> Ints:
        """A row is at risk at `times[first:last]`."""
        return self.times.searchsorted(self.entry, "right")

    @cached_property
    def last(self) -> Ints:
        return self.times.searchsorted(self.exit, "right")

    @cached_property
    def pieces(self) -> Pieces:
        table = self.life_table(self.weight[None])
        causes = [table.events[0], table.competing[0]] if self.has_competing else [table.events[0]]
        return Pieces(table.at_risk[0], table.mass[0], causes, self.first, self.last, self.status)

    def life_table(self, weight: Floats) -> LifeTable:
        """Of (sets, rows) weights. A weight of 0 leaves a row out, which is how to take a group."""
        size = len(self.times) + 1
        exits = totals(3 * self.last + self.status, weight, 3 * size).reshape(-1, size, 3)
        net = exits[:, :, CENSORED] + exits[:, :, EVENT] + exits[:, :, COMPETING]
        if self.is_delayed:
            net -= totals(self.first, weight, size)
        at_risk = np.cumsum(net[:, :0:-1], axis=1)[:, ::-1]
        return LifeTable(at_risk, exits[:, 1:, EVENT], exits[:, 1:, COMPETING])


@dataclass(frozen=True)
class LifeTable:
    """(sets, times) weights at risk, with the event, and with a competing one."""

    at_risk: Floats
    events: Floats
    competing: Floats

    @cached_property
    def per_unit(self) -> Floats:
        """1 over the weight at risk, wherever something happens."""
        failing = self.events + self.competing
        at_risk = np.maximum(self.at_risk, failing)  # sums of fractions carry rounding errors
        return np.divide(1.0, at_risk, out=np.zeros(failing.shape), where=failing > 0)

    @cached_property
    def hazard(self) -> Floats:
        """Of any event."""
        return np.minimum((self.events + self.competing) * self.per_unit, 1.0)

    @cached_property
    def free(self) -> Floats:
        """Kaplan-Meier: the share free of every event before each time, and last at the horizon."""
        free = np.ones((len(self.events), self.events.shape[1] + 1))
        np.cumprod(1 - self.hazard, axis=1, out=free[:, 1:])
        return free

    @cached_property
    def mass(self) -> Floats:
        """The share of the population that a unit of weight stands for, if it fails at that time."""
        return self.free[:, :-1] * self.per_unit

    @property
    def risk(self) -> Floats:
        """Aalen-Johansen at the horizon, which without competing events is 1 less Kaplan-Meier."""
        return np.minimum((self.mass * self.events).sum(axis=1), 1.0)


def totals(place: Ints, weight: Floats, size: int) -> Floats:
    """(sets, size) sums of (sets, rows) weights by place, which is (rows,) or (sets, rows)."""
    places = place + size * np.arange(len(weight))[:, None]
    sums = np.bincount(places.ravel(), weight.ravel(), size * len(weight))
    return np.asarray(sums, float).reshape(len(weight), size)


def join_rows(y: Floats, subject: Floats | Ints) -> tuple[Floats, Ints]:
    """One row for each unbroken stretch of a subject's start-stop rows, and the row it began with."""
    order = np.lexsort((y[1], subject))
    entry, time, status = y[:, order]
    goes_on = (np.diff(subject[order]) == 0) & (status[:-1] == CENSORED) & (entry[1:] == time[:-1])
    starts = np.flatnonzero(np.append(True, ~goes_on))
    ends = np.append(starts[1:], len(order)) - 1
    kept = np.argsort(order[starts])
    return np.array([entry[starts], time[ends], status[ends]])[:, kept], order[starts][kept]
