"""A model written out in full, as R code and as LaTeX."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from rmscal.display import latex
from rmscal.display.numbers import significant
from rmscal.formula.design import Design
from rmscal.formula.evaluate import Columns, evaluate
from rmscal.formula.open_text import FACTOR_CALLS
from rmscal.formula.predictors import Predictor
from rmscal.formula.syntax import Node, parse, quote_text
from rmscal.numerics.arrays import Floats
from rmscal.numerics.splines import rcs_cubes
from rmscal.regression.fitted import FittedModel

_Atom = tuple[str, str]  # as code, and as LaTeX
_Parts = dict[tuple[_Atom, ...], float]
_ALL_DIGITS = 15


@dataclass(frozen=True, repr=False)
class Equation:
    """What `Fit.equation` returns. It prints as `text`, and Jupyter shows `latex`.

    Attributes:
        text: R code that computes `lp`, and from it each probability, from the data's columns.
        latex: The same, as an `aligned` environment.
    """

    text: str
    latex: str

    def __repr__(self) -> str:
        return self.text

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"


def equation(model: FittedModel, digits: int, columns: Columns | None) -> Equation:
    """`columns` holds the fitted rows, if they are at hand."""
    parts = _expand(model, digits)
    digits = _digits_needed(model, parts, digits, columns)
    code, maths = [], []
    for atoms, coefficient in filter(lambda part: part[1], parts.items()):
        sign, size = "-" if coefficient < 0 else "+", significant(abs(coefficient), digits)
        code.append(f"{sign} {' * '.join([size, *(atom[0] for atom in atoms)])}")
        maths.append(rf"{sign} " + r"\,".join([latex.number(size), *(atom[1] for atom in atoms)]))
    for node in model.design.offsets:
        code.append(f"+ {_atom(node)[0]}")
        maths.append(f"+ {_atom(node)[1]}")
    code, maths = code or ["0"], maths or ["0"]
    text = "lp <- (\n  " + "\n  ".join(code).removeprefix("+ ") + "\n)"
    ending, lines = model.family.equation_ending([significant(a, digits) for a in model.intercepts])
    lines.append(r"\mathrm{lp} ={}& " + (r" \\" + "\n& ").join(maths).removeprefix("+ "))
    return Equation(
        text + ending, "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
    )


def _digits_needed(model: FittedModel, parts: _Parts, digits: int, columns: Columns | None) -> int:
    """Enough to keep every risk within half a unit of decimal place `digits`.

    A spline's cubes are large and nearly cancel, so they need many more.
    """
    parts = {atoms: coefficient for atoms, coefficient in parts.items() if coefficient}
    unit = model.family.lp_per_unit
    if columns is None:
        unit = unit or 1.0  # a linear model may have been published without its sigma
        largest = _plausible_sizes(model, parts, digits, unit)
    else:
        atoms = {atom for atoms in parts for atom in atoms}
        largest = {a: np.nanmax(np.abs(evaluate(parse(a[0]), columns).values)) for a in atoms}
    sizes = np.array([math.prod(largest[atom] for atom in atoms) for atoms in parts])
    intercepts = model.intercepts if model.n_intercepts > 1 else np.empty(0)  # a lone one is a part
    allowed = 0.5 * 10.0**-digits * unit
    for tried in range(digits, _ALL_DIGITS):
        error = _rounding(parts.values(), tried) @ sizes
        if error + _rounding(intercepts, tried).max(initial=0) <= allowed:
            return tried
    return max(digits, _ALL_DIGITS)


def _plausible_sizes(
    model: FittedModel, parts: _Parts, digits: int, unit: float
) -> dict[_Atom, float]:
    """How large each piece can be, going by the model alone. `Fit.equation` states the range."""
    largest: dict[_Atom, float] = {}
    for predictor in model.design.predictors:
        columns = _columns(predictor, model.design, _knot_digits(digits))
        atoms = list(dict.fromkeys(atom for column in columns for atom in column))
        knots = np.array(predictor.numbers)
        if predictor.levels:
            largest |= dict.fromkeys(atoms, 1.0)
        elif predictor.coding == "rcs":
            low, high = knots[0] - np.ptp(knots), knots[-1] + np.ptp(knots)
            largest |= dict(zip(atoms, [max(-low, high), *(high - knots) ** 3], strict=True))
    # A large term must be offset by the intercept or by another, or the risk is 0 or 1.
    centre = model.estimate.basis.centre
    at_centre = model.slopes * centre if len(centre) else centre
    reach = 3 * np.abs([parts.get((), 0), *model.intercepts, *at_centre]).max() + 5 * unit
    for atom in {atom for atoms in parts for atom in atoms} - set(largest):
        slope = parts.get((atom,)) or min(abs(parts[atoms]) for atoms in parts if atom in atoms)
        largest[atom] = reach / abs(slope)
    return largest


def _knot_digits(digits: int) -> int:
    return min(max(digits + 2, 12), 17)


def _rounding(values: Iterable[float], digits: int) -> Floats:
    return np.array([abs(float(significant(value, digits)) - value) for value in values])


def _expand(model: FittedModel, digits: int) -> _Parts:
    """The coefficient of each product of simple pieces, with splines as their truncated cubes."""
    design = model.design
    columns = [_columns(predictor, design, _knot_digits(digits)) for predictor in design.predictors]
    parts: _Parts = defaultdict(float)
    parts[()] = model.family.constant(model)
    chosen = ((term.members, picks) for term in design.terms for picks in term.columns)
    for (members, picks), coefficient in zip(chosen, model.slopes, strict=True):
        sums = [columns[member][pick].items() for member, pick in zip(members, picks, strict=True)]
        for factors in product(*sums):
            atoms, weights = zip(*factors, strict=True)
            parts[atoms] += coefficient * math.prod(weights)
    return parts


def _columns(predictor: Predictor, design: Design, knot_digits: int) -> list[dict[_Atom, float]]:
    """Each of a predictor's columns as a weighted sum of pieces."""
    x = code, maths = _atom(predictor.expression)
    if predictor.levels:
        dummies = [
            (_is_level(predictor.expression, level, design), f"[{maths} = {latex.words(level)}]")
            for level in predictor.levels
        ]
        if predictor.coding == "catg":
            return [{dummy: 1.0} for dummy in dummies]
        score = {
            dummy: value for dummy, value in zip(dummies, predictor.numbers, strict=True) if value
        }
        return [score, *({dummy: 1.0} for dummy in dummies[2:])]
    if predictor.coding == "pol":
        powers = [(f"{code}^{n:g}", f"{maths}^{{{n:g}}}") for n in predictor.numbers[1:]]
        return [{atom: 1.0} for atom in (x, *powers)]
    shifts = [
        f" {'+' if knot < 0 else '-'} {significant(abs(knot), knot_digits)}"
        for knot in predictor.numbers
    ]
    past = [(f"pmax({code}{shift}, 0)", f"({maths}{latex.number(shift)})_+") for shift in shifts]
    if predictor.coding != "rcs":
        return [{atom: 1.0} for atom in (x, *past)]
    cubes = [(f"{code}^3", f"{maths}^3") for code, maths in past]
    weights = rcs_cubes(np.array(predictor.numbers))
    return [{x: 1.0}, *(dict(zip(cubes, row, strict=True)) for row in weights)]


