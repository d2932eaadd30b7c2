"""R's `.rds` and `.rda`. rdata parses them; only the table that is wanted is converted."""

from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, listing, warn
from rmscal.readers.dataset import Dataset, Request, check_names, check_size
from rmscal.readers.typed import labelled, optional

_UTF8, _LATIN1 = 8, 4  # how R marks a string; by the second it means cp1252


def read_r(request: Request) -> Dataset:
    suffix = ".rds" if request.path.suffix.lower() == ".rds" else ".rda"
    kinds = (parser := optional("rdata").parser).RObjectType
    # Models hold three markers that rdata does not know. Each is laid out like one that it does.
    kinds._missing_ = {248: kinds.NAMESPACE, 250: kinds.GLOBALENV, 252: kinds.GLOBALENV}.get
    try:
        parsed = parser.parse_file(request.path, extension=suffix)
    except (ValueError, NotImplementedError):
        raise RmscalError("part of it is unreadable. Save the table alone, with saveRDS.") from None
    encoding = request.encoding or parsed.extra.encoding or "utf-8"

    def values(node: Any) -> Any:
        if node is None or node.info.type.name != "STR":
            return () if node is None else node.value
        marks = {_UTF8: "utf-8", _LATIN1: "cp1252", 0: encoding}
        texts = ((each.value, marks[each.info.gp & (_UTF8 | _LATIN1)]) for each in node.value)
        return np.array([None if raw is None else raw.decode(mark) for raw, mark in texts], object)

    def attribute(node: Any, name: str) -> Any:
        return values(_named(node.attributes).get(name))

    objects = {"": parsed.object} if suffix == ".rds" else _named(parsed.object)
    tables = [name for name, node in objects.items() if "data.frame" in attribute(node, "class")]
    table = objects[chosen := request.pick(tables, tables, "data frame")]
    check_names(names := list(attribute(table, "names")))
    columns, labels = {}, {}
    for name, node in zip(names, table.value, strict=True):
        if node.info.type.name == "VEC" or np.prod(attribute(node, "dim")[1:]) > 1:
            continue
        column, classes = pd.Series(values(node)), attribute(node, "class")
        if "factor" in classes:  # NA as a level, as from addNA, is a level in R too
            levels = ["<NA>" if level is None else level for level in attribute(node, "levels")]
            codes = column.fillna(0).astype(int) - 1
            column = pd.Series(pd.Categorical.from_codes(codes, levels, "ordered" in classes))
        elif "Date" in classes or "POSIXct" in classes:
            ticks = column.where(np.isfinite(column)) * (86400e6 if "Date" in classes else 1e6)
            column = pd.Series(ticks.round().to_numpy().astype("datetime64[us]"))
        elif "integer64" in classes:
            column = pd.Series(np.asarray(node.value, float).view(np.int64), dtype="Int64")
            column = column.mask(column == np.iinfo(np.int64).min)
        elif "haven_labelled" in classes:
            column = column.mask(column.isin(attribute(node, "na_values")))
            if len(missing := attribute(node, "na_range")):
                column = column.mask(column.between(*missing))
            if known := _named(node.attributes).get("labels"):
                labels[name] = dict(zip(values(known), attribute(known, "names"), strict=True))
        elif node.info.type.name == "LGL" and column.hasnans:
            column = column.astype("boolean")
        columns[name] = column
    check_size(*(frame := pd.DataFrame(columns)).shape)
    if nested := [name for name in names if name not in columns]:
        warn(f"Columns that hold matrices or lists were left out: {listing(nested)}.")
    return labelled(frame, labels, {"object": chosen})


def _named(pairs: Any) -> dict[str, Any]:
    """The items of a pairlist, such as an object's attributes."""
    items = {}
    while pairs is not None and pairs.info.type.name == "LIST":
        symbol = pairs.tag.referenced_object or pairs.tag
        items[symbol.value.value.decode(errors="replace")], pairs = pairs.value
    return items
