"""Keep BLAS to one thread while rmscal works. Its matrices are thin, and its own threads faster."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np  # noqa: F401  # loads the BLAS that the controller must find
from threadpoolctl import ThreadpoolController


class _Holders:
    """The limit is process-wide, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.threads: list[int] = []
        self.limit: Any = None


_holders = _Holders()
if hasattr(os, "register_at_fork"):  # a forked child inherits the lock, but not who holds it
    os.register_at_fork(after_in_child=lambda: _Holders.__init__(_holders))


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    with _holders.lock:
        if not _holders.threads:
            _holders.limit = _controller().limit(limits=1, user_api="blas")
        _holders.threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _holders.lock:
            _holders.threads.remove(threading.get_ident())
            if not _holders.threads:
                _holders.limit.restore_original_limits()


def busy_threads() -> int:
    """How many of the user's threads are computing in rmscal now."""
    return len(set(_holders.threads))
