"""Choosing among models: `fastbw`, `pentrace` and `lrtest`."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from rmscal.display import axes
from rmscal.display.numbers import count, fixed, p_value, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table, Verbatim
from rmscal.errors import RmscalError, choice, flag
from rmscal.measures.uncertainty import chi_square_p
from rmscal.models.adapt import as_regression
from rmscal.models.fit import Fit
from rmscal.models.fit_statistics import likelihood_ratio, linear_statistics
from rmscal.models.penalty import KINDS, by_kind, penalty_factors, penalty_matrix
from rmscal.models.regression import Regression
from rmscal.models.stepdown import StepDown
from rmscal.numerics.threads import single_threaded_blas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_PENALTIES = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class BackwardElimination(Printable):
    """What `fastbw` returns.

    Attributes:
        table: A row per term deleted: its own test, then that of all deleted so far.
        names_kept: The terms of the final model.
        coefficients: Its approximate estimates, with standard errors.
    """

    table: pd.DataFrame
    names_kept: list[str]
    coefficients: pd.DataFrame

    def printout(self) -> list[Part]:
        formats = dict.fromkeys(("Chi-Sq", "Residual", "AIC"), fixed(2)) | {"R2": fixed(3)}
        formats |= dict.fromkeys(("d.f.", "Residual d.f."), count)
        return [
            Table.of(self.table, formats) if len(self.table) else Note("No Factors Deleted"),
            Heading("Approximate Estimates after Deleting Factors"),
            Table.of(self.coefficients, {"P": p_value}, lambda value: significant(value, 5)),
            Heading("Factors in Final Model"),
            Note(", ".join(self.names_kept) or "None"),
        ]


@dataclass(frozen=True, repr=False, eq=False)
class PenaltyTrace(Printable):
    """What `pentrace` returns. The criteria are on the chi-square scale: larger is better.

    Attributes:
        table: A row per penalty, with `df`, `aic`, `bic` and `aic.c`.
        penalty: The best one, ready to pass to `lrm` or `ols`.
        df: Its effective degrees of freedom.
    """

    table: pd.DataFrame
    penalty: float | dict[str, float]
    df: float
    which: str

    def printout(self) -> list[Part]:
        table = self.table.set_index(list(self.table.columns[:-4])).rename(index=significant)
        best = f"Best penalty by {self.which}: {self.penalty}, with {self.df:.3f} effective d.f."
        return [Note(best), Table.of(table, default=significant)]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The criteria against the penalty, or against the effective d.f. if it has several parts."""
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


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest(Printable):
    """What `lrtest` returns.

    Attributes:
        table: One row: `L.R. Chisq`, `d.f.` and `P`.
    """

    table: pd.DataFrame
    formulas: tuple[str, str]

    def printout(self) -> list[Part]:
        models = Verbatim("Model 1: {}\nModel 2: {}".format(*self.formulas))
        return [models, Table.of(self.table, default=significant)]


_CRITERIA = {"aic.c": "Corrected AIC", "aic": "AIC", "bic": "BIC"}


def fastbw(
    fit: Any,
    *,
    rule: str = "aic",
    type: str = "residual",
    sls: float = 0.05,
    aics: float = 0,
    k_aic: float = 2,
    force: Any = None,
) -> BackwardElimination:
    """Fast backward elimination of whole terms. The options are described under `validate`.

    Args:
        k_aic: What a degree of freedom costs; log(n) gives BIC.
    """
    regression = as_regression(fit, "fastbw")
    step_down = StepDown.of(regression, rule, type, sls, aics, force, k_aic)
    with np.errstate(all="ignore"):
        reduced = step_down(regression.parameters[None], regression.covariance[None])
    names, kept = np.array(list(regression.terms), object), reduced.kept[0]
    deleted = np.argsort(reduced.dropped_at[0])[np.count_nonzero(kept) :]
    chi_square = reduced.chi_square[0, deleted]
    df = np.array([len(regression.terms[name]) for name in names[deleted]], int)
    residual, residual_df = np.cumsum(chi_square), np.cumsum(df)
    table = pd.DataFrame(
        {
            "Chi-Sq": chi_square,
            "d.f.": df,
            "P": chdtrc(df, chi_square),
            "Residual": residual,
            "Residual d.f.": residual_df,
            "Residual P": chdtrc(residual_df, residual),
            "AIC": residual - k_aic * residual_df,
        },
        pd.Index(names[deleted], name="Deleted"),
    )
    if regression.is_linear and regression.rows.sampling_weight is None:
        stats = linear_statistics(regression)
        lost = residual / (stats["n"] - stats["d.f."] - 1)
        table["R2"] = 1 - (1 - stats["R2"]) * (1 + lost)
    free, scaling = reduced.free[0], regression.scaling
    estimate = scaling.own_parameters(reduced.parameters[0] * free)[free]
    error = np.sqrt(
        np.diag(scaling.own_covariance(reduced.covariance[0] * np.outer(free, free)))[free]
    )
    z = estimate / error
    coefficients = {"Coef": estimate, "S.E.": error, "Wald Z": z, "P": 2 * ndtr(-np.abs(z))}
    index = np.array(regression.names, object)[free]
    return BackwardElimination(table, list(names[kept]), pd.DataFrame(coefficients, index))


