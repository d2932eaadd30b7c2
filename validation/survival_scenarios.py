"""Censored outcomes whose true risk by the horizon is known at every prediction."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

HORIZON = 3.0
_CHANGES = np.array([0, 1.5, HORIZON, np.inf])  # each subject's hazards are level between these


@dataclass(frozen=True)
class Scenario:
    """One normal predictor x, from which the model predicts a hazard of `base` exp(0.8 x).

    Attributes:
        effects: The true log hazard ratio of x before time 1.5, from then to the horizon, and after.
        bend: Its coefficient of x squared.
        dependence: The log hazard ratio of x for dropping out. The study also ends at a random time.
        rival: The hazard of a competing event, which rises with x too.
        design: "simple", "weighted", "clustered", "delayed" (entry) or "yearly" (tied times).
    """

    effects: tuple[float, float, float] = (0.8, 0.8, 0.8)
    bend: float = 0.0
    dependence: float = 0.0
    rival: float = 0.0
    base: float = 0.15
    design: str = "simple"

    def predicted(self, x: np.ndarray) -> np.ndarray:
        return -np.expm1(-self.base * HORIZON * np.exp(0.8 * x))

    def predictor(self, p: np.ndarray) -> np.ndarray:
        return np.log(-np.log1p(-p) / self.base / HORIZON) / 0.8

    def risk(self, x: np.ndarray) -> np.ndarray:
        own, total = self._hazards(x)
        stays = np.exp(-1.5 * total[:2])
        within = own[:2] / total[:2] * (1 - stays)
        return within[0] + stays[0] * within[1]

    def fates(self, rng: np.random.Generator, x: np.ndarray, luck: np.ndarray) -> tuple:
        """Uncensored times and causes, from uniform `luck`."""
        (own, total), left = self._hazards(x), -np.log(luck)
        spent = np.cumsum(np.vstack([0 * x, 1.5 * total[:2]]), axis=0)
        at = ((left > spent[1:]).sum(axis=0), np.arange(len(x)))
        time = _CHANGES[at[0]] + (left - spent[at]) / total[at]
        cause = np.where(rng.random(len(x)) < own[at] / total[at], 1, 2)
        return (np.ceil(time) if self.design == "yearly" else time), cause

    def draw(self, rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray, dict]:
        """Predictions, (3, n) entry, time and status, and the options that tell how they were drawn."""
        size, options = (4 * n if self.design in ("weighted", "delayed") else n), {}
        x, luck = rng.normal(size=(2, size))
        if self.design == "clustered":  # of 10 rows, alike in risk and in luck
            options["cluster"] = family = np.arange(n) // 10
            x, luck = (0.7**0.5 * v + 0.3**0.5 * rng.normal(size=n)[family] for v in (x, luck))
        time, cause = self.fates(rng, x, stats.norm.cdf(luck))
        dropout = rng.exponential(size=size) / (0.12 * np.exp(self.dependence * x))
        entry = np.maximum(rng.uniform(-1, 2.5, size), 0) if self.design == "delayed" else 0 * x
        end = np.minimum(entry + dropout, rng.uniform(1, 10, size))
        end = np.ceil(end) if self.design == "yearly" else end
        y = np.array([entry, np.minimum(time, end), cause * (time <= end)])
        kept: slice | np.ndarray = slice(None)
        if self.design == "delayed":
            kept = np.flatnonzero(y[0] < y[1])[:n]
        if self.design == "weighted":  # every event, and one in three of the others
            kept = np.flatnonzero((y[2] == 1) | (rng.random(size) < 1 / 3))[:n]
            options["weights"] = np.where(y[2, kept] == 1, 1.0, 3.0)
        return self.predicted(x[kept]), y[:, kept], options

    def _hazards(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self.base * np.exp(np.multiply.outer(self.effects, x) + self.bend * x * x)
        return own, own + self.rival * np.exp(0.4 * x)


SIX = {
    "proportional hazards": Scenario(),
    "curved miscalibration": Scenario(bend=0.15),
    "effect ends at u": Scenario((0.8, 0.8, 0)),
    "effect ends before u": Scenario((1.2, 0, 0)),
    "crossing hazards": Scenario((1.2, -0.6, -0.6)),
    "censoring depends on risk": Scenario(dependence=1.0),
}


def mean_error(scenario: Scenario, curve: Callable, n: int, runs: int) -> float:
    """Of `curve(p, y)`, the observed risk at each p, from the true risk."""
    errors = []
    for run in range(runs):
        p, y, _ = scenario.draw(np.random.default_rng(run), n)
        errors.append(np.abs(curve(p, y) - scenario.risk(scenario.predictor(p))).mean())
    return float(np.mean(errors))
