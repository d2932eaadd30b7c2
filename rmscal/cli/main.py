"""The `rmscal` command. Nothing heavy is imported until a command runs."""

from __future__ import annotations

import gc
import io
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

import rmscal as rc
from rmscal.cli import options

_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "token_normalize_func": lambda token: token.replace("_", "-"),
    "max_content_width": 100,
}
_RESAMPLES = options.resamples("Resamples, or folds.  [default: 40, or 10 folds]")


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Bad input ends in one line."""
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            message = error.format_message()
        except rc.RmscalError as error:
            message = str(error)
        except MemoryError:
            message = "There is not enough memory for this. Use fewer rows, columns or resamples."
        except BrokenPipeError:  # whoever was reading has seen enough: click leaves quietly
            raise
        except OSError as error:
            message = f"{error.filename or 'Cannot write the output'}: {error.strerror or error}."
        click.echo(f"Error: {' '.join(message.split())}", err=True)
        sys.exit(2)


@click.group(cls=_Commands, context_settings=_SETTINGS)
@click.version_option(rc.__version__, prog_name="rmscal")
def main() -> None:
    """Can this risk model's probabilities be trusted?

    FILE is CSV, TSV, Excel, Stata, SAS, SPSS, Parquet, .rds or .rda.

    \b
      rmscal demo
      rmscal report cohort.xlsx --formula "dead ~ rcs(age, 4) + sex" --seed 1
      rmscal assess scored.csv --predicted risk --outcome dead --by site
    """


def script() -> None:
    """The installed command. Its process is short, and most of its objects are modules' own."""
    gc.set_threshold(200_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows gives a pipe or file a code page, which cannot hold every label.
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        main(windows_expand_args=False)  # or %% and * in a formula would be expanded
    finally:
        with suppress(OSError, AttributeError):  # a full disk has been reported once already
            sys.stdout.close()
        gc.freeze()  # or the interpreter would go through them all on its way out


def _run(command: str, given: dict[str, Any]) -> None:
    from rmscal.cli.running import run

    run(command, {name: value for name, value in given.items() if value is not None})


@main.command()
@options.together(options.INPUT, options.PAGE, options.SUBGROUPS, options.SUBSET)
@options.together(
    options.resamples("Resamples, or folds.  [default: 500, or 10 folds]"), options.RESAMPLING
)
def report(**given: Any) -> None:
    """Write the validation section of a paper, as one HTML file.

    \b
      rmscal report cohort.xlsx --formula "dead ~ rcs(age, 4) + sex" --seed 1 --out report.html
      rmscal report cohort.xlsx --formula "Surv(years, relapse) ~ age + size" --u 5
      rmscal report new.csv --model model.json --by site --thresholds 0.1,0.2
    """
    _run("report", given)


@main.command()
@options.together(options.INPUT, options.OUTPUT, _RESAMPLES, options.RESAMPLING)
@options.together(options.SUBSET, options.PREDY, options.GROUPS)
@options.smoother("lowess or loess; for predictions also spline, bins or isotonic.")
def calibrate(**given: Any) -> None:
    """The calibration curve, corrected for overfitting.

    With --predicted or --model it is the plain curve of cal_curve.

    \b
      rmscal calibrate cohort.csv --formula "dead ~ age + sex" -B 400 --seed 1 --plot curve.png
    """
    _run("calibrate", given)


@main.command()
@options.together(options.INPUT, options.OUTPUT, _RESAMPLES, options.RESAMPLING, options.SUBSET)
def validate(**given: Any) -> None:
    """Indexes of accuracy, corrected for overfitting.

    With --predicted or --model they are those of val_prob, or for a Surv those of assess.

    \b
      rmscal validate cohort.dta --formula "dead ~ age + sex + stage" --bw -B 200 --out indexes.csv
    """
    _run("validate", given)


@main.command()
@options.together(options.INPUT, options.OUTPUT, options.SUBGROUPS, options.HORIZON, options.AS_RMS)
@options.resamples("Simulated curves behind the limits of ICI and its kin.  [default: 1000]")
@options.smoother("loess, lowess or spline.  [default: loess]")
def assess(**given: Any) -> None:
    """External validation, with an interval for every figure.

    \b
      rmscal assess scored.csv --predicted risk --outcome dead --by site --plot sites.pdf
      rmscal assess scored.csv --predicted risk --outcome "Surv(years, dead)" --u 5
      rmscal assess new.sav --model model.json --thresholds 0.1,0.2
    """
    _run("assess", given)


@main.command()
@options.FOLDER
def demo(out: Path) -> None:
    """Draw the calibration curves of a model of lecture ratings."""
    from rmscal.cli.demo import run

    run(out)
