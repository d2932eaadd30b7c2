import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import joblib
import pytest
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_info

import rmscal as rc
from rmscal.resampling.workers import Workers
from tests.support import mk, same

DATA = mk(400)
FIT = rc.lrm("y ~ x + z", DATA)


def forest():
    return rc.procedure(RandomForestClassifier(8, min_samples_leaf=20), DATA, "y")


def test_processes_give_one_workers_result():
    alone, shared = (rc.calibrate(forest(), B=4, repeats=2, seed=1, n_jobs=n).table for n in (1, 2))
    same(shared, alone, 1e-12)


@pytest.fixture
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def test_dask_gives_the_same_result_even_if_a_worker_dies(client, tmp_path):
    home, once, loads = os.getpid(), tmp_path / "died", tmp_path / "loads"

    class Fatal:
        """Kills the first worker to fit it twice, and logs each time that it is unpickled."""

        def __init__(self):
            self.calls = 0

        def __setstate__(self, state):
            self.calls = 0
            with open(loads, "a") as log:
                log.write("x")

        def __call__(self, rows, y):
            self.calls += 1
            if os.getpid() != home:
                assert all(
                    pool["num_threads"] == 1
                    for pool in threadpool_info()
                    if pool["user_api"] == "blas"
                )
                if self.calls == 2 and not once.exists():
                    once.touch()
                    os._exit(1)
            return RandomForestClassifier(8, min_samples_leaf=20).fit(rows, y)

    calls = [
        partial(rc.validate, rc.procedure(Fatal(), DATA, "y"), seed=1),
        partial(rc.calibrate, FIT, seed=1),
    ]
    expected = [call().table for call in calls]
    with joblib.parallel_config(backend="dask"):
        for call, table in zip(calls, expected, strict=True):
            same(call().table, table, 1e-10)
    assert once.exists()
    assert len(loads.read_text()) <= 5  # once per worker, not once for each of the 50 folds


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "kind", ["threads", *{"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}]
)
def test_it_runs_inside_the_users_own_workers(kind):
    call = partial(rc.calibrate, FIT, B=200, seed=1)
    expected, before = call().table, threadpool_info()
    pool = (
        ThreadPoolExecutor(3)
        if kind == "threads"
        else ProcessPoolExecutor(2, multiprocessing.get_context(kind))
    )
    with pool:
        for future in [pool.submit(call) for _ in range(3)]:
            same(future.result(timeout=200).table, expected)
        if kind != "threads":
            assert pool.submit(Workers.of, None, False).result(timeout=200).count == 1
    assert threadpool_info() == before


def test_a_thread_limit_is_kept(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert Workers.of(None, False).count == 1


def test_the_bar_goes_to_stderr_and_only_when_wanted(capsys):
    rc.validate(FIT, seed=1)
    assert capsys.readouterr() == ("", "")
    rc.validate(FIT, seed=1, progress=True)
    assert "Resampling" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_long_run():
    code = (
        "import signal, rmscal as rc; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "rc.validate(rc.lrm('y > 3 ~ log(s + 1)', "
        "rc.datasets.insteval().assign(s=range(73421))), B=100000, progress=True)"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.PIPE) as child:
        shown = b""
        while shown.count(b"Resampling") < 3 and (more := child.stderr.read1()):
            shown += more
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()
