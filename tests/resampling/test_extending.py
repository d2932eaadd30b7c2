"""A model and a plan written outside the package, from public names alone."""

import numpy as np
import pytest
from scipy.special import expit

import rmscal as rc
from tests.support import mk, refused, said, same

DATA = mk()
X = DATA[["x", "z"]].to_numpy()


class Discriminant(rc.Model):
    """Fisher's, whose posterior is logistic."""

    may_memorise = False

    def __init__(self, x, y):
        self.outcome, values = rc.code_outcome(y)
        self.rows, self.x = rc.Rows.of(values), x

    def refit(self, training):
        return rc.Refits(np.array([fisher(self.x[rows], y)(self.x) for rows, y, _ in training]))


def fisher(x, y):
    means = np.array([x[y == level].mean(axis=0) for level in (0, 1)])
    slopes = np.linalg.solve(np.cov((x - means[y.astype(int)]).T), means[1] - means[0])
    intercept = np.log(y.mean() / (1 - y.mean())) - means.mean(axis=0) @ slopes
    return lambda new: expit(intercept + new @ slopes)


class Subsamples(rc.Plan):
    """Train on three quarters, and test on the rest."""

    size, description = 30, "30 subsamples"

    def draw(self, units, stream, sizes):
        for size in sizes:
            yield np.array([stream.sample(units.n, 3 * units.n // 4) for _ in range(size)])

    def split(self, units, drawn):
        train = units.rows_of_draws(drawn)
        return rc.Splits(train, units.rows.count - train)


MODEL = Discriminant(X, DATA["y"])


def subsamples():
    stream, y = rc.RRandom(1), DATA["y"].to_numpy()
    for _ in range(30):
        rows = stream.sample(200, 150)
        yield fisher(X[rows], y[rows])(X), rows, y


@pytest.mark.parametrize("verb", [rc.validate, rc.calibrate, rc.instability, rc.decision_curve])
@pytest.mark.parametrize("method", ["boot", Subsamples()])
def test_a_new_model_gives_what_the_same_function_gives(verb, method):
    wrapped = rc.procedure(fisher, X, DATA["y"])
    same(*(verb(model, method=method, seed=1).table for model in (MODEL, wrapped)))


def test_a_new_plan_gives_what_a_loop_gives():
    errors = [
        [np.mean(((y - p) ** 2)[rows]), np.mean(np.delete((y - p) ** 2, rows))]
        for p, rows, y in subsamples()
    ]
    result = rc.validate(MODEL, method=Subsamples(), seed=1)
    same(result.table.loc["B", ["training", "test"]], np.mean(errors, axis=0))
    assert "30 subsamples" in said(result)
    own = fisher(X, DATA["y"].to_numpy())(X)
    mape = np.mean([np.abs(p - own) for p, _, _ in subsamples()])
    same(rc.instability(MODEL, method=Subsamples(), seed=1).mape, mape)


def test_a_new_model_takes_the_shared_options_and_a_report():
    options = {"cluster": np.arange(200) // 2, "subset": DATA["x"] > 0, "seed": 1, "B": 20}
    page = rc.report(MODEL, **options)
    same(page.results["validate"].table, rc.validate(MODEL, **options).table)
    assert "20 bootstrap resamples of 100 clusters" in page.html
    assert "R" not in rc.report(rc.lrm("y ~ x", DATA), method=Subsamples(), seed=1).code


def test_mistakes_in_an_extension_are_named():
    class Short(Discriminant):
        def refit(self, training):
            return rc.Refits(super().refit(training).predictions[:, 1:])

    class FromOne(rc.Plan):
        size, description = 2, "two"

        def draw(self, units, stream, sizes):
            return (np.tile(np.arange(units.n) + 1, (size, 1)) for size in sizes)

    with refused("must predict all 200 rows"):
        rc.validate(Short(X, DATA["y"]))
    with refused("unit numbers from 0 to 199"):
        rc.validate(MODEL, method=FromOne())
    with refused("its own size"):
        rc.validate(MODEL, method=Subsamples(), B=10)
