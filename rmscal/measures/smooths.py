"""Smooth calibration curves of one sample, with their uncertainty.

Each is a combination of a few dozen coefficients that are linear in the outcomes, exactly or to
first order. One covariance matrix then gives the band, in time proportional to the rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from rmscal.errors import RmscalError
from rmscal.measures.sample import Sample
from rmscal.measures.uncertainty import Survey, cautious_score_interval, critical_value
from rmscal.numerics.arrays import Floats, expit, logit, row_dot
from rmscal.numerics.columns import SharedColumns
from rmscal.numerics.likelihood import Binary
from rmscal.numerics.local_lines import LocalLines
from rmscal.numerics.loess import Loess
from rmscal.numerics.lowess import lowess
from rmscal.numerics.newton import Status, maximise
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.splines import rcs_basis, rcs_knots

SMOOTHS = ("loess", "lowess", "spline")
SPLINE_KNOTS = 5
_BLOCK = 1 << 15
_CHECKED = 200  # places
_MOST_PARAMETERS = 15  # a sound loess is worth 4 to 8
_MOST_VARIANCE = 2  # times that at any subject, or of a single outcome


class FittedCurve(Protocol):
    """What is read off a curve of any kind of outcome. See `Smooth`."""

    @property
    def name(self) -> str: ...
    @property
    def reach(self) -> tuple[float, float]: ...
    @property
    def fitted(self) -> Floats: ...
    def at(self, grid: Floats) -> Floats: ...
    def band(self, grid: Floats, level: float) -> tuple[Floats, Floats]: ...
    def simulate(self, grid: Floats, level: float, count: int, stream: RRandom) -> Floats: ...


@dataclass(frozen=True)
class Smooth:
    """A fitted curve.

    Attributes:
        height: The curve at given predictions.
        basis: How it moves there with each coefficient: on the logit scale if `on_logits`.
        operator: How each coefficient moves with each row's outcome, a block of rows at a time.
        as_rms: Leave the curve as R draws it, even outside 0 to 1.
    """

    name: str
    sample: Sample
    survey: Survey
    height: Callable[[Floats], Floats]
    basis: Callable[[Floats], Any]
    operator: Callable[[], Iterator[tuple[slice, Floats]]]
    on_logits: bool = False
    as_rms: bool = False

    @property
    def reach(self) -> tuple[float, float]:
        """The lowest and highest prediction that it was fitted to."""
        return self.sample.predicted[0, 0], self.sample.predicted[0, -1]

    def at(self, grid: Floats) -> Floats:
        """NaN beyond the predictions."""
        inside, heights = self._inside(grid), np.full(len(grid), np.nan)
        if len(within := grid[inside]):
            parts = np.array_split(within, -(-len(within) // _BLOCK))
            heights[inside] = np.concatenate([self.height(part) for part in parts])
        return heights if self.as_rms else np.clip(heights, 0, 1)

    @cached_property
    def fitted(self) -> Floats:
        """At each row's own prediction."""
        return self.at(self.sample.predicted[0])

    @cached_property
    def residuals(self) -> Floats:
        return np.nan_to_num(self.sample.observed[0] - self.fitted)

    @cached_property
    def _moments(self) -> tuple[Floats, Floats]:
        """The coefficients' covariance under unit variance, and under binomial variance."""
        risk = np.clip(np.nan_to_num(self.fitted), 0, 1)
        deviation = np.sqrt(risk * (1 - risk))
        unit = binomial = np.zeros(())
        for rows, block in self.operator():
            unit = unit + block @ block.T
            block *= deviation[rows]
            binomial = binomial + block @ block.T
        return unit, binomial

    @cached_property
    def covariance(self) -> Floats:
        if self.survey.is_simple:
            return self._moments[1]
        blocks = ((rows, block * self.residuals[rows]) for rows, block in self.operator())
        return self.survey.covariance(blocks)

    @property
    def swings(self) -> bool:
        """Whether the curve magnifies noise instead of averaging it, whatever the outcomes are."""
        x, weight, unit = self.sample.predicted[0], self.sample.weight[0], self._moments[0]
        ranks = ((np.arange(_CHECKED) + 0.5) * len(x) / _CHECKED).astype(int)
        parameters = self._variance(x[ranks], unit).mean() * weight.sum() ** 2 / (weight @ weight)
        grid = np.linspace(*self.reach, _CHECKED)
        at_subjects = min(self._variance(x[x.searchsorted(grid)], unit).max(), 1)
        noisiest = self._variance(grid, unit).max() / at_subjects
        return not (parameters < _MOST_PARAMETERS and noisiest < _MOST_VARIANCE)

    def band(self, grid: Floats, level: float) -> tuple[Floats, Floats]:
        """Pointwise limits that follow the binomial variance."""
        height, z = self.at(grid), self.survey.critical_value(level)
        variance = self._variance(grid, self.covariance)
        if self.on_logits:
            reach = self.survey.wald_factor(level) * np.sqrt(variance)
            return expit(logit(height) - reach), expit(logit(height) + reach)
        return cautious_score_interval(height, variance, self._variance(grid, self._moments[0]), z)

    def constant_variance_band(self, grid: Floats, level: float) -> tuple[Floats, Floats]:
        """R's loess band, with its residual degrees of freedom computed exactly."""
        x, unit = self.sample.predicted[0], self._moments[0]
        basis = self.basis(x)
        # Traces of powers of the n by n smoother equal those of these small matrices.
        once = np.sum([block @ basis[rows] for rows, block in self.operator()], axis=0)
        twice = unit @ (basis.T @ basis).toarray()
        first = len(x) - 2 * np.trace(once) + np.trace(twice)
        second = 2 * first - len(x) + 2 * np.trace(once @ once) + 2 * np.trace(twice)
        second += np.trace(twice @ twice) - 4 * np.trace(once @ twice)
        variance = self._variance(grid, unit) * (self.residuals @ self.residuals) / first
        reach = critical_value(level, first * first / second) * np.sqrt(variance)
        return self.at(grid) - reach, self.at(grid) + reach

    def simulate(self, grid: Floats, level: float, count: int, stream: RRandom) -> Floats:
        """`count` rows of errors that the curve might have at `grid`.

        A curve near 0 or 1 has hardly any binomial variance, though the truth may have. So the
        errors are as large as at the most variable risk in the band that lies towards the diagonal.
        """
        height, basis = self.at(grid), self.basis(grid)
        errors = correlated(basis, self.covariance, count, stream)
        if self.on_logits:
            return np.asarray(expit(logit(height) + errors) - height)
        nearest = np.clip(grid, *self.band(grid, level))
        lacking = np.maximum(nearest * (1 - nearest) - height * (1 - height), 0)
        return errors + correlated(basis, self._moments[0], count, stream) * np.sqrt(lacking)

    def _inside(self, grid: Floats) -> np.ndarray:
        return (grid >= self.reach[0]) & (grid <= self.reach[1])

    def _variance(self, grid: Floats, covariance: Floats) -> Floats:
        basis = self.basis(np.clip(grid, *self.reach))
        dense = basis if isinstance(basis, np.ndarray) else basis.toarray()
        return np.where(self._inside(grid), np.abs(row_dot(dense @ covariance, dense)), np.nan)