def pentrace(
    fit: Fit, penalty: Any, *, which: str = "aic.c", complex_more: bool = True
) -> PenaltyTrace:
    """Try penalties, and find the best by an information criterion.

    Args:
        penalty: Numbers to try (0 is added), or a dict of them per kind of term, to be crossed.
        which: "aic.c", "aic" or "bic".
        complex_more: Skip combinations that penalise a complex kind of term less than a simple one.
    """
    regression = _plain(fit, "pentrace")
    criterion = choice("which", which, tuple(_CRITERIA))
    grid = _penalty_grid(penalty, flag("complex_more", complex_more))
    n, rows = regression.rows.n_subjects, []
    with single_threaded_blas(), np.errstate(all="ignore"):
        for factors in grid:
            matrix = penalty_matrix(fit.estimates.design, regression, penalty_factors(factors))
            refit = regression.with_penalty(matrix)
            refit = refit.solve() if refit.separated else refit.polish()
            chi_square, df = likelihood_ratio(refit)
            corrected = chi_square - 2 * df * (1 + (df + 1) / (n - df - 1))
            criteria = {"aic": chi_square - 2 * df, "bic": chi_square - np.log(n) * df}
            rows.append({**factors, "df": df, **criteria, "aic.c": corrected})
    table = pd.DataFrame(rows)
    best = int(table[criterion].to_numpy().argmax())
    if list(grid[0]) == ["simple"]:
        table = table.rename(columns={"simple": "penalty"})
        return PenaltyTrace(table, grid[best]["simple"], rows[best]["df"], criterion)
    return PenaltyTrace(table, grid[best], rows[best]["df"], criterion)


def lrtest(fit1: Fit, fit2: Fit) -> LikelihoodRatioTest:
    """The likelihood ratio test of two nested models of the same rows, in either order."""
    small, large = sorted(
        (_plain(fit, "lrtest") for fit in (fit1, fit2)), key=lambda r: len(r.names)
    )
    y = [each.rows.by_subject(each.rows.by_record(each.rows.y)) for each in (small, large)]
    if small.outcome.levels != large.outcome.levels or not np.array_equal(y[0], y[1]):
        raise RmscalError(
            f"The two models must have the same outcome and rows; they have {len(y[0]):,} and "
            f"{len(y[1]):,}. Missing values in an extra predictor are the usual cause."
        )
    df = len(large.names) - len(small.names)
    if df == 0 or not _nested(small, large):
        raise RmscalError("The models are not nested: one must be the other with terms added.")
    less, more = (r.at_solution.deviance[0] * r.scaling.y_spread**2 for r in (small, large))
    chi_square = len(y[0]) * np.log(less / more) if small.is_linear else less - more
    test = {"L.R. Chisq": chi_square, "d.f.": df, "P": chi_square_p(chi_square, df)}
    return LikelihoodRatioTest(pd.DataFrame(test, [""]), (fit1.formula, fit2.formula))


def _plain(fit: Any, verb: str) -> Regression:
    """A fit whose log likelihood can be compared with another's."""
    if not isinstance(fit, Fit):
        raise RmscalError(f"{verb} needs a fit from lrm or ols, not a {type(fit).__name__}.")
    regression = fit.regression(verb)
    if regression.rows.sampling_weight is not None:
        raise RmscalError(f"{verb} needs a true likelihood, which sampling weights do not give.")
    if fit.penalty and verb == "lrtest":
        raise RmscalError("lrtest needs unpenalised fits. Use .anova() for a penalised one.")
    return regression


def _nested(small: Regression, large: Regression) -> bool:
    """Whether the large model can reproduce any linear predictor of the small one."""
    mix = np.random.default_rng(0).normal(size=(1, len(small.names)))
    target = small.predict(mix)[0][small.rows.of_subject] / large.scaling.y_spread
    rows = large.rows.of_subject
    target -= 0 if large.offset is None else large.offset[rows]
    x = large.columns.values[rows]
    x, target = x - x.mean(axis=0), target - target.mean()
    residual = target - x @ np.linalg.lstsq(x, target)[0]
    return bool(np.abs(residual).max() < 1e-6 * (1 + np.abs(target).max()))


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
