import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rmscal.numerics.loess import Loess
from rmscal.numerics.lowess import lowess
from rmscal.numerics.ranks import count_pairs, quantiles, sort_rows
from tests.support import same


@st.composite
def counted_points(draw):
    """Rising x with some ties, 0/1 outcomes, and a count for each."""
    rng, n = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(6, 300))
    x = np.sort(rng.beta(draw(st.sampled_from([0.2, 2])), 2, n).round(draw(st.integers(1, 6))))
    counts = rng.poisson(1, n) + 0.0
    counts[[0, -1]] += 1
    return x, (rng.random(n) < 0.4) + 0.0, counts


@given(counted_points())
def test_lowess_of_counts_is_that_of_repeated_rows(points):
    x, y, counts = points
    grid, (xs, ys) = (
        np.linspace(x[0], x[-1], 20),
        (np.repeat(v, counts.astype(int)) for v in (x, y)),
    )
    same(
        lowess(x[None], y[None], counts[None], grid),
        lowess(xs[None], ys[None], np.ones((1, len(xs))), grid),
    )


@given(counted_points())
def test_quantiles_of_counts_are_those_of_repeated_rows(points):
    x, _, counts = points
    levels = np.linspace(0, 1, 11)
    same(quantiles(x, counts, levels), np.quantile(np.repeat(x, counts.astype(int)), levels))


@given(counted_points())
def test_pair_counts_equal_a_count_of_every_pair(points):
    x, y, counts = points
    weight, order = np.outer(counts, counts) * (y[:, None] > y), np.sign(x[:, None] - x)
    expected = [weight[order > 0].sum(), weight[order < 0].sum(), weight.sum()]
    same(count_pairs(x[None], y[None], counts[None], 2)[0], expected)


@given(st.integers(0, 10**6), st.integers(20, 500))
def test_loess_reproduces_a_parabola(seed, n):
    x = np.sort(np.random.default_rng(seed).random(n))
    loess, y = Loess.over(x, np.ones(n)), 1 - 2 * x + 3 * x * x
    same(loess.basis(x) @ loess.coefficients(y), y)


@given(
    st.integers(0, 10**6),
    st.integers(1, 3000),
    st.sampled_from([0, 1, 9, 60]),
    st.sampled_from([1e-150, 1, 1e100]),
)
def test_rows_are_sorted_however_skewed_or_tied(seed, n, power, scale):
    values = np.random.default_rng(seed).normal(size=(2, n)).round(3) ** power * scale
    ordered, order = sort_rows(values)
    assert (ordered == np.sort(values)).all()
    assert (np.take_along_axis(values, order, 1) == ordered).all()
    assert (np.sort(order) == np.arange(n)).all()
