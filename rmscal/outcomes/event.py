"""Which of an outcome's two values a column of predictions is the risk of."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, warn
from rmscal.outcomes.categorical import Binary
from rmscal.outcomes.outcome import Outcome
from rmscal.outcomes.survival import Survival

_MARK, _HORIZON = "rmscal.event", "rmscal.horizon"
_PLAIN_PAIRS = (["no", "yes"], ["n", "y"], ["false", "true"])


def marked(risks: pd.Series, outcome: Outcome) -> pd.Series:
    """A model's risks, which now carry their event, or their horizon, wherever the Series goes."""
    if isinstance(outcome, Binary):
        risks.attrs[_MARK] = [outcome.name, *outcome.levels]
    if isinstance(outcome, Survival):
        risks.attrs[_HORIZON] = outcome.horizon
    return risks


def check_same_horizon(p: Any, outcome: Survival) -> None:
    own = getattr(p, "attrs", {}).get(_HORIZON)
    if own is not None and own != outcome.horizon:
        warn(
            f"p was predicted for u = {own:g}, but is compared with the outcomes at u = "
            f"{outcome.horizon:g}. If that is meant, pass p.to_numpy()."
        )


def event_of(p: Any, name: str, y: Vector) -> str | None:
    """The level that `p` predicts where the user has not said; None for the larger of two numbers."""
    levels = y.as_factor().levels
    own_name, *own_levels = getattr(p, "attrs", {}).get(_MARK, [None])
    # Numbers under another name may be the model's own coding, in which 1 is the event.
    if sorted(own_levels) == sorted(levels) and (y.is_factor or name == own_name):
        return own_levels[1]
    if not y.is_factor or len(levels) != 2:
        return None
    numbers = y.as_factor().level_numbers()
    if not np.isnan(numbers).any():
        return levels[numbers.argmax()]
    words = [level.strip().casefold() for level in levels]
    if sorted(words) in _PLAIN_PAIRS:
        return levels[words.index(max(words))]
    raise RmscalError(
        f"{name} is {levels[0]!r} or {levels[1]!r}, which does not say what the predictions are the "
        f"risk of. Name it: event={levels[0]!r} or event={levels[1]!r}."
    )
