"""From a command's options to the Python call that they stand for."""

from __future__ import annotations

import inspect
import warnings
from pathlib import Path
from typing import Any

import click

import rmscal as rc
from rmscal.cli import outputs
from rmscal.cli.censored import censored_outcome, is_surv
from rmscal.data.frames import Frame
from rmscal.errors import RmscalError, listening, warn
from rmscal.files.writing import check_writable
from rmscal.formula.syntax import parse
from rmscal.models.fits.fit import Fit
from rmscal.readers.reading import open_dataset, warn_of_doubts
from rmscal.reporting.request import Request, Source
from rmscal.resampling.options import ResamplingOptions, StepDownOptions
from rmscal.signatures import with_defaults
from rmscal.verbs.external.model_pairs import risks_and_outcomes
from rmscal.verbs.internal.study import Study
from rmscal.verbs.recalibration.step_down import after_step_down

_FOR_PREDICTIONS = {"calibrate": "cal_curve", "validate": "val_prob", "assess": "assess"}
_COLUMNS = ("weights", "freq_weights", "cluster", "group", "by")
_READING = ("encoding", "sheet", "header")
_FITTING = ("event", "weights", "freq_weights", "penalty", "cause", "censored", "ties", "id")


def run(command: str, given: dict[str, Any]) -> None:
    """Warnings wait until the command has succeeded, so that an error stands alone."""
    paths = _checked_outputs(command, given)
    with warnings.catch_warnings(), listening() as heard:
        warnings.simplefilter("ignore")
        result, fit = _compute(command, given, heard)
        makers = {"plot": outputs.figure_bytes, "out": outputs.table_bytes}
        makers["save_model"] = lambda *_: _saved(fit, given).encode()
        if command == "report":
            makers["out"] = lambda *_: result.html.encode(errors="replace")
        files = {path: makers[option](result, path.suffix) for option, path in paths.items()}
    outputs.write_all(files)  # first, so that a closed pipe cannot lose them
    if command != "report":
        click.echo(result)
    for message in dict.fromkeys(heard):
        click.echo(f"Warning: {message}", err=True)
    outputs.announce(files)


def _checked_outputs(command: str, given: dict[str, Any]) -> dict[str, Path]:
    kinds = {"plot": outputs.FIGURES, "out": outputs.TABLES, "save_model": (".json",)}
    kinds["out"] = (".html", ".htm") if command == "report" else kinds["out"]
    paths = {option: given.pop(option) for option in kinds if option in given}
    taken = [given[option] for option in ("file", "model") if option in given]
    for option, path in paths.items():
        check_writable(path, kinds[option])
        if any(
            path.resolve() == other.resolve()
            or (path.exists() and other.exists() and path.samefile(other))
            for other in taken
        ):
            raise RmscalError(
                f"{_spelt(option)} {path} would overwrite a file that this command uses."
            )
        taken.append(path)
    if sum(option in given for option in ("formula", "predicted", "model")) != 1:
        raise RmscalError("Give one of --formula, --predicted (with --outcome) and --model.")
    if "save_model" in paths and "formula" not in given:
        raise RmscalError("--save-model needs --formula.")
    if ("predicted" in given) > ("outcome" in given) or {"formula", "outcome"} <= given.keys():
        raise RmscalError("--outcome goes with --predicted, which needs it, or with --model.")
    return paths


