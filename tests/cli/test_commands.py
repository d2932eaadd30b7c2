import html
import inspect
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rmscal as rc
from rmscal.cli.main import main
from tests.support import mk, risks, same

DATA = mk(300).assign(p=risks(300)[0], site=["=1+1", "$a_{b$", "c"] * 100, w=1 + np.arange(300) % 2)
FORMULA = ["--formula", "y ~ rcs(x, 3) + z"]
PREDICTED = ["--predicted", "p", "--outcome", "y"]


@pytest.fixture(autouse=True)
def _in_a_folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.to_csv("d.csv", index=False, sep=";", decimal=",")


def run(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_demo_prints_the_published_lines_and_saves_both_figures():
    result = run("demo")
    assert result.stdout.startswith(
        "n=1000   Mean absolute error=0.031   Mean squared error=0.00131\n0.9 Quantile of "
        "absolute error=0.053\n"
    )
    assert [
        file.read_bytes()[1:4]
        for file in Path("rmscal-demo").iterdir()
        if str(file) in result.output
    ] == [b"PNG"] * 2


def fit(**options):
    return rc.lrm(FORMULA[1], DATA, **options)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["calibrate", *FORMULA, "--seed", "1"], lambda: rc.calibrate(fit(), seed=1)),
        (
            [
                "validate",
                *FORMULA,
                "-B",
                "9",
                "--seed",
                "1",
                "--bw",
                "--force",
                "z",
                "--conf_int",
                "0.9",
                "--group",
                "site",
            ],
            lambda: rc.validate(fit(), B=9, seed=1, bw=True, force="z", conf_int=0.9, group="site"),
        ),
        (
            [
                "validate",
                *FORMULA,
                "--seed",
                "1",
                "--penalty",
                "simple=1,nonlinear=4",
                "--freq-weights",
                "w",
                "--event",
                "0",
                "--as-rms",
            ],
            lambda: rc.validate(
                fit(penalty={"simple": 1, "nonlinear": 4}, freq_weights="w", event=0),
                seed=1,
                as_rms=True,
            ),
        ),
        (
            ["validate", "--formula", "x ~ z", "--fitter", "ols", "--seed", "1"],
            lambda: rc.validate(rc.ols("x ~ z", DATA), seed=1),
        ),
        (
            [
                "assess",
                *PREDICTED,
                "--seed",
                "1",
                "--by",
                "site",
                "--thresholds",
                "0.1,0.2",
                "--weights",
                "w",
            ],
            lambda: rc.assess(
                DATA["p"],
                DATA["y"],
                seed=1,
                by=DATA["site"],
                thresholds=[0.1, 0.2],
                weights=DATA["w"],
            ),
        ),
        (["validate", *PREDICTED], lambda: rc.val_prob(DATA["p"], DATA["y"])),
        (
            ["calibrate", *PREDICTED, "--smoother", "bins"],
            lambda: rc.cal_curve(DATA["p"], DATA["y"], smoother="bins"),
        ),
    ],
)
def test_commands_print_what_python_prints(arguments, expected):
    assert run(arguments[0], "d.csv", *arguments[1:]).stdout == f"{expected()}\n"


@pytest.mark.parametrize("command", ["calibrate", "validate", "assess"])
def test_every_python_option_has_its_flag(command):
    flags = {option.name for option in main.commands[command].params}
    assert set(inspect.signature(getattr(rc, command)).parameters) - flags <= {"fit", "p", "y"}
    assert f"rmscal {command} " in run(command, "--help").output


def test_outputs_and_a_saved_model():
    run(
        "validate",
        "d.csv",
        *FORMULA,
        "--seed",
        "1",
        "--out",
        "v.json",
        "--plot",
        "v.pdf",
        "--save-model",
        "m.json",
    )
    rows = pd.DataFrame(json.loads(Path("v.json").read_text())["table"])
    same(rows.iloc[:, 1:], rc.validate(fit(), seed=1).table)
    assert Path("v.pdf").read_bytes().startswith(b"%PDF")
    run("assess", "d.csv", "--model", "m.json", "--by", "site", "--out", "a.csv", "--plot", "a.svg")
    table = pd.read_csv("a.csv", index_col=[0, 1])
    same(table.loc[("Overall", "AUC"), "estimate"], fit().stats["C"])
    assert "'=1+1" in table.index


