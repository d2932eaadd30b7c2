"""Keep BLAS to one thread while rmscal works. Its matrices are thin, and its own threads faster."""

from __future__ import annotations

import ctypes
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np  # loads the BLAS that the controller must find
from threadpoolctl import ThreadpoolController

_ACCELERATE = "/System/Library/Frameworks/Accelerate.framework/Accelerate"
_ACCELERATE_SINGLE_THREADED = 1


class _Holders:
    """The threads that are computing in rmscal."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.threads: list[int] = []


_holders = _Holders()
if hasattr(os, "register_at_fork"):  # a forked child inherits the lock, but not who holds it
    os.register_at_fork(after_in_child=lambda: _Holders.__init__(_holders))


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@cache
def _accelerate() -> Any:
    """Apple's BLAS, which threadpoolctl does not know. It can be limited from macOS 15 on."""
    library = ctypes.CDLL(_ACCELERATE) if sys.platform == "darwin" else None
    return library if hasattr(library, "BLASSetThreading") else None


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Each thread limits the libraries that it finds unlimited, and lifts only its own limits.

    That leaves nothing behind whether a limit holds for the process, as OpenBLAS's does, or for one
    thread, as MKL's and Accelerate's do.
    """
    limits = ExitStack()
    with _holders.lock:
        unlimited = [each.filepath for each in _blas().lib_controllers if each.num_threads != 1]
        if unlimited:
            limits.enter_context(_blas().select(filepath=unlimited).limit(limits=1))
        if accelerate := _accelerate():
            limits.callback(accelerate.BLASSetThreading, accelerate.BLASGetThreading())
            accelerate.BLASSetThreading(_ACCELERATE_SINGLE_THREADED)
            limits.enter_context(np.errstate(all="ignore"))  # it flags errors in sound products
        _holders.threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _holders.lock:
            _holders.threads.remove(threading.get_ident())
            limits.close()


def busy_threads() -> int:
    """How many of the user's threads are computing in rmscal now."""
    return len(set(_holders.threads))
