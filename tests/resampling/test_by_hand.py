"""The internal verbs' figures against plain loops over resamples, with no help from the engine."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

import rmscal as rc
from tests.support import mk, quiet, refused, said, same

DATA, B = mk(150), 20
X, Y = DATA[["x", "z"]].to_numpy(), DATA["y"].to_numpy()
FIT, EVERYONE = rc.lrm("y ~ x + z", DATA), np.arange(150)


def draws():
    stream = rc.RRandom(1)
    return [stream.sample(150, replace=True) for _ in range(B)]


def risks(rows):
    design = sm.add_constant(X)
    return sm.Logit(Y[rows], design[rows]).fit(disp=0, tol=1e-12).predict(design)


def gini(values):
    return np.abs(values[:, None] - values).sum() / (len(values) * (len(values) - 1))


def indexes(p, y):
    """Dxy, R2, Intercept, Slope, Emax, D, U, Q, B, g and gp of a test sample."""
    n, line = len(y), sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0, tol=1e-12)
    (intercept, slope), grid = line.params, np.linspace(0, 1, 2001)
    r2 = (1 - np.exp(-line.llr / n)) / (1 - np.exp(2 * line.llnull / n))
    emax = np.abs(expit(intercept + slope * logit(grid)) - grid).max()
    d, u = (line.llr - 1) / n, (2 * n * log_loss(y, p) + 2 * line.llf - 2) / n
    spreads = gini(slope * logit(p)), gini(line.predict())
    dxy, brier = 2 * roc_auc_score(y, p) - 1, np.mean((p - y) ** 2)
    return np.array([dxy, r2, intercept, slope, emax, d, u, d - u, brier, *spreads])


def bootstrapped(score):
    """The corrected values, their limits, and their Monte Carlo error."""
    fits = [(rows, risks(rows)) for rows in draws()]
    training = np.array([score(p[rows], Y[rows]) for rows, p in fits])
    test = np.array([score(p, Y) for _, p in fits])
    corrected = score(risks(EVERYONE), Y) - (training - test).mean(axis=0)
    v = training - 1.25 * test
    above, below = (
        np.array(
            [
                np.sqrt((d[sign * d >= 0] ** 2).sum() / ((sign * d >= 0).sum() - 1))
                for d in (v - v.mean(axis=0)).T
            ]
        )
        for sign in (1, -1)
    )
    error = (training - test).std(axis=0, ddof=1) / np.sqrt(B)
    return (
        corrected,
        corrected - norm.ppf(0.975) * above,
        corrected + norm.ppf(0.975) * below,
        error,
    )


def test_validates_indexes_limits_and_monte_carlo_error():
    result, (corrected, lower, upper, error) = rc.validate(FIT, B=B, seed=1), bootstrapped(indexes)
    assert lower[4] < 0  # Emax
    lower[4] = 0
    same(result.table[["index.corrected", "Lower", "Upper"]].T, [corrected, lower, upper], 1e-6)
    same(result.monte_carlo_se, error, 1e-6)
    assert "Held within the possible range: Emax. as_rms=True" in said(result)


def test_the_632_bootstrap():
    omitted = np.array([~np.isin(EVERYONE, rows) for rows in draws()])
    shares = (omitted / omitted.sum(axis=0)).sum(axis=1) / 150
    tests = [indexes(risks(rows)[out], Y[out]) for rows, out in zip(draws(), omitted, strict=True)]
    expected = 0.368 * indexes(risks(EVERYONE), Y) + 0.632 * shares @ tests
    same(rc.validate(FIT, B=B, seed=1, method=".632").table["index.corrected"], expected, 1e-6)


def test_corrected_net_benefit():
    thresholds = np.array([0.2, 0.5])

    def benefit(p, y):
        return np.array([np.mean((p >= t) * (y - (1 - y) * t / (1 - t))) for t in thresholds])

    table = rc.decision_curve(FIT, thresholds=thresholds, B=B, seed=1).table
    same(table[["net_benefit", "lower", "upper"]].T, bootstrapped(benefit)[:3])
    same(table[["apparent", "treat_all"]].T, [benefit(risks(EVERYONE), Y), benefit(Y * 0 + 1, Y)])


def test_calibrates_curve_limits_and_errors():
    grid = np.linspace(0.25, 0.75, 6)
    result = rc.calibrate(
        FIT, B=B, seed=1, predy=grid, smoother=lambda x, y: np.polyval(np.polyfit(x, y, 1), x)
    )
    expected = bootstrapped(lambda p, y: np.polyval(np.polyfit(p, y, 1), grid) - grid)[:3] + grid
    same(result.curve[["corrected", "lower", "upper"]].T, expected, 1e-7)
    p = risks(EVERYONE)
    p = p[(p >= 0.25) & (p <= 0.75)]
    errors = np.abs(np.interp(p, grid, expected[0]) - p)
    same(
        [result.mae, result.mse, result.q90],
        [errors.mean(), np.mean(errors**2), np.quantile(errors, 0.9)],
    )
    assert f"leave out {150 - len(p)} of 150 subjects" in said(result)


def test_instabilitys_fifths_and_monte_carlo_error():
    own, refits = risks(EVERYONE), np.array([risks(rows) for rows in draws()])
    distance, result = np.abs(refits - own), rc.instability(FIT, B=B, seed=1)
    same(result.fifths["mape"], distance.mean(axis=0)[np.argsort(own)].reshape(5, -1).mean(axis=1))
    same(result.monte_carlo_se, distance.mean(axis=1).std(ddof=1) / np.sqrt(B))


def test_the_reports_headlines():
    html, (corrected, lower, upper, _) = rc.report(FIT, B=B, seed=1).html, bootstrapped(indexes)
    figures = np.array([corrected, lower, upper]).T
    for values in (0.5 + figures[0] / 2, *figures[[1, 2, 3, 8]]):
        assert "{:.3f} ({:.3f} to {:.3f})".format(*values) in html


def test_a_procedures_indexes_are_those_of_each_repeats_out_of_fold_risks():
    fits = []

    def learn(rows, y, groups):
        model = LogisticRegression(C=0.1).fit(rows, y)
        fits.append((np.setdiff1d(EVERYONE, groups), model.predict_proba(X)[:, 1]))
        return model

    y = (pd.Series(X.sum(axis=1) + Y).rank() > 90).to_numpy() ^ (EVERYONE % 5 == 0)
    y[np.flatnonzero(y)[: y.sum() % 5]] = False  # even folds, so that no row sits out
    result, repeats = rc.validate(rc.procedure(learn, X, y), B=5, repeats=3, seed=1), []
    for folds in (fits[1:6], fits[6:11], fits[11:]):
        p = np.full(150, np.nan)
        for unseen, predicted in folds:
            p[unseen] = predicted[unseen]
        repeats.append(indexes(p, y * 1))
    same(result.table["index.corrected"], np.mean(repeats, axis=0), 1e-6)
    same(result.monte_carlo_se, pd.DataFrame(repeats).sem(), 1e-6)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([-3, 0, 3]), st.sampled_from([0.5, 4]))
def test_nothing_lies_outside_its_possible_range(seed, intercept, strength):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=80)
    y = np.append([0, 1] * 3, rng.binomial(1, expit(intercept + strength * x[6:])))
    with quiet():
        fit = rc.lrm("y ~ x", {"x": x, "y": y})
        table, curve = rc.validate(fit, seed=1).table, rc.calibrate(fit, seed=1).curve
        curves = rc.instability(fit, B=20, seed=1).curves
        benefit = rc.decision_curve(fit, seed=1).table
    scores = table.loc[["Emax", "B"], ["index.corrected", "Lower", "Upper"]]
    for values in (curve, curves, scores):
        assert not ((values < 0) | (values > 1)).any(axis=None)
    assert table.loc[["Dxy", "R2"], "Upper"].max() <= 1
    assert benefit["net_benefit"].max() <= y.mean()
    assert (benefit["lower"] >= -benefit.index / (1 - benefit.index)).all()


def test_step_down_to_a_few_distinct_risks_leaves_nobody_out():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"a": rng.binomial(1, 0.4, 600), "b": rng.binomial(1, 0.5, 600)})
    data = data.assign(y=rng.binomial(1, expit(data["a"] + data["b"] - 1)), z=rng.normal(size=600))
    fit = rc.lrm("y ~ a + b + z", data)
    ours, theirs = (rc.calibrate(fit, bw=True, seed=1, as_rms=flag) for flag in (False, True))
    selected = rc.lrm("y ~ a + b", data).predict()
    same(ours.curve["predicted"].iloc[[0, -1]], [selected.min(), selected.max()])
    assert ours.n_off_grid == 0
    assert theirs.n_off_grid > 0
    assert f"leave out {theirs.n_off_grid} of 600" in said(theirs)


def test_a_few_trimmed_subjects_are_counted_beside_rs_two_lines():
    result = rc.calibrate(rc.lrm("y ~ x", mk(1000)), B=20, seed=1, as_rms=True)
    assert len(str(result).splitlines()) == 2
    assert "leave out 8 of 1,000" in result._repr_html_()
    assert any("without 8" in text.get_text() for text in result.plot().texts)


def test_a_run_that_loses_most_resamples_is_refused():
    levels = ["a"] * 138 + list("bbccddeeffgg")
    with quiet():
        fit = rc.lrm("y ~ x + g", DATA.assign(g=levels, y=[*Y[:138], *[0, 1] * 6]))
    with refused("would not stand for the others"):
        rc.validate(fit, B=100, seed=1)
    with pytest.warns(rc.RmscalWarning, match="dropped"):
        assert rc.validate(fit, B=100, seed=1, as_rms=True).failures.count > 50
