"""A user's way to fit, be it a scikit-learn estimator or a function, behind one call."""

from __future__ import annotations

import copy
import inspect
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief
from rmscal.models.procedures.inner_folds import Marked, inner_splitters
from rmscal.numerics.arrays import Floats, Ints
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.global_random import seeded


@dataclass(frozen=True)
class Learner:
    """How to fit.

    Attributes:
        labels: What a classifier is given for a binary outcome, the event last; else empty.
        draws_globally: Whether it may draw from `np.random` or `random`, and so needs them seeded.
    """

    recipe: Any
    outcome: Outcome
    labels: np.ndarray
    clustered: bool = False
    draws_globally: bool = True

    def first_fit(self, x: Any, y: Floats, marks: Ints, seed: int) -> Predictor:
        """Like `fit`. The result's `learner` knows what this fit has shown about the recipe."""
        try:
            return self._trial(copy.deepcopy(x), y, marks, seed)
        except ValueError:
            if not is_classifier(self.recipe) or set(self.labels.tolist()) <= {0, 1}:
                raise
            # XGBoost, for one, takes no labels but 0 and 1.
            return replace(self, labels=np.arange(2))._trial(x, y, marks, seed)

    def fit(self, x: Any, y: Floats, marks: Ints, seed: int) -> Predictor:
        """Rows with the same mark are a cluster, or else neighbouring copies of one row."""
        with self.seeding(seed):
            return self._train(x, y, marks, seed)

    def seeding(self, seed: int) -> AbstractContextManager[Any]:
        """Threads take turns to be seeded, so workers with no need of it are left free."""
        is_worker = threading.current_thread() is not threading.main_thread()
        return nullcontext() if is_worker and not self.draws_globally else seeded(seed)

    def _trial(self, x: Any, y: Floats, marks: Ints, seed: int) -> Predictor:
        with seeded(seed) as has_drawn:
            predictor = self._train(copy.deepcopy(x), y, marks, seed)
            predictor.unseeded(x, self._some_target(y))
            # A function may draw in some samples only, so it is always seeded.
            draws = has_drawn() or not is_estimator(self.recipe)
        return replace(predictor, learner=replace(self, draws_globally=draws))

    def _train(self, x: Any, y: Floats, marks: Ints, seed: int) -> Predictor:
        train = self._train_estimator if is_estimator(self.recipe) else self._train_function
        return Predictor(train(x, y, marks, seed), self, seed)

    def _train_estimator(self, x: Any, y: Floats, marks: Ints, seed: int) -> Any:
        estimator = _fresh(self.recipe)
        settings, outcome = _settings(estimator), self._for_estimator(y)
        rows = Marked(outcome, marks, self.clustered)
        changes = inner_splitters(estimator, settings, rows, self.outcome.is_risk, seed)
        for name, value in settings.items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                changes[name] = seed
        if changes:
            estimator.set_params(**changes)
        estimator.fit(x, outcome.copy())
        return estimator

    def _train_function(self, x: Any, y: Floats, marks: Ints, seed: int) -> Any:
        wanted = inspect.signature(self.recipe).parameters
        offered = {"seed": seed, "groups": marks.copy()}
        extras = {name: value for name, value in offered.items() if name in wanted}
        return self.recipe(x, self._for_function(x, y), **extras)

    def _for_estimator(self, y: Floats) -> np.ndarray:
        return self.labels[y.astype(int)] if is_classifier(self.recipe) else y

    def _for_function(self, x: Any, y: Floats) -> Any:
        outcome: np.ndarray = y.astype(self.outcome.dtype)
        return (
            pd.Series(outcome, name=self.outcome.name) if isinstance(x, pd.DataFrame) else outcome
        )

    def _some_target(self, y: Floats) -> Outcome:
        return self.outcome

    def predictions(self, model: Any, x: Any, target: Outcome) -> Floats:
        """Of whatever the recipe has fitted."""
        if target.is_risk and hasattr(model, "predict_proba"):
            event = self.labels[-1] if is_classifier(self.recipe) else 1
            column = list(getattr(model, "classes_", [None, event])).index(event)
            return np.asarray(model.predict_proba(x), float)[:, column]
        if target.is_risk and hasattr(model, "classes_"):
            raise RmscalError(
                f"{type(model).__name__} gives classes, not probabilities. Wrap it in "
                "scikit-learn's CalibratedClassifierCV."
            )
        if not (hasattr(model, "predict") or callable(model)):
            raise RmscalError(
                f"The function must return a model or a function, not {brief(model)}."
            )
        return np.asarray(getattr(model, "predict", model)(x), float)


