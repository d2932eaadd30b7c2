"""The measures that resampling runs, and the influence functions behind every limit."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rmscal.measures.censored.accuracy import Accuracy, CensoredNetBenefit
from rmscal.measures.censored.completion import GivenPrediction, KaplanMeierWeights
from rmscal.measures.censored.concordance import Concordances
from rmscal.measures.censored.curves import CensoredGap
from rmscal.measures.censored.follow_up import FollowUp
from rmscal.measures.censored.proportional import fit_spline
from rmscal.measures.censored.sample import CensoredSample, Risks, cloglog
from tests.support import same
from validation.survival_scenarios import HORIZON, SIX, Scenario, mean_error

GRID = np.array([0.2, 0.35, 0.5])
MEASURES = [Accuracy(), Accuracy(True), CensoredNetBenefit(GRID), CensoredGap(GRID)]
KINDS = [Scenario(), Scenario(rival=0.2, design="delayed"), Scenario(rival=0.1, design="yearly")]


def sample_of(p, y, weight=None, own=None):
    weight = np.ones((1, len(p))) if weight is None else np.atleast_2d(weight)
    return CensoredSample(
        Risks(np.tile(p, (len(weight), 1))), FollowUp.until(y, HORIZON, own), weight
    )


def drawn(scenario, n=300, seed=0):
    return scenario.draw(np.random.default_rng(seed), n)[:2]


def nudged(sample, statistic, rows, step=1e-5):
    """The derivative in each row's weight."""
    units = np.eye(len(sample.follow_up))[rows]
    up, down = (
        np.array([statistic(replace(sample, weight=sample.weight + by * unit)) for unit in units])
        for by in (step, -step)
    )
    return (up - down) / (2 * step)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("completion", [GivenPrediction, KaplanMeierWeights])
def test_influence_is_the_derivative_in_a_rows_weight(kind, completion):
    sample, rng = sample_of(*drawn(kind)), np.random.default_rng(1)
    sample = replace(sample, weight=rng.uniform(0.5, 2, (1, 300)))
    if_control, if_case = values = rng.normal(1, 1, (2, 300))

    def total(sample):
        return (completion(sample).shares[:, 0] * values * sample.weight).sum()

    influence = completion(sample).influence(if_case, if_control)
    same(influence[:25], nudged(sample, total, np.arange(25)), 1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_so_is_that_of_harrells_c_and_nearly_that_of_unos(kind):
    sample, rows = sample_of(*drawn(kind)), np.arange(25)

    def uno(sample):
        return Concordances(sample).uno_given(GivenPrediction(sample))

    exact = 300 * nudged(sample, lambda each: Concordances(each).harrell[0], rows)
    same(Concordances(sample).harrell[1][rows], exact, 1e-6)
    same(uno(sample)[1][rows], 300 * nudged(sample, lambda each: uno(each)[0], rows), 0.12)


def test_so_nearly_is_that_of_the_spline_curve():
    sample, rows = sample_of(*drawn(Scenario(design="delayed"))), np.arange(25)
    hazards = fit_spline(sample)
    columns = hazards.columns(cloglog(np.array([[0.6]])))
    influence = hazards.influence(columns, hazards.fates(columns).hazards[:, 0])

    def total(sample):
        return fit_spline(sample).fates(columns).hazards.sum()

    same(100 * influence[rows], 100 * nudged(sample, total, rows, 0.01), 0.03)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("measure", MEASURES)
def test_a_weight_of_k_is_k_rows(kind, measure):
    (p, y), counts = drawn(kind), np.random.default_rng(2).integers(1, 4, 300)
    rows = np.repeat(np.arange(300), counts)
    weighted = measure(sample_of(p, y, counts * 1.0, counts * 1.0), "test")
    same(weighted, measure(sample_of(p[rows], y[:, rows]), "test"), 1e-8)


@pytest.mark.parametrize(
    "measure", [*MEASURES, CensoredGap(GRID, "spline"), CensoredGap(GRID, "pseudo")]
)
def test_a_set_is_scored_alike_in_any_batch_and_on_either_scale(measure):
    (p, y), rng = drawn(Scenario(rival=0.1)), np.random.default_rng(3)
    risks, counts = p ** rng.uniform(0.8, 1.2, (3, 1)), rng.poisson(1, (3, 300)) * 1.0
    batch = CensoredSample(Risks(cloglog(risks), "cloglog"), FollowUp.until(y, HORIZON), counts)
    alone = [
        measure(sample_of(*each), "test")[0] for each in zip(risks, [y] * 3, counts, strict=True)
    ]
    assert np.isfinite(alone).all()
    same(measure(batch, "test"), alone, 1e-8)


@pytest.mark.parametrize("name", SIX)
def test_the_default_curve_is_near_the_truth(name):
    def curve(p, y):
        return CensoredGap(p)(sample_of(p, y), "test")[0] + p

    assert mean_error(SIX[name], curve, 2000, 40) < 0.02
    assert mean_error(SIX[name], curve, 100_000, 1) < 0.008


def test_times_in_whole_years_do_not_bias_the_curve():
    scenario = Scenario((1.2,) * 3, rival=0.2, base=0.4, design="yearly")
    gap = CensoredGap(GRID)(sample_of(*drawn(scenario, 100_000)), "test")[0]
    same(gap + GRID, scenario.risk(scenario.predictor(GRID)), 0.005)


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 1e-12, 0.1, 0.2, 0.5, 1]),
            st.sampled_from([0, 0, 0.5]),
            st.sampled_from([0, 1, 2, 3, 4]),
            st.integers(0, 2),
            st.integers(0, 3),
        ),
        min_size=1,
        max_size=12,
    )
)
@settings(max_examples=150, deadline=None, derandomize=True)
def test_any_few_rows_give_possible_figures(rows):
    p, entered, time, status, counts = np.array([*rows, (0.3, 0, 4, 0, 1)], float).T
    sample = sample_of(p, np.array([entered * time, time, status]), counts)
    shares = GivenPrediction(sample).shares
    assert np.isfinite(shares).all()
    assert (shares >= 0).all()
    grid = np.array([0, 0.3, 1])
    curve = CensoredGap(grid)(sample, "test")[0] + grid
    auc, brier = Accuracy()(sample, "test")[0]
    assert np.isfinite([brier, curve[1]]).all()
    assert not any(value < -1e-12 or value > 1 + 1e-12 for value in (auc, brier, *curve))
