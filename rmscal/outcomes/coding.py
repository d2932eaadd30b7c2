"""From a user's column, or a saved file, to an outcome of the right kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, brief, listing, suggestion
from rmscal.numerics.arrays import Floats
from rmscal.outcomes.categorical import Binary, Categorical, Ordinal, as_levels, spelling
from rmscal.outcomes.continuous import Continuous
from rmscal.outcomes.outcome import Outcome

MAX_OUTCOME_LEVELS = 500


def with_levels(name: str, levels: Sequence[str]) -> Outcome:
    """A continuous outcome has none."""
    return _categorical(name, levels) if levels else Continuous(name)


def from_plain(plain: dict[str, Any]) -> Outcome:
    return with_levels(plain["name"], plain.get("levels", ()))


def code_levels(name: str, response: Vector, event: object = None) -> tuple[Categorical, Floats]:
    """R's order of levels, unless `event` names the one to model."""
    factor = as_levels(response)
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
        if spelling(event) not in map(spelling, levels):
            raise RmscalError(
                f"event={brief(event)} is not a level of {name}. {suggestion(event, levels)}"
            )
        if spelling(event) == spelling(levels[0]):
            factor = factor.with_levels(levels[::-1], name)
    return _categorical(name, factor.levels), factor.values


def _categorical(name: str, levels: Sequence[str]) -> Categorical:
    return (Binary if len(levels) == 2 else Ordinal)(name, tuple(levels))
