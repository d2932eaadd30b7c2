"""A model's baseline hazards: exact while it has its data, and otherwise a table."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rmscal.errors import RmscalError, listing, warn
from rmscal.files.storage import numbers
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.cox.baseline import Baseline, CumulativeHazard, incidence_variance

_ON_THE_GRID = 1e-8
_EVENTS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS = 5, 20, 200
_FEWEST_AT_RISK = 5
_YEAR_LENGTHS = (12, 365, 365.25)  # in months and in days
_MOST_YEARS = 50


@dataclass(frozen=True)
class FittedBaselines:
    """Step functions at the subjects' own event times.

    Attributes:
        to_scaled: Takes centred columns to those that the causes were fitted in.
        rows: Each row's time, stratum, and share of the subjects.
    """

    causes: tuple[Baseline, ...]
    to_scaled: Floats
    ends: Floats
    rows: tuple[Floats, Ints, Floats]

    is_exact = True

    def note(self) -> None:
        """There is nothing to add."""

    def times(self, stratum: int) -> Floats:
        return np.unique(np.concatenate([cause.times(stratum) for cause in self.causes]))

    def check(self, stratum: int, times: Floats) -> None:
        """Every time is known."""

    def steps(self, stratum: int, after: float, until: float) -> Floats:
        times = self.times(stratum)
        times = np.append(after, times[(times > after) & (times <= until)])
        return np.diff([cause.value(stratum, times) for cause in self.causes])

    def hazard(self, stratum: int, times: Floats) -> Floats:
        return self.causes[0].value(stratum, times)

    def relative_error(self, stratum: int, times: Floats, x: Floats) -> Floats:
        cause = self.causes[0]
        return cause.at(stratum, times).relative_error(x @ self.to_scaled, cause.covariance)

    def incidence_error(self, stratum: int, time: float, x: Floats, relative: Floats) -> Floats:
        return np.sqrt(incidence_variance(self.causes, stratum, time, x @ self.to_scaled, relative))

    def tabulated(self, stated: Floats) -> TabulatedBaselines:
        """At round times and the `stated` ones, while enough are at risk to hide each subject.

        A cell's steps give away the mean predictors of those at risk in it.
        """
        first, strata = self.causes[0], range(len(self.ends))
        every = [cause.residuals.sets for cause in self.causes]
        events = np.concatenate([np.repeat(sets.time, sets.n_events) for sets in every])
        crowded = np.array([self._crowded_until(stratum) for stratum in strata])
        if len(stated) and stated.max() > crowded.max() * (1 + _ON_THE_GRID):
            raise RmscalError(
                f"Under {_FEWEST_AT_RISK} subjects are followed to u={stated.max():g}, and a saved "
                "baseline there would give their predictors away. Choose an earlier horizon."
            )
        grid = _round_times(max(crowded.max(), 0), events[events <= crowded.max()])
        grid = np.union1d(grid[~self._ends_a_thin_cell(grid, crowded)], stated)
        ends = grid[np.maximum(grid.searchsorted(crowded * (1 + _ON_THE_GRID), "right") - 1, 0)]
        ends[crowded < 0] = -1
        read = np.minimum(grid, ends[:, None]) * (1 + _ON_THE_GRID / 10)
        values = np.array([[cause.value(s, read[s]) for s in strata] for cause in self.causes])
        table = TabulatedBaselines(grid, values, ends)
        if len(self.causes) > 1:
            squares = [np.append(0, (self.steps(s, -1, np.inf).sum(axis=0) ** 2)) for s in strata]
            typical = [each.sum() / max(np.sqrt(each).sum(), 1e-300) for each in squares]
            return replace(table, typical_step=np.array(typical))
        spreads = [first.at(stratum, read[stratum]) for stratum in strata]
        spread = _Spread(
            np.array([each.variance for each in spreads]),
            np.array([each.covariance for each in spreads]),
            first.covariance,
            self.to_scaled,
        )
        return replace(table, spread=spread) if spread.is_finite else table

    def _crowded_until(self, stratum: int) -> float:
        """The last time to which enough subjects are followed; -1 if there never are."""
        time, strata, count = self.rows
        own = np.flatnonzero(strata == stratum)
        own = own[np.argsort(-time[own])]
        enough = np.cumsum(count[own]) >= _FEWEST_AT_RISK - 1e-9
        return float(time[own[enough.argmax()]]) if enough.any() else -1.0

    def _ends_a_thin_cell(self, grid: Floats, crowded: Floats) -> Bools:
        """With delayed entry, few may be at risk early too. Such a cell joins the next."""
        thin = np.zeros(len(grid) + 1, bool)
        for sets in (cause.residuals.sets for cause in self.causes):
            at_risk = sets.sum_at_risk(np.ceil(sets.arrange(self.rows[2])))
            kept = sets.time <= np.repeat(crowded, np.diff(sets.stratum_starts))
            thin[grid.searchsorted(sets.time[kept & (at_risk < _FEWEST_AT_RISK)])] = True
        return thin[:-1] & (grid > 0)


@dataclass(frozen=True)
class _Spread:
    """As in `CumulativeHazard` for each stratum, and what `FittedBaselines` needs beside it."""

    variance: Floats
    covariance: Floats
    coefficients_covariance: Floats
    to_scaled: Floats

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(values).all() for values in vars(self).values())


@dataclass(frozen=True)
class TabulatedBaselines:
    """Cumulative hazards at fixed times.

    Attributes:
        values: (causes, strata, times).
        interpolates: Whether other times are read off straight lines between these, or refused.
        typical_step: With competing causes, per stratum: the size of the steps that were summed.
    """

    grid: Floats
    values: Floats
    ends: Floats
    spread: _Spread | None = None
    interpolates: bool = True
    typical_step: Floats | None = None

    is_exact = False

    def note(self) -> str:
        if not self.interpolates:
            return f"The baseline survival is known at time {self._listed()}."
        return (
            f"The baseline is kept at {len(self.grid)} round or stated times up to "
            f"{self.grid[-1]:g}, while at least {_FEWEST_AT_RISK} subjects are followed. Risks at "
            "times between are interpolated."
        )

    def _listed(self) -> str:
        return listing(f"{time:g}" for time in self.grid).replace("'", "")

    def times(self, stratum: int) -> Floats:
        return self.grid[self.grid <= self.ends[stratum]]

    def check(self, stratum: int, times: Floats) -> None:
        after = np.minimum(self.grid.searchsorted(times * (1 - _ON_THE_GRID)), len(self.grid) - 1)
        between = self.grid[after] > times * (1 + _ON_THE_GRID)
        if not between.any():
            return
        u, place = times[between][0], after[between][0]
        if not self.interpolates:
            raise RmscalError(
                f"This model's baseline is known at {self._listed()}, not at u={u:g}."
            )
        if (np.diff(self.values[:, stratum, place - 1 : place + 1]) > 0).any():
            warn(
                f"This saved model has its baseline at {self.grid[place - 1]:g} and "
                f"{self.grid[place]:g}, so the risks at u={u:g} are interpolated between those at "
                f"these times. For exact ones, save the fit with u={u:g}."
            )

    def steps(self, stratum: int, after: float, until: float) -> Floats:
        """Each cell's hazards are spread evenly over as many steps as it is likely to have had."""
        assert self.typical_step is not None
        after, until = self._snapped(np.array([after, until]))
        times = np.append(self.grid[(self.grid > after) & (self.grid < until)], until)
        totals = [np.interp([after, *times], self.grid, own, 0) for own in self.values[:, stratum]]
        cells = np.diff(totals)
        parts = cells.sum(axis=0) / max(self.typical_step[stratum], 1e-3)
        parts = np.clip(parts.round(), 1, 1000).astype(int)
        return np.repeat(cells / parts, parts, axis=1)

    def hazard(self, stratum: int, times: Floats) -> Floats:
        return np.interp(self._snapped(times), self.grid, self.values[0, stratum])

    def relative_error(self, stratum: int, times: Floats, x: Floats) -> Floats:
        if (spread := self.spread) is None:
            raise RmscalError("This model's baseline has no variance, so no limits: conf_int=None.")
        at = CumulativeHazard(
            self.values[0, stratum], spread.variance[stratum], spread.covariance[stratum]
        )
        times = self._snapped(times)
        after = np.minimum(self.grid.searchsorted(times), len(self.grid) - 1)
        needed = np.unique([np.maximum(after - 1, 0), after])
        at = CumulativeHazard(at.value[needed], at.variance[needed], at.covariance[needed])
        errors = at.relative_error(x @ spread.to_scaled, spread.coefficients_covariance) * at.value
        shares = np.array([np.interp(times, self.grid[needed], e) for e in np.eye(len(needed))])
        hazard = self.hazard(stratum, times)
        return np.asarray(errors @ shares / np.where(hazard > 0, hazard, np.inf))

    def incidence_error(self, stratum: int, time: float, x: Floats, relative: Floats) -> Floats:
        raise RmscalError(
            "Limits for risks among competing causes need the data that the model was fitted to, "
            "and a saved model has none."
        )

    def tabulated(self, stated: Floats) -> TabulatedBaselines:
        for stratum in range(len(self.ends) if len(stated) else 0):
            self.check(stratum, stated)
        return self

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {"spread": None if self.spread is None else vars(self.spread)}

    @classmethod
    def from_plain(
        cls, plain: dict[str, Any], causes: int, strata: int, columns: int
    ) -> TabulatedBaselines:
        grid, spread = numbers(plain["grid"], -1), plain["spread"]
        if spread is not None:
            shapes = {
                "variance": (strata, len(grid)),
                "covariance": (strata, len(grid), columns),
                "coefficients_covariance": (columns, columns),
                "to_scaled": (columns, columns),
            }
            spread = _Spread(**{name: numbers(spread[name], *s) for name, s in shapes.items()})
        return cls(
            grid,
            numbers(plain["values"], causes, strata, len(grid)),
            numbers(plain["ends"], strata),
            spread,
            bool(plain["interpolates"]),
            numbers(plain["typical_step"], strata) if causes > 1 else None,
        )

    def _snapped(self, times: Floats) -> Floats:
        nearest = np.abs(times[:, None] - self.grid).argmin(axis=1)
        on_grid = np.isclose(times, self.grid[nearest], _ON_THE_GRID, 0)
        return np.where(on_grid, self.grid[nearest], times)


