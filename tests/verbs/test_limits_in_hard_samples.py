"""Limits and verdicts with few events, few clusters or unequal weights, against peers and papers."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn.isotonic import isotonic_regression

import rmscal as rc
from tests.support import risks, same

Z = stats.norm.ppf(0.975)


def test_uncertainty_reaches_a_quarter_if_the_rate_may_be_a_half():
    p, y = np.linspace(0.2, 0.8, 100), np.arange(100) % 20 < 9
    lowest = stats.binomtest(45, 100).proportion_ci(method="wilson").low
    row = rc.assess(p, y, B=20, seed=1).table.loc["Uncertainty"]
    same(row, [0.45 * 0.55, lowest * (1 - lowest), 0.25])


def test_a_perfect_auc_has_newcombes_lower_limit():
    def distance_beyond_z_errors(area):
        shared = (5 + 95) / 2 - 1
        inflation = 1 + shared * (1 - area) / (2 - area) + shared * area / (1 + area)
        return 1 - area - Z * np.sqrt(area * (1 - area) * inflation / (5 * 95))

    result = rc.assess(np.linspace(0.01, 0.3, 100), np.arange(100) >= 95, B=20, seed=1)
    same(
        result.table.loc["AUC"], [1, optimize.brentq(distance_beyond_z_errors, 0.5, 0.999), 1], 1e-4
    )


def test_the_share_across_a_threshold_is_alike_upwards_and_downwards():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.1, 0.5, 5000)
    y = rng.random(5000) < p / 2  # half of the subjects, from 0.2 to 0.4, truly lie below 0.2
    down = rc.assess(p, y, thresholds=0.2, seed=1).table.loc["Share across 0.2"]
    up = rc.assess(1 - p, ~y, thresholds=0.8, seed=1).table.loc["Share across 0.8"]
    assert 0.3 < down["lower"] < 0.5 < down["upper"] < 0.7
    same(down, up, 0.02)


def test_the_ici_of_few_clusters_has_students_limits():
    """Where every risk is far too low, the ICI is the mean of outcome less risk."""
    rng, cluster = np.random.default_rng(0), np.arange(4000) % 4
    p = rng.uniform(0.1, 0.3, 4000)
    y = rng.random(4000) < p + 0.35 + 0.03 * cluster
    means = np.bincount(cluster, y - p) / 1000
    row = rc.assess(p, y, cluster=cluster, seed=1).table.loc["ICI"]
    reach = stats.t.ppf(0.975, 3) * stats.sem(means)
    np.testing.assert_allclose(np.diff(row[["lower", "estimate", "upper"]]), reach, rtol=0.15)


@pytest.mark.parametrize("design", ["weights", "cluster"])
def test_a_splines_band_is_the_sandwich(design):
    p, y = risks(400, intercept=0.4, slope=0.7)
    weights = 1.0 + 4 * y if design == "weights" else np.ones(400)
    unit = np.arange(400) % 6 if design == "cluster" else np.arange(400)
    logits, k = special.logit(p), unit.max() + 1
    knots = np.quantile(logits, [0.1, 0.5, 0.9])
    cubes = np.maximum(logits[:, None] - knots, 0) ** 3
    x = np.column_stack([np.ones(400), logits, cubes @ np.diff(knots[[1, 2, 0, 1]])])
    peer = sm.GLM(y, x, sm.families.Binomial(), var_weights=weights).fit(tol=1e-12)
    scores = np.eye(k)[unit].T @ (x * (weights * peer.resid_response)[:, None])
    errors = np.sqrt(k / (k - 1) * ((scores @ peer.cov_params() @ x.T) ** 2).sum(axis=0))
    reach = (stats.t.ppf(0.975, k - 1) if design == "cluster" else Z) * errors
    given = {"cluster": unit} if design == "cluster" else {"weights": weights}
    curve = rc.cal_curve(p, y, smoother="spline", knots=3, grid=p, **given).curve
    for column, side in (("observed", 0), ("lower", -1), ("upper", 1)):
        same(curve[column], special.expit(x @ peer.params + side * reach), 1e-6)


def test_the_isotonic_band_of_a_case_control_sample_is_the_delta_methods():
    p, events = np.repeat([0.1, 0.5, 0.9], 1000), np.array([350, 830, 960])
    y = np.arange(3000) % 1000 < np.repeat(events, 1000)
    curve = rc.cal_curve(p, y, smoother="isotonic", weights=np.where(y, 1, 5)).curve
    risk = events / (events + 5 * (1000 - events))
    error = risk * (1 - risk) * np.sqrt(1 / events + 1 / (1000 - events))
    same(curve["observed"], risk)
    np.testing.assert_allclose(curve["upper"] - curve["lower"], 2 * Z * error, rtol=0.15)


def test_the_isotonic_band_reaches_as_far_as_the_lopsided_errors_at_its_ends():
    """Where the true risk is level, the curve starts too low and ends too high."""
    p, y = np.repeat(np.linspace(0.1, 0.9, 20), 200), np.arange(4000) % 2
    rates = np.random.default_rng(1).binomial(200, 0.5, (2000, 20)) / 200
    errors = np.array([isotonic_regression(each) for each in rates]) - 0.5
    first, last = rc.cal_curve(p, y, smoother="isotonic", grid=[0.1, 0.9]).curve.itertuples()
    np.testing.assert_allclose(
        [first.observed - first.upper, last.observed - last.lower],
        [np.quantile(errors[:, 0], 0.025), np.quantile(errors[:, -1], 0.975)],
        rtol=0.12,
    )


@pytest.mark.parametrize(("slope", "word"), [(1.2, "timid"), (0.8, "extreme")])
@pytest.mark.parametrize(("n", "shown"), [(200, False), (5000, True)])
def test_a_slope_is_faulted_only_if_its_limits_exclude_1(n, shown, slope, word):
    logits = np.linspace(-2, 2, n)
    p, expected = special.expit(logits), np.cumsum(special.expit(slope * logits))
    y = np.diff(expected.round(), prepend=0)  # events at just the true rate, without noise
    peer = sm.Logit(y, sm.add_constant(logits)).fit(disp=False, cov_type="HC0")
    lower, upper = peer.conf_int()[1]
    assert (peer.params[1] > 1) == (slope > 1)
    assert (not lower < 1 < upper) == shown
    assert (f"too {word} (" in rc.assess(p, y, B=20, seed=1).verdict) == shown


@pytest.mark.parametrize(("risk", "fault"), [(0.0015, "low"), (0.005, None), (0.05, "high")])
def test_with_two_events_the_exact_test_gives_the_verdict(risk, fault):
    p, y = risk * np.linspace(0.5, 1.5, 150), np.arange(150) % 75 == 40
    lower, upper = stats.binomtest(2, 150).proportion_ci()
    assert (risk < lower, risk > upper) == (fault == "low", fault == "high")
    verdict = rc.assess(p, y, B=20, seed=1).verdict
    assert verdict.startswith(
        f"The predicted risks are too {fault}" if fault else "There are too few"
    )
