"""An internal report's `assess`: subgroups are judged by predictions made without their outcomes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.groups import columns_of, names_in
from rmscal.models.procedures.survival_learners import as_surv
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.reporting.subgroups import without_small_groups
from rmscal.verbs.external.assess import Assessment, assessment
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.observations import Observations
from rmscal.verbs.internal.resampled import RunRecord
from rmscal.verbs.internal.study import Study

_APPARENT = "These figures are apparent: the model was fitted to the same rows, so they flatter it."


def apparent(study: Study) -> tuple[Assessment, list[str]]:
    """Of the model of all rows, in those rows; and how outcomes that were not seen are allowed for."""
    predicted = study.model.predicted(study.apparent)[0][study.model.rows.of_subject]
    seen = _observed(study, predicted, None)
    return _assess(study, seen, _APPARENT), [*seen.method_notes(), *seen.doubts()]


def out_of_fold(study: Study, record: RunRecord, by: Any) -> tuple[Assessment, str]:
    """`record` is that of the study's own run. The note says what was predicted.

    Repeats are not averaged: that would judge an ensemble, which is better than the model.
    """
    if study.held_out:
        predicted = study.held_out.first_predictions()
        source = "the first repeat of the cross-validation above"
    else:
        predicted, record = study.out_of_fold(record.seed.value())
        source = f"one {record.description}, stratified by the outcome"
    note = (
        "These figures are out of fold: each prediction comes from a model fitted without its row, "
        f"in {source}."
    )
    if lacking := int((np.isnan(predicted) & _scored(study)).sum()):
        note += f" They leave out {lacking:,} subjects whose fold could not be fitted."
    return _assess(study, _observed(study, predicted, by), note), note


def _observed(study: Study, risks: Floats, by: Any) -> Observations:
    """`risks` has one per subject."""
    model, rows = study.model, study.model.rows
    known = ~np.isnan(risks) & _scored(study)
    row, record = rows.of_subject[known], rows.by_subject(np.arange(model.origin.used.sum()))[known]
    cluster = study.units.cluster
    y, u = rows.y[..., row], study.options["u"]
    seen = observe_at(
        risks[known],
        model.outcome.observed(y) if u is None else as_surv(y),
        u,
        weights=None if rows.sampling_weight is None else rows.sampling_weight[row],
        cluster=None if cluster is None else cluster[record],
        by=None if by is None else _columns(study, by, record),
    )
    return replace(seen, outcome=model.outcome)


def _assess(study: Study, seen: Observations, note: str) -> Assessment:
    result = assessment(without_small_groups(seen), 1, level=study.conf_int or 0.95)
    return replace(result, notes=(note, *result.notes))


def _scored(study: Study) -> Bools:
    return np.ones(study.model.rows.n_subjects, bool) if study.subset is None else study.subset


def _columns(study: Study, by: Any, records: Ints) -> list[pd.Series]:
    """`by` is one column or several, by name or as values."""
    origin = study.model.origin
    named = [(name, name) for name in names_in(by, int(origin.used.sum()))]
    return [
        origin.per_record("by", values).iloc[records].reset_index(drop=True).rename(name)
        for name, values in named or columns_of(by)
    ]
