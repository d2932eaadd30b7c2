"""`decision_curve`: is acting on the predictions better than treating everyone, or no one?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from rmscal.data.surv import Surv
from rmscal.display import decision_plot
from rmscal.display.numbers import percent, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, confidence_level, flag
from rmscal.measures.net_benefit import NetBenefit, reaches_with_few
from rmscal.measures.uncertainty import FEW_EVENTS
from rmscal.numerics.arrays import Floats
from rmscal.numerics.threads import single_threaded_blas
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import changed, spelt_out
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.observations import Observations, to_thresholds
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_THRESHOLDS = 1000
_ROWS_SHOWN = 12


@dataclass(frozen=True, repr=False, eq=False)
class DecisionCurve(Printable):
    """Net benefit at each threshold.

    Attributes:
        table: By `threshold`: `net_benefit`, `lower`, `upper`, `treat_all` and `treat_none`.
    """

    table: pd.DataFrame
    event: str
    conf_int: float | None
    notes: tuple[str, ...]

    def printout(self) -> list[Part]:
        shown = self.table.drop(columns="treat_none").dropna(axis=1, how="all")
        if len(shown) > 2 * _ROWS_SHOWN:
            step = len(shown) // (_ROWS_SHOWN + 7)
            shown = shown.iloc[step - 1 :: step]
        limits = f", with {percent(self.conf_int)} limits" if self.conf_int else ""
        return [
            Heading(f"Net benefit of acting on the risk of {self.event}{limits}"),
            Table.of(shown.rename(index=significant), {"n": significant}),
            *map(Note, self.notes),
        ]

    def plot(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """The model against treating all and treating none. Pass `ax` to overlay another."""
        return decision_plot.net_benefit(ax, self.table, self.event, label, self.conf_int)


@dataclass(frozen=True, repr=False, eq=False)
class CorrectedDecisionCurve(DecisionCurve, ResampledResult):
    """`net_benefit` is corrected for optimism; the table adds `apparent`, `optimism` and `n`."""

    def printout(self) -> list[Part]:
        return super().printout() + self.resampled.record.printout(self.resampled.corrections)


@spelt_out(ResamplingOptions)
def decision_curve(
    p: Any,
    y: Any = None,
    *,
    thresholds: Any = None,
    weights: Any = None,
    event: object = None,
    **options: Unpack[ResamplingOptions],
) -> DecisionCurve:
    """Net benefit of treating those whose risk reaches each threshold.

    At a threshold t it is (true positives - false positives * t / (1 - t)) / n.

    Args:
        p: Predicted probabilities; or a fit, whose net benefit is then corrected for optimism. The
            resampling options, from `rule` on, are for a fit.
        y: With predictions, the outcomes: two values, or a `Surv` with its horizon as `u`.
        thresholds: Risks from 0 to below 1. By default 0.01, 0.02, ..., 0.99.
        weights: With predictions, sampling weights.
        event: With predictions, the value of `y` that they predict, as in `assess`.
        cluster: A label per row, where rows with the same one are not independent.
        conf_int: The level of the limits.
        as_rms: With a `Surv`, use the Kaplan-Meier risk among those treated, as R's packages do.
            With a fit, reproduce R's resampling even where it is wrong.

    Returns:
        Net benefit with its limits, beside that of treating all and of treating none.

    Examples:
        >>> curve = decision_curve([0.1, 0.3, 0.6, 0.8], [0, 0, 1, 1], thresholds=[0.2, 0.5])
        >>> curve.table["net_benefit"].round(4).tolist()
        [0.4375, 0.5]

    References:
        Vickers and Elkin (2006). Decision curve analysis. Med Decis Making 26, 565-574.
    """
    cuts = chosen_thresholds(thresholds)
    if y is None:
        if weights is not None or event is not None:
            raise RmscalError("With a fit, weights= and event= belong in the call that fits it.")
        if pd.api.types.is_list_like(p):
            raise RmscalError("decision_curve takes predictions and outcomes, or else a fit.")
        with Study.open(p, options, "decision_curve") as study:
            study.model.outcome.require_risk("decision_curve")
            measure = study.model.outcome.net_benefit(cuts)
            return corrected_decision_curve(study, measure, *study.run([measure]))
    own = ("cluster", "conf_int", "u", *(["as_rms"] if isinstance(y, Surv) else []))
    if given := [name for name in changed(ResamplingOptions, options) if name not in own]:
        raise RmscalError(f"{given[0]}= is for resampling a fit, not for predictions and outcomes.")
    as_rms, cluster = flag("as_rms", options["as_rms"]), options["cluster"]
    seen = observe_at(p, y, options["u"], event, as_rms=as_rms, weights=weights, cluster=cluster)
    return decision_curve_of(seen, cuts, confidence_level(options["conf_int"]))


def decision_curve_of(seen: Observations, thresholds: Floats, level: float) -> DecisionCurve:
    measure = NetBenefit(thresholds)
    with single_threaded_blas(), np.errstate(all="ignore"):
        benefit, errors = seen.net_benefit(thresholds)
        down, up = _reaches(seen, thresholds, benefit, errors, level)
    limits = np.clip([benefit - down, benefit + up], _worst(measure), 1)
    table = _table(measure, benefit, *limits)
    table.insert(3, "treat_all", measure.of_treating_all(seen.sample))
    notes = f"{seen.heading()}.", *seen.dropped, *seen.survey_notes()
    return DecisionCurve(table, seen.event, level, (*notes, *seen.method_notes(), *seen.doubts()))


def _reaches(
    seen: Observations, thresholds: Floats, benefit: Floats, errors: Floats, level: float
) -> Floats:
    """Wald's, but for thresholds that leave few events or few non-events among those treated."""
    passed, weight = thresholds.searchsorted(seen.p, "right"), seen.weight
    cases, controls, total, squares = (
        np.cumsum(np.bincount(passed, values, len(thresholds) + 1)[:0:-1])[::-1]
        for values in (seen.cases, seen.controls, weight, weight * weight)
    )
    z, share = seen.survey.critical_value(level), np.minimum(total / seen.n, 1)
    few = (np.minimum(cases, controls) < FEW_EVENTS) & (total > 0)
    scored = reaches_with_few(benefit, errors, thresholds, share, squares / total**2, z)
    return np.where(few, scored, z * errors)


