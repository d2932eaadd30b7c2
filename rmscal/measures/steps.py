"""Calibration curves made of steps: bins, and isotonic regression."""

from __future__ import annotations

import numpy as np
from scipy.optimize import isotonic_regression

from rmscal.measures.sample import Sample
from rmscal.measures.uncertainty import score_interval
from rmscal.numerics.arrays import Floats
from rmscal.numerics.lowess import lowess
from rmscal.numerics.ranks import quantiles, tie_starts

_SIMULATIONS = 1000
_SIMULATED_CELLS = 500


def binned(sample: Sample, count: int, equal_width: bool, z: float) -> dict[str, Floats]:
    """The bins that hold a subject. Each includes its upper edge, as in scikit-learn."""
    x, weight = sample.predicted[0], sample.weight[0]
    edges = np.linspace(0, 1, count + 1)
    if not equal_width:
        edges = (
            np.percentile(x, edges * 100) if (weight == 1).all() else quantiles(x, weight, edges)
        )
        edges[[0, -1]] = x[[0, -1]]
    starts = np.append(0, x.searchsorted(edges[1:-1], "right"))
    sizes = np.diff(starts, append=len(x))
    filled = sizes > 0
    total, events, squares, event_squares, predicted, cases = (
        np.add.reduceat(values, starts[filled])
        for values in (
            weight,
            weight * sample.observed[0],
            weight**2,
            weight**2 * sample.observed[0],
            weight * x,
            sample.observed[0],
        )
    )
    observed, per_unit = events / total, squares / total**2  # 1/n, or 1 over Kish's effective n
    variance = (event_squares * (1 - 2 * observed) + squares * observed**2) / total**2
    lower, upper = score_interval(observed, variance, per_unit, z)
    return {
        "predicted": predicted / total,
        "observed": observed,
        "lower": lower,
        "upper": upper,
        "left": edges[:-1][filled],
        "right": edges[1:][filled],
        "count": sizes[filled],
        "events": cases.astype(np.int64),
    }


def isotonic(x: Floats, y: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The corners of the best rising curve through y at rising x; between them it is linear."""
    starts = tie_starts(x)
    total = np.add.reduceat(weight, starts)
    fit = isotonic_regression(np.add.reduceat(weight * y, starts) / total, weights=total)
    corners = np.unique(np.append(fit.blocks[:-1], fit.blocks[1:] - 1))
    return x[starts[corners]], fit.x[corners]


def isotonic_errors(sample: Sample, grid: Floats, level: float) -> tuple[Floats, Floats]:
    """Low and high quantiles of the isotonic curve's error, simulated from a smooth rising truth.

    The plain bootstrap is inconsistent here (Sen, Banerjee and Woodroofe 2010). The simulation has
    a seed of its own, so the band is the same on every call.
    """
    x, weight = sample.predicted[0], sample.weight[0]
    starts = tie_starts(x)
    if len(starts) > _SIMULATED_CELLS:
        starts = np.unique(x.searchsorted(x[:: len(x) // _SIMULATED_CELLS]))
    total = np.add.reduceat(weight, starts)
    places = np.clip(np.add.reduceat(weight * x, starts) / total, x[0], x[-1])
    sizes = np.maximum(np.rint(total**2 / np.add.reduceat(weight**2, starts)), 1).astype(int)
    smooth = lowess(sample.predicted, sample.observed, sample.weight, places)[0]
    floor = 1 / (len(x) + 2)
    truth = np.clip(isotonic_regression(smooth, weights=total).x, floor, 1 - floor)
    rates = np.random.default_rng(0).binomial(sizes, truth, (_SIMULATIONS, len(sizes))) / sizes
    errors = np.array([isotonic_regression(rate, weights=total).x for rate in rates]) - truth
    low, high = np.quantile(errors, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return np.interp(grid, places, np.minimum(low, 0)), np.interp(grid, places, np.maximum(high, 0))
