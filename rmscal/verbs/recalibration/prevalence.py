"""A shift of the intercept from one event rate to another, which needs no data."""

from __future__ import annotations

from typing import Any

import numpy as np

from rmscal.errors import RmscalError, brief, number
from rmscal.models.fits.fit import Fit
from rmscal.numerics.arrays import logit
from rmscal.resampling.model import Model
from rmscal.verbs.recalibration.risk_maps import Line
from rmscal.verbs.recalibration.risks import Recalibration
from rmscal.verbs.recalibration.update_model import UpdatedFit, rescaled

_LOGISTIC_ONLY = (
    "This holds for a logistic model, or after sampling on the outcome a model that was calibrated. "
    "It does not undo the class weights of trees or boosting: use recalibrate(procedure) for those."
)


def of_risks(p: Any, prevalence: Any = None) -> Recalibration:
    shift, note = _shift(prevalence)
    if isinstance(p, Model):
        raise RmscalError(
            "A change of prevalence holds for logistic models only. Use recalibrate(procedure), "
            "which fits the correction to out-of-fold predictions."
        )
    if p is not None:
        raise RmscalError(
            "Use recalibrate(prevalence=...).predict(p): the correction needs no data."
        )
    return Recalibration({}, (note, _LOGISTIC_ONLY), None, "prevalence", Line(shift, 1.0))


def of_model(fit: Fit, prevalence: Any = None) -> UpdatedFit:
    shift, note = _shift(prevalence)
    if not fit.outcome.is_one_event:
        raise RmscalError("A change of prevalence needs a model of a binary outcome.")
    return rescaled(fit, fit.intercepts + shift, 1.0, (note,))


def _shift(prevalence: Any) -> tuple[float, str]:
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
    note = "The intercept is shifted from an event rate of {:g} to one of {:g}.".format(*rates)
    return float(np.diff(logit(np.array(rates)))[0]), note
