import inspect
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import rmscal as rc
from tests.support import mk, quiet


def python(code, **settings):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300, **settings
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_importing_loads_nothing_heavy():
    code = "import sys, rmscal, rmscal.cli.main; print({'numpy', 'pandas', 'numba'} & set(sys.modules))"
    assert python(code) == "set()"


def test_every_public_name_is_there_and_documented():
    assert all(getattr(rc, name).__doc__ for name in rc.__all__)


@pytest.mark.parametrize("name", sorted({*filter(str.islower, rc.__all__)} - {"datasets"}))
def test_each_function_is_a_reference(name):
    function = getattr(rc, name)
    doc = inspect.getdoc(function)
    assert [p for p in inspect.signature(function).parameters if f"\n    {p}: " not in doc] == []
    assert "Returns:" in doc
    assert ">>>" in doc


def test_shared_options_show_in_the_signature_and_refuse_strangers():
    assert inspect.signature(rc.calibrate).parameters["sls"].default == 0.05
    for verb in (rc.validate, rc.calibrate, rc.decision_curve, rc.instability, rc.report):
        assert {"subset", "as_rms", "bw"} <= inspect.signature(verb).parameters.keys()
    with pytest.raises(TypeError, match=r"validate.*'b'"):
        rc.validate(None, b=200)


def test_it_works_where_no_cache_can_be_written(tmp_path):
    copy = shutil.copytree(
        Path(rc.__file__).parent, tmp_path / "rmscal", ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in [path.parent for path in copy.rglob("__init__.py")]:
        (package / "__pycache__").touch()  # a file in its place stops even root
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(copy / "py.typed"))
    code = "import rmscal as rc; print(rc.__file__, rc.RRandom(124).sample(1000, 2, replace=True))"
    assert (
        python(code, cwd=tmp_path, env=os.environ | blocked) == f"{copy / '__init__.py'} [320 166]"
    )


@pytest.fixture(scope="module")
def results():
    data = mk()
    fit, linear = rc.lrm("y ~ rcs(x, 3) + z", data), rc.ols("x ~ z + y", data)
    p, y = fit.predict(), fit.y
    with quiet():
        return [
            fit,
            linear,
            fit.anova(),
            fit.effects(),
            linear.effects(),
            fit.partial_effect("x", by="z"),
            rc.fastbw(fit),
            rc.pentrace(fit, [1, 2]),
            rc.lrtest(fit, rc.lrm("y ~ x", data)),
            *(
                verb(model, B=12, seed=1)
                for verb in (rc.calibrate, rc.validate, rc.instability)
                for model in (fit, linear)
            ),
            rc.validate(fit, method="crossvalidation", bw=True, seed=1),
            rc.decision_curve(fit, B=12, seed=1),
            rc.decision_curve(p, y),
            rc.val_prob(p, y),
            rc.val_prob(p, y, group=data["z"]),
            *(
                rc.cal_curve(p, y, smoother=name)
                for name in ("loess", "lowess", "spline", "bins", "isotonic")
            ),
            rc.assess(p, y, seed=1),
            rc.assess(p, y, by=data["z"] > 0, seed=1),
            rc.quantile_calibration(stats.norm(), data["x"]),
            rc.recalibrate(p, y, seed=1),
            rc.recalibrate(stats.norm(), data["x"], seed=1),
        ]


def test_results_pickle_and_print_alike(results):
    for result in results:
        assert str(pickle.loads(pickle.dumps(result))) == str(result)
        assert "<t" in result._repr_html_()


def test_results_are_frozen(results):
    for result in results:
        with pytest.raises(AttributeError):
            setattr(result, next(iter(vars(result))), None)


def test_results_draw_on_the_axes_given(results):
    from matplotlib.figure import Figure

    for result in filter(lambda result: hasattr(result, "plot"), results):
        ax = Figure().add_subplot()
        assert result.plot(ax) is ax
        assert ax.lines
        assert ax.get_xlabel()
        ax.figure.draw_without_rendering()
