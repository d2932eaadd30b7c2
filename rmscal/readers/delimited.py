"""CSV and TSV."""

from __future__ import annotations

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import charset_normalizer
import pandas as pd

from rmscal.errors import RmscalError
from rmscal.readers.cells import CELLS_SCANNED, MISSING, uses_decimal_comma
from rmscal.readers.dataset import Dataset, Request, check_size
from rmscal.readers.layout import ROWS_SCANNED, filled, find_header, tidy

# Windows code pages cannot be told apart reliably, so only the commonest is offered.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
_SEPARATORS = "\t;,|"


def read_delimited(request: Request) -> Dataset:
    candidates = [request.encoding] if request.encoding else _ENCODINGS
    matches = charset_normalizer.from_bytes(
        request.path.read_bytes(), cp_isolation=candidates, threshold=10
    )
    # Bytes are never valid UTF-8 by accident, however odd the text looks.
    match = next(
        (m for m in matches if m.encoding == "utf_8" and b"\0" not in m.raw), matches.best()
    )
    if match is None:
        raise RmscalError(
            f"it is not text in {request.encoding or 'a usual encoding'}. Give its encoding=."
        )
    content = str(match).removeprefix("\ufeff").encode()
    if b"\0" in content:
        raise RmscalError("it is not a text file, or not in the encoding taken. Check encoding=.")
    separator = _separator(content)
    head = list(islice(_rows(content, separator), ROWS_SCANNED))
    header = find_header(head, request.header)
    check_size(max(content.count(b"\n"), content.count(b"\r")) - header - 1, len(head[header]))
    width = _checked_width(content, separator, header, len(head[header]))

    def parse(**options: Any) -> pd.DataFrame:
        plain = {
            "na_values": MISSING,
            "keep_default_na": False,
            "skipinitialspace": True,
            "low_memory": False,
        }
        lines = _text(content, separator, header)
        return pd.read_csv(
            lines, sep=separator, header=None, names=range(width), **plain, **options
        )

    comma = uses_decimal_comma(parse(dtype=object, nrows=CELLS_SCANNED))
    settled = comma is not None or separator == ","
    body = parse(decimal="," if comma else ".") if settled else parse(dtype=object)
    return tidy(
        body,
        head[header],
        comma,
        {"separator": separator, "skip": header, "encoding": match.encoding},
    )


def _text(content: bytes, separator: str = ",", past_row: int = -1) -> io.TextIOWrapper:
    """The lines after so many rows, however they end."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8")
    for _ in islice(
        csv.reader(iter(lines.readline, ""), delimiter=separator, skipinitialspace=True),
        past_row + 1,
    ):
        pass
    return lines


def _rows(content: bytes, separator: str) -> Iterator[list[str]]:
    return csv.reader(_text(content), delimiter=separator, skipinitialspace=True)


def _separator(content: bytes) -> str:
    """The one that gives most rows one width. A decimal comma cannot: the header has none."""

    def agreement(separator: str) -> int:
        widths = Counter(
            len(row) for row in islice(_rows(content, separator), ROWS_SCANNED) if filled(row) > 1
        )
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    rows = sum(1 for row in islice(_rows(content, best), ROWS_SCANNED) if filled(row))
    return best if 2 * agreement(best) > min(rows, 4) else ","


def _checked_width(content: bytes, separator: str, header: int, names: int) -> int:
    """A row with more or fewer fields than the header may have its values in the wrong columns."""
    widest = names
    for number, row in enumerate(islice(_rows(content, separator), header + 1, None), header + 2):
        if len(row) != names:
            if filled(row[names:]) or (len(row) < names and filled(row) > 1):
                raise RmscalError(
                    f"row {number:,} has {len(row):,} fields separated by {separator!r}, and the header "
                    f"has {names:,}. Look there for a stray separator or quote, or a cut-off line."
                )
            widest = max(widest, len(row))
    check_size(1, widest)
    return widest
