"""Run batches on several cores, in order, with few of them alive at once."""

from __future__ import annotations

import multiprocessing
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from rmscal.errors import RmscalError, whole_number
from rmscal.numerics.threads import busy_threads, single_threaded_blas
from rmscal.resampling.global_random import is_seeded

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")

_MOST_BY_DEFAULT = 8  # past this, threads mostly wait for the interpreter
_TASKS_A_ROUND = 8  # per worker, where a backend returns its results only all together


@dataclass(frozen=True)
class Workers:
    """rmscal's own refits run in threads. A user's code, or a chosen joblib backend, needs joblib."""

    count: int
    through_joblib: bool

    @classmethod
    def of(cls, n_jobs: int | None, users_code: bool) -> Workers:
        """`n_jobs` as joblib reads it. A user's code stays in this process unless it says otherwise."""
        if n_jobs is not None and (n_jobs := whole_number("n_jobs", n_jobs, -1024, 1024)) == 0:
            raise RmscalError("n_jobs cannot be 0. Use 1 for one core, or -1 for all.")
        if users_code and is_seeded():  # within a procedure, whose turn the threads would wait for
            return cls(1, False)
        import joblib

        backend, configured = joblib.parallel.get_active_backend()
        clustered = hasattr(backend, "client")
        if users_code or clustered:
            count = int(joblib.effective_n_jobs(n_jobs or configured or backend.default_n_jobs))
            return cls(count, clustered or count > 1)
        asked = n_jobs or configured
        if asked is None:
            return cls(_free_cores(), False)
        return cls(asked if asked > 0 else max(_cores(os.getpid()) + 1 + asked, 1), False)

    def map(
        self, work: Callable[[_Task], _Done], tasks: Iterable[_Task], n_tasks: int
    ) -> Generator[_Done, None, None]:
        if self.through_joblib:
            # Told of one worker, joblib would keep the job here instead of on the cluster.
            return _in_joblib(work, tasks, max(self.count, 2))
        return _in_threads(work, tasks, min(self.count, n_tasks))


def _free_cores() -> int:
    """Those that nobody else is known to be using."""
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


def _in_threads(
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
            running.append(pool.submit(_on_one_core, work, task))
            if len(running) > workers + 1:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C need not wait for a batch


def _in_joblib(
    work: Callable[[_Task], _Done], tasks: Iterable[_Task], workers: int
) -> Generator[_Done, None, None]:
    """`work` holds the data. joblib shares large arrays with its own processes through one file."""
    import joblib

    sent: Any = work
    backend = joblib.parallel.get_active_backend()[0]
    if client := getattr(backend, "client", None):
        # As a task's result, which Dask can make again. Scattered data would die with a worker.
        import cloudpickle

        sent = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
    if (
        not backend.supports_return_generator
    ):  # multiprocessing, which cannot pickle a lambda either
        sent = joblib.wrap_non_picklable_objects(work, keep_wrapper=False)
    settings = sys.modules["sklearn"].get_config() if "sklearn" in sys.modules else None
    calls = (joblib.delayed(_as_worker)(sent, task, settings) for task in tasks)
    if backend.supports_return_generator:
        with joblib.Parallel(workers, return_as="generator", mmap_mode="c") as parallel:
            yield from parallel(calls)
    else:
        with joblib.Parallel(workers, mmap_mode="c") as parallel:
            while next_calls := list(islice(calls, _TASKS_A_ROUND * workers)):
                yield from parallel(next_calls)


def _as_worker(
    work: Callable[[_Task], _Done], task: _Task, sklearn_settings: dict[str, Any] | None
) -> _Done:
    import joblib

    with ExitStack() as stack:
        # Tasks sent back to Dask would queue behind threads that wait for this one's turn to end.
        stack.enter_context(joblib.parallel_config(backend="sequential"))
        if sklearn_settings is not None:  # they belong to a thread, so are taken from the caller's
            from sklearn import config_context

            stack.enter_context(config_context(**sklearn_settings))
        return _on_one_core(work, task)


def _on_one_core(work: Callable[[_Task], _Done], task: _Task) -> _Done:
    with single_threaded_blas():
        return work(task)
