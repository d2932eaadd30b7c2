"""Print the table of timings. docs/speed.md says what it needs."""

from __future__ import annotations

import argparse
import re
import tempfile
import warnings
from contextlib import closing
from pathlib import Path

from benchmarks import censored, cox, external, models, processes, resampling, timing
from benchmarks.case import HEADER


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern for the rows to run")
    pattern = re.compile(parser.parse_args().only)
    warnings.simplefilter("ignore")
    print(HEADER)
    with tempfile.TemporaryDirectory() as folder, closing(timing.LiveR(Path(folder))) as r:
        for module in (resampling, models, cox, external, censored, processes):
            for case in module.cases():
                if pattern.search(f"{case.work} {case.label}"):
                    print(case.row(r), flush=True)


main()
