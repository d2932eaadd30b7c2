"""Whatever the user calls a fit, as a model that the engine can refit."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rmscal.errors import RmscalError, brief
from rmscal.models.fits.fit import Fit
from rmscal.models.from_statsmodels import from_statsmodels, is_statsmodels
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.cox.refitting import cox_model
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.regression import Regression
from rmscal.resampling.model import Model

_Adapter = tuple[Callable[[Any], bool], Callable[[Any, str], Model]]

ADAPTERS: list[_Adapter] = [
    (
        lambda fit: isinstance(fit, CoxFit),
        lambda fit, purpose: cox_model(fit.regression(purpose), purpose),
    ),
    (
        lambda fit: isinstance(fit, Fit),
        lambda fit, purpose: RegressionModel(fit.regression(purpose)),
    ),
    (is_statsmodels, lambda fit, _: RegressionModel(from_statsmodels(fit))),
    (lambda fit: isinstance(fit, Model), lambda fit, _: fit),
]
"""Whether a user's object is of a kind, and how it becomes a model for some purpose."""


def as_model(fit: Any, purpose: str) -> Model:
    for applies, adapt in ADAPTERS:
        if applies(fit):
            with single_threaded_blas():
                return adapt(fit, purpose)
    raise _unknown(fit, purpose)


def as_regression(fit: Any, purpose: str) -> Regression:
    if not isinstance(model := as_model(fit, purpose), RegressionModel):
        raise _unknown(fit, purpose)
    return model.regression


def with_likelihood(fit: Any, verb: str) -> Regression:
    """A fit whose log likelihood can be compared with another's."""
    if not isinstance(fit, Fit):
        raise RmscalError(f"{verb} needs a fit from lrm, ols or cph, not a {type(fit).__name__}.")
    regression = fit.regression(verb)
    if regression.rows.sampling_weight is not None:
        raise RmscalError(f"{verb} needs a true likelihood, which sampling weights do not give.")
    if regression.origin.cluster is not None:
        raise RmscalError(
            f"{verb} needs independent rows, and this fit has clusters. Its .anova() gives "
            "cluster-robust tests, and validate() compares models or penalties by whole clusters."
        )
    return regression


def _unknown(fit: Any, purpose: str) -> RmscalError:
    hint = " Wrap an estimator as procedure(estimator, X, y)." if hasattr(fit, "fit") else ""
    return RmscalError(
        f"{purpose} needs a fit from lrm, ols, cph or statsmodels, not {brief(type(fit).__name__)}.{hint}"
    )
