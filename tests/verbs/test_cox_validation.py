"""Resampling a Cox model where R cannot be the judge: against refits by hand and equivalent data."""

import numpy as np
import pandas as pd
import pytest

import rmscal as rc
from tests.cox_support import BASE, cohort, split
from tests.support import quiet

D = cohort()
KM = {"u": 3, "cmethod": "KM", "m": 50}
VERBS = [(rc.validate, {"u": 3}), (rc.calibrate, {"u": 3}), (rc.calibrate, KM)]


def same_tables(first, second, verb, options):
    tables = [verb(fit, B=10, seed=2, **options).table for fit in (first, second)]
    tables = [table.drop(columns="std.err", errors="ignore").to_numpy() for table in tables]
    assert tables[0] == pytest.approx(tables[1], abs=1e-6, nan_ok=True)


@pytest.mark.parametrize(("verb", "options"), VERBS)
def test_start_stop_rows_are_drawn_as_subjects(verb, options):
    same_tables(rc.cph("Surv(a, b, e) ~ x + z", split(D), id="id"), rc.cph(BASE, D), verb, options)


@pytest.mark.parametrize(("verb", "options"), VERBS)
def test_frequency_weights_are_repeated_rows(verb, options):
    data = D.assign(w=np.where(D.e == 1, 1, 5))
    repeated = rc.cph(BASE, data.loc[data.index.repeat(data.w)])
    same_tables(rc.cph(BASE, data, freq_weights="w"), repeated, verb, options)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("Surv(ceiling(t), e) ~ x + offset(z) + strat(s)", {"ties": "breslow"}),
        ("Surv(a, t, k) ~ x + z + strat(s)", {"cause": 2}),
        ("Surv(ceiling(t), e) ~ x + z", {"weights": "w", "eps": 1e-10}),
    ],
)
def test_a_refit_is_the_fit_of_the_rows_drawn(formula, options):
    data = D.assign(a=D.t * (D.index % 2) / 2, w=1 + D.index % 4)
    refit = rc.cph(
        formula, data.iloc[rc.RRandom(5).sample(200, replace=True)], id=range(200), **options
    )
    spread = rc.instability(rc.cph(formula, data, **options), u=3, B=1, seed=5).table
    assert spread["lower"].to_numpy() == pytest.approx(refit.predict(data, u=3), abs=1e-8)


def test_unnamed_start_stop_rows_are_not_drawn_one_by_one():
    with pytest.warns(rc.RmscalWarning):
        fit = rc.cph("Surv(a, b, e) ~ x + z", split(D))
    with pytest.raises(rc.RmscalError, match="id="):
        rc.validate(fit)
    expected = rc.validate(rc.cph(BASE, D), B=5, seed=1).table.to_numpy()
    assert rc.validate(fit, B=5, seed=1, cluster="id").table.to_numpy() == pytest.approx(expected)


def test_an_offset_is_part_of_the_prediction():
    fit = rc.cph("Surv(t, e) ~ x + offset(z)", D)
    whole = rc.cph("Surv(t, e) ~ lp", D.assign(lp=fit.predict(type="lp")))
    apparent = rc.validate(fit, B=2, seed=1).table["index.orig"]
    assert apparent[["Dxy", "Slope"]].tolist() == pytest.approx(
        [whole.stats["Dxy"], whole.params["lp"]]
    )


def test_strata_alone_predict_something():
    fit = rc.cph("Surv(t, e) ~ strat(x > 0)", D)
    assert rc.validate(fit, u=3, B=5, seed=1).table.loc["AUC", "index.corrected"] > 0.6


def test_a_slope_that_a_few_refits_set_is_warned_of():
    fit = rc.cph("Surv(t, e) ~ s", D)
    with pytest.warns(rc.RmscalWarning, match="set by a few refits"):
        slopes = rc.validate(fit, seed=6).replicates["test", "Slope"]
    assert abs(slopes.mean() - slopes.median()) > 2