def chosen_thresholds(thresholds: Any = None) -> Floats:
    given = to_thresholds(thresholds, MAX_THRESHOLDS)
    return given if len(given) else np.arange(1, 100) / 100


def corrected_decision_curve(
    study: Study, measure: NetBenefit, resampled: Resampled
) -> CorrectedDecisionCurve:
    worst = _worst(measure)
    resampled = resampled.within(worst, np.ones(1))
    corrected, sample = resampled.corrected, study.scored(study.original)
    rate = replace(measure, thresholds=np.zeros(1)).of_treating_all(sample)
    # No model can beat treating just the events. The limits allow for another event rate.
    benefit = np.clip(corrected.corrected, worst * (1 - rate), rate)
    table = _table(measure, benefit, corrected.lower, corrected.upper)
    table.insert(3, "treat_all", measure.of_treating_all(sample))
    table = table.assign(apparent=corrected.apparent, optimism=corrected.optimism, n=corrected.n)
    note = f"Corrected for optimism by {resampled.record.description}."
    return CorrectedDecisionCurve(
        table=table,
        resampled=resampled,
        event=study.model.outcome.label,
        conf_int=study.conf_int,
        notes=(note,),
    )


def _worst(measure: NetBenefit) -> Floats:
    """The net benefit of treating everyone where no one has the event."""
    return -measure.thresholds / (1 - measure.thresholds)


def _table(measure: NetBenefit, *columns: Any) -> pd.DataFrame:
    named = dict(zip(("net_benefit", "lower", "upper"), columns, strict=True))
    return pd.DataFrame(named | {"treat_none": 0.0}, pd.Index(measure.thresholds, name="threshold"))
