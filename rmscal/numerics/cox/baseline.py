"""One fit's baseline hazard, and the variance of what is predicted from it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.numerics.arrays import Floats, row_dot
from rmscal.numerics.cox.incidence import incidence_slopes
from rmscal.numerics.cox.residuals import CoxResiduals

_CELLS = 1 << 21  # of a work array


@dataclass(frozen=True)
class CumulativeHazard:
    """A stratum's baseline at some times.

    Attributes:
        variance: Which includes the error of the coefficients.
        covariance: (times, columns): with the coefficients.
    """

    value: Floats
    variance: Floats
    covariance: Floats

    def variance_at(self, x: Floats, coefficients_covariance: Floats) -> Floats:
        """(rows, times): of the hazard at centred `x`, over the square of its relative risk."""
        own = row_dot(x @ coefficients_covariance, x)[:, None] * self.value**2
        return np.maximum(self.variance + 2 * self.value * (x @ self.covariance.T) + own, 0)

    def relative_error(self, x: Floats, coefficients_covariance: Floats) -> Floats:
        """That hazard's standard error over the hazard itself; 0 before the first event."""
        error = np.sqrt(self.variance_at(x, coefficients_covariance))
        return error / np.where(self.value > 0, self.value, np.inf)


@dataclass(frozen=True)
class Baseline:
    """Where the centred linear predictor is 0.

    Attributes:
        covariance: Of the coefficients, as the fit reports it.
        units: For a robust variance, a sparse (units, rows) matrix that adds up the rows' influence
            into independent parts. Without it the variance is the model's (Tsiatis 1981).
    """

    residuals: CoxResiduals
    inverse_information: Floats
    covariance: Floats
    units: Any = None

    def times(self, stratum: int) -> Floats:
        sets = self.residuals.sets
        return sets.time[sets.of_stratum(stratum)]

    def value(self, stratum: int, times: Floats) -> Floats:
        return self._through(self.residuals.hazard, stratum, times)

    def at(self, stratum: int, times: Floats) -> CumulativeHazard:
        slope = self._through(self.residuals.hazard_slope, stratum, times).T
        shared = np.zeros(slope.shape)
        if self.units is None:
            own = self._through(self.residuals.hazard_variance, stratum, times)
        else:
            own = np.empty(len(times))
            for part in blocks(len(times), self.residuals.sets.n_rows):
                pulls = self._pulls(stratum, self.times(stratum) <= times[part, None])
                own[part], shared[part] = row_dot(pulls, pulls), pulls @ self._shifts
        covariance = shared - slope @ self.covariance
        variance = own - row_dot(slope, shared + covariance)
        return CumulativeHazard(self.value(stratum, times), variance, covariance)

    def spread(self, stratum: int, slopes: Floats, x: Floats) -> tuple[Floats, Floats]:
        """Of predictions that move by `slopes` with the stratum's first steps, at centred `x`.

        Returns a variance that adds across causes, and each unit's influence, which adds first.
        """
        residuals = self.residuals
        first = residuals.sets.stratum_starts[stratum]
        own = slice(first, first + slopes.shape[1])
        gradient = (slopes @ residuals.hazard[own])[:, None] * x
        gradient -= slopes @ residuals.hazard_slope[:, own].T
        variance = row_dot(gradient @ self.covariance, gradient)
        if self.units is None:
            return variance + slopes**2 @ residuals.hazard_variance[own], np.zeros((len(x), 0))
        moved = gradient @ self._shifts.T
        return variance - row_dot(moved, moved), self._pulls(stratum, slopes) + moved

    def _through(self, steps: Floats, stratum: int, times: Floats) -> Floats:
        own = steps[..., self.residuals.sets.of_stratum(stratum)]
        running = np.concatenate([np.zeros((*own.shape[:-1], 1)), own.cumsum(axis=-1)], axis=-1)
        return running[..., self.times(stratum).searchsorted(times, "right")]

    def _pulls(self, stratum: int, slopes: Any) -> Floats:
        sets = self.residuals.sets
        emphasis = np.zeros((len(slopes), len(sets.time)))
        emphasis[:, sets.of_stratum(stratum)][:, : slopes.shape[1]] = slopes
        return np.asarray(self.units @ self.residuals.hazard_influence(emphasis).T).T

    @cached_property
    def _shifts(self) -> Floats:
        """How far each unit moves the coefficients."""
        return np.asarray(self.units @ self.residuals.scores() @ self.inverse_information)


def incidence_variance(
    causes: Sequence[Baseline], stratum: int, horizon: float, x: Floats, relative_risk: Floats
) -> Floats:
    """Of the absolute risk of the first cause, by the delta method (Benichou and Gail 1990).

    `x` is centred, and `relative_risk` is (causes, rows).
    """
    own_times = [times[times <= horizon] for times in (cause.times(stratum) for cause in causes)]
    times = np.unique(np.concatenate(own_times))
    variance = np.zeros(len(x))
    if not len(times):
        return variance
    steps = np.diff([cause.value(stratum, times) for cause in causes], prepend=0.0)
    robust = causes[0].units is not None
    for part in blocks(len(x), causes[0].residuals.sets.n_rows if robust else steps.size):
        slopes = incidence_slopes(steps, relative_risk[:, part])
        spreads = [
            cause.spread(stratum, slope[:, times.searchsorted(own)], x[part])
            for cause, slope, own in zip(causes, slopes, own_times, strict=True)
        ]
        influence = np.sum([pulls for _, pulls in spreads], axis=0)
        variance[part] = sum(own for own, _ in spreads) + row_dot(influence, influence)
    return np.maximum(variance, 0)


def blocks(count: int, width: int) -> Iterator[slice]:
    """Parts of `count` items, of `width` cells each, that make small work arrays."""
    size = max(_CELLS // max(width, 1), 1)
    return (slice(start, start + size) for start in range(0, count, size))
