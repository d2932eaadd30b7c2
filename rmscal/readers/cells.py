"""A column of typed-in cells as numbers, logicals, dates or text. What is unclear stays text."""

from __future__ import annotations

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

from rmscal.formula.vectors import label

CELLS_SCANNED = 1000  # per column
MISSING = ("", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", ".")
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}([.,' \xa0\u202f])[0-9]{3}(\1[0-9]{3})*(?P<decimals>(?!\1)[.,][0-9]+)?"
)
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}([ T].*)?")
_DATE_FORMATS = (
    "ISO8601",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
)


def uses_decimal_comma(body: pd.DataFrame) -> bool | None:
    """Going by the cells that can be read only one way, such as 0,5; None if those disagree."""
    marks: set[str | None] = set()
    for _, column in body.items():
        cells = [cell.strip() for cell in column.head(CELLS_SCANNED) if isinstance(cell, str)]
        numbers = [cell for cell in cells if NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell)]
        if 2 * len(numbers) > sum(cell not in MISSING for cell in cells):
            marks |= {_decimal_mark(cell) for cell in numbers}
    return "," in marks if len(marks & {",", "."}) == 1 else None


def clean_column(column: pd.Series, comma: bool | None) -> pd.Series:
    if column.dtype.kind in "biufM":
        return column
    codes, distinct = pd.factorize(column)
    cells = [_trimmed(cell) for cell in distinct.tolist()]
    known = [cell for cell in cells if cell is not None]
    values = (
        _logicals(known)
        or _numbers(known, comma)
        or _dates(known)
        or [label(cell) for cell in known]
    )
    position = np.append(np.cumsum([cell is not None for cell in cells]) - 1, -1).astype(int)
    position[:-1][np.array([cell is None for cell in cells], bool)] = -1
    table = pd.Series(values, dtype=None if values else float)
    table = (
        table.astype("boolean") if table.dtype == bool and (position[codes] < 0).any() else table
    )
    return table.reindex(position[codes]).set_axis(column.index)


def is_plain(column: pd.Series, comma: bool | None) -> bool:
    """Whether a column's numbers are typed in a way that any program reads."""
    texts = (_trimmed(cell) for cell in column.dropna().unique() if isinstance(cell, str))
    return all(NUMBER.fullmatch(text) and ",."[bool(comma)] not in text for text in texts if text)


def _trimmed(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    return None if (text := cell.strip()) in MISSING else text


def _decimal_mark(text: str) -> str | None:
    """The mark that this number shows to be the decimal one, if it does."""
    if grouped := _GROUPED.fullmatch(text):
        return grouped["decimals"][0] if grouped["decimals"] else None
    return "," if "," in text else "." if "." in text else None


def _logicals(cells: list[Any]) -> list[bool]:
    words = [str(cell).lower() for cell in cells]
    return [word == "true" for word in words] if set(words) <= {"true", "false"} else []


def _numbers(cells: list[Any], comma: bool | None) -> list[float]:
    """All the cells as numbers, or nothing. 1,234 and 1.234 need the file's other cells to decide."""
    texts = [cell.replace("\N{MINUS SIGN}", "-") for cell in cells if isinstance(cell, str)]
    if not all(NUMBER.fullmatch(text) or _GROUPED.fullmatch(text) for text in texts):
        return []
    if not all(isinstance(cell, str | int | float) for cell in cells):
        return []
    marks = {_decimal_mark(text) for text in texts} - {None}
    if len(marks) > 1:
        return []
    # Where nothing in the column decides, a mark that the file uses for decimals is taken so.
    mark, other = (",", ".") if marks == {","} or (not marks and comma) else (".", ",")
    unsure = "" if marks or comma is False else "." if comma else ".,"
    if any(sign in text for sign in unsure for text in texts):
        return []
    spelt = iter(re.sub(rf"[{other}' \xa0\u202f]", "", text).replace(mark, ".") for text in texts)
    values = [float(next(spelt) if isinstance(cell, str) else cell) for cell in cells]
    whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
    return [int(value) for value in values] if whole else values


def _dates(cells: list[Any]) -> list[pd.Timestamp]:
    """All the cells as dates, if they can be read in just one way."""
    if all(isinstance(cell, datetime.date) for cell in cells):
        return [pd.Timestamp(cell) for cell in cells]
    if not all(isinstance(cell, str) and _DATE.fullmatch(cell) for cell in cells):
        return []
    readings = {
        tuple(pd.to_datetime(cells, format=form, errors="coerce", utc=True).tz_localize(None))
        for form in _DATE_FORMATS
    }
    complete = [reading for reading in readings if not pd.isna(list(reading)).any()]
    return list(complete[0]) if len(complete) == 1 else []
