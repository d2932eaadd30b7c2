"""What an internal report says of subgroups, ordinal events and clusters."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import rmscal as rc
from tests.support import mk, said, same

DATA = mk(300).assign(sex=["f", "m"] * 150, ward=["a", "b", "c"] * 100, id=np.arange(300) // 5)


def section(report, title):
    return report.html.split(f"<h2>{title}")[1].split("<h2>")[0]


def test_a_forests_subgroups_are_out_of_fold():
    forest = rc.procedure(RandomForestClassifier(20), DATA[["x", "z"]], DATA["y"])
    report = rc.report(forest, by=DATA["sex"], B=5, repeats=1, seed=1)
    table, indexes = report.results["assess"].table, report.results["validate"].table
    same(table.loc[("Overall", "Brier"), "estimate"], indexes.loc["B", "index.corrected"])
    assert table.xs("AUC", level=1)["estimate"].max() < 0.85
    assert table.xs("Slope", level=1)["upper"].max() < 1
    assert "out of fold" in section(report, "Subgroups")
    assert "22" not in section(report, "Model").split("</h2>")[0]
    assert "12d" not in report.html


@pytest.mark.parametrize("method", ["boot", ".632", "crossvalidation"])
def test_a_fit_of_noise_has_no_skill_in_its_subgroups(method):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 30))).add_prefix("v")
    fit = rc.lrm("y ~ .", noise.assign(y=DATA["y"]))
    assert roc_auc_score(DATA["y"], fit.predict()) > 0.65
    result = rc.report(fit, by=DATA["sex"], method=method, B=10, seed=1).results["assess"]
    assert result.table.xs("AUC", level=1)["lower"].max() < 0.5
    assert list(result.counts["n"]) == [150, 150, 300]


def test_subgroups_by_two_columns_are_repeated_by_the_code(capsys):
    data = DATA.assign(p=expit(DATA["x"]))
    for report in (
        rc.report(rc.lrm("y ~ x + z", data), by=["sex", "ward"], B=10, seed=1),
        rc.report("p", "y", data=data, by=["sex", "ward"], seed=1),
    ):
        result = report.results["assess"]
        assert list(result.counts["events"][:-1]) == list(data.groupby(["sex", "ward"])["y"].sum())
        exec(report.code["Python"], {"data": data})
        assert str(result) in capsys.readouterr().out


def test_an_ordinal_reports_headlines_are_its_events():
    data = DATA.assign(grade=pd.qcut(DATA["x"] + DATA["z"], 4, labels=False))
    fit, stream = rc.lrm("ordered(grade) ~ x", data), rc.RRandom(1)

    def scores(model, rows):
        lp = model.predict(rows, type="lp", kint=3).to_numpy()
        event = (rows["grade"] >= 3).to_numpy()
        slope = sm.Logit(event, sm.add_constant(lp)).fit(disp=0).params[1]
        return np.array([roc_auc_score(event, lp), slope])

    optimism = []
    for _ in range(10):
        rows = data.iloc[stream.sample(300, replace=True)]
        refit = rc.lrm("ordered(grade) ~ x", rows)
        optimism.append(scores(refit, rows) - scores(refit, data))
    auc, slope = scores(fit, data) - np.mean(optimism, axis=0)
    report = rc.report(fit, kint=3, B=10, seed=1)
    assert f"AUC (C) {auc:.3f} (" in report.html
    assert f"calibration slope {slope:.3f} (" in report.html
    assert "are the whole model's" in said(report.results["validate"])


def test_clusters_reach_every_error_and_the_code(capsys):
    data = DATA.loc[DATA.index[:60].repeat(5)].assign(id=DATA["id"].to_numpy()).reset_index()
    naive, robust = rc.lrm("y ~ x + z", data), rc.lrm("y ~ x + z", data, cluster="id")
    given, inherited = rc.report(naive, cluster="id", B=10, seed=1), rc.report(robust, B=10, seed=1)
    peer = smf.logit("y ~ x + z", data).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": data["id"]}
    )
    expected = rc.validate(naive, cluster="id", B=10, seed=1).table
    same(rc.validate(peer, B=10, seed=1).table, expected, 1e-6)
    for report in (given, inherited):
        same(report.results["validate"].table, expected)
        assert all(part.html() in section(report, "Effects") for part in robust.anova().printout())
        assert "cluster = " in report.code["R"]
        exec(report.code["Python"], {"data": data})
        printed = capsys.readouterr().out
        assert str(robust) in printed
        assert str(report.results["validate"]) in printed
