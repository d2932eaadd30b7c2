"""Tell columns that are collinear from those that only nearly are, and make the latter fit.

The powers of a calendar year, or a spline of a very skewed variable, differ only in their last
digits. Newton's method squares that closeness, so such columns are fitted in an orthogonal basis.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy.linalg import solve_triangular

from rmscal.errors import RmscalError, listing
from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints

# Shares of a column's variance that the columns before it miss.
_POORLY_SEPARATED, _COLLINEAR = 1e-8, 1e-10
_MOST_CANCELLATION = 1e11  # leaves five of a double's digits


def orthogonalising(
    x: Floats, sizes: Floats, terms: Iterable[Ints], measured: Bools
) -> Floats | None:
    """An upper triangular matrix that takes x, once centred, to sound columns; None if it has them.

    It mixes columns within a term if that is enough, so that a term can still be dropped.

    Args:
        sizes: How far each column lay from 0 before it was centred, which sets its rounding error.
        measured: The columns that are data as given. Their own rounding may be all that tells
            them apart, so among themselves they must differ by more.
    """
    if not 1 < x.shape[1] < len(x):
        return None
    covariance = _covariance(x)
    if _dependent(covariance, _POORLY_SEPARATED) is None:
        return None
    mixing = np.eye(x.shape[1])
    for term in terms:
        block = np.ix_(term, term)
        poor = _dependent(covariance[block], _POORLY_SEPARATED) is not None
        if poor and (own := _by_qr(x[:, term], sizes[term])) is not None:
            mixing[block] = own
    across = _dependent(_covariance((x - x.mean(axis=0)) @ mixing), _COLLINEAR) is not None
    distinct = _dependent(covariance[np.ix_(measured, measured)], _COLLINEAR) is None
    if across and distinct and (whole := _by_qr(x, sizes)) is not None:
        return whole
    return None if np.array_equal(mixing, np.eye(len(mixing))) else mixing


def mix(x: Floats, mixing: Floats) -> Floats:
    """x @ mixing, a column at a time, so that equal rows stay equal to the last bit."""
    mixed = np.zeros(x.shape, order="F")
    for source, target in zip(*np.nonzero(mixing), strict=True):
        mixed[:, target] += mixing[source, target] * x[:, source]
    return mixed


def check_rank(x: Floats, names: tuple[str, ...]) -> None:
    if constant := [names[j] for j in np.flatnonzero(np.ptp(x, axis=0) == 0)]:
        raise RmscalError(f"{listing(constant)}: constant in the rows used. Leave it out.")
    gram = np.atleast_2d(np.corrcoef(x.T)) if names else np.eye(1)
    if (last := _dependent(gram, _COLLINEAR)) is not None:
        recipe = np.abs(np.linalg.solve(gram[:last, :last], gram[:last, last]))
        others = [names[j] for j in np.flatnonzero(recipe > 1e-5 * recipe.max())]
        raise RmscalError(
            f"The design is collinear: {names[last]!r} is a linear combination of "
            f"{listing(others)} and the intercept. Leave one of them out, or, for high powers of a "
            "variable that lies far from 0, centre it."
        )


def _covariance(x: Floats) -> Floats:
    mean = x.mean(axis=0)
    return np.asarray(x.T @ x / len(x) - np.outer(mean, mean))


def _dependent(covariance: Floats, tolerance: float) -> int | None:
    column = int(cholesky.factorise(covariance[None].copy(), tolerance)[0])
    return None if column == cholesky.REGULAR else column


def _by_qr(x: Floats, sizes: Floats) -> Floats | None:
    """None if what tells the columns apart is lost in rounding."""
    triangle = np.asarray(np.linalg.qr(x - x.mean(axis=0), mode="r")) / np.sqrt(len(x))
    if not np.diag(triangle).all():
        return None
    mixing = solve_triangular(triangle, np.eye(len(triangle)))
    return mixing if (sizes @ np.abs(mixing)).max() < _MOST_CANCELLATION else None
