import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

from rmscal.measures.calibration_line import largest_gap
from tests.support import same


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.sampled_from([0.01, 0.3, 3, 50]))
def test_emax_is_the_largest_gap_on_rmss_whole_grid(seed, spread):
    intercept, slope = np.random.default_rng(seed).normal([0, 1], spread, (300, 2)).T
    risks = np.linspace(0, 1, 2001)
    gaps = expit(intercept[:, None] + slope[:, None] * logit(risks)) - risks
    with np.errstate(all="ignore"):
        same(largest_gap(intercept, slope), np.abs(gaps).max(axis=1), 1e-12)