@pytest.mark.parametrize("arguments", [[*FORMULA, "-B", "12"], PREDICTED])
def test_a_reports_python_runs_beside_its_file(arguments, capsys):
    assert run("report", "d.csv", *arguments, "--seed", "1").stderr == "Saved report.html\n"
    code = (
        Path("report.html")
        .read_text(encoding="utf-8")
        .split("import rmscal as rc")[1]
        .split("</pre>")[0]
    )
    exec(html.unescape(code), {"rc": rc})
    assert "Net benefit" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "d.csv", "--formula", "y ~ sites"], "Did you mean 'site'?"),
        (["validate", "absent.csv", *FORMULA], "No such file"),
        (["validate", "d.csv"], "one of --formula"),
        (["validate", "d.csv", *FORMULA, "-B", "0"], "B must be at least 1"),
        (["validate", "d.csv", *FORMULA, "-B", "many"], "not a valid integer"),
        (["validate", "d.csv", *FORMULA, "--out", "d.csv"], "would overwrite"),
        (["validate", "d.csv", *FORMULA, "--out", "v.csv", "--plot", "no/v.png"], "no such folder"),
        (["validate", "d.csv", *FORMULA, "--plot", "v.gif"], "must end in"),
        (["validate", "d.csv", *PREDICTED, "--bw"], "--bw does not apply"),
        (
            ["assess", "d.csv", "--predicted", "x", "--outcome", "y", "--out", "a.csv"],
            "probabilities",
        ),
        (["assess", "d.csv", "--predicted", "p"], "--outcome"),
        (["report", "d.csv", "--model", "d.csv"], "not valid JSON"),
    ],
)
def test_bad_input_ends_in_one_line_and_writes_nothing(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr
    assert [file.name for file in Path().iterdir()] == ["d.csv"]


def test_version():
    assert rc.__version__ in run("--version").output


def test_a_saved_model_keeps_its_event_and_its_selection():
    run(
        "validate",
        "d.csv",
        "--formula",
        "y ~ x + z + w",
        "--event",
        "0",
        "--bw",
        "--save-model",
        "m.json",
    )
    same(rc.load("m.json").params, [*rc.lrm("y ~ x + z", DATA, event=0).params, 0], 1e-8)
    with_outcome, without = (
        run("validate", "d.csv", "--model", "m.json", *more).stdout
        for more in (["--outcome", "y"], [])
    )
    assert with_outcome == without != ""


@pytest.mark.parametrize(
    "repeated",
    [
        ["--seed", "1", "--seed", "2"],
        ["-B", "5", "-B", "6"],
        ["--formula", "y ~ x"],
        ["--out", "a.csv", "--out", "b.csv"],
        ["--cluster", "site", "--cluster", "w"],
        ["--penalty", "1", "--penalty", "2"],
    ],
)
def test_no_repeated_option_is_dropped(repeated):
    result = run("validate", "d.csv", *FORMULA, *repeated)
    assert result.exit_code == 2
    assert f"{repeated[0]} takes one value" in result.stderr


def test_a_tilde_is_the_home_folder_even_where_the_shell_leaves_it(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    run("validate", "~/d.csv", *FORMULA, "-B", "3", "--save-model", "~/m.json")
    same(rc.load("~/m.json").params, fit().params)
    assert "would overwrite" in run("validate", "d.csv", *FORMULA, "--out", "~/d.csv").stderr


def test_clusters_reach_the_fit_and_so_a_saved_model():
    data = DATA.assign(family=np.arange(300) // 5)
    data.to_csv("d.csv", index=False)
    options = ["--cluster", "family", "--seed", "1", "--save-model", "m.json"]
    printed = run("validate", "d.csv", *FORMULA, *options).stdout
    clustered = rc.lrm(FORMULA[1], data, cluster="family")
    assert printed == f"{rc.validate(clustered, cluster='family', seed=1)}\n"
    same(rc.load("m.json").anova().table["P"], clustered.anova().table["P"])
    assert not np.allclose(fit().anova().table["P"], clustered.anova().table["P"], atol=0)


def test_by_can_be_repeated():
    by = ["--by", "site", "--by", "w", "--seed", "1"]
    expected = rc.assess(DATA["p"], DATA["y"], by=DATA[["site", "w"]], seed=1)
    assert run("assess", "d.csv", *PREDICTED, *by).stdout == f"{expected}\n"
    assert run("report", "d.csv", *PREDICTED, *by).exit_code == 0
    page = Path("report.html").read_text(encoding="utf-8")
    groups = expected.table.index.unique(0)
    assert len(groups) == 1 + 3 * 2
    assert all(html.escape(group) in page for group in groups.drop("Overall"))
