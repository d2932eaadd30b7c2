"""R's `.rds` and `.rda`, with R's classes turned into pandas's."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rmscal.readers.dataset import Dataset, Request, check_size
from rmscal.readers.typed import labelled, optional

_Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class _Table:
    columns: Mapping[str, Any]


@dataclass(frozen=True)
class _Coded:
    values: pd.Series
    labels: dict[Any, str]


def read_r(request: Request) -> Dataset:
    rdata, single = optional("rdata"), request.path.suffix.lower() == ".rds"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of each class that it reads as the plain vector beneath
        read = rdata.read_rds if single else rdata.read_rda
        found = read(
            request.path, constructor_dict=_CLASSES, default_encoding=request.encoding or "utf-8"
        )
    objects = {"": found} if single else {str(name): value for name, value in found.items()}
    tables = [name for name, value in objects.items() if isinstance(value, _Table)]
    chosen = request.pick(tables, tables, "data frame")
    columns, labels, nested = {}, {}, []
    for name, values in objects[chosen].columns.items():
        if isinstance(values, _Coded):
            values, labels[str(name)] = values.values, values.labels
        if isinstance(values, list | dict | _Table) or values.shape[1:] not in ((), (1,)):
            nested.append(str(name))
        else:
            columns[str(name)] = _series(values)
    frame = pd.DataFrame(columns)
    check_size(*frame.shape)
    dataset = labelled(frame, labels, {"object": chosen})
    if nested:
        dataset.doubts[None] = (
            f"Columns that hold matrices or lists were left out: {', '.join(nested)}."
        )
    return dataset


def _series(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    values = (values.values if hasattr(values, "dims") else values).ravel()
    if values.dtype.kind == "b" and np.ma.is_masked(values):
        return pd.Series(pd.arrays.BooleanArray(values.data, values.mask))
    return pd.Series(values)


def _factor(codes: Any, attributes: _Attributes) -> pd.Series:
    """A level of NA, as from `addNA`, is missing."""
    levels = pd.Series(attributes["levels"], dtype=object)
    labels = levels.reindex(_series(codes).fillna(0).astype(int) - 1)
    return pd.Series(pd.Categorical(labels, levels.dropna(), "ordered" in attributes["class"]))


def _haven(values: Any, attributes: _Attributes) -> _Coded:
    column, codes = _series(values), attributes.get("labels")
    column = column.mask(column.isin(np.ravel(attributes.get("na_values", []))))
    if "na_range" in attributes:
        column = column.mask(column.between(*attributes["na_range"]))
    if codes is None or not hasattr(codes, "dims"):
        return _Coded(column, {})
    return _Coded(
        column, dict(zip(codes.values.tolist(), codes[codes.dims[0]].values.tolist(), strict=True))
    )


def _integer64(values: Any, attributes: _Attributes) -> pd.Series:
    whole = pd.Series(np.asarray(values, float).view(np.int64))
    return whole.mask(whole == np.iinfo(np.int64).min)


_CLASSES = {
    "data.frame": lambda columns, _: _Table(columns),
    "factor": _factor,
    "haven_labelled": _haven,
    "integer64": _integer64,
    "Date": lambda days, _: pd.to_datetime(_series(days).astype(float), unit="D"),
    "POSIXct": lambda seconds, _: pd.to_datetime(_series(seconds).astype(float), unit="s"),
}
