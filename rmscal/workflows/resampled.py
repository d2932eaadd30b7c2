"""What the verbs that resample share: their options, their run, and their results' fields."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.display.numbers import plural
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, choice, confidence_level, flag, warn, whole_number
from rmscal.formula.doubts import check_spelling
from rmscal.formula.vectors import to_vector
from rmscal.measures.sample import Sample
from rmscal.models.adapt import as_regression
from rmscal.models.base import Model, Refits
from rmscal.models.procedure import Procedure
from rmscal.models.refitting import RegressionModel
from rmscal.models.stepdown import StepDown
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.resampling import engine, plans
from rmscal.resampling.engine import Measure, Replicates, Watcher
from rmscal.resampling.failures import Failures
from rmscal.resampling.held_out import HeldOut
from rmscal.resampling.optimism import Corrected, Correction
from rmscal.workflows.seeds import Seed

MAX_RESAMPLES = 100_000
AS_RMS = "as_rms=True gives R's figures."
_OUT_OF_BAG_PULL = 0.632
_MOST_FOLDS_UNASKED = 20
_MEMORISING = 0.65  # error in the rows seen, over that in the others
_STEP_DOWN = ("rule", "type", "sls", "aics", "force")


@dataclass(frozen=True)
class Options:
    """The resampling options as the user gave them; see `validate`."""

    B: int | None = None
    method: str | None = None
    seed: int | RRandom | None = None
    bw: bool = False
    rule: str = "aic"
    type: str = "residual"
    sls: float = 0.05
    aics: float = 0
    force: Any = None
    group: Any = None
    cluster: Any = None
    kint: int | None = None
    repeats: int | None = None
    conf_int: float | None = 0.95
    as_rms: bool = False
    n_jobs: int | None = None
    progress: bool | None = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Options:
        """Those of a verb's arguments that are resampling options."""
        return cls(
            **{name: arguments[name] for name in cls.__dataclass_fields__ if name in arguments}
        )

    def changed(self) -> list[str]:
        """Those that differ from their defaults."""
        pairs = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return [
            name
            for name, value, usual in pairs
            if (value is not None if usual is None else np.any(value != usual))
        ]


@dataclass(frozen=True)
class Selection:
    """What step-down kept: in the model of all rows, and in each usable resample."""

    terms: tuple[str, ...]
    original: Bools
    resamples: Bools

    def printout(self) -> list[Part]:
        rows = [
            [term, "yes" if original else "no", f"{kept.sum():,}", f"{kept.mean():.0%}"]
            for term, original, kept in zip(
                self.terms, self.original, self.resamples.T, strict=True
            )
        ]
        parts: list[Part] = [
            Heading(f"Terms kept by step-down, in {plural(len(self.resamples), 'resample')}"),
            Table(["", "All rows", "Resamples", "Share"], rows),
        ]
        if empty := int((~self.resamples.any(axis=1)).sum()):
            parts.append(
                Note(
                    f"Step-down kept nothing in {plural(empty, 'resample')}. Constant predictions "
                    "have no calibration curve or slope; n counts those that have."
                )
            )
        return parts


@dataclass(frozen=True)
class Account:
    """How a run went; its results share one."""

    method: str
    B: int
    description: str
    conf_int: float | None
    seed: Seed
    failures: Failures
    selection: Selection | None
    notes: tuple[str, ...]

    def printout(self, corrections: Sequence[str] = ()) -> list[Part]:
        notes = [*corrections, *self.notes, *self.failures.notes(), *self.seed.notes()]
        return [*(self.selection.printout() if self.selection else []), *map(Note, notes)]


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
        model = _model(fit, options, verb)
        usual = "crossvalidation" if isinstance(model, Procedure) else "boot"
        method = (
            usual if options.method is None else choice("method", options.method, plans.METHODS)
        )
        if method == "randomization":
            model = model.one_row_per_subject()
        level = None if options.conf_int in (None, 0) else confidence_level(options.conf_int)
        if level and method != "boot" and "conf_int" in options.changed():
            raise RmscalError('conf_int= does not apply: only method="boot" gives limits.')
        plan = _plan(model, method, options)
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
        return self.model.outcome.event(self.model.event_level)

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

    def levels(self, option: str) -> Ints | None:
        """Each record's `group` or `cluster`, numbered from 0."""
        return _levels(self.model, option, getattr(self.options, option))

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
            measures,
            stream,
            options.n_jobs,
            options.progress,
            watcher,
        )
        if run.failures:
            warn(run.failures.notes()[0])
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
            partial = (corrected.n > 0) & (corrected.n < self.plan.size)
            renormalised = run.share is not None and not options.as_rms and partial.any()
            note = f"The .632 weights were renormalised over the resamples with a value. {AS_RMS}"
            results.append(Resampled(account, replicates, corrected, (note,) * bool(renormalised)))
        return results

    def _description(self) -> str:
        plan = self.plan
        if isinstance(plan, plans.CrossValidation):
            repeats = f", repeated {plan.repeats} times" * (plan.repeats > 1)
            what = f"{plan.folds}-fold cross-validation{repeats}"
        else:
            noun = {"boot": "bootstrap resample", ".632": ".632 bootstrap resample"}
            what = plural(plan.size, noun.get(self.method, "permutation"))
        clusters = f" of {plan.units.n:,} clusters" * (plan.units.first is not None)
        return (
            what
            + clusters
            + f" in {len(plan.units.strata):,} strata" * (len(plan.units.strata) > 1)
        )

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
            notes.append(
                f"This learner memorises its rows: its squared error is {seen:.3g} in those it saw and "
                f"{unseen:.3g} in the others, so the bootstrap flatters it. Use cross-validation."
            )
            warn(notes[-1])
        if certain:
            notes.append(
                f"A refit gives {certain:,.1f} rows a risk of exactly 0 or 1, on average. They are "
                "left out of what is fitted on the logit scale, and of nothing else."
            )
        return notes

    def _notes(self) -> list[str]:
        notes, used = self.model.rows.weight_notes(), self.model.origin.used
        if not used.all():
            notes.append(f"The fit left out {(~used).sum():,} of {plural(len(used), 'row')}.")
        plan = self.plan
        if (
            isinstance(plan, plans.CrossValidation)
            and plan.differs_from_rms
            and not (plan.as_rms or self.tests_alone)
        ):
            notes.append(f"Each row is tested once, which R's folds miss at this size. {AS_RMS}")
        return notes


