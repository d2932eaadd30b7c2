"""`cph`: against equivalent data, known truths and peers. R's own figures are in test_parity.py."""

import pickle

import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

import rmscal as rc
from tests.cox_support import BASE, cohort, split

D = cohort()
NEW = {"x": [-1.0, 0.5], "z": [0.0, 1.0], "s": ["a", "b"]}


def test_risks_are_near_the_truth_and_limits_cover_it():
    truth, covered = 1 - np.exp(-2 * np.exp([-1, 1.5]) / 5), []
    for seed in range(100):
        risks = rc.cph(BASE, cohort(300, seed)).predict(NEW, u=2, conf_int=0.9)
        covered.append((risks.lower < truth) & (truth < risks.upper))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.05)
    risks = rc.cph("Surv(t, k) ~ x + z", cohort(8000), cause=2).predict(NEW, u=2)
    assert risks.to_numpy() == pytest.approx(truth / 2, abs=0.02)


def test_frequency_weights_are_repeated_rows():
    data = D.assign(t=np.ceil(D.t), w=np.arange(200) % 3 + 1)
    fit = rc.cph(f"{BASE} + strat(s)", data, freq_weights="w")
    repeated = rc.cph(f"{BASE} + strat(s)", data.loc[data.index.repeat(data.w)])
    for read in (
        lambda f: f.stats,
        lambda f: f.predict(NEW, u=3, conf_int=0.95),
        lambda f: f.predict(NEW, "lp"),
        lambda f: f.proportional_hazards("rank").table,
    ):
        assert read(fit).to_numpy() == pytest.approx(read(repeated).to_numpy())


def test_sampling_weights_have_no_scale_and_sandwich_errors():
    weights = np.where(D.e == 1, 1, 5)
    fit, scaled = (rc.cph(BASE, D, weights=weights * k) for k in (1, 1000))
    assert fit.params.to_numpy() == pytest.approx(
        rc.cph(BASE, D, freq_weights=weights, eps=1e-9).params, abs=1e-3
    )
    assert fit.stats.to_numpy() == pytest.approx(scaled.stats.to_numpy(), nan_ok=True)
    assert np.isnan(fit.stats["Score"])
    left_out = [rc.cph(BASE, D.drop(i), weights=np.delete(weights, i)).params for i in range(200)]
    assert fit.bse.to_numpy() == pytest.approx(np.std(left_out, axis=0) * 199**0.5, rel=0.1)


def test_clusters_give_the_sandwich_and_copies_add_nothing():
    twice = pd.concat([D, D]).rename_axis("who").reset_index()
    fit = rc.cph(BASE, twice, ties="breslow", cluster="who", eps=1e-12)
    single = rc.cph(BASE, D, ties="breslow", cluster=range(200), eps=1e-12)
    assert fit.bse.to_numpy() == pytest.approx(single.bse, rel=0.002)
    for read in (
        lambda f: f.predict(NEW, u=3, conf_int=0.95),
        lambda f: f.proportional_hazards().table,
    ):
        assert read(fit).to_numpy() == pytest.approx(read(single).to_numpy(), rel=0.002)


def test_few_clusters_give_about_the_jackknife():
    data = cohort(600).assign(site=np.arange(600) % 10)
    left_out = [rc.cph(BASE, data[data.site != site], eps=1e-9).params for site in range(10)]
    jackknife = np.std(left_out, axis=0) * 3
    assert rc.cph(BASE, data, cluster="site").bse.to_numpy() == pytest.approx(jackknife, rel=0.06)


def test_entry_strata_and_offset_equal_statsmodels():
    data = D.assign(a=D.t * (D.index % 2) / 2)
    fit = rc.cph("Surv(a, t, e) ~ x + offset(z) + strat(s)", data, eps=1e-12)
    peer = PHReg(data.t, data[["x"]], data.e, data.a, data.s, data.z.to_numpy(), "efron").fit()
    assert [fit.params["x"], fit.bse["x"]] == pytest.approx([peer.params[0], peer.bse[0]])


def test_an_offset_moves_the_risk_whatever_its_level():
    risks = [rc.cph(f"Surv(t, e) ~ x + offset(z + {k})", D).predict(NEW, u=3) for k in (0, 900)]
    assert risks[0].to_numpy() == pytest.approx(risks[1])
    hazard = -np.log(
        rc.cph("Surv(t, e) ~ x + offset(z)", D).predict({"x": 0, "z": [0, 2]}, "survival", u=3)
    )
    assert hazard[1] / hazard[0] == pytest.approx(np.exp(2))


def test_a_penalty_shrinks_to_the_penalised_maximum():
    fit, peer = rc.cph(BASE, D, penalty=20, eps=1e-12), PHReg(D.t, D[["x", "z"]], D.e, ties="efron")
    pull = 20 * D[["x", "z"]].var() * fit.params
    assert peer.score(fit.params.to_numpy()) == pytest.approx(pull, abs=1e-5)
    assert rc.pentrace(fit, [20]).table["df"].tolist() == pytest.approx([2, fit.stats["d.f."]])


