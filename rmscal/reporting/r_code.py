"""The R that repeats a report's `lrm`, `validate` and `calibrate`. Users' text enters only quoted."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from rmscal.formula.frames import named_column
from rmscal.formula.model_frame import expand_over
from rmscal.formula.syntax import Node, parse, quote_text
from rmscal.formula.terms import expand
from rmscal.models.fit import Fit
from rmscal.models.refitting import RegressionModel
from rmscal.numerics.rrandom import RRandom
from rmscal.readers.cells import MISSING
from rmscal.reporting.request import Brief, Source
from rmscal.workflows.study import Study

_RESERVED = "if|else|repeat|while|function|for|next|break|in|TRUE|FALSE|NULL|Inf|NaN|NA|T|F"
_ENCODINGS = {
    "utf_8": "UTF-8-BOM",
    "utf_16": "UTF-16",
    "utf_16_le": "UTF-16LE",
    "utf_16_be": "UTF-16BE",
}
_HAVEN = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".por": "por",
    ".sas7bdat": "sas",
    ".xpt": "xpt",
}


def internal(brief: Brief, study: Study, seed: Any) -> str:
    fit: Fit = brief.subject
    assert fit.data is not None
    design, outcome = fit.estimates.design, fit.estimates.outcome
    names = _safe_names([*fit.response.names(), *design.variables])
    lines = [
        "library(rms)",
        'options(matprod = "internal")  # BLAS would break tied predictions',
        *_reading(brief.source),
    ]
    if "freq_weights" in fit.data.weight_columns:
        named = fit.data.weight_columns["freq_weights"]
        frequencies = _column(fit, named) if named else "freq_weights"
        lines.append(f"d <- d[rep(seq_len(nrow(d)), pmax({frequencies}, 0, na.rm = TRUE)), ]")
    if "weights" in fit.data.weight_columns or design.offsets:
        lines.append(
            "# rms ignores weights and offsets when it resamples, so its figures will differ."
        )
    lines += [
        f"d${safe} <- {_column(fit, name)}"
        for name, safe in names.items()
        if safe != _spelling(fit, name)
    ]
    for name, variable in design.variables.items():
        coded = [
            each
            for each in design.predictors
            if each.expression == Node("name", name) and each.levels
        ]
        if variable.is_factor:
            ordered = ", ordered = TRUE" * any(each.coding == "scored" for each in coded)
            levels = coded[0].levels if coded else variable.levels
            lines.append(
                f"d${names[name]} <- factor(d${names[name]}, levels = {_literal(levels)}{ordered})"
            )
    response = _renamed(fit.response, names)
    if outcome.levels:
        lines.append(
            f"d$.outcome <- with(d, factor({response}, levels = {_literal(outcome.levels)}))"
        )
    penalty = ", ".join(
        f"{kind.replace('_', '.')} = {factor!r}" for kind, factor in fit.penalty.items()
    )
    lines.append(
        f"fit <- {'lrm(.outcome' if outcome.levels else f'ols({response}'} ~ "
        f"{_right_side(fit, names)}, d, x = TRUE, y = TRUE"
        + f", penalty = list({penalty})" * bool(penalty)
        + ")"
    )
    arguments = _arguments(fit, study)
    if any(option.startswith(("group", "cluster")) for option in arguments):
        lines.append("used <- setdiff(seq_len(nrow(d)), fit$na.action$omit)")
    start, listed = _seeding(seed), ", ".join(["fit", *arguments])
    return "\n".join(
        [
            *lines,
            "print(fit)",
            f"{start}; print(validate({listed}))",
            f"{start}; plot(calibrate({listed}))",
        ]
    )


def _reading(source: Source | None) -> list[str]:
    if source is None:
        return ["# d: the data frame that was used"]
    name, layout, suffix = (
        quote_text(source.name),
        source.layout,
        PurePath(source.name).suffix.lower(),
    )
    if not layout.get("plain", True):
        return [
            "# R would misread this file. Save it plainly in Python first: data.to_csv('plain.csv')",
            'd <- read.csv("plain.csv", check.names = FALSE, na.strings = "", fileEncoding = "UTF-8")',
        ]
    if "separator" in layout:
        encoding = _ENCODINGS.get(layout["encoding"], layout["encoding"].upper().replace("_", "-"))
        return [
            f"d <- read.csv({name}, sep = "
            f"{quote_text(layout['separator']).replace(chr(9), chr(92) + 't')}, "
            f"dec = {quote_text(',' if layout['decimal_comma'] else '.')}, skip = {layout['skip']}, "
            f"fileEncoding = {quote_text(encoding)},",
            f"              check.names = FALSE, strip.white = TRUE, na.strings = {_literal(MISSING)})",
            'names(d) <- trimws(gsub("\\\\s+", " ", names(d)))',
        ]
    if "sheet" in layout:
        return [
            f"d <- readxl::read_excel({name}, {quote_text(layout['sheet'])}, skip = "
            f"{layout['skip']}, guess_max = 1e6,",
            f"                        na = {_literal(MISSING)})",
            'd <- setNames(as.data.frame(d), gsub("\\\\s+", " ", names(d)))',
        ]
    if suffix in _HAVEN:
        return [
            f"d <- as.data.frame(haven::read_{_HAVEN[suffix]}({name}))",
            'd[] <- lapply(d, function(v) if (all(v %in% c(NA, attr(v, "labels")))) haven::as_factor(v)',
            "                             else haven::zap_labels(v))",
        ]
    if "object" not in layout:
        return [f"d <- as.data.frame(arrow::read_parquet({name}))"]
    stored = (
        f"readRDS({name})"
        if suffix == ".rds"
        else f"local({{ load({name}); get({quote_text(layout['object'])}) }})"
    )
    return [f"d <- as.data.frame({stored})"]


def _safe_names(names: list[str]) -> dict[str, str]:
    """rms cannot take a name that needs backticks."""
    safe: dict[str, str] = {}
    for name in names:
        plain = re.fullmatch(r"[A-Za-z][A-Za-z0-9._]*", name) and not re.fullmatch(_RESERVED, name)
        spelt = name if plain else "v." + re.sub(r"[^A-Za-z0-9]+", ".", name).strip(".")
        while not plain and name not in safe and spelt in (*names, *safe.values()):
            spelt += "."
        safe.setdefault(name, spelt)
    return safe


def _renamed(node: Node, names: dict[str, str]) -> Node:
    if node.kind == "name":
        return Node("name", names.get(node.value, node.value))
    if node.is_call("factor", "as.factor") and len(node.args) == 1:  # rms takes only its own
        node = replace(node, value="catg")
    return replace(node, args=tuple(_renamed(arg, names) for arg in node.args))


def _right_side(fit: Fit, names: dict[str, str]) -> str:
    """As the user wrote it, unless it has a `.` or a removal, which rms reads otherwise."""
    written = parse(fit.formula).args[1]
    if "." not in written.names() and not (written.kind == "sum" and "-" in written.value):
        return str(_renamed(written, names))
    frame = fit.regression("").origin.frame
    formula = expand_over(fit.formula, frame) if frame else expand(fit.formula, names)
    terms = [":".join(str(_renamed(atom, names)) for atom in term) for term in formula.terms]
    return " + ".join([*terms, *(f"offset({_renamed(node, names)})" for node in formula.offsets)])


def _arguments(fit: Fit, study: Study) -> list[str]:
    options, model = study.options, study.model
    assert isinstance(model, RegressionModel)
    given: dict[str, Any] = {
        "method": study.method,
        "B": getattr(study.plan, "folds", study.plan.size),
    }
    if step_down := model.step_down:
        given |= {
            "bw": True,
            "rule": step_down.rule,
            "type": step_down.type,
            "sls": step_down.sls,
            "aics": step_down.aics,
        }
        forced = [
            term for term, kept in zip(step_down.terms, step_down.forced, strict=True) if kept
        ]
        given |= (
            {"force": (np.concatenate(forced) - model.regression.n_intercepts + 1).tolist()}
            if forced
            else {}
        )
    given |= {"kint": model.event_level} if model.outcome.is_ordinal else {}
    given |= {"conf.int": study.conf_int} if study.conf_int not in (None, 0.95) else {}
    arguments = [f"{name} = {_literal(value)}" for name, value in given.items()]
    for option in ("group", "cluster"):
        if (values := getattr(options, option)) is not None:
            name = named_column(values)
            arguments.append(f"{option} = {f'{_column(fit, name)}[used]' if name else option}")
    return arguments


def _seeding(seed: Any) -> str:
    if not isinstance(seed, RRandom):
        return f"set.seed({seed})"
    kind = quote_text(seed.sample_kind.capitalize())
    return f"set.seed({seed.seed}, sample.kind = {kind}); invisible(runif({seed.words_drawn}))"


def _spelling(fit: Fit, name: str) -> str:
    frame = fit.regression("").origin.frame
    return frame.spelling(name) if frame else name


def _column(fit: Fit, name: str) -> str:
    return f"d[[{quote_text(_spelling(fit, name))}]]"


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_literal, value))})"
    return quote_text(value) if isinstance(value, str) else "TRUE" if value is True else repr(value)
