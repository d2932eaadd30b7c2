"""`cph`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rmscal.data.frames import Frame
from rmscal.data.rows import Origin
from rmscal.errors import RmscalError, choice, flag, listing, number, warn
from rmscal.formula import model_frame
from rmscal.formula.model_frame import ModelFrame
from rmscal.formula.surv_call import surv_parts, to_surv
from rmscal.measures.censored.follow_up import EVENT
from rmscal.models.fits.fitting import fit_formula
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.newton import R_EPS
from rmscal.outcomes.survival import Survival
from rmscal.regression.cox.family import TIES, Cox
from rmscal.regression.cox.regression import CoxRegression
from rmscal.regression.cox.subjects import overlaps


def cph(
    formula: str,
    data: Any,
    *,
    ties: str = "efron",
    cause: object = None,
    censored: object = None,
    eps: float = R_EPS,
    weights: Any = None,
    freq_weights: Any = None,
    penalty: float | Mapping[str, float] = 0,
    cluster: Any = None,
    id: Any = None,
    as_rms: bool = False,
) -> CoxFit:
    """Fit Cox's proportional hazards model: h(t) = h0(t) exp(x b), with h0 left free.

    Args:
        formula: An R formula, such as `"Surv(years, dead) ~ rcs(age, 4) + strat(sex)"`. With
            delayed entry or start-stop rows it is `Surv(entry, exit, status)`. Each level of
            `strat()` has its own baseline hazard.
        data: A pandas or Polars frame. Incomplete rows are left out and counted.
        ties: The rule for events at one time: "efron" or "breslow".
        cause: The value of the status that is the event, if it is not 1 of 0 and 1, or 2 of 1 and
            2. Other events compete with it: each gets a model of its own, and predicted risks allow
            for them.
        censored: The value of the status that means censored, if it is not 0 or a word that says so.
        eps: As in rms, the search stops when the log likelihood changes by this fraction. 1e-9
            gives the figures of R's `coxph`.
        weights: Sampling weights, as a column's name or values. Their scale changes nothing, and
            standard errors are sandwich estimates.
        freq_weights: How many subjects each row stands for. Every result is that of the rows
            repeated so.
        penalty: One number, or one for each kind of term, as in `lrm`.
        cluster: What rows share, such as a hospital, as a column's name or values. Standard
            errors, limits and tests are then cluster-robust, and resamples keep clusters whole.
        id: The subject of each start-stop row, as a column's name or values. Subjects are counted
            and resampled whole. A `cluster` whose rows follow one another serves as well.
        as_rms: Stop where R's rule says even if that is short of the maximum, keep times apart
            that differ only by rounding, count rows as subjects, and take Dxy across strata.

    Returns:
        The fit. `.predict(data, u=5)` is the risk of the event by time 5.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.cph("Surv(rfstime, status) ~ log(nodes) + hormon", rc.datasets.gbsg())
        >>> fit.params.round(3).to_dict()
        {'nodes': 0.549, 'hormon': -0.404}

    References:
        Cox (1972). Regression models and life-tables. JRSS B 34, 187-220.

        Therneau and Grambsch (2000). Modeling Survival Data: Extending the Cox Model. Springer.
    """
    rule = choice("ties", ties, TIES), number("eps", eps, 1e-14, 0.01), flag("as_rms", as_rms)
    if isinstance(id, str):
        formula = model_frame.dot_without(formula, Frame(data).spelling(id))
    read = partial(_read_outcome, rule=rule, cause=cause, censored=censored, subjects=id)
    fit = fit_formula(formula, data, weights, freq_weights, penalty, cluster, read, CoxRegression)
    assert fit.data is not None
    named = {"id": id if isinstance(id, str) else None} if id is not None else {}
    data = replace(fit.data, weight_columns={**fit.data.weight_columns, **named})
    origin = data.regression.origin
    if cluster is None and origin.cluster is not None:  # events recur, so subjects are clusters
        origin = replace(origin, cluster_column=named["id"])
        data = replace(data, regression=replace(data.regression, origin=origin))
    return CoxFit(**{**vars(fit), "data": data})


def _read_outcome(
    rows: ModelFrame,
    origin: Origin,
    rule: tuple[str, float, bool],
    cause: object,
    censored: object,
    subjects: Any,
) -> tuple[Cox, Floats]:
    """The rows of `y` are those that `CoxRegression` names."""
    response = rows.response_written
    if not rows.surv_parts:
        raise RmscalError(
            f"cph needs a censored outcome, as in Surv(time, status) ~ age, not {response}."
        )
    surv = to_surv(response, rows.surv_parts, origin.used_index, cause, censored)
    outcome, y = Survival.of(surv), surv.y
    if not (y[2] == EVENT).any():
        raise RmscalError(
            f"None of the {len(surv):,} rows used has {outcome.event}: nothing to fit."
        )
    _check_predictors(rows, y, as_rms=rule[2])
    subject: Floats = np.zeros(len(surv))
    if subjects is not None:
        subject = origin.level_numbers("id", subjects).astype(float) + 1
        if overlaps(y, subject.astype(np.int64)):
            raise RmscalError(
                "Rows with the same id are at risk at the same time, which one subject cannot be. "
                "Give each row its entry, as Surv(entry, exit, status), or use cluster= instead."
            )
    strata = rows.strata
    stratum, labels = (
        (np.zeros(len(surv)), ("",)) if strata is None else (strata.values, strata.levels)
    )
    y = np.vstack([y, stratum, subject, surv.unmerged])
    return Cox(outcome, *rule, labels), np.maximum(y, 0)


def _check_predictors(rows: ModelFrame, y: Floats, as_rms: bool) -> None:
    """A predictor must be known while its row is at risk, which its exit and status are not."""
    parts, earlier = surv_parts(rows.response_written), set[str]()
    for role in ("entry", "time", "status"):
        own = set(parts[role].names()) - earlier if role in parts else set()
        earlier |= own
        shared = sorted(own.intersection(rows.design.variables))
        if not shared or role == "entry" or (role == "time" and _split_at_every_event(y)):
            continue
        problem = f"The predictors use {listing(shared)}, which is part of the outcome's {role}."
        if len(shared) < len(own):  # such as the date of diagnosis, in death - diagnosis
            warn(f"{problem} That is sound only if it is known at the start of follow-up.")
            continue
        problem += (
            " It is not known while a row is at risk, so its effects are false. Leave it out."
        )
        if role == "time":
            problem += (
                " For an effect that changes with time, split follow-up into start-stop rows, and "
                "use their entry: cph('Surv(start, stop, status) ~ x + x:start', data, id=)."
            )
        if not as_rms:
            raise RmscalError(problem)
        warn(problem)


def _split_at_every_event(y: Floats) -> bool:
    """Then the exit of every row at risk is the time of the event itself."""
    entry, time, status = y
    events = np.unique(time[status != 0])
    return bool((events.searchsorted(time) <= events.searchsorted(entry, "right")).all())
