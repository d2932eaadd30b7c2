"""Pairs of an event and a row that outlasts it, counted by which has the higher score.

Tied events are no pair, a row censored at an event's time outlasts it, and both rows must be in
one stratum with the later one already at risk.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel, owned
from rmscal.numerics.cox.risk_sets import RiskSets

_BITS = 3  # of a rank, for each level of the tree
_WAYS = 1 << _BITS


@dataclass(frozen=True)
class _Sweep:
    """A walk through time. At each turn a row looks at a pool of rows, then joins or leaves it."""

    row: Ints
    looks: Floats
    joins: Floats

    @classmethod
    def of(cls, *parts: tuple[Ints, Ints, Floats | float, Floats | float]) -> _Sweep:
        """Each part has its turns' moments, rows, looks and joins."""
        moment, row, looks, joins = (
            np.concatenate([np.broadcast_to(part[i], part[0].shape) for part in parts])
            for i in range(4)
        )
        order = np.argsort(moment, kind="stable")
        return cls(row[order], looks[order].astype(float), joins[order].astype(float))


class Pairs:
    """Counts are (concordant, discordant, tied in score); concordant if the event scores higher.

    The methods take `ordered` and `order`, each (fits, rows), as `sort_rows` gives them, and
    `weight` (fits, rows) in the rows' own order. A pair weighs the product of its rows' weights and
    of `set_weight` (1 or fits, risk sets) at its event's time, as Uno's C needs.
    """

    def __init__(self, sets: RiskSets) -> None:
        self.sets = sets

    def count(
        self, ordered: Floats, order: Ints, weight: Floats, set_weight: Floats | None = None
    ) -> Floats:
        """(fits, 3)."""
        sweep = self._backward
        looks = sweep.looks * self._by_turn(sweep, set_weight)
        return _run(sweep.row, looks, sweep.joins[None], ordered, order, weight, False)[0]

    def count_by_row(
        self, ordered: Floats, order: Ints, weight: Floats, set_weight: Floats | None = None
    ) -> Floats:
        """(fits, rows, 3): the pairs of one unit of each row's weight, as either member."""
        by_row = np.zeros((weight.shape[1], len(weight), 3))
        sweep = self._backward
        looks = sweep.looks * self._by_turn(sweep, set_weight)
        as_event = _run(sweep.row, looks, sweep.joins[None], ordered, order, weight, True)[1]
        np.add.at(by_row, sweep.row, as_event.swapaxes(0, 1))
        sweep = self._forward
        joins = sweep.joins * self._by_turn(sweep, set_weight)
        as_later = _run(sweep.row, sweep.looks[None], joins, ordered, order, weight, True)[1]
        np.add.at(by_row, sweep.row, as_later[:, :, [1, 0, 2]].swapaxes(0, 1))
        return by_row.swapaxes(0, 1)

    def _by_turn(self, sweep: _Sweep, set_weight: Floats | None) -> Floats:
        if set_weight is None:
            return np.ones((1, 1))
        last_set = np.zeros(self.sets.n_rows, np.int64)
        last_set[self.sets.order] = self.sets.last_set
        return np.atleast_2d(set_weight)[:, last_set[sweep.row]]

    @cached_property
    def _backward(self) -> _Sweep:
        """The pool is the risk set, which the events look at before they join."""
        sets = self.sets
        rows, moment, event = sets.order, -4 * sets.last_set, sets.event > 0
        tied = event & (sets.n_events[sets.last_set] > 1)
        alone, leaves = event & ~tied, sets.first_set > 0
        return _Sweep.of(
            (moment[~event], rows[~event], 0.0, 1.0),
            (moment[alone] + 1, rows[alone], 1.0, 1.0),
            (moment[tied] + 1, rows[tied], 1.0, 0.0),
            (moment[tied] + 2, rows[tied], 0.0, 1.0),
            (3 - 4 * sets.first_set[leaves], rows[leaves], 0.0, -1.0),
        )

    @cached_property
    def _forward(self) -> _Sweep:
        """The pool is the events so far. A row counts those at its exit less those at its entry."""
        sets = self.sets
        rows, moment, event = sets.order, 4 * sets.last_set, sets.event > 0
        enters = sets.first_set > 0
        return _Sweep.of(
            (4 * sets.first_set[enters], rows[enters], -1.0, 0.0),
            (moment[event] + 1, rows[event], 1.0, 0.0),
            (moment[event] + 2, rows[event], 0.0, 1.0),
            (moment[~event] + 3, rows[~event], 1.0, 0.0),
        )


