"""Excel and OpenDocument workbooks."""

import re
import zipfile
from functools import reduce
from typing import Any
from xml.etree.ElementTree import fromstring

import numpy as np
import pandas as pd
from python_calamine import CalamineWorkbook, CellError

from rmscal.data.doubts import NO_STORED_VALUE, UNCOMPUTED
from rmscal.errors import RmscalError, warn
from rmscal.readers.cells import uses_decimal_comma
from rmscal.readers.dataset import MAX_FILE_BYTES, Dataset, Request, check_size
from rmscal.readers.layout import ROWS_SCANNED, filled, find_header, tidy

_CELL, _USED = rb'<c r="([A-Z]+)([0-9]+)"', rb"[^>]*(?<!/)>"
_FORMULA_ALONE = rb'(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_MOST_CELLS = 30_000_000  # the reader lays out the whole rectangle, empty cells too
_PARTS = "xl/_rels/workbook.xml.rels"


def read_workbook(request: Request) -> Dataset:
    uncomputed = _look_inside(request) if zipfile.is_zipfile(request.path) else {}
    merges = request.path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(str(request.path)) as book:
        names = [name for name in book.sheet_names if request.sheet in (None, name)]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=merges) for name in names}
    heads = {name: sheet.to_python(nrows=ROWS_SCANNED) for name, sheet in sheets.items()}
    tables = [name for name in names if sum(filled(row) > 1 for row in heads[name]) > 3]
    name = request.pick(book.sheet_names, tables or list(filter(heads.get, names)), "sheet")
    check_size(sheets[name].total_height, sheets[name].total_width)
    rows: list[list[Any]] = sheets[name].to_python(skip_empty_area=False, preserve_errors=True)
    header = find_header(rows[:ROWS_SCANNED], request.header)
    rows = [[c.value if isinstance(c, CellError) else c for c in row] for row in rows]
    for row, column in uncomputed.get(name, []):
        if row < len(rows) and column < len(rows[row]):
            rows[row][column] = UNCOMPUTED
    layout = {"sheet": name, "skip": header}
    for (top, left), (bottom, right) in sheets[name].merged_cell_ranges if merges else []:
        if header < top < len(rows) and left < len(rows[top]) and filled(rows[top]) > 1:
            layout["plain"] = False
            for cells in rows[top : bottom + 1]:
                cells[left : right + 1] = [rows[top][left]] * len(cells[left : right + 1])
    body = pd.DataFrame(rows[header + 1 :], columns=range(len(rows[header])), dtype=object)
    dataset = tidy(body.mask(body == ""), rows[header], uses_decimal_comma(body.values.T), layout)
    for key in dataset.frame.columns[dataset.frame.isin([UNCOMPUTED]).any()]:
        dataset.doubts[key] = NO_STORED_VALUE.format(key)
    return dataset


def _look_inside(request: Request) -> dict[str, list[tuple[int, int]]]:
    """Check the size before anything is laid out, and find each sheet's formulas without a value."""
    uncomputed = {}
    with zipfile.ZipFile(request.path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise RmscalError(f"it unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")
        if "content.xml" in archive.namelist():
            if re.search(rb'rows-spanned="(?!1")', archive.read("content.xml")):
                warn("Merged cells of an .ods file count only in their first row. Save as .xlsx.")
            return {}
        parts = {p.get("Id"): p.get("Target", "") for p in fromstring(archive.read(_PARTS))}
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            part = next(parts[value] for key, value in sheet.items() if key.endswith("}id"))
            xml = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
            stated = _DIMENSION.findall(xml[:4096])  # formatting alone can stretch it
            if _area(stated) > _MOST_CELLS and _area(re.findall(_CELL + _USED, xml)) > _MOST_CELLS:
                far = b"".join(stated[0]).decode()
                raise RmscalError(f"a sheet reaches {far}, past the limit. Delete any stray cell.")
            uncomputed[sheet.attrib["name"]] = _places(re.findall(_CELL + _FORMULA_ALONE, xml))
    return uncomputed


def _places(cells: list[tuple[bytes, bytes]]) -> list[tuple[int, int]]:
    """From B3 to row 2 and column 1."""
    columns = (reduce(lambda sum, letter: 26 * sum + letter - 64, name, 0) for name, _ in cells)
    return [(int(row) - 1, column - 1) for (_, row), column in zip(cells, columns, strict=True)]


def _area(cells: list[tuple[bytes, bytes]]) -> float:
    return np.prod(np.max([(0, 0), *_places(cells)], axis=0) + 1.0)
