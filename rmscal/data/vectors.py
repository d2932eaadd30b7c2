"""One column in R's terms: numbers, logicals or a factor, whatever dtype it arrived in."""

from __future__ import annotations

import numbers
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief, listing
from rmscal.numerics.arrays import Bools, Floats, Ints

BY_CODE = "value label"  # names the categories of a column whose file gave each a number
_PUNCTUATION = " _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"  # in the Unicode collation's order
_EXACT_INTEGERS = 2**53  # in a double
_COLLATION = str.maketrans({mark: chr(rank + 1) for rank, mark in enumerate(_PUNCTUATION)})


@dataclass(frozen=True)
class Vector:
    """Values as doubles, NaN where missing. A factor's values are positions in `levels`.

    `kind` is "number", "logical", "text" (levels inferred), "factor" or "ordered"; or
    "labelled", a factor whose levels are in the order of a file's codes.
    """

    values: Floats
    kind: str = "number"
    levels: tuple[str, ...] = ()

    @property
    def is_factor(self) -> bool:
        return self.kind not in ("number", "logical")

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values)

    @property
    def codes(self) -> Ints:
        """A factor's positions, -1 where missing."""
        return np.where(self.missing, -1, self.values).astype(np.int64)

    def take(self, rows: Any) -> Vector:
        return replace(self, values=self.values[rows])

    def look_up(self, per_level: Sequence[float] | Floats) -> Floats:
        """Each row's entry in a table with one entry per level."""
        return np.append(per_level, np.nan)[self.codes]

    def as_factor(self) -> Vector:
        """R's `factor()`: the levels that occur, in order."""
        present = ~self.missing
        positions, distinct = pd.factorize(self.values[present], sort=True)
        codes = np.full(len(present), np.nan)
        codes[present] = positions
        if self.is_factor:
            return Vector(codes, self.kind, tuple(self.levels[int(code)] for code in distinct))
        labels = [label(bool(value) if self.kind == "logical" else value) for value in distinct]
        return Vector(codes, "factor", tuple(labels)).with_levels(tuple(dict.fromkeys(labels)), "")

    def with_levels(self, levels: Sequence[str], name: str) -> Vector:
        """The same values, coded by `levels`. One that is not among them is an error."""
        factor = self if self.is_factor else self.as_factor()
        if factor.levels == tuple(levels):
            return factor
        place = {level: position for position, level in enumerate(levels)}
        recoded = factor.look_up([place.get(level, -1) for level in factor.levels])
        if (recoded < 0).any():
            unseen = [factor.levels[code] for code in np.unique(factor.codes[recoded < 0])]
            raise RmscalError(
                f"{name} has the level {listing(unseen)}, which is not among those known: "
                f"{listing(levels)}."
            )
        return Vector(recoded, factor.kind, tuple(levels))

    def level_numbers(self) -> Floats:
        """Each level read as a number; NaN where it is none."""
        return np.asarray(pd.to_numeric(np.array(self.levels, object), errors="coerce"), float)


