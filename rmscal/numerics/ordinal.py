"""The proportional odds likelihood.

With F the logistic function, level j has probability F(u) - F(v), where u and v are the linear
predictor plus the intercepts either side of j. That equals F(u) (1 - F(v)) (1 - exp(v - u)):
two binary logistic terms, and one that holds intercepts alone. Nothing is lost to cancellation.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, expit, kernel, owned, row_dot
from rmscal.numerics.columns import pick
from rmscal.numerics.likelihood import LARGEST_ODDS, Derivatives, Likelihood


class Ordinal(Likelihood):
    """`y` holds levels 0 to k. Intercept j, from 0, belongs to P(Y > j)."""

    def level_weights(self) -> Floats:
        return self._level_weights

    @cached_property
    def _level_weights(self) -> Floats:
        sums = np.zeros((len(self.weight), self.n_intercepts + 1))
        _add_by_level(owned(self.y), owned(self.weight), sums)
        return sums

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
        k, score = self.n_intercepts, self.linear_predictor(parameters, rows)
        bounds = np.empty((len(parameters), k + 2))
        bounds[:, 0], bounds[:, 1:-1], bounds[:, -1] = np.inf, np.exp(parameters[:, :k]), 0.0
        variance, by_bound = np.empty((2, *score.shape)), np.zeros(bounds.shape)
        loss, y = np.empty(score.shape if deviance else (0, 0)), owned(self.y[:, rows])
        np.exp(score, out=score)
        _ordinal_terms(score, bounds, y, owned(self.weight), rows.start, by_bound, variance, loss)
        if deviance:
            total.deviance += 2 * row_dot(self.weight[:, rows], np.log(loss, out=loss))
        total.gradient[:, :k] += by_bound[:, 1:-1]
        total.gradient[:, k:] += self.columns.project(score, rows)
        if len(total.information):
            up, down = pick(variance[0], curved), pick(variance[1], curved)
            x = owned(self.columns.block(rows, curved))
            sums = np.zeros((len(up), k + 2, x.shape[2] + 1))
            _add_by_intercept(up, down, pick(y, curved), x, sums)
            total.information[:, range(k), range(k)] += sums[:, 1:-1, -1]
            total.information[:, :k, k:] += sums[:, 1:-1, :-1]
            total.information[:, k:, :k] += sums[:, 1:-1, :-1].transpose(0, 2, 1)
            total.information[:, k:, k:] += self.columns.gram(up + down, rows, curved)


@kernel()
def _add_by_level(y: Floats, weight: Floats, sums: Floats) -> None:
    for fit in range(len(weight)):
        levels = y[fit % len(y)]
        for i in range(len(levels)):
            sums[fit, np.uint64(np.int64(levels[i]))] += weight[fit, i]


@kernel()
def _ordinal_terms(
    odds: Floats,
    bounds: Floats,
    y: Floats,
    weight: Floats,
    first: int,
    by_bound: Floats,
    variance: Floats,
    loss: Floats,
) -> None:
    """As for a binary outcome, for both terms: falling short of the row's level, and passing it."""
    for fit in range(len(odds)):
        own, levels, w = odds[fit], y[fit % len(y)], weight[fit, first:]
        for i in range(len(own)):
            level = np.uint64(np.int64(levels[i]))
            following = level + np.uint64(1)
            held = min(max(own[i], 1 / LARGEST_ODDS), LARGEST_ODDS)
            reaching, passing = held * bounds[fit, level], held * bounds[fit, following]
            short, stays = 1 / (1 + reaching), 1 / (1 + passing)
            up, down = w[i] * short, w[i] * (1 - stays)
            by_bound[fit, level] += up
            by_bound[fit, following] -= down
            own[i], variance[0, fit, i], variance[1, fit, i] = (
                up - down,
                up * (1 - short),
                down * stays,
            )
            if len(loss):
                loss[fit, i] = min((1 + 1 / reaching) * (1 + passing), LARGEST_ODDS)


@kernel()
def _add_by_intercept(up: Floats, down: Floats, y: Floats, x: Floats, sums: Floats) -> None:
    """Add each row of x, and a last column of ones, to the intercepts either side of its level."""
    for fit in range(len(up)):
        levels, values, table = y[fit % len(y)], x[fit % len(x)], sums[fit]
        last = np.uint64(values.shape[1])
        for i in range(len(levels)):
            level, above, below = np.uint64(np.int64(levels[i])), up[fit, i], down[fit, i]
            following = level + np.uint64(1)
            for j in range(values.shape[1]):
                table[level, j] += above * values[i, j]
                table[following, j] += below * values[i, j]
            table[level, last] += above
            table[following, last] += below
