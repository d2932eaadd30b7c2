"""Absolute risk from the hazards of several causes.

It is the sum, over event times, of the first cause's step times the chance of being free of every
cause just before. That chance is the product of 1 less all the steps. Where a subject's steps at
one time add up to more than 1, they share out what is left, so no risk passes 1.
"""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats, kernel, owned

_BLOCK = 512  # rows at once, so that their running values stay in cache


def incidence(steps: Floats, relative_risk: Floats) -> tuple[Floats, Floats]:
    """The risk of the first cause, and the chance of none, after all the steps: each (fits, rows).

    Args:
        steps: (fits, causes, times): of each baseline hazard.
        relative_risk: (fits, causes, rows).
    """
    shape = len(relative_risk), relative_risk.shape[2]
    risk, free = np.zeros(shape), np.ones(shape)
    _accumulate(owned(steps), owned(relative_risk), np.empty(_BLOCK), risk, free)
    return risk, free


def incidence_slopes(steps: Floats, relative_risk: Floats) -> Floats:
    """For one fit, how the risk moves with each baseline step: (causes, rows, times)."""
    own = relative_risk[:, :, None] * steps[:, None, :]
    total = own.sum(axis=0)
    staying = np.maximum(1 - total, 0)
    free = np.cumprod(np.column_stack([np.ones(len(total)), staying[:, :-1]]), axis=1)
    gained = free * own[0] / np.maximum(total, 1)
    later = np.cumsum(gained[:, ::-1], axis=1)[:, ::-1] - gained
    slopes = np.empty(own.shape)
    slopes[:] = -np.divide(later, staying, out=np.zeros(total.shape), where=staying > 0)
    shared = np.maximum(total, 1)  # past 1, only the first cause's share of the steps matters
    slopes -= (total > 1) * gained / shared
    slopes[0] += free / shared
    return slopes * relative_risk[:, :, None]


@kernel(reorder_sums=True)
def _accumulate(
    steps: Floats, relative_risk: Floats, total: Floats, risk: Floats, free: Floats
) -> None:
    for fit in range(len(risk)):
        for start in range(0, risk.shape[1], _BLOCK):
            rows = slice(start, start + _BLOCK)
            own, so_far, left = relative_risk[fit, 0, rows], risk[fit, rows], free[fit, rows]
            for k in range(steps.shape[2]):
                step, idle = steps[fit, 0, k], steps[fit, 0, k] == 0
                for i in range(len(own)):
                    total[i] = step * own[i]
                for cause in range(1, steps.shape[1]):
                    other, other_step = relative_risk[fit, cause, rows], steps[fit, cause, k]
                    if other_step > 0:
                        idle = False
                        for i in range(len(own)):
                            total[i] += other_step * other[i]
                for i in range(0 if idle else len(own)):
                    so_far[i] += left[i] * step * own[i] / (total[i] if total[i] > 1 else 1.0)
                    left[i] *= 1 - total[i] if total[i] < 1 else 0.0