def label(value: object) -> str:
    """A value as R's `as.character` spells it, so that 2, 2.0 and "2" name the same level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        return (
            str(int(value))
            if value.is_integer() and abs(float(value)) < _EXACT_INTEGERS
            else f"{value:.15g}"
        )
    return str(value)


def collation_key(text: str) -> tuple[str, str, str]:
    """Dictionary order, as R sorts under an English locale: a, A, b, B."""
    folded = unicodedata.normalize("NFKD", text).casefold()
    plain = "".join(letter for letter in folded if not unicodedata.combining(letter))
    return plain.translate(_COLLATION), folded, text.swapcase()


def to_series(values: Any, name: str) -> pd.Series:
    """A Series, one-column frame, array or list as a pandas Series, with any order of levels."""
    if isinstance(values, pd.DataFrame) and values.shape[1] == 1:
        return values.iloc[:, 0]
    if isinstance(values, pd.Series):
        return values
    library = type(values).__module__.partition(".")[0]
    if library == "pyarrow" and hasattr(values, "type"):
        return pd.Series(pd.arrays.ArrowExtensionArray(values))
    if library == "polars":
        values = values.to_series() if getattr(values, "width", None) == 1 else values
        dtype: Any = getattr(values, "dtype", None)
        if type(dtype).__name__ == "Enum":
            return pd.Series(pd.Categorical(values.to_list(), dtype.categories.to_list()))
        if type(dtype).__name__ in ("Int64", "UInt64") and values.null_count():
            return pd.Series(values.to_list(), dtype=type(dtype).__name__)  # floats lose digits
        values = values.to_numpy()
    if getattr(values, "ndim", 1) == 2 and values.shape[1] == 1:
        values = np.asarray(values)[:, 0]
    if getattr(values, "ndim", 1) != 1 or not pd.api.types.is_list_like(values, allow_sets=False):
        arrived = f"has shape {values.shape}" if hasattr(values, "shape") else f"is {brief(values)}"
        raise RmscalError(f"{name} must be one column of values, but {arrived}.")
    return pd.Series(values)


def to_vector(series: pd.Series, name: str, *, dates_as_levels: bool = False) -> Vector:
    """Read a column of any dtype.

    With `dates_as_levels` the values are labels: dates are taken, and long integers stay distinct.
    """
    series = _without_dictionary(series)
    vector = _read(series, name, dates_as_levels)
    if dates_as_levels and (np.abs(vector.values) >= _EXACT_INTEGERS).any():
        return _long_integers(series, name)
    return vector


def meant_decimals(values: np.ndarray) -> Floats:
    """Single precision as doubles, in which 1.2 is 1.2 and not 1.2000000477."""
    wide, certain = values.astype(float), np.finfo(values.dtype).precision
    with np.errstate(all="ignore"):
        exponent = np.floor(np.log10(np.abs(wide)))
    places = np.flatnonzero(np.abs(exponent) < 15)  # where powers of ten are exact
    for digits in (certain, certain + 1):
        decimals = (digits - 1 - exponent[places]).astype(int)
        powers = 10.0 ** np.arange(23)
        up, down = powers[np.maximum(decimals, 0)], powers[np.maximum(-decimals, 0)]
        rounded = np.rint(wide[places] * up / down) * down / up
        same = rounded.astype(values.dtype) == values[places]
        wide[places[same]] = rounded[same]
        places = places[~same]
    return wide


def _without_dictionary(series: pd.Series) -> pd.Series:
    """An Arrow dictionary as a Categorical if its order was declared, or else as plain values.

    Polars and Arrow encode text in order of appearance, with 32-bit indices. The narrower ones come
    from declared categories.
    """
    arrow: Any = getattr(series.dtype, "pyarrow_dtype", None)
    if not hasattr(arrow, "index_type"):
        return series
    if not arrow.ordered and arrow.index_type.bit_width >= 32:
        return series.astype(pd.ArrowDtype(arrow.value_type))
    chunks = series.array.__arrow_array__().combine_chunks()  # type: ignore[attr-defined]
    codes = chunks.indices.cast("int64").fill_null(-1).to_numpy()
    return pd.Series(pd.Categorical.from_codes(codes, chunks.dictionary.to_pandas(), arrow.ordered))


def _long_integers(series: pd.Series, name: str) -> Vector:
    codes, distinct = pd.factorize(series)
    for value in distinct:
        if isinstance(value, float | np.floating) and abs(float(value)) >= _EXACT_INTEGERS:
            raise RmscalError(
                f"{name} has {value:.0f}, stored as a floating-point number, which cannot keep "
                "such long labels apart. Read the column as text or as integers."
            )
    labels = tuple(map(label, distinct))
    factor = Vector(np.where(codes < 0, np.nan, codes), "factor", labels)
    return factor.with_levels(sorted(set(labels), key=Decimal), name)


def _read(series: pd.Series, name: str, dates_as_levels: bool) -> Vector:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.array.codes  # type: ignore[attr-defined]
        categories = dtype.categories.to_numpy()
        narrow = categories.dtype == np.float32
        levels = tuple(
            map(label, meant_decimals(categories) if narrow else dtype.categories.tolist())
        )
        factor = Vector(np.where(codes < 0, np.nan, codes.astype(float)), "factor", levels)
        factor = factor.with_levels(tuple(dict.fromkeys(levels)), name)
        kind = "labelled" if dtype.categories.name == BY_CODE else "factor"
        return replace(factor, kind="ordered" if dtype.ordered else kind)
    if dtype.kind == "f" and (stored := series.iloc[:0].to_numpy().dtype).itemsize < 8:
        return Vector(meant_decimals(series.to_numpy(stored, na_value=np.nan)))
    if dtype.kind in "biuf":
        values = series.to_numpy(float, na_value=np.nan)
        return Vector(values, "logical" if dtype.kind == "b" else "number")
    try:
        codes, uniques = pd.factorize(series)
    except (TypeError, NotImplementedError):
        raise RmscalError(f"{name} holds lists or other containers, not single values.") from None
    distinct = uniques.tolist()
    rows = Vector(np.where(codes < 0, np.nan, codes))
    if all(isinstance(value, numbers.Real | Decimal | np.bool_) for value in distinct):
        logical = distinct and all(isinstance(value, bool | np.bool_) for value in distinct)
        return Vector(rows.look_up(np.array(distinct, float)), "logical" if logical else "number")
    odd = [value for value in distinct if not isinstance(value, str | numbers.Real | Decimal)]
    if odd and not dates_as_levels:
        raise RmscalError(
            f"{name} holds values such as {brief(odd[0])}, which are neither numbers nor text. "
            "Turn dates into numbers first, such as days since a start."
        )
    labels = tuple(label(value).removesuffix(" 00:00:00") for value in distinct)
    text = Vector(rows.values, "text", labels)
    if not odd and not all(isinstance(value, str) for value in distinct):
        as_numbers = text.level_numbers()  # numbers, a few of them typed as text
        if not np.isnan(as_numbers).any():
            return Vector(text.look_up(as_numbers))
    return text.with_levels(sorted(set(labels), key=collation_key), name)
