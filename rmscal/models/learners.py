"""A user's way to fit, be it a scikit-learn estimator or a function, behind one call."""

from __future__ import annotations

import copy
import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief, warn
from rmscal.numerics.arrays import Floats, Ints

Predictor = Callable[[Any], Floats]


@dataclass(frozen=True)
class Learner:
    """`labels` are a binary outcome's own values, the event last; empty if it is continuous."""

    recipe: Any
    labels: np.ndarray
    outcome_name: str

    def fit(self, x: Any, y: Floats, rows: Ints, seed: int) -> Predictor:
        """Train on rows that are copies of the original `rows`, which rise."""
        with _seeded(seed):
            fitted = (self._estimator if is_estimator(self.recipe) else self._function)(
                x, y, rows, seed
            )
        return _Fitted(
            fitted,
            self.labels[-1:] if is_classifier(self.recipe) else [1][: len(self.labels)],
            seed,
        )

    def _estimator(self, x: Any, y: Floats, rows: Ints, seed: int) -> Any:
        estimator = _fresh(self.recipe)
        settings = estimator.get_params() if hasattr(estimator, "get_params") else {}
        has_copies = bool((rows[1:] == rows[:-1]).any())
        changes: dict[str, Any] = {}
        for name, value in settings.items():
            owner, _, option = name.rpartition("__")
            if option == "random_state" and value is None:
                changes[name] = seed
            elif (
                option == "cv"
                and has_copies
                and _takes_splitter(settings.get(owner, estimator), value)
            ):
                changes[name] = CopiesTogether(value, rows, bool(len(self.labels)))
        if changes:
            estimator.set_params(**changes)
        estimator.fit(x, self.labels[y.astype(int)] if is_classifier(self.recipe) else y)
        return estimator

    def _function(self, x: Any, y: Floats, rows: Ints, seed: int) -> Any:
        outcome: Any = y.astype(int) if len(self.labels) else y
        if isinstance(x, pd.DataFrame):
            outcome = pd.Series(outcome, name=self.outcome_name)
        wanted = inspect.signature(self.recipe).parameters
        extras = {
            name: value for name, value in (("seed", seed), ("groups", rows)) if name in wanted
        }
        return self.recipe(x, outcome, **extras)


@dataclass(frozen=True)
class _Fitted:
    """`event` holds the event's label, unless the outcome is continuous."""

    model: Any
    event: Any
    seed: int

    def __call__(self, x: Any) -> Floats:
        model = self.model
        with _seeded(self.seed):
            if len(self.event) and hasattr(model, "predict_proba"):
                column = list(getattr(model, "classes_", [None, self.event[0]])).index(
                    self.event[0]
                )
                values = np.asarray(model.predict_proba(x), float)[:, column]
            elif len(self.event) and hasattr(model, "classes_"):
                raise RmscalError(
                    f"{type(model).__name__} gives classes, not probabilities. Wrap it in "
                    "scikit-learn's CalibratedClassifierCV."
                )
            elif hasattr(model, "predict") or callable(model):
                values = np.asarray(getattr(model, "predict", model)(x), float)
            else:
                raise RmscalError(
                    f"The function must return a model or a function, not {brief(model)}."
                )
        values = values[:, 0] if values.shape[1:] == (1,) else values
        if values.shape != (row_count(x),):
            raise RmscalError(
                f"The predictor must give one number per row, not shape {values.shape}."
            )
        if len(self.event) and ((values < 0) | (values > 1)).any():
            raise RmscalError(
                "The predictor gave values outside 0 to 1, which are no probabilities."
            )
        return values


@dataclass(frozen=True, eq=False)
class CopiesTogether:
    """An inner cross-validation that splits the distinct rows, and lets their copies follow."""

    cv: Any
    rows: Ints
    classifier: bool

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        if row_count(X) == len(self.rows):
            marks = self.rows
        else:  # an outer split has thinned the rows, but a row's copies are still neighbours
            dense = X @ np.random.default_rng(0).random(X.shape[1]) if hasattr(X, "tocsr") else X
            marks = pd.util.hash_pandas_object(
                pd.DataFrame(np.asarray(dense)), index=False
            ).to_numpy()
        is_first = np.append(True, marks[1:] != marks[:-1])
        distinct, outcome = np.cumsum(is_first) - 1, np.asarray(y)[is_first]
        for parts in self._splitter(outcome).split(np.zeros(len(outcome)), outcome):
            train, test = (np.flatnonzero(np.isin(distinct, part)) for part in parts)
            yield train, test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None or y is None:
            return int(self._splitter(None).get_n_splits())
        return sum(1 for _ in self.split(X, y))

    def _splitter(self, outcome: Any) -> Any:
        from sklearn.model_selection import check_cv

        return check_cv(self.cv, outcome, classifier=self.classifier)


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
    for name, value in (recipe.get_params() if hasattr(recipe, "get_params") else {}).items():
        if type(value).__name__ == "FrozenEstimator":
            warn(
                f"{name} is frozen and never refitted. The results hold only if it has not seen "
                "these rows."
            )
        fixed = pd.api.types.is_list_like(value) or type(value).__name__ == "PredefinedSplit"
        if name.rpartition("__")[2] == "cv" and fixed:
            raise RmscalError(
                f"{name} lists fixed rows, which fit no resample. Give a number of folds."
            )


def row_count(x: Any) -> int:
    return int(x.shape[0] if hasattr(x, "shape") else len(x))


def take_rows(x: Any, rows: Ints) -> Any:
    return x.iloc[rows].reset_index(drop=True) if hasattr(x, "iloc") else x[rows]


def _fresh(estimator: Any) -> Any:
    if not hasattr(estimator, "get_params"):
        return copy.deepcopy(estimator)
    from sklearn.base import clone

    return clone(estimator)


def _takes_splitter(owner: Any, cv: Any) -> bool:
    """Not "prefit", nor ridge's exact leave-one-out, nor an option that must be a number."""
    allowed = getattr(owner, "_parameter_constraints", {}).get("cv", ["cv_object"])
    exact = cv is None and type(owner).__name__.startswith("Ridge")
    return not isinstance(cv, str) and not exact and "cv_object" in allowed


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """For code that draws from the global generators, which are then put back as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
