"""Cluster-robust covariance."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csr_array

from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.likelihood import Likelihood

FEW_CLUSTERS = 50  # with fewer, the plain sandwich is too small
_UNSEEN = 1e-8  # as a share of the model's own variance


def cluster_covariance(
    likelihood: Likelihood,
    parameters: Floats,
    inverse_information: Floats,
    dispersion: float,
    cluster: Ints,
    drawn: Floats,
) -> Floats:
    """For a batch of one, given each row's cluster and how often each cluster was drawn.

    It is the sandwich with Stata's correction, or with few clusters the one-step jackknife (Mancl
    and DeRouen 2001). What one cluster alone determines, such as its own intercept, cannot vary
    between clusters: there the sandwich would be 0, and the model's own variance is kept.
    """
    root = inverse_information[None].copy()
    if cholesky.factorise(root, 0.0)[0] != cholesky.REGULAR:
        return np.full_like(inverse_information, np.nan)
    root = np.tril(root[0])  # takes the information to the identity
    present, count = np.flatnonzero(drawn), drawn.sum()
    membership = csr_array((likelihood.weight[0], (cluster, np.arange(len(cluster)))))
    totals = (membership @ likelihood.row_scores(parameters))[present]
    scores = totals @ root / drawn[present, None]
    if len(drawn) < FEW_CLUSTERS:
        unseen = np.zeros_like(root)
        for score, number in zip(scores, present, strict=True):
            own = likelihood.information_from(parameters, np.flatnonzero(cluster == number))
            leverage, directions = np.linalg.eigh(root.T @ own @ root / drawn[number])
            seen = leverage < 1 - _UNSEEN
            score[:] = directions[:, seen] @ (score @ directions[:, seen] / (1 - leverage[seen]))
            unseen += directions[:, ~seen] @ directions[:, ~seen].T
        meat = (count - 1) / count * (scores.T * drawn[present]) @ scores
    else:
        n = likelihood.total_weight[0]
        correction = count / (count - 1) * (n - 1) / max(n - len(root), 1)
        meat = correction * (scores.T * drawn[present]) @ scores
        variances, directions = np.linalg.eigh(meat)
        lost = directions[:, variances < _UNSEEN * dispersion]
        unseen = lost @ lost.T
    return np.asarray(root @ (meat + dispersion * unseen) @ root.T)


def cluster_note(n_clusters: int) -> str:
    kind = "jackknife" if n_clusters < FEW_CLUSTERS else "sandwich"
    return (
        f"Standard errors are cluster-robust ({kind}), from {n_clusters:,} clusters. Limits use t "
        f"on {n_clusters - 1:,} d.f., and joint tests Hotelling's F."
    )
