"""Outcomes with two levels, or several in order. `y` is each row's level, numbered from 0."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rmscal.data.vectors import Vector, label
from rmscal.errors import RmscalError, whole_number
from rmscal.measures.calibration_line import calibration_in_the_large, logistic_line
from rmscal.measures.measure import Indexes
from rmscal.measures.sample import Ranking, Sample
from rmscal.measures.validation_indexes import EventIndexes, LogisticIndexes
from rmscal.numerics.arrays import Bools, Floats, row_dot
from rmscal.numerics.newton import maximise
from rmscal.outcomes.outcome import Outcome

_ALIKE = {"TRUE": "1", "FALSE": "0", "True": "1", "False": "0"}
_DECIMALS = 7  # rms merges outcomes that agree this far


@dataclass(frozen=True)
class Categorical(Outcome):
    """The event is to reach `levels[event_level]`."""

    levels: tuple[str, ...]
    event_level: int = 1

    is_risk, dtype = True, int

    @property
    def labels(self) -> tuple[str, ...]:
        return self.levels

    def at(self, kint: int | None = None, u: float | None = None) -> Self:
        """By default the middle level, as in rms."""
        super().at(u=u)
        last = len(self.levels) - 1
        level = (last + 1) // 2 if kint is None else whole_number("kint", kint, 1, last)
        return replace(self, event_level=level)

    def to_plain(self) -> dict[str, Any]:
        return {"name": self.name, "levels": self.levels}

    def code(self, response: Vector) -> Floats:
        factor, known = as_levels(response), {spelling(level): level for level in self.levels}
        levels = tuple(known.get(spelling(level), level) for level in factor.levels)
        recoded = replace(factor, levels=levels).with_levels(
            self.levels, f"The outcome {self.name}"
        )
        return recoded.values

    def observed(self, y: Floats) -> Floats:
        return (y >= self.event_level).astype(float)

    def classes(self, y: Floats) -> list[Bools]:
        return [y >= self.event_level, y < self.event_level]

    def unfit(self, y: Floats, weight: Floats) -> dict[int, str]:
        count, sets = len(self.levels), len(weight)
        if count == 2:
            present = np.column_stack([row_dot(weight, 1 - y), row_dot(weight, y)])
        else:
            cells = y.astype(np.int64) + count * np.arange(sets)[:, None]
            totals = np.bincount(cells.ravel(), weight.ravel(), sets * count)
            present = totals.astype(float).reshape(sets, count)
        return {
            int(place): f"no row has {self.name} = {self.levels[present[place].argmin()]} (group= "
            "with the outcome keeps every level in every resample)"
            for place in np.flatnonzero((present == 0).any(axis=1))
        }

    def sample(self, ranking: Ranking, y: Floats, weight: Floats) -> Sample:
        y, weight = ranking.arrange(y), ranking.arrange(weight)
        return Sample(ranking, y, weight, len(self.levels), self.event_level)

    def indexes(self, ideal_training: bool, as_rms: bool, stepped_down: bool) -> Indexes:
        return LogisticIndexes(ideal_training, as_rms, stepped_down)

    def line(self, sample: Sample, slope: float | None) -> tuple[Floats, float]:
        for level in np.flatnonzero(sample.level_weights[0] == 0):
            raise RmscalError(
                f"No row has {self.name} = {self.levels[level]}, so no intercept fits."
            )
        if slope is not None:
            return self._intercepts(sample, slope), slope
        line = logistic_line(sample)
        if line.separated[0] or np.isnan(line.slope[0]):
            cause = "are all equal" if line.constant[0] else "separate the outcome's levels"
            raise RmscalError(
                f'The predictions {cause}, so no finite slope fits. Use method="intercept".'
            )
        return self._intercepts(sample, line.slope[0]), float(line.slope[0])

    def _intercepts(self, sample: Sample, slope: float) -> Floats:
        return calibration_in_the_large(sample, slope)


@dataclass(frozen=True)
class Binary(Categorical):
    is_one_event = True

    @property
    def label(self) -> str:
        # A column of 0 and 1 that is named after its event, as `fit.y` is, needs no "= 1".
        is_stated = self.levels == ("0", "1") and any(sign in self.name for sign in "<=>")
        if is_stated or self.levels == ("FALSE", "TRUE"):
            return self.name
        return f"{self.name} = {self.levels[1]}"


@dataclass(frozen=True)
class Ordinal(Categorical):
    @property
    def label(self) -> str:
        return f"{self.name} >= {self.levels[self.event_level]}"

    @property
    def column_name(self) -> str:
        return self.name

    def indexes_of_target(self) -> Indexes:
        return EventIndexes(ideal_training=False)

    def _intercepts(self, sample: Sample, slope: float) -> Floats:
        free = np.arange(len(self.levels))[None] < len(self.levels) - 1
        likelihood = replace(sample.likelihood, offset=slope * sample.ranking.logit[0], free=free)
        return np.asarray(maximise(likelihood, likelihood.null_parameters()).parameters[0, :-1])


def as_levels(response: Vector) -> Vector:
    if response.kind == "number":
        with np.errstate(over="ignore"):
            response = replace(response, values=response.values.round(_DECIMALS))
    return response.as_factor()


def spelling(level: object) -> str:
    """One spelling for 1, "1" and True."""
    return _ALIKE.get(label(level), label(level))
