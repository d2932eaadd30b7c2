"""Each figure and limit of external validation, against something that shares no code with it."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score

import rmscal as rc
from tests.support import risks, same

Z = stats.norm.ppf(0.975)
P, Y = risks(400, intercept=0.4, slope=0.7)
DESIGNS = {"simple": {}, "weighted": {"weights": 1 + 2 * Y + np.arange(400) % 3}}
DESIGNS["clustered"] = {"cluster": np.argsort(np.argsort(P + Y)) // 4}


def test_a_tiny_sample_by_hand():
    p, y = [0.2, 0.4, 0.4, 0.8], [0, 1, 0, 1]
    expected = {
        "AUC": 3.5 / 4,
        "Brier": (0.04 + 0.36 + 0.16 + 0.04) / 4,
        "Scaled Brier": 1 - 0.15 / 0.25,
        "Log loss": -np.log(0.8 * 0.4 * 0.6 * 0.8) / 4,
        "Observed/expected": 2 / 1.8,
        "Spiegelhalter z": (-0.12 + 0.12 - 0.08 - 0.12)
        / np.sqrt(2 * 0.36 * 0.16 + 2 * 0.04 * 0.24),
        "Miscalibration": 0.15 - 0.125,
        "Discrimination": 0.25 - 0.125,
        "Uncertainty": 0.25,
    }
    same(rc.assess(p, y, seed=1).table.loc[[*expected], "estimate"], [*expected.values()])


def _shift(p, y, w):
    return optimize.brentq(lambda a: w @ (special.expit(a + special.logit(p)) - y), -3, 3)


def _line(p, y, w):
    x = sm.add_constant(special.logit(p))
    return sm.GLM(y, x, sm.families.Binomial(), var_weights=w).fit().params


def _scaled_brier(p, y, w):
    return 1 - w @ (y - p) ** 2 / (w @ (y - np.average(y, weights=w)) ** 2)


STATISTICS = {
    "AUC": lambda p, y, w: roc_auc_score(y, p, sample_weight=w),
    "Brier": lambda p, y, w: np.average((y - p) ** 2, weights=w),
    "Scaled Brier": _scaled_brier,
    "Log loss": lambda p, y, w: np.average(-stats.bernoulli.logpmf(y, p), weights=w),
    "Observed/expected": lambda p, y, w: np.log(w @ y / (w @ p)),
    "Calibration-in-the-large": _shift,
    "Intercept": lambda p, y, w: _line(p, y, w)[0],
    "Slope": lambda p, y, w: _line(p, y, w)[1],
}


def jackknifed(statistic, weights=None, cluster=None):
    """The estimate, and how far its 95% limits reach."""
    w = np.ones(400) if weights is None else weights * 1.0
    unit = np.arange(400) if cluster is None else cluster
    k = unit.max() + 1
    values = np.array([statistic(P[unit != u], Y[unit != u], w[unit != u]) for u in range(k)])
    factor = Z if cluster is None else stats.t.ppf(0.975, k - 1)
    return statistic(P, Y, w), factor * np.sqrt((k - 1) * values.var())


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", STATISTICS)
def test_limits_are_the_jackknifes(name, design):
    row = rc.assess(P, Y, B=20, seed=1, **DESIGNS[design]).table.loc[name].to_numpy()
    estimate, lower, upper = np.log(row) if name == "Observed/expected" else row
    expected, reach = jackknifed(STATISTICS[name], **DESIGNS[design])
    same(estimate, expected, 1e-7)
    np.testing.assert_allclose([estimate - lower, upper - estimate], reach, rtol=0.05)


def test_spiegelhalters_limits_are_the_jackknifes():
    def z(p, y, w):
        lever = 1 - 2 * p
        return np.mean((y - p) * lever) * np.sqrt(400 / np.mean(lever**2 * p * (1 - p)))

    estimate, reach = jackknifed(z)
    row = rc.assess(P, Y, B=20, seed=1).table.loc["Spiegelhalter z"]
    same(row, [estimate, estimate - reach, estimate + reach], 0.005)


@pytest.mark.parametrize("design", ["weighted", "clustered"])
def test_spiegelhalters_z_of_a_survey_is_a_mean_over_its_error(design):
    mean, reach = jackknifed(
        lambda p, y, w: np.average((y - p) * (1 - 2 * p), weights=w), **DESIGNS[design]
    )
    z, lower, upper = rc.assess(P, Y, B=20, seed=1, **DESIGNS[design]).table.loc["Spiegelhalter z"]
    np.testing.assert_allclose([z / (upper - z), z / (z - lower)], mean / reach, rtol=0.01)


def test_few_events_give_students_limits():
    p, y = risks(300, intercept=-3)
    assert 5 < y.sum() < 30
    errors, row = (y - p) ** 2, rc.assess(p, y, B=20, seed=1).table.loc["Brier"]
    same(row[1:], stats.t.interval(0.95, y.sum() - 1, errors.mean(), stats.sem(errors)))


def test_exact_limits_shrink_the_sample_by_the_design_effect():
    p, y = risks(300, intercept=-3)
    cluster = np.argsort(np.argsort(y, kind="stable")) // 3
    rate, totals = y.mean(), np.bincount(cluster, y)
    n = rate * (1 - rate) / (stats.sem(totals) / 3) ** 2
    limits = stats.beta.ppf([0.025, 0.975], n * rate + np.r_[0, 1], n * (1 - rate) + np.r_[1, 0])
    same(
        rc.assess(p, y, cluster=cluster, seed=1).table.loc["Observed/expected"][1:],
        limits / p.mean(),
    )


def test_the_limits_of_the_brier_scores_parts():
    table = rc.assess(P, Y, B=20, seed=1).table
    best = IsotonicRegression().fit_transform(P, Y)
    steps = np.unique(best)
    overfit = 1.5 * (steps * (1 - steps)).sum() / 400
    for name, against in (("Miscalibration", P), ("Discrimination", Y.mean())):
        gain = (Y - against) ** 2 - (Y - best) ** 2
        lower, upper = np.array(stats.norm.interval(0.95, gain.mean(), stats.sem(gain))) - overfit
        same(table.loc[name], [gain.mean(), max(lower, 0), upper])
    rates = np.array(stats.binomtest(Y.sum(), 400).proportion_ci(method="wilson"))
    same(table.loc["Uncertainty"][1:], rates * (1 - rates))


@pytest.mark.parametrize("smoother", ["loess", "lowess", "spline"])
@pytest.mark.parametrize("weights", [None, 1 + np.arange(400) % 3])
def test_the_errors_summarise_the_curve(smoother, weights):
    options = {"smoother": smoother, "weights": weights}
    gap = np.abs(rc.cal_curve(P, Y, grid=P, **options).curve["observed"].to_numpy() - P)
    gap = gap if weights is None else gap.repeat(weights)
    ours = rc.assess(P, Y, B=20, seed=1, **options).table["estimate"]
    same(ours[["ICI", "Emax", "ECI"]], [gap.mean(), gap.max(), 100 * np.mean(gap**2)])
    same(ours[["E50", "E90"]], np.quantile(gap, [0.5, 0.9]), 1e-9 if weights is None else 1e-3)


def test_the_limits_of_large_errors_match_their_spread_over_samples():
    rng, names = np.random.default_rng(0), ["ICI", "E50", "E90", "ECI", "Share across 0.3"]
    tables = []
    for _ in range(120):
        p = rng.uniform(0.1, 0.5, 3000)
        y = rng.random(3000) < 1.5 * p + 0.05
        tables.append(rc.assess(p, y, thresholds=0.3, B=200, seed=1).table.loc[names])
    tables = np.array(tables)
    width = (tables[:, :, 2] - tables[:, :, 1]).mean(axis=0)
    np.testing.assert_allclose(width, 2 * Z * tables[:, :, 0].std(axis=0), rtol=0.2)


@pytest.mark.parametrize("smoother", ["loess", "lowess"])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_band_is_the_score_interval_of_a_weighted_sum(smoother, design):
    options = {"smoother": smoother, "as_rms": True, "band": None}
    options |= {"weights": DESIGNS[design]["weights"]} if design == "weighted" else {}
    curve = rc.assess(P, Y, smoother=smoother, B=20, seed=1, **DESIGNS[design]).curve[15:60:15]
    grid = np.append(curve["predicted"], P)
    heights = rc.cal_curve(P, Y, grid=grid, **options).curve["observed"].to_numpy()
    says = np.array(
        [
            rc.cal_curve(P, np.arange(400) == row, grid=grid[:3], **options).curve["observed"]
            for row in range(400)
        ]
    )
    height, fitted, z = heights[:3], heights[3:].clip(0, 1), Z
    variance = fitted * (1 - fitted) @ says**2
    if design != "simple":
        unit = DESIGNS[design].get("cluster", np.arange(400))
        totals = np.array([np.bincount(unit, say * (Y - fitted)) for say in says.T])
        variance = (totals**2).sum(axis=1) * (unit.max() + 1) / unit.max()
        z = stats.t.ppf(0.975, 99) if design == "clustered" else Z
    for limit in curve[["lower", "upper"]].to_numpy().T:
        there = variance + (says**2).sum(axis=0) * (limit * (1 - limit) - height * (1 - height))
        np.testing.assert_allclose(np.abs(limit - height), z * np.sqrt(there), rtol=0.03)


def test_a_band_that_rests_on_one_subject_is_exact():
    p, y = np.append(np.linspace(0.01, 0.1, 200), 0.9), np.arange(201) % 20 == 0
    same(rc.cal_curve(p, y, smoother="lowess", grid=[0.9]).curve.iloc[0, 1:], [1, 0.025, 1], 0.005)


def test_the_isotonic_band_of_distant_steps_is_wilsons():
    p, events = np.repeat([0.1, 0.5, 0.9], 500), [50, 250, 450]
    curve = rc.cal_curve(
        p, np.arange(1500) % 500 < np.repeat(events, 500), smoother="isotonic"
    ).curve
    wilson = [stats.binomtest(k, 500).proportion_ci(method="wilson") for k in events]
    same(curve[["lower", "upper"]], wilson, 0.003)


def test_weighted_bins_have_the_variance_of_a_ratio():
    weights = DESIGNS["weighted"]["weights"]
    row = rc.cal_curve(P, Y, smoother="bins", bins=1, weights=weights).curve.iloc[0]
    rate, reach = jackknifed(lambda p, y, w: np.average(y, weights=w), weights)
    same([row["observed"], row["predicted"]], [rate, np.average(P, weights=weights)])
    np.testing.assert_allclose(row["upper"] - row["lower"], 2 * reach, rtol=0.02)


@pytest.mark.parametrize("design", ["weighted", "clustered"])
def test_net_benefits_limits_are_the_jackknifes(design):
    estimate, reach = jackknifed(
        lambda p, y, w: np.average((p >= 0.3) * (y - (1 - y) * 3 / 7), weights=w), **DESIGNS[design]
    )
    row = rc.decision_curve(P, Y, thresholds=0.3, **DESIGNS[design]).table.iloc[0]
    same(row[["net_benefit", "lower", "upper"]], estimate + reach * np.r_[0, -1, 1], 2e-4)


def test_quantile_calibrations_limits():
    rng = np.random.default_rng(0)
    y, table = rng.normal(size=200), {0.1: np.full(200, -1.0), 0.9: np.full(200, 1.0)}
    result = rc.quantile_calibration(table, y, conf_int=0.9)
    counts = (y <= -1).sum(), (y <= 1).sum(), (np.abs(y) <= 1).sum()
    wilson = [stats.binomtest(k, 200).proportion_ci(0.9, "wilson") for k in counts]
    same(result.curve[["lower", "upper"]], wilson[:2])
    same(result.table.iloc[0, 1:], wilson[2])
    loss = np.mean([np.maximum(q * (y - v), (q - 1) * (y - v)) for q, v in table.items()], axis=0)
    same(
        result.table.loc["Pinball loss"][1:], stats.norm.interval(0.9, loss.mean(), stats.sem(loss))
    )


def test_a_quantile_recalibration_is_cross_fitted():
    y, levels = np.random.default_rng(0).normal(0.5, 2, 40), np.arange(1, 20) / 20
    below = np.empty((40, 19))
    for fold in rc.RRandom(1).sample(40).reshape(4, 10):
        others = stats.mstats.mquantiles(np.delete(y, fold), levels, alphap=0, betap=0)
        below[fold] = y[fold, None] <= others
    after = rc.recalibrate(stats.norm(np.zeros(40)), y, B=4, seed=1).comparison["after"]
    same(after.curve["observed"], below.mean(axis=0))


def test_a_large_bin_with_one_event_has_an_exact_lower_limit():
    row = rc.cal_curve([0.01] * 100, np.arange(100) == 0, smoother="bins").curve.iloc[0]
    exact, wilson = (stats.binomtest(1, 100).proportion_ci(method=m) for m in ("exact", "wilson"))
    same(row[["lower", "upper"]], [exact.low, wilson.high])
