"""`recalibrate`: which repair of a model's probabilities the arguments ask for."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Protocol, TypedDict, Unpack, overload

import numpy as np

from rmscal.errors import RmscalError, choice
from rmscal.models.fits.fit import Fit
from rmscal.models.from_statsmodels import is_statsmodels
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.model import Model
from rmscal.signatures import Option, changed, spelt_out
from rmscal.verbs.external.forecasts import is_forecast
from rmscal.verbs.recalibration import prevalence, quantiles, risks, update_cox, update_model
from rmscal.verbs.recalibration.quantiles import QuantileRecalibration
from rmscal.verbs.recalibration.risks import Recalibration
from rmscal.verbs.recalibration.update_model import UpdatedFit

METHODS = ("logistic", "intercept", "isotonic", "prevalence", "shrink")


# fmt: off
class RecalibrationOptions(TypedDict, total=False):
    method: Annotated[str | None, Option(None, """
        "logistic" (Platt scaling, on logits; the default), "intercept", "isotonic", "prevalence" or
        "shrink". For a censored outcome the first two work on log(-log(1 - risk)).""")]
    u: Annotated[float | None, Option(None, "For a censored outcome, the horizon of the risks.")]
    data: Annotated[Any, Option(None, "New rows, for a model to predict.")]
    prevalence: Annotated[tuple[float, float] | None, Option(None, """
        The event rate that the model was trained at, after any class weights or resampling, and the
        rate where it will be used. It suits logistic models, not trees.""")]
    scores: Annotated[bool, Option(False, """
        `p` holds raw scores, such as an SVM's, and not probabilities.""")]
    weights: Annotated[Any, Option(None, "Sampling weights.")]
    cluster: Annotated[Any, Option(None, "Rows with the same label stay in one fold.")]
    event: Annotated[object, Option(None, "The value of `y` that `p` predicts, as in `assess`.")]
    B: Annotated[int | None, Option(None, """
        The folds (10) of the before-and-after comparison; for "shrink", resamples (200).""")]
    seed: Annotated[int | RRandom | None, Option(None, "For those folds or resamples.")]
    n_jobs: Annotated[int | None, Option(None, "Workers, for refits.")]
# fmt: on


class _Distribution(Protocol):
    def cdf(self, *args: Any) -> Any: ...


@overload
def recalibrate(p: Fit, y: None = None, **options: Unpack[RecalibrationOptions]) -> UpdatedFit: ...
@overload
def recalibrate(
    p: _Distribution | Mapping[Any, Any] | Fit, y: Any, **options: Unpack[RecalibrationOptions]
) -> QuantileRecalibration: ...
@overload
def recalibrate(
    p: Any = None, y: Any = None, **options: Unpack[RecalibrationOptions]
) -> Recalibration: ...


@spelt_out(RecalibrationOptions)
def recalibrate(
    p: Any = None, y: Any = None, **options: Unpack[RecalibrationOptions]
) -> Recalibration | QuantileRecalibration | UpdatedFit:
    """Correct predictions that are miscalibrated.

    | Call | Returns |
    |---|---|
    | `recalibrate(p, y)` | a `Recalibration` of risks |
    | `recalibrate(p, Surv(time, status), u=5)` | the same, of risks by a horizon |
    | `recalibrate(procedure)` | the same, fitted to out-of-fold predictions |
    | `recalibrate(prevalence=(0.5, 0.1))` | the same, from the two event rates alone |
    | `recalibrate(fit, data=new)` | an `UpdatedFit`, with a new intercept and overall slope |
    | `recalibrate(cox, data=new, u=5)` | the same, with a new baseline at `u` and overall slope |
    | `recalibrate(fit, method="shrink")` | the same, shrunk by the bootstrap slope |
    | `recalibrate(fit, prevalence=(0.5, 0.1))` | the same, with a shifted intercept |
    | `recalibrate(forecast, y)` | a `QuantileRecalibration` |

    Args:
        p: Predicted probabilities, a procedure, a fit, or a forecast as `quantile_calibration`
            takes it.
        y: With predictions or a forecast, the outcomes.

    Returns:
        The correction, with `.predict` and `.save`. Where it was fitted to data, it also has a
        cross-fitted comparison of before and after.

    Examples:
        >>> recalibrate(prevalence=(0.5, 0.1)).predict([0.5, 0.9]).round(3).tolist()
        [0.1, 0.5]

    References:
        Steyerberg et al. (2004). Validation and updating of predictive logistic regression models.
        Stat Med 23, 2567-2586.

        Kuleshov, Fenner and Ermon (2018). Accurate uncertainties for deep learning using
        calibrated regression. ICML, PMLR 80, 2796-2804.
    """
    given = {name: dict(options)[name] for name in changed(RecalibrationOptions, options)}
    given |= {} if y is None else {"y": y}
    method = options["method"] and choice("method", options["method"], METHODS)
    if method in ("prevalence", "shrink"):
        del given["method"]
    elif method:
        given["method"] = method
    elif "prevalence" in given:
        method = "prevalence"
    what, operation = _operation(p, y, method)
    for unused in sorted(given.keys() - inspect.signature(operation).parameters.keys()):
        raise RmscalError(f"{unused} does not apply when recalibrating with {what}.")
    return operation(p, **given)


def _operation(p: Any, y: Any, method: str | None) -> tuple[str, Callable[..., Any]]:
    """Each takes just the options that apply to it."""
    if is_statsmodels(p) or (hasattr(p, "fit") and not is_forecast(p)):
        raise RmscalError(
            f"recalibrate cannot take a {type(p).__name__}. Pass its predictions for new rows with "
            "their outcomes, or wrap it in procedure()."
        )
    updates = update_cox if isinstance(p, CoxFit) else update_model
    if method == "shrink":
        if not isinstance(p, Fit):
            raise RmscalError(
                f'method="shrink" needs a fit from lrm, ols or cph, not a {type(p).__name__}.'
            )
        return 'method="shrink"', updates.shrink
    if method == "prevalence":
        shift: Any = prevalence.of_model if isinstance(p, Fit) else prevalence.of_risks
        return 'method="prevalence"', shift
    if isinstance(p, Fit):
        if y is None or p.outcome.is_risk:
            return "a model", updates.update
        return "forecasts", quantiles.of_forecasts
    if isinstance(p, Model):
        return "a procedure", risks.of_procedure
    if p is None or y is None:
        raise RmscalError("recalibrate needs predictions and outcomes, a fit, or prevalence=.")
    if is_forecast(p) and np.shape(p)[1:] != (1,):
        return "forecasts", quantiles.of_forecasts
    return "predictions", risks.of_predictions
