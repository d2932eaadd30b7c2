"""`decision_curve`: is acting on the predictions better than treating everyone, or no one?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.display import decision_plot
from rmscal.display.numbers import percent, significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, confidence_level
from rmscal.measures.net_benefit import NetBenefit
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.observations import Observations, observe, to_thresholds
from rmscal.verbs.internal.options import Options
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
        return super().printout() + self.resampled.account.printout(self.resampled.corrections)


def decision_curve(
    p: Any,
    y: Any = None,
    *,
    thresholds: Any = None,
    weights: Any = None,
    cluster: Any = None,
    event: object = None,
    conf_int: float = 0.95,
    B: int | None = None,
    method: str | None = None,
    seed: int | RRandom | None = None,
    bw: bool = False,
    rule: str = "aic",
    type: str = "residual",
    sls: float = 0.05,
    aics: float = 0,
    force: Any = None,
    group: Any = None,
    kint: int | None = None,
    repeats: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> DecisionCurve:
    """Net benefit of treating those whose risk reaches each threshold.

    Args:
        p: Predicted probabilities; or a fit, whose net benefit is then corrected for optimism. The
            options from `B` on are for a fit, and are those of `validate`.
        y: With predictions, the outcomes.
        thresholds: Risks from 0 to below 1. By default 0.01, 0.02, ..., 0.99.
        weights: With predictions, sampling weights.
        cluster: A label per row, where rows with the same one are not independent.

    Examples:
        >>> curve = decision_curve([0.1, 0.3, 0.6, 0.8], [0, 0, 1, 1], thresholds=[0.2, 0.5])
        >>> curve.table["net_benefit"].round(4).tolist()
        [0.4375, 0.5]
    """
    options, measure = Options.among(locals()), net_benefit(thresholds)
    if y is None:
        if weights is not None or event is not None:
            raise RmscalError("With a fit, weights= and event= belong in the call that fits it.")
        if pd.api.types.is_list_like(p):
            raise RmscalError("decision_curve takes predictions and outcomes, or else a fit.")
        with Study.open(p, options, "decision_curve") as study:
            study.require_event("decision_curve")
            return corrected_decision_curve(study, measure, *study.run([measure]))
    if given := [name for name in options.changed() if name not in ("cluster", "conf_int")]:
        raise RmscalError(f"{given[0]}= is for resampling a fit, not for predictions and outcomes.")
    seen = observe(p, y, event, weights=weights, cluster=cluster)
    return decision_curve_of(seen, measure, confidence_level(conf_int))


def decision_curve_of(seen: Observations, measure: NetBenefit, level: float) -> DecisionCurve:
    with single_threaded_blas():
        benefit = measure(seen.sample, "test")[0]
        reach = seen.survey.wald_factor(level) * measure.standard_errors(seen.sample, seen.survey)
    limits = np.clip([benefit - reach, benefit + reach], _worst(measure), 1)
    table = _table(measure, benefit, *limits)
    table.insert(3, "treat_all", measure.of_treating_all(seen.sample))
    notes = f"{seen.heading()}.", *seen.dropped, *seen.survey_notes()
    return DecisionCurve(table, seen.event, level, notes)


def net_benefit(thresholds: Any = None) -> NetBenefit:
    given = to_thresholds(thresholds, MAX_THRESHOLDS)
    return NetBenefit(given if len(given) else np.arange(1, 100) / 100)


def corrected_decision_curve(
    study: Study, measure: NetBenefit, resampled: Resampled
) -> CorrectedDecisionCurve:
    worst = _worst(measure)
    resampled = resampled.within(worst, np.ones(1))
    corrected, rate = resampled.corrected, study.original.mean(study.original.observed)
    # No model can beat treating just the events. The limits allow for another event rate.
    benefit = np.clip(corrected.corrected, worst * (1 - rate), rate)
    table = _table(measure, benefit, corrected.lower, corrected.upper)
    table.insert(3, "treat_all", measure.of_treating_all(study.original))
    table = table.assign(apparent=corrected.apparent, optimism=corrected.optimism, n=corrected.n)
    note = f"Corrected for optimism by {resampled.account.description}."
    return CorrectedDecisionCurve(
        table=table, resampled=resampled, event=study.event, conf_int=study.conf_int, notes=(note,)
    )


def _worst(measure: NetBenefit) -> Floats:
    """The net benefit of treating everyone where no one has the event."""
    return -measure.thresholds / (1 - measure.thresholds)


def _table(measure: NetBenefit, *columns: Any) -> pd.DataFrame:
    named = dict(zip(("net_benefit", "lower", "upper"), columns, strict=True))
    return pd.DataFrame(named | {"treat_none": 0.0}, pd.Index(measure.thresholds, name="threshold"))
