"""A batch of Cox partial likelihoods over the same rows, and their derivatives.

With R and E the weighted totals of exp(lp) at risk and failing at a time, d tied events of mean
weight m add -m log(R - f E) for each f = 0, 1/d, ..., (d - 1)/d. That is Efron's rule; Breslow's
has f = 0 throughout.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, Ints, kernel, owned, row_dot
from rmscal.numerics.columns import SharedColumns, pick
from rmscal.numerics.cox.risk_sets import RiskSets
from rmscal.numerics.likelihood import restrict

# Per risk set, sums over its tied events of m times these, with D = R - f E:
HAZARD = 0  # 1 / D
SPARED = 1  # f / D: the part of the hazard that the events themselves escape
SQUARE = 2  # 1 / D^2
CROSS = 3  # f / D^2
TIED_SQUARE = 4  # f^2 / D^2

_ROUNDING = 1e-12


class CoxDesign:
    """What all fits share, arranged and centred once.

    Args:
        x: (rows, columns), or (fits, rows, columns) where each fit has its own.
        unit: What one copy of each row weighs, for sampling weights. Under Efron's rule a row of
            weight k is k / unit tied events.
        penalty: Half of b' P b is taken off the log likelihood.
    """

    def __init__(
        self,
        sets: RiskSets,
        x: Floats,
        *,
        efron: bool = True,
        offset: Floats | None = None,
        unit: Floats | None = None,
        penalty: Floats | None = None,
    ) -> None:
        self.sets, self.efron, self.penalty = sets, efron, penalty
        self.given = x if x.ndim == 3 else x[None]
        self.centre = np.full(x.shape[-2], 1 / x.shape[-2]) @ self.given
        self.x = np.take(owned(self.given), sets.order, axis=1)
        self.x -= self.centre[:, None]
        self.offset_centre = 0.0 if offset is None else float(offset.mean())
        self.offset = None if offset is None else offset - self.offset_centre
        self.copies = np.ones(len(sets.order))
        if unit is not None:
            np.divide(1, sets.arrange(unit), out=self.copies, where=unit[sets.order] > 0)
        self.shared = SharedColumns(self.x[0]) if x.ndim == 2 else None

    def likelihood(self, weight: Floats, free: Bools | None = None) -> CoxLikelihood:
        """`weight` is (fits, rows). Parameters that are not `free` are held at 0."""
        return CoxLikelihood(self, self.x, self.sets.arrange(weight), free)

    def linear_predictor(self, parameters: Floats) -> Floats:
        """(fits, rows) in the rows' own order, centred as the baseline hazard is."""
        if self.shared is not None:
            predictor = parameters @ self.given[0].T
        else:
            predictor = np.einsum("fp,frp->fr", parameters, self.given)
        predictor -= row_dot(parameters, self.centre)[:, None]
        return predictor if self.offset is None else predictor + self.offset

    @cached_property
    def reach(self) -> Floats:
        """How far each column lies from its centre, at most."""
        return np.asarray(np.abs(self.x).max(axis=(0, 1), initial=0))


@dataclass(frozen=True)
class CoxLikelihood:
    """Fits that differ in their row weights. `x` and `weight` are arranged."""

    design: CoxDesign
    x: Floats
    weight: Floats
    free: Bools | None = None

    @property
    def n_parameters(self) -> int:
        return int(self.x.shape[2])

    def take(self, members: Bools) -> CoxLikelihood:
        """The likelihoods of part of the batch."""
        if members.all():
            return self
        free = None if self.free is None else self.free[members]
        return replace(self, x=pick(self.x, members), weight=self.weight[members], free=free)

    def at(self, parameters: Floats) -> CoxPoint:
        design, sets = self.design, self.design.sets
        if design.shared is not None:
            predictor = parameters @ self.x[0].T
        else:
            predictor = np.einsum("fp,frp->fr", parameters, self.x)
        if design.offset is not None:
            predictor += design.offset[sets.order]
        events = self.weight * sets.event
        log_likelihood = row_dot(predictor, events)
        risk = np.exp(predictor, out=predictor)
        expected, terms = np.empty(risk.shape), np.empty((len(risk), len(sets.time), 5))
        _sum_risk_sets(
            risk, self.weight, design.copies, design.efron, sets.stratum_starts, sets.starts,
            sets.n_events, sets.late, sets.late_starts, terms, expected, log_likelihood,
        )  # fmt: skip
        residual = np.subtract(events, expected, out=events)
        if design.shared is not None:
            gradient = residual @ self.x[0]
        else:
            gradient = (residual[:, None] @ self.x)[:, 0]
        deviance = -2 * log_likelihood
        if design.penalty is not None:
            pull = parameters @ design.penalty
            gradient -= pull
            deviance += row_dot(pull, parameters)
        if self.free is not None:
            gradient *= self.free
        return CoxPoint(self, deviance, gradient, risk, expected, terms)


