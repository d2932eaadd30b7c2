"""AUC, Brier score and net benefit at the horizon: the binary measures, on completed outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rmscal.measures.censored.completion import complete
from rmscal.measures.censored.concordance import harrell_pairs
from rmscal.measures.censored.line import CloglogLine
from rmscal.measures.censored.sample import CensoredSample
from rmscal.measures.discrimination import Concordance
from rmscal.measures.measure import Ranges
from rmscal.measures.net_benefit import NetBenefit
from rmscal.measures.sample import Role, Sample
from rmscal.measures.scores import squared_error
from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.pairs import harrell_c


@dataclass(frozen=True)
class Accuracy:
    """The rows that a horizon adds to `validate`. With `as_rms`, those of R's riskRegression."""

    as_rms: bool = False

    names: ClassVar[tuple[str, ...]] = ("AUC", "Brier")
    possible: ClassVar[Ranges] = {"AUC": (0, 1), "Brier": (0, 1)}

    def __call__(self, sample: CensoredSample, role: Role) -> Floats:
        return accuracy(complete(sample, self.as_rms).as_binary())


@dataclass(frozen=True)
class HorizonIndexes:
    """The rows of `validate` for any model of the risk by a horizon. Dxy is Harrell's up to then."""

    as_rms: bool = False

    names: ClassVar[tuple[str, ...]] = ("Dxy", "Intercept", "Slope", *Accuracy.names)
    possible: ClassVar[Ranges] = {"Dxy": (-1, 1), **Accuracy.possible}

    def __call__(self, sample: CensoredSample, role: Role) -> Floats:
        binary, ranking = complete(sample, self.as_rms).as_binary(), sample.risks.ranking
        counts = harrell_pairs(sample.follow_up).count(ranking.score, ranking.order, sample.weight)
        line = CloglogLine(binary).parameters
        rate = binary.mean(binary.observed)
        line[binary.is_constant() | ~(rate * (1 - rate) > 0)] = np.nan
        return np.column_stack([2 * harrell_c(counts) - 1, line, accuracy(binary)])


def accuracy(binary: Sample) -> Floats:
    """The AUC and the Brier score of completed outcomes."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.column_stack([Concordance.of(binary).c, squared_error(binary)])


@dataclass(frozen=True)
class CensoredNetBenefit(NetBenefit):
    """The measure behind `decision_curve` of a model of a censored outcome."""

    def __call__(self, sample: Any, role: Role) -> Floats:
        return super().__call__(complete(sample).as_binary(), role)

    def of_treating_all(self, sample: Any) -> Floats:
        return super().of_treating_all(complete(sample).as_binary())
