import contextlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rmscal as rc
from tests.support import mk, quiet, refused, same, warned


@pytest.fixture(scope="module")
def data():
    d = mk()
    return d.assign(
        k=np.arange(200) % 5, sex=np.where(np.arange(200) % 3, "male", "female"), w=np.exp(d["z"]),
        **{"blood.pressure": 100 + d["x"], "class": d["z"], "C": d["x"], "my age": d["z"]},
    )  # fmt: skip


@pytest.mark.parametrize(
    ("term", "column"),
    [
        ("I(k^2)", lambda d: d.k**2),
        ("I(-k^2 + k %% 2)", lambda d: -(d.k**2) + d.k % 2),
        ("I(k > 1 & x > 0)", lambda d: (d.k > 1) & (d.x > 0)),
        ("I(k > 3 | !(x > 0))", lambda d: (d.k > 3) | ~(d.x > 0)),
        ("I(k %in% c(1, 3))", lambda d: d.k.isin([1, 3])),
        ("I(sex == 'male')", lambda d: d.sex == "male"),
        ("log(blood.pressure)", lambda d: np.log(d["blood.pressure"])),
        ("ifelse(x > 0, w, 0)", lambda d: d.w * (d.x > 0)),
        ("pmin(w, 2)", lambda d: d.w.clip(upper=2)),
        ("scale(w)", lambda d: (d.w - d.w.mean()) / d.w.std()),
        ("class", lambda d: d.z),
        ("C", lambda d: d.x),
        ("`my age`", lambda d: d.z),
    ],
)
def test_expressions_have_rs_meaning(data, term, column):
    same(rc.lrm(f"y ~ {term}", data).params, rc.lrm("y ~ v", data.assign(v=column(data))).params)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ x * sex", ["x", "sex=male", "x * sex=male"]),
        ("y ~ (x + z + k)^2 - x:k", ["x", "z", "k", "x * z", "z * k"]),
        ("y ~ . - k - w - sex", ["x", "z"]),
        ("y ~ rcs(x, 4) + pol(z, 2) + lsp(w, 1)", ["x", "x'", "x''", "z", "z^2", "w", "w'"]),
        ("y ~ scored(k)", ["k", "k=2", "k=3", "k=4"]),
        ("y ~ factor(k)", ["k=1", "k=2", "k=3", "k=4"]),
    ],
)
def test_columns_have_rmss_names(data, formula, names):
    assert list(rc.lrm(formula, data[["y", "x", "z", "k", "sex", "w"]]).params.index[1:]) == names


def test_knots_levels_and_summaries_are_frozen(data):
    fit = rc.lrm("y ~ rcs(x, 4) + scale(w) + factor(k) + sex", data)
    same(fit.predict(data[:2]), fit.predict()[:2])


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: d.set_axis([7] * len(d)),
        lambda d: d.astype({"sex": pd.CategoricalDtype(["female", "other", "male"])}),
        pl.from_pandas,
    ],
)
def test_any_dtype_gives_the_clean_result(data, convert):
    holed, formula = data.assign(x=data["x"].mask(data["k"] == 4)), "y ~ x + k + sex"
    fit, expected = rc.lrm(formula, convert(holed)), rc.lrm(formula, holed)
    same(fit.params, expected.params)
    same(fit.predict(convert(holed)), expected.predict(holed))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ sexx", "no column 'sexx'. Did you mean 'sex'"),
        ("y ~ log(k)", r"log\(k\) is infinite or undefined in 40 of the rows.*k = 0"),
        ("y ~ rcs(y2, 4)", "3 distinct knots.*y2"),
        ("y ~ __import__('os')", "no function"),
        ("y ~ eval(x)", "no function eval"),
        ("y ~ x; z", "Cannot read the formula"),
        ("y ~ x - 1", "intercept"),
        ("y ~ my age", "backticks"),
        ("y ~ cased", "'Male' and 'male'|'male' and 'Male'"),
        ("y ~ below", "'below' holds numbers, but also '<5'"),
        ("y ~ percent", "could be a number"),
        ("y ~ " + "(" * 100 + "x" + ")" * 100, "nested"),
        ("y ~ " + "x + " * 20_000 + "x", "limit"),
        (
            "y ~ (x + z + w + k + C + class + y2 + sex + blood.pressure + `my age` + log(w))^11",
            "limit|terms",
        ),
    ],
    ids=lambda text: text[:30],
)
def test_bad_formulas_name_the_cause(data, formula, message):
    more = data.assign(
        y2=data["k"] % 2,
        cased=["Male", *data["sex"][1:]],
        below=["<5", *map(str, range(199))],
        percent=[f"{i % 50}%" for i in range(200)],
    )
    with refused(message):
        rc.lrm(formula, more)


