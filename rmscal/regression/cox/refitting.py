"""A Cox regression as the resampling engine sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from rmscal.data.rows import Origin
from rmscal.data.surv import AT_THE_HORIZON
from rmscal.display.numbers import plural
from rmscal.errors import AS_RMS, RmscalError, listing, warn
from rmscal.measures.censored.cox_indexes import CoxAndHorizonIndexes, CoxIndexes
from rmscal.measures.censored.histories import Forecasts, Histories, SurvivalSample
from rmscal.measures.censored.sample import Risks, from_cloglog
from rmscal.measures.measure import Indexes
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.columns import SharedColumns
from rmscal.numerics.cox.incidence import incidence
from rmscal.numerics.cox.newton import R_EPS, CoxSolution
from rmscal.numerics.newton import Status
from rmscal.outcomes.survival import Survival
from rmscal.regression.cox.regression import CoxRegression
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.stepdown import StepDown
from rmscal.resampling.model import Details, Refits, Training
from rmscal.resampling.options import ResamplingOptions

_R_MOST_STEPS = 10


@dataclass(frozen=True)
class _Refits(Refits):
    """The predictions are linear predictors. Each array has a row per model.

    Attributes:
        risks: By the horizon: as log(-log(1 - risk)), unless causes compete.
        deviances: Without predictors and with them, unpenalised.
        source: If outcomes were permuted, the row that each was given to.
    """

    risks: Floats | None = None
    deviances: Floats | None = None
    source: Ints | None = None


@dataclass(frozen=True)
class _Cause:
    """A batch of fits of one cause. `hazard` holds its baseline's steps, if they are needed."""

    regression: CoxRegression
    parameters: Floats
    hazard: Floats | None

    def take(self, members: Bools) -> _Cause:
        hazard = None if self.hazard is None else self.hazard[members]
        return _Cause(self.regression, self.parameters[members], hazard)


