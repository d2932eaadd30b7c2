"""What one fit says of each row and each event time."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.cox.likelihood import CoxDesign
from rmscal.numerics.cox.walk import CROSS, HAZARD, SPARED, SQUARE, TIED_SQUARE


class CoxResiduals:
    """Of a design that has one x, at `parameters` (columns,) with `weight` (rows,).

    Residuals are those of one unit of each row's weight, in the rows' own order. An `emphasis`
    multiplies each risk set's part, as a covariate that changes with time would.
    """

    def __init__(self, design: CoxDesign, parameters: Floats, weight: Floats) -> None:
        self.design, self.sets, self.parameters = design, design.sets, parameters
        self.point = design.likelihood(weight[None]).at(parameters[None])
        self.terms, self.own_weight = self.point.terms[0], weight

    @cached_property
    def weight(self) -> Floats:
        """Arranged, as are `x` and `relative_risk`."""
        return self.sets.arrange(self.own_weight)

    @cached_property
    def x(self) -> Floats:
        """(columns, rows), centred."""
        return self.sets.arrange(self.design.given[0]) - self.design.centre.T

    @cached_property
    def relative_risk(self) -> Floats:
        return np.exp(self.sets.arrange(self.design.linear_predictor(self.parameters[None])[0]))

    @cached_property
    def event_weight(self) -> Floats:
        """Per risk set."""
        return self.sets.sum_of_events(self.weight)

    @property
    def hazard(self) -> Floats:
        """The baseline's step at each risk set."""
        return self.terms[HAZARD]

    @property
    def hazard_variance(self) -> Floats:
        """Of each step, were the coefficients known."""
        return self.terms[SQUARE]

    @cached_property
    def hazard_slope(self) -> Floats:
        """(columns, sets): how fast each step falls as a coefficient rises."""
        return self._blend(SQUARE, CROSS)

    @cached_property
    def mean_x(self) -> Floats:
        """(columns, sets): what x an event is expected to have."""
        return self._blend(HAZARD, SPARED) * self._per_event

    def martingale(self) -> Floats:
        """Events less expected events."""
        return self.sets.restore(self.sets.event - self._exposure(self.hazard, self.terms[SPARED]))

    def schoenfeld(self) -> Floats:
        """(columns, arranged rows): an event's x less that expected, and 0 for other rows."""
        return self.sets.event * (self.x - self.mean_x[:, self.sets.last_set])

    def scores(self, emphasis: Floats | None = None) -> Floats:
        """(rows, columns): each row's part in the gradient."""
        g = np.ones(len(self.hazard)) if emphasis is None else emphasis
        scores = self.schoenfeld() * g[self.sets.last_set]
        scores -= self.x * self._exposure(g * self.hazard, g * self.terms[SPARED])
        scores += self._exposure(g * self.hazard_slope, g * self._blend(CROSS, TIED_SQUARE))
        return self.sets.restore(scores).T

    def information(self, emphasis: Floats) -> Floats:
        """The sum over risk sets of the variance of x, without any penalty."""
        expected = self._exposure(emphasis * self.hazard, emphasis * self.terms[SPARED])
        at_risk, failing = self._totals
        means = (emphasis * self.hazard_slope) @ at_risk.T
        means -= (emphasis * self._blend(CROSS, TIED_SQUARE)) @ failing.T
        return np.asarray((self.x * (self.weight * expected)) @ self.x.T - means)

    def information_from(self, rows: Bools) -> Floats:
        """The part that these rows give: their squared distances from each risk set's mean."""
        risk = self.weight * self.relative_risk * rows[self.sets.order]
        steps = self.hazard * self.mean_x
        across = (self.x * risk) @ self.sets.while_at_risk(steps).T
        own = (self.x * (risk * self.sets.while_at_risk(self.hazard))) @ self.x.T
        means = (steps * self.sets.sum_at_risk(risk)) @ self.mean_x.T
        return np.asarray(own - across - across.T + means)

    def hazard_influence(self, emphasis: Floats) -> Floats:
        """(..., rows): each row's pull on a sum of the steps, were the coefficients known."""
        sets = self.sets
        own = (emphasis * self.hazard * self._per_event)[..., sets.last_set] * sets.event
        exposure = self._exposure(emphasis * self.terms[SQUARE], emphasis * self.terms[CROSS])
        return sets.restore(own - exposure)

    @cached_property
    def _per_event(self) -> Floats:
        return 1 / np.where(self.event_weight > 0, self.event_weight, np.inf)

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Of x times risk, (columns, sets): among those at risk, and among the events."""
        moments = self.x * (self.weight * self.relative_risk)
        return self.sets.sum_at_risk(moments), self.sets.sum_of_events(moments)

    def _blend(self, of_all: int, of_events: int) -> Floats:
        at_risk, failing = self._totals
        return np.asarray(at_risk * self.terms[of_all] - failing * self.terms[of_events])

    def _exposure(self, steps: Floats, spared: Floats) -> Floats:
        """A row's relative risk times the steps that it is at risk for, less what ties spare it."""
        sets = self.sets
        met = sets.while_at_risk(steps) - spared[..., sets.last_set] * sets.event
        return self.relative_risk * met
