"""The resampling options, and the model and plan that they ask for."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rmscal.data.vectors import to_vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, flag, whole_number
from rmscal.formula.design import evaluate_rows
from rmscal.formula.evaluate import freeze, resolve_names
from rmscal.formula.syntax import parse
from rmscal.models.adapt import as_regression
from rmscal.models.procedures.procedure import Procedure
from rmscal.numerics.arrays import Bools, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.stepdown import StepDown
from rmscal.resampling import plans
from rmscal.resampling.model import Model

MAX_RESAMPLES = 100_000
_MOST_FOLDS_UNASKED = 20
_MANY_STRATA = 10
_SMALLEST_STRATUM, _SMALLEST_STRATUM_OF_PROCEDURE = 5, 20
_STEP_DOWN = ("rule", "type", "sls", "aics", "force")


@dataclass(frozen=True)
class Options:
    """The resampling options as the user gave them; see `validate`."""

    B: int | None = None
    method: str | None = None
    seed: int | RRandom | None = None
    bw: bool = False
    rule: str = "aic"
    type: str = "residual"
    sls: float = 0.05
    aics: float = 0
    force: Any = None
    group: Any = None
    cluster: Any = None
    subset: Any = None
    kint: int | None = None
    repeats: int | None = None
    conf_int: float | None = 0.95
    as_rms: bool = False
    n_jobs: int | None = None
    progress: bool | None = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> Options:
        """Those of a verb's arguments that are resampling options."""
        return cls(
            **{name: arguments[name] for name in cls.__dataclass_fields__ if name in arguments}
        )

    def changed(self) -> list[str]:
        """Those that differ from their defaults."""
        pairs = ((f.name, getattr(self, f.name), f.default) for f in fields(self))
        return [
            name
            for name, value, usual in pairs
            if (value is not None if usual is None else np.any(value != usual))
        ]


def chosen_model(fit: Any, options: Options, verb: str) -> Model:
    given = {name: getattr(options, name) for name in _STEP_DOWN}
    changed = [name for name in options.changed() if name in _STEP_DOWN]
    if not flag("bw", options.bw) and changed:
        raise RmscalError(f"{changed[0]}= is an option of step-down, which needs bw=True.")
    if isinstance(fit, Procedure):
        for name in {"bw", "kint"}.intersection(options.changed()):
            raise RmscalError(
                f"{name}= does not apply to a procedure, which makes its own choices."
            )
        return fit if options.cluster is None else fit.with_cluster(options.cluster)
    regression = as_regression(fit, verb)
    if options.cluster is not None and not options.as_rms:  # R's step-down ignores clusters
        regression = regression.with_cluster(options.cluster)
    k = regression.n_intercepts
    kint = (k + 1) // 2 if options.kint is None else whole_number("kint", options.kint, 1, k)
    return RegressionModel(
        regression, kint, StepDown.of(regression, **given) if options.bw else None, options.as_rms
    )


def chosen_plan(model: Model, method: str, options: Options) -> plans.Plan:
    group, cluster = (level_numbers(model, name, options) for name in ("group", "cluster"))
    units, folded = plans.Units.of(model.rows, group, cluster), method == "crossvalidation"
    size = (
        (10 if folded else 40)
        if options.B is None
        else whole_number("B", options.B, 1, MAX_RESAMPLES)
    )
    if cluster is None and method != "randomization" and not options.as_rms:
        _check_strata(model, units.strata, size if folded else 0)
    if folded:
        usual = 5 if isinstance(model, Procedure) else 1
        repeats = usual if options.repeats is None else options.repeats
        repeats = whole_number("repeats", repeats, 1, MAX_RESAMPLES // size)
        if isinstance(model, Procedure) and options.method is None and size > _MOST_FOLDS_UNASKED:
            raise RmscalError(
                f"A procedure is cross-validated, so B={size:,} would mean that many folds. Say "
                'method="boot" or method="crossvalidation".'
            )
        if isinstance(model, Procedure) and not options.as_rms:
            return balanced_folds(model, units, size, repeats)
        return plans.CrossValidation(units, size, repeats, options.as_rms)
    if options.repeats is not None:
        raise RmscalError('repeats= is an option of method="crossvalidation".')
    if units.strata.max() == 1:
        raise RmscalError("Every level of group has one member, so no resample could differ.")
    if method == "randomization" and cluster is not None:
        raise RmscalError(
            "Randomization permutes single outcomes, so it cannot keep clusters whole."
        )
    kinds = {"boot": plans.Bootstrap, ".632": plans.OutOfBag, "randomization": plans.Randomization}
    return kinds[method](units, size)


def balanced_folds(model: Model, units: plans.Units, folds: int, repeats: int) -> plans.Plan:
    event_level = model.event_level if model.outcome.levels else None
    return plans.BalancedFolds(units, folds, repeats, event_level=event_level)


def _check_strata(model: Model, strata: Ints, folds: int) -> None:
    """Many small strata are subjects, whose rows would then be on both sides of every split."""
    usual = _SMALLEST_STRATUM_OF_PROCEDURE if isinstance(model, Procedure) else _SMALLEST_STRATUM
    smallest = max(usual, folds)
    if len(strata) >= _MANY_STRATA and 2 * strata[strata < smallest].sum() > strata.sum():
        raise RmscalError(
            f"group= resamples within each of its {len(strata):,} levels, and most rows lie in levels "
            f"of under {smallest} rows, too few for that. To keep each level's rows together, as "
            "for a patient's visits, use cluster= instead."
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
    if len(np.unique(rows.y[chosen])) < 2:
        raise RmscalError(
            f"subset leaves {plural(int(chosen.sum()), 'row')}, and no two outcomes differ."
        )
    return chosen


def level_numbers(model: Model, option: str, options: Options) -> Ints | None:
    """Each record's `group` or `cluster`, numbered from 0. A model's own clusters are inherited."""
    values = getattr(options, option)
    if values is not None:
        return model.origin.level_numbers(option, values)
    return model.origin.cluster if option == "cluster" else None
