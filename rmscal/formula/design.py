"""A frozen design: which columns a model has, and how to compute them for any rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from rmscal.data.doubts import respelling
from rmscal.data.frames import Frame, to_numbers
from rmscal.data.vectors import Vector, label
from rmscal.errors import RmscalError, listing
from rmscal.formula.evaluate import Columns, evaluate, require_numbers
from rmscal.formula.open_text import open_uses
from rmscal.formula.predictors import Predictor
from rmscal.formula.syntax import Node
from rmscal.numerics.arrays import Bools, Floats

MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class Term:
    """A main effect or an interaction.

    Attributes:
        members: Positions in the design's predictors.
        columns: For each of the term's columns, which column of each member is multiplied.
    """

    members: tuple[int, ...]
    columns: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Column:
    """One column of the design matrix, with the predictors that it is nonlinear in."""

    name: str
    term: int
    members: frozenset[int]
    nonlinear: frozenset[int]


@dataclass(frozen=True)
class Design:
    """The right-hand side of a fitted formula.

    Attributes:
        variables: Each data column that is read, without its values: its kind and levels.
            One of the `open_variables` has only the levels that the model names.
        strata: The predictors that have a baseline hazard for each level, and no term of their own.
    """

    variables: Mapping[str, Vector]
    predictors: tuple[Predictor, ...]
    terms: tuple[Term, ...]
    offsets: tuple[Node, ...] = ()
    strata: tuple[int, ...] = ()

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        names = [predictor.column_names() for predictor in self.predictors]
        described = []
        for position, term in enumerate(self.terms):
            for picks in term.columns:
                pairs = list(zip(term.members, picks, strict=True))
                curved = (m for m, pick in pairs if self.predictors[m].is_nonlinear(pick))
                name = " * ".join(names[member][pick] for member, pick in pairs)
                described.append(Column(name, position, frozenset(term.members), frozenset(curved)))
        return tuple(described)

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def term_names(self) -> list[str]:
        return [" * ".join(self.predictors[m].name for m in term.members) for term in self.terms]

    @property
    def expressions(self) -> list[Node]:
        return [*(predictor.expression for predictor in self.predictors), *self.offsets]

    @cached_property
    def open_variables(self) -> dict[str, set[str]]:
        """The columns of categories that are only tested, each with the functions that do so."""
        uses = open_uses(self.expressions).items()
        return {name: functions for name, functions in uses if self.variables[name].is_factor}

    @cached_property
    def only_in_strata(self) -> set[str]:
        """The variables that have no effect of their own."""
        names = [set(predictor.expression.names()) for predictor in self.predictors]
        others = (own for place, own in enumerate(names) if place not in self.strata)
        return set().union(*(names[place] for place in self.strata)) - set().union(*others)

    def strata_of(self, columns: Columns, rows: Bools) -> Vector | None:
        """The stratum of some complete rows, labelled as in "sex=male, centre=2"."""
        if not self.strata:
            return None
        codes, labels = np.zeros(int(rows.sum()), np.int64), list[tuple[str, ...]]([()])
        for predictor in (self.predictors[place] for place in self.strata):
            value = evaluate_rows(predictor.expression, columns, len(rows)).take(rows)
            own = value.with_levels(predictor.levels, f"Column {predictor.name!r}").codes
            names = predictor.column_names()
            seen, codes = np.unique(codes * len(names) + own, return_inverse=True)
            labels = [(*labels[code // len(names)], names[code % len(names)]) for code in seen]
        return Vector(codes.astype(float), "factor", tuple(map(", ".join, labels)))

    def without_spare_levels(self) -> Design:
        """The other values of an open variable are subjects' data."""
        variables = dict(self.variables)
        for name in self.open_variables:
            parts = [
                part for node in self.expressions if name in node.names() for part in node.walk()
            ]
            named = {part.value for part in parts if part.kind == "text"}
            named |= {label(part.constant) for part in parts if part.kind == "number"}
            named.update(*(p.levels for p in self.predictors if name in p.expression.names()))
            kept = tuple(level for level in variables[name].levels if level in named)
            variables[name] = replace(variables[name], levels=kept)
        return replace(self, variables=variables)

    def read(self, frame: Frame) -> dict[str, Vector]:
        """New data's columns, coded as they were for the fit."""
        columns = {}
        for name, fitted in self.variables.items():
            where = f"Column {name!r}"
            if name in self.open_variables:
                columns[name] = _read_open(frame.vector(name, as_labels=True), fitted, where)
            elif fitted.is_factor:
                recoded = frame.vector(name, as_labels=True).with_levels(fitted.levels, where)
                columns[name] = replace(recoded, kind=fitted.kind)
            else:
                columns[name] = Vector(to_numbers(frame.series(name), where), fitted.kind)
        return columns

    def apply(self, columns: Columns, n: int) -> tuple[Floats, Floats | None, Bools]:
        """The matrix and offset of the complete rows among `n`, and which those are."""
        values = {node: evaluate_rows(node, columns, n) for node in self.expressions}
        complete = complete_rows(values, columns, np.ones(n, bool))
        return *self.assemble(values, complete), complete

    def assemble(self, values: Mapping[Node, Vector], rows: Bools) -> tuple[Floats, Floats | None]:
        """The matrix, without an intercept, and the offset, from each expression's value."""
        n, width = int(rows.sum()), len(self.columns)
        check_cells(n, width)
        chosen = slice(None) if n == len(rows) else rows
        x = np.empty((width, n))
        with np.errstate(all="ignore"):
            bases = [each.columns(values[each.expression].take(chosen)) for each in self.predictors]
            products = ((term.members, picks) for term in self.terms for picks in term.columns)
            for place, (members, picks) in enumerate(products):
                parts = (bases[member][pick] for member, pick in zip(members, picks, strict=True))
                x[place] = reduce(np.multiply, parts)
                if n and not max(x[place].max(), -x[place].min()) < 1e150:
                    raise RmscalError(f"{self.columns[place].name} is too large. Rescale it.")
        offsets = [require_numbers(values[node], node, node)[rows] for node in self.offsets]
        return x.T, reduce(np.add, offsets) if offsets else None


