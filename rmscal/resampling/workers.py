"""Run batches on several cores, in order, with few of them alive at once."""

from __future__ import annotations

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from rmscal.errors import RmscalError, whole_number
from rmscal.numerics.threads import busy_threads, single_threaded_blas

_Task = TypeVar("_Task")
_Done = TypeVar("_Done")

_MOST_BY_DEFAULT = 8  # past this, threads mostly wait for the interpreter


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
            running.append(pool.submit(work, task))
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
    if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
        # As a task's result, which Dask can make again. Scattered data would die with a worker.
        import cloudpickle

        sent = client.submit(cloudpickle.loads, cloudpickle.dumps(work), pure=False)
    with joblib.Parallel(workers, return_as="generator", mmap_mode="c") as parallel:
        yield from parallel(joblib.delayed(_on_one_core)(sent, task) for task in tasks)


def _on_one_core(work: Callable[[_Task], _Done], task: _Task) -> _Done:
    with single_threaded_blas():
        return work(task)
