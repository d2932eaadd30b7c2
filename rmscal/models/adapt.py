"""Whatever the user calls a fit, as a model that the engine can refit."""

from __future__ import annotations

from typing import Any

from rmscal.errors import RmscalError, brief
from rmscal.models.fits.fit import Fit
from rmscal.models.from_statsmodels import from_statsmodels, is_statsmodels
from rmscal.regression.regression import Regression


def as_regression(fit: Any, purpose: str) -> Regression:
    if isinstance(fit, Fit):
        return fit.regression(purpose)
    if is_statsmodels(fit):
        return from_statsmodels(fit)
    hint = " Wrap an estimator as procedure(estimator, X, y)." * hasattr(fit, "fit")
    raise RmscalError(
        f"{purpose} needs a fit from lrm, ols or statsmodels, not {brief(type(fit).__name__)}.{hint}"
    )


def with_likelihood(fit: Any, verb: str) -> Regression:
    """A fit whose log likelihood can be compared with another's."""
    if not isinstance(fit, Fit):
        raise RmscalError(f"{verb} needs a fit from lrm or ols, not a {type(fit).__name__}.")
    regression = fit.regression(verb)
    if regression.rows.sampling_weight is not None:
        raise RmscalError(f"{verb} needs a true likelihood, which sampling weights do not give.")
    if regression.origin.cluster is not None:
        raise RmscalError(
            f"{verb} needs independent rows, and this fit has clusters. Its .anova() gives "
            "cluster-robust tests, and validate() compares models or penalties by whole clusters."
        )
    return regression
