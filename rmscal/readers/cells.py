"""A column of typed-in cells as numbers, logicals, dates or text. What is unclear stays text."""

import datetime
import re
from itertools import islice
from typing import Any

import pandas as pd

from rmscal.data.doubts import is_measured
from rmscal.data.vectors import label

MISSING = ("", "NA", "na", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", ".")
NUMBER = re.compile(r"[-+]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(
    r"[-+]?[1-9][0-9]{0,2}([.,' \xa0\u202f])[0-9]{3}(\1[0-9]{3})*(?P<decimals>(?!\1)[.,][0-9]+)?"
)
_DATE = re.compile(r"\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}([ T].*)?")
_DATE_FORMS = ["ISO8601", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"]
_DATE_FORMS += ["%d-%b-%Y", "%d %b %Y"]
_WORD = re.compile(r"(?i)(?!true$|false$)[^\W\d]")
_DECIMAL, _PADDED = re.compile(r"-?[0-9]+[.,][0-9]+"), re.compile(r"0[0-9][0-9.]*")


def uses_decimal_comma(columns: Any) -> bool | None:
    """Going by the cells that can be read only one way, such as 0,5; None if those disagree."""
    marks: set[str | None] = set()
    for column in columns:
        texts = (cell.strip() for cell in column if isinstance(cell, str) and not cell.isdigit())
        cells = list(islice((text for text in texts if text not in MISSING), 30))
        numbers = [cell for cell in cells if NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell)]
        if 2 * len(numbers) > len(cells):
            marks |= {_decimal_mark(cell) for cell in numbers}
    return "," in marks if len(marks & {",", "."}) == 1 else None


def clean_column(column: pd.Series, comma: bool | None) -> tuple[pd.Series, list[str]]:
    """Also the cells, if any, that show it to hold codes: as numbers they would lose something."""
    if column.dtype.kind in "biufM":
        return column, []
    is_text = pd.api.types.infer_dtype(column) == "string"
    if not is_text:
        column = column.map(lambda c: c.strip() if isinstance(c, str) else c).astype(object)
    column = (column.str.strip() if is_text else column).mask(lambda cells: cells.isin(MISSING))
    if is_text and any(map(_WORD.match, column.head(50).dropna())):
        return column.infer_objects(), []
    places, distinct = pd.factorize(column)
    cells = distinct.tolist()
    numbers = _numbers(cells, comma)
    codes = _codes(cells, numbers, column) if numbers else []
    logicals = [{"true": True, "false": False}.get(str(cell).lower()) for cell in cells]
    values = logicals if None not in logicals else [] if codes else numbers or _dates(cells)
    table = pd.Series(values or [label(cell) for cell in cells], dtype=None if cells else float)
    table = table.astype("boolean") if table.dtype == bool and (places < 0).any() else table
    return table.reindex(places).set_axis(column.index), codes


def _codes(cells: list[Any], numbers: list[float], column: pd.Series) -> list[str]:
    """One with a leading 0 or more digits than a double holds, or two such as 250.1 and 250.10."""
    seen, pair = dict[float, str](), list[str]()
    for cell, number in zip(cells, numbers, strict=True):
        text = cell if isinstance(cell, str) else ""
        if _PADDED.fullmatch(text) or (abs(number) >= 2**53 and text[1:].isdigit()):
            return [text]
        if _DECIMAL.fullmatch(text) and len(seen.setdefault(number, text)) != len(text) < 16:
            pair = pair or [seen[number], text]
    return [] if pair and is_measured(column) else pair


def _decimal_mark(text: str) -> str | None:
    """The mark that this number shows to be the decimal one, if it does."""
    if grouped := _GROUPED.fullmatch(text):
        return grouped["decimals"][0] if grouped["decimals"] else None
    return "," if "," in text else "." if "." in text else None


def _numbers(cells: list[Any], comma: bool | None) -> list[float]:
    """All the cells as numbers, or nothing. 1,234 and 1.234 need the file's other cells to decide."""
    texts = [cell.replace("\N{MINUS SIGN}", "-") for cell in cells if isinstance(cell, str)]
    scale = "e-2" if all(str(cell).endswith("%") for cell in cells) else ""
    texts = [text[:-1].strip() for text in texts] if scale else texts
    if not all(NUMBER.fullmatch(text + scale) or _GROUPED.fullmatch(text) for text in texts):
        return []
    marks = {_decimal_mark(text) for text in texts} - {None}
    if len(marks) > 1 or not all(isinstance(cell, str | int | float) for cell in cells):
        return []
    # Where nothing in the column decides, a mark that the file uses for decimals is taken so.
    mark, other = (",", ".") if marks == {","} or (not marks and comma) else (".", ",")
    unsure = "" if marks or comma is False else "." if comma else ".,"
    if any(sign in text for sign in unsure for text in texts):
        return []
    spelt = iter(re.sub(rf"[{other}' \xa0\u202f]", "", text).replace(mark, ".") for text in texts)
    values = [float(next(spelt) + scale if isinstance(cell, str) else cell) for cell in cells]
    whole = all(value.is_integer() and abs(value) < 2**53 for value in values)
    return [int(value) for value in values] if whole else values


def _dates(cells: list[Any]) -> list[pd.Timestamp]:
    """All the cells as dates, if they can be read in just one way."""
    if all(isinstance(cell, datetime.date) for cell in cells):
        return [pd.Timestamp(cell) for cell in cells]
    if not all(isinstance(cell, str) and _DATE.fullmatch(cell) for cell in cells):
        return []
    dates = (pd.to_datetime(cells, errors="coerce", utc=True, format=form) for form in _DATE_FORMS)
    readings = {tuple(each.tz_localize(None)) for each in dates if not each.hasnans}
    return list(readings.pop()) if len(readings) == 1 else []
