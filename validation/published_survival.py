"""Two published guides to validating at a horizon, and how rmscal arrives at their figures."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import rmscal as rc

_COXPH_EPS = 1e-9


def mclernon(read: Callable[[str], pd.DataFrame] | None) -> Iterator[tuple[str, Any]]:
    old, new = rc.datasets.rotterdam(), rc.datasets.gbsg()
    old["days"] = old["rtime"].where((old["recur"] == 1) | (old["death"] == 0), old["dtime"])
    old["status"], new["days"] = old[["recur", "death"]].max(axis=1), new["rfstime"]
    sizes = ["<=20", "20-50", ">50"]
    old["size"] = pd.Categorical(old["size"], sizes)
    new["size"] = pd.cut(new["size"], [0, 20, 50, np.inf], labels=sizes, ordered=False)
    for data in (old, new):
        data["status"] *= data["days"] <= 5 * 365.25
        data["years"], data["grade3"] = (data["days"] / 365.25).clip(upper=5), data["grade"] == 3
        data["nodes"], data["pgr"] = data["nodes"].clip(upper=19), data["pgr"].clip(upper=1360)
    basic = "Surv(years, status) ~ size + rcs(nodes, c(0, 1, 9)) + grade3"
    for name, formula in (("basic", basic), ("extended", f"{basic} + rcs(pgr, c(0, 41, 486))")):
        fit = rc.cph(formula, old, eps=_COXPH_EPS)
        yield from {f"{name} coefficients": fit.params, f"{name} errors": fit.bse}.items()
        for u in (5, 4.99):
            table = rc.assess(fit.predict(new, u=u), fit.outcomes(new), u=u, as_rms=True).table
            yield f"{name} at {u}", table
        curve = rc.decision_curve(
            fit.predict(new, u=5), fit.outcomes(new), u=5, thresholds=0.23, as_rms=True
        )
        yield f"{name} net benefit", curve.table["net_benefit"]


def vangeloven(read: Callable[[str], pd.DataFrame]) -> Iterator[tuple[str, Any]]:
    old, new = read("rdata.rds"), read("vdata.rds")
    formula = "Surv(time, status_num) ~ age + size + ncat + hr_status"
    for cause in (1, 2):
        fit = rc.cph(formula, old, cause=cause)
        yield f"cause {cause} coefficients", fit.params
        yield f"cause {cause} stats", fit.stats[["Model L.R.", "Score", "R2", "Dxy"]]
    fit = rc.cph(formula, old, cause=1, eps=_COXPH_EPS)
    given = fit.predict(new, u=5), fit.outcomes(new)
    yield "at 5", rc.assess(*given, u=5, as_rms=True).table
    curve = rc.decision_curve(*given, u=5, thresholds=0.2, as_rms=True)
    yield "net benefit", curve.table["net_benefit"]
