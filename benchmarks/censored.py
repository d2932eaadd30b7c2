"""What takes predictions and censored outcomes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

import rmscal as rc
from benchmarks.case import Case, simple

HORIZON = 3
SCORE = f"Score(list(d$p), Hist(time, event) ~ 1, d, times = {HORIZON}, cause = 1, se.fit = TRUE)"
# Score's first call loads many packages, which is no part of its time.
SETUP = (
    "suppressMessages({library(survival); library(riskRegression); library(prodlim)}); "
    f"invisible((function(d) {SCORE})(d[1:500, ]))"
)


def cases() -> Iterator[Case]:
    for rows, causes in ((3000, 1), (100_000, 1), (100_000, 2), (1_000_000, 1)):
        label = f"{rows:,} rows" + (", competing risks" if causes > 1 else "")
        data, peers = partial(_predictions, rows, causes), {"riskRegression's Score": SCORE}
        target = 2 if rows == 100_000 else None
        yield Case("assess, censored", label, data, _at_horizon(rc.assess), peers, target, SETUP)
        if causes == 1:
            for verb in (rc.cal_curve, rc.decision_curve, rc.recalibrate):
                yield Case(f"{verb.__name__}, censored", label, data, _at_horizon(verb))


def _at_horizon(verb):
    return simple(lambda d: verb(d["p"], rc.Surv(d["time"], d["event"], cause=1), u=HORIZON))


@cache
def _predictions(rows: int, causes: int) -> pd.DataFrame:
    """Risks that are somewhat too extreme. A quarter are censored before the horizon."""
    rng = np.random.default_rng(rows)
    x = rng.normal(size=rows)
    hazards = [np.full(rows, 0.12), 0.15 * np.exp(0.7 * x), 0.08 * np.exp(0.3 * x)][: causes + 1]
    times = rng.exponential(1 / np.array(hazards))
    p = -np.expm1(-0.15 * HORIZON * np.exp(0.8 * x))
    return pd.DataFrame({"p": p, "time": times.min(axis=0), "event": times.argmin(axis=0)})
