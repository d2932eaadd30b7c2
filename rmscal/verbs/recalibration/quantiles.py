"""Isotonic recalibration of quantile forecasts (Kuleshov, Fenner and Ermon 2018)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from rmscal.display.printout import Heading, Part, Table
from rmscal.errors import RmscalError, choice, listing
from rmscal.files import storage
from rmscal.files.writing import StrPath, write_text
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.forecasts import QuantileTable, as_forecast
from rmscal.verbs.external.observations import to_thresholds
from rmscal.verbs.external.quantile_calibration import LEVELS, ForecastPairs, judge
from rmscal.verbs.recalibration.comparison import BeforeAndAfter, cross_fit, cross_fitted_note
from rmscal.verbs.seeds import Seed

_FITTED_LEVELS = np.arange(1, 1000) / 1000
_TAILS = (0.025, 0.975)


@dataclass(frozen=True, repr=False, eq=False)
class QuantileRecalibration(BeforeAndAfter):
    """What `recalibrate` returns for forecasts: which of a forecast's quantiles to use for each level."""

    levels: Floats
    normal_scores: Floats

    @property
    def params(self) -> pd.Series:
        """For each level wanted, the level of the original forecast that achieves it."""
        return pd.Series(ndtr(self.normal_scores), pd.Index(self.levels, name="wanted"), name="use")

    def predict(self, forecast: Any, levels: Any = None, *, data: Any = None) -> pd.DataFrame:
        """A table of recalibrated quantiles, by default at the table's own levels or the usual ones.

        Args:
            forecast: In any form that `quantile_calibration` takes.
            levels: From 0.001 to 0.999.
            data: For an `ols` fit, the rows to forecast.

        Returns:
            A row per forecast, and a column per level.
        """
        checked = as_forecast(forecast, data)
        wanted = _usual_levels(checked) if levels is None else to_thresholds(levels, 1000, "levels")
        if not len(wanted) or wanted[0] < self.levels[0] or wanted[-1] > self.levels[-1]:
            raise RmscalError(f"levels must lie from 0.001 to 0.999, not {listing(wanted)}.")
        scores = np.interp(wanted, self.levels, self.normal_scores)
        columns = [np.atleast_1d(checked.at_normal_score(score)) for score in scores]
        return pd.DataFrame(np.transpose(columns), checked.index, wanted)

    def save(self, path: StrPath) -> None:
        """Write the correction, without the comparison, as JSON for `load`."""
        content = {"levels": self.levels, "normal_scores": self.normal_scores}
        write_text(path, storage.to_json("quantile recalibration", content))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> QuantileRecalibration:
        return cls({}, (), None, *storage.numbers([plain["levels"], plain["normal_scores"]], 2, -1))

    def printout(self) -> list[Part]:
        shown = self.params[[0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975]].to_frame().T
        rows = self.comparison["before"].table.index if self.comparison else []
        table = Table.of(shown.rename_axis("For the level"))
        return [Heading("Isotonic recalibration of quantiles"), table, *self._comparison(rows)]


@single_threaded_blas()
@np.errstate(all="ignore")
def of_forecasts(
    forecast: Any,
    y: Any,
    method: str = "isotonic",
    data: Any = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
) -> QuantileRecalibration:
    """The best rising map from predicted to observed level is the PIT's own distribution."""
    choice("For forecasts, method", method, ("isotonic",))
    seen, (origin, stream) = ForecastPairs.of(forecast, y, data), Seed.open(seed)
    scores, levels = seen.forecast.normal_scores(seen.y)[seen.used], _usual_levels(seen.forecast)
    held_out = list(cross_fit(len(scores), None, B, stream))
    fold, maps = np.zeros(len(seen.y), int), []
    for place, rows in enumerate(held_out):
        fold[np.flatnonzero(seen.used)[rows]] = place
        maps.append(_fitted(scores[~rows], levels))
    values = np.array(
        [seen.forecast.at_normal_score(per_fold[fold]) for per_fold in np.transpose(maps)]
    )
    after = replace(seen, forecast=QuantileTable(levels, values))
    results = {"before": judge(seen, 0.95), "after": judge(after, 0.95, like=seen)}
    notes = *seen.notes, cross_fitted_note(len(held_out))
    return QuantileRecalibration(
        results, notes, origin, _FITTED_LEVELS, _fitted(scores, _FITTED_LEVELS)
    )


def _fitted(scores: Floats, levels: Floats) -> Floats:
    """The quantiles below which a new score falls with just that probability."""
    return np.quantile(scores, levels, method="weibull")


def _usual_levels(forecast: Any) -> Floats:
    return forecast.levels if isinstance(forecast, QuantileTable) else np.union1d(LEVELS, _TAILS)
