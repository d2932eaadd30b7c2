"""One comparison, and its row in the table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

from benchmarks import timing

HEADER = (
    "| Work | Input | 1 core | 2 cores | Peak MB | Peers | Ratio | Target |\n"
    "|---|---|--:|--:|--:|---|--:|--:|"
)


@dataclass(frozen=True)
class Case:
    """`ours(data, cores)` and a Python peer's `peer(data)` return the call to time.

    A peer that is text is R code, run after `setup` with the data as `d`. The ratio is against
    the first peer.
    """

    work: str
    label: str
    data: Callable[[], pd.DataFrame]
    ours: Callable[[pd.DataFrame, int], Callable[[], object]]
    peers: dict[str, str | Callable] = field(default_factory=dict)
    target: float | None = 2
    setup: str = "NULL"

    def row(self, r: timing.LiveR) -> str:
        data, theirs = self.data(), {}
        if any(isinstance(peer, str) for peer in self.peers.values()):
            r.load(data)
            r.run(self.setup)
        for name, peer in self.peers.items():
            theirs[name] = r.time(peer) if isinstance(peer, str) else timing.in_python(peer(data))
        calls = [self.ours(data, cores) for cores in (1, 2)]
        one, two = map(timing.in_python, calls)
        peak = timing.peak_megabytes(calls[1])
        return row(self.work, self.label, one, two, peak, theirs, self.target)


def simple(call: Callable[[pd.DataFrame], object]) -> Callable:
    """For work that has no workers and needs no preparing."""
    return lambda data, cores=2: partial(call, data)


def row(
    work: str,
    label: str,
    one: float,
    two: float,
    peak: float,
    theirs: dict[str, float],
    target: float | None,
) -> str:
    cells = [work, label, _time(one), _time(two), f"{peak:,.0f}"]
    cells.append("; ".join(f"{name} {_time(time)}" for name, time in theirs.items()))
    if theirs:
        ratio = next(iter(theirs.values())) / two
        cells.append(f"{ratio:,.{int(ratio < 10) + int(ratio < 1)}f}x")
        cells += [f"{target:g}x{' missed' * (ratio < target)}"] if target else []
    return f"| {' | '.join(cells + [''] * (8 - len(cells)))} |"


def _time(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"
