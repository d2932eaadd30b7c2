"""Forecasts and recalibrations, against a peer or a plain loop."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from sklearn.isotonic import IsotonicRegression

import rmscal as rc
from tests.support import mk, risks, same


def test_an_updated_linear_model_is_the_regression_on_its_predictions():
    fit, new = rc.ols("x ~ z + y", mk()[:100]), mk()[100:].assign(x=lambda d: 3 + 2 * d["x"])
    peer = smf.ols("x ~ old", new.assign(old=fit.predict(new))).fit()
    same(rc.recalibrate(fit, data=new).predict(new), peer.fittedvalues)


@pytest.mark.parametrize("kind", ["weights", "freq_weights"])
def test_a_shrunk_model_keeps_the_weighted_event_rate(kind):
    data = mk().assign(w=lambda d: 4 - 3 * d["y"])
    fit = rc.lrm("y ~ x + z", data, **{kind: "w"})
    shrunk = rc.recalibrate(fit, method="shrink", B=20, seed=1)
    same(data["w"] @ shrunk.predict(data), data["w"] @ data["y"])


def test_cross_fitting_keeps_clusters_whole():
    (p, y), cluster, crossed = risks(300), np.arange(300) % 6, np.empty(300)
    for fold in rc.RRandom(1).sample(6).reshape(3, 2):
        held = np.isin(cluster, fold)
        others = IsotonicRegression(out_of_bounds="clip").fit(p[~held], y[~held])
        crossed[held] = others.predict(p[held])
    result = rc.recalibrate(p, y, method="isotonic", cluster=cluster, B=3, seed=1)
    same(result.table.loc["Brier", ("after", "estimate")], np.mean((crossed - y) ** 2))


def test_an_outcome_on_either_limit_is_covered():
    result = rc.quantile_calibration({0.25: [1] * 5, 0.75: [3] * 5}, [0, 1, 2, 3, 4])
    same(result.table.loc["Coverage of the 50% interval", "estimate"], 3 / 5)


def test_an_update_keeps_the_models_clusters_whole():
    data = mk(400).assign(site=np.arange(400) // 8)
    fit = rc.lrm("y ~ x + z", data[:200], cluster="site")
    inherited, given = (
        rc.recalibrate(fit, data=data[200:], seed=1, **options).recalibration.table
        for options in ({}, {"cluster": "site"})
    )
    same(inherited, given)


def test_an_updated_cox_models_equation_holds_its_new_baseline():
    data = rc.datasets.gbsg()
    fit = rc.cph("Surv(rfstime, status) ~ log(nodes)", data[::2])
    updated = rc.recalibrate(fit, data=data[1::2], u=1000, method="intercept", seed=1)
    assert updated.equation().text == updated.equation(u=1000).text != fit.equation(u=1000).text
