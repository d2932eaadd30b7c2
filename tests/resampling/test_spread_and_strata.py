"""What resamples are summarised into, and how clusters are dealt into folds."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import rmscal as rc
from tests.support import mk, quiet, same


def test_weighted_instability_equals_a_plain_loop():
    data, stream = mk(120).assign(w=lambda d: 5 - 4 * d["y"]), rc.RRandom(1)
    fit = rc.lrm("y ~ x + z", data, weights="w")
    draws = [data.iloc[stream.sample(120, replace=True)] for _ in range(12)]
    refits = np.array([rc.lrm("y ~ x + z", rows, weights="w").predict(data) for rows in draws])
    own = fit.predict().to_numpy()
    distance = np.average(np.abs(refits - own), axis=1, weights=data["w"])
    crossed = np.average((refits >= 0.3) != (own >= 0.3), axis=1, weights=data["w"])
    result = rc.instability(fit, B=12, seed=1, threshold=0.3)
    same([result.mape, result.reclassified], [distance.mean(), crossed.mean()])
    same(result.monte_carlo_se["mape"], stats.sem(distance))


def test_the_monte_carlo_error_of_632_is_the_spread_over_seeds():
    fit = rc.ols("x ~ z", mk(100))
    runs = [rc.validate(fit, method=".632", B=100, seed=seed) for seed in range(80)]
    spread = np.std([run.table.loc["MSE", "index.corrected"] for run in runs], ddof=1)
    errors = [run.monte_carlo_se["MSE"] for run in runs]
    np.testing.assert_allclose(np.mean(errors), spread, rtol=0.2)


def test_each_fold_has_one_cluster_from_each_tenth_of_the_mean_outcome():
    cluster = np.repeat(np.arange(30), np.random.default_rng(0).integers(1, 9, 30))
    tenths = []

    def record(rows, y):
        tenths.append(sorted(int(left_out) // 3 for left_out in set(range(30)) - set(rows["id"])))
        return lambda new: new["id"] + 9.0

    model = rc.procedure(record, pd.DataFrame({"id": cluster}), cluster + 10.0, cluster=cluster)
    rc.validate(model, B=3, repeats=2, seed=1)
    assert tenths[1:] == [list(range(10))] * 6


def test_inner_folds_share_out_the_clusters_with_many_events():
    """Every cluster has an event, and the first three have nearly nothing else."""
    cluster = np.repeat(np.arange(9), 10)
    x, y = cluster[:, None] * 1.0, np.arange(90) % 10 < np.where(cluster < 3, 9, 1)
    tuner = GridSearchCV(
        LogisticRegression(), {"C": [1]}, cv=3, scoring=lambda model, rows, tested: tested.sum()
    )
    events = rc.procedure(tuner, x, y, cluster=cluster).fitted.cv_results_
    assert [events[f"split{fold}_test_score"][0] for fold in range(3)] == [9 + 1 + 1] * 3


def test_pooled_folds_of_a_learner_that_predicts_the_mean_are_constant_too():
    data = mk(200)
    with quiet():
        result = rc.validate(rc.procedure(DummyRegressor(), data[["z"]], data["x"]), seed=1)
    assert result.table.loc["Slope", "test"] == result.table.loc["Slope", "index.orig"]
    assert result.table.loc["g", "test"] == 0
    assert result.table.loc["R-square", "test"] == pytest.approx(0, abs=1e-9)
