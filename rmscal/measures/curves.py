"""Smoothed calibration curves, read at a grid."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rmscal.display.calibration_plot import Distribution
from rmscal.errors import RmscalError, brief
from rmscal.measures.sample import Role, Sample
from rmscal.numerics.arrays import Floats
from rmscal.numerics.loess import Loess
from rmscal.numerics.lowess import lowess

Smoother = str | Callable[[Floats, Floats], Any]

_PLACES = 1000


@dataclass(frozen=True)
class CalibrationGap:
    """The measure behind `calibrate`: the smooth of observed on predicted, less the grid."""

    grid: Floats
    smoother: Smoother = "lowess"
    fractional_weights: bool = False

    def __call__(self, sample: Any, role: Role) -> Floats:
        return smooth(sample, self.grid, self.smoother, self.fractional_weights) - self.grid


def smooth(
    sample: Sample, grid: Floats, smoother: Smoother, fractional_weights: bool = False
) -> Floats:
    """One curve per set; NaN outside its predictions, or where loess cannot fit it."""
    if smoother == "lowess":
        return lowess(sample.predicted, sample.observed, sample.weight, grid)
    curves = np.full((len(sample.weight), len(grid)), np.nan)
    for curve, x, y, w in zip(
        curves, sample.predicted, sample.observed, sample.weight, strict=True
    ):
        copies = (w > 0).astype(int) if fractional_weights else w.astype(int)
        x, y, w = (np.repeat(values, copies) for values in (x, y, w / np.maximum(copies, 1)))
        if len(x) == 0 or x[0] == x[-1]:
            continue
        if callable(smoother):
            curve[:] = interpolate(grid, *_call(smoother, x, y))
            continue
        try:
            loess = Loess.over(x, w)
        except RmscalError:
            continue
        curve[:] = interpolate(grid, x, loess.basis(x) @ loess.coefficients(y))
    return curves


def interpolate(at: Floats, x: Floats, y: Floats) -> Floats:
    """Linearly between the known points of rising x; NaN beyond them."""
    known = ~np.isnan(y)
    if not known.any():
        return np.full(len(at), np.nan)
    return np.asarray(np.interp(at, x[known], y[known], left=np.nan, right=np.nan))


def distribution(sample: Sample) -> Distribution:
    """The first set's predictions in fine bins, by outcome if that is an event."""
    x, y, weight = sample.predicted[0], sample.observed[0], sample.weight[0]
    places = np.linspace(x[0], x[-1], _PLACES)
    bins = np.rint((x - x[0]) / (x[-1] - x[0] or 1) * (_PLACES - 1)).astype(np.int64)
    parts = [weight] if sample.ranking.scale == "mean" else [weight * (1 - y), weight * y]
    return Distribution(places, np.array([np.bincount(bins, part, _PLACES) for part in parts]))


def _call(smoother: Callable[[Floats, Floats], Any], x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """A user's smoother gives heights at x, or a curve: (x, y), {"x", "y"} or two columns."""
    result = smoother(x.copy(), y.copy())
    try:
        curve = np.asarray([result["x"], result["y"]] if hasattr(result, "keys") else result, float)
        if curve.ndim == 1:
            curve = np.array([x, curve])
        at, height = curve if isinstance(result, tuple | list) or len(curve) == 2 else curve.T
    except (TypeError, ValueError, KeyError):
        raise RmscalError(
            "smoother(x, y) must return the smoothed y, or the curve as a pair (x, y), not "
            f"{brief(result)}."
        ) from None
    rising = np.argsort(at, kind="stable")
    return at[rising], height[rising]
