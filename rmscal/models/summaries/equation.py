"""A model written out in full, as R code and as LaTeX."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from rmscal.display.numbers import significant
from rmscal.formula.design import Design
from rmscal.formula.evaluate import Columns, evaluate
from rmscal.formula.predictors import Predictor
from rmscal.formula.syntax import Node, parse, quote_text
from rmscal.models.fits.estimates import Estimates
from rmscal.numerics.arrays import Floats
from rmscal.numerics.splines import rcs_cubes

_Atom = tuple[str, str]  # as code, and as LaTeX
_Parts = dict[tuple[_Atom, ...], float]
_ALL_DIGITS = 15
_SPECIAL = {
    "\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}",
    "<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " ",
}  # fmt: skip


@dataclass(frozen=True, repr=False)
class Equation:
    """What `.equation()` returns.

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


def equation(estimates: Estimates, digits: int, columns: Columns | None) -> Equation:
    """`columns` holds the fitted rows, if they are at hand."""
    outcome, k = estimates.outcome, estimates.n_intercepts
    parts = _expand(estimates, digits)
    digits = _digits_needed(estimates, parts, digits, columns)
    code, maths = [], []
    for atoms, coefficient in filter(lambda part: part[1], parts.items()):
        sign, size = "-" if coefficient < 0 else "+", significant(abs(coefficient), digits)
        code.append(f"{sign} {' * '.join([size, *(atom[0] for atom in atoms)])}")
        maths.append(rf"{sign} " + r"\,".join([_latex_number(size), *(atom[1] for atom in atoms)]))
    for node in estimates.design.offsets:
        code.append(f"+ {_atom(node)[0]}")
        maths.append(f"+ {_atom(node)[1]}")
    code, maths = code or ["0"], maths or ["0"]
    text = "lp <- (\n  " + "\n  ".join(code).removeprefix("+ ") + "\n)"
    lines = [r"\mathrm{lp} ={}& " + (r" \\" + "\n& ").join(maths).removeprefix("+ ")]
    if not outcome.levels:
        lines.insert(0, rf"\mathrm{{E}}({_words(outcome.name)}) ={{}}& \mathrm{{lp}}")
        text += f"  # the expected {' '.join(outcome.name.split())}"
    for kint in range(1, len(outcome.levels)):
        shift = f"{significant(estimates.coefficients[kint - 1], digits)} + " * (k > 1)
        text += f"\nrisk{kint if k > 1 else ''} <- plogis({shift}lp)"
        text += f"  # of {' '.join(outcome.at(kint).label.split())}"
        exponent = rf"-({_latex_number(shift)}\mathrm{{lp}})" if k > 1 else r"-\mathrm{lp}"
        lines.insert(
            kint - 1,
            rf"\Pr({_words(outcome.at(kint).label)}) ={{}}& \frac{{1}}{{1 + \exp({exponent})}}",
        )
    return Equation(text, "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}")


def _digits_needed(
    estimates: Estimates, parts: _Parts, digits: int, columns: Columns | None
) -> int:
    """Enough to keep every risk within half a unit of decimal place `digits`.

    A spline's cubes are large and nearly cancel, so they need many more. Without the data, nothing
    bounds them.
    """
    if columns is None:
        return max(digits, _ALL_DIGITS)
    atoms = {atom for atoms in parts for atom in atoms}
    largest = {a: np.nanmax(np.abs(evaluate(parse(a[0]), columns).values)) for a in atoms}
    sizes = np.array([math.prod(largest[atom] for atom in atoms) for atoms in parts])
    intercepts = estimates.coefficients[: estimates.n_intercepts * estimates.outcome.is_ordinal]
    # A risk moves by at most a quarter of its logit.
    allowed = 0.5 * 10.0**-digits * (4 if estimates.outcome.levels else estimates.sigma or 0)
    for tried in range(digits, _ALL_DIGITS):
        error = _rounding(parts.values(), tried) @ sizes
        if error + _rounding(intercepts, tried).max(initial=0) <= allowed:
            return tried
    return max(digits, _ALL_DIGITS)


def _rounding(values: Iterable[float], digits: int) -> Floats:
    return np.array([abs(float(significant(value, digits)) - value) for value in values])


def _expand(estimates: Estimates, digits: int) -> _Parts:
    """The coefficient of each product of simple pieces, with splines as their truncated cubes."""
    design, k = estimates.design, estimates.n_intercepts
    knot_digits = min(max(digits + 2, 12), 17)
    columns = [_columns(predictor, design, knot_digits) for predictor in design.predictors]
    parts: _Parts = defaultdict(float)
    if k == 1:
        parts[()] = estimates.coefficients[0]
    chosen = ((term.members, picks) for term in design.terms for picks in term.columns)
    for (members, picks), coefficient in zip(chosen, estimates.coefficients[k:], strict=True):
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
            (_is_level(predictor.expression, level, design), f"[{maths} = {_words(level)}]")
            for level in predictor.levels
        ]
        if predictor.coding == "catg":
            return [{dummy: 1.0} for dummy in dummies]
        score = {
            dummy: value for dummy, value in zip(dummies, predictor.numbers, strict=True) if value
        }
        return [score, *({dummy: 1.0} for dummy in dummies[2:])]
    if predictor.coding == "pol":
        return [
            {x: 1.0},
            *({(f"{code}^{n:g}", f"{maths}^{{{n:g}}}"): 1.0} for n in predictor.numbers[1:]),
        ]
    shifts = [
        f" {'+' if knot < 0 else '-'} {significant(abs(knot), knot_digits)}"
        for knot in predictor.numbers
    ]
    past = [(f"pmax({code}{shift}, 0)", f"({maths}{_latex_number(shift)})_+") for shift in shifts]
    if predictor.coding != "rcs":
        return [{atom: 1.0} for atom in (x, *past)]
    cubes = [(f"{code}^3", f"{maths}^3") for code, maths in past]
    weights = rcs_cubes(np.array(predictor.numbers))
    return [
        {x: 1.0},
        *(dict(zip(cubes, row, strict=True)) for row in weights),
    ]


def _is_level(node: Node, level: str, design: Design) -> str:
    """R spells numbers and intervals in its own way, so they are not compared as text."""
    if node.is_call("cut"):
        return f"(as.integer({node}) == {evaluate(node, design.variables).levels.index(level) + 1})"
    relabelled = node.is_call("factor", "as.factor", "ordered") and "labels" in node.bind(
        ("x", "levels", "labels")
    )
    inner = (
        node.args[0] if node.is_call("factor", "as.factor", "ordered") and not relabelled else node
    )
    if evaluate(inner, design.variables).kind in ("number", "logical"):
        return f"({_atom(inner)[0]} == {level})"
    return f"({_atom(node)[0]} == {quote_text(level)})"


def _atom(node: Node) -> _Atom:
    node = node.args[0] if node.is_call("I") else node
    if node.kind == "name":
        return str(node), _words(node.value)
    code = str(node) if node.kind == "call" else f"({node})"
    return code, _words(code)


def _words(text: str) -> str:
    escaped = re.sub(
        r"[\\^~<>|\n{}$&#_%]", lambda mark: _SPECIAL.get(mark[0], "\\" + mark[0]), text
    )
    return rf"\text{{{escaped}}}"


def _latex_number(text: str) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
