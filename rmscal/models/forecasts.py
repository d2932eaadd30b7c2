"""Forecasts of a continuous outcome, in whichever form they come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief, listing
from rmscal.formula.frames import Frame, to_numbers
from rmscal.models.fit import Fit
from rmscal.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Distributions:
    """A SciPy distribution with one set of parameters, or one per row."""

    frozen: Any
    index: pd.Index | None = None

    def quantile(self, level: float) -> Floats:
        inverse = self.frozen.ppf if hasattr(self.frozen, "ppf") else self.frozen.icdf
        return np.asarray(inverse(level), float)

    @property
    def missing(self) -> Bools:
        return np.isnan(self.quantile(0.5))

    def ranks(self, y: Floats) -> tuple[Floats, Floats]:
        """The probability of less than each outcome, and of no more. They differ for counts."""
        at_most = self.frozen.cdf(y)
        mass = self.frozen.pmf(y) if hasattr(self.frozen, "pmf") else 0.0
        return np.maximum(at_most - mass, 0.0), at_most


@dataclass(frozen=True)
class QuantileTable:
    """Predicted quantiles: (levels, rows), with the levels rising."""

    levels: Floats
    values: Floats
    index: pd.Index | None = None

    def quantile(self, level: float) -> Floats:
        """Linear between the levels given, and level beyond them."""
        place = float(np.interp(level, self.levels, np.arange(len(self.levels))))
        below, above = self.values[int(place)], self.values[int(np.ceil(place))]
        return np.asarray(below + place % 1 * (above - below))

    @property
    def missing(self) -> Bools:
        return np.asarray(np.isnan(self.values).any(axis=0))

    def ranks(self, y: Floats) -> tuple[Floats, Floats]:
        """Only the stretch between two levels is known."""
        edges, passed = np.array([0, *self.levels, 1]), (self.values < y).sum(axis=0)
        return edges[passed], edges[passed + 1]


Forecast = Distributions | QuantileTable


def is_forecast(forecast: Any) -> bool:
    is_table = isinstance(forecast, Mapping) or hasattr(forecast, "columns")
    return is_table or hasattr(forecast, "cdf")


def as_forecast(forecast: Any, data: Any = None) -> Forecast:
    if isinstance(forecast, Fit):
        return _of_linear_model(forecast, data)
    if data is not None:
        raise RmscalError("data= is for an ols fit, which predicts from it.")
    if not is_forecast(forecast):
        raise RmscalError(
            "forecast must be a frozen SciPy distribution, a table whose column names are quantile "
            f"levels, or an ols fit with data=, not {brief(type(forecast).__name__)}."
        )
    if not hasattr(forecast, "cdf"):
        return _of_table(forecast)
    if hasattr(forecast, "freeze"):
        raise RmscalError("Give the distribution its parameters first, as in norm(mean, sd).")
    given = [*getattr(forecast, "args", ()), *getattr(forecast, "kwds", {}).values()]
    return Distributions(forecast, next((v.index for v in given if isinstance(v, pd.Series)), None))


def _of_table(table: Any) -> QuantileTable:
    frame = Frame(table)
    levels = np.asarray(pd.to_numeric(np.array(frame.names, object), errors="coerce"), float)
    if not len(levels) or not ((levels > 0) & (levels < 1)).all() or len({*levels}) < len(levels):
        raise RmscalError(
            "A table of quantiles needs its levels as column names, such as 0.1, 0.5 and 0.9, not "
            f"{listing(frame.names)}."
        )
    rising = np.argsort(levels)
    values = [to_numbers(frame.series(frame.names[j]), f"Column {levels[j]:g}") for j in rising]
    labelled = isinstance(table, pd.DataFrame) and not frame.index.equals(pd.RangeIndex(len(frame)))
    return QuantileTable(levels[rising], np.array(values), frame.index if labelled else None)


def _of_linear_model(fit: Fit, data: Any) -> Distributions:
    """Student's t around each prediction, allowing for the error in the coefficients."""
    from scipy import stats

    estimates = fit.estimates
    if estimates.sigma is None:
        raise RmscalError("This model has no residual spread to forecast with. Use an ols fit.")
    if data is None:
        raise RmscalError("An ols fit needs the new rows to forecast: pass data=.")
    if estimates.centred_covariance is None:
        mean, error = fit.predict(data), 0.0
    else:
        limits = fit.predict(data, conf_int=0.5)
        mean = limits["predicted"]
        error = (limits["upper"] - mean).to_numpy() / estimates.critical_value(0.5)
    frozen = stats.t(estimates.residual_df, mean.to_numpy(), np.hypot(estimates.sigma, error))
    return Distributions(frozen, mean.index if isinstance(data, pd.DataFrame) else None)
