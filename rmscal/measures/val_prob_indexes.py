"""The statistics of rms's `val.prob`, in its plain and its grouped form."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from rmscal.errors import RmscalError
from rmscal.measures import calibration_tests, scores
from rmscal.measures.calibration_line import calibration_in_the_large, logistic_line
from rmscal.measures.discrimination import Concordance
from rmscal.measures.errors_of_curve import absolute_errors
from rmscal.measures.sample import Sample, certain_logits
from rmscal.measures.uncertainty import chi_square_p
from rmscal.numerics.arrays import Floats, logit
from rmscal.numerics.loess import Loess
from rmscal.numerics.lowess import lowess
from rmscal.numerics.ranks import quantiles

_OF_ALL_ROWS = ("Brier", "Emax", "E90", "Eavg", "S:z", "S:p")


def lowess_heights(sample: Sample) -> Floats:
    """At each row's own prediction."""
    return lowess(sample.predicted, sample.observed, sample.weight, sample.predicted[0])[0]


def plain_indexes(sample: Sample, heights: Floats) -> dict[str, float]:
    """R2 and D are those of the predictions as given; the E's are those of the curve."""
    n, ranks, line = sample.level_weights.sum(axis=1), Concordance.of(sample), logistic_line(sample)
    null, given = scores.null_and_given_deviance(sample)
    intercept, u_df = line.intercept, 2
    if line.constant[0]:  # only the level can be wrong
        intercept, u_df = calibration_in_the_large(sample), 1
    gained, lost = null - given, given - line.deviance
    errors = absolute_errors(heights - sample.predicted[0], sample.weight[0])
    z = calibration_tests.spiegelhalter_z(sample)
    d, u = scores.discrimination_index(gained, n), scores.unreliability_index(lost, n, u_df)
    values = {
        "Dxy": ranks.dxy,
        "C (ROC)": ranks.c,
        "R2": scores.nagelkerke(gained, null, n),
        "D": d,
        "D:Chi-sq": gained,
        "D:p": chi_square_p(gained[0], 1),
        "U": u,
        "U:Chi-sq": lost,
        "U:p": chi_square_p(lost[0], u_df),
        "Q": d - u,
        "Brier": scores.squared_error(sample),
        "Intercept": intercept,
        "Slope": line.slope,
        "Emax": errors.largest,
        "E90": errors.q90,
        "Eavg": errors.mean,
        "S:z": z,
        "S:p": 2 * ndtr(-np.abs(z)),
    }
    return {name: np.asarray(value).item() for name, value in values.items()}


def rms_indexes(sample: Sample, heights: Floats) -> dict[str, float]:
    """R leaves risks of 0 and 1 out of all that rests on logits or ranks, but for its test of U."""
    p, y = sample.predicted, sample.observed
    certain, indexes = (p == 0) | (p == 1), plain_indexes(sample, heights)
    if not certain.any():
        return indexes
    others = plain_indexes(replace(sample, weight=sample.weight * ~certain), heights)
    if (certain & (p != y)).any():
        others |= {"U": np.inf, "U:Chi-sq": np.inf, "U:p": 0.0, "Q": -np.inf}
    return others | {name: indexes[name] for name in _OF_ALL_ROWS}


def group_heights(sample: Sample) -> Floats:
    """The grouped form smooths by local lines on an interpolated surface; lowess if it cannot."""
    x = sample.predicted[0]
    try:
        loess = Loess.over(x, sample.weight[0], span=2 / 3, degree=1, cell=0.13333)
    except RmscalError:
        return lowess_heights(sample)
    return np.asarray(loess.basis(x) @ loess.coefficients(sample.observed[0]))


def group_indexes(sample: Sample, heights: Floats, as_rms: bool) -> dict[str, float]:
    p, weight = sample.predicted[0], sample.weight[0]
    mean_error = absolute_errors(heights - p, weight).mean
    spread = np.ptp(quantiles(p, weight, np.array([0.05, 0.95])))
    logits = logit(heights[None])
    if as_rms:  # R leaves out the subjects whose curve has no odds
        logits[np.isinf(logits)] = np.nan
    log_ratios = (np.clip(logits, *certain_logits(logits)) - sample.ranking.logit)[0]
    values = {
        "n": sample.n,
        "Pavg": sample.mean(sample.predicted),
        "Obs": sample.mean(sample.observed),
        "ChiSq": calibration_tests.mean_chi_square(sample),
        "ChiSq2": calibration_tests.line_chi_square(sample),
        "Eavg": mean_error,
        "Eavg/P90": mean_error / spread if spread else np.nan,
        "Med OR": np.exp(absolute_errors(log_ratios, weight).median),
        "C": Concordance.of(sample).c,
        "B": scores.squared_error(sample),
        "B ChiSq": calibration_tests.spiegelhalter_z(sample) ** 2,
        "B cal": sample.mean((sample.observed - heights) ** 2),
    }
    return {name: np.asarray(value).item() for name, value in values.items()}
