import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import rmscal as rc
from tests.support import refused, said, same, warned

DATA = rc.datasets.gbsg()[:400]
X, Y, U = DATA[["age", "nodes", "size"]], rc.Surv(DATA["rfstime"], DATA["status"]), 1000
RECORDS = np.rec.fromarrays([DATA["status"] == 1, DATA["rfstime"]], names="dead,days")


def exponential(X, y):
    """A constant hazard in each of two groups."""
    many = X["nodes"].to_numpy() > 3
    rates = np.bincount(many, y.codes == 1) / np.bincount(many, y.time - y.entry.clip(0))
    return lambda new, u: -np.expm1(-u * rates[(new["nodes"].to_numpy() > 3) * 1])


def sksurv(module):
    return pytest.importorskip(f"sksurv.{module}")


def test_a_function_is_refitted_in_each_resample():
    model, stream, gaps = rc.procedure(exponential, X, Y), rc.RRandom(1), []
    same(model.predict(u=U), exponential(X, Y)(X, U))
    for _ in range(10):
        rows = stream.sample(400, replace=True)
        gaps.append(np.abs(exponential(X.iloc[rows], Y[rows])(X, U) - model.predict(u=U)))
    same(rc.instability(model, u=U, B=10, seed=1).mape, np.mean(gaps))


@pytest.mark.parametrize("verb", [rc.validate, rc.calibrate, rc.decision_curve])
def test_the_verbs_cross_validate_at_a_horizon(verb):
    model = rc.procedure(exponential, X, Y)
    assert "cross-validation" in said(verb(model, u=U, repeats=1, seed=1))
    with refused("needs a horizon"):
        verb(model)
    with refused("past the end of follow-up"):
        verb(model, u=1e5)


def test_scikit_survival_gives_its_own_survival_at_the_horizon():
    pipeline = make_pipeline(StandardScaler(), sksurv("linear_model").CoxPHSurvivalAnalysis())
    model = rc.procedure(pipeline, X, RECORDS)
    curves = pipeline.fit(X, RECORDS).predict_survival_function(X)
    same(model.predict(X, u=U), [1 - curve(U) for curve in curves])


def test_lifelines_gives_its_own_survival_with_strata_and_delayed_entry():
    lifelines, entry = pytest.importorskip("lifelines"), DATA["rfstime"] * (DATA.index % 2) / 2
    x = X.assign(meno=DATA["meno"])
    y = rc.Surv(DATA["rfstime"], DATA["status"], entry=entry)
    ours = rc.procedure(lifelines.CoxPHFitter(strata="meno"), x, y).predict(x[::-1], u=U)
    rows = x.assign(t=DATA["rfstime"], e=DATA["status"], entry=entry)
    fitted = lifelines.CoxPHFitter(strata="meno").fit(rows, "t", "e", entry_col="entry")
    same(ours, 1 - fitted.predict_survival_function(x, [U]).iloc[0][ours.index])


def test_both_libraries_validate_a_cox_model_alike():
    cox = sksurv("linear_model").CoxPHSurvivalAnalysis(ties="efron")
    tables = [
        rc.validate(rc.procedure(learner, X, Y), u=U, method="boot", B=5, seed=1).table
        for learner in (cox, pytest.importorskip("lifelines").CoxPHFitter())
    ]
    same(*(table.loc[["Dxy", "AUC", "Brier"], "index.corrected"] for table in tables), 1e-3)


def test_a_survival_forest_on_noise_is_not_flattered():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)))
    model = rc.procedure(sksurv("ensemble").RandomSurvivalForest(10), noise, Y)
    auc = rc.validate(model, u=U, B=5, repeats=1, seed=1).table.loc["AUC"]
    assert auc["index.orig"] > 0.85
    assert abs(auc["index.corrected"] - 0.5) < 0.08
    with refused("memorises"):
        rc.validate(model, u=U, method="boot", B=5, seed=1)


def test_a_search_keeps_clusters_whole():
    cox = sksurv("linear_model").CoxPHSurvivalAnalysis()
    search = GridSearchCV(cox, {"alpha": [0.1, 1e4]}, cv=3)
    model = rc.procedure(search, X, Y, cluster=np.arange(400) // 4)
    for train, test in model.fitted.cv.split(X, model.fitted.cv.expected[0].y):
        assert not {*train // 4} & {*test // 4}
    assert model.predict(u=U).between(0, 1).all()


def test_what_would_mislead_is_refused():
    with refused("no survival function"):
        rc.procedure(RandomForestClassifier(), X, Y)
    with refused(r"function of \(X, u\)"):
        rc.procedure(lambda X, y: lambda new: np.full(len(new), 0.5), X, Y).predict(u=U)
    with refused("index differs"):
        rc.procedure(exponential, X[::-1], Y)
    cox = sksurv("linear_model").CoxPHSurvivalAnalysis()
    rivals = rc.Surv(DATA["rfstime"], DATA["status"] * (1 + DATA["meno"]), cause=1)
    with refused("no competing events"):
        rc.procedure(cox, X, rivals).predict(u=U)
    with refused("delayed entry"):
        rc.procedure(cox, X, rc.Surv(Y.time, Y.codes, entry=Y.time / 2)).predict(u=U)


def test_incomplete_outcomes_are_counted():
    with warned(r"1 of 400 rows left out \(y missing: 1\)"):
        model = rc.procedure(exponential, X, rc.Surv([np.nan, *Y.time[1:]], Y.codes))
    assert len(model.y) == len(model.predict(u=U)) == 399
