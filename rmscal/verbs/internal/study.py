"""One run of the engine, from a verb's options to corrected measures and their notes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, choice, confidence_level, flag, warn
from rmscal.measures.sample import Sample
from rmscal.measures.subset import Subset
from rmscal.models.procedures.procedure import Procedure
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.refitting import RegressionModel
from rmscal.resampling import engine, plans
from rmscal.resampling.engine import Measure, Watcher
from rmscal.resampling.held_out import HeldOut
from rmscal.resampling.model import Model, Refits
from rmscal.resampling.optimism import Correction
from rmscal.verbs.internal.options import (
    Options,
    balanced_folds,
    chosen_model,
    chosen_plan,
    chosen_rows,
    level_numbers,
)
from rmscal.verbs.internal.resampled import AS_RMS, Account, Resampled, Selection
from rmscal.verbs.seeds import Seed

_FOLDS = 10
_OUT_OF_BAG_PULL = 0.632
_MEMORISING = 0.65  # error in the rows seen, over that in the others


@dataclass(frozen=True)
class Study:
    """A model and a plan, checked and ready to run."""

    options: Options
    model: Model
    method: str
    plan: plans.Plan
    conf_int: float | None

    @classmethod
    @contextmanager
    def open(cls, fit: Any, options: Options, verb: str) -> Iterator[Study]:
        """While it is open, BLAS keeps to one thread, unless the fitting is the user's own."""
        with nullcontext() if isinstance(fit, Procedure) else single_threaded_blas():
            yield cls._of(fit, options, verb)

    @classmethod
    def _of(cls, fit: Any, options: Options, verb: str) -> Study:
        flag("as_rms", options.as_rms)
        if options.progress is not None:
            flag("progress", options.progress)
        model = chosen_model(fit, options, verb)
        usual = "crossvalidation" if isinstance(model, Procedure) else "boot"
        method = (
            usual if options.method is None else choice("method", options.method, plans.METHODS)
        )
        if method == "randomization" or options.subset is not None:
            model = model.one_row_per_subject()
        level = None if options.conf_int in (None, 0) else confidence_level(options.conf_int)
        if level and method != "boot" and "conf_int" in options.changed():
            raise RmscalError('conf_int= does not apply: only method="boot" gives limits.')
        plan = chosen_plan(model, method, options)
        return cls(options, model, method, plan, level if method == "boot" else None)

    @cached_property
    def _original(self) -> tuple[Sample, Refits]:
        return engine.original_sample(self.model)

    @property
    def original(self) -> Sample:
        """The predictions of the model of all rows, after any step-down."""
        return self._original[0]

    @property
    def event(self) -> str:
        return self.model.outcome.at(self.model.event_level).label

    def require_event(self, verb: str) -> None:
        if not self.model.outcome.levels:
            raise RmscalError(f"{verb} needs a model of risk, and this one predicts a mean.")

    @property
    def tests_alone(self) -> bool:
        """A cross-validated procedure is judged by its test folds: its training scores may be perfect."""
        return isinstance(self.model, Procedure) and self.method == "crossvalidation"

    @cached_property
    def held_out(self) -> HeldOut | None:
        """Such a procedure's out-of-fold predictions, once it has run."""
        return HeldOut() if self.tests_alone else None

    @cached_property
    def subset(self) -> Subset | None:
        """The rows that are scored, if not all."""
        if self.options.subset is None:
            return None
        if self.tests_alone:
            raise RmscalError('With a procedure, subset= needs method="boot".')
        return Subset(chosen_rows(self.model, self.options.subset))

    def levels(self, option: str) -> Ints | None:
        return level_numbers(self.model, option, self.options)

    def resample(
        self, measures: Sequence[Measure], watcher: Watcher | None = None
    ) -> tuple[Account, engine.Run]:
        """One pass over the resamples, for any number of measures."""
        options, original = self.options, self.original
        seed, stream = Seed.open(options.seed)
        run = engine.run(
            self.model,
            original,
            self.plan,
            [partial(self.subset.score, each) for each in measures] if self.subset else measures,
            stream,
            options.n_jobs,
            options.progress,
            watcher,
        )
        if 2 * run.failures.count > self.plan.size and not options.as_rms:
            raise RmscalError(
                "The resamples that are left would not stand for the others. "
                f"{run.failures} Remove the cause, as by merging a rare level with another."
            )
        for alert in run.failures.alerts():
            warn(alert)
        selection, kept = None, self._original[1].kept
        if isinstance(self.model, RegressionModel) and run.kept is not None and kept is not None:
            selection = Selection(tuple(self.model.regression.terms), kept[0], run.kept)
        account = Account(
            self.method,
            self.plan.size,
            self._description(),
            self.conf_int,
            seed,
            run.failures,
            selection,
            tuple(self._notes()),
        )
        return account, run

    def run(
        self, measures: Sequence[Measure], watcher: Watcher | None = None, corrects: bool = True
    ) -> list[Resampled]:
        """Resample, and correct each measure. `corrects` says whether the user is shown that."""
        account, run = self.resample(measures, self.held_out or watcher)
        options = self.options
        if self.held_out and isinstance(self.plan, plans.CrossValidation):
            run = self.held_out.pooled(run, self.model, measures, self.plan.folds)
        if corrects and run.recall is not None:
            account = replace(account, notes=(*account.notes, *self._procedure_notes(run.recall)))
        pull = 1 if self.tests_alone else _OUT_OF_BAG_PULL if self.method == ".632" else None
        correct = Correction(run.usable, pull, run.share, not options.as_rms, self.conf_int)
        results = []
        for replicates in run.replicates:
            corrected = correct(replicates)
            incomplete = (corrected.n > 0) & (corrected.n < self.plan.size)
            renormalised = run.share is not None and not options.as_rms and incomplete.any()
            note = f"The .632 weights were renormalised over the resamples with a value. {AS_RMS}"
            results.append(Resampled(account, replicates, corrected, (note,) * bool(renormalised)))
        return results

    def out_of_fold(self, seed: int | RRandom) -> tuple[Floats, Account]:
        """Each subject's prediction by a refit that did not see it, or NaN if that refit failed."""
        model = self.model.one_row_per_subject()
        units = plans.Units.of(model.rows, None, self.levels("cluster"))
        most = units.n // 2 if units.first is None else units.n
        plan = balanced_folds(model, units, min(_FOLDS, most), 1)
        folded = Study(replace(self.options, seed=seed), model, "crossvalidation", plan, None)
        held_out = HeldOut()
        account = folded.resample([], held_out)[0]
        return held_out.first_predictions(len(model.rows.y)), account

    def _description(self) -> str:
        plan, units = self.plan, self.plan.units
        if isinstance(plan, plans.CrossValidation):
            description = f"{plan.folds}-fold cross-validation"
        else:
            noun = {"boot": "bootstrap resample", ".632": ".632 bootstrap resample"}
            description = plural(plan.size, noun.get(self.method, "permutation"))
        if units.first is not None:
            description += f" of {units.n:,} clusters"
        if len(units.strata) > 1:
            description += f" in {len(units.strata):,} strata"
        if isinstance(plan, plans.CrossValidation) and plan.repeats > 1:
            description += f", repeated {plan.repeats} times"
        return description

    def _procedure_notes(self, recall: Floats) -> list[str]:
        notes, (seen, unseen, certain) = [], pd.DataFrame(recall).mean()
        if self.tests_alone:
            why = ", since the bootstrap flatters a learner that memorises its rows"
            why *= self.options.method is None
            notes.append(
                f"The whole procedure is judged by {self._description()}{why}. "
                "The corrected values are those of each repeat's out-of-fold predictions, averaged."
            )
        elif seen < _MEMORISING * unseen and unseen - seen > 0.1 * self.model.rows.y.var():
            flattered = (
                f"This learner memorises its rows: its squared error is {seen:.3g} in those it saw and "
                f'{unseen:.3g} in others, so method="{self.method}" misjudges it. Use '
                "cross-validation, the default: leave out method= and B=."
            )
            if not self.options.as_rms:
                raise RmscalError(flattered)
            notes.append(flattered)
            warn(flattered)
        if certain:
            notes.append(
                f"A refit gives {certain:,.1f} rows a risk of exactly 0 or 1, on average. On the "
                "logit scale they count as 0.001 and 0.999, or as the most extreme other risk if "
                "that is further out."
            )
        return notes

    def _notes(self) -> list[str]:
        notes, used = self.model.rows.weight_notes(), self.model.origin.used
        if not used.all():
            notes.append(f"The fit left out {(~used).sum():,} of {plural(len(used), 'row')}.")
        if isinstance(self.model, Procedure):
            notes += self.model.cluster_notes()
        if isinstance(self.plan, plans.BalancedFolds) and self.model.outcome.levels:
            notes.append(
                "The folds are stratified by the outcome, and rows sit out of training where that "
                "gives every fold's model the same numbers of events and non-events."
            )
        if self.subset:
            notes.append(
                f"Fitted to all rows, and scored on the {self.subset.rows.sum():,} in the subset."
            )
        plan = self.plan
        if (
            isinstance(plan, plans.CrossValidation)
            and plan.differs_from_rms
            and not (plan.as_rms or self.tests_alone)
        ):
            notes.append(f"Each row is tested once, which R's folds miss at this size. {AS_RMS}")
        return notes
