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


STARTS = "Surv(a, b, e) ~ x"


def recurrent(n=80):
    """Some subjects are far more prone to events than x says."""
    rng, rows = np.random.default_rng(2), []
    for subject in range(n):
        x, proneness, end = rng.integers(2), rng.gamma(1), rng.uniform(2, 4)
        times = np.sort(rng.uniform(0, end, rng.poisson(proneness * end * (1 + x) / 2)))
        rows += [
            (subject, x, a, b, b < end) for a, b in zip([0, *times], [*times, end], strict=True)
        ]
    return pd.DataFrame(rows, columns=["id", "x", "a", "b", "e"])


def test_recurrent_events_have_errors_that_are_robust_by_subject():
    rows = recurrent()
    fit, clustered = rc.cph(STARTS, rows, id="id"), rc.cph(STARTS, rows, cluster="id")
    independent = rc.cph(STARTS, rows, id="id", as_rms=True)
    assert fit.bse["x"] == pytest.approx(clustered.bse["x"])
    assert fit.bse["x"] > 1.3 * independent.bse["x"]
    assert fit.regression("").origin.cluster_column == "id"  # which a report's code names
    assert "Events recur" in " ".join(str(fit).split())
    tables = [rc.validate(each, B=5, seed=1).table.to_numpy() for each in (fit, clustered)]
    assert tables[0] == pytest.approx(tables[1])


@pytest.mark.parametrize("verb", [rc.validate, rc.calibrate])
def test_recurrent_events_have_no_risk_to_judge(verb):
    with pytest.raises(rc.RmscalError, match="up to its first event"):
        verb(rc.cph(STARTS, recurrent(), id="id"), u=2)


def with_gaps():
    rows = split(D)
    return rows.assign(a=rows.a + 0.003 * (rows.a > 0)).query("b > a")


@pytest.mark.parametrize(
    ("formula", "rows", "options", "sign"),
    [
        (STARTS, recurrent().drop(columns="id"), {}, "at which others end"),
        (STARTS, with_gaps()[["a", "b", "e", "x"]], {}, "the same 'x'"),
        (STARTS, with_gaps().eval("x = x + a")[["a", "b", "e", "x", "id"]], {}, "the same 'id'"),
        ("Surv(b, e) ~ x", split(D), {"cluster": "id"}, "without their starts"),
    ],
)
def test_pieces_of_subjects_are_noticed(formula, rows, options, sign):
    with pytest.warns(rc.RmscalWarning, match=sign):
        fit = rc.cph(formula, rows, **options)
    with pytest.raises(rc.RmscalError, match=sign):
        rc.validate(fit)


