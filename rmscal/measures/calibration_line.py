"""The calibration intercept and slope: the outcome refitted on the prediction."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rmscal.measures.sample import Sample, line_likelihood
from rmscal.measures.scores import null_deviance
from rmscal.numerics.arrays import Bools, Floats, Ints, expit, logit, row_dot
from rmscal.numerics.likelihood import Likelihood
from rmscal.numerics.newton import Status, maximise

_RISKS = np.linspace(0, 1, 2001)  # where rms looks for the largest gap
_LOGITS = logit(_RISKS)
_COARSE = 25


@dataclass(frozen=True)
class LogisticLine:
    """Per set; NaN where there is no fit, as when a sample has one class.

    Constant predictions have no intercept or slope, and their deviance is the null deviance.
    """

    intercept: Floats
    slope: Floats
    deviance: Floats
    separated: Bools
    constant: Bools


def logistic_line(sample: Sample) -> LogisticLine:
    """Regress the outcome on the predicted logit: by proportional odds if it is ordinal."""
    likelihood, levels, event = sample.likelihood, sample.level_weights, sample.event_level
    both = (levels[:, event:].sum(axis=1) > 0) & (levels[:, :event].sum(axis=1) > 0)
    constant, unknown = sample.is_constant(), np.full(len(both), np.nan)
    flat = np.where(both & constant, null_deviance(levels), np.nan)
    line = LogisticLine(unknown, unknown.copy(), flat, np.zeros(len(both), bool), constant)
    start, complete = sample.as_given(), (levels > 0).all(axis=1) & ~constant
    if complete.any():
        _fit(likelihood.take(complete), start[complete], event, np.flatnonzero(complete), line)
    for place in np.flatnonzero(both & ~constant & ~complete)[:, None]:  # a level is absent
        rank = np.cumsum(levels[place[0]] > 0)
        outcome = np.maximum(rank - 1.0, 0.0)[sample.outcome[place].astype(int)]
        fewer = line_likelihood(
            sample.ranking.logit[place], outcome, sample.weight[place], int(rank[-1])
        )
        _fit(fewer, fewer.null_parameters(), int(rank[event - 1]), place, line)
    return line


def calibration_in_the_large(sample: Sample, slope: float = 1.0) -> Floats:
    """The intercept with the slope held fixed."""
    weight = sample.weight
    logits = np.where(weight > 0, slope * sample.ranking.logit, 0.0)
    rate = row_dot(weight, sample.observed) / weight.sum(axis=1)
    # The shift lies between those that put the highest and the lowest prediction at the rate.
    low, high = logit(rate) - logits.max(axis=1), logit(rate) - logits.min(axis=1)
    shift = np.clip(0.0, low, high)
    for _ in range(200):
        risk = expit(logits + shift[:, None])
        excess = row_dot(weight, risk - sample.observed)
        low, high = np.where(excess < 0, shift, low), np.where(excess > 0, shift, high)
        newton = shift - excess / row_dot(weight, risk * (1 - risk))
        shift, before = (
            np.where((low <= newton) & (newton <= high), newton, (low + high) / 2),
            shift,
        )
        if not (np.abs(shift - before) > 1e-11).any():
            break
    return np.where(np.isfinite(shift), shift, np.nan)


def largest_gap(intercept: Floats, slope: Floats) -> Floats:
    """The largest distance, over all risks from 0 to 1, between a risk and its recalibration."""

    def gaps(places: Ints) -> Floats:
        gap = expit(intercept[:, None] + slope[:, None] * _LOGITS[places]) - _RISKS[places]
        return np.where(np.isnan(gap), 0.0, gap)  # a slope of 0, at either end

    # The gap has at most one peak and one trough, so a coarse look shows where to look closely.
    coarse = gaps(np.arange(0, len(_RISKS), _COARSE))
    around = np.column_stack([coarse.argmax(axis=1), coarse.argmin(axis=1)])[:, :, None] * _COARSE
    near = np.clip(around + np.arange(-_COARSE, _COARSE + 1), 0, len(_RISKS) - 1).reshape(
        len(slope), -1
    )
    return np.where(np.isnan(intercept + slope), np.nan, np.abs(gaps(near)).max(axis=1))


def linear_line(sample: Sample) -> tuple[Floats, Floats]:
    """The least squares intercept and slope of observed on predicted.

    Constant predictions can only be shifted: their slope is taken as 1, as in rms.
    """
    centre, level = sample.mean(sample.predicted), sample.mean(sample.observed)
    centred = sample.predicted - centre[:, None]
    weighted = sample.weight * centred
    slope = row_dot(weighted, sample.observed - level[:, None]) / row_dot(weighted, centred)
    slope[sample.is_constant()] = 1.0
    return level - slope * centre, slope


def _fit(
    likelihood: Likelihood, start: Floats, event: int, places: Ints, line: LogisticLine
) -> None:
    solution = maximise(likelihood, start)
    usable = solution.usable
    line.intercept[places[usable]] = solution.parameters[usable, event - 1]
    line.slope[places[usable]] = solution.parameters[usable, -1]
    line.deviance[places[usable]] = likelihood.deviance(solution.parameters)[usable]
    line.separated[places] = solution.status == Status.SEPARATED
