"""Figures at a horizon against R's survival and riskRegression, and against published ones."""

import json
from pathlib import Path

import numpy as np
import pytest

import rmscal as rc
from tests.support import real, same
from validation import published

R = json.loads((Path(__file__).parents[2] / "validation/reference/at_horizon.json").read_text())
Z = 1.959963984540054


def inputs(case):
    """As in validation/r/at_horizon.R."""
    if case.startswith("gbsg"):
        d = real("gbsg")
        lp = (
            -1.2 + 0.5 * np.log(d["nodes"]) + 0.05 * d["size"] ** 0.5 - 0.1 * np.log(d["pgr"] + 1.3)
        )
        time, status = d["rfstime"], d["status"]
    elif case.startswith("pbc"):
        d = real("pbc")
        lp, time = -3.2 + 0.9 * np.log(d["bili"]) + 0.03 * d["age"], d["time"]
        status = d["status"].map({0: 0, 1: 1 if "any" in case else 2, 2: 1})
    else:
        d = real("Melanoma")
        lp, time = -2.1 + 0.5 * np.log(d["thickness"]) + d["ulcer"], d["time"]
        status = d["status"].map({1: 1, 2: 0, 3: 2})
    p = 1 - np.exp(-np.exp(lp))
    if case == "gbsg, tied":
        p = p.round(1) * 0.9 + 0.05
    return p, np.ceil(time / 365) if "tied" in case else time, status


@pytest.mark.parametrize("case", R)
def test_assess(case):
    (p, time, status), r = inputs(case), R[case]
    result = rc.assess(p, rc.Surv(time, status, cause=1), u=r["u"], as_rms=True, B=20)
    rows = {"AUC": "AUC", "Brier": "Brier", "Harrell": "Harrell's C", "Uno": "Uno's C"}
    for key, name in (rows | {"slope": "Slope"}).items():
        if key in r and name in result.table.index:
            estimate, _, upper = result.table.loc[name]
            same(estimate, r[key][0], 1e-10)
            # R's influence function treats tied times as if they were apart.
            close = 0.02 if "tied" in case and key == "Brier" else 0.002
            same((upper - estimate) / Z / r[key][1], 1, close / 2)
    same(result.table.loc["Scaled Brier", "estimate"], r["scaled"], 1e-10)
    same(result.table.loc["Observed/expected", "estimate"] * p.mean(), r["risk"][0], 1e-10)


@pytest.mark.parametrize("case", R)
def test_kaplan_meier_and_aalen_johansen(case):
    (p, time, status), r = inputs(case), R[case]
    y = rc.Surv(time, status, cause=1)
    table = rc.decision_curve(p, y, u=r["u"], thresholds=[0, 0.3], as_rms=True).table
    same(table.loc[0.3, "net_benefit"], (p >= 0.3).mean() * (r["treated"] - 0.3) / 0.7)
    error = (table.loc[0, "upper"] - table.loc[0, "net_benefit"]) / Z
    same(error * (1 - 1 / len(p)) ** 0.5, r["risk"][1])
    late = rc.Surv(time, status, cause=1, entry=time / 2 * (np.arange(len(p)) % 2))
    one_bin = rc.cal_curve(p, late, u=r["u"], smoother="bins", bins=1).curve
    same(one_bin["observed"], r["delayed"])
    if "Harrell_delayed" in r:
        c = rc.assess(p, late, u=r["u"], B=20).table.loc["Harrell's C", "estimate"]
        same(c, r["Harrell_delayed"][0])


@pytest.mark.parametrize("case", [case for case in R if "spline" in R[case]])
def test_austins_curve(case):
    (p, time, status), r = inputs(case), R[case]
    grid = np.clip(r["grid"], p.min(), p.max())
    curve = rc.cal_curve(p, rc.Surv(time, status), u=r["u"], smoother="spline", grid=grid).curve
    same(curve["observed"], r["spline"])


def test_mclernons_figures():
    figures = published.reproduce("mclernon", None)
    assert figures
    assert [figure for figure in figures if not figure.passes] == []
