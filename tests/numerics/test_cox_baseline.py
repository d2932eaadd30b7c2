"""The baseline's variance and absolute risk, by hand and by nudging each row's weight."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.sparse import eye_array

from rmscal.numerics.cox.baseline import Baseline, incidence_variance
from rmscal.numerics.cox.incidence import incidence, incidence_slopes
from rmscal.numerics.cox.likelihood import CoxDesign
from rmscal.numerics.cox.newton import maximise
from rmscal.numerics.cox.residuals import CoxResiduals
from rmscal.numerics.cox.risk_sets import RiskSets

RNG = np.random.default_rng(3)
N = 60
X, TIME, STATUS = RNG.normal(size=(N, 2)), RNG.integers(1, 20, N) * 1.0, RNG.integers(0, 3, N)
ENTRY, STRATUM = TIME - RNG.integers(1, 30, N), RNG.integers(0, 2, N)
NEW, TIMES = np.array([[1.0, -0.5]]) - X.mean(axis=0), np.arange(11.0)


def fitted(cause, weight):
    design = CoxDesign(RiskSets.of(TIME, cause == STATUS, ENTRY, STRATUM), X, efron=False)
    beta = maximise(design.likelihood(weight[None]), 1e-14).parameters[0]
    residuals = CoxResiduals(design, beta, weight)
    inverse = np.linalg.inv(residuals.point.information()[0])
    shifts = residuals.scores() @ inverse
    return Baseline(residuals, inverse, shifts.T @ shifts, eye_array(N)), np.exp(NEW @ beta)


def test_a_robust_variance_is_the_sum_of_squared_influences():
    def hazard(weight):
        baseline, relative = fitted(1, weight)
        return baseline.value(1, TIMES)[-1] * relative[0]

    baseline, relative = fitted(1, np.ones(N))
    variance = baseline.at(1, TIMES).variance_at(NEW, baseline.covariance)[0, -1] * relative[0] ** 2
    assert variance == pytest.approx((approx_fprime(np.ones(N), hazard, 1e-6) ** 2).sum(), 1e-4)


def test_so_is_that_of_an_absolute_risk():
    def risk(weight):
        causes, relative = zip(fitted(1, weight), fitted(2, weight), strict=True)
        steps = np.diff([cause.value(1, TIMES) for cause in causes])
        return incidence(steps[None], np.array([relative]))[0][0, 0]

    causes, relative = zip(fitted(1, np.ones(N)), fitted(2, np.ones(N)), strict=True)
    variance = incidence_variance(causes, 1, 10.0, NEW, np.array(relative))[0]
    assert variance == pytest.approx((approx_fprime(np.ones(N), risk, 1e-6) ** 2).sum(), 1e-4)


def test_absolute_risk_by_hand():
    """The second subject's last steps add up to 1.5, and share what is left as 4 to 1."""
    steps = np.array([[[0.1, 0.0, 0.4], [0.0, 0.2, 0.3]]])
    risk, free = incidence(steps, np.array([[[1.0, 3.0], [1.0, 1.0]]]))
    assert risk[0] == pytest.approx([0.1 + 0.9 * 0.8 * 0.4, 0.3 + 0.7 * 0.8 * 0.8])
    assert free[0] == pytest.approx([0.9 * 0.8 * 0.3, 0])


@pytest.mark.parametrize("last", [0.05, 2.0])
def test_the_slopes_of_absolute_risk(last):
    steps, relative = RNG.uniform(0.01, 0.1, (3, 6)), RNG.uniform(0.5, 2, (3, 1))
    steps[:, -2] = last

    def risk(flat):
        return incidence(flat.reshape(1, 3, 6), relative[None])[0][0, 0]

    expected = approx_fprime(steps.ravel(), risk)
    assert incidence_slopes(steps, relative).ravel() == pytest.approx(expected, abs=1e-6)
