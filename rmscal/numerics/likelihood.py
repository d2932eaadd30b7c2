"""A batch of weighted likelihoods over the same rows, and their derivatives."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, Ints, expit, kernel, logit, owned, row_dot
from rmscal.numerics.columns import Columns, SharedColumns, pick

LARGEST_ODDS = 1e300  # finite, so that a row of no weight adds nothing
_BLOCK_CELLS = 1 << 16  # fits times rows at once: the work arrays stay in cache


@dataclass
class Derivatives:
    """Of the log likelihood. `information` has a matrix only for the members that asked."""

    gradient: Floats
    information: Floats
    deviance: Floats


@dataclass(frozen=True)
class Likelihood:
    """Fits that differ in their row weights. Intercepts come first among the parameters.

    Attributes:
        y: (1 or fits, rows).
        weight: (fits, rows).
        penalty: Half of b' P b is taken off the log likelihood.
        free: (fits, parameters); the others are held where they start.
    """

    columns: Columns
    y: Floats
    weight: Floats
    n_parameters: int
    n_intercepts: int = 1
    offset: Floats | None = None
    penalty: Floats | None = None
    free: Bools | None = None

    quadratic: ClassVar[bool] = False  # if so, one Hessian serves every step

    @cached_property
    def total_weight(self) -> Floats:
        return self.weight.sum(axis=1)

    def take(self, members: Bools) -> Self:
        """The likelihoods of part of the batch."""
        if members.all():
            return self
        return replace(
            self,
            columns=self.columns.take(members),
            y=pick(self.y, members),
            weight=self.weight[members],
            free=None if self.free is None else self.free[members],
        )

    def level_weights(self) -> Floats:
        """The weight at each level of a discrete outcome, per fit."""
        raise NotImplementedError

    def row_scores(self, parameters: Floats) -> Floats:
        """For a batch of one: each row's own gradient, unweighted."""
        residual = self.y - self.mean(self.linear_predictor(parameters))
        return residual.T * self.columns.block(slice(None), np.ones(1, bool))[0]

    def information_from(self, parameters: Floats, rows: Ints) -> Floats:
        """For a batch of one: the part of the unpenalised information that these rows give."""
        one = np.ones(1, bool)
        part = replace(
            self,
            columns=SharedColumns(self.columns.block(slice(None), one)[0, rows]),
            y=np.ascontiguousarray(self.y[:, rows]),
            weight=np.ascontiguousarray(self.weight[:, rows]),
            offset=None if self.offset is None else self.offset[rows],
            penalty=None,
        )
        return np.asarray(part.evaluate(parameters, one).information[0])

    @staticmethod
    def mean(predictor: Floats) -> Floats:
        return expit(predictor)

    def null_parameters(self) -> Floats:
        """The fit without predictors, where R starts."""
        start = np.zeros((len(self.weight), self.n_parameters))
        at_or_above = np.cumsum(self.level_weights()[:, :0:-1], axis=1)[:, ::-1]
        start[:, : self.n_intercepts] = logit(at_or_above / self.total_weight[:, None])
        if self.offset is not None:
            start[:, : self.n_intercepts] -= (self.weight @ self.offset / self.total_weight)[
                :, None
            ]
        return start

    def linear_predictor(self, parameters: Floats, rows: slice = slice(None)) -> Floats:
        """X b plus the offset; an ordinal model's intercepts are not in it."""
        first = self.n_intercepts if self.n_intercepts > 1 else 0
        predictor = self.columns.combine(parameters[:, first:], rows)
        if self.offset is not None:
            predictor += self.offset[rows]
        return predictor

    def evaluate(self, parameters: Floats, curved: Bools, deviance: bool = False) -> Derivatives:
        """The gradient of all fits, the information of those `curved`, and -2LL if asked."""
        fits, size = parameters.shape
        total = Derivatives(
            np.zeros((fits, size)), np.zeros((np.count_nonzero(curved), size, size)), np.zeros(fits)
        )
        for rows in self._blocks():
            self._add_block(parameters, rows, curved, deviance, total)
        if self.penalty is not None:
            pull = parameters @ self.penalty
            total.gradient -= pull
            total.information += self.penalty
            total.deviance += row_dot(pull, parameters)
        if self.free is not None:
            total.gradient *= self.free
            total.information = restrict(total.information, self.free[curved])
        return total

    def deviance(self, parameters: Floats) -> Floats:
        """-2LL alone."""
        return self.evaluate(parameters, np.zeros(len(parameters), bool), deviance=True).deviance

    def _blocks(self) -> Iterator[slice]:
        fits, n = self.weight.shape
        blocks = -(-n // max(_BLOCK_CELLS // max(fits, self.n_parameters // 4), 1024))
        return (slice(n * i // blocks, n * (i + 1) // blocks) for i in range(blocks))

    def _add_block(
        self, parameters: Floats, rows: slice, curved: Bools, deviance: bool, total: Derivatives
    ) -> None:
        raise NotImplementedError


class Binary(Likelihood):
    """Logistic regression of a 0/1 outcome."""

    def level_weights(self) -> Floats:
        return np.column_stack([row_dot(self.weight, 1 - self.y), row_dot(self.weight, self.y)])

    def _add_block(
        self, parameters: Floats, rows: slice, curved: Bools, deviance: bool, total: Derivatives
    ) -> None:
        score = self.linear_predictor(parameters, rows)
        variance = np.empty((len(total.information), score.shape[1]))
        loss = np.empty(score.shape if deviance else (0, 0))
        np.exp(score, out=score)
        _binary_terms(score, owned(self.y), owned(self.weight), rows.start, curved, variance, loss)
        if deviance:
            total.deviance += 2 * row_dot(self.weight[:, rows], np.log(loss, out=loss))
        if len(variance):
            total.information += self.columns.gram(variance, rows, curved)
        total.gradient += self.columns.project(score, rows)


@kernel()
def _binary_terms(
    odds: Floats,
    y: Floats,
    weight: Floats,
    first: int,
    curved: Bools,
    variance: Floats,
    loss: Floats,
) -> None:
    """Odds become weighted residuals. `loss`, if it has room, is one over each row's likelihood."""
    filled = 0
    for fit in range(len(odds)):
        own, event, w = odds[fit], y[fit % len(y), first:], weight[fit, first:]
        for i in range(loss.shape[1]):
            against = 1 / own[i] if event[i] > 0 else own[i]
            loss[fit, i] = 1 + (against if against < LARGEST_ODDS else LARGEST_ODDS)
        if curved[fit]:
            for i in range(len(own)):
                no_event = 1 / (1 + own[i])
                variance[filled, i] = w[i] * no_event * (1 - no_event)
                own[i] = w[i] * (no_event + (event[i] - 1))
            filled += 1
        else:
            for i in range(len(own)):
                own[i] = w[i] * (1 / (1 + own[i]) + (event[i] - 1))


class Gaussian(Likelihood):
    """Least squares, with unit variance: the deviance is the residual sum of squares."""

    quadratic = True

    @staticmethod
    def mean(predictor: Floats) -> Floats:
        return predictor

    def null_parameters(self) -> Floats:
        return np.zeros((len(self.weight), self.n_parameters))

    def _add_block(
        self, parameters: Floats, rows: slice, curved: Bools, deviance: bool, total: Derivatives
    ) -> None:
        weight = self.weight[:, rows]
        residual = self.y[:, rows] - self.linear_predictor(parameters, rows)
        score = residual * weight
        total.gradient += self.columns.project(score, rows)
        if deviance:
            total.deviance += row_dot(score, residual)
        if len(total.information):
            total.information += self.columns.gram(pick(weight, curved), rows, curved)


def restrict(information: Floats, free: Bools) -> Floats:
    """Cut the fixed parameters loose: their rows and columns become the identity's."""
    both = free[:, :, None] & free[:, None, :]
    return np.where(both, information, np.eye(free.shape[1]))
