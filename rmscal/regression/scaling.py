"""Columns are fitted on a common scale, so that units never decide whether a fit is singular."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, solve_triangular

from rmscal.numerics.arrays import Floats
from rmscal.regression.conditioning import mix


@dataclass(frozen=True)
class Scaling:
    """Scaled column = (column - centre) / spread, and likewise for a continuous outcome.

    Attributes:
        mixing: If scaled columns are nearly collinear, they are multiplied by this.
    """

    centre: Floats
    spread: Floats
    n_intercepts: int
    y_centre: float = 0.0
    y_spread: float = 1.0
    mixing: Floats | None = None

    @classmethod
    def of(cls, x: Floats, n_intercepts: int, y_centre: float, y_spread: float) -> Scaling:
        centre, spread = np.zeros(x.shape[1]), np.ones(x.shape[1])
        for j, column in enumerate(x.T):
            mean, deviation = mean_and_deviation(column)
            # A column with zeros keeps them: a separated dummy's faint curvature then survives.
            centre[j] = mean if column.all() else 0.0
            spread[j] = deviation or 1.0
        return cls(centre, spread, n_intercepts, y_centre, y_spread)

    def columns(self, x: Floats) -> Floats:
        """The scaled matrix, after a column of ones if the model has one intercept."""
        ones = int(self.n_intercepts == 1)
        scaled = np.empty((len(x), ones + x.shape[1]))
        scaled[:, :ones] = 1.0
        for start in range(0, len(x), 1024):  # x is stored by column; turn it while in cache
            rows = slice(start, start + 1024)
            scaled[rows, ones:] = (x[rows] - self.centre) / self.spread
        if self.mixing is not None:
            scaled[:, ones:] = mix(scaled[:, ones:], self.mixing)
        return scaled

    @cached_property
    def to_unmixed(self) -> Floats:
        """The matrix that takes parameters to those of the columns before any mixing."""
        mixing = np.eye(len(self.centre)) if self.mixing is None else self.mixing
        return np.asarray(block_diag(np.eye(self.n_intercepts), mixing))

    @cached_property
    def from_unmixed(self) -> Floats:
        return np.asarray(solve_triangular(self.to_unmixed, np.eye(len(self.to_unmixed))))

    @cached_property
    def steps(self) -> Floats:
        """A step of 1 in each unmixed parameter is one over this in its own units."""
        return np.concatenate([np.ones(self.n_intercepts), self.spread]) / self.y_spread

    @cached_property
    def to_own(self) -> Floats:
        """The matrix that takes scaled parameters to the columns' own units."""
        k = self.n_intercepts
        matrix = np.diag(np.concatenate([np.ones(k), 1 / self.spread]))
        matrix[:k, k:] = -self.centre / self.spread
        return matrix if self.mixing is None else matrix @ self.to_unmixed

    @cached_property
    def from_own(self) -> Floats:
        k = self.n_intercepts
        matrix = np.diag(np.concatenate([np.ones(k), self.spread]))
        matrix[:k, k:] = self.centre
        return matrix if self.mixing is None else self.from_unmixed @ matrix

    def own_parameters(self, scaled: Floats) -> Floats:
        own = self.y_spread * self.to_own @ scaled
        own[: self.n_intercepts] += self.y_centre
        return own

    def own_covariance(self, scaled: Floats) -> Floats:
        return self.y_spread**2 * self.to_own @ scaled @ self.to_own.T


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """The deviation is exactly 0 for a constant."""
    shifted = values - values[0]
    mean = shifted.mean()
    shifted -= mean
    return float(values[0] + mean), float(np.sqrt(shifted @ shifted / len(values)))