def in_stratum(design: Design, label: str) -> list[str]:
    """R's tests that a row is in the stratum with this label, one for each variable."""
    predictors = [design.predictors[place] for place in design.strata]
    for levels in product(*(predictor.levels for predictor in predictors)):
        pairs = list(zip(predictors, levels, strict=True))
        if ", ".join(f"{each.name}={level}" for each, level in pairs) == label:
            return [_is_level(each.expression, level, design) for each, level in pairs]
    raise KeyError(label)


def _is_level(node: Node, level: str, design: Design) -> str:
    """R spells numbers and intervals in its own way, so they are not compared as text."""
    if node.is_call("cut"):
        return f"(as.integer({node}) == {evaluate(node, design.variables).levels.index(level) + 1})"
    wrapped = node.is_call(*FACTOR_CALLS) and "labels" not in node.bind(("x", "levels", "labels"))
    inner = node.args[0] if wrapped else node
    if evaluate(inner, design.variables).kind in ("number", "logical"):
        return f"({_atom(inner)[0]} == {level})"
    return f"({_atom(node)[0]} == {quote_text(level)})"


def _atom(node: Node) -> _Atom:
    node = node.args[0] if node.is_call("I") else node
    if node.kind == "name":
        return str(node), latex.words(node.value)
    code = str(node) if node.kind == "call" else f"({node})"
    return code, latex.words(code)
