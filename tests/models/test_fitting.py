import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st

import rmscal as rc
from tests.support import mk, refused, said, same, warned

DATA = mk().assign(w=np.arange(200) % 4, grade=lambda d: d["y"] + (d["z"] + np.arange(200) % 3 > 1))
EXPANDED = DATA.loc[DATA.index.repeat(DATA["w"])]
MODELS = [(rc.lrm, "y ~ rcs(x, 4) + z"), (rc.lrm, "grade ~ x + z"), (rc.ols, "x ~ rcs(z, 3) + y")]


@pytest.mark.parametrize(
    ("formula", "data", "message"),
    [
        ("y ~ x", DATA.assign(y=1), "outcome y is constant"),
        ("y ~ x + z", DATA[:3].assign(y=[0, 1, 0]), "Too few rows"),
        ("y ~ x + z + s", DATA.assign(s=DATA["x"] - 2 * DATA["z"]), "collinear: 's'.*'x', 'z'"),
        ("y ~ x + c", DATA.assign(c=3), "'c': constant"),
        ("y ~ x", DATA.assign(x=np.nan), "None of the 200 rows is complete"),
        ("y ~ x", DATA.to_numpy(), "DataFrame"),
    ],
)
def test_bad_data_name_the_cause(formula, data, message):
    with refused(message):
        rc.lrm(formula, data)


@given(st.sampled_from([1e-9, 1e-3, 1e7]), st.sampled_from([0, 170]))
def test_units_change_no_prediction(scale, shift):
    moved, plain = (
        rc.lrm("y ~ x + z", DATA.assign(x=(DATA["x"] + shift) * scale)),
        rc.lrm("y ~ x + z", DATA),
    )
    same(moved.predict(conf_int=0.95), plain.predict(conf_int=0.95))
    same(rc.validate(moved, B=5, seed=1).table, rc.validate(plain, B=5, seed=1).table, 1e-8)


def test_the_event_is_rs_and_can_be_chosen():
    data = DATA.assign(y=np.where(DATA["y"], "dead", "living"))
    living, dead = rc.lrm("y ~ x", data), rc.lrm("y ~ x", data, event="dead")
    assert "The event is y = living." in said(living)
    same(dead.params, -living.params)
    same(rc.lrm("y ~ x", DATA.astype({"y": bool})).params, dead.params)
    with refused("Did you mean 'dead'"):
        rc.lrm("y ~ x", data, event="daed")


def test_risks_know_their_event():
    data = DATA.assign(y=np.where(DATA["y"], "died", "survived"))
    fit = rc.lrm("y ~ x", data, event="died")
    auc = rc.assess(fit.predict(data), data["y"], seed=1).table.loc["AUC", "estimate"]
    same(auc, fit.stats["C"])


def test_predict_keeps_every_row_and_refuses_an_unseen_level():
    fit = rc.lrm("y ~ x + g", DATA.assign(g=["a", "b"] * 100))
    predicted = fit.predict(pd.DataFrame({"x": [0, np.nan, 1], "g": ["a", "b", None]}, [7, 5, 9]))
    assert predicted.isna().to_dict() == {7: False, 5: True, 9: True}
    with refused("'g' has the level 'c'"):
        fit.predict({"x": 0, "g": "c"})


def test_missing_rows_are_counted():
    fit = rc.lrm("y ~ x + z", DATA.assign(x=DATA["x"].mask(DATA.index < 7)))
    assert "7 of 200 rows left out (x missing: 7)" in said(fit)
    assert "left out 7 of 200" in said(rc.validate(fit, B=2, seed=1))


def test_separation_is_named():
    with warned("Separation: 'x'"):
        fit = rc.lrm("y ~ x", {"x": range(1, 21), "y": [0] * 10 + [1] * 10})
    assert round(fit.params["x"], 1) == 26.7
    assert rc.validate(fit, B=20, seed=2).failures.separated == 20


@pytest.mark.parametrize(("fitter", "formula"), MODELS)
@pytest.mark.parametrize("penalty", [0, 3])
def test_frequency_weights_give_the_expanded_result(fitter, formula, penalty):
    fit, expanded = (
        fitter(formula, DATA, freq_weights="w", penalty=penalty),
        fitter(formula, EXPANDED, penalty=penalty),
    )
    same(fit.cov_params(), expanded.cov_params())
    same(fit.effects().table, expanded.effects().table)
    for verb in (rc.validate, rc.calibrate):
        for method in ("boot", ".632", "crossvalidation", "randomization"):
            same(
                verb(fit, B=5, method=method, seed=2).table,
                verb(expanded, B=5, method=method, seed=2).table,
                1e-8,
            )
    assert "Frequency weights" in said(fit)


