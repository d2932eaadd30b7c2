"""Find the table in a grid of cells: its header, and the rows and columns that belong to it."""

from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.doubts import MERGING
from rmscal.data.summary_rows import check_no_summary_row
from rmscal.data.vectors import label
from rmscal.errors import RmscalError, listing, warn
from rmscal.readers.cells import NUMBER, clean_column
from rmscal.readers.dataset import Dataset, check_names

ROWS_SCANNED = 200


def filled(row: Any) -> int:
    return sum(map(bool, map(str.strip, map(str, row))))


def find_header(rows: list[list[Any]], given: int | None) -> int:
    """The first row that is about as full as any, or the row of words above it. Titles are narrow."""
    widths = [filled(row) for row in rows]
    if not any(widths[given - 1 : given] if given else widths):
        raise RmscalError(f"row {given}, the header, is empty." if given else "it is empty.")
    if given:
        return given - 1
    full = next(place for place, width in enumerate(widths) if width >= 0.75 * max(widths))
    numbers = [sum(bool(NUMBER.fullmatch(str(c).strip())) for c in row) for row in rows[: full + 1]]
    half = np.median([width for width in widths if width]) / 2
    for place in range(full, -1, -1):
        lacks_a_corner = widths[place] >= half and not filled(rows[place][:1])  # over row names
        if not numbers[place] and (widths[place] > half or lacks_a_corner):
            return place
    if 2 * numbers[full] >= widths[full]:
        raise RmscalError(
            f"row {full + 1} should hold the column names, but holds {listing(rows[full], 4)}. Add a "
            "header row, give its number as header=, or look in that row for a stray separator."
        )
    return full


def tidy(body: pd.DataFrame, names: list[Any], comma: bool | None, layout: Any) -> Dataset:
    """From the cells under the header, where empty ones are missing."""
    names = [" ".join(label(name).split()) for name in names] + [""] * body.shape[1]
    check_names([name for name in names if name])
    body, notes = _table(body, max(place for place, name in enumerate(names) if name) + 1)
    if notes:
        warn(f"Text outside the table was left out: {listing(notes, 3)}.")
    columns, coded, plain = dict[str, pd.Series](), {}, not notes
    for name, (_, raw) in zip(names, body.items(), strict=False):
        column, codes = clean_column(raw, comma)
        if codes:
            coded[name] = codes
        if column.dtype.kind in "if" and raw.dtype.kind == "O":
            plain &= not any(isinstance(cell, str) for cell in raw[column.notna()])
        if name or column.notna().any():
            columns[name or f"unnamed {len(columns) + 1}"] = column
    frame = pd.DataFrame(columns, copy=False)
    if all(column.hasnans for column in columns.values()):
        frame = frame.dropna(how="all").reset_index(drop=True)
    check_no_summary_row(frame)
    if "unnamed 1" in columns and len(columns) > 1 and frame["unnamed 1"].is_unique:
        frame = frame.set_index("unnamed 1").rename_axis(None)  # row names, from R or pandas
    doubts = {name: MERGING.format(name, *codes) for name, codes in coded.items() if codes[1:]}
    for name in set(frame.columns) - set(names):
        doubts[name] = f"A column has values but no name, so it is called {name!r}."
    return Dataset(frame, {"decimal_comma": comma, "codes": coded, "plain": plain} | layout, doubts)


def _table(body: pd.DataFrame, width: int) -> tuple[pd.DataFrame, list[Any]]:
    """The table, and what lies past an empty column beside it, or as lone phrases under it."""
    while width < body.shape[1] and body[width].notna().any():
        width += 1
    beside, body = body.iloc[:, width:].to_numpy(object), body.reindex(columns=range(width))
    notes = list(beside[pd.notna(beside)])
    while len(body) and width > 1:
        cells = [cell for cell in body.iloc[-1].dropna() if str(cell).strip()]
        if len(cells) > 1 or not all(isinstance(c, str) and " " in c.strip() for c in cells):
            break
        body, notes = body.iloc[:-1], cells + notes
    return body, notes
