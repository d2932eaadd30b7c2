"""From a user's column, or a saved file, to an outcome of the right kind."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rmscal.data.frames import column_name, to_numbers
from rmscal.data.surv import Surv
from rmscal.data.vectors import Vector, to_series, to_vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, brief, listing, suggestion
from rmscal.numerics.arrays import Floats
from rmscal.outcomes.categorical import Binary, Categorical, Ordinal, as_levels, spelling
from rmscal.outcomes.continuous import Continuous
from rmscal.outcomes.outcome import Outcome
from rmscal.outcomes.survival import Survival

MAX_OUTCOME_LEVELS = 500


def with_levels(name: str, levels: Sequence[str]) -> Outcome:
    """A continuous outcome has none."""
    return _categorical(name, levels) if levels else Continuous(name)


def from_plain(plain: dict[str, Any]) -> Outcome:
    if "causes" in plain:
        known = Survival(
            plain["name"], tuple(plain["causes"]), plain["censored"], plain["time_name"]
        )
        return known.at(u=plain["horizon"])
    return with_levels(plain["name"], plain.get("levels", ()))


def code_outcome(y: Any, event: object = None, binary: bool = False) -> tuple[Outcome, Floats]:
    """Read a binary, continuous or censored outcome, for a `Model` of your own.

    Args:
        y: One value per row, none missing. More than two distinct numbers are continuous.
            Or a `Surv`: the model then predicts the risk by its `outcome.horizon`, a verb's `u`.
        event: The value to predict. By default the last in order, such as 1.
        binary: Refuse a continuous outcome.

    Returns:
        The outcome, and its rows' values: 1 for the event and 0 for the others, or the numbers;
        or (3, rows) entry, time and status, which is 1 for the event and more if it competes.

    Examples:
        >>> outcome, values = code_outcome(["no", "yes", "no"])
        >>> outcome.label, values.tolist()
        ('y = yes', [0.0, 1.0, 0.0])
    """
    if isinstance(y, Surv):
        if event is not None:
            raise RmscalError("event= does not apply to a Surv, whose cause= names the event.")
        if y.missing.any():
            raise RmscalError(f"y is missing in {plural(int(y.missing.sum()), 'row')}.")
        return Survival.of(y), y.y
    name, series = column_name(y) or "y", to_series(y, "y")
    vector = to_vector(series, "y")
    if vector.missing.any():
        raise RmscalError(f"y is missing in {plural(int(vector.missing.sum()), 'row')}.")
    if len(np.unique(vector.values)) > 2 and not vector.is_factor and not binary:
        if event is not None:
            raise RmscalError("event= needs an outcome with two values.")
        return Continuous(name), to_numbers(series, "y").copy()
    outcome, codes = code_levels(name, vector, event)
    if len(outcome.levels) > 2:
        raise RmscalError(f"y must have two values, but has {listing(outcome.levels, 5)}.")
    return outcome, codes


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
