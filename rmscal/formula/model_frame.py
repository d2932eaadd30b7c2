"""Learn a design from a formula and data, and account for every row."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from rmscal.data.doubts import doubt_about
from rmscal.data.frames import Frame, check_row_count, to_weights
from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError
from rmscal.formula.design import Design, Term, complete_rows, evaluate_rows
from rmscal.formula.evaluate import freeze, resolve_names
from rmscal.formula.open_text import FACTOR_CALLS, open_uses
from rmscal.formula.predictors import STRATA, Predictor, coded_expression, declared, learn
from rmscal.formula.surv_call import surv_parts
from rmscal.formula.syntax import Node, call, parse
from rmscal.formula.terms import MAX_COLUMNS, Formula, expand
from rmscal.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class ModelFrame:
    """The rows that a model is fitted to.

    Attributes:
        response_written: As the formula has it; `response_expression` is frozen.
        used: Which of the frame's rows they are.
        dropped: For each reason to leave a row out, how many rows it applies to.
        columns: The predictors' data columns, for all the frame's rows.
        repeats: Indexes those rows as often as each stands for a subject.
        surv_parts: If the outcome is `Surv(...)`, its times and status; `response` is one of them.
    """

    formula: str
    response_name: str
    response_written: Node
    response_expression: Node
    design: Design
    x: Floats
    offset: Floats | None
    response: Vector
    weights: Floats | None
    frequencies: Floats | None
    used: Bools
    dropped: dict[str, int]
    columns: Mapping[str, Vector]
    repeats: Any
    surv_parts: Mapping[str, Vector]
    strata: Vector | None


def build(text: str, frame: Frame, weights: Any = None, freq_weights: Any = None) -> ModelFrame:
    """Parse, learn knots and levels, and make the matrix of the complete rows."""
    formula = expand_over(text, frame)
    if not len(frame):
        raise RmscalError("The data have no rows.")
    terms = [[resolve_names(atom, frame.names) for atom in term] for term in formula.terms]
    offsets = [resolve_names(node, frame.names) for node in formula.offsets]
    response = resolve_names(formula.response, frame.names)
    atoms = _atoms(terms)
    parts = surv_parts(response)
    outcomes = list(parts.values()) or [response]
    inputs = [*map(coded_expression, atoms), *offsets]
    columns = _read_columns(frame, [response, *atoms, *offsets])

    row_weights = {
        argument: to_weights(frame.beside(argument, given), argument, whole=whole)
        for argument, given, whole in (
            ("weights", weights, False),
            ("freq_weights", freq_weights, True),
        )
        if given is not None
    }
    repeats: Any = slice(None)
    if freq_weights is not None:
        check_row_count(np.nansum(row_weights["freq_weights"]))
        repeats = np.repeat(
            np.arange(len(frame)), np.nan_to_num(row_weights["freq_weights"]).astype(int)
        )

    frozen = {node: freeze(node, columns, repeats) for node in (*outcomes, *inputs)}
    values = {node: evaluate_rows(frozen[node], columns, len(frame)) for node in frozen}
    weighed = np.all([np.ones(len(frame), bool), *(w > 0 for w in row_weights.values())], axis=0)
    used = complete_rows(values, columns, weighed)
    dropped = _count_dropped(values, row_weights, used)

    predictors = []
    for atom, name in zip(atoms, _names(atoms), strict=True):
        value = _as_coded(atom, values[coded_expression(atom)], terms)
        learnt = learn(name, atom, value, used, repeats)
        predictors.append(replace(learnt, expression=frozen[learnt.expression]))
    read = dict.fromkeys(name for node in inputs for name in frozen[node].names())
    design = Design(
        {name: replace(columns[name], values=np.empty(0)) for name in read},
        tuple(predictors),
        _terms(terms, atoms, predictors),
        tuple(frozen[node] for node in offsets),
        _strata(atoms),
    ).without_spare_levels()
    x, offset = design.assemble({frozen[node]: value for node, value in values.items()}, used)
    return ModelFrame(
        str(formula.source),
        _outcome_name(response),
        response,
        freeze(response, columns, repeats),
        design,
        x,
        offset,
        values[outcomes[-1]].take(used),
        row_weights["weights"][used] if weights is not None else None,
        row_weights["freq_weights"][used] if freq_weights is not None else None,
        used,
        dropped,
        {name: replace(columns[name], values=columns[name].values.copy()) for name in read},
        repeats,
        {role: values[node].take(used) for role, node in parts.items()},
        design.strata_of(columns, used),
    )


def dot_without(text: str, column: str) -> str:
    """The formula, with a column taken out of what `.` stands for."""
    dot = Node("name", ".")

    def rewrite(node: Node) -> Node:
        if node == dot:
            return call("", Node("sum", "+-", (dot, Node("name", column))))
        return replace(node, args=tuple(map(rewrite, node.args)))

    return str(rewrite(parse(text)))


def expand_over(text: str, frame: Frame) -> Formula:
    """`.` takes each column as the formula spells it, so that none enters twice."""
    written = {
        frame.spelling(name): name for name in resolve_names(parse(text), frame.names).names()
    }
    return expand(text, [written.get(name, name) for name in frame.names])


def declare(text: str, levels: Mapping[str, tuple[str, ...]]) -> tuple[str, Node, Design]:
    """A design without data: its formula, response and columns. Factors' levels are given."""
    names = [name for name in parse(text).names() if name != "pi"]
    if "." in names:
        raise RmscalError("Without data, a formula must name its columns: `.` stands for none.")
    formula, size = expand(text, names), max(map(len, levels.values()), default=1)
    terms = [[resolve_names(atom, names) for atom in term] for term in formula.terms]
    offsets = tuple(resolve_names(node, names) for node in formula.offsets)
    atoms = _atoms(terms)
    for part in (part for node in (*atoms, *offsets) for part in node.walk()):
        if part.is_call("scale", "mean", "median", "sd", "min", "max"):
            raise RmscalError(
                f"{part} depends on the original data. Write the published numbers in."
            )
    columns = {
        name: Vector(np.arange(size, dtype=float) % len(levels[name]), "factor", levels[name])
        if name in levels
        else Vector(np.full(size, np.nan))
        for node in (*atoms, *offsets)
        for name in node.names()
    }
    predictors = [
        declared(name, atom, evaluate_rows(coded_expression(atom), columns, size))
        for atom, name in zip(atoms, _names(atoms), strict=True)
    ]
    variables = {name: replace(column, values=np.empty(0)) for name, column in columns.items()}
    built = _terms(terms, atoms, predictors)
    design = Design(variables, tuple(predictors), built, offsets, _strata(atoms))
    return str(formula.source), formula.response, design


