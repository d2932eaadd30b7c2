"""Values with a covariance, and the limits, contrasts and tests that follow."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, stdtr

from rmscal.errors import RmscalError, confidence_level
from rmscal.inference.scales import DIFFERENCE, EffectScale
from rmscal.inference.wald import wald_p, wald_statistic
from rmscal.measures.uncertainty import critical_value
from rmscal.numerics.arrays import Bools, Floats, Ints, row_dot

CovarianceKind = Literal["model", "sandwich", "cluster"]
_BLOCK_ROWS = 4096  # the work arrays stay in cache


@dataclass(frozen=True)
class Basis:
    """Working parameters, whose covariance keeps digits that the values' own would lose.

    By default they are the values themselves.

    Attributes:
        centre: A point amid the data, for the values that are slopes. Any values before those are
            intercepts, and the working intercepts are taken at this point.
        mixing: If columns are nearly collinear, takes the working parameters to the centred ones.
    """

    centre: Floats = field(default_factory=lambda: np.empty(0))
    mixing: Floats | None = None

    def to_working(self, weights: Floats) -> Floats:
        """Rows of weights on the values, as weights on the working parameters."""
        k, working = weights.shape[1] - len(self.centre), weights.astype(float, order="F")
        on_intercepts = weights[:, :k].sum(axis=1)
        for column, centre in zip(working.T[k:], self.centre, strict=True):
            column -= on_intercepts * centre
        return working if self.mixing is None else working @ self.mixing


@dataclass(frozen=True)
class Estimate:
    """Estimated values, and how uncertain they are.

    Attributes:
        working_covariance: Of the parameters of `basis`; None if it is not known.
        kind: Where the covariance comes from. Only with "model" is there a true likelihood.
        df: Of the t distribution behind limits and P values; infinite for the normal.
        scale: How an effect is reported.
        n_clusters: How many a cluster-robust covariance rests on.
        drift: If the data are separated, the directions in which the working parameters grow
            without limit.

    Examples:
        >>> estimate = Estimate(np.array([1.0, 4.0]), np.diag([9.0, 16.0]))
        >>> estimate.contrast(np.array([[-1.0, 1.0]]))
        (array([3.]), array([5.]))
    """

    values: Floats
    working_covariance: Floats | None = None
    kind: CovarianceKind = "model"
    df: float = math.inf
    scale: EffectScale = DIFFERENCE
    n_clusters: int | None = None
    basis: Basis = field(default_factory=Basis)
    drift: Floats | None = None

    @property
    def has_covariance(self) -> bool:
        return self.working_covariance is not None

    @cached_property
    def covariance(self) -> Floats:
        """Of the values."""
        return np.asarray(self._to_values @ self._working() @ self._to_values.T)

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @cached_property
    def unbounded(self) -> Bools:
        """Which values have no finite estimate."""
        if self.drift is None:
            return np.zeros(len(self.values), bool)
        return is_unbounded(self._to_values, self._working(), self.drift)

    def errors(self, weights: Floats) -> Floats:
        """The standard error of each row's weighted sum of the values; NaN if that is unbounded."""
        errors, covariance = np.empty(len(weights)), self._working()
        for first in range(0, len(weights), _BLOCK_ROWS):
            block = slice(first, first + _BLOCK_ROWS)
            rows = self.basis.to_working(weights[block])
            errors[block] = np.sqrt(np.maximum(row_dot(rows @ covariance, rows), 0))
            errors[block][is_unbounded(rows, covariance, self.drift)] = np.nan
        return errors

    def contrast(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each row's weighted sum of the values, and its standard error."""
        errors = self.errors(weights)
        return np.where(np.isnan(errors), np.nan, weights @ self.values), errors

    def critical_value(self, conf_int: float) -> float:
        return critical_value(confidence_level(conf_int), self.df)

    def limits(self, values: Floats, errors: Floats, conf_int: float) -> dict[str, Floats]:
        """The `lower` and `upper` limits of the values, or of contrasts of them."""
        reach = self.critical_value(conf_int) * errors
        return {"lower": values - reach, "upper": values + reach}

    def p_values(self, statistics: Floats) -> Floats:
        """Two-sided, of values over their standard errors."""
        tail = -np.abs(statistics)
        return np.asarray(2 * (ndtr(tail) if math.isinf(self.df) else stdtr(self.df, tail)))

    def wald_tests(self, hypotheses: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
        """For each list of places, the chi-square and P for those values' all being zero.

        They are NaN if one is unbounded, or if the clusters are too few.
        """
        chi_square = np.array([self._wald(np.array(places, int)) for places in hypotheses])
        return chi_square, wald_p(chi_square, [*map(len, hypotheses)], self.n_clusters)

    def _wald(self, chosen: Ints) -> float:
        working = self._working()
        if self.unbounded[chosen].any() or len(chosen) >= (self.n_clusters or math.inf):
            return math.nan
        if self.basis.mixing is None:
            tested, covariance = self.values[chosen], self.covariance[np.ix_(chosen, chosen)]
        else:
            errors = np.sqrt(np.diag(working))
            contrasts, triangle = np.linalg.qr((self._to_values[chosen] * errors).T)
            tested = solve_triangular(triangle, self.values[chosen], trans="T")
            covariance = contrasts.T @ (working / np.outer(errors, errors)) @ contrasts
        return wald_statistic(tested, covariance)

    @cached_property
    def _to_values(self) -> Floats:
        return self.basis.to_working(np.eye(len(self.values)))

    def _working(self) -> Floats:
        if self.working_covariance is None:
            raise RmscalError(
                "This model has no covariance matrix, so no standard errors or tests."
            )
        return self.working_covariance


def is_unbounded(contrasts: Floats, covariance: Floats, drift: Floats | None) -> Bools:
    """For each row of weights on the parameters, whether the drift makes most of its variance."""
    if drift is None:
        return np.zeros(len(contrasts), bool)
    along = contrasts @ drift.T
    return np.asarray((along * along).sum(axis=1) > row_dot(contrasts @ covariance, contrasts) / 2)
