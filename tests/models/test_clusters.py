import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import rmscal as rc
from rmscal.models.adapt import as_regression
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.stepdown import StepDown
from rmscal.resampling.model import Training
from rmscal.resampling.options import StepDownOptions
from rmscal.signatures import with_defaults
from tests.support import refused, same


def visits(clusters=60, seed=1):
    """`x` and `arm` belong to the cluster, and have no effect."""
    rng = np.random.default_rng(seed)
    id_ = rng.permutation(np.repeat(np.arange(clusters), rng.integers(5, 25, clusters)))
    x, shared = rng.normal(size=(2, clusters))[:, id_]
    z = rng.integers(0, 3, len(id_))
    score = shared + 0.5 * z + rng.logistic(size=len(id_))
    return pd.DataFrame(
        {"id": id_, "x": x, "z": z, "arm": id_ % 2, "score": score, "y": (score > 0.5) * 1}
    )


def peer(formula, data):
    model = smf.logit if formula.startswith("y") else smf.ols
    groups = {"groups": data["id"]}
    return model(formula, data).fit(cov_type="cluster", cov_kwds=groups, use_t=True, disp=False)


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [(rc.lrm, "y ~ x + z"), (rc.lrm, "y ~ arm + z"), (rc.ols, "score ~ x + z")],
)
def test_the_covariance_is_statsmodels(fitter, formula):
    data = visits()
    fit, theirs = fitter(formula, data, cluster="id"), peer(formula, data)
    same(fit.cov_params().to_numpy(), theirs.cov_params().to_numpy(), 1e-7)
    same(fit.results.bse.to_numpy(), theirs.bse.to_numpy(), 1e-7)
    later = fitter(formula, data).with_cluster(data["id"].to_numpy())
    assert str(later) == str(fit)


def test_every_figure_allows_for_the_clusters():
    data = visits()
    fit, theirs = rc.lrm("y ~ x + z", data, cluster="id"), peer("y ~ x + z", data)
    b, v, t = theirs.params.to_numpy(), theirs.cov_params().to_numpy(), stats.t(59)
    se, reach = np.sqrt(np.diag(v)), t.ppf(0.975)
    p = 2 * t.sf(np.abs(b / se))
    wald = b[1:] @ np.linalg.solve(v[1:, 1:], b[1:])
    joint = stats.f(2, 58).sf(wald * 58 / (2 * 59))
    same(fit.anova().table["P"].to_numpy(), [*p[1:], joint], 1e-7)
    same(fit.stats["P"], joint, 1e-7)
    for shown in (f"{p[1]:.4f}", f"{wald:.2f}", "60 clusters"):
        assert shown in str(fit)
    assert "LR chi2" not in str(fit)
    effect = fit.effects({"x": (0, 1)}).table.loc["x"]
    same(effect.to_numpy()[-2:], b[1] + np.array([-reach, reach]) * se[1], 1e-7)
    row = np.array([1, 2, 1])
    limits = expit(row @ b + np.array([0, -reach, reach]) * np.sqrt(row @ v @ row))
    same(fit.predict({"x": 2, "z": 1}, conf_int=0.95).to_numpy()[0], limits, 1e-7)
    same(fit.partial_effect("x", [2], at={"z": 1}).table.to_numpy()[0], limits, 1e-7)
    for each in (fit, theirs):
        deleted = rc.fastbw(each, rule="p", sls=1e-3).table.loc["x"]
        same(deleted["P"], p[1], 1e-7)
        same(deleted["AIC"], stats.chi2(1).isf(p[1]) - 2, 1e-7)


def test_few_clusters_get_the_jackknife():
    data = visits(8)
    fit = rc.ols("score ~ x + z", data, cluster="id")
    without = [smf.ols("score ~ x + z", data[data["id"] != g]).fit().params for g in range(8)]
    moves = np.array(without) - fit.params.to_numpy()
    same(fit.cov_params().to_numpy(), 7 / 8 * moves.T @ moves)


def test_an_ordinal_fit_agrees_with_a_literal_jackknife():
    data = visits(45).assign(grade=lambda d: np.digitize(d["score"], [-0.5, 1.5]))
    fit = rc.lrm("grade ~ x + z", data, cluster="id")
    without = [rc.lrm("grade ~ x + z", data[data["id"] != g]).params for g in range(45)]
    moves = np.array(without) - fit.params.to_numpy()
    np.testing.assert_allclose(fit.bse, np.sqrt(44 / 45 * (moves**2).sum(axis=0)), rtol=0.03)


