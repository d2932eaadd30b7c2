"""rms's quadratic penalty: unit-free for numbers, and free of the reference level for factors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rmscal.errors import RmscalError, number, suggestion
from rmscal.formula.design import Design
from rmscal.numerics.arrays import Floats
from rmscal.regression.regression import Regression

KINDS = ("simple", "nonlinear", "interaction", "nonlinear_interaction")


def penalty_factors(penalty: Any) -> dict[str, float]:
    """One factor per kind of term. A kind left out takes that of the kind before it."""
    given = by_kind(penalty)
    factors, inherited = {}, 0.0
    for kind in KINDS:
        factors[kind] = inherited = number(f"penalty ({kind})", given.get(kind, inherited), 0, 1e15)
    return factors


def by_kind(penalty: Any) -> dict[str, Any]:
    if not isinstance(penalty, Mapping):
        return {"simple": penalty}
    given = {str(kind).replace(".", "_"): value for kind, value in penalty.items()}
    for kind in given.keys() - set(KINDS):
        raise RmscalError(f"penalty has no kind of term {kind!r}. {suggestion(kind, KINDS)}")
    return given


def penalty_matrix(design: Design, regression: Regression, factors: Mapping[str, float]) -> Floats:
    """For the slopes, in their own units."""
    width = len(design.columns)
    if not any(factors.values()):
        return np.zeros((width, width))
    weight, x = regression.rows.weight, regression.unmixed().slope_columns
    variances = [np.cov(column, aweights=weight, ddof=0) for column in x.T]
    n = weight.sum()
    matrix = np.diag(np.array(variances) * regression.scaling.spread**2 * n / (n - 1))
    for position, term in enumerate(design.terms):
        if [design.predictors[member].coding for member in term.members] == ["catg"]:
            places = [j for j, column in enumerate(design.columns) if column.term == position]
            matrix[np.ix_(places, places)] = np.eye(len(places)) - 1 / (len(places) + 1)
    kinds = [2 * (len(column.members) > 1) + bool(column.nonlinear) for column in design.columns]
    roots = np.sqrt([factors[KINDS[kind]] for kind in kinds])
    return np.asarray(matrix * np.outer(roots, roots))
