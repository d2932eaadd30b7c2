"""A Cox model away from its data: saved, written out, or taken from a paper."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import rmscal as rc
from tests.cox_support import BASE, cohort

D = cohort(400)
SAVED = Path(__file__).parents[1] / "saved" / "cox-2.json"


def reloaded(fit, folder, **options):
    fit.save(folder / "model.json", **options)
    return rc.load(folder / "model.json")


@pytest.mark.parametrize("options", [{}, {"cluster": np.arange(400) // 4}, {"penalty": 5}])
def test_round_and_stated_times_are_exact(tmp_path, options):
    fit = rc.cph("Surv(t, e) ~ rcs(x, 3) * strat(s) + offset(z)", D, **options)
    loaded = reloaded(fit, tmp_path, u=2.345)
    for u in (3, 2.345):
        expected = fit.predict(D, u=u, conf_int=0.9).to_numpy()
        assert loaded.predict(D, u=u, conf_int=0.9).to_numpy() == pytest.approx(expected, abs=1e-10)
    assert loaded.anova().table.to_numpy() == pytest.approx(fit.anova().table.to_numpy())
    assert "round or stated times" in repr(loaded)
    assert loaded.to_json() == (tmp_path / "model.json").read_text()


def test_other_times_are_interpolated_with_a_warning(tmp_path):
    fit = rc.cph(BASE, D)
    with pytest.warns(rc.RmscalWarning, match="save the fit with u=2.12"):
        risks = reloaded(fit, tmp_path).predict(D, u=2.12)
    assert (risks.between(fit.predict(u=2), fit.predict(u=2.5))).all()
    with pytest.raises(rc.RmscalError, match="past the end"):
        reloaded(fit, tmp_path).predict(D, u=11)
    with pytest.raises(rc.RmscalError, match="past the end"):
        fit.save(tmp_path / "late.json", u=11)


def test_no_subjects_time_is_saved():
    text = rc.cph(f"{BASE} + strat(s)", D).to_json()
    numbers = np.array(re.findall(r"(?<![\w.])\d+\.\d+", text), float)
    assert np.abs(numbers[:, None] - D.t.to_numpy()).min() > 1e-9
    assert len(json.loads(text)["content"]["family"]["baselines"]["grid"]) <= D.e.sum() / 4


@pytest.mark.parametrize("entry", ["0 * t", "t * 0.8"])
def test_no_subjects_predictors_can_be_worked_out(entry):
    """Each cell's slope in the coefficients is the mean x of those at risk in it."""
    fit = rc.cph(f"Surv({entry}, t, e) ~ x + z + strat(site)", D.assign(site=D.index % 20))
    family = json.loads(fit.to_json())["content"]["family"]
    table, spread = family["baselines"], family["baselines"]["spread"]
    steps, slopes = np.diff(table["values"][0]), -np.diff(spread["covariance"], axis=1)
    to_x = np.linalg.inv(np.array(spread["to_scaled"]) @ spread["coefficients_covariance"])
    means = slopes[steps > 0] / steps[steps > 0, None] @ to_x + family["centre"]
    assert len(means)
    assert np.abs(means[:, None] - D[["x", "z"]].to_numpy()).max(axis=2).min() > 1e-6


def test_a_horizon_that_few_reach_is_not_saved():
    with pytest.raises(rc.RmscalError, match="give their predictors away"):
        rc.cph(BASE, D).to_json(u=D.t.nlargest(3).min())


def test_competing_risks_say_what_saving_cost(tmp_path):
    fit = rc.cph("Surv(t, k) ~ x + z", D, cause=1)
    loaded = reloaded(fit, tmp_path)
    gap = (loaded.predict(D, u=3) - fit.predict(u=3)).abs()
    assert gap.mean() < 0.003
    assert gap.max() < 1.5 * float(re.search(r"at\s+most\s+([\d.]+\d)", repr(loaded))[1])
    with pytest.raises(rc.RmscalError, match="need the data"):
        loaded.predict(D, u=3, conf_int=0.95)


def test_the_stored_file_still_loads():
    """The figures are R's: survest of cph on gbsg."""
    new = {"age": 50, "nodes": 3, "hormon": 1}
    survival = rc.load(SAVED).predict(new, "survival", u=1000, conf_int=0.95).to_numpy()[0]
    assert survival == pytest.approx([0.775343897, 0.720459198, 0.834409721], abs=1e-7)


def test_the_equation_gives_the_risks():
    fit = rc.cph("Surv(t, e) ~ rcs(x, 3) + offset(z) + strat(s)", D)
    code = fit.equation(u=3).text.replace("<-", "=").replace("^", "**").replace("+\n", "+")
    names = {**D, "pmax": np.maximum, "exp": np.exp}
    exec(code, names)
    assert names["lp"].to_numpy() == pytest.approx(fit.predict(type="lp"), abs=1e-9)
    assert names["risk"].to_numpy() == pytest.approx(fit.predict(u=3), abs=1e-9)


def test_a_published_model_by_hand(tmp_path):
    model = rc.from_coefficients(
        "Surv(years, cvd) ~ log(age) + strat(sex)",
        [3.0],
        levels={"sex": ["f", "m"]},
        baseline_survival={"sex=f": {5: 0.98, 10: 0.95}, "sex=m": {10: 0.89, 5: 0.96}},
        center=12,
    )
    new, relative = {"age": 60, "sex": ["m", "f"]}, np.exp(3 * np.log(60) - 12)
    for each in (model, reloaded(model, tmp_path)):
        assert each.predict(new, u=10).tolist() == pytest.approx(
            1 - np.array([0.89, 0.95]) ** relative
        )
        with pytest.raises(rc.RmscalError, match="known at 5, 10, not at u=7"):
            each.predict(new, u=7)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(t, e) ~ x", {"baseline_survival": 0.9}, "at each time"),
        ("Surv(t, e) ~ x", {"baseline_survival": {1: 0.1, 2: 0.2}}, "If these are risks"),
        ("Surv(t, e) ~ x", {"center": 1}, "Give that too"),
        ("Surv(t, e) ~ x", {"family": "logistic"}, "censored outcome"),
        ("Surv(t, e) ~ x", {}, "no baseline survival"),
        ("e ~ x", {"baseline_survival": {1: 0.9}}, "for a Cox model"),
    ],
)
def test_bad_published_models_are_named(formula, options, message):
    with pytest.raises(rc.RmscalError, match=message):
        rc.from_coefficients(formula, [1.0], **options).predict({"x": 1}, u=1)
