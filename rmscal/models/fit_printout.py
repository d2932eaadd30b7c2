"""A fit, laid out as rms prints it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from rmscal.display.numbers import count, fixed, p_value, plural, significant
from rmscal.display.printout import Heading, Note, Panels, Part, Table, Verbatim
from rmscal.measures.uncertainty import chi_square_p
from rmscal.models.base import SAMPLING_WEIGHTS
from rmscal.models.estimates import Estimates
from rmscal.models.regression import Regression
from rmscal.numerics.ranks import quantiles

_RATIO_TEST, _INDEXES = "Model Likelihood\nRatio Test", "Discrimination\nIndexes"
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
        parts.append(Note(f"The event is {outcome.event()}."))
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
    weighted = SAMPLING_WEIGHTS in notes  # all that a loaded model knows of them
    if len(stats) and outcome.levels:
        parts.append(
            _logistic_panels(stats, [] if outcome.is_ordinal else counts, regression, weighted)
        )
    elif len(stats):
        parts += _linear_panels(stats, estimates, regression, weighted)
    table, k = coefficient_table(estimates), estimates.n_intercepts
    if k > _MOST_INTERCEPTS:
        return [
            *parts,
            Table(table.header, table.rows[k:]),
            Note(f"The {k} intercepts are in .params."),
        ]
    return [*parts, table]


def data_notes(regression: Regression, dropped: Mapping[str, int]) -> list[str]:
    """What a reader must know about the rows behind the figures."""
    used, notes = regression.origin.used, []
    if dropped:
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in dropped.items())
        notes.append(f"{(~used).sum():,} of {plural(len(used), 'row')} left out ({reasons}).")
    if regression.separated:
        notes.append("The data are separated: some coefficients have no finite estimate.")
    return notes + regression.rows.weight_notes()


def coefficient_table(estimates: Estimates) -> Table:
    table = pd.DataFrame({"Coef": estimates.coefficients}, estimates.names)
    statistic, tail = ("Wald Z", "Pr(>|Z|)") if estimates.outcome.levels else ("t", "Pr(>|t|)")
    if estimates.centred_covariance is not None:
        table["S.E."] = estimates.standard_errors
        table[statistic] = table["Coef"] / table["S.E."]
        table[tail] = estimates.p_values(table[statistic].to_numpy())
    # Four decimals would show a coefficient in tiny units as 0.0000 with a standard error of 0.0000.
    tiny = table.get("S.E.", table["Coef"].abs()).between(0, 5e-5, inclusive="neither")
    for column in table.columns[:2]:
        spelt = zip(table[column], tiny, strict=True)
        table[column] = [f"{value:.3e}" if small else fixed(4)(value) for value, small in spelt]
    return Table.of(table, {statistic: fixed(2), tail: p_value})


def _logistic_panels(
    stats: pd.Series, counts: list[tuple[str, str]], regression: Regression | None, weighted: bool
) -> Panels:
    test = [("LR chi2", fixed(2)(stats["Model L.R."])), ("d.f.", count(stats["d.f."]))]
    test.append(("Pr(> Wald)" if weighted else "Pr(> chi2)", p_value(stats["P"])))
    if regression and regression.penalty is not None:
        test.append(("Penalty", fixed(2)(float(regression.penalty_of(regression.parameters)))))
    adjusted = [(str(name), _three(value)) for name, value in stats.items() if "," in str(name)]
    ranks = {"C": "C", "Dxy": "Dxy", "gamma": "Gamma", "tau-a": "Tau-a"}
    return Panels(
        {
            "": [
                ("Obs", count(stats["Obs"])),
                *counts,
                ("max |deriv|", f"{stats['Max Deriv']:.0e}"),
            ],
            _RATIO_TEST: test,
            _INDEXES: [("R2", _three(stats["R2"])), *adjusted, ("Brier", _three(stats["Brier"]))],
            "Rank Discrim.\nIndexes": [
                (shown, _three(stats[name])) for shown, name in ranks.items()
            ],
        }
    )


def _linear_panels(
    stats: pd.Series, estimates: Estimates, regression: Regression | None, weighted: bool
) -> list[Part]:
    n, df = stats["n"], stats["d.f."]
    adjusted = 1 - (1 - stats["R2"]) * (n - 1) / estimates.residual_df
    test = [("LR chi2", fixed(2)(stats["Model L.R."])), ("d.f.", count(df))]
    if weighted:
        wald = estimates.wald(list(range(len(estimates.design.columns))))
        test.append(("Pr(> Wald)", p_value(chi_square_p(wald, df))))
    else:
        test.append(("Pr(> chi2)", p_value(chi_square_p(stats["Model L.R."], df))))
    size = [("Obs", count(n)), ("sigma", fixed(4)(stats["Sigma"]))]
    indexes = [("R2", stats["R2"]), ("R2 adj", adjusted), ("g", stats["g"])]
    panels = Panels(
        {
            "": [*size, ("d.f.", count(estimates.residual_df))],
            _RATIO_TEST: test,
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
