"""Calibration curves made of steps: bins, and isotonic regression."""

from __future__ import annotations

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.sparse import csr_array

from rmscal.measures.sample import Sample
from rmscal.measures.uncertainty import (
    Survey,
    cautious_score_interval,
    critical_value,
    score_interval,
)
from rmscal.numerics.arrays import Floats
from rmscal.numerics.lowess import lowess
from rmscal.numerics.ranks import quantiles, tie_starts

_LARGE_BIN = 30  # in a smaller one, the interval is so wide that its short end misleads no one
_SIMULATIONS = 1000
_SIMULATED_CELLS = 500


def binned(
    sample: Sample, survey: Survey, count: int, equal_width: bool, level: float
) -> dict[str, Floats]:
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
    z = survey.critical_value(level)
    if survey.cluster is not None:
        own = np.repeat(np.arange(len(total)), sizes[filled])
        terms = weight * (sample.observed[0] - observed[own]) / total[own]
        by_cluster = csr_array((terms, (survey.cluster, own)))
        variance = by_cluster.power(2).sum(axis=0) * survey.n_units / (survey.n_units - 1)
    lower, upper = np.where(
        per_unit < 1 / _LARGE_BIN,
        cautious_score_interval(observed, variance, per_unit, z),
        score_interval(observed, variance, per_unit, z),
    )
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


def isotonic_band(
    sample: Sample, grid: Floats, observed: Floats, level: float
) -> tuple[Floats, Floats]:
    """Limits from the isotonic curve's errors in samples simulated from a smooth rising truth.

    The plain bootstrap is inconsistent here (Sen, Banerjee and Woodroofe 2010). The errors say how
    many subjects each point is worth, and a score interval carries that to other risks. The
    simulation has a seed of its own, so the band is the same on every call.
    """
    x = _equivalent_subjects(sample)
    starts = tie_starts(x)
    if len(starts) > _SIMULATED_CELLS:
        starts = np.unique(x.searchsorted(x[:: len(x) // _SIMULATED_CELLS]))
    sizes = np.diff(starts, append=len(x))
    places = np.clip(np.add.reduceat(x, starts) / sizes, x[0], x[-1])
    smooth = lowess(sample.predicted, sample.observed, sample.weight, places)[0]
    floor = 1 / (len(x) + 2)
    truth = np.clip(isotonic_regression(smooth, weights=sizes).x, floor, 1 - floor)
    rates = np.random.default_rng(0).binomial(sizes, truth, (_SIMULATIONS, len(sizes))) / sizes
    errors = np.array([isotonic_regression(rate, weights=sizes).x for rate in rates]) - truth
    # Near the ends the errors are lopsided, so each limit also heeds its own tail.
    tails, z = (
        np.quantile(errors, [(1 + level) / 2, (1 - level) / 2], axis=0),
        critical_value(level),
    )
    variances = np.maximum((errors * errors).mean(axis=0), (tails / z) ** 2)
    limits = []
    for side, variance in enumerate(variances):
        per_unit = np.interp(grid, places, variance / (truth * (1 - truth)))
        own_variance = per_unit * observed * (1 - observed)
        limits.append(score_interval(observed, own_variance, per_unit, z)[side])
    return limits[0], limits[1]


def _equivalent_subjects(sample: Sample) -> Floats:
    """The rising predictions of unweighted subjects who hold as much information as the sample.

    Weights may hang on the outcome, as in a case-control study. A low risk is then known as well
    as the events' weights allow, and a high one as the others' do.
    """
    x, y, weight = sample.predicted[0], sample.observed[0], sample.weight[0]
    if np.ptp(weight) == 0:
        return x
    of_events, of_others = (
        np.average(weight, weights=weight * part if part.any() else weight) for part in (y, 1 - y)
    )
    risk = np.clip(lowess(x[None], y[None], weight[None], x)[0], 0, 1)
    worth = np.cumsum(weight / ((1 - risk) * of_events + risk * of_others))
    count = max(round(worth[-1]), 1)
    return x[worth.searchsorted((np.arange(count) + 0.5) * worth[-1] / count)]
