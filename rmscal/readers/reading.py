"""`read`: one call for every kind of data file."""

import codecs
from pathlib import Path

import pandas as pd

from rmscal.data.doubts import doubt_about, respelling
from rmscal.data.vectors import to_vector
from rmscal.errors import RmscalError, brief, warn, whole_number
from rmscal.files.writing import StrPath
from rmscal.readers.dataset import MAX_FILE_BYTES, Dataset, Request
from rmscal.readers.delimited import COMPRESSED, read_delimited
from rmscal.readers.layout import ROWS_SCANNED
from rmscal.readers.r_files import read_r
from rmscal.readers.typed import read_labelled, read_parquet
from rmscal.readers.workbook import read_workbook

_TEXT = (".csv", ".tsv", ".tab", ".txt", *COMPRESSED)
_READERS = {
    **dict.fromkeys(_TEXT, (read_delimited, ("encoding", "header"))),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), (read_workbook, ("sheet", "header"))),
    **dict.fromkeys((".dta", ".sav", ".zsav", ".por", ".sas7bdat"), (read_labelled, ("encoding",))),
    ".xpt": (read_labelled, ("encoding", "sheet")),
    **dict.fromkeys((".parquet", ".pq"), (read_parquet, ())),
    ".rds": (read_r, ("encoding",)),
    **dict.fromkeys((".rda", ".rdata"), (read_r, ("encoding", "sheet"))),
}


def read(
    path: StrPath, *, encoding: str | None = None, sheet: str | None = None, header: int | None = None
) -> pd.DataFrame:  # fmt: skip
    """A data file as a frame: CSV, TSV, Excel, Stata, SAS, SPSS, Parquet, or R's `.rds` and `.rda`.

    Value labels become levels and missing codes become missing. A column that may not be what it
    seems draws a warning here, and an error in a formula.

    Args:
        path: The file. Its ending tells its format.
        encoding: Of a text file, such as "cp1250", where it is not Unicode or Western Windows.
        sheet: The sheet, or the table in an `.rda` or `.xpt`, where there are several.
        header: The row of the column names, from 1, where it is not found rightly.

    Returns:
        A pandas frame.

    Examples:
        >>> import rmscal as rc
        >>> read(f"{rc.datasets.__path__[0]}/gbsg.csv.gz").shape
        (686, 11)
    """
    dataset = open_dataset(path, encoding, sheet, header)
    warn_of_doubts(dataset, list(dataset.frame))
    return dataset.frame


def open_dataset(path: StrPath, encoding: str | None, sheet: str | None, header: object) -> Dataset:
    file = Path(path).expanduser()
    if file.suffix.lower() not in _READERS:
        raise RmscalError(f"Cannot read {path}: its name must end in one of {', '.join(_READERS)}.")
    reader, options = _READERS[file.suffix.lower()]
    for name, value in {"encoding": encoding, "sheet": sheet, "header": header}.items():
        if value is not None and name not in options:
            raise RmscalError(f"{name}= does not apply to a {file.suffix} file.")
    header = None if header is None else whole_number("header", header, 1, ROWS_SCANNED)
    try:
        if not 0 < (size := file.stat().st_size) <= MAX_FILE_BYTES:
            raise RmscalError(f"it is {'past the limit of 1 GB' if size else 'empty'}.")
        encoding = encoding and codecs.lookup(encoding).name.removesuffix("-sig")
        if (dataset := reader(Request(file, encoding, sheet, header))).frame.empty:
            raise RmscalError("it has no rows of data.")
        return dataset
    except (MemoryError, Warning):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or brief(error)
        if isinstance(error, UnicodeDecodeError):
            cause = "its text is not in the encoding taken. Give its encoding=, such as shift_jis"
        raise RmscalError(f"Cannot read {path}: {cause.rstrip('.')}.") from None


def warn_of_doubts(dataset: Dataset, columns: list[str], texts: bool = True) -> None:
    """Without `texts`, only of what no later step would refuse."""
    for name in dataset.frame.columns.intersection(columns):
        column, found = dataset.frame[name], dataset.doubts.get(name)
        is_text = pd.api.types.infer_dtype(column) == "string"
        if texts and is_text and name not in dataset.layout.get("codes", ()):
            head = column.head(ROWS_SCANNED).dropna()  # identifiers would take long to sort
            is_identifier = head.nunique() > ROWS_SCANNED / 2 and head.str.match("[A-Za-z]").all()
            found = found or (None if is_identifier else doubt_about(to_vector(column, name), name))
        elif column.dtype == "category":
            found = found or respelling(to_vector(column, name), f"Column {name!r}")
        if found:
            warn(found if found.endswith((".", "?")) else f"{found}.")
