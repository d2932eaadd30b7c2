"""Net benefit's limits where few events lie above a threshold."""

import numpy as np
import pytest
from scipy import stats

import rmscal as rc
from tests.support import same

P = np.array([0.02] * 170 + [0.06] * 30)


def limits(events, censored=False):
    y = (np.arange(200) < 3) | (np.arange(200) >= 200 - events)
    given = {"y": rc.Surv(np.where(y, 1, 2), y), "u": 2} if censored else {"y": y}
    return rc.decision_curve(P, thresholds=0.05, **given).table.iloc[0][["lower", "upper"]]


@pytest.mark.parametrize("censored", [False, True])
def test_they_cover_at_every_true_risk(censored):
    lower, upper = np.transpose([limits(events, censored) for events in range(31)])
    for risk in (0.01, 0.03, 0.06, 0.1, 0.2, 0.5, 0.95):
        truth = 0.15 * (risk - 0.05) / 0.95
        assert (
            stats.binom.pmf(np.arange(31), 30, risk) @ ((lower <= truth) & (truth <= upper)) > 0.93
        )
    assert upper[0] > 0  # no event among 30 does not show harm


def test_with_everyone_treated_they_are_wilsons():
    y = np.arange(200) < 9
    row = rc.decision_curve(P, y, thresholds=0.01).table.iloc[0]
    wilson = np.array(stats.binomtest(9, 200).proportion_ci(method="wilson"))
    same(row[["lower", "upper"]], (wilson - 0.01) / 0.99, 2e-4)
