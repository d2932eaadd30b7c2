"""`quantile_calibration`: do outcomes fall below each predicted quantile as often as they should?"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame, aligned, to_numbers
from rmscal.data.left_out import drop_incomplete
from rmscal.data.vectors import to_series
from rmscal.display import forecast_plot
from rmscal.display.numbers import percent
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, confidence_level
from rmscal.measures.uncertainty import Interval, Survey
from rmscal.numerics.arrays import Bools, Floats
from rmscal.verbs.external.forecasts import Distributions, Forecast, QuantileTable, as_forecast
from rmscal.verbs.external.observations import pair

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEVELS = np.arange(1, 20) / 20
_COVERAGES = (0.5, 0.8, 0.9, 0.95)


@dataclass(frozen=True, repr=False, eq=False)
class QuantileCalibration(Printable):
    """What `quantile_calibration` returns.

    Attributes:
        curve: At each `predicted` cumulative probability, the `observed` share of outcomes at or
            below that quantile, with `lower` and `upper` limits.
        table: `estimate`, `lower` and `upper` of each central interval's coverage, and of the
            pinball loss averaged over the curve's levels.
    """

    curve: pd.DataFrame
    table: pd.DataFrame
    conf_int: float
    n: int
    notes: tuple[str, ...]

    @property
    def pit(self) -> pd.DataFrame:
        """The histogram of the probability integral transform: `left`, `right` and `density`."""
        edges, shares = (np.array([0, *self.curve[name], 1]) for name in ("predicted", "observed"))
        density = np.diff(shares) / np.diff(edges)
        return pd.DataFrame({"left": edges[:-1], "right": edges[1:], "density": density})

    def printout(self) -> list[Part]:
        title = f"Calibration of {self.n:,} forecasts, with {percent(self.conf_int)} intervals"
        tables = [Table.of(self.table), Table.of(self.curve).bare()]
        return [Heading(title), *tables, *map(Note, self.notes)]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The reliability diagram, with the PIT histogram above it."""
        return forecast_plot.reliability(ax, self.curve, self.pit, label, self.conf_int)


@dataclass(frozen=True)
class ForecastPairs:
    """Forecasts beside their outcomes, for all rows; `used` are the complete ones."""

    forecast: Forecast
    y: Floats
    used: Bools
    notes: tuple[str, ...]

    @classmethod
    def of(cls, forecast: Any, y: Any, data: Any) -> ForecastPairs:
        checked = as_forecast(forecast, data)
        y = Frame(data).series(y) if isinstance(y, str) and data is not None else y
        series = pair({"y": y})[0]["y"] if checked.index is None else aligned("y", y, checked.index)
        outcome, missing = to_numbers(to_series(series, "y"), "y"), checked.missing
        if missing.shape not in ((), outcome.shape):
            raise RmscalError(
                f"y has {len(outcome):,} values, but the forecast's shape is {missing.shape}."
            )
        absent = {
            "y missing": np.isnan(outcome),
            "forecast missing": np.resize(missing, len(outcome)),
        }
        used, notes = drop_incomplete(absent)
        if isinstance(checked, QuantileTable) and (
            crossing := (np.diff(checked.values, axis=0) < 0).any(axis=0).sum()
        ):
            notes += (f"The quantiles cross in {crossing:,} rows; each is judged as given.",)
        return cls(checked, outcome, used, notes)

    @property
    def levels(self) -> Floats:
        return LEVELS if isinstance(self.forecast, Distributions) else self.forecast.levels

    @cached_property
    def ranks(self) -> tuple[Floats, Floats]:
        assert isinstance(self.forecast, Distributions)
        low, high = self.forecast.ranks(self.y)
        return low[self.used], high[self.used]

    def quantile(self, level: float) -> Floats:
        return np.broadcast_to(self.forecast.quantile(level), self.y.shape)[self.used]

    def reached(self, level: float, strictly: bool = False) -> Floats:
        """Whether each outcome is at or below that quantile. A count's tie is shared out."""
        if isinstance(self.forecast, QuantileTable):
            return (np.less if strictly else np.less_equal)(
                self.y[self.used], self.quantile(level)
            ) * 1.0
        low, high = self.ranks
        return np.clip((level - low) / np.maximum(high - low, 1e-300), 0, 1)


def quantile_calibration(
    forecast: Any, y: Any, *, data: Any = None, conf_int: float = 0.95
) -> QuantileCalibration:
    """The calibration of forecasts of a continuous outcome or a count.

    Args:
        forecast: A frozen SciPy distribution with parameters per row; a table whose column names
            are quantile levels; or an `ols` fit.
        y: The outcomes, on the scale forecast. With `data`, a column's name will do.
        data: For an `ols` fit, the new rows.
        conf_int: The level of the intervals.

    Returns:
        The reliability curve, the coverage of central intervals, and the pinball loss.

    Examples:
        >>> table = {0.25: [1, 1, 1, 1], 0.75: [3, 3, 3, 3]}
        >>> quantile_calibration(table, [0, 2, 2, 5]).curve["observed"].tolist()
        [0.25, 0.75]

    References:
        Gneiting, Balabdaoui and Raftery (2007). Probabilistic forecasts, calibration and sharpness.
        JRSS B 69, 243-268.
    """
    return judge(ForecastPairs.of(forecast, y, data), confidence_level(conf_int))


def judge(
    seen: ForecastPairs, conf_int: float, like: ForecastPairs | None = None
) -> QuantileCalibration:
    """At the levels that suit the forecast, or those of `like`."""
    levels, y, reached = (like or seen).levels, seen.y[seen.used], seen.reached
    survey = Survey(np.ones(len(y)))
    shares = [(level, *survey.proportion(reached(level), conf_int)) for level in levels]
    central: Any = _COVERAGES
    if isinstance((like or seen).forecast, QuantileTable):
        central = [1 - 2 * a for a in levels[::-1] if a < 0.5 and np.isclose(levels, 1 - a).any()]
    rows: dict[str, Interval] = {}
    for share in central:
        low, high = np.round([(1 - share) / 2, (1 + share) / 2], 12)
        inside = np.maximum(reached(high) - reached(low, strictly=True), 0)
        rows[f"Coverage of the {percent(share)} interval"] = survey.proportion(inside, conf_int)
    loss = np.zeros(len(y))
    for level in levels:
        above = y - seen.quantile(level)
        loss += above * (level - (above < 0)) / len(levels)
    rows["Pinball loss"] = survey.mean(loss, conf_int).within(0)
    curve = pd.DataFrame(shares, columns=["predicted", "observed", "lower", "upper"])
    table = pd.DataFrame(rows.values(), list(rows), dtype=float)
    return QuantileCalibration(curve, table, conf_int, len(y), seen.notes)
