"""The figures at a horizon as R's packages and the guides to them define them, for `as_rms=True`.

The guides are McLernon and others (2023) and, for competing risks, van Geloven and others (2022).
All assume that censoring does not depend on risk.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from rmscal.measures.censored.assessment import CensoredAssessor
from rmscal.measures.censored.completion import KaplanMeierWeights
from rmscal.measures.censored.concordance import Concordances
from rmscal.measures.censored.follow_up import EVENT
from rmscal.measures.censored.line import is_separated
from rmscal.measures.censored.proportional import CoxFit
from rmscal.measures.censored.sample import CensoredSample, from_cloglog
from rmscal.measures.net_benefit import benefit
from rmscal.measures.uncertainty import Interval, Survey
from rmscal.numerics.arrays import Floats

_COXPH_EPS = 1e-9


@dataclass(frozen=True)
class CustomaryAssessor(CensoredAssessor):
    """For outcomes without delayed entry."""

    def _concordances(self) -> list[tuple[float, Floats]]:
        pairs = Concordances(self.completion.sample)
        return [pairs.harrell, pairs.uno()]

    def _population(self) -> Floats:
        return self.completion.sample.weight

    def _observed_over_expected(self) -> Interval:
        sample, observed = self.completion.sample, self._mean(self._y)
        expected = np.average(sample.risks.risk[0], weights=sample.weight[0])
        if observed == 0 or expected == 0:
            return Interval(*np.divide(self.survey.exact_proportion(self._y, self.level), expected))
        error = self.survey.error_of_mean(self._y / observed - 1)
        if self.subjects.is_simple and not sample.follow_up.has_competing:
            error = (sample.follow_up.status == EVENT).sum() ** -0.5
        reach = self.survey.critical_value(self.level) * error * np.array([0, -1, 1])
        return Interval(*(observed / expected * np.exp(reach))).within(0, 1 / expected)

    def _in_the_large(self) -> Interval:
        return self._through_pseudo_values(1)[0] if np.ptp(self._y) else Interval()

    def _line(self) -> list[Interval]:
        """Cox's slope and his log baseline hazard; under competing risks, from pseudo-values."""
        sample, follow_up = self.completion.sample, self.completion.follow_up
        if is_separated(sample):
            return [Interval(), Interval()]
        if follow_up.has_competing:
            return self._through_pseudo_values(2)
        y = np.array([follow_up.entry, follow_up.exit, follow_up.status])
        clock = follow_up.pieces.clocks[0]
        fit = CoxFit(sample, clock, sample.risks.cloglog[:, :, None], y, _COXPH_EPS)
        slope, baseline = fit.slopes[0, 0], np.exp(fit.coefficients[0, :, 0]) * clock.width
        if np.isnan(slope):
            return [Interval(), Interval()]
        gradients = np.append(baseline / baseline.sum(), 0), np.append(0 * baseline, 1)
        line = [
            self.subjects.interval(estimate, fit.influence(gradient) * sample.n[0], self.level)
            for estimate, gradient in zip((np.log(baseline.sum()), slope), gradients, strict=True)
        ]
        if self.subjects.is_simple:
            reach = self.survey.critical_value(self.level) * np.sqrt(fit.slope_covariance[0, 0])
            line[1] = Interval(slope, slope - reach, slope + reach)
        return line

    def _through_pseudo_values(self, size: int) -> list[Interval]:
        """Least squares with a cloglog link: the intercept, and the slope if `size` is 2."""
        sample = self.completion.sample
        x, root = sample.risks.cloglog[0], np.sqrt(sample.weight[0])
        values, columns = KaplanMeierWeights(sample).pseudo_values(), np.array([x**0, x])[:size]

        def residuals(shift: Floats) -> Floats:
            return np.asarray(root * (from_cloglog(x + shift @ columns) - values))

        def jacobian(shift: Floats) -> Floats:
            linear = x + shift @ columns
            return np.asarray((root * np.exp(linear - np.exp(linear)) * columns).T)

        fit = least_squares(residuals, np.zeros(size), jacobian, ftol=1e-13, gtol=1e-13)
        influence = -np.linalg.pinv(fit.jac) * fit.fun * sample.n[0] / sample.weight[0]
        return [
            self.subjects.interval(estimate, own, self.level) if fit.success else Interval()
            for estimate, own in zip(fit.x + np.arange(size), influence, strict=True)
        ]


def net_benefit(
    sample: CensoredSample, survey: Survey, thresholds: Floats
) -> tuple[Floats, Floats]:
    """From the risk among those treated (Vickers and others 2008), with its standard error.

    It is NaN where none of them is followed to the horizon.
    """
    estimates, errors = np.zeros((2, len(thresholds)))
    for place, threshold in enumerate(thresholds):
        treated = (sample.risks.risk[0] >= threshold) * 1.0
        if treated.any():
            among = KaplanMeierWeights(replace(sample, weight=sample.weight * treated))
            gains = benefit(treated * among.pseudo_values(), treated, threshold)
            estimates[place] = np.average(gains, weights=survey.weight)
            errors[place] = survey.error_of_mean(gains - estimates[place])
    return estimates, errors
