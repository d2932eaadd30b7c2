"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook

from rmscal.errors import RmscalError
from rmscal.readers.cells import uses_decimal_comma
from rmscal.readers.dataset import MAX_FILE_BYTES, Dataset, Request, check_size
from rmscal.readers.layout import ROWS_SCANNED, filled, find_header, tidy

_CELL_WITH_VALUE = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')
_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_MOST_CELLS = 30_000_000  # the reader lays out the whole rectangle, empty cells too


def read_workbook(request: Request) -> Dataset:
    if zipfile.is_zipfile(request.path):
        _check_extent(request.path)
    with CalamineWorkbook.from_path(str(request.path)) as book, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*load_merged_cells")  # they are not used
        sheets = {
            name: book.get_sheet_by_name(name)
            for name in book.sheet_names
            if request.sheet in (None, name)
        }
        tables = [
            name
            for name, sheet in sheets.items()
            if sum(filled(row) > 1 for row in sheet.to_python(nrows=ROWS_SCANNED)) > 3
        ]
        used = [name for name, sheet in sheets.items() if sheet.height]
        name = request.pick(book.sheet_names, tables or used, "sheet")
        check_size(sheets[name].total_height, sheets[name].total_width)
        rows = sheets[name].to_python(skip_empty_area=False)
    header = find_header(rows[:ROWS_SCANNED], request.header)
    body = pd.DataFrame(rows[header + 1 :], columns=range(len(rows[header])), dtype=object)
    return tidy(body, rows[header], uses_decimal_comma(body), {"sheet": name, "skip": header})


def _check_extent(path: Path) -> None:
    """Before anything is unpacked or laid out."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise RmscalError(f"it unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                stated = _DIMENSION.findall(sheet.read(4096))
            if stated and _area(stated) > _MOST_CELLS:  # formatting alone can stretch it
                cells = (found.groups() for found in _CELL_WITH_VALUE.finditer(archive.read(name)))
                if (area := _area(cells)) > _MOST_CELLS:
                    raise RmscalError(
                        f"a sheet spans {area:,} cells, out to {b''.join(stated[0]).decode()}; the limit "
                        f"is {_MOST_CELLS:,}. Delete any stray cell far from the table, or save as CSV."
                    )


def _area(cells: Iterable[tuple[bytes, ...]]) -> int:
    letters, rows = b"A", 1
    for column, row in cells:
        letters, rows = (
            max(letters, column, key=lambda name: (len(name), name)),
            max(rows, int(row)),
        )
    return rows * sum(26**place * (letter - 64) for place, letter in enumerate(letters[::-1]))
