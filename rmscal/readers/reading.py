"""`read`: one call for every kind of data file."""

from __future__ import annotations

import codecs
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from rmscal.display.files import StrPath
from rmscal.errors import RmscalError, brief, warn, whole_number
from rmscal.formula.doubts import doubt_about, respelling
from rmscal.formula.vectors import to_vector
from rmscal.readers import typed
from rmscal.readers.dataset import MAX_FILE_BYTES, Dataset, Request
from rmscal.readers.delimited import read_delimited
from rmscal.readers.layout import ROWS_SCANNED
from rmscal.readers.r_files import read_r
from rmscal.readers.workbook import read_workbook

_READERS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), (read_delimited, ("encoding", "header"))),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), (read_workbook, ("sheet", "header"))),
    **dict.fromkeys(typed.STATISTICAL, (typed.read_statistical, ("encoding",))),
    **dict.fromkeys((".parquet", ".pq"), (typed.read_parquet, ())),
    ".rds": (read_r, ("encoding",)),
    **dict.fromkeys((".rda", ".rdata"), (read_r, ("encoding", "sheet"))),
}


def read(
    path: StrPath,
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
) -> pd.DataFrame:
    """A data file as a frame: CSV, TSV, Excel, Stata, SAS, SPSS, Parquet, or R's `.rds` and `.rda`.

    Value labels become levels and missing codes become missing. A column that may not be what it
    seems draws a warning here, and an error in a formula.

    Args:
        encoding: Of a text file, such as "cp1250", where it is not Unicode or Western Windows.
        sheet: The sheet, or the data frame in an `.rda`, where there are several.
        header: The row of the column names, from 1, where it is not found rightly.
    """
    dataset = open_dataset(path, encoding, sheet, header)
    warn_of_doubts(dataset, dataset.frame.columns)
    return dataset.frame


def open_dataset(
    path: StrPath, encoding: str | None = None, sheet: str | None = None, header: int | None = None
) -> Dataset:
    file = Path(path).expanduser()
    if file.suffix.lower() not in _READERS:
        raise RmscalError(f"Cannot read {path}: its name must end in one of {', '.join(_READERS)}.")
    reader, options = _READERS[file.suffix.lower()]
    for name, value in {"encoding": encoding, "sheet": sheet, "header": header}.items():
        if value is not None and name not in options:
            raise RmscalError(f"{name}= does not apply to a {file.suffix} file.")
    header = None if header is None else whole_number("header", header, 1, ROWS_SCANNED)
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise RmscalError(f"it is past the limit of {MAX_FILE_BYTES:,} bytes.")
        encoding = encoding and codecs.lookup(encoding).name.removesuffix("-sig")
        dataset = reader(Request(file, encoding, sheet, header))
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or brief(error)
        raise RmscalError(f"Cannot read {path}: {cause.rstrip('.')}.") from None
    if dataset.frame.empty:
        raise RmscalError(f"Cannot read {path}: it has no rows of data.")
    return dataset


def warn_of_doubts(dataset: Dataset, columns: Collection[Any], texts: bool = True) -> None:
    """Without `texts`, only of what no later step would refuse."""
    for name, doubt in dataset.doubts.items():
        if name is None or name in columns:
            warn(doubt)
    for name, column in dataset.frame.items():
        if (
            name in columns
            and pd.api.types.infer_dtype(column) in ("categorical", "string")[: 1 + texts]
        ):
            vector = to_vector(column, name)
            if found := doubt_about(vector, name) or respelling(vector, f"Column {name!r}"):
                warn(f"{found}.")
