"""A regression as the resampling engine sees it: refitted a batch at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rmscal.data.rows import Origin, Rows
from rmscal.measures.sample import Scale
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.likelihood import Likelihood
from rmscal.numerics.newton import Solution, Status
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.regression import Regression
from rmscal.regression.stepdown import StepDown
from rmscal.resampling.model import Refits, Training

_BATCH_CELLS, _MOST_BATCH_CELLS = 1 << 16, 1 << 19
_BATCH_MATRIX_CELLS = 1 << 21
_SMALLEST_BATCH, _GOOD_BATCH = 8, 24  # in small ones, reading the design from memory dominates


@dataclass(frozen=True)
class RegressionModel:
    """A solved regression, the event to predict, and any step-down to repeat.

    Attributes:
        as_rms: Whether a refit fails wherever R's does, even if it has a maximum.
    """

    regression: Regression
    event_level: int = 1
    step_down: StepDown | None = None
    as_rms: bool = False

    runs_users_code = False

    def __post_init__(self) -> None:
        if self.step_down:  # which needs each resample's covariance
            object.__setattr__(self, "regression", self.regression.split_by_cluster())

    @property
    def rows(self) -> Rows:
        return self.regression.rows

    @property
    def origin(self) -> Origin:
        return self.regression.origin

    @property
    def outcome(self) -> Outcome:
        return self.regression.outcome

    @property
    def scale(self) -> Scale:
        return self.regression.family.prediction_scale

    @property
    def resolution(self) -> float:
        return self.regression.resolution

    @property
    def batch_size(self) -> int:
        n = len(self.rows.y)
        by_rows = max(_BATCH_CELLS // n, min(_GOOD_BATCH, _MOST_BATCH_CELLS // n), _SMALLEST_BATCH)
        return max(min(by_rows, _BATCH_MATRIX_CELLS // len(self.regression.names) ** 2), 1)

    def one_row_per_subject(self) -> RegressionModel:
        return replace(self, regression=self.regression.one_row_per_subject())

    def apparent(self) -> Refits:
        return self._finish(self.regression.likelihood(), self._solution(), np.arange(1), {})

    def own_parameters(self) -> Floats:
        """Of the model of all rows, after any step-down, in the columns' own units."""
        solution = self._solution()
        if self.step_down:
            solution = self._reduce(self.step_down, self.regression.likelihood(), solution)[0]
        return self.regression.scaling.own_parameters(solution.parameters[0])

    def _solution(self) -> Solution:
        status = Status.SEPARATED if self.regression.separated else Status.CONVERGED
        return Solution(self.regression.parameters[None].copy(), np.array([status]), np.array([-1]))

    def refit(self, training: Training) -> Refits:
        regression = self.regression
        likelihood = regression.likelihood(self.rows.weigh(training.counts), training.y)
        failures = self.outcome.unfit(training.y, likelihood.weight)
        places = np.delete(np.arange(len(training.counts)), list(failures))
        likelihood = likelihood.take(np.isin(np.arange(len(training.counts)), places))
        if not len(places):
            return self._none(failures)
        start: Floats | None = None if regression.separated else regression.parameters
        factor: Floats | None = regression.factor
        if training.permuted:
            start, factor = likelihood.null_parameters(), None
        solution = self.regression.family.maximise(
            likelihood, start, factor, regression.units, self.as_rms
        )
        return self._finish(likelihood, solution, places, failures)

    def _finish(
        self, likelihood: Likelihood, solution: Solution, places: Ints, failures: dict[int, str]
    ) -> Refits:
        """Count the failures, step down and refit if asked, and predict."""
        usable, kept = self._note_failures(solution, places, failures), None
        if self.step_down and usable.any():
            solution, kept = self._reduce(
                self.step_down, likelihood.take(usable), solution.take(usable)
            )
            usable = self._note_failures(solution, places[usable], failures)
            kept = kept[usable]
        if not usable.any():
            return self._none(failures)
        parameters = solution.parameters[usable]
        target = self.outcome.at(self.event_level)
        return Refits(
            self.regression.predict(parameters, target),
            solution.status[usable] == Status.SEPARATED,
            failures,
            kept,
            self.regression.penalty_of(parameters),
            self.regression.family.thresholds(parameters, target),
        )

    def _reduce(
        self, step_down: StepDown, likelihood: Likelihood, full: Solution
    ) -> tuple[Solution, Bools]:
        """Step down, and refit those that lost a term. Also returns the terms kept."""
        at = likelihood.evaluate(full.parameters, np.ones(len(full.status), bool), deviance=True)
        covariances = self.regression.covariances(likelihood, full.parameters, at)
        reduced = step_down(full.parameters, covariances)
        if (changed := np.asarray(~reduced.kept.all(axis=1))).any():
            refitted = self.regression.family.maximise(
                replace(likelihood, free=reduced.free).take(changed),
                (reduced.parameters * reduced.free)[changed],
                units=self.regression.units,
                as_rms=self.as_rms,
            )
            full.parameters[changed], full.status[changed] = refitted.parameters, refitted.status
            full.dependent[changed] = refitted.dependent
        return full, reduced.kept

    def _none(self, failures: dict[int, str]) -> Refits:
        return Refits(np.empty((0, len(self.rows.y))), np.empty(0, bool), failures)

    def _note_failures(self, solution: Solution, places: Ints, failures: dict[int, str]) -> Bools:
        for fit in np.flatnonzero(~solution.usable):
            reason = "the fit did not converge"
            if solution.status[fit] == Status.SINGULAR:
                column = self.regression.names[solution.dependent[fit]]
                reason = f"the column {column!r} was constant or collinear"
            failures[int(places[fit])] = reason
        return solution.usable
