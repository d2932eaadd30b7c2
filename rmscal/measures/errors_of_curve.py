"""How far a calibration curve lies from the diagonal, over subjects."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rmscal.numerics.arrays import Floats
from rmscal.numerics.ranks import quantiles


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
