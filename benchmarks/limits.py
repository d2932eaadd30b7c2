"""Input past each stated limit, given to the command under a 4 GB cap: `python -m benchmarks.limits`.

Fails unless each ends in a one-line error that names the limit.
"""

from __future__ import annotations

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs

CAP = 4 << 30


def refusals(folder: Path) -> Iterator[tuple[str, list[object]]]:
    usual, long, wide = (folder / f"{name}.csv" for name in ("usual", "long", "wide"))
    data = inputs.cohort(200_000, 15)
    data.assign(id="P" + data.index.astype(str), site=data.index % 400).to_csv(usual, index=False)
    long.write_text("y,x1\n" + "0,1.5\n1,2.5\n" * 5_000_001)
    wide.write_text(",".join(f"x{j}" for j in range(20_001)) + ("\n" + "1," * 20_000 + "1") * 1000)
    yield "10,000,002 rows", [long, "--formula", "y ~ x1"]
    yield "20,001 columns in the file", [wide, "--formula", "x0 ~ x1"]
    for label, formula in {
        "an ID column in the formula": "y ~ x1 + id",
        "a continuous outcome for lrm": "score ~ x1",
        "over 1,000 columns in the model": "y ~ factor(site) * rcs(x1, 5)",
        "over 100,000,000 cells in the model": "y ~ factor(site) * x1",
        "a formula of 32,767 terms": inputs.formula("y", data).replace("+", "*"),
        "a formula of 100,000 characters": "y ~ x1" + " + x1" * 20_000,
    }.items():
        yield label, [usual, "--formula", formula]
    yield "B = 1,000,000", [usual, "--formula", "y ~ x1", "-B", 1_000_000]


def main() -> None:
    print("| Input | Seconds | Message |\n|---|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label, arguments in refusals(Path(folder)):
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "rmscal", "report", *map(str, arguments)],
                cwd=folder,
                capture_output=True,
                text=True,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
            )
            message = done.stderr.strip().replace(f"{folder}/", "")
            print(f"| {label} | {time.perf_counter() - began:.1f} | {message} |", flush=True)
            if "\n" in message or not ("limit" in message or "at most" in message):
                sys.exit(1)


if __name__ == "__main__":
    main()
