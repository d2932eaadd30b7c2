"""What differs on Windows and macOS, or on a troubled disk, as far as it can be simulated."""

import base64
import os
import stat
import subprocess
import sys
import threading
import tomllib
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import threadpoolctl

import rmscal as rc
from rmscal.cli.main import main, script
from rmscal.files.writing import replacing, write_text
from rmscal.numerics import threads
from rmscal.reporting.page import Figure
from tests.support import mk, refused, risks

ROOT = Path(__file__).parents[1]
ASSESS = ["assess", "d.csv", "--predicted", "p", "--outcome", "y", "--by", "age", "-B", "20"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's permissions and limits")


@pytest.fixture
def folder(tmp_path):
    p, y = risks(200)
    mk().assign(p=p, y=y, age=["<65", "≥65"] * 100).to_csv(tmp_path / "d.csv", index=False)
    return tmp_path


def python(folder, *arguments, stdout=subprocess.PIPE, **environment):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(Path(rc.__file__).parents[1])} | environment,
        stdout=stdout,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def test_a_pipe_in_a_windows_code_page_loses_nothing(folder):
    done = python(folder, "-m", "rmscal", *ASSESS, "--out", "a.csv", PYTHONIOENCODING="cp1252")
    assert "≥65" in done.stdout, done.stderr
    assert "≥65" in (folder / "a.csv").read_text(encoding="utf-8")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_output_to_a_full_disk_ends_in_one_line(folder):
    with open("/dev/full", "wb") as full:
        done = python(folder, "-m", "rmscal", *ASSESS, stdout=full)
    assert done.stderr == "Error: Cannot write the output: No space left on device.\n"
    assert done.returncode == 2


def test_click_is_told_to_leave_a_formula_alone_on_windows(monkeypatch):
    told = {}
    monkeypatch.setattr(main, "main", lambda **settings: told.update(settings))
    monkeypatch.setattr("rmscal.cli.main.sys", SimpleNamespace(stdout=None, stderr=None))
    monkeypatch.setattr("rmscal.cli.main.gc", SimpleNamespace(set_threshold=int, freeze=int))
    script()
    assert told == {"windows_expand_args": False}


def test_a_draft_lies_beside_its_file_and_so_inherits_the_folders_permissions(tmp_path):
    (tmp_path / "ordinary").touch()
    with replacing(tmp_path / "a.txt") as draft:
        assert draft.parent == tmp_path.resolve()
    assert (tmp_path / "a.txt").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


@posix_only
def test_a_private_file_stays_private_while_it_is_replaced(tmp_path):
    (tmp_path / "a.txt").touch(0o600)
    with replacing(tmp_path / "a.txt") as draft:
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / "a.txt").stat().st_mode) == 0o600


def test_a_file_that_excel_holds_open_is_kept_and_named(tmp_path, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Access is denied")

    write_text(tmp_path / "a.csv", "old\n")
    monkeypatch.setattr(Path, "replace", denied)
    with refused("a.csv: Access is denied. If it is open in another program, close it"):
        write_text(tmp_path / "a.csv", "new\n")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old\n"]


DRAW = "import rmscal as rc; print(rc.RRandom(124).sample(1000, 2, replace=True))"


def test_a_damaged_compile_cache_is_made_again(tmp_path):
    def drawn():
        return python(tmp_path, "-c", DRAW, NUMBA_CACHE_DIR=str(tmp_path)).stdout

    assert drawn() == "[320 166]\n"
    for pattern in ("*.nbi", "*.nbc"):
        files = list(tmp_path.rglob(pattern))
        assert files
        for file in files:
            file.write_bytes(b"")
        assert drawn() == "[320 166]\n"
        assert all(file.stat().st_size for file in files)


@posix_only
def test_a_compile_cache_on_a_full_disk_is_done_without(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    done = python(tmp_path, "-B", "-c", full + DRAW, NUMBA_CACHE_DIR=str(tmp_path))
    assert done.stdout == "[320 166]\n", done.stderr


def overlapping(observe):
    """What two threads see inside and after the limit, when the first to enter leaves first."""
    step = threading.Barrier(2, timeout=30)

    def work(waits_before):
        for _ in range(waits_before):
            step.wait()
        with threads.single_threaded_blas():
            inside = observe()
            step.wait()
            step.wait()
        for _ in range(1 - waits_before):
            step.wait()
        step.wait()
        return inside, observe()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(work, (0, 1)))


def test_overlapping_threads_leave_blas_as_it_was():
    def counts():
        return [each.num_threads for each in threads._blas().lib_controllers]

    before = counts()
    assert overlapping(counts) == [([1] * len(before), before)] * 2


class PerThread(threading.local):
    """Stands in for MKL under threadpoolctl, and for Accelerate."""

    filepath, num_threads, threading_model = "mkl", 8, 0

    @property
    def lib_controllers(self):
        return [self]

    def select(self, filepath):
        return self

    @contextmanager
    def limit(self, limits):
        before, self.num_threads = self.num_threads, limits
        yield
        self.num_threads = before

    def BLASGetThreading(self):
        return self.threading_model

    def BLASSetThreading(self, model):
        self.threading_model = model


def test_limits_that_hold_per_thread_are_set_and_lifted_in_each(monkeypatch):
    library = PerThread()
    monkeypatch.setattr(threads, "_blas", lambda: library)
    monkeypatch.setattr(threads, "_accelerate", lambda: library)
    seen = overlapping(lambda: (library.num_threads, library.threading_model, np.geterr()["over"]))
    assert seen == [((1, 1, "ignore"), (8, 0, "warn"))] * 2


def test_a_figure_keeps_its_text_and_changes_no_setting_even_while_drawn():
    def shared():
        return list(warnings.filters), dict(dict.items(matplotlib.rcParams))

    def draw(ax):
        assert shared() == before
        ax.plot([1, 2], marker="o", label="男性 <b>")
        ax.legend()

    with matplotlib.rc_context({"text.usetex": True}), warnings.catch_warnings():
        Figure("", lambda ax: None).source()  # imports may add filters
        warnings.filterwarnings("error", "Glyph")
        before = shared()
        first, second = (Figure("", draw).source() for _ in range(2))
    assert first == second
    assert "男性 <b>" in ElementTree.fromstring(base64.b64decode(first.split(",")[1])).itertext()


def test_reports_in_several_threads_agree_and_change_no_setting():
    def shared():
        blas = [each["num_threads"] for each in threadpoolctl.threadpool_info()]
        return list(warnings.filters), dict(dict.items(matplotlib.rcParams)), blas

    def page(_):
        return rc.report(*risks(300), seed=1).html

    alone, before = page(0), shared()
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(page, range(3))) == {alone}
    assert shared() == before


def test_the_licence_names_those_of_the_data_too():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    names = {name.split("-")[0] for name in project["license"].split(" AND ")}
    texts = {file.name for pattern in project["license-files"] for file in ROOT.glob(pattern)}
    assert (names, texts) == ({"BSD", "GPL", "LGPL"}, {"LICENSE", "GPL-2", "LGPL-2"})
