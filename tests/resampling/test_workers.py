import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest
import sklearn
from distributed import Client, LocalCluster
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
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


def noisy(rows, y):
    """Draws from the global generator, with a pause in which another thread could do so too."""
    time.sleep(0.002)
    chosen = np.random.choice(len(y), len(y))  # noqa: NPY002
    return LogisticRegression().fit(rows.iloc[chosen], y.iloc[chosen])


def jitter(rows):
    time.sleep(0.002)
    return rows + np.random.normal(size=rows.shape)  # noqa: NPY002


RANDOM_LEARNERS = [
    noisy,
    make_pipeline(FunctionTransformer(jitter), LogisticRegression()),
    GridSearchCV(LogisticRegression(), {"C": [0.03, 0.1, 1]}, cv=KFold(2, shuffle=True)),
]


@pytest.mark.parametrize("learner", RANDOM_LEARNERS)
def test_threads_give_the_seeds_result(learner):
    call = partial(rc.validate, rc.procedure(learner, DATA, "y"), B=4, repeats=2, seed=1)
    expected = call().table
    with joblib.parallel_config(backend="threading"):
        same(call(n_jobs=4).table, expected, 1e-10)


def test_threaded_dask_workers_give_the_seeds_result():
    call = partial(rc.validate, rc.procedure(noisy, DATA, "y"), B=4, repeats=2, seed=1)
    expected = call().table
    with (
        Client(processes=False, n_workers=1, threads_per_worker=4, dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        same(call().table, expected, 1e-10)


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_workers_take_over_scikit_learns_settings(backend):
    by_name = FunctionTransformer(lambda rows: rows[["x"]])
    model = rc.procedure(make_pipeline(StandardScaler(), by_name, LogisticRegression()), DATA, "y")
    with sklearn.config_context(transform_output="pandas"), joblib.parallel_config(backend):
        alone, shared = (rc.validate(model, B=3, repeats=1, seed=1, n_jobs=n) for n in (1, 2))
    same(shared.table, alone.table)


@pytest.mark.skipif(joblib.__version__.startswith("1.4."), reason="it takes no context")
def test_spawned_processes_of_the_multiprocessing_backend_take_a_lambda():
    model = rc.procedure(lambda rows, y: LogisticRegression().fit(rows, y), DATA, "y")
    expected = rc.validate(model, seed=1, repeats=2).table
    with joblib.parallel_config("multiprocessing", context=multiprocessing.get_context("spawn")):
        same(rc.validate(model, seed=1, repeats=2, n_jobs=2).table, expected)


def test_a_procedure_can_resample_in_threads_within_itself():
    def recalibrated(rows, y):
        inner = rc.procedure(noisy, rows, y)
        with joblib.parallel_config(backend="threading"):
            repair = rc.recalibrate(inner, B=2, seed=1, n_jobs=2)
        return lambda new: repair.predict(inner.predict(new))

    assert not rc.validate(rc.procedure(recalibrated, DATA, "y"), B=2, repeats=1, seed=1).failures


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
    "kind", ["threads", *sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})]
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