@dataclass(frozen=True)
class Resampled:
    """One measure's share of a run.

    Attributes:
        corrections: Where this result departs from R's.
    """

    account: Account
    replicates: Replicates
    corrected: Corrected
    corrections: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False, eq=False)
class ResampledResult(Printable):
    """What every optimism-corrected result carries besides its `table`."""

    table: pd.DataFrame
    resampled: Resampled

    @property
    def B(self) -> int:
        """How many resamples were drawn."""
        return self.resampled.account.B

    @property
    def method(self) -> str:
        return self.resampled.account.method

    @property
    def seed(self) -> int | RRandom:
        """What to pass as `seed=` to repeat this result."""
        return self.resampled.account.seed.value()

    @property
    def failures(self) -> Failures:
        """How many resamples were dropped or separated, and why."""
        return self.resampled.account.failures

    @property
    def replicates(self) -> pd.DataFrame:
        """A row per resample; `["training"]` and `["test"]` have a column per row of `table`."""
        values = self.resampled.replicates
        samples = {"training": values.training, "test": values.test}
        frames = {name: self._per_index(part) for name, part in samples.items()}
        return pd.concat(frames, axis=1).rename_axis("resample")

    @property
    def monte_carlo_se(self) -> pd.Series:
        """The standard error that a finite B leaves in each corrected value."""
        error = self._per_index(self.resampled.corrected.monte_carlo_error[None])
        return error.iloc[0].rename("monte_carlo_se")

    @property
    def kept(self) -> pd.DataFrame | None:
        """With `bw=True`, whether each term was kept in each usable resample."""
        selection = self.resampled.account.selection
        if selection is None:
            return None
        return pd.DataFrame(selection.resamples, columns=selection.terms, copy=True)

    def _per_index(self, values: Floats) -> pd.DataFrame:
        return pd.DataFrame(values[:, : len(self.table)], columns=self.table.index, copy=True)


def _model(fit: Any, options: Options, verb: str) -> Model:
    given = {name: getattr(options, name) for name in _STEP_DOWN}
    changed = [name for name in options.changed() if name in _STEP_DOWN]
    if not flag("bw", options.bw) and changed:
        raise RmscalError(f"{changed[0]}= is an option of step-down, which needs bw=True.")
    if isinstance(fit, Procedure):
        for name in {"bw", "kint"}.intersection(options.changed()):
            raise RmscalError(
                f"{name}= does not apply to a procedure, which makes its own choices."
            )
        return fit
    regression = as_regression(fit, verb)
    k = regression.n_intercepts
    kint = (k + 1) // 2 if options.kint is None else whole_number("kint", options.kint, 1, k)
    return RegressionModel(
        regression, kint, StepDown.of(regression, **given) if options.bw else None
    )


def _plan(model: Model, method: str, options: Options) -> plans.Plan:
    group, cluster = (_levels(model, name, getattr(options, name)) for name in ("group", "cluster"))
    units, folded = plans.Units.of(model.rows, group, cluster), method == "crossvalidation"
    size = (
        (10 if folded else 40)
        if options.B is None
        else whole_number("B", options.B, 1, MAX_RESAMPLES)
    )
    if folded:
        usual = 5 if isinstance(model, Procedure) else 1
        repeats = usual if options.repeats is None else options.repeats
        repeats = whole_number("repeats", repeats, 1, MAX_RESAMPLES // size)
        if isinstance(model, Procedure) and options.method is None and size > _MOST_FOLDS_UNASKED:
            raise RmscalError(
                f"A procedure is cross-validated, so B={size:,} would mean that many folds. Say "
                'method="boot" or method="crossvalidation".'
            )
        return plans.CrossValidation(units, size, repeats, options.as_rms)
    if options.repeats is not None:
        raise RmscalError('repeats= is an option of method="crossvalidation".')
    if units.strata.max() == 1:
        raise RmscalError("Every level of group has one member, so no resample could differ.")
    if method == "randomization" and cluster is not None:
        raise RmscalError(
            "Randomization permutes single outcomes, so it cannot keep clusters whole."
        )
    kinds = {"boot": plans.Bootstrap, ".632": plans.OutOfBag, "randomization": plans.Randomization}
    return kinds[method](units, size)


def _levels(model: Model, argument: str, values: Any) -> Ints | None:
    if values is None:
        return None
    series = model.origin.per_record(argument, values)
    vector = to_vector(series, argument, dates_as_levels=True)
    check_spelling(vector, argument)
    if vector.missing.any():
        raise RmscalError(
            f"{argument} is missing for {plural(int(vector.missing.sum()), 'row')} that the fit used."
        )
    return pd.factorize(vector.values, sort=True)[0].astype(np.int64)
