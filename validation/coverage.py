"""How often each interval and band covers a known truth: `python -m validation.coverage [RUNS]`.

It fails if one of rmscal's own covers less than 92%, beyond the error of the simulation.
"""

from __future__ import annotations

import contextlib
import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import optimize, special, stats

import rmscal as rc

N, POPULATION, THRESHOLD = 1000, 2_000_000, 0.2
LEAST, STANDARD_ERRORS = 0.92, 3  # some 300 figures are checked at once
SMOOTHERS = ("loess", "lowess", "spline", "isotonic")


@dataclass(frozen=True)
class Scenario:
    """The true logit is `intercept + slope` times the predicted one."""

    intercept: float
    slope: float
    centre: float = -1.0
    design: str = "simple"

    def risk(self, p: np.ndarray | float) -> np.ndarray:
        return special.expit(self.intercept + self.slope * special.logit(p))

    def draw(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray, dict]:
        """Predictions, outcomes, and the options that describe how they were sampled."""
        size = 3 * n if self.design == "weighted" else n
        spread, chance, options = rng.normal(size=size), rng.normal(size=size), {}
        if self.design == "clustered":  # of 10 rows, alike in risk and in luck
            options["cluster"] = family = np.arange(n) // 10
            spread, chance = (
                0.7**0.5 * v + 0.3**0.5 * rng.normal(size=n)[family] for v in (spread, chance)
            )
        p = special.expit(self.centre + spread)
        y = (stats.norm.cdf(chance) < self.risk(p)).astype(int)
        if self.design == "weighted":  # every event, and one in three of the others
            kept = np.flatnonzero((y == 1) | (rng.random(size) < 1 / 3))[:n]
            p, y, options = p[kept], y[kept], {"weights": 3 - 2 * y[kept]}
        return p, y, options

    def population(self) -> tuple[np.ndarray, np.ndarray]:
        p = special.expit(self.centre + stats.norm.ppf((np.arange(POPULATION) + 0.5) / POPULATION))
        return p, self.risk(p)


SCENARIOS = {
    "calibrated": Scenario(0, 1),
    "too extreme": Scenario(0.1, 0.7),
    "12% events": Scenario(-0.3, 1, centre=-2.0),
    "1% events": Scenario(0, 1, centre=-5.0),
    "weighted": Scenario(0.1, 0.7, design="weighted"),
    "clustered": Scenario(0.1, 0.7, design="clustered"),
}


