"""Sections to one self-contained HTML page."""

from __future__ import annotations

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from rmscal.display.printout import Part, Table
from rmscal.files.writing import StrPath, write_text

SQUARE, WIDE = (5.2, 6.0), (5.8, 4.4)


@dataclass(frozen=True)
class Figure:
    """`draw` is given an Axes of this size in inches."""

    caption: str
    draw: Callable[[Any], object]
    size: tuple[float, float] = SQUARE

    def source(self) -> str:
        """As an image, where nothing in a label can act as markup."""
        from rmscal.display.svg import to_svg

        drawn = to_svg(self.draw, self.size).encode(errors="replace")
        return "data:image/svg+xml;base64," + base64.b64encode(drawn).decode()


@dataclass(frozen=True)
class Section:
    """`tripod` lists the TRIPOD+AI items that it serves."""

    title: str
    tripod: str
    parts: Sequence[Part]
    figures: Sequence[Figure] = ()


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` returns.

    Attributes:
        html: The whole page.
        results: What it shows, by the name of the function that gives it.
        code: The "Python" and, where there is any, the "R" that repeats it.
        path: Where it was written, if it was.
    """

    html: str
    results: dict[str, Any]
    code: dict[str, str]
    path: Path | None = None

    def save(self, path: StrPath) -> None:
        """Write the page."""
        write_text(path, self.html)

    def __repr__(self) -> str:
        return (
            f"Report written to {self.path}" if self.path else "Report (write it with .save(path))"
        )

    def _repr_html_(self) -> str:
        style = "width:100%;height:40em;border:1px solid #ccc"
        frame = f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(self.html)}">'
        return f"<div>{frame}</iframe></div>"


def render(title: str, summary: str, sections: Sequence[Section]) -> str:
    template = files(__package__).joinpath("report.html.jinja").read_text(encoding="utf-8")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests["table"] = lambda part: isinstance(part, Table)
    return environment.from_string(template).render(title=title, summary=summary, sections=sections)
