"""The proportional odds model: an intercept for each level but the first, and shared slopes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from rmscal.display import latex
from rmscal.display.printout import Heading, Part, Table
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, expit
from rmscal.numerics.ordinal import Ordinal
from rmscal.outcomes.categorical import Categorical
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.families.family import Panel, PredictionOptions
from rmscal.regression.families.logistic import Logistic

if TYPE_CHECKING:
    from rmscal.regression.fitted import FittedModel
    from rmscal.regression.regression import Regression

_ACROSS, _MOST_LEVELS_SHOWN = 12, 50


@dataclass(frozen=True)
class ProportionalOdds(Logistic):
    name, words, likelihood_class = "proportional odds", "proportional odds", Ordinal

    @property
    def intercept_names(self) -> list[str]:
        return [f"y>={level}" for level in self.outcome.levels[1:]]

    def predict_rows(self, regression: Regression, parameters: Floats, target: Outcome) -> Floats:
        logits = super().predict_rows(regression, parameters, target)
        logits += _intercept(parameters, target)
        return logits

    def thresholds(self, parameters: Floats, target: Outcome) -> Floats:
        return parameters[:, : len(self.outcome.levels) - 1] - _intercept(parameters, target)

    def predict(
        self, model: FittedModel, x: Floats, linear: Floats, options: PredictionOptions
    ) -> dict[str, Floats]:
        if options.type != "fitted" or options.kint is not None:
            return super().predict(model, x, linear, options)
        if options.conf_int is not None:
            raise RmscalError(
                f"Say which probability the limits are for: kint=1 to {model.n_intercepts}."
            )
        named = zip(self.intercept_names, model.intercepts, strict=True)
        return {name: expit(linear + intercept) for name, intercept in named}

    def residuals(self, y: pd.Series, predicted: pd.Series) -> pd.Series:
        raise RmscalError("An ordinal model has no single prediction to take a residual from.")

    def panels(
        self, stats: pd.Series, regression: Regression | None, test: dict[str, Panel]
    ) -> list[Part]:
        counts = self._counts(regression)
        parts: list[Part] = []
        if 0 < len(counts) <= _MOST_LEVELS_SHOWN:
            parts.append(Heading("Frequencies of Responses"))
            for first in range(0, len(counts), _ACROSS):
                levels, sizes = zip(*counts[first : first + _ACROSS], strict=True)
                parts.append(Table(levels, [sizes], 0))
        return [*parts, self._panels(stats, [], test)]

    def equation_ending(self, intercepts: list[str]) -> tuple[str, list[str]]:
        lines = [
            self._risk_lines(k, f"risk{k}", f"{a} + lp", rf"-({latex.number(a)} + \mathrm{{lp}})")
            for k, a in enumerate(intercepts, start=1)
        ]
        return "".join(code for code, _ in lines), [maths for _, maths in lines]


def _intercept(parameters: Floats, target: Outcome) -> Floats:
    assert isinstance(target, Categorical)
    return parameters[:, target.event_level - 1, None]
