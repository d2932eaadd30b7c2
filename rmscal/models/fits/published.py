"""`from_coefficients`: a model as a paper prints it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.vectors import label
from rmscal.errors import RmscalError, brief, choice, listing, number, suggestion
from rmscal.formula import model_frame
from rmscal.formula.surv_call import part_name, refuse_surv, surv_parts
from rmscal.inference.estimate import Basis, Estimate
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.models.survival.published import published_cox
from rmscal.outcomes.coding import with_levels
from rmscal.regression.families.choice import usual_family
from rmscal.regression.families.family import Family


def from_coefficients(
    formula: str,
    coefficients: Any,
    *,
    levels: Mapping[str, Sequence[Any]] | None = None,
    family: str | None = None,
    sigma: float | None = None,
    covariance: Any = None,
    baseline_survival: Any = None,
    center: float | None = None,
) -> Fit:
    """A model from published coefficients, ready to predict, assess, update and save.

    Args:
        formula: With every knot written out, as in `rcs(age, c(40, 60, 75))`.
        coefficients: By rms's names, or a list in rms's order with the intercept first.
        levels: Each factor's levels, the reference first. The outcome's, if it is not 0/1, go here
            too, with the event last. More than two make a proportional odds model.
        family: "logistic", "linear" or "cox". By default "cox" if the outcome is `Surv(...)`, and
            otherwise "logistic".
        sigma: A linear model's residual standard deviation, if known.
        covariance: Of the coefficients, in rms's order or labelled with its names, if known.
        baseline_survival: A Cox model's S0 at each published time, such as `{5: 0.82}`. The risk is
            1 - S0 ** exp(x b - center). With `strat()`, a dict of these, by labels like "sex=male".
        center: The value of x b at which S0 holds, such as its mean. By default 0.

    Returns:
        A fit without data or statistics. It has limits and tests only if `covariance` is given.

    Raises:
        RmscalError: If the coefficients are not those of the formula. The message lists them.

    Examples:
        >>> import rmscal as rc
        >>> model = rc.from_coefficients(
        ...     "dead ~ age + sex",
        ...     {"Intercept": -5, "age": 0.05, "sex=male": 0.5},
        ...     levels={"sex": ["female", "male"]},
        ... )
        >>> model.predict({"age": 90, "sex": "male"}).tolist()
        [0.5]
    """
    labels = _labels(levels)
    source, response, design = model_frame.declare(formula, labels)
    usual = "cox" if surv_parts(response) else "logistic"
    family = choice("family", usual if family is None else family, ("logistic", "linear", "cox"))
    linear, name = family == "linear", part_name(surv_parts(response).get("status", response))
    for unknown in labels.keys() - {*design.variables, name}:
        raise RmscalError(
            f"levels names {unknown!r}, which the formula lacks. {suggestion(unknown, design.variables)}"
        )
    if sigma is not None and not linear:
        raise RmscalError('sigma= is for family="linear".')
    kind: Family
    if family == "cox":
        kind = published_cox(response, design, labels, baseline_survival, center)
    elif baseline_survival is not None or center is not None:
        raise RmscalError("baseline_survival= and center= are for a Cox model, of Surv(...).")
    else:
        refuse_surv(response, f"a {family} model")
        kind = usual_family(with_levels(name, () if linear else labels.get(name, ("0", "1"))))
    kind.check_strata(design)
    names = [*kind.intercept_names, *design.column_names]
    values = _in_order(coefficients, names)
    if (np.diff(values[: len(kind.intercept_names)]) >= 0).any():
        raise RmscalError("An ordinal model's intercepts must fall: each is for P(Y >= level).")
    matrix = None if covariance is None else _covariance(covariance, names)
    basis = Basis(np.zeros(len(design.columns)))
    estimate = Estimate(values, matrix, scale=kind.effect_scale, basis=basis)
    if sigma is not None:
        kind = replace(kind, sigma=number("sigma", sigma, 0))
    holder: Any = CoxFit if family == "cox" else Fit
    return holder(kind, design, estimate, pd.Series(dtype=float), source, response)


def _labels(levels: Any) -> dict[str, tuple[str, ...]]:
    if levels is not None and not isinstance(levels, Mapping):
        raise RmscalError(
            f'levels must be a dict such as {{"sex": ["f", "m"]}}, not {brief(levels)}.'
        )
    labels = {}
    for name, given in (levels or {}).items():
        labels[name] = (
            tuple(map(label, given)) if pd.api.types.is_list_like(given, allow_sets=False) else ()
        )
        if len(set(labels[name])) < max(len(labels[name]), 2):
            raise RmscalError(
                f"levels of {name!r} must list two or more distinct values, not {brief(given)}."
            )
    return labels


def _in_order(coefficients: Any, names: list[str]) -> np.ndarray:
    wanted = f"The model's coefficients are {listing(names, 40)}"
    if isinstance(coefficients, Mapping | pd.Series):
        for unknown in [name for name in coefficients.keys() if name not in names]:  # noqa: SIM118
            hint = " A factor needs its levels in levels=." if "=" in str(unknown) else ""
            raise RmscalError(f"There is no coefficient {unknown!r}. {wanted}.{hint}")
        if absent := [name for name in names if name not in coefficients]:
            raise RmscalError(f"coefficients lacks {listing(absent)}.")
        coefficients = [coefficients[name] for name in names]
    if not pd.api.types.is_list_like(coefficients, allow_sets=False) or len(coefficients) != len(
        names
    ):
        raise RmscalError(f"{wanted}: {len(names)} numbers, not {brief(coefficients)}.")
    return np.array([number(name, value) for name, value in zip(names, coefficients, strict=True)])


def _covariance(covariance: Any, names: list[str]) -> np.ndarray:
    if isinstance(covariance, pd.DataFrame) and not isinstance(covariance.columns, pd.RangeIndex):
        if not {*covariance.index} == {*covariance.columns} == {*names}:
            raise RmscalError(f"covariance must have the labels {listing(names, 40)}, or none.")
        covariance = covariance.loc[names, names]
    matrix = np.asarray(covariance)
    square = matrix.shape == (len(names),) * 2 and matrix.dtype.kind in "iuf"
    if not square or not np.allclose(matrix, matrix.T) or not _positive(matrix):
        raise RmscalError(
            f"covariance must be a symmetric {len(names)} by {len(names)} positive definite matrix."
        )
    return matrix.astype(float)


def _positive(matrix: np.ndarray) -> bool:
    """Allowing for a printed matrix's rounding."""
    if not (np.diag(matrix) > 0).all():
        return False
    spread = np.sqrt(np.diag(matrix))
    return bool(np.linalg.eigvalsh(matrix / np.outer(spread, spread))[0] > -1e-6)
