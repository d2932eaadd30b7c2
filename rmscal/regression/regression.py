"""A logistic, ordinal or linear regression on arrays, solved once for all its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.rows import Origin, Rows
from rmscal.errors import RmscalError, listing, warn
from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.columns import SharedColumns
from rmscal.numerics.likelihood import Binary, Derivatives, Gaussian, Likelihood
from rmscal.numerics.newton import OwnUnits, Status, maximise
from rmscal.numerics.ordinal import Ordinal
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.clusters import cluster_covariance
from rmscal.regression.conditioning import check_rank, orthogonalising
from rmscal.regression.scaling import Scaling
from rmscal.regression.separation import drift_directions, is_unbounded

_ONE = np.ones(1, bool)
_WORTH_MERGING = 0.9  # distinct records over all records


@dataclass(frozen=True)
class Records:
    """The fitted rows of the user's data, in its own units. `x` has no intercept."""

    x: Floats
    y: Floats
    offset: Floats | None = None
    weights: Floats | None = None
    frequencies: Floats | None = None


@dataclass(frozen=True)
class Regression:
    """Everything here is on the scale that `scaling` sets, but for `rows.y`.

    Attributes:
        names: Of the parameters, intercepts first.
        terms: Each term's parameters; step-down drops them together.
        sandwich: Whether the covariance is robust even without sampling weights or clusters.
    """

    outcome: Outcome
    origin: Origin
    rows: Rows
    columns: SharedColumns
    offset: Floats | None
    scaling: Scaling
    names: tuple[str, ...]
    terms: dict[str, Ints]
    parameters: Floats
    penalty: Floats | None = None
    separated: bool = False
    sandwich: bool = False

    @classmethod
    def pose(
        cls,
        records: Records,
        outcome: Outcome,
        origin: Origin,
        column_names: Sequence[str],
        column_terms: Sequence[str],
        measured: Sequence[str] = (),
    ) -> Regression:
        """The problem, not yet solved. `measured` names the columns that are data as given."""
        names, k = (*outcome.intercept_names, *column_names), len(outcome.intercept_names)
        scaling = Scaling.of(records.x, k, None if outcome.levels else records.y)
        if not 0 < scaling.y_spread < np.inf:
            problem = "is constant in the rows used" if not scaling.y_spread else "is too large"
            raise RmscalError(f"The outcome {outcome.name} {problem}.")
        x = scaling.columns(records.x)
        rows, first = _merge(x, records)
        terms: dict[str, list[int]] = {}
        for place, term in enumerate(column_terms, start=k):
            terms.setdefault(term, []).append(place)
        slopes, blocks = x[first, int(k == 1) :], (np.array(term) - k for term in terms.values())
        sizes = 1 + np.abs(scaling.centre) / scaling.spread
        mixing = orthogonalising(slopes, sizes, blocks, np.isin(column_names, measured))
        if mixing is not None:
            mixed = (mixing != np.eye(len(mixing))).any(axis=1)
            centre = np.where(mixed, records.x.mean(axis=0), scaling.centre)
            scaling = replace(scaling, centre=centre, mixing=mixing)
            x = scaling.columns(records.x)
        return cls(
            outcome,
            origin,
            rows,
            SharedColumns(x[first]),
            None if records.offset is None else records.offset[first] / scaling.y_spread,
            scaling,
            names,
            {term: np.array(places) for term, places in terms.items()},
            np.zeros(len(names)),
        )

    @property
    def n_intercepts(self) -> int:
        return self.scaling.n_intercepts

    @property
    def is_linear(self) -> bool:
        return not self.outcome.levels

    @property
    def is_robust(self) -> bool:
        """Whether the likelihood only gives the estimates, and no variances or tests."""
        weighted = self.rows.sampling_weight is not None
        return self.sandwich or weighted or self.origin.cluster is not None

    def with_cluster(self, cluster: Any) -> Regression:
        """The same fit with a cluster-robust covariance. `cluster` is a column's name, or values."""
        return replace(self, origin=self.origin.with_cluster(cluster))

    def split_by_cluster(self) -> Regression:
        """The same fit, in which no row is shared between clusters."""
        rows, cluster = self.rows, self.origin.cluster
        if cluster is None or rows.of_record is None:
            return self
        of_record, pairs = pd.factorize(cluster * len(rows.y) + rows.of_record)
        chosen = pairs % len(rows.y)
        count = np.bincount(of_record, rows.frequencies).astype(float)
        weight = None if rows.sampling_weight is None else rows.sampling_weight[chosen]
        split = Rows(rows.y[chosen], count, weight, of_record, rows.frequencies)
        return self._with_rows(split, chosen)

    def likelihood(
        self, weight: Floats | None = None, y: Floats | None = None, free: Bools | None = None
    ) -> Likelihood:
        """Of all the rows, or of a batch of reweighted ones."""
        y = self.rows.y[None] if y is None else y
        return (Gaussian if self.is_linear else Ordinal if self.outcome.is_ordinal else Binary)(
            self.columns,
            (y - self.scaling.y_centre) / self.scaling.y_spread if self.is_linear else y,
            self.rows.weight[None] if weight is None else weight,
            len(self.names),
            self.n_intercepts,
            self.offset,
            self.penalty,
            free,
        )

    def with_penalty(self, slopes_penalty: Floats | None) -> Regression:
        """With a penalty matrix that is in the slopes' own units."""
        if slopes_penalty is None or not slopes_penalty.any():
            return replace(self, penalty=None)
        unmixed = self.unmixed()  # the penalty is simple there, and conditions the fit itself
        to_slopes = unmixed.scaling.to_own[self.n_intercepts :]
        return replace(unmixed, penalty=to_slopes.T @ slopes_penalty @ to_slopes)

    def unmixed(self) -> Regression:
        """The same fit, with a parameter for each column as it was given."""
        scaling, first = self.scaling, len(self.names) - self.columns.values.shape[1]
        if scaling.mixing is None:
            return self
        return replace(
            self,
            columns=SharedColumns(self.columns.values @ scaling.from_unmixed[first:, first:]),
            scaling=replace(scaling, mixing=None),
            parameters=scaling.to_unmixed @ self.parameters,
        )

    @property
    def slope_columns(self) -> Floats:
        return self.columns.values[:, int(self.n_intercepts == 1) :]

    def solve(self) -> Regression:
        """Fit along R's path, which also tells whether there is a maximum."""
        self._check_size()
        start = self.parameters if self.is_linear else None
        solution = maximise(self.likelihood(), start, units=OwnUnits(self.scaling.from_own))
        if not solution.usable[0]:
            check_rank(self.slope_columns, self.names[self.n_intercepts :])
            raise RmscalError(
                f"The fit of {self.outcome.name} does not converge, which points to separation: "
                "some predictors tell the outcome perfectly. Use fewer of them, or penalty=."
            )
        separated = solution.status[0] == Status.SEPARATED and not self.is_linear
        return replace(self, parameters=solution.parameters[0], separated=bool(separated))

    def polish(self) -> Regression:
        """Go on past R's stopping rule, to the maximum."""
        solution = maximise(self.likelihood(), self.parameters)
        if solution.status[0] != Status.CONVERGED:
            return self.solve()
        return replace(self, parameters=solution.parameters[0])

    def deviance_with(self, free: Bools) -> float:
        """Unpenalised, of the fit in which the other parameters are held at 0."""
        fit = self
        if self.scaling.mixing is not None:  # turn it so that the free ones span the same columns
            first = len(self.names) - self.columns.values.shape[1]
            spanning = self.scaling.from_unmixed[first:, first:][:, free[0, first:]]
            turned = self.columns.values @ np.linalg.qr(spanning, mode="complete")[0]
            fit, free = replace(self, columns=SharedColumns(turned)), np.sort(free)[:, ::-1].copy()
        likelihood = replace(fit.likelihood(free=free), penalty=None)
        solution = maximise(likelihood, likelihood.null_parameters())
        return float(likelihood.deviance(solution.parameters)[0]) if solution.usable[0] else np.nan

    @cached_property
    def at_solution(self) -> Derivatives:
        with np.errstate(all="ignore"):
            return self.likelihood().evaluate(self.parameters[None], _ONE, deviance=True)

    @cached_property
    def inverse_information(self) -> Floats:
        return invert(self.at_solution.information)[0]

    @cached_property
    def factor(self) -> Floats:
        """The Cholesky factor of the information per unit of weight."""
        factor = self.at_solution.information / self.rows.weight.sum()
        cholesky.factorise(factor, 0.0)
        return factor

    @cached_property
    def units(self) -> OwnUnits:
        """For refits. Units that R could not have fitted at all fail none of them."""
        units = OwnUnits(self.scaling.from_own)
        return replace(
            units, judge_condition=not units.ill_conditioned(self.at_solution.information)[0]
        )

    def penalty_of(self, parameters: Floats) -> Floats:
        if self.penalty is None:
            return np.zeros(parameters.shape[:-1])
        return np.asarray(((parameters @ self.penalty) * parameters).sum(axis=-1))

    def effective_df(self) -> Floats:
        """Per parameter (Gray 1992); 1 where nothing is penalised."""
        if self.penalty is None:
            return np.ones(len(self.names))
        return np.asarray(1 - np.einsum("ij,ji->i", self.penalty, self.inverse_information))

    def dispersion(self, likelihood: Likelihood, deviance: Floats) -> Floats:
        """A linear model's residual variance: by maximum likelihood if penalised, as in rms."""
        if not self.is_linear:
            return np.ones(len(deviance))
        return deviance / (likelihood.total_weight - (self.penalty is None) * len(self.names))

    def covariances(self, likelihood: Likelihood, parameters: Floats, at: Derivatives) -> Floats:
        """Of each fit in a batch. With clusters, the rows must be those of `split_by_cluster`."""
        bread, dispersion = invert(at.information), self.dispersion(likelihood, at.deviance)
        if not self.is_robust:
            return bread * dispersion[:, None, None]
        sampling_weight = 1 if self.rows.sampling_weight is None else self.rows.sampling_weight
        for place, alone in enumerate(np.eye(len(bread), dtype=bool)):
            one, own = likelihood.take(alone), parameters[alone]
            if (cluster := self._cluster_of_row) is not None:
                drawn = np.bincount(cluster, one.weight[0]) / np.bincount(cluster, self.rows.weight)
                bread[place] = cluster_covariance(
                    one, own, bread[place], dispersion[place], cluster, drawn
                )
            else:
                scores = one.row_scores(own) * np.sqrt(one.weight[0] * sampling_weight)[:, None]
                bread[place] = bread[place] @ (scores.T @ scores) @ bread[place]
        return bread

    @cached_property
    def covariance(self) -> Floats:
        split = self.split_by_cluster()
        matrix = split.covariances(split.likelihood(), self.parameters[None], self.at_solution)[0]
        if self.is_robust and self.drift is not None:  # rows predicted perfectly have no residuals
            matrix += self.drift.T @ self.drift
        return np.asarray(matrix)

    @cached_property
    def drift(self) -> Floats | None:
        """The directions in which a separated fit's parameters grow without limit."""
        if not self.separated:
            return None
        return drift_directions(self.inverse_information, self.slope_columns)

    @property
    def unbounded(self) -> Bools:
        """Which coefficients have no finite estimate."""
        return is_unbounded(self.scaling.to_own, self.covariance, self.drift)

    @cached_property
    def _cluster_of_row(self) -> Ints | None:
        if self.origin.cluster is None:
            return None
        cluster = np.empty(len(self.rows.y), np.int64)
        cluster[self.rows.of_subject] = self.rows.by_subject(self.origin.cluster)
        return cluster

    def predict(self, parameters: Floats, event_level: int = 1) -> Floats:
        """For each set of parameters, every row's logit of the event, or its expected outcome."""
        predictor = self.likelihood().linear_predictor(parameters)
        if self.outcome.is_ordinal:
            predictor += parameters[:, event_level - 1, None]
        if self.is_linear:
            predictor *= self.scaling.y_spread
            predictor += self.scaling.y_centre
        return predictor

    def one_row_per_subject(self) -> Regression:
        if len(self.rows.y) == self.rows.n_subjects:
            return self
        return self._with_rows(self.rows.one_per_subject(), self.rows.of_subject)

    def _with_rows(self, rows: Rows, chosen: Ints) -> Regression:
        return replace(
            self,
            rows=rows,
            columns=SharedColumns(self.columns.values[chosen]),
            offset=None if self.offset is None else self.offset[chosen],
        )

    def warn_if_separated(self) -> None:
        if not self.separated:
            return
        k = self.n_intercepts
        step = (self.inverse_information @ self.at_solution.gradient[0])[k:]
        reach = np.abs(np.nan_to_num(step)) * np.ptp(self.slope_columns, axis=0)
        growing = [self.names[k + j] for j in np.flatnonzero(reach >= 0.1 * reach.max(initial=0))]
        warn(
            f"Separation: {listing(growing)} can predict {self.outcome.name} perfectly in some "
            "rows, so the coefficients grow without limit, and have no Wald tests or "
            "limits. Merge rare levels, use fewer predictors, or use penalty=."
        )

    def _check_size(self) -> None:
        n, needed = self.rows.n_subjects, len(self.names) + 1
        if n < needed and self.penalty is None:
            widest = max(self.terms, key=lambda term: len(self.terms[term]), default="")
            width = len(self.terms.get(widest, ()))
            blame = f" {widest} alone takes {width:,}." if width > 2 else ""
            raise RmscalError(
                f"Too few rows: {n:,} complete rows cannot fit {len(self.names):,} coefficients."
                + blame
            )


