"""Cox's partial likelihood, as the code that serves every regression expects a likelihood."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox.likelihood import CoxDesign, CoxLikelihood
from rmscal.numerics.cox.residuals import CoxResiduals
from rmscal.numerics.likelihood import Derivatives, Likelihood


@dataclass(frozen=True)
class PartialLikelihood(Likelihood):
    design: CoxDesign = field(kw_only=True)

    @cached_property
    def walked(self) -> CoxLikelihood:
        return replace(self.design.likelihood(self.weight), free=self.free, penalty=self.penalty)

    def take(self, members: Bools) -> Self:
        if members.all():
            return self
        free = None if self.free is None else self.free[members]
        return replace(self, weight=self.weight[members], free=free)

    def null_parameters(self) -> Floats:
        return np.zeros((len(self.weight), self.n_parameters))

    def evaluate(self, parameters: Floats, curved: Bools, deviance: bool = False) -> Derivatives:
        at = self.walked.at(parameters)
        return Derivatives(at.gradient, at.information(curved), at.deviance)

    def row_scores(self, parameters: Floats) -> Floats:
        return CoxResiduals(self.design, parameters[0], self.weight[0]).scores()

    def information_from(self, parameters: Floats, rows: Ints) -> Floats:
        chosen = np.isin(np.arange(self.weight.shape[1]), rows)
        return CoxResiduals(self.design, parameters[0], self.weight[0]).information_from(chosen)
