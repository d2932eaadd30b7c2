"""What one fit says of each row and each event time: residuals, and the baseline's uncertainty."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.likelihood import CoxDesign
from rmscal.numerics.cox.walk import CROSS, HAZARD, SPARED, SQUARE, TIED_SQUARE


class CoxResiduals:
    """Of a design that has one x, at `parameters` (columns,) with `weight` (rows,).

    Residuals are those of one copy of each row, in the rows' own order.
    """

    def __init__(self, design: CoxDesign, parameters: Floats, weight: Floats) -> None:
        self.design, self.sets = design, design.sets
        self.point = design.likelihood(weight[None]).at(parameters[None])
        self.weight = self.sets.arrange(weight)
        self.terms, self.x = self.point.terms[0], self.sets.arrange(design.given[0]) - design.centre.T
        self.relative_risk = np.exp(self.sets.arrange(design.linear_predictor(parameters[None])[0]))

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Of x times risk, (columns, sets): among those at risk, and among the events."""
        moments = self.x * (self.weight * self.relative_risk)
        return self.sets.sum_at_risk(moments), self.sets.sum_of_events(moments)

    @cached_property
    def event_weight(self) -> Floats:
        """Per risk set."""
        return self.sets.sum_of_events(self.weight)

    @cached_property
    def mean_x(self) -> Floats:
        """(columns, sets): what x an event is expected to have."""
        at_risk, failing = self._totals
        total = at_risk * self.terms[HAZARD] - failing * self.terms[SPARED]
        return total / np.where(self.event_weight > 0, self.event_weight, 1)

    @cached_property
    def hazard_slope(self) -> Floats:
        """(columns, sets): how fast each step of the baseline falls as a coefficient rises."""
        at_risk, failing = self._totals
        return at_risk * self.terms[SQUARE] - failing * self.terms[CROSS]

    @property
    def hazard_variance(self) -> Floats:
        """Of each step of the baseline, were the coefficients known."""
        return self.terms[SQUARE]

    def martingale(self) -> Floats:
        """Events less expected events."""
        return self.sets.restore(self.sets.event - self._expected)

    def scores(self) -> Floats:
        """(rows, columns): each row's part in the gradient."""
        sets, (at_risk, failing) = self.sets, self._totals
        spared = at_risk * self.terms[CROSS] - failing * self.terms[TIED_SQUARE]
        expected_x = sets.while_at_risk(self.hazard_slope) - spared[:, sets.last_set] * sets.event
        scores = sets.event * (self.x - self.mean_x[:, sets.last_set])
        scores -= self.x * self._expected - self.relative_risk * expected_x
        return sets.restore(scores).T

    @cached_property
    def _expected(self) -> Floats:
        sets = self.sets
        spared = self.terms[SPARED][sets.last_set] * sets.event
        return self.relative_risk * (sets.while_at_risk(self.terms[HAZARD]) - spared)
