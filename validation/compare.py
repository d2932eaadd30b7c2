"""Compare whole tables with R's: labels, shape, missing cells and values."""

from __future__ import annotations

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from validation.cases import Case
from validation.ours import DATA, Tables, run_case, run_stream
from validation.tolerances import TOLERANCES

HERE = Path(__file__).parent
REFERENCE = HERE / "reference"


@dataclass(frozen=True)
class Difference:
    """The largest in one table; infinite if the tables cannot be laid side by side."""

    table: str
    size: float
    tolerance: str
    where: str = ""

    @property
    def passes(self) -> bool:
        return self.size <= TOLERANCES[self.tolerance][0]


def stored(name: str) -> dict[str, Any]:
    return json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


def from_r(script: str, *arguments: object, keep_as: Path | None = None) -> dict[str, Any]:
    """Run one of the R scripts, with the `Rscript` on the PATH."""
    with tempfile.TemporaryDirectory() as folder:
        out = keep_as or Path(folder) / "out.json"
        subprocess.run(["Rscript", HERE / "r" / script, *map(str, arguments), out], check=True)
        return json.loads(out.read_text(encoding="utf-8"))


def cases_from_r(
    cases: dict[str, Case], data: Path = DATA, keep_as: Path | None = None
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        (listed := Path(folder) / "cases.json").write_text(json.dumps(cases), encoding="utf-8")
        return from_r("run_cases.R", listed, data, keep_as=keep_as)


def compare_case(case: Case, theirs: Tables, folder: Path = DATA) -> list[Difference]:
    ours, differences = run_case(case, folder), []
    for name in dict.fromkeys([*theirs, *ours]):
        tolerance = "loess band" if name.endswith("band") else case.get("tolerance", "converged")
        if name.endswith("error") or name not in ours or name not in theirs:
            sides = {"R": theirs, "rmscal": ours}
            said = [
                f"{who}: {side[name]}"
                for who, side in sides.items()
                if isinstance(side.get(name), str)
            ]
            differences.append(
                Difference(name, np.inf, tolerance, "; ".join(said) or "one side only")
            )
        else:
            size, where = _largest(pd.DataFrame(ours[name]), theirs[name], name, case)
            differences.append(Difference(name, size, tolerance, where))
    return differences


def compare_stream(name: str, theirs: dict[str, list[float]]) -> list[Difference]:
    kind, seed = name.split()
    return [
        Difference(
            draw, np.abs(ours - theirs[draw]).max(), "normal draws" if "rnorm" in draw else "exact"
        )
        for draw, ours in run_stream(int(seed), kind).items()
    ]


def _largest(
    ours: pd.DataFrame, theirs: dict[str, Any], name: str, case: Case
) -> tuple[float, str]:
    expected, actual = np.array(theirs["values"], float), ours.to_numpy(float)
    if expected.shape != actual.shape:
        return np.inf, f"shape {actual.shape}, R's {expected.shape}"
    for labels, own in ((theirs["rows"], ours.index), (theirs["columns"], ours.columns)):
        own = ["".join(str(label).split()) for label in own]
        if labels not in ([], ["value"]) and ["".join(label.split()) for label in labels] != own:
            return np.inf, f"labels {own}, R's {labels}"
    actual = np.where(np.isinf(actual), np.nan, actual)  # as R's JSON has it
    gap = np.abs(actual - expected) / np.maximum(np.abs(expected), 1)
    gap[np.isnan(gap)] = np.inf
    gap[(np.isnan(actual) & np.isnan(expected)) | _exempt(ours, expected, name, case)] = 0
    row, column = np.unravel_index(gap.argmax(), gap.shape)
    cell = f"[{ours.index[row]}, {ours.columns[column]}]"
    return gap[row, column], f"{cell} {actual[row, column]:.12g}, R's {expected[row, column]:.12g}"


def _exempt(ours: pd.DataFrame, expected: np.ndarray, name: str, case: Case) -> np.ndarray:
    """The cells that docs/differences.md says are not R's."""
    exempt, limits = np.zeros(ours.shape, bool), ours.columns.isin(["Lower", "Upper"])
    exempt[ours.index == "Max Deriv"] = True
    exempt[:, limits] = np.isnan(expected[:, limits])
    if any(step.get("method", "boot") != "boot" for step in case["steps"]):
        exempt[:, limits] = ours.loc[:, limits].isna()
    if name == "external grouped":
        exempt[:, ours.columns == "C"] = np.isnan(expected[:, ours.columns == "C"])
    if name == "validate table":
        exempt[ours.index.isin(["U", "Q"]) & ours["index.orig"].isna()] = True
    return exempt