def test_limits_cover_with_ten_clusters():
    fits = (rc.lrm("y ~ x + z", visits(10, seed), cluster="id") for seed in range(200))
    assert 0.92 <= np.mean([fit.anova().table.loc["x", "P"] > 0.05 for fit in fits]) <= 0.99


@pytest.mark.parametrize("clusters", [12, 60])
def test_a_clusters_own_intercept_is_not_known_exactly(clusters):
    data = visits(clusters)
    plain = rc.ols("score ~ catg(id)", data)
    same(plain.with_cluster("id").bse, plain.bse, 1e-6)


def test_weights_and_clusters_combine():
    data = visits().assign(n=lambda d: 1 + d.index % 3)
    repeated = data.loc[data.index.repeat(data["n"])]
    same(
        rc.lrm("y ~ arm + z", data, freq_weights="n", cluster="id").bse.to_numpy(),
        peer("y ~ arm + z", repeated).bse.to_numpy(),
        1e-7,
    )
    theirs = smf.wls("score ~ x", data, weights=data["n"]).fit(
        cov_type="cluster", cov_kwds={"groups": data["id"]}
    )
    same(rc.ols("score ~ x", data, weights="n", cluster="id").bse.to_numpy(), theirs.bse.to_numpy())


@pytest.mark.parametrize("clusters", [15, 60])
def test_step_down_in_a_resample_is_that_of_its_own_clusters(clusters):
    data, rng = visits(clusters), np.random.default_rng(2)
    regression = rc.lrm("y ~ arm * z", data, cluster="id").data.regression
    model = RegressionModel(
        regression, 1, StepDown.of(regression, with_defaults(StepDownOptions, {}))
    )
    for _ in range(10):
        drawn = rng.integers(0, clusters, clusters)
        copy = pd.concat(data[data["id"] == g].assign(id=i) for i, g in enumerate(drawn))
        times = np.bincount(drawn, minlength=clusters)[data["id"]]
        counts = np.bincount(model.rows.of_record, times)[None].astype(float)
        kept = model.refit(Training(counts, model.rows.y[None], np.zeros(1, int))).details["kept"][
            0
        ]
        alone = rc.fastbw(rc.lrm("y ~ arm * z", copy, cluster="id"))
        assert list(np.array([*regression.terms])[kept]) == alone.names_kept


def test_clusters_survive_saving_and_pickling(tmp_path):
    data = visits()
    fit = rc.lrm("y ~ x + z", data, cluster="id")
    fit.save(tmp_path / "model.json")
    loaded = rc.load(tmp_path / "model.json")
    assert loaded.predict(data, conf_int=0.95).equals(fit.predict(data, conf_int=0.95))
    assert str(loaded.anova()) == str(fit.anova())
    origin = pickle.loads(pickle.dumps(fit.data.regression.origin))
    assert (origin.cluster.tolist(), origin.cluster_column) == (data["id"].tolist(), "id")


def test_a_dot_leaves_out_the_cluster():
    fit = rc.lrm("y ~ .^2", visits()[["y", "id", "x", "z"]], cluster="id")
    assert list(fit.params.index) == ["Intercept", "x", "z", "x * z"]


def test_what_needs_independent_rows_is_refused():
    data = visits()
    fit = rc.lrm("y ~ x + z", data, cluster="id")
    for call in (
        lambda: fit.anova(test="LR"),
        lambda: rc.lrtest(rc.lrm("y ~ x", data), fit),
        lambda: rc.pentrace(fit, [1]),
    ):
        with refused("clusters"):
            call()
    with refused("at least 2"):
        fit.with_cluster(np.ones(len(data)))
    with refused("cluster is missing for 1 row"):
        fit.with_cluster(data["id"].mask(data.index == 3))


def test_a_statsmodels_fit_brings_its_kind_of_covariance():
    data = visits()
    assert as_regression(peer("y ~ x", data), "").origin.cluster.tolist() == data["id"].tolist()
    model = smf.ols("score ~ x + z", data)
    robust = model.fit(cov_type="HC0")
    ours = rc.fastbw(robust, force=["x", "z"]).coefficients
    same(ours["S.E."].to_numpy(), robust.bse.to_numpy())
    with refused("cov_type='HAC'"):
        rc.validate(model.fit(cov_type="HAC", cov_kwds={"maxlags": 2}))
    with refused("one column"):
        two_way = {"groups": data[["id", "z"]].to_numpy()}
        rc.validate(model.fit(cov_type="cluster", cov_kwds=two_way))
