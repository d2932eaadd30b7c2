from dataclasses import replace

import numpy as np
from scipy import stats

from rmscal.inference.estimate import Basis, Estimate
from tests.support import refused, same

COVARIANCE = np.array([[4.0, 1, 0], [1, 2, -1], [0, -1, 3]])
ESTIMATE = Estimate(np.array([1.0, 2, -3]), COVARIANCE)


def test_a_contrast_and_its_limits_by_hand():
    value, error = ESTIMATE.contrast(np.array([[0.0, 1, -1]]))
    same([value[0], error[0]], [5, 7**0.5])
    for df, law in ((np.inf, stats.norm()), (4, stats.t(4))):
        estimate = replace(ESTIMATE, df=df)
        limits = estimate.limits(value, error, 0.9)
        same([limits["lower"][0], limits["upper"][0]], 5 + 7**0.5 * law.ppf([0.05, 0.95]))
        same(estimate.p_values(np.array([-2.0])), [2 * law.sf(2)])


def test_the_errors_of_many_contrasts():
    weights = np.random.default_rng(1).normal(size=(10_000, 3))
    same(ESTIMATE.errors(weights) ** 2, np.einsum("ij,jk,ik->i", weights, COVARIANCE, weights))


def test_a_joint_test_by_hand():
    chi_square = (3 * 4 - 2 * 6 + 2 * 9) / 5
    same(ESTIMATE.wald_tests([[1, 2]]), [[chi_square], [stats.chi2(2).sf(chi_square)]])
    clustered = replace(ESTIMATE, kind="cluster", df=9, n_clusters=10)
    same(clustered.wald_tests([[1, 2]])[1], [stats.f(2, 8).sf(chi_square * 8 / 18)])
    assert np.isnan(replace(clustered, n_clusters=2).wald_tests([[1, 2]])).all()


def test_a_basis_changes_no_result():
    centre, mixing = np.array([5.0, -2]), np.array([[1.0, 0, 0], [0, 2, 1], [0, 0, 0.5]])
    to_working = np.linalg.inv(mixing) @ np.array([[1, *centre], [0, 1, 0], [0, 0, 1]])
    working = to_working @ COVARIANCE @ to_working.T
    other = Estimate(ESTIMATE.values, working, basis=Basis(centre, mixing))
    weights = np.array([[1.0, 3, 4], [0, 1, 1]])
    same(other.covariance, COVARIANCE)
    same(other.contrast(weights), ESTIMATE.contrast(weights))
    same(other.wald_tests([[0, 2]]), ESTIMATE.wald_tests([[0, 2]]))


def test_without_a_covariance_there_is_no_test():
    with refused("no covariance"):
        Estimate(np.ones(2)).wald_tests([[0]])
