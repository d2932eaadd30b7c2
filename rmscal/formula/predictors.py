"""How one predictor becomes columns: as it is, a polynomial, a spline, dummies, or scored."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, listing, warn
from rmscal.formula.evaluate import constant_labels, constant_numbers, require_numbers
from rmscal.formula.syntax import Node
from rmscal.numerics.arrays import Bools, Floats
from rmscal.numerics.splines import rcs_basis, rcs_knots

CODINGS = ("asis", "pol", "lsp", "rcs", "catg", "scored")
STRATA = ("strat", "strata")  # rms's word, and survival's
MAX_LEVELS = 500
_MOST_KNOTS = 30
_HIGHEST_DEGREE = 10


@dataclass(frozen=True)
class Predictor:
    """A frozen coding of one expression.

    Attributes:
        numbers: A spline's knots, a polynomial's powers, or the values of scored levels.
    """

    name: str
    expression: Node
    coding: str
    numbers: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()

    def column_names(self) -> list[str]:
        """rms's names. For dummies the first is the reference level's, which a design omits."""
        dummies = [f"{self.name}={level}" for level in self.levels]
        match self.coding:
            case "catg":
                return dummies
            case "scored":
                return [self.name, *dummies[2:]]
            case "pol":
                return [self.name, *(f"{self.name}^{power:g}" for power in self.numbers[1:])]
        width = {"asis": 1, "lsp": len(self.numbers) + 1, "rcs": len(self.numbers) - 1}
        return [self.name + "'" * primes for primes in range(width[self.coding])]

    def is_nonlinear(self, column: int) -> bool:
        return column > 0 and self.coding != "catg"

    def columns(self, value: Vector) -> list[Any]:
        """One array per name in `column_names`, for rows where the value is known."""
        if self.levels:
            factor = value.with_levels(self.levels, f"Column {self.name!r}")
            dummies = [factor.values == position for position in range(len(self.levels))]
            return (
                dummies if self.coding == "catg" else [factor.look_up(self.numbers), *dummies[2:]]
            )
        x = require_numbers(value, self.expression, self.expression)
        match self.coding:
            case "pol":
                return [x ** int(power) for power in self.numbers]
            case "lsp":
                return [x, *(np.maximum(x - knot, 0.0) for knot in self.numbers)]
            case "rcs":
                return rcs_basis(x, np.array(self.numbers))
        return [x]


def coded_expression(atom: Node) -> Node:
    """What a coding such as `rcs(log(x), 4)` is applied to."""
    if atom.is_call(*STRATA):
        return atom.bind(("x",))["x"]
    return atom.bind(("x", "parms"))["x"] if atom.is_call(*CODINGS) else atom


def learn(name: str, atom: Node, value: Vector, fitted: Bools, repeats: Any) -> Predictor:
    """Fix a predictor's knots or levels.

    As in R, knots are placed on all rows, which `repeats` indexes, and levels on those `fitted`.
    """
    coding = atom.value if atom.is_call(*CODINGS) else ""
    parms = atom.bind(("x", "parms")).get("parms") if coding else None
    if atom.is_call(*STRATA):
        return _learn_levels(name, atom, "catg", None, value.take(fitted))
    if coding in ("catg", "scored") or (value.is_factor and not coding):
        return _learn_levels(name, atom, coding, parms, value.take(fitted))
    expression = coded_expression(atom)
    x = require_numbers(value, expression, atom)
    given = None if parms is None else constant_numbers(parms, atom)
    plain = Predictor(name, expression, coding or "asis")
    if plain.coding == "asis":
        return plain
    if coding == "pol":
        degree = 2 if given is None else _count(atom, given, "degree", 1, _HIGHEST_DEGREE)
        return replace(plain, numbers=tuple(np.arange(1.0, degree + 1).tolist()))
    if coding == "rcs" and (given is None or len(given) == 1):
        count = 5 if given is None else _count(atom, given, "number of knots", 3, _MOST_KNOTS)
        knots = _automatic_knots(atom, x[repeats], count)
    else:
        knots, fewest = np.unique([] if given is None else given), 3 if coding == "rcs" else 1
        if not fewest <= len(knots) <= _MOST_KNOTS or not np.isfinite(knots).all():
            raise RmscalError(f"{atom} needs {fewest} to {_MOST_KNOTS} distinct, finite knots.")
    low, high = x[fitted].min(), x[fitted].max()
    if len(outside := knots[(knots < low) | (knots > high)]):
        warn(
            f"{atom} has a knot at {listing(outside)}, outside the fitted rows, where {expression} "
            f"runs from {low:g} to {high:g}."
        )
    return replace(plain, numbers=tuple(knots.tolist()))


def declared(name: str, atom: Node, value: Vector) -> Predictor:
    """As `learn`, where nothing may be left to the data. Only the kind and levels of `value` count."""
    parms = atom.bind(("x", "parms")).get("parms") if atom.is_call(*CODINGS) else None
    if atom.is_call("rcs") and (parms is None or len(constant_numbers(parms, atom)) == 1):
        raise RmscalError(f"{atom} needs the published knots, as in rcs(age, c(40, 60, 75)).")
    levels = value.levels
    if atom.is_call("catg", "scored") and parms is not None:
        levels = tuple(constant_labels(parms, atom))
    if not levels and (value.is_factor or atom.is_call("catg", "scored", *STRATA)):
        raise RmscalError(f"{atom} needs its levels in levels=.")
    value = (
        Vector(np.arange(len(levels), dtype=float), "factor", levels)
        if levels
        else Vector(np.array([-np.inf, np.inf]))
    )
    return learn(name, atom, value, np.ones(len(value.values), bool), slice(None))


def _count(atom: Node, given: Floats, what: str, low: int, high: int) -> int:
    if len(given) != 1 or given[0] not in range(low, high + 1):
        raise RmscalError(f"In {atom}: the {what} must be a whole number from {low} to {high}.")
    return int(given[0])


def _automatic_knots(atom: Node, x: Floats, count: int) -> Floats:
    x = x[np.isfinite(x)]
    knots = rcs_knots(x, count)
    if len(knots) < 3:
        raise RmscalError(
            f"{atom} cannot place 3 distinct knots among the {len(np.unique(x)):,} distinct values "
            f"of {coded_expression(atom)}. Give the knots, or use pol() or catg()."
        )
    if len(knots) != count:
        warn(f"Ties give {atom} {len(knots)} knots, not {count}: {listing(knots.round(6))}.")
    return knots


def _learn_levels(
    name: str, atom: Node, coding: str, parms: Node | None, value: Vector
) -> Predictor:
    if parms is not None:
        value = value.with_levels(constant_labels(parms, atom), f"Column {name!r}")
    factor = value.as_factor()
    if len(factor.levels) > MAX_LEVELS:
        raise RmscalError(
            f"{atom} has {len(factor.levels):,} levels; the limit is {MAX_LEVELS}. "
            "Is it an identifier? Leave it out, or pass it as cluster= when resampling."
        )
    if len(factor.levels) < 2:
        raise RmscalError(f"{atom} is {listing(factor.levels)} in every row used. Leave it out.")
    predictor = Predictor(name, coded_expression(atom), "catg", levels=factor.levels)
    if coding == "catg" or (not coding and value.kind != "ordered"):
        return predictor
    scores = factor.level_numbers()
    if np.isfinite(scores).all():
        return replace(predictor, coding="scored", numbers=tuple(scores.tolist()))
    if coding:
        raise RmscalError(f"{atom} needs levels that are numbers, not {listing(factor.levels)}.")
    return predictor
