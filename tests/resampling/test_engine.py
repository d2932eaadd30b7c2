import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import rmscal as rc
from rmscal.regression.refitting import RegressionModel
from rmscal.resampling.observers import HeldOut
from rmscal.verbs.internal.study import Study
from tests.support import mk, quiet, real, refused, said, same, warned

DATA = mk()
FIT = rc.lrm("y ~ x + z", DATA)
METHODS = ["boot", ".632", "crossvalidation", "randomization"]


@settings(max_examples=25)
@given(
    st.sampled_from(METHODS),
    st.sampled_from([rc.validate, rc.calibrate]),
    st.integers(1, 9),
    st.integers(1, 3),
    st.booleans(),
)
def test_batches_and_workers_change_nothing(method, verb, batch, workers, bw):
    assume((method, verb, bw) != ("randomization", rc.calibrate, True))  # see the next test
    options = {"method": method, "B": 11, "seed": 5, "bw": bw}
    with quiet(), pytest.MonkeyPatch.context() as patch:
        expected = verb(FIT, n_jobs=1, **options).table
        patch.setattr(RegressionModel, "batch_size", batch)
        same(verb(FIT, n_jobs=workers, **options).table, expected)


def test_no_curve_is_left_where_every_step_down_is_empty():
    with refused("keeps no term in any resample"):
        rc.calibrate(FIT, method="randomization", B=11, seed=5, bw=True)


def test_a_drawn_seed_and_a_used_stream_can_be_repeated():
    stream = rc.RRandom(1)
    stream.runif(3)
    for result in (rc.validate(FIT, B=5), rc.validate(FIT, B=5, seed=stream)):
        assert rc.validate(FIT, B=5, seed=pickle.loads(pickle.dumps(result)).seed).table.equals(
            result.table
        )


def test_reversed_predictions_score_as_bad_ones():
    noise = rc.lrm("y ~ x + z", DATA.assign(y=[0, 1] * 100))
    ours, theirs = (
        rc.validate(noise, method="crossvalidation", seed=2, as_rms=flag) for flag in (False, True)
    )
    assert [round(r.table.loc["Dxy", "index.corrected"], 3) for r in (ours, theirs)] == [
        -0.041,
        0.206,
    ]
    test = ours.replicates["test"]
    assert (test.loc[test["Slope"] < 0, ["g", "gp"]] < 0).all(axis=None)
    assert (test.loc[test["Slope"] < 0, "R2"] == 0).all()
    assert "as_rms=True" in said(ours)
    assert "as_rms" not in said(theirs)


def test_a_penalised_models_training_indexes_are_measured():
    fit = rc.lrm("y ~ x + z", DATA, penalty=30)
    ours, theirs = (rc.validate(fit, seed=2, as_rms=flag) for flag in (False, True))
    same(ours.table.loc[["Slope", "R2"], "index.orig"], [2.03, 0.226], 2e-3)
    same(theirs.table.loc[["Slope", "R2"], "index.orig"], [1, 0.164], 1e-3)
    assert "as_rms=True" in said(ours)


@given(st.integers(20, 130), st.integers(2, 10), st.sampled_from([None, "group", "cluster"]))
def test_folds_test_each_row_once(n, folds, option):
    options = {"B": folds, "method": "crossvalidation", "seed": 1}
    options |= {option: np.arange(n) % (20 if option == "cluster" else 7)} if option else {}
    with Study.open(rc.ols("x ~ z", mk(n)), options, "validate") as study:
        study.resample([], [held_out := HeldOut(study.model)])
    assert sorted(np.concatenate(held_out.rows)) == list(range(n))


def test_uneven_folds_say_that_they_differ_from_rs():
    assert "as_rms=True" in said(
        rc.validate(rc.ols("x ~ z", mk(104)), method="crossvalidation", seed=2)
    )
    assert "tested once" not in said(
        rc.validate(rc.ols("x ~ z", mk(100)), method="crossvalidation", seed=2)
    )


