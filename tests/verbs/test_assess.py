import contextlib

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import special, stats
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import rmscal as rc
from tests.support import mk, quiet, refused, risks, said, same, warned

P, Y = risks(slope=0.7)
WEIGHTS, FAMILY = 1 + np.arange(1000) % 4, np.arange(1000) // 5


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_scores_are_scikit_learns(weights):
    p = P.round(2).clip(0.01, 0.99)
    table = rc.assess(p, Y, weights=weights, seed=1).table["estimate"]
    scorers = metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss, metrics.r2_score
    same(
        table[["AUC", "Brier", "Log loss", "Scaled Brier"]],
        [score(Y, p, sample_weight=weights) for score in scorers],
    )
    best = metrics.brier_score_loss(
        Y, IsotonicRegression().fit_transform(p, Y, sample_weight=weights), sample_weight=weights
    )
    same(table["Brier"] - table["Miscalibration"], best)
    same(table["Miscalibration"] - table["Discrimination"] + table["Uncertainty"], table["Brier"])


def test_the_auc_has_delongs_interval():
    p = P.round(1)
    wins = np.heaviside(p[Y == 1][:, None] - p[Y == 0], 0.5)
    reach = stats.norm.ppf(0.975) * np.hypot(
        stats.sem(wins.mean(axis=0)), stats.sem(wins.mean(axis=1))
    )
    same(rc.assess(p, Y, seed=1).table.loc["AUC"], wins.mean() + np.array([0, -reach, reach]))


def test_both_intercepts_and_the_slope_have_cluster_robust_intervals():
    table, logits = rc.assess(P, Y, cluster=FAMILY, seed=1).table, special.logit(P)
    robust = {
        "disp": 0,
        "cov_type": "cluster",
        "cov_kwds": {"groups": FAMILY, "use_correction": False},
    }
    fits = (
        sm.Logit(Y, np.ones(1000), offset=logits).fit(**robust),
        sm.Logit(Y, sm.add_constant(logits)).fit(**robust),
    )
    estimates, errors = (
        np.concatenate([getattr(fit, name) for fit in fits]) for name in ("params", "bse")
    )
    reach = stats.t.ppf(0.975, 199) * errors * np.sqrt(200 / 199)
    same(
        table.loc[["Calibration-in-the-large", "Intercept", "Slope"]].T,
        [estimates, estimates - reach, estimates + reach],
        1e-7,
    )


def test_copies_in_one_cluster_add_no_precision():
    once = rc.assess(P, Y, thresholds=0.3, seed=1).table
    thrice = rc.assess(
        P.repeat(3), Y.repeat(3), thresholds=0.3, cluster=np.arange(3000) // 3, seed=1
    ).table
    ratio = (thrice["upper"] - thrice["lower"]) / (once["upper"] - once["lower"])
    assert ratio.drop("Share across 0.3").between(0.8, 1.25).all()


def test_thresholds_are_read_off_the_curve():
    table = rc.assess(P, Y, thresholds=[0.2], seed=1).table
    same(table.loc["Observed risk at 0.2"], rc.cal_curve(P, Y, grid=[0.2]).curve.iloc[0, 1:])
    observed = rc.cal_curve(P, Y, grid=P).curve["observed"]
    same(table.loc["Share across 0.2", "estimate"], np.mean((observed >= 0.2) != (P >= 0.2)))


@pytest.mark.parametrize(
    ("intercept", "slope", "verdict"),
    [
        (0, 1, "do not show"),
        (-0.6, 1, "are too high on average."),
        (0.6, 1, "are too low on average."),
        (0, 0.5, "are too extreme"),
        (0, 1.6, "are too timid"),
        (0, -1, "run against the outcome"),
    ],
)
def test_the_verdict_says_only_what_the_intervals_show(intercept, slope, verdict):
    p = np.repeat(np.linspace(0.1, 0.9, 9), 200)  # outcomes in just their true proportions
    y = np.tile(np.arange(200) + 0.5, 9) / 200 < special.expit(intercept + slope * special.logit(p))
    assert verdict in rc.assess(p, y, seed=1).verdict


