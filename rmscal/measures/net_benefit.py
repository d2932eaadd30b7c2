"""Net benefit (Vickers and Elkin 2006): true positives less false positives at a threshold's odds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmscal.measures.sample import Role, Sample
from rmscal.measures.uncertainty import Survey, cautious_score_interval
from rmscal.numerics.arrays import Floats


@dataclass(frozen=True)
class NetBenefit:
    """The measure behind `decision_curve`. A risk at the threshold is treated."""

    thresholds: Floats

    def __call__(self, sample: Sample, role: Role) -> Floats:
        treated = np.array([len(p) - p.searchsorted(self.thresholds) for p in sample.predicted])
        shares = []
        for weight in (sample.weight * sample.observed, sample.weight):
            from_top = np.zeros((len(weight), weight.shape[1] + 1))
            np.cumsum(weight[:, ::-1], axis=1, out=from_top[:, 1:])
            shares.append(np.take_along_axis(from_top, treated, axis=1) / sample.n[:, None])
        return benefit(shares[0], shares[1], self.thresholds)

    def of_treating_all(self, sample: Any) -> Floats:
        return benefit(sample.mean(sample.observed), np.ones(1), self.thresholds)

    def standard_errors(self, sample: Sample, survey: Survey) -> Floats:
        p, y, errors = sample.predicted[0], sample.observed[0], []
        for threshold, mean in zip(self.thresholds, self(sample, "test")[0], strict=True):
            influence, first = np.full(len(p), -mean), p.searchsorted(threshold)
            influence[first:] += benefit(y[first:], np.ones(1), threshold)
            errors.append(survey.error_of_mean(influence))
        return np.array(errors)


def benefit(treated_events: Floats, treated: Floats, threshold: Floats) -> Floats:
    return (treated_events - treated * threshold) / (1 - threshold)


def reaches_with_few(
    estimate: Floats, error: Floats, thresholds: Floats, treated: Floats, per_unit: Floats, z: float
) -> Floats:
    """How far limits reach down and up, where few of those treated have the event or few lack it.

    Net benefit is the share treated times their risk's excess over the threshold. That risk gets
    a score interval, which is joined to the share's error as in Zou and Donner (2008).

    Args:
        treated: Their share.
        per_unit: 1 over their effective number.
    """
    excess = estimate * (1 - thresholds) / treated
    risk, of_share = np.clip(thresholds + excess, 0, 1), excess**2 * (1 - treated) * per_unit
    variance, spread = (error * (1 - thresholds) / treated) ** 2 - of_share, risk * (1 - risk)
    per_unit = np.maximum(per_unit, variance / np.where(spread > 1e-9, spread, np.inf))
    limits = np.array(cautious_score_interval(risk, per_unit * spread, per_unit, z))
    return np.sqrt((limits - risk) ** 2 + z * z * of_share) * treated / (1 - thresholds)
