"""A model without its subjects: a design, coefficients and their covariance."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtr

from rmscal.errors import RmscalError, confidence_level
from rmscal.formula.design import Design
from rmscal.formula.outcome import Outcome
from rmscal.measures.uncertainty import critical_value
from rmscal.numerics.arrays import Floats, row_dot


@dataclass(frozen=True)
class Estimates:
    """Coefficients are in the design's own units, intercepts first.

    Attributes:
        centre: A point amid the data. `centred_covariance` is that of the model whose intercepts
            are taken there, which keeps its digits when a column lies far from zero.
        sigma: A linear model's residual standard deviation.
        residual_df: For t and F tests; infinite for a logistic model.
        n_clusters: How many a cluster-robust covariance rests on.
    """

    outcome: Outcome
    design: Design
    coefficients: Floats
    centre: Floats
    centred_covariance: Floats | None = None
    sigma: float | None = None
    residual_df: float = math.inf
    n_clusters: int | None = None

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

    def known_covariance(self) -> Floats:
        shift = np.eye(len(self.coefficients))
        shift[: self.n_intercepts, self.n_intercepts :] = -self.centre
        return np.asarray(shift @ self._centred() @ shift.T)

    def wald(self, slopes: list[int]) -> float:
        """The chi-square statistic for some slopes' all being zero."""
        places = np.array(slopes, int) + self.n_intercepts
        covariance = self._centred()[np.ix_(places, places)]
        return wald_statistic(self.coefficients[places], covariance)

    def contrast(self, intercept: Floats, x: Floats) -> Floats:
        """The standard error of each row's combination of intercepts and (centred) slopes."""
        rows = np.hstack([np.broadcast_to(intercept, (len(x), self.n_intercepts)), x])
        return np.sqrt(np.maximum(row_dot(rows @ self._centred(), rows), 0))

    def critical_value(self, conf_int: float) -> float:
        return critical_value(confidence_level(conf_int), self.df)

    def p_values(self, statistics: Floats) -> Floats:
        tail = -np.abs(statistics)
        return np.asarray(2 * (ndtr(tail) if math.isinf(self.df) else stdtr(self.df, tail)))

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
