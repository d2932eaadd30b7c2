import warnings

import numpy as np
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import rmscal as rc
from tests.models.test_procedure_folds import Spy
from tests.support import mk, quiet, refused, said, same, warned

DATA = mk(300)
X, Y = DATA[["x", "z"]], DATA["y"]


def logistic():
    return make_pipeline(
        StandardScaler(), LogisticRegression(C=1e12, tol=1e-12, solver="newton-cholesky")
    )


@pytest.mark.parametrize("verb", [rc.calibrate, rc.validate, rc.decision_curve, rc.instability])
def test_a_logistic_pipeline_gives_lrms_result(verb):
    method = {} if verb is rc.instability else {"method": "boot"}
    ours = verb(rc.procedure(logistic(), X, Y), B=20, seed=1, **method)
    same(ours.table, verb(rc.lrm("y ~ x + z", DATA), B=20, seed=1).table, 1e-5)


def test_a_regressor_and_a_function_give_the_fits_results():
    linear = rc.validate(rc.procedure(LinearRegression(), DATA, "x"), method=".632", seed=1)
    same(linear.table, rc.validate(rc.ols("x ~ z + y", DATA), method=".632", seed=1).table)
    function = rc.procedure(lambda rows, y: rc.lrm("y ~ x + z", rows.assign(y=y)), DATA, "y")
    options = {"method": "randomization", "B": 5, "seed": 1}
    same(
        rc.calibrate(function, **options).table,
        rc.calibrate(rc.lrm("y ~ x + z", DATA), **options).table,
        1e-8,
    )


def test_the_default_is_repeated_cross_validation_and_says_so():
    holed = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    result = rc.validate(
        rc.procedure(make_pipeline(SimpleImputer(), LogisticRegression()), holed, Y), seed=1
    )
    assert "10-fold cross-validation, repeated 5 times, since the bootstrap flatters" in said(
        result
    )
    same(result.table["index.corrected"], result.replicates["test"].mean())
    assert 0.01 < abs(result.table.loc["Slope", "training"] - 1) < 0.2  # measured: it is penalised


def test_the_event_is_followed_through_the_estimators_labels():
    labels = np.where(Y, "dead", "living")
    same(
        rc.procedure(logistic(), X, labels, event="dead").predict(X),
        rc.lrm("y ~ x + z", DATA).predict(),
        1e-6,
    )


def test_a_random_learner_repeats_and_leaves_the_streams_alone():
    forest, ours, theirs = (
        rc.procedure(RandomForestClassifier(5), X, Y),
        rc.RRandom(1),
        rc.RRandom(1),
    )
    before = np.random.get_state()[1].tolist()  # noqa: NPY002
    first = rc.validate(forest, B=3, repeats=1, seed=ours)
    same(rc.validate(forest, B=3, repeats=1, seed=1).table, first.table, 0)
    rc.validate(rc.lrm("y ~ x", DATA), method="crossvalidation", B=3, seed=theirs)
    assert ours.runif(1) == theirs.runif(1)
    assert np.random.get_state()[1].tolist() == before  # noqa: NPY002


def test_each_resample_gets_its_own_seed_and_a_failure_is_counted():
    seeds = []

    def flaky(rows, y, seed):
        seeds.append(seed)
        if len(seeds) in (3, 5):
            raise ArithmeticError("no luck")
        return logistic().fit(rows, y)

    with warned("2 of 8 resamples were dropped: in 2, ArithmeticError: no luck"):
        result = rc.validate(rc.procedure(flaky, X, Y), method="boot", B=8, seed=1)
    assert len(set(seeds)) == 9
    assert result.table.loc["B", "n"] == 6


