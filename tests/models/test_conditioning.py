"""Nearly collinear columns fit, and separated ones claim nothing."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import rmscal as rc
from rmscal.numerics.splines import rcs_basis
from tests.support import mk, refused, said, same, warned

ROW = np.arange(600)
DATA = mk(600).assign(
    year=2010 + ROW * 7 % 10,
    sex=np.where(ROW % 3, "f", "m"),
    grade=lambda d: d["y"] + (d["z"] > 0.3),
)
CENTRED = DATA.assign(year=DATA["year"] - 2015)


@pytest.mark.parametrize(("fitter", "outcome"), [(rc.lrm, "y"), (rc.lrm, "grade"), (rc.ols, "z")])
@pytest.mark.parametrize(
    "terms", ["pol(year, 3) + x", "pol(year, 3) * sex + x", "year + I(year^2) + I(year^3) + x"]
)
def test_powers_of_a_year_fit_as_if_centred(fitter, outcome, terms, tmp_path):
    raw, centred = (fitter(f"{outcome} ~ {terms}", data) for data in (DATA, CENTRED))
    expected = centred.predict(conf_int=0.95, kint=1)
    raw.save(tmp_path / "model.json")
    for model in (raw, rc.load(tmp_path / "model.json")):
        same(model.predict(DATA, conf_int=0.95, kint=1), expected, 1e-5)
    same(
        [raw.params.iloc[-1], raw.bse.iloc[-1]],
        [centred.params.iloc[-1], centred.bse.iloc[-1]],
        1e-6,
    )
    same(raw.effects().table.iloc[:, 2:], centred.effects().table.iloc[:, 2:], 1e-5)
    same(*(rc.validate(fit, B=10, seed=1).table for fit in (raw, centred)), 1e-5)
    if "pol" in terms:
        same(raw.anova().table, centred.anova().table, 1e-5)
    if "pol" in terms and fitter is rc.lrm:
        same(raw.anova(test="LR").table, centred.anova(test="LR").table, 1e-5)


def test_powers_of_a_year_in_step_down_and_with_clusters():
    raw, centred = (rc.lrm("y ~ pol(year, 3) + x + sex", data) for data in (DATA, CENTRED))
    same(rc.fastbw(raw).table, rc.fastbw(centred).table, 1e-6)
    same(*(rc.validate(fit, B=10, bw=True, seed=1).table for fit in (raw, centred)), 1e-6)
    same(*(fit.with_cluster(ROW // 7).anova().table for fit in (raw, centred)), 1e-6)
    same(
        rc.lrtest(rc.lrm("y ~ year + x + sex", DATA), raw).table,
        [raw.anova(test="LR").table.iloc[1]],
    )
    penalised = rc.lrm("y ~ pol(year, 3) + x + sex", DATA, penalty=2)
    same(rc.pentrace(raw, [2]).table["df"], [5, penalised.stats["d.f."]], 1e-7)
    with refused("Centre the variable"):
        rc.fastbw(rc.lrm("y ~ pol(year, 3) * sex", DATA))


@pytest.mark.parametrize("spread", [2, 3])
def test_a_spline_of_a_very_skewed_variable(spread):
    data = DATA.assign(x=np.exp(spread * DATA["x"]))
    fit = rc.lrm("y ~ rcs(x, 7)", data)
    basis = np.column_stack([np.ones(600), *rcs_basis(data["x"], np.array(fit.knots["x"]))])
    peer = sm.GLM(data["y"], np.linalg.qr(basis)[0], sm.families.Binomial()).fit(tol=1e-12)
    same(fit.predict(), peer.fittedvalues, 1e-5)
    same(fit.stats["Model L.R."], peer.null_deviance - peer.deviance, 1e-6)


@pytest.mark.parametrize(
    "formula", ["y ~ x + z + total", "y ~ pol(year, 3) + I((year - 2000)^3)", "y ~ pol(year, 6)"]
)
def test_what_only_rounding_tells_apart_is_collinear(formula):
    with refused("collinear"):
        rc.lrm(formula, DATA.assign(total=(DATA["x"] + DATA["z"]).round(7)))


def test_pentrace_passes_over_a_penalty_that_cannot_fit():
    fit = rc.lrm("y ~ x + z + I(x + z)", DATA, penalty=1)
    assert rc.pentrace(fit, [1, 5]).table["aic"].isna().tolist() == [True, False, False]


@pytest.mark.parametrize("options", [{}, {"cluster": ROW // 5}, {"weights": 1 + ROW % 2}])
@pytest.mark.parametrize("perfect", ["a", "c"])
def test_a_separated_level_has_no_test_and_no_limits(options, perfect, tmp_path):
    site = pd.Series(np.array(["a", "b", "c"])[ROW % 3])
    data = DATA.assign(site=site, y=DATA["y"].mask(site == perfect, 1))
    with warned("Separation"):
        fit = rc.lrm("y ~ x + site", data, **options)
    fit.save(tmp_path / "model.json")
    for model in (fit, rc.load(tmp_path / "model.json")):
        assert model.anova().table["P"].isna().tolist() == [False, True, True]
        assert said(model).endswith("NA NA")
        limits = model.predict(data, conf_int=0.95)
        assert limits["lower"].isna().equals(site == perfect)
    effects = fit.effects({"site": "b"})
    assert effects.table["Effect"][::2].isna().tolist() == [False, perfect == "a", perfect == "c"]
    assert [text.get_text() for text in effects.plot().texts] == [" no finite estimate"]
    if not options:
        rest = smf.logit("y ~ x + site", data[site != perfect]).fit(disp=0)
        same([fit.params["x"], fit.bse["x"]], [rest.params["x"], rest.bse["x"]], 1e-4)
        assert fit.anova(test="LR").table.loc["site", "P"] < 1e-10


def test_fastbw_does_not_drop_a_perfect_predictor():
    data = DATA.assign(flag=DATA["y"] * (ROW < 100))
    with warned("Separation"):
        fit = rc.lrm("y ~ x + flag", data)
    with refused("flag predicts the outcome perfectly"):
        rc.fastbw(fit)
    assert np.isnan(rc.fastbw(fit, force="flag").coefficients.loc["flag", "P"])
