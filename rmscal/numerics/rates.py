"""A batch of regressions of hazard rates, on tables of events and exposure by piece of time and bin.

A cell's log rate is its bin's columns times its piece's coefficients. An event that is known to lie
within a step adds log(1 - exp(-rate step)) to the log likelihood, and exposure takes off rate times
exposure. That is Poisson's for short steps, and Prentice and Gloeckler's (1978) for grouped times.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Floats, row_dot

_MOST_STEPS = 60
_SETTLED = 1e-4  # standard errors, before the last step
_SAFE_RISE = 1.75  # of a log rate; a Newton step that keeps within it cannot overshoot
_NEGLIGIBLE = -2.0  # a log rate may rise freely up to this
NO_HAZARD = -60.0  # as a log rate


@dataclass(frozen=True)
class RateTable:
    """What is seen, and the model of it.

    Attributes:
        events, exposure: (sets, pieces, bins).
        offset: Of the log rates, in a shape that broadcasts to theirs.
        step: Per piece.
        columns: (sets, columns, bins).
        layout: (pieces, columns, parameters): takes the parameters to the coefficients.
        penalty: Per parameter, 1 over its prior variance. It makes sure of a maximum.
    """

    events: Floats
    exposure: Floats
    offset: Floats
    step: Floats
    columns: Floats
    layout: Floats
    penalty: Floats

    def linear(self, parameters: Floats) -> Floats:
        return np.asarray(np.tensordot(parameters, self.layout, (1, 2)) @ self.columns)

    def rate(self, parameters: Floats) -> Floats:
        return np.exp(np.minimum(self.linear(parameters) + self.offset, 50))

    def event_score(self, rate: Floats) -> Floats:
        """What one event adds to the gradient in its cell's log rate."""
        hazard = np.clip(rate * self.step[:, None], 1e-300, 700)
        return hazard / np.expm1(hazard)

    def derivatives(self, parameters: Floats, rate: Floats) -> tuple[Floats, Floats]:
        """The gradient and the information, with the penalty."""
        sets, score, expected = len(rate), self.event_score(rate), rate * self.exposure
        found = self.events * score
        curvature = expected + found * (rate * self.step[:, None] + score - 1)
        sums = (found - expected) @ self.columns.transpose(0, 2, 1)
        gradient = sums.reshape(sets, -1) @ self.layout.reshape(-1, len(self.penalty))
        information = (curvature @ self._products).reshape(sets, -1) @ self._spread
        information = information.reshape(sets, len(self.penalty), -1) + np.diag(self.penalty)
        return gradient - self.penalty * parameters, information

    def maximise(self) -> Floats:
        """(sets, parameters); NaN for a set that does not settle."""
        parameters = np.zeros((len(self.events), len(self.penalty)))
        going, seen = np.ones(len(parameters), bool), (self.events > 0) | (self.exposure > 0)
        log_rate = self.offset + np.where(seen, 0.0, NO_HAZARD)
        for _ in range(_MOST_STEPS):
            gradient, information = self.derivatives(parameters, np.exp(log_rate))
            cholesky.factorise(information, 0.0)
            step = cholesky.solve(information, gradient)
            change = self.linear(step)
            change *= seen
            room = np.maximum(_NEGLIGIBLE - log_rate, 0) + _SAFE_RISE
            excess = (np.abs(change) / room).reshape(len(step), -1).max(axis=1)
            fraction = going / np.maximum(excess, 1)
            parameters += fraction[:, None] * step
            log_rate += fraction[:, None, None] * change
            going &= row_dot(gradient, step) > _SETTLED**2
            if not going.any():
                break
        parameters[going] = np.nan
        return parameters

    @cached_property
    def _products(self) -> Floats:
        """(sets, bins, pairs of columns)."""
        pairs = self.columns[:, :, None] * self.columns[:, None]
        return pairs.reshape(len(pairs), -1, pairs.shape[3]).transpose(0, 2, 1)

    @cached_property
    def _spread(self) -> Floats:
        """Takes each piece's sums of `_products` to the information."""
        pairs = np.einsum("kap,kbq->kabpq", self.layout, self.layout)
        return pairs.reshape(-1, len(self.penalty) ** 2)
