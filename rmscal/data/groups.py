"""The `by` option: one column of labels, or several whose combinations are the groups."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame, column_name
from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError

MAX_GROUPS = 200
OVERALL = "Overall"


def columns_of(by: Any) -> list[tuple[str | None, Any]]:
    """Each column that `by` holds, with its name if it has one."""
    if isinstance(by, Mapping | pd.DataFrame):
        return [(str(name), values) for name, values in by.items()]
    if hasattr(by, "columns"):
        frame = Frame(by)
        return [(name, frame.series(name).array) for name in frame.names]
    if isinstance(by, list | tuple) and by and all(np.ndim(each) == 1 for each in by):
        return [(column_name(each), each) for each in by]
    return [] if by is None else [(column_name(by), by)]


def names_in(by: Any, n_rows: int) -> list[str]:
    """The columns that `by` names; none if it holds the labels themselves."""
    names = [by] if isinstance(by, str) else by
    is_short = isinstance(names, list | tuple) and len(names) < n_rows
    return list(names) if is_short and all(isinstance(name, str) for name in names) else []


def crossed(columns: list[Vector], argument: str) -> Vector:
    """A factor of the combinations that occur; missing where any column is."""
    codes = np.zeros(len(columns[0].values))
    labels: list[tuple[str, ...]] = [()]
    for column in columns:
        _check_count(column.values, argument)
        factor = column.as_factor()
        codes = codes * len(factor.levels) + factor.values
        _check_count(codes, argument)
        present = np.unique(codes[~np.isnan(codes)]).astype(int)
        pairs = zip(*np.divmod(present, len(factor.levels)), strict=True)
        labels = [(*labels[earlier], factor.levels[own]) for earlier, own in pairs]
        codes = np.where(np.isnan(codes), np.nan, present.searchsorted(codes))
    names = (", ".join(parts) for parts in labels)
    return Vector(codes, "factor", tuple(f"{name} " if name == OVERALL else name for name in names))


def _check_count(values: np.ndarray, argument: str) -> None:
    if (distinct := len(pd.unique(values[~np.isnan(values)]))) > MAX_GROUPS:
        raise RmscalError(f"{argument} has {distinct:,} levels; the limit is {MAX_GROUPS}.")
