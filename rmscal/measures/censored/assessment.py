"""The rows of `assess` at a horizon: those of a binary outcome, and Harrell's and Uno's C."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from rmscal.measures.assessment import Assessor
from rmscal.measures.calibration_tests import spiegelhalter_terms
from rmscal.measures.censored.completion import Completion, GivenPrediction
from rmscal.measures.censored.concordance import Concordances
from rmscal.measures.censored.follow_up import EVENT
from rmscal.measures.censored.line import CloglogLine, is_separated
from rmscal.measures.censored.split import SplitSurvey
from rmscal.measures.discrimination import Concordance, auc_score_limits, placements
from rmscal.measures.errors_of_curve import AbsoluteErrors
from rmscal.measures.sample import Sample
from rmscal.measures.smooths import FittedCurve
from rmscal.measures.uncertainty import Interval, Survey, critical_value
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom

CONCORDANCES = ("Harrell's C", "Uno's C")


@dataclass(frozen=True)
class CensoredAssessor(Assessor):
    """`sample` and `survey` are of the cases and controls that `completion` makes of `subjects`."""

    survey: SplitSurvey
    completion: Completion
    subjects: Survey

    def table(
        self, smooth: FittedCurve, thresholds: Sequence[float], simulations: int, stream: RRandom
    ) -> dict[str, Interval]:
        rows, pairs = super().table(smooth, thresholds, simulations, stream), self._concordances()
        ranks = [self._rank(c, self.subjects.interval(c, moves, self.level)) for c, moves in pairs]
        return {"AUC": rows["AUC"], **dict(zip(CONCORDANCES, ranks, strict=True))} | rows

    def _concordances(self) -> list[tuple[float, Floats]]:
        pairs = Concordances(self.completion.sample)
        return [pairs.harrell, pairs.uno_given(cast(GivenPrediction, self.completion))]

    def _auc(self) -> Interval:
        auc, rate = Concordance.of(self.sample).c[0], self._mean(self._y)
        influence = (placements(self.sample) - auc) / np.where(self._y == 1, rate, 1 - rate)
        return self._rank(auc, self._interval(auc, influence))

    def _rank(self, estimate: float, wald: Interval) -> Interval:
        """Where few events or none out of order make Wald's interval too short, it is widened."""
        wald, follow_up = wald.within(0, 1), self.completion.follow_up
        if not self.survey.has_few_events and 0 < estimate < 1:
            return wald
        sizes = np.array([(follow_up.status == EVENT).sum(), follow_up.spared.sum()])
        lower, upper = auc_score_limits(estimate, sizes, self.survey.critical_value(self.level))
        return Interval(estimate, np.fmin(wald.lower, lower), np.fmax(wald.upper, upper))

    def _log_loss(self) -> Interval:
        """A risk of 0 or 1 costs nothing unless an outcome that was seen contradicts it."""
        risk, follow_up = self.completion.sample.risks.risk[0], self.completion.follow_up
        if (risk[follow_up.status == EVENT] == 0).any() or (risk[follow_up.spared] == 1).any():
            return Interval(np.inf)
        chance = np.where(self._y == 1, self._p, 1 - self._p)
        return self.survey.mean(-np.log(np.where(chance > 0, chance, 1)), self.level).within(0)

    def _in_the_large(self) -> Interval:
        if np.ptp(self._y) == 0:
            return Interval()
        return self._of_line(CloglogLine(self.sample, slope=1))[0]

    def _line(self) -> list[Interval]:
        if is_separated(self.completion.sample):
            return [Interval(), Interval()]
        return self._of_line(CloglogLine(self.sample))

    def _of_line(self, line: CloglogLine) -> list[Interval]:
        if np.isnan(line.parameters).any():
            return [Interval()] * line.parameters.size
        pairs = zip(line.parameters[0], line.influence(), strict=True)
        return [self._interval(*pair) for pair in pairs]

    def _spiegelhalter(self) -> Interval:
        """Few events understate their own spread, which is then at least that of true risks."""
        excess, variance = (terms[0] for terms in spiegelhalter_terms(self.sample))
        mean, weight = self._mean(excess), self.subjects.weight
        error = np.float64(self.survey.error_of_mean(excess - mean))
        if self.survey.has_few_events:
            error = max(error, np.sqrt(self._mean(variance) * (weight @ weight)) / weight.sum())
        return self._interval(mean / error, (excess - mean) / error)

    def _noise(self, residuals: Floats) -> Floats:
        """A subject's case and control partly cancel."""
        parts, subject = self.sample.weight[0] * residuals, self.survey.subject
        return np.asarray(parts * np.bincount(subject, parts)[subject])

    def _from_curve(
        self, smooth: FittedCurve, thresholds: Sequence[float], simulations: int, stream: RRandom
    ) -> tuple[dict[str, Interval], dict[str, Interval]]:
        """Over whole subjects, whose outcomes play no further part."""
        ranking = self.completion.sample.risks.by_risk
        weight, cluster = ranking.arrange(self._population()), self.subjects.cluster
        survey = replace(
            self.subjects,
            weight=weight[0],
            cluster=None if cluster is None else cluster[ranking.order[0]],
        )
        whole = _WholeSubjects(Sample(ranking, ranking.score, weight), survey, self.level)
        return whole._from_curve(smooth, thresholds, simulations, stream)

    def _population(self) -> Floats:
        """How many subjects each row stands for."""
        return np.asarray(self.completion.sample.weight * self.completion.shares.sum(axis=0))


class _WholeSubjects(Assessor):
    def _error_intervals(
        self, observed: AbsoluteErrors, gap: Floats, noise: Floats
    ) -> list[Interval]:
        """A stiff curve errs alike for many subjects, which can only raise the median error much.

        So its lower limit is at most the median of each subject's own.
        """
        mean, median, *others = super()._error_intervals(observed, gap, noise)
        least = np.median(np.abs(gap) - critical_value(self.level) * noise.std(axis=0))
        return [mean, median._replace(lower=min(median.lower, max(least, 0.0))), *others]
