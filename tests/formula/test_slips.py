"""Formulas and outcomes that would silently fit another model than the one meant."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import rmscal as rc
from tests.support import mk, refused, same

DATA = mk().assign(male=np.arange(200) % 2 == 0, smoker=np.arange(200) % 3 == 0)
THIRDS = np.digitize(DATA["x"] + DATA["z"], [-0.6, 0.6])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("male/x", "male/x"),
        ("male:x", "male:x"),
        ("x + male:x", "x + male:x"),
        ("I(z > 0):x", "I(z > 0):x"),
        ("male:x + smoker:x", "x + male:x + smoker:x"),
    ],
)
def test_a_logical_in_an_interaction_is_a_factor(ours, theirs):
    fit, peer = rc.lrm(f"y ~ {ours}", DATA), smf.logit(f"y ~ {theirs}", DATA).fit(disp=0)
    assert len(fit.params) == len(peer.params)
    same(fit.predict(DATA), peer.predict())


def test_a_nested_slope_is_that_of_its_own_group():
    fit = rc.lrm("y ~ male/x", DATA)
    women = rc.lrm("y ~ x", DATA[~DATA["male"]]).params["x"]
    same(fit.params["male=FALSE * x"], women)
    same(fit.effects({"x": (0, 1), "male": False}).table.loc["x", "Effect"], women)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ x + x * x", "would mean just x"),
        ("y ~ x - offset(z)", r"offset\(-x\)"),
        ("y ~ ifelse(TRUE, x, z)", "same in every row"),
        ("y ~ I(x * ifelse(mean(z) > 0, z, 1))", "same in every row"),
        ("y ~ . - smokr", "Did you mean 'smoker'"),
    ],
)
def test_a_slip_is_refused(formula, message):
    with refused(message):
        rc.lrm(formula, DATA)


@pytest.mark.parametrize("dtype", [object, "category"])
@pytest.mark.parametrize("outcome", ["g", "factor(g)", "ordered(g)"])
@pytest.mark.parametrize("labels", [["low", "medium", "high"], ["L", "M", "H"], ["1", "5", "10+"]])
def test_text_is_not_ranked_by_the_alphabet(dtype, outcome, labels):
    data = DATA.assign(g=pd.Series(np.array(labels)[THIRDS], dtype=dtype))
    with refused(r"ordered\(g, levels = c\(|holds numbers, but also"):
        rc.lrm(f"{outcome} ~ x", data)
    listed = ", ".join(f'"{label}"' for label in labels)
    expected = rc.lrm("g ~ x", DATA.assign(g=THIRDS)).params
    same(rc.lrm(f"ordered(g, levels = c({listed})) ~ x", data).params, expected)


@pytest.mark.parametrize(
    "labels",
    [
        ["A", "B", "C"],
        ["stage I", "stage II", "stage III"],
        ["1 mild", "2 bad", "3 awful"],
        pd.Categorical(["low", "medium", "high"], ["low", "medium", "high"]),
        pd.Categorical(["mild", "moderate", "severe"], ordered=True),
        [-1, 0, 1],
        [0, 0.5, 1],
        [0, 50, 100],
        [7, 8, 9],
    ],
)
def test_an_outcome_with_an_order_of_its_own_is_taken(labels):
    data = DATA.assign(g=pd.Series(labels).take(THIRDS).set_axis(DATA.index))
    same(rc.lrm("g ~ x", data).params, rc.lrm("g ~ x", DATA.assign(g=THIRDS)).params)


@pytest.mark.parametrize(("code", "rows"), [(99, 40), (-9, 40), (9, 60), (5, 40), (2, 12), (-1, 1)])
def test_a_stray_code_is_named(code, rows):
    data = DATA.assign(y=DATA["y"].mask(DATA.index < rows, code))
    with refused(rf"has '{code}' in {rows} of 200 rows.*ordered\(y\)"):
        rc.lrm("y ~ x", data)
    assert len(rc.lrm("ordered(y) ~ x", data).params) == 3


@pytest.mark.parametrize(
    "counts",
    [
        {1: 120, 2: 64, 3: 16},
        {1: 120, 2: 72, 3: 8},
        {0: 120, 1: 66, 2: 14},
        {0: 60, 1: 60, 2: 40, 3: 20, 4: 15, 8: 5},
        {0: 60, 1: 60, 2: 40, 3: 20, 4: 10, 5: 5, 6: 4, 9: 1},
        {0: 100, 10: 50, 40: 45, 88: 5},
        {1: 100, 3: 60, 9: 40},
        {1: 100, 2: 60, 4: 40},
    ],
)
def test_ordinary_scores_and_counts_are_no_strays(counts):
    data = DATA.assign(g=np.repeat(list(counts), list(counts.values())))
    same(rc.lrm("g ~ x", data).params, rc.lrm("ordered(g) ~ x", data).params)


@pytest.mark.parametrize(
    "values", [(1, 2, 9), (1, 2, 8), (1, 2, 3, 4, 5, 9), (1, 2, 3, 8, 9), (1, 3, 99), (1, 2, 3, -1)]
)
def test_a_code_for_missing_is_named_however_common(values):
    with refused(f"'{values[-1]}' in"):
        rc.lrm("g ~ x", DATA.assign(g=np.resize(values, 200)))


def test_the_refused_order_is_not_offered_for_pasting():
    with refused(r"'high', 'low', 'medium'\. .*levels = c\(<lowest>, \.\.\., <highest>\)"):
        rc.lrm("g ~ x", DATA.assign(g=np.array(["low", "medium", "high"])[THIRDS]))


def test_a_code_beside_a_longer_scale_is_named():
    scale = 1 + np.arange(200) % 5
    with refused("has '99' in 30 of"):
        rc.lrm("g ~ x", DATA.assign(g=np.where(DATA.index < 30, 99, scale)))
    assert len(rc.lrm("g ~ x", DATA.assign(g=np.arange(200) % 10)).params) == 10


def test_unknown_is_no_level_of_an_outcome():
    data = DATA.assign(g=pd.Categorical.from_codes(THIRDS, ["No", "Yes", "Unknown"]))
    with refused("has 'Unknown' in"):
        rc.lrm("g ~ x", data)
    assert "y>=Unknown" in rc.lrm("ordered(g) ~ x", data).params


def test_the_limit_of_another_step_down_rule_is_refused():
    fit = rc.lrm("y ~ x + z", DATA)
    with refused("sls= is the level of"):
        rc.fastbw(fit, sls=0.2)
    with refused("aics= is the limit of"):
        rc.fastbw(fit, rule="p", aics=2)
