"""Plots over time: predicted curves, and an effect that may drift."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from rmscal.display.axes import GREY, band, label_axes, legend, next_style, plain, prepare

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def curves(
    ax: Axes | None,
    table: pd.DataFrame,
    labels: Mapping[Any, str],
    time: str,
    quantity: str,
    falling: bool,
    steps: bool,
) -> Axes:
    """A curve for each label of the table's first level, along its second."""
    ax = prepare(ax, (5.6, 4.2))
    for name, curve in table.groupby(level=0, sort=False):
        times, style = curve.index.get_level_values(1), next_style(ax)
        shape = "steps-post" if steps else "default"
        ax.plot(times, curve["predicted"], drawstyle=shape, label=plain(labels[name], 40), **style)
        if "lower" in curve:
            step: Any = "post" if steps else None
            limits = curve["lower"], curve["upper"]
            ax.fill_between(
                times, *limits, step=step, color=style["color"], alpha=0.17, linewidth=0
            )
    ax.set_xlim(left=0)
    ax.set_ylim((0, 1.01) if falling else (0, min(ax.get_ylim()[1], 1.01)))
    label_axes(ax, time, quantity)
    legend(ax, "lower left" if falling else "upper left")
    return ax


def drifting_effect(
    ax: Axes | None, curve: pd.DataFrame, constant: float, time: str, quantity: str, title: str
) -> Axes:
    """A smooth estimate with its band, beside the constant that the model assumes."""
    ax, (estimate, lower, upper) = prepare(ax, (5.6, 4.2)), curve.to_numpy().T
    style, times = next_style(ax), curve.index.to_numpy()
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.plot(times, estimate, label="Free to change", **style)
    band(ax, times, lower, upper, style["color"], "95% confidence limits")
    ax.axhline(constant, color="0.1", linestyle=(0, (1.2, 1.6)), label="As fitted")
    ax.set_title(plain(title), fontsize="small", color="0.25", loc="left")
    label_axes(ax, time, quantity)
    legend(ax)
    return ax
