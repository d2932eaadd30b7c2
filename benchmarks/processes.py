"""Whole processes: starting up, the commands, and a million rows."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import case, inputs, timing

HERE = Path(__file__).parent
RMSCAL, PYTHON = [sys.executable, "-m", "rmscal"], [sys.executable, "-c"]
_LARGE = """
import numpy as np, pandas as pd, rmscal as rc
rng = np.random.default_rng(1)
data = pd.DataFrame(rng.normal(size=({rows}, 30))).add_prefix("x")
data["y"] = data.iloc[:, :5].sum(axis=1) / 2 + rng.logistic(size={rows}) > 1
rc.calibrate(rc.lrm("y ~ .", data), B=200, seed=1)
"""


@dataclass(frozen=True)
class Process:
    """A `cold` one has no compiled kernels yet, as on the first call after installing."""

    work: str
    label: str
    ours: list[object]
    peers: dict[str, list[object]] = field(default_factory=dict)
    target: float | None = None
    cold: bool = False

    def row(self, r: timing.LiveR) -> str:
        theirs = {
            name: timing.median_of(lambda c=command: timing.process(c)[0], 3)
            for name, command in self.peers.items()
        }
        peaks = []

        def once(cores: int) -> float:
            with tempfile.TemporaryDirectory() as empty:
                seconds, peak = timing.process(
                    self.ours, cores, **{"NUMBA_CACHE_DIR": empty} if self.cold else {}
                )
            peaks.append(peak)
            return seconds

        times = [
            timing.median_of(lambda n=cores: once(n), 3 if self.peers else 1) for cores in (1, 2)
        ]
        return case.row(self.work, self.label, *times, max(peaks), theirs, self.target)


def cases() -> Iterator[Process]:
    bare, demo = {"bare Python": [*PYTHON, "pass"]}, {"the R script": ["Rscript", HERE / "demo.R"]}
    yield Process("`import rmscal`", "process", [*PYTHON, "import rmscal"], bare)
    yield Process("`rmscal --help`", "process", [*RMSCAL, "--help"], bare)
    yield Process("`rmscal demo`", "process", [*RMSCAL, "demo"], demo, 2)
    yield Process("`rmscal demo`", "process, first run", [*RMSCAL, "demo"], demo, 1, cold=True)
    with tempfile.TemporaryDirectory() as folder:
        data, file = inputs.cohort(5000, 15), Path(folder) / "cohort.csv"
        data.assign(p=1 / (2 + data["x1"] ** 2)).to_csv(file, index=False)
        formula, opening = (
            inputs.formula("y", data),
            f"suppressMessages(library(rms)); d <- read.csv('{file}')",
        )
        fitted = f"{opening}; fit <- lrm({formula}, d, x = TRUE, y = TRUE)"
        model, given = [file, "--formula", formula], [file, "--predicted", "p", "--outcome", "y"]
        for command, arguments, name, code, target in (
            ("report", model, "calibrate(B=100) alone", f"{fitted}; calibrate(fit, B = 100)", 1),
            ("calibrate", [*model, "-B", 200], "rms", f"{fitted}; calibrate(fit, B = 200)", 2),
            ("validate", [*model, "-B", 200], "rms", f"{fitted}; validate(fit, B = 200)", 2),
            ("assess", given, "val.prob", f"{opening}; val.prob(d$p, d$y, pl = FALSE)", 2),
        ):
            peers = {name: ["Rscript", "-e", code]}
            yield Process(
                f"`rmscal {command}`",
                "process, 5,000 x 15",
                [*RMSCAL, command, *arguments],
                peers,
                target,
            )
        peers = {"rms": ["Rscript", "-e", f"{fitted}; calibrate(fit)"]}
        yield Process(
            "`rmscal calibrate`",
            "process, first run, B=40",
            [*RMSCAL, "calibrate", *model],
            peers,
            1,
            cold=True,
        )
    for rows in (100_000, 1_000_000):
        yield Process(
            "lrm and calibrate",
            f"process, {rows:,} x 30, B=200",
            [*PYTHON, _LARGE.format(rows=rows)],
        )
