"""Run batches on several cores, in order, with few of them alive at once."""

from __future__ import annotations

import multiprocessing
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from rmscal.errors import RmscalError, whole_number
from rmscal.numerics.threads import busy_threads

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")

_MOST_BY_DEFAULT = 8  # past this, threads mostly wait for the interpreter
_QUIET_SECONDS = 1.0


def worker_count(n_jobs: int | None) -> int:
    """`n_jobs` as joblib reads it. By default, the cores that nobody else is known to be using."""
    if n_jobs is not None:
        if whole_number("n_jobs", n_jobs, -1024, 1024) == 0:
            raise RmscalError("n_jobs cannot be 0. Use 1 for one core, or -1 for all.")
        return int(n_jobs) if n_jobs > 0 else max(_cores(os.getpid()) + 1 + int(n_jobs), 1)
    if multiprocessing.parent_process() is not None or busy_threads() > 1:
        return 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    most = int(limit) if limit.isdigit() and int(limit) > 0 else _MOST_BY_DEFAULT
    return min(_cores(os.getpid()), most)


@cache
def _cores(process: int) -> int:
    """Under this process's affinity and its container's CPU quota."""
    import joblib

    return int(joblib.cpu_count())


def in_threads(
    work: Callable[[_Task], _Done], tasks: Iterable[_Task], workers: int
) -> Generator[_Done, None, None]:
    """joblib polls for results every 10 ms, which is as long as a small job takes."""
    if workers == 1:
        yield from map(work, tasks)
        return
    pool = ThreadPoolExecutor(workers, "rmscal")
    running: deque[Future[_Done]] = deque()
    try:
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for a batch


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