def _round_times(end: float, events: Floats) -> Floats:
    """Multiples of 1, 2 or 5 times a power of ten, and whole years in months or days.

    Where events crowd, a cell is cut into equal parts that still hold several each on average.
    """
    if end == 0:
        return np.zeros(1)
    finest = end / np.clip(len(events) / _EVENTS_PER_CELL, _FEWEST_CELLS, _MOST_CELLS)
    power = math.floor(math.log10(finest))
    step = next(step for step in (1, 2, 5, 10) if step * 10.0**power >= finest)
    count = int(end * (1 + _ON_THE_GRID) / (step * 10.0**power))
    held = np.bincount((events / (step * 10.0**power)).astype(int), minlength=count)[:count]
    hundredths = [100 * count]
    for cell, room in enumerate(held / max(_EVENTS_PER_CELL, len(events) / _MOST_CELLS)):
        parts = next((parts for parts in (20, 10, 5, 2) if parts <= room), 1)
        hundredths += range(100 * cell, 100 * (cell + 1), 100 // parts)
    times = [float(f"{step * each}e{power - 2}") for each in hundredths]
    for year in _YEAR_LENGTHS:
        if end <= _MOST_YEARS * year:
            times += [year * years for years in range(1, int(end / year) + 1)]
    return np.unique(times)
