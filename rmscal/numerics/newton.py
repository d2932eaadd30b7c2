"""Newton's method for a batch of fits.

A likelihood with a maximum is solved from a nearby start, reusing Hessians while they serve. One
without a maximum (separation) ends wherever the search stops, so anything that does not settle
quickly is run again along R's path: R's start, step halving and stopping rule. That path
can overshoot a maximum and fail, as with a rare, strong predictor; short steps then reach it.

Each fit's steps depend on that fit alone, so batching changes nothing beyond rounding.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints, row_dot
from rmscal.numerics.likelihood import Likelihood

_ACCURACY = 1e-11  # in standard errors
_ROUNDING = 1e-9  # a step this small, in standard errors, may be nothing but rounding
_STALE = 0.02  # a step that shrank less than this calls for a new Hessian
_ADRIFT = 0.5  # under separation, steps shrink by a steady exp(-1/2)
_MOST_QUICK_STEPS = 12

_MOST_SHORT_STEPS = 300
_SHORT_STEP = 3.0  # logits
_SETTLED = 1e-7  # standard errors

_R_MOST_STEPS = 50
_R_SMALLEST_STEP = 0.01
_R_RISE = 1e-6
_R_FALL = 5e-4
_R_GRADIENT_PER_ROW = 1e-6
_WELL_CONDITIONED_STEPS = 5  # only separation, which takes longer, makes a Hessian fade away
_R_PIVOT = float(np.finfo(float).eps)


class Status(IntEnum):
    CONVERGED = 0
    SEPARATED = 1  # R's stopping rule was met, but the logits were still growing
    SINGULAR = 2
    DIVERGED = 3


@dataclass(frozen=True)
class Solution:
    """Per fit: its parameters, how it ended, and for a singular one the dependent parameter."""

    parameters: Floats
    status: Ints
    dependent: Ints

    @property
    def usable(self) -> Bools:
        return self.status <= Status.SEPARATED

    def take(self, members: Bools) -> Solution:
        """A copy of part of the batch."""
        return Solution(self.parameters[members], self.status[members], self.dependent[members])


@dataclass(frozen=True)
class OwnUnits:
    """R's rules read the unscaled columns.

    Attributes:
        to_scaled: Takes their parameters to those of the likelihood.
        judge_condition: Whether an ill-conditioned Hessian fails a fit, as it does in R.
    """

    to_scaled: Floats
    judge_condition: bool = False

    def ill_conditioned(self, information: Floats) -> Bools:
        hessians = self.to_scaled.T @ information @ self.to_scaled
        return np.asarray(~(np.linalg.cond(hessians, 1) * _R_PIVOT < 1))


def maximise(
    likelihood: Likelihood,
    start: Floats | None = None,
    factor: Floats | None = None,
    units: OwnUnits | None = None,
    as_rms: bool = False,
) -> Solution:
    """Fit the batch.

    Args:
        start: Parameters near the maxima. Without them every fit follows R's path.
        factor: The Cholesky factor of a typical information matrix per unit of weight, which
            spares the first step its own.
        as_rms: Whether to fail wherever R's path does, even if there is a maximum.
    """
    fits = len(likelihood.weight)
    solution = Solution(
        np.zeros((fits, likelihood.n_parameters)),
        np.full(fits, Status.DIVERGED, np.int64),
        np.full(fits, cholesky.REGULAR),
    )
    with np.errstate(all="ignore"):
        if start is not None:
            _refine(likelihood, start, factor, solution)
        unsettled = solution.status != Status.CONVERGED
        if unsettled.any():
            _follow_r(likelihood.take(unsettled), np.flatnonzero(unsettled), units, solution)
        failed = ~solution.usable
        if failed.any() and not as_rms and not likelihood.quadratic:
            _climb(likelihood.take(failed), np.flatnonzero(failed), solution)
    return solution


def _refine(likelihood: Likelihood, start: Floats, factor: Floats | None, out: Solution) -> None:
    members = np.arange(len(out.status))
    parameters = start + np.zeros_like(out.parameters)
    previous = np.zeros(len(members))
    if factor is not None and not likelihood.quadratic:
        gradient = likelihood.evaluate(parameters, np.zeros(len(members), bool)).gradient
        step = cholesky.solve(factor, gradient) / likelihood.total_weight[:, None]
        parameters += step
        previous = np.sqrt(row_dot(gradient, step))
    # Every fit takes one Hessian of its own: only that reveals a singular resample.
    stale, factors = np.ones(len(members), bool), np.empty(0)
    for turn in range(_MOST_QUICK_STEPS):
        at = likelihood.evaluate(parameters, stale)
        if len(at.information):
            singular = cholesky.factorise(at.information) != cholesky.REGULAR
            at.information[singular] = np.nan
            if len(at.information) == len(members):
                factors = at.information
            else:
                factors[stale] = at.information
        step = cholesky.solve(factors, at.gradient)
        parameters += step
        size = np.sqrt(np.abs(row_dot(at.gradient, step)))
        shrinkage = size / previous
        settled = (size * shrinkage < _ACCURACY) | (size < _ROUNDING)
        going = ~settled & ((shrinkage < _ADRIFT) if turn >= 2 else np.isfinite(size))
        stale = (shrinkage > _STALE) & (size * size > _ACCURACY) & (not likelihood.quadratic)
        previous = size
        if not going.all():
            out.parameters[members[settled]] = parameters[settled]
            out.status[members[settled]] = Status.CONVERGED
            if not going.any():
                return
            likelihood = likelihood.take(going)
            members, parameters, factors = members[going], parameters[going], factors[going]
            stale, previous = stale[going], previous[going]


def _follow_r(likelihood: Likelihood, members: Ints, units: OwnUnits | None, out: Solution) -> None:
    fits = len(members)
    parameters = likelihood.null_parameters()
    step, fraction, steps = np.zeros_like(parameters), np.ones(fits), np.zeros(fits, np.int64)
    deviance, flat = np.full(fits, np.inf), np.zeros(fits, bool)
    tolerance = cholesky.RANK_TOLERANCE  # rank is judged at the start, where no weight is extreme
    while True:
        trial = parameters + fraction[:, None] * step
        at = likelihood.evaluate(trial, np.ones(len(members), bool), deviance=True)
        hopeless = np.zeros(len(members), bool)
        if units and units.judge_condition and steps.max() >= _WELL_CONDITIONED_STEPS:
            hopeless = units.ill_conditioned(at.information) & (steps >= _WELL_CONDITIONED_STEPS)
        dependent = cholesky.factorise(at.information, tolerance)
        tolerance = _R_PIVOT
        following = cholesky.solve(at.information, at.gradient)
        accepted = np.isfinite(at.deviance) & (at.deviance <= deviance + _R_RISE)
        stopped = accepted & flat & (deviance - at.deviance < _R_FALL)
        singular = accepted & ~stopped & (dependent != cholesky.REGULAR)

        parameters[accepted], step[accepted] = trial[accepted], following[accepted]
        deviance[accepted] = at.deviance[accepted]
        gradient = at.gradient if units is None else at.gradient @ units.to_scaled
        gradient = gradient if likelihood.free is None else gradient * likelihood.free
        small = 2 * np.abs(gradient).max(axis=1) < _R_GRADIENT_PER_ROW * likelihood.total_weight
        # A column in huge units never has a small gradient, however exact the fit.
        flat[accepted] = (small | (row_dot(at.gradient, following) < _ROUNDING**2))[accepted]
        fraction = np.where(accepted, 1.0, fraction / 2)
        steps += accepted

        out.status[members[singular]] = Status.SINGULAR
        out.dependent[members[singular]] = dependent[singular]
        if stopped.any():
            out.parameters[members[stopped]] = parameters[stopped]
            growing = still_growing(likelihood.take(stopped), parameters[stopped], step[stopped])
            growing |= dependent[stopped] != cholesky.REGULAR
            out.status[members[stopped]] = np.where(growing, Status.SEPARATED, Status.CONVERGED)
        going = ~stopped & ~singular & ~(accepted & hopeless)
        going &= (fraction > _R_SMALLEST_STEP) & (steps <= _R_MOST_STEPS)
        if not going.any():
            return
        likelihood = likelihood.take(going)
        members, parameters, step, fraction, steps, deviance, flat = (
            values[going] for values in (members, parameters, step, fraction, steps, deviance, flat)
        )


def _climb(likelihood: Likelihood, members: Ints, out: Solution) -> None:
    """Steps too short to leave the logits where all curvature is lost. Only a maximum is kept."""
    parameters = likelihood.null_parameters()
    step, deviance = np.zeros_like(parameters), np.full(len(members), np.inf)
    for _ in range(_MOST_SHORT_STEPS):
        at = likelihood.evaluate(parameters + step, np.ones(len(members), bool), deviance=True)
        accepted = np.isfinite(at.deviance) & (at.deviance <= deviance + _R_RISE)
        parameters[accepted] += step[accepted]
        deviance[accepted] = at.deviance[accepted]
        regular = cholesky.factorise(at.information) == cholesky.REGULAR
        full = cholesky.solve(at.information, at.gradient)
        settled = accepted & regular & (row_dot(at.gradient, full) < _SETTLED**2)
        found = settled & ~still_growing(likelihood, parameters, full)
        out.parameters[members[found]] = (parameters + full)[found]
        out.status[members[found]] = Status.CONVERGED

        logits = likelihood.linear_predictor(parameters)
        moved = np.abs(likelihood.linear_predictor(parameters + full) - logits)
        # A far outlier's logit may have far to go, so the allowance grows with it.
        excess = moved * (likelihood.weight > 0) / (_SHORT_STEP + np.abs(logits) / 2)
        step = np.where(accepted[:, None], full / excess.max(axis=1, initial=1)[:, None], step / 2)
        going = ~settled & (regular | ~accepted) & np.isfinite(deviance)
        if not going.any():
            return
        likelihood = likelihood.take(going)
        members, parameters, step, deviance = (
            values[going] for values in (members, parameters, step, deviance)
        )


def still_growing(likelihood: Likelihood, parameters: Floats, step: Floats) -> Bools:
    """Whether the next step would move some row's logit: by about 1 under separation, else 0."""
    moved = likelihood.linear_predictor(parameters + step) - likelihood.linear_predictor(parameters)
    return ~(np.abs(moved * (likelihood.weight > 0)).max(axis=1) < 0.3)
