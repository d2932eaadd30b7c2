"""A row of totals, subtotals, means or medians among the subjects, whatever its label says."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from rmscal.data.vectors import label
from rmscal.errors import RmscalError, listing
from rmscal.numerics.arrays import Floats

_LAST_ROWS, _FIRST_GROUP, _MANY, _FAR, _UNLIKELY = 8, 2000, 10, 5, 1e-3
_Cells = list[tuple[float, Floats]]  # each of a row's numbers, with those that it may summarise


def check_no_summary_row(frame: pd.DataFrame) -> None:
    columns = [column.to_numpy() for _, column in frame.items() if column.dtype.kind in "if"]
    last = range(max(len(frame) - _LAST_ROWS, len(frame) // 2, 2), len(frame))
    if not last or not columns:
        return
    for row in [*_near_a_running_sum(columns), *last, 0]:
        cells = [(float(each[row]), each[:row] if row else each[1:]) for each in columns]
        cells = [(value, rest) for value, rest in cells if math.isfinite(value)]
        found = _is_total(cells) or ((row == 0 or row in last) and _is_exact(cells))
        if found or (row == last[-1] and (_lacks_an_id(frame.iloc[:, 0]) or _is_median(cells))):
            raise RmscalError(
                f"the row {listing(frame.iloc[row].dropna().map(label), 4)} holds totals or means "
                "of the others, by the look of it. Delete it; or if it is a subject, move it."
            )


def _near_a_running_sum(columns: list[Floats]) -> list[int]:
    """The first subtotal adds up all that is above it, so finding that one is enough."""
    head = np.array([each[:_FIRST_GROUP] for each in columns], float)
    head[~np.isfinite(head)] = 0
    near = np.abs(2 * head - head.cumsum(axis=1)) < 0.2 * head
    mostly = near.sum(axis=0) > np.maximum(1, np.count_nonzero(head, axis=0) / 2)
    return [int(row) for row in np.flatnonzero(mostly) if row >= 3]


def _is_total(cells: _Cells) -> bool:
    """Whether most of the numbers are of a sum's size, as after rows were deleted or added.

    One outlier can be that large, so it takes two. A few rows have to add up exactly.
    """
    large = [(value, rest) for value, rest in cells if not _is_reached(value, rest)]
    if len(large) < 2 or 2 * len(large) <= len(cells):
        return False
    large = [(value, rest[np.isfinite(rest)]) for value, rest in large]
    far = sum(
        np.count_nonzero(rest > 0) >= _MANY and value >= max(_FAR * rest.max(), rest.sum() / 2)
        for value, rest in large
    )
    adds_up = all(np.isclose(value, np.nansum(rest)) for value, rest in cells)
    is_long = max(value for value, _ in cells) >= 100  # small counts add up by chance
    return bool((adds_up and is_long) or far > max(1, len(cells) / 2))


def _is_exact(cells: _Cells) -> bool:
    """Whether one of the numbers sums many of its column, or each is a sum or a mean.

    A typical subject is near the mean too, so one number must be larger or finer than the rest.
    """
    all_match, one_stands_out = True, False
    for value, rest in cells:
        is_hopeless = not all_match and _is_reached(value, rest)
        if is_hopeless or len(rest := rest[np.isfinite(rest)]) < 2:
            continue
        decimals, is_a_count = _decimals(value), len(rest) == 2 and value == 3
        rounding = 0.5 * 10.0**-decimals
        is_sum = abs(value - rest.sum()) <= rounding + 1e-4 * abs(value) and not is_a_count
        if is_sum and value > rest.max() and np.count_nonzero(rest) >= _MANY:
            return True
        all_match &= is_sum or abs(value - rest.mean()) <= rounding
        is_finer = decimals == 9 or (decimals > 0 and (rest.round(decimals - 1) == rest).all())
        one_stands_out |= is_finer or value > rest.max()
    return all_match and one_stands_out


def _is_median(cells: _Cells) -> bool:
    """Whether each number is its column's median, where a subject would hardly hit them all."""
    chance = 1.0
    for value, rest in cells:
        rest, rounding = rest[np.isfinite(rest)], 0.5 * 10.0 ** -_decimals(value) + 1e-9
        if len(rest) < _MANY or abs(value - np.median(rest)) > rounding:
            return False
        chance *= (np.count_nonzero(np.abs(rest - value) <= rounding) + 1) / (len(rest) + 1)
    # The commonest pattern of many 0/1 columns is rarer by this product than in fact.
    varied = sum(len(np.unique(rest[:200])) > _MANY for _, rest in cells)
    return varied >= 2 and chance < _UNLIKELY


def _lacks_an_id(first: pd.Series) -> bool:
    """Whether the first column numbers the subjects, as 17 or P17, but ends in a word."""
    if not isinstance(word := first.iloc[-1], str) or any(map(str.isdigit, word)):
        return False
    ids = first.iloc[:-_LAST_ROWS].head(200)
    numbered = all(isinstance(cell, str) and any(map(str.isdigit, cell)) for cell in ids)
    return numbered and len(ids) >= _MANY and ids.is_unique


def _is_reached(value: float, rest: Floats) -> bool:
    """Whether an early row is as large, which spares adding up the column."""
    return any(each >= value for each in rest[:50])


def _decimals(value: float) -> int:
    return next((count for count in range(9) if round(value, count) == value), 9)