def _compute(command: str, given: dict[str, Any], heard: list[str]) -> tuple[Any, Any]:
    file, model_file = given.pop("file"), given.pop("model", None)
    reading = _taken(given, *_READING)
    dataset = open_dataset(file, *map(reading.get, _READING))
    data, p, y = dataset.frame, given.pop("predicted", None), given.pop("outcome", None)
    frame, model, y_code = Frame(data), None, None
    read = [p, *(name for option in _COLUMNS for name in _names(given, option))]
    if formula := given.pop("formula", None):
        fitter = given.pop("fitter", "cph" if is_surv(formula) else "lrm")
        fitting = _taken(given, *_FITTING)
        if "cluster" in given:  # for the fit's standard errors, as well as for the verb
            fitting["cluster"] = given["cluster"]
        if fitter == "cph" and "as_rms" in given:
            fitting["as_rms"] = True
        model = _call(getattr(rc, fitter), [formula, data], fitting)
    elif p is None:
        model = _load(model_file)
    if y is not None and y not in frame.names and is_surv(y):
        read += parse(y).names()
        y, y_code = censored_outcome(y, frame, _taken(given, "cause", "censored"))
    else:
        read.append(y)
    read += [*model.design.variables, *model.response.names()] if model else []
    warn_of_doubts(dataset, [frame.spelling(name) for name in read if name], texts=False)
    if command == "report":
        source = Source(file.name, reading, dataset.layout, model_file and model_file.name, y_code)
        return _report(model or p, y, None if formula else data, given, source, heard), model
    if formula and command != "assess":
        return _call(getattr(rc, command), [model], given), model
    if formula:
        warn(
            "These figures are apparent: the model was fitted to the same rows. Use validate or report."
        )
        if "freq_weights" in fitting:
            raise RmscalError("--freq-weights does not apply to assess. Use report.")
        given |= {"weights": fitting["weights"]} if "weights" in fitting else {}
        given = ({"cluster": fitting["id"]} if "id" in fitting else {}) | given
    given |= {name: _columns(frame, given[name]) for name in _COLUMNS if name in given}
    if model:
        pair = risks_and_outcomes(model, data, y, given.get("event"), given.get("u"))
    else:
        pair = frame.series(p), frame.beside("y", y) if y_code is None else y
    return _external(command, pair, given), model


def _external(command: str, pair: tuple[Any, Any], given: dict[str, Any]) -> Any:
    verb = _FOR_PREDICTIONS[command]
    if verb == "val_prob" and isinstance(pair[1], rc.Surv):
        verb = "assess"
    if verb == "val_prob" and "weights" in given:
        raise RmscalError("--weights does not apply to val_prob. Use --freq-weights, or assess.")
    if verb == "val_prob" and "freq_weights" in given:
        given["weights"] = given.pop("freq_weights")
    return _call(getattr(rc, verb), list(pair), given)


def _taken(given: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: given.pop(name) for name in names if name in given}


def _names(given: dict[str, Any], option: str) -> list[str]:
    names = given.get(option, [])
    return [names] if isinstance(names, str) else names


def _columns(frame: Frame, names: str | list[str]) -> Any:
    if isinstance(names, str):
        return frame.series(names)
    return {name: frame.series(name) for name in names}


def _report(
    subject: Any, y: Any, data: Any, given: dict[str, Any], source: Source, heard: list[str]
) -> Any:
    from rmscal.reporting.report import report, report_of

    _check_options(report, given)
    options = with_defaults(ResamplingOptions, given)
    own = {name: value for name, value in given.items() if name not in options}
    return report_of(Request(subject, y, options, data, source=source, **own), tuple(heard))


def _saved(fit: Fit, given: dict[str, Any]) -> str:
    """What was validated is what is saved, with exact risks at any horizon."""
    options = with_defaults(StepDownOptions, given) | {"bw": given.get("bw", False)}
    horizon = _taken(dict(given), "u")
    with Study.open(fit, options | horizon, "--save-model") as study:
        return after_step_down(fit, study).to_json(**horizon)


def _load(path: Path | None) -> Fit:
    if path is None:
        raise RmscalError("--formula is empty.")
    if not isinstance(model := rc.load(path), Fit):
        raise RmscalError(f"{path} holds a recalibration, not a model.")
    return model


def _call(function: Any, positional: list[Any], named: dict[str, Any]) -> Any:
    _check_options(function, named)
    return function(*positional, **named)


def _check_options(function: Any, named: dict[str, Any]) -> None:
    for name in named.keys() - inspect.signature(function).parameters.keys():
        raise RmscalError(
            f"{_spelt(name)} does not apply here, where {function.__name__} does the work."
        )


def _spelt(option: str) -> str:
    return "-B" if option == "B" else f"--{option.replace('_', '-')}"
