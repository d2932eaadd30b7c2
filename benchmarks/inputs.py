"""Simulated inputs of the shapes that users bring."""

from __future__ import annotations

from functools import cache

import numpy as np
import pandas as pd

import rmscal as rc

EXAMPLE = "y > 3 ~ studage + lectage + service + dept"


def example() -> pd.DataFrame:
    data = rc.datasets.insteval()
    return data.iloc[rc.RRandom(124).sample(len(data), 1000)]


@cache
def cohort(rows: int, columns: int, shape: str = "plain") -> pd.DataFrame:
    """Predictors `x1`..., with a binary `y`, an ordinal `grade`, a `score` and a `family`.

    `shape` is "plain", "rare" (3% events), "dummies" (factors of 6 levels) or "tied" (0/1 columns).
    """
    rng = np.random.default_rng([rows, columns])
    if shape == "dummies":
        x = rng.integers(0, 6, (rows, columns // 5))
    else:
        x = (
            rng.integers(0, 2, (rows, columns))
            if shape == "tied"
            else rng.normal(size=(rows, columns))
        )
    signal = (x - x.mean(axis=0)) / x.std(axis=0) @ rng.normal(0, x.shape[1] ** -0.5, x.shape[1])
    latent = signal + rng.logistic(size=rows)
    values = np.array(list("abcdef"))[x] if shape == "dummies" else x.round(6)
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(
        y=(latent > (4 if shape == "rare" else 0.8)).astype(int),
        grade=np.searchsorted([-1.5, -0.5, 0.5, 1.5], latent),
        score=latent.round(6),
        family=rng.integers(0, rows // 4, rows),
    )


def label(rows: int, columns: int, shape: str = "plain") -> str:
    return f"{rows:,} x {columns}" + f", {shape}" * (shape != "plain")


def formula(outcome: str, data: pd.DataFrame) -> str:
    return f"{outcome} ~ {' + '.join(name for name in data if name.startswith('x'))}"


@cache
def predictions(rows: int) -> pd.DataFrame:
    """Risks `p` that are somewhat too extreme, and outcomes `y`."""
    rng = np.random.default_rng(rows)
    logits = rng.normal(-1.2, 1.1, rows)
    y = 0.8 * logits + rng.logistic(size=rows) > 0
    return pd.DataFrame({"p": 1 / (1 + np.exp(-logits)), "y": y.astype(int)})
