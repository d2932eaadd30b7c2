"""How far a calibration curve lies from the diagonal, over subjects."""

from __future__ import annotations

import math
from dataclasses import astuple, dataclass

import numpy as np

from rmscal.measures.uncertainty import Interval
from rmscal.numerics.arrays import Floats
from rmscal.numerics.ranks import quantiles

_FACTORS = 9
_EXTREME_NOISE = 1.25


@dataclass(frozen=True)
class AbsoluteErrors:
    """Known elsewhere as ICI or Eavg, E50, E90, Emax, and ECI over 100."""

    mean: float
    median: float
    q90: float
    largest: float
    mean_square: float


def absolute_errors(gap: Floats, weight: Floats) -> AbsoluteErrors:
    """Of each subject's curve less prediction, where that is known."""
    known = ~np.isnan(gap) & (weight > 0)
    if not known.any():
        return AbsoluteErrors(*[math.nan] * 5)
    size, weight = np.abs(gap[known]), weight[known]
    order = np.argsort(size)
    median, q90 = quantiles(size[order], weight[order], np.array([0.5, 0.9])).tolist()
    mean, mean_square = (float(weight @ values / weight.sum()) for values in (size, size * size))
    return AbsoluteErrors(mean, median, q90, float(size[order[-1]]), mean_square)


def error_intervals(
    observed: AbsoluteErrors, gap: Floats, errors: Floats, level: float
) -> list[Interval]:
    """One interval per summary, in the order of their fields.

    Noise can only add to an absolute error, so its percentiles would never reach 0. Instead the
    truth is taken to be t times the fitted gap, and the limits are the values of t at which the
    observed summary would be unusually large, and unusually small.

    Args:
        gap: The curve less the prediction, at evenly spaced quantiles of the predictions.
        errors: (simulations, quantiles) errors of the curve there.
    """
    own, tails = _summaries(gap[None])[:, 0], [(1 + level) / 2, (1 - level) / 2]
    noise = np.quantile(_summaries(errors), tails[0], axis=1)
    reaches = 1.5 * noise / np.maximum(own, 1e-9)
    factors = np.unique([np.linspace(max(1 - r, 0), 1 + r, _FACTORS) for r in reaches[[0, 3]]])
    bounds = np.array([np.quantile(_summaries(t * gap + errors), tails, axis=1) for t in factors])
    bounds = np.maximum.accumulate(bounds, axis=0)
    # The fitted gap is rougher than the true one, which would leave the upper limits too low.
    middle, high = np.quantile(_summaries(gap + errors), [0.5, tails[0]], axis=1)
    middle[1] = min(middle[1], own[1])  # the median also hangs on where the gap changes sign
    estimates, intervals = np.array(astuple(observed)), []
    estimates[-1] **= 0.5
    for place, estimate in enumerate(estimates):
        factor = [np.interp(own[place], side, factors) for side in bounds[:, :, place].T]
        lower, upper = estimate * np.array(factor)
        upper = max(upper, estimate + high[place] - middle[place])
        intervals.append(Interval(estimate, lower, upper).within(0, 1))
    mean, median, q90, largest, root = intervals
    # What bounds one summary bounds any above it. The largest rests on a few extreme subjects,
    # whose noise has longer tails than the normal, so its own limit leaves more room.
    q90 = q90._replace(lower=max(q90.lower, median.lower))
    beyond = min(largest.lower, largest.estimate - _EXTREME_NOISE * noise[3])
    largest = largest._replace(lower=max(beyond, q90.lower, mean.lower))
    return [mean, median, q90, largest, Interval(*np.square(root))]


def _summaries(gaps: Floats) -> Floats:
    """`absolute_errors` of each row of equal weights, with the root of the mean square."""
    size = np.sort(np.abs(gaps), axis=1)
    ranks = np.rint(np.array([0.5, 0.9, 1]) * (size.shape[1] - 1)).astype(int)
    inner = size[:, :-1]  # the largest stands for one extreme subject, not for a share of them
    return np.array([inner.mean(axis=1), *size.T[ranks], np.sqrt((inner * inner).mean(axis=1))])
