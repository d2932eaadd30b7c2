import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

import rmscal as rc
from tests.support import refused, risks, said, same, warned

P, Y = risks()
SMOOTHERS = ["loess", "lowess", "spline", "bins", "isotonic"]
VERBS = [rc.cal_curve, rc.val_prob, rc.decision_curve, lambda *a, **k: rc.assess(*a, seed=1, **k)]


def figures(result):
    return next(getattr(result, name) for name in ("stats", "table") if hasattr(result, name))


@given(
    st.integers(0, 10**6),
    st.integers(1, 20),
    st.sampled_from(["uniform", "quantile"]),
    st.integers(1, 5),
)
def test_bins_are_scikit_learns(seed, bins, strategy, decimals):
    p, y = risks(200, seed=seed)
    observed, predicted = calibration_curve(y, p.round(decimals), n_bins=bins, strategy=strategy)
    curve = rc.cal_curve(p.round(decimals), y, smoother="bins", bins=bins, strategy=strategy).curve
    same(curve[["predicted", "observed"]].T, [predicted, observed])
    assert curve["count"].sum() == 200


def test_bins_have_wilson_intervals():
    for row in rc.cal_curve(P, Y, smoother="bins").curve.itertuples():
        same(
            [row.lower, row.upper],
            stats.binomtest(row.events, row.count).proportion_ci(method="wilson"),
        )


def test_the_isotonic_curve_is_scikit_learns():
    curve = rc.cal_curve(P.round(2), Y, smoother="isotonic", grid=30).curve
    same(curve["observed"], IsotonicRegression().fit(P.round(2), Y).predict(curve["predicted"]))


def test_the_spline_is_an_lrm_on_the_logit():
    curve = rc.cal_curve(P, Y, smoother="spline", knots=4).curve
    fit = rc.lrm("y ~ rcs(qlogis(p), 4)", {"p": P, "y": Y})
    same(
        curve[["observed", "lower", "upper"]],
        fit.predict({"p": curve["predicted"]}, conf_int=0.95),
        1e-7,
    )


@pytest.mark.parametrize("smoother", SMOOTHERS)
def test_row_order_and_the_scale_of_weights_change_nothing(smoother):
    weights, order = 1 + np.arange(1000) % 3, np.random.default_rng(0).permutation(1000)
    curve = rc.cal_curve(P, Y, smoother=smoother, weights=weights).curve
    same(
        rc.cal_curve(P[order], Y[order], smoother=smoother, weights=7 * weights[order]).curve,
        curve,
        1e-8,
    )
    assert (curve["lower"] <= curve["observed"]).all()
    assert (curve["observed"] <= curve["upper"]).all()


def test_heavy_ties():
    p, y = np.repeat([0.1, 0.2, 0.6], [80, 10, 10]), [0, 0, 0, 1] * 20 + [0, 1] * 10
    same(rc.cal_curve(p, y, smoother="lowess").curve["observed"][0], 0.25)
    with refused('loess cannot fit.*smoother="lowess"'):
        rc.cal_curve(p, y, smoother="loess")
    assert rc.cal_curve(p, y).smoother == "lowess"
    assert "the lowess curve" in said(rc.assess(p, y, seed=1))


def test_bunched_predictions_get_a_sound_curve():
    values = [0.2194, 0.281, 0.3188, 0.332, 0.3326, 0.4123, 0.4337, 0.4563, 0.4897]
    sizes, events = [1, 25, 2, 1, 11, 4, 1, 3, 2], [0, 9, 0, 1, 2, 1, 1, 2, 2]
    p = np.repeat(values, sizes)
    y = np.concatenate([np.arange(n) < k for n, k in zip(sizes, events, strict=True)])
    assert rc.cal_curve(p, y, as_rms=True).curve["observed"].min() < -20
    assert rc.cal_curve(p, y).curve.stack().between(0, 1).all()
    same(rc.assess(p, y, seed=1).table.loc["ICI", "estimate"], 0.115, 1e-3)
    with refused("loess swings"):
        rc.assess(p, y, smoother="loess")


def test_risks_piled_near_zero_get_a_curve_near_the_truth():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        p = special.expit(rng.normal(-9, 4, 1000))
        y = rng.random(1000) < 0.03 + p / 2
        curves = (rc.cal_curve(p, y, as_rms=flag).curve for flag in (False, True))
        errors.append([np.abs(c["observed"] - 0.03 - c["predicted"] / 2).mean() for c in curves])
    ours, rs = np.mean(errors, axis=0)
    assert ours < 0.12 < 0.25 < rs


def test_ordinary_risks_keep_loess():
    assert {rc.cal_curve(*risks(n, seed=n)).smoother for n in (50, 100, 300, 3000)} == {"loess"}


def test_the_band_follows_the_binomial_variance():
    p, y = risks(4000, -1.8)
    widths = [
        np.diff(rc.cal_curve(p, y, band=band, grid=[0.1, 0.75]).curve[["lower", "upper"]])
        for band in ("binomial", "constant")
    ]
    low, high = (widths[0] / widths[1]).ravel()
    assert low < 0.7
    assert high > 1.4


@pytest.mark.parametrize("smoother", ["loess", "lowess", "spline", "isotonic"])
def test_a_point_outside_the_range_is_missing(smoother):
    curve = rc.cal_curve(P, Y, smoother=smoother, grid=[0.3, 0.99999]).curve
    assert curve.isna().sum(axis=1).tolist() == [0, 3]


