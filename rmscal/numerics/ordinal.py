"""The proportional odds likelihood.

With F the logistic function, level j has probability F(u) - F(v), where u and v are the linear
predictor plus the intercepts either side of j. That equals F(u) (1 - F(v)) (1 - exp(v - u)):
two binary logistic terms, and one that holds intercepts alone. Nothing is lost to cancellation.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, Ints, expit, kernel, log_loss, owned, row_dot
from rmscal.numerics.columns import pick
from rmscal.numerics.likelihood import Derivatives, Likelihood


class Ordinal(Likelihood):
    """`y` holds levels 0 to k. Intercept j, from 0, belongs to P(Y > j)."""

    def level_weights(self) -> Floats:
        return self._level_weights

    @cached_property
    def _level_weights(self) -> Floats:
        return self._by_level(self.weight, self._places(slice(None)))

    def evaluate(self, parameters: Floats, curved: Bools, deviance: bool = False) -> Derivatives:
        total = super().evaluate(parameters, curved, deviance)
        upper, lower = np.arange(self.n_intercepts - 1), np.arange(1, self.n_intercepts)
        gap = parameters[:, upper] - parameters[:, lower]
        gap[gap <= 0] = np.nan  # intercepts out of order give no likelihood
        between, odds = self.level_weights()[:, 1:-1], 1 / np.expm1(gap)
        total.deviance += 2 * row_dot(between, np.log1p(odds))
        total.gradient[:, upper] += between * odds
        total.gradient[:, lower] -= between * odds
        stiffness = (between * odds * (1 + odds))[curved]
        total.information[:, upper, upper] += stiffness
        total.information[:, lower, lower] += stiffness
        total.information[:, upper, lower] -= stiffness
        total.information[:, lower, upper] -= stiffness
        return total

    def row_scores(self, parameters: Floats) -> Floats:
        level, k = self.y[0].astype(np.int64), self.n_intercepts
        bounds = np.concatenate([[np.inf], parameters[0, :k], [-np.inf]])
        predictor = self.linear_predictor(parameters)[0]
        short, past = expit(-bounds[level] - predictor), expit(bounds[level + 1] + predictor)
        odds = 1 / np.expm1(bounds[level] - bounds[level + 1])
        intercepts, rows = np.zeros((len(level), k + 2)), np.arange(len(level))
        intercepts[rows, level], intercepts[rows, level + 1] = short + odds, -past - odds
        x = self.columns.block(slice(None), np.ones(1, bool))[0]
        return np.hstack([intercepts[:, 1:-1], (short - past)[:, None] * x])

    def _add_block(
        self, parameters: Floats, rows: slice, curved: Bools, deviance: bool, total: Derivatives
    ) -> None:
        k, weight, places = self.n_intercepts, self.weight[:, rows], self._places(rows)
        predictor = self.linear_predictor(parameters, rows)
        ends = np.full((len(parameters), 1), np.inf)
        # Minus the logit of reaching the row's level, and the logit of passing it.
        short = -np.hstack([ends, parameters[:, :k]]).take(places) - predictor
        past = np.hstack([parameters[:, :k], -ends]).take(places) + predictor
        if deviance:
            losses = log_loss(short, np.zeros(1)) + log_loss(past, np.zeros(1))
            total.deviance += 2 * row_dot(weight, losses)
        short, past = expit(short), expit(past)
        up, down = weight * short, weight * past
        total.gradient[:, :k] += self._by_level(up, places)[:, 1:]
        total.gradient[:, :k] -= self._by_level(down, places)[:, :-1]
        total.gradient[:, k:] += self.columns.project(up - down, rows)
        if len(total.information):
            up, down = pick(up * (1 - short), curved), pick(down * (1 - past), curved)
            x = owned(self.columns.block(rows, curved))
            sums = np.zeros((len(up), k + 2, x.shape[2] + 1))
            _add_by_intercept(up, down, owned(pick(self.y[:, rows], curved)), x, sums)
            total.information[:, range(k), range(k)] += sums[:, 1:-1, -1]
            total.information[:, :k, k:] += sums[:, 1:-1, :-1]
            total.information[:, k:, :k] += sums[:, 1:-1, :-1].transpose(0, 2, 1)
            total.information[:, k:, k:] += self.columns.gram(up + down, rows, curved)

    def _places(self, rows: slice) -> Ints:
        """Each cell's place in a (fits, levels) table."""
        starts = np.arange(len(self.weight))[:, None] * (self.n_intercepts + 1)
        return self.y[:, rows].astype(np.int64) + starts

    def _by_level(self, values: Floats, places: Ints) -> Floats:
        cells = len(values) * (self.n_intercepts + 1)
        sums = np.asarray(np.bincount(places.ravel(), values.ravel(), cells), float)
        return sums.reshape(len(values), -1)


@kernel()
def _add_by_intercept(up: Floats, down: Floats, y: Floats, x: Floats, sums: Floats) -> None:
    """Add each row of x, and a last column of ones, to the intercepts either side of its level."""
    for fit in range(len(up)):
        levels, values, table = y[fit % len(y)], x[fit % len(x)], sums[fit]
        for i in range(len(levels)):
            level, above, below = np.uint64(levels[i]), up[fit, i], down[fit, i]
            following = level + np.uint64(1)
            for j in range(values.shape[1]):
                table[level, j] += above * values[i, j]
                table[following, j] += below * values[i, j]
            table[level, -1] += above
            table[following, -1] += below