def harrell_c(counts: Floats) -> Floats:
    """From counts on the last axis. Tied scores count half; NaN without a pair."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((counts[..., 0] + counts[..., 2] / 2) / counts.sum(axis=-1))


def _run(
    row: Ints, looks: Floats, joins: Floats, ordered: Floats, order: Ints, weight: Floats,
    by_turn: bool,
) -> tuple[Floats, Floats]:  # fmt: skip
    fits, n = weight.shape
    sizes = [-(-n // _WAYS) * _WAYS]
    while sizes[-1] > _WAYS:
        sizes.append(-(-sizes[-1] // _WAYS**2) * _WAYS)
    levels = np.cumsum([n, *sizes]).astype(np.uint64)
    totals, turns = np.empty((fits, 3)), np.empty((fits, len(row) if by_turn else 0, 3))
    _sweep(
        row.view(np.uint64), owned(looks), owned(joins), owned(ordered), np.ascontiguousarray(order),
        owned(weight), levels[:-1], np.uint64(_BITS), np.empty(n, np.uint64),
        np.empty(int(levels[-1])), np.empty(len(row), np.uint64), np.empty((5, len(row))), totals,
        turns,
    )  # fmt: skip
    return totals, turns


@kernel(reorder_sums=True)
def _sweep(
    row: Any, looks: Floats, joins: Floats, ordered: Floats, order: Ints, weight: Floats,
    levels: Any, bits: Any, rank: Any, pool: Floats, places: Any, work: Floats, totals: Floats,
    turns: Floats,
) -> None:  # fmt: skip
    """The pool holds the weight at each rank, then a tree of the weight below each.

    Rows of no weight are passed over, unless each turn's counts are wanted.
    """
    width = np.uint64(1) << bits  # not a constant: a loop that is unrolled is not vectorised
    added, counted, lower, equal, every = work[0], work[1], work[2], work[3], work[4]
    for fit in range(len(weight)):
        score, sorting = ordered[fit % len(ordered)], order[fit % len(order)]
        w, look, join = weight[fit], looks[fit % len(looks)], joins[fit % len(joins)]
        current, previous = 0, np.nan
        for i in range(len(score)):
            current, previous = current if score[i] == previous else i, score[i]
            rank[np.uint64(sorting[i])] = current
        for i in range(len(pool)):
            pool[i] = 0.0
        kept, held = np.uint64(0), 0.0
        for turn in range(len(row)):
            own = w[row[turn]]
            places[kept], added[kept], counted[kept] = (
                rank[row[turn]],
                own * join[turn],
                own * look[turn],
            )
            every[kept] = held
            held += own * join[turn]
            kept += np.uint64((own != 0) | (turns.shape[1] > 0))
        for turn in range(kept):
            place, change, below = places[turn], added[turn], 0.0
            equal[turn] = pool[place]
            pool[place] += change
            for level in levels:
                below += pool[level + place]
                within = place & (width - np.uint64(1))
                block = level + place - within
                for j in range(width):
                    pool[block + j] += change if j > within else 0.0
                place >>= bits
            lower[turn] = below
        concordant = tied = pairs = 0.0
        for turn in range(kept):
            concordant += counted[turn] * lower[turn]
            tied += counted[turn] * equal[turn]
            pairs += counted[turn] * every[turn]
        totals[fit, 0], totals[fit, 1], totals[fit, 2] = concordant, pairs - concordant - tied, tied
        for turn in range(turns.shape[1]):
            turns[fit, turn, 0], turns[fit, turn, 2] = (
                look[turn] * lower[turn],
                look[turn] * equal[turn],
            )
            turns[fit, turn, 1] = look[turn] * (every[turn] - lower[turn] - equal[turn])