def _outcome_name(response: Node) -> str:
    """`ordered(y)` only says how to read y."""
    if response.is_call("ordered"):
        response = response.bind(("x", "levels", "labels"))["x"]
    return response.value if response.kind == "name" else str(response)


def _strata(atoms: list[Node]) -> tuple[int, ...]:
    return tuple(place for place, atom in enumerate(atoms) if atom.is_call(*STRATA))


def _restricted(term: list[Node]) -> bool:
    return len(term) == 1 and (term[0].kind, term[0].value) == ("operator", "%ia%")


def _members(term: list[Node]) -> list[Node]:
    return list(term[0].args) if _restricted(term) else term


def _atoms(terms: list[list[Node]]) -> list[Node]:
    """The predictors, main effects first. In `rcs(x) + x:z`, x is the spline's linear part."""
    mains = [term[0] for term in terms if len(_members(term)) == 1]
    linear_parts = {coded_expression(atom) for atom in mains}
    others = [atom for term in terms for atom in _members(term) if atom not in linear_parts]
    return list(dict.fromkeys(mains + others))


def _read_columns(frame: Frame, expressions: list[Node]) -> dict[str, Vector]:
    names = dict.fromkeys(name for node in expressions for name in node.names())
    parts = [part for node in expressions for part in node.walk() if part.args]
    declared = {part.args[0] for part in parts if part.is_call(*FACTOR_CALLS)}
    labels = declared | {part.args[0] for part in parts if part.is_call("catg", *STRATA)}
    uses, columns = open_uses(expressions), {}
    codings = ("catg", "scored", *STRATA, *FACTOR_CALLS)
    computed = {arg for part in parts if not part.is_call("Surv", *codings) for arg in part.args}
    for name in names:
        node = Node("name", name)
        columns[name] = frame.vector(name, as_labels=node in labels)
        if columns[name].is_factor and node not in computed:
            columns[name] = columns[name].as_factor()  # a level of no row may be a subject's label
        spelling_matters = node not in declared and uses.get(name) != {"is.na"}
        if spelling_matters and (doubt := doubt_about(columns[name], name)):
            raise RmscalError(f"{doubt}, or write factor({node}) if these are separate levels.")
    return columns