def test_likelihood_ratio_tests():
    small, large = (rc.cph(f, D, eps=1e-12) for f in ("Surv(t, e) ~ x", BASE))
    gain = large.stats["Model L.R."] - small.stats["Model L.R."]
    assert rc.lrtest(small, large).table["L.R. Chisq"].iloc[0] == pytest.approx(gain)
    assert large.anova(test="LR").table.loc["z", "Chi-Square"] == pytest.approx(gain)
    with pytest.raises(rc.RmscalError, match="same outcome and rows"):
        rc.lrtest(small, rc.cph(f"{BASE} + strat(s)", D))


@pytest.mark.parametrize("named", [{"id": "id"}, {"cluster": "id"}])
def test_start_stop_rows_count_as_their_subjects(named):
    whole, fit = rc.cph(BASE, D), rc.cph("Surv(a, b, e) ~ x + z", split(D), **named)
    shown = ["Obs", "Events", "Model L.R.", "R2", "Dxy", "g"]
    assert fit.stats[shown].to_numpy() == pytest.approx(whole.stats[shown])
    assert fit.predict(NEW, u=4).to_numpy() == pytest.approx(whole.predict(NEW, u=4))
    assert "counted as 200 subjects" in repr(fit)


def test_unnamed_start_stop_rows_are_noticed_and_delayed_entry_is_not():
    with pytest.warns(rc.RmscalWarning, match="start-stop"):
        rc.cph("Surv(a, b, e) ~ x + z", split(D))
    ages = D.assign(a=50 + D.index % 20, t=lambda d: d.a + np.ceil(d.t))
    assert rc.cph("Surv(a, t, e) ~ x + z", ages).stats["Obs"] == 200


def test_ties_parted_by_rounding_are_merged():
    tied = D.assign(t=np.ceil(D.t))
    parted = tied.assign(t=tied.t * (1 + np.arange(200) * 1e-15))
    assert rc.cph(BASE, parted).params.to_numpy() == pytest.approx(rc.cph(BASE, tied).params)
    assert "only by rounding" in repr(rc.cph(BASE, parted))
    assert abs(rc.cph(BASE, parted, as_rms=True).params - rc.cph(BASE, tied).params).max() > 1e-3


def test_events_at_time_zero_count():
    zero, later = (rc.cph(f"Surv(floor(t) + {k}, e) ~ x + z", D) for k in (0, 1))
    assert zero.predict(NEW, u=0.5).to_numpy() == pytest.approx(later.predict(NEW, u=1))


def test_dxy_stays_within_strata():
    data = D.assign(s=D.z > 0, x=D.x + 50 * (D.z > 0))
    moved, plain = (rc.cph("Surv(t, e) ~ x + strat(s)", d) for d in (data, data.assign(x=D.x)))
    assert moved.stats["Dxy"] == pytest.approx(plain.stats["Dxy"])
    assert moved.predict(u=1).to_numpy() == pytest.approx(plain.predict(u=1))


def test_units_and_nearly_collinear_columns_change_nothing():
    plain = rc.cph("Surv(t, e) ~ pol(x, 3) + z", D)
    awkward = rc.cph("Surv(t * 1e9, e) ~ pol(x, 3) + z", D.assign(x=D.x + 2000, z=D.z * 1e-12))
    assert awkward.predict(u=2e9, conf_int=0.95).to_numpy() == pytest.approx(
        plain.predict(u=2, conf_int=0.95).to_numpy(), abs=1e-4
    )
    assert awkward.proportional_hazards().table.to_numpy() == pytest.approx(
        plain.proportional_hazards().table.to_numpy(), abs=1e-2
    )


def test_a_level_without_events_is_named_and_not_tested():
    data = D.assign(rare=(D.e == 0) & (D.index < 30))
    with pytest.warns(rc.RmscalWarning, match="Separation: 'rare' can"):
        fit = rc.cph(f"{BASE} + rare", data)
    assert fit.anova().table["P"].isna().tolist() == [False, False, True, True]
    new = {"x": 0, "z": 0, "rare": [False, True]}
    assert fit.predict(new, u=3, conf_int=0.95)["upper"].isna().tolist() == [False, True]


def test_a_model_without_predictors_is_nelson_aalen():
    fit = rc.cph("Surv(t, e) ~ 1", {"t": [1, 2, 3, 4], "e": [1, 0, 1, 1]})
    assert fit.predict(u=3).to_numpy() == pytest.approx(1 - np.exp(-1 / 4 - 1 / 2))
    assert "Events" in repr(fit)


