"""One run of the engine, from a verb's options to corrected measures and their notes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, confidence_level, flag, warn
from rmscal.measures.measure import Measure
from rmscal.measures.sample import Role, Scored
from rmscal.models.adapt import as_model
from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.resampling import engine
from rmscal.resampling.engine import Observer
from rmscal.resampling.folds import BalancedFolds
from rmscal.resampling.model import Model, Refits
from rmscal.resampling.observers import HeldOut, Memorising
from rmscal.resampling.options import ResamplingOptions, StepDownOptions
from rmscal.resampling.plan import Plan
from rmscal.resampling.units import Units
from rmscal.signatures import changed, with_defaults
from rmscal.verbs.internal.choices import chosen_plan, chosen_rows, chosen_units
from rmscal.verbs.internal.resampled import Resampled, RunRecord, Selection
from rmscal.verbs.seeds import Seed

_FOLDS = 10


@dataclass(frozen=True)
class Study:
    """A model and a plan, checked and ready to run."""

    options: ResamplingOptions
    model: Model
    plan: Plan
    units: Units
    conf_int: float | None

    @classmethod
    @contextmanager
    def open(
        cls, fit: Any, given: ResamplingOptions, verb: str, resamples: int = 40
    ) -> Iterator[Study]:
        """While it is open, BLAS keeps to one thread, unless the fitting is the user's own."""
        options: ResamplingOptions = with_defaults(ResamplingOptions, given)
        flag("as_rms", options["as_rms"])
        if options["progress"] is not None:
            flag("progress", options["progress"])
        if not flag("bw", options["bw"]) and (unused := changed(StepDownOptions, options)):
            raise RmscalError(f"{unused[0]}= is an option of step-down, which needs bw=True.")
        model = as_model(fit, verb)
        with nullcontext() if model.runs_users_code else single_threaded_blas():
            model = model.configured(options)
            model.outcome.check_target(model.rows.y)
            plan = chosen_plan(model, options, resamples)
            if plan.permutes or options["subset"] is not None:
                model = model.one_row_per_subject()
            level = confidence_level(options["conf_int"]) if options["conf_int"] else None
            if not plan.gives_limits:
                if level and "conf_int" in changed(ResamplingOptions, options):
                    raise RmscalError('conf_int= does not apply: only method="boot" gives limits.')
                level = None
            study = cls(options, model, plan, chosen_units(model, plan, options), level)
            study._check_subset()
            yield study

    def _check_subset(self) -> None:
        if self.subset is None:
            return
        try:
            self.model.outcome.check_target(self.model.rows.y[..., self.subset])
        except RmscalError as error:
            raise RmscalError(f"In the subset: {error}") from None

    @property
    def as_rms(self) -> bool:
        return self.options["as_rms"]

    @property
    def n_events(self) -> int:
        rows = self.model.rows
        return int(rows.count[self.model.outcome.classes(rows.y)[0]].sum())

    @cached_property
    def apparent(self) -> Refits:
        """The model of all rows, after any step-down."""
        return engine.apparent(self.model)

    @cached_property
    def original(self) -> Scored:
        """Its predictions beside their outcomes."""
        return engine.original_sample(self.model, self.apparent)

    @cached_property
    def subset(self) -> Bools | None:
        """The rows that are scored, if not all."""
        subset = self.options["subset"]
        return None if subset is None else chosen_rows(self.model, subset)

    def scored(self, sample: Scored) -> Scored:
        return sample if self.subset is None else sample.only(self.subset)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """The out-of-fold predictions, once it has run, if the plan pools them."""
        return HeldOut(self.model, self.subset) if self.plan.pooled_folds else None

    def resample(
        self, measures: Sequence[Measure], observers: Sequence[Observer] = ()
    ) -> tuple[RunRecord, engine.Run]:
        """One pass over the resamples, for any number of measures and observers."""
        if self.subset is not None:
            measures = [partial(_in_subset, self.subset, measure) for measure in measures]
        job = engine.Job(self.model, self.plan, self.units, measures)
        seed, stream = Seed.open(self.options["seed"])
        n_jobs, progress = self.options["n_jobs"], self.options["progress"]
        run = engine.run(job, self.original, stream, observers, n_jobs, progress)
        if 2 * run.failures.count > self.plan.size and not self.as_rms:
            raise RmscalError(
                "The resamples that are left would not stand for the others. "
                f"{run.failures} Remove the cause, as by merging a rare level with another."
            )
        for alert in run.failures.alerts():
            warn(alert)
        selection = None
        if "kept" in run.details:
            kept = self.apparent.details["kept"][0]
            selection = Selection(self.model.terms, kept, run.details["kept"])
        plan, description = self.plan, self.plan.describe(self.units)
        record = RunRecord(
            plan.name, plan.size, description, self.conf_int, seed, run.failures, selection,
            tuple(self._notes()), run.details,
        )  # fmt: skip
        return record, run

    def run(
        self, measures: Sequence[Measure], observers: Sequence[Observer] = ()
    ) -> list[Resampled]:
        """Resample, and correct each measure for optimism."""
        memorising = Memorising(self.model) if self.model.may_memorise else None
        record, run = self.resample(
            measures, [*observers, *filter(None, [self.held_out, memorising])]
        )
        if self.held_out:
            run = self.held_out.pooled(run, measures, self.plan.pooled_folds)
        if memorising:
            notes = self._memorising_notes(record, memorising)
            record = replace(record, notes=(*record.notes, *notes))
        return self.corrected(record, run)

    def corrected(self, record: RunRecord, run: engine.Run) -> list[Resampled]:
        correct, results = self.plan.correction(self.conf_int, self.as_rms), []
        for replicates in run.replicates:
            result = Resampled(record, replicates, correct(replicates, run.usable, run.share))
            n = result.corrected.n
            if run.share is not None and not self.as_rms and ((n > 0) & (n < self.plan.size)).any():
                result = result.noting(
                    "The .632 weights were renormalised over the resamples with a value."
                )
            results.append(result)
        return results

    def out_of_fold(self, seed: int | RRandom) -> tuple[Floats, RunRecord]:
        """Each subject's prediction by a refit that did not see it, or NaN if that refit failed."""
        model = self.model.one_row_per_subject()
        units = Units.of(model.rows, None, self.units.cluster)
        plan = BalancedFolds(min(_FOLDS, BalancedFolds.most_folds(units)), outcome=model.outcome)
        held_out = HeldOut(model)
        folded = Study(self.options | {"seed": seed}, model, plan, units, None)
        record = folded.resample([], [held_out])[0]
        return held_out.first_predictions(), record

    def _memorising_notes(self, record: RunRecord, memorising: Memorising) -> list[str]:
        notes = []
        if self.held_out:
            why = ", since the bootstrap flatters a learner that memorises its rows"
            notes.append(
                f"The whole procedure is judged by {record.description}"
                f"{why if self.options['method'] is None else ''}. "
                "The corrected values are those of each repeat's out-of-fold predictions, averaged."
            )
        elif evidence := memorising.evidence():
            notes.append(
                f'This learner memorises its rows: {evidence}, so method="{self.plan.name}" '
                "misjudges it. Use cross-validation, the default: leave out method= and B=."
            )
            if not self.as_rms:
                raise RmscalError(notes[-1])
            warn(notes[-1])
        return notes + memorising.notes()

    def _notes(self) -> list[str]:
        notes, used = self.model.rows.weight_notes(), self.model.origin.used
        if not used.all():
            notes.append(f"The fit left out {(~used).sum():,} of {plural(len(used), 'row')}.")
        rows, scored = self.model.rows, slice(None) if self.subset is None else self.subset
        notes += self.model.notes()
        notes += self.model.outcome.target_notes(rows.y[..., scored], rows.count[scored])
        if self.subset is not None:
            notes.append(
                f"Fitted to all rows, and scored on the {self.subset.sum():,} in the subset."
            )
        return notes + self.plan.notes(self.units)


def _in_subset(rows: Bools, measure: Measure, sample: Scored, role: Role) -> Floats:
    """Always as a test sample: a fit is not ideal in part of its rows."""
    return measure(sample.only(rows), "test")
