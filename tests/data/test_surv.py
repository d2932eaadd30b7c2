import numpy as np
import pandas as pd
import pytest

from rmscal.data.surv import Surv
from tests.support import refused, warned

TIME = [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("status", "options", "codes"),
    [
        ([0, 1, 1, 0], {}, [0, 1, 1, 0]),
        ([False, True, True, False], {}, [0, 1, 1, 0]),
        ([False, True, True, False], {"cause": 1}, [0, 1, 1, 0]),
        ([1, 2, 2, 1], {}, [0, 1, 1, 0]),
        ([1, 1, 1, 1], {}, [1, 1, 1, 1]),
        ([0, 0, 0, 0], {}, [0, 0, 0, 0]),
        (["No", "Yes", "Yes", "No"], {}, [0, 1, 1, 0]),
        (["alive", "dead", "dead", "alive"], {"cause": "dead"}, [0, 1, 1, 0]),
        (["well", "ill", "ill", "well"], {"censored": "well"}, [0, 1, 1, 0]),
        ([0, 1, 2, 3], {"cause": 2}, [0, 2, 1, 3]),
        ([1, 2, 2, 1], {"cause": 1}, [1, 2, 2, 1]),
        ([1, 2, 3, 2], {"cause": 1, "censored": 2}, [1, 0, 2, 0]),
        (["censored", "relapse", "death", None], {"cause": "relapse"}, [0, 1, 2, np.nan]),
    ],
)
def test_how_a_status_is_read(status, options, codes):
    np.testing.assert_array_equal(Surv(TIME, status, **options).codes, codes)


@pytest.mark.parametrize(
    ("time", "status", "options", "message"),
    [
        (TIME, [0, 1, 2, 1], {}, "Which is the event.*cause=1"),
        (TIME, ["alive", "dead"] * 2, {}, "cause='dead'"),
        (TIME, [0, 1, 2, 1], {"cause": 3}, "cause=3 is not a value"),
        (TIME, [0, 1, 2, 1], {"cause": 1, "censored": 7}, "censored=7 is not a value"),
        (TIME, [0, 1, 2, 1], {"cause": 1, "censored": 1}, "must differ"),
        (TIME, list("abcb"), {"cause": "a"}, "Which means censored"),
        ([1, -2, 3, 4], [0, 1] * 2, {}, "time is negative in 1 of 4 rows"),
        ([1, np.inf, 3, 4], [0, 1] * 2, {}, "finite"),
        (TIME, [0, 1] * 2, {"entry": [0, 3, 0, 0]}, "entry = 3 and time = 2"),
        (TIME, [0, 1] * 2, {"entry": [0, 2, 0, 0]}, "must come before the exit"),
        (TIME, [0, 1], {}, "status has 2 values for 4 rows"),
        ([0, 1] * 20, np.arange(40) / 7, {}, "time comes first"),
        (pd.Series(TIME), pd.Series([0, 1] * 2, [3, 2, 1, 0]), {}, "index differs"),
    ],
)
def test_what_is_refused(time, status, options, message):
    with refused(message):
        Surv(time, status, **options)


def test_codes_without_a_0_may_hide_the_censored():
    with warned("never 0"):
        Surv(TIME, [1, 2, 3, 2], cause=1)


def test_a_time_of_0_is_at_risk():
    assert Surv([0, 1], [1, 0], entry=[0, 0]).y.tolist() == [[-np.inf] * 2, [0, 1], [1, 0]]


def test_times_parted_by_rounding_are_tied_at_any_scale():
    for unit in (1e-12, 1, 1e9):
        outcome = Surv(np.array([0.1 + 0.2, 0.3, 0.31]) * unit, [1, 1, 0])
        assert outcome.time[0] == outcome.time[1] < outcome.time[2]


def test_some_rows_keep_the_reading_of_all():
    outcome = Surv(pd.Series(TIME, list("abcd")), [1, 2, 1, 2])
    part = outcome[outcome.codes == 0]
    assert (part.codes.tolist(), part.index.tolist()) == ([0, 0], ["a", "c"])
