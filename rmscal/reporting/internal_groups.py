"""An internal report's `assess`: subgroups are judged by predictions made without their outcomes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.groups import columns_of, names_in
from rmscal.measures.sample import on_outcome_scale
from rmscal.numerics.arrays import Floats, Ints
from rmscal.reporting.subgroups import without_small_groups
from rmscal.verbs.external.assess import Assessment, assessment
from rmscal.verbs.external.observations import observe
from rmscal.verbs.internal.resampled import Account
from rmscal.verbs.internal.study import Study

_APPARENT = "These figures are apparent: the model was fitted to the same rows, so they flatter it."


def apparent(study: Study) -> Assessment:
    """Of the model of all rows, in those rows."""
    model = study.model
    predicted = study.original.ranking.unsorted[0][model.rows.of_subject]
    return _assess(study, on_outcome_scale(predicted, model.scale), None, _APPARENT)


def out_of_fold(study: Study, account: Account, by: Any) -> Assessment:
    """`account` is that of the study's own run. The result's first note says what was predicted.

    Repeats are not averaged: that would judge an ensemble, which is better than the model.
    """
    if study.held_out:
        predicted = study.held_out.first_predictions(study.model.rows.n_subjects)
        source = "the first repeat of the cross-validation above"
    else:
        predicted, account = study.out_of_fold(account.seed.value())
        source = f"one {account.description}, stratified by the outcome"
    note = (
        "These figures are out of fold: each prediction comes from a model fitted without its row, "
        f"in {source}."
    )
    if lacking := int(np.isnan(predicted).sum()):
        note += f" They leave out {lacking:,} subjects whose fold could not be fitted."
    return _assess(study, on_outcome_scale(predicted, study.model.scale), by, note)


def _assess(study: Study, risks: Floats, by: Any, note: str) -> Assessment:
    """`risks` has one per subject."""
    model, rows = study.model, study.model.rows
    known = ~np.isnan(risks)
    row, record = rows.of_subject[known], rows.by_subject(np.arange(model.origin.used.sum()))[known]
    cluster = study.levels("cluster")
    seen = observe(
        risks[known],
        pd.Series(rows.y[row] >= model.event_level, name=study.event),
        weights=None if rows.sampling_weight is None else rows.sampling_weight[row],
        cluster=None if cluster is None else cluster[record],
        by=None if by is None else _columns(study, by, record),
    )
    result = assessment(without_small_groups(seen), 1, level=study.conf_int or 0.95)
    return replace(result, notes=(note, *result.notes))


def _columns(study: Study, by: Any, records: Ints) -> list[pd.Series]:
    """`by` is one column or several, by name or as values."""
    origin = study.model.origin
    named = [(name, name) for name in names_in(by, int(origin.used.sum()))]
    return [
        origin.per_record("by", values).iloc[records].reset_index(drop=True).rename(name)
        for name, values in named or columns_of(by)
    ]
