"""What `lrm` and `ols` return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.vectors import Vector
from rmscal.display.printout import Part, Printable
from rmscal.errors import RmscalError, choice, flag, whole_number
from rmscal.files import storage
from rmscal.files.writing import StrPath, write_text
from rmscal.formula.design import evaluate_rows
from rmscal.formula.syntax import Node, parse
from rmscal.models.fits import saved_estimates
from rmscal.models.fits.estimates import Estimates
from rmscal.models.fits.predictions import Wanted, predict, predict_frame
from rmscal.models.fits.printout import data_notes, fit_printout, is_robust
from rmscal.models.fits.statistics import statistics
from rmscal.models.summaries.anova import Anova, anova, likelihood_ratios
from rmscal.models.summaries.effects import Effects, PartialEffect, effects, partial_effect
from rmscal.models.summaries.equation import Equation, equation
from rmscal.models.summaries.settings import Settings
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression import statsmodels_fit
from rmscal.regression.regression import Regression


@dataclass(frozen=True)
class FittedData:
    """The subjects' data behind a fit. A saved model has none of it.

    Attributes:
        columns: The predictors' columns, for all the user's rows.
        repeats: Indexes those rows as often as each stands for a subject.
        dropped: For each reason to leave a row out, how many rows it applies to.
        warnings: Those raised while fitting.
        weight_columns: For each kind of weight given, its column's name if known.
    """

    regression: Regression
    columns: Mapping[str, Vector]
    repeats: Any
    dropped: Mapping[str, int]
    warnings: tuple[str, ...] = ()
    weight_columns: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """A logistic, ordinal or linear model.

    Attributes:
        formula: The formula, as R would print it.
        stats: rms's model statistics, under its names.
        penalty: The penalty factor of each kind of term; empty if there is none.
    """

    formula: str
    response: Node
    estimates: Estimates
    stats: pd.Series
    penalty: Mapping[str, float] = field(default_factory=dict)
    data: FittedData | None = None
    notes: tuple[str, ...] = ()

    @property
    def params(self) -> pd.Series:
        """The coefficients, under rms's names."""
        return pd.Series(self.estimates.coefficients, self.estimates.names, name="Coef", copy=True)

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(self.estimates.standard_errors, self.estimates.names, name="S.E.")

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients."""
        names = self.estimates.names
        return pd.DataFrame(self.estimates.known_covariance(), names, names, copy=True)

    @property
    def y(self) -> pd.Series:
        """The outcome of each row used: 1 for the event, or an ordinal level's place from 0."""
        regression = self.regression("Reading the outcome")
        y = self._named(regression.rows.by_record(regression.rows.y), regression.origin.used_index)
        return y.astype(int) if regression.outcome.levels else y

    @property
    def resid(self) -> pd.Series:
        """Each row's outcome less its prediction. `results` has other kinds, and influence."""
        if self.estimates.outcome.is_ordinal:
            raise RmscalError("An ordinal model has no single prediction to take a residual from.")
        return (self.y - self.predict()).rename("residual")

    @property
    def knots(self) -> dict[str, list[float]]:
        """Each spline's knots."""
        splines = (
            each for each in self.estimates.design.predictors if each.coding in ("rcs", "lsp")
        )
        return {each.name: list(each.numbers) for each in splines}

    def outcomes(self, data: Any) -> pd.Series:
        """The outcome of new rows, coded as `y` is, with NaN where it is missing."""
        frame = Frame(data)
        columns = {name: frame.vector(name) for name in self.response.names()}
        response = evaluate_rows(self.response, columns, len(frame))
        return self._named(self.estimates.outcome.code(response), frame.index)

    @cached_property
    def results(self) -> Any:
        """The statsmodels result; None for an ordinal, penalised or loaded model.

        statsmodels's OLS has no offset, so its outcome is this model's less any offset. With
        clusters it has the plain sandwich, however few they are. It is also None where columns
        are too nearly collinear for statsmodels to fit them in their own units.
        """
        if self.data is None or self.penalty or self.estimates.outcome.is_ordinal:
            return None
        if self.estimates.basis is not None:
            return None
        regression, y = self.data.regression, self.y
        x, offset, _ = self.estimates.design.apply(self._used_columns(), len(y))
        subjects = regression.rows.by_subject(np.arange(len(y)))
        exog = pd.DataFrame(np.insert(x, 0, 1.0, axis=1), y.index, self.estimates.names)
        offset = None if offset is None else offset[subjects]
        return statsmodels_fit.own_results(
            regression, exog.iloc[subjects], y.iloc[subjects], offset
        )

    def predict(
        self,
        data: Any = None,
        type: str = "fitted",
        *,
        conf_int: float | None = None,
        conf_type: str = "mean",
        kint: int | None = None,
    ) -> Any:
        """Predict the rows used, or new ones: a Series, with NaN where a predictor is missing.

        Args:
            data: A pandas or Polars frame, or a dict of columns.
            type: "fitted" for probabilities (or an `ols` model's means), "lp" for logits,
                "fitted.ind" for each level's own probability, or "mean" for the mean of levels
                that are numbers.
            conf_int: A level such as 0.95, for a frame of `predicted`, `lower` and `upper`.
            conf_type: For `ols`, limits for the "mean" or for an "individual" outcome.
            kint: For an ordinal model, which intercept, from 1. Without it, "fitted" gives a
                frame with a column per intercept, and "lp" uses the first, as R does.
        """
        wanted = Wanted.of(self.estimates, type, conf_int, conf_type, kint)
        if data is not None:
            return predict_frame(self.estimates, data, wanted)
        index = self.regression("Predicting without data").origin.used_index
        return predict(self.estimates, self._used_columns(), index, wanted)

    def anova(self, *variables: str, test: str | None = None, as_rms: bool = False) -> Anova:
        """Tests of each predictor, pooled with its interactions, and of nonlinearity.

        Args:
            variables: Test only these, each alone and all together.
            test: "Chisq" for Wald tests; "LR" for a logistic model's likelihood ratio tests; or
                "F", the default for `ols`.
            as_rms: Give R's Wald statistics for separated terms too, which mean nothing.
        """
        tests: tuple[str, ...] = ("Chisq", "LR") if self.estimates.outcome.levels else ("Chisq",)
        if np.isfinite(self.estimates.residual_df) and not is_robust(self.estimates, self._notes()):
            tests = ("F", *tests)
        test = choice("For this model, test", test or tests[0], tests)
        if test == "LR":
            return likelihood_ratios(self.estimates.design, self.regression('test="LR"'), variables)
        return anova(self._estimates(as_rms), variables, as_f=test == "F")

    def effects(
        self, at: Mapping[str, Any] | None = None, *, conf_int: float = 0.95, as_rms: bool = False
    ) -> Effects:
        """rms's `summary`: each predictor's effect between its quartiles, or between levels.

        Args:
            at: Per variable, `(low, high)` to compare, `(low, held, high)`, or one value to hold
                it at, which for a factor is the reference level.
            as_rms: Give R's figures for separated effects too, which mean nothing.
        """
        return effects(self._estimates(as_rms), self._settings(), at or {}, conf_int)

    def partial_effect(
        self,
        variable: str,
        values: Any = None,
        *,
        by: str | None = None,
        at: Mapping[str, Any] | None = None,
        type: str = "fitted",
        conf_int: float | None = 0.95,
        conf_type: str = "mean",
        ref_zero: bool = False,
        kint: int = 1,
    ) -> PartialEffect:
        """rms's `Predict`: predictions along one variable, with the others held typical.

        Args:
            values: Where to predict; by default across the variable's range.
            by: A second variable, with a curve for each level or quartile.
            at: Values to hold other variables at; for `by`, the values to draw.
            type: "fitted" or "lp". The limits' options and `kint` are those of `predict`.
            ref_zero: Compare with a subject who is typical in every variable: as an odds ratio,
                or for "lp" and `ols` as a difference.
        """
        wanted = Wanted.of(
            self.estimates, choice("type", type, ("fitted", "lp")), conf_int, conf_type, kint
        )
        return partial_effect(
            self.estimates,
            self._settings(),
            variable,
            values,
            by,
            at or {},
            wanted,
            flag("ref_zero", ref_zero),
        )

    def with_cluster(self, cluster: Any) -> Fit:
        """The same fit, as if it had been given `cluster=`: a column's name, or values."""
        regression = self.regression("cluster=").with_cluster(cluster)
        assert self.data is not None
        with single_threaded_blas(), np.errstate(all="ignore"):
            stats = statistics(regression)
            estimates = Estimates.of(regression, self.estimates.design, stats)
        data = replace(self.data, regression=regression)
        return replace(self, estimates=estimates, stats=stats, data=data)

    def with_coefficients(self, coefficients: Floats, note: str) -> Fit:
        """A model of the same columns, without standard errors or data."""
        old = self.estimates
        estimates = Estimates(
            old.outcome, old.design, coefficients, old.centre, residual_df=old.residual_df
        )
        return Fit(
            self.formula,
            self.response,
            estimates,
            pd.Series(dtype=float),
            notes=(*self.notes, note),
        )

    def equation(self, digits: int = 10) -> Equation:
        """The model in full: `.text` is R code, and `.latex` is for a paper.

        Args:
            digits: Coefficients get at least this many, and as many more as keep each fitted risk
                right to this many decimals (for `ols`, each mean in units of sigma). A model
                without its data cannot tell how many that is, and gives them all.
        """
        columns = None if self.data is None else self._used_columns()
        return equation(self.estimates, whole_number("digits", digits, 1, 17), columns)

    def save(self, path: StrPath) -> None:
        """Write the model as JSON for `load`: coefficients, covariance, knots and levels, no rows."""
        write_text(path, self.to_json())

    def to_json(self) -> str:
        described = {
            "formula": self.formula,
            "response": str(self.response),
            "notes": self._notes(),
        }
        figures = {"stats": [*self.stats.items()], "penalty": dict(self.penalty)}
        return storage.to_json(
            "model", described | figures | saved_estimates.to_plain(self.estimates)
        )

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fit:
        return cls(
            plain["formula"],
            parse(plain["response"]),
            saved_estimates.from_plain(plain),
            pd.Series(
                [value for _, value in plain["stats"]], [name for name, _ in plain["stats"]], float
            ),
            plain["penalty"],
            notes=tuple(plain["notes"]),
        )

    def printout(self) -> list[Part]:
        regression = self.data.regression if self.data else None
        return fit_printout(
            self.formula, self.estimates, self.stats, self.penalty, regression, self._notes()
        )

    def regression(self, purpose: str) -> Regression:
        """The fit on arrays, for something that needs the subjects' data."""
        if self.data is None:
            raise RmscalError(
                f"{purpose} needs the data that the model was fitted to, and this model has none. "
                "To judge it on new data, use assess(model.predict(data), outcome)."
            )
        return self.data.regression

    def _estimates(self, as_rms: bool) -> Estimates:
        return replace(self.estimates, drift=None) if flag("as_rms", as_rms) else self.estimates

    def _notes(self) -> list[str]:
        return [
            *(data_notes(self.data.regression, self.data.dropped) if self.data else ()),
            *self.notes,
        ]

    def _named(self, y: Floats, index: pd.Index) -> pd.Series:
        outcome = self.estimates.outcome
        return pd.Series(
            y, index, float, outcome.name if outcome.is_ordinal else outcome.label, True
        )

    def _used_columns(self) -> dict[str, Vector]:
        assert self.data is not None
        used = self.data.regression.origin.used
        return {name: column.take(used) for name, column in self.data.columns.items()}

    def _settings(self) -> Settings:
        if self.data is None:
            return Settings(self.estimates.design, {})
        columns = {
            name: column.take(self.data.repeats) for name, column in self.data.columns.items()
        }
        return Settings(self.estimates.design, columns)
