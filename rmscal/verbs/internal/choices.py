"""The plan, the units and the rows that a verb's options ask for."""

from __future__ import annotations

from typing import Any

import numpy as np

from rmscal.data.vectors import to_vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, choice, whole_number
from rmscal.formula.design import evaluate_rows
from rmscal.formula.evaluate import freeze, resolve_names
from rmscal.formula.syntax import parse
from rmscal.numerics.arrays import Bools
from rmscal.resampling.bootstrap import Bootstrap, OutOfBag, Randomization
from rmscal.resampling.folds import BalancedFolds, CrossValidation
from rmscal.resampling.model import Model
from rmscal.resampling.options import ResamplingOptions
from rmscal.resampling.plan import Plan
from rmscal.resampling.units import Units

MAX_RESAMPLES = 100_000
_PLANS = {plan.name: plan for plan in (Bootstrap, CrossValidation, OutOfBag, Randomization)}
_MOST_FOLDS_UNASKED = 20
_MANY_STRATA, _VERY_MANY_STRATA, _MOST_VISITS = 10, 20, 30
_SMALLEST_STRATUM, _SMALLEST_STRATUM_OF_PROCEDURE = 5, 20


def chosen_plan(model: Model, options: ResamplingOptions, resamples: int = 40) -> Plan:
    """`resamples` is the default for B, unless it counts folds."""
    method, size, repeats = options["method"], options["B"], options["repeats"]
    if not isinstance(method, str | None) and isinstance(method, Plan):
        if size is not None or repeats is not None:
            raise RmscalError("B= and repeats= do not apply to a Plan, which has its own size.")
        whole_number("The plan's size", method.size, 1, MAX_RESAMPLES)
        return method
    usual = "crossvalidation" if model.may_memorise else "boot"
    kind = _PLANS[usual if method is None else choice("method", method, [*_PLANS])]
    size = size if size is None else whole_number("B", size, 1, MAX_RESAMPLES)
    if kind is not CrossValidation:
        if repeats is not None:
            raise RmscalError('repeats= is an option of method="crossvalidation".')
        return kind(size or resamples)
    folds, repeats = size or 10, (5 if model.may_memorise else 1) if repeats is None else repeats
    repeats = whole_number("repeats", repeats, 1, MAX_RESAMPLES // folds)
    if method is None and folds > _MOST_FOLDS_UNASKED:
        raise RmscalError(
            f"A procedure is cross-validated, so B={folds:,} would mean that many folds. Say "
            'method="boot" or method="crossvalidation".'
        )
    if model.may_memorise and not options["as_rms"]:
        return BalancedFolds(folds, repeats, outcome=model.outcome)
    return CrossValidation(folds, repeats, options["as_rms"], model.may_memorise)


def chosen_units(model: Model, plan: Plan, options: ResamplingOptions) -> Units:
    """A model's own clusters are inherited."""
    origin, group, cluster = model.origin, options["group"], options["cluster"]
    units = Units.of(
        model.rows,
        None if group is None else origin.level_numbers("group", group),
        origin.cluster if cluster is None else origin.level_numbers("cluster", cluster),
    )
    if units.are_clusters or plan.permutes or options["as_rms"]:
        return units
    # Many small strata are subjects, whose rows would then be on both sides of every split.
    usual = _SMALLEST_STRATUM_OF_PROCEDURE if model.may_memorise else _SMALLEST_STRATUM
    strata, smallest = units.strata, max(usual, getattr(plan, "folds", 0))
    if len(strata) >= _VERY_MANY_STRATA and not _are_outcome_levels(model, units):
        smallest = max(smallest, _MOST_VISITS)
    if len(strata) >= _MANY_STRATA and 2 * strata[strata < smallest].sum() > strata.sum():
        raise RmscalError(
            f"group= resamples within each of its {len(strata):,} levels, and most rows lie in levels "
            f"of under {smallest} rows, too few for that. To keep each level's rows together, as "
            "for a patient's visits, use cluster= instead."
        )
    return units


def _are_outcome_levels(model: Model, units: Units) -> bool:
    y = model.rows.y[..., units.row]
    return (
        np.unique(y, axis=-1).shape[-1] == len(units.strata) and (y == y[..., units.starts]).all()
    )


def chosen_rows(model: Model, subset: Any) -> Bools:
    """`subset` as a mark per row, of a model that has a row per subject."""
    origin, rows = model.origin, model.rows
    records = rows.by_subject(np.arange(origin.used.sum()))
    if isinstance(subset, str) and origin.frame is not None:
        condition = resolve_names(parse(subset), origin.frame.names)
        subjects = np.flatnonzero(origin.used)[records]
        columns = {name: origin.frame.vector(name).take(subjects) for name in condition.names()}
        marks = evaluate_rows(freeze(condition, columns), columns, len(subjects))
    else:
        marks = to_vector(origin.per_record("subset", subset), "subset").take(records)
    if marks.is_factor or not np.isin(marks.values, (0, 1)).all():
        raise RmscalError("subset must be true or false in every row that the fit used.")
    chosen = marks.values == 1
    if np.unique(rows.y[..., chosen], axis=-1).shape[-1] < 2:
        raise RmscalError(
            f"subset leaves {plural(int(chosen.sum()), 'row')}, and no two outcomes differ."
        )
    return chosen
