"""Requests that would quietly give a wrong or revealing result."""

import numpy as np
import pandas as pd
import pytest

import rmscal as rc
from tests.cox_support import cohort
from tests.support import mk, quiet, refused, same


@pytest.mark.parametrize(
    ("fitter", "formula"), [(rc.lrm, "e ~ x + rare"), (rc.cph, "Surv(t, e) ~ x + rare")]
)
def test_step_down_does_not_drop_a_separated_term(fitter, formula):
    data = cohort().assign(rare=lambda d: (d.e == 0) & (d.index < 40))
    with quiet():
        fit = fitter(formula, data)
        with refused("rare predicts the outcome perfectly"):
            rc.validate(fit, bw=True)
        assert rc.validate(fit, bw=True, force="rare", B=5, seed=1).kept["rare"].all()
        assert not rc.validate(fit, bw=True, as_rms=True, B=5, seed=1).kept["rare"].all()


@pytest.mark.parametrize("visits", [6, 25])
def test_patients_given_as_groups_point_to_cluster(visits):
    fit = rc.lrm("y ~ x", mk(600))
    with refused("use cluster="):
        rc.validate(fit, group=np.arange(600) // visits)
    assert rc.validate(fit, group=np.arange(600) // 30, B=2, seed=1).B == 2


def test_many_levels_of_the_outcome_are_still_groups():
    data = mk(200).assign(y=np.arange(200) % 20)
    with quiet():
        assert rc.validate(rc.lrm("y ~ x", data), group="y", B=2, seed=1).B == 2


@pytest.mark.parametrize("term", ["site", "catg(site)", "factor(site)"])
def test_levels_of_rows_filtered_out_are_not_saved(term):
    data = mk().assign(site=pd.Categorical(["a", "b"] * 99 + ["Jane Doe"] * 2))
    fit = rc.lrm(f"y ~ x + {term}", data[:198])
    assert "Jane" not in fit.to_json()
    same(fit.predict(data[:198]), fit.predict())
