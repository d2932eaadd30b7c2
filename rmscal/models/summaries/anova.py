"""Tests of pooled columns, in the rows and order of rms's `anova`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from rmscal.display import effect_plots
from rmscal.display.numbers import count, fixed, p_value
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, brief, suggestion
from rmscal.formula.design import Design
from rmscal.inference.wald import wald_p
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.clusters import cluster_note
from rmscal.regression.fitted import FittedModel
from rmscal.regression.regression import Regression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POOLED = "(Factor+Higher Order Factors)"


class _Test(NamedTuple):
    label: str
    columns: list[int]
    term: str | None = None  # its name, if the row tests a whole term


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Printable):
    """What `Fit.anova` returns.

    Attributes:
        table: A row per test, with `Chi-Square`, `d.f.` and `P`; for F tests, `d.f.`, `Partial SS`,
            `MS`, `F` and `P`. An indented row tests a part of the term above it.
        importance: Each whole term's chi-square less its d.f.
        response: The outcome's name.
        title: The kind of test.
        notes: What is printed under the table.
    """

    table: pd.DataFrame
    importance: Mapping[str, float]
    response: str
    title: str = "Wald Statistics"
    notes: tuple[str, ...] = ()

    def printout(self) -> list[Part]:
        formats = {"Chi-Square": fixed(2), "F": fixed(2), "d.f.": count, "P": p_value}
        table = Table.of(self.table, formats)
        blanked = [["" if cell == "NA" else cell for cell in row] for row in table.rows]
        return [
            Heading(f"{self.title}          Response: {self.response}"),
            Table(table.header, blanked),
            *map(Note, self.notes),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each term's chi-square less its d.f., as a measure of its importance.

        Args:
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.
        """
        return effect_plots.importance(ax, pd.Series(self.importance).sort_values())


def anova(model: FittedModel, variables: Sequence[str], as_f: bool) -> Anova:
    """Wald tests; `as_f` gives a linear model's sums of squares."""
    tests, estimate, k = _pooled(model.design, variables), model.estimate, model.n_intercepts
    chi_square, p = estimate.wald_tests([[k + j for j in test.columns] for test in tests])
    result = _chi_squares(tests, chi_square, p, model.outcome.name)
    df = np.array([len(test.columns) for test in tests])
    if not as_f or model.family.sigma is None:
        notes = []
        if estimate.n_clusters is not None:
            notes.append(cluster_note(estimate.n_clusters))
            if (df >= estimate.n_clusters).any():
                notes.append("A test needs more clusters than degrees of freedom.")
        if estimate.unbounded.any():
            notes.append('Separation leaves some terms without a Wald test. test="LR" tests them.')
        return replace(result, notes=tuple(notes))
    variance, residual_df, f = model.family.sigma**2, estimate.df, chi_square / df
    squares = {"Partial SS": chi_square * variance, "MS": f * variance}
    table = pd.DataFrame(
        {"d.f.": df * 1.0, **squares, "F": f, "P": fdtrc(df, residual_df, f)}, result.table.index
    )
    table.loc["ERROR"] = [residual_df, residual_df * variance, variance, np.nan, np.nan]
    table = table if variables else table.rename(index={"TOTAL": "REGRESSION"})
    return replace(result, table=table, title="Analysis of Variance")


def likelihood_ratios(design: Design, regression: Regression, variables: Sequence[str]) -> Anova:
    """The same rows, each from a refit without its columns."""
    if regression.penalty is not None or regression.is_robust:
        raise RmscalError('test="LR" needs a fit without a penalty, sampling weights or clusters.')
    tests = _pooled(design, variables)
    places = np.arange(len(regression.names))[None] - regression.n_intercepts
    with single_threaded_blas(), np.errstate(all="ignore"):
        reduced = [regression.deviance_with(~np.isin(places, test.columns)) for test in tests]
    chi_square = np.maximum(reduced - regression.at_solution.deviance, 0)
    p = wald_p(chi_square, [len(test.columns) for test in tests], None)
    result = _chi_squares(tests, chi_square, p, regression.outcome.name)
    return replace(result, title="Likelihood Ratio Statistics")


