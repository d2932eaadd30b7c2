"""Small data sets with rare, strong predictors, against a live R's `glm`.

`python -m validation.rare_predictors [COUNT] [SEED]`
"""

from __future__ import annotations

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import rmscal as rc
from validation.compare import from_r
from validation.tolerances import TOLERANCES

FORMULA = "y ~ a + b + x"


def rare_data(rng: np.random.Generator) -> pd.DataFrame:
    """A low risk, two rare flags that raise it steeply, and a skewed measurement."""
    n = int(rng.choice([60, 120, 250, 500, 1000]))
    a, b = (rng.permutation(n) < rng.integers(4, 15) for _ in range(2))
    x = rng.lognormal(0, rng.choice([0.5, 1.5]), n)
    logits = rng.uniform(-4.5, -2.5) + rng.uniform(3, 6) * a + rng.uniform(2, 5) * b + 0.1 * x
    return pd.DataFrame({"a": a * 1, "b": b * 1, "x": x, "y": rng.binomial(1, expit(logits))})


def main(count: int = 300, seed: int = 1) -> bool:
    """Whether rmscal equals `glm` on the first `count` data sets where that finds a maximum."""
    rng = np.random.default_rng(seed)
    sets = {str(number): rare_data(rng) for number in range(3 * count)}
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(sets, names=["set", "row"]).to_csv(stacked := Path(folder) / "sets.csv")
        theirs = from_r("glm.R", stacked, FORMULA)
    verdicts = Counter()
    for name, glm in list(theirs.items())[:count]:
        expected = np.array(glm["coefficients"] + glm["errors"])
        try:
            fit = rc.lrm(FORMULA, sets[name])
        except rc.RmscalError as error:
            verdicts["refused"] += 1
            print(name, error)
            continue
        gap = np.abs([*fit.params, *fit.bse] - expected) / np.maximum(np.abs(expected), 1)
        verdicts["equal" if gap.max() <= TOLERANCES["converged"][0] else "differs"] += 1
        verdicts["of which rms fails on"] += glm["rms_fails"]
    print(dict(verdicts))
    return verdicts["equal"] == count


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:3])))
