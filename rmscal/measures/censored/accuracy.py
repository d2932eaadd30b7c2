"""AUC, Brier score and net benefit at the horizon: the binary measures, on completed outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rmscal.measures.censored.completion import complete
from rmscal.measures.censored.sample import CensoredSample
from rmscal.measures.discrimination import Concordance
from rmscal.measures.measure import Ranges
from rmscal.measures.net_benefit import NetBenefit
from rmscal.measures.sample import Role
from rmscal.measures.scores import squared_error
from rmscal.numerics.arrays import Floats


@dataclass(frozen=True)
class Accuracy:
    """The rows that a horizon adds to `validate`. With `as_rms`, those of R's riskRegression."""

    as_rms: bool = False

    names: ClassVar[tuple[str, ...]] = ("AUC", "Brier")
    possible: ClassVar[Ranges] = {"AUC": (0, 1), "Brier": (0, 1)}

    def __call__(self, sample: CensoredSample, role: Role) -> Floats:
        binary = complete(sample, self.as_rms).as_binary()
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.column_stack([Concordance.of(binary).c, squared_error(binary)])


@dataclass(frozen=True)
class CensoredNetBenefit(NetBenefit):
    """The measure behind `decision_curve` of a model of a censored outcome."""

    def __call__(self, sample: Any, role: Role) -> Floats:
        return super().__call__(complete(sample).as_binary(), role)

    def of_treating_all(self, sample: Any) -> Floats:
        return super().of_treating_all(complete(sample).as_binary())
