"""`subset=` means the same in every verb."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import rmscal as rc
from tests.support import mk, same

DATA = mk(300)
FIT, CHOSEN = rc.lrm("y ~ x + z", DATA), DATA["z"] > 0


def test_net_benefit_is_that_of_the_subset():
    table = rc.decision_curve(FIT, subset="z > 0", B=5, seed=1).table
    expected = rc.decision_curve(FIT.predict()[CHOSEN], DATA["y"][CHOSEN]).table
    same(table[["apparent", "treat_all"]], expected[["net_benefit", "treat_all"]])


def test_instability_is_that_of_the_subsets_rows():
    everyone, part = (rc.instability(FIT, B=20, seed=1, subset=s) for s in (None, "z > 0"))
    assert part.table.index.equals(DATA.index[CHOSEN])
    same(part.table, everyone.table[CHOSEN])
    same(part.mape, everyone.table["mape"][CHOSEN].mean())


def test_a_procedure_is_scored_out_of_fold_in_the_subset():
    model = rc.procedure(LogisticRegression(), DATA, "y")
    ours = [rc.validate(model, subset=s, seed=1).table.loc["B", "test"] for s in (CHOSEN, ~CHOSEN)]
    whole = rc.validate(model, seed=1).table.loc["B", "test"]
    same(np.average(ours, weights=[CHOSEN.sum(), (~CHOSEN).sum()]), whole)
    p = cross_val_predict(LogisticRegression(), DATA[["x", "z"]], DATA["y"], method="predict_proba")
    same(ours[0], np.mean((p[:, 1] - DATA["y"])[CHOSEN] ** 2), 0.01)


def test_a_report_scores_the_subset_everywhere():
    page = rc.report(FIT, subset="z > 0", B=20, seed=1)
    assert page.results["assess"].counts.loc["Overall", "n"] == CHOSEN.sum()
    same(page.results["validate"].table, rc.validate(FIT, subset="z > 0", B=20, seed=1).table)
    assert "subset='z > 0'" in page.code["Python"]
    assert "subset = with(d[used, ], z > 0)" in page.code["R"]
