"""Which of an outcome's two values a column of predictions is the risk of."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, warn
from rmscal.outcomes.categorical import Binary
from rmscal.outcomes.outcome import Outcome
from rmscal.outcomes.survival import Survival

_MARK, _HORIZON, _FILTER = "rmscal.event", "rmscal.horizon", "rmscal.values"
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing
_FEWEST_BITS = 10  # as a power of two
_PLAIN_PAIRS = (["no", "yes"], ["n", "y"], ["false", "true"])


def marked(risks: pd.Series, outcome: Outcome) -> pd.Series:
    """A model's risks, which now carry their event, or their horizon, while they keep their values.

    pandas hands `attrs` on even to `1 - risks`, so a Bloom filter of the values goes along.
    """
    if isinstance(outcome, Binary):
        risks.attrs[_MARK] = [outcome.name, *outcome.levels]
    if isinstance(outcome, Survival):
        risks.attrs[_HORIZON] = [outcome.horizon, *outcome.causes]
    if risks.attrs:
        present = np.zeros(1 << max(_FEWEST_BITS, len(risks).bit_length() + 2), bool)
        present[_places(risks, len(present))] = True
        risks.attrs[_FILTER] = base64.b64encode(np.packbits(present).tobytes()).decode()
    return risks


def _marks(p: Any) -> dict[Any, Any]:
    """Those of some or all of a model's risks, in any order; none of what is computed from them."""
    if not isinstance(p, pd.Series) or _FILTER not in p.attrs or p.dtype.kind != "f":
        return {}
    present = np.unpackbits(np.frombuffer(base64.b64decode(p.attrs[_FILTER]), np.uint8))
    return p.attrs if present[_places(p, len(present))].all() else {}


def _places(risks: pd.Series, size: int) -> np.ndarray:
    values = risks.to_numpy(float, na_value=np.nan)
    return values[~np.isnan(values)].view(np.uint64) * _SCATTER >> np.uint64(65 - size.bit_length())


def check_same_target(p: Any, outcome: Outcome) -> None:
    """Where `p` is a model's own risks by a horizon."""
    horizon, *causes = _marks(p).get(_HORIZON, [None])
    if horizon is None:
        return
    meant = "If that is meant, pass p.to_numpy()."
    if not isinstance(outcome, Survival):
        warn(
            f"p holds risks by time {horizon:g}, and y takes no account of time. Give y as "
            f"Surv(time, status), with u={horizon:g}. {meant}"
        )
    elif horizon != outcome.horizon:
        raise RmscalError(
            f"p was predicted for u = {horizon:g}, but here u = {outcome.horizon:g}. Predict for the "
            f"same horizon. {meant}"
        )
    elif causes[0] in outcome.causes[1:] and outcome.causes[0] in causes[1:]:
        raise RmscalError(
            f"p is the risk of cause {causes[0]}, but here the event is {outcome.event}. Give both "
            f"the same cause=. {meant}"
        )
    elif len(causes) > len(outcome.causes) == 1:
        warn(
            "p allows for competing events, and y has none. If they were coded as censored, the "
            f"observed risks are too high: keep their codes, and use cause=. {meant}"
        )


def event_of(p: Any, name: str, y: Vector) -> str | None:
    """The level that `p` predicts where the user has not said; None for the larger of two numbers."""
    levels = y.as_factor().levels
    own_name, *own_levels = _marks(p).get(_MARK, [None])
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
