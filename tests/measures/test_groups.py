"""Kaplan-Meier in groups of predicted risk."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmscal.measures.censored.follow_up import FollowUp
from rmscal.measures.censored.groups import GroupGaps
from rmscal.measures.censored.sample import CensoredSample, Risks


def test_by_hand():
    """One row alone; a plain group; one not followed to the end; one in which all fail."""
    survival = np.array([0.1, 0.2, 0.3, 0.5, 0.5, 0.5, 0.9, 1.0])
    y = np.array([np.zeros(8), [5, 1, 5, 1, 2, 2.5, 1, 1], [0, 1, 0, 1, 1, 0, 1, 1]])
    follow_up = FollowUp.until(y, 3)
    sample = CensoredSample(Risks(1 - survival[None]), follow_up, np.ones((1, 8)))
    groups = GroupGaps(follow_up, np.array([0, 0.2, 0.4, 0.8, 1])).of(sample)
    assert groups.predicted[0] == pytest.approx([0.1, 0.25, 0.5, 0.95])
    assert groups.observed[0] == pytest.approx([np.nan, 0.5, np.nan, 0], nan_ok=True)
    assert groups.error[0, 1] == pytest.approx(0.5**0.5)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([2, 3]))
def test_each_group_has_its_own_life_table(seed, delayed, codes):
    rng = np.random.default_rng(seed)
    time = rng.integers(0, 12, 300) * 1.0
    entry = np.maximum(time - rng.integers(1, 15, 300), 0) * delayed
    follow_up = FollowUp.until(np.array([entry, time, rng.integers(0, codes, 300)]), 6)
    risk, weight = rng.random((2, 300)), rng.poisson(1, (2, 300)) * rng.uniform(1, 2, 300)
    sample = CensoredSample(Risks(risk), follow_up, weight)
    observed = GroupGaps(follow_up, np.array([0, 0.4, 1])).of(sample).observed
    assert observed[:, 0] == pytest.approx(1 - follow_up.life_table(weight * (risk > 0.6)).risk)
