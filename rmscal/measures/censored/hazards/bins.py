"""A batch of predictions in narrow bins, with the spline that hazards are fitted on."""

from __future__ import annotations

import numpy as np

from rmscal.measures.censored.follow_up import totals
from rmscal.numerics.arrays import Floats, Ints

_HIGHEST = 3.0  # a risk 2e-9 short of 1
_WIDEST = 18.0  # so that a risk of 1e-300 does not crowd all the others into one bin
_SLOTS = 256
_BINS_PER_KNOT = 10
_EVENTS_FOR_MORE_KNOTS = (1500, 4000)
_NORMAL_SPAN = 2.56  # standard deviations between the 0.1 and 0.9 quantiles


def knots_for(events: float) -> int:
    """3, and up to 5 where there are events enough to show finer faults."""
    return 3 + sum(events >= enough for enough in _EVENTS_FOR_MORE_KNOTS)


class Bins:
    """Bins are narrow where predictions crowd, and never wide, so that each is as good as its mean.

    Attributes:
        place: (sets, rows): each prediction's bin.
        knots: (sets, knots), at Harrell's quantiles unless ties bunch them.
        nodes: `columns` at each bin's mean.
    """

    def __init__(self, cloglog: Floats, weight: Floats, n_knots: int) -> None:
        self._floor = np.minimum(cloglog.max(axis=1, keepdims=True), _HIGHEST) - _WIDEST
        held, self.count = np.clip(cloglog, self._floor, _HIGHEST), _BINS_PER_KNOT * n_knots
        low, span = held.min(axis=1, keepdims=True), np.ptp(held, axis=1, keepdims=True)
        span = np.where(span > 1e-9, span, np.inf)
        slot = ((held - low) * ((_SLOTS - 0.5) / span)).astype(np.int64)
        filled = totals(slot, np.broadcast_to(weight / weight.sum(), held.shape), _SLOTS)
        sums = totals(slot, held * (weight / weight.sum()), _SLOTS)
        reached = np.cumsum(filled, axis=1)
        position = 0.5 * (reached - filled / 2) + 0.5 * np.arange(_SLOTS) / _SLOTS
        bin_of_slot = (position * self.count + 1e-9).astype(np.int64)
        self.place: Ints = bin_of_slot.take(slot + _SLOTS * np.arange(len(slot))[:, None])

        outer = 0.1 if n_knots == 3 else 0.05
        shares = np.linspace(outer, 1 - outer, n_knots)
        at = (reached[:, None] < shares[:, None] - 1e-9).sum(axis=2)
        knots = np.take_along_axis(sums, at, 1) / np.take_along_axis(filled, at, 1)
        bunched = np.diff(knots).min(axis=1, keepdims=True) < span / 100
        self.knots = np.where(bunched, low + np.where(np.isinf(span), 1, span) * shares, knots)

        size = totals(bin_of_slot, filled, self.count)
        means = totals(bin_of_slot, sums, self.count) / np.where(size > 0, size, 1)
        self.nodes = self.columns(np.where(size > 0, means, low))

    def columns(self, cloglog: Floats) -> Floats:
        return spline_columns(np.clip(cloglog, self._floor, _HIGHEST), self.knots)


def spline_columns(x: Floats, knots: Floats) -> Floats:
    """(sets, columns, places): 1, and a restricted cubic spline in about standard units."""
    centre = knots.mean(axis=1, keepdims=True)
    unit = (knots[:, -1:] - knots[:, :1]) / _NORMAL_SPAN
    x, knots = (x - centre) / unit, (knots - centre) / unit
    past = np.maximum(x[:, None] - knots[:, :, None], 0)
    cubes, last = past * past * past, knots[:, -1:, None]
    slopes = (cubes[:, :-1] - cubes[:, -1:]) / (last - knots[:, :-1, None])
    bends = (slopes[:, :-1] - slopes[:, -1:]) * (last - knots[:, :-2, None]) / _NORMAL_SPAN**2
    return np.concatenate([np.ones_like(x[:, None]), x[:, None], bends], axis=1)
