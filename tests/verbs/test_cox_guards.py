"""Cox models that would mislead are refused, or say what their figures mean."""

import numpy as np
import pandas as pd
import pytest

import rmscal as rc
from tests.cox_support import BASE, cohort, split

D = cohort()


@pytest.mark.parametrize(
    "formula",
    [
        "Surv(t, e) ~ x + x:log(t)",
        "Surv(t, e) ~ x + offset(t)",
        "Surv(t, e) ~ x + strat(t > 2)",
        "Surv(t / 12, k == 1) ~ x + I(k == 2)",
        "Surv(age, age + t, e) ~ x + t",
    ],
)
def test_the_outcome_is_no_predictor(formula):
    with pytest.raises(rc.RmscalError, match="part of the outcome"):
        rc.cph(formula, D.assign(age=50 + D.noise))


def test_as_rms_fits_the_time_as_a_predictor_with_a_warning():
    with pytest.warns(rc.RmscalWarning, match="part of the outcome"):
        fit = rc.cph("Surv(t, e) ~ x + x:log(t)", D, as_rms=True)
    copied = rc.cph("Surv(t, e) ~ x + x:log(copy)", D.assign(copy=D.t), as_rms=True)
    assert fit.params.to_numpy() == pytest.approx(copied.params.to_numpy())


def test_what_is_known_at_entry_may_predict():
    data = D.assign(age=50 + D.noise, end=50 + D.noise + D.t)
    assert len(rc.cph("Surv(age, age + t, e) ~ x + age", data).params) == 2
    with pytest.warns(rc.RmscalWarning, match="known at the start"):
        fit = rc.cph("Surv(end - age, e) ~ x + age", data)
    assert fit.params.to_numpy() == pytest.approx(rc.cph("Surv(t, e) ~ x + age", data).params)


def test_rows_split_at_every_event_may_use_their_exit():
    rows = split(D, np.sort(D.t[D.e == 1]))
    fit = rc.cph("Surv(a, b, e) ~ x + z + x:log(b)", rows, id="id")
    assert abs(fit.params.iloc[2]) < 0.2  # the true effect is constant
