"""The covariance of a batch of fits: the model's, the sandwich, or by clusters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Floats
from rmscal.numerics.likelihood import Derivatives, Likelihood
from rmscal.regression.clusters import cluster_covariance

if TYPE_CHECKING:
    from rmscal.regression.regression import Regression


def covariances(
    regression: Regression, likelihood: Likelihood, parameters: Floats, at: Derivatives
) -> Floats:
    bread, rows = invert(at.information), regression.rows
    dispersion = regression.family.dispersion(regression, likelihood.total_weight, at.deviance)
    if not regression.is_robust:
        return bread * dispersion[:, None, None]
    sampling_weight = 1 if rows.sampling_weight is None else rows.sampling_weight
    for place, alone in enumerate(np.eye(len(bread), dtype=bool)):
        one, own = likelihood.take(alone), parameters[alone]
        if (cluster := regression.cluster_of_row) is not None:
            drawn = np.bincount(cluster, one.weight[0]) / np.bincount(cluster, rows.weight)
            bread[place] = cluster_covariance(
                one, own, bread[place], dispersion[place], cluster, drawn
            )
        else:
            scores = one.row_scores(own) * np.sqrt(one.weight[0] * sampling_weight)[:, None]
            bread[place] = bread[place] @ (scores.T @ scores) @ bread[place]
    return bread


def invert(information: Floats) -> Floats:
    """Invert a stack of matrices whose diagonals may differ by many orders of magnitude."""
    with np.errstate(all="ignore"):
        scale = 1 / np.sqrt(np.einsum("bii->bi", information))
        outer = scale[:, :, None] * scale[:, None, :]
        unit = information * outer
        regular = cholesky.factorise(unit.copy(), 0.0) == cholesky.REGULAR
        unit[~regular] = np.nan
        return np.asarray(np.linalg.inv(unit) * outer)
