"""Learners of a censored outcome: scikit-survival's, lifelines's, and functions."""

from __future__ import annotations

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.surv import Surv, to_horizon
from rmscal.errors import RmscalError, brief
from rmscal.models.procedures.learners import Learner, is_estimator, row_count, take_rows
from rmscal.numerics.arrays import Floats, Ints
from rmscal.outcomes.outcome import Outcome

_CURVE_CELLS = 1 << 23  # rows times event times, held at once
_TIME, _EVENT, _ENTRY = "rmscal_time", "rmscal_event", "rmscal_entry"


@dataclass(frozen=True)
class SurvivalLearner(Learner):
    """It is fitted once, and can then be asked for the risk by any horizon."""

    def predictions(self, model: Any, x: Any, target: Outcome) -> Floats:
        u = to_horizon(getattr(target, "horizon", None))
        model = getattr(model, "best_estimator_", model)
        if not hasattr(model, "predict_survival_function"):
            return np.asarray(_risk_function(model)(x, u=u), float)
        if self.has_rivals:
            raise RmscalError(
                f"{type(model).__name__} knows no competing events, and one less its survival would "
                "overstate the risk. Fit cph(cause=) in a function of (X, y), or return a function "
                "of (X, u) that gives the absolute risk."
            )
        if _is_lifelines(model):
            curves = model.predict_survival_function(_as_frame(x).reset_index(drop=True), times=[u])
            return 1 - np.asarray(curves.sort_index(axis=1), float)[0]  # strata reorder the rows
        return 1 - _step_survival(model, x, u)

    @property
    def has_rivals(self) -> bool:
        return len(getattr(self.outcome, "causes", ())) > 1

    def _some_target(self, y: Floats) -> Outcome:
        return self.outcome.at(u=float(y[1].max()) / 2)

    def _train_estimator(self, x: Any, y: Floats, marks: Ints, seed: int) -> Any:
        is_late = bool((y[0] > 0).any())
        if not _is_lifelines(self.recipe):
            if is_late:
                raise RmscalError(
                    f"{type(self.recipe).__name__} cannot take delayed entry. Use lifelines's "
                    "CoxPHFitter, or cph."
                )
            return super()._train_estimator(x, y, marks, seed)
        columns = {_TIME: y[1], _EVENT: y[2] == 1} | ({_ENTRY: y[0].clip(0)} if is_late else {})
        entry = {"entry_col": _ENTRY} if is_late else {}
        return copy.deepcopy(self.recipe).fit(
            _as_frame(x).assign(**columns), _TIME, _EVENT, **entry
        )

    def _for_estimator(self, y: Floats) -> np.ndarray:
        records = np.empty(y.shape[1], [("event", bool), ("time", float)])
        records["event"], records["time"] = y[2] == 1, y[1]
        return records

    def _for_function(self, x: Any, y: Floats) -> Surv:
        return as_surv(y)


def as_surv(y: Floats) -> Surv:
    """Of coded rows, among which the event occurs."""
    return Surv(y[1], y[2], entry=y[0].clip(0), cause=1, censored=0)


def from_records(y: Any) -> Any:
    """scikit-survival's array of (event, time) as a `Surv`; any other outcome as it is."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        return Surv(y[fields[1]], y[fields[0]])
    return y


def check_survival_recipe(recipe: Any) -> None:
    inner = getattr(recipe, "estimator", None) if hasattr(recipe, "cv") else None
    last = recipe if inner is None else inner
    last = last.steps[-1][1] if hasattr(last, "steps") else last
    if is_estimator(recipe) and not (
        _is_lifelines(last) or hasattr(last, "predict_survival_function")
    ):
        raise RmscalError(
            f"{type(last).__name__} gives no survival function, so no risks of a censored outcome. "
            "Use a model that does, such as a Cox model or a survival forest."
        )


def _risk_function(model: Any) -> Any:
    function = getattr(model, "predict", model)
    if not callable(function) or "u" not in inspect.signature(function).parameters:
        raise RmscalError(
            "For a censored outcome the function must return a fit of cph, scikit-survival or "
            f"lifelines, or a function of (X, u) that gives the risk by u, not {brief(model)}."
        )
    return function


def _is_lifelines(model: Any) -> bool:
    return any(kind.__module__.startswith("lifelines.") for kind in type(model).__mro__)


def _as_frame(x: Any) -> pd.DataFrame:
    return x.to_pandas() if hasattr(x, "to_pandas") else pd.DataFrame(x).rename(columns=str)


def _step_survival(model: Any, x: Any, u: float) -> Floats:
    """scikit-survival gives whole curves, so they are asked for a block of rows at a time."""
    times = (model.steps[-1][1] if hasattr(model, "steps") else model).unique_times_
    if not (passed := int(np.searchsorted(times, u, "right"))):
        return np.ones(row_count(x))
    blocks = np.array_split(np.arange(row_count(x)), 1 + row_count(x) * len(times) // _CURVE_CELLS)
    curves = (model.predict_survival_function(take_rows(x, b), return_array=True) for b in blocks)
    return np.concatenate([block[:, passed - 1].copy() for block in curves])