def correlated(basis: Any, covariance: Floats, count: int, stream: RRandom) -> Floats:
    """(count, places) normal errors of a curve whose coefficients have this covariance."""
    normals = stream.rnorm(count * len(covariance)).reshape(count, -1)
    spreads, axes = np.linalg.eigh(covariance)
    spreads[spreads < 1e-14 * spreads.max()] = 0  # rounding error, which a root would magnify
    root = (axes * np.sqrt(spreads)) @ axes.T  # unique, unlike the axes
    return np.asarray(basis @ (root @ normals.T)).T


def fit_smooth(
    sample: Sample,
    survey: Survey,
    name: str | None = None,
    knots: int = SPLINE_KNOTS,
    as_rms: bool = False,
) -> Smooth:
    """One of `SMOOTHS`, or an error that says why not. By default loess if it is sound, else lowess."""
    if name == "spline":
        return _spline(sample, survey, knots)
    if name != "lowess":
        try:
            return _loess(sample, survey, as_rms)
        except RmscalError:
            if name:
                raise
    x, y, weight = sample.predicted[0], sample.observed[0], sample.weight[0]
    lines, heights = LocalLines.over(x, weight), lowess(x[None], y[None], weight[None], x)[0]

    def height(at: Floats) -> Floats:
        return np.interp(at, x, heights)

    return Smooth("lowess", sample, survey, height, lines.basis, lines.operator, as_rms=as_rms)


def _loess(sample: Sample, survey: Survey, as_rms: bool) -> Smooth:
    loess = Loess.over(sample.predicted[0], sample.weight[0])
    coefficients = loess.coefficients(sample.observed[0])

    def height(at: Floats) -> Floats:
        return np.asarray(loess.basis(at) @ coefficients)

    smooth = Smooth("loess", sample, survey, height, loess.basis, loess.operator, as_rms=as_rms)
    if not as_rms and smooth.swings:
        raise RmscalError(
            "loess swings wildly between predictions that are bunched like these. Use "
            'smoother="lowess", or as_rms=True for R\'s curve.'
        )
    return smooth


def _spline(sample: Sample, survey: Survey, count: int) -> Smooth:
    """Logistic regression on a restricted cubic spline of the logit."""
    risk, logits, weight = sample.predicted[0], sample.ranking.logit[0], sample.weight[0]
    knots = rcs_knots(logits, count)
    if len(knots) < 3:
        raise RmscalError(
            f"A spline cannot place 3 knots among {len(np.unique(risk)):,} distinct predictions. "
            'Use smoother="lowess" or smoother="bins".'
        )
    centre, spread = knots.mean(), np.ptp(knots)

    def basis(at: Floats) -> Floats:
        scaled = (np.clip(logit(at), logits[0], logits[-1]) - centre) / spread
        return np.column_stack([np.ones(len(at)), *rcs_basis(scaled, (knots - centre) / spread)])

    x = basis(risk)
    likelihood = Binary(SharedColumns(x), sample.observed, weight[None], x.shape[1])
    solution = maximise(likelihood, likelihood.null_parameters())
    if solution.status[0] != Status.CONVERGED:
        raise RmscalError(
            "The spline has no finite fit: the outcome never varies over part of the range. Use "
            'fewer knots, or smoother="lowess".'
        )
    inverse = np.linalg.inv(
        likelihood.evaluate(solution.parameters, np.ones(1, bool)).information[0]
    )

    def operator() -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(x), _BLOCK):
            rows = slice(start, start + _BLOCK)
            yield rows, inverse @ x[rows].T * weight[rows]

    def height(at: Floats) -> Floats:
        return expit(basis(at) @ solution.parameters[0])

    return Smooth("spline", sample, survey, height, basis, operator, on_logits=True)
