import numpy as np
import pytest
from scipy import special
from sklearn.ensemble import RandomForestClassifier
from sklearn.isotonic import IsotonicRegression

import rmscal as rc
from tests.support import mk, real, refused, risks, said, same

P, Y = risks(intercept=0.5, slope=0.6)
OLD, NEW = real("gbsg")[::2], real("gbsg")[1::2]


def test_platt_scaling_leaves_calibrated_small_risks_alone():
    rng = np.random.default_rng(0)
    p = rng.choice([0.001, 0.01, 0.2], 200_000)
    repaired = rc.recalibrate(p, rng.random(len(p)) < p, B=2, seed=1).predict([0.001, 0.01, 0.2])
    np.testing.assert_allclose(repaired, [0.001, 0.01, 0.2], rtol=0.15)


def test_each_method_is_the_fit_that_it_names():
    same(rc.recalibrate(P, Y, seed=1).params, rc.val_prob(P, Y).stats[["Intercept", "Slope"]])
    same(rc.recalibrate(P, Y, method="intercept", seed=1).predict(P).mean(), Y.mean())
    grid = np.array([0, 0.3, 0.61, 1])
    expected = IsotonicRegression(out_of_bounds="clip").fit(P, Y).predict(grid)
    same(rc.recalibrate(P, Y, method="isotonic", seed=1).predict(grid), expected)


def test_raw_scores_must_be_declared():
    scores = 3 * special.logit(P) + 1
    with refused("probabilities"):
        rc.recalibrate(scores, Y)
    same(
        rc.recalibrate(scores, Y, scores=True, seed=1).predict(scores),
        rc.recalibrate(P, Y, seed=1).predict(P),
    )


def test_the_comparison_is_cross_fitted():
    order, crossed = np.argsort(Y, kind="stable")[rc.RRandom(1).sample(1000)], np.empty(1000)
    for fold in order[np.argsort(Y[order], kind="stable")].reshape(-1, 10).T:  # events dealt evenly
        others = np.delete(np.arange(1000), fold)
        crossed[fold] = (
            IsotonicRegression(out_of_bounds="clip").fit(P[others], Y[others]).predict(P[fold])
        )
    result = rc.recalibrate(P, Y, method="isotonic", seed=1)
    same(
        result.table.loc["Brier", (slice(None), "estimate")],
        [np.mean((p - Y) ** 2) for p in (P, crossed)],
    )
    assert "cross-fitted" in said(result)


def test_a_procedure_is_recalibrated_out_of_fold():
    noise = mk(400).assign(y=[0, 1] * 200)
    result = rc.recalibrate(rc.procedure(RandomForestClassifier(20), noise, "y"), seed=1)
    assert abs(result.params["Slope"]) < 0.3  # on its own rows the forest is all but perfect
    assert "out of fold" in said(result)


def test_a_change_of_prevalence_undoes_class_weights():
    data = mk(20_000).query("y == 0 or index % 5 == 0")
    rate = data["y"].mean()
    balanced = rc.lrm("y ~ x + z", data, weights=np.where(data["y"], 1 - rate, rate))
    model = rc.recalibrate(balanced, prevalence=(0.5, rate))
    same(model.params, rc.lrm("y ~ x + z", data).params, 0.03)
    same(model.predict(data), rc.recalibrate(prevalence=(0.5, rate)).predict(balanced.predict()))


@pytest.mark.parametrize(
    "formula",
    ["status ~ rcs(age, 3) + sqrt(nodes) + offset(-hormon / 3)", "grade ~ age + log(pgr + 1)"],
)
def test_an_updated_model_is_calibrated_to_the_new_data(formula, tmp_path):
    rc.recalibrate(rc.lrm(formula, OLD), data=NEW).save(tmp_path / "new.json")
    model = rc.load(tmp_path / "new.json")
    again = rc.lrm("y ~ lp", {"y": model.outcomes(NEW), "lp": model.predict(NEW, "lp")}).params
    same(again.iloc[[0, -1]], [0, 1], 1e-8)
    assert "Updated: 343 new rows" in said(model)


def test_shrinking_uses_the_bootstrap_slope():
    fit = rc.lrm("status ~ rcs(age, 4) + nodes + size", OLD)
    shrunk, slope = (
        rc.recalibrate(fit, method="shrink", B=50, seed=1),
        rc.validate(fit, B=50, seed=1).table.loc["Slope", "index.corrected"],
    )
    same(shrunk.params[1:], slope * fit.params[1:])
    same(shrunk.predict(OLD).mean(), OLD["status"].mean())


@pytest.mark.parametrize("method", ["logistic", "intercept", "isotonic"])
def test_a_recalibration_is_saved_whole(method, tmp_path):
    result, p = rc.recalibrate(P, Y, method=method, seed=1), [0, 0.2, np.nan, 1]
    result.save(tmp_path / "repair.json")
    assert rc.load(tmp_path / "repair.json").predict(p).equals(result.predict(p))
    assert result.predict(p).isna().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.recalibrate(P), "predictions and outcomes"),
        (lambda: rc.recalibrate(P, Y, prevalence=(0.5, 0.1)), "does not apply"),
        (lambda: rc.recalibrate(prevalence=0.1), "two event rates"),
        (lambda: rc.recalibrate(P, Y, method="shrink"), "needs a fit"),
        (lambda: rc.recalibrate(P, P > 0.5), "separate"),
        (lambda: rc.recalibrate(rc.lrm("y ~ x", mk())), "its own rows already"),
        (
            lambda: rc.recalibrate(rc.lrm("y ~ x", mk()), data=mk(), method="isotonic"),
            "must be one of",
        ),
    ],
)
def test_bad_calls(call, message):
    with refused(message):
        call()


@pytest.mark.parametrize(
    ("method", "unchanged"), [("intercept", ["AUC", "Slope"]), ("logistic", ["AUC"])]
)
def test_the_comparison_shows_no_change_that_the_correction_cannot_make(method, unchanged):
    p, y = risks(300, intercept=0.5)
    result = rc.recalibrate(p, y, method=method, seed=1)
    same(
        result.table["after"].loc[unchanged],
        rc.assess(result.predict(p), y, seed=1).table.loc[unchanged],
        1e-7,
    )
