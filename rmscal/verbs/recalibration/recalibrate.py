"""`recalibrate`: which repair of a model's probabilities the arguments ask for."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief, choice, flag, number
from rmscal.models.fits.fit import Fit
from rmscal.models.from_statsmodels import is_statsmodels
from rmscal.models.procedures.procedure import Procedure
from rmscal.numerics.arrays import logit
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.resampling.held_out import HeldOut
from rmscal.verbs.external.forecasts import is_forecast
from rmscal.verbs.external.observations import Observations, observe
from rmscal.verbs.external.quantile_calibration import Verified
from rmscal.verbs.internal.options import Options
from rmscal.verbs.internal.study import Study
from rmscal.verbs.recalibration import update_model
from rmscal.verbs.recalibration.quantiles import recalibrate_quantiles
from rmscal.verbs.recalibration.risk_maps import Line
from rmscal.verbs.recalibration.risks import Recalibration, recalibrate_risks
from rmscal.verbs.seeds import Seed

METHODS = ("logistic", "intercept", "isotonic", "prevalence", "shrink")
_LOGISTIC_ONLY = (
    "This holds for a logistic model, or after sampling on the outcome a model that was calibrated. "
    "It does not undo the class weights of trees or boosting: use recalibrate(procedure) for those."
)
_OPTIONS = {
    "predictions": ("y", "scores", "weights", "cluster", "event", "B", "seed"),
    "a procedure": ("cluster", "B", "seed", "n_jobs"),
    "a model": ("data", "weights", "cluster", "B", "seed"),
    "forecasts": ("y", "data", "B", "seed"),
    'method="shrink"': ("cluster", "B", "seed", "n_jobs"),
    'method="prevalence"': ("prevalence",),
}


def recalibrate(
    p: Any = None,
    y: Any = None,
    *,
    method: str | None = None,
    data: Any = None,
    prevalence: tuple[float, float] | None = None,
    scores: bool = False,
    weights: Any = None,
    cluster: Any = None,
    event: object = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Correct predictions that are miscalibrated.

    | Call | Returns |
    |---|---|
    | `recalibrate(p, y)` | a `Recalibration` of risks |
    | `recalibrate(procedure)` | the same, fitted to out-of-fold predictions |
    | `recalibrate(prevalence=(0.5, 0.1))` | the same, from the two event rates alone |
    | `recalibrate(fit, data=new)` | a model, updated to the new data |
    | `recalibrate(fit, method="shrink")` | a model, shrunk by the bootstrap slope |
    | `recalibrate(fit, prevalence=(0.5, 0.1))` | a model with a shifted intercept |
    | `recalibrate(forecast, y)` | a `QuantileRecalibration` |

    Args:
        method: "logistic" (Platt scaling, on logits; the default), "intercept", "isotonic",
            "prevalence" or "shrink".
        prevalence: The event rate that the model was trained at, after any class weights or
            resampling, and the rate where it will be used. It suits logistic models, not trees.
        scores: `p` holds raw scores, such as an SVM's, and not probabilities.
        weights: Sampling weights.
        cluster: Rows with the same label stay in one fold.
        B: The folds (10) of the before-and-after comparison; for "shrink", resamples (200).

    Examples:
        >>> recalibrate(prevalence=(0.5, 0.1)).predict([0.5, 0.9]).round(3).tolist()
        [0.1, 0.5]
    """
    given = {name for name, value in locals().items() if value is not None and value is not False}
    method = method and choice("method", method, METHODS)
    kind = _kind(p, y, "prevalence" if prevalence is not None and not method else method)
    for unused in sorted(given - {"p", "method", *_OPTIONS[kind]}):
        raise RmscalError(f"{unused} does not apply when recalibrating with {kind}.")
    if kind == 'method="prevalence"':
        return _for_prevalence(p, prevalence)
    if kind == 'method="shrink"':
        return update_model.shrink(p, B, seed, cluster, n_jobs)
    origin, stream = Seed.open(seed)
    if kind == "a procedure":
        return _for_procedure(
            p,
            method or "logistic",
            Options(B, "crossvalidation", stream, cluster=cluster, repeats=1, n_jobs=n_jobs),
            origin,
            stream,
        )
    with single_threaded_blas(), np.errstate(all="ignore"):
        if kind == "forecasts":
            choice("For forecasts, method", method or "isotonic", ("isotonic",))
            return recalibrate_quantiles(Verified.of(p, y, data), B, origin, stream)
        if kind == "a model":
            if data is None:
                raise RmscalError(
                    "A model is calibrated to its own rows already. Update it with new ones as "
                    'data=, or correct its overfitting with method="shrink".'
                )
            method = choice("To update a model, method", method or "logistic", METHODS[:2])
            return update_model.update(p, data, method, weights, cluster, B, origin, stream)
        if flag("scores", scores) and method == "intercept":
            raise RmscalError('Raw scores have no scale to keep: use method="logistic".')
        seen = observe(p, y, event, weights=weights, cluster=cluster, scores=scores)
        result = recalibrate_risks(seen, method or "logistic", scores, B, origin, stream)
    if (
        event is None
        and not scores
        and result.comparison["before"].overall.loc["AUC", "upper"] < 0.5
    ):
        raise RmscalError(
            f"The predictions run against {seen.event}, so they may be the risk of the other value. "
            "Say which with event=."
        )
    return result


