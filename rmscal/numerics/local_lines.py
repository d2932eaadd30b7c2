"""lowess as a linear operator, for its standard errors: its local lines at a few dozen places."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from rmscal.numerics.arrays import Floats
from rmscal.numerics.loess import tricube
from rmscal.numerics.lowess import NO_SLOPE, window_weight

_PLACES = 21
_BLOCK = 4096


@dataclass(frozen=True)
class LocalLines:
    """The coefficients are the smooth's heights at `places`."""

    x: Floats
    weight: Floats
    places: Floats
    radii: Floats
    level: Floats
    tilt: Floats

    @classmethod
    def over(cls, x: Floats, weight: Floats) -> LocalLines:
        by_rank = np.linspace(0, len(x) - 1, _PLACES).astype(int)
        by_value = x.searchsorted(np.linspace(x[0], x[-1], _PLACES))
        places = np.unique(x[np.append(by_rank, by_value)])
        below = np.cumsum(np.append(0.0, weight))
        last = below.searchsorted(below[:-1] + window_weight(below[-1])) - 1
        left, right = x[last < len(x)], x[last[last < len(x)]]
        radii = np.array([np.maximum(at - left, right - at).min() for at in places])
        radii = np.maximum(radii, 1e-100)  # where ties fill a window, they alone count
        level, tilt = np.empty((2, len(places)))
        for i, (at, radius) in enumerate(zip(places, radii, strict=True)):
            near = slice(x.searchsorted(at - radius), x.searchsorted(at + radius, "right"))
            offset = x[near] - at
            w = tricube(offset / radius) * weight[near]
            total = w.sum()
            centre = w @ offset / total
            variance = w @ (offset - centre) ** 2 / total
            tilt[i] = -centre / variance / total if variance > (NO_SLOPE * np.ptp(x)) ** 2 else 0.0
            level[i] = 1 / total - tilt[i] * centre
        return cls(x, weight, places, radii, level, tilt)

    def operator(self) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(self.x), _BLOCK):
            rows = slice(start, start + _BLOCK)
            offset = self.x[rows] - self.places[:, None]
            line = self.level[:, None] + self.tilt[:, None] * offset
            yield rows, tricube(offset / self.radii[:, None]) * self.weight[rows] * line

    def basis(self, at: Floats) -> csr_array:
        """Linear interpolation between the places."""
        place = np.interp(at, self.places, np.arange(len(self.places)))
        ends = np.column_stack([np.floor(place), np.ceil(place)]).astype(np.int64)
        shares = np.column_stack([1 - place % 1, place % 1])
        shape = len(at), len(self.places)
        return csr_array((shares.ravel(), ends.ravel(), 2 * np.arange(len(at) + 1)), shape)
