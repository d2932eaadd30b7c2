"""Formats whose columns carry their types: Stata, SPSS, SAS and Parquet."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd

from rmscal.errors import RmscalError, listing
from rmscal.formula.vectors import label
from rmscal.readers.cells import MISSING
from rmscal.readers.dataset import Dataset, Request, check_size

STATISTICAL = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


def read_statistical(request: Request) -> Dataset:
    import pyreadstat

    path, kind = request.path, STATISTICAL[request.path.suffix.lower()]
    read = getattr(pyreadstat, f"read_{kind}")
    options = {"encoding": request.encoding} if request.encoding else {}
    described = read(str(path), metadataonly=True, **options)[1]
    check_size(described.number_rows or 0, described.number_columns)
    frame, described = read(str(path), **options)
    labels = described.variable_value_labels
    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if kind == "sas7bdat" and catalogue.is_file():
            formats = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
            labels = {
                name: formats[f] for name, f in described.variable_to_label.items() if f in formats
            }
            break
    return labelled(frame, labels, {})


def read_parquet(request: Request) -> Dataset:
    described = optional("pyarrow.parquet").read_metadata(request.path)
    check_size(described.num_rows, described.num_columns)
    return labelled(pd.read_parquet(request.path), {}, {})


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise RmscalError(
            f"this format needs {module.split('.')[0]}, which the extra rmscal[formats] installs."
        ) from None


def labelled(
    frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]], layout: dict[str, Any]
) -> Dataset:
    """Value labels become levels, in the order of their codes, where every value has one."""
    columns, doubts = {}, dict[str | None, str]()
    for key, column in frame.items():
        name, known = str(key), labels.get(str(key), {})
        if name in columns:
            raise RmscalError(f"more than one column is named {name!r}. Rename one.")
        if column.dtype != "category" and pd.api.types.infer_dtype(column) == "string":
            column = column.str.strip()
            column = column.mask(column.isin(MISSING))
        present = set(column.dropna()) if known else set()
        if present and present <= set(known):
            column = _as_levels(column, known)
        elif partly := [f"{label(code)} = {known[code]}" for code in known if code in present]:
            doubts[name] = (
                f"Column {name!r} has labels for only some values ({listing(partly, 4)}), so its "
                "codes are read as they are. Check that none of them means missing."
            )
        columns[name] = column
    return Dataset(pd.DataFrame(columns), layout, doubts)


def _as_levels(column: pd.Series, labels: Mapping[Any, str]) -> pd.Series:
    codes = sorted(set(column.dropna()))
    uses = Counter(labels[code] for code in codes)
    names = [labels[code] + f" ({label(code)})" * (uses[labels[code]] > 1) for code in codes]
    return pd.Series(pd.Categorical(column, codes).rename_categories(names), column.index)