def _kind(p: Any, y: Any, method: str | None) -> str:
    if is_statsmodels(p) or hasattr(p, "fit") and not is_forecast(p):  # noqa: RUF021
        raise RmscalError(
            f"recalibrate cannot take a {type(p).__name__}. Pass its predictions for new rows with "
            "their outcomes, or wrap it in procedure()."
        )
    if method == "shrink" and not isinstance(p, Fit):
        raise RmscalError(f'method="shrink" needs a fit from lrm or ols, not a {type(p).__name__}.')
    if method in ("prevalence", "shrink"):
        return f'method="{method}"'
    if isinstance(p, Fit):
        return "forecasts" if y is not None and not p.outcome.levels else "a model"
    if isinstance(p, Procedure):
        return "a procedure"
    if p is None or y is None:
        raise RmscalError("recalibrate needs predictions and outcomes, a fit, or prevalence=.")
    return "forecasts" if is_forecast(p) and np.shape(p)[1:] != (1,) else "predictions"


def _for_prevalence(model: Any, prevalence: Any) -> Any:
    rates = (
        [number("prevalence", rate, 0, 1) for rate in prevalence]
        if np.ndim(prevalence) == 1
        else []
    )
    if len(rates) != 2 or 0 in rates or 1 in rates:
        raise RmscalError(
            "prevalence must be two event rates between 0 and 1: in training, and in use, such as "
            f"(0.5, 0.1), not {brief(prevalence)}."
        )
    shift = float(np.diff(logit(np.array(rates)))[0])
    note = "The intercept is shifted from an event rate of {:g} to one of {:g}.".format(*rates)
    if isinstance(model, Procedure):
        raise RmscalError(
            "A change of prevalence holds for logistic models only. Use recalibrate(procedure), "
            "which fits the correction to out-of-fold predictions."
        )
    if model is not None and not isinstance(model, Fit):
        raise RmscalError(
            "Use recalibrate(prevalence=...).predict(p): the correction needs no data."
        )
    if model is None:
        return Recalibration({}, (note, _LOGISTIC_ONLY), None, "prevalence", Line(shift, 1.0))
    if len(model.outcome.levels) != 2:
        raise RmscalError("A change of prevalence needs a model of a binary outcome.")
    return update_model.rescaled(model, model.intercepts + shift, 1.0, (note,))


def _for_procedure(
    procedure: Procedure, method: str, options: Options, origin: Seed, stream: RRandom
) -> Recalibration:
    with Study.open(procedure, options, "recalibrate") as study:
        study.require_event("recalibrate")
        held_out = HeldOut()
        account = study.resample([], held_out)[0]
    rows, cluster = np.concatenate(held_out.rows), study.levels("cluster")
    note = f"The predictions are out of fold, from {account.description}."
    seen = Observations(
        np.concatenate(held_out.predictions),
        procedure.rows.y[rows],
        procedure.outcome,
        np.ones(len(rows), bool),
        pd.Index(rows),
        cluster=None if cluster is None else cluster[rows].astype(float),
        dropped=(note, *account.notes, *account.failures.notes()),
    )
    with single_threaded_blas(), np.errstate(all="ignore"):
        return recalibrate_risks(seen, method, False, options.B, origin, stream)
