"""Find the table in a grid of cells: its header, and the rows and columns that belong to it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rmscal.errors import RmscalError, brief, listing
from rmscal.formula.vectors import label
from rmscal.readers.cells import NUMBER, clean_column, is_plain
from rmscal.readers.dataset import Dataset

ROWS_SCANNED = 200
_SUMMARY_ROWS = 8
_SUMMARY = re.compile(r"(?i)(grand )?totals?|sum|mean|average|median|sd|std\.?( dev\.?)?")


def filled(row: Sequence[Any]) -> int:
    return sum(bool(str(cell).strip()) for cell in row)


def find_header(rows: Sequence[Sequence[Any]], given: int | None) -> int:
    """The first row that is about as full as any. Titles above it are narrower."""
    if given is not None:
        if given > len(rows) or not filled(rows[given - 1]):
            raise RmscalError(f"row {given}, given as the header, is empty.")
        return given - 1
    widths = [filled(row) for row in rows]
    if not any(widths):
        raise RmscalError("it is empty.")
    for place, row in enumerate(rows):
        row_names = len(row) > 1 and not filled(row[:1]) and filled(row[1:2])
        if widths[place] + row_names >= 0.75 * max(widths):
            break
    if 2 * sum(bool(NUMBER.fullmatch(str(cell).strip())) for cell in row) >= widths[place]:
        raise RmscalError(
            f"row {place + 1} should hold the column names, but holds {listing(row, 4)}. Add a header "
            "row, give its number as header=, or look in that row for a stray separator."
        )
    return place


def tidy(
    body: pd.DataFrame, names: Sequence[Any], comma: bool | None, layout: dict[str, Any]
) -> Dataset:
    """From the cells under the header, where empty ones are missing or blank."""
    doubts: dict[str | None, str] = {}
    body, remark = _without_footer(body)
    columns = [clean_column(values, comma) for _, values in body.items()]
    named = [" ".join(label(name).split()) for name in names]
    named += [""] * (len(columns) - len(named))
    kept = [
        (name, column)
        for name, column in zip(named, columns, strict=False)
        if name or column.notna().any()
    ]
    if twice := [
        name for name, times in Counter(name for name, _ in kept).items() if name and times > 1
    ]:
        raise RmscalError(f"more than one column is named {listing(twice)}. Rename one.")
    frame = pd.DataFrame(
        {name or f"unnamed {place}": column for place, (name, column) in enumerate(kept, 1)}
    )
    frame = frame.dropna(how="all").reset_index(drop=True)
    has_row_names = not kept[0][0] and len(kept) > 1 and frame.iloc[:, 0].is_unique
    if has_row_names:  # as R and pandas write them
        frame = frame.set_index("unnamed 1").rename_axis(None)
    for name in frame.columns.difference(named):
        doubts[name] = f"A column has values but no name, so it is called {name!r}."
    if remark:
        doubts[None] = remark
    retyped = (
        raw
        for (_, raw), new in zip(body.items(), columns, strict=True)
        if new.dtype.kind in "if" and raw.dtype.kind == "O"
    )
    plain = not remark and all(is_plain(raw, comma and "separator" in layout) for raw in retyped)
    return Dataset(frame, layout | {"decimal_comma": comma, "plain": plain}, doubts)


def _without_footer(body: pd.DataFrame) -> tuple[pd.DataFrame, str | None]:
    """Remarks under the table go; a row of totals would pass for a subject, so is an error."""
    tail = [
        [cell for cell in row if pd.notna(cell) and str(cell).strip()]
        for row in body.tail(ROWS_SCANNED).to_numpy(object)
    ]
    end = len(tail)
    while end and body.shape[1] > 1 and (not tail[end - 1] or _is_remark(tail[end - 1])):
        end -= 1
    for row in filter(None, tail[max(end - _SUMMARY_ROWS, 0) : end]):
        if _SUMMARY.fullmatch(str(row[0]).strip(" :")) and sum(r[:1] == row[:1] for r in tail) == 1:
            raise RmscalError(
                f"the row {brief(row[0])} looks like a summary of the others. Delete it."
            )
    remarks = [row[0] for row in tail[end:] if row]
    note = f"Text under the table was left out: {listing(remarks, 3)}." if remarks else None
    return body.iloc[: len(body) - len(tail) + end], note


def _is_remark(cells: list[Any]) -> bool:
    return len(cells) == 1 and isinstance(cells[0], str) and " " in cells[0].strip()
