import html
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rmscal as rc
from rmscal.cli.main import main
from tests.support import quiet, same

DATA = rc.datasets.gbsg().assign(
    years=lambda d: d["rfstime"] / 365.25,
    risk=lambda d: 1 - np.exp(-0.45 * d["nodes"] ** 0.4),
    how=lambda d: np.where(d["status"] == 0, "alive", np.where(d["pid"] % 4, "relapse", "death")),
)
FORMULA = "Surv(years, status) ~ log(nodes) + hormon + er"
PREDICTED = ["--predicted", "risk", "--outcome", "Surv(years, status)", "--u", "5"]
RESAMPLED = ["--formula", FORMULA, "--u", "5", "-B", "10", "--seed", "1"]
Y = rc.Surv(DATA["years"], DATA["status"])


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("d.csv", index=False)


def run(command, *arguments):
    return CliRunner().invoke(main, [command, "d.csv", *arguments], catch_exceptions=False)


def fit():
    return rc.cph(FORMULA, DATA)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["calibrate", *RESAMPLED], lambda: rc.calibrate(fit(), u=5, B=10, seed=1)),
        (
            ["calibrate", *RESAMPLED, "--cmethod", "KM", "--m", "200"],
            lambda: rc.calibrate(fit(), u=5, B=10, seed=1, cmethod="KM", m=200),
        ),
        (["validate", *RESAMPLED], lambda: rc.validate(fit(), u=5, B=10, seed=1)),
        (["calibrate", *PREDICTED], lambda: rc.cal_curve(DATA["risk"], Y, u=5)),
        (["validate", *PREDICTED, "--seed", "1"], lambda: rc.assess(DATA["risk"], Y, u=5, seed=1)),
        (["assess", *PREDICTED, "--seed", "1"], lambda: rc.assess(DATA["risk"], Y, u=5, seed=1)),
        (
            [
                *("assess", "--predicted", "risk", "--outcome", "Surv(years, how)", "--u", "5"),
                *("--cause", "relapse", "--censored", "alive", "--seed", "1"),
            ],
            lambda: rc.assess(
                DATA["risk"],
                rc.Surv(DATA["years"], DATA["how"], cause="relapse", censored="alive"),
                u=5,
                seed=1,
            ),
        ),
    ],
)
def test_a_command_prints_and_saves_what_python_gives(arguments, expected):
    result = run(*arguments, "--out", "t.csv")
    assert result.exit_code == 0, result.output
    with quiet():
        assert str(expected()) in result.stdout
    assert len(pd.read_csv("t.csv")) > 1


def test_a_saved_model_is_exact_at_the_commands_horizon():
    options = ["--formula", FORMULA, "--u", "4.321", "-B", "2", "--save-model", "m.json"]
    assert run("validate", *options).exit_code == 0
    expected = rc.assess(fit().predict(u=4.321), Y, u=4.321)
    assert run("assess", "--model", "m.json", "--u", "4.321", "--out", "t.csv").exit_code == 0
    same(pd.read_csv("t.csv")["estimate"].to_numpy(), expected.table["estimate"].to_numpy(), 1e-6)


def test_the_model_after_step_down_has_its_own_baseline():
    assert run("report", *RESAMPLED, "--bw", "--save-model", "m.json").exit_code == 0
    selected = rc.cph("Surv(years, status) ~ log(nodes) + hormon", DATA)
    same(rc.load("m.json").predict(DATA, u=5).to_numpy(), selected.predict(u=5).to_numpy(), 1e-5)
    page = html.unescape(Path("report.html").read_text(encoding="utf-8"))
    written, expected = (
        float(re.search(r"S0 <- ([\d.]+)", text)[1]) for text in (page, selected.equation(u=5).text)
    )
    assert written == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["report", "--formula", FORMULA], "needs a horizon"),
        (["assess", *PREDICTED[:4]], "needs a horizon"),
        (["assess", *PREDICTED[:3], "Surv(years, how)", "--u", "5"], "cause"),
        (["assess", *PREDICTED[:3], "Surv(years / 2, status)", "--u", "1"], "must name columns"),
    ],
)
def test_what_is_lacking_is_named(arguments, words):
    result = run(*arguments)
    assert result.exit_code
    assert words in result.output
