"""Cholesky factors of a stack of matrices, where one singular matrix must not stop the rest."""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats, Ints, kernel

REGULAR = -1
RANK_TOLERANCE = 1e-12  # the share of a column's sum of squares that the columns before it miss


def factorise(matrices: Floats, tolerance: float = RANK_TOLERANCE) -> Ints:
    """Overwrite each lower triangle with its factor.

    Returns, per matrix, the first column that depends on those before it, or `REGULAR`.
    """
    dependent = np.full(len(matrices), REGULAR)
    _factorise(matrices, tolerance, dependent)
    return dependent


def solve(factors: Floats, vectors: Floats) -> Floats:
    """Solve each system. One factor alone serves all the vectors."""
    solutions = vectors.copy()
    _solve(factors, solutions)
    return solutions


@kernel(reorder_sums=True)
def _factorise(matrices: Floats, tolerance: float, dependent: Ints) -> None:
    for member in range(len(matrices)):
        a = matrices[member]
        for j in range(len(a)):
            pivot = a[j, j]
            for k in range(j):
                pivot -= a[j, k] * a[j, k]
            if not pivot > tolerance * a[j, j]:
                dependent[member] = j
                break
            a[j, j] = pivot**0.5
            reciprocal = 1 / a[j, j]
            for i in range(np.uint64(j + 1), np.uint64(len(a))):  # unsigned: no wrap-around test
                inner = 0.0
                for k in range(j):
                    inner += a[i, k] * a[j, k]
                a[i, j] = (a[i, j] - inner) * reciprocal


@kernel(reorder_sums=True)
def _solve(factors: Floats, vectors: Floats) -> None:
    for member in range(len(vectors)):
        a, v = factors[member % len(factors)], vectors[member]
        for i in range(len(v)):
            inner = 0.0
            for k in range(i):
                inner += a[i, k] * v[k]
            v[i] = (v[i] - inner) / a[i, i]
        for i in range(len(v) - 1, -1, -1):
            v[i] = solved = v[i] / a[i, i]
            for k in range(i):
                v[k] -= a[i, k] * solved