def test_an_identifier_is_refused():
    with refused("id has 1,000 levels.*identifier"):
        rc.lrm("y ~ x + id", mk(1000).assign(id=[f"p{i}" for i in range(1000)]))


def test_a_knot_outside_the_rows_is_named(data):
    with warned("knot at 9.0, outside"):
        rc.lrm("y ~ rcs(x, c(-1, 0, 9))", data)


_TOKENS = [
    "x",
    "z",
    "k",
    "sex",
    "w",
    "y",
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e400",
    "NA",
    "'male'",
    "+",
    "-",
    "*",
    ":",
    "^",
    "/",
    "(",
    ")",
    ",",
    "~",
    ">",
    "==",
    "&",
    "!",
    "%in%",
    "%ia%",
    "=",
    "`",
]
_CALLS = [
    "rcs",
    "pol",
    "lsp",
    "catg",
    "scored",
    "factor",
    "log",
    "sqrt",
    "I",
    "offset",
    "c",
    "cut",
    "ifelse",
    "scale",
    "mean",
    "round",
    "pmax",
    "relevel",
    "is.na",
]
_expressions = st.recursive(
    st.sampled_from(_TOKENS[:15]),
    lambda inner: (
        st.builds(
            "{}({})".format,
            st.sampled_from([*_CALLS, ""]),
            st.lists(inner, max_size=3).map(", ".join),
        )
        | st.builds(
            "{} {} {}".format,
            inner,
            st.sampled_from(["+", "-", "*", ":", "^", "/", ">", "==", "%in%", "%ia%"]),
            inner,
        )
    ),
    max_leaves=6,
)


@settings(max_examples=600)
@given(
    st.sampled_from([rc.lrm, rc.ols]),
    st.just("y") | _expressions,
    _expressions
    | st.lists(st.sampled_from(_TOKENS + _CALLS), max_size=8).map(" ".join)
    | st.text(max_size=8),
)
def test_no_formula_ends_in_a_traceback(data, fitter, left, right):
    rows = data[["y", "x", "z", "k", "sex", "w"]][:60]
    with quiet(), contextlib.suppress(rc.RmscalError):
        fit = fitter(f"{left} ~ {right}", rows)
        assert len(fit.predict(rows)) == 60
        assert "Coef" in str(fit)
        assert "lp <-" in fit.equation().text
        assert len(fit.anova().table)
        assert len(fit.effects().table)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - z", "y ~ rcs(x, 3) + z + I(x > pi / 4 & T)"])
def test_column_names_in_another_case_give_the_same_fit(formula):
    data = mk() if "." in formula else mk().assign(t=0)
    upper = data.rename(columns={"x": "X", "y": "Y", "z": "Z"})
    fit = rc.lrm(formula, data)
    same(rc.lrm(formula, upper).params, fit.params)
    same(fit.predict(upper), fit.predict())


def test_a_name_that_two_columns_could_have_is_refused():
    with refused("no column 'AGE'"):
        rc.lrm("y ~ AGE", mk().rename(columns={"x": "age", "z": "Age"}))
