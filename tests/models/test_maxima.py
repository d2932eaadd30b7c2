"""Whatever has a maximum reaches it."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import logit

import rmscal as rc
from rmscal.regression.refitting import RegressionModel
from rmscal.resampling.model import Training
from tests.support import mk, same
from validation.rare_predictors import FORMULA, rare_data


def table(*counts):
    cells = pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 0, 1]})
    return cells.loc[cells.index.repeat(counts)].reset_index(drop=True)


@pytest.mark.parametrize(
    "counts", [(480, 20, 2, 8), (99_990, 10, 1, 99), (20, 480, 8, 2), (5000, 1, 1, 1)]
)
def test_a_two_by_two_table_gives_its_odds_ratio(counts):
    a, b, c, d = counts
    fit = rc.lrm("y ~ x", table(*counts))
    same(fit.params, np.log([b / a, a * d / (b * c)]))
    same(fit.bse["x"], np.sqrt(1 / a + 1 / b + 1 / c + 1 / d))


def test_rare_strong_predictors_fit_as_in_statsmodels():
    rng, compared = np.random.default_rng(5), 0
    for data in (rare_data(rng) for _ in range(60)):
        with warnings.catch_warnings(action="ignore"):
            glm = smf.glm(FORMULA, data, family=sm.families.Binomial()).fit(tol=1e-12)
        if glm.converged and glm.bse.max() < 100:
            fit, compared = rc.lrm(FORMULA, data), compared + 1
            same([fit.params, fit.bse], [glm.params, glm.bse], 1e-5)
    assert compared >= 30


def test_an_ordinal_fit_with_a_rare_strong_predictor():
    data = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [0, 1, 2] * 2})
    data["n"] = [4900, 50, 50, 2, 2, 16]
    fit = rc.lrm("ordered(y) ~ x", data, freq_weights="n")

    def log_likelihood(b):
        reached = 1 / (1 + np.exp(-np.array([np.inf, *b[:2], -np.inf]) - b[2] * np.c_[[0, 1]]))
        return data["n"] @ np.log(-np.diff(reached)).ravel()

    best = fit.params.to_numpy()
    slopes = [log_likelihood(best + h) - log_likelihood(best - h) for h in 1e-5 * np.eye(3)]
    same(slopes, 0)


def test_a_refit_that_r_drops_is_solved_unless_as_rms():
    regression = rc.lrm("y ~ x", table(480, 20, 100, 1)).data.regression
    training = Training(np.array([[480.0, 20, 2, 8]]), regression.rows.y[None], np.zeros(1, int))
    solved = RegressionModel(regression).refit(training)
    same(solved.predictions, [logit([0.04, 0.04, 0.8, 0.8])])
    assert list(RegressionModel(regression, as_rms=True).refit(training).failures) == [0]


def test_fits_in_threads_leave_the_warning_filters_alone():
    data = mk()
    expected = rc.lrm("y ~ x + z", data).results.params
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: rc.lrm("y ~ x + z", data).results.params, range(40)))
    same(results, [expected] * 40)
    assert warnings.filters == before
