"""Fast backward elimination (Lawless and Singhal 1978), for a batch of fits at once.

Nothing is refitted. Dropping a term conditions the other estimates on its being zero, under
their joint normal distribution.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtri

from rmscal.errors import RmscalError, choice, number, suggestion, whole_number
from rmscal.inference.wald import wald_p
from rmscal.numerics import cholesky
from rmscal.numerics.arrays import Bools, Floats, Ints, row_dot
from rmscal.regression.regression import Regression
from rmscal.resampling.options import StepDownOptions


@dataclass(frozen=True)
class Elimination:
    """Per fit: the terms kept, and the approximate estimates of what is left.

    Attributes:
        dropped_at: (fits, terms): the step at which each term went, from 0; -1 if it stayed.
        chi_square: (fits, terms): each dropped term's Wald statistic at that step.
    """

    dropped_at: Ints
    chi_square: Floats
    parameters: Floats
    covariance: Floats
    free: Bools

    @property
    def kept(self) -> Bools:
        return self.dropped_at < 0


@dataclass(frozen=True)
class StepDown:
    """The options of rms's `fastbw`, checked against a model's terms."""

    terms: tuple[Ints, ...]
    forced: Bools
    rule: str
    type: str
    sls: float
    aics: float
    k_aic: float = 2.0
    n_clusters: int | None = None

    @classmethod
    def of(cls, regression: Regression, options: StepDownOptions, k_aic: float = 2.0) -> StepDown:
        rule, type, sls, aics = options["rule"], options["type"], options["sls"], options["aics"]
        mixing, terms = regression.scaling.to_unmixed, regression.terms
        for name, places in terms.items():
            if np.delete(mixing[places], places, axis=1).any():
                raise RmscalError(
                    f"Step-down cannot tell {name} from the terms that are nearly collinear with "
                    "it. Centre the variable that they share, as in pol(year - 2015, 3)."
                )
        checked = cls(
            tuple(terms.values()),
            _forced(regression, options["force"]),
            choice("rule", rule, ("aic", "p")),
            choice("type", type, ("residual", "individual", "total")).replace("total", "residual"),
            number("sls", sls, 0, 1),
            number("aics", aics),
            number("k_aic", k_aic, 0),
            regression.origin.n_clusters,
        )
        if checked.rule == "aic" and sls != 0.05:
            raise RmscalError('sls= is the level of rule="p". Say that too, or leave sls= out.')
        if checked.rule == "p" and aics != 0:
            raise RmscalError('aics= is the limit of rule="aic". With rule="p", leave it out.')
        return checked

    def __call__(self, parameters: Floats, covariance: Floats) -> Elimination:
        fits, df = len(parameters), np.array([len(term) for term in self.terms], int)
        state = Elimination(
            np.full((fits, len(df)), -1),
            np.zeros((fits, len(df))),
            parameters.copy(),
            covariance.copy(),
            np.ones(parameters.shape, bool),
        )
        padded = np.full((len(df), df.max(initial=0)), -1)
        for row, term in zip(padded, self.terms, strict=True):
            row[: len(term)] = term
        going = np.arange(fits)
        for step in range(np.count_nonzero(~self.forced)):
            chi_square = self._wald(state, going, padded, df)
            open_ = state.kept[going] & ~self.forced
            weakest = np.where(open_, self._strength(chi_square, df), np.inf).argmin(axis=1)
            own = chi_square[np.arange(len(going)), weakest]
            tested, tested_df = own, df[weakest]
            if self.type == "residual":
                tested = own + state.chi_square[going].sum(axis=1)
                tested_df = tested_df + ~state.kept[going] @ df
            drop = self._strength(tested, tested_df) <= (
                self.aics if self.rule == "aic" else -self.sls
            )
            going, weakest = going[drop], weakest[drop]
            if not len(going):
                break
            state.dropped_at[going, weakest], state.chi_square[going, weakest] = step, own[drop]
            for column in padded[weakest, : df[weakest].max()].T:
                _condition_on_zero(state, going[column >= 0], column[column >= 0])
        return state

    def keep_separated(self, regression: Regression) -> None:
        """Refuse to drop from the model of all rows a term whose Wald test separation has voided."""
        if not regression.separated:
            return
        with np.errstate(all="ignore"):
            kept = self(regression.parameters[None], regression.covariance[None]).kept[0]
        for (name, places), stays in zip(regression.terms.items(), kept, strict=True):
            if not stays and regression.unbounded[places].any():
                raise RmscalError(
                    f"{name} predicts the outcome perfectly in some rows, so it has no Wald test, "
                    "and step-down would drop it as useless. Merge rare levels, use penalty=, or "
                    f"keep it with force={name!r}."
                )

    def aic(self, chi_square: Floats, df: Ints) -> Floats:
        """With clusters, from the chi-square that has the same P as the test."""
        if self.n_clusters is not None:
            chi_square = chdtri(df, wald_p(chi_square, df, self.n_clusters))
        return chi_square - self.k_aic * df

    def _strength(self, chi_square: Floats, df: Ints) -> Floats:
        """Larger for a term with more claim to stay. One that cannot be tested stays."""
        if self.rule == "aic":
            strength = self.aic(chi_square, df)
        else:
            strength = -wald_p(chi_square, df, self.n_clusters)
        return np.fmin(strength, np.finfo(float).max)

    @staticmethod
    def _wald(state: Elimination, going: Ints, padded: Ints, df: Ints) -> Floats:
        """Every term's statistic, with terms of one width solved together."""
        chi_square = np.empty((len(going), len(df)))
        for width in np.unique(df):
            places = padded[df == width, :width]
            estimates = state.parameters[going[:, None, None], places].reshape(-1, width)
            blocks = state.covariance[
                going[:, None, None, None], places[..., None], places[:, None]
            ]
            blocks = np.ascontiguousarray(blocks).reshape(-1, width, width)
            blocks[cholesky.factorise(blocks, 0.0) != cholesky.REGULAR] = np.nan
            statistics = row_dot(estimates, cholesky.solve(blocks, estimates))
            chi_square[:, df == width] = statistics.reshape(len(going), -1)
        return chi_square


def _condition_on_zero(state: Elimination, fits: Ints, columns: Ints) -> None:
    shared = state.covariance[fits, columns]
    slope = shared / shared[np.arange(len(fits)), columns][:, None]
    state.parameters[fits] -= slope * state.parameters[fits, columns][:, None]
    state.covariance[fits] -= slope[:, :, None] * shared[:, None, :]
    state.free[fits, columns] = False


def _forced(regression: Regression, force: Any) -> Bools:
    """Terms named in `force`, or holding a column that it names or numbers, from 1 as in R."""
    k, terms = regression.n_intercepts, regression.terms
    columns = regression.names[k:]
    places: list[int] = []
    for item in [] if force is None else force if np.ndim(force) else [force]:
        if not isinstance(item, str):
            places.append(
                k - 1 + whole_number("force (which counts from 1)", item, 1, len(columns))
            )
        elif item in terms or item in columns:
            places.append(terms[item][0] if item in terms else k + columns.index(item))
        else:
            raise RmscalError(f"force names {item!r}, which is no term. {suggestion(item, terms)}")
    return np.array([np.isin(term, places).any() for term in terms.values()], bool)
