"""Whether a coefficient drifts with time: the score test of Grambsch and Therneau (1994)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import null_space

from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.residuals import CoxResiduals

_ROUNDING = 1e-10


@dataclass(frozen=True)
class Drift:
    """The model in which each coefficient is b + c g(time), seen from c = 0.

    Attributes:
        clock: g at each risk set.
        units: For a robust test: see `Baseline`.
    """

    residuals: CoxResiduals
    clock: Floats
    units: Any = None
    penalty: Floats | float = 0.0

    def chi_square(self, directions: Floats) -> float:
        """For no drift along these columns of changes in b; NaN where the data cannot show one."""
        score, variance, whole = self._efficient
        along = np.linalg.qr(directions)[0]
        along /= np.sqrt(np.diag(along.T @ whole @ along))
        score, variance = score @ along, along.T @ variance @ along
        if not np.isfinite(variance).all() or np.linalg.eigvalsh(variance)[0] < _ROUNDING:
            return np.nan
        return float(score @ np.linalg.solve(variance, score))

    def path(self, direction: Floats, basis: Floats) -> tuple[Floats, Floats]:
        """One Newton step towards coefficients b + `direction` times a curve of time.

        Returns the curve's weights on `basis` (curves, sets), the first of which is constant, and
        their covariance. The other directions stay constant in time, but are free.
        """
        residuals, size = self.residuals, len(basis)
        others = null_space(direction[None])
        # Each parameter is a direction of b with a curve of time.
        parts = [(direction[:, None], curve) for curve in basis] + [(others, basis[0])]
        information = np.block(
            [[a.T @ residuals.information(f * g) @ b for b, g in parts] for a, f in parts]
        )
        scores = np.hstack([residuals.scores(curve) @ along for along, curve in parts])
        covariance = np.linalg.pinv(information, hermitian=True)
        # The constant parts are at their maximum, or where a penalty holds them.
        score = residuals.own_weight @ scores
        score[0], score[size:] = 0, 0
        weights = covariance @ score
        if self.units is not None:
            shifts = self.units @ scores @ covariance
            covariance = shifts.T @ shifts
        return weights[:size], covariance[:size, :size]

    @cached_property
    def _efficient(self) -> tuple[Floats, Floats, Floats]:
        """The score for c, its variance given that b is estimated, and that were b known."""
        residuals = self.residuals
        g = self.clock - np.average(self.clock, weights=residuals.event_weight)
        across, own = residuals.information(g), residuals.information(g * g)
        information = residuals.point.information()[0] + self.penalty
        explained = np.linalg.solve(information, across)
        scores = residuals.scores(g)
        variance = own - across @ explained
        if self.units is not None:
            parts = self.units @ (scores - residuals.scores() @ explained)
            variance = parts.T @ parts
        return residuals.own_weight @ scores, variance, own
