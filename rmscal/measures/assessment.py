"""The rows of `assess`: each measure of one sample, with its interval.

Smooth statistics get theirs from influence functions, which carry weights and clusters alike.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rmscal.measures import calibration_tests, scores, steps
from rmscal.measures.calibration_line import calibration_in_the_large, logistic_line
from rmscal.measures.discrimination import Concordance, auc_score_limits, placements
from rmscal.measures.errors_of_curve import AbsoluteErrors, absolute_errors, error_intervals
from rmscal.measures.sample import Sample
from rmscal.measures.smooths import FittedCurve
from rmscal.measures.uncertainty import Interval, Survey, critical_value
from rmscal.numerics.arrays import Floats, expit
from rmscal.numerics.ranks import quantiles, tie_starts
from rmscal.numerics.rrandom import RRandom

CURVE_ERRORS = ("ICI", "E50", "E90", "Emax", "ECI")
_QUANTILES = 401
_ISOTONIC_OVERFIT = 1.5  # per step, in its own variances; 1 if the steps were fixed in advance


@dataclass(frozen=True)
class Assessor:
    """One sample, how it was drawn, and the level of the intervals."""

    sample: Sample
    survey: Survey
    level: float

    def table(
        self, smooth: FittedCurve, thresholds: Sequence[float], simulations: int, stream: RRandom
    ) -> dict[str, Interval]:
        errors, at_thresholds = self._from_curve(smooth, thresholds, simulations, stream)
        return {
            "AUC": self._auc(),
            "Brier": self.survey.mean(self._squared_errors, self.level).within(0, 1),
            "Scaled Brier": self._scaled_brier(),
            "Log loss": self._log_loss(),
            "Observed/expected": self._observed_over_expected(),
            "Calibration-in-the-large": self._in_the_large(),
            **dict(zip(("Intercept", "Slope"), self._line(), strict=True)),
            **errors,
            "Spiegelhalter z": self._spiegelhalter(),
            **self._brier_parts(),
            **at_thresholds,
        }

    @property
    def _p(self) -> Floats:
        return self.sample.predicted[0]

    @property
    def _y(self) -> Floats:
        return self.sample.observed[0]

    @property
    def _squared_errors(self) -> Floats:
        return (self._y - self._p) ** 2

    def _mean(self, values: Floats) -> np.float64:
        return self.sample.mean(values)[0]

    def _interval(self, estimate: float, influence: Floats) -> Interval:
        return self.survey.interval(estimate, influence, self.level)

    def _auc(self) -> Interval:
        """DeLong's interval. Where few events or none out of order make it too short, it is widened."""
        y, auc, rate = self._y, Concordance.of(self.sample).c[0], self._mean(self._y)
        sizes, shares = np.array([len(y) - y.sum(), y.sum()]), np.array([1 - rate, rate])
        scale = np.sqrt(sizes / (sizes - 1) * (1 - 1 / len(y))) / shares
        influence = (placements(self.sample) - auc) * np.where(y == 1, scale[1], scale[0])
        delong = self._interval(auc, influence).within(0, 1)
        if self.survey.has_few_events or auc in (0, 1):
            lower, upper = auc_score_limits(auc, sizes, self.survey.critical_value(self.level))
            return Interval(auc, np.fmin(delong.lower, lower), np.fmax(delong.upper, upper))
        return delong

    def _scaled_brier(self) -> Interval:
        scaled, spread = scores.variance_explained(self.sample)[0], self._y - self._mean(self._y)
        spread *= spread
        influence = ((1 - scaled) * spread - self._squared_errors) / self._mean(spread)
        return self._interval(scaled, influence).within(-math.inf, 1)

    def _log_loss(self) -> Interval:
        losses = -np.log(np.where(self._y == 1, self._p, 1 - self._p))
        return self.survey.mean(losses, self.level).within(0)

    def _observed_over_expected(self) -> Interval:
        observed, expected = self._mean(self._y), self._mean(self._p)
        if self.survey.has_few_events or expected == 0:
            return Interval(*np.divide(self.survey.exact_proportion(self._y, self.level), expected))
        influence = self._y / observed - self._p / expected
        ratio = np.exp(self._interval(np.log(observed / expected), influence))
        return Interval(*ratio).within(0, 1 / expected)

    def _in_the_large(self) -> Interval:
        shift = calibration_in_the_large(self.sample)[0]
        risk = expit(self.sample.ranking.logit[0] + shift)
        return self._interval(shift, (self._y - risk) / self._mean(risk * (1 - risk)))

    def _line(self) -> list[Interval]:
        line, likelihood = logistic_line(self.sample), self.sample.likelihood
        if line.separated[0] or np.isnan(line.slope[0]):
            return [Interval(), Interval()]
        parameters = np.column_stack([line.intercept, line.slope])
        information = likelihood.evaluate(parameters, np.ones(1, bool)).information[0]
        residual = (self._y - expit(likelihood.linear_predictor(parameters)[0])) * self.sample.n
        logits = likelihood.columns.block(slice(None), np.ones(1, bool)).ravel()
        return [
            self._interval(estimate, residual * (level + tilt * logits))
            for estimate, (level, tilt) in zip(
                parameters[0], np.linalg.pinv(information), strict=True
            )
        ]

    def _spiegelhalter(self) -> Interval:
        """The interval is for z's expectation at this sample size."""
        excess, variance = (
            terms[0] for terms in calibration_tests.spiegelhalter_terms(self.sample)
        )
        mean, null = self._mean(excess), self._mean(variance)
        if self.survey.is_simple:
            z = calibration_tests.spiegelhalter_z(self.sample)[0]
            influence = excess - mean - mean * (variance / null - 1) / 2
            return self._interval(z, influence * np.sqrt(len(excess) / null))
        error = np.float64(self.survey.error_of_mean(excess - mean))
        return self._interval(mean / error, (excess - mean) / error)

    def _brier_parts(self) -> dict[str, Interval]:
        """CORP's split. The isotonic fit flatters itself, and the limits allow for that."""
        p, y, weight = self._p, self._y, self.sample.weight[0]
        risk = np.interp(p, *steps.isotonic(p, y, weight))
        starts, least = tie_starts(risk), (y - risk) ** 2
        variances = np.add.reduceat(self._noise(y - risk), starts) / np.add.reduceat(weight, starts)
        overfit = _ISOTONIC_OVERFIT * variances.sum() / weight.sum()
        rate = self.survey.proportion(y, self.level)
        parts = {}
        for name, errors, most in (
            ("Miscalibration", self._squared_errors, 1.0),
            ("Discrimination", (y - rate.estimate) ** 2, 0.25),
        ):
            estimate, lower, upper = self.survey.mean(errors - least, self.level)
            parts[name] = Interval(max(estimate, 0.0), lower - overfit, upper - overfit).within(
                0, most
            )
        rates = np.array([*rate, np.clip(0.5, rate.lower, rate.upper)])
        spreads = rates * (1 - rates)
        return parts | {"Uncertainty": Interval(spreads[0], spreads.min(), spreads.max())}

    def _noise(self, residuals: Floats) -> Floats:
        """Each row's part in the variance of a weighted sum of the outcomes around it."""
        return np.square(self.sample.weight[0] * residuals)

    def _error_intervals(
        self, observed: AbsoluteErrors, gap: Floats, noise: Floats
    ) -> list[Interval]:
        return error_intervals(observed, gap, noise, self.level)

    def _from_curve(
        self, smooth: FittedCurve, thresholds: Sequence[float], simulations: int, stream: RRandom
    ) -> tuple[dict[str, Interval], dict[str, Interval]]:
        p, weight = self._p, self.sample.weight[0]
        places = np.clip(quantiles(p, weight, np.linspace(0, 1, _QUANTILES)), *smooth.reach)
        heights, noise = smooth.at(places), smooth.simulate(places, self.level, simulations, stream)
        noise *= self.survey.critical_value(self.level) / critical_value(self.level)
        observed = absolute_errors(smooth.fitted - p, weight)
        intervals = self._error_intervals(observed, (heights - places)[::4], noise[:, ::4])
        errors = dict(zip(CURVE_ERRORS, intervals, strict=True))
        errors["ECI"] = Interval(*(100 * value for value in errors["ECI"]))
        at_thresholds, fitted = {}, np.where(np.isnan(smooth.fitted), p, smooth.fitted)
        for threshold in thresholds:
            at = np.array([threshold])
            risk = Interval(*np.concatenate([smooth.at(at), *smooth.band(at, self.level)]))
            at_thresholds[f"Observed risk at {threshold:g}"] = risk
            across = ((p >= threshold) != (fitted >= threshold)) * 1.0
            share = self._mean(across)
            # The net share has a sign, so its limits can straddle 0 where the share itself cannot.
            net = np.heaviside(heights + noise - threshold, 1).mean(axis=1) - np.mean(
                places >= threshold
            )
            net += stream.rnorm(simulations) * self.survey.error_of_mean(across - share)
            low, high = np.quantile(net, [(1 - self.level) / 2, (1 + self.level) / 2])
            crossing = Interval(share, np.max([low, -high, 0]), np.max([-low, high]))
            at_thresholds[f"Share across {threshold:g}"] = crossing.within(0, 1)
        return errors, at_thresholds
