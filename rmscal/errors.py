"""The package's one error and one warning, and the checks on options that raise them."""

from __future__ import annotations

import difflib
import math
import numbers
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import cast

AS_RMS = "as_rms=True gives R's figures."
_PACKAGE = os.path.dirname(__file__) + os.sep
_listeners: ContextVar[tuple[list[str], ...]] = ContextVar("listeners", default=())


class RmscalError(ValueError):
    """Bad input. The message names the argument or column, what arrived, and what to do."""


class RmscalWarning(UserWarning):
    """The result stands, but something about it needs a reader's attention."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep in the package the cause lies."""
    for heard in _listeners.get():
        heard.append(message)
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, RmscalWarning, stacklevel=level)


@contextmanager
def listening() -> Iterator[list[str]]:
    """Yields a list that gains each warning raised meanwhile, whether or not it is shown."""
    heard: list[str] = []
    token = _listeners.set((*_listeners.get(), heard))
    try:
        yield heard
    finally:
        _listeners.reset(token)


def brief(value: object) -> str:
    """A value as a message shows it: on one line, and short."""
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    text = " ".join(repr(value).split("\n"))
    return text if len(text) <= 60 else text[:57] + "..."


def listing(values: Iterable[object], most: int = 8) -> str:
    """The first few values, comma-separated, with a count of the rest."""
    items = list(values)
    shown = ", ".join(brief(item) for item in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence offering the nearest known name, or else the choices."""
    names = {str(item).lower(): item for item in known}
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    if near:
        return f"Did you mean {brief(names[near[0]])}?"
    return f"The choices are {listing(names.values())}."


def choice(argument: str, value: object, choices: Sequence[str]) -> str:
    """One of `choices`. As in R, any unambiguous beginning will do."""
    if isinstance(value, str) and value:
        matches = [item for item in choices if item.startswith(value)]
        if value in choices or len(matches) == 1:
            return value if value in choices else matches[0]
    raise RmscalError(f"{argument} must be one of {listing(choices)}, not {brief(value)}.")


def number(argument: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """A finite number within [low, high]."""
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or not -1e300 < cast(float, value) < 1e300
    ):
        raise RmscalError(f"{argument} must be a number, not {brief(value)}.")
    if not low <= float(value) <= high:
        bound = f"at least {low:,}" if float(value) < low else f"at most {high:,}"
        raise RmscalError(f"{argument} must be {bound}, not {brief(value)}.")
    return float(value)


def whole_number(argument: str, value: object, low: int, high: float = math.inf) -> int:
    """A whole number within [low, high]; 400.0 counts, as it does in R."""
    checked = number(argument, value, low, high)
    if not checked.is_integer():
        raise RmscalError(f"{argument} must be a whole number, not {brief(value)}.")
    return int(checked)


def confidence_level(value: object) -> float:
    """The `conf_int` option, strictly between 0 and 1."""
    level = number("conf_int", value)
    if not 0 < level < 1:
        raise RmscalError(f"conf_int must lie between 0 and 1, such as 0.95, not {brief(value)}.")
    return level


def flag(argument: str, value: object) -> bool:
    """True or False, so that "no" or "FALSE" cannot pass as true."""
    if getattr(value, "ndim", 0) or value not in (True, False):
        raise RmscalError(f"{argument} must be True or False, not {brief(value)}.")
    return bool(value)
