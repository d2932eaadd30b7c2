"""The batched Cox solver and pair counts, against the definitions written as plain loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from rmscal.numerics.cox.likelihood import CoxDesign
from rmscal.numerics.cox.newton import maximise
from rmscal.numerics.cox.pairs import Pairs
from rmscal.numerics.cox.residuals import CoxResiduals
from rmscal.numerics.cox.risk_sets import RiskSets
from rmscal.numerics.newton import Status
from rmscal.numerics.ranks import sort_rows

seeded = settings(max_examples=25, deadline=None, derandomize=True)
seeds = st.integers(0, 10**6)


def draw(seed, n=40):
    """Few or many ties, with or without entry and strata."""
    rng = np.random.default_rng(seed)
    time = rng.integers(0, rng.choice([4, 15, 1000]), n).astype(float)
    entry = time - rng.integers(1, 600, n) / rng.choice([1, 100]) if rng.random() < 0.6 else None
    stratum = rng.integers(0, rng.choice([1, 3]), n)
    return rng, time, rng.random(n) < 0.6, entry, stratum


def at_risk(i, time, entry, stratum):
    entered = True if entry is None else entry < time[i]
    return (time >= time[i]) & entered & (stratum == stratum[i])


def log_likelihood(lp, time, event, entry, stratum, weight, efron):
    total, risk = 0.0, weight * np.exp(lp)
    for i in np.flatnonzero(event):
        tied = event & (time == time[i]) & (stratum == stratum[i])
        share = tied[:i].sum() / tied.sum() if efron else 0
        left = risk[at_risk(i, time, entry, stratum)].sum() - share * risk[tied].sum()
        total += weight[i] * lp[i] - weight[tied].mean() * np.log(left)
    return total


@seeded
@given(seeds, st.booleans(), st.booleans(), st.sampled_from([1, 3, 11]))
def test_counts_are_repeated_rows_and_derivatives_are_the_likelihoods(seed, efron, own, size):
    rng, time, event, entry, stratum = draw(seed)
    x, offset = rng.normal(size=(2, 40, size)), rng.normal(size=40)
    x[1] = x[1] if own else x[0]
    unit = rng.uniform(0.5, 2, 40) if seed % 2 else np.ones(40)
    counts, beta = rng.poisson(1, (2, 40)), rng.normal(size=(2, size)) / 3
    sets = RiskSets.of(time, event, entry, stratum)
    design = CoxDesign(sets, x if own else x[0], efron=efron, offset=offset, unit=unit)
    likelihood = design.likelihood(counts * unit)
    at = likelihood.at(beta)
    rows = np.repeat(np.arange(40), counts[1])
    data = (time[rows], event[rows], None if entry is None else entry[rows], stratum[rows])

    def by_hand(b):
        return log_likelihood((x[1] @ b + offset)[rows], *data, unit[rows], efron)

    assert at.deviance[1] == pytest.approx(-2 * by_hand(beta[1]), abs=1e-9)
    assert at.gradient[1] == pytest.approx(approx_fprime(beta[1], by_hand, 1e-7), abs=1e-4)
    slope = approx_fprime(beta[1], lambda b: likelihood.at(np.array([b, b])).gradient[1], 1e-7)
    assert at.information()[1] == pytest.approx(-slope.reshape(size, size), abs=1e-4)


@seeded
@given(seeds)
def test_scores_are_the_gradients_slope_in_each_weight(seed):
    rng, time, event, entry, stratum = draw(seed)
    x, beta, weight = rng.normal(size=(40, 2)), rng.random(2), rng.uniform(0.5, 2, 40)
    design = CoxDesign(RiskSets.of(time, event, entry, stratum), x, efron=False)
    slope = approx_fprime(weight, lambda w: design.likelihood(w[None]).at(beta[None]).gradient[0])
    assert CoxResiduals(design, beta, weight).scores() == pytest.approx(slope.T, abs=1e-4)


def test_the_baseline_by_hand():
    """Four at risk and two tied events, then one event of two; a second stratum with none."""
    time, event = np.array([1.0, 1, 2, 3, 5]), np.array([1, 1, 1, 0, 0])
    sets = RiskSets.of(time, event, stratum=np.array([0, 0, 0, 0, 1]))
    for efron, first in [(True, 1 / 4 + 1 / 3), (False, 2 / 4)]:
        design = CoxDesign(sets, np.empty((5, 0)), efron=efron)
        at = design.likelihood(np.ones((1, 5))).at(np.zeros((1, 0)))
        expected = np.array([[0, first, first + 1 / 2], [0, 0, 0]])
        assert at.cumulative_hazard(np.array([0.5, 1, 9]))[0] == pytest.approx(expected)


def test_each_fit_of_a_batch_ends_in_its_own_way():
    time = np.arange(20.0)
    x = np.array([1.0] * 5 + [0] * 14 + [1])[:, None]
    weight = np.array([np.ones(20), time < 19, x[:, 0] == 0], float)
    likelihood = CoxDesign(RiskSets.of(time, np.ones(20)), x).likelihood(weight)
    assert list(maximise(likelihood).status) == [
        Status.CONVERGED,
        Status.SEPARATED,
        Status.SINGULAR,
    ]


def test_a_large_fit_goes_on_where_rs_rule_stops_short():
    rng = np.random.default_rng(1)
    x = (np.arange(30000) < 10)[:, None].astype(float)
    sets = RiskSets.of(rng.exponential(np.exp(-x[:, 0])), np.ones(30000))
    likelihood = CoxDesign(sets, x).likelihood(np.ones((1, 30000)))
    best = maximise(likelihood, eps=1e-14).parameters[0, 0]
    assert abs(maximise(likelihood, as_rms=True).parameters[0, 0] - best) > 0.3
    assert maximise(likelihood).parameters[0, 0] == pytest.approx(best, abs=0.06)


@seeded
@given(seeds, st.sampled_from([5, 40, 300]))
def test_pairs_are_those_of_a_double_loop(seed, n):
    rng, time, event, entry, stratum = draw(seed, n)
    score = np.round(rng.normal(size=(2, n)), rng.integers(0, 4))
    weight = rng.poisson(1, (2, n)) * rng.uniform(0.5, 2, n)
    expected = np.zeros((n, 3))
    for i in np.flatnonzero(event):
        later = at_risk(i, time, entry, stratum) & ~(event & (time == time[i]))
        kinds = np.array([score[1] < score[1, i], score[1] > score[1, i], score[1] == score[1, i]])
        pairs = (kinds & later).T * (1 + time[i])
        expected[i] += weight[1] @ pairs
        expected += weight[1, i] * pairs
    sets = RiskSets.of(time, event, entry, stratum)
    arguments = (*sort_rows(score), weight, 1 + sets.time[None])
    assert Pairs(sets).count_by_row(*arguments)[1] == pytest.approx(expected, abs=1e-6)
    assert Pairs(sets).count(*arguments)[1] == pytest.approx(weight[1] @ expected / 2, abs=1e-5)
