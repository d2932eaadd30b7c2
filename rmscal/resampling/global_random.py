"""Seeding the generators of `random` and `np.random`, which all of a process's threads share."""

from __future__ import annotations

import random
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np

_ONE_THREAD_AT_A_TIME = threading.RLock()
_held: ContextVar[bool] = ContextVar("held", default=False)


@contextmanager
def seeded(seed: int) -> Iterator[Callable[[], bool]]:
    """Other threads wait their turn, and the generators are then put back as they were.

    Yields a function that tells whether anything has been drawn so far.
    """
    with _ONE_THREAD_AT_A_TIME:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        token = _held.set(True)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        start = _position()
        try:
            yield lambda: _position() != start
        finally:
            _held.reset(token)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002


def is_seeded() -> bool:
    """Whether this thread is inside `seeded`, where it must not wait for threads that enter it."""
    return _held.get()


def _position() -> tuple[object, ...]:
    _, words, *place = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(words).tobytes(), *place
