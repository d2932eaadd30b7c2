"""The commands' options. Each is passed on only if given, so the defaults are Python's."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def _option(name: str, text: str, **settings: Any) -> Decorator:
    """Spelt with hyphens, or exactly as in Python."""
    return click.option(f"--{name.replace('_', '-')}", name, help=text, default=None, **settings)


def _listed(kind: Callable[[str], Any]) -> Callable[[Any, Any, Any], Any]:
    def split(context: Any, option: Any, values: tuple[str, ...]) -> list[Any] | None:
        try:
            return [kind(part.strip()) for value in values for part in value.split(",")] or None
        except ValueError:
            raise click.BadParameter(f"{' '.join(values)!r} is no list of numbers.") from None

    return split


def _penalty(context: Any, option: Any, text: str | None) -> Any:
    try:
        if text is None or "=" not in text:
            return text and float(text)
        return {
            kind.strip(): float(value) for kind, value in (p.split("=") for p in text.split(","))
        }
    except ValueError:
        raise click.BadParameter("give a number, or pairs such as simple=2,nonlinear=10.") from None


def _many(name: str, text: str, kind: Callable[[str], Any] = float) -> Decorator:
    return click.option(
        f"--{name}", name, help=text, multiple=True, callback=_listed(kind), metavar="A,B"
    )


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_FILE = click.Path(dir_okay=False, path_type=Path)

INPUT = together(
    click.argument("file", type=_FILE),
    _option("formula", 'A model to fit, such as "dead ~ rcs(age, 4) + sex".'),
    _option("predicted", "Or a column of predicted risks, with --outcome.", metavar="COLUMN"),
    _option("outcome", "The column of outcomes.", metavar="COLUMN"),
    _option("model", "Or a saved model, to judge on FILE.", type=_FILE),
    _option("fitter", "What fits the formula.  [default: lrm]", type=click.Choice(["lrm", "ols"])),
    _option("event", "The outcome's value to predict.  [default: the last in order]"),
    _option("weights", "Sampling weights.", metavar="COLUMN"),
    _option("freq_weights", "How many subjects each row stands for.", metavar="COLUMN"),
    _option("penalty", "A number, or simple=2,nonlinear=10.", callback=_penalty),
    _option("save_model", "Write the fitted model as JSON.", type=_FILE),
    _option("encoding", "Of a text file, such as cp1250."),
    _option("sheet", "The sheet, or the data frame in an .rda."),
    _option("header", "The row of the column names, from 1.", type=int),
    _option("seed", "As R's set.seed.  [default: drawn, and printed]", type=int),
    _option("cluster", "Rows with the same value belong together.", metavar="COLUMN"),
    _option("conf_int", "The level of the limits.  [default: 0.95]", type=float),
)
RESAMPLING = together(
    _option("method", "boot, crossvalidation, .632 or randomization.  [default: boot]"),
    _option("repeats", "Of cross-validation.  [default: 1]", type=int),
    _option("group", "Resample within these strata.", metavar="COLUMN"),
    _option("bw", "Repeat step-down in each resample.", is_flag=True),
    _option("rule", "Step-down's rule: aic or p.  [default: aic]"),
    _option("type", "Step-down's test: residual or individual.  [default: residual]"),
    _option("sls", "The significance level for staying.  [default: 0.05]", type=float),
    _option("aics", "The threshold of the aic rule.  [default: 0]", type=float),
    _many(
        "force", "Terms that step-down keeps.", lambda item: int(item) if item.isdigit() else item
    ),
    _option("kint", "An ordinal model's intercept, from 1.  [default: the middle one]", type=int),
    _option("as_rms", "Reproduce R's figures even where they are wrong.", is_flag=True),
    _option("n_jobs", "Workers.  [default: the cores available]", type=int),
    click.option(
        "--progress/--no-progress", default=None, help="[default: for long runs in a terminal]"
    ),
)
OUTPUT = together(
    _option("plot", "Write the figure: .png, .svg or .pdf.", type=_FILE),
    _option("out", "Write the table: .csv or .json.", type=_FILE),
)
SUBGROUPS = together(
    _option("by", "The same figures per site, subgroup or period.", metavar="COLUMN"),
    _many("thresholds", "Decision thresholds, such as 0.1,0.2."),
)
SUBSET = _option(
    "subset", 'Fit all rows, but score only those where this holds, such as "age > 65".'
)
PREDY = _many("predy", "The predictions at which to read the curves.")
PAGE = together(
    click.option(
        "--out", type=_FILE, default="report.html", show_default=True, help="The HTML file."
    ),
    _option("title", "The report's title."),
)


def resamples(text: str) -> Decorator:
    return click.option("-B", "--B", "B", type=int, help=text)


def smoother(text: str) -> Decorator:
    return _option("smoother", text)
