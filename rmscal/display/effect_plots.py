"""Plots of a model's terms: their effects, and their importance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.display.axes import GREY, band, label_axes, legend, next_style, plain, prepare
from rmscal.display.numbers import significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_RATIO = 1e3


def forest(ax: Axes | None, table: pd.DataFrame, response: str, ratios: bool) -> Axes:
    """One interval per row of an effects table."""
    ax = prepare(ax, (6.2, 1.2 + 0.3 * len(table)))
    low, high, difference, effect, _, lower, upper = table.to_numpy().T
    labels = [
        name if np.isnan(step) else f"{name} - {significant(to, 4)}:{significant(start, 4)}"
        for name, start, to, step in zip(table.index, low, high, difference, strict=True)
    ]
    if ratios:  # a separated level's interval would squeeze all the others to a point
        lower, upper = np.clip([lower, upper], 1e-300, 1e300)
        ends = np.clip([lower.min(), upper.max()], 1 / _WIDEST_RATIO, _WIDEST_RATIO)
        ax.set(xscale="log", xlim=(min(ends[0], 1) / 1.15, max(ends[1], 1) * 1.15))
        _ratio_ticks(ax)
    places, colour = np.arange(len(table)), next_style(ax)["color"]
    ax.axvline(float(ratios), color=GREY, linewidth=0.8)
    ax.hlines(places, lower, upper, color=colour)
    ax.plot(effect, places, "s", color=colour, markersize=5)
    ax.set_yticks(places, [plain(label, 40) for label in labels])
    ax.set_ylim(len(table) - 0.4, -0.6)
    level = table.columns[-1].split()[-1]
    quantity = "Odds ratio for" if ratios else "Difference in"
    label_axes(ax, f"{quantity} {response} ({level} limits)", "")
    return ax


def importance(ax: Axes | None, excess: pd.Series) -> Axes:
    """A dot per term."""
    ax = prepare(ax, (5.6, 1.2 + 0.3 * len(excess)))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.plot(excess.to_numpy(), range(len(excess)), "o", color=next_style(ax)["color"])
    ax.set_yticks(range(len(excess)), [plain(name, 40) for name in excess.index])
    ax.set_ylim(-0.6, len(excess) - 0.4)
    ax.grid(axis="y", linestyle=":")
    label_axes(ax, "Chi-square less its d.f.", "")
    return ax


def partial_effect(ax: Axes | None, table: pd.DataFrame, quantity: str, held: str) -> Axes:
    """Curves with bands along a number; points with intervals along a few values."""
    ax = prepare(ax, (5.6, 4.2))
    variable, *by = table.index.names
    curves: list[Any] = list(table.groupby(level=1, sort=False)) if by else [(None, table)]
    for place, (key, curve) in enumerate(curves):
        x, style = curve.index.get_level_values(0), next_style(ax)
        predicted, lower, upper = (
            curve.reindex(columns=["predicted", "lower", "upper"]).to_numpy().T
        )
        name = (
            plain(f"{by[0]} = {key if isinstance(key, str) else significant(key, 4)}")
            if by
            else None
        )
        if x.dtype.kind == "f" and len(x) > 2:
            band(ax, x.to_numpy(), lower, upper, style["color"], None)
            ax.plot(x, predicted, label=name, **style)
            continue
        dodged = np.arange(len(x)) + 0.12 * (place - (len(curves) - 1) / 2)
        ax.vlines(dodged, lower, upper, color=style["color"])
        style |= {"linestyle": "", "marker": "os^Dv"[place % 5]}
        ax.plot(dodged, predicted, label=name, **style)
        ax.set_xticks(
            range(len(x)), [plain(v if isinstance(v, str) else significant(v), 14) for v in x]
        )
        ax.set_xlim(-0.5, len(x) - 0.5)
    label_axes(ax, str(variable), quantity)
    if held:
        ax.set_title(plain(f"Adjusted to {held}", 80), fontsize="small", color="0.25", loc="left")
    if by:
        legend(ax)
    return ax


def _ratio_ticks(ax: Axes) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    decades = np.log10(ax.get_xlim()[1] / ax.get_xlim()[0])
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 5, 7)
    ax.xaxis.set_major_locator(LogLocator(subs=steps))
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter("{x:g}")
