import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rmscal as rc
from tests.support import refused

seeds = st.integers(-(2**31) + 1, 2**31 - 1)
kinds = st.sampled_from(["rejection", "rounding"])


@given(seeds, kinds, st.integers(1, 100_000), st.integers(0, 50), st.integers(0, 50))
def test_drawing_in_parts_changes_nothing(seed, kind, n, first, second):
    whole, parts = rc.RRandom(seed, kind), rc.RRandom(seed, kind)
    drawn = np.append(parts.sample(n, first, replace=True), parts.sample(n, second, replace=True))
    assert whole.sample(n, first + second, replace=True).tolist() == drawn.tolist()
    assert whole.runif(1) == parts.runif(1)


@given(seeds, kinds, st.integers(1, 300))
def test_a_permutation_holds_each_item_once(seed, kind, n):
    assert sorted(rc.RRandom(seed, kind).sample(n)) == list(range(n))


@pytest.mark.parametrize("duplicate", [copy.copy, lambda rng: pickle.loads(pickle.dumps(rng))])
def test_a_copy_goes_on_from_the_same_place(duplicate):
    rng = rc.RRandom(3)
    rng.sample(1000, 7)
    assert duplicate(rng).runif(3).tolist() == rng.runif(3).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.RRandom(1.5), "whole number"),
        (lambda: rc.RRandom(1).sample(3, 4), "replace=True"),
        (lambda: rc.RRandom(1).sample(3, 2, prob=[1, 0, 0]), "positive"),
        (lambda: rc.RRandom(1).rbinom(3, 2, 0.5), "size must be 1"),
    ],
)
def test_bad_draws(call, message):
    with refused(message):
        call()
