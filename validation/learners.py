"""A procedure's corrected AUC and Brier against a known truth: `python -m validation.learners [RUNS]`.

Fails if the default method misses the truth by more than `MARGIN` on average.
"""

from __future__ import annotations

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score

import rmscal as rc

N, HELD_OUT, MARGIN = 1000, 100_000, 0.02
LEARNERS = {
    "logistic": LogisticRegression(),
    "random forest": RandomForestClassifier(),
    "gradient boosting": GradientBoostingClassifier(),
}
# as_rms lets the bootstrap run on a learner that memorises, to show why it is otherwise refused.
METHODS = {"default": {}, "bootstrap": {"method": "boot", "B": 20, "as_rms": True}}


def draw(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten predictors: four with linear effects, one curve, one interaction, and noise."""
    x = rng.normal(size=(n, 10))
    logits = x[:, :4] @ [0.8, -0.6, 0.4, 0.3] + 0.4 * x[:, 4] ** 2 + 0.5 * x[:, 0] * x[:, 1] - 1.3
    return x, (rng.random(n) < special.expit(logits)).astype(int)


def errors(learner: str, run: int) -> list[dict]:
    """Each method's estimates less what the model of all 1,000 rows does in new ones."""
    warnings.simplefilter("ignore", rc.RmscalWarning)
    rng = np.random.default_rng(run)
    procedure, (x, y) = rc.procedure(LEARNERS[learner], *draw(rng, N)), draw(rng, HELD_OUT)
    p, rows = procedure.predict(x), []
    for method, options in METHODS.items():
        corrected = rc.validate(procedure, seed=run, **options).table["index.corrected"]
        auc = 0.5 + corrected["Dxy"] / 2 - roc_auc_score(y, p)
        brier = corrected["B"] - brier_score_loss(y, p)
        rows.append({"Learner": learner, "Method": method, "AUC": auc, "Brier": brier})
    return rows


def main(runs: int = 30) -> None:
    jobs = (delayed(errors)(learner, run) for learner in LEARNERS for run in range(runs))
    rows = pd.DataFrame([row for rows in Parallel(-1)(jobs) for row in rows])
    groups = rows.groupby(["Learner", "Method"], sort=False)
    bias = groups.mean()
    shown = bias.map("{:+.4f}".format) + groups.sem().map(" ({:.4f})".format)
    print(shown.reset_index().to_markdown(index=False))
    sys.exit(bool(bias.xs("default", level="Method").abs().max(axis=None) > MARGIN))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