def test_632_weights_are_renormalised():
    fit = rc.lrm("y ~ x + g", DATA.assign(g=["b"] * 2 + ["a"] * 198, y=[0, 1, *DATA["y"][2:]]))
    with quiet():
        ours, theirs = (
            rc.validate(fit, method=".632", seed=2, as_rms=flag) for flag in (False, True)
        )
    test = ours.replicates["test", "B"]
    assert abs(ours.table.loc["B", "test"] - test.mean()) < 0.003
    assert theirs.table.loc["B", "test"] < 0.95 * test.mean()
    assert "renormalised" in said(ours)


def test_step_down_errors_are_the_selected_models():
    data = real("birthwt")
    fit = rc.lrm("low ~ age + lwt + smoke + ht + ui + ftv", data)
    result = rc.calibrate(fit, bw=True, rule="p", sls=0.2, type="individual", seed=2)
    kept = rc.fastbw(fit, rule="p", sls=0.2, type="individual").names_kept
    p, curve = (
        rc.lrm(f"low ~ {' + '.join(kept)}", data).predict(),
        result.curve.dropna(subset="corrected"),
    )
    p = np.sort(p)[4:-4]
    same(curve["predicted"].iloc[[0, -1]], p[[0, -1]])
    same(result.mae, np.abs(np.interp(p, curve["predicted"], curve["corrected"]) - p).mean())
    assert "as_rms=True" in said(result)


def test_step_down_that_keeps_nothing_is_counted():
    result = rc.calibrate(rc.lrm("low ~ age + lwt + ftv", real("birthwt")), bw=True, seed=2)
    empty = int((~result.kept.any(axis=1)).sum())
    assert empty > 0
    assert f"kept nothing in {empty} resamples" in said(result)
    assert result.table["n"].max() == 40 - empty


def test_a_one_class_fold_is_counted_and_has_no_limits():
    rare = rc.lrm("y ~ x", DATA.assign(y=np.arange(200) % 25 == 0))
    table = rc.validate(rare, method="crossvalidation", seed=2).table
    assert table.loc["Dxy", "n"] < table.loc["B", "n"] == 10
    assert table[["Lower", "Upper"]].isna().all(axis=None)


def test_a_rare_level_is_dropped_counted_and_named():
    data = mk(100).assign(g=["b"] * 2 + ["a"] * 98, y=lambda d: [0, 1, *d["y"][2:]])
    stream = rc.RRandom(2)
    without = sum(stream.sample(100, replace=True).min() > 1 for _ in range(100))
    with warned(f"{without} of 100 resamples were dropped.*'g=b'") as record:
        result = rc.validate(rc.lrm("y ~ x + g", data), B=100, seed=2)
    assert (len(record), result.failures.count, result.table.loc["B", "n"]) == (
        1,
        without,
        100 - without,
    )
    lacking = next(s for s in range(99) if rc.RRandom(s).sample(100, replace=True).min() > 1)
    with refused("No resample is left"):
        rc.validate(rc.lrm("y ~ x + g", data), B=1, seed=lacking)


@pytest.mark.parametrize("levels", [[1, 1] + [0] * 198, [2] * 2 + [0, 1] * 99])
def test_a_resample_without_a_level_suggests_group(levels):
    with quiet():
        fit = rc.lrm("ordered(y) ~ x", DATA.assign(y=levels))
    with quiet(), warned("no row has y = .*group="):
        assert rc.validate(fit, seed=2).failures
    with quiet():
        assert not rc.validate(fit, seed=2, group="y").failures


def test_limits_come_from_the_usable_resamples():
    table = rc.calibrate(FIT, seed=2, predy=np.linspace(FIT.predict().min(), 0.2, 200)).table
    assert table["n"].between(20, 39).any()
    assert table["Lower"].notna().equals((table["n"] >= 20) & table["index.orig"].notna())


