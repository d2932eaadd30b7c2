import numpy as np
import pandas as pd
import polars as pl
import pytest

import rmscal as rc
from tests.support import refused, risks, said, same

P, Y = risks()
DIED = np.where(Y, "died", "survived")
VERBS = [rc.assess, rc.cal_curve, rc.val_prob, rc.decision_curve, rc.recalibrate]


def auc(y, **options):
    return rc.assess(P, y, seed=1, B=20, **options).table.loc["AUC", "estimate"]


@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("y", [DIED, pd.Categorical(np.where(Y, "case", "control"))])
def test_labels_do_not_say_what_a_bare_risk_predicts(verb, y):
    with refused("does not say what the predictions are the risk of.*event="):
        verb(P, y)


@pytest.mark.parametrize("levels", [("No", "Yes"), ("N", "y"), ("false", "TRUE"), ("2", "10")])
@pytest.mark.parametrize("order", [1, -1])
def test_plain_labels_do_in_any_order(levels, order):
    same(auc(pd.Categorical(np.take(levels, Y), levels[::order])), auc(Y))


def test_a_recalibration_keeps_its_event(tmp_path):
    rc.recalibrate(P, DIED, event="died", seed=1).save(tmp_path / "repair.json")
    repair = rc.load(tmp_path / "repair.json")
    same(repair.predict(P), rc.recalibrate(P, Y, seed=1).predict(P))
    assert repair.event == "y = died"
    assert "risk of y = died" in said(repair)
    same(rc.val_prob(repair.predict(P), DIED).stats["C (ROC)"], auc(Y))


def test_reversed_risks_are_not_turned_round_unasked():
    with refused("run against y = 2.*event="):
        rc.recalibrate(P, 2 - Y, seed=1)
    assert rc.recalibrate(P, 2 - Y, event=2, seed=1).params["Slope"] < 0


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, dict, lambda d: [*d.values()]])
def test_several_columns_give_a_group_per_combination(container):
    sex, site = np.tile(["f", "m"], 500), np.repeat([2, 1], 500)
    result = rc.assess(P, Y, by=container({"sex": sex, "site": site}), B=20, seed=1)
    assert list(result.counts.index) == ["f, 1", "f, 2", "m, 1", "m, 2", "Overall"]
    rows = (sex == "m") & (site == 1)
    same(result.table.loc["m, 1"], rc.assess(P[rows], Y[rows], B=20, seed=1).table)


def test_names_of_columns_need_data():
    data = pd.DataFrame({"p": P, "y": Y, "sex": ["f", "m"] * 500, "old": P > 0.3})
    with refused(r"no data to look in.*data\[\['sex', 'old'\]\]"):
        rc.assess(P, Y, by=["sex", "old"])
    report = rc.report("p", "y", data=data, by=["sex", "old"], seed=1)
    assert report.results["assess"].calibration.title("f, TRUE") == "sex, old = f, TRUE"
    assert len(report.results["assess"].counts) == 5


def test_a_group_that_is_one_cluster_has_its_own_limits():
    site = np.arange(1000) % 5
    result = rc.assess(P, Y, by=site, cluster=site, seed=1)
    same(result.table.loc["3"], rc.assess(P[3::5], Y[3::5], seed=1).table)
    same(result.overall, rc.assess(P, Y, cluster=site, seed=1).table)
    with refused("cluster has one level"):
        rc.assess(P, Y, cluster=site * 0)


def test_a_threshold_is_the_decimal_that_was_meant():
    p = P.round(1)
    same(
        rc.decision_curve(p, Y, thresholds=np.arange(0.1, 0.8, 0.1)).table,
        rc.decision_curve(p, Y, thresholds=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]).table,
    )


@pytest.mark.parametrize("terms", ["nodes", "meno"])
def test_risks_keep_their_event_in_any_order_but_not_through_arithmetic(terms):
    data = rc.datasets.gbsg()
    p, y = rc.lrm(f"status ~ {terms}", data, event=0).predict(data), data["status"]
    rows = data.sample(100, random_state=1).index
    assert rc.cal_curve(p[rows], y[rows]).event == "status = 0"
    for derived in (1 - p, p * 0.99, p**2):
        assert rc.cal_curve(derived, y).event == "status = 1"