def test_martingale_residuals_are_events_less_the_cumulative_hazard():
    fit = rc.cph(BASE, D)
    hazard = [-np.log(fit.predict(D[i : i + 1], "survival", u=D.t[i]).iloc[0]) for i in range(5)]
    assert fit.resid[:5].to_numpy() == pytest.approx(D.e[:5] - hazard)


def test_curves_effects_and_predictions_agree():
    fit = pickle.loads(pickle.dumps(rc.cph("Surv(t, k) ~ x + z + strat(s)", D, cause=1)))
    expected = fit.predict(NEW, u=2, conf_int=0.95).to_numpy()
    curves = fit.survival_curve(NEW, [1, 2], type="fitted")
    assert curves.table.xs(2, level="time").to_numpy() == pytest.approx(expected)
    partial = fit.partial_effect("x", [0.5], at={"z": 1, "s": "b"}, u=2)
    assert partial.table.to_numpy()[0] == pytest.approx(expected[1])
    assert fit.predict(NEW, u=[1, 2])[2].to_numpy() == pytest.approx(expected[:, 0])
    ratio = fit.partial_effect("x", [1], ref_zero=True).table["predicted"].iloc[0]
    assert ratio == pytest.approx(np.exp(fit.params["x"] * (1 - D.x.median())))
    other = rc.cph("Surv(t, k) ~ x + z + strat(s)", D, cause=2)
    assert fit.competing["k = 2"].to_numpy() == pytest.approx(other.params)
    assert fit.y.y == pytest.approx(fit.outcomes(D).y)
    assert len(fit.survival_curve(NEW).plot().lines) == 2


def test_an_effect_that_fades_is_found_and_drawn():
    rng = np.random.default_rng(2)
    x, z, total = rng.integers(0, 2, 3000), rng.normal(size=3000), rng.exponential(size=3000)
    early, total = 0.3 * np.exp(0.7 * x), total * np.exp(-z / 2)  # x acts until time 0.3
    time = np.where(total < early, 0.3 * total / early, 0.3 + total - early)
    test = rc.cph("Surv(t) ~ x + z", {"t": time, "x": x, "z": z}).proportional_hazards()
    assert test.table["P"].lt(0.01).tolist() == [True, False, True]
    curve = test.curve("x")["estimate"]
    assert [curve.loc[:0.1].mean(), curve.loc[1:].mean()] == pytest.approx([0.7, 0], abs=0.15)
    assert test.plot().get_ylabel() == "Log hazard ratio for x"


def test_new_outcomes_must_be_coded_as_the_fitted_ones():
    fit = rc.cph("Surv(t, e) ~ x", D.assign(e=D.e + 1))
    assert fit.outcomes({"t": [1, 2], "e": [1, 2]}).codes.tolist() == [0, 1]
    assert fit.outcomes({"t": [1, 2], "e": [2, 2]}).codes.tolist() == [1, 1]
    with pytest.raises(rc.RmscalError, match="No row has e = 2"):
        fit.outcomes({"t": [1, 2], "e": [1, 1]})
    with pytest.raises(rc.RmscalError, match="Code it alike"):
        fit.outcomes(D)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.cph("e ~ x", D), "needs a censored outcome"),
        (lambda: rc.lrm(BASE, D), "Use cph"),
        (lambda: rc.ols("t ~ x + strat(s)", D), "baseline hazard"),
        (lambda: rc.cph("Surv(t, k) ~ x", D), "Which is the event"),
        (lambda: rc.cph("Surv(t - 1, e) ~ x", D), "negative"),
        (lambda: rc.cph("Surv(t, t / 2, e) ~ x", D), "entry must come before"),
        (lambda: rc.cph("Surv(s, e) ~ x", D), "categories"),
        (lambda: rc.cph("Surv(t, e * 0) ~ x", D), "nothing to fit"),
        (lambda: rc.cph("Surv(t, e) ~ I(s == 'a') + strat(s)", D), "also in strat"),
        (lambda: rc.cph(BASE, D, ties="exact"), "ties must be one of"),
        (lambda: rc.cph(BASE, D, id="s"), "at risk at the same time"),
        (lambda: rc.cph("Surv(a, b, e) ~ x", split(D), id="id", cluster="a"), "one cluster"),
        (lambda: rc.cph("Surv(t) ~ x", {"t": range(1, 21), "x": range(20, 0, -1)}), "'x' can tell"),
        (lambda: rc.cph(BASE, D).predict(), "needs a horizon"),
        (lambda: rc.cph(BASE, D).predict(u=50), "past the end of follow-up"),
        (lambda: rc.cph(BASE, D).predict(type="lp", u=1), "does not apply"),
        (
            lambda: rc.cph(f"{BASE} + strat(long)", D.assign(long=D.t > 2)).predict(u=3),
            "in the stratum long=FALSE",
        ),
        (lambda: rc.cph(f"{BASE} + strat(s)", D).partial_effect("s"), "no hazard ratio"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(rc.RmscalError, match=message):
        call()
