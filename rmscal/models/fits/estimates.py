"""A model without its subjects: a design, coefficients and their covariance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import solve_triangular
from scipy.special import ndtr, stdtr

from rmscal.errors import RmscalError, confidence_level
from rmscal.formula.design import Design
from rmscal.measures.uncertainty import critical_value
from rmscal.numerics.arrays import Bools, Floats, row_dot
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.regression import Regression
from rmscal.regression.separation import is_unbounded


@dataclass(frozen=True)
class Estimates:
    """Coefficients are in the design's own units, intercepts first.

    Attributes:
        centre: A point amid the data. `centred_covariance` is that of the model whose intercepts
            are taken there, which keeps its digits when a column lies far from zero.
        sigma: A linear model's residual standard deviation.
        residual_df: For t and F tests; infinite for a logistic model.
        n_clusters: How many a cluster-robust covariance rests on.
        basis: If columns are nearly collinear, `centred_covariance` is of other parameters, which
            this matrix takes to the coefficients.
        drift: If the data are separated, the directions in which those grow without limit.
    """

    outcome: Outcome
    design: Design
    coefficients: Floats
    centre: Floats
    centred_covariance: Floats | None = None
    sigma: float | None = None
    residual_df: float = math.inf
    n_clusters: int | None = None
    basis: Floats | None = None
    drift: Floats | None = None

    @classmethod
    def of(cls, regression: Regression, design: Design, stats: pd.Series) -> Estimates:
        scaling, steps = regression.scaling, regression.scaling.steps
        return cls(
            regression.outcome,
            design,
            scaling.own_parameters(regression.parameters),
            scaling.centre,
            regression.covariance / np.outer(steps, steps),
            stats.get("Sigma"),
            stats["n"] - stats["d.f."] - 1 if regression.is_linear else math.inf,
            regression.origin.n_clusters,
            None if scaling.mixing is None else scaling.to_unmixed * steps / steps[:, None],
            None if regression.drift is None else regression.drift / steps,
        )

    @property
    def df(self) -> float:
        """Of the t distribution behind limits and P values."""
        return self.residual_df if self.n_clusters is None else self.n_clusters - 1

    @property
    def n_intercepts(self) -> int:
        return len(self.outcome.intercept_names)

    @property
    def names(self) -> list[str]:
        return [*self.outcome.intercept_names, *self.design.column_names]

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.known_covariance()))

    @property
    def unbounded(self) -> Bools:
        """Which coefficients have no finite estimate."""
        if self.drift is None:
            return np.zeros(len(self.coefficients), bool)
        return is_unbounded(self._to_coefficients(), self._centred(), self.drift)

    def known_covariance(self) -> Floats:
        shift = self._to_coefficients()
        return np.asarray(shift @ self._centred() @ shift.T)

    def wald(self, slopes: list[int]) -> float:
        """The chi-square statistic for some slopes' all being zero; NaN if one is unbounded."""
        places, covariance = np.array(slopes, int) + self.n_intercepts, self._centred()
        if self.unbounded[places].any():
            return math.nan
        if self.basis is None:
            return wald_statistic(self.coefficients[places], covariance[np.ix_(places, places)])
        errors = np.sqrt(np.diag(covariance))
        contrasts, triangle = np.linalg.qr((self.basis[places] * errors).T)
        tested = solve_triangular(triangle, self.coefficients[places], trans="T")
        correlation = covariance / np.outer(errors, errors)
        return wald_statistic(tested, contrasts.T @ correlation @ contrasts)

    def contrast(self, intercept: Floats, x: Floats) -> Floats:
        """The standard error of each row's combination of intercepts and (centred) slopes.

        It is NaN where the combination has no finite estimate.
        """
        rows = np.hstack([np.broadcast_to(intercept, (len(x), self.n_intercepts)), x])
        rows = rows if self.basis is None else rows @ self.basis
        errors = np.sqrt(np.maximum(row_dot(rows @ self._centred(), rows), 0))
        return np.where(is_unbounded(rows, self._centred(), self.drift), np.nan, errors)

    def critical_value(self, conf_int: float) -> float:
        return critical_value(confidence_level(conf_int), self.df)

    def p_values(self, statistics: Floats) -> Floats:
        tail = -np.abs(statistics)
        return np.asarray(2 * (ndtr(tail) if math.isinf(self.df) else stdtr(self.df, tail)))

    def _to_coefficients(self) -> Floats:
        shift = np.eye(len(self.coefficients))
        shift[: self.n_intercepts, self.n_intercepts :] = -self.centre
        return shift if self.basis is None else shift @ self.basis

    def _centred(self) -> Floats:
        if self.centred_covariance is None:
            raise RmscalError(
                "This model has no covariance matrix, so no standard errors or tests."
            )
        return self.centred_covariance


def wald_statistic(estimates: Floats, covariance: Floats) -> float:
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.diag(covariance))
        z = estimates / scale
        try:
            return float(z @ np.linalg.solve(covariance / np.outer(scale, scale), z))
        except np.linalg.LinAlgError:
            return math.nan
