"""Predicted curves over time."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.display import survival_plots
from rmscal.display.numbers import percent, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError
from rmscal.models.summaries.typical import spell
from rmscal.numerics.arrays import Floats
from rmscal.regression.cox.baselines import TabulatedBaselines
from rmscal.regression.cox.family import Cox
from rmscal.regression.fitted import FittedModel, linear_predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CURVES = 10_000
_MOST_TIMES, _TIMES_SHOWN, _CURVES_SHOWN = 250, 6, 12


@dataclass(frozen=True, repr=False, eq=False)
class SurvivalCurves(Printable):
    """What `survival_curve` returns.

    Attributes:
        table: By the data's `row` and `time`: `predicted`, and any `lower` and `upper`.
        quantity: What is predicted, in words.
        labels: Each row's values of the predictors that differ between rows.
    """

    table: pd.DataFrame
    quantity: str
    labels: Mapping[Any, str]
    conf_int: float | None
    time_name: str
    is_falling: bool
    has_every_step: bool
    lacks_limits: bool = False

    def printout(self) -> list[Part]:
        curves = [curve for _, curve in self.table.groupby(level=0, sort=False)][:_CURVES_SHOWN]
        places = (np.linspace(0, len(curve) - 1, _TIMES_SHOWN).round() for curve in curves)
        shown = pd.concat(c.iloc[np.unique(p)] for c, p in zip(curves, places, strict=True))
        notes = [f"Limits are pointwise, at {percent(self.conf_int)}."] if self.conf_int else []
        if self.lacks_limits:
            notes.append("There are no limits, as this model has no variance of its baseline.")
        if len(shown) < len(self.table):
            notes.append("Some times are shown; all are in .table.")
        shown = shown.rename(index=significant, level=1).rename(index=self.labels, level=0)
        return [
            Heading(self.quantity),
            Table.of(shown),
            *([Note(" ".join(notes))] if notes else []),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """A curve for each row, with its limits.

        Args:
            ax: Where to draw; by default a new figure.
        """
        if len(self.labels) > _CURVES_SHOWN:
            raise RmscalError(
                f"{len(self.labels):,} curves are too many to draw. Give at most {_CURVES_SHOWN} rows."
            )
        words = self.labels, self.time_name, self.quantity
        return survival_plots.curves(ax, self.table, *words, self.is_falling, self.has_every_step)


def survival_curves(
    model: FittedModel, data: Any, times: Floats | None, type: str, conf_int: float | None
) -> SurvivalCurves:
    family, frame = model.family, Frame(data)
    assert isinstance(family, Cox)
    if len(frame) > MAX_CURVES:
        raise RmscalError(f"{len(frame):,} rows are past the limit of {MAX_CURVES:,} curves.")
    columns = model.design.read(frame)
    x, linear, complete = linear_predictor(model, columns, len(frame))
    if not complete.all() or not len(frame):
        raise RmscalError(
            "A curve needs every predictor, and some row lacks one, or there is no row."
        )
    index = (
        frame.index if frame.index.is_unique and frame.index.nlevels == 1 else pd.RangeIndex(len(x))
    )
    strata, parts, has_every_step = model.design.strata_of(columns, complete), {}, times is None
    numbers, baselines = family.stratum_numbers(strata, len(x)), family.known_hazards.baselines
    has_no_variance = isinstance(baselines, TabulatedBaselines) and baselines.spread is None
    lacks_limits = conf_int is not None and has_no_variance
    if lacks_limits:
        conf_int = None
    for number in np.unique(numbers):
        rows, own = np.flatnonzero(numbers == number), times
        if own is None:
            own = baselines.times(number)
            has_every_step &= baselines.is_exact and len(own) <= _MOST_TIMES
            if baselines.is_exact:
                steps = own if len(own) <= _MOST_TIMES else np.linspace(0, own[-1], _MOST_TIMES)
                own = np.union1d(steps, [0, baselines.ends[number]])
        among = None if strata is None else strata.take(rows)
        values = family.over_time(model, x[rows], linear[rows], among, own, type, conf_int)
        family.warn_of_start(np.array([number]), own[-1])
        for place, row in enumerate(rows.tolist()):
            parts[row] = pd.DataFrame({name: v[place] for name, v in values.items()}, own)
    table = pd.concat([parts[row] for row in range(len(x))], keys=index, names=["row", "time"])
    given = pd.DataFrame({name: frame.series(name).to_numpy() for name in model.design.variables})
    varied = given.loc[:, given.nunique() > 1] if len(given) > 1 else given
    labels = {key: spell(varied.iloc[row].to_dict()) or str(key) for row, key in enumerate(index)}
    quantity = f"{family.quantities[type]} {family.outcome.event}"
    words = conf_int, family.outcome.time_name, type == "survival", has_every_step
    return SurvivalCurves(table, quantity, labels, *words, lacks_limits)
