"""What every reader takes and gives."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from rmscal.data.frames import check_row_count
from rmscal.errors import RmscalError, listing, suggestion
from rmscal.formula.design import check_cells

MAX_FILE_BYTES, MAX_FILE_COLUMNS = 1_000_000_000, 20_000


@dataclass(frozen=True)
class Request:
    path: Path
    encoding: str | None
    sheet: str | None
    header: int | None

    def pick(self, names: list[str], tables: list[str], noun: str) -> str:
        """The sheet or object asked for, or else the only one that is a table."""
        if self.sheet is not None and self.sheet not in names:
            raise RmscalError(f"it has no {noun} {self.sheet!r}. {suggestion(self.sheet, names)}")
        if self.sheet is None and len(tables) != 1:
            several = f"it has several tables: {listing(tables)}. Name one with sheet=."
            raise RmscalError(several if tables else "it holds no table.")
        return self.sheet or tables[0]


@dataclass
class Dataset:
    """A table, the `layout` by which R could read it, and the `doubts` about each column."""

    frame: pd.DataFrame
    layout: dict[str, Any]
    doubts: dict[str, str]


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise RmscalError(f"it has {columns:,} columns; the limit is {MAX_FILE_COLUMNS:,}.")
    check_row_count(rows)
    check_cells(rows, columns)


def check_names(names: list[str]) -> None:
    if twice := pd.Index(names)[pd.Index(names).duplicated()].unique().tolist():
        raise RmscalError(f"more than one column is named {listing(twice)}. Rename one.")