@pytest.mark.parametrize("unit", [1, 0.1, 0.003])
@pytest.mark.parametrize("seed", range(5))
def test_late_entrants_and_pairs_are_not_taken_for_pieces(unit, seed, recwarn):
    data = cohort(400, seed)
    entry = np.floor(np.random.default_rng(seed).uniform(0, 4, 400) / unit)
    data = data.assign(a=entry, b=np.ceil(data.t / unit), pair=data.index // 2, lists=[[]] * 400)
    rc.cph(STARTS, data.query("b > a"))
    rc.cph("Surv(b, e) ~ x", data, cluster="pair")
    assert not recwarn.list


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("verb", [rc.validate, rc.calibrate])
def test_a_subset_must_be_followed_to_the_horizon(verb):
    cut = (D.s == "b") & (D.t > 1)
    fit = rc.cph(BASE, D.assign(t=D.t.mask(cut, 1), e=D.e.mask(cut, 0)))
    with pytest.raises(rc.RmscalError, match=r"subset: u = 3 is past the end .* at 1\."):
        verb(fit, u=3, subset="s == 'b'")


@pytest.mark.parametrize("verb", [rc.validate, rc.calibrate])
def test_a_horizon_that_few_reach_is_noted(verb):
    fit, u = rc.cph(BASE, D), D.t.nlargest(3).iloc[-1] - 1e-6
    assert "Only 3 rows can be followed" in words(verb(fit, u=u, B=5, seed=1))
    assert "can be followed" not in words(verb(fit, u=3, B=5, seed=1))
    few = (D.t < 3) | (D.t == D.t.max())
    assert "Only 1 row can be followed" in words(verb(fit, u=3, B=5, seed=1, subset=few))


def test_a_group_in_which_all_fail_has_no_limits():
    result = rc.calibrate(rc.cph(BASE, D), u=6, cmethod="KM", m=40, B=20, seed=1)
    table = result.table.dropna(subset="KM")
    assert (table["KM"] == 0).any()
    for column in ("std.err", "Lower", "Upper"):
        assert table[column].isna().equals(table["KM"].isin([0, 1]))
    assert result.plot().has_data()


ONE = {"x": 0, "z": 0, "s": "b"}
RISKS = [
    lambda fit, u: fit.predict(ONE, u=u, conf_int=0.95),
    lambda fit, u: fit.equation(u=u),
    lambda fit, u: fit.survival_curve(ONE, u),
    lambda fit, u: fit.partial_effect("x", u=u, at={"z": 0}),
]


@pytest.mark.parametrize("risks", RISKS)
def test_a_horizon_before_the_first_event_is_warned_of(risks):
    fit = rc.cph(BASE, D.assign(t=D.t + 70))
    with pytest.warns(rc.RmscalWarning, match="No fitted row had e = 1 by time 5,"):
        risks(fit, 5)


@pytest.mark.parametrize("risks", RISKS)
def test_risks_from_the_first_entry_say_so(risks):
    fit = rc.cph("Surv(a, t, e) ~ x + z", D[D.t > 2].assign(a=2))
    with pytest.warns(rc.RmscalWarning, match="free of events at the first entry"):
        risks(fit, 3)
    assert "No one enters before time 2," in words(rc.validate(fit, u=3, B=5, seed=1))


def test_a_saved_model_knows_which_strata_start_late(tmp_path, recwarn):
    data = D.assign(a=1.0 * (D.s == "b")).query("t > a")
    rc.cph("Surv(a, t, e) ~ x + strat(s)", data).save(tmp_path / "model.json", u=3)
    model = rc.load(tmp_path / "model.json")
    model.predict(ONE | {"s": "a"}, u=3)
    assert not recwarn.list
    with pytest.warns(rc.RmscalWarning, match="stratum 's=b' was at risk from time 0"):
        model.predict(ONE, u=3)


@pytest.mark.parametrize(
    ("formula", "options"), [("Surv(t, e) ~ x + offset(2 * z)", {}), (BASE, {"penalty": 50})]
)
def test_q_is_d_less_u_where_the_training_slope_is_not_1(formula, options):
    table = rc.validate(rc.cph(formula, D, **options), B=5, seed=2).table
    table = table[["index.orig", "training", "test", "index.corrected"]]
    assert table.loc["Q"].to_numpy() == pytest.approx(table.loc["D"] - table.loc["U"], abs=1e-12)


def test_the_curve_reaches_risks_that_round_to_1():
    fit = rc.cph(BASE, cohort(2000))
    assert (fit.predict(u=9.5) == 1).sum() > 5
    result = rc.calibrate(fit, u=9.5, B=5, seed=1)
    assert result.n_off_grid <= 4
    assert result.curve["corrected"].iloc[-1] == pytest.approx(1, abs=0.01)


def test_a_published_model_has_a_curve_without_limits():
    model = rc.from_coefficients(BASE, {"x": 1, "z": 1}, baseline_survival={3: 0.55})
    curve = model.survival_curve({"x": 1, "z": 0})
    assert curve.table.to_numpy() == pytest.approx(np.array([[0.55**np.e]]))
    assert "no limits" in words(curve)


def test_cluster_in_a_formula_points_to_the_argument():
    with pytest.raises(rc.RmscalError, match="as cluster="):
        rc.cph("Surv(t, e) ~ x + cluster(s)", D)
