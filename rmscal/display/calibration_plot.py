"""The square of observed against predicted, with the predictions' distribution above it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from rmscal.display.axes import (
    GREY,
    at_any_horizon,
    band,
    label_axes,
    next_style,
    plain,
    prepare,
    relabel_for,
    series,
)
from rmscal.numerics.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRIP = "rmscal-distribution"
_BARS = 60
_LOW_RISK = 0.35
_LINE_POINTS = 12.5


@dataclass(frozen=True)
class Distribution:
    """Where the predictions lie, finely binned, so that no result need keep its subjects.

    `weights` has one row, or for a binary outcome those without the event and then those with.
    """

    places: Floats
    weights: Floats


def square(ax: Axes, low: float, high: float, x_label: str, y_label: str) -> None:
    """Equal axes with the line of perfect calibration. An overlay widens them if it must."""
    margin = 0.03 * (high - low) or 0.05
    low, high = low - margin, high + margin
    if series(ax):
        low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
        relabel_for(ax, x_label)
    else:
        ax.axline((low, low), slope=1, color=GREY, linewidth=0.8, label="Ideal", zorder=1)
        label_axes(ax, x_label, y_label)
    ax.set(xlim=(low, high), ylim=(low, high), aspect="equal")
    ax.locator_params(nbins=6)


def event_labels(event: str) -> tuple[str, str]:
    if at_any_horizon(event).endswith(
        " by time u"
    ):  # no proportion is seen where some are censored
        return f"Predicted risk of {event}", f"Observed risk of {event}"
    return f"Predicted probability of {event}", f"Observed proportion with {event}"


def strip_above(ax: Axes, names: dict[str, float]) -> Any:
    """The narrow Axes on top of the square, with names at given heights. It is made once."""
    for child in ax.child_axes:
        if child.get_gid() == _STRIP:
            return child
    strip = ax.inset_axes((0, 1.02, 1, 0.15), sharex=ax, gid=_STRIP)
    strip.set_axis_off()
    for name, level in names.items():
        strip.text(
            -0.01, level, name, transform=strip.transAxes, ha="right", va="center",
            fontsize="x-small", color="0.25",
        )  # fmt: skip
    return strip


def distribution_strip(ax: Axes, distribution: Distribution, colour: str) -> None:
    """A histogram on top of the square: events upwards, non-events downwards, equal in area."""
    by_outcome = len(distribution.weights) == 2
    strip = strip_above(
        ax, {"Events": 0.78, "Non-events": 0.2} if by_outcome else {"Subjects": 0.3}
    )
    edges, overlaid = np.linspace(*ax.get_xlim(), _BARS + 1), bool(strip.patches)
    heights = [np.histogram(distribution.places, edges, weights=w)[0] for w in distribution.weights]
    for height, sign, alpha in zip(heights[::-1], (1, -1), (0.85, 0.4), strict=False):
        look = {"fill": False, "linewidth": 0.9} if overlaid else {"fill": True, "alpha": alpha}
        density = height / (height.sum() * (edges[1] - edges[0]) or 1)
        strip.stairs(sign * density, edges, color=colour, **look)


def outcome_marks(ax: Axes, distribution: Distribution) -> None:
    """The 0/1 outcomes themselves, as marks along the bottom and the top."""
    for outcome, weights in enumerate(distribution.weights):
        places = distribution.places[weights > 0]
        ax.plot(places, np.full(len(places), outcome), "|", color="0.2", alpha=0.3, markersize=6)


def caption(ax: Axes, text: str) -> None:
    """Small print in the lower right corner, or under the legend if less of the curve is there."""
    line = _LINE_POINTS * ax.figure.dpi / 72 / ax.bbox.height  # as a share of the square
    width, height = 0.4 * line * max(map(len, text.split("\n"))), line * (text.count("\n") + 1)
    below_legend = 0.95 - line * (len(ax.get_legend_handles_labels()[1]) + 1.3)
    points = np.vstack([curve.get_xydata() for curve in series(ax)])
    x, y = ((points - ax.get_xlim()[0]) / np.ptp(ax.get_xlim())).T
    on_the_right = np.sum((x > 0.98 - width) & (y < 0.06 + height))
    on_the_left = np.sum((x < 0.02 + width) & (y > below_legend - height))
    place: Any = {"x": 0.98, "y": 0.06, "ha": "right", "va": "bottom"}
    if on_the_left < on_the_right:
        place = {"x": 0.025, "y": below_legend, "ha": "left", "va": "top"}
    ax.text(
        s=plain(text), transform=ax.transAxes, fontsize="small", color="0.25", linespacing=1.4,
        bbox={"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 2}, **place,
    )  # fmt: skip


def risk_curve(
    ax: Axes | None,
    curve: Floats,
    distribution: Distribution,
    event: str,
    label: str,
    band_label: str | None,
    *,
    as_points: bool = False,
) -> Axes:
    """Add a curve whose columns are predicted, observed, lower and upper.

    The axes run from 0 to 1, unless every risk is low and would be crowded into a corner.
    """
    ax = prepare(ax)
    x, observed, lower, upper = curve.T
    top = np.nanmax([distribution.places[-1], *observed])
    high = 1.0 if top > _LOW_RISK else min(np.nanmax([top, *upper]), 1.5 * top)
    first = not series(ax)
    square(ax, 0.0, high, *event_labels(event))
    style = next_style(ax)
    has_band = not np.isnan(lower).all()
    if as_points or len(x) == 1:
        ax.vlines(
            x,
            lower,
            upper,
            color=style["color"],
            linewidth=1,
            label=band_label if has_band and band_label else "",
        )
        style |= {"marker": "os^Dv"[len(series(ax)) % 5], "markersize": 5, "linewidth": 0.8}
    ax.plot(x, observed, label=plain(label, 30), **style)
    if has_band and "marker" not in style:
        band(ax, x, lower, upper, style["color"], band_label if first else None)
    if first and band_label and high == 1:
        outcome_marks(ax, distribution)
    distribution_strip(ax, distribution, style["color"])
    curve_legend(ax)
    return ax


def curve_legend(ax: Axes) -> None:
    """Below the marks of the events."""
    look: Any = {"frameon": False, "fontsize": "small", "handlelength": 2.6}
    ax.legend(loc="upper left", bbox_to_anchor=(0, 0.95), **look)


def share_scale(squares: list[Axes]) -> None:
    """Give all the widest limits, so that they can be compared by eye."""
    limits = max((square.get_xlim() for square in squares), key=lambda ends: ends[1])
    for square in squares:
        square.set(xlim=limits, ylim=limits)


def panel(count: int) -> list[Axes]:
    """A new figure of `count` squares."""
    import matplotlib.pyplot as plt

    across = min(count, 3 if count <= 9 else 5) if count != 4 else 2
    down = -(-count // across)
    figure = plt.figure(figsize=(3.7 * across, 4.4 * down), layout="constrained")
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]