def _read_open(column: Vector, fitted: Vector, where: str) -> Vector:
    """Any value will do, but for another spelling of one that the model looks for."""
    column = column.as_factor()
    if fitted.levels and (doubt := respelling(column, where, among=fitted.levels)):
        raise RmscalError(f"{doubt}: the model knows the first.")
    return column


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise RmscalError(
            f"{rows:,} rows by {columns:,} columns is past the limit of {MAX_CELLS:,} cells."
        )


def evaluate_rows(node: Node, columns: Columns, n: int) -> Vector:
    value = evaluate(node, columns)
    if not node.names() or len(value.values) != n:
        raise RmscalError(f"{node} does not give one value per row: it must use a column.")
    return value


def complete_rows(values: Mapping[Node, Vector], columns: Columns, candidates: Bools) -> Bools:
    """The rows where every value is known. A value that a formula made undefined is an error."""
    complete, undefined = candidates.copy(), {}
    for node, value in values.items():
        unusable = ~np.isfinite(value.values)
        if unusable.any():
            excused = reduce(np.logical_or, (columns[name].missing for name in node.names()))
            excused = value.missing & (excused | any(str(part) == "NA" for part in node.walk()))
            complete &= ~excused
            undefined[node] = unusable & ~excused
    for node, rows in undefined.items():
        if len(places := np.flatnonzero(rows & complete)):
            first = {name: columns[name].take(places[:1]).as_factor() for name in node.names()}
            inputs = ", ".join(f"{name} = {listing(v.levels)}" for name, v in first.items())
            raise RmscalError(
                f"{node} is infinite or undefined in {len(places):,} of the rows, first in row "
                f"{places[0] + 1:,}, where {inputs.replace(chr(39), '')}. Change the formula or "
                "leave those rows out."
            )
    return complete
