"""The R in a report runs in R, and fits the model that was reported."""

import html
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import rmscal as rc
from rmscal.cli.main import main
from tests.support import mk, quiet, same

DATA = mk(240).assign(
    bmi=lambda d: (27 + 4 * d["z"]).round(1).mask(d.index == 5),
    city=["Zürich", "Orléans", "Bern"] * 80,
    stage=[1, 1, 2, 3] * 60,
    grade=lambda d: np.digitize(d["x"] + d["y"], [0, 1]) * 2,
    site=np.arange(240) // 4,
)


def has_rms():
    found = shutil.which("Rscript")
    return found and not subprocess.run([found, "-e", "find.package('rms')"]).returncode


pytestmark = pytest.mark.skipif(not has_rms(), reason="needs R with rms")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def r_of_report(file, formula, *options):
    arguments = ["report", file, "--formula", formula, "-B", "4", "--seed", "1", *options]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    page = Path("report.html").read_text(encoding="utf-8")
    return "library(rms)" + html.unescape(page.split("library(rms)")[1].split("</pre>")[0])


def run_in_r(scripts):
    """Each script's deviance, and all that was printed. One session, as R is slow to load rms."""
    deviance = "\ncat('\\ndeviance', format(tail(fit$deviance, 1), digits = 12), '\\n')\n"
    Path("run.R").write_text("".join(script + deviance for script in scripts), encoding="utf-8")
    command = ["Rscript", "--encoding=UTF-8", "run.R"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return [float(found) for found in re.findall(r"\ndeviance (\S+)", done.stdout)], done.stdout


def deviance(formula, data=DATA):
    with quiet():
        fit = rc.lrm(formula, data)
    return -2 * np.log(np.where(fit.y == 1, fit.predict(), 1 - fit.predict())).sum()


def test_predictors_that_are_computed_in_the_formula():
    formulas = [
        "y ~ x + I(bmi > 27)",
        "y ~ x * cut(bmi, c(0, 25, 30, Inf))",
        "y ~ bmi + I(bmi^2) + (x > 0)",
        "y ~ x + ifelse(bmi > median(bmi), 'high', 'low') + factor(stage)",
        "y ~ rcs(scale(bmi), 3) + relevel(factor(city), 'Orléans') + ordered(stage)",
        "y ~ x + I(city == 'Bern') + log(bmi) + offset(z / 2)",
        "y ~ city/bmi",
        "y ~ rcs(x, 3) + city + rcs(x, 3) %ia% city",
    ]
    DATA.to_csv("d.csv", index=False)
    theirs, _ = run_in_r([r_of_report("d.csv", formula) for formula in formulas])
    same(theirs, list(map(deviance, formulas)), 1e-6)


def test_each_encoding_has_its_name_in_r():
    encodings = ["latin-1", "windows-1252", "mac_roman", "utf-16-le", "utf-8-sig", "iso8859_15"]
    for encoding in encodings:
        DATA.to_csv(f"{encoding}.csv", index=False, encoding=encoding)
    scripts = [r_of_report(f"{name}.csv", "y ~ x + city", "--encoding", name) for name in encodings]
    same(run_in_r(scripts)[0], [deviance("y ~ x + city")] * len(encodings), 1e-6)


def test_clusters_give_robust_errors_in_r_too():
    data = DATA.assign(bmi=DATA["bmi"].mask(DATA.index < 3))
    data.to_csv("d.csv", index=False)
    _, printed = run_in_r([r_of_report("d.csv", "y ~ x + bmi", "--cluster", "site")])
    fit = rc.lrm("y ~ x + bmi", data, cluster="site")
    error = float(re.search(r"\nx +\S+ +(\S+)", printed)[1])
    assert "Cluster on" in printed
    assert error == pytest.approx(fit.bse["x"], rel=0.02)  # ours has Stata's correction


def test_an_ordered_outcome():
    DATA.to_csv("d.csv", index=False)
    _, printed = run_in_r([r_of_report("d.csv", "ordered(grade) ~ z")])
    slope = float(re.search(r"\nz +(\S+)", printed)[1])
    same(slope, rc.lrm("ordered(grade) ~ z", DATA).params["z"], 1e-4)


def test_r_reads_a_file_as_it_was_read():
    coded = DATA.assign(dx=["250.1", "250.10", "038.9"] * 80).drop(columns="city")
    coded.to_csv("codes.csv.gz", index=False)
    coded.to_csv("table.txt", sep=" ", index_label=False, na_rep="NA")
    scripts = [r_of_report(name, "y ~ bmi + factor(dx)") for name in ("codes.csv.gz", "table.txt")]
    same(run_in_r(scripts)[0], [deviance("y ~ bmi + factor(dx)", coded)] * 2, 1e-6)
