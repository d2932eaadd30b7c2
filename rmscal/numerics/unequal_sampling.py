"""`sample(prob=)`: inversion over items in falling order, or Walker's alias method."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel

_ALIAS_ABOVE = 200  # items of some weight, past which R samples through an alias table


class _Stream(Protocol):
    def runif(self, n: int) -> Floats: ...
    def indices_and_uniforms(self, n: int, size: int) -> tuple[Ints, Floats]: ...


def sample_unequal(stream: _Stream, weights: Floats, size: int, replace: bool) -> Ints:
    """Draw `size` items with chances in proportion to `weights`."""
    n = len(weights)
    chance = weights / np.cumsum(weights)[-1]  # summed in order, for R's rounding
    if replace and np.count_nonzero(n * chance > 0.1) > _ALIAS_ABOVE:
        own_share, alias = _alias_table(chance * n)
        column, uniform = stream.indices_and_uniforms(n, size)
        return np.where(uniform < own_share[column], column, alias[column])
    items, uniform = np.arange(n), stream.runif(size)
    _heapsort_falling(chance, items)
    if replace:
        return items[np.cumsum(chance)[:-1].searchsorted(uniform)]
    drawn = np.empty(len(uniform), np.int64)
    _invert_without_replacement(chance, items, uniform, drawn)
    return drawn


@kernel()
def _heapsort_falling(key: Floats, items: Ints) -> None:
    """Heapsort is not stable, and R's draws depend on the order it leaves ties in."""
    n = len(key)
    for turn in range(n // 2 + n - 1):
        building = turn < n // 2
        root = n // 2 - 1 - turn if building else 0
        size = n if building else n - 1 - (turn - n // 2)
        if not building:
            key[0], key[size] = key[size], key[0]
            items[0], items[size] = items[size], items[0]
        while 2 * root + 1 < size:
            child = 2 * root + 1
            if child + 1 < size and key[child + 1] < key[child]:
                child += 1
            if key[child] >= key[root]:
                break
            key[root], key[child] = key[child], key[root]
            items[root], items[child] = items[child], items[root]
            root = child


@kernel()
def _invert_without_replacement(chance: Floats, items: Ints, uniform: Floats, drawn: Ints) -> None:
    remaining = 1.0
    for draw in range(len(uniform)):
        place, below = draw, chance[draw]
        while place < len(items) - 1 and below < uniform[draw] * remaining:
            place += 1
            below += chance[place]
        drawn[draw] = items[place]
        remaining -= chance[place]
        for gap in range(place, draw, -1):
            chance[gap], items[gap] = chance[gap - 1], items[gap - 1]


def _alias_table(share: Floats) -> tuple[Floats, Ints]:
    """Top up each short column, in order, from the last column that has some to spare."""
    own, alias = share.tolist(), np.arange(len(share))
    short, tall = np.flatnonzero(share < 1).tolist(), np.flatnonzero(share >= 1).tolist()
    for column in short:  # grows as donors fall short
        if not tall:
            break
        alias[column] = donor = tall[-1]
        own[donor] += own[column] - 1
        if own[donor] < 1:
            short.append(tall.pop())
    return np.array(own), alias