def _chi_squares(tests: list[_Test], chi_square: Floats, p: Floats, response: str) -> Anova:
    df = np.array([len(test.columns) for test in tests])
    index = pd.Index([test.label for test in tests], name="Factor")
    table = pd.DataFrame({"Chi-Square": chi_square, "d.f.": df, "P": p}, index)
    excess = {t.term: value for t, value in zip(tests, chi_square - df, strict=True) if t.term}
    return Anova(table, excess, response)


def _pooled(design: Design, variables: Sequence[str]) -> list[_Test]:
    if not design.columns:
        raise RmscalError("The model has no predictors to test.")
    tests = _chosen_tests(design, variables) if variables else _all_tests(design)
    return [test for test in tests if test.columns]


def _all_tests(design: Design) -> Iterator[_Test]:
    columns = design.columns
    for position, term in enumerate(design.terms):
        yield from (_main_effect if len(term.members) == 1 else _interaction)(design, position)
    nonlinear = [j for j, column in enumerate(columns) if column.nonlinear]
    interacting = [j for j, column in enumerate(columns) if len(column.members) > 1]
    for label, pooled in (("TOTAL NONLINEAR", nonlinear), ("TOTAL INTERACTION", interacting)):
        if len({columns[j].term for j in pooled}) > 1:
            yield _Test(label, pooled)
    if nonlinear and interacting:
        yield _Test("TOTAL NONLINEAR + INTERACTION", sorted({*nonlinear, *interacting}))
    yield _Test("TOTAL", list(range(len(columns))))


def _chosen_tests(design: Design, variables: Sequence[str]) -> Iterator[_Test]:
    named = zip(design.term_names, enumerate(design.terms), strict=True)
    mains = {name: position for name, (position, term) in named if len(term.members) == 1}
    for name in variables:
        if not isinstance(name, str) or name not in mains:
            raise RmscalError(
                f"The model has no predictor {brief(name)}. {suggestion(name, mains)}"
            )
    rows = [list(_main_effect(design, mains[name])) for name in dict.fromkeys(variables)]
    yield from (test for tests in rows for test in tests)
    whole, _, curved = ([test.columns for test in tests] for tests in zip(*rows, strict=True))
    if sum(map(bool, curved)) > 1:
        yield _Test("TOTAL NONLINEAR", sorted({j for columns in curved for j in columns}))
    yield _Test("TOTAL", sorted({j for columns in whole for j in columns}))


def _own_and_higher(design: Design, position: int) -> tuple[list[int], list[int]]:
    members, numbered = set(design.terms[position].members), list(enumerate(design.columns))
    own = [j for j, column in numbered if column.term == position]
    return own, [j for j, column in numbered if column.members > members]


def _main_effect(design: Design, position: int) -> Iterator[_Test]:
    own, higher = _own_and_higher(design, position)
    (member,), name = design.terms[position].members, design.term_names[position]
    yield _Test(f"{name}  {_POOLED}" if higher else name, own + higher, name)
    yield _Test(" All Interactions", higher)
    curved = [j for j in own + higher if member in design.columns[j].nonlinear]
    yield _Test(f" Nonlinear {_POOLED}" if set(curved) - set(own) else " Nonlinear", curved)


def _interaction(design: Design, position: int) -> Iterator[_Test]:
    own, higher = _own_and_higher(design, position)
    members, columns = design.terms[position].members, design.columns
    name = design.term_names[position]
    yield _Test(f"{name}  {_POOLED}", own + higher, name)
    curved = [j for j in own if columns[j].nonlinear]
    if not curved:
        return
    above = [j for j in higher if columns[j].nonlinear.intersection(members)]
    yield _Test(f" Nonlinear {_POOLED}" if above else " Nonlinear", curved + above)
    if len(members) > 2:
        return
    yield _Test(" Nonlinear Interaction : f(A,B) vs. AB", curved)
    in_a, in_b = ([j for j in own if member in columns[j].nonlinear] for member in members)
    if in_a and in_b:
        a, b = (design.predictors[member].name for member in members)
        yield _Test(" f(A,B) vs. Af(B) + Bg(A)", [j for j in in_a if j in in_b])
        yield _Test(f" Nonlinear Interaction in {a} vs. Af(B)", in_a)
        yield _Test(f" Nonlinear Interaction in {b} vs. Bg(A)", in_b)
