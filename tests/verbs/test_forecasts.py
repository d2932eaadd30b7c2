import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_pinball_loss

import rmscal as rc
from tests.support import mk, refused, said, same

RNG = np.random.default_rng(0)
MEAN = RNG.normal(size=3000)
Y = MEAN + RNG.normal(size=3000)
LEVELS = np.arange(1, 20) / 20
NARROW = stats.norm(MEAN + 0.3, 0.6)
TABLE = pd.DataFrame({level: NARROW.ppf(level) for level in LEVELS})


def test_a_distribution_and_its_table_of_quantiles_agree():
    one, other = rc.quantile_calibration(NARROW, Y), rc.quantile_calibration(TABLE.iloc[:, ::-1], Y)
    same(one.curve, other.curve)
    same(one.curve["observed"], TABLE.ge(Y, axis=0).mean())
    shared = ["Coverage of the 80% interval", "Pinball loss"]
    same(one.table.loc[shared], other.table.loc[shared])
    loss = np.mean([mean_pinball_loss(Y, TABLE[level], alpha=level) for level in LEVELS])
    same(one.table.loc[shared, "estimate"], [np.mean((TABLE[0.1] <= Y) & (TABLE[0.9] >= Y)), loss])
    same(one.pit["density"], np.histogram(NARROW.cdf(Y), 20, (0, 1), density=True)[0])


def test_true_forecasts_of_counts_are_calibrated():
    rate = np.exp(MEAN / 2)
    curve = rc.quantile_calibration(
        stats.poisson(rate), np.random.default_rng(1).poisson(rate)
    ).curve
    same(curve["observed"], curve["predicted"], 0.02)


def test_an_ols_fit_forecasts_with_its_prediction_interval():
    old, new = mk()[:15], mk()[15:]
    fit = rc.ols("x ~ z", old)
    limits = fit.results.get_prediction(np.column_stack([np.ones(185), new["z"]])).conf_int(
        obs=True, alpha=0.2
    )
    table = rc.quantile_calibration(fit, "x", data=new).table
    same(table.loc["Coverage of the 80% interval", "estimate"], new["x"].between(*limits.T).mean())


@pytest.mark.parametrize("forecast", [NARROW, TABLE])
def test_recalibration_repairs_the_quantiles(forecast, tmp_path):
    repair = rc.recalibrate(forecast, Y, seed=1)
    before, after = repair.table.loc["Coverage of the 90% interval", (slice(None), "estimate")]
    assert before < 0.7
    assert abs(after - 0.9) < 0.01
    quantiles = repair.predict(forecast, [0.05, 0.5, 0.95])
    same(quantiles.sub(MEAN, axis=0).mean(), stats.norm.ppf([0.05, 0.5, 0.95]), 0.06)
    repair.save(tmp_path / "repair.json")
    assert rc.load(tmp_path / "repair.json").predict(forecast, [0.05, 0.5, 0.95]).equals(quantiles)


def test_crossing_quantiles_are_counted():
    assert "cross in 1 rows" in said(rc.quantile_calibration({0.1: [0, 2], 0.9: [1, 1]}, [0, 0]))


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        (MEAN, "frozen SciPy distribution"),
        (stats.norm, "parameters first"),
        (stats.norm(MEAN[1:]), "3,000 values"),
        (stats.norm(pd.Series(MEAN)[::-1]), "index differs"),
        (stats.norm(MEAN, -1), "forecast missing"),
        (TABLE.rename(columns=lambda level: 100 * level), "levels as column names"),
    ],
)
def test_bad_forecasts(forecast, message):
    with refused(message):
        rc.quantile_calibration(forecast, pd.Series(Y))


@pytest.mark.parametrize(
    "forecast",
    [stats.t(5, MEAN, scale=2), stats.lognorm(s=0.5, loc=MEAN), stats.gamma(1 + MEAN**2)],
)
def test_any_familys_quantiles_are_scipys(forecast):
    table = {level: forecast.ppf(level) for level in LEVELS}
    same(
        *(rc.quantile_calibration(each, Y).table.loc["Pinball loss"] for each in (forecast, table))
    )
