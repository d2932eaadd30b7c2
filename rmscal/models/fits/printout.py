"""A fit, laid out as rms prints it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rmscal.data.rows import SAMPLING_WEIGHTS
from rmscal.display.numbers import count, fixed, p_value, plural, significant
from rmscal.display.printout import Heading, Note, Panels, Part, Table, Verbatim
from rmscal.measures.uncertainty import chi_square_p
from rmscal.models.fits.estimates import Estimates
from rmscal.numerics.ranks import quantiles
from rmscal.regression.clusters import cluster_note, wald_p
from rmscal.regression.regression import Regression

_Panel = list[tuple[str, str]]

_INDEXES = "Discrimination\nIndexes"
_three = fixed(3)
_ACROSS, _MOST_INTERCEPTS = 12, 9


def fit_printout(
    formula: str,
    estimates: Estimates,
    stats: pd.Series,
    penalty: Mapping[str, float],
    regression: Regression | None,
    notes: Sequence[str],
) -> list[Part]:
    outcome = estimates.outcome
    parts: list[Part] = [
        Heading(f"{'Logistic' if outcome.levels else 'Linear'} Regression Model"),
        Verbatim(f"{'lrm' if outcome.levels else 'ols'}({formula})"),
    ]
    if len(outcome.levels) == 2:
        parts.append(Note(f"The event is {outcome.label}."))
    parts += map(Note, notes)
    if penalty:
        parts += [
            Heading("Penalty factors"),
            Table([*penalty], [[*map(significant, penalty.values())]], 0),
        ]
    counts = []
    if regression and outcome.levels:
        totals = np.bincount(regression.rows.y.astype(int), regression.rows.count)
        counts = [(f" {level}", count(n)) for level, n in zip(outcome.levels, totals, strict=True)]
    if outcome.is_ordinal and 0 < len(counts) <= 50:
        lines = (zip(*counts[i : i + _ACROSS], strict=True) for i in range(0, len(counts), _ACROSS))
        parts.append(Heading("Frequencies of Responses"))
        parts += [Table(levels, [sizes], 0) for levels, sizes in lines]
    if len(stats):
        robust = is_robust(estimates, notes)
        test = _wald_test(estimates) if robust else _ratio_test(stats, regression)
        if outcome.levels:
            parts.append(_logistic_panels(stats, [] if outcome.is_ordinal else counts, test))
        else:
            parts += _linear_panels(stats, estimates, regression, test)
    table, k = coefficient_table(estimates), estimates.n_intercepts
    if k > _MOST_INTERCEPTS:
        return [
            *parts,
            Table(table.header, table.rows[k:]),
            Note(f"The {k} intercepts are in .params."),
        ]
    return [*parts, table]


def is_robust(estimates: Estimates, notes: Sequence[str]) -> bool:
    """Whether the covariance is a sandwich. Of its weights, a loaded model has only the note."""
    return estimates.n_clusters is not None or SAMPLING_WEIGHTS in notes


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


def coefficient_table(estimates: Estimates) -> Table:
    table = pd.DataFrame({"Coef": estimates.coefficients}, estimates.names)
    normal = estimates.outcome.levels and estimates.n_clusters is None
    statistic, tail = ("Wald Z", "Pr(>|Z|)") if normal else ("t", "Pr(>|t|)")
    if estimates.centred_covariance is not None:
        table["S.E."] = estimates.standard_errors
        table[statistic] = (table["Coef"] / table["S.E."]).mask(estimates.unbounded)
        table[tail] = estimates.p_values(table[statistic].to_numpy())
    # Four decimals would show a coefficient in tiny units as 0.0000 with a standard error of 0.0000.
    tiny = table.get("S.E.", table["Coef"].abs()).between(0, 5e-5, inclusive="neither")
    for column in table.columns[:2]:
        spelt = zip(table[column], tiny, strict=True)
        table[column] = [f"{value:.3e}" if small else fixed(4)(value) for value, small in spelt]
    return Table.of(table, {statistic: fixed(2), tail: p_value})


def _ratio_test(stats: pd.Series, regression: Regression | None) -> dict[str, _Panel]:
    chi_square, df = stats["Model L.R."], stats["d.f."]
    test = [("LR chi2", fixed(2)(chi_square)), ("d.f.", count(df))]
    test.append(("Pr(> chi2)", p_value(chi_square_p(chi_square, df))))
    if regression and regression.penalty is not None and not regression.is_linear:
        test.append(("Penalty", fixed(2)(float(regression.penalty_of(regression.parameters)))))
    return {"Model Likelihood\nRatio Test": test}


def _wald_test(estimates: Estimates) -> dict[str, _Panel]:
    df = len(estimates.design.columns)
    testable = estimates.centred_covariance is not None and df < (estimates.n_clusters or np.inf)
    wald = estimates.wald(list(range(df))) if testable else np.nan
    p = float(wald_p(wald, df, estimates.n_clusters))
    test = [("Wald chi2", fixed(2)(wald)), ("d.f.", count(df)), ("Pr(> Wald)", p_value(p))]
    return {"Model Wald\nTest": test}


def _logistic_panels(stats: pd.Series, counts: _Panel, test: dict[str, _Panel]) -> Panels:
    adjusted = [(str(name), _three(value)) for name, value in stats.items() if "," in str(name)]
    ranks = {"C": "C", "Dxy": "Dxy", "gamma": "Gamma", "tau-a": "Tau-a"}
    return Panels(
        {
            "": [
                ("Obs", count(stats["Obs"])),
                *counts,
                ("max |deriv|", f"{stats['Max Deriv']:.0e}"),
            ],
            **test,
            _INDEXES: [("R2", _three(stats["R2"])), *adjusted, ("Brier", _three(stats["Brier"]))],
            "Rank Discrim.\nIndexes": [
                (shown, _three(stats[name])) for shown, name in ranks.items()
            ],
        }
    )


def _linear_panels(
    stats: pd.Series, estimates: Estimates, regression: Regression | None, test: dict[str, _Panel]
) -> list[Part]:
    n = stats["n"]
    adjusted = 1 - (1 - stats["R2"]) * (n - 1) / estimates.residual_df
    size = [("Obs", count(n)), ("sigma", fixed(4)(stats["Sigma"]))]
    indexes = [("R2", stats["R2"]), ("R2 adj", adjusted), ("g", stats["g"])]
    panels = Panels(
        {
            "": [*size, ("d.f.", count(estimates.residual_df))],
            **test,
            _INDEXES: [(name, _three(value)) for name, value in indexes],
        }
    )
    if regression is None:
        return [panels]
    residuals = regression.rows.y - regression.predict(regression.parameters[None])[0]
    order = np.argsort(residuals)
    five = quantiles(residuals[order], regression.rows.count[order], np.linspace(0, 1, 5))
    smallest = max(np.abs(five).min(), np.abs(five).max() * 1e-4, 1e-12)
    spell = fixed(max(3 - int(np.floor(np.log10(smallest))), 0))
    summary = Table(["Min", "1Q", "Median", "3Q", "Max"], [[*map(spell, five)]], 0)
    return [panels, Heading("Residuals"), summary]
