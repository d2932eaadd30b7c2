"""How each cause's hazard depends on the prediction: the model behind the default curve.

The log hazard is a restricted cubic spline of the prediction's complementary log-log, with a slope
for each third of the events, so hazards need not be proportional. The rows are first tallied by
piece of time and narrow bin of prediction, after which a fit costs the same for any number of them.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from rmscal.measures.censored.follow_up import totals
from rmscal.measures.censored.hazards.bins import Bins
from rmscal.measures.censored.hazards.fates import Fates
from rmscal.measures.censored.hazards.pieces import PERIODS, Clock, Pieces
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.rates import NO_HAZARD, RateTable

# Prior standard deviations, per standard deviation of the predictions. All are too wide to matter
# unless events are so few, or so well separated, that there would be no fit.
_LEVEL, _SLOPE, _CHANGE_OF_SLOPE, _BEND = 10.0, 5.0, 1.5, 3.0
_DRIFT = 0.4  # of the slope within a period; this one yields only to many events


class CauseFit(Protocol):
    """One cause's log rate in each piece, linear in some columns of the prediction."""

    @property
    def layout(self) -> Floats:
        """(pieces, columns, parameters): takes the parameters to the coefficients."""

    @property
    def coefficients(self) -> Floats:
        """(sets, pieces, columns)."""

    @property
    def covariance(self) -> Floats | None:
        """Of the first set's parameters if rows are independent and unweighted; None if unknown."""

    def influence(self, gradient: Floats) -> Floats:
        """How a unit of each row's weight moves a function of the first set's parameters."""


@dataclass(frozen=True)
class Hazards:
    """A fit per cause. `columns` takes (sets, places) predictions to (sets, columns, places)."""

    pieces: Pieces
    columns: Callable[[Floats], Floats]
    fits: Sequence[CauseFit]

    def fates(self, columns: Floats, exposure: Floats | None = None) -> Fates:
        """Over the whole follow-up, or over (causes, pieces, places) parts of it."""
        if exposure is None:
            exposure = np.array([clock.width[:, None] for clock in self.pieces.clocks])
        hazards = np.array([fit.coefficients @ columns for fit in self.fits])
        np.exp(np.minimum(hazards, 50, out=hazards), out=hazards)
        hazards *= exposure[:, None]
        return Fates(hazards, self.pieces.rivalry)

    def influence(self, columns: Floats, gradient: Floats) -> Floats:
        """Per row, on a sum with this gradient in (causes, pieces, places) log hazards."""
        parts = [
            fit.influence(np.tensordot(own @ columns[0].T, fit.layout, 2))
            for fit, own in zip(self.fits, gradient, strict=True)
        ]
        return np.asarray(sum(parts))


def fit_hazards(pieces: Pieces, bins: Bins, weight: Floats) -> Hazards:
    return Hazards(pieces, bins.columns, [_Rates(clock, bins, weight) for clock in pieces.clocks])


@dataclass(frozen=True)
class _Rates:
    clock: Clock
    bins: Bins
    weight: Floats

    @cached_property
    def layout(self) -> Floats:
        """A level per piece, the spline, and how far each period's slope strays, and each piece's."""
        period, terms = self.clock.pieces.period, self.bins.nodes.shape[1] - 1
        own = np.eye(len(period))
        layout = np.zeros((len(own), 1 + terms, 2 * len(own) + terms + PERIODS))
        layout[:, 0, : len(own)] = own
        layout[:, 1:, len(own) : len(own) + terms] = np.eye(terms)
        layout[:, 1, len(own) + terms :] = np.hstack([np.eye(PERIODS)[period], own])
        return layout

    @cached_property
    def coefficients(self) -> Floats:
        coefficients = np.tensordot(self._parameters, self.layout, (1, 2))
        coefficients[:, :, :1] += self._table.offset
        return coefficients

    @cached_property
    def covariance(self) -> Floats:
        return np.linalg.inv(self._table.derivatives(self._parameters, self._rate)[1][0])

    def influence(self, gradient: Floats) -> Floats:
        shift = self._table.linear((self.covariance @ gradient)[None])[0]
        per_event = self._table.event_score(self._rate)[0] * shift
        per_exposure = self._rate[0] * shift
        whole = per_exposure * self.clock.width[:, None]
        before = np.cumsum(whole, axis=0) - whole
        influence = per_event.take(self._ends[0][0][0]) * self.clock.failed
        for sign, (cell, into) in zip((-1, 1), self._ends, strict=False):
            influence += sign * (before.take(cell[0]) + per_exposure.take(cell[0]) * into)
        return influence

    @cached_property
    def _ends(self) -> list[tuple[Ints, Floats]]:
        """Each row's cell at its exit and at any entry, and how far into the piece that is."""
        ends = [self.clock.at_exit]
        if self.clock.pieces.first.any():
            ends.append(self.clock.at_entry)
        return [(piece * self.bins.count + self.bins.place, into) for piece, into in ends]

    @cached_property
    def _table(self) -> RateTable:
        clock, shape = self.clock, (len(self.weight), len(self.clock.width), self.bins.count)

        def tally(cell: Ints, weight: Floats) -> Floats:
            return totals(cell, weight, shape[1] * shape[2]).reshape(shape)

        def exposure_until(cell: Ints, into: Floats) -> Floats:
            outlasting = np.triu(np.ones((shape[1],) * 2), 1) @ tally(cell, self.weight)
            return outlasting * clock.width[:, None] + tally(cell, self.weight * into)

        exposure = exposure_until(*self._ends[0])
        if len(self._ends) > 1:
            net = exposure - exposure_until(*self._ends[1])
            exposure = np.where(net > 1e-12 * exposure, net, 0)
        failed = np.flatnonzero(clock.failed)
        events = tally(self._ends[0][0].take(failed, axis=1), self.weight.take(failed, axis=1))
        bends = self.layout.shape[1] - 2
        spreads = np.repeat(
            [_LEVEL, _SLOPE, _BEND * bends**2, _CHANGE_OF_SLOPE, _DRIFT],
            [shape[1], 1, bends, PERIODS, shape[1]],
        )
        spared = (events.sum(axis=2) == 0) & (exposure.sum(axis=2) > 0)
        offset = np.where(spared, NO_HAZARD, 0.0)[:, :, None]
        return RateTable(
            events, exposure, offset, clock.typical_step, self.bins.nodes, self.layout, spreads**-2
        )

    @cached_property
    def _parameters(self) -> Floats:
        return self._table.maximise()

    @cached_property
    def _rate(self) -> Floats:
        return self._table.rate(self._parameters)
