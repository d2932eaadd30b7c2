"""CSV and TSV. pandas reads the cells; the rest makes sure that each row is what it seems."""

import importlib
import io
import re
from typing import Any

import chardet
import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, warn
from rmscal.numerics.arrays import Ints, kernel
from rmscal.readers.cells import MISSING, NUMBER, uses_decimal_comma
from rmscal.readers.dataset import MAX_FILE_BYTES, MAX_FILE_COLUMNS, Dataset, Request, check_size
from rmscal.readers.layout import ROWS_SCANNED, find_header, tidy

COMPRESSED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
# Code pages cannot be told apart reliably, so only the commonest is offered.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)  # in reading doubles
_QUOTE, _SPACE, _NEWLINE, _POINT, _COMMA, _MINUS, _ZERO, _NINE = b'" \n.,-09'
_NONE = 1 << 24  # more decimals than any number has, and more rows than a file may have


def read_delimited(request: Request) -> Dataset:
    text, encoding = _decoded(request)
    separators = "\t;,|" if ".csv" in request.path.name.lower() else "\t;,| "
    separator = max(separators, key=lambda each: _agreement(text, each) or 0.5 * (each == ","))

    def cells(start: int, width: int, **options: Any) -> pd.DataFrame:
        (source := io.BytesIO(text)).seek(start)
        options |= {"skipinitialspace": b" " in text, "skip_blank_lines": False, "header": None}
        options |= {} if _IS_EXACT else {"float_precision": "round_trip"}
        return pd.read_csv(source, sep=separator, names=range(width), low_memory=False, **options)

    ends, widths, _ = _checked_rows(text, separator, 0, ROWS_SCANNED)
    head = cells(0, widths.max(), nrows=len(ends), dtype=object, na_filter=False).to_numpy()
    header = find_header(head.tolist(), request.header)
    start, names, below = ends[header], list(head[header, : widths[header]]), head[header + 1 :]
    is_longer = below.shape[1] > len(names) and all(row[len(names)] for row in below if any(row))
    if is_longer and (separator != "," or text.startswith(b'"', start)):
        names = ["", *names]  # R's write.table gives the row names no heading
    ends, widths, (fewest, padded) = _checked_rows(text, separator, start, _NONE)
    comma = uses_decimal_comma(below.T)
    is_unsettled = comma is None and separator != ","  # then 1.200 may be 1200
    as_text = np.flatnonzero((padded > fewest) | (is_unsettled & (fewest < _NONE))).tolist()
    options = {"na_values": MISSING, "keep_default_na": False, "decimal": "," if comma else "."}
    body = cells(start, widths.max(initial=1), dtype=dict.fromkeys(as_text, str), **options)
    odd = np.flatnonzero(widths != len(names))
    known = body.iloc[odd].notna().to_numpy()
    is_cut = (widths[odd] < len(names)) & (known.sum(axis=1) > 1)
    for row in odd[is_cut | known[:, len(names) :].any(axis=1)]:
        raise RmscalError(
            f"line {text.count(_NEWLINE, 0, ends[row]):,} has {widths[row]:,} fields separated by "
            f"{separator!r}, not {len(names):,}. Look for a stray separator or quote, or a cut-off line."
        )
    return tidy(body, names, comma, {"separator": separator, "skip": header, "encoding": encoding})


def _decoded(request: Request) -> tuple[bytes, str]:
    """The text as UTF-8 with plain line ends, and the encoding that it had."""
    packing = COMPRESSED.get(request.path.suffix.lower())
    with importlib.import_module(packing or "io").open(request.path, "rb") as file:
        if len(raw := file.read(MAX_FILE_BYTES + 1 if packing else -1)) > MAX_FILE_BYTES:
            raise RmscalError(f"it unpacks to more than the limit of {MAX_FILE_BYTES:,} bytes.")
    among: Any = {"include_encodings": _ENCODINGS, "max_bytes": 1000 if raw.isascii() else len(raw)}
    encoding = request.encoding or chardet.detect(raw, compat_names=False, **among)["encoding"]
    errors = "strict" if request.encoding else "backslashreplace"  # a wrong guess merges no labels
    text = raw if encoding in (None, "ascii", "utf-8") else str(raw, encoding, errors).encode()
    if not encoding or b"\0" in text:
        raise RmscalError("it holds NUL or control bytes. Remove them, or give its encoding=.")
    if encoding == "cp1252" and not request.encoding:
        label = next(re.finditer(rb"(?<!\w)\w*[\x80-\xff][\w\x80-\xff]*", text))[0].decode()
        warn(
            f"The file is not Unicode, so it was read as cp1252 (Western Windows), where a label is "
            f"{label!r}. If that is garbled, give its encoding=, such as cp1250, cp1251 or shift_jis."
        )
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    return text.removeprefix(b"\xef\xbb\xbf") + (b"" if text.endswith(b"\n") else b"\n"), encoding


