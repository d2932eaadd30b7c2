"""The figures of a fit that R's cases leave open, against statsmodels, scikit-learn or by hand."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from statsmodels.miscmodels.ordinal_model import OrderedModel

import rmscal as rc
from tests.support import mk, said, same

ROW = np.arange(80)
DATA = mk(80).assign(
    w=1 + ROW % 4, noise=np.sin(ROW), grade=lambda d: d["y"] + (d["z"] + ROW % 3 > 1)
)
NEW = DATA[:5]


def printed_rows(peer):
    columns = zip(peer.params, peer.bse, peer.tvalues, peer.pvalues, strict=True)
    return [
        f"{b:.4f} {se:.4f} {z:.2f} {p:.4f}".replace("0.0000", "<0.0001") for b, se, z, p in columns
    ]


def test_a_logistic_printout():
    text, peer = said(rc.lrm("y ~ z + noise", DATA)), smf.logit("y ~ z + noise", DATA).fit(disp=0)
    for shown in (*printed_rows(peer), f"LR chi2 {peer.llr:.2f}", f"chi2) {peer.llr_pvalue:.4f}"):
        assert shown in text


def test_a_linear_printout():
    text, peer = said(rc.ols("x ~ y + noise", DATA)), smf.ols("x ~ y + noise", DATA).fit()
    ratio, p, _ = peer.compare_lr_test(smf.ols("x ~ 1", DATA).fit())
    for shown in (
        *printed_rows(peer),
        f"R2 adj {peer.rsquared_adj:.3f}",
        f"sigma {peer.scale**0.5:.4f}",
        f"LR chi2 {ratio:.2f}",
        f"chi2) {p:.4f}",
    ):
        assert shown in text
    five = text.split("3Q Max ")[1].split()[:5]
    same([float(value) for value in five], peer.resid.quantile([0, 0.25, 0.5, 0.75, 1]), 1e-3)


def test_limits_of_predictions():
    peer = smf.ols("x ~ z + y", DATA).fit().get_prediction(NEW).summary_frame(alpha=0.2)
    fit = rc.ols("x ~ z + y", DATA)
    same(fit.predict(NEW, conf_int=0.8), peer[["mean", "mean_ci_lower", "mean_ci_upper"]])
    individual = fit.predict(NEW, conf_int=0.8, conf_type="individual")
    same(individual, peer[["mean", "obs_ci_lower", "obs_ci_upper"]])
    glm = smf.glm("y ~ x + z", DATA, family=sm.families.Binomial()).fit(tol=1e-13)
    grid = pd.DataFrame({"x": [-1.0, 2.0], "z": [DATA["z"].median()] * 2})
    expected = glm.get_prediction(grid).summary_frame(alpha=0.2).drop(columns="mean_se")
    fit = rc.lrm("y ~ x + z", DATA)
    same(fit.predict(grid, conf_int=0.8), expected, 1e-6)
    same(fit.partial_effect("x", [-1, 2], conf_int=0.8).table, expected, 1e-6)


def test_an_odds_ratio_within_an_interaction():
    contrast = smf.logit("y ~ x * z", DATA).fit(disp=0).t_test([0, 3, 0, 3 * 0.5])
    fit = rc.lrm("y ~ x * z", DATA)
    ratio = fit.effects({"x": (-1, 2), "z": 0.5}, conf_int=0.8).table.iloc[1, [3, 5, 6]]
    same(ratio, np.exp([*contrast.effect, *contrast.conf_int(0.2)[0]]), 1e-7)


@pytest.mark.parametrize("weighted", [False, True])
def test_an_ordinal_models_errors_and_limits(weighted):
    fit = rc.lrm("grade ~ x + z", DATA, weights="w" if weighted else None)
    peer = OrderedModel(DATA["grade"], DATA[["x", "z"]], distr="logit")
    weight = DATA["w"].to_numpy() ** weighted

    def terms(b):
        return weight * peer.loglikeobs(np.array([*b[2:], -b[0], np.log(b[0] - b[1])]))

    def scores(b):
        return np.array([terms(b + h) - terms(b - h) for h in 1e-4 * np.eye(4)]) / 2e-4

    b = fit.params.to_numpy()
    same(scores(b).sum(axis=1), 0, 1e-5)
    bread = np.linalg.inv(
        [(scores(b - h) - scores(b + h)).sum(axis=1) / 2e-4 for h in 1e-4 * np.eye(4)]
    )
    covariance = bread @ scores(b) @ scores(b).T @ bread if weighted else bread
    same(fit.cov_params(), covariance, 1e-5)
    row = np.array([0, 1, 0.5, -1])
    reach = stats.norm.ppf([0.5, 0.05, 0.95]) * np.sqrt(row @ covariance @ row)
    same(fit.predict({"x": 0.5, "z": -1}, conf_int=0.9, kint=2), [expit(row @ b + reach)], 1e-5)


def test_a_weighted_linear_model():
    fit = rc.ols("x ~ z + noise", DATA, weights="w")
    peer = smf.wls("x ~ z + noise", DATA, weights=DATA["w"] / 2.5).fit(cov_type="HC0", use_t=True)
    same(fit.cov_params(), peer.cov_params())
    same(fit.stats[["R2", "Sigma"]], [peer.rsquared, peer.scale**0.5])
    wald = peer.wald_test(np.eye(3)[1:], use_f=False, scalar=True)
    same(fit.anova().table.loc["TOTAL"], [wald.statistic, 2, wald.pvalue])
    for shown in (
        *printed_rows(peer),
        f"Wald chi2 {wald.statistic:.2f}",
        f"Wald) {wald.pvalue:.4f}",
    ):
        assert shown in said(fit)


def test_a_weighted_logistic_models_statistics():
    fit, y, w = rc.lrm("y ~ z + noise", DATA, weights="w"), DATA["y"], DATA["w"]
    peer = smf.glm("y ~ z + noise", DATA, family=sm.families.Binomial(), var_weights=w)
    peer = peer.fit(cov_type="HC0", tol=1e-13)
    p, flat = peer.fittedvalues, np.full(80, np.average(y, weights=w))
    null, own = (2 * 80 * log_loss(y, each, sample_weight=w) for each in (flat, p))
    expected = {
        "C": roc_auc_score(y, p, sample_weight=w),
        "Brier": brier_score_loss(y, p, sample_weight=w),
        "Model L.R.": null - own,
        "R2": np.expm1((own - null) / 80) / np.expm1(-null / 80),
        "P": peer.wald_test(np.eye(3)[1:], use_f=False, scalar=True).pvalue,
    }
    same(fit.stats[list(expected)], list(expected.values()), 1e-6)


def test_what_fastbw_leaves_of_a_linear_model_is_the_smaller_fit():
    full, small = (smf.ols(f"x ~ {terms}", DATA).fit() for terms in ("y + noise", "y"))
    reduced = rc.fastbw(rc.ols("x ~ y + noise", DATA), k_aic=5, force="y")
    errors = small.bse * np.sqrt(full.scale / small.scale)  # sigma is not estimated again
    z = small.params / errors
    same(reduced.coefficients.T, [small.params, errors, z, 2 * stats.norm.sf(z.abs())])
    same(reduced.table[["AIC", "R2"]], [[full.tvalues["noise"] ** 2 - 5, small.rsquared]])


def test_the_anova_plot_shows_chi_square_less_its_degrees_of_freedom():
    peer = smf.ols("x ~ C(grade)", DATA).fit()
    dot = rc.ols("x ~ catg(grade)", DATA).anova().plot().lines[-1]
    same(dot.get_xdata(), [2 * peer.fvalue - 2])
