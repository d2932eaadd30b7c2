import subprocess

import numpy as np
import pandas as pd
import pytest

import rmscal as rc
from tests.reporting.test_r_code import has_rms
from tests.support import quiet, same

DATA = rc.datasets.gbsg().assign(
    years=lambda d: d["rfstime"] / 365.25,
    cause=lambda d: d["status"] * np.where(d["pid"] % 4, 1, 2),
)
FORMULA = "Surv(years, status) ~ rcs(age, 3) + log(nodes) + strat(meno) + hormon"


@pytest.fixture(scope="module")
def page():
    with quiet():
        return rc.report(rc.cph(FORMULA, DATA), u=5, by="hormon", B=10, seed=1)


def test_it_holds_the_verbs_own_results_and_the_test_of_proportional_hazards(page):
    fit = rc.cph(FORMULA, DATA)
    with quiet():
        same(page.results["validate"].table, rc.validate(fit, u=5, B=10, seed=1).table)
    assert all(part.html() in page.html for part in fit.proportional_hazards().printout())
    assert "S0 &lt;- " in page.html


def test_its_python_code_prints_its_numbers(page, capsys):
    fit = rc.cph("Surv(years, cause) ~ age + log(nodes)", DATA[::2], cause=1)
    with quiet():
        for report, data, names in (
            (page, DATA, ["validate", "calibrate", "decision_curve", "assess"]),
            (rc.report(fit, u=5, B=10, seed=1), DATA[::2], ["validate", "calibrate"]),
            (rc.report(fit, data=DATA[1::2], u=5, seed=1), DATA[1::2], ["assess"]),
        ):
            exec(report.code["Python"], {"data": data, "model": fit})
            printed = capsys.readouterr().out
            assert all(str(report.results[name]) in printed for name in names)


def test_an_external_report_judges_the_models_risks_by_the_horizon():
    fit, new = rc.cph(FORMULA, DATA[::2]), DATA[1::2]
    expected = rc.assess(fit.predict(new, u=5), rc.Surv(new["years"], new["status"]), u=5, seed=1)
    with quiet():
        same(rc.report(fit, data=new, u=5, seed=1).results["assess"].table, expected.table)


@pytest.mark.skipif(not has_rms(), reason="needs R with rms")
def test_its_r_code_fits_the_same_model(page, tmp_path):
    DATA.to_csv(tmp_path / "d.csv", index=False)
    ending = "\ncat('\\ncoefficients', format(coef(fit), digits = 12))\n"
    (tmp_path / "run.R").write_text("d <- read.csv('d.csv')\n" + page.code["R"] + ending)
    done = subprocess.run(["Rscript", "run.R"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = np.array(done.stdout.split("\ncoefficients")[1].split(), float)
    same(found, rc.cph(FORMULA, DATA).params.to_numpy(), 1e-7)


def test_start_stop_rows_are_counted_as_subjects_with_their_first_rows_risks():
    late = DATA[DATA["years"] > 1].assign(start=1.0, changed=lambda d: d["pid"] % 2)
    early = DATA.assign(start=0.0, changed=0, status=DATA["status"] * (DATA["years"] <= 1))
    rows = pd.concat([early.assign(years=DATA["years"].clip(upper=1)), late], ignore_index=True)
    fit = rc.cph("Surv(start, years, status) ~ log(nodes) + changed", rows, id="pid")
    y = rc.Surv(DATA["years"], DATA["status"])
    expected = rc.assess(fit.predict(early, u=5), y, u=5, seed=1).table["estimate"]
    with quiet():
        internal, external = (
            rc.report(fit, u=5, B=5, seed=1),
            rc.report(fit, data=rows, u=5, seed=1),
        )
    for report in (internal, external):
        assert "n = 686" in report.html
        same(report.results["assess"].table["estimate"], expected, 1e-6)
    assert "fitted to 686 subjects" in internal.html
    assert "cluster = cluster" not in internal.code["R"]


def test_a_stratum_that_ends_before_the_horizon_costs_only_the_baseline():
    data = DATA[(DATA["meno"] == 0) | (DATA["years"] < 4)]
    with quiet():
        assert "No baseline: u=5 is past" in rc.report(rc.cph(FORMULA, data), u=5, B=5, seed=1).html
