"""Apparent against corrected, one row per index."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rmscal.display.axes import GREY, label_axes, next_style, plain, prepare
from rmscal.display.numbers import percent, significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def apparent_and_corrected(
    ax: Axes | None, table: pd.DataFrame, conf_int: float | None, description: str
) -> Axes:
    """Indexes in the outcome's own units are drawn relative to their size, to share one axis."""
    table = table.dropna(subset=["index.orig", "index.corrected"])
    ax = prepare(ax, (6.4, 1.5 + 0.33 * len(table)))
    values = table[["index.orig", "index.corrected", "Lower", "Upper"]].to_numpy(copy=True)
    figures = [
        f"{significant(a, 3)} \N{RIGHTWARDS ARROW} {significant(c, 3)}" for a, c, *_ in values
    ]
    labels = list(table.index)
    for row, name in enumerate(table.index):
        size = np.nanmax(np.abs(values[row]))
        if size > 3 or (name in ("MSE", "g", "Intercept") and "MSE" in table.index and size > 0):
            unit = 10.0 ** np.ceil(np.log10(size / 2))
            values[row] /= unit
            labels[row] = name if unit == 1 else f"{name} / {significant(unit)}"
    apparent, corrected, lower, upper = values.T
    places, colour = np.arange(len(table)), next_style(ax)["color"]
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(apparent, places - 0.14, "o", color="0.15", markerfacecolor="white", label="Apparent")
    ax.plot(corrected, places + 0.14, "o", color=colour, label="Corrected")
    if conf_int:
        ax.hlines(places + 0.14, lower, upper, color=colour, label=f"{percent(conf_int)} limits")
    ax.set_yticks(places, [plain(label) for label in labels])
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="y", color="0.92", linewidth=0.6)
    side = ax.secondary_yaxis("right")
    side.set_yticks(places, figures, fontsize="small", color="0.25")
    side.tick_params(length=0)
    side.spines["right"].set_visible(False)
    label_axes(ax, f"Index ({description})", "")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
    return ax
