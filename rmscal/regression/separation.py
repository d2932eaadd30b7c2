"""Which estimates of a separated fit have no finite value."""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats

UNBOUNDED = "NA marks what has no finite estimate, because the data are separated."
_ADRIFT = 20.0  # logits per standard error; where R's path stops, separation leaves 80 or more


def drift_directions(inverse_information: Floats, x: Floats) -> Floats:
    """The directions, each one standard error long, in which the parameters grow without limit.

    `x` holds the slopes' columns.
    """
    if not np.isfinite(inverse_information).all():
        return np.empty((0, len(inverse_information)))
    variances, axes = np.linalg.eigh(inverse_information)
    root = axes * np.sqrt(np.maximum(variances, 0))
    moves = (x - x.mean(axis=0)) @ root[len(root) - x.shape[1] :]
    turn = np.linalg.eigh(moves.T @ moves)[1]
    return np.asarray((root @ turn).T[np.ptp(moves @ turn, axis=0) > _ADRIFT])
