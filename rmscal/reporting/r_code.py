"""The R that repeats a report's `lrm`, `validate` and `calibrate`. Users' text enters only quoted."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np

from rmscal.data.frames import named_column
from rmscal.formula.model_frame import expand_over
from rmscal.formula.predictors import coded_expression
from rmscal.formula.surv_call import surv_parts
from rmscal.formula.syntax import Node, call, parse, quote_text
from rmscal.formula.terms import Formula, expand
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.rrandom import RRandom
from rmscal.regression.refitting import RegressionModel
from rmscal.reporting.r_reading import reading
from rmscal.reporting.request import Request
from rmscal.verbs.internal.study import Study

_NO_COX_CURVE = (
    "# rms has no AUC or Brier score at a horizon, and its curve is by another smoother."
)
_RESERVED = "if|else|repeat|while|function|for|next|break|in|TRUE|FALSE|NULL|Inf|NaN|NA|T|F"
_SUMMARIES = ("mean", "median", "sd", "min", "max")


def internal(request: Request, study: Study, seed: Any) -> str:
    fit: Fit = request.subject
    assert fit.data is not None
    design, outcome = fit.design, fit.outcome
    names = _safe_names([*fit.response.names(), *design.variables])
    lines = [
        "library(rms)",
        'options(matprod = "internal")  # BLAS would break tied predictions',
        *reading(request.source),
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
        if variable.is_factor and name not in design.open_variables:
            is_ordered = variable.kind == "ordered" and not coded  # as in stage > "II"
            is_scored = any(each.coding == "scored" for each in coded)
            ordered = ", ordered = TRUE" if is_ordered or is_scored else ""
            levels = coded[0].levels if coded else variable.levels
            lines.append(
                f"d${names[name]} <- factor(d${names[name]}, levels = {_literal(levels)}{ordered})"
            )
    response = _renamed(fit.response, names)
    if isinstance(fit, CoxFit):
        response = _cause_against_the_rest(fit, response)
    if outcome.labels:
        lines.append(
            f"d$.outcome <- with(d, factor({response}, levels = {_literal(outcome.labels)}))"
        )
    preparing, right_side = _right_side(fit, names)
    fitting = [
        f"{'.outcome' if outcome.labels else response} ~ {right_side}",
        "d, x = TRUE, y = TRUE",
    ]
    if isinstance(fit, CoxFit):
        fitting += _cox_options(fit, study.options["u"])
    if fit.penalty:
        factors = (f"{kind.replace('_', '.')} = {factor!r}" for kind, factor in fit.penalty.items())
        fitting.append(f"penalty = list({', '.join(factors)})")
    lines += [*preparing, f"fit <- {fit.family.fitter}({', '.join(fitting)})"]
    arguments = _arguments(fit, study)
    if any(option.startswith(("group", "cluster", "subset")) for option in arguments):
        lines.append("used <- setdiff(seq_len(nrow(d)), fit$na.action$omit)")
    printed = "fit"
    if cluster := next((option for option in arguments if option.startswith("cluster")), None):
        lines.append("# robcov makes no correction for few clusters, so its errors are smaller.")
        printed = f"robcov(fit, {cluster.removesuffix('[used]')})"  # it omits rows itself
    start, listed = _seeding(seed), ", ".join(["fit", *arguments])
    return "\n".join(
        [
            *lines,
            f"print({printed})",
            f"{start}; print(validate({listed}))",
            _NO_COX_CURVE if isinstance(fit, CoxFit) else f"{start}; plot(calibrate({listed}))",
        ]
    )


def _cause_against_the_rest(fit: CoxFit, response: Node) -> Node:
    """R's status must be true for the event alone."""
    parts, cause = surv_parts(response), fit.family.outcome.causes[0]
    if "status" in parts and cause != "TRUE":
        parts["status"] = parse(f"({parts['status']}) == {quote_text(cause)}")
    return call("Surv", *parts.values())


