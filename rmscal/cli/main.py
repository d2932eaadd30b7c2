"""The `rmscal` command. Nothing heavy is imported until a command runs."""

from __future__ import annotations

from pathlib import Path

import click

import rmscal as rc


@click.group()
@click.version_option(rc.__version__, prog_name="rmscal")
def main() -> None:
    """Can this risk model's probabilities be trusted?"""


@main.command()
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="rmscal-demo",
    show_default=True,
    help="The folder for the two figures.",
)
def demo(out: Path) -> None:
    """Draw the calibration curves of a model of lecture ratings."""
    import matplotlib

    matplotlib.use("agg")
    rng = rc.RRandom(124)
    data = rc.datasets.insteval()
    data = data.iloc[rng.sample(len(data), 1000)]
    fit = rc.lrm("y > 3 ~ studage + lectage + service + dept", data)
    curve, corrected = rc.cal_curve(fit.predict(), fit.y), rc.calibrate(fit, B=400, seed=rng)
    click.echo(corrected)
    out.mkdir(parents=True, exist_ok=True)
    for name, result in (("loess-curve", curve), ("bias-corrected-curve", corrected)):
        result.plot().figure.savefig(path := out.resolve() / f"{name}.png", dpi=200)
        click.echo(f"Saved {path}")
