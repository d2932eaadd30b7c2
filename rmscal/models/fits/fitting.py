"""`lrm` and `ols`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rmscal.data.frames import Frame, named_column
from rmscal.data.rows import Origin
from rmscal.errors import listening
from rmscal.formula import model_frame
from rmscal.formula.model_frame import ModelFrame
from rmscal.formula.ordinal_checks import check_ordinal
from rmscal.formula.surv_call import refuse_surv
from rmscal.models.fits.fit import Fit, FittedData, summarise
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.outcomes.coding import code_levels, with_levels
from rmscal.regression.families.choice import usual_family
from rmscal.regression.families.family import Family
from rmscal.regression.penalty import penalty_factors, penalty_matrix
from rmscal.regression.records import Records
from rmscal.regression.regression import Regression


def lrm(
    formula: str,
    data: Any,
    *,
    event: object = None,
    weights: Any = None,
    freq_weights: Any = None,
    penalty: float | Mapping[str, float] = 0,
    cluster: Any = None,
) -> Fit:
    """Fit a logistic model: binary, or proportional odds if the outcome has more levels.

    The model is `P(Y >= level j) = 1 / (1 + exp(-(a_j + X b)))`, with an intercept `a_j` for each
    level but the first. It is fitted by maximum likelihood, with `b' P b / 2` taken off the log
    likelihood if there is a penalty.

    Args:
        formula: An R formula, such as `"dead ~ rcs(age, 4) * sex"`.
        data: A pandas or Polars frame. Incomplete rows are left out and counted.
        event: Of an outcome with two levels, the one to model. By default it is the last, as in R.
        weights: Sampling weights, as a column's name or values. Their scale changes nothing, and
            standard errors are sandwich estimates.
        freq_weights: How many subjects each row stands for, as a column's name or values. Every
            result is that of the rows repeated so.
        penalty: One number, or a dict with one for each of "simple", "nonlinear", "interaction"
            and "nonlinear_interaction" terms. A kind left out takes that of the kind before it.
            `pentrace` chooses one.
        cluster: What rows share, such as a patient or a hospital, as a column's name or values.
            Standard errors, limits and tests are then cluster-robust, and resamples keep clusters
            whole. `.` in the formula leaves the column out.

    Returns:
        The fit. It prints as in rms, and `validate` and `calibrate` take it.

    Raises:
        RmscalError: If the outcome is constant, the columns are collinear, or the fit does not
            converge.

    Warns:
        RmscalWarning: If the data are separated, so that some coefficients have no finite estimate.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.lrm("nodes > 0 ~ age + size + grade", rc.datasets.rotterdam())
        >>> fit.params.round(3).to_dict()
        {'Intercept': -1.09, 'age': 0.006, 'size=20-50': 0.986, 'size=>50': 2.357, 'grade': 0.074}
        >>> print(f"{fit.stats['C']:.3f}")
        0.680

        0.680

    References:
        Harrell FE (2015). Regression Modeling Strategies, 2nd edition. Springer.

        Walker SH, Duncan DB (1967). Estimation of the probability of an event as a function of
        several independent variables. Biometrika 54, 167-179.

        McCullagh P (1980). Regression models for ordinal data. JRSS B 42, 109-142.
    """
    return fit_formula(
        formula, data, weights, freq_weights, penalty, cluster, partial(_levels, event=event)
    )


def ols(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    freq_weights: Any = None,
    penalty: float | Mapping[str, float] = 0,
    cluster: Any = None,
) -> Fit:
    """Fit a linear model by least squares.

    The model is `E(Y) = a + X b`. It minimises the residual sum of squares, plus `b' P b` if there
    is a penalty.

    Args:
        formula: An R formula, such as `"log(pressure) ~ rcs(age, 4) * sex"`.
        data: A pandas or Polars frame. Incomplete rows are left out and counted.
        weights: Sampling weights, as a column's name or values. Their scale changes nothing, and
            standard errors are sandwich estimates.
        freq_weights: How many subjects each row stands for, as a column's name or values. Every
            result is that of the rows repeated so.
        penalty: One number, or a dict with one for each of "simple", "nonlinear", "interaction"
            and "nonlinear_interaction" terms. A kind left out takes that of the kind before it.
            `pentrace` chooses one.
        cluster: What rows share, such as a patient or a hospital, as a column's name or values.
            Standard errors, limits and tests are then cluster-robust, and resamples keep clusters
            whole. `.` in the formula leaves the column out.

    Returns:
        The fit. It prints as in rms, and `validate` and `calibrate` take it.

    Raises:
        RmscalError: If the outcome is constant or not numbers, or the columns are collinear.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.ols("log(kappa + 1) ~ age + sex", rc.datasets.flchain())
        >>> fit.params.round(4).to_dict()
        {'Intercept': 0.2362, 'age': 0.009, 'sex=M': 0.0696}

    References:
        Harrell FE (2015). Regression Modeling Strategies, 2nd edition. Springer.
    """
    return fit_formula(formula, data, weights, freq_weights, penalty, cluster, _numbers)


def _levels(rows: ModelFrame, _: Origin, event: object) -> tuple[Family, Floats]:
    refuse_surv(rows.response_written, "lrm")
    outcome, y = code_levels(rows.response_name, rows.response, event)
    if len(outcome.levels) > 2:
        counts = np.bincount(y.astype(int), rows.frequencies).astype(float)
        check_ordinal(outcome.levels, counts, rows.response_written, rows.response.kind)
    return usual_family(outcome), y


def _numbers(rows: ModelFrame, _: Origin) -> tuple[Family, Floats]:
    refuse_surv(rows.response_written, "ols")
    outcome = with_levels(rows.response_name, ())
    return usual_family(outcome), outcome.code(rows.response)


def fit_formula(
    formula: str,
    data: Any,
    weights: Any,
    freq_weights: Any,
    penalty: Any,
    cluster: Any,
    read_outcome: Callable[[ModelFrame, Origin], tuple[Family, Floats]],
    kind: type[Regression] = Regression,
) -> Fit:
    """What every fitter does. `read_outcome` chooses the family, and codes the outcome for it."""
    frame = Frame(data, frozen=True)
    with listening() as warnings:
        if isinstance(cluster, str):
            formula = model_frame.dot_without(formula, frame.spelling(cluster))
        rows = model_frame.build(formula, frame, weights, freq_weights)
        origin = Origin(frame.index, rows.used, frame)
        if cluster is not None:
            origin = origin.with_cluster(cluster)
        fit = _solve(kind, origin, rows, *read_outcome(rows, origin), penalty)
    assert fit.data is not None
    given = {"weights": weights, "freq_weights": freq_weights}
    named = {option: named_column(values) for option, values in given.items() if values is not None}
    return replace(fit, data=replace(fit.data, warnings=tuple(warnings), weight_columns=named))


def _solve(
    kind: type[Regression],
    origin: Origin,
    rows: ModelFrame,
    family: Family,
    y: Floats,
    penalty: Any,
) -> Fit:
    factors, design = penalty_factors(penalty), rows.design
    terms = design.term_names
    family.check_strata(design)
    with single_threaded_blas(), np.errstate(all="ignore"):
        regression = kind.pose(
            Records(rows.x, y, rows.offset, rows.weights, rows.frequencies),
            family,
            origin,
            design.column_names,
            [terms[column.term] for column in design.columns],
            [each.name for each in design.predictors if each.expression.kind == "name"],
        )
        regression = regression.with_penalty(penalty_matrix(design, regression, factors)).solve()
        if not regression.separated:
            regression = family.refine(regression)
        regression.warn_if_separated()
    return Fit(
        *summarise(regression, design),
        rows.formula,
        rows.response_expression,
        factors if regression.penalty is not None else {},
        FittedData(regression, rows.columns, rows.repeats, rows.dropped),
    )
