"""A batch of Cox partial likelihoods over the same rows, and their derivatives."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, owned, row_dot
from rmscal.numerics.columns import pick
from rmscal.numerics.cox.risk_sets import RiskSets
from rmscal.numerics.cox.walk import (
    HAZARD,
    Places,
    count_events,
    sum_information,
    sum_risk_sets,
)
from rmscal.numerics.likelihood import restrict

_ROUNDING = 1e-13


class CoxDesign:
    """What all fits share, arranged and centred once.

    Args:
        x: (rows, columns), or (fits, rows, columns) where each fit has its own.
        unit: What one copy of each row weighs, for sampling weights. Under Efron's rule a row of
            weight k is k / unit tied events.
        centre: The x at which the baseline hazard is wanted; by default the mean.
    """

    def __init__(
        self,
        sets: RiskSets,
        x: Floats,
        *,
        efron: bool = True,
        offset: Floats | None = None,
        unit: Floats | None = None,
        centre: Floats | None = None,
    ) -> None:
        self.sets, self.efron, self.unit = sets, efron, unit
        self.walk = walk = sets.walk
        self.given = owned((x if x.ndim == 3 else x[None]).transpose(0, 2, 1))
        self.centre = self.given.mean(axis=2) if centre is None else centre[None]
        self.x = self.given.take(walk.row, axis=2)
        self.x -= self.centre[:, :, None]
        self.offset_centre = 0.0 if offset is None else float(offset.mean())
        self.offset = None if offset is None else offset - self.offset_centre
        self.copies = np.ones(len(walk.row))
        if unit is not None:
            np.divide(1, unit[walk.row], out=self.copies, where=unit[walk.row] > 0)

    def likelihood(self, weight: Floats) -> CoxLikelihood:
        """`weight` is (fits, rows), or one row for all."""
        walk = self.walk
        weight = owned(weight).take(walk.row, axis=1)
        weight *= walk.sign
        fits, n_sets = len(weight), len(walk.after)
        mean_weight, ties = np.empty((fits, n_sets)), np.empty((fits, n_sets), np.uint32)
        tied, n_tied = np.empty((fits, n_sets), np.uint32), np.empty(fits, np.uint32)
        count_events(
            weight, self.copies, self.efron, walk.before, walk.after, mean_weight, ties, tied,
            n_tied,
        )  # fmt: skip
        events = weight * walk.event
        observed = _project(events, self.x)
        rounding = _ROUNDING * events.sum(axis=1, keepdims=True) * self.mean_square
        offsets = np.zeros(fits) if self.offset is None else events @ self.offset[walk.row]
        return CoxLikelihood(
            self, self.x, weight, mean_weight, ties, tied, n_tied, observed, offsets, rounding
        )

    def linear_predictor(self, parameters: Floats) -> Floats:
        """(fits, rows) in the rows' own order, centred as the baseline hazard is."""
        predictor = _combine(parameters, self.given)
        predictor -= row_dot(parameters, self.centre)[:, None]
        return predictor if self.offset is None else predictor + self.offset

    @cached_property
    def mean_square(self) -> Floats:
        return row_dot(self.x, self.x) / max(self.x.shape[2], 1)

    @cached_property
    def reach(self) -> Floats:
        """How far each column lies from its centre, at most."""
        highest, lowest = self.x.max(axis=(0, 2), initial=0), self.x.min(axis=(0, 2), initial=0)
        return np.asarray(np.maximum(highest, -lowest))


