"""Predicted risks beside censored outcomes, as the external verbs take them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from rmscal.data.surv import Surv
from rmscal.data.vectors import Vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, listing, warn
from rmscal.measures.assessment import Assessor
from rmscal.measures.censored import customary
from rmscal.measures.censored.accuracy import Accuracy, accuracy
from rmscal.measures.censored.assessment import CensoredAssessor
from rmscal.measures.censored.completion import Completion, complete
from rmscal.measures.censored.curves import binned, fit_curve, to_smoother
from rmscal.measures.censored.follow_up import COMPETING, EVENT, FollowUp, join_rows
from rmscal.measures.censored.line import is_separated
from rmscal.measures.censored.sample import CensoredSample, Risks
from rmscal.measures.censored.split import SplitSurvey, split
from rmscal.measures.sample import Sample
from rmscal.measures.smooths import FittedCurve
from rmscal.measures.uncertainty import Survey
from rmscal.numerics.arrays import Bools, Floats
from rmscal.outcomes.event import check_same_target
from rmscal.outcomes.outcome import Outcome
from rmscal.outcomes.survival import FEW_AT_RISK, Survival
from rmscal.regression.cox.subjects import looks_split, overlaps
from rmscal.verbs.external.observations import Observations, check_risks, gather, observe

_SPLIT_SHARE = 0.2
_NOTICEABLE = (0.01, 0.005)  # in the AUC, and the Brier score
_MANY_UNSEEN, _SHARE_UNSEEN = 20, 0.02
_ASSUMPTIONS = {
    "spline": "The spline curve takes hazards to be proportional over all follow-up.",
    "pseudo": "Pseudo-values take censoring to be unrelated to risk.",
    "bins": "Observed risks are Kaplan-Meier's, or under competing risks Aalen-Johansen's. A bin "
    "that no one is followed to the horizon in has none.",
}


def observe_at(
    p: Any,
    y: Any,
    u: Any,
    event: object = None,
    *,
    as_rms: bool = False,
    scores: bool = False,
    **columns: Any,
) -> Observations:
    """`observe` for a binary outcome, or for a `Surv` at the horizon `u`."""
    if not isinstance(y, Surv):
        if u is not None:
            raise RmscalError(
                "u= is the horizon of a censored outcome. Leave it out, or give y as "
                "Surv(time, status)."
            )
        return observe(p, y, event, scores=scores, **columns)
    if event is not None:
        raise RmscalError("event= does not apply to a Surv, whose cause= names the event.")
    if np.ndim(u):
        raise RmscalError(
            "u must be one horizon here. Call this once for each, with that horizon's risks, and "
            "draw the results together with .plot(ax)."
        )
    outcome = Survival.of(y).at(u=u)
    outcome.require_target()
    check_same_target(p, outcome)
    if np.ndim(p) == 2 and np.shape(p)[1] > 1:
        raise RmscalError(f"p has {np.shape(p)[1]} columns. Pass that of the risk by u = {u:g}.")
    complete_rows = np.where(y.missing, np.nan, 0.0)
    column = pd.Series(complete_rows, y.index) if y.is_labelled else complete_rows
    risk, _, rest = gather(p, column, **columns)
    if not scores:
        check_risks(risk, otherwise="linear predictors, predict the risk by u instead")
    seen = CensoredObservations(
        risk, y.y.compress(rest["used"], axis=1), outcome, **rest, as_rms=as_rms
    )
    return seen.checked()


def observations_of(outcome: Outcome) -> type[Observations]:
    """The class that holds risks beside this kind of outcome."""
    return CensoredObservations if isinstance(outcome, Survival) else Observations


@dataclass(frozen=True)
class CensoredObservations(Observations):
    """`y` is (3, rows). `sample` and `survey` are of the cases and controls that the rows make.

    Attributes:
        as_rms: Take censoring to be unrelated to risk, and define each figure as R's packages do.
    """

    outcome: Survival
    as_rms: bool = False

    smoother_in_r, smoother_of_ties = "spline", None
    if_reversed = "p must be the risk of the event by u, which is 1 less the chance of survival."

    def checked(self) -> Self:
        """With a row per subject, in order of time for speed, and no group that cannot be judged."""
        self.outcome.check_target(self.y)
        order = np.argsort(self.y[1], kind="stable")
        seen = replace(self.take(order), by=self.by and self.by.take(order))
        seen = seen._joined()._without_short_groups()
        if self.as_rms and seen.follow_up.is_delayed:
            raise RmscalError("R has no such figures under delayed entry. Leave out as_rms=True.")
        if not seen.follow_up.spared.any():
            raise RmscalError(
                f"No row is seen to reach u = {seen.follow_up.horizon:g} without {self.outcome.event}"
                ". Choose an earlier horizon."
            )
        return seen

    @cached_property
    def follow_up(self) -> FollowUp:
        return self.outcome.follow_up(self.y, self.weight)

    @cached_property
    def subjects(self) -> CensoredSample:
        return CensoredSample(Risks(self.p[None]), self.follow_up, self.weight[None])

    @cached_property
    def sample(self) -> Sample:
        return self._split[0]

    @cached_property
    def survey(self) -> Survey:
        return self._split[1]

    @property
    def cases(self) -> Bools:
        return np.asarray(self.follow_up.status == EVENT)

    @property
    def controls(self) -> Bools:
        return self.follow_up.spared

    def smoother(self, given: object, *others: str) -> str:
        usual = self.smoother_in_r if self.as_rms and given is None else given
        return to_smoother(usual, others=tuple(name for name in others if name == "bins"))

    def smooth(
        self, name: str | None, knots: int | None = None, as_rms: bool = False
    ) -> FittedCurve:
        return fit_curve(self.subjects, self._drawn, self.smoother(name), knots)

    def bins(self, count: int, equal_width: bool, level: float) -> dict[str, Floats]:
        return binned(self.subjects, self._drawn, count, equal_width, level)

    def assessor(self, level: float) -> Assessor:
        kind = customary.CustomaryAssessor if self.as_rms else CensoredAssessor
        return kind(*self._split, level, self._completion, self._drawn)

    def net_benefit(self, thresholds: Floats) -> tuple[Floats, Floats]:
        if self.as_rms:
            return customary.net_benefit(self.subjects, self._drawn, thresholds)
        return super().net_benefit(thresholds)

    def heading(self) -> str:
        follow_up, parts = self.follow_up, [super().heading()]
        if follow_up.has_competing:
            parts.append(f"{(follow_up.status == COMPETING).sum():,} with a competing event")
        return f"{', '.join(parts)} and {follow_up.lost.sum():,} censored before then"

    def method_notes(self) -> list[str]:
        if self.as_rms:
            return ["As in R, censoring is taken to be unrelated to risk."]
        if not self.follow_up.lost.any():
            return []
        return [
            "A censored row counts by its chance of the event, given its prediction and its time, "
            "which allows for censoring that depends on the predicted risk."
        ]

    def curve_notes(self, smoother: str) -> list[str]:
        return [_ASSUMPTIONS[smoother]] if smoother in _ASSUMPTIONS else []

    def definitions(self) -> list[str]:
        notes = self.method_notes()
        if self.as_rms:
            source = "pseudo-values" if self.follow_up.has_competing else "a Cox model"
            return [*notes, f"The slope is from {source}, on the complementary log-log scale."]
        notes.append("The intercepts and the slope are on the complementary log-log scale.")
        return notes

    def departures(self) -> list[str]:
        if self.as_rms or self.follow_up.is_delayed or not self.follow_up.lost.any():
            return []
        ours, theirs = accuracy(self.sample)[0], Accuracy(as_rms=True)(self.subjects, "test")[0]
        if not (np.abs(ours - theirs) >= _NOTICEABLE).any():
            return []
        return [
            "R's packages weigh the rows that were not censored, whatever their risk, which gives "
            f"an AUC of {theirs[0]:.3f} and a Brier score of {theirs[1]:.3f}. as_rms=True gives all "
            "their figures."
        ]

    def doubts(self) -> list[str]:
        follow_up, notes = self.follow_up, self._reversal_notes()
        if follow_up.lost.any() and (followed := int(follow_up.survived.sum())) < FEW_AT_RISK:
            notes.append(
                f"Only {plural(followed, 'row')} can be followed to the horizon, so the figures "
                "lean on very few. An earlier horizon would be safer."
            )
        elif follow_up.lost.any():
            notes += self._extrapolation_notes()
        if not follow_up.is_delayed:
            return notes
        if late := int((follow_up.entry == follow_up.horizon).sum()):
            notes.append(f"Entering at or after the horizon, and so not counted: {late:,}.")
        if (first := follow_up.entry.min()) > 0:
            notes.append(
                f"No one enters before time {first:g}, so the observed risks run from then."
            )
        at_risk = follow_up.life_table(np.ones((1, len(follow_up)))).at_risk[0]
        early = at_risk[: at_risk.argmax()] if len(at_risk) else at_risk
        if len(early) and early.min() < FEW_AT_RISK:
            notes.append(
                f"An early event comes with only {early.min():.0f} yet at risk, and weighs heavily "
                "in every figure. Risks from a later starting time would be safer."
            )
        return notes

    def _reversal_notes(self) -> list[str]:
        cases, controls = self.p[self.cases], self.p[self.controls]
        if self.n_rarer < FEW_AT_RISK:
            return []
        error = np.sqrt(cases.var() / len(cases) + controls.var() / len(controls))
        reversed_ = controls.mean() - cases.mean() > 3 * error + 1e-12
        return (
            [f"Those with the event have the lower predictions. {self.if_reversed}"]
            if reversed_
            else []
        )

    def _extrapolation_notes(self) -> list[str]:
        followed, lost, notes = self.p[self.follow_up.survived], self.p[self.follow_up.lost], []
        for side, end, beyond in (
            ("below", followed.min(), lost < followed.min()),
            ("above", followed.max(), lost > followed.max()),
        ):
            if beyond.sum() >= max(_MANY_UNSEEN, _SHARE_UNSEEN * self.n):
                notes.append(
                    f"No one with a risk {side} {end:.3g} is followed to the horizon, and "
                    f"{beyond.sum():,} are censored before it. Observed risks there are "
                    "extrapolated, and every figure rests on that. An earlier horizon would be safer."
                )
        return notes

    @property
    def _separated(self) -> bool:
        return is_separated(self.subjects)

    @cached_property
    def _drawn(self) -> Survey:
        """How the rows were drawn, in their own order."""
        cluster = None if self.cluster is None else pd.factorize(self.cluster)[0]
        return Survey(self.weight, cluster, self.weights is not None, self.n_rarer)

    @cached_property
    def _completion(self) -> Completion:
        return complete(self.subjects, self.as_rms)

    @cached_property
    def _split(self) -> tuple[Sample, SplitSurvey]:
        return split(self._completion, self._drawn)

    def _joined(self) -> Self:
        """Start-stop rows are one subject's if they are all of a cluster, or share a prediction in it.

        A later row's prediction was not known at the start, so the first row's stands.
        """
        if not self.follow_up.is_delayed:
            return self
        columns = [self.p, self.weights, self.cluster, self.by and self.by.values]
        if self.cluster is not None and not overlaps(self.y, pd.factorize(self.cluster)[0]):
            columns = [self.cluster]
        alike = pd.DataFrame(dict(enumerate(v for v in columns if v is not None)))
        y, rows = join_rows(self.y, alike.groupby([*alike], dropna=False).ngroup().to_numpy())
        spare = self.n - len(rows)
        if self.cluster is None and (spare > _SPLIT_SHARE * self.n or looks_split(self.y)):
            warn(
                "Many rows begin where another ends. If they are start-stop rows of one subject, "
                "pass the subjects' ids as cluster=."
            )
        if self.cluster is None or not spare:
            return self
        note = f"{self.n:,} start-stop rows were joined into {len(rows):,}, by their first rows' risks."
        by = self.by and self.by.take(rows)
        return replace(self.take(rows), y=y, by=by, dropped=(*self.dropped, note))

    def _without_short_groups(self) -> Self:
        if self.by is None:
            return self
        followed = np.bincount(self.by.codes + 1, self.follow_up.survived, len(self.by.levels) + 1)
        if not len(short := np.flatnonzero(followed[1:] == 0)):
            return self
        note = (
            f"No row of {listing(self.by.levels[code] for code in short)} is followed to the "
            "horizon: not judged alone, but counted overall."
        )
        warn(note)
        values = np.where(np.isin(self.by.values, short), np.nan, self.by.values)
        by = Vector(values, self.by.kind, self.by.levels).as_factor()
        return replace(self, by=by if by.levels else None, dropped=(*self.dropped, note))
