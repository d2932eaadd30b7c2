"""A categorical outcome as levels 0 to k, with the event stated."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from rmscal.data.vectors import Vector, label
from rmscal.errors import RmscalError, brief, listing, suggestion
from rmscal.numerics.arrays import Floats

MAX_OUTCOME_LEVELS = 500
_ALIKE = {"TRUE": "1", "FALSE": "0", "True": "1", "False": "0"}
_DECIMALS = 7  # rms merges outcomes that agree this far


@dataclass(frozen=True)
class Outcome:
    """What is predicted. A binary outcome's event is its last level; a continuous one has none."""

    name: str
    levels: tuple[str, ...] = ()

    @property
    def is_ordinal(self) -> bool:
        return len(self.levels) > 2

    @property
    def intercept_names(self) -> list[str]:
        return [f"y>={level}" for level in self.levels[1:]] if self.is_ordinal else ["Intercept"]

    def event(self, kint: int = 1) -> str:
        """In words, reaching the level that intercept `kint` belongs to."""
        if not self.levels or self.levels == ("FALSE", "TRUE"):
            return self.name
        return f"{self.name} {'>=' if self.is_ordinal else '='} {self.levels[kint]}"

    def absence(self, level: int) -> str:
        """Why a resample without this level fails."""
        return (
            f"no row has {self.name} = {self.levels[level]} (group= with the outcome keeps every "
            "level in every resample)"
        )

    def code(self, response: Vector) -> Floats:
        """New outcomes as these were coded; NaN where missing."""
        if not self.levels:
            if response.is_factor:
                raise RmscalError(
                    f"The outcome {self.name} must be numbers, but has {listing(response.levels, 3)}."
                )
            return response.values
        factor = _as_levels(response)
        known = {_ALIKE.get(level, level): level for level in self.levels}
        levels = tuple(known.get(_ALIKE.get(level, level), level) for level in factor.levels)
        return (
            replace(factor, levels=levels)
            .with_levels(self.levels, f"The outcome {self.name}")
            .values
        )


def code_levels(name: str, response: Vector, event: object = None) -> tuple[Outcome, Floats]:
    """R's order of levels, unless `event` names the one to model."""
    factor = _as_levels(response)
    levels = factor.levels
    if len(levels) < 2:
        raise RmscalError(
            f"The outcome {name} is constant: it is {listing(levels)} in all "
            f"{len(factor.values):,} rows used. Both events and non-events are needed."
        )
    if len(levels) > MAX_OUTCOME_LEVELS:
        raise RmscalError(
            f"The outcome {name} has {len(levels):,} distinct values; the limit is "
            f"{MAX_OUTCOME_LEVELS}. For a continuous outcome use ols."
        )
    if event is not None:
        if len(levels) > 2:
            raise RmscalError(
                f"event= needs an outcome with two levels, but {name} has {listing(levels)}."
            )
        if not _is_level(event, levels[0]) and not _is_level(event, levels[1]):
            raise RmscalError(
                f"event={brief(event)} is not a level of {name}. {suggestion(event, levels)}"
            )
        if _is_level(event, levels[0]):
            factor = factor.with_levels(levels[::-1], name)
    return Outcome(name, factor.levels), factor.values


def _as_levels(response: Vector) -> Vector:
    if response.kind == "number":
        with np.errstate(over="ignore"):
            response = replace(response, values=response.values.round(_DECIMALS))
    return response.as_factor()


def _is_level(event: object, level: str) -> bool:
    return _ALIKE.get(label(event), label(event)) == _ALIKE.get(level, level)
