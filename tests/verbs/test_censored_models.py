"""The resampling verbs on a model of a censored outcome that is not a Cox fit."""

import numpy as np
import pytest

import rmscal as rc
from tests.support import mk, refused, said, same
from validation.survival_scenarios import HORIZON, Scenario


class Fixed(rc.Model):
    """Learns nothing, so has no optimism."""

    may_memorise, batch_size = False, 7

    def __init__(self, p, y):
        self.outcome, values = rc.code_outcome(rc.Surv(y[1], y[2], entry=y[0], cause=1))
        self.rows, self.p = rc.Rows.of(values), p

    def refit(self, training):
        assert self.outcome.horizon == HORIZON
        return rc.Refits(np.tile(self.p, (len(training.counts), 1)))


class Nearest(Fixed):
    """Has its rows by heart: the share of events among the five nearest."""

    may_memorise = True

    def refit(self, training):
        risks = []
        for rows, y, _ in training:
            near = np.abs(self.p[:, None] - self.p[rows]).argsort(axis=1)[:, :5]
            risks.append((self.outcome.observed(y) == 1)[near].mean(axis=1))
        return rc.Refits(np.array(risks))


SCENARIO = Scenario((0.4,) * 3, dependence=1, rival=0.1)


def drawn(n):
    return SCENARIO.draw(np.random.default_rng(0), n)[:2]


@pytest.fixture(scope="module")
def fixed():
    return Fixed(*drawn(5000))


def test_calibrate_finds_the_true_curve(fixed):
    grid = np.array([0.2, 0.4, 0.6])
    result = rc.calibrate(fixed, u=HORIZON, predy=grid, seed=1)
    same(result.curve["corrected"], SCENARIO.risk(SCENARIO.predictor(grid)), 0.025)
    assert result.event == "status = 1 by time 3"


def test_validate_finds_the_true_slope_and_no_optimism(fixed):
    table = rc.validate(fixed, u=HORIZON, seed=1).table
    assert table.index.tolist() == ["Dxy", "Intercept", "Slope", "AUC", "Brier"]
    truth = SCENARIO.risk(SCENARIO.predictor(fixed.p))
    slope = np.polyfit(*np.log(-np.log1p(-np.array([fixed.p, truth]))), 1)[0]
    same(table.loc["Slope", "index.corrected"], slope, 0.06)
    same(table["optimism"], 0, 0.015)


def test_permuted_outcomes_go_with_no_prediction(fixed):
    auc = rc.validate(fixed, u=HORIZON, method="randomization", seed=1).table.loc["AUC"]
    same(auc["training"], 0.5, 0.005)
    same(auc["test"], auc["index.orig"])


def test_a_subset_is_scored_alone(fixed):
    half = np.arange(5000) < 2500
    part = rc.validate(fixed, u=HORIZON, subset=half, B=2, seed=1, as_rms=True)
    alone = rc.validate(Fixed(fixed.p[half], fixed.rows.y[:, half].clip(0)), u=HORIZON, as_rms=True)
    same(part.table["index.orig"], alone.table["index.orig"], 1e-6)


@pytest.mark.parametrize("smoother", [None, "spline", "pseudo"])
def test_a_learner_that_memorises_is_judged_out_of_fold(smoother):
    model = Nearest(*drawn(600))
    result = rc.calibrate(model, u=HORIZON, seed=1, repeats=2, smoother=smoother)
    assert np.ptp(result.curve["corrected"].dropna()) < 0.5 * np.ptp(result.curve["apparent"])
    assert result.n == 600


def test_net_benefit_and_instability():
    model = Nearest(*drawn(600))
    table = rc.decision_curve(model, u=HORIZON, thresholds=[0, 0.3], seed=1, repeats=1).table
    assert table.loc[0.3, "net_benefit"] < table.loc[0.3, "apparent"]
    same(table.loc[0, "treat_all"], SCENARIO.risk(SCENARIO.predictor(model.p)).mean(), 0.04)
    assert "by time 3" in said(rc.instability(model, u=HORIZON, B=5, seed=1))


def test_recalibration_is_fitted_out_of_fold(fixed):
    repair = rc.recalibrate(fixed, u=HORIZON, B=2, seed=1)
    same(repair.predict([0.2, 0.6]), SCENARIO.risk(SCENARIO.predictor(np.array([0.2, 0.6]))), 0.025)
    assert repair.event == "status = 1 by time 3"


def test_what_is_refused(fixed):
    for verb in (rc.validate, rc.calibrate, rc.decision_curve, rc.instability):
        with refused("needs a horizon"):
            verb(fixed)
        with refused("u = 50 is past the end of follow-up"):
            verb(fixed, u=50)
        with refused("horizon of a censored outcome, and y is not"):
            verb(rc.lrm("y ~ x", mk()), u=3)
    with refused("No row has status = 1 by time 1e-09: the first is at"):
        rc.validate(fixed, u=1e-9)
    with refused('"hare" is not offered.*flexible'):
        rc.calibrate(fixed, u=HORIZON, smoother="hare")
