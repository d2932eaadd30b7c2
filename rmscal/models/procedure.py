"""`procedure`: any way of modelling, to be repeated whole in each resample."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from rmscal.display.numbers import plural
from rmscal.display.printout import Heading, Note, Part, Printable, Verbatim
from rmscal.errors import RmscalError, brief, listing, warn, whole_number
from rmscal.formula.frames import Frame, aligned, check_row_count, column_name, to_numbers
from rmscal.formula.outcome import Outcome, code_levels
from rmscal.formula.vectors import to_vector
from rmscal.measures.sample import Scale
from rmscal.models.base import Origin, Refits, Rows, Training
from rmscal.models.learners import (
    Learner,
    Predictor,
    check_recipe,
    is_classifier,
    row_count,
    take_rows,
)
from rmscal.numerics.arrays import Floats

_OF_THE_CODE = (DeprecationWarning, FutureWarning)  # the model of all the rows has shown them


@dataclass(frozen=True, repr=False, eq=False)
class Procedure(Printable):
    """What `procedure` returns: usable wherever a fit is."""

    learner: Learner
    x: Any
    rows: Rows
    origin: Origin
    outcome: Outcome
    seed: int

    event_level: ClassVar[int] = 1
    resolution: ClassVar[float] = 0.0
    batch_size: ClassVar[int] = 1

    @property
    def y(self) -> pd.Series:
        """The outcome of each row used: 1 for the event."""
        kind = int if self.outcome.levels else float
        return pd.Series(self.rows.y, self.origin.used_index, kind, self.outcome.event(), True)

    @property
    def fitted(self) -> Any:
        """The estimator, or whatever the function returned, trained on all the rows."""
        return self._predictor.model  # type: ignore[attr-defined]

    def predict(self, data: Any = None) -> pd.Series:
        """From the model of all the rows: for those rows, or for new ones like `X`."""
        if data is None:
            return pd.Series(
                self._predict_all(self._predictor), self.origin.used_index, name="predicted"
            )
        if hasattr(self.x, "columns") and (hasattr(data, "columns") or isinstance(data, Mapping)):
            frame = Frame(data)
            columns = {name: frame.series(str(name)) for name in self.x.columns}
            as_fitted = hasattr(data, "columns") and {*columns} <= {*data.columns}
            data = data[list(columns)] if as_fitted else pd.DataFrame(columns)
        index = data.index if isinstance(data, pd.DataFrame) else None
        return pd.Series(self._predictor(data), index, name="predicted")

    def printout(self) -> list[Part]:
        recipe = self.learner.recipe
        return [
            Heading("Modelling procedure"),
            Verbatim(getattr(recipe, "__name__", None) or repr(recipe)),
            Note(f"It predicts {self.outcome.event()} from {plural(len(self.rows.y), 'row')}."),
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Workers have no use for the model of all the rows."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    @property
    def scale(self) -> Scale:
        return "risk" if self.outcome.levels else "mean"

    def one_row_per_subject(self) -> Procedure:
        return self

    def apparent(self) -> Refits:
        return Refits(_complete(self._predict_all(self._predictor))[None], np.zeros(1, bool))

    def refit(self, training: Training) -> Refits:
        predictions, unseen, failures, warned = [], [], {}, list[str]()
        for place, (counts, seed) in enumerate(zip(training.counts, training.seeds, strict=True)):
            chosen = np.repeat(np.arange(len(counts)), counts.astype(int))
            y = training.y[place % len(training.y)][chosen]
            if self.outcome.levels and y.min() == y.max():
                failures[place] = self.outcome.absence(int(1 - y[0]))
                continue
            try:
                with _recording_warnings() as caught:
                    predictor = self.learner.fit(take_rows(self.x, chosen), y, chosen, int(seed))
                    predictions.append(_complete(self._predict_all(predictor)))
            except Exception as error:  # whatever the user's code raises costs one resample
                failures[place] = _in_a_line(error)
                continue
            unseen.append(self._seen_and_unseen(predictions[-1], counts == 0))
            of_the_fit = (
                each.message for each in caught if not isinstance(each.message, _OF_THE_CODE)
            )
            warned += dict.fromkeys(map(_in_a_line, of_the_fit))
        stacked, recall = (
            np.reshape(predictions, (-1, len(self.rows.y))),
            np.reshape(unseen, (-1, 3)),
        )
        separated = np.zeros(len(stacked), bool)
        return Refits(stacked, separated, failures, recall=recall, warnings=tuple(warned))

    @cached_property
    def _predictor(self) -> Predictor:
        everyone = np.arange(len(self.rows.y))
        return self.learner.fit(
            take_rows(self.x, everyone), self.rows.y.copy(), everyone, self.seed
        )

    def _predict_all(self, predictor: Predictor) -> Floats:
        """On a copy, which the user's code may change."""
        return predictor(take_rows(self.x, np.arange(len(self.rows.y))))

    def _seen_and_unseen(self, predicted: Floats, left_out: np.ndarray) -> list[float]:
        errors = (self.rows.y - predicted) ** 2
        certain = np.isin(predicted, (0, 1)).sum() if self.outcome.levels else 0
        return [errors[~left_out].mean(), errors[left_out].sum() / left_out.sum(), certain]


