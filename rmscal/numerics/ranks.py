"""Sorting a batch of predictions, and the pair counts and quantiles of sorted, weighted rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel, owned

_BUCKETED_SDS = 4.5
_ONE = np.uint64(1)  # unsigned places need no test for wrapping around


def sort_rows(values: Floats, resolution: float = 0.0) -> tuple[Floats, Ints]:
    """Each row in rising order, and that order. Values within `resolution` become equal.

    Rounding in a matrix product can part two subjects whose predictions are truly tied.
    """
    values, order = owned(values), np.empty(values.shape, np.int64)
    ordered, n = np.empty(values.shape), values.shape[1]
    _into_buckets(values, np.empty(2 * n + 1, np.int32), np.empty(n, np.int32), order)
    if not _finish_sorting(values, resolution, order, ordered):
        order = np.argsort(values, axis=1)
        _finish_sorting(values, resolution, order, ordered)
    return ordered, order


def arrange(values: Floats, order: Ints) -> Floats:
    """`values` (one row, or one per row of `order`) in that order."""
    arranged = np.empty(order.shape)
    _arrange(owned(values), order, arranged)
    return arranged


def rank_weighted_sum(values: Floats, weight: Floats) -> Floats:
    """Per row, the sum over all pairs of the later value less the earlier, times both weights."""
    sums = np.empty(len(weight))
    _sum_differences(owned(values), owned(weight), sums)
    return sums


def count_pairs(x: Floats, level: Floats, weight: Floats, n_levels: int) -> Floats:
    """Per row, the weight of concordant pairs, of discordant pairs, and of all untied in level."""
    pairs = np.empty((len(x), 3))
    _count_pairs(owned(x), owned(level), owned(weight), n_levels, pairs)
    return pairs


def tie_starts(x: Floats) -> Ints:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.append(True, x[1:] != x[:-1]))


def order_statistics(x: Floats, weight: Floats, ranks: np.ndarray) -> Floats:
    """The values at `ranks`, from 0, in rising `x`, where weight k counts as k copies."""
    ends = np.cumsum(weight)
    return x[np.minimum(ends.searchsorted(ranks + 1e-9, "right"), ends.searchsorted(ends[-1]))]


def quantiles(x: Floats, weight: Floats, probabilities: Floats) -> Floats:
    """R's default quantiles (type 7), likewise."""
    place = np.asarray(probabilities) * max(weight.sum() - 1, 0)
    whole = np.floor(place + 1e-9)
    below, above = order_statistics(x, weight, np.array([whole, whole + 1]))
    return np.asarray(below + np.maximum(place - whole, 0) * (above - below))


@kernel(reorder_sums=True)
def _into_buckets(values: Floats, starts: Any, bucket: Any, order: Ints) -> None:
    """A counting sort into equal steps, which leaves predictions all but sorted in linear time."""
    n, last = values.shape[1], len(starts) - 2
    for row in range(len(values)):
        x, total, squares = values[row], 0.0, 0.0
        for i in range(n):
            total += x[i] - x[0]
            squares += (x[i] - x[0]) * (x[i] - x[0])
        mean = total / n
        scale = last / (2 * _BUCKETED_SDS * np.sqrt(squares / n - mean * mean))
        for i in range(n):
            place = (x[i] - x[0] - mean) * scale + last / 2
            bucket[i] = np.int32(place if 0 < place < last else last if place >= last else 0)
        for i in range(len(starts)):
            starts[i] = 0
        for i in range(n):
            starts[np.uint64(bucket[i]) + _ONE] += 1
        filled = 0
        for i in range(len(starts)):
            filled += starts[i]
            starts[i] = filled
        for i in range(n):
            own = np.uint64(bucket[i])
            order[row, np.uint64(starts[own])] = i
            starts[own] += 1


@kernel()
def _finish_sorting(values: Floats, resolution: float, order: Ints, ordered: Floats) -> bool:
    """By insertion. False if the values crowd into so few buckets that it would be slow."""
    for row in range(len(order)):
        moves, last = 0, -np.inf
        for i in range(order.shape[1]):
            place = order[row, i]
            value, to = values[row, np.uint64(place)], np.uint64(i)
            while to > 0 and ordered[row, to - _ONE] > value + resolution:
                ordered[row, to], order[row, to] = ordered[row, to - _ONE], order[row, to - _ONE]
                to, moves = to - _ONE, moves + 1
            ordered[row, to], order[row, to] = value, place
            if moves > 16 * order.shape[1]:
                return False
        for i in range(order.shape[1] if resolution > 0 else 0):
            last = last if ordered[row, i] - last < resolution else ordered[row, i]
            ordered[row, i] = last
    return True


@kernel()
def _arrange(values: Floats, order: Ints, arranged: Floats) -> None:
    for row in range(len(order)):
        source = values[row % len(values)]
        for i in range(order.shape[1]):
            arranged[row, i] = source[np.uint64(order[row, i])]


@kernel()
def _sum_differences(values: Floats, weight: Floats, sums: Floats) -> None:
    for row in range(len(weight)):
        total = below = held = 0.0
        centre = values[row, weight.shape[1] // 2]
        for i in range(weight.shape[1]):
            w = weight[row, i]
            term = w * (values[row, i] - centre)
            total += term * below - w * held
            below += w
            held += term
        sums[row] = total


@kernel()
def _count_pairs(x: Floats, level: Floats, weight: Floats, n_levels: int, pairs: Floats) -> None:
    """A pass per level, which pairs it with all lower levels."""
    for row in range(len(x)):
        concordant = discordant = untied = 0.0
        for k in range(1, n_levels):
            own = lower = own_before = lower_before = 0.0
            previous = np.nan
            for i in range(x.shape[1]):
                if x[row, i] != previous:
                    own_before, lower_before = own, lower
                previous = x[row, i]
                at, under = (
                    weight[row, i] * (level[row, i] == k),
                    weight[row, i] * (level[row, i] < k),
                )
                concordant += at * lower_before
                discordant += under * own_before
                own, lower = own + at, lower + under
            untied += own * lower
        pairs[row, 0], pairs[row, 1], pairs[row, 2] = concordant, discordant, untied