@dataclass(frozen=True)
class CoxPoint:
    """The likelihoods at some parameters.

    Attributes:
        deviance: -2 log likelihood, with the penalty.
        risk: Each arranged row's weight times exp(lp).
        expected: Its weight times its expected number of events.
        terms: (fits, sets, 5): see `HAZARD` and those after it.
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
        return self.terms[:, :, HAZARD]

    def cumulative_hazard(self, times: Floats) -> Floats:
        """Where the design's linear predictor is 0: (fits, strata, times)."""
        return self.likelihood.design.sets.accumulate(self.hazard, times)

    def information(self, members: Bools | None = None) -> Floats:
        """Of all fits, or the chosen ones: the second moments at risk less the squared means."""
        likelihood, design = self.likelihood, self.likelihood.design
        sets, size = design.sets, likelihood.n_parameters
        members = np.ones(len(self.risk), bool) if members is None else members
        if design.shared is not None:
            information = design.shared.gram(self.expected[members], slice(None), members)
        else:
            x = pick(likelihood.x, members)
            information = (x * self.expected[members, :, None]).transpose(0, 2, 1) @ x
        noise = _ROUNDING * np.einsum("fii->fi", information)
        means, work = np.empty((2 * len(sets.time), size)), np.empty((2, size))
        for matrix, fit in zip(information, np.flatnonzero(members), strict=True):
            filled = _scaled_means(
                likelihood.x[fit % len(likelihood.x)], self.risk[fit], self.terms[fit],
                sets.stratum_starts, sets.starts, sets.n_events, sets.late, sets.late_starts,
                work, means,
            )  # fmt: skip
            matrix -= means[:filled].T @ means[:filled]
        variances = np.einsum("fii->fi", information)
        variances[variances <= noise] = 0  # a column that is constant within every risk set
        if design.penalty is not None:
            information += design.penalty
        if likelihood.free is not None:
            information = restrict(information, likelihood.free[members])
        return information


@kernel()
def _sum_risk_sets(
    risk: Floats, weight: Floats, copies: Floats, efron: bool, stratum_starts: Ints, starts: Ints,
    n_events: Ints, late: Ints, late_starts: Ints, terms: Floats, expected: Floats,
    log_likelihood: Floats,
) -> None:  # fmt: skip
    """`risk` comes as exp(lp), and is weighted here."""
    for fit in range(len(risk)):
        r, w, out, sums = risk[fit], weight[fit], expected[fit], terms[fit]
        for i in range(len(r)):
            r[i] = r[i] * w[i] if w[i] > 0 else 0.0
            out[i] = 0.0
        logs = 0.0
        for stratum in range(len(stratum_starts) - 1):
            at_risk = 0.0
            for k in range(stratum_starts[stratum + 1] - 1, stratum_starts[stratum] - 1, -1):
                failing = mass = count = 0.0
                for i in range(starts[k], starts[k + 1]):
                    at_risk += r[i]
                for i in range(starts[k], starts[k] + n_events[k]):
                    failing += r[i]
                    mass += w[i]
                    count += w[i] * copies[i]
                for j in range(5):
                    sums[k, j] = 0.0
                ties = max(int(count + 0.5), 1) if efron else 1
                for j in range(ties if mass > 0 else 0):
                    f, m = j / ties, mass / ties
                    inverse = 1 / (at_risk - f * failing)
                    logs += m * np.log(inverse)
                    sums[k, HAZARD] += m * inverse
                    sums[k, SPARED] += m * inverse * f
                    sums[k, SQUARE] += m * inverse * inverse
                    sums[k, CROSS] += m * inverse * inverse * f
                    sums[k, TIED_SQUARE] += m * inverse * inverse * f * f
                for j in range(late_starts[k], late_starts[k + 1]):
                    at_risk -= r[late[j]]
            hazard = 0.0
            for k in range(stratum_starts[stratum], stratum_starts[stratum + 1]):
                for j in range(late_starts[k], late_starts[k + 1]):
                    out[late[j]] = hazard
                hazard += sums[k, HAZARD]
                for i in range(starts[k], starts[k + 1]):
                    spared = sums[k, SPARED] if i < starts[k] + n_events[k] else 0.0
                    out[i] = r[i] * (hazard - out[i] - spared)
        log_likelihood[fit] += logs


@kernel(reorder_sums=True)
def _scaled_means(
    x: Floats, r: Floats, sums: Floats, stratum_starts: Ints, starts: Ints, n_events: Ints,
    late: Ints, late_starts: Ints, work: Floats, means: Floats,
) -> int:  # fmt: skip
    """Rows whose outer products sum to those of the risk sets' mean x. Returns how many."""
    at_risk, failing, filled, size = work[0], work[1], 0, x.shape[1]
    for stratum in range(len(stratum_starts) - 1):
        for c in range(size):
            at_risk[c] = 0.0
        for k in range(stratum_starts[stratum + 1] - 1, stratum_starts[stratum] - 1, -1):
            for c in range(size):
                failing[c] = 0.0
            for i in range(starts[k], starts[k + 1]):
                for c in range(size):
                    at_risk[c] += r[i] * x[i, c]
            for i in range(starts[k], starts[k] + n_events[k]):
                for c in range(size):
                    failing[c] += r[i] * x[i, c]
            if sums[k, SQUARE] > 0:
                root, share = sums[k, SQUARE] ** 0.5, sums[k, CROSS] / sums[k, SQUARE]
                for c in range(size):
                    means[filled, c] = root * (at_risk[c] - share * failing[c])
                filled += 1
                if share > 0:
                    root = max(sums[k, TIED_SQUARE] - share * sums[k, CROSS], 0.0) ** 0.5
                    for c in range(size):
                        means[filled, c] = root * failing[c]
                    filled += 1
            for j in range(late_starts[k], late_starts[k + 1]):
                for c in range(size):
                    at_risk[c] -= r[late[j]] * x[late[j], c]
    return filled