def procedure(estimator: Any, X: Any, y: Any, *, event: object = None, seed: int = 0) -> Procedure:
    """Wrap a way of modelling, so that every step of it is repeated in each resample.

    Args:
        estimator: A scikit-learn estimator or pipeline; or a function of `(X, y)`, with `y` as 0/1,
            that returns a fitted model or a function from rows to risks. If the function has a
            parameter `seed` it gets one per resample, and `groups` marks the copies of each row.
        X: The predictors, in any form that the estimator takes. Missing values stay in.
        y: A binary or continuous outcome, or its column's name in `X`, which is then taken out.
        event: The value of `y` to predict. By default the last in order, such as 1.
        seed: For a random learner's model of all the rows.

    Examples:
        >>> import rmscal as rc
        >>> data = rc.datasets.insteval()[:500]
        >>> def by_service(X, y):
        ...     return rc.lrm("liked ~ service", X.assign(liked=y))
        >>> rc.validate(procedure(by_service, data[["service"]], data["y"] > 3), seed=1).B
        50
    """
    check_recipe(estimator)
    frame = Frame(X) if hasattr(X, "columns") else None
    x: Any = X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "shape") else np.asarray(X)
    if not x.shape:
        raise RmscalError(f"X must be a table or an array, not {brief(X)}.")
    if isinstance(y, str) and frame is not None:
        y, own = frame.series(y), frame.spelling(y)
        x = x.drop(columns=own) if isinstance(x, pd.DataFrame) else x.drop(own)
    check_row_count(row_count(x))
    labelled = isinstance(x, pd.DataFrame | pd.Series)
    index = x.index if labelled else pd.RangeIndex(row_count(x))
    series = aligned("y", y, index, labelled=labelled)
    name = column_name(y) or "y"
    vector = to_vector(series, "y")
    used = ~vector.missing
    if not used.all():
        warn(f"{(~used).sum():,} of {plural(len(used), 'row')} left out, since y is missing.")
    series, vector, x = series[used], vector.take(used), take_rows(x, np.flatnonzero(used))
    if len(np.unique(vector.values)) > 2 and not vector.is_factor and not is_classifier(estimator):
        outcome, codes, labels = Outcome(name), to_numbers(series, "y").copy(), np.empty(0)
    else:
        outcome, codes = code_levels(name, vector, event)
        if outcome.is_ordinal:
            raise RmscalError(f"y must have two values, but has {listing(outcome.levels, 5)}.")
        labels = np.array([series.iloc[int(np.argmax(codes == level))] for level in (0, 1)])
    if event is not None and not outcome.levels:
        raise RmscalError("event= needs an outcome with two values.")
    return Procedure(
        Learner(estimator, labels, name),
        x,
        Rows(codes, np.ones(len(codes))),
        Origin(index, used, frame),
        outcome,
        whole_number("seed", seed, 0, 2**31 - 1),
    )


def _complete(predictions: Floats) -> Floats:
    if not np.isfinite(predictions).all():
        raise RmscalError(
            "The predictor gave no prediction for some rows. Impute their missing values within "
            "the procedure, or leave those rows out."
        )
    return predictions


def _recording_warnings() -> AbstractContextManager[Any]:
    """Recording is process-wide, so other threads leave their warnings to be shown as they come."""
    is_main = threading.current_thread() is threading.main_thread()
    return warnings.catch_warnings(record=True) if is_main else nullcontext([])


def _in_a_line(problem: object) -> str:
    return f"{type(problem).__name__}: {' '.join(str(problem).split())[:200]}".rstrip(".")
