"""The published example."""

from __future__ import annotations

from pathlib import Path

import click

import rmscal as rc
from rmscal.cli.outputs import announce, figure_bytes, write_all


def run(folder: Path) -> None:
    rng = rc.RRandom(124)
    data = rc.datasets.insteval()
    data = data.iloc[rng.sample(len(data), 1000)]
    fit = rc.lrm("y > 3 ~ studage + lectage + service + dept", data)
    curve, corrected = rc.cal_curve(fit.predict(), fit.y), rc.calibrate(fit, B=400, seed=rng)
    click.echo(corrected)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise rc.RmscalError(
            f"Cannot make {folder}: {error.strerror}. Choose another --out."
        ) from None
    results = {"loess-curve.png": curve, "bias-corrected-curve.png": corrected}
    files = {folder.resolve() / name: figure_bytes(each, ".png") for name, each in results.items()}
    write_all(files)
    announce(files)
