"""The three products that Newton's method needs of a design, for a batch of fits at once."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, kernel, owned

_MOST_PAIR_PRODUCTS = 1 << 22
_PLACES = np.array([[0, 1], [1, 2]])


class Columns(Protocol):
    """A design. `rows` is the block of rows being worked on."""

    def combine(self, coefficients: Floats, rows: slice) -> Floats:
        """X b, as a new (fits, rows) array."""

    def project(self, scores: Floats, rows: slice) -> Floats:
        """X' s."""

    def gram(self, weights: Floats, rows: slice, members: Bools) -> Floats:
        """X' W X for the chosen members of the batch; `weights` holds theirs alone."""

    def block(self, rows: slice, members: Bools) -> Floats:
        """The values themselves, as (members or 1, rows, columns)."""

    def take(self, members: Bools) -> Columns:
        """The design of part of the batch."""


class SharedColumns:
    """One design matrix for the whole batch."""

    def __init__(self, values: Floats) -> None:
        self.values = np.ascontiguousarray(values)

    def __reduce__(self) -> tuple[type, tuple[Floats]]:
        return SharedColumns, (self.values,)

    def combine(self, coefficients: Floats, rows: slice) -> Floats:
        return coefficients @ self.values[rows].T

    def project(self, scores: Floats, rows: slice) -> Floats:
        return scores @ self.values[rows]

    def gram(self, weights: Floats, rows: slice, members: Bools) -> Floats:
        n, width = self.values.shape
        if len(weights) > 3 and n * width * (width + 1) // 2 <= _MOST_PAIR_PRODUCTS:
            products, place = self._pair_products
            return (weights @ products[:, rows].T).take(place, axis=1)
        block = self.values[rows]
        grams, scaled = np.empty((len(weights), width, width)), np.empty_like(block)
        for gram, weight in zip(grams, weights, strict=True):
            if len(weights) == 1:  # a lone fit is not worth compiling for
                drawn = np.multiply(block, np.sqrt(weight)[:, None], out=scaled)
            else:
                drawn = scaled[: _scale_drawn_rows(block, weight, scaled)]
            np.matmul(drawn.T, drawn, out=gram)
        return grams

    def block(self, rows: slice, members: Bools) -> Floats:
        return self.values[None, rows]

    def take(self, members: Bools) -> SharedColumns:
        return self

    @cached_property
    def _pair_products(self) -> tuple[Floats, np.ndarray]:
        """Each pair of columns multiplied, so that all Hessians are one matrix product."""
        columns = np.ascontiguousarray(self.values.T)
        first, second = np.tril_indices(len(columns))
        products = np.empty((len(first), columns.shape[1]))
        for j, column in enumerate(columns):
            np.multiply(columns[: j + 1], column, out=products[j * (j + 1) // 2 :][: j + 1])
        place = np.empty((len(columns), len(columns)), np.intp)
        place[first, second] = place[second, first] = np.arange(len(first))
        return products, place


class OwnColumn:
    """One covariate that differs from fit to fit, after a constant if `intercept`."""

    def __init__(self, values: Floats, intercept: bool) -> None:
        self.values, self.intercept = owned(values), intercept

    def combine(self, coefficients: Floats, rows: slice) -> Floats:
        combined = self.values[:, rows] * coefficients[:, -1:]
        if self.intercept:
            combined += coefficients[:, :1]
        return combined

    def project(self, scores: Floats, rows: slice) -> Floats:
        return self._moments(scores, rows, np.ones(len(scores), bool))[:, 1 - self.intercept : 2]

    def gram(self, weights: Floats, rows: slice, members: Bools) -> Floats:
        return self._moments(weights, rows, members)[
            :, _PLACES if self.intercept else _PLACES[1:, 1:]
        ]

    def _moments(self, weights: Floats, rows: slice, members: Bools) -> Floats:
        moments = np.empty((len(weights), 3))
        _sum_moments(weights, self.values, rows.start, members, moments)
        return moments

    def block(self, rows: slice, members: Bools) -> Floats:
        return pick(self.values[:, rows], members)[:, :, None]

    def take(self, members: Bools) -> OwnColumn:
        return OwnColumn(self.values[members], self.intercept)


def pick(batch: Floats, members: Bools) -> Floats:
    """The chosen rows, uncopied where all are chosen or one row stands for all."""
    return batch if len(batch) == 1 or members.all() else batch[members]


@kernel()
def _scale_drawn_rows(x: Floats, weight: Floats, scaled: Floats) -> int:
    """Rows times the root of their weight, skipping the third that a bootstrap leaves out."""
    drawn = 0
    for i in range(len(x)):
        if weight[i] != 0:
            root = weight[i] ** 0.5
            for j in range(x.shape[1]):
                scaled[drawn, j] = root * x[i, j]
            drawn += 1
    return drawn


@kernel(reorder_sums=True)
def _sum_moments(weights: Floats, x: Floats, first: int, members: Bools, moments: Floats) -> None:
    """The sums of w, w x and w x x; `weights` has a row for each chosen member of x."""
    filled = 0
    for member in range(len(members)):
        if members[member]:
            w, values = weights[filled], x[member, first:]
            total = once = twice = 0.0
            for i in range(len(w)):
                total += w[i]
                once += w[i] * values[i]
                twice += w[i] * values[i] * values[i]
            moments[filled, 0], moments[filled, 1], moments[filled, 2] = total, once, twice
            filled += 1
