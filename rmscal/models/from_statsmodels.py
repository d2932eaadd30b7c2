"""Take a statsmodels result for what it is, or refuse it by name."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame, check_row_count, to_weights
from rmscal.data.rows import Origin
from rmscal.errors import RmscalError
from rmscal.formula.design import check_cells
from rmscal.numerics.arrays import Bools, Floats
from rmscal.outcomes.coding import with_levels
from rmscal.regression.families.choice import usual_family
from rmscal.regression.records import Records
from rmscal.regression.regression import Regression

_SAME_DEVIANCE = 1e-3
_ACCEPTED = "rmscal takes a Logit, a binomial GLM with the logit link, or an OLS result"


def is_statsmodels(fit: Any) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(fit).__mro__)


def from_statsmodels(result: Any) -> Regression:
    """The same maximum likelihood fit, ready to be refitted."""
    if not hasattr(result, "model"):
        raise RmscalError(
            f"This {type(result).__name__} is not fitted yet: pass the result of .fit()."
        )
    model, linear = result.model, _is_linear(result)
    if model.exog is None or model.endog is None:
        raise RmscalError("This statsmodels result has had remove_data() called. Fit it again.")
    x, y = np.asarray(model.exog, float), np.asarray(model.endog, float)
    check_cells(*x.shape)
    if not (np.isfinite(x).all() and np.isfinite(y).all()):
        raise RmscalError('This statsmodels fit has missing values. Fit it with missing="drop".')
    trials = np.any(getattr(model, "n_trials", 1) != 1)
    if not linear and (trials or not np.isin(y, (0, 1)).all()):
        raise RmscalError(
            "This statsmodels fit has a fractional or grouped outcome. Give events and non-events "
            "their own 0/1 rows, with the counts as freq_weights."
        )
    is_least_squares = linear and not hasattr(model, "family")
    weights = _weights(model, "weights" if is_least_squares else "var_weights")
    frequencies = _weights(model, "freq_weights")
    used = np.all(
        [np.ones(len(y), bool), *(w > 0 for w in (weights, frequencies) if w is not None)], axis=0
    )
    offset = getattr(model, "offset", None)
    offset = None if offset is None else np.asarray(offset, float) + np.zeros(len(y))
    slopes = _without_intercept(x[used])
    records = Records(
        x[np.ix_(used, slopes)],
        *(None if v is None else v[used] for v in (y, offset, weights, frequencies)),  # type: ignore[arg-type]
    )
    name = str(model.endog_names[0] if isinstance(model.endog_names, list) else model.endog_names)
    names = np.array(model.exog_names, object)
    regression = Regression.pose(
        records,
        usual_family(with_levels(name, () if linear else ("0", "1"))),
        _origin(model, used),
        list(names[slopes]),
        list(_terms(model, names)[slopes]),
    ).solve()
    regression.warn_if_separated()
    regression = regression if regression.separated else regression.polish()
    theirs = x @ np.asarray(result.params, float) + (0 if offset is None else offset)
    _check_same_fit(regression, theirs[used])
    return _with_their_covariance(regression, result, used)


def _with_their_covariance(regression: Regression, result: Any, used: Bools) -> Regression:
    """What the result's `cov_type` says of its rows holds for resamples and step-down too."""
    kind = str(getattr(result, "cov_type", "nonrobust")).lower()
    if kind in ("nonrobust", "fixed scale", "fixed_scale", "eim", "oim"):
        return regression
    if kind in ("hc0", "hc1", "hc2", "hc3"):
        return replace(regression, sandwich=True)
    groups = np.squeeze(result.cov_kwds["groups"]) if kind == "cluster" else None
    if groups is None or groups.shape != used.shape:
        raise RmscalError(
            f"This statsmodels fit has cov_type={result.cov_type!r}, with rows that depend on each "
            "other in a way that resampling cannot keep. Give it one column of independent "
            'clusters: cov_type="cluster", cov_kwds={"groups": ...}.'
        )
    return regression.with_cluster(np.asarray(groups)[used])


def _is_linear(result: Any) -> bool:
    """Exact class names, since Probit's link and GEE are subclasses of what is accepted."""
    model, kind = result.model, type(result.model).__name__
    if any(mark in type(result).__name__ for mark in ("L1", "Regularized")):
        raise RmscalError(f"This is a regularised {kind} fit. Use penalty= in lrm or ols instead.")
    if kind == "GLM":
        family, link = type(model.family).__name__, type(model.family.link).__name__
        if (family, link.capitalize()) in (("Binomial", "Logit"), ("Gaussian", "Identity")):
            return family == "Gaussian"
        kind = f"{family} GLM with the {link} link"
    if kind not in ("Logit", "OLS", "WLS"):
        raise RmscalError(f"{_ACCEPTED}, not a {kind}. Any other model can go through procedure().")
    return kind != "Logit"


def _weights(model: Any, name: str) -> Floats | None:
    values = getattr(model, name, None)
    if values is None or np.all(values == 1):
        return None
    weights = to_weights(pd.Series(np.asarray(values)), name, whole=name == "freq_weights")
    if name == "freq_weights":
        check_row_count(weights.sum())
    return weights


def _without_intercept(x: Floats) -> Bools:
    """Which columns remain beside an intercept, be it explicit or a factor's full set of dummies."""
    redundant = np.flatnonzero((x == x[0]).all(axis=0) & (x[0] != 0))
    if not len(redundant):
        recipe = np.linalg.lstsq(x, np.ones(len(x)))[0]
        if np.abs(x @ recipe - 1).max() > 1e-9:
            raise RmscalError(
                "This statsmodels fit has no intercept. Add one with sm.add_constant."
            )
        redundant = np.flatnonzero(np.abs(recipe) * np.abs(x).max(axis=0) > 1e-6)
    return np.asarray(np.arange(x.shape[1]) != redundant[0])


def _terms(model: Any, names: np.ndarray) -> np.ndarray:
    terms = names.copy()
    spec = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    for term, columns in getattr(spec, "term_slices", {}).items():
        terms[columns] = term.name() if hasattr(term, "name") else str(term)
    return terms


def _origin(model: Any, used: Bools) -> Origin:
    labels, data = model.data.row_labels, getattr(model.data, "frame", None)
    index = pd.RangeIndex(len(used)) if labels is None else labels
    if isinstance(data, pd.DataFrame) and data.index.is_unique and index.isin(data.index).all():
        fitted = data.index.isin(index[used])
        if data.index[fitted].equals(index[used]):
            return Origin(data.index, fitted, Frame(data, frozen=True))
    return Origin(index, used)


def _check_same_fit(regression: Regression, theirs: Floats) -> None:
    ours = regression.rows.by_record(regression.predict(regression.parameters[None])[0])
    mean = regression.likelihood().mean
    # The symmetric divergence, on the scale of a deviance.
    gap = (mean(theirs) - mean(ours)) @ (theirs - ours) / regression.scaling.y_spread**2
    gap /= max(regression.dispersion, 1e-12)
    if not gap < (1.0 if regression.separated else _SAME_DEVIANCE):
        raise RmscalError(
            "This statsmodels result is not the maximum likelihood fit of its data: it is "
            "regularised, constrained or not converged, and refits could not repeat it."
        )
