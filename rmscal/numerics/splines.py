"""Restricted cubic splines: Harrell's basis, and the knots that rms chooses."""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats

_HEAVY_TIE = 0.05  # the share of rows at one value that makes it a spike
_SMALL_SAMPLE = 100


def rcs_basis(x: Floats, knots: Floats) -> list[Floats]:
    """x, then one column per knot but the last two. All are linear beyond the outer knots."""
    cubes = []
    for knot in knots:
        past = np.maximum(x - knot, 0.0)
        cubes.append(past * past * past)
    return [x] + [
        weights[j] * cubes[j] + (weights[-2] * cubes[-2] + weights[-1] * cubes[-1])
        for j, weights in enumerate(rcs_cubes(knots))
    ]


def rcs_cubes(knots: Floats) -> Floats:
    """The weight of each knot's truncated cube in each nonlinear column."""
    free, last_gap = knots[:-2], knots[-1] - knots[-2]
    tails = np.column_stack([free - knots[-1], knots[-2] - free]) / last_gap
    return np.hstack([np.eye(len(free)), tails]) / (knots[-1] - knots[0]) ** 2  # in the units of x


def rcs_knots(x: Floats, count: int) -> Floats:
    """`count` knots at quantiles of x. Ties can change how many there are.

    A spike at either end (such as many zeros) is set aside, with a knot at the next value.
    """
    x = np.sort(x)
    values, ties = np.unique(x, return_counts=True)
    if len(values) <= count + 2:
        return values[1:-1]
    outer = 0.1 if count == 3 else 0.05 if count <= 6 else 0.025
    heavy = ties / len(x) >= _HEAVY_TIE
    low, high = (False, False) if heavy[1:-1].any() else (bool(heavy[0]), bool(heavy[-1]))
    beside_spikes = values[[1, -2]][[low, high]]
    x = x[((x > values[1]) | (not low)) & ((x < values[-2]) | (not high))]
    count -= len(beside_spikes)
    if count == 1:
        return np.unique([*beside_spikes, np.median(x)])
    knots = np.quantile(x, np.linspace(0.5 if count == 2 else outer, 1 - outer, count))
    if len(np.unique(knots)) < min(count, 3):
        knots = np.quantile(x, np.linspace(outer, 1 - outer, 2 * count))
    if 5 <= len(x) < _SMALL_SAMPLE:
        knots[0] = knots[0] if low else x[4]
        knots[count - 1] = knots[count - 1] if high else x[-5]
    knots = np.unique([*beside_spikes, *knots])
    return knots[np.diff(knots, prepend=-np.inf) > 1e-12 * np.ptp(knots)]  # twins by rounding
