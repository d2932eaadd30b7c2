"""A Cox model updated to new data, or shrunk."""

import pytest

import rmscal as rc
from rmscal.verbs.external.model_pairs import risks_and_outcomes
from tests.support import real, refused, said, same

U = 1500


@pytest.fixture(scope="module")
def halves():
    data = real("gbsg")
    return data[::2], data[1::2]


@pytest.mark.parametrize("method", ["logistic", "intercept"])
@pytest.mark.parametrize("terms", ["log(nodes) + grade", "nodes + strat(meno) + offset(size / 99)"])
def test_an_updated_model_gives_the_recalibrated_risks(halves, terms, method, tmp_path):
    (old, new), options = halves, {"u": U, "method": method, "seed": 1, "B": 2}
    fit = rc.cph(f"Surv(rfstime, status) ~ {terms}", old)
    model = rc.recalibrate(fit, data=new, **options)
    correction = rc.recalibrate(fit.predict(new, u=U), fit.outcomes(new), **options)
    same(model.params, correction.params["Slope"] * fit.params)
    model.save(tmp_path / "model.json")
    for each in (model, rc.load(tmp_path / "model.json")):
        same(each.predict(old, u=U), correction.predict(fit.predict(old, u=U)))
        with refused("known at 1500, not at u=1000"):
            each.predict(old, u=1000)
    assert "gave the baseline at time 1500" in said(model)


@pytest.mark.parametrize("strata", ["", " + strat(meno)"])
def test_a_shrunk_model_has_the_baseline_of_its_linear_predictor(halves, strata):
    old = halves[0]
    fit = rc.cph(f"Surv(rfstime, status) ~ rcs(age, 4) + nodes + size{strata}", old)
    model = rc.recalibrate(fit, method="shrink", B=30, seed=1, u=1234)
    slope = rc.validate(fit, B=30, seed=1).table.loc["Slope", "index.corrected"]
    same(model.params, slope * fit.params)
    data = old.assign(lp=model.predict(old, "lp"))
    plain = rc.cph(f"Surv(rfstime, status) ~ offset(lp){strata}", data)
    same(model.predict(old, u=1234), plain.predict(data, u=1234))


def test_what_is_refused(halves):
    fit = rc.cph("Surv(rfstime, status) ~ nodes + offset(size / 99)", halves[0])
    with refused("needs a horizon"):
        rc.recalibrate(fit, data=halves[1])
    with refused("offset cannot be shrunk"):
        rc.recalibrate(fit, method="shrink")
    with refused("Recalibrate its risks"):
        rc.recalibrate(
            rc.cph("Surv(time, status) ~ age", real("pbc"), cause=2), data=real("pbc"), u=U
        )


def test_a_model_is_paired_with_its_own_reading_of_new_outcomes(halves):
    fit, new = rc.cph("Surv(rfstime, status == 0) ~ nodes", halves[0]), halves[1]
    p, y = risks_and_outcomes(fit, new, None, None, U)
    same(p, fit.predict(new, u=U))
    same(y.codes, 1 - new["status"])
    with refused("reads its own outcome"):
        risks_and_outcomes(fit, new, "status", None, U)
    with refused("needs a horizon"):
        risks_and_outcomes(fit, new, None, None)
