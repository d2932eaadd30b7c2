"""Linear regression by least squares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from rmscal.display import latex
from rmscal.display.numbers import count, fixed
from rmscal.display.printout import Heading, Panels, Part, Table
from rmscal.errors import RmscalError
from rmscal.inference.estimate import Estimate
from rmscal.inference.scales import DIFFERENCE
from rmscal.measures.discrimination import mean_difference
from rmscal.measures.scores import variance_explained
from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.likelihood import Gaussian, Likelihood
from rmscal.numerics.ranks import quantiles
from rmscal.outcomes.outcome import Outcome
from rmscal.regression import statsmodels_fit
from rmscal.regression.families.family import INDEXES, Family, Panel
from rmscal.regression.scaling import mean_and_deviation

if TYPE_CHECKING:
    from rmscal.regression.regression import Regression


@dataclass(frozen=True)
class Linear(Family):
    """The outcome is scaled as the columns are, and the deviance is its sum of squares."""

    name, fitter, title, words = "linear", "ols", "Linear Regression Model", "linear regression"
    effect_scale, prediction_scale, likelihood_class = DIFFERENCE, "mean", Gaussian
    quantities: ClassVar = {"fitted": "Predicted", "lp": "Predicted"}
    has_dispersion, can_separate = True, False

    def y_scaling(self, y: Floats) -> tuple[float, float]:
        centre, spread = mean_and_deviation(y)
        if not 0 < spread < np.inf:
            problem = "is too large" if spread else "is constant in the rows used"
            raise RmscalError(f"The outcome {self.outcome.name} {problem}.")
        return centre, spread

    def likelihood(
        self, regression: Regression, y: Floats, weight: Floats, free: Bools | None
    ) -> Likelihood:
        scaled = (y - regression.scaling.y_centre) / regression.scaling.y_spread
        return super().likelihood(regression, scaled, weight, free)

    def start(self, regression: Regression) -> Floats:
        return regression.parameters

    def refine(self, regression: Regression) -> Regression:
        if regression.penalty is not None:
            return regression.polish()
        y = _less_offset(regression.likelihood().y[0], regression.offset)
        triangle = _triangle(regression.columns.values, y, regression.rows.weight)
        result = _least_squares(triangle[:, -1], triangle[:, :-1], None)
        return replace(regression, parameters=result.params)

    def dispersion(self, regression: Regression, total_weight: Floats, deviance: Floats) -> Floats:
        """The residual variance: by maximum likelihood if penalised, as in rms."""
        spent = len(regression.names) if regression.penalty is None else 0
        return deviance / (total_weight - spent)

    def predict_rows(self, regression: Regression, parameters: Floats, target: Outcome) -> Floats:
        means = super().predict_rows(regression, parameters, target)
        means *= regression.scaling.y_spread
        means += regression.scaling.y_centre
        return means

    def statistics(self, regression: Regression) -> pd.Series:
        sample = regression.sample(self.outcome)
        chi_square, df = self.likelihood_ratio(regression)
        return pd.Series(
            {
                "n": regression.rows.n_subjects,
                "Model L.R.": chi_square,
                "d.f.": df,
                "R2": variance_explained(sample)[0],
                "g": mean_difference(sample, sample.predicted)[0],
                "Sigma": np.sqrt(regression.dispersion) * regression.scaling.y_spread,
            }
        )

    def null_deviance(self, regression: Regression) -> float:
        y = _less_offset(regression.likelihood().y[0], regression.offset)
        weight = regression.rows.weight
        return float(weight @ (y - np.average(y, weights=weight)) ** 2)

    def likelihood_ratio(self, regression: Regression) -> tuple[float, float]:
        # rms estimates the variance with the penalty in it, and scales the d.f. to match.
        deviance, n = regression.at_solution.deviance[0], regression.rows.n_subjects
        share = regression.unpenalised_deviance / deviance if deviance else 1.0
        chi_square = n * (np.log(self.null_deviance(regression) / deviance) + 1 - share)
        return float(chi_square), float(regression.effective_df().sum() / share - 1)

    def nested_chi_square(self, small: Regression, large: Regression) -> float:
        less, more = (r.at_solution.deviance[0] * r.scaling.y_spread**2 for r in (small, large))
        return float(small.rows.n_subjects * np.log(less / more))

    def residual_df(self, stats: pd.Series) -> float:
        return stats["n"] - stats["d.f."] - 1

    def tests(self, estimate: Estimate) -> tuple[str, ...]:
        exact = estimate.kind == "model" and np.isfinite(estimate.df)
        return ("F", "Chisq") if exact else ("Chisq",)

    def step_down_columns(self, regression: Regression, chi_square: Floats) -> dict[str, Floats]:
        if regression.is_robust:
            return {}
        stats = self.statistics(regression)
        return {"R2": 1 - (1 - stats["R2"]) * (1 + chi_square / self.residual_df(stats))}

    def statsmodels_result(
        self, regression: Regression, x: pd.DataFrame, y: pd.Series, offset: Floats | None
    ) -> Any:
        weight, robust = statsmodels_fit.weights_and_covariance(regression)
        x = statsmodels_fit.with_intercept(x)
        return _least_squares(_less_offset(y, offset), x, weight, **robust)

    def fitted(self, regression: Regression, stats: pd.Series) -> Self:
        return replace(self, sigma=stats["Sigma"])

    def panels(
        self, stats: pd.Series, regression: Regression | None, test: dict[str, Panel]
    ) -> list[Part]:
        n, df = stats["n"], self.residual_df(stats)
        size = [("Obs", count(n)), ("sigma", fixed(4)(stats["Sigma"])), ("d.f.", count(df))]
        adjusted = 1 - (1 - stats["R2"]) * (n - 1) / df
        indexes = [("R2", stats["R2"]), ("R2 adj", adjusted), ("g", stats["g"])]
        panels = Panels({"": size, **test, INDEXES: [(name, fixed(3)(v)) for name, v in indexes]})
        if regression is None:
            return [panels]
        residuals = regression.rows.y - regression.predict(regression.parameters[None])[0]
        order = np.argsort(residuals)
        five = quantiles(residuals[order], regression.rows.count[order], np.linspace(0, 1, 5))
        smallest = max(np.abs(five).min(), np.abs(five).max() * 1e-4, 1e-12)
        spell = fixed(max(3 - int(np.floor(np.log10(smallest))), 0))
        summary = Table(["Min", "1Q", "Median", "3Q", "Max"], [[*map(spell, five)]], 0)
        return [panels, Heading("Residuals"), summary]

    @property
    def lp_per_unit(self) -> float:
        return self.sigma or 0.0

    def equation_ending(self, intercepts: list[str]) -> tuple[str, list[str]]:
        name = self.outcome.name
        maths = rf"\mathrm{{E}}({latex.words(name)}) ={{}}& \mathrm{{lp}}"
        return f"  # the expected {' '.join(name.split())}", [maths]


def _less_offset(y: Any, offset: Floats | None) -> Any:
    return y if offset is None else y - offset


def _least_squares(y: Any, x: Any, weight: Floats | None, **options: Any) -> Any:
    from statsmodels.regression.linear_model import OLS, WLS  # slow to import

    model = OLS(y, x, hasconst=True) if weight is None else WLS(y, x, weight, hasconst=True)
    return model.fit(method="qr", **options)


def _triangle(x: Floats, y: Floats, weight: Floats) -> Floats:
    """A few rows with the same least squares solution, by QR of blocks that stay in cache."""
    triangle, step = np.empty((0, x.shape[1] + 1)), max(1024, 8 * x.shape[1])
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        block = np.column_stack([x[rows], y[rows]]) * np.sqrt(weight[rows])[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    return triangle
