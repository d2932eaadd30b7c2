"""A column means the same whatever holds it, and a model keeps only what it needs of it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rmscal as rc
from rmscal.data.vectors import to_series, to_vector
from tests.support import mk, refused, same

ROW = np.arange(200)
DATA = mk().assign(
    note=[None if i % 3 == 0 else f"secret {i}" for i in ROW],
    site=np.array(["A", "secret b", "secret c", "B"])[ROW % 4],
    last=np.array(["A", "secret b", "secret c"])[ROW % 3],
)
LONG = 123_456_789_012_345_000 + ROW % 5


def vector(values, **options):
    return to_vector(to_series(values, "x"), "x", **options)


@pytest.mark.parametrize(
    "term",
    [
        "is.na(note)",
        "is.na(factor(note))",
        'I(site == "A")',
        "I(site == last)",
        'I(factor(site) != "A") * x',
        'I(site %in% c("A", "B"))',
        'ifelse(site %in% c("A", "B"), site, "rest")',
    ],
)
def test_text_that_is_only_tested_is_not_kept(term, tmp_path):
    fit = rc.lrm(f"y ~ x + {term}", DATA)
    fit.save(tmp_path / "model.json")
    rc.report(fit, B=20, seed=1, out=tmp_path / "report.html")
    for file in tmp_path.iterdir():
        assert "secret" not in file.read_text(encoding="utf-8")
    renamed = DATA.replace("secret", "new", regex=True)
    assert rc.load(tmp_path / "model.json").predict(renamed).equals(fit.predict())


def test_the_effect_of_tested_text_is_its_coefficient():
    fit = rc.lrm('y ~ is.na(note) + I(site == "A")', DATA)
    effects = fit.effects().table["Effect"]
    same(effects[["note - (missing):(other)", "site - A:(other)"]], fit.params[1:])
    same(fit.effects({"site": ("B", "A")}).table["Effect"]["site - A:B"], fit.params["site"])
    same(np.diff(fit.partial_effect("note", type="lp").table["predicted"]), fit.params["note"])
    with refused("'A' and 'a'"):
        fit.predict({"note": "x", "site": "a"})


@pytest.mark.parametrize(
    "ids",
    [
        LONG,
        LONG.astype(object),
        pd.array([*LONG[:-1], None], "Int64"),
        pl.Series([*LONG[:-1].tolist(), None]),
        pa.array(LONG),
    ],
)
def test_long_integers_stay_distinct_as_labels(ids):
    labels = vector(ids, dates_as_levels=True)
    assert labels.levels == tuple(map(str, LONG[:5]))
    same(labels.values[:10], ROW[:10] % 5)


@pytest.mark.parametrize("coding", ["factor", "catg"])
def test_long_integers_stay_distinct_in_a_fit(coding):
    long, short = DATA.assign(id=LONG), DATA.assign(id=ROW % 5)
    same(*(rc.lrm(f"y ~ {coding}(id)", each).predict(each) for each in (long, short)))
    same(*(rc.lrm("y ~ x", each, cluster="id").bse for each in (long, short)))
    with refused("cannot keep such long labels apart"):
        rc.lrm("y ~ x", long, cluster=LONG.astype(float))


@given(st.integers(-999_999, 999_999), st.integers(-12, 6))
def test_single_precision_gives_the_decimal_that_was_meant(digits, exponent):
    meant = float(f"{digits}e{exponent}")
    assert vector(np.array([meant], np.float32)).values[0] == meant


@pytest.mark.parametrize("dtype", ["float32", "Float32", "float[pyarrow]"])
def test_a_cut_point_in_single_precision(dtype):
    creat = pd.Series(np.array([1.1, 1.2, 1.3, np.nan])[ROW % 4])
    fits = (
        rc.lrm("y ~ I(creat > 1.2)", DATA.assign(creat=c)) for c in (creat, creat.astype(dtype))
    )
    same(*(fit.params for fit in fits))
    values = np.random.default_rng(1).normal(size=1000).astype("float32")
    assert (vector(pd.Series(values, dtype=dtype)).values.astype("float32") == values).all()


def test_levels_have_one_order_in_every_container():
    text = ["well", "ill", "well", None]
    declared, enum = (
        pd.Categorical(text, ["well", "ill"]),
        pl.Series(text, dtype=pl.Enum(["well", "ill"])),
    )
    for values in (
        declared,
        pd.DataFrame({"y": declared}),
        pa.array(declared),
        pd.Series(pd.arrays.ArrowExtensionArray(pa.array(declared))),
        enum,
        enum.to_frame(),
        *([enum.to_arrow()] if enum.to_arrow().type.ordered else []),  # old Polars drops the order
    ):
        assert vector(values).levels == ("well", "ill")
        same(vector(values).values, [0, 1, 0, np.nan])
    encoded = pl.Series(text, dtype=pl.Categorical)
    for values in (text, encoded, encoded.to_arrow(), pa.array(text).dictionary_encode()):
        assert vector(values).levels == ("ill", "well")
        same(vector(values).values, [1, 0, 1, np.nan])


def test_a_fit_is_frozen():
    data = mk()
    fit = rc.lrm("y ~ x", data)
    before = rc.validate(fit, subset="z > 0", B=5, seed=1).table
    data.loc[:99, ["x", "z"]] = 1.0
    assert rc.validate(fit, subset="z > 0", B=5, seed=1).table.equals(before)