def test_r_gives_no_groups_for_under_five_events():
    fit, options = rc.cph(BASE, D), {"u": 1, "cmethod": "KM", "method": "crossvalidation", "B": 20}
    n = [rc.calibrate(fit, seed=1, as_rms=r, **options).table["n"][0] for r in (True, False)]
    assert n[0] < n[1] == 20


@quiet()
def test_reversed_predictions_earn_nothing():
    fit = rc.cph("Surv(t, e) ~ s", D)
    tests = rc.validate(fit, seed=1).replicates["test"].query("Slope < 0")
    assert len(tests)
    assert (tests["R2"] == 0).all()
    assert (tests["g"] < 0).all()
    assert (rc.validate(fit, seed=1, as_rms=True).replicates["test"]["R2"] > 0).all()


def test_a_resample_without_a_stratum_is_dropped_and_counted():
    data = D.assign(s=D.s.mask(D.t >= D.t.nlargest(2).min(), "c"))
    fit = rc.cph(f"{BASE} + strat(s)", data)
    with pytest.warns(rc.RmscalWarning, match="no row was in the stratum s=c"):
        result = rc.validate(fit, u=3, seed=2)
    stream, rare = rc.RRandom(2), np.flatnonzero(data.s == "c")
    missed = sum(not np.isin(rare, stream.sample(200, replace=True)).any() for _ in range(40))
    assert result.failures.count == missed
    assert rc.validate(fit, seed=2).failures.count == 0


def test_groups_are_shown_as_risks():
    result = rc.calibrate(rc.cph(BASE, D), seed=1, **KM)
    table, curve = result.table[::-1].reset_index(), result.curve
    assert curve["corrected"].to_numpy() == pytest.approx(1 - table["KM.corrected"])
    assert curve["predicted"].is_monotonic_increasing
    assert (curve["lower"] <= curve["corrected"]).all()
    assert (curve["corrected"] <= curve["upper"]).all()
    assert result.mae == pytest.approx(
        np.average(table["mean.corrected"].abs(), weights=result.sizes[::-1])
    )
    assert "by time 3" in result.plot().get_xlabel()


def test_groups_allow_for_competing_events():
    """Without censoring, the estimate is the share with the event."""
    data = D[D.e == 1]
    result = rc.calibrate(
        rc.cph("Surv(t, k) ~ x + z", data, cause=1), u=2, cmethod="KM", cuts=[0, 1], B=3, seed=1
    )
    assert result.curve["apparent"][0] == pytest.approx(((data.k == 1) & (data.t <= 2)).mean())
    assert "Aalen-Johansen" in repr(result)


@pytest.mark.parametrize("options", [{"bw": True}, {"method": "randomization", "subset": "x > 0"}])
def test_workers_change_nothing(options):
    fit = rc.cph("Surv(t, k) ~ x + z + noise", cohort(1000), cause=1)
    first, second = (rc.validate(fit, u=2, B=70, seed=1, n_jobs=n, **options) for n in (1, 2))
    pd.testing.assert_frame_equal(first.table, second.table)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cmethod": "KM"}, "needs a horizon"),
        ({"u": 50, "cmethod": "KM"}, "past the end"),
        ({"u": 3, "cmethod": "hare"}, "not offered"),
        ({"u": 3, "m": 50}, 'needs cmethod="KM"'),
        ({**KM, "smoother": "spline"}, "does not apply"),
        ({**KM, "cuts": [0, 1]}, "not both"),
        ({"u": 3, "cmethod": "KM", "cuts": [0.2, 0.5]}, "from 0 to 1"),
        ({"u": 3, "kint": 1}, "kint"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(rc.RmscalError, match=message):
        rc.calibrate(rc.cph(BASE, D), **options)


def test_groups_need_a_censored_outcome():
    with pytest.raises(rc.RmscalError, match="censored outcome"):
        rc.calibrate(rc.lrm("e ~ x", D), cmethod="KM")
