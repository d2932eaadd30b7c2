"""A figure as SVG whose text the browser draws, so that labels in any script show.

matplotlib offers that only through its settings, which all threads share.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable
from typing import Any

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.text import Text

_POINTS_PER_INCH, _IMAGE_DPI = 72, 150
_ANCHORS = {"left": ("start", 0.0), "center": ("middle", 0.5), "right": ("end", 1.0)}
_RANDOM_ID = re.compile(r'(?:(?<=id=")|(?<=href="#)|(?<=url\(#))\w*[0-9a-f]{10}\b')


class _Renderer(RendererSVG):
    def get_text_width_height_descent(self, s: str, prop: Any, ismath: Any) -> Any:
        """A character that matplotlib's font lacks is taken to be a wide one."""
        font = get_font(findfont(prop))
        known = "".join(letter if font.get_char_index(ord(letter)) else "W" for letter in s)
        return super().get_text_width_height_descent(known, prop, ismath)

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if ismath:
            return super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
        # Anchored as it is aligned, because the browser's font may be narrower.
        anchor, share = _ANCHORS[mtext.get_horizontalalignment() if mtext else "left"]
        width = self.get_text_width_height_descent(s, prop, False)[0]
        font = f"{prop.get_style()} {prop.get_weight()} {prop.get_size_in_points():g}px"
        self.writer.element(
            "text",
            s,
            x=f"{share * width:.2f}",
            transform=f"translate({x:.2f} {y:.2f}) rotate({-angle:g})",
            style=f"font: {font} '{prop.get_name()}', sans-serif; text-anchor: {anchor}; "
            f"white-space: pre; fill: {to_hex(gc.get_rgb())}",
        )


class _Canvas(FigureCanvasBase):
    def get_renderer(self) -> _Renderer:
        """The one that measures text for the layout."""
        width, height = self.figure.bbox.size
        return _Renderer(width, height, io.StringIO())


def to_svg(draw: Callable[[Any], object], size: tuple[float, float]) -> str:
    """`draw` is given an Axes of this size in inches. The same drawing gives the same text."""
    figure = Figure(size, dpi=_POINTS_PER_INCH, layout="constrained")
    _Canvas(figure)
    draw(figure.add_subplot())
    for text in figure.findobj(Text):
        text.set_usetex(False)
    drawn, (width, height) = io.StringIO(), figure.bbox.size
    metadata = {"Date": None, "Creator": None}
    vector = _Renderer(width, height, drawn, image_dpi=_IMAGE_DPI, metadata=metadata)
    figure.draw(MixedModeRenderer(figure, *size, _IMAGE_DPI, vector))  # type: ignore[arg-type]
    vector.finalize()
    numbers: dict[str, int] = {}
    return _RANDOM_ID.sub(
        lambda found: f"id{numbers.setdefault(found[0], len(numbers))}", drawn.getvalue()
    )
