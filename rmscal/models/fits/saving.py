"""A model's family, design and estimate as plain values, and back."""

from __future__ import annotations

import math
from typing import Any, get_args

import numpy as np

from rmscal.data.vectors import Vector
from rmscal.files.storage import numbers
from rmscal.formula.design import Design, Term
from rmscal.formula.predictors import CODINGS, Predictor
from rmscal.formula.syntax import parse
from rmscal.inference.estimate import Basis, CovarianceKind, Estimate
from rmscal.outcomes import coding
from rmscal.regression.cox.family import Cox
from rmscal.regression.families.choice import BY_NAME, usual_family
from rmscal.regression.fitted import FittedModel

_FAMILIES = BY_NAME | {Cox.name: Cox}


def to_plain(model: FittedModel) -> dict[str, Any]:
    design, estimate, covariance = model.design, model.estimate, model.estimate.working_covariance
    known = covariance is not None and np.isfinite(covariance).all()
    return {
        "outcome": model.outcome.to_plain(),
        "family": model.family.to_plain(),
        "names": model.names,
        "coefficients": estimate.values,
        "centre": estimate.basis.centre,
        "mixing": estimate.basis.mixing,
        "centred_covariance": covariance if known else None,
        "covariance_kind": estimate.kind,
        "df": float(estimate.df),
        "n_clusters": estimate.n_clusters,
        "drift": estimate.drift if known else None,
        "variables": {
            name: {"kind": v.kind, "levels": v.levels} for name, v in design.variables.items()
        },
        "predictors": [
            {
                "name": each.name,
                "expression": str(each.expression),
                "coding": each.coding,
                "numbers": each.numbers,
                "levels": each.levels,
            }
            for each in design.predictors
        ],
        "terms": [{"members": term.members, "columns": term.columns} for term in design.terms],
        "offsets": [str(node) for node in design.offsets],
        "strata": design.strata,
    }


def from_plain(plain: dict[str, Any]) -> FittedModel:
    if "family" not in plain:
        plain = _from_version_1(plain)
    design = Design(
        {
            name: Vector(np.empty(0), v["kind"], (*v["levels"],))
            for name, v in plain["variables"].items()
        },
        tuple(
            Predictor(
                each["name"],
                parse(each["expression"]),
                CODINGS[CODINGS.index(each["coding"])],
                tuple(numbers(each["numbers"], -1).tolist()),
                tuple(each["levels"]),
            )
            for each in plain["predictors"]
        ),
        tuple(Term((*t["members"],), tuple(map(tuple, t["columns"]))) for t in plain["terms"]),
        tuple(map(parse, plain["offsets"])),
        tuple(plain.get("strata", ())),
    ).without_spare_levels()
    outcome, size = coding.from_plain(plain["outcome"]), len(plain["names"])
    family = _FAMILIES[plain["family"]["name"]].from_plain(outcome, plain["family"])
    covariance, mixing, kinds = (
        plain["centred_covariance"],
        plain["mixing"],
        get_args(CovarianceKind),
    )
    estimate = Estimate(
        numbers(plain["coefficients"], size),
        None if covariance is None else numbers(covariance, size, size),
        kinds[kinds.index(plain["covariance_kind"])],
        math.inf if plain["df"] is None else float(plain["df"]),
        family.effect_scale,
        None if plain["n_clusters"] is None else int(plain["n_clusters"]),
        Basis(
            numbers(plain["centre"], len(design.columns)),
            None if mixing is None else numbers(mixing, size, size),
        ),
        numbers(plain["drift"], -1, size) if plain["drift"] else None,
    )
    model = FittedModel(family, design, estimate)
    read = {name for expression in design.expressions for name in expression.names()}
    if model.names != plain["names"] or read - {*design.variables}:
        raise ValueError("its coefficients and terms do not belong together")
    return model


def _from_version_1(plain: dict[str, Any]) -> dict[str, Any]:
    """There the outcome implies the family, and only a note tells of a sandwich covariance."""
    family = usual_family(coding.from_plain(plain["outcome"]))
    weighted = any(note.startswith("Sampling weights:") for note in plain["notes"])
    return plain | {
        "family": {"name": family.name, "sigma": plain["sigma"]},
        "covariance_kind": "sandwich" if weighted else "model",
        "df": plain["residual_df"],
        **dict.fromkeys(("mixing", "n_clusters", "drift")),
    }
