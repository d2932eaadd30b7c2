"""The reliability diagram of quantile forecasts."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rmscal.display import axes, calibration_plot
from rmscal.display.numbers import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def reliability(
    ax: Axes | None, curve: pd.DataFrame, pit: pd.DataFrame, label: str | None, conf_int: float
) -> Axes:
    ax = axes.prepare(ax)
    first = not axes.series(ax)
    names = "Predicted cumulative probability", "Observed share at or below that quantile"
    calibration_plot.square(ax, 0, 1, *names)
    style, (x, observed, lower, upper) = axes.next_style(ax), curve.to_numpy().T
    ax.plot(x, observed, marker="o", markersize=3, label=axes.plain(label or "Forecast"), **style)
    name = f"{percent(conf_int)} confidence limits" if first and label is None else None
    axes.band(ax, x, lower, upper, style["color"], name)
    strip = calibration_plot.strip_above(ax, {"PIT": 0.4})
    edges = np.append(pit["left"], 1)
    strip.stairs(pit["density"], edges, color=style["color"], fill=first, alpha=0.5 if first else 1)
    if first:
        strip.hlines(1, 0, 1, color="0.1", linewidth=0.8, linestyle=(0, (4, 2)))
    axes.legend(ax, "upper left")
    return ax