@pytest.mark.parametrize(("fitter", "formula"), MODELS)
def test_the_scale_of_sampling_weights_changes_nothing(fitter, formula):
    one, other = (fitter(formula, DATA, weights=(DATA["w"] + 1) * scale) for scale in (1, 1000))
    same(one.bse, other.bse)
    for verb in (rc.validate, rc.calibrate):
        same(verb(one, B=5, seed=2).table, verb(other, B=5, seed=2).table)
    assert "Sampling weights" in said(one)


@pytest.mark.filterwarnings("ignore:cov_type not fully supported")
def test_sampling_weights_have_sandwich_errors_and_reach_the_curve():
    weights = np.where(DATA["y"] == 1, 1, 5)
    fit = rc.lrm("y ~ x + z", DATA, weights=weights)
    glm = smf.glm("y ~ x + z", DATA, family=sm.families.Binomial(), var_weights=weights).fit(
        cov_type="HC0"
    )
    same([fit.params, fit.bse], [glm.params, glm.bse], 1e-7)
    repeated = rc.lrm("y ~ x + z", DATA, freq_weights=weights)
    curves = [
        rc.calibrate(each, B=2, seed=2, predy=[0.2, 0.4]).curve["apparent"]
        for each in (fit, repeated)
    ]
    same(*curves, 0.01)


def test_an_offset_is_used_everywhere():
    fit = rc.lrm("y ~ x + offset(z)", DATA)
    glm = smf.glm("y ~ x", DATA, family=sm.families.Binomial(), offset=DATA["z"]).fit()
    same(fit.predict(DATA), glm.fittedvalues)
    assert round(fit.stats["C"], 3) == 0.770
    rows = rc.RRandom(2).sample(200, replace=True)
    brier = np.mean((rc.lrm("y ~ x + offset(z)", DATA.iloc[rows]).predict(DATA) - DATA["y"]) ** 2)
    same(rc.validate(fit, B=1, seed=2).table.loc["B", "test"], brier)


def test_results_is_the_statsmodels_fit():
    for fit in (rc.lrm("y ~ x * z", DATA), rc.ols("x ~ z + y", DATA)):
        same([fit.results.params, fit.results.bse], [fit.params, fit.bse])
    assert rc.lrm("y ~ x", DATA, penalty=1).results is None
    assert rc.lrm("grade ~ x", DATA).results is None


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (lambda: smf.logit("y ~ x + z", DATA).fit(disp=0), lambda: rc.lrm("y ~ x + z", DATA)),
        (
            lambda: sm.Logit(DATA["y"], sm.add_constant(DATA[["x"]]), offset=DATA["z"]).fit(disp=0),
            lambda: rc.lrm("y ~ x + offset(z)", DATA),
        ),
        (
            lambda: smf.glm(
                "y ~ x", DATA, family=sm.families.Binomial(), freq_weights=DATA["w"]
            ).fit(),
            lambda: rc.lrm("y ~ x", EXPANDED),
        ),
        (
            lambda: smf.glm(
                "b ~ x", DATA.assign(b=DATA["y"] == 1), family=sm.families.Binomial()
            ).fit(),
            lambda: rc.lrm("y ~ x", DATA, event=0),
        ),
        (lambda: smf.ols("x ~ z", DATA).fit(), lambda: rc.ols("x ~ z", DATA)),
    ],
)
def test_a_statsmodels_result_is_resampled_as_what_it_is(theirs, ours):
    same(rc.calibrate(theirs(), B=10, seed=1).table, rc.calibrate(ours(), B=10, seed=1).table, 1e-8)


def _without_data():
    result = smf.logit("y ~ x", DATA).fit(disp=0)
    result.remove_data()
    return result


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (lambda: smf.probit("y ~ x", DATA).fit(disp=0), "Probit"),
        (
            lambda: smf.glm(
                "y ~ x", DATA, family=sm.families.Binomial(sm.families.links.CLogLog())
            ).fit(),
            "CLogLog",
        ),
        (lambda: smf.logit("y ~ x + z", DATA).fit_regularized(alpha=5, disp=0), "regularised"),
        (lambda: smf.logit("f ~ x", DATA.assign(f=DATA["y"] / 2)).fit(disp=0), "fractional"),
        (lambda: smf.logit("y ~ x - 1", DATA).fit(disp=0), "no intercept"),
        (_without_data, "remove_data"),
    ],
)
def test_other_statsmodels_results_are_refused_by_name(theirs, message):
    with refused(message):
        rc.calibrate(theirs())


