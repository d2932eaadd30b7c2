"""A model's predictions, on the scale and with the limits that are asked for."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, choice, confidence_level, listing, whole_number
from rmscal.formula.evaluate import Columns
from rmscal.models.fits.estimates import Estimates
from rmscal.numerics.arrays import Floats, expit
from rmscal.outcomes.event import marked

_BY_LEVEL = ("fitted.ind", "mean")


@dataclass(frozen=True)
class Wanted:
    """The options of `predict`, checked. A linear model's type is "lp"."""

    type: str
    conf_int: float | None
    individual: bool
    kint: int | None

    @classmethod
    def of(
        cls,
        estimates: Estimates,
        type: str,
        conf_int: float | None,
        conf_type: str,
        kint: int | None,
    ) -> Wanted:
        levels, k = estimates.outcome.levels, estimates.n_intercepts
        type = choice("type", type, ("fitted", "lp", *(_BY_LEVEL if levels else ())))
        individual = choice("conf_type", conf_type, ("mean", "individual")) == "individual"
        if individual and (estimates.sigma is None or conf_int is None):
            raise RmscalError('conf_type="individual" needs an ols fit, and conf_int=.')
        if type in _BY_LEVEL and (conf_int is not None or kint is not None):
            raise RmscalError(f'conf_int= and kint= do not apply to type="{type}".')
        if type == "fitted" and k > 1 and kint is None and conf_int is not None:
            raise RmscalError(f"Say which probability the limits are for: kint=1 to {k}.")
        return cls(
            type if levels else "lp",
            None if conf_int is None else confidence_level(conf_int),
            individual,
            None if kint is None else whole_number("kint", kint, 1, k),
        )


def predict_frame(estimates: Estimates, data: Any, wanted: Wanted) -> Any:
    frame = Frame(data)
    return predict(estimates, estimates.design.read(frame), frame.index, wanted)


def predict(estimates: Estimates, columns: Columns, index: pd.Index, wanted: Wanted) -> Any:
    """A Series, or a frame where there are limits or several levels."""
    k, chosen = estimates.n_intercepts, (wanted.kint or 1) - 1
    x, offset, complete = estimates.design.apply(columns, len(index))
    # Column by column, so that equal rows get equal predictions to the last bit.
    linear = np.zeros(len(x)) if offset is None else offset.copy()
    for column, slope in zip(x.T, estimates.coefficients[k:], strict=True):
        linear += slope * column
    if wanted.type in _BY_LEVEL or (wanted.type == "fitted" and k > 1 and wanted.kint is None):
        table = _by_level(estimates, linear, wanted.type)
    else:
        table = {"predicted": (predicted := linear + estimates.coefficients[chosen])}
        if wanted.conf_int is not None:
            error = estimates.contrast(np.eye(k)[chosen], x - estimates.centre)
            error = np.hypot(error, estimates.sigma or 0) if wanted.individual else error
            reach = error * estimates.critical_value(wanted.conf_int)
            table |= {"lower": predicted - reach, "upper": predicted + reach}
        if wanted.type == "fitted":
            table = {name: expit(logits) for name, logits in table.items()}
    filled = np.full((len(table), len(index)), np.nan)
    for row, values in zip(filled, table.values(), strict=True):
        row[complete] = values
    if len(table) == 1:
        series = pd.Series(filled[0], index, name="predicted")
        return marked(series, estimates.outcome) if wanted.type == "fitted" else series
    return pd.DataFrame(filled.T, index, list(table), copy=False)


def _by_level(estimates: Estimates, linear: Floats, type: str) -> dict[str, Floats]:
    """From the probabilities of reaching each level but the first, taken a level at a time."""
    outcome = estimates.outcome
    reached = (expit(linear + each) for each in estimates.coefficients[: estimates.n_intercepts])
    if type == "fitted":
        return dict(zip(outcome.intercept_names, reached, strict=True))
    if type == "fitted.ind":
        bounds = pairwise(chain([np.ones(len(linear))], reached, [np.zeros(len(linear))]))
        named = zip(outcome.levels, bounds, strict=True)
        return {f"{outcome.name}={level}": own - above for level, (own, above) in named}
    values = Vector(np.empty(0), "factor", outcome.levels).level_numbers()
    if np.isnan(values).any():
        raise RmscalError(
            f'type="mean" needs levels that are numbers, not {listing(outcome.levels)}.'
        )
    mean = np.full(len(linear), values[0])
    for gain, probability in zip(np.diff(values), reached, strict=True):
        mean += gain * probability
    return {"predicted": mean}
