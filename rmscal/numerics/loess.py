"""R's default loess in one variable: span 0.75, local quadratics, an interpolated surface.

Quadratics are fitted at a few dozen vertices, and cubics join their heights and slopes (Cleveland
and Grosse 1991). Heights and slopes are linear in y, so the curve's variance is that of a few
dozen weighted sums, and takes linear time.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats

_MARGIN = 0.005
_BLOCK = 4096


@dataclass(frozen=True)
class Loess:
    """The smoother for given rising `x`. Its coefficients are each vertex's height and slope."""

    x: Floats
    weight: Floats
    vertices: Floats
    radii: Floats
    centres: Floats
    quadratics: Floats  # (vertices, 2, 3): a point's say in height and slope, per unit of weight

    @classmethod
    def over(
        cls, x: Floats, weight: Floats, span: float = 0.75, degree: int = 2, cell: float = 0.2
    ) -> Loess:
        """The options are R's: `cell` times the span is the most points between two vertices."""
        vertices = _vertices(x, math.floor(len(x) * (span * cell)))
        window = max(math.floor(len(x) * span + 1e-5), 1)
        fits = (_local(x, weight, at, window, degree) for at in vertices)
        radii, centres, quadratics = zip(*fits, strict=True)
        return cls(x, weight, vertices, np.array(radii), np.array(centres), np.array(quadratics))

    def operator(self) -> Iterator[tuple[slice, Floats]]:
        """The (coefficients, points) matrix that turns y into coefficients, a block at a time."""
        for start in range(0, len(self.x), _BLOCK):
            rows = slice(start, start + _BLOCK)
            distance = (self.x[rows] - self.vertices[:, None]) / self.radii[:, None]
            weight = tricube(distance) * self.weight[rows]
            distance -= self.centres[:, None]
            powers = np.stack([weight, weight * distance, weight * distance * distance], axis=1)
            yield rows, (self.quadratics @ powers).reshape(2 * len(self.vertices), -1)

    def coefficients(self, y: Floats) -> Floats:
        return np.sum([block @ y[rows] for rows, block in self.operator()], axis=0)

    def basis(self, at: Floats) -> csr_array:
        """The (points, coefficients) matrix of cubic Hermite interpolation."""
        cell = np.clip(self.vertices.searchsorted(at) - 1, 0, len(self.vertices) - 2)
        width = np.diff(self.vertices)[cell]
        u = (at - self.vertices[cell]) / width
        parts = [
            (1 - u) ** 2 * (1 + 2 * u),
            u * (1 - u) ** 2 * width,
            u * u * (3 - 2 * u),
            u * u * (u - 1) * width,
        ]
        places = (2 * cell[:, None] + np.arange(4)).ravel()
        return csr_array(
            (np.column_stack(parts).ravel(), places, 4 * np.arange(len(at) + 1)),
            shape=(len(at), 2 * len(self.vertices)),
        )


def _vertices(x: Floats, most: int) -> Floats:
    """Halve the data until no cell holds too many points. A cut moves to the nearest gap."""
    margin = _MARGIN * max(x[-1] - x[0], 1e-10 * max(abs(x[0]), abs(x[-1])) + 1e-30)
    vertices = [x[0] - margin, x[-1] + margin]
    cells = [(0, len(x) - 1, *vertices)]
    while cells:
        first, last, left, right = cells.pop()
        if last - first < max(most, 1):
            continue
        middle = (first + last) // 2
        ahead = int(x.searchsorted(x[middle], "right")) - 1 - middle
        behind = middle - int(x.searchsorted(x[middle])) + 1
        if ahead <= behind and middle + ahead < last:
            middle += ahead
        elif behind < ahead and middle - behind >= first and middle + behind < last:
            middle -= behind
        if x[middle] in (left, right):
            continue
        cut = x[middle]
        vertices.append(cut)
        cells += [(first, middle, left, cut), (middle + 1, last, cut, right)]
    return np.unique(vertices)


def _local(
    x: Floats, weight: Floats, at: float, span: int, degree: int
) -> tuple[float, float, Floats]:
    """One local fit, through polynomials that are orthogonal under its weights."""
    first = bisect_left(range(len(x) - span), True, key=lambda i: at - x[i] <= x[i + span] - at)
    near = slice(first, first + span)
    radius = max(at - x[first], x[first + span - 1] - at)
    with np.errstate(all="ignore"):
        t = (x[near] - at) / radius
        w = tricube(t) * weight[near]
        inside = t[w > 0]
        if np.count_nonzero(inside[1:] > inside[:-1]) < degree:
            raise RmscalError(
                f"loess cannot fit: it needs {degree + 1} distinct predictions per window, and around "
                f"{max(at, x[0]):.3g} there are fewer ({len(np.unique(x)):,} distinct in all, among "
                f'{len(x):,} rows). Use smoother="lowess" or smoother="bins".'
            )
    total = w.sum()
    centre = w @ t / total
    t -= centre
    square = t * t
    spread = w @ square
    skew, variance = (w * square) @ t / spread, spread / total
    square -= skew * t + variance
    polynomials = np.array([[1, 0, 0], [0, 1, 0], [-variance, -skew, 1]])
    at_vertex = np.array([[1, -centre, centre**2], [0, 1 / radius, -2 * centre / radius]])
    norms = np.array([total, spread, (w * square) @ square if degree == 2 else np.inf])
    return radius, centre, at_vertex @ polynomials.T / norms @ polynomials


def tricube(distance: Floats) -> Floats:
    gap = np.abs(distance)
    gap *= distance * distance
    np.subtract(1.0, gap, out=gap)
    np.maximum(gap, 0.0, out=gap)
    return gap * gap * gap
