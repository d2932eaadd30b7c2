"""Stopwatches for Python, for a live R, and for whole processes."""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

BUDGET = 1.5  # seconds of repeats behind each median
MOST_REPEATS = 25


def median_of(once: Callable[[], float], fewest: int = 1) -> float:
    times: list[float] = []
    while len(times) < fewest or (sum(times) < BUDGET and len(times) < MOST_REPEATS):
        times.append(once())
    return statistics.median(times)


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_python(work: Callable[[], object]) -> float:
    """The median time, after a first call that loads what it needs."""
    first = seconds(work)
    return first if first > 20 else median_of(lambda: seconds(work), 3 if first < 3 else 1)


def peak_megabytes(work: Callable[[], object]) -> float:
    """Allocated by the call, above what it was given."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def process(command: Sequence[object], cores: int = 0, **settings: str) -> tuple[float, float]:
    """A whole process's seconds and peak resident megabytes."""
    launcher = [sys.executable, "-S", Path(__file__).with_name("launch.py"), cores]
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [str(part) for part in (*launcher, *command)],
            cwd=folder,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(done.stderr)
    took, peak = map(float, done.stdout.split())
    return took, peak


class LiveR:
    """One R session with rms loaded, which times the code that it is sent."""

    def __init__(self, folder: Path) -> None:
        self.file, self.loaded = folder / "data.csv", None
        self.session = subprocess.Popen(
            ["R", "--no-echo", "--no-save"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.run(f'source("{Path(__file__).with_name("peers.R").as_posix()}")')

    def run(self, code: str) -> float:
        self.session.stdin.write(
            f"began <- Sys.time(); invisible(capture.output(suppressWarnings({{ {code}; NULL }})))\n"
            'cat(as.numeric(Sys.time() - began, units = "secs"), "\\n")\n'
        )
        self.session.stdin.flush()
        return float(self.session.stdout.readline())

    def load(self, data: pd.DataFrame) -> None:
        """As `d`."""
        if data is not self.loaded:
            data.to_csv(self.file, index=False)
            self.run(f'd <- read.csv(written <- "{self.file.as_posix()}", stringsAsFactors = TRUE)')
            self.loaded = data

    def time(self, code: str) -> float:
        return median_of(lambda: self.run(code))

    def close(self) -> None:
        self.session.communicate("q()\n")
