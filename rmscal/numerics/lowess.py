"""Cleveland's lowess as rms calls it: span 2/3, no robustness passes, delta 1% of the range.

The tricube weight is a polynomial, so every sum that a local line needs is a combination of
power sums of x. A window holding 2/3 of the data always contains the median. Power sums taken
about the median, outwards, therefore never hold a term much larger than the window that uses
them, and one pass over the data serves every local fit without losing digits.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel, owned

_MOST_FITS = 204  # two fits in a row advance by more than 1% of the range
_POWERS = 12  # the tricube has degree 9, and a line's normal equations add 2
_EDGE = 0.001  # weights are 1 within this share of the radius, and 0 as near to its end
NO_SLOPE = 0.001  # a window whose x spreads less than this share of the range gets a level line
_BINOMIAL = np.array([[math.comb(n, k) for k in range(10)] for n in (3, 6, 9)], float)
_REST = np.array([[max(n - k, 0) for k in range(10)] for n in (3, 6, 9)], np.uint64)


def lowess(x: Floats, y: Floats, weight: Floats, grid: Floats) -> Floats:
    """One smooth per row, read at `grid`; NaN outside the row's data.

    `x`, `y` and `weight` are (curves, points), each row in rising order of `x`. A point of
    weight k counts as k points.
    """
    rising = np.argsort(grid)
    smooth = np.full((len(x), len(grid)), np.nan)
    needed = window_weight(weight.sum(axis=1))
    points, fits = np.empty((4, x.shape[1] + 1)), np.empty((_MOST_FITS, 3))
    cuts, slot = np.empty((_MOST_FITS, 4), np.int64), np.empty(x.shape[1] + 1, np.int64)
    sums, spare = np.empty((4 * _MOST_FITS + 3, 2 * _POWERS)), np.empty((3, 2 * _POWERS))
    work = points, fits, cuts, slot, sums, spare
    _smooth(owned(x), owned(y), owned(weight), needed, owned(grid), rising, smooth, work)
    return smooth


def window_weight(total: Floats) -> Floats:
    """The weight that a window must reach, with a margin for rounding."""
    return np.minimum(total, np.maximum(2.0, np.floor(2 * total / 3 + 1e-7))) - 1e-7 - 1e-12 * total


@kernel()
def _smooth(
    x: Floats,
    y: Floats,
    w: Floats,
    needed: Floats,
    grid: Floats,
    rising: Ints,
    smooth: Floats,
    work: Any,
) -> None:
    points, fits, cuts, slot, sums, spare = work
    for curve in range(len(x)):
        n = _merge_ties(x[curve], y[curve], w[curve], points)
        if n == 0:
            continue
        count = _place_windows(points, n, needed[curve], fits, cuts)
        median = _sum_powers(points, n, cuts, count, slot, sums)
        _fit_lines(points, n, median, fits, cuts, count, slot, sums, spare)
        at, height, fit = fits[:, 0], fits[:, 2], 0
        for place in rising:
            if at[0] <= grid[place] <= at[count - 1]:
                while at[fit] < grid[place]:
                    fit += 1
                smooth[curve, place] = height[fit]
                if at[fit] > grid[place]:
                    back = (at[fit] - grid[place]) / (at[fit] - at[fit - 1])
                    smooth[curve, place] += back * (height[fit - 1] - height[fit])


@kernel(reorder_sums=True, inner=True)
def _merge_ties(x: Floats, y: Floats, w: Floats, points: Floats) -> int:
    """Fill `points` with each distinct x, its weight, its sum of y, and the weight below it."""
    n, mass, total, below = 0, 0.0, 0.0, 0.0
    for i in range(len(x)):
        mass += w[i]
        total += w[i] * y[i]
        points[0, n], points[1, n], points[2, n], points[3, n] = x[i], mass, total, below
        if i + 1 == len(x) or x[i + 1] != x[i]:
            n += int(mass > 0)  # no branch: a third of the weights are zero, at random
            below += mass
            mass = total = 0.0
    points[3, n] = below
    return n


@kernel(inner=True)
def _place_windows(points: Floats, n: int, needed: float, fits: Floats, cuts: Ints) -> int:
    """Choose where to fit. Record each place and radius, and where its three zones start and end.

    The zones are tricube, flat and tricube. All their ends move right as the place does.
    """
    x, below = points[0], points[3]
    delta = 0.01 * (x[n - 1] - x[0])
    count = i = left = right = start = end = 0
    while right + 1 < n and below[right + 1] < needed:
        right += 1
    following = right
    while True:
        while below[n] - below[left + 1] >= needed and left + 1 < n:
            while below[following + 1] - below[left + 1] < needed:
                following += 1
            if x[i] - x[left] <= x[following] - x[i]:
                break
            left, right = left + 1, following
        radius = max(x[i] - x[left], x[right] - x[i])
        while x[i] - x[start] > (1 - _EDGE) * radius:
            start += 1
        while end < n and x[end] - x[i] <= (1 - _EDGE) * radius:
            end += 1
        flat_start, flat_end = i, i + 1
        while flat_start > start and x[i] - x[flat_start - 1] <= _EDGE * radius:
            flat_start -= 1
        while flat_end < end and x[flat_end] - x[i] <= _EDGE * radius:
            flat_end += 1
        fits[count, 0], fits[count, 1] = x[i], radius
        cuts[count, 0], cuts[count, 1] = start, flat_start
        cuts[count, 2], cuts[count, 3] = flat_end, end
        count += 1
        if i == n - 1:
            return count
        reach = x[i] + delta
        i += 1
        while i + 1 < n and x[i + 1] <= reach:
            i += 1


@kernel(reorder_sums=True, inner=True)
def _sum_powers(points: Floats, n: int, cuts: Ints, count: int, slot: Ints, sums: Floats) -> float:
    """Sum w u^k and w y u^k from the median out to each cut, into `sums[slot[cut]]`.

    u is x less the median, over the range. Sums to the left are negated, so that a zone's sums
    are always those of its end less those of its start. Returns the median.
    """
    x, below = points[0], points[3]
    middle = 0
    while below[middle + 1] < below[n] / 2:
        middle += 1
    for i in range(n + 1):
        slot[i] = 0
    for fit in range(count):
        for cut in range(4):
            slot[cuts[fit, cut]] = 1
    slot[0] = slot[n] = 1
    slot[middle] = used = 0
    median, scale = x[middle], 1 / (x[n - 1] - x[0])
    for k in range(2 * _POWERS):
        sums[0, k] = 0.0
    for side in range(1, -2, -2):
        cut, inner = middle, 0
        while cut != (n if side > 0 else 0):
            reached = cut + side
            while not slot[reached]:
                reached += side
            used += 1
            slot[reached] = used
            start, end = (cut, reached) if side > 0 else (reached, cut)
            for kind in range(2):
                part = _power_sums(x[start:end], points[1 + kind, start:end], median, scale)
                for k in range(_POWERS):
                    place = kind * _POWERS + k
                    sums[used, place] = sums[inner, place] + side * part[k]
            cut, inner = reached, used
    return float(median)


@kernel(reorder_sums=True, inner=True)
def _power_sums(x: Floats, w: Floats, centre: float, scale: float) -> tuple[float, ...]:
    """Written out, so that all twelve stay in registers."""
    s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = s9 = s10 = s11 = 0.0
    for i in range(len(x)):
        u = (x[i] - centre) * scale
        square, low = u * u, w[i]
        cube = square * u
        middle = low * square * square
        high = middle * square * square
        s0, s1, s2, s3 = s0 + low, s1 + low * u, s2 + low * square, s3 + low * cube
        s4, s5, s6, s7 = s4 + middle, s5 + middle * u, s6 + middle * square, s7 + middle * cube
        s8, s9, s10, s11 = s8 + high, s9 + high * u, s10 + high * square, s11 + high * cube
    return s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11


@kernel(reorder_sums=True, inner=True)
def _fit_lines(
    points: Floats,
    n: int,
    median: float,
    fits: Floats,
    cuts: Ints,
    count: int,
    slot: Ints,
    sums: Floats,
    spare: Floats,
) -> None:
    """Put the height of each window's weighted line, at its own place, into `fits[:, 2]`."""
    extent = points[0, n - 1] - points[0, 0]
    for fit in range(count):
        at, radius = fits[fit, 0], fits[fit, 1]
        s0 = s1 = s2 = y0 = y1 = 0.0
        if radius <= NO_SLOPE * extent:  # too narrow for a slope, and powers might underflow
            for i in range(cuts[fit, 0], cuts[fit, 3]):
                flat = cuts[fit, 1] <= i < cuts[fit, 2]
                distance = 0.0 if flat else abs(points[0, i] - at) / radius
                cube = 1 - distance * distance * distance
                s0 += points[1, i] * cube * cube * cube
                y0 += points[2, i] * cube * cube * cube
            fits[fit, 2] = y0 / s0
            continue
        # With d = (x - at) / radius = stretch u + shift, the weight is 1 + 3 d^6 -+ (3 d^3 + d^9).
        stretch, shift = extent / radius, (median - at) / radius
        shifts, left, right = spare[0], spare[1], spare[2]
        shifts[0] = 1.0
        for k in range(1, 10):
            shifts[k] = shifts[k - 1] * shift
        a, b = sums[slot[cuts[fit, 0]]], sums[slot[cuts[fit, 1]]]
        c, d = sums[slot[cuts[fit, 2]]], sums[slot[cuts[fit, 3]]]
        for k in range(2 * _POWERS):
            left[k], right[k] = b[k] - a[k], d[k] - c[k]
        s0, s1, s2 = c[0] - b[0], c[1] - b[1], c[2] - b[2]
        y0, y1 = c[_POWERS] - b[_POWERS], c[_POWERS + 1] - b[_POWERS + 1]
        stretched = 1.0
        for k in range(10):
            odd = _BINOMIAL[0, k] * 3 * shifts[_REST[0, k]] + _BINOMIAL[2, k] * shifts[_REST[2, k]]
            even = _BINOMIAL[1, k] * 3 * shifts[_REST[1, k]] + (k == 0)
            before, after = (even + odd) * stretched, (even - odd) * stretched
            stretched *= stretch
            s0 += before * left[k] + after * right[k]
            s1 += before * left[k + 1] + after * right[k + 1]
            s2 += before * left[k + 2] + after * right[k + 2]
            y0 += before * left[_POWERS + k] + after * right[_POWERS + k]
            y1 += before * left[_POWERS + k + 1] + after * right[_POWERS + k + 1]
        centre, level = s1 / s0, y0 / s0
        variance = s2 / s0 - centre * centre
        if variance > NO_SLOPE * NO_SLOPE:
            level += (y1 / s0 - centre * level) / variance * ((at - median) / extent - centre)
        fits[fit, 2] = level
