"""Riley and Collins's instability plots."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.display import axes, calibration_plot
from rmscal.display.numbers import percent
from rmscal.numerics.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SQUARE = (5.2, 5.2)


def predictions(
    ax: Axes | None, drawn: pd.DataFrame, limits: Floats, event: str, share: float
) -> Axes:
    """Bootstrap models' predictions against the original's, with the range that holds most."""
    ax, values = axes.prepare(ax, _SQUARE), drawn.to_numpy()
    labels = f"Prediction of {event} by the original model", "Prediction by the bootstrap models"
    calibration_plot.square(
        ax, min(values.min(), drawn.index[0]), max(values.max(), drawn.index[-1]), *labels
    )
    x = np.repeat(drawn.index.to_numpy(), values.shape[1])
    ax.plot(
        x, values.ravel(), ".", color="0.4", alpha=0.12, markersize=2, rasterized=True, zorder=0
    )
    style = axes.next_style(ax)
    style["linestyle"] = (0, (4, 2))
    ax.plot(limits[:, 0], limits[:, 1], label=f"{percent(share)} of the models", **style)
    ax.plot(limits[:, 0], limits[:, 2], **style)
    ax.lines[0].set_label("No change")
    axes.legend(ax, "upper left")
    return ax


def calibration(ax: Axes | None, curves: pd.DataFrame, own: Any, event: str) -> Axes:
    """Each bootstrap model's calibration curve in the original rows."""
    from matplotlib.collections import LineCollection

    ax, x = axes.prepare(ax, _SQUARE), curves.index.to_numpy()
    shown = np.append(x, np.nanquantile(curves, [0.002, 0.998]))
    calibration_plot.square(ax, shown.min(), shown.max(), f"Predicted {event}", f"Observed {event}")
    lines = [np.column_stack([x, curve]) for curve in curves.to_numpy().T]
    ax.add_collection(
        LineCollection(lines, colors="0.4", alpha=0.15, linewidths=0.7), autolim=False
    )
    ax.plot([], [], color="0.6", linewidth=0.7, label="Bootstrap models")
    ax.plot(x, own, label="Original model", **axes.next_style(ax))
    axes.legend(ax, "upper left")
    return ax


def per_subject(
    ax: Axes | None, table: pd.DataFrame, column: str, event: str, threshold: float | None
) -> Axes:
    ax = axes.prepare(ax, (5.6, 4.2))
    colour = axes.next_style(ax)["color"]
    ax.plot(
        table["predicted"],
        table[column],
        ".",
        color=colour,
        alpha=0.4,
        markersize=4,
        rasterized=True,
    )
    quantity = "Mean absolute prediction error"
    if column == "reclassified" and threshold is not None:
        ax.axvline(threshold, color=axes.GREY, linewidth=0.8)
        quantity = f"Share of bootstrap models across {threshold:g}"
    ax.set_ylim(bottom=-0.02 * ax.get_ylim()[1])
    axes.label_axes(ax, f"Prediction of {event} by the original model", quantity)
    return ax
