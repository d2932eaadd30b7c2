"""`fastbw`: fast backward elimination of whole terms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import pandas as pd

from rmscal.display.numbers import count, fixed, p_value, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import flag
from rmscal.inference.wald import wald_p
from rmscal.models.adapt import as_regression
from rmscal.regression.clusters import cluster_note
from rmscal.regression.stepdown import StepDown
from rmscal.resampling.options import StepDownOptions
from rmscal.signatures import spelt_out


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
    notes: tuple[str, ...] = ()

    def printout(self) -> list[Part]:
        formats = dict.fromkeys(("Chi-Sq", "Residual", "AIC"), fixed(2)) | {"R2": fixed(3)}
        formats |= dict.fromkeys(("d.f.", "Residual d.f."), count)
        return [
            Table.of(self.table, formats) if len(self.table) else Note("No Factors Deleted"),
            Heading("Approximate Estimates after Deleting Factors"),
            Table.of(self.coefficients, {"P": p_value}, lambda value: significant(value, 5)),
            Heading("Factors in Final Model"),
            Note(", ".join(self.names_kept) or "None"),
            *map(Note, self.notes),
        ]


@spelt_out(StepDownOptions)
def fastbw(
    fit: Any, *, k_aic: float = 2, as_rms: bool = False, **options: Unpack[StepDownOptions]
) -> BackwardElimination:
    """rms's `fastbw`: fast backward elimination of whole terms.

    Nothing is refitted. Dropping a term conditions the other estimates on its being zero.

    Args:
        fit: From `lrm` or `ols`, or a statsmodels Logit, binomial GLM or OLS result.
        k_aic: What a degree of freedom costs; log(n) gives BIC.
        as_rms: Drop even a term that predicts the outcome perfectly, as R does.

    Returns:
        The terms deleted, in order, and the approximate estimates of those kept.

    Examples:
        >>> import rmscal as rc
        >>> rc.fastbw(rc.lrm("hormon ~ size + meno + nodes", rc.datasets.gbsg())).names_kept
        ['meno']

    References:
        Lawless and Singhal (1978). Efficient screening of nonnormal regression models.
        Biometrics 34, 318-327.
    """
    regression = as_regression(fit, "fastbw")
    step_down = StepDown.of(regression, options, k_aic)
    with np.errstate(all="ignore"):
        reduced = step_down(regression.parameters[None], regression.covariance[None])
    names, kept = np.array(list(regression.terms), object), reduced.kept[0]
    deleted = np.argsort(reduced.dropped_at[0])[np.count_nonzero(kept) :]
    unbounded = regression.unbounded & (not flag("as_rms", as_rms))
    if not as_rms:
        step_down.keep_separated(regression)
    chi_square = reduced.chi_square[0, deleted]
    df = np.array([len(regression.terms[name]) for name in names[deleted]], int)
    residual, residual_df = np.cumsum(chi_square), np.cumsum(df)
    n_clusters = regression.origin.n_clusters
    table = pd.DataFrame(
        {
            "Chi-Sq": chi_square,
            "d.f.": df,
            "P": wald_p(chi_square, df, n_clusters),
            "Residual": residual,
            "Residual d.f.": residual_df,
            "Residual P": wald_p(residual, residual_df, n_clusters),
            "AIC": step_down.aic(residual, residual_df),
        },
        pd.Index(names[deleted], name="Deleted"),
    )
    table = table.assign(**regression.family.step_down_columns(regression, residual))
    free, scaling = reduced.free[0], regression.scaling
    estimate = scaling.own_parameters(reduced.parameters[0] * free)[free]
    error = np.sqrt(
        np.diag(scaling.own_covariance(reduced.covariance[0] * np.outer(free, free)))[free]
    )
    z = np.where(unbounded[free], np.nan, estimate / error)
    coefficients = {"Coef": estimate, "S.E.": error, "Wald Z": z, "P": wald_p(z * z, 1, n_clusters)}
    index = np.array(regression.names, object)[free]
    notes = () if n_clusters is None else (cluster_note(n_clusters),)
    return BackwardElimination(table, list(names[kept]), pd.DataFrame(coefficients, index), notes)