def test_lrtest_refuses_models_that_cannot_be_compared():
    with refused("not nested"):
        rc.lrtest(rc.lrm("y ~ x", DATA), rc.lrm("y ~ z + w", DATA))
    with refused("same outcome and rows"):
        rc.lrtest(rc.lrm("y ~ x", DATA), rc.lrm("y ~ x + z", DATA[1:]))


def test_frequency_weights_hold_with_groups_incomplete_rows_and_instability():
    holed = DATA.assign(z=DATA["z"].mask(DATA.index < 30))
    fits = (
        rc.lrm("y ~ x + z", holed, freq_weights="w"),
        rc.lrm("y ~ x + z", holed.loc[EXPANDED.index]),
    )
    same(*(rc.validate(fit, method="randomization", group="w", B=5, seed=1).table for fit in fits))
    same(*(fit.effects().table for fit in fits))
    same(*(rc.instability(fit, B=5, seed=1).fifths for fit in fits))


def test_a_weighted_linear_model_has_wald_tests_and_no_sums_of_squares():
    fit = rc.ols("x ~ z", DATA, weights="w")
    same(fit.anova().table.loc["z", "Chi-Square"], (fit.params / fit.bse)["z"] ** 2)


def test_pentrace_says_when_the_best_penalty_is_the_largest_tried():
    fit = rc.lrm("y ~ rcs(x, 5) + rcs(z, 5)", mk())
    assert "largest tried" in said(rc.pentrace(fit, [0.01, 0.02]))
    assert "largest tried" not in said(rc.pentrace(fit, [1, 1000]))
    assert "largest tried" not in said(
        rc.pentrace(rc.ols("age ~ meno", rc.datasets.gbsg()), [1, 5])
    )


def test_knots_and_residuals():
    data = mk()
    fit = rc.lrm("y ~ rcs(x, 3) + lsp(z, 0)", data)
    same(fit.knots["x"], data["x"].quantile([0.1, 0.5, 0.9]))
    assert fit.knots["z"] == [0]
    same(fit.resid, fit.results.resid_response)


def test_an_odds_ratio_curve_passes_through_the_effect():
    data = mk()
    fit, median = rc.lrm("y ~ rcs(x, 3) + z", data), data["x"].median()
    curve = fit.partial_effect("x", [median, 1], ref_zero=True).table
    same(curve.iloc[0], [1, 1, 1])
    same(curve.iloc[1], fit.effects({"x": (median, 1)}).table.iloc[1, [3, 5, 6]])
    assert fit.partial_effect("x", ref_zero=True).plot().get_yscale() == "log"
    assert fit.partial_effect("x", conf_int=None).plot().get_ylabel() == "Probability of y = 1"


def test_the_forest_plot_shows_the_settings():
    data = mk().assign(g=["a", "b"] * 100)
    ax = rc.lrm("y ~ x * g + z", data).effects({"x": (0, 0.5, 1), "g": "b"}).plot()
    assert ax.get_title("left") == "Adjusted to x=0.5 g=b"
    assert not rc.lrm("y ~ x + g", data).effects().plot().get_title("left")


def test_the_anova_plot_has_a_dot_per_term():
    ax = rc.ols("x ~ rcs(z, 3) * y", mk()).anova().plot()
    assert sorted(label.get_text() for label in ax.get_yticklabels()) == ["y", "z", "z * y"]


def test_a_model_of_many_levels_prints_within_a_page():
    data = mk(400)
    printed = str(rc.lrm("level ~ z", data.assign(level=data["x"].rank() // 10)))
    assert max(map(len, printed.splitlines())) < 100
    assert "40 intercepts" in printed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.anova("w"), "no predictor 'w'"),
        (lambda fit: fit.anova(test="F"), "test must be"),
        (lambda fit: fit.predict(conf_int=0.9, conf_type="individual"), "needs an ols fit"),
        (lambda fit: fit.predict(type="mean", conf_int=0.9), "do not apply"),
        (lambda fit: fit.partial_effect(["x", "z"]), "goes in by="),
        (lambda fit: rc.validate(fit, subset="x"), "true or false"),
        (lambda fit: rc.validate(fit, subset="y == 1"), "no two outcomes differ"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(call, message):
    with refused(message):
        call(rc.lrm("y ~ x + z", mk()))
