"""Newton's method for a batch of Cox fits, along R's path.

R starts at 0 and stops once the log likelihood changes by a fraction `eps`. In a large data set
that can be far from the maximum, and it never shows that there is none. So a fit goes on while it
has a visible way to go, and one whose predictions still move is followed until that is decided.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints, row_dot
from rmscal.numerics.cox.likelihood import CoxLikelihood
from rmscal.numerics.newton import Solution, Status

R_EPS = 1e-4
_MOST_STEPS = 60
_RANK_TOLERANCE = 1e-9
_VISIBLE = 0.2  # standard errors
_STILL_MOVING = 0.1  # of a linear predictor; without a maximum each step moves one by about 1
_DECISIVE_EPS = 1e-13


@dataclass(frozen=True)
class CoxSolution(Solution):
    """Per fit.

    Attributes:
        deviance, null_deviance: -2 log likelihood at the end, with the penalty, and at the start.
        remaining: The step that would have come next.
        went_on: Whether it passed the point where R stops.
        score_test: The chi-square for the start.
    """

    deviance: Floats
    null_deviance: Floats
    steps: Ints
    remaining: Floats
    went_on: Bools
    score_test: Floats

    def take(self, members: Bools) -> CoxSolution:
        return CoxSolution(**{name: values[members] for name, values in vars(self).items()})


def maximise(
    likelihood: CoxLikelihood,
    eps: float = R_EPS,
    as_rms: bool = False,
    start: Floats | None = None,
) -> CoxSolution:
    """Fit the batch. With `as_rms`, stop where R's rule says."""
    if start is None:
        start = np.zeros(likelihood.shape)
    with np.errstate(all="ignore"):
        solution = _search(likelihood, start, eps, np.inf if as_rms else _VISIBLE)
        reach = likelihood.design.reach
        doubtful = solution.usable & (np.abs(solution.remaining) @ reach > _STILL_MOVING)
        if doubtful.any():
            rest, there = likelihood.take(doubtful), solution.parameters[doubtful]
            further = _search(rest, there, _DECISIVE_EPS, np.inf)
            settled = further.usable & (np.abs(further.remaining) @ reach < _STILL_MOVING)
            solution.status[doubtful] = np.where(settled, Status.CONVERGED, Status.SEPARATED)
    return solution


def _search(likelihood: CoxLikelihood, start: Floats, eps: float, visible: float) -> CoxSolution:
    fits, at = len(start), likelihood.at(start)
    factors = at.information()
    dependent = cholesky.factorise(factors, _RANK_TOLERANCE)
    going, step = dependent == cholesky.REGULAR, cholesky.solve(factors, at.gradient)
    out = CoxSolution(
        parameters=start.copy(),
        status=np.where(going, Status.DIVERGED, Status.SINGULAR).astype(np.int64),
        dependent=dependent,
        deviance=at.deviance.copy(),
        null_deviance=at.deviance,
        steps=np.zeros(fits, np.int64),
        remaining=np.zeros(start.shape),
        went_on=np.zeros(fits, bool),
        score_test=row_dot(step, at.gradient),
    )
    members, halvings = np.arange(fits), np.zeros(fits)
    for turn in range(1, _MOST_STEPS + 1):
        if not going.any():
            break
        if not going.all():
            likelihood = likelihood.take(going)
            members, halvings = members[going], halvings[going]
            step, factors = step[going], factors[going]
        trial, before = out.parameters[members] + step, out.deviance[members]
        at = likelihood.at(trial)
        following = cholesky.solve(factors, at.gradient)  # the last information serves to judge
        flat = (np.abs(before - at.deviance) <= eps * np.abs(at.deviance)) & (halvings == 0)
        stopped = flat & (row_dot(following, at.gradient) <= visible**2)
        out.went_on[members[flat & ~stopped]] = True
        accepted = np.isfinite(at.deviance) & (stopped | (at.deviance <= before))
        out.parameters[members[accepted]] = trial[accepted]
        out.deviance[members[accepted]] = at.deviance[accepted]
        out.steps[members] = turn
        stopped &= accepted
        out.status[members[stopped]] = Status.CONVERGED
        out.remaining[members[stopped]] = following[stopped]

        halvings = np.where(accepted, 0, halvings + 1)
        step /= halvings[:, None] + 1
        going, moved = ~stopped, accepted & ~stopped
        if moved.any():
            information = at.information(moved)
            going[moved] = cholesky.factorise(information, 0.0) == cholesky.REGULAR
            factors[moved] = information
            step[moved] = cholesky.solve(information, at.gradient[moved])
    return out
