"""The rows of rms's `validate`."""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rmscal.measures import scores
from rmscal.measures.calibration_line import largest_gap, linear_line, logistic_line
from rmscal.measures.discrimination import Concordance, mean_difference
from rmscal.measures.measure import Ranges
from rmscal.measures.sample import Role, Sample
from rmscal.numerics.arrays import Floats, expit

_LARGEST_LOGIT = 40.0  # as in rms: one wild prediction of a separated refit must not swamp U and Q


@dataclass(frozen=True)
class LogisticIndexes:
    """In a test sample, R2, D, g and gp are those of the recalibrated predictions, as in rms.

    Attributes:
        ideal_training: Take the training intercept and slope as 0 and 1, which plain maximum
            likelihood guarantees, instead of measuring them.
        as_rms: Score reversed predictions as if they were not, count a penalty against R2, and take
            an ordinal model's training gp at the sample's median level.
    """

    ideal_training: bool
    as_rms: bool = False
    stepped_down: bool = False

    names: ClassVar[tuple[str, ...]] = (
        "Dxy", "R2", "Intercept", "Slope", "Emax", "D", "U", "Q", "B", "g", "gp"
    )  # fmt: skip
    possible: ClassVar[Ranges] = {
        "Dxy": (-1, 1), "R2": (-np.inf, 1), "Emax": (0, 1), "B": (0, 1), "gp": (-1, 1)
    }  # fmt: skip

    def __call__(self, sample: Sample, role: Role) -> Floats:
        training = role != "test"
        n, logit, zero = (
            sample.level_weights.sum(axis=1),
            sample.ranking.logit,
            np.zeros(len(sample.weight)),
        )
        dxy, spread = Concordance.of(sample).dxy, mean_difference(sample, logit)
        null, given = scores.null_and_given_deviance(sample, np.inf if training else _LARGEST_LOGIT)
        if training and self.ideal_training:
            constant = np.where(sample.is_constant(), np.nan, 0.0)
            intercept, slope, emax, best = constant, constant + 1, zero, given
        else:
            line = logistic_line(sample)
            intercept, slope, best = line.intercept, line.slope, line.deviance
            if training:  # a learner that has its rows by heart has no finite slope in them
                intercept, slope = (np.where(line.separated, np.nan, v) for v in (intercept, slope))
            emax = largest_gap(intercept, slope)
        if training:
            chi_square, g, gp = null - given, spread, self._training_gp(sample)
        else:
            flat = np.where(line.constant & np.isfinite(null), 0.0, slope)
            recalibrated = expit(np.nan_to_num(intercept)[:, None] + flat[:, None] * logit)
            chi_square, g, gp = null - best, flat * spread, mean_difference(sample, recalibrated)
            if self.as_rms:
                dxy, g, gp = np.where(slope < 0, -dxy, dxy), np.abs(g), np.abs(gp)
            else:
                chi_square[slope < 0] = 0.0
        penalty = sample.penalty if self.as_rms and sample.penalty is not None else zero
        r2 = scores.nagelkerke(chi_square - penalty, null, n)
        if role == "training" or self.stepped_down:  # in rms, D and Q hold a refit's penalty only
            chi_square, null = chi_square - penalty, null - penalty
        u = scores.unreliability_index(given - best, n)
        q = scores.quality_index(null - given, n)
        if sample.n_levels > 2:  # one intercept's likelihood cannot be set against all levels'
            u = q = zero + np.nan
        d, brier = scores.discrimination_index(chi_square, n), scores.squared_error(sample)
        return np.column_stack([dxy, r2, intercept, slope, emax, d, u, q, brier, g, gp])

    def _training_gp(self, sample: Sample) -> Floats:
        if not self.as_rms or sample.n_levels == 2:
            return mean_difference(sample, sample.predicted)
        assert sample.ranking.thresholds is not None
        level = scores.median_level(sample.level_weights)
        shift = sample.ranking.thresholds[np.arange(len(level)), level - 1]
        return mean_difference(sample, expit(sample.ranking.logit + shift[:, None]))


class EventIndexes(LogisticIndexes):
    """An ordinal model's indexes as a model of its one event. Its training slope is then not 1."""

    def __call__(self, sample: Sample, role: Role) -> Floats:
        ranking = copy.copy(sample.ranking)
        ranking.thresholds = None
        return super().__call__(Sample(ranking, sample.observed, sample.weight), role)


@dataclass(frozen=True)
class LinearIndexes:
    """In a test sample, g is that of the recalibrated predictions. See `LogisticIndexes`."""

    ideal_training: bool
    as_rms: bool = False

    names: ClassVar[tuple[str, ...]] = ("R-square", "MSE", "g", "Intercept", "Slope")
    possible: ClassVar[Ranges] = {"R-square": (-np.inf, 1), "MSE": (0, np.inf)}

    def __call__(self, sample: Sample, role: Role) -> Floats:
        training = role != "test"
        g = mean_difference(sample, sample.predicted)
        if training and self.ideal_training:
            intercept, slope = np.zeros(len(g)), np.ones(len(g))
        else:
            intercept, slope = linear_line(sample)
        if not training:
            g *= np.abs(slope) if self.as_rms else slope
        r_square, mse = scores.variance_explained(sample), scores.squared_error(sample)
        return np.column_stack([r_square, mse, g, intercept, slope])