@dataclass(frozen=True)
class CoxLikelihood:
    """Fits that differ in their row weights or their columns. One row can stand for all fits.

    Attributes:
        x, weight: (fits, columns, moves) and (fits, moves): see `Walk`.
        mean_weight, ties, tied, n_tied: See `count_events`.
        observed, observed_offset: The events' total x, and their total offset.
        rounding: Per column, an information so small that it may be nothing.
        free: (fits, parameters); the others are held where they start.
        penalty: Half of b' P b is taken off the log likelihood.
    """

    design: CoxDesign
    x: Floats
    weight: Floats
    mean_weight: Floats
    ties: Places
    tied: Places
    n_tied: Places
    observed: Floats
    observed_offset: Floats
    rounding: Floats
    free: Bools | None = None
    penalty: Floats | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Fits and parameters."""
        return self.observed.shape[0], self.observed.shape[1]

    def take(self, members: Bools) -> CoxLikelihood:
        """The likelihoods of part of the batch."""
        if members.all():
            return self
        parts: dict[str, Any] = {
            name: pick(values, members)
            for name, values in vars(self).items()
            if isinstance(values, np.ndarray) and name != "penalty"
        }
        return replace(self, **parts)

    def at(self, parameters: Floats) -> CoxPoint:
        design, walk = self.design, self.design.walk
        if design.offset is None and not parameters.any():  # then fits differ by weight alone
            risk = np.ones(self.weight.shape)
        else:
            risk = _combine(parameters, self.x)
            if design.offset is not None:
                risk += design.offset[walk.row]
            np.exp(risk, out=risk)
        fits, n_sets = len(risk), len(walk.after)
        terms, denominator = np.empty((fits, 5, n_sets)), np.empty((fits, n_sets))
        logs, expected = np.zeros(fits), np.empty(risk.shape)
        sum_risk_sets(
            risk, self.weight, self.mean_weight, self.ties, self.tied, self.n_tied,
            walk.segments, walk.before, walk.after, walk.slot, np.empty(len(walk.row)),
            np.empty(2 * n_sets), terms, denominator, logs, expected,
        )  # fmt: skip
        logs += row_dot(self.mean_weight, np.log(denominator, out=denominator))
        deviance = 2 * (logs - row_dot(parameters, self.observed) - self.observed_offset)
        gradient = self.observed - _project(expected, self.x)
        if self.penalty is not None:
            pull = parameters @ self.penalty
            gradient -= pull
            deviance += row_dot(pull, parameters)
        if self.free is not None:
            gradient *= self.free
        return CoxPoint(self, deviance, gradient, risk, expected, terms)


@dataclass(frozen=True)
class CoxPoint:
    """The likelihoods at some parameters. In the last three arrays, one row can stand for all.

    Attributes:
        deviance: -2 log likelihood, with the penalty.
        risk: Each move's weight times exp(lp).
        expected: That times the hazard accumulated up to the move's time.
        terms: (fits, 5, sets): see `HAZARD` and those after it.
    """

    likelihood: CoxLikelihood
    deviance: Floats
    gradient: Floats
    risk: Floats
    expected: Floats
    terms: Floats

    @property
    def hazard(self) -> Floats:
        """The baseline hazard's step at each risk set, (fits, sets)."""
        hazard = self.terms[:, HAZARD]
        return np.broadcast_to(hazard, (len(self.deviance), hazard.shape[1]))

    def cumulative_hazard(self, times: Floats) -> Floats:
        """Where the design's linear predictor is 0: (fits, strata, times)."""
        return self.likelihood.design.sets.accumulate(self.hazard, times)

    def information(self, members: Bools | None = None) -> Floats:
        """Of all fits, or the chosen ones: the sum over the events of the variance of x at risk."""
        likelihood, design = self.likelihood, self.likelihood.design
        walk, size = design.walk, likelihood.shape[1]
        members = np.ones(len(self.deviance), bool) if members is None else members
        fits = np.flatnonzero(members)
        information, moves = np.zeros((len(fits), size, size)), len(walk.row)
        most = -(-(moves + int(likelihood.n_tied.max())) // 8) * 8
        sum_information(
            fits, likelihood.x, self.risk, self.expected, self.terms, likelihood.tied,
            likelihood.n_tied, walk.segments, walk.before, walk.after,
            np.empty((3, moves), np.uint32), _aligned(5, most), _aligned(size, most), information,
        )  # fmt: skip
        information = np.where(np.tri(size, dtype=bool), information, information.mT)
        variances = np.einsum("fii->fi", information)
        # All that is left of a column that is constant within every risk set is rounding.
        variances[variances <= pick(likelihood.rounding, members)] = 0
        if likelihood.penalty is not None:
            information += likelihood.penalty
        if likelihood.free is not None:
            information = restrict(information, likelihood.free[fits])
        return owned(information)


def _combine(parameters: Floats, x: Floats) -> Floats:
    if x.shape[1] == 1:
        return parameters * x[:, 0]
    return parameters @ x[0] if len(x) == 1 else (parameters[:, None] @ x)[:, 0]


def _project(values: Floats, x: Floats) -> Floats:
    return values @ x[0].T if len(x) == 1 else (x @ values[:, :, None])[:, :, 0]


def _aligned(rows: int, columns: int) -> Floats:
    """Work space that starts on a cache line, where wide loads take half the time."""
    space = np.empty(rows * columns + 8)
    start = -space.__array_interface__["data"][0] % 64 // 8
    return space[start : start + rows * columns].reshape(rows, columns)
