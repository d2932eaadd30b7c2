import os
import shutil
import subprocess

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import rmscal as rc
from rmscal.regression.refitting import RegressionModel
from tests.support import mk, quiet, real, refused, risks, same, warned

HOSTILE = "<script>alert(1)</script> $\\frac{ '\"`"
DATA = (
    real("gbsg")
    .assign(
        arm=lambda d: np.where(d["hormon"], HOSTILE, "none"),
        size=lambda d: d["size"].mask(d.index < 4),
    )
    .rename(columns={"age": "age <years>"})
)
FORMULA = "status ~ rcs(`age <years>`, 3) + size + sqrt(nodes) + arm"


@pytest.fixture(scope="module")
def page():
    fit = rc.lrm(FORMULA, DATA)
    return rc.report(fit, B=30, seed=1, by="arm", thresholds=0.3, title=HOSTILE, as_rms=True)


def test_one_pass_gives_what_the_functions_give(monkeypatch):
    fit, sizes, refit = rc.lrm("y ~ x + z", mk()), [], RegressionModel.refit
    monkeypatch.setattr(
        RegressionModel,
        "refit",
        lambda self, batch: sizes.append(len(batch.counts)) or refit(self, batch),
    )
    results = rc.report(fit, seed=1).results
    assert sum(sizes) == 500
    for name in ("validate", "calibrate", "decision_curve", "instability"):
        same(results[name].table, getattr(rc, name)(fit, B=500, seed=1).table)


def test_it_holds_every_section(page):
    for words in (
        "size missing",
        "Odds Ratio",
        "AUC (C)",
        "Net benefit",
        "MAPE",
        "Subgroups",
        "TRIPOD+AI item 18f",
        "restricted cubic spline with knots",
        "30 bootstrap resamples",
        "set.seed(1)",
    ):
        assert words in page.html
    assert "<script" not in page.html
    assert page.html.count("<tr>") < 100  # no row per subject


def test_its_python_code_prints_its_numbers(page, capsys):
    exec(page.code["Python"], {"data": DATA})
    printed = capsys.readouterr().out
    for name in ("validate", "calibrate", "decision_curve", "instability", "assess"):
        assert str(page.results[name]) in printed


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with rms")
def test_its_r_code_prints_its_numbers(page, tmp_path):
    DATA.to_csv(tmp_path / "d.csv", index=False)
    opening = "if (!requireNamespace('rms')) quit(status = 77)\n"
    opening += "d <- read.csv('d.csv', check.names = FALSE, na.strings = '')\n"
    (tmp_path / "run.R").write_text(opening + page.code["R"])
    done = subprocess.run(["Rscript", "run.R"], cwd=tmp_path, capture_output=True, text=True)
    if done.returncode == 77:
        pytest.skip("needs rms")
    printed, ours = (
        " ".join(done.stdout.split()),
        [str(page.results[name]).splitlines() for name in ("validate", "calibrate")],
    )
    for line in [*ours[0][:12], *ours[1][:2]]:
        assert " ".join(line.split()) in printed, done.stderr


def test_warnings_from_fitting_and_resampling_are_listed():
    data = mk(100).assign(g=["b"] * 2 + ["a"] * 98, y=lambda d: [1, 1, *d["y"][2:]])
    with quiet():
        html = rc.report(rc.lrm("y ~ x + g", data), B=30, seed=2).html
    listed = html.split("<h2>Warnings")[1].split("<h2>")[0]
    assert "Separation" in listed
    assert "resamples were dropped" in listed


@pytest.mark.parametrize(
    ("fit", "options", "words"),
    [
        (lambda: rc.lrm("grade ~ size + nodes", DATA), {"B": 12}, "proportional odds"),
        (
            lambda: rc.ols("log(rfstime) ~ size + nodes", DATA, penalty=2),
            {"B": 12, "cluster": "pgr"},
            "ridge penalty",
        ),
        (
            lambda: rc.lrm("status ~ size + nodes + meno", DATA),
            {"method": "crossvalidation", "bw": True},
            "backward elimination",
        ),
        (
            lambda: rc.procedure(LogisticRegression(), mk(), "y"),
            {"repeats": 1},
            "the whole procedure",
        ),
    ],
)
def test_the_methods_follow_what_was_run(fit, options, words):
    assert words in rc.report(fit(), seed=1, **options).html.split("<h2>Methods")[1]


def test_predictions_alone_give_an_external_report_without_tiny_groups(tmp_path):
    p, y = risks()
    with warned("under 10 rows"):
        page = rc.report(
            p, y, by=["lonely"] + ["a", "b", "c"] * 333, seed=1, out=tmp_path / "r.html"
        )
    assert (tmp_path / "r.html").read_text(encoding="utf-8") == page.html
    assert "lonely" not in page.html
    same(page.results["assess"].table.loc["Overall"], rc.assess(p, y, seed=1).table)
    with refused("B= is for resampling"):
        rc.report(p, y, B=10)


def test_a_browser_opens_it_with_no_error_and_no_request(page, tmp_path):
    if not (browser := os.environ.get("CHROMIUM") or shutil.which("chromium")):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    page.save(file := tmp_path / "report.html")
    events, requests = [], []
    with sync_playwright() as driver:
        quietly = ["--disable-background-networking", "--disable-component-update"]
        tab = driver.chromium.launch(executable_path=browser, args=quietly).new_page()
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda what: events.append(what))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(file.as_uri())
        assert tab.inner_text("h1") == HOSTILE
        assert (
            tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 9
        )
        tab.set_viewport_size({"width": 360, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.pdf().startswith(b"%PDF")
    assert events == []
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]


def test_a_changed_column_is_not_passed_off_as_the_original():
    data = mk().assign(w=np.arange(1, 201))
    code = rc.report(rc.lrm("y ~ x", data, weights=1 / data["w"]), B=12, seed=1).code["Python"]
    assert "weights=weights" in code


def test_limits_are_finite_where_few_resamples_differ():
    rng, data = rc.RRandom(124), rc.datasets.insteval()
    fit = rc.lrm(
        "y > 3 ~ studage + lectage + service + dept", data.iloc[rng.sample(len(data), 1000)]
    )
    assert np.isfinite(rc.report(fit, seed=1).results["decision_curve"].table).all(axis=None)
