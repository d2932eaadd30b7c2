"""A progress bar for long runs."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each batch's size. By default only long runs show a bar."""
    began, done = time.monotonic(), 0
    bar: Any = None

    def advance(finished: int) -> None:
        nonlocal bar, done
        done += finished
        if bar is not None:
            bar.update(finished)
        elif wanted or (
            wanted is None and time.monotonic() - began > _QUIET_SECONDS and _watched()
        ):
            from tqdm import tqdm

            bar = tqdm(total=total, initial=done, desc="Resampling", unit="", leave=False)

    advance(0)
    try:
        yield advance
    finally:
        if bar is not None:
            bar.close()


def _watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