class CoxModel(RegressionModel):
    """Each refit has its own coefficients and baseline, and its own model of any other cause.

    Args:
        r_ties: The rule for ties that R's refits follow, where it is not the fit's own.
    """

    regression: CoxRegression
    outcome: Survival

    def __init__(
        self,
        regression: CoxRegression,
        outcome: Survival | None = None,
        step_down: StepDown | None = None,
        r_ties: str | None = None,
    ) -> None:
        super().__init__(regression, 1, step_down, regression.family.as_rms)
        self.regression, self.outcome = regression, outcome or regression.family.outcome
        self.r_ties = r_ties
        self.rows = replace(regression.rows, y=regression.histories.y)

    def configured(self, options: ResamplingOptions) -> CoxModel:
        regression, outcome, as_rms = self.regression, self.outcome, options["as_rms"]
        if options["kint"] is not None:
            raise RmscalError("kint= does not apply to a Cox model. Its target is set by u=.")
        if options["u"] is not None:
            outcome = outcome.at(u=options["u"])
        if options["cluster"] is not None and not as_rms:  # R's step-down ignores them
            regression = regression.with_cluster(options["cluster"])
        if regression.family.as_rms != as_rms:
            regression = regression.for_family(as_rms=as_rms)
        if not as_rms:
            regression.check_clusters()
            if regression.doubt_about_rows:
                raise RmscalError(regression.doubt_about_rows)
            if regression.recurs and outcome.horizon is not None:
                raise RmscalError(
                    "u= judges the risk of a first event, but subjects here are at risk again "
                    "after one. Fit each subject's rows up to its first event, or leave out u=."
                )
        step_down = StepDown.of(regression, options) if options["bw"] else None
        if step_down and not options["as_rms"]:
            step_down.keep_separated(regression)
        model = CoxModel(regression, outcome, step_down, self.r_ties)
        if short := model._short_strata():
            warn(short)
        return model

    @property
    def origin(self) -> Origin:
        """Subjects are drawn whole."""
        origin, subject = self.regression.origin, self.regression.subject
        if origin.cluster is not None or subject is None:
            return origin
        return replace(origin, cluster=self.rows.by_record(subject))

    @property
    def n_subjects(self) -> int:
        return self.regression.n_subjects

    def one_row_per_subject(self) -> CoxModel:
        regression = cast(CoxRegression, self.regression.one_row_per_subject())
        return CoxModel(regression, self.outcome, self.step_down, self.r_ties)

    def without_selection(self) -> CoxModel:
        return CoxModel(self.regression, self.outcome)

    @cached_property
    def histories(self) -> Histories:
        return self.regression.histories.until(self.outcome.horizon)

    def predicted(self, refits: Refits) -> Floats:
        assert isinstance(refits, _Refits)
        assert refits.risks is not None
        return refits.risks if self._competes else from_cloglog(refits.risks)

    def sample(self, refits: Refits, fits: slice, y: Floats, weight: Floats) -> Any:
        assert isinstance(refits, _Refits)
        assert refits.deviances is not None
        values = [each[fits] for each in (refits.predictions, refits.risks) if each is not None]
        forecasts = self._forecasts(*values)
        sample = SurvivalSample(forecasts, self.histories, weight, refits.deviances[fits])
        if refits.source is not None:
            source = refits.source[fits]
            moved = self._forecasts(*(np.take_along_axis(each, source, 1) for each in values))
            sample = replace(sample, forecasts=moved, unpermuted=forecasts, source=source)
        return sample.for_measures()

    def indexes(self, as_rms: bool) -> Indexes:
        is_ideal = self.regression.offset is None and self.regression.penalty is None
        kind = CoxIndexes if self.outcome.horizon is None else CoxAndHorizonIndexes
        return kind(is_ideal, as_rms)

    def departures(self, details: Details) -> list[str]:
        if went_on := int(details["went on"].sum()):
            return [f"{plural(went_on, 'fit')} went on past R's stopping rule, which fell short."]
        return []

    def notes(self) -> list[str]:
        notes, regression = [], self.regression
        if regression.histories.subject is not None:
            notes.append(
                f"The start-stop rows are counted and drawn as {regression.n_subjects:,} subjects. "
                + AS_RMS
            )
            if self.outcome.horizon is not None:
                notes.append("A subject's risk is predicted from the predictors in its first row.")
        family = regression.family
        if not self.as_rms and (self.r_ties or family.ties, R_EPS) != (family.ties, family.eps):
            notes.append(f"The refits keep the fit's eps and its rule for ties. {AS_RMS}")
        if short := self._short_strata():
            notes.append(short)
        return notes

    def apparent(self) -> Refits:
        assert self.regression.solution is not None
        solution = self.regression.solution.take(np.ones(1, bool))
        return self._refits(self._causes, self.rows.weight[None], solution)

    def refit(self, training: Training) -> Refits:
        causes = self._refitted
        if training.permutation is None:
            return self._refits(causes, self.rows.weigh(training.counts))
        sources = np.argsort(training.permutation, axis=1)
        weight = self.rows.weight[None]
        moved = ([_moved(cause, source) for cause in causes] for source in sources)
        pairs = zip(moved, sources, strict=True)
        return _joined([self._refits(own, weight, source=source) for own, source in pairs])

    @property
    def _competes(self) -> bool:
        return self.outcome.horizon is not None and len(self.regression.causes) > 1

    @property
    def _causes(self) -> tuple[CoxRegression, ...]:
        return self.regression.causes if self._competes else (self.regression,)

    @cached_property
    def _refitted(self) -> tuple[CoxRegression, ...]:
        """R's refits forget the fit's `eps`, and in `calibrate` its rule for ties."""
        family = self.regression.family
        rule = self.r_ties or family.ties, R_EPS
        if not self.as_rms or rule == (family.ties, family.eps):
            return self._causes
        return tuple(cause.for_family(ties=rule[0], eps=rule[1]) for cause in self._causes)

    def _refits(
        self, causes: Any, weight: Floats, known: CoxSolution | None = None, source: Any = None
    ) -> Refits:
        """Fit every cause, count the failures, and predict."""
        main, details = causes[0], dict[str, np.ndarray]()
        failures = self._unfit(weight)
        places = np.arange(len(weight))
        likelihood = main.likelihood(weight)
        solution = known or main.family.maximise(likelihood)
        usable = self._usable(solution, places, failures, strict=known is None)
        if self.step_down and usable.any():
            likelihood, places = likelihood.take(usable), places[usable]
            solution, details["kept"] = self._stepped_down(likelihood, solution.take(usable))
            usable = self._usable(solution, places, failures, strict=known is None)
        details["went on"] = solution.went_on
        fitted = [self._cause(main, likelihood, solution.parameters)]
        for other in causes[1:]:
            fitted.append(self._other_cause(other, likelihood.weight, places, failures))
            usable &= ~np.isin(places, list(failures))
        if not usable.any():
            return Refits(np.empty(0), failures)
        fitted, solution = [cause.take(usable) for cause in fitted], solution.take(usable)
        linear = np.stack([self._linear(cause) for cause in fitted], axis=1)
        unpenalised = solution.deviance - main.penalty_of(solution.parameters)
        return _Refits(
            linear[:, 0],
            failures,
            int((solution.status == Status.SEPARATED).sum()),
            details={name: values[usable] for name, values in details.items()},
            risks=self._risks(fitted, linear),
            deviances=np.column_stack([solution.null_deviance, unpenalised]),
            source=None if source is None else source[None],
        )

    def _unfit(self, weight: Floats) -> dict[int, str]:
        """Risks need every stratum's baseline."""
        failures, labels = {}, self.regression.family.strata
        if self.outcome.horizon is not None and len(labels) > 1:
            for place, row in enumerate(weight):
                present = np.bincount(self.regression.stratum, row) > 0
                if not present.all():
                    failures[place] = f"no row was in the stratum {labels[present.argmin()]}"
        return failures | self.outcome.unfit(self.rows.y[:, None], weight)

    def _usable(
        self, solution: CoxSolution, places: Ints, failures: dict[int, str], strict: bool
    ) -> Bools:
        if self.as_rms and strict:
            solution.status[solution.usable & (solution.steps >= _R_MOST_STEPS)] = Status.DIVERGED
        earlier = dict(failures)
        usable = self._note_failures(solution, places, failures)
        failures |= earlier
        return usable & ~np.isin(places, list(earlier)) if earlier else usable

    def _stepped_down(self, likelihood: Any, full: CoxSolution) -> tuple[CoxSolution, Bools]:
        assert self.step_down is not None
        at = likelihood.evaluate(full.parameters, np.ones(len(full.status), bool))
        covariances = self.regression.covariances(likelihood, full.parameters, at)
        reduced = self.step_down(full.parameters, covariances)
        if (changed := np.asarray(~reduced.kept.all(axis=1))).any():
            smaller = replace(likelihood, free=reduced.free).take(changed)
            for name, values in vars(self._refitted[0].family.maximise(smaller)).items():
                getattr(full, name)[changed] = values
        return full, reduced.kept

    def _cause(self, regression: CoxRegression, likelihood: Any, parameters: Floats) -> _Cause:
        needed = self.outcome.horizon is not None
        hazard = likelihood.walked.at(parameters).hazard if needed else None
        return _Cause(regression, parameters, hazard)

    def _other_cause(
        self, regression: CoxRegression, weight: Floats, places: Ints, failures: dict[int, str]
    ) -> _Cause:
        """It keeps all the terms. A resample in which it never happens has no hazard of it."""
        likelihood, family = regression.likelihood(weight), regression.family
        solution = family.maximise(likelihood)
        reason = f"the model of the competing {family.outcome.event_of(family.status)} failed"
        for place in places[~solution.usable & (weight @ regression.events() > 0)]:
            failures.setdefault(int(place), reason)
        return self._cause(regression, likelihood, solution.parameters)

    def _linear(self, cause: _Cause) -> Floats:
        """Of the rows as they were before any permuting, centred as the cause's baseline is."""
        linear = self.regression.design.linear_predictor(cause.parameters)
        if (shift := self.regression.centre - cause.regression.centre).any():
            linear += (cause.parameters @ shift)[:, None]
        return linear

    def _risks(self, causes: list[_Cause], linear: Floats) -> Floats | None:
        if self.outcome.horizon is None:
            return None
        u, stratum = self.outcome.horizon * AT_THE_HORIZON, self.regression.stratum
        own = [(cause.regression.histories.sets, cast(Floats, cause.hazard)) for cause in causes]
        if len(causes) == 1:
            baseline = own[0][0].accumulate(own[0][1], np.array([u]))[:, :, 0]
            return linear[:, 0] + np.log(baseline)[:, stratum]
        risks = np.empty(linear[:, 0].shape)
        for number in np.unique(stratum):
            times = [sets.time[sets.of_stratum(number)] for sets, _ in own]
            shared = np.unique(np.concatenate(times))
            steps = np.zeros((len(linear), len(causes), len(shared)))
            for place, (sets, hazard) in enumerate(own):
                steps[:, place, shared.searchsorted(times[place])] = hazard[
                    :, sets.of_stratum(number)
                ]
            relative = np.exp(np.minimum(linear[:, :, stratum == number], 500))
            risks[:, stratum == number] = incidence(steps[:, :, shared <= u], relative)[0]
        return np.minimum(risks, 1)

    def _forecasts(self, linear: Floats, risks: Floats | None = None) -> Forecasts:
        resolution = self.regression.resolution
        if risks is None:
            return Forecasts(linear, None, resolution)
        if self._competes:
            return Forecasts(linear, Risks(risks, "risk", resolution / 100), resolution)
        return Forecasts(linear, Risks(risks, "cloglog", resolution), resolution)

    def _short_strata(self) -> str | None:
        if self.outcome.horizon is None:
            return None
        short = self.regression.ends() * AT_THE_HORIZON < self.outcome.horizon
        if not short.any() or short.all():  # the latter is an error
            return None
        rows = plural(int(self.rows.count[short[self.regression.stratum]].sum()), "row")
        strata = listing(np.compress(short, self.regression.family.strata))
        return (
            f"Follow-up ends before u in the stratum {strata} ({rows}), whose risks are therefore "
            "those by its last time."
        )


def cox_model(regression: Any, verb: str) -> CoxModel:
    return CoxModel(regression, r_ties="efron" if verb == "calibrate" else None)


def _moved(regression: CoxRegression, source: Ints) -> CoxRegression:
    """Each outcome, with its stratum and weight, beside the predictors of another row."""
    offset = None if regression.offset is None else regression.offset[source]
    columns = SharedColumns(regression.columns.values[source])
    return replace(regression, columns=columns, offset=offset).sharing(regression, "histories")


def _joined(singles: list[Refits]) -> Refits:
    failures = {place: each.failures[0] for place, each in enumerate(singles) if each.failures}
    if not (fitted := [each for each in singles if isinstance(each, _Refits)]):
        return Refits(np.empty(0), failures)
    arrays: dict[str, Any] = {
        name: np.concatenate([getattr(each, name) for each in fitted])
        for name, values in vars(fitted[0]).items()
        if isinstance(values, np.ndarray)
    }
    details = {
        name: np.concatenate([f.details[name] for f in fitted]) for name in fitted[0].details
    }
    separated = sum(each.separated for each in fitted)
    return _Refits(failures=failures, separated=separated, details=details, **arrays)
