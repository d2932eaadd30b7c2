"""Cox models of each cause on the prediction: Austin's spline curve, and the usual Cox slope."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from rmscal.measures.censored.hazards.bins import spline_columns
from rmscal.measures.censored.hazards.flexible import Hazards
from rmscal.measures.censored.hazards.pieces import Clock
from rmscal.measures.censored.sample import CensoredSample
from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.likelihood import CoxDesign, CoxPoint
from rmscal.numerics.cox.newton import R_EPS, maximise
from rmscal.numerics.cox.residuals import CoxResiduals
from rmscal.numerics.cox.risk_sets import RiskSets
from rmscal.numerics.newton import Status
from rmscal.numerics.rates import NO_HAZARD
from rmscal.numerics.splines import rcs_knots

AUSTIN_KNOTS = 3


def fit_spline(sample: CensoredSample, count: int = AUSTIN_KNOTS) -> Hazards:
    """On all follow-up (Austin, Harrell and van Klaveren 2020). NaN for a set that has no fit."""
    follow_up, cloglog = sample.follow_up, sample.risks.cloglog
    knots = np.array([_knots(values, count) for values in cloglog])
    columns = partial(spline_columns, knots=knots)
    x = columns(cloglog)[:, 1:].transpose(0, 2, 1)
    fits = [CoxFit(sample, clock, x, follow_up.y) for clock in follow_up.pieces.clocks]
    return Hazards(follow_up.pieces, columns, fits)


def _knots(values: Floats, count: int) -> Floats:
    """Rms's, unless ties leave it with another number of them."""
    knots = rcs_knots(values, count)
    if len(knots) == count:
        return knots
    return np.linspace(values.min(), values.min() + (np.ptp(values) or 1), count + 2)[1:-1]


@dataclass(frozen=True)
class CoxFit:
    """A `CauseFit` whose level in each piece is the baseline hazard there.

    Attributes:
        x: (sets, rows, terms).
        y: (3, rows): the outcomes that it is fitted to.
    """

    sample: CensoredSample
    clock: Clock
    x: Floats
    y: Floats
    eps: float = R_EPS
    covariance: None = None

    @cached_property
    def layout(self) -> Floats:
        pieces, terms = len(self.clock.width), self.x.shape[2]
        layout = np.zeros((pieces, 1 + terms, pieces + terms))
        layout[:, 0, :pieces], layout[:, 1:, pieces:] = np.eye(pieces), np.eye(terms)
        return layout

    @cached_property
    def slopes(self) -> Floats:
        """(sets, terms)."""
        solution = maximise(self._design.likelihood(self.sample.weight), self.eps)
        return np.where(solution.status[:, None] == Status.CONVERGED, solution.parameters, np.nan)

    @cached_property
    def slope_covariance(self) -> Floats:
        return np.linalg.pinv(self._point.information()[0], hermitian=True)

    @cached_property
    def coefficients(self) -> Floats:
        width = np.where(self.clock.width > 0, self.clock.width, 1)
        levels = np.log(np.maximum(self._baseline / width, np.exp(NO_HAZARD)))
        levels -= (self.slopes * self._design.centre).sum(axis=1, keepdims=True)
        return np.tensordot(np.column_stack([levels, self.slopes]), self.layout, (1, 2))

    def influence(self, gradient: Floats) -> Floats:
        sets, fit, pieces = self._design.sets, self._residuals, len(self.clock.width)
        baseline, of_levels = self._baseline[0], gradient[:pieces]
        per_step = self._membership @ (of_levels / np.where(baseline > 0, baseline, np.inf))
        of_slopes = gradient[pieces:] - fit.hazard_slope @ per_step
        of_slopes -= of_levels.sum() * self._design.centre[0]
        per_event = per_step * self._point.hazard[0] / np.maximum(fit.event_weight, 1e-300)
        direct = sets.event * per_event[sets.last_set]
        direct -= fit.relative_risk * sets.while_at_risk(per_step * fit.hazard_variance)
        return np.asarray(sets.restore(direct) + self._scores @ (self.slope_covariance @ of_slopes))

    @cached_property
    def _design(self) -> CoxDesign:
        entry, time, status = self.y
        sets = RiskSets.of(time, status == self.clock.cause, np.where(entry > 0, entry, -np.inf))
        weight = self.sample.follow_up.weight
        unit = weight if (weight % 1).any() else None
        return CoxDesign(sets, self.x[0] if len(self.x) == 1 else self.x, unit=unit)

    @cached_property
    def _point(self) -> CoxPoint:
        return self._design.likelihood(self.sample.weight).at(np.nan_to_num(self.slopes))

    @cached_property
    def _membership(self) -> Floats:
        """(risk sets, pieces). Those past the horizon are in none."""
        follow_up = self.sample.follow_up
        time = follow_up.snapped(self._design.sets.time, follow_up.horizon)
        piece = follow_up.pieces.of(follow_up.times.searchsorted(time))
        return np.eye(len(follow_up.pieces))[piece] * (time <= follow_up.horizon)[:, None]

    @cached_property
    def _baseline(self) -> Floats:
        return self._point.hazard @ self._membership

    @cached_property
    def _residuals(self) -> CoxResiduals:
        return CoxResiduals(self._design, self.slopes[0], self.sample.weight[0])

    @cached_property
    def _scores(self) -> Floats:
        return self._residuals.scores()
