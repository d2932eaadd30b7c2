"""Formats whose columns carry their types: Stata, SPSS, SAS and Parquet."""

import importlib
import io
import re
from pathlib import Path
from typing import Any

import pandas as pd

from rmscal.data.vectors import BY_CODE, label
from rmscal.errors import RmscalError, listing
from rmscal.readers.dataset import Dataset, Request, check_names, check_size

_PARTLY = (
    "Column {!r} has labels for only some values ({}), so keeps its codes. Does any mean missing?"
)
_MEMBER = re.compile(rb"(?=HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD!{7})")


def read_labelled(request: Request) -> Dataset:
    import pyreadstat

    path, kind = request.path, request.path.suffix.lower()[1:]
    read = getattr(pyreadstat, "read_" + {"zsav": "sav", "xpt": "xport"}.get(kind, kind))
    options = {"encoding": request.encoding.replace("_", "-")} if request.encoding else {}
    member = _member(request) if kind == "xpt" else None
    described = read(io.BytesIO(member) if member else str(path), metadataonly=True, **options)[1]
    check_size(described.number_rows or 0, described.number_columns)
    frame, described = read(io.BytesIO(member) if member else str(path), **options)
    singles = [name for name, held in described.readstat_variable_types.items() if held == "float"]
    frame = frame.astype(dict.fromkeys(singles, "float32"))  # so that 1.2 is not 1.2000000477
    labels = described.variable_value_labels
    catalogues = (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))
    if kind == "sas7bdat" and (catalogue := next(filter(Path.is_file, catalogues), None)):
        formats = pyreadstat.read_sas7bcat(str(catalogue))[1].value_labels
        labels = {name: formats.get(key, {}) for name, key in described.variable_to_label.items()}
    return labelled(frame, labels, {"plain": request.sheet is None})


def _member(request: Request) -> bytes:
    """One data set of a transport file. pyreadstat would read any others as its rows."""
    library, *members = _MEMBER.split(request.path.read_bytes())
    names = [m[168 : 200 if b"V8" in m[:30] else 176].decode("latin-1").strip() for m in members]
    return library + members[names.index(request.pick(names, names, "data set"))]


def read_parquet(request: Request) -> Dataset:
    described = optional("pyarrow.parquet").read_metadata(request.path)
    check_size(described.num_rows, described.num_columns)
    frame = pd.read_parquet(request.path)
    if not {b"pandas", b"r"} & set(described.metadata or ()):  # others list levels as they came
        unordered = [n for n, t in frame.dtypes.items() if t == "category" and not t.ordered]
        frame = frame.astype(dict.fromkeys(unordered, object))
    return labelled(frame, {}, {})


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise RmscalError(f"it needs {module}, which the extra rmscal[formats] installs.") from None


def labelled(frame: pd.DataFrame, labels: dict[str, Any], layout: dict[str, Any]) -> Dataset:
    """Value labels become levels, in the order of their codes, where every value has one."""
    check_names(list(map(str, frame.columns)))
    columns, doubts = {}, {}
    for key, column in frame.items():
        name, known = str(key), labels.get(str(key), {})
        if column.dtype != "category" and pd.api.types.infer_dtype(column) == "string":
            column = column.str.strip().mask(lambda texts: texts == "")
        codes = sorted(set(column.dropna())) if known else []
        if codes and set(codes) <= set(known):
            levels = pd.Series([known[code] for code in codes])
            levels[levels.duplicated(False)] = levels + [f" ({label(code)})" for code in codes]
            named = pd.Index(list(levels), name=None if isinstance(codes[0], str) else BY_CODE)
            column = column.astype(pd.CategoricalDtype(codes)).cat.rename_categories(named)
        elif partly := [f"{label(code)} = {known[code]}" for code in codes if code in known]:
            doubts[name] = _PARTLY.format(name, listing(partly, 4))
        columns[name] = column
    return Dataset(pd.DataFrame(columns), layout, doubts)
