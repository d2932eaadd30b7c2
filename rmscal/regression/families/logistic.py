"""Binary logistic regression, and all that proportional odds shares with it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector
from rmscal.display import latex
from rmscal.display.numbers import count, fixed, significant
from rmscal.display.printout import Panels, Part
from rmscal.errors import RmscalError, listing
from rmscal.inference.scales import ODDS_RATIO
from rmscal.inference.wald import wald_p, wald_statistic
from rmscal.measures.discrimination import Concordance, mean_difference
from rmscal.measures.scores import median_level, nagelkerke, null_deviance, squared_error
from rmscal.numerics.arrays import Floats, expit
from rmscal.numerics.likelihood import Binary
from rmscal.outcomes.categorical import Categorical
from rmscal.regression import statsmodels_fit
from rmscal.regression.families.family import INDEXES, Family, Panel, PredictionOptions

if TYPE_CHECKING:
    from rmscal.regression.fitted import FittedModel
    from rmscal.regression.regression import Regression

_BY_LEVEL = ("fitted.ind", "mean")


@dataclass(frozen=True)
class Logistic(Family):
    """The log odds of reaching each level but the first are linear."""

    outcome: Categorical

    fitter, title = "lrm", "Logistic Regression Model"
    effect_scale, prediction_scale = ODDS_RATIO, "logit"
    prediction_types = ("fitted", "lp", *_BY_LEVEL)
    quantities: ClassVar = {"fitted": "Probability of", "lp": "Log odds of"}

    def null_deviance(self, regression: Regression) -> float:
        if regression.offset is not None:
            return super().null_deviance(regression)
        return float(null_deviance(regression.likelihood().level_weights())[0])

    def statistics(self, regression: Regression) -> pd.Series:
        levels = regression.likelihood().level_weights()
        sample = regression.sample(self.outcome.at(int(median_level(levels)[0])))
        ranks, g = Concordance.of(sample), mean_difference(sample, sample.ranking.logit)[0]
        chi_square, df = self.likelihood_ratio(regression)
        n, k = regression.rows.n_subjects, regression.n_intercepts
        width = len(regression.names) - k
        p = wald_p(chi_square, df, None)
        if regression.is_robust:  # the likelihood ratio is then no chi-square
            wald = wald_statistic(regression.parameters[k:], regression.covariance[k:, k:])
            wald = np.nan if regression.unbounded.any() else wald
            p = wald_p(wald, width, regression.origin.n_clusters)
        penalised = chi_square - float(regression.penalty_of(regression.parameters))
        gradient = regression.at_solution.gradient[0] @ regression.scaling.from_own
        null = np.array(self.null_deviance(regression))
        names = ["Obs", "Max Deriv", "Model L.R.", "d.f.", "P", "C", "Dxy", "Gamma", "Tau-a", "R2"]
        values = [n, np.abs(gradient).max(), chi_square, df, p]
        values += [ranks.c[0], ranks.dxy[0], ranks.gamma[0], ranks.tau_a[0]]
        values += [nagelkerke(np.array(penalised), null, np.array(n))]
        for size in (n, n * (1 - ((levels / levels.sum()) ** 3).sum())):  # actual, then effective
            shown = significant(round(float(size), 1), 12)
            names += [f"R2({shown})", f"R2({width},{shown})"]
            values += [-np.expm1(-penalised / size), -np.expm1(-max(penalised - width, 0) / size)]
        gp = mean_difference(sample, sample.predicted)[0]
        names += ["Brier", "g", "gr", "gp"]
        values += [squared_error(sample)[0], g, np.exp(g), gp]
        return pd.Series(np.array(values, float), names)

    def predict(
        self, model: FittedModel, x: Floats, linear: Floats, options: PredictionOptions
    ) -> dict[str, Floats]:
        if options.type not in _BY_LEVEL:
            return super().predict(model, x, linear, options)
        if options.conf_int is not None or options.kint is not None:
            raise RmscalError(f'conf_int= and kint= do not apply to type="{options.type}".')
        name, levels = self.outcome.name, self.outcome.levels
        reached = (expit(linear + each) for each in model.intercepts)  # a level at a time
        if options.type == "fitted.ind":
            bounds = pairwise(chain([np.ones(len(linear))], reached, [np.zeros(len(linear))]))
            named = zip(levels, bounds, strict=True)
            return {f"{name}={level}": own - above for level, (own, above) in named}
        values = Vector(np.empty(0), "factor", levels).level_numbers()
        if np.isnan(values).any():
            raise RmscalError(f'type="mean" needs levels that are numbers, not {listing(levels)}.')
        mean = np.full(len(linear), values[0])
        for gain, probability in zip(np.diff(values), reached, strict=True):
            mean += gain * probability
        return {"predicted": mean}

    def ratio_panel(self, stats: pd.Series, regression: Regression | None) -> Panel:
        panel = super().ratio_panel(stats, regression)
        if regression and regression.penalty is not None:
            panel.append(("Penalty", fixed(2)(float(regression.penalty_of(regression.parameters)))))
        return panel

    def _counts(self, regression: Regression | None) -> Panel:
        if regression is None:
            return []
        totals = np.bincount(regression.rows.y.astype(int), regression.rows.count)
        levels = self.outcome.levels
        return [(f" {level}", count(n)) for level, n in zip(levels, totals, strict=True)]

    def _panels(self, stats: pd.Series, counts: Panel, test: dict[str, Panel]) -> Panels:
        three, slope = fixed(3), f"{stats['Max Deriv']:.0e}"
        indexes = stats[stats.index.isin(["R2", "Brier"]) | stats.index.str.contains(",")]
        ranks = {"C": "C", "Dxy": "Dxy", "gamma": "Gamma", "tau-a": "Tau-a"}
        return Panels(
            {
                "": [("Obs", count(stats["Obs"])), *counts, ("max |deriv|", slope)],
                **test,
                INDEXES: [(str(name), three(value)) for name, value in indexes.items()],
                "Rank Discrim.\nIndexes": [(k, three(stats[name])) for k, name in ranks.items()],
            }
        )

    @property
    def lp_per_unit(self) -> float:
        return 4.0  # a risk moves by at most a quarter of its logit

    def _risk_lines(self, kint: int, name: str, logit: str, exponent: str) -> tuple[str, str]:
        event = self.outcome.at(kint).label
        return (
            f"\n{name} <- plogis({logit})  # of {' '.join(event.split())}",
            rf"\Pr({latex.words(event)}) ={{}}& \frac{{1}}{{1 + \exp({exponent})}}",
        )


@dataclass(frozen=True)
class BinaryLogistic(Logistic):
    name, words, likelihood_class = "logistic", "logistic regression", Binary

    @property
    def fitter_options(self) -> dict[str, Any]:
        return {"event": self.outcome.levels[1]}

    def refine(self, regression: Regression) -> Regression:
        if regression.penalty is not None:
            return regression.polish()
        weight = None if (regression.rows.weight == 1).all() else regression.rows.weight
        model = _model(regression.rows.y, regression.columns.values, regression.offset, weight)
        result = statsmodels_fit.newton(model, regression.parameters, steps=10)
        return replace(regression, parameters=np.asarray(result.params))

    def statsmodels_result(
        self, regression: Regression, x: pd.DataFrame, y: pd.Series, offset: Floats | None
    ) -> Any:
        weight, robust = statsmodels_fit.weights_and_covariance(regression)
        model = _model(y, statsmodels_fit.with_intercept(x), offset, weight)
        start = regression.scaling.own_parameters(regression.parameters)
        return statsmodels_fit.newton(model, start, 0 if regression.separated else 2, **robust)

    def outcome_notes(self) -> list[str]:
        return [f"The event is {self.outcome.label}."]

    def panels(
        self, stats: pd.Series, regression: Regression | None, test: dict[str, Panel]
    ) -> list[Part]:
        return [self._panels(stats, self._counts(regression), test)]

    def equation_ending(self, intercepts: list[str]) -> tuple[str, list[str]]:
        code, maths = self._risk_lines(1, "risk", "lp", r"-\mathrm{lp}")
        return code, [maths]


def _model(y: Any, x: Any, offset: Floats | None, weight: Floats | None) -> Any:
    # Imported here, and only the one needed: each takes a noticeable part of a second.
    if weight is None:
        from statsmodels.discrete.discrete_model import Logit

        return Logit(y, x, offset=offset, check_rank=False, hasconst=True)
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    return GLM(y, x, Binomial(), offset=offset, var_weights=weight, hasconst=True)
