"""The user's rows as arrays, and the merging of those that are identical."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rmscal.data.rows import Rows
from rmscal.numerics.arrays import Floats, Ints

_WORTH_MERGING = 0.9  # distinct records over all records


@dataclass(frozen=True)
class Records:
    """The fitted rows of the user's data, in its own units.

    `x` has no intercept, and `y` has the rows on its last axis.
    """

    x: Floats
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    frequencies: Floats | None = None


def merge(x: Floats, records: Records) -> tuple[Rows, Ints | slice]:
    """Let identical records share a row. Also returns a record for each row."""
    count = np.ones(len(x)) if records.frequencies is None else records.frequencies
    weight = None
    if records.weights is not None:
        weight = records.weights / records.weights.max()
        weight /= np.average(weight, weights=count)
    frequencies = None if records.frequencies is None else count.astype(np.int64)
    others = np.column_stack([v for v in (records.y.T, records.offset, weight) if v is not None])
    mix = np.random.default_rng(0).uniform(1, 2, x.shape[1] + others.shape[1])
    row, distinct = pd.factorize(x @ mix[: x.shape[1]] + others @ mix[x.shape[1] :])
    if len(distinct) < _WORTH_MERGING * len(x):
        first = np.empty(len(distinct), np.int64)
        first[row] = np.arange(len(x))
        if all((part == part[first[row]]).all() for part in (x, others)):  # no two collided
            weight = None if weight is None else weight[first]
            merged = np.bincount(row, count).astype(float)
            return Rows(records.y[..., first], merged, weight, row, frequencies), first
    return Rows(records.y.copy(), count, weight, None, frequencies), slice(None)
