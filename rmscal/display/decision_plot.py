"""Decision curves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rmscal.display import axes
from rmscal.display.numbers import percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def net_benefit(
    ax: Axes | None, table: pd.DataFrame, event: str, label: str | None, conf_int: float | None
) -> Axes:
    """The axes end soon after the model stops doing any good."""
    ax, x = axes.prepare(ax, (5.8, 4.4)), table.index.to_numpy()
    first, benefit = not axes.series(ax), table["net_benefit"].to_numpy()
    top = max(np.nanmax(table[["net_benefit", "upper", "treat_all"]]), 1e-3)
    right = min(1.25 * x[benefit > 0.01 * top].max(initial=x[len(x) // 4]), x[-1])
    if first:
        ax.axhline(0, color="0.1", linewidth=0.8, label="Treat none")
        ax.plot(x, table["treat_all"], color=axes.GREY, linestyle=(0, (4, 2)), label="Treat all")
        axes.label_axes(ax, f"Threshold risk of {event}", "Net benefit")
    else:
        if ax.get_xlabel() != axes.plain(f"Threshold risk of {event}") and axes.horizon_name(event):
            own = f"Treat all, {axes.horizon_name(event)}"
            ax.plot(x, table["treat_all"], color=axes.GREY, linestyle=(0, (1, 2)), label=own)
        axes.relabel_for(ax, f"Threshold risk of {event}")
        top, right = max(top, ax.get_ylim()[1] / 1.05), max(right, ax.get_xlim()[1])
    style, corrected = axes.next_style(ax), "apparent" in table
    style |= {"marker": "o"} if len(x) < 10 else {}
    if corrected and first and label is None:
        ax.plot(x, table["apparent"], color="0.1", linestyle=(0, (1.2, 1.6)), label="Apparent")
    usual = ", ".join(
        filter(None, ["Corrected" if corrected else "Model", axes.horizon_name(event)])
    )
    ax.plot(x, benefit, label=axes.plain(label or usual), **style)
    if conf_int:
        name = f"{percent(conf_int)} confidence limits" if first and label is None else None
        axes.band(ax, x, table["lower"], table["upper"], style["color"], name)
    ax.set(
        xlim=(0, max(right, 1e-3) * (1.05 if len(x) < 10 else 1)), ylim=(-0.15 * top, 1.05 * top)
    )
    axes.legend(ax, "upper right")
    return ax
