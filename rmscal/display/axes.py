"""What every plot shares: a clean Axes, line styles that survive greyscale, and plain text."""

from __future__ import annotations

import re
import textwrap
from typing import TYPE_CHECKING, Any

from rmscal.errors import RmscalError, brief

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from rmscal.numerics.arrays import Floats

GREY = "0.45"
_COLOURS = ("#08457e", "#d55e00", "#009e73", "#000000", "#cc79a7", "#56b4e9")
_DASHES = ("-", (0, (5, 2)), (0, (5, 1.5, 1, 1.5)), (0, (1, 1.2)), (0, (9, 2)))
_HORIZON = re.compile(r" by time (\d[\d.e+-]*)$")
_SERIES = "rmscal-series"


def plain(text: object, width: int = 60) -> str:
    """Users' text as a label: `$` starts no formula, and a leading `_` hides no legend entry."""
    lines = (textwrap.fill(line, width) for line in str(text).split("\n"))
    label = "\n".join(lines).replace("$", r"\$")
    return " " + label if label.startswith("_") else label


def prepare(ax: Axes | None, size: tuple[float, float] = (5.2, 6.0)) -> Axes:
    """The given Axes, or a new one."""
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size, layout="constrained")[1]
    elif not hasattr(ax, "spines"):
        raise RmscalError(f"ax must be one matplotlib Axes, not {brief(ax)}.")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(plain(x))
    ax.set_ylabel(plain(y))


def series(ax: Axes) -> list[Any]:
    """The curves of results on this Axes, without its reference lines."""
    return [line for line in ax.lines if line.get_gid() == _SERIES]


def next_style(ax: Axes) -> dict[str, Any]:
    """The style of the next series on this Axes."""
    drawn = len(series(ax))
    colour, dashes = _COLOURS[drawn % len(_COLOURS)], _DASHES[drawn % len(_DASHES)]
    return {"color": colour, "linestyle": dashes, "linewidth": 1.8, "gid": _SERIES}


def band(ax: Axes, x: Floats, lower: Floats, upper: Floats, colour: str, label: str | None) -> None:
    ax.fill_between(x, lower, upper, color=colour, alpha=0.17, linewidth=0, label=label)


def legend(ax: Axes, place: Any = "best") -> None:
    ax.legend(loc=place, frameon=False, fontsize="small", handlelength=2.6)


def horizon_name(event: str) -> str:
    """For a legend: u = 5 for an event by time 5, and nothing for one without a horizon."""
    found = _HORIZON.search(event)
    return f"u = {found[1]}" if found else ""


def at_any_horizon(label: str) -> str:
    return _HORIZON.sub(" by time u", label)


def relabel_for(ax: Axes, x: str) -> None:
    """An overlay at another horizon leaves the axes naming neither."""
    if (own := ax.get_xlabel()) != plain(x) and at_any_horizon(own) == plain(at_any_horizon(x)):
        ax.set(xlabel=at_any_horizon(own), ylabel=at_any_horizon(ax.get_ylabel()))
