import numpy as np
import pytest

from rmscal.measures.censored.follow_up import FollowUp, join_rows


def follow_up(time, status, u, entry=None):
    return FollowUp.until(np.array([entry or [0] * len(time), time, status], float), u)


def risk(seen, weight=None):
    return seen.life_table(np.atleast_2d(weight or np.ones(len(seen))) * 1.0).risk


def test_kaplan_meier_by_hand_with_an_event_at_time_0_and_censoring_after_a_tied_event():
    seen = follow_up([0, 1, 1, 2, 3, 9], [1, 1, 0, 1, 0, 1], 3)
    assert risk(seen) == pytest.approx(1 - 5 / 6 * 4 / 5 * 2 / 3)
    assert seen.survived.tolist() == [False] * 4 + [True] * 2


def test_aalen_johansen_by_hand():
    seen = follow_up([1, 2, 3, 4, 5], [2, 0, 1, 2, 0], 5)
    assert risk(seen) == pytest.approx(4 / 5 * 1 / 3)


def test_a_late_entrant_is_not_at_risk_before_or_at_entry():
    seen = follow_up([1, 2, 3, 3], [1, 1, 0, 0], 3, entry=[0, 0, 1, 2])
    assert risk(seen) == pytest.approx(1 - 1 / 2 * 1 / 2)


def test_each_set_has_its_own_weights():
    seen = follow_up([1, 2, 3], [1, 1, 0], 3)
    assert risk(seen, [[2, 0, 2], [0, 0, 1]]).tolist() == [0.5, 0]


def test_start_stop_rows_are_joined_unless_there_is_a_gap():
    y = np.array([[1, 0, 0, 3, 2], [2, 1, 2, 4, 5], [0, 0, 0, 1, 1]], float)
    joined, rows = join_rows(y, np.array([0, 0, 1, 1, 0]))
    assert joined.T.tolist() == [[0, 5, 1], [0, 2, 0], [3, 4, 1]]
    assert rows.tolist() == [1, 2, 3]
