"""The commands' options. Each is passed on only if given, so the defaults are Python's."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


class _Path(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        """Windows's shells leave `~` to the program."""
        return Path(super().convert(os.path.expanduser(value), param, ctx))  # type: ignore[arg-type]


def _single(
    *spellings: str, parse: Callable[[Any], Any] | None = None, **settings: Any
) -> Decorator:
    """An option with one value. Left to itself, click would keep the last of several."""

    def only_value(context: Any, option: Any, values: tuple[Any, ...]) -> Any:
        if len(distinct := list(dict.fromkeys(values))) > 1:
            shown = " and ".join(repr(str(value)) for value in distinct)
            raise click.UsageError(f"{option.opts[0]} takes one value, but was given {shown}.")
        if not distinct:
            return None
        return parse(distinct[0]) if parse else distinct[0]

    return click.option(*spellings, multiple=True, callback=only_value, **settings)


def _option(name: str, text: str, **settings: Any) -> Decorator:
    """Spelt with hyphens, or exactly as in Python."""
    return _single(f"--{name.replace('_', '-')}", name, help=text, **settings)


def _flag(name: str, text: str) -> Decorator:
    return click.option(f"--{name.replace('_', '-')}", name, help=text, is_flag=True, default=None)


def _one_or_several(context: Any, option: Any, names: tuple[str, ...]) -> str | list[str] | None:
    distinct = list(dict.fromkeys(names))
    return distinct[0] if len(distinct) == 1 else distinct or None


def _listed(kind: Callable[[str], Any]) -> Callable[[Any, Any, Any], Any]:
    def split(context: Any, option: Any, values: tuple[str, ...]) -> list[Any] | None:
        try:
            return [kind(part.strip()) for value in values for part in value.split(",")] or None
        except ValueError:
            raise click.BadParameter(f"{' '.join(values)!r} is no list of numbers.") from None

    return split


def _penalty(text: str) -> Any:
    try:
        if "=" not in text:
            return float(text)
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


_FILE = _Path(dir_okay=False)

INPUT = together(
    click.argument("file", type=_FILE),
    _option("formula", 'A model to fit, such as "dead ~ rcs(age, 4) + sex".'),
    _option("predicted", "Or a column of predicted risks, with --outcome.", metavar="COLUMN"),
    _option("outcome", 'The column of outcomes, or "Surv(time, status)".', metavar="COLUMN"),
    _option("model", "Or a saved model, to judge on FILE.", type=_FILE),
    _option(
        "fitter",
        "What fits the formula.  [default: lrm, or cph for a Surv]",
        type=click.Choice(["lrm", "ols", "cph"]),
    ),
    _option("event", "The outcome's value to predict.  [default: the last in order]"),
    _option("cause", "The value of a Surv's status that is the event; other events compete."),
    _option("censored", "The value of its status that means censored.  [default: 0]"),
    _option("ties", "A Cox model's rule: efron or breslow.  [default: efron]"),
    _option("id", "The subject of each start-stop row.", metavar="COLUMN"),
    _option("weights", "Sampling weights.", metavar="COLUMN"),
    _option("freq_weights", "How many subjects each row stands for.", metavar="COLUMN"),
    _option("penalty", "A number, or simple=2,nonlinear=10.", parse=_penalty),
    _option("save_model", "Write the fitted model as JSON.", type=_FILE),
    _option("encoding", "Of a text file, such as cp1250."),
    _option("sheet", "The sheet, or the table in an .rda or .xpt."),
    _option("header", "The row of the column names, from 1.", type=int),
    _option("seed", "As R's set.seed.  [default: drawn, and printed]", type=int),
    _option("cluster", "Rows with the same value belong together.", metavar="COLUMN"),
    _option("conf_int", "The level of the limits.  [default: 0.95]", type=float),
)
HORIZON = _option("u", "The horizon of a censored outcome.", type=float)
AS_RMS = _flag("as_rms", "Reproduce R's figures even where they are wrong.")
RESAMPLING = together(
    _option("method", "boot, crossvalidation, .632 or randomization.  [default: boot]"),
    _option("repeats", "Of cross-validation.  [default: 1]", type=int),
    _option("group", "Resample within these strata.", metavar="COLUMN"),
    _flag("bw", "Repeat step-down in each resample."),
    _option("rule", "Step-down's rule: aic or p.  [default: aic]"),
    _option("type", "Step-down's test: residual or individual.  [default: residual]"),
    _option("sls", "The significance level for staying.  [default: 0.05]", type=float),
    _option("aics", "The threshold of the aic rule.  [default: 0]", type=float),
    _many(
        "force", "Terms that step-down keeps.", lambda item: int(item) if item.isdigit() else item
    ),
    _option("kint", "An ordinal model's intercept, from 1.  [default: the middle one]", type=int),
    HORIZON,
    AS_RMS,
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
    click.option(
        "--by",
        help="The same figures per site, subgroup or period. It can be repeated.",
        metavar="COLUMN",
        multiple=True,
        callback=_one_or_several,
    ),
    _many("thresholds", "Decision thresholds, such as 0.1,0.2."),
)
SUBSET = _option(
    "subset", 'Fit all rows, but score only those where this holds, such as "age > 65".'
)
PREDY = _many("predy", "The predictions at which to read the curves.")
GROUPS = together(
    _option("cmethod", "KM: for a Cox model, Kaplan-Meier estimates in groups instead of a curve."),
    _option("m", "With KM, each group's subjects.  [default: 150]", type=float),
    _many("cuts", "With KM, the groups' bounds instead: predicted survivals from 0 to 1."),
)
PAGE = together(
    _option("out", "The HTML file.", type=_FILE, default=["report.html"], show_default=True),
    _option("title", "The report's title."),
)
FOLDER = _option(
    "out",
    "The folder for the two figures.",
    type=_Path(file_okay=False),
    default=["rmscal-demo"],
    show_default=True,
)


def resamples(text: str) -> Decorator:
    return _single("-B", "--B", "B", type=int, help=text)


def smoother(text: str) -> Decorator:
    return _option("smoother", text)
