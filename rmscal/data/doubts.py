"""Text that would be taken for categories, and may not be."""

from __future__ import annotations

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, brief, listing

UNCOMPUTED = "#UNCOMPUTED"  # stands for a sheet's formula that has no stored value
NO_STORED_VALUE = (
    "Column {!r} has formulas with no stored value. Open the file in Excel and save it"
)
MERGING = (
    "Column {!r} is kept as text: as numbers, {!r} and {!r} would merge. If they are measurements "
    "and not codes, save the file with the same decimals throughout that column."
)
_MANY = 10  # distinct values
_MEASUREMENT = re.compile(r"(?!\d+ ?- ?\d+\D*$)[-+$€£]? ?\d[\d\s.,/:'-]*[%$€£\w/]{0,6}")
_UNSEEN = re.compile(r"[\s\u200b-\u200d\ufeff]|(?<=\w)\.$")
_FORMATTED = re.compile(r"[-+]?\d+([.,]\d+)+|[-+]?[\d.,]+ ?%")
_CODE = re.compile(r"0\d[\d.]*|\d{16,}")
_GROUPED = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")


def respelling(factor: Vector, name: str, among: tuple[str, ...] = ()) -> str | None:
    """Two levels that look like one; or, given `among`, a level that looks like one of those."""
    spellings = {_plain(level): level for level in among}
    for level in factor.levels:
        if not among:
            spellings.setdefault(_plain(level), level)
        first = level if level in among else spellings.get(_plain(level), level)
        if first != level:
            return (
                f"{name} has both {brief(first)} and {brief(level)}, which differ only in case, "
                "spacing or a full stop. Spell them alike"
            )
    return None


def _plain(level: str) -> str:
    return _UNSEEN.sub("", normalize("NFKC", level).casefold())


def check_spelling(labels: Vector, argument: str) -> None:
    if labels.kind == "text" and (doubt := respelling(labels, argument)):
        raise RmscalError(f"{doubt}, or pass a Categorical if they are separate levels.")


def is_measured(column: pd.Series) -> bool:
    """A measurement's first decimal is any digit alike. Codes favour a few, and counters lack 0."""
    digits = column.dropna().head(2000).astype(str).str.extract(r"[.,]([0-9])", expand=False)
    shares = digits.value_counts(normalize=True)
    return len(shares) >= 8 and shares.max() <= 0.25 and shares.get("0", 0) >= 0.02


def doubt_about(text: Vector, name: str) -> str | None:
    """Why a column of text may not be the categories that it would be taken for."""
    if text.kind != "text":
        return None
    if UNCOMPUTED in text.levels:
        return NO_STORED_VALUE.format(name)
    if doubt := respelling(text, f"Column {name!r}"):
        return doubt
    numeric = np.isfinite(text.level_numbers())
    words = [level for level, is_number in zip(text.levels, numeric, strict=True) if not is_number]
    if not words:
        return _numbers_as_text(text, name)
    counts = np.bincount(text.codes + 1, minlength=len(text.levels) + 1)[1:]
    if numeric.mean() >= 0.5 or counts[numeric].sum() > counts.sum() / 2:
        return (
            f"Column {name!r} holds numbers, but also {listing(words, 3)}. Replace that by a number "
            "or leave it empty"
        )
    pattern = _MEASUREMENT if len(text.levels) > _MANY else _FORMATTED
    formatted = [word for word in words[:1000] if pattern.fullmatch(word)]
    if 2 * len(formatted) > len(words[:1000]):
        return (
            f"Column {name!r} holds text such as {brief(formatted[0])}, which could be a number or a "
            "date but cannot be read safely as one. Write plain numbers, or dates as 2024-01-31"
        )
    return None


def _numbers_as_text(text: Vector, name: str) -> str | None:
    """Names the cells that keep the column from being numbers, if any do."""
    grouped = [level for level in text.levels if _GROUPED.fullmatch(level)]
    if not grouped and len(text.levels) <= _MANY:
        return None
    codes = [level for level in text.levels if _CODE.fullmatch(level)]
    spellings: dict[float, str] = {}
    for level, number in zip(text.levels, text.level_numbers(), strict=True):
        if not codes and spellings.setdefault(number, level) != level:
            return (
                f"Column {name!r} holds numbers as text, with both {spellings[number]!r} and "
                f"{level!r}. Save the file with the same decimals throughout that column"
            )
    cell = (codes or grouped or text.levels)[0]
    return f"Column {name!r} holds numbers as text, such as {cell!r}. Write them as plain numbers"
