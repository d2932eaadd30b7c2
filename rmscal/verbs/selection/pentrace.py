"""`pentrace`: choose a penalty by an information criterion."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.display import axes
from rmscal.display.numbers import significant
from rmscal.display.printout import Note, Part, Printable, Table
from rmscal.errors import RmscalError, choice, flag
from rmscal.models.adapt import with_likelihood
from rmscal.models.fits.fit import Fit
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.penalty import KINDS, by_kind, penalty_factors, penalty_matrix
from rmscal.regression.regression import Regression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PENALTIES = 10_000
_CRITERIA = {"aic.c": "Corrected AIC", "aic": "AIC", "bic": "BIC"}


@dataclass(frozen=True, repr=False, eq=False)
class PenaltyTrace(Printable):
    """What `pentrace` returns. The criteria are on the chi-square scale: larger is better.

    Attributes:
        table: A row per penalty, with `df`, `aic`, `bic` and `aic.c`.
        penalty: The best one, ready to pass to `lrm` or `ols`.
        df: Its effective degrees of freedom.
        which: The criterion that chose it.
    """

    table: pd.DataFrame
    penalty: float | dict[str, float]
    df: float
    which: str

    def printout(self) -> list[Part]:
        table = self.table.set_index(list(self.table.columns[:-4])).rename(index=significant)
        chosen = (f"{kind} = {significant(value)}" for kind, value in by_kind(self.penalty).items())
        penalty = ", ".join(chosen) if isinstance(self.penalty, dict) else significant(self.penalty)
        best = f"Best penalty by {self.which}: {penalty}, with {self.df:.3f} effective d.f."
        tried = self.table.iloc[:, :-4]
        if tried.loc[self.table[self.which].idxmax()].equals(tried.max()):
            best += " It is the largest tried, so try larger ones."
        return [Note(best), Table.of(table)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the criteria against the penalty, or against the d.f. if it has several parts.

        Args:
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.
        """
        ax, single = axes.prepare(ax, (5.6, 4.2)), "penalty" in self.table
        table = self.table.sort_values(along := "penalty" if single else "df")
        for (column, name), marker in zip(_CRITERIA.items(), "os^", strict=True):
            style = axes.next_style(ax)
            style |= {} if single else {"linestyle": ""}
            ax.plot(table[along], table[column], marker=marker, markersize=4, label=name, **style)
        best = table[along][table[self.which].idxmax()]
        ax.axvline(best, color=axes.GREY, linewidth=0.8, label="Best")
        x_label = "Penalty" if single else "Effective degrees of freedom"
        axes.label_axes(ax, x_label, "Criterion (chi-square scale; larger is better)")
        axes.legend(ax)
        return ax


def pentrace(
    fit: Fit, penalty: Any, *, which: str = "aic.c", complex_more: bool = True
) -> PenaltyTrace:
    """Try penalties, and find the best by an information criterion.

    With `LR` the penalised fit's likelihood ratio chi-square, without the penalty, `df` its
    effective degrees of freedom and `n` the subjects, the best penalty has the largest of

    - `aic = LR - 2 df`,
    - `bic = LR - log(n) df`, or
    - `aic.c = LR - 2 df (1 + (df + 1) / (n - df - 1))`.

    Args:
        fit: A fit with its data, and without sampling weights or clusters.
        penalty: Numbers to try (0 is added), or a dict of them per kind of term, to be crossed.
        which: The criterion: "aic.c", "aic" or "bic".
        complex_more: Skip combinations that penalise a complex kind of term less than a simple one.

    Returns:
        The criteria of each penalty, and the best one.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.lrm("nodes > 3 ~ age + size + meno + grade", rc.datasets.gbsg())
        >>> rc.pentrace(fit, [1, 4, 16, 64]).penalty
        16.0

    References:
        Gray RJ (1992). Flexible methods for analyzing survival data using splines, with
        applications to breast cancer prognosis. JASA 87, 942-951.

        Hurvich CM, Tsai CL (1989). Regression and time series model selection in small samples.
        Biometrika 76, 297-307.
    """
    regression = with_likelihood(fit, "pentrace")
    criterion = choice("which", which, tuple(_CRITERIA))
    grid = _penalty_grid(penalty, flag("complex_more", complex_more))
    n, rows = regression.rows.n_subjects, []
    with single_threaded_blas(), np.errstate(all="ignore"):
        for factors in grid:
            matrix = penalty_matrix(fit.design, regression, penalty_factors(factors))
            chi_square, df = _ratio_and_df(regression.with_penalty(matrix))
            corrected = (
                chi_square - 2 * df * (1 + (df + 1) / (n - df - 1)) if df < n - 1 else np.nan
            )
            criteria = {"aic": chi_square - 2 * df, "bic": chi_square - np.log(n) * df}
            rows.append({**factors, "df": df, **criteria, "aic.c": corrected})
    table = pd.DataFrame(rows)
    if table[criterion].isna().all():
        raise RmscalError("None of these penalties is enough to fit the model. Try larger ones.")
    best = int(np.nanargmax(table[criterion]))
    if list(grid[0]) == ["simple"]:
        table = table.rename(columns={"simple": "penalty"})
        return PenaltyTrace(table, grid[best]["simple"], rows[best]["df"], criterion)
    return PenaltyTrace(table, grid[best], rows[best]["df"], criterion)


def _ratio_and_df(regression: Regression) -> tuple[float, float]:
    """NaN where the penalty is too small for the model to be fitted."""
    try:
        solved = regression.solve() if regression.separated else regression.polish()
        return solved.family.likelihood_ratio(solved)
    except RmscalError:
        return np.nan, np.nan


def _penalty_grid(penalty: Any, complex_more: bool) -> list[dict[str, float]]:
    given = by_kind(penalty)
    options = {
        kind: [penalty_factors(v)["simple"] for v in np.atleast_1d(given[kind]).tolist()]
        for kind in KINDS
        if kind in given
    }
    if list(options) == ["simple"] and 0 not in options["simple"]:
        options["simple"].insert(0, 0.0)
    if np.prod([float(len(values)) for values in options.values()]) > MAX_PENALTIES:
        raise RmscalError(f"penalty gives more than the limit of {MAX_PENALTIES:,} combinations.")
    crossed = (values[::-1] for values in product(*[*options.values()][::-1]))
    grid = [
        dict(zip(options, v, strict=True)) for v in crossed if not complex_more or sorted(v) == [*v]
    ]
    if not grid or not options:
        raise RmscalError("penalty leaves no combination to try; see complex_more.")
    return grid
