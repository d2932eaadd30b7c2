"""The user's table, pandas or Polars, read one column at a time and never changed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector, to_series, to_vector
from rmscal.errors import RmscalError, brief, suggestion
from rmscal.numerics.arrays import Floats

MAX_ROWS = 10_000_000
_COPIES_ON_WRITE = not pd.__version__.startswith("2.")


class Frame:
    """Columns by name. A `frozen` frame is safe from later edits to the user's."""

    def __init__(self, data: Any, *, frozen: bool = False) -> None:
        if isinstance(data, Mapping):
            try:
                scalars = all(np.ndim(value) == 0 for value in data.values())
                data = pd.DataFrame([dict(data)] if scalars else dict(data))
            except ValueError as error:
                raise RmscalError(f"data is not a table: {error}.") from None
        self.index: pd.Index
        if isinstance(data, pd.DataFrame):
            self._data, self.index = data.copy(deep=frozen and not _COPIES_ON_WRITE), data.index
        elif type(data).__module__.startswith("polars") and hasattr(data, "height"):
            self._data, self.index = data.clone(), pd.RangeIndex(data.height)
        else:
            raise RmscalError(f"data must be a pandas or Polars DataFrame, not {brief(data)}.")
        check_row_count(len(self.index))
        self._keys = list(data.columns)
        self.names = [str(key) for key in self._keys]

    def __len__(self) -> int:
        return len(self.index)

    def spelling(self, name: str) -> str:
        """The column's own name. Letter case may differ, as in exports, if that leaves one choice."""
        if name in self.names:
            return name
        alike = [own for own in self.names if own.casefold() == name.casefold()]
        return alike[0] if len(alike) == 1 else name

    def series(self, name: str) -> pd.Series:
        own = self.spelling(name)
        if own not in self.names:
            raise RmscalError(f"The data have no column {name!r}. {suggestion(name, self.names)}")
        if self.names.count(own) > 1:
            raise RmscalError(f"The data have more than one column named {name!r}. Rename one.")
        return to_series(self._data[self._keys[self.names.index(own)]], name).rename(name)

    def vector(self, name: str, *, as_labels: bool = False) -> Vector:
        return to_vector(self.series(name), f"Column {name!r}", dates_as_levels=as_labels)

    def beside(self, argument: str, values: Any) -> pd.Series:
        """An option that is a column's name, or one value per row."""
        if isinstance(values, str):
            return self.series(values)
        return aligned(argument, values, self.index)


def column_name(values: Any) -> str | None:
    """Of an option that is a column's name, or a column."""
    name = values if isinstance(values, str) else getattr(values, "name", None)
    return None if name is None or name == "" else str(name)


def named_column(values: Any) -> str | None:
    """Of an option given by name. A Series may have been changed since it got its own."""
    return values if isinstance(values, str) else None


def check_row_count(rows: float) -> None:
    if rows > MAX_ROWS:
        raise RmscalError(f"There are {rows:,.0f} rows; the limit is {MAX_ROWS:,}.")


def aligned(argument: str, values: Any, index: pd.Index, *, labelled: bool = True) -> pd.Series:
    """One value per row of `index`. A Series must list the same rows in the same order."""
    series = to_series(values, argument)
    if len(series) != len(index):
        raise RmscalError(f"{argument} has {len(series):,} values for {len(index):,} rows.")
    if labelled and isinstance(values, pd.Series) and not series.index.equals(index):
        raise RmscalError(
            f"{argument} is a Series whose index differs from that of the other data, so its rows "
            "may not match. Align them, or pass .to_numpy() to match by position."
        )
    return series


def to_numbers(series: pd.Series, argument: str) -> Floats:
    """Finite numbers, NaN where missing."""
    vector = to_vector(series, argument)
    values = vector.look_up(vector.level_numbers()) if vector.is_factor else vector.values
    wrong = ~np.isfinite(values) & ~vector.missing
    if wrong.any():
        raise RmscalError(
            f"{argument} must hold finite numbers, but has {brief(series.iloc[int(wrong.argmax())])}."
        )
    return values


def to_weights(series: pd.Series, argument: str, *, whole: bool = False) -> Floats:
    """Weights from 0 up, NaN where missing."""
    weights = to_numbers(series, argument)
    if (weights < 0).any():
        raise RmscalError(f"{argument} cannot be negative, but has {np.nanmin(weights):g}.")
    if whole and (fractional := weights % 1 > 0).any():
        raise RmscalError(
            f"{argument} counts repeated rows, so must be whole, but has "
            f"{weights[fractional][0]:g}. Sampling weights go in weights=."
        )
    return weights
