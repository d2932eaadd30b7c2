"""The external verbs on censored outcomes, against known truths and awkward data."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmscal as rc
from tests.support import quiet, refused, risks, said, same, warned
from validation.survival_coverage import outcome, population, true_measures
from validation.survival_scenarios import HORIZON as U
from validation.survival_scenarios import Scenario

WEAK = (0.55,) * 3


def drawn(scenario=None, n=600, seed=0):
    p, y, _ = (scenario or Scenario(WEAK)).draw(np.random.default_rng(seed), n)
    return p, outcome(y)


def figures(p, y, **options):
    return rc.assess(p, y, **{"u": U, "B": 50, "seed": 1} | options).table


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(WEAK, dependence=1),
        Scenario(rival=0.15, dependence=1, design="delayed"),
        Scenario((1.0, 0.2, 0.2), rival=0.1, design="yearly"),
    ],
)
def test_every_estimate_is_near_its_truth(scenario):
    (p, y), truth = drawn(scenario, 60_000), pd.Series(true_measures(scenario))
    table = figures(p, y, thresholds=0.2).loc[truth.index]
    allowed = (table["upper"] - table["lower"]).clip(0.003)  # twice the interval's reach
    assert ((table["estimate"] - truth).abs() < allowed).all()
    assert (allowed.drop(["Emax", "ECI"]) < 0.07).all()
    everyone, risk = population(scenario)
    benefit = rc.decision_curve(p, y, u=U, thresholds=0.4).table["net_benefit"]
    same(benefit, np.mean((everyone >= 0.4) * (risk - 0.4) / 0.6), 0.005)


def test_rs_weights_are_biased_where_censoring_depends_on_risk_and_the_printout_gives_both():
    p, y = drawn(Scenario(dependence=1), 30_000)
    result, theirs = rc.assess(p, y, u=U, B=20), figures(p, y, as_rms=True)["estimate"]
    same(result.table.loc["Observed/expected", "estimate"], 1, 0.01)
    assert theirs["Observed/expected"] < 0.94
    assert f"an AUC of {theirs['AUC']:.3f}" in said(result)


def test_right_risks_have_a_slope_of_1_though_hazards_cross():
    scenario = Scenario((1.6, -0.6, 0))
    p, y = drawn(scenario, 30_000)
    right = scenario.risk(scenario.predictor(p))
    same(figures(right, y).loc["Slope", "estimate"], 1, 0.03)
    assert figures(right, y, as_rms=True).loc["Slope", "lower"] > 1.05


@pytest.mark.parametrize("design", ["simple", "delayed", "weighted", "clustered"])
def test_limits_are_as_wide_as_the_estimates_vary(design):
    scenario, rows = Scenario(WEAK, dependence=0.7, rival=0.1, design=design), []
    names = ["AUC", "Harrell's C", "Uno's C", "Brier", "Slope", "Observed risk at 0.3"]
    for seed in range(60):
        p, y, options = scenario.draw(np.random.default_rng(seed), 500)
        rows.append(figures(p, outcome(y), thresholds=0.3, B=20, **options).loc[names])
    estimate, lower, upper = np.transpose(rows)
    ratio = (upper - lower).mean(axis=1) / 3.92 / estimate.std(axis=1)
    assert ((ratio > 0.8) & (ratio < 1.3)).all()


@pytest.mark.parametrize("as_rms", [False, True])
def test_follow_up_that_ends_at_the_horizon_gives_the_binary_figures(as_rms):
    p, events = risks(500)
    time = np.where(events, np.random.default_rng(0).integers(0, 4, 500), U)  # some at 0 and at u
    names = ["AUC", "Brier", "Scaled Brier", "Log loss", "Observed/expected", "Discrimination"]
    table, binary = figures(p, rc.Surv(time, events), as_rms=as_rms), rc.assess(p, events).table
    same(table.loc[names, "estimate"], binary.loc[names, "estimate"])
    same(table.loc["Brier"], binary.loc["Brier"])
    same(table.loc["Uno's C"], table.loc["Harrell's C"])
    assert set(table.index) == {*binary.index, "Harrell's C", "Uno's C"}
    curves = (rc.decision_curve(p, rc.Surv(time, events), u=U), rc.decision_curve(p, events))
    same(*(curve.table for curve in curves))


def test_wolberss_c_by_hand():
    y = rc.Surv([1, 2, 3, 4, 5], [2, 0, 1, 1, 0], cause=1)
    table = figures([0.5, 0.1, 0.4, 0.6, 0.2], y, u=5, as_rms=True, smoother="flexible")["estimate"]
    # The events at 3 and 4 weigh 4/3, as does the survivor. Each outranks the survivor, and the
    # one at 4 outranks the competing event, of weight 1.
    same(table["Uno's C"], (2 * 16 / 9 + 4 / 3) / (3 * 16 / 9 + 2 * 4 / 3))
    same(table["Harrell's C"], 3 / 5)


def test_the_unit_of_time_the_order_of_rows_and_the_scale_of_weights_change_nothing():
    (p, y), rng = drawn(Scenario(rival=0.1)), np.random.default_rng(1)
    weights, order = rng.uniform(0.5, 2, 600), rng.permutation(600)
    days = rc.Surv(y.time * 365.25, y.codes, cause=1)[order]
    again = figures(p[order], days, u=U * 365.25, weights=1e3 * weights[order])
    same(again, figures(p, y, weights=weights), 1e-6)


def test_start_stop_rows_are_joined_by_cluster():
    p, y = drawn()
    ids, cut = np.repeat(np.arange(600), 2), np.minimum(y.time / 2, 1)
    entry, time, status = np.stack([[0 * cut, cut, 0 * cut], [cut, y.time, y.codes]], 2).reshape(
        3, -1
    )
    split = rc.Surv(time, status, entry=entry)
    same(figures(p[ids], split, cluster=ids), figures(p, y, cluster=np.arange(600)))
    with warned("pass the subjects' ids as cluster="):
        figures(p[ids], split)


def test_risks_of_0_and_1_are_kept():
    p, y = drawn()
    p = p.copy()
    p[np.flatnonzero(y.codes == 0)[:30]] = 0
    result = rc.assess(p, y, u=U, B=20)
    assert np.isfinite(result.table).all(axis=None)
    assert "exactly 0 or 1: 30, of which the outcome contradicts 0" in said(result)
    p[y.time.argmax()] = 1
    assert figures(p, y).loc["Log loss", "estimate"] == np.inf


def test_groups_without_events_or_follow_up():
    p, y = drawn()
    site = np.select(
        [(y.time > 4) & (p < 0.3), (y.time < 1) & (p > 0.6)], ["well", "short"], "rest"
    )
    with warned("No row of 'short' is followed to the horizon"):
        result = rc.assess(p, y, u=U, by=site, seed=1, B=50)
    assert result.counts.index.tolist() == ["rest", "well", "Overall"]
    same(result.overall, figures(p, y))
    same(
        result.table.loc["rest"].iloc[:10], figures(p[site == "rest"], y[site == "rest"]).iloc[:10]
    )
    ratio, n = result.table.loc["well", "Observed/expected"], (site == "well").sum()
    same(ratio * p[site == "well"].mean(), [0, 0, 1 - 0.025 ** (1 / n)])
    result.plot()


def test_incomplete_rows_are_counted():
    p, y = drawn()
    gaps = rc.Surv(np.where(np.arange(600) < 5, np.nan, y.time), y.codes)
    with warned("5 of 600 rows left out"):
        same(figures(p, gaps), figures(p[5:], y[5:]))


def test_thin_follow_up_is_pointed_out():
    p, y = drawn()
    assert "Only 3 rows can be followed" in said(rc.cal_curve(p, y, u=np.sort(y.time)[-3]))
    late = rc.Surv(y.time + 1, y.codes, entry=y.time * np.linspace(0.9, 1, 600) + 0.5)
    notes = said(rc.decision_curve(p, late, u=U))
    assert all(words in notes for words in ("No one enters before", "and so not counted"))


def test_few_known_non_events_give_no_comfort():
    p, y = drawn(Scenario(), 1000)
    result = rc.assess(1 - (1 - p) ** (7 / U), y, u=7, B=200, seed=1)
    assert f"too few non-events to judge ({(y.time >= 7).sum()} non-events" in result.verdict


def test_several_horizons_share_a_figure():
    p, y = drawn()
    both = rc.cal_curve(np.column_stack([p / 3, p]), y, u=[1, U])
    same(both.curve.loc["u = 1"], rc.cal_curve(p / 3, y, u=1).curve)
    overlaid = rc.assess(p, y, u=U, B=20).plot(rc.cal_curve(p / 3, y, u=1).plot())
    for ax in (both.plot(), overlaid):
        assert ax.get_xlabel().endswith("status = 1 by time u")
        assert {"u = 1", "u = 3"} <= {name[-5:] for name in ax.get_legend_handles_labels()[1]}


@pytest.mark.parametrize("method", ["logistic", "intercept", "isotonic"])
def test_recalibration_finds_the_true_risks_and_is_saved(method, tmp_path):
    scenario = Scenario(dependence=1)
    right, y = drawn(scenario, 8000)
    hazard = -np.log1p(-right)
    p = -np.expm1(-2 * hazard ** (1 if method == "intercept" else 1.5))
    result = rc.recalibrate(p, y, u=U, method=method, seed=1, B=3)
    assert np.abs(result.predict(p) - right).mean() < (0.025 if method == "isotonic" else 0.012)
    assert result.table.loc["ICI", ("after", "estimate")] < 0.02
    result.save(tmp_path / "map.json")
    again = rc.load(tmp_path / "map.json")
    same(again.predict([0, 0.3, 1]), result.predict([0, 0.3, 1]))
    assert again.event == "status = 1 by time 3"
    with refused("predicted for u = 3, but here u = 2"):
        rc.cal_curve(again.predict(p), y, u=2)
    rc.cal_curve(1 - (1 - again.predict(p)) ** (2 / 3), y, u=2)  # another horizon's risks now


def test_raw_scores_become_risks():
    p, y = drawn()
    scores = 500 + 40 * np.log(-np.log1p(-p))
    from_scores = rc.recalibrate(scores, y, u=U, scores=True, seed=1, B=2)
    same(from_scores.predict(scores), rc.recalibrate(p, y, u=U, seed=1, B=2).predict(p), 1e-6)
    assert "cloglog(risk) =" in said(from_scores)


def test_what_is_refused():
    p, y = drawn()
    for verb in (rc.assess, rc.cal_curve, rc.decision_curve, rc.recalibrate):
        with refused("needs a horizon"):
            verb(p, y)
        with refused("past the end of follow-up"):
            verb(p, y, u=50)
        with refused("u must be a time after 0"):
            verb(p, y, u=0)
        with refused("give y as Surv"):
            verb(p, y.codes, u=U)
        with refused("cause= names the event"):
            verb(p, y, u=U, event=1)
        with refused("y has 600 values for 599 rows"):
            verb(p[1:], y, u=U)
    late = drawn(Scenario(design="delayed"))
    for message, call in {
        '"hare" is not offered': lambda: rc.cal_curve(p, y, u=U, smoother="hare"),
        "must be one of 'flexible'": lambda: rc.cal_curve(p, y, u=U, smoother="isotonic"),
        "a column of risks for each": lambda: rc.cal_curve(p, y, u=[1, 2]),
        "one horizon here": lambda: rc.assess(p, y, u=[1, 2]),
        "takes no censored outcome": lambda: rc.val_prob(p, y),
        "look swapped": lambda: rc.val_prob(y, p),
        "as_rms= is for a Surv": lambda: rc.assess(p, y.codes, as_rms=True),
        "1 less the chance of survival": lambda: rc.recalibrate(1 - p, y, u=U),
        "no such figures under delayed": lambda: rc.assess(*late, u=U, as_rms=True),
        "Pseudo-values do not hold": lambda: rc.cal_curve(*late, u=U, smoother="pseudo"),
    }.items():
        with refused(message):
            call()


ROW = st.tuples(
    st.sampled_from([0, 1e-12, 0.1, 0.2, 0.5, 0.9, 1]),
    st.sampled_from([0, 0, 0, 0.5]),
    st.sampled_from([0, 1, 2, 3, 4]),
    st.integers(0, 2),
)


@given(st.lists(ROW, max_size=14), st.sampled_from([None, "spline", "pseudo"]), st.booleans())
@settings(max_examples=80, deadline=None, derandomize=True)
def test_any_few_rows_give_possible_figures_or_a_clear_error(rows, smoother, as_rms):
    p, entered, time, status = np.array([*rows, (0.3, 0, 4, 0), (0.4, 0, 2, 1)], float).T
    y = rc.Surv(time, status, entry=entered * time, cause=1)
    try:
        with quiet():
            result = rc.assess(p, y, u=U, smoother=smoother, as_rms=as_rms, B=20, seed=1)
    except rc.RmscalError:
        assert smoother or as_rms
        return
    table, curve = result.table, result.curve
    shares = table.loc[["AUC", "Harrell's C", "Uno's C", "Brier", "ICI", "Emax", "Uncertainty"]]
    assert not ((shares < -1e-12) | (shares > 1 + 1e-12)).any(axis=None)
    assert not ((table["lower"] > table["estimate"]) | (table["upper"] < table["estimate"])).any()
    assert ((curve >= 0) & (curve <= 1)).all(axis=None)
    assert str(result)


def test_an_effect_that_ends_is_not_carried_on_where_most_are_censored_early():
    scenario, rng = Scenario((1.0, 0, 0), base=0.25), np.random.default_rng(0)
    x, luck, few = rng.normal(size=60_000), rng.random(60_000), rng.random(60_000) < 0.15
    time, end = scenario.fates(rng, x, luck)[0], np.where(few, 9, rng.uniform(0, 1.5, 60_000))
    p, names = scenario.risk(x), ["AUC", "Uno's C", "Slope", "ICI"]
    whole = figures(p, rc.Surv(time, time > 0)).loc[names, "estimate"]
    censored = figures(p, rc.Surv(np.minimum(time, end), time <= end)).loc[names, "estimate"]
    assert ((censored - whole).abs() < [0.012, 0.012, 0.08, 0.015]).all()


def test_a_models_risks_are_not_judged_against_another_target():
    y = drawn(Scenario(rival=0.1))[1]
    data = pd.DataFrame({"t": y.time, "e": y.codes, "x": drawn(Scenario(rival=0.1))[0]})
    fit = rc.cph("Surv(t, e) ~ x", data, cause=1)
    p = fit.predict(u=U)
    with refused("risk of cause 1, but here the event is e = 2"):
        rc.cal_curve(p, rc.Surv(data["t"], data["e"], cause=2), u=U)
    with warned("allows for competing events, and y has none"):
        rc.cal_curve(p, rc.Surv(data["t"], data["e"] == 1), u=U)
    with warned("y takes no account of time"):
        rc.cal_curve(p, data["e"] == 1)
    with refused("predicted for u = 2, but here u = 3"):
        rc.recalibrate(p, y, u=U, B=2).predict(fit.predict(u=2))
    with refused("linear predictors, predict the risk"):
        rc.assess(fit.predict(type="lp"), y, u=U)
    with refused("p has 2 columns. Pass that of the risk by u = 3"):
        rc.assess(fit.predict(u=[1, U]), y, u=U)


def test_survival_for_risk_and_a_range_that_no_one_is_followed_in_are_pointed_out():
    p, y = drawn()
    assert not any("No one" in note or "lower" in note for note in rc.cal_curve(p, y, u=U).notes)
    assert "1 less the chance of survival" in said(rc.decision_curve(1 - p, y, u=U))
    cut = (p > 0.5) & (y.time > 0.5)
    short = rc.Surv(np.where(cut, 0.5, y.time), y.codes * ~cut)
    assert "No one with a risk above 0.49" in said(rc.cal_curve(p, short, u=U))


def test_risks_that_round_to_1_stay_on_the_corrected_curve():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    data = pd.DataFrame({"x": x, "t": rng.exponential(np.exp(-2 * x)), "e": 1})
    assert rc.calibrate(rc.cph("Surv(t, e) ~ x", data), u=3, B=10, seed=1).n_off_grid <= 8


def test_the_band_is_wide_at_a_prediction_that_few_subjects_have():
    rng = np.random.default_rng(1)
    p = np.append(rng.uniform(0.02, 0.3, 2000), [0.88, 0.89, 0.9])
    time = rng.exponential(1 / (40 * p**2))
    last = rc.cal_curve(p, rc.Surv(time.clip(max=1.5), time < 1.5), u=1).table.iloc[-1]
    assert last["observed"] > 0.99
    assert last["lower"] == pytest.approx(0.025 ** (1 / 3), abs=0.03)
