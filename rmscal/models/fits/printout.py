"""A fit, laid out as rms prints it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rmscal.display.numbers import count, fixed, p_value, plural, significant
from rmscal.display.printout import Heading, Note, Part, Table, Verbatim
from rmscal.regression.clusters import cluster_note
from rmscal.regression.families.family import Panel
from rmscal.regression.fitted import FittedModel
from rmscal.regression.regression import Regression

_MOST_INTERCEPTS = 9


def fit_printout(
    formula: str,
    model: FittedModel,
    stats: pd.Series,
    penalty: Mapping[str, float],
    regression: Regression | None,
    notes: Sequence[str],
) -> list[Part]:
    family = model.family
    parts: list[Part] = [Heading(family.title), Verbatim(f"{family.fitter}({formula})")]
    parts += map(Note, [*family.outcome_notes(), *notes])
    if penalty:
        parts += [
            Heading("Penalty factors"),
            Table([*penalty], [[*map(significant, penalty.values())]], 0),
        ]
    if len(stats):
        if model.estimate.kind == "model":
            test = {"Model Likelihood\nRatio Test": family.ratio_panel(stats, regression)}
        else:
            test = {"Model Wald\nTest": _wald_panel(model)}
        parts += family.panels(stats, regression, test)
    table, k = coefficient_table(model), model.n_intercepts
    if k <= _MOST_INTERCEPTS:
        return [*parts, table]
    return [
        *parts,
        Table(table.header, table.rows[k:]),
        Note(f"The {k} intercepts are in .params."),
    ]


def data_notes(regression: Regression, dropped: Mapping[str, int]) -> list[str]:
    """What a reader must know about the rows behind the figures."""
    used, notes = regression.origin.used, []
    if dropped:
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in dropped.items())
        notes.append(f"{(~used).sum():,} of {plural(len(used), 'row')} left out ({reasons}).")
    if regression.separated:
        notes.append(
            "The data are separated: some coefficients have no finite estimate, and no test."
        )
    if (n_clusters := regression.origin.n_clusters) is not None:
        notes.append(cluster_note(n_clusters))
    return notes + regression.rows.weight_notes()


def coefficient_table(model: FittedModel) -> Table:
    estimate = model.estimate
    table = pd.DataFrame({"Coef": estimate.values}, model.names)
    normal = np.isinf(estimate.df) and not model.family.has_dispersion
    statistic, tail = ("Wald Z", "Pr(>|Z|)") if normal else ("t", "Pr(>|t|)")
    if estimate.has_covariance:
        table["S.E."] = estimate.standard_errors
        table[statistic] = (table["Coef"] / table["S.E."]).mask(estimate.unbounded)
        table[tail] = estimate.p_values(table[statistic].to_numpy())
    # Four decimals would show a coefficient in tiny units as 0.0000 with a standard error of 0.0000.
    tiny = table.get("S.E.", table["Coef"].abs()).between(0, 5e-5, inclusive="neither")
    for column in table.columns[:2]:
        spelt = zip(table[column], tiny, strict=True)
        table[column] = [f"{value:.3e}" if small else fixed(4)(value) for value, small in spelt]
    return Table.of(table, {statistic: fixed(2), tail: p_value})


def _wald_panel(model: FittedModel) -> Panel:
    slopes, estimate = range(model.n_intercepts, len(model.names)), model.estimate
    (wald,), (p,) = estimate.wald_tests([slopes]) if estimate.has_covariance else [[np.nan]] * 2
    return [("Wald chi2", fixed(2)(wald)), ("d.f.", count(len(slopes))), ("Pr(> Wald)", p_value(p))]
