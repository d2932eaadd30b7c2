"""The R that reads a report's file into `d`, as `read` did."""

from __future__ import annotations

import codecs
import re
from pathlib import PurePath
from typing import Any

from rmscal.formula.syntax import quote_text
from rmscal.readers.cells import MISSING
from rmscal.reporting.request import Source

# Where R's name is not Python's in capitals.
_ENCODINGS = {"utf-8": "UTF-8-BOM", "mac-roman": "MACINTOSH", "shift_jis": "SHIFT_JIS"}
_HAVEN = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas",
    ".xpt": "xpt",
}
_MISSING = f"c({', '.join(map(quote_text, MISSING))})"


def reading(source: Source | None) -> list[str]:
    if source is None:
        return ["# d: the data frame that was used"]
    name, layout = quote_text(source.name), source.layout
    suffix = PurePath(source.name).suffix.lower()
    if not layout.get("plain", True):
        return [
            "# R would misread this file. Save it plainly in Python first: data.to_csv('plain.csv')",
            'd <- read.csv("plain.csv", check.names = FALSE, na.strings = "", '
            f'fileEncoding = "UTF-8"{_codes(layout)})',
        ]
    if "separator" in layout:
        separator = quote_text(layout["separator"].strip(" ")).replace("\t", "\\t")
        return [
            f"d <- read.csv({name}, sep = {separator}, "
            f"dec = {quote_text(',' if layout['decimal_comma'] else '.')}, skip = {layout['skip']}, "
            f"fileEncoding = {quote_text(_encoding(layout['encoding']))}{_codes(layout)},",
            f"              check.names = FALSE, strip.white = TRUE, na.strings = {_MISSING})",
            'names(d) <- trimws(gsub("\\\\s+", " ", names(d)))',
        ]
    if "sheet" in layout:
        return [
            f"d <- readxl::read_excel({name}, {quote_text(layout['sheet'])}, skip = "
            f"{layout['skip']}, guess_max = 1e6,",
            f"                        na = {_MISSING})",
            'd <- setNames(as.data.frame(d), gsub("\\\\s+", " ", names(d)))',
        ]
    if suffix in _HAVEN:
        given = source.options.get("encoding") if suffix not in (".xpt", ".por") else None
        encoding = f", encoding = {quote_text(_encoding(given))}" if given else ""
        return [
            f"d <- as.data.frame(haven::read_{_HAVEN[suffix]}({name}{encoding.replace('-BOM', '')}))",
            'd[] <- lapply(d, function(v) if (all(v %in% c(NA, attr(v, "labels")))) haven::as_factor(v)',
            "                             else haven::zap_labels(v))",
        ]
    if "object" not in layout:
        return [f"d <- as.data.frame(arrow::read_parquet({name}))"]
    stored = (
        f"readRDS({name})"
        if suffix == ".rds"
        else f"local({{ load({name}); get({quote_text(layout['object'])}) }})"
    )
    return [f"d <- as.data.frame({stored})"]


def _encoding(name: str) -> str:
    """As iconv spells it on every platform."""
    name = codecs.lookup(name).name.removesuffix("-sig")
    spelt = re.sub(r"^iso(?=\d)", "iso-", name).replace("_", "-").upper()
    return _ENCODINGS.get(name, re.sub(r"-([LB]E)$", r"\1", spelt))


def _codes(layout: dict[str, Any]) -> str:
    """R would take codes such as 007 for numbers."""
    classes = [f'{quote_text(name)} = "character"' for name in layout.get("codes", ())]
    return f", colClasses = c({', '.join(classes)})" if classes else ""