def _cox_options(fit: CoxFit, u: float | None) -> list[str]:
    family = fit.family
    return [
        f"surv = TRUE, time.inc = {u!r}, method = {quote_text(family.ties)}, eps = {family.eps!r}"
    ]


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
    node = replace(node, args=tuple(_renamed(arg, names) for arg in node.args))
    if node.is_call(*_SUMMARIES):  # ours are of the known values
        given = (node.bind(("x", "na.rm"))["x"], Node("number", "TRUE"))
        return replace(node, args=given, keywords=("", "na.rm"))
    return call("c", node) if node.is_call("scale") else node  # R's gives a matrix


def _right_side(fit: Fit, names: dict[str, str]) -> tuple[list[str], str]:
    """The lines that prepare its columns, and the right side of the formula.

    rms names a predictor after its variable, and fails on most that are computed in a formula. So
    each of those becomes a column first.
    """
    frame = fit.regression("").origin.frame
    formula = expand_over(fit.formula, frame) if frame else expand(fit.formula, names)
    inner = dict.fromkeys(node for term in formula.terms for node in _expressions(term))
    computed = [node for node in inner if node.kind != "name"]
    columns = _safe_names([*names.values(), *map(str, computed)])
    lines = [f"d${columns[str(node)]} <- with(d, {_column_of(node, names)})" for node in computed]

    def spelt(node: Node) -> Node:
        if node in computed:
            return Node("name", columns[str(node)])
        if node.kind == "name":
            return _renamed(node, names)
        return replace(node, args=tuple(map(spelt, node.args)))

    written = formula.source.args[1]
    terms = [":".join(str(spelt(atom)) for atom in term) for term in formula.terms]
    offsets = [f"offset({_renamed(node, names)})" for node in formula.offsets]
    if not _has_every_margin(formula):
        lines += [
            "# rms takes no interaction without its main effects, so the design enters as a matrix.",
            f"d$.x <- model.matrix(~ {' + '.join(terms)},",
            f"                     model.frame(~ {' + '.join(terms)}, d, na.action = na.pass))[, -1]",
        ]
        return lines, " + ".join([".x", *offsets])
    has_removal = written.kind == "sum" and "-" in written.value
    if "." in written.names() or has_removal or offsets:  # rms reads the first two otherwise
        return lines, " + ".join([*terms, *offsets])
    return lines, str(spelt(written))


def _expressions(term: tuple[Node, ...]) -> list[Node]:
    """What a term's predictors are made from."""
    members = term[0].args if (term[0].kind, term[0].value) == ("operator", "%ia%") else term
    return [coded_expression(atom) for atom in members]


def _has_every_margin(formula: Formula) -> bool:
    terms = {frozenset(), *(frozenset(_expressions(term)) for term in formula.terms)}
    return all(term - {member} in terms for term in terms for member in term)


def _column_of(expression: Node, names: dict[str, str]) -> Node:
    return _renamed(expression.args[0] if expression.is_call("I") else expression, names)


def _arguments(fit: Fit, study: Study) -> list[str]:
    options, model = study.options, study.model
    assert isinstance(model, RegressionModel)
    given: dict[str, Any] = {
        "method": study.plan.name,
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
    given |= {"kint": model.kint} if model.regression.n_intercepts > 1 else {}
    given |= {} if options["u"] is None else {"u": options["u"]}
    given |= {"conf.int": study.conf_int} if study.conf_int not in (None, 0.95) else {}
    arguments = [f"{name} = {_literal(value)}" for name, value in given.items()]
    for option in ("group", "cluster"):
        if (values := dict(options)[option]) is not None:
            name = named_column(values)
            arguments.append(f"{option} = {f'{_column(fit, name)}[used]' if name else option}")
    if isinstance(subset := options["subset"], str):
        condition = parse(subset)
        columns = {name: _spelling(fit, name) for name in condition.names()}
        arguments.append(f"subset = with(d[used, ], {_renamed(condition, columns)})")
    elif subset is not None:
        arguments.append("subset = subset")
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
