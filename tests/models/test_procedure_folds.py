"""What a procedure is trained on: outer folds, inner folds, labels and clusters."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import rmscal as rc
from tests.support import mk, refused, said, same

DATA = mk(200)
X, Y = DATA[["x", "z"]], DATA["y"]


def visits(patients=60, seed=0):
    """Each patient has one x, one outcome, and 2 to 6 visits, which lie scattered."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=patients)
    table = pd.DataFrame({"x": x, "id": range(patients), "y": rng.binomial(1, expit(x))})
    table = table.loc[table.index.repeat(rng.integers(2, 7, patients))]
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


VISITS = visits()


@pytest.mark.parametrize("events", [7, 20, 23])
@pytest.mark.parametrize("cluster", [None, np.arange(1000) // 7])
def test_a_model_that_knows_nothing_has_an_auc_of_a_half(events, cluster):
    y = np.random.default_rng(0).permutation(1000) < events
    model = rc.procedure(DummyClassifier(), np.zeros((1000, 1)), y, cluster=cluster)
    assert rc.validate(model, seed=1).table.loc["Dxy", "index.corrected"] == 0


def test_every_fold_trains_on_the_same_numbers_and_few_rows_sit_out():
    trained = []

    def record(rows, y):
        trained.append((y.sum(), len(y) - y.sum()))
        return lambda new: expit(new["x"])

    rc.validate(rc.procedure(record, X, np.arange(200) < 23), seed=1)
    assert trained == [(23, 177)] + [(23 - 3, 177 - 18)] * 50


def test_each_of_a_few_clusters_can_be_a_fold():
    model = rc.procedure(LogisticRegression(), X, Y, cluster=np.arange(200) % 10)
    assert "10-fold cross-validation of 10 clusters, repeated 5 times" in said(
        rc.validate(model, seed=1)
    )


class Spy(ClassifierMixin, BaseEstimator):
    """Records the share of the patients that it is asked about which it was trained on."""

    overlaps = []  # noqa: RUF012

    def __init__(self, unused=0):
        self.unused = unused

    def fit(self, X, y):
        self.seen_, self.classes_ = np.asarray(X)[:, 0], np.unique(y)
        return self

    def predict_proba(self, X):
        self.overlaps.append((len(X), np.isin(np.asarray(X)[:, 0], self.seen_).mean()))
        return np.column_stack([risk := expit(-np.asarray(X)[:, 0]), 1 - risk])


@pytest.mark.parametrize("method", ["boot", "crossvalidation"])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("cv", [3, GroupKFold(3), KFold(3, shuffle=True)])
def test_clusters_reach_inner_folds(cv, nested, method):
    Spy.overlaps.clear()
    tuner = GridSearchCV(Spy(), {"unused": [0]}, cv=cv, scoring="neg_brier_score")
    model = rc.procedure(CalibratedClassifierCV(tuner, cv=2) if nested else tuner, VISITS, "y")
    rc.validate(model, method=method, B=2, seed=1, cluster="id")
    inner = [overlap for size, overlap in Spy.overlaps if size < len(VISITS)]
    assert len(inner) >= 9
    assert max(inner) == 0


def test_a_tuner_with_clusters_is_scikit_learns_with_groups():
    tuner = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 60]}, cv=GroupKFold(4))
    ours = rc.procedure(tuner, VISITS, "y", cluster="id").fitted
    theirs = tuner.fit(VISITS[["x"]], VISITS["y"], groups=VISITS["id"])
    same(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    with refused("GroupKFold, which needs cluster="):
        rc.validate(rc.procedure(tuner, VISITS, "y"))


def test_a_functions_groups_are_the_clusters():
    def check(rows, y, groups):
        assert list(rows) == ["x"]
        assert np.array_equal(pd.factorize(groups)[0], pd.factorize(rows["x"])[0])
        return LogisticRegression().fit(rows, y)

    model = rc.procedure(check, VISITS, "y", cluster="id")
    assert not rc.validate(model, method="boot", B=3, seed=1).failures


def test_a_named_cluster_is_not_fitted_and_is_inherited():
    options = {"B": 3, "repeats": 1, "seed": 1}
    bare = rc.procedure(LogisticRegression(), VISITS[["x"]], VISITS["y"])
    expected = rc.validate(bare, cluster=VISITS["id"], **options).table
    named = rc.validate(rc.procedure(LogisticRegression(), VISITS, "y"), cluster="id", **options)
    same(named.table, expected)
    assert "'id' marks the clusters, and is no predictor" in said(named)
    own = rc.procedure(LogisticRegression(), VISITS, "y", cluster="id")
    same(rc.validate(own, **options).table, expected)
    same(own.predict(VISITS), bare.predict())
    dropper = make_column_transformer(("drop", ["id"]), remainder="passthrough")
    dropping = rc.procedure(make_pipeline(dropper, LogisticRegression()), VISITS, "y")
    same(rc.validate(dropping, cluster="id", **options).table, expected)


@pytest.mark.parametrize("method", ["crossvalidation", "boot"])
def test_patients_as_strata_are_refused(method):
    for model in (rc.procedure(LogisticRegression(), VISITS, "y"), rc.lrm("y ~ x", VISITS)):
        with refused("use cluster= instead"):
            rc.validate(model, method=method, group=np.arange(len(VISITS)) // 4)


@pytest.mark.parametrize("method", ["crossvalidation", "boot"])
def test_precomputed_distances_give_what_the_points_give(method):
    y, distances = Y.mask(Y.index == 5), cdist(X, X)
    with pytest.warns(rc.RmscalWarning, match="y missing: 1"):
        points, pairs = (
            rc.procedure(KNeighborsClassifier(40, metric=metric, algorithm="brute"), x, y)
            for metric, x in (("euclidean", X), ("precomputed", distances))
        )
    same(*(rc.validate(each, method=method, B=4, seed=1).table for each in (points, pairs)))
    same(pairs.predict(distances[:9]), points.predict(X[:9]))


class ZeroOrOne(LogisticRegression):
    """Takes no other labels, like XGBoost."""

    def fit(self, X, y):
        if set(np.unique(y)) != {0, 1}:
            raise ValueError("Invalid classes")
        return super().fit(X, y)


@pytest.mark.parametrize("kind", ["stand-in", "xgboost"])
@pytest.mark.parametrize(("labels", "event"), [(Y + 1, 2), (np.where(Y, "dead", "well"), "dead")])
def test_a_learner_of_0_and_1_takes_any_labels(kind, labels, event):
    learner = ZeroOrOne()
    if kind == "xgboost":
        learner = pytest.importorskip("xgboost").XGBClassifier(n_estimators=3, n_jobs=1)
    ours, plain = rc.procedure(learner, X, labels, event=event), rc.procedure(learner, X, Y)
    same(*(rc.validate(each, B=3, repeats=1, seed=1).table for each in (ours, plain)))
    same(
        rc.assess(ours.predict(), labels, seed=1).table, rc.assess(plain.predict(), Y, seed=1).table
    )


def test_inner_folds_given_as_a_share_or_a_count_survive_the_bootstrap():
    options = {"method": "boot", "B": 3, "seed": 1}
    tuned = TunedThresholdClassifierCV(LogisticRegression(), cv=0.3)
    same(*(rc.validate(rc.procedure(e, X, Y), **options).table for e in (tuned, tuned.estimator)))
    encoded = make_pipeline(TargetEncoder(), LogisticRegression())
    assert not rc.validate(rc.procedure(encoded, X.round(), Y), **options).failures


@pytest.mark.parametrize("smoother", ["lowess", lambda x, y: np.full(len(x), y.mean())])
def test_the_errors_of_a_procedure_leave_nobody_out(smoother):
    def bold_on_new_rows(rows, y):
        return lambda new: expit(np.where(new["x"].isin(rows["x"]), 1, 4) * new["x"])

    model = rc.procedure(bold_on_new_rows, X, Y)
    result = rc.calibrate(model, seed=1, smoother=smoother)
    assert result.n_off_grid == 0
    p = expit(4 * X["x"])
    if callable(smoother):
        same(result.mae, np.abs(p - Y.mean()).mean())
    else:
        same(result.mae, rc.assess(p, Y, smoother="lowess").table.loc["ICI", "estimate"], 2e-3)
