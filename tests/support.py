"""Data and assertions that the tests share."""

import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rmscal as rc
from validation.ours import DATA


def mk(n=200):
    """R: set.seed(1); x <- rnorm(n); z <- rnorm(n); y <- rbinom(n, 1, plogis(x + z))."""
    rng = rc.RRandom(1)
    x, z = rng.rnorm(n), rng.rnorm(n)
    return pd.DataFrame({"x": x, "z": z, "y": rng.rbinom(n, 1, expit(x + z))})


def real(name):
    return pd.read_csv(DATA / f"{name}.csv")


def risks(n=1000, intercept=0.0, slope=1.0, seed=0):
    """Predictions, and outcomes whose true logit is intercept + slope times theirs."""
    rng = np.random.default_rng(seed)
    logits = rng.normal(-0.8, 1.2, n)
    return expit(logits), (rng.random(n) < expit(intercept + slope * logits)).astype(int)


def same(actual, expected, tolerance=1e-9):
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def refused(pattern):
    return pytest.raises(rc.RmscalError, match=pattern)


def warned(pattern):
    return pytest.warns(rc.RmscalWarning, match=pattern)


def said(result):
    """The printout on one line."""
    return " ".join(str(result).split())


@contextmanager
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rc.RmscalWarning)
        yield
