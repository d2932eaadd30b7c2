"""What `lrm` and `ols` return."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.vectors import Vector
from rmscal.display.printout import Part, Printable
from rmscal.errors import RmscalError, choice, flag, whole_number
from rmscal.files import storage
from rmscal.files.writing import StrPath, write_text
from rmscal.formula.design import Design, evaluate_rows
from rmscal.formula.syntax import Node, parse
from rmscal.inference.estimate import Basis, Estimate
from rmscal.models.fits import saving
from rmscal.models.fits.printout import data_notes, fit_printout
from rmscal.models.summaries.anova import Anova, anova, likelihood_ratios
from rmscal.models.summaries.effects import Effects, PartialEffect, effects, partial_effect
from rmscal.models.summaries.equation import Equation, equation
from rmscal.models.summaries.typical import TypicalValues
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.families.family import Family, PredictionOptions
from rmscal.regression.fitted import FittedModel, predict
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
class Fit(FittedModel, Printable):
    """A fitted regression: what `lrm`, `ols` and `from_coefficients` return, and `load` reads.

    A loaded or published model holds no data. It predicts new rows, but cannot be resampled.

    Attributes:
        formula: The formula, as R would print it.
        stats: rms's model statistics, under its names, such as "Model L.R.", "R2" and "C".
        penalty: The penalty factor of each kind of term; empty if there is none.
    """

    stats: pd.Series
    formula: str
    response: Node
    penalty: Mapping[str, float] = field(default_factory=dict)
    data: FittedData | None = None
    notes: tuple[str, ...] = ()

    saved_kind: ClassVar[str] = "model"

    @property
    def params(self) -> pd.Series:
        """The coefficients, under rms's names."""
        return pd.Series(self.estimate.values, self.names, name="Coef", copy=True)

    @property
    def bse(self) -> pd.Series:
        """The standard errors."""
        return pd.Series(self.estimate.standard_errors, self.names, name="S.E.")

    def cov_params(self) -> pd.DataFrame:
        """The covariance matrix of the coefficients.

        It is the inverse of the information (for `ols`, times the residual variance), or a robust
        estimate if there are sampling weights or clusters.

        Returns:
            A square frame, labelled as `params` is.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> print(f"{fit.cov_params().loc['grade', 'grade'] ** 0.5:.4f}")
            0.0881
        """
        return pd.DataFrame(self.estimate.covariance, self.names, self.names, copy=True)

    @property
    def y(self) -> pd.Series:
        """The outcome of each row used: 1 for the event, or an ordinal level's place from 0."""
        regression = self.regression("Reading the outcome")
        y = self._named(regression.rows.by_record(regression.rows.y), regression.origin.used_index)
        return y.astype(self.outcome.dtype)

    @property
    def resid(self) -> pd.Series:
        """Each row's outcome less its prediction. `results` has other kinds, and influence."""
        return self.family.residuals(self.y, self.predict()).rename("residual")

    @property
    def knots(self) -> dict[str, list[float]]:
        """Each spline's knots."""
        splines = (each for each in self.design.predictors if each.coding in ("rcs", "lsp"))
        return {each.name: list(each.numbers) for each in splines}

    def outcomes(self, data: Any) -> pd.Series:
        """The outcome of new rows, coded as `y` is.

        Args:
            data: A pandas or Polars frame, or a dict of columns.

        Returns:
            A value for each row, with NaN where it is missing.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size", rc.datasets.rotterdam())
            >>> fit.outcomes({"nodes": [0, 3]}).tolist()
            [0.0, 1.0]
        """
        frame = Frame(data)
        columns = {name: frame.vector(name) for name in self.response.names()}
        response = evaluate_rows(self.response, columns, len(frame))
        return self._named(self.outcome.code(response), frame.index)

    @cached_property
    def results(self) -> Any:
        """The statsmodels result; None for an ordinal, penalised or loaded model.

        statsmodels's OLS has no offset, so its outcome is this model's less any offset. With
        clusters it has the plain sandwich, however few they are. It is also None where columns
        are too nearly collinear for statsmodels to fit them in their own units.
        """
        if self.data is None or self.penalty or self.estimate.basis.mixing is not None:
            return None
        regression, y = self.data.regression, self.y
        x, offset, _ = self.design.apply(self._used_columns(), len(y))
        subjects = regression.rows.by_subject(np.arange(len(y)))
        exog = pd.DataFrame(x[subjects], y.index[subjects], self.design.column_names, copy=False)
        offset = None if offset is None else offset[subjects]
        return self.family.statsmodels_result(regression, exog, y.iloc[subjects], offset)

    def predict(
        self,
        data: Any = None,
        type: str = "fitted",
        *,
        conf_int: float | None = None,
        conf_type: str = "mean",
        kint: int | None = None,
    ) -> Any:
        """Predict the rows used, or new ones.

        Limits are the linear predictor plus or minus z (t for `ols` or clusters) standard errors,
        taken to the scale of `type`.

        Args:
            data: A pandas or Polars frame, or a dict of columns. By default, the rows used.
            type: "fitted" for probabilities (or an `ols` model's means), "lp" for logits,
                "fitted.ind" for each level's own probability, or "mean" for the mean of levels
                that are numbers.
            conf_int: The level of confidence limits, such as 0.95.
            conf_type: For `ols`, limits for the "mean" or for an "individual" outcome.
            kint: For an ordinal model, which intercept, from 1. Without it, "fitted" gives a
                column per intercept, and "lp" uses the first, as R does.

        Returns:
            A Series with the rows' index, and NaN where a predictor is missing. With `conf_int`, a
                frame of `predicted`, `lower` and `upper`; for several levels, a column for each.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> fit.predict({"age": 60, "size": "20-50", "grade": 2}, conf_int=0.95).round(3)
               predicted  lower  upper
            0      0.599  0.556  0.641
        """
        return self._predict(data, self.family.prediction_options(type, conf_int, conf_type, kint))

    def _predict(self, data: Any, options: PredictionOptions) -> Any:
        if data is not None:
            frame = Frame(data)
            return predict(self, self.design.read(frame), frame.index, options)
        index = self.regression("Predicting without data").origin.used_index
        return predict(self, self._used_columns(), index, options)

    def anova(self, *variables: str, test: str | None = None, as_rms: bool = False) -> Anova:
        """Tests of each predictor, pooled with its interactions, and of nonlinearity.

        For the coefficients `b` of a row, with covariance `V`, the Wald statistic is `b' inv(V) b`.

        Args:
            *variables: Test only these, each alone and all together.
            test: "Chisq" for Wald tests; "LR" for a logistic model's likelihood ratio tests; or
                "F", the default for `ols` without sampling weights or clusters.
            as_rms: Give R's Wald statistics for separated terms too, which mean nothing.

        Returns:
            The tests, in the rows and order of rms's `anova`.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ rcs(age, 4) + size", rc.datasets.rotterdam())
            >>> fit.anova().table["Chi-Square"].round(1).to_dict()
            {'age': 8.0, ' Nonlinear': 4.1, 'size': 276.6, 'TOTAL': 288.5}

        References:
            Harrell FE (2015). Regression Modeling Strategies, 2nd edition. Springer.
        """
        tests = self.family.tests(self.estimate)
        test = choice("For this model, test", test or tests[0], tests)
        if test == "LR":
            return likelihood_ratios(self.design, self.regression('test="LR"'), variables)
        return anova(self._as_tested(as_rms), variables, as_f=test == "F")

    def effects(
        self, at: Mapping[str, Any] | None = None, *, conf_int: float = 0.95, as_rms: bool = False
    ) -> Effects:
        """rms's `summary`: each predictor's effect between its quartiles, or between levels.

        An effect is a difference in the linear predictor, with the other variables held at their
        medians or commonest levels.

        Args:
            at: Per variable, `(low, high)` to compare, `(low, held, high)`, or one value to hold
                it at, which for a factor is the reference level. A model without data needs them.
            conf_int: The level of the confidence limits.
            as_rms: Give R's figures for separated effects too, which mean nothing.

        Returns:
            The effects and their limits, with odds ratios for a logistic model.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> fit.effects({"age": (50, 60)}).rows["Effect"].round(2).to_dict()
            {'age': 1.06, 'grade': 1.08, 'size - 20-50:<=20': 2.68, 'size - >50:<=20': 10.56}
        """
        return effects(self._as_tested(as_rms), self._typical(), at or {}, conf_int)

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
            variable: The name of the one to vary.
            values: Where to predict; by default across the variable's range, less its extremes.
            by: A second variable, with a curve for each level or quartile.
            at: Values to hold other variables at, in place of their medians or commonest levels;
                for `by`, the values to draw.
            type: "fitted" for probabilities (or an `ols` model's means), or "lp" for logits.
            conf_int: The level of the confidence limits; None for no limits.
            conf_type: For `ols`, limits for the "mean" or for an "individual" outcome.
            ref_zero: Compare with a subject who is typical in every variable: as an odds ratio,
                or for "lp" and `ols` as a difference.
            kint: For an ordinal model, which intercept, from 1.

        Returns:
            The predictions, which `.plot()` draws.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> fit.partial_effect("grade", [2, 3]).table["predicted"].round(3).to_dict()
            {2.0: 0.35, 3.0: 0.367}
        """
        type, ref_zero = choice("type", type, ("fitted", "lp")), flag("ref_zero", ref_zero)
        options = self.family.prediction_options(type, conf_int, conf_type, kint)
        typical = self._typical()
        return partial_effect(self, typical, variable, values, by, at or {}, options, ref_zero)

    def with_cluster(self, cluster: Any) -> Fit:
        """The same fit, as if it had been given `cluster=`.

        The covariance is the sandwich over clusters, or with fewer than 50 a one-step jackknife.

        Args:
            cluster: What rows share, as a column's name or values.

        Returns:
            A fit with the same coefficients, and cluster-robust standard errors, limits and tests.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> print(f"{fit.bse['age']:.4f} {fit.with_cluster('year').bse['age']:.4f}")
            0.0030 0.0038

        References:
            Mancl LA, DeRouen TA (2001). A covariance estimator for GEE with improved small-sample
            properties. Biometrics 57, 126-134.
        """
        regression = self.regression("cluster=").with_cluster(cluster)
        assert self.data is not None
        family, _, estimate, stats = summarise(regression, self.design)
        data = replace(self.data, regression=regression)
        return replace(self, family=family, estimate=estimate, stats=stats, data=data)

    def with_coefficients(self, coefficients: Floats, note: str) -> Fit:
        """A model of the same columns, without standard errors or data."""
        basis = Basis(self.estimate.basis.centre)
        estimate = Estimate(coefficients, scale=self.estimate.scale, basis=basis)
        model = self.family.unfitted(), self.design, estimate, pd.Series(dtype=float)
        return type(self)(*model, self.formula, self.response, notes=(*self.notes, note))

    def equation(self, digits: int = 10) -> Equation:
        """The model written out in full, with each spline as its truncated cubes.

        Args:
            digits: Coefficients get at least this many, and as many more as keep each fitted risk
                right to this many decimals (for `ols`, each mean in units of sigma). For a model
                without its data, that holds while each `rcs` variable is no further outside its
                knots than they span, and no other term is larger than 20 (for `ols`, 5 sigma; for
                `cph`, 13) plus three times the intercept or, if larger, any term at the means.

        Returns:
            The equation as R code, and as LaTeX for a paper.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age", rc.datasets.rotterdam())
            >>> fit.equation(3)
            lp <- (
              - 0.554
              + 0.0114 * age
            )
            risk <- plogis(lp)  # of nodes > 0
        """
        columns = None if self.data is None else self._used_columns()
        return equation(self, whole_number("digits", digits, 1, 17), columns)

    def save(self, path: StrPath) -> None:
        """Write the model as JSON for `load`: coefficients, covariance, knots and levels, but no rows.

        This is the way to keep a model: later releases of rmscal read the file. A pickle is not,
        since it may not open in another release, and it holds the subjects' data.

        Args:
            path: The file to write. One that is there is replaced.

        Examples:
            >>> import rmscal as rc
            >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
            >>> from tempfile import TemporaryDirectory
            >>> with TemporaryDirectory() as folder:
            ...     fit.save(f"{folder}/model.json")
            ...     rc.load(f"{folder}/model.json").params.equals(fit.params)
            True
        """
        write_text(path, self.to_json())

    def to_json(self) -> str:
        """The text that `save` writes."""
        described = {"formula": self.formula, "response": str(self.response)}
        figures = {
            "notes": self._notes(),
            "stats": [*self.stats.items()],
            "penalty": {**self.penalty},
        }
        return storage.to_json(self.saved_kind, described | figures | saving.to_plain(self))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Fit:
        model, named = saving.from_plain(plain), plain["stats"]
        stats = pd.Series([value for _, value in named], [name for name, _ in named], float)
        written = plain["formula"], parse(plain["response"]), plain["penalty"]
        notes = tuple(plain["notes"])
        return cls(model.family, model.design, model.estimate, stats, *written, notes=notes)

    def printout(self) -> list[Part]:
        regression = self.data.regression if self.data else None
        return fit_printout(self.formula, self, self.stats, self.penalty, regression, self._notes())

    def regression(self, purpose: str) -> Regression:
        """The fit on arrays, for something that needs the subjects' data."""
        if self.data is None:
            raise RmscalError(
                f"{purpose} needs the data that the model was fitted to, and this model has none. "
                "To judge it on new data, use assess(model.predict(data), outcome)."
            )
        return self.data.regression

    def _as_tested(self, as_rms: bool) -> Fit:
        """R takes no notice of separation."""
        if flag("as_rms", as_rms):
            return replace(self, estimate=replace(self.estimate, drift=None))
        return self

    def _notes(self) -> list[str]:
        about_data = data_notes(self.data.regression, self.data.dropped) if self.data else []
        return [*about_data, *self.notes]

    def _named(self, y: Floats, index: pd.Index) -> pd.Series:
        return pd.Series(y, index, float, self.outcome.column_name, True)

    def _used_columns(self) -> dict[str, Vector]:
        assert self.data is not None
        used = self.data.regression.origin.used
        return {name: column.take(used) for name, column in self.data.columns.items()}

    def _typical(self) -> TypicalValues:
        data = self.data
        columns = {name: v.take(data.repeats) for name, v in data.columns.items()} if data else {}
        return TypicalValues(self.design, columns)


def summarise(regression: Regression, design: Design) -> tuple[Family, Design, Estimate, pd.Series]:
    """The first fields of a `Fit`, from a solved regression."""
    family = regression.family
    with single_threaded_blas(), np.errstate(all="ignore"):
        stats = family.statistics(regression)
        estimate = regression.estimate(family.residual_df(stats))
        return family.fitted(regression, stats), design, estimate, stats
