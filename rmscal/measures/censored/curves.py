"""The observed risk by the horizon, as a smooth function of the predicted one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from rmscal.errors import RmscalError, choice
from rmscal.measures import steps
from rmscal.measures.censored.completion import KaplanMeierWeights
from rmscal.measures.censored.follow_up import EVENT, FollowUp
from rmscal.measures.censored.hazards.fates import Worth
from rmscal.measures.censored.hazards.flexible import Hazards
from rmscal.measures.censored.proportional import AUSTIN_KNOTS, fit_spline
from rmscal.measures.censored.sample import CensoredSample, Risks, cloglog, from_cloglog
from rmscal.measures.curves import CalibrationGap, Smoother
from rmscal.measures.sample import Role, Sample
from rmscal.measures.smooths import FittedCurve, correlated, fit_smooth
from rmscal.measures.uncertainty import Survey, cautious_score_interval
from rmscal.numerics.arrays import Floats, row_dot
from rmscal.numerics.lowess import lowess
from rmscal.numerics.rrandom import RRandom

SMOOTHERS = ("flexible", "spline", "pseudo")
_BLOCK = 1 << 14
_SMALL_BIN = 50
_NEAR = 0.15  # in risk: about as far as the spline borrows from


def to_smoother(given: object, argument: str = "smoother", others: tuple[str, ...] = ()) -> str:
    if given == "hare":
        raise RmscalError(
            f'{argument}="hare" is not offered: its knots come from a search that cannot be '
            'reproduced, and it errs where hazards are not proportional. Use "flexible" (the '
            'default), "spline" (Austin\'s) or "pseudo", or groups with calibrate(cmethod="KM").'
        )
    return SMOOTHERS[0] if given is None else choice(argument, given, (*SMOOTHERS, *others))


@dataclass(frozen=True)
class CensoredGap(CalibrationGap):
    """The measure behind `calibrate`: the observed risk less the grid; NaN beyond the predictions."""

    smoother: Smoother = SMOOTHERS[0]

    def __call__(self, sample: Any, role: Role) -> Floats:
        if self.smoother == "pseudo":
            return self._pseudo(sample) - self.grid
        hazards = fit_spline(sample) if self.smoother == "spline" else sample.hazards
        values, present = sample.risks.cloglog, sample.weight > 0
        low = np.where(present, values, np.inf).min(axis=1, keepdims=True)
        high = np.where(present, values, -np.inf).max(axis=1, keepdims=True)
        places = sample.risks.place(self.grid)
        inside = (places > low - 1e-9) & (places < high + 1e-9)
        inside |= (self.grid >= from_cloglog(low)) & (self.grid <= from_cloglog(high))  # near 1
        curves = hazards.fates(hazards.columns(np.clip(places, low, high))).risk
        return np.where(inside, curves - self.grid, np.nan)

    def _pseudo(self, sample: CensoredSample) -> Floats:
        values = [_pseudo_values(replace(sample, weight=weight[None])) for weight in sample.weight]
        ranking = sample.risks.by_risk
        outcome, weight = ranking.arrange(np.array(values)), ranking.arrange(sample.weight)
        return np.clip(lowess(ranking.score, outcome, weight, self.grid), 0, 1)


def fit_curve(
    sample: CensoredSample, survey: Survey, name: str, knots: int | None = None
) -> FittedCurve:
    """One of `SMOOTHERS` for a sample of one set, or an error that says why not."""
    if name == "pseudo":
        rows, drawn = _in_order(sample, survey, _pseudo_values(sample))
        return replace(fit_smooth(rows, replace(drawn, weighted=True)), name=name)  # not binomial
    hazards = fit_spline(sample, knots or AUSTIN_KNOTS) if name == "spline" else sample.hazards
    if any(np.isnan(fit.coefficients).any() for fit in hazards.fits):
        raise RmscalError(
            f"The {name} curve has no finite fit: there are too few events, or too few distinct "
            'predictions. Use smoother="flexible" or smoother="bins".'
        )
    return HazardCurve(name, sample, survey, hazards)


def binned(
    sample: CensoredSample, survey: Survey, count: int, equal_width: bool, level: float
) -> dict[str, Floats]:
    """Kaplan-Meier or Aalen-Johansen in each bin; NaN where no one is followed to the horizon."""
    follow_up, order = sample.follow_up, sample.risks.by_risk.order[0]
    events = (follow_up.status == EVENT).astype(float)
    bins = steps.binned(*_in_order(sample, survey, events), count, equal_width, level)
    risk, per_unit = np.full((2, len(bins["count"])), np.nan)
    for place, rows in enumerate(np.split(order, np.cumsum(bins["count"])[:-1].tolist())):
        weight, risks = survey.weight[rows], Risks(sample.risks.risk[:, rows])
        own = FollowUp.until(follow_up.y[:, rows], follow_up.horizon)
        weighted = KaplanMeierWeights(CensoredSample(risks, own, weight[None]))
        if np.isnan(weighted.per_row).any():
            continue
        risk[place] = share = weighted.table.risk[0]
        errors = weight * (weighted.pseudo_values() - share) / weight.sum()
        errors = errors if survey.cluster is None else np.bincount(survey.cluster[rows], errors)
        masses, spread = weight * weighted.per_row[0] / weight.sum(), share * (1 - share)
        per_unit[place] = errors @ errors / spread if spread > 1e-12 else 0
        if len(rows) < _SMALL_BIN or spread <= 1e-12:  # its own variance may miss how few are left
            per_unit[place] = max(per_unit[place], masses @ masses)
    variance = per_unit * risk * (1 - risk)
    lower, upper = cautious_score_interval(risk, variance, per_unit, survey.critical_value(level))
    return bins | {"observed": risk, "lower": lower, "upper": upper}


def _in_order(sample: CensoredSample, survey: Survey, values: Floats) -> tuple[Sample, Survey]:
    """As the smoothers of a binary outcome take them."""
    ranking = sample.risks.by_risk
    rows = Sample(ranking, ranking.arrange(values), ranking.arrange(sample.weight))
    cluster = None if survey.cluster is None else survey.cluster[ranking.order[0]]
    return rows, replace(survey, weight=rows.weight[0], cluster=cluster)


def _pseudo_values(sample: CensoredSample) -> Floats:
    if sample.follow_up.is_delayed:
        raise RmscalError(
            "Pseudo-values do not hold under delayed entry. Use the default smoother."
        )
    return KaplanMeierWeights(sample).pseudo_values()


@dataclass(frozen=True)
class HazardCurve:
    """A curve from fitted hazards. Its errors are taken as normal on the cloglog scale."""

    name: str
    sample: CensoredSample
    survey: Survey
    hazards: Hazards

    @cached_property
    def reach(self) -> tuple[float, float]:
        """The lowest and highest prediction that it was fitted to."""
        return self.sample.risks.risk.min(), self.sample.risks.risk.max()

    def at(self, grid: Floats) -> Floats:
        """NaN beyond the predictions."""
        parts = np.array_split(grid, max(len(grid) // _BLOCK, 1))
        heights = [self.hazards.fates(self._columns(part)).risk[0] for part in parts]
        return self._inside(grid, np.concatenate(heights) * self._has_events)

    @cached_property
    def fitted(self) -> Floats:
        """At each row's prediction, in rising order of those."""
        return self.at(np.sort(self.sample.risks.risk[0]))

    def band(self, grid: Floats, level: float) -> tuple[Floats, Floats]:
        """Pointwise limits."""
        if self.survey.n_rarer < 2:
            return 0 * self.at(grid), 0 * self.at(grid) + 1
        centre, slopes = self._linearised(grid)
        variance = np.abs(row_dot(slopes @ self._covariance, slopes))
        reach, height = self.survey.wald_factor(level) * np.sqrt(variance), self.at(grid)
        lower, upper = from_cloglog(centre - reach), from_cloglog(centre + reach)
        if self.name == "flexible":  # its straight tails would claim more than a few rows can show
            most = ((1 - level) / 2) ** (1 / self._rows_near(grid))
            lower, upper = np.minimum(lower, most), np.maximum(upper, 1 - most)
        return np.minimum(lower, height), np.maximum(upper, height)

    def simulate(self, grid: Floats, level: float, count: int, stream: RRandom) -> Floats:
        """`count` rows of errors that the curve might have at `grid`."""
        centre, slopes = self._linearised(grid)
        errors = correlated(slopes, self._covariance, count, stream)
        return from_cloglog(centre + errors) - from_cloglog(centre)

    @cached_property
    def _has_events(self) -> bool:
        return bool((self.sample.follow_up.status == EVENT).any())

    def _rows_near(self, grid: Floats) -> Floats:
        """At least 1. A row counts for less the further off its prediction is."""
        counts, edges = np.histogram(self.sample.risks.risk[0], 200, (0, 1))
        centres = (edges[1:] + edges[:-1]) / 2
        near = np.exp(-0.5 * ((centres[:, None] - centres) / _NEAR) ** 2) @ counts
        return np.maximum(np.interp(grid, centres, near), 1)

    def _inside(self, grid: Floats, values: Floats) -> Floats:
        return np.where((grid >= self.reach[0]) & (grid <= self.reach[1]), values, np.nan)

    def _columns(self, grid: Floats) -> Floats:
        return self.hazards.columns(self.sample.risks.place(np.clip(grid, *self.reach)))

    def _linearised(self, grid: Floats) -> tuple[Floats, Floats]:
        """The curve's cloglog, and its (places, parameters) gradient."""
        columns = self._columns(grid)
        fates = self.hazards.fates(columns)
        if len(fates.hazards) == 1:  # exact even where the risk rounds to 1
            total = np.maximum(fates.hazards[0, 0].sum(axis=0), 1e-300)
            centre, gradient = np.log(total), fates.hazards[:, 0] / total
        else:
            risk, zeros = np.clip(fates.risk[0], 1e-300, 1 - 1e-12), np.zeros(len(grid))
            gradient = fates.expect(Worth(zeros + 1, zeros, zeros))[1]
            centre, gradient = cloglog(risk), gradient / ((risk - 1) * np.log1p(-risk))
        slopes = [
            np.tensordot(own[:, None] * columns[0], fit.layout, ((0, 1), (0, 1)))
            for fit, own in zip(self.hazards.fits, gradient, strict=True)
        ]
        return centre, np.hstack(slopes)

    @cached_property
    def _covariance(self) -> Floats:
        fits = self.hazards.fits
        if self.survey.is_simple and all(fit.covariance is not None for fit in fits):
            return np.asarray(block_diag(*(fit.covariance for fit in fits)))
        terms = np.array(
            [fit.influence(unit) for fit in fits for unit in np.eye(fit.layout.shape[2])]
        )
        terms *= self.sample.weight
        return self.survey.covariance([(slice(None), terms)])
