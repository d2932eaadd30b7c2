"""What the families that statsmodels can fit share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.numerics.arrays import Floats

if TYPE_CHECKING:
    from rmscal.regression.regression import Regression


def with_intercept(x: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(np.insert(x.to_numpy(), 0, 1.0, axis=1), x.index, ["Intercept", *x.columns])


def weights_and_covariance(regression: Regression) -> tuple[Floats | None, dict[str, Any]]:
    """Each subject's sampling weight, and the options of `fit` for the same kind of covariance."""
    rows, cluster = regression.rows, regression.origin.cluster
    weight = None if rows.sampling_weight is None else rows.sampling_weight[rows.of_subject]
    if cluster is not None:
        groups = rows.by_subject(cluster)
        return weight, {"cov_type": "cluster", "cov_kwds": {"groups": groups}, "use_t": True}
    return weight, {} if weight is None else {"cov_type": "HC0"}


def newton(model: Any, start: Floats, steps: int, **options: Any) -> Any:
    # Separation is diagnosed, and reported, by the caller. The callback replaces their check of it.
    quiet = {"disp": False, "warn_convergence": False, "callback": lambda _: None}
    with np.errstate(all="ignore"):
        return model.fit(start, method="newton", maxiter=steps, tol=1e-6, **quiet, **options)
