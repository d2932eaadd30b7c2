"""The test and the plot of proportional hazards."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from rmscal.display import survival_plots
from rmscal.display.numbers import count, fixed, p_value
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, brief, choice, suggestion
from rmscal.inference.wald import wald_p
from rmscal.measures.uncertainty import critical_value
from rmscal.numerics.arrays import Floats, row_dot
from rmscal.numerics.cox.proportional import Drift
from rmscal.numerics.splines import rcs_basis
from rmscal.numerics.threads import single_threaded_blas
from rmscal.regression.clusters import cluster_note
from rmscal.regression.cox.regression import CoxRegression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLOCKS = {
    "km": "the Kaplan-Meier share who have had the event",
    "rank": "the rank of the time",
    "identity": "time",
    "log": "the log of time",
}
_KNOTS, _CURVE_POINTS = (0.05, 0.35, 0.65, 0.95), 100


@dataclass(frozen=True, repr=False, eq=False)
class ProportionalHazards(Printable):
    """What `proportional_hazards` returns. A small P says that an effect changes with time.

    Attributes:
        table: For each term, and for all as `GLOBAL`: `Chi-Square`, `d.f.` and `P`.
        transform: The scale of time along which a change is sought.
    """

    table: pd.DataFrame
    transform: str
    drift: Drift
    regression: CoxRegression

    def printout(self) -> list[Part]:
        notes = [f"Score tests of an effect that changes in step with {_CLOCKS[self.transform]}."]
        if self.table["P"].isna().any():
            notes.append("NA marks a change that these data cannot show.")
        if (n_clusters := self.regression.origin.n_clusters) is not None:
            notes.append(
                cluster_note(n_clusters).split(". ")[0].replace("jackknife", "sandwich") + "."
            )
        formats = {"Chi-Square": fixed(2), "d.f.": count, "P": p_value}
        heading = Heading("Tests of Proportional Hazards")
        return [heading, Table.of(self.table, formats), Note(" ".join(notes))]

    def curve(self, term: str) -> pd.DataFrame:
        """A term's coefficient as a smooth curve of time, by one Newton step from the fit.

        Args:
            term: A row of `table`. For one of several columns, the curve is the multiple of their
                fitted effect, so that proportional hazards put it at 1.

        Returns:
            By time: `estimate`, and its pointwise 95% limits `lower` and `upper`.
        """
        regression, (direction, constant) = self.regression, self._direction(term)
        clock, times = self.drift.clock, regression.histories.sets.time
        knots = np.unique(np.quantile(clock, _KNOTS))
        curves = rcs_basis(clock, knots) if len(knots) > 2 else [clock]
        basis = np.array([np.ones(len(clock)), *((c - c.mean()) / (c.std() or 1) for c in curves)])
        with single_threaded_blas(), np.errstate(all="ignore"):
            weights, covariance = self.drift.path(direction, basis)
        distinct = np.unique(times, return_index=True)[1]
        shown = distinct[np.unique(np.linspace(0, len(distinct) - 1, _CURVE_POINTS).astype(int))]
        rows, n_clusters = basis.T[shown], regression.origin.n_clusters
        z = critical_value(0.95, np.inf if n_clusters is None else n_clusters - 1)
        estimate, reach = constant + rows @ weights, z * np.sqrt(row_dot(rows @ covariance, rows))
        columns = {"estimate": estimate, "lower": estimate - reach, "upper": estimate + reach}
        return pd.DataFrame(columns, pd.Index(times[shown], name="time"))

    def plot(self, ax: Axes | None = None, *, term: str | None = None) -> Axes:
        """A term's `curve`, beside the constant that the model assumes.

        Args:
            ax: Where to draw; by default a new figure.
            term: A row of `table`; by default the one with the smallest P.
        """
        tests = self.table["P"].iloc[:-1]
        term = str(tests.fillna(1).idxmin()) if term is None else term
        curve, constant = self.curve(term), self._direction(term)[1]
        is_single = len(self.regression.terms[term]) == 1
        name = self.regression.names[self.regression.terms[term][0]]
        quantity = (
            f"Log hazard ratio for {name}" if is_single else f"Multiple of the effect of {term}"
        )
        shown = p_value(tests[term])
        title = f"Test of proportional hazards: P {shown if '<' in shown else '= ' + shown}"
        time = self.regression.family.outcome.time_name
        return survival_plots.drifting_effect(ax, curve, constant, time, quantity, title)

    def _direction(self, term: str) -> tuple[Floats, float]:
        """One unit of the curve, as a change in the parameters; and the fitted number of units."""
        regression = self.regression
        if not isinstance(term, str) or term not in regression.terms:
            raise RmscalError(
                f"The model has no term {brief(term)}. {suggestion(term, regression.terms)}"
            )
        places, scaling = regression.terms[term], regression.scaling
        own, change = scaling.to_own @ regression.parameters, np.zeros(len(regression.names))
        change[places] = 1.0 if len(places) == 1 else own[places]
        return scaling.from_own @ change, float(own[places[0]]) if len(places) == 1 else 1.0


def proportional_hazards(regression: CoxRegression, transform: str) -> ProportionalHazards:
    transform = choice("transform", transform, tuple(_CLOCKS))
    if not regression.names:
        raise RmscalError("The model has no predictors, so no hazards to be proportional.")
    penalty = 0.0 if regression.penalty is None else regression.penalty
    n_clusters, every = regression.origin.n_clusters, np.eye(len(regression.names))
    tests = {name: regression.scaling.from_own[:, own] for name, own in regression.terms.items()}
    with single_threaded_blas(), np.errstate(all="ignore"):
        clock = _clock(regression, transform)
        drift = Drift(regression.residuals, clock, regression.independent_parts, penalty)
        chi_square = np.array([drift.chi_square(each) for each in (*tests.values(), every)])
    df = np.array([each.shape[1] for each in (*tests.values(), every)])
    unbounded = [regression.unbounded[own].any() for own in regression.terms.values()]
    chi_square[np.append(unbounded, any(unbounded))] = np.nan
    columns = {"Chi-Square": chi_square, "d.f.": df, "P": wald_p(chi_square, df, n_clusters)}
    table = pd.DataFrame(columns, pd.Index([*tests, "GLOBAL"], name="Factor"))
    return ProportionalHazards(table, transform, drift, regression)


def _clock(regression: CoxRegression, transform: str) -> Floats:
    """At each risk set."""
    histories, times = regression.histories, regression.histories.sets.time
    if transform == "km":
        pooled = histories.pooled
        weight = pooled.arrange(histories.weight)
        free = np.cumprod(1 - pooled.sum_of_events(weight) / pooled.sum_at_risk(weight))
        return np.asarray(1 - np.append(1, free)[pooled.time.searchsorted(times)])
    if transform == "rank":
        distinct, place = np.unique(histories.y[1], return_inverse=True)
        at = np.bincount(place, histories.weight)
        return np.asarray((np.cumsum(at) - at / 2)[distinct.searchsorted(times)])
    if transform == "log" and not times.all():
        raise RmscalError('transform="log" cannot take an event at time 0. Use "km" or "rank".')
    return np.log(times) if transform == "log" else times
