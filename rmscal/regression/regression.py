"""A regression of any family on arrays, solved once for all its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.rows import Origin, Rows
from rmscal.errors import RmscalError, listing, warn
from rmscal.inference.estimate import Basis, CovarianceKind, Estimate, is_unbounded
from rmscal.measures.sample import Ranking, Sample
from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.columns import SharedColumns
from rmscal.numerics.likelihood import Derivatives, Likelihood
from rmscal.numerics.newton import OwnUnits, Status
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.conditioning import check_rank, orthogonalising
from rmscal.regression.covariance import covariances, invert
from rmscal.regression.families.family import Family
from rmscal.regression.records import Records, merge
from rmscal.regression.scaling import Scaling
from rmscal.regression.separation import drift_directions

_ONE = np.ones(1, bool)
_TIED_WITHIN = 1e-10  # logits, or standard deviations of y: above the solver's error


@dataclass(frozen=True)
class Regression:
    """Everything here is on the scale that `scaling` sets, but for `rows.y`.

    Attributes:
        names: Of the parameters, intercepts first.
        terms: Each term's parameters; step-down drops them together.
        sandwich: Whether the covariance is robust even without sampling weights or clusters.
    """

    family: Family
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
        family: Family,
        origin: Origin,
        column_names: Sequence[str],
        column_terms: Sequence[str],
        measured: Sequence[str] = (),
    ) -> Regression:
        """The problem, not yet solved. `measured` names the columns that are data as given."""
        names, k = (*family.intercept_names, *column_names), len(family.intercept_names)
        scaling = Scaling.of(records.x, k, *family.y_scaling(records.y))
        x = scaling.columns(records.x)
        rows, first = merge(x, records)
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
            family,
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
    def outcome(self) -> Outcome:
        return self.family.outcome

    @property
    def resolution(self) -> float:
        """Predictions closer than this are tied."""
        return _TIED_WITHIN * self.scaling.y_spread

    @property
    def covariance_kind(self) -> CovarianceKind:
        if self.origin.cluster is not None:
            return "cluster"
        return "sandwich" if self.sandwich or self.rows.sampling_weight is not None else "model"

    @property
    def is_robust(self) -> bool:
        """Whether the likelihood only gives the estimates, and no variances or tests."""
        return self.covariance_kind != "model"

    def with_cluster(self, cluster: Any) -> Regression:
        """The same fit with a cluster-robust covariance. `cluster` is a column's name, or values."""
        return replace(self, origin=self.origin.with_cluster(cluster))

    def split_by_cluster(self) -> Regression:
        """The same fit, in which no row is shared between clusters."""
        rows, cluster = self.rows, self.origin.cluster
        if cluster is None or rows.of_record is None:
            return self
        of_record, pairs = pd.factorize(cluster * len(rows.count) + rows.of_record)
        chosen = pairs % len(rows.count)
        count = np.bincount(of_record, rows.frequencies).astype(float)
        weight = None if rows.sampling_weight is None else rows.sampling_weight[chosen]
        split = Rows(rows.y[..., chosen], count, weight, of_record, rows.frequencies)
        return self._with_rows(split, chosen)

    def likelihood(
        self, weight: Floats | None = None, y: Floats | None = None, free: Bools | None = None
    ) -> Likelihood:
        """Of all the rows, or of a batch of reweighted ones."""
        y = self.rows.y[None] if y is None else y
        weight = self.rows.weight[None] if weight is None else weight
        return self.family.likelihood(self, y, weight, free)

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
        start, units = self.family.start(self), OwnUnits(self.scaling.from_own)
        solution = self.family.maximise(self.likelihood(), start, units=units)
        if not solution.usable[0]:
            check_rank(self.slope_columns, self.names[self.n_intercepts :])
            raise RmscalError(
                f"The fit of {self.outcome.name} does not converge, which points to separation: "
                "some predictors tell the outcome perfectly. Use fewer of them, or penalty=."
            )
        separated = solution.status[0] == Status.SEPARATED and self.family.can_separate
        return replace(self, parameters=solution.parameters[0], separated=bool(separated))

    def polish(self) -> Regression:
        """Go on past R's stopping rule, to the maximum."""
        solution = self.family.maximise(self.likelihood(), self.parameters)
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
        solution = self.family.maximise(likelihood, likelihood.null_parameters())
        return float(likelihood.deviance(solution.parameters)[0]) if solution.usable[0] else np.nan

    @cached_property
    def at_solution(self) -> Derivatives:
        with np.errstate(all="ignore"):
            return self.likelihood().evaluate(self.parameters[None], _ONE, deviance=True)

    @property
    def unpenalised_deviance(self) -> float:
        return float(self.at_solution.deviance[0] - self.penalty_of(self.parameters))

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

    @property
    def dispersion(self) -> float:
        total = self.rows.weight.sum(keepdims=True)
        return self.family.dispersion(self, total, self.at_solution.deviance)[0]

    def covariances(self, likelihood: Likelihood, parameters: Floats, at: Derivatives) -> Floats:
        """Of each fit in a batch. With clusters, the rows must be those of `split_by_cluster`."""
        return covariances(self, likelihood, parameters, at)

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
    def cluster_of_row(self) -> Ints | None:
        if self.origin.cluster is None:
            return None
        cluster = np.empty(len(self.rows.count), np.int64)
        cluster[self.rows.of_subject] = self.rows.by_subject(self.origin.cluster)
        return cluster

    def estimate(self, residual_df: float) -> Estimate:
        """The coefficients in their own units."""
        scaling, steps, n_clusters = self.scaling, self.scaling.steps, self.origin.n_clusters
        mixing = None if scaling.mixing is None else scaling.to_unmixed * steps / steps[:, None]
        return Estimate(
            scaling.own_parameters(self.parameters),
            self.covariance / np.outer(steps, steps),
            self.covariance_kind,
            residual_df if n_clusters is None else n_clusters - 1,
            self.family.effect_scale,
            n_clusters,
            Basis(scaling.centre, mixing),
            None if self.drift is None else self.drift / steps,
        )

    def predict(self, parameters: Floats, target: Outcome | None = None) -> Floats:
        """For each set of parameters, every row's prediction, on the family's `prediction_scale`."""
        return self.family.predict_rows(self, parameters, target or self.outcome)

    def sample(self, target: Outcome) -> Sample:
        """The fit's own predictions beside its outcomes."""
        family, parameters = self.family, self.parameters[None]
        predictions, others = (
            self.predict(parameters, target),
            family.thresholds(parameters, target),
        )
        ranking = Ranking(predictions, family.prediction_scale, self.resolution, others)
        return target.sample(ranking, self.rows.y, self.rows.weight)

    def one_row_per_subject(self) -> Regression:
        if len(self.rows.count) == self.rows.n_subjects:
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
