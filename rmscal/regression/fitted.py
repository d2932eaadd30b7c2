"""A model without its subjects, and its predictions for new ones."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rmscal.formula.design import Design
from rmscal.formula.evaluate import Columns
from rmscal.inference.estimate import Estimate
from rmscal.numerics.arrays import Bools, Floats
from rmscal.outcomes.event import marked
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.families.family import Family, PredictionOptions


@dataclass(frozen=True, repr=False, eq=False)
class FittedModel:
    """`estimate` holds the coefficients in the design's own units, after any intercepts."""

    family: Family
    design: Design
    estimate: Estimate

    @property
    def outcome(self) -> Outcome:
        return self.family.outcome

    @property
    def names(self) -> list[str]:
        return [*self.family.intercept_names, *self.design.column_names]

    @property
    def n_intercepts(self) -> int:
        return len(self.estimate.values) - len(self.design.columns)

    @property
    def intercepts(self) -> Floats:
        return self.estimate.values[: self.n_intercepts]

    @property
    def slopes(self) -> Floats:
        return self.estimate.values[self.n_intercepts :]

    def contrast_weights(self, on_intercepts: Any, x: Floats) -> Floats:
        """For `estimate.contrast`: each row of x, after the same weights on the intercepts."""
        return np.hstack([np.broadcast_to(on_intercepts, (len(x), self.n_intercepts)), x])


def linear_predictor(model: FittedModel, columns: Columns, n: int) -> tuple[Floats, Floats, Bools]:
    """The complete rows' x, their x b plus the offset, and which rows they are."""
    x, offset, complete = model.design.apply(columns, n)
    # Column by column, so that equal rows get equal predictions to the last bit.
    linear = np.zeros(len(x)) if offset is None else offset.copy()
    for column, slope in zip(x.T, model.slopes, strict=True):
        linear += slope * column
    return x, linear, complete


def predict(
    model: FittedModel, columns: Columns, index: pd.Index, options: PredictionOptions
) -> Any:
    """A Series, or a frame where there are limits or several levels."""
    x, linear, complete = linear_predictor(model, columns, len(index))
    strata = model.design.strata_of(columns, complete)
    table = model.family.predict_in_strata(model, x, linear, strata, options)
    filled = np.full((len(table), len(index)), np.nan)
    for row, values in zip(filled, table.values(), strict=True):
        row[complete] = values
    if len(table) == 1:
        series = pd.Series(filled[0], index, name="predicted")
        return marked(series, model.family.target(options)) if options.type == "fitted" else series
    return pd.DataFrame(filled.T, index, list(table), copy=False)
