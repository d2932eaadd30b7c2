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


def forest(ax: Axes | None, table: pd.DataFrame, quantity: str, held: str, ratios: bool) -> Axes:
    """One interval per row of an effects table."""
    ax = prepare(ax, (6.2, (1.5 if held else 1.2) + 0.3 * len(table)))
    low, high, difference, effect, _, lower, upper = table.to_numpy().T
    labels = [
        name if np.isnan(step) else f"{name} - {significant(to, 4)}:{significant(start, 4)}"
        for name, start, to, step in zip(table.index, low, high, difference, strict=True)
    ]
    if ratios:
        lower, upper = np.clip([lower, upper], 1e-300, 1e300)
        ax.set(xscale="log", xlim=_ratio_range(np.append(lower, upper)))
        _ratio_ticks(ax.xaxis)
    places, colour = np.arange(len(table)), next_style(ax)["color"]
    ax.axvline(float(ratios), color=GREY, linewidth=0.8)
    ax.hlines(places, lower, upper, color=colour)
    ax.plot(effect, places, "s", color=colour, markersize=5)
    for place in places[np.isnan(effect)]:
        ax.text(float(ratios), place, " no finite estimate", va="center", fontsize="small")
    ax.set_yticks(places, [plain(label, 40) for label in labels])
    ax.set_ylim(len(table) - 0.4, -0.6)
    label_axes(ax, quantity, "")
    _show_settings(ax, held, 55)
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


def partial_effect(
    ax: Axes | None, table: pd.DataFrame, quantity: str, held: str, ratios: bool
) -> Axes:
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
    if ratios:
        ax.axhline(1, color=GREY, linewidth=0.8, zorder=1)
        ax.set(yscale="log", ylim=_ratio_range(table.to_numpy()))
        _ratio_ticks(ax.yaxis)
    label_axes(ax, str(variable), quantity)
    _show_settings(ax, held, 80)
    if by:
        legend(ax)
    return ax


def _show_settings(ax: Axes, held: str, width: int) -> None:
    if held:
        ax.set_title(
            plain(f"Adjusted to {held}", width), fontsize="small", color="0.25", loc="left"
        )


def _ratio_range(ratios: np.ndarray) -> tuple[float, float]:
    """Capped, since one wild interval would squeeze all the others to a point."""
    ends = [np.nanmin(ratios, initial=1), np.nanmax(ratios, initial=1)]
    low, high = np.clip(ends, 1 / _WIDEST_RATIO, _WIDEST_RATIO)
    return low / 1.15, high * 1.15


def _ratio_ticks(axis: Any) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    decades = np.ptp(np.log10(axis.get_view_interval()))
    steps = (1,) if decades > 2.5 else (1, 2, 5) if decades > 0.9 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter("{x:g}")
