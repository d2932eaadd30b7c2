"""`procedure`: any way of modelling, to be repeated whole in each resample."""

from __future__ import annotations

import copy
import threading
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame, aligned, check_row_count, column_name
from rmscal.data.left_out import drop_incomplete
from rmscal.data.rows import Origin, Rows
from rmscal.data.surv import Surv
from rmscal.data.vectors import to_vector
from rmscal.display.numbers import plural
from rmscal.display.printout import Heading, Note, Part, Printable, Verbatim
from rmscal.errors import RmscalError, brief, whole_number
from rmscal.models.procedures.learners import (
    Learner,
    Predictor,
    check_recipe,
    is_classifier,
    is_pairwise,
    row_count,
    take_rows,
    without_column,
)
from rmscal.models.procedures.survival_learners import (
    SurvivalLearner,
    check_survival_recipe,
    from_records,
)
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.outcomes.coding import code_outcome
from rmscal.outcomes.event import marked
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.model import Model, Refits, Training
from rmscal.resampling.options import ResamplingOptions

_OF_THE_CODE = (DeprecationWarning, FutureWarning)  # the model of all the rows has shown them


@dataclass(frozen=True, repr=False, eq=False)
class Procedure(Printable, Model):
    """What `procedure` returns: usable wherever a fit is.

    Attributes:
        pairwise: Whether `x` holds distances or a kernel, with a column for each row.
        withheld: The cluster's column, if it was taken out of `x`.
    """

    learner: Learner
    x: Any
    rows: Rows
    outcome: Outcome
    given: pd.Series | Surv
    source: Origin
    seed: int
    pairwise: bool = False
    withheld: str | None = None

    @property
    def origin(self) -> Origin:
        return self.source

    @property
    def y(self) -> pd.Series | Surv:
        """The outcome of each row used: 1 for the event; or a `Surv`."""
        return copy.copy(self.given)

    @property
    def fitted(self) -> Any:
        """The estimator, or whatever the function returned, trained on all the rows."""
        return self._predictor.model

    def predict(self, data: Any = None, *, u: float | None = None) -> pd.Series:
        """From the model of all the rows: for those rows, or for new ones.

        Args:
            data: New rows, in the form of `X`.
            u: For a censored outcome, the time by which the risk applies.

        Returns:
            Each row's risk, or mean.
        """
        target = self.outcome.at(u=u)
        target.check_target(self.rows.y)
        if data is None:
            predicted = self._predictor(self._features(self._everyone, self._everyone), target)
            return self._labelled(predicted, self.origin.used_index)
        index = data.index if isinstance(data, pd.DataFrame) else None
        if self.pairwise:
            data = _as_array(data)
            if data.shape[1:] == self.origin.used.shape:
                data = data[:, np.flatnonzero(self.origin.used)]
        if hasattr(self.x, "columns") and (hasattr(data, "columns") or isinstance(data, Mapping)):
            frame = Frame(data)
            columns = {name: frame.series(str(name)) for name in self.x.columns}
            as_fitted = hasattr(data, "columns") and {*columns} <= {*data.columns}
            data = data[list(columns)] if as_fitted else pd.DataFrame(columns)
            index = data.index if isinstance(data, pd.DataFrame) else None
        return self._labelled(self._predictor(data, target), index)

    def with_cluster(self, cluster: Any) -> Procedure:
        """The same procedure, as if it had been given `cluster=`: a column's name, or values."""
        origin = self.origin.with_cluster(cluster)
        clustered = replace(self, source=origin, learner=replace(self.learner, clustered=True))
        if not isinstance(cluster, str) or origin.frame is None or self.pairwise:
            return clustered
        name = origin.frame.spelling(cluster)
        if name not in map(str, self.x.columns):
            return clustered
        reduced = replace(clustered, x=without_column(self.x, name), withheld=name)
        try:
            reduced._predictor  # noqa: B018
        except Exception:  # it asks for the column itself, if only to drop it
            return clustered
        return reduced

    def notes(self) -> list[str]:
        if self.withheld is None:
            return []
        return [f"The column {self.withheld!r} marks the clusters, and is no predictor."]

    def printout(self) -> list[Part]:
        recipe = self.learner.recipe
        return [
            Heading("Modelling procedure"),
            Verbatim(getattr(recipe, "__name__", None) or repr(recipe)),
            Note(f"It predicts {self.outcome.label} from {plural(self.rows.size, 'row')}."),
            *map(Note, self.notes()),
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Workers have no use for the model of all the rows, only for what fitting it showed."""
        state = dict(vars(self))
        if state.pop("_predictor", None):
            state["learner"] = self._predictor.learner
        return state

    def configured(self, options: ResamplingOptions) -> Model:
        model = super().configured(options)
        assert isinstance(model, Procedure)
        if options["cluster"] is not None:
            return model.with_cluster(options["cluster"])
        if model is not self:  # another horizon needs no new fit
            vars(model)["_predictor"] = self._predictor
        return model

    def apparent(self) -> Refits:
        return Refits(_complete(self.predict().to_numpy(copy=True))[None])

    def refit(self, training: Training) -> Refits:
        predictions, warned = [], list[str]()
        failures = self.outcome.unfit(training.y, training.counts)
        learner = self._predictor.learner if "_predictor" in vars(self) else self.learner
        for place, (chosen, y, seed) in enumerate(training):
            if place in failures:
                continue
            try:
                with _recording_warnings() as caught:
                    x = self._features(chosen, chosen)
                    predictor = learner.fit(x, y, self._marks[chosen], seed)
                    everyone = self._features(self._everyone, chosen)
                    predictions.append(_complete(predictor(everyone, self.outcome)))
            except Exception as error:  # whatever the user's code raises costs one resample
                failures[place] = _in_a_line(error)
                continue
            of_the_fit = (
                each.message for each in caught if not isinstance(each.message, _OF_THE_CODE)
            )
            warned += dict.fromkeys(map(_in_a_line, of_the_fit))
        return Refits(np.array(predictions), failures, warnings=tuple(warned))

    @cached_property
    def _predictor(self) -> Predictor:
        x = self._features(self._everyone, self._everyone)
        return self.learner.first_fit(x, self.rows.y, self._marks, self.seed)

    @property
    def _everyone(self) -> Ints:
        return np.arange(self.rows.size)

    @property
    def _marks(self) -> Ints:
        return self._everyone if self.origin.cluster is None else self.origin.cluster

    def _labelled(self, predicted: Floats, index: pd.Index | None) -> pd.Series:
        return marked(pd.Series(predicted, index, name="predicted"), self.outcome)

    def _features(self, rows: Ints, trained_on: Ints) -> Any:
        """A copy, which the user's code may change."""
        x = take_rows(self.x, rows)
        return x[:, trained_on] if self.pairwise else x


def procedure(
    estimator: Any, X: Any, y: Any, *, event: object = None, cluster: Any = None, seed: int = 0
) -> Procedure:
    """Wrap a way of modelling, so that every step of it is repeated in each resample.

    Args:
        estimator: A scikit-learn estimator or pipeline; or a function of `(X, y)`, with `y` as 0/1,
            that returns a fitted model or a function from rows to risks. If the function has a
            parameter `seed` it gets one per resample, and `groups` marks the rows that must share
            a fold: a cluster, or the copies of a row. For a censored outcome, a model of
            scikit-survival or lifelines; or a function that gets `y` as a `Surv`, and returns such
            a model, a fit of `cph`, or a function of `(X, u)` that gives the risk by `u`.
        X: The predictors, in any form that the estimator takes. Missing values stay in. For a
            "precomputed" metric or kernel, a square matrix, of which both axes are resampled.
        y: A binary or continuous outcome, or its column's name in `X`, which is then taken out;
            or a `Surv`, or scikit-survival's array of events and times.
        event: The value of `y` to predict. By default the last in order, such as 1.
        cluster: A label per row where rows are not independent, or its column's name in `X`, which
            is then taken out. Every verb, and every inner cross-validation, keeps clusters whole.
        seed: For a random learner's model of all the rows.

    Returns:
        A model for `validate`, `calibrate`, `decision_curve`, `instability`, `recalibrate` and
        `report`, which also predicts.

    Examples:
        >>> import rmscal as rc
        >>> data = rc.datasets.insteval()[:500]
        >>> def by_service(X, y):
        ...     return rc.lrm("liked ~ service", X.assign(liked=y))
        >>> rc.validate(procedure(by_service, data[["service"]], data["y"] > 3), seed=1).B
        50

    References:
        Varma and Simon (2006). Bias in error estimation when using cross-validation for model
        selection. BMC Bioinformatics 7, 91.
    """
    check_recipe(estimator)
    frame = Frame(X) if hasattr(X, "columns") else None
    x: Any = X.tocsr() if hasattr(X, "tocsr") else X if hasattr(X, "shape") else np.asarray(X)
    if not x.shape:
        raise RmscalError(f"X must be a table or an array, not {brief(X)}.")
    if isinstance(y, str) and frame is not None:
        y, x = frame.series(y), without_column(x, frame.spelling(y))
    check_row_count(row_count(x))
    labelled = isinstance(x, pd.DataFrame | pd.Series)
    index = x.index if labelled else pd.RangeIndex(row_count(x))
    y = from_records(y)
    read = _censored if isinstance(y, Surv) else _plain
    learner, codes, given, used = read(estimator, y, event, index, labelled)
    if pairwise := is_pairwise(estimator, x):
        x = _as_array(x)[:, np.flatnonzero(used)]
    model = Procedure(
        learner,
        take_rows(x, np.flatnonzero(used)),
        Rows.of(codes),
        learner.outcome,
        given,
        Origin(index, used, frame),
        whole_number("seed", seed, 0, 2**31 - 1),
        pairwise,
    )
    return model if cluster is None else model.with_cluster(cluster)


_Read = tuple[Learner, Floats, pd.Series | Surv, Bools]
"""The learner, the outcome of the complete rows as values and as shown, and which those are."""


def _plain(estimator: Any, y: Any, event: object, index: pd.Index, labelled: bool) -> _Read:
    series = aligned("y", y, index, labelled=labelled).rename(column_name(y) or "y")
    used = drop_incomplete({"y missing": to_vector(series, "y").missing})[0]
    outcome, codes = code_outcome(series[used], event, is_classifier(estimator))
    labels = [series[used].iloc[int(rows.argmax())] for rows in outcome.classes(codes)[::-1]]
    given = pd.Series(codes, index[used], outcome.dtype, outcome.label, True)
    return Learner(estimator, outcome, np.array(labels)), codes, given, used


def _censored(estimator: Any, y: Any, event: object, index: pd.Index, labelled: bool) -> _Read:
    check_survival_recipe(estimator)
    aligned("y", pd.Series(y.time, y.index), index, labelled=labelled and y.is_labelled)
    used = drop_incomplete({"y missing": y.missing})[0]
    outcome, codes = code_outcome(y[used], event)
    return SurvivalLearner(estimator, outcome, np.empty(0)), codes, y[used], used


def _as_array(x: Any) -> Any:
    return x.tocsr() if hasattr(x, "tocsr") else np.asarray(x)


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