def _agreement(text: bytes, separator: str) -> int:
    """How many rows it gives one width, if most do. A decimal comma cannot: the header has none."""
    ends, widths, _ = _survey(text, separator, 0, ROWS_SCANNED)[0].T
    split, used = widths[widths > 1], np.count_nonzero(np.diff(ends, prepend=0) > 1)
    split[:1] += split[:1] + 1 == split[1:2].sum()  # a header without the row names
    agreeing = int(np.bincount(split, minlength=1).max())
    return agreeing if 2 * agreeing > min(int(used), 4) else 0


def _checked_rows(text: bytes, separator: str, start: int, most: int) -> tuple[Ints, Ints, Ints]:
    """Each row's end and width, and the columns' decimals. No quote may swallow rows."""
    rows, decimals = _survey(text, separator, start, most)
    edges, widths = start + np.append(0, rows[:, 0]), rows[:, 1]
    check_size(len(rows), widths.max(initial=0))
    strays = [edges[-1]] if len(rows) < most and edges[-1] < len(text) else []
    for row in np.flatnonzero(rows[:, 2] > 1):
        if _holds_rows(text[edges[row] : edges[row + 1]], separator, widths[row]):
            strays.append(edges[row])
    if strays:
        raise RmscalError(
            f"a quote opens in line {text.count(_NEWLINE, 0, min(strays)) + 1:,} and swallows the rows "
            "after it. Delete it, or put that cell in quotes and double the one inside."
        )
    return edges[1:], widths, decimals[: widths.max(initial=0)].T


def _holds_rows(record: bytes, separator: str, width: int) -> bool:
    """Whether most of its lines are rows, with its width and its numbers. A note's lines are not."""
    text = record.decode(errors="replace")
    cells = re.sub('"[^"]*"', lambda quoted: quoted[0].replace(separator, "_"), text)
    whole, *lines = (
        [cell.strip('" \n') for cell in line.split(separator)]
        for line in (cells, *filter(None, text.split("\n")))
    )
    half = sum(bool(NUMBER.fullmatch(cell)) for cell in whole) / 2
    wide = (line for line in lines if len(line) >= width)
    numbers = (sum(bool(c in MISSING or NUMBER.fullmatch(c)) for c in line) for line in wide)
    return 2 * sum(count > half or not half for count in numbers) > len(lines)


def _survey(text: bytes, separator: str, start: int, most: int) -> tuple[Ints, Ints]:
    rows = np.empty((min(most, len(text)), 3), np.int64)
    decimals = np.tile([_NONE, 0], (MAX_FILE_COLUMNS, 1))
    count = _walk(np.frombuffer(text, np.uint8)[start:], ord(separator), rows, decimals)
    return rows[:count], decimals


@kernel()
def _walk(text: np.ndarray, separator: int, rows: Ints, columns: Ints) -> int:
    """Fills in as many `rows` as fit, with each one's end, cells and lines, and says how many.

    `columns` gains the fewest decimals in each, and the most in a number that ends in 0. If the
    second is greater, codes could merge as numbers; a leading 0 or many digits makes it so too.
    """
    row, column, lines, start, point, closed, quoted = 0, 0, 1, 0, -1, -2, False
    for place, byte in enumerate(text):
        if byte >= _ZERO and byte != separator:
            continue
        if byte == _QUOTE:  # only at a cell's start, or doubled, does it open
            closed = place if quoted else closed
            quoted = not quoted and (place == start or place == closed + 1)
        elif byte == _SPACE and place == start:
            start += 1
        elif quoted and byte == _NEWLINE:
            lines += 1
        elif quoted or (byte != separator and byte != _NEWLINE):
            point = place if (byte == _POINT) | (byte == _COMMA) else point
        else:
            first, last = start, place - 1
            while first < last and text[first] <= _MINUS:  # a quote or a sign
                first += 1
            while first < last and text[last] <= _QUOTE:
                last -= 1
            if first < last and column < len(columns):
                has_zero = (text[first] == _ZERO) & (_ZERO <= text[first + 1] <= _NINE)
                if has_zero or (point < start and last - first >= 15):  # a double holds 15 digits
                    columns[column, 1] = _NONE + 1
                elif point >= start:
                    padded = (last - point) * (text[last] == _ZERO)
                    columns[column, 0] = min(columns[column, 0], last - point)
                    columns[column, 1] = max(columns[column, 1], padded)
            start, column = place + 1, column + 1
            if byte == _NEWLINE:
                rows[row, 0], rows[row, 1], rows[row, 2] = start, column, lines
                row, column, lines = row + 1, 0, 1
            if row == len(rows):
                break
    return row
