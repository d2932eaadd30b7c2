"""Limits and curves at a horizon against a known truth: `python -m validation.survival_coverage`.

It takes the number of runs, and fails as `validation.coverage` does, or if a curve errs by 0.02.
"""

from __future__ import annotations

import sys
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import optimize, stats

import rmscal as rc
from validation.coverage import LEAST, THRESHOLD, N, _summary, covers
from validation.survival_scenarios import HORIZON, SIX, Scenario, mean_error

POPULATION, LARGEST_ERROR = 200_000, 0.02
_WEAKER = (0.55, 0.55, 0.55)
SCENARIOS = {
    "calibrated": Scenario(),
    "too extreme": Scenario(_WEAKER),
    "dependent": Scenario(_WEAKER, dependence=1.0),
    "fading": Scenario((1.0, 0.2, 0.2)),
    "competing": Scenario(rival=0.15, dependence=0.5),
    "delayed": Scenario(_WEAKER, rival=0.1, design="delayed"),
    "yearly": Scenario(_WEAKER, rival=0.1, design="yearly"),
    "weighted": Scenario(_WEAKER, design="weighted"),
    "clustered": Scenario(_WEAKER, rival=0.1, design="clustered"),
    "2% events": Scenario(base=0.005),
}


def outcome(y: np.ndarray) -> rc.Surv:
    return rc.Surv(y[1], y[2], entry=y[0], cause=1, censored=0)


def population(scenario: Scenario) -> tuple[np.ndarray, np.ndarray]:
    """Rising predictions, and their true risks."""
    x = stats.norm.ppf((np.arange(POPULATION) + 0.5) / POPULATION)
    return scenario.predicted(x), scenario.risk(x)


def concordance(p: np.ndarray, y: np.ndarray) -> float:
    """Among random pairs whose order is seen."""
    entry, time, status = y
    until = np.where(status == 2, np.inf, time)
    right = pairs = 0
    for shift in range(1, 40):
        other = np.roll(np.arange(len(p)), shift)
        later = (until[other] > time) | ((until[other] == time) & (status[other] == 0))
        seen = (status == 1) & (time <= HORIZON) & later & (entry[other] < time)
        right, pairs = right + (seen & (p > p[other])).sum(), pairs + seen.sum()
    return right / pairs


def true_measures(scenario: Scenario) -> dict[str, float]:
    """From each measure's definition, over the whole population."""
    (p, risk), rng = population(scenario), np.random.default_rng(0)
    rate, gap, others, w = risk.mean(), np.abs(risk - p), 1 - risk, np.log(-np.log1p(-p))
    brier, x = np.mean(risk * others + gap**2), rng.normal(size=5 * POPULATION)
    uncensored = np.array([0 * x, *scenario.fates(rng, x, rng.random(len(x)))])
    sampled = scenario.design in ("weighted", "clustered")
    as_seen = (replace(scenario, design="simple") if sampled else scenario).draw(rng, len(x))

    def loss(intercept: float, slope: float = 1) -> float:
        hazard = np.exp(intercept + slope * w)
        return -np.mean(risk * np.log(-np.expm1(-hazard)) - others * hazard)

    line = optimize.minimize(lambda line: loss(*line), [0, 1], tol=1e-10).x
    return {
        "AUC": risk @ (np.cumsum(others) - others / 2) / risk.sum() / others.sum(),
        "Harrell's C": concordance(*as_seen[:2]),
        "Uno's C": concordance(scenario.predicted(x), uncensored),
        "Brier": brier,
        "Scaled Brier": 1 - brier / (rate * (1 - rate)),
        "Log loss": loss(0),
        "Observed/expected": rate / p.mean(),
        "Calibration-in-the-large": optimize.minimize_scalar(loss).x,
        "Intercept": line[0],
        "Slope": line[1],
        "ICI": gap.mean(),
        "E50": np.median(gap),
        "E90": np.quantile(gap, 0.9),
        "Emax": gap[POPULATION // N : -POPULATION // N].max(),
        "ECI": 100 * np.mean(gap**2),
        "Miscalibration": np.mean(gap**2),
        "Discrimination": risk.var(),
        "Uncertainty": rate * (1 - rate),
        f"Observed risk at {THRESHOLD}": np.interp(THRESHOLD, p, risk),
        f"Share across {THRESHOLD}": np.mean((p >= THRESHOLD) != (risk >= THRESHOLD)),
    }


def external(scenario: Scenario, runs: int) -> pd.DataFrame:
    warnings.simplefilter("ignore", rc.RmscalWarning)
    truth, (everyone, risk) = pd.Series(true_measures(scenario)), population(scenario)
    grid = np.quantile(everyone, np.linspace(0.1, 0.9, 9))
    benefit = np.array([np.mean((everyone >= t) * (risk - t) / (1 - t)) for t in grid])
    rows, rng = [], np.random.default_rng(1)
    for run in range(runs):
        p, y, options = scenario.draw(rng, N)
        given, options = (p, outcome(y)), options | {"u": HORIZON}
        result = rc.assess(*given, thresholds=THRESHOLD, B=300, seed=run, **options)
        hits = covers(result.table.loc[truth.index], truth.to_numpy())
        row = dict(zip(truth.index, hits, strict=True))
        curve = rc.decision_curve(*given, thresholds=grid, **options).table
        row["Net benefit band"] = covers(curve, benefit)
        for smoother in ("flexible", "spline", "pseudo", "bins"):
            read = {"strategy": "quantile"} if smoother == "bins" else {"grid": grid}
            try:
                curve = rc.cal_curve(*given, smoother=smoother, **read, **options).curve
            except rc.RmscalError:  # pseudo-values under delayed entry
                continue
            true = np.interp(grid, everyone, risk)
            if smoother == "bins":
                edges = everyone.searchsorted([curve["left"], curve["right"]]).T
                true = np.array([risk[low:high].mean() for low, high in edges])
            row[f"{smoother} band"] = covers(curve, true)
        rows.append(row)
    return _summary(rows)


def curve_errors() -> pd.DataFrame:
    def by(smoother: str):
        def curve(p: np.ndarray, y: np.ndarray) -> np.ndarray:
            drawn = rc.cal_curve(p, outcome(y), u=HORIZON, smoother=smoother, grid=p, band=None)
            return drawn.curve["observed"].to_numpy()

        return {name: mean_error(scenario, curve, 2000, 200) for name, scenario in SIX.items()}

    return pd.DataFrame({smoother: by(smoother) for smoother in ("flexible", "spline", "pseudo")})


def main(runs: int = 2000) -> None:
    jobs = [delayed(external)(scenario, runs) for scenario in SCENARIOS.values()]
    errors, *tables = Parallel(-1)([delayed(curve_errors)(), *jobs])
    by_scenario = dict(zip(SCENARIOS, tables, strict=True))
    shown = pd.DataFrame({name: table["Coverage"] for name, table in by_scenario.items()})
    print(errors.round(3).to_markdown())
    print(shown.loc[tables[0].index].fillna("").to_markdown())
    defaults = pd.concat(by_scenario).drop(["spline band", "pseudo band", "bins band"], level=1)
    if defaults["short"].any():
        sys.exit(f"Under {LEAST:.0%}:\n{defaults.loc[defaults['short'].astype(bool), 'Coverage']}")
    if errors["flexible"].max() >= LARGEST_ERROR:
        sys.exit(f"The default curve errs by {LARGEST_ERROR} or more.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
