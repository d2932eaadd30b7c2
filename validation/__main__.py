"""Compare rmscal with R's reference values and with published figures. Fails on a mismatch."""

from __future__ import annotations

import argparse
import sys
import warnings
from pathlib import Path

import pandas as pd

import rmscal as rc
from validation import compare, published
from validation.cases import all_cases
from validation.tolerances import TOLERANCES


def against_r(live: bool, update: bool) -> tuple[pd.DataFrame, dict[str, str]]:
    cases = all_cases()
    if live or update:
        kept = {
            name: compare.REFERENCE / f"{name}.json" if update else None
            for name in ("cases", "random_stream")
        }
        tables = compare.cases_from_r(cases, keep_as=kept["cases"])
        streams = compare.from_r("random_stream.R", keep_as=kept["random_stream"])
    else:
        tables, streams = compare.stored("cases"), compare.stored("random_stream")
    found = {
        f"stream, {name}": compare.compare_stream(name, draws)
        for name, draws in streams.items()
        if name != "versions"
    }
    found |= {name: compare.compare_case(case, tables[name]) for name, case in cases.items()}
    rows = []
    for name, differences in found.items():
        for tolerance in dict.fromkeys(each.tolerance for each in differences):
            alike = [each for each in differences if each.tolerance == tolerance]
            worst = max(alike, key=lambda each: each.size)
            result = "ok" if worst.passes else f"MISMATCH in {worst.table}: {worst.where}"
            rows.append([name, len(alike), f"{worst.size:.0e}", tolerance, result])
    columns = ["Case", "Tables", "Largest difference", "Tolerance", "Result"]
    return pd.DataFrame(rows, columns=columns), tables["versions"]


def against_print(case: str, read: published.Reader) -> pd.DataFrame:
    columns = ["Figure", "Published", "rmscal", "Largest difference", "Result"]
    try:
        figures = published.reproduce(case, read)
    except published.Unavailable as reason:
        return pd.DataFrame([["all", "", "", "", f"SKIPPED: {reason}"]], columns=columns)
    rows = [
        [
            figure.label,
            " ".join(figure.printed),
            " ".join(
                _like(value, text) for value, text in zip(figure.ours, figure.printed, strict=True)
            ),
            f"{figure.difference:.0e}",
            "ok" if figure.passes else "MISMATCH",
        ]
        for figure in figures
    ]
    return pd.DataFrame(rows, columns=columns)


def _like(value: float, printed: str) -> str:
    return "-" if printed == "-" else f"{value:z.{len(printed.partition('.')[2])}f}"


def _markdown(table: pd.DataFrame) -> str:
    return table.to_markdown(index=False, disable_numparse=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m validation", description=__doc__)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        help="holds the published data files; else they are downloaded",
    )
    parser.add_argument("--live", action="store_true", help="compare with the R on the PATH")
    parser.add_argument(
        "--update", action="store_true", help="rewrite the reference values from that R"
    )
    parser.add_argument("--page", type=Path, default=Path("parity.md"), help="the page to write")
    options = parser.parse_args()
    warnings.simplefilter("ignore", rc.RmscalWarning)

    page, results = (
        ["# Evidence of parity", "Written by `python -m validation`.", "## Published figures"],
        [],
    )
    for case, (source, _) in published.printed().items():
        table = against_print(case, published.reader(options.folder))
        page += [f"### {case}", f"{source}.", _markdown(table)]
        faults = table["Result"][table["Result"] != "ok"]
        largest = pd.to_numeric(table["Largest difference"]).max()
        said = (
            faults.iloc[0]
            if len(faults)
            else f"{len(table)} rows to the printed digit, largest difference {largest:.0e}"
        )
        print(f"{case}: {said}")
        results += list(table["Result"])
    table, versions = against_r(options.live, options.update)
    print(table.to_string(index=False))
    results += list(table["Result"])
    stamp = ", ".join(text if name == "R" else f"{name} {text}" for name, text in versions.items())
    tolerances = pd.DataFrame(
        [[name, f"{size:g}", why] for name, (size, why) in TOLERANCES.items()],
        columns=["Tolerance", "Size", "Reason"],
    )
    page += [
        "## R's own output",
        f"{stamp}. Whole tables are compared under `as_rms=True`, each "
        "difference relative to the larger of 1 and R's value.",
        _markdown(tolerances),
        _markdown(table),
    ]
    options.page.write_text("\n\n".join(page) + "\n", encoding="utf-8")
    mismatches, skipped = (
        sum(r.startswith(word) for r in results) for word in ("MISMATCH", "SKIPPED")
    )
    print(f"{len(results)} rows, {mismatches} mismatched, {skipped} skipped. Wrote {options.page}.")
    sys.exit(bool(mismatches))


main()
