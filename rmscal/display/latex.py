"""Words and numbers for LaTeX's maths mode."""

from __future__ import annotations

import re

_SPECIAL = {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ",
}  # fmt: skip


def words(text: str) -> str:
    escaped = re.sub(
        r"[\\^~<>|\n{}$&#_%]", lambda mark: _SPECIAL.get(mark[0], "\\" + mark[0]), text
    )
    return rf"\text{{{escaped}}}"


def number(text: str) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
