"""Forecasts of a continuous outcome, in whichever form they come."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rmscal.data.frames import Frame, to_numbers
from rmscal.errors import RmscalError, brief, listing
from rmscal.models.fits.fit import Fit
from rmscal.numerics.arrays import Bools, Floats

_FARTHEST_SCORE = 8.0  # beyond it a probability rounds to 1


@dataclass(frozen=True)
class Distributions:
    """A SciPy distribution with one set of parameters, or one per row."""

    frozen: Any
    index: pd.Index | None = None

    def quantile(self, level: Any) -> Floats:
        if self._shifted_and_scaled:
            standard, location, scale = self._shifted_and_scaled
            return np.asarray(location + scale * standard.ppf(level))
        inverse = self.frozen.ppf if hasattr(self.frozen, "ppf") else self.frozen.icdf
        return np.asarray(inverse(level), float)

    @cached_property
    def _shifted_and_scaled(self) -> tuple[Any, Floats, Floats] | None:
        """Where all rows share one shape, SciPy need find each quantile only once."""
        family = getattr(self.frozen, "dist", None)
        if family is None or hasattr(family, "pmf"):
            return None
        shapes = (family.shapes or "").replace(",", " ").split()
        given = (
            dict(zip([*shapes, "loc", "scale"], self.frozen.args, strict=False)) | self.frozen.kwds
        )
        if any(np.ndim(given[shape]) for shape in shapes):
            return None
        location, scale = (
            np.asarray(given.get(*usual), float) for usual in (("loc", 0), ("scale", 1))
        )
        return family(*map(given.get, shapes)), location, np.where(scale > 0, scale, np.nan)

    @property
    def missing(self) -> Bools:
        return np.isnan(self.quantile(0.5))

    def ranks(self, y: Floats) -> tuple[Floats, Floats]:
        """The probability of less than each outcome, and of no more. They differ for counts."""
        at_most = self.frozen.cdf(y)
        mass = self.frozen.pmf(y) if hasattr(self.frozen, "pmf") else 0.0
        return np.maximum(at_most - mass, 0.0), at_most

    def normal_scores(self, y: Floats) -> Floats:
        """The normal quantile of each outcome's rank."""
        return np.clip(ndtri(np.mean(self.ranks(y), axis=0)), -_FARTHEST_SCORE, _FARTHEST_SCORE)

    def at_normal_score(self, score: Any) -> Floats:
        return self.quantile(ndtr(score))


@dataclass(frozen=True)
class QuantileTable:
    """Predicted quantiles: (levels, rows), with the levels rising.

    Between and beyond its levels, a row's quantiles are taken as linear in the normal score.
    """

    levels: Floats
    values: Floats
    index: pd.Index | None = None

    def quantile(self, level: float) -> Floats:
        return self.values[np.abs(self.levels - level).argmin()]

    @property
    def missing(self) -> Bools:
        return np.asarray(np.isnan(self.values).any(axis=0))

    def normal_scores(self, y: Floats) -> Floats:
        (z, low), (z_step, step) = self._stretch((self._sorted < y).sum(axis=0))
        return np.clip(z + z_step * (y - low) / np.maximum(step, 1e-300), -1e3, 1e3)

    def at_normal_score(self, score: Any) -> Floats:
        (z, low), (z_step, step) = self._stretch(ndtri(self.levels).searchsorted(score))
        return np.asarray(low + step * (score - z) / z_step)

    @cached_property
    def _sorted(self) -> Floats:
        return np.sort(self.values, axis=0)

    def _stretch(self, passed: Any) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        """Where the line starts, and how far it runs, for rows past so many of the levels."""
        if len(self.levels) < 2:
            raise RmscalError("Recalibrating a table needs at least two quantile levels.")
        first, rows = np.clip(passed - 1, 0, len(self.levels) - 2), np.arange(self.values.shape[1])
        z, low, high = ndtri(self.levels), self._sorted[first, rows], self._sorted[first + 1, rows]
        return (z[first], np.where(self.missing, np.nan, low)), (np.diff(z)[first], high - low)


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
    index = frame.index if isinstance(table, pd.DataFrame) else None
    return QuantileTable(levels[rising], np.array(values), index)


def _of_linear_model(fit: Fit, data: Any) -> Distributions:
    """Student's t around each prediction, allowing for the error in the coefficients."""
    from scipy import stats

    estimate = fit.estimate
    if fit.family.sigma is None:
        raise RmscalError("This model has no residual spread to forecast with. Use an ols fit.")
    if data is None:
        raise RmscalError("An ols fit needs the new rows to forecast: pass data=.")
    if not estimate.has_covariance:
        mean, scale = fit.predict(data), fit.family.sigma
    else:
        limits = fit.predict(data, conf_int=0.5, conf_type="individual")
        mean = limits["predicted"]
        scale = (limits["upper"] - mean).to_numpy() / estimate.critical_value(0.5)
    frozen = stats.t(estimate.df, mean.to_numpy(), scale)
    return Distributions(frozen, mean.index if isinstance(data, pd.DataFrame) else None)