def test_groups_are_curves_of_their_own_rows_and_curves_overlay():
    site = pd.Series(["b", "a"] * 500, name="site")
    result = rc.cal_curve(P, Y, by=site)
    same(result.curve.loc["a"], rc.cal_curve(P[1::2], Y[1::2]).curve)
    ax = rc.cal_curve(P, Y).plot(result.plot(), label="all")
    assert [text.get_text() for text in ax.get_legend().texts] == [
        "Ideal",
        "site = a",
        "site = b",
        "all",
    ]


def test_constant_predictions():
    result = rc.val_prob([0.4] * 100, [0, 0, 0, 1] * 25).stats
    same(
        result[["Emax", "E90", "Eavg", "S:z", "S:p", "Slope", "C (ROC)"]],
        [0.15, 0.15, 0.15, -3.0619, 0.0022, np.nan, 0.5],
        1e-4,
    )


def test_certain_predictions_count_as_one_in_a_thousand():
    p, y = np.append(P, [0, 0, 1, 1]), np.append(Y, [0, 1, 1, 0])
    result, on_logits = rc.val_prob(p, y), ["Slope", "Intercept", "U", "R2"]
    same(result.stats[on_logits], rc.val_prob(p.clip(0.001, 0.999), y).stats[on_logits])
    same(result.stats["Brier"], np.mean((p - y) ** 2))
    same(
        result.stats["C (ROC)"],
        stats.mannwhitneyu(p[y == 1], p[y == 0])[0] / y.sum() / (1 - y).sum(),
    )
    assert "exactly 0 or 1: 4, of which the outcome contradicts 2" in said(result)


def test_as_rms_leaves_certain_predictions_out():
    p, y = np.append(P, [0, 1]), np.append(Y, [1, 1])
    result, inner = rc.val_prob(p, y, as_rms=True).stats, ["Dxy", "R2", "D", "Slope", "Intercept"]
    same(result[inner], rc.val_prob(P, Y).stats[inner])
    same(result[["U", "Brier"]], [np.inf, np.mean((p - y) ** 2)])


def test_val_probs_curve_stays_a_risk():
    p = np.linspace(0.01, 0.6, 60)
    y = np.tile([0, 1], 30) * (p > 0.2)
    ours, rs = rc.val_prob(p, y), rc.val_prob(p, y, as_rms=True)
    assert rs.curve["observed"].min() < -0.02
    same(ours.curve["observed"].min(), 0)
    assert ours.stats["Eavg"] < rs.stats["Eavg"]
    assert "as_rms=True" in said(ours)


def test_val_prob_weights_are_frequencies():
    counts = 1 + np.arange(1000) % 3
    same(
        rc.val_prob(P, Y, weights=counts).stats,
        rc.val_prob(P.repeat(counts), Y.repeat(counts)).stats,
    )


@pytest.mark.parametrize("verb", VERBS)
def test_any_two_values_are_an_outcome(verb):
    expected = figures(verb(P, Y))
    same(figures(result := verb(P, Y + 1)), expected)
    assert "y = 2" in said(result)
    same(figures(verb(P, np.where(Y, "dead", "living"), event="dead")), expected)


@pytest.mark.parametrize("verb", VERBS)
def test_missing_pairs_are_counted(verb):
    with warned(r"2 of 1,002 rows left out \(p missing: 1; y missing: 1\)"):
        result = verb([*P, np.nan, 0.5], [*Y, 1, None])
    same(figures(result), figures(verb(P, Y)))
    assert "2 of 1,002" in said(result)


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize(
    ("p", "y", "options", "message"),
    [
        ([], [], {}, "empty"),
        (100 * P, Y, {}, "percentages"),
        (P - 0.5, Y, {}, "logits"),
        (Y, P, {}, "swapped"),
        (P, Y[1:], {}, "999 values for 1,000 rows"),
        (P, Y * 0, {}, "constant"),
        (P, np.arange(1000) % 3, {}, "two values"),
        (np.column_stack([1 - P, P]), Y, {}, "two columns"),
        (P, np.where(Y, "dead", "living"), {"event": "Daed"}, "Did you mean 'dead'"),
        (pd.Series(P), pd.Series(Y)[::-1], {}, "index differs"),
        (P, Y, {"weights": -P}, "negative"),
    ],
)
def test_bad_input_names_the_cause(verb, p, y, options, message):
    with refused(message):
        verb(p, y, **options)


def test_groups_of_a_number_have_short_names():
    p, y = risks(100)
    stats = rc.val_prob(p, y, group=np.arange(1, 101) / 7, g_group=2).stats
    assert list(stats.index) == ["[0.143, 7.29)", "[7.29, 14.3]", "Overall"]


@pytest.mark.parametrize("smoother", ["loess", "lowess", "spline", "bins"])
def test_copies_in_one_cluster_do_not_narrow_the_band(smoother):
    once = rc.cal_curve(P, Y, smoother=smoother).curve
    thrice = rc.cal_curve(P.repeat(3), Y.repeat(3), smoother=smoother, cluster=np.arange(3000) // 3)
    ratio = (thrice.curve["upper"] - thrice.curve["lower"]) / (once["upper"] - once["lower"])
    assert 0.95 < ratio.median() < 1.05
