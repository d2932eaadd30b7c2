"""A regression as the resampling engine sees it: refitted a batch at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rmscal.data.rows import Origin
from rmscal.errors import whole_number
from rmscal.measures.measure import Indexes
from rmscal.measures.sample import Ranking, Sample, Scale, on_outcome_scale
from rmscal.measures.scores import median_level
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.likelihood import Likelihood
from rmscal.numerics.newton import Solution, Status
from rmscal.regression.regression import Regression
from rmscal.regression.stepdown import StepDown
from rmscal.resampling.model import Details, Model, Refits, Training
from rmscal.resampling.options import ResamplingOptions

_BATCH_CELLS, _MOST_BATCH_CELLS = 1 << 16, 1 << 19
_BATCH_MATRIX_CELLS = 1 << 21
_GOOD_BATCH = 24  # in small ones, reading the design from memory dominates


@dataclass(frozen=True)
class _Refits(Refits):
    """The predictions are linear predictors.

    Attributes:
        penalty: b' P b.
        thresholds: With several intercepts, each less the target's.
    """

    penalty: Floats | None = None
    thresholds: Floats | None = None


class RegressionModel(Model):
    """A solved regression, and any step-down to repeat.

    Args:
        kint: The intercept whose event is predicted.
        as_rms: Fail a refit wherever R's does, even if it has a maximum.
    """

    may_memorise = runs_users_code = False

    def __init__(
        self,
        regression: Regression,
        kint: int = 1,
        step_down: StepDown | None = None,
        as_rms: bool = False,
    ) -> None:
        # Step-down needs each resample's covariance.
        self.regression = regression.split_by_cluster() if step_down else regression
        self.kint, self.step_down, self.as_rms = kint, step_down, as_rms
        self.rows, self.outcome = self.regression.rows, regression.outcome.at(kint)
        self.terms = tuple(regression.terms)
        self.description = "the fit and the step-down" if step_down else "the fit"

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        n, smallest = self.rows.size, self.regression.family.smallest_batch
        by_rows = max(_BATCH_CELLS // n, min(_GOOD_BATCH, _MOST_BATCH_CELLS // n), smallest)
        width = max(len(self.regression.names), 1)
        return max(min(by_rows, _BATCH_MATRIX_CELLS // width**2), 1)

    @property
    def origin(self) -> Origin:
        return self.regression.origin

    @property
    def scale(self) -> Scale:
        return self.regression.family.prediction_scale

    def configured(self, options: ResamplingOptions) -> RegressionModel:
        regression, k = self.regression, self.regression.n_intercepts
        self.outcome.at(u=options["u"])  # which only a censored outcome takes
        if options["cluster"] is not None and not options["as_rms"]:  # R's step-down ignores them
            regression = regression.with_cluster(options["cluster"])
        kint = (
            (k + 1) // 2 if options["kint"] is None else whole_number("kint", options["kint"], 1, k)
        )
        step_down = StepDown.of(regression, options) if options["bw"] else None
        if step_down and not options["as_rms"]:
            step_down.keep_separated(regression)
        return RegressionModel(regression, kint, step_down, options["as_rms"])

    def one_row_per_subject(self) -> RegressionModel:
        regression = self.regression.one_row_per_subject()
        return RegressionModel(regression, self.kint, self.step_down, self.as_rms)

    def without_selection(self) -> RegressionModel:
        return RegressionModel(self.regression, self.kint, None, self.as_rms)

    def predicted(self, refits: Refits) -> Floats:
        return on_outcome_scale(refits.predictions, self.scale)

    def sample(self, refits: Refits, fits: slice, y: Floats, weight: Floats) -> Sample:
        assert isinstance(refits, _Refits)
        thresholds, penalty = (
            v if v is None else v[fits] for v in (refits.thresholds, refits.penalty)
        )
        resolution = self.regression.resolution
        ranking = Ranking(refits.predictions[fits], self.scale, resolution, thresholds)
        return replace(self.outcome.sample(ranking, y, weight), penalty=penalty)

    def indexes(self, as_rms: bool) -> Indexes:
        regression = self.regression
        is_ideal = regression.offset is None and (regression.penalty is None or as_rms)
        return self.outcome.indexes(is_ideal, as_rms, self.step_down is not None)

    def departures(self, details: Details) -> list[str]:
        notes = []
        if self.regression.penalty is not None:
            notes.append(
                "The penalised model's training indexes are measured, without the penalty."
            )
        if (details.get("median level", np.empty(0)) != self.kint).any():
            notes.append(f"Training gp is that of {self.outcome.label}, as test gp is.")
        return notes

    def apparent(self) -> Refits:
        return self._finish(self.regression.likelihood(), self._solution(), np.arange(1), {})

    def own_parameters(self) -> Floats:
        """Of the model of all rows, after any step-down, in the columns' own units."""
        return self.regression.scaling.own_parameters(self.selected_parameters())

    def selected_parameters(self) -> Floats:
        """The same, for the scaled columns."""
        solution = self._solution()
        if self.step_down:
            solution = self._reduce(self.step_down, self.regression.likelihood(), solution)[0]
        return np.asarray(solution.parameters[0])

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
            return Refits(np.empty(0), failures)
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
        usable, details = self._note_failures(solution, places, failures), dict[str, np.ndarray]()
        if self.step_down and usable.any():
            likelihood, solution = likelihood.take(usable), solution.take(usable)
            solution, details["kept"] = self._reduce(self.step_down, likelihood, solution)
            usable = self._note_failures(solution, places[usable], failures)
        if not usable.any():
            return Refits(np.empty(0), failures)
        parameters = solution.parameters[usable]
        if (thresholds := self.regression.family.thresholds(parameters, self.outcome)) is not None:
            details["median level"] = median_level(likelihood.level_weights())
        return _Refits(
            self.regression.predict(parameters, self.outcome),
            failures,
            int((solution.status == Status.SEPARATED).sum()),
            details={name: values[usable] for name, values in details.items()},
            penalty=self.regression.penalty_of(parameters),
            thresholds=thresholds,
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

    def _note_failures(self, solution: Solution, places: Ints, failures: dict[int, str]) -> Bools:
        for fit in np.flatnonzero(~solution.usable):
            reason = "the fit did not converge"
            if solution.status[fit] == Status.SINGULAR:
                column = self.regression.names[solution.dependent[fit]]
                reason = f"the column {column!r} was constant or collinear"
            failures[int(places[fit])] = reason
        return solution.usable