@pytest.mark.parametrize("method", ["boot", ".632", "randomization"])
def test_a_memorising_learner_is_refused_unless_cross_validated(method):
    forest = rc.procedure(RandomForestClassifier(10), X, Y)
    with refused("memorises its rows"):
        rc.validate(forest, method=method, B=3, seed=1)
    with warned("memorises its rows"):
        rc.validate(forest, method=method, B=3, seed=1, as_rms=True)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tuner: make_pipeline(StandardScaler(), tuner),
        lambda tuner: CalibratedClassifierCV(tuner, cv=2),
    ],
)
def test_copies_of_a_row_share_an_inner_fold(wrap):
    Spy.overlaps.clear()
    tuner = GridSearchCV(Spy(), {"unused": [0]}, cv=3, scoring="neg_brier_score")
    rc.validate(rc.procedure(wrap(tuner), X, Y), method="boot", B=3, seed=1)
    inner = [overlap for size, overlap in Spy.overlaps if size < len(X)]
    assert len(inner) >= 12
    assert max(inner) == 0


def test_a_tuner_is_not_fooled_by_copies():
    tuner = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": [1, 75]}, scoring="neg_brier_score"
    )
    result = rc.validate(rc.procedure(tuner, X, Y), method="boot", B=5, seed=1)
    assert result.replicates["training", "B"].min() > 0.1  # one neighbour would score 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.procedure(FrozenEstimator(logistic().fit(X, Y)), X, Y), "never refitted"),
        (lambda: rc.procedure(LogisticRegression, X, Y), "must be a scikit-learn estimator"),
        (lambda: rc.procedure(logistic(), X, Y[1:]), "299 values for 300 rows"),
        (lambda: rc.procedure(logistic(), X, np.arange(300) % 3), "two values"),
        (lambda: rc.validate(rc.procedure(LinearSVC(), X, Y)), "CalibratedClassifierCV"),
        (
            lambda: rc.validate(rc.procedure(lambda *_: lambda rows: rows["x"], X, Y)),
            "outside 0 to 1",
        ),
        (lambda: rc.validate(rc.procedure(logistic(), X, Y), bw=True), "does not apply"),
        (lambda: rc.validate(rc.procedure(logistic(), X, Y), B=100), "that many folds"),
        (lambda: rc.validate(logistic()), r"procedure\(estimator"),
    ],
)
def test_bad_procedures(call, message):
    with quiet(), refused(message):
        call()


def test_small_folds_do_not_inflate_the_slope():
    rare = DATA[:170].assign(y=lambda d: d["y"] * (d.index % 4 == 0))
    table = rc.validate(rc.procedure(logistic(), rare, "y"), seed=1).table
    assert 0.3 < table.loc["Slope", "index.corrected"] < 1
    assert table.loc["Slope", "n"] == 5


def test_a_regressor_of_an_event_learns_that_event():
    model = rc.procedure(KNeighborsRegressor(50), X, Y, event=0)
    assert np.corrcoef(model.predict(), 1 - Y)[0, 1] > 0.3


def test_code_that_changes_its_input_does_no_harm():
    model = rc.procedure(
        make_pipeline(StandardScaler(copy=False), LogisticRegression()), 5 + X.to_numpy(), Y
    )
    same(model.predict(), model.predict(), 0)


def test_a_frozen_part_is_refused():
    with refused("frozen"):
        rc.procedure(CalibratedClassifierCV(FrozenEstimator(logistic().fit(X, Y))), X, Y)


def test_warnings_in_resamples_are_counted_and_raised_once():
    def grumbling(X, y):
        if len(y) < 200:
            warnings.warn("slow to converge", stacklevel=1)
            warnings.warn("an option will be renamed", FutureWarning, stacklevel=1)
        return rc.lrm("y ~ x", X.assign(y=y))

    with warned("in 50, UserWarning: slow to converge") as raised:
        result = rc.validate(rc.procedure(grumbling, mk(), "y"), seed=1)
    assert len(raised) == 1
    assert result.failures.warnings == {"UserWarning: slow to converge": 50}
    assert not result.failures
    assert "slow to converge" in said(result)


def test_an_outcome_named_in_another_case_is_no_predictor():
    model = rc.procedure(LogisticRegression(), DATA, "Y")
    assert list(model.fitted.feature_names_in_) == ["x", "z"]
    same(model.predict(DATA.rename(columns=str.upper)), model.predict())