def true_measures(scenario: Scenario) -> dict[str, float]:
    """From each measure's definition, over the whole population."""
    p, risk = scenario.population()
    rate, gap, others = risk.mean(), np.abs(risk - p), 1 - risk
    brier, least = np.mean(risk * others + gap**2), np.mean(risk * others)
    lever = 1 - 2 * p
    z = np.mean((risk - p) * lever) * np.sqrt(N / np.mean(lever**2 * p * (1 - p)))
    return {
        "AUC": risk @ (np.cumsum(others) - others / 2) / risk.sum() / others.sum(),
        "Brier": brier,
        "Scaled Brier": 1 - brier / (rate * (1 - rate)),
        "Log loss": -np.mean(risk * np.log(p) + others * np.log1p(-p)),
        "Observed/expected": rate / p.mean(),
        "Calibration-in-the-large": optimize.brentq(
            lambda a: special.expit(a + special.logit(p)).mean() - rate, -3, 3
        ),
        "Intercept": scenario.intercept,
        "Slope": scenario.slope,
        "ICI": gap.mean(),
        "E50": np.median(gap),
        "E90": np.quantile(gap, 0.9),
        "Emax": gap[POPULATION // N : -POPULATION // N].max(),
        "ECI": 100 * np.mean(gap**2),
        "Spiegelhalter z": z if scenario.design == "simple" else np.nan,
        "Miscalibration": brier - least,
        "Discrimination": rate * (1 - rate) - least,
        "Uncertainty": rate * (1 - rate),
        f"Observed risk at {THRESHOLD}": scenario.risk(THRESHOLD),
        f"Share across {THRESHOLD}": np.mean((p >= THRESHOLD) != (risk >= THRESHOLD)),
    }


def covers(table: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
    lower, upper = table["lower"].to_numpy(), table["upper"].to_numpy()
    unstated = np.isnan(truth) | np.isnan(table.iloc[:, 0].to_numpy())
    return np.where(unstated, np.nan, (lower <= truth + 1e-12) & (truth - 1e-12 <= upper))


def external(scenario: Scenario, runs: int) -> pd.DataFrame:
    truth, (everyone, risk) = pd.Series(true_measures(scenario)), scenario.population()
    grid = np.quantile(everyone, np.linspace(0.1, 0.9, 9))
    benefit = np.array([np.mean((everyone >= t) * (risk - t) / (1 - t)) for t in grid])
    rows, rng = [], np.random.default_rng(1)
    for run in range(runs):
        p, y, options = scenario.draw(rng, N)
        table = rc.assess(p, y, thresholds=THRESHOLD, B=300, seed=run, **options).table
        row = dict(zip(truth.index, covers(table.loc[truth.index], truth.to_numpy()), strict=True))
        row["Net benefit band"] = covers(
            rc.decision_curve(p, y, thresholds=grid, **options).table, benefit
        )
        if scenario.design == "clustered":
            curve = rc.assess(p, y, B=20, seed=run, **options).curve
            curve = curve[curve["predicted"].between(grid[0], grid[-1])]
            row["loess band"] = covers(curve, scenario.risk(curve["predicted"].to_numpy())).mean()
        else:
            for smoother in SMOOTHERS[: 4 if run < runs // 4 else 3]:  # the last is slow
                with contextlib.suppress(rc.RmscalError):  # a spline of a few events has no fit
                    curve = rc.cal_curve(p, y, smoother=smoother, grid=grid, **options).curve
                    row[f"{smoother} band"] = covers(curve, scenario.risk(grid))
            bins = rc.cal_curve(p, y, smoother="bins", strategy="quantile", **options).curve
            edges = everyone.searchsorted([bins["left"], bins["right"]]).T
            row["bins"] = covers(bins, np.array([risk[a:b:50].mean() for a, b in edges]))
        rows.append(row)
    return _summary(rows)


def forecasts(runs: int) -> pd.DataFrame:
    """Normal forecasts whose spread is 0.8 of the true one."""
    rows, rng, levels = [], np.random.default_rng(2), np.arange(1, 20) / 20
    z = 0.8 * stats.norm.ppf(levels)
    inside = 2 * stats.norm.cdf(0.8 * stats.norm.ppf([0.75, 0.9, 0.95, 0.975])) - 1
    pinball = np.mean(stats.norm.pdf(z) + z * (stats.norm.cdf(z) - levels))
    for _ in range(runs):
        mean = rng.normal(size=N)
        result = rc.quantile_calibration(stats.norm(mean, 0.8), mean + rng.normal(size=N))
        *central, loss = covers(result.table, np.append(inside, pinball))
        band = covers(result.curve, stats.norm.cdf(z))
        rows.append(
            {"Reliability band": band, "Interval coverage": np.array(central), "Pinball loss": loss}
        )
    return _summary(rows)


def internal(runs: int) -> pd.DataFrame:
    """rms's limits, against what each fitted model does in 200,000 new subjects."""
    rng, rows = np.random.default_rng(3), []
    slopes, names = np.array([0.8, -0.5, 0.4, 0.2, 0, 0, 0, 0]), list("abcdefgh")
    new = pd.DataFrame(rng.normal(size=(200_000, 8)), columns=names)
    risk = special.expit(new.to_numpy() @ slopes - 1)
    outcomes = rng.random(len(new)) < risk
    for run in range(runs):
        data = pd.DataFrame(rng.normal(size=(N, 8)), columns=names)
        fit = rc.lrm(
            "y ~ .", data.assign(y=rng.random(N) < special.expit(data.to_numpy() @ slopes - 1))
        )
        p, grid = fit.predict(new).to_numpy(), np.quantile(fit.predict(), np.linspace(0.1, 0.9, 9))
        curve = rc.calibrate(fit, B=200, seed=run, predy=grid).curve
        truth = np.array([risk[np.abs(p - at) < 0.005].mean() for at in grid])
        benefit = np.array([np.mean((p >= t) * (risk - t) / (1 - t)) for t in grid])
        row = {
            "Corrected curve": covers(curve, truth),
            "Corrected net benefit": covers(
                rc.decision_curve(fit, thresholds=grid, B=200, seed=run).table, benefit
            ),
        }
        table = rc.validate(fit, B=200, seed=run).table.rename(columns=str.lower)
        actual = rc.val_prob(p, outcomes).stats.rename({"Brier": "B"})[
            ["Dxy", "Intercept", "Slope", "B"]
        ]
        covered = covers(table.loc[actual.index], actual.to_numpy())
        rows.append(
            row
            | {f"Corrected {name}": hit for name, hit in zip(actual.index, covered, strict=True)}
        )
    return _summary(rows)


def _summary(rows: list[dict]) -> pd.DataFrame:
    """Per figure: its coverage (for a band, the mean and range over its points), and any shortfall."""
    summary = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        hits = np.array([row[name] for row in rows if name in row])
        runs = np.isfinite(hits).sum(axis=0)
        if runs.min() < len(rows) / 10:
            continue
        rates = 100 * np.nanmean(hits, axis=0)
        spread = f" ({rates.min():.0f} to {rates.max():.0f})" if rates.ndim else ""
        floor = 100 * (LEAST - STANDARD_ERRORS * np.sqrt(LEAST * (1 - LEAST) / runs))
        summary[name] = f"{rates.mean():.1f}{spread}", bool((rates < floor).any())
    return pd.DataFrame(summary, ["Coverage", "short"]).T


def main(runs: int = 2000) -> None:
    warnings.simplefilter("ignore", rc.RmscalWarning)
    jobs = [delayed(external)(scenario, runs) for scenario in SCENARIOS.values()]
    *tables, quantile, corrected = Parallel(-1)(
        [*jobs, delayed(forecasts)(runs), delayed(internal)(runs // 4)]
    )
    by_scenario = dict(zip(SCENARIOS, tables, strict=True))
    shown = pd.DataFrame({name: table["Coverage"] for name, table in by_scenario.items()})
    print(shown.loc[tables[0].index].fillna("").to_markdown())
    print(pd.concat([quantile, corrected])["Coverage"].to_markdown())
    own = pd.concat(by_scenario | {"forecasts": quantile})
    if own["short"].any():
        sys.exit(f"Under {LEAST:.0%}:\n{own.loc[own['short'].astype(bool), 'Coverage']}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
