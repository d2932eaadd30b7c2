"""One description of a result, shown as text in a terminal and as HTML in Jupyter."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

import pandas as pd

from rmscal.display.numbers import Format, fixed

_WIDTH = 88


@dataclass(frozen=True)
class Heading:
    words: str

    def text(self) -> str:
        return self.words

    def html(self) -> str:
        return f'<p style="white-space:pre-wrap"><strong>{escape(self.words)}</strong></p>'


@dataclass(frozen=True)
class Note:
    """A paragraph."""

    words: str

    def text(self) -> str:
        return textwrap.fill(self.words, _WIDTH, break_long_words=False, break_on_hyphens=False)

    def html(self) -> str:
        return f"<p>{escape(self.words)}</p>"


@dataclass(frozen=True)
class Verbatim:
    """Lines whose spacing matters."""

    lines: str

    def text(self) -> str:
        return self.lines

    def html(self) -> str:
        return f'<pre style="white-space:pre-wrap">{escape(self.lines)}</pre>'


@dataclass(frozen=True)
class Table:
    """Formatted cells. The first `labels` of each row are its labels."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    @classmethod
    def of(
        cls,
        frame: pd.DataFrame,
        formats: Mapping[str, Format] | None = None,
        default: Format | None = None,
    ) -> Table:
        index = frame.index.to_frame(index=False)
        columns = [[str(label) for label in labels] for _, labels in index.items()]
        for name, values in frame.items():
            spell = (formats or {}).get(str(name), default or fixed(4))
            columns.append([value if isinstance(value, str) else spell(value) for value in values])
        header = [str(name or "") for name in (*frame.index.names, *frame.columns)]
        return cls(header, list(zip(*columns, strict=True)), index.shape[1])

    def bare(self) -> Table:
        """Without the row labels."""
        return Table(self.header[self.labels :], [row[self.labels :] for row in self.rows], 0)

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.ljust] * self.labels + [str.rjust] * (len(widths) - self.labels)
        return "\n".join(
            " ".join(
                pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)
            ).rstrip()
            for line in lines
        )

    def html(self) -> str:
        def row(cells: Sequence[str], tag: str) -> str:
            left = '<th style="text-align:left;white-space:pre">{}</th>'
            forms = [left] * self.labels + [f"<{tag}>{{}}</{tag}>"] * (len(cells) - self.labels)
            return f"<tr>{''.join(f.format(escape(c)) for f, c in zip(forms, cells, strict=True))}</tr>"

        body = "".join(row(cells, "td") for cells in self.rows)
        return f"<table><thead>{row(self.header, 'th')}</thead><tbody>{body}</tbody></table>"


@dataclass(frozen=True)
class Panels:
    """Short lists of figures side by side, each under a two-line title."""

    panels: Mapping[str, Sequence[tuple[str, str]]]

    def text(self) -> str:
        blocks = []
        for title, figures in self.panels.items():
            heading = f"{title}\n".split("\n")[:2]
            width = max(*map(len, heading), *(len(a) + len(b) + 1 for a, b in figures))
            lines = [line.rjust(width) for line in heading]
            lines += [name + value.rjust(width - len(name)) for name, value in figures]
            blocks.append(lines)
        return "\n".join(
            "    ".join(
                cell.ljust(len(block[0])) for cell, block in zip(line, blocks, strict=True)
            ).rstrip()
            for line in zip_longest(*blocks, fillvalue="")
        )

    def html(self) -> str:
        tables = "".join(
            Table([title.replace("\n", " "), ""], figures).html()
            for title, figures in self.panels.items()
        )
        style = "display:flex;flex-wrap:wrap;gap:0 2em;align-items:flex-start"
        return f'<div style="{style}">{tables}</div>'


Part = Heading | Note | Verbatim | Table | Panels


class Printable:
    """Gives a result `print`, `repr` and Jupyter's display from its `printout`."""

    def printout(self) -> list[Part]:
        """The headings, tables and notes that printing shows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(part.text() for part in self.printout())

    def _repr_html_(self) -> str:
        return f"<div>{''.join(part.html() for part in self.printout())}</div>"