def invert(information: Floats) -> Floats:
    """Invert a stack of matrices whose diagonals may differ by many orders of magnitude."""
    with np.errstate(all="ignore"):
        scale = 1 / np.sqrt(np.einsum("bii->bi", information))
        outer = scale[:, :, None] * scale[:, None, :]
        unit = information * outer
        regular = cholesky.factorise(unit.copy(), 0.0) == cholesky.REGULAR
        unit[~regular] = np.nan
        return np.asarray(np.linalg.inv(unit) * outer)


def _merge(x: Floats, records: Records) -> tuple[Rows, Ints | slice]:
    """Let identical records share a row. Also returns a record for each row."""
    count = np.ones(len(x)) if records.frequencies is None else records.frequencies
    weight = None
    if records.weights is not None:
        weight = records.weights / records.weights.max()
        weight /= np.average(weight, weights=count)
    frequencies = None if records.frequencies is None else count.astype(np.int64)
    others = np.column_stack([v for v in (records.y, records.offset, weight) if v is not None])
    mix = np.random.default_rng(0).uniform(1, 2, x.shape[1] + others.shape[1])
    row, distinct = pd.factorize(x @ mix[: x.shape[1]] + others @ mix[x.shape[1] :])
    if len(distinct) < _WORTH_MERGING * len(x):
        first = np.empty(len(distinct), np.int64)
        first[row] = np.arange(len(x))
        if all((part == part[first[row]]).all() for part in (x, others)):  # no two collided
            weight = None if weight is None else weight[first]
            return Rows(
                records.y[first], np.bincount(row, count).astype(float), weight, row, frequencies
            ), first
    return Rows(records.y.copy(), count, weight, None, frequencies), slice(None)
