"""Wald statistics and their P values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from rmscal.numerics.arrays import Floats


def wald_statistic(values: Floats, covariance: Floats) -> float:
    """The chi-square for the values' all being zero; NaN if their covariance is singular."""
    with np.errstate(all="ignore"):
        errors = np.sqrt(np.diag(covariance))
        z = values / errors
        try:
            return float(z @ np.linalg.solve(covariance / np.outer(errors, errors), z))
        except np.linalg.LinAlgError:
            return math.nan


def wald_p(statistic: Any, df: Any, n_clusters: int | None) -> Floats:
    """With G clusters, by Hotelling's F on df and G - df; NaN if they are too few for the test."""
    statistic, df = np.maximum(statistic, 0.0), np.where(np.asarray(df) > 0, df, np.nan)
    if n_clusters is None:
        return np.asarray(chdtrc(df, statistic))
    left = np.where(df < n_clusters, n_clusters - df, np.nan)
    return np.asarray(fdtrc(df, left, statistic * left / (df * (n_clusters - 1))))
