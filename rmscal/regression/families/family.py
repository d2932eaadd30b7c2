"""What every kind of regression tells the code that fits, prints and saves them all."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector
from rmscal.display.numbers import count, fixed, p_value
from rmscal.display.printout import Part
from rmscal.errors import RmscalError, choice, confidence_level, whole_number
from rmscal.formula.design import Design
from rmscal.inference.estimate import Estimate
from rmscal.inference.scales import EffectScale
from rmscal.measures.sample import Scale
from rmscal.measures.uncertainty import chi_square_p
from rmscal.numerics import newton
from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.likelihood import Likelihood
from rmscal.outcomes.outcome import Outcome

if TYPE_CHECKING:
    from rmscal.regression.fitted import FittedModel
    from rmscal.regression.regression import Regression

Panel = list[tuple[str, str]]
INDEXES = "Discrimination\nIndexes"


@dataclass(frozen=True)
class PredictionOptions:
    """The options of `predict`, checked. `individual` asks for the limits of a new outcome."""

    type: str
    conf_int: float | None
    individual: bool
    kint: int | None
    u: float | None = None


@dataclass(frozen=True)
class Family(ABC):
    """A kind of regression of an outcome. The defaults suit a likelihood with one intercept.

    Attributes:
        sigma: The residual standard deviation, if the family has one and it is known.
        name: In a saved file.
        fitter: The function that users call.
        title: Of the printout.
        words: For a methods paragraph: "A ... model was fitted".
        prediction_scale: Of `predict_rows`.
        prediction_types: The values that `type=` can take.
        quantities: For the types "fitted" and "lp", the words before the outcome's name.
        has_dispersion: Whether a variance is estimated too, so that tests are t tests.
        can_separate: Whether the likelihood can lack a maximum.
        smallest_batch: How many refits share a pass over the design, however many rows it has.
    """

    outcome: Outcome
    sigma: float | None = field(default=None, kw_only=True)

    name: ClassVar[str]
    fitter: ClassVar[str]
    title: ClassVar[str]
    words: ClassVar[str]
    effect_scale: ClassVar[EffectScale]
    prediction_scale: ClassVar[Scale]
    prediction_types: ClassVar[tuple[str, ...]] = ("fitted", "lp")
    quantities: ClassVar[dict[str, str]]
    has_dispersion: ClassVar[bool] = False
    can_separate: ClassVar[bool] = True
    smallest_batch: ClassVar[int] = 8
    likelihood_class: ClassVar[type[Likelihood]]

    @property
    def intercept_names(self) -> list[str]:
        """There may be none. A lone intercept has a column of ones; several have no columns."""
        return ["Intercept"]

    @property
    def fitter_options(self) -> dict[str, Any]:
        """Those of its own that `fitter` needs to repeat the fit."""
        return {}

    def check_strata(self, design: Design) -> None:
        if design.strata:
            raise RmscalError(
                f"strat() gives each level a baseline hazard, which {self.fitter} has none of. Use "
                "the variable as a predictor, or use cph."
            )

    # Solving, on the scaled columns

    maximise = staticmethod(newton.maximise)

    def y_scaling(self, y: Floats) -> tuple[float, float]:
        """The centre and spread of the outcome, where it is scaled as the columns are."""
        return 0.0, 1.0

    def likelihood(
        self, regression: Regression, y: Floats, weight: Floats, free: Bools | None
    ) -> Likelihood:
        """Of a batch of fits: see `Likelihood`."""
        sizes = len(regression.names), regression.n_intercepts
        return self.likelihood_class(
            regression.columns, y, weight, *sizes, regression.offset, regression.penalty, free
        )

    def start(self, regression: Regression) -> Floats | None:
        """Where the user's fit starts; None to follow R's path."""
        return None

    def refine(self, regression: Regression) -> Regression:
        """The user's fit, taken from where R stops to its maximum."""
        return regression.polish()

    def dispersion(self, regression: Regression, total_weight: Floats, deviance: Floats) -> Floats:
        """Per fit, what the inverse information is multiplied by."""
        return np.ones(len(deviance))

    def predict_rows(self, regression: Regression, parameters: Floats, target: Outcome) -> Floats:
        """(fits, rows): each set of parameters' predictions of the target."""
        return regression.likelihood().linear_predictor(parameters)

    def thresholds(self, parameters: Floats, target: Outcome) -> Floats | None:
        """Per fit, what to add to those predictions for each of the outcome's other targets."""
        return None

    # Statistics and tests

    @abstractmethod
    def statistics(self, regression: Regression) -> pd.Series:
        """`fit.stats`, which include "Model L.R." and "d.f."."""

    def null_deviance(self, regression: Regression) -> float:
        """Of the intercepts, with the offset if there is one."""
        places = np.arange(len(regression.names))[None]
        return regression.deviance_with(places < regression.n_intercepts)

    def likelihood_ratio(self, regression: Regression) -> tuple[float, float]:
        """The chi-square against the model without predictors, free of any penalty, and its d.f."""
        chi_square = self.null_deviance(regression) - regression.unpenalised_deviance
        return float(chi_square), float(regression.effective_df().sum() - regression.n_intercepts)

    def nested_chi_square(self, small: Regression, large: Regression) -> float:
        """The likelihood ratio statistic of two unpenalised fits of the same subjects."""
        return small.unpenalised_deviance - large.unpenalised_deviance

    def residual_df(self, stats: pd.Series) -> float:
        """For t tests and limits."""
        return math.inf

    def tests(self, estimate: Estimate) -> tuple[str, ...]:
        """Those that `anova` offers, the default first."""
        return ("Chisq", "LR")

    def step_down_columns(self, regression: Regression, chi_square: Floats) -> dict[str, Floats]:
        """More columns for `fastbw`, from the Wald statistic of all that has been dropped."""
        return {}

    def statsmodels_result(
        self, regression: Regression, x: pd.DataFrame, y: pd.Series, offset: Floats | None
    ) -> Any:
        """In the user's units, from a row for each subject; None if statsmodels has no such model."""
        return None

    # What a fit keeps besides its coefficients

    def fitted(self, regression: Regression, stats: pd.Series) -> Self:
        """With whatever else predictions need of the data."""
        return self

    def unfitted(self) -> Self:
        """Without that, for other coefficients."""
        return type(self)(self.outcome)

    def to_plain(self) -> dict[str, Any]:
        return {"name": self.name, "sigma": self.sigma}

    @classmethod
    def from_plain(cls, outcome: Outcome, plain: dict[str, Any]) -> Self:
        return cls(outcome, sigma=None if plain["sigma"] is None else float(plain["sigma"]))

    # Predicting, in the user's units

    def prediction_options(
        self, type: str, conf_int: float | None, conf_type: str, kint: int | None
    ) -> PredictionOptions:
        type = choice("type", type, self.prediction_types)
        individual = choice("conf_type", conf_type, ("mean", "individual")) == "individual"
        if individual and (self.sigma is None or conf_int is None):
            raise RmscalError('conf_type="individual" needs an ols fit, and conf_int=.')
        return PredictionOptions(
            type,
            None if conf_int is None else confidence_level(conf_int),
            individual,
            None if kint is None else whole_number("kint", kint, 1, len(self.intercept_names)),
        )

    def target(self, options: PredictionOptions) -> Outcome:
        """What is predicted."""
        return self.outcome.at(options.kint or 1)

    def predict(
        self, model: FittedModel, x: Floats, linear: Floats, options: PredictionOptions
    ) -> dict[str, Floats]:
        """The columns that `predict` gives, from the design's and x b plus the offset."""
        chosen, k = (options.kint or 1) - 1, model.n_intercepts
        table = {"predicted": linear + model.estimate.values[chosen] if k else linear}
        if options.conf_int is not None:
            error = model.estimate.errors(model.contrast_weights(np.arange(k) == chosen, x))
            if options.individual:
                error = np.hypot(error, self.sigma or 0)
            table |= model.estimate.limits(table["predicted"], error, options.conf_int)
        if options.type == "fitted":
            return {name: self.likelihood_class.mean(values) for name, values in table.items()}
        return table

    def predict_in_strata(
        self, model: FittedModel, x: Floats, linear: Floats, strata: Vector | None,
        options: PredictionOptions,
    ) -> dict[str, Floats]:  # fmt: skip
        """For a family whose predictions depend on the rows' strata too."""
        return self.predict(model, x, linear, options)

    def constant(self, model: FittedModel) -> float:
        """What the linear predictor has besides x b and the offset."""
        return float(model.intercepts[0]) if model.n_intercepts == 1 else 0.0

    def residuals(self, y: pd.Series, predicted: pd.Series) -> pd.Series:
        return y - predicted

    # Printing

    def outcome_notes(self) -> list[str]:
        """What the printout says first."""
        return []

    def ratio_panel(self, stats: pd.Series, regression: Regression | None) -> Panel:
        chi_square, df = stats["Model L.R."], stats["d.f."]
        p = p_value(chi_square_p(chi_square, df))
        return [("LR chi2", fixed(2)(chi_square)), ("d.f.", count(df)), ("Pr(> chi2)", p)]

    @abstractmethod
    def panels(
        self, stats: pd.Series, regression: Regression | None, test: dict[str, Panel]
    ) -> list[Part]:
        """What stands above the coefficients. A loaded model has no `regression`."""

    @property
    @abstractmethod
    def lp_per_unit(self) -> float:
        """The least change in the linear predictor that moves a prediction by one unit."""

    @abstractmethod
    def equation_ending(self, intercepts: list[str]) -> tuple[str, list[str]]:
        """From `lp` to the predictions: the R code that follows it, and lines of LaTeX."""
