"""Wald tests of pooled columns, in the rows and order of rms's `anova`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from rmscal.display.numbers import count, fixed, p_value
from rmscal.display.printout import Heading, Part, Printable, Table
from rmscal.errors import RmscalError
from rmscal.formula.design import Design
from rmscal.measures.uncertainty import chi_square_p
from rmscal.models.estimates import Estimates

_POOLED = "(Factor+Higher Order Factors)"

_Test = tuple[str, list[int]]


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Printable):
    """Pooled tests.

    Attributes:
        table: `Chi-Square`, `d.f.` and `P`; for `ols`, `d.f.`, `Partial SS`, `MS`, `F` and `P`.
    """

    table: pd.DataFrame
    response: str

    def printout(self) -> list[Part]:
        title = "Analysis of Variance" if "F" in self.table else "Wald Statistics"
        formats = {"Chi-Square": fixed(2), "F": fixed(2), "d.f.": count, "P": p_value}
        table = Table.of(self.table, formats)
        blanked = [["" if cell == "NA" else cell for cell in row] for row in table.rows]
        return [
            Heading(f"{title}          Response: {self.response}"),
            Table(table.header, blanked),
        ]


def anova(estimates: Estimates, sandwich: bool) -> Anova:
    """Tests from a sandwich covariance, or without residual d.f., have no sums of squares."""
    if not estimates.design.columns:
        raise RmscalError("The model has no predictors to test.")
    labels, columns = zip(*_tests(estimates.design), strict=True)
    index = pd.Index(labels, name="Factor")
    chi_square = np.array([estimates.wald(tested) for tested in columns])
    df = np.array([len(tested) for tested in columns])
    if estimates.sigma is None or sandwich or np.isinf(estimates.residual_df):
        p = [chi_square_p(*test) for test in zip(chi_square, df, strict=True)]
        table = pd.DataFrame({"Chi-Square": chi_square, "d.f.": df, "P": p}, index)
        return Anova(table, estimates.outcome.name)
    variance, residual_df, f = estimates.sigma**2, estimates.residual_df, chi_square / df
    squares = {"Partial SS": chi_square * variance, "MS": f * variance}
    table = pd.DataFrame(
        {"d.f.": df * 1.0, **squares, "F": f, "P": fdtrc(df, residual_df, f)}, index
    )
    table.loc["ERROR"] = [residual_df, residual_df * variance, variance, np.nan, np.nan]
    return Anova(table.rename(index={"TOTAL": "REGRESSION"}), estimates.outcome.name)


def _tests(design: Design) -> Iterator[_Test]:
    columns = design.columns
    for position, term in enumerate(design.terms):
        tests = _main_effect if len(term.members) == 1 else _interaction
        yield from (test for test in tests(design, position) if test[1])
    nonlinear = [j for j, column in enumerate(columns) if column.nonlinear]
    interacting = [j for j, column in enumerate(columns) if len(column.members) > 1]
    for label, pooled in (("TOTAL NONLINEAR", nonlinear), ("TOTAL INTERACTION", interacting)):
        if len({columns[j].term for j in pooled}) > 1:
            yield label, pooled
    if nonlinear and interacting:
        yield "TOTAL NONLINEAR + INTERACTION", sorted({*nonlinear, *interacting})
    yield "TOTAL", list(range(len(columns)))


def _own_and_higher(design: Design, position: int) -> tuple[list[int], list[int]]:
    members, numbered = set(design.terms[position].members), list(enumerate(design.columns))
    own = [j for j, column in numbered if column.term == position]
    return own, [j for j, column in numbered if column.members > members]


def _main_effect(design: Design, position: int) -> Iterator[_Test]:
    own, higher = _own_and_higher(design, position)
    (member,), name = design.terms[position].members, design.term_names[position]
    yield (f"{name}  {_POOLED}" if higher else name), own + higher
    yield " All Interactions", higher
    curved = [j for j in own + higher if member in design.columns[j].nonlinear]
    yield (f" Nonlinear {_POOLED}" if set(curved) - set(own) else " Nonlinear"), curved


def _interaction(design: Design, position: int) -> Iterator[_Test]:
    own, higher = _own_and_higher(design, position)
    members, columns = design.terms[position].members, design.columns
    yield f"{design.term_names[position]}  {_POOLED}", own + higher
    curved = [j for j in own if columns[j].nonlinear]
    if not curved:
        return
    above = [j for j in higher if columns[j].nonlinear.intersection(members)]
    yield (f" Nonlinear {_POOLED}" if above else " Nonlinear"), curved + above
    if len(members) > 2:
        return
    yield " Nonlinear Interaction : f(A,B) vs. AB", curved
    in_a, in_b = ([j for j in own if member in columns[j].nonlinear] for member in members)
    if in_a and in_b:
        a, b = (design.predictors[member].name for member in members)
        yield " f(A,B) vs. Af(B) + Bg(A)", [j for j in in_a if j in in_b]
        yield f" Nonlinear Interaction in {a} vs. Af(B)", in_a
        yield f" Nonlinear Interaction in {b} vs. Bg(A)", in_b
