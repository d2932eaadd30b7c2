"""A new kind of regression is a likelihood and a family, and changes no other code."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import rmscal as rc
from rmscal.display.printout import Panels
from rmscal.inference.scales import EffectScale
from rmscal.models.fits.fitting import fit_formula
from rmscal.numerics.likelihood import Likelihood
from rmscal.outcomes.continuous import Continuous
from rmscal.regression.families.family import Family
from tests.support import real, same

DATA = real("birthwt")


class PoissonLikelihood(Likelihood):
    mean = staticmethod(np.exp)

    def null_parameters(self):
        return np.zeros((len(self.weight), self.n_parameters))

    def _add_block(self, parameters, rows, curved, deviance, total):
        log_mean, y = self.linear_predictor(parameters, rows), self.y[:, rows]
        weight, mean = self.weight[:, rows], np.exp(log_mean)
        total.gradient += self.columns.project(weight * (y - mean), rows)
        total.deviance += 2 * (weight * (mean - y * log_mean)).sum(axis=1)
        if curved.any():
            total.information += self.columns.gram((weight * mean)[curved], rows, curved)


@dataclass(frozen=True)
class Poisson(Family):
    name, fitter, title, words = "poisson", "poisson", "Poisson Model", "Poisson"
    effect_scale, likelihood_class = EffectScale("Rate ratio"), PoissonLikelihood
    quantities: ClassVar = {"fitted": "Rate of", "lp": "Log rate of"}
    lp_per_unit = 0.1

    def statistics(self, regression):
        return pd.Series(self.likelihood_ratio(regression), ["Model L.R.", "d.f."])

    def panels(self, stats, regression, test):
        return [Panels(test)]

    def equation_ending(self, intercepts):
        return "\nrate <- exp(lp)", []


def poisson(formula, weights=None):
    def read(rows, origin):
        return Poisson(Continuous(rows.response_name)), rows.response.values

    return fit_formula(formula, DATA, weights, None, 0, None, read)


def test_a_family_written_outside_the_package_equals_statsmodels():
    fit, theirs = poisson("ftv ~ age + smoke"), smf.poisson("ftv ~ age + smoke", DATA).fit(disp=0)
    same(fit.params, theirs.params, 1e-7)
    same(fit.bse, theirs.bse, 1e-7)
    same(fit.stats["Model L.R."], theirs.llr, 1e-7)
    same(fit.predict(DATA), theirs.predict(), 1e-7)
    smaller = smf.poisson("ftv ~ smoke", DATA).fit(disp=0)
    gain = 2 * (theirs.llf - smaller.llf)
    same(fit.anova(test="LR").table.loc["age", "Chi-Square"], gain, 1e-7)
    same(rc.lrtest(fit, poisson("ftv ~ smoke")).table["L.R. Chisq"], [gain], 1e-7)
    ratios = fit.effects().rows.loc["smoke", ["Effect", "Lower 0.95", "Upper 0.95"]]
    same(ratios, np.exp([theirs.params["smoke"], *theirs.conf_int().loc["smoke"]]), 1e-7)
    robust = smf.poisson("ftv ~ age + smoke", DATA).fit(disp=0, cov_type="HC0")
    same(poisson("ftv ~ age + smoke", np.ones(len(DATA))).bse, robust.bse, 1e-7)


def test_a_family_gives_the_words():
    fit = poisson("ftv ~ age")
    assert str(fit).startswith("Poisson Model\n\npoisson(ftv ~ age)")
    assert list(fit.effects().table.index) == ["age", " Rate Ratio"]
    assert str(fit.partial_effect("age", ref_zero=True)).startswith("Rate ratio for ftv, against")
    assert fit.equation().text.endswith("rate <- exp(lp)")


@pytest.mark.parametrize("name", ["TOTAL", "ERROR"])
def test_a_term_is_drawn_whatever_its_name(name):
    tests = rc.lrm(f"low ~ {name} + lwt", DATA.rename(columns={"age": name})).anova()
    assert list(tests.importance) == [name, "lwt"]
    same([*tests.importance.values()], tests.table["Chi-Square"].iloc[:2] - 1)