def test_an_ordinal_model_has_no_u_or_q():
    table = rc.validate(rc.lrm("grade ~ age + size", real("gbsg")), B=5, seed=2).table
    assert list(table.index[table["index.corrected"].isna()]) == ["U", "Q"]


def test_a_smoother_can_be_a_function():
    straight = rc.calibrate(
        FIT, B=5, seed=1, smoother=lambda x, y: np.polyval(np.polyfit(x, y, 1), x)
    ).curve
    same(
        straight["apparent"], np.polyval(np.polyfit(FIT.predict(), FIT.y, 1), straight["predicted"])
    )


def test_monte_carlo_errors_are_those_of_the_replicates():
    result = rc.validate(FIT, seed=1)
    same(result.monte_carlo_se, (result.replicates["training"] - result.replicates["test"]).sem())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"B": 0}, "B must be at least 1"),
        ({"B": 10**7}, "B must be at most"),
        ({"method": "jackknife"}, "method must be one of"),
        ({"smoother": "spline"}, "smoother must be one of"),
        ({"sls": 0.1}, "needs bw=True"),
        ({"method": "crossvalidation", "conf_int": 0.8}, "conf_int= does not apply"),
        ({"bw": "no"}, "True or False"),
        ({"group": "centre"}, "no column 'centre'"),
        ({"cluster": [1, 2]}, "2 values for 200 rows"),
        ({"group": ["A", "a"] * 100}, "differ only in case"),
        ({"predy": [10, 20]}, "probabilities"),
        ({"kint": 2}, "kint must be at most 1"),
        ({"seed": np.random.default_rng(1)}, "seed must be"),
    ],
)
def test_bad_options_name_the_cause(options, message):
    with refused(message):
        rc.calibrate(FIT, **options)


def test_a_misspelt_option_raises():
    with pytest.raises(TypeError, match="'b'"):
        rc.calibrate(FIT, b=300)


@pytest.mark.parametrize("method", ["boot", ".632"])
def test_memory_does_not_grow_with_b_times_n(method):
    fit, peaks = rc.lrm("y ~ x + z", mk(20_000)), []
    for resamples in (16, 16, 160):
        tracemalloc.start()
        rc.calibrate(fit, B=resamples, method=method, seed=1, n_jobs=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


def test_a_subset_is_scored_alone_however_rows_are_stored():
    counted = DATA.assign(
        x=DATA["x"].round(), z=DATA["z"].round(), times=[1, 2] * 100, odd=[0, 0, 1, 1] * 50
    )
    repeated = counted.loc[counted.index.repeat(counted["times"])]
    by_condition = rc.calibrate(
        rc.lrm("y ~ x + z", counted, freq_weights="times"), subset="odd == 1", seed=1
    )
    by_values = rc.calibrate(rc.lrm("y ~ x + z", repeated), subset=repeated["odd"] == 1, seed=1)
    same(by_condition.table, by_values.table)
    assert by_condition.n == by_values.n == 150
    assert "errors are those of the subset's" in said(by_values)


def test_a_summary_in_a_subset_counts_repeated_rows():
    counted = DATA.assign(times=np.where(DATA["x"] > 0, 3, 1))
    repeated = counted.loc[counted.index.repeat(counted["times"])]
    fits = rc.lrm("y ~ x + z", counted, freq_weights="times"), rc.lrm("y ~ x + z", repeated)
    same(*(rc.validate(fit, subset="x > median(x)", B=10, seed=1).table for fit in fits))


def test_a_subset_says_whenever_a_reversal_changed_the_result():
    fit, changed = rc.lrm("y ~ x", DATA), 0
    for seed in range(5):
        ours, theirs = (
            rc.validate(fit, subset="z > 1", B=20, seed=seed, as_rms=flag) for flag in (False, True)
        )
        differs = not ours.table.equals(theirs.table)
        assert ("ran against the outcome" in said(ours)) == differs
        changed += differs
    assert changed
