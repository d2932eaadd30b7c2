"""What every reader takes and gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from rmscal.errors import RmscalError, listing, suggestion
from rmscal.formula.design import check_cells
from rmscal.formula.frames import check_row_count

MAX_FILE_BYTES = 1_000_000_000
MAX_FILE_COLUMNS = 20_000


@dataclass(frozen=True)
class Request:
    """A file, and what the user said of it."""

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    header: int | None = None

    def pick(self, names: list[str], tables: list[str], noun: str) -> str:
        """The sheet or object asked for, or else the only one that is a table."""
        if self.sheet is not None:
            if self.sheet not in names:
                raise RmscalError(
                    f"it has no {noun} {self.sheet!r}. {suggestion(self.sheet, names)}"
                )
            return self.sheet
        if not tables:
            raise RmscalError("it holds no table.")
        if len(tables) > 1:
            raise RmscalError(f"it has several tables: {listing(tables)}. Name one with sheet=.")
        return tables[0]


@dataclass
class Dataset:
    """A table as read.

    Attributes:
        layout: What was found out about the file, from which a report writes R's way to read it.
        doubts: Per column, what the user should look at; under None, about the whole file.
    """

    frame: pd.DataFrame
    layout: dict[str, Any] = field(default_factory=dict)
    doubts: dict[str | None, str] = field(default_factory=dict)


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_FILE_COLUMNS:
        raise RmscalError(f"it has {columns:,} columns; the limit is {MAX_FILE_COLUMNS:,}.")
    check_row_count(rows)
    check_cells(rows, columns)
