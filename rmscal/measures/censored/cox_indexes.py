"""The rows of rms's `validate` for a Cox model, which judge the whole of follow-up."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rmscal.measures.censored.accuracy import Accuracy
from rmscal.measures.censored.histories import SurvivalSample
from rmscal.measures.measure import Ranges
from rmscal.measures.sample import Role
from rmscal.measures.scores import nagelkerke
from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.likelihood import CoxDesign, CoxLikelihood
from rmscal.numerics.cox.newton import R_EPS, maximise
from rmscal.numerics.cox.pairs import harrell_c
from rmscal.numerics.newton import Status
from rmscal.numerics.ranks import rank_weighted_sum


def subjects(sample: SurvivalSample) -> Floats:
    return sample.own_weight @ sample.histories.share


def dxy(sample: SurvivalSample, across_strata: bool = False) -> Floats:
    """Somers' rank correlation, from Harrell's C.

    Linear predictors say nothing of pairs from different strata, but risks by a horizon do.
    """
    histories, forecasts = sample.histories, sample.forecasts
    if histories.stratum is not None and forecasts.risks is not None:
        pairs, ranking = histories.pooled_pairs, forecasts.risks.ranking
    else:
        pairs = histories.pooled_pairs if across_strata else histories.pairs
        ranking = forecasts.ranking
    return 2 * harrell_c(pairs.count(ranking.score, ranking.order, sample.weights)) - 1


def mean_difference(sample: SurvivalSample) -> Floats:
    """Gini's, of the linear predictor."""
    ranking, n = sample.forecasts.ranking, subjects(sample)
    weight = ranking.arrange(sample.own_weight * sample.histories.share)
    return 2 * rank_weighted_sum(ranking.score, weight) / (n * (n - 1))


@dataclass(frozen=True)
class CoxIndexes:
    """In a test sample, R2, D and g are those of the recalibrated predictions, as in rms.

    Attributes:
        ideal_training: Take the training slope as 1, which plain maximum likelihood guarantees.
        as_rms: Score reversed predictions as if they were not.
    """

    ideal_training: bool
    as_rms: bool = False

    names: ClassVar[tuple[str, ...]] = ("Dxy", "R2", "Slope", "D", "U", "Q", "g")
    possible: ClassVar[Ranges] = {"Dxy": (-1, 1), "R2": (-np.inf, 1)}

    def __call__(self, sample: Any, role: Role) -> Floats:
        return self._test(sample.whole) if role == "test" else self._training(sample.whole)

    def _training(self, sample: SurvivalSample) -> Floats:
        g = mean_difference(sample)
        if self.ideal_training and sample.deviances is not None:
            null, given = sample.deviances.T
            slope, best = np.where(g > 0, 1.0, np.nan), given
        else:
            slope, null, given, best = self._line(sample)
        chi_squares = null - given, null - (given if self.as_rms else best)
        return _rows(sample, null, chi_squares, slope, given - best - 2, null - given + 1, g)

    def _test(self, sample: SurvivalSample) -> Floats:
        slope, null, given, best = self._line(sample)
        chi_square, g = null - best, mean_difference(sample)
        g = np.where(g > 0, slope * g, g)
        if self.as_rms:
            g = np.abs(g)
        else:
            chi_square[slope < 0] = 0.0
        return _rows(sample, null, (chi_square,) * 2, slope, given - best, null - given - 1, g)

    def _line(self, sample: SurvivalSample) -> tuple[Floats, Floats, Floats, Floats]:
        """The best slope on the linear predictor, and the deviances at 0, at 1 and there."""
        likelihood = _slope_likelihood(sample)
        line = maximise(likelihood, R_EPS, self.as_rms)
        slope = np.where(line.usable, line.parameters[:, 0], np.nan)
        best = np.where(line.status == Status.DIVERGED, np.nan, line.deviance)
        return slope, line.null_deviance, likelihood.at(np.ones(likelihood.shape)).deviance, best


@dataclass(frozen=True)
class CoxAndHorizonIndexes(CoxIndexes):
    """Then AUC and Brier at the horizon."""

    names: ClassVar = (*CoxIndexes.names, *Accuracy.names)
    possible: ClassVar = {**CoxIndexes.possible, **Accuracy.possible}

    def __call__(self, sample: Any, role: Role) -> Floats:
        at_horizon = Accuracy(self.as_rms)(sample, role)
        return np.hstack([super().__call__(sample, role), at_horizon])


def _slope_likelihood(sample: SurvivalSample) -> CoxLikelihood:
    histories, x = sample.histories, sample.forecasts.linear[:, :, None]
    design = CoxDesign(histories.sets, x, efron=histories.efron, unit=histories.unit)
    return design.likelihood(sample.own_weight)


def _rows(
    sample: SurvivalSample, null: Floats, chi_squares: tuple[Floats, Floats], slope: Floats,
    unreliability: Floats, quality: Floats, g: Floats,
) -> Floats:  # fmt: skip
    """`chi_squares` are for R2 and for D, which is taken at the best slope so that Q is D - U."""
    null = np.where(null > 0, null, np.nan)
    r2, d = nagelkerke(chi_squares[0], null, subjects(sample)), (chi_squares[1] - 1) / null
    return np.column_stack([dxy(sample), r2, slope, d, unreliability / null, quality / null, g])