def test_groups_get_the_table_of_their_own_rows():
    period = pd.Series(pd.to_datetime(["2021-01-01", "2020-01-01"] * 500), name="period")
    result = rc.assess(P, Y, by=period, seed=1)
    assert list(result.counts.index) == ["2020-01-01", "2021-01-01", "Overall"]
    same(result.table.loc["2020-01-01"], rc.assess(P[1::2], Y[1::2], seed=1).table)
    same(result.table.loc["Overall"], rc.assess(P, Y, seed=1).table)
    assert len(result.plot().figure.axes) == 3


_pairs = st.lists(
    st.tuples(
        st.sampled_from([0, 1, 0.5, 1e-300]) | st.floats(0, 1), st.booleans(), st.integers(0, 2)
    ),
    min_size=2,
    max_size=25,
)


@settings(max_examples=150)
@given(_pairs, st.sampled_from([None, "by", "weights", "cluster"]))
@example([(0, False, 0), (0, False, 1), (0, True, 0), (0, True, 1)], "cluster")
def test_any_sample_gives_ordered_intervals_or_a_clear_error(rows, option):
    p, y, extra = map(list, zip(*rows, strict=True))
    with quiet(), contextlib.suppress(rc.RmscalError):
        result = rc.assess(
            p, y, thresholds=0.5, B=20, seed=1, **({option: extra} if option else {})
        )
        estimate, lower, upper = result.table.to_numpy().T
        assert not ((lower > estimate + 1e-9) | (upper < estimate - 1e-9)).any()
        assert "AUC" in said(result)
        assert len(rc.val_prob(p, y).stats) == 18
        assert "Overall" in said(rc.val_prob(p, y, group=extra))


def test_net_benefit_follows_its_definition():
    p, cuts = P.round(1), np.array([0, 0.2, 0.5])
    terms = (p >= cuts[:, None]) * np.where(Y, 1, -(cuts / (1 - cuts))[:, None])
    table = rc.decision_curve(p, Y, thresholds=cuts).table
    same(table["net_benefit"], terms.mean(axis=1))
    same(table["upper"] - table["net_benefit"], stats.norm.ppf(0.975) * stats.sem(terms, axis=1))
    same(table["treat_all"], Y.mean() - (1 - Y.mean()) * cuts / (1 - cuts))


def test_net_benefit_of_a_fit_is_corrected_by_the_same_resamples():
    data, stream, gaps = mk(), rc.RRandom(1), []
    for _ in range(5):
        rows = data.iloc[stream.sample(200, replace=True)]
        refit = rc.lrm("y ~ x + z", rows)
        training, test = (
            rc.decision_curve(refit.predict(d), d["y"]).table["net_benefit"] for d in (rows, data)
        )
        gaps.append(training - test)
    table = rc.decision_curve(rc.lrm("y ~ x + z", data), B=5, seed=1).table
    same(table["apparent"] - table["net_benefit"], np.mean(gaps, axis=0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.decision_curve(P), "predictions and outcomes"),
        (lambda: rc.decision_curve(P, Y, B=100), "B= is for resampling"),
        (lambda: rc.decision_curve(P, Y, thresholds=[10, 20]), "thresholds must be"),
        (lambda: rc.decision_curve(rc.ols("x ~ z", mk())), "model of risk"),
        (lambda: rc.assess(P, Y, by=range(1000)), "1,000 levels"),
    ],
)
def test_bad_options(call, message):
    with refused(message):
        call()


def test_a_row_without_a_group_counts_overall():
    with warned("by is missing in 1 row"):
        result = rc.assess(P, Y, by=[None] + ["a", "b", "c"] * 333, seed=1)
    assert result.counts["n"].tolist() == [333, 333, 333, 1000]