@dataclass(frozen=True)
class Predictor:
    """What a learner has fitted, as a function from rows to risks or means."""

    model: Any
    learner: Learner
    seed: int

    def __call__(self, x: Any, target: Outcome) -> Floats:
        with self.learner.seeding(self.seed):
            return self.unseeded(x, target)

    def unseeded(self, x: Any, target: Outcome) -> Floats:
        values = self.learner.predictions(self.model, x, target)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.shape != (row_count(x),):
            raise RmscalError(
                f"The predictor must give one number per row, not shape {values.shape}."
            )
        if target.is_risk and ((values < 0) | (values > 1)).any():
            raise RmscalError(
                "The predictor gave values outside 0 to 1, which are no probabilities."
            )
        return values


def is_estimator(recipe: Any) -> bool:
    return hasattr(recipe, "fit")


def is_classifier(recipe: Any) -> bool:
    """It is trained on the outcome's own labels; anything else on 0 and 1."""
    return hasattr(recipe, "predict_proba") or hasattr(recipe, "decision_function")


def check_recipe(recipe: Any) -> None:
    """Refuse what resampling could not honestly repeat."""
    if isinstance(recipe, type) or not (is_estimator(recipe) or callable(recipe)):
        raise RmscalError(
            "estimator must be a scikit-learn estimator, such as RandomForestClassifier(), or a "
            f"function of (X, y) that returns a predictor, not {brief(recipe)}."
        )
    last = recipe.steps[-1][1] if type(recipe).__name__ == "Pipeline" else recipe
    if type(last).__name__ == "FrozenEstimator":
        raise RmscalError(
            "A FrozenEstimator is never refitted, so resampling cannot show its overfitting. Judge "
            "its predictions on new rows with assess, or pass the estimator inside it."
        )
    for name, value in _settings(recipe).items():
        if type(value).__name__ == "FrozenEstimator":
            raise RmscalError(
                f"{name} is frozen and never refitted, so resampling cannot show its overfitting. "
                "Pass the estimator inside it. If it was trained on other rows, apply it to X "
                "beforehand, and pass its output as X."
            )
        fixed = pd.api.types.is_list_like(value) or type(value).__name__ == "PredefinedSplit"
        if name.rpartition("__")[2] == "cv" and fixed:
            raise RmscalError(
                f"{name} lists fixed rows, which fit no resample. Give a number of folds."
            )


def is_pairwise(recipe: Any, x: Any) -> bool:
    """Whether `x` holds distances or a kernel between its rows, so that its columns are rows too."""
    if len(x.shape) != 2 or x.shape[0] != x.shape[1]:
        return False
    if is_estimator(recipe):
        return "precomputed" in [v for v in _settings(recipe).values() if isinstance(v, str)]
    values = np.asarray(x)
    return values.dtype.kind == "f" and np.allclose(values, values.T)


def row_count(x: Any) -> int:
    return int(x.shape[0] if hasattr(x, "shape") else len(x))


def take_rows(x: Any, rows: Ints) -> Any:
    return x.iloc[rows].reset_index(drop=True) if hasattr(x, "iloc") else x[rows]


def without_column(x: Any, name: str) -> Any:
    """Of a pandas or Polars frame, whose names need not be text."""
    return x[[column for column in x.columns if str(column) != name]]


def _fresh(estimator: Any) -> Any:
    if not hasattr(estimator, "get_params"):
        return copy.deepcopy(estimator)
    from sklearn.base import clone

    return clone(estimator)


def _settings(estimator: Any) -> dict[str, Any]:
    return estimator.get_params() if hasattr(estimator, "get_params") else {}
