"""Risks as trees, neighbours and rare outcomes give them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import rmscal as rc
from tests.support import mk, refused, risks, said, same

RANGES = {
    "AUC": (0, 1), "Brier": (0, 1), "Scaled Brier": (-np.inf, 1), "Log loss": (0, np.inf),
    "Observed/expected": (0, np.inf), "ICI": (0, 1), "E50": (0, 1), "E90": (0, 1), "Emax": (0, 1),
    "ECI": (0, 100), "Miscalibration": (0, 1), "Discrimination": (0, 0.25), "Uncertainty": (0, 0.25),
    "Observed risk at 0.1": (0, 1), "Share across 0.1": (0, 1),
}  # fmt: skip
OPPOSITES = [("too high on", "too low on"), ("are too extreme", "are too timid")]


@st.composite
def hostile(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n = draw(st.sampled_from([12, 60, 400]))
    truth = special.expit(rng.normal(draw(st.sampled_from([-4, -1.5, 1])), 1.5, n))
    p = {
        "piled at 0": np.where(rng.random(n) < 0.7, 0, truth),
        "neighbours": rng.binomial(5, truth) / 5,
        "few values": rng.choice(rng.random(4), n, p=rng.dirichlet([0.5] * 4)),
        "skewed": special.expit(4 * special.logit(truth) - 3),
        "classes": (truth > 0.3) * 1.0,
    }[draw(st.sampled_from(["piled at 0", "neighbours", "few values", "skewed", "classes"]))]
    y = (rng.random(n) < truth) * draw(st.booleans())
    y[:2] = True, False
    return p, y


@settings(max_examples=120)
@given(hostile(), st.sampled_from([None, "weights", "cluster"]))
def test_every_figure_is_possible(sample, option):
    extra = {option: 1 + np.arange(len(sample[0])) % 6} if option else {}
    result = rc.assess(*sample, thresholds=0.1, B=50, seed=1, **extra)
    for name, (low, high) in RANGES.items():
        assert result.table.loc[name].dropna().between(low - 1e-12, high + 1e-12).all(), name
    assert result.curve.stack().between(0, 1).all()
    assert np.isfinite(result.table.loc[["AUC", "ICI", "Emax"]]).all(axis=None)
    assert (np.diff(result.table.loc[["AUC", "ICI"], ["lower", "upper"]]) > 0).all()


@given(hostile(), st.sampled_from([None, "lowess", "bins", "isotonic"]))
def test_every_curve_is_a_risk(sample, smoother):
    curve = rc.cal_curve(*sample, smoother=smoother).curve
    assert curve[["lower", "observed", "upper"]].stack().between(0, 1).all()
    assert (curve["lower"] < curve["upper"]).all()
    assert rc.val_prob(*sample).curve["observed"].between(0, 1).all()


@given(hostile())
def test_nudging_a_zero_reverses_no_verdict(sample):
    p, y = sample
    before, after = (rc.assess(q, y, B=50, seed=1).verdict for q in (p, np.where(p == 0, 0.001, p)))
    for one, other in OPPOSITES:
        assert not (one in before and other in after)
        assert not (other in before and one in after)
    if not ((p > 0) & (p <= 0.001)).any():
        assert ("too extreme (" in before) == ("too extreme (" in after)


def test_certainty_by_a_coin_is_too_extreme():
    (p, y), rng = risks(), np.random.default_rng(1)
    p[:200] = rng.integers(0, 2, 200)
    result, nudged = (rc.assess(q, y, seed=1) for q in (p, p.clip(0.001, 0.999)))
    on_logits = ["Calibration-in-the-large", "Intercept", "Slope"]
    same(result.table.loc[on_logits], nudged.table.loc[on_logits])
    assert "too extreme (" in result.verdict


def test_a_tree_that_gives_deaths_no_risk_is_too_extreme():
    data = mk(1200)
    old, new = data[:600], data[600:]
    tree = DecisionTreeClassifier(min_samples_leaf=4, random_state=0).fit(old[["x", "z"]], old["y"])
    p = tree.predict_proba(new[["x", "z"]])[:, 1]
    assert new["y"][p == 0].sum() > 20
    assert "too extreme (" in rc.assess(p, new["y"], seed=1).verdict


def test_a_zero_stays_below_smaller_risks_than_one_in_a_thousand():
    p = np.repeat([0, 1e-5, 1e-4, 0.3], 50)
    y = np.arange(200) % 50 < np.repeat([1, 2, 4, 20], 50)
    held = np.where(p == 0, special.expit(-12), p)  # logit(1e-5) is -11.5
    same(*(rc.val_prob(q, y).stats[["Intercept", "Slope"]] for q in (p, held)))


@pytest.mark.parametrize("method", ["logistic", "intercept", "isotonic"])
def test_recalibrated_neighbours_average_the_event_rate(method):
    x = mk(2000)[["x", "z"]].to_numpy()
    y = np.random.default_rng(0).random(2000) < special.expit(x[:, 0] - 2.6)
    p = KNeighborsClassifier().fit(x[:1000], y[:1000]).predict_proba(x[1000:])[:, 1]
    assert np.mean(p == 0) > 0.5
    same(rc.recalibrate(p, y[1000:], method=method, seed=1).predict(p).mean(), y[1000:].mean())


def test_three_events_are_too_few_to_judge():
    p, y = np.linspace(0.01, 0.05, 120), np.isin(np.arange(120), [30, 80, 110])
    result = rc.assess(p, y, seed=1)
    exact = stats.binomtest(3, 120).proportion_ci()
    same(result.table.loc["Observed/expected"], np.array([3 / 120, *exact]) / p.mean())
    assert result.verdict.startswith("There are too few events to judge (3 events")
    assert "do not show" not in said(result)


def test_no_events_where_many_are_expected_is_too_high():
    (p, y), period = risks(), np.repeat(["early", "late"], [850, 150])
    result = rc.assess(p, y * (period == "early"), by=period, seed=1)
    late, expected = result.table.loc["late"], p[850:].mean()
    same(late.loc["Observed/expected"], [0, 0, (1 - 0.025 ** (1 / 150)) / expected])
    assert result.verdicts["late"].startswith("The predicted risks are too high on average.")
    assert expected - 0.08 < late.loc["ICI", "lower"] < expected - 0.015


def test_groups_with_few_events_are_named():
    p, y = risks(2000)
    result = rc.assess(p, y, by=np.repeat(["big", "small"], [1900, 100]), seed=1)
    assert "too few events to judge: small." in said(result)


def test_a_verdict_says_how_large_the_error_is():
    result = rc.assess(*risks(5000, intercept=-0.6), seed=1)
    ratio, error = result.table.loc[["Observed/expected", "ICI"], "estimate"]
    assert f"Observed/expected is {ratio:.2f} (" in result.verdict
    assert f"off by {error:.3f} (" in result.verdict


def test_a_wavy_curve_with_a_perfect_line_is_not_passed():
    p = np.repeat([0.1, 0.3, 0.4, 0.6, 0.7, 0.9], 1000)
    y = np.arange(6000) % 1000 < np.repeat([50, 350, 520, 480, 650, 950], 1000)
    result = rc.assess(p, y, seed=1)
    assert result.table.loc["Slope", "lower"] < 1 < result.table.loc["Slope", "upper"]
    assert "off in part of their range" in result.verdict


def test_a_perfect_auc_has_room_below():
    p = np.linspace(0.1, 0.9, 80)
    estimate, lower, upper = rc.assess(p, p > 0.5, seed=1).table.loc["AUC"]
    shape = (1 - lower) / (2 - lower) + lower / (1 + lower)
    error = np.sqrt(lower * (1 - lower) * (1 + 39 * shape) / 1600)
    same([estimate, upper, lower + 1.96 * error], 1, 1e-3)


def test_a_change_of_prevalence_is_not_for_trees():
    tree = rc.procedure(DecisionTreeClassifier(class_weight="balanced"), mk(), "y")
    with refused(r"logistic models only. Use recalibrate\(procedure\)"):
        rc.recalibrate(tree, prevalence=(0.5, 0.1))
    assert "recalibrate(procedure)" in said(rc.recalibrate(prevalence=(0.5, 0.1)))


def test_loess_does_not_swing_across_a_gap():
    rng = np.random.default_rng(0)
    p = special.expit(rng.normal(-3, 0.2, 1000) + 3 * (rng.random(1000) < 0.2))
    assert rc.cal_curve(p, rng.random(1000) < p).smoother == "lowess"


def test_recalibrated_ties_have_a_curve_near_the_diagonal():
    p, y = risks(1000, -1.8)
    votes = np.random.default_rng(0).binomial(5, p) / 5
    curve = rc.recalibrate(votes, y, seed=1).comparison["after"].curve.query("predicted < 0.35")
    assert (curve["observed"] - curve["predicted"]).abs().max() < 0.08
