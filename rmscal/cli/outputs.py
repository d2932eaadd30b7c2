"""Results as the bytes of files, which are written only once all of them exist."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click
import pandas as pd

from rmscal.files.writing import replacing

FIGURES, TABLES = (".png", ".svg", ".pdf"), (".csv", ".json")
_FORMULA_START = re.compile(r"\s*[-=+@]|[\t\r]")


def figure_bytes(result: Any, suffix: str) -> bytes:
    import matplotlib

    matplotlib.use("agg")
    drawn = io.BytesIO()
    result.plot().figure.savefig(drawn, format=suffix[1:].lower(), dpi=200)
    return drawn.getvalue()


def table_bytes(result: Any, suffix: str) -> bytes:
    table = getattr(result, "stats", result.table)
    table = table.to_frame("value") if isinstance(table, pd.Series) else table
    table = table.reset_index(drop=isinstance(table.index, pd.RangeIndex))
    if suffix.lower() == ".json":
        rows = table.astype(object).where(
            table.notna() & ~table.isin([float("inf"), -float("inf")]), None
        )
        seed = {"seed": result.seed} if hasattr(result, "seed") else {}
        content = {"table": rows.to_dict("records"), **seed, "printout": str(result)}
        return json.dumps(content, indent=1).encode()
    return table.map(_as_text).to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def write_all(files: Mapping[Path, bytes]) -> None:
    with ExitStack() as drafts:
        for path, content in files.items():
            drafts.enter_context(replacing(path)).write_bytes(content)


def announce(paths: Iterable[Path]) -> None:
    for path in paths:
        click.echo(f"Saved {path}", err=True)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a label that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_START.match(cell) else cell
