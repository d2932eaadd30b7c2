"""Net benefit (Vickers and Elkin 2006): true positives less false positives at a threshold's odds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmscal.measures.sample import Role, Sample
from rmscal.measures.uncertainty import Survey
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
