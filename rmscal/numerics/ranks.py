"""Sorting a batch of predictions, and the pair counts and quantiles of sorted, weighted rows."""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel, owned


def sort_rows(values: Floats, resolution: float = 0.0) -> tuple[Floats, Ints]:
    """Each row in rising order, and that order. Values within `resolution` become equal.

    Rounding in a matrix product can part two subjects whose predictions are truly tied.
    """
    order = np.argsort(values, axis=1)
    return arrange(values, order, resolution), order


def arrange(values: Floats, order: Ints, resolution: float = 0.0) -> Floats:
    """`values` (one row, or one per row of `order`) in that order."""
    arranged = np.empty(order.shape)
    _arrange(owned(values), order, resolution, arranged)
    return arranged


def count_pairs(x: Floats, level: Floats, weight: Floats, n_levels: int) -> Floats:
    """Per row, the weight of concordant pairs, of discordant pairs, and of all untied in level."""
    pairs = np.empty((len(x), 3))
    _count_pairs(owned(x), owned(level), owned(weight), np.empty(n_levels), pairs)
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


@kernel()
def _arrange(values: Floats, order: Ints, resolution: float, arranged: Floats) -> None:
    for row in range(len(order)):
        source, target = values[row % len(values)], arranged[row]
        for i in range(len(target)):
            target[i] = source[np.uint64(order[row, i])]
        if resolution > 0:
            last = -np.inf
            for i in range(len(target)):
                last = last if target[i] - last < resolution else target[i]
                target[i] = last


@kernel(reorder_sums=True)
def _count_pairs(x: Floats, level: Floats, weight: Floats, below: Floats, pairs: Floats) -> None:
    for row in range(len(x)):
        for k in range(len(below)):
            below[k] = 0.0
        concordant = discordant = 0.0
        first_tied, n = 0, x.shape[1]
        for i in range(n):
            own, w = level[row, i], weight[row, i]
            for k in range(len(below)):
                concordant += w * below[k] * (k < own)
                discordant += w * below[k] * (k > own)
            if i + 1 == n or x[row, i + 1] != x[row, i]:
                while first_tied <= i:
                    below[np.uint64(level[row, first_tied])] += weight[row, first_tied]
                    first_tied += 1
        untied = lower = 0.0
        for k in range(len(below)):
            untied += lower * below[k]
            lower += below[k]
        pairs[row, 0], pairs[row, 1], pairs[row, 2] = concordant, discordant, untied
