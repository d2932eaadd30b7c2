"""The statistics that rms prints with a model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rmscal.display.numbers import significant
from rmscal.measures.discrimination import Concordance, mean_difference
from rmscal.measures.scores import (
    median_level,
    nagelkerke,
    null_deviance,
    squared_error,
    variance_explained,
)
from rmscal.models.fits.estimates import wald_statistic
from rmscal.regression.clusters import wald_p
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.regression import Regression
from rmscal.resampling.model import apparent_sample


def likelihood_ratio(regression: Regression) -> tuple[float, float]:
    """The chi-square against the model without predictors, free of any penalty, and its d.f."""
    deviance = regression.at_solution.deviance[0]
    unpenalised = deviance - regression.penalty_of(regression.parameters)
    null, df = _null_deviance(regression), regression.effective_df()
    if not regression.is_linear:
        return float(null - unpenalised), float(df.sum() - regression.n_intercepts)
    # rms estimates the variance with the penalty in it, and scales the d.f. to match.
    n, share = regression.rows.n_subjects, unpenalised / deviance if deviance else 1.0
    return float(n * (np.log(null / deviance) + 1 - share)), float(df.sum() / share - 1)


def logistic_statistics(regression: Regression) -> pd.Series:
    levels = regression.likelihood().level_weights()
    model = RegressionModel(regression, int(median_level(levels)[0]))
    sample = apparent_sample(model, model.apparent())
    ranks, g = Concordance.of(sample), mean_difference(sample, sample.ranking.logit)[0]
    chi_square, df = likelihood_ratio(regression)
    n, k = regression.rows.n_subjects, regression.n_intercepts
    width = len(regression.names) - k
    tested = chi_square
    if regression.is_robust:  # the likelihood ratio is then no chi-square
        tested = wald_statistic(regression.parameters[k:], regression.covariance[k:, k:])
        tested = np.nan if regression.unbounded.any() else tested
    penalised = chi_square - float(regression.penalty_of(regression.parameters))
    gradient = regression.at_solution.gradient[0] @ regression.scaling.from_own
    names = ["Obs", "Max Deriv", "Model L.R.", "d.f.", "P", "C", "Dxy", "Gamma", "Tau-a", "R2"]
    values = [
        n,
        np.abs(gradient).max(),
        chi_square,
        df,
        wald_p(tested, width if regression.is_robust else df, regression.origin.n_clusters),
    ]
    values += [ranks.c[0], ranks.dxy[0], ranks.gamma[0], ranks.tau_a[0]]
    values += [nagelkerke(np.array(penalised), np.array(_null_deviance(regression)), np.array(n))]
    for size in (n, n * (1 - ((levels / levels.sum()) ** 3).sum())):  # actual, then effective
        shown = significant(round(float(size), 1), 12)
        names += [f"R2({shown})", f"R2({width},{shown})"]
        values += [-np.expm1(-penalised / size), -np.expm1(-max(penalised - width, 0) / size)]
    names += ["Brier", "g", "gr", "gp"]
    values += [squared_error(sample)[0], g, np.exp(g), mean_difference(sample, sample.predicted)[0]]
    return pd.Series(np.array(values, float), names)


def linear_statistics(regression: Regression) -> pd.Series:
    model = RegressionModel(regression)
    sample = apparent_sample(model, model.apparent())
    chi_square, df = likelihood_ratio(regression)
    variance = regression.dispersion(regression.likelihood(), regression.at_solution.deviance)[0]
    return pd.Series(
        {
            "n": regression.rows.n_subjects,
            "Model L.R.": chi_square,
            "d.f.": df,
            "R2": variance_explained(sample)[0],
            "g": mean_difference(sample, sample.predicted)[0],
            "Sigma": np.sqrt(variance) * regression.scaling.y_spread,
        }
    )


def statistics(regression: Regression) -> pd.Series:
    return (linear_statistics if regression.is_linear else logistic_statistics)(regression)


def _null_deviance(regression: Regression) -> float:
    """Of the intercepts, with the offset if there is one."""
    likelihood = regression.likelihood()
    if regression.is_linear:
        y = likelihood.y[0] - (0 if regression.offset is None else regression.offset)
        weight = regression.rows.weight
        return float(weight @ (y - np.average(y, weights=weight)) ** 2)
    if regression.offset is None:
        return float(null_deviance(likelihood.level_weights())[0])
    return regression.deviance_with(
        np.arange(len(regression.names))[None] < regression.n_intercepts
    )
