"""Run the code blocks of a Markdown page, and check each against the `text` block after it.

The page runs in an empty folder. `.ci/run` runs the README's installs.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL)
SHELLS = {"sh": ["bash", "-e"], "r": ["Rscript", "-"]}


def output_of(language: str, code: str, names: dict[str, object]) -> str:
    if language != "python":
        done = subprocess.run(
            SHELLS[language], input=code, stdout=subprocess.PIPE, text=True, check=True
        )
        return done.stdout
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def check(page: Path) -> bool:
    blocks = [
        block for block in BLOCK.finditer(page.read_text("utf-8")) if "-m venv" not in block[2]
    ]
    names, wrong = {}, 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for language, code, shown in (block.groups() for block in blocks):
            printed = output_of(language, code, names)
            if shown is not None and printed.split() != shown.split():
                print(f"{page} shows\n{shown}but its code prints\n{printed}")
                wrong += 1
    print(f"{page}: {len(blocks)} blocks run, {wrong} wrong")
    return not wrong


if __name__ == "__main__":
    os.environ["MPLBACKEND"] = "agg"
    sys.exit(not check(Path(sys.argv[1])))
