"""A Cox regression of one cause on arrays, which fits those of any other causes when asked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from rmscal.errors import AS_RMS, RmscalError, listing, warn
from rmscal.measures.censored.follow_up import EVENT
from rmscal.measures.censored.histories import Histories
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox.baseline import Baseline
from rmscal.numerics.cox.likelihood import CoxDesign
from rmscal.numerics.cox.newton import CoxSolution
from rmscal.numerics.cox.residuals import CoxResiduals
from rmscal.numerics.newton import Status
from rmscal.regression.conditioning import check_rank
from rmscal.regression.cox.subjects import doubt_about_rows, goes_on_after_event, overlaps
from rmscal.regression.regression import Regression

if TYPE_CHECKING:
    from rmscal.regression.cox.family import Cox

# The rows of `y`. A subject is numbered from 1, or is 0 if subjects were not named.
ENTRY, TIME, STATUS, STRATUM, SUBJECT, UNMERGED_ENTRY, UNMERGED_TIME = range(7)

_PROBE_STEPS, _FADED = 10, 0.2  # so far along, a direction without a maximum has lost its curvature
_MOST_CANCELLATION = 1e11  # leaves five of a double's digits


@dataclass(frozen=True)
class CoxRegression(Regression):
    """`solution` is how the search for `parameters` went."""

    family: Cox
    solution: CoxSolution | None = None

    @cached_property
    def histories(self) -> Histories:
        rows, family = self.rows, self.family
        return Histories(
            rows.y[[UNMERGED_ENTRY, UNMERGED_TIME, STATUS]] if family.as_rms else rows.y[:3],
            rows.weight,
            unit=rows.sampling_weight,
            stratum=self.stratum if len(family.strata) > 1 else None,
            subject=None if family.as_rms else self.subject,
            efron=family.ties == "efron",
            cause=family.status,
        )

    @cached_property
    def stratum(self) -> Ints:
        return self.rows.y[STRATUM].astype(np.int64)

    @cached_property
    def subject(self) -> Ints | None:
        """Each row's, if some have several. A cluster whose rows follow one another is a subject."""
        y, cluster = self.rows.y, self.cluster_of_row
        if y[SUBJECT].any():
            subject = y[SUBJECT].astype(np.int64) - 1
        elif cluster is not None and (y[ENTRY] > 0).any() and not overlaps(y, cluster):
            subject = cluster
        else:
            return None
        return subject if subject.max() + 1 < len(subject) else None

    @cached_property
    def doubt_about_rows(self) -> str | None:
        """Why the rows look like pieces of subjects who were not named, if they do."""
        if self.rows.y[SUBJECT].any():
            return None
        y = self.rows.by_record(self.rows.y[:3])
        return doubt_about_rows(y, self.origin)

    @cached_property
    def recurs(self) -> bool:
        """Whether subjects can have several events."""
        return self.subject is not None and goes_on_after_event(self.rows.y, self.subject)

    @property
    def n_subjects(self) -> int:
        return round(float(self.rows.count @ self.histories.share))

    @cached_property
    def centre(self) -> Floats:
        """The mean of the scaled columns, where the linear predictor is 0."""
        return np.asarray(self.rows.weight @ self.columns.values / self.rows.weight.sum())

    @cached_property
    def design(self) -> CoxDesign:
        histories = self.histories
        return CoxDesign(
            histories.sets,
            self.columns.values,
            efron=histories.efron,
            offset=self.offset,
            unit=histories.unit,
            centre=self.centre,
        )

    def with_cluster(self, cluster: Any) -> CoxRegression:
        return cast(CoxRegression, super().with_cluster(cluster).split_by_cluster())

    def for_family(self, **changes: Any) -> CoxRegression:
        """The same data, solved again under another rule or for another cause."""
        return replace(self, family=replace(self.family, **changes)).solve()

    def solve(self) -> CoxRegression:
        self._check_size()
        if self.origin.cluster is None and not self.family.as_rms and self.recurs:
            assert self.subject is not None  # whose events are not independent
            return self.with_cluster(self.rows.by_record(self.subject)).solve()
        shared = self.origin.cluster is not None and self.rows.of_record is not None
        posed = cast(CoxRegression, self.split_by_cluster()) if shared else self
        solution = self.family.maximise(posed.likelihood())
        if not solution.usable[0]:
            raise posed._failure(solution)
        separated = bool(solution.status[0] == Status.SEPARATED)
        solved = replace(
            posed, parameters=solution.parameters[0], separated=separated, solution=solution
        ).sharing(posed, "histories", "design")
        solved._check_cancellation()
        return solved

    def sharing(self, other: CoxRegression, *names: str) -> CoxRegression:
        """With what another has worked out already, and which holds for this one too."""
        vars(self).update({name: getattr(other, name) for name in names})
        return self

    def check_clusters(self) -> None:
        subject, cluster = self.subject, self.cluster_of_row
        if subject is None or cluster is None:
            return
        if len(np.unique(subject * (cluster.max() + 1) + cluster)) > subject.max() + 1:
            raise RmscalError("Each subject's rows must lie in one cluster, and some do not.")

    def polish(self) -> CoxRegression:
        """R's stopping rule stands."""
        return self.solve()

    @cached_property
    def causes(self) -> tuple[CoxRegression, ...]:
        """This fit, and then that of each competing cause."""
        others = np.unique(self.rows.y[STATUS][self.rows.y[STATUS] > EVENT]).astype(int)
        return self, *(self.for_family(status=int(status)) for status in others)

    @cached_property
    def residuals(self) -> CoxResiduals:
        return CoxResiduals(self.design, self.parameters, self.rows.weight)

    @cached_property
    def baseline(self) -> Baseline:
        with np.errstate(all="ignore"):
            units = self.independent_parts
            return Baseline(self.residuals, self.inverse_information, self.covariance, units)

    @cached_property
    def independent_parts(self) -> Any:
        """For robust variances: adds up the rows' influences, each of unit weight, by cluster."""
        if not self.is_robust:
            return None
        rows, places = self.rows, np.arange(self.rows.size)
        if (cluster := self.cluster_of_row) is None:
            return csr_array((rows.weight / np.sqrt(rows.count), (places, places)))
        count = cluster.max() + 1
        return csr_array((rows.weight * np.sqrt(count / (count - 1)), (cluster, places)))

    @cached_property
    def drift(self) -> Floats | None:
        if not self.separated:
            return None
        assert self.solution is not None
        further = self.parameters + _PROBE_STEPS * self.solution.remaining
        with np.errstate(all="ignore"):
            there = self.likelihood().evaluate(further, np.ones(1, bool)).information[0]
        try:
            kept, directions = eigh(np.nan_to_num(there), self.at_solution.information[0])
        except np.linalg.LinAlgError:  # all curvature is lost already
            return np.eye(len(there))
        return np.asarray(directions.T[kept < max(_FADED, 1.01 * kept[0])])

    def _failure(self, solution: CoxSolution) -> RmscalError:
        check_rank(self.slope_columns, self.names)
        event = self.family.outcome.event_of(self.family.status)
        remedy = "Use fewer predictors, or penalty="
        if self.family.status != EVENT:
            remedy = "Each competing cause has its own model: merge rare ones, or use penalty="
        if solution.status[0] == Status.SINGULAR:
            return RmscalError(
                f"{self.names[solution.dependent[0]]!r} tells nothing about {event}: among the rows "
                "at risk at each event it is constant, or follows from the other predictors. A "
                f"predictor that is also in strat() does that, as do too few events. {remedy}."
            )
        reach = np.abs(solution.parameters[0]) * self.design.reach
        growing = [self.names[j] for j in np.flatnonzero(reach >= 0.1 * reach.max())]
        return RmscalError(
            f"The fit does not converge, which points to separation: {listing(growing)} can tell "
            f"the order of the times to {event} perfectly. {remedy}."
        )

    def _check_cancellation(self) -> None:
        """Late entrants are taken out of running totals, which then hold their rounding errors."""
        if not len((sets := self.histories.sets).late) or self.separated:
            return
        risk = self.residuals.weight * self.residuals.relative_risk
        at_risk = sets.sum_at_risk(risk)
        for own in map(sets.of_stratum, range(sets.n_strata)):
            later = np.maximum.accumulate(at_risk[own][::-1])[::-1]
            if (later > _MOST_CANCELLATION * at_risk[own]).any():
                raise RmscalError(
                    "The rows that enter late have hazard ratios above 1e11 against those at risk "
                    "before, which is past what can be computed. Look for an outlier, or for a "
                    "predictor that rises with time itself."
                )

    def warn_if_separated(self) -> None:
        """And of all else that the user should hear at once."""
        self.check_clusters()
        for cause in self.causes:
            if cause.separated:
                warn(
                    f"Separation: {listing(np.compress(cause.unbounded, self.names))} can tell the "
                    f"order of the times to {self.family.outcome.event_of(cause.family.status)} "
                    "perfectly in some rows, so the coefficients grow without limit, and have no "
                    "Wald tests or limits. Merge rare levels, use fewer predictors, or use penalty=."
                )
        if not self.family.as_rms and self.doubt_about_rows:
            warn(self.doubt_about_rows)

    def notes(self) -> list[str]:
        """Where the fit's figures are not R's."""
        y, notes = self.rows.y, []
        if self.family.as_rms:
            return []
        if self.subject is not None:
            rows = self.rows.n_subjects
            notes.append(f"{rows:,} start-stop rows are counted as {self.n_subjects:,} subjects.")
        if self.recurs:
            notes.append(
                "Events recur, so a subject's rows are not taken as independent. Predicted risks "
                "hold only if an event leaves the hazard of the next unchanged."
            )
        if len(self.family.strata) > 1:
            notes.append("Dxy compares subjects within strata.")
        if (y[:2] != y[UNMERGED_ENTRY:]).any():
            notes.append("Times that differ only by rounding error are tied.")
        if self.solution is not None and self.solution.went_on[0]:
            notes.append("The search went on past R's stopping rule, which fell short.")
        return [" ".join([*notes, AS_RMS])] if notes else []

    def starts(self) -> Floats:
        """Each stratum's first entry."""
        starts = np.full(len(self.family.strata), np.inf)
        np.minimum.at(starts, self.stratum, self.rows.y[ENTRY])
        return starts

    def ends(self) -> Floats:
        """Each stratum's last time."""
        ends = np.zeros(len(self.family.strata))
        np.maximum.at(ends, self.stratum, self.rows.y[TIME])
        return ends

    def events(self) -> Bools:
        return np.asarray(self.rows.y[STATUS] == self.family.status)
