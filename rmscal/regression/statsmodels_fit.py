"""statsmodels fits the user's unpenalised binary and linear models."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from rmscal.numerics.arrays import Floats
from rmscal.regression.regression import Regression


def fit_scaled(regression: Regression) -> Regression:
    """Take a fit from R's stopping point to the maximum, on the well-conditioned scaled columns."""
    likelihood = regression.likelihood()
    weight = None if (regression.rows.weight == 1).all() else regression.rows.weight
    x, y, offset = regression.columns.values, likelihood.y[0], regression.offset
    if regression.is_linear:
        triangle = _triangle(x, y if offset is None else y - offset, regression.rows.weight)
        model = _model(True, triangle[:, -1], triangle[:, :-1], None, None)
        return replace(regression, parameters=model.fit(method="qr").params)
    model = _model(False, y, x, offset, weight)
    result = _newton(model, regression.parameters, steps=10)
    return replace(regression, parameters=np.asarray(result.params))


def own_results(regression: Regression, x: Any, y: Any, offset: Floats | None) -> Any:
    """The statsmodels result in the user's units, with a row for each subject."""
    rows = regression.rows
    weight = None
    if rows.sampling_weight is not None:
        weight = rows.sampling_weight[rows.of_subject]
    model = _model(regression.is_linear, y, x, offset, weight)
    robust: dict[str, Any] = {} if weight is None else {"cov_type": "HC0"}
    if regression.origin.cluster is not None:
        groups = rows.by_subject(regression.origin.cluster)
        robust = {"cov_type": "cluster", "cov_kwds": {"groups": groups}, "use_t": True}
    if regression.is_linear:
        return model.fit(method="qr", **robust)
    start = regression.scaling.own_parameters(regression.parameters)
    return _newton(model, start, steps=0 if regression.separated else 2, **robust)


def _triangle(x: Floats, y: Floats, weight: Floats) -> Floats:
    """A few rows with the same least squares solution, by QR of blocks that stay in cache."""
    triangle, step = np.empty((0, x.shape[1] + 1)), max(1024, 8 * x.shape[1])
    for start in range(0, len(x), step):
        rows = slice(start, start + step)
        block = np.column_stack([x[rows], y[rows]]) * np.sqrt(weight[rows])[:, None]
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, block]), mode="r"))
    return triangle


def _model(linear: bool, y: Any, x: Any, offset: Floats | None, weight: Floats | None) -> Any:
    # Imported here, and only the one needed: each takes a noticeable part of a second.
    if linear:
        from statsmodels.regression.linear_model import OLS, WLS

        y = y if offset is None else y - offset
        return OLS(y, x, hasconst=True) if weight is None else WLS(y, x, weight, hasconst=True)
    if weight is None:
        from statsmodels.discrete.discrete_model import Logit

        return Logit(y, x, offset=offset, check_rank=False, hasconst=True)
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    return GLM(y, x, Binomial(), offset=offset, var_weights=weight, hasconst=True)


def _newton(model: Any, start: Floats, steps: int, **options: Any) -> Any:
    # Separation is diagnosed, and reported, by the caller. The callback replaces their check of it.
    quiet = {"disp": False, "warn_convergence": False, "callback": lambda _: None}
    with np.errstate(all="ignore"):
        return model.fit(start, method="newton", maxiter=steps, tol=1e-6, **quiet, **options)