def _as_coded(atom: Node, value: Vector, terms: list[list[Node]]) -> Vector:
    """To R a logical is a factor. That shows where a term needs both levels, as in `male/age`."""
    if value.kind != "logical" or atom != coded_expression(atom):
        return value
    present = {frozenset(map(coded_expression, term)) for term in [[], *terms]}
    rests = (frozenset(map(coded_expression, term)) - {atom} for term in terms if atom in term)
    return value if present.issuperset(rests) else value.as_factor()


def _count_dropped(
    values: Mapping[Node, Vector], weights: Mapping[str, Floats], used: Bools
) -> dict[str, int]:
    if used.all():
        return {}
    reasons = {f"{node} missing": value.missing for node, value in values.items()}
    reasons |= {f"{name} missing or 0": ~(weight > 0) for name, weight in weights.items()}
    dropped = {reason: int(rows.sum()) for reason, rows in reasons.items() if rows.any()}
    if not used.any():
        causes = ", ".join(f"{reason} in {count:,}" for reason, count in dropped.items())
        raise RmscalError(f"None of the {len(used):,} rows is complete: {causes}.")
    return dropped


def _names(atoms: list[Node]) -> list[str]:
    """rms names a predictor after its first column. Where two would clash, the formula does."""
    inner = [coded_expression(atom) for atom in atoms]
    first = [node.names()[0] for node in inner]
    sharing = Counter(first)
    names = [
        name if sharing[name] == 1 or node.kind == "name" else str(node)
        for name, node in zip(first, inner, strict=True)
    ]
    sharing = Counter(names)
    return [name if sharing[name] == 1 else str(a) for name, a in zip(names, atoms, strict=True)]


def _terms(
    terms: list[list[Node]], atoms: list[Node], predictors: list[Predictor]
) -> tuple[Term, ...]:
    place = {coded_expression(atom): i for i, atom in enumerate(atoms)}
    place |= {atom: i for i, atom in enumerate(atoms)}
    present = {frozenset(place[atom] for atom in _members(term)) for term in [[], *terms]}
    built, width, strata = [], 0, set(_strata(atoms))
    for term in terms:
        members = tuple(place[atom] for atom in _members(term))
        if strata.issuperset(members):  # the baselines stand for these
            continue
        choices, spanned = [], []
        for atom, member in zip(_members(term), members, strict=True):
            predictor = predictors[member]
            count = len(predictor.column_names())
            if predictor.coding == "catg":
                # R's rule: a factor keeps its reference level unless the rest is also a term.
                contrasts = _restricted(term) or frozenset(members) - {member} in present
                if not contrasts:
                    spanned.append(frozenset(members) - {member})
                choices.append(range(int(contrasts), count))
            else:
                choices.append(range(count if atom == atoms[member] else 1))
        present.update(spanned)  # a full set of dummies adds up to the rest
        width += math.prod(map(len, choices))
        if width > MAX_COLUMNS:
            raise RmscalError(
                f"With {':'.join(map(str, term))} the model has {width:,} columns; the limit is "
                f"{MAX_COLUMNS:,}."
            )
        if _restricted(term):
            a, b = (predictors[member] for member in members)
            picks = [
                p for p in product(*choices) if not (a.is_nonlinear(p[0]) and b.is_nonlinear(p[1]))
            ]
        else:
            picks = [pick[::-1] for pick in product(*choices[::-1])]  # the first varies fastest
        built.append(Term(members, tuple(picks)))
    return tuple(built)
