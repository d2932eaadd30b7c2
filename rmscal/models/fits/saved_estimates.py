"""A model's design, coefficients and covariance as plain values, and back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rmscal.data.vectors import Vector
from rmscal.files.storage import numbers
from rmscal.formula.design import Design, Term
from rmscal.formula.predictors import CODINGS, Predictor
from rmscal.formula.syntax import parse
from rmscal.models.fits.estimates import Estimates
from rmscal.outcomes.coding import with_levels


def to_plain(estimates: Estimates) -> dict[str, Any]:
    design, covariance = estimates.design, estimates.centred_covariance
    known = covariance is not None and np.isfinite(covariance).all()
    return {
        "outcome": {"name": estimates.outcome.name, "levels": estimates.outcome.levels},
        "names": estimates.names,
        "coefficients": estimates.coefficients,
        "centre": estimates.centre,
        "centred_covariance": covariance if known else None,
        "basis": estimates.basis,
        "drift": estimates.drift if known else None,
        "sigma": estimates.sigma,
        "residual_df": estimates.residual_df,
        "n_clusters": estimates.n_clusters,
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
    }


def from_plain(plain: dict[str, Any]) -> Estimates:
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
    ).without_spare_levels()
    size, covariance = len(plain["names"]), plain["centred_covariance"]
    estimates = Estimates(
        with_levels(plain["outcome"]["name"], tuple(plain["outcome"]["levels"])),
        design,
        numbers(plain["coefficients"], size),
        numbers(plain["centre"], len(design.columns)),
        None if covariance is None else numbers(covariance, size, size),
        None if plain["sigma"] is None else float(plain["sigma"]),
        math.inf if plain["residual_df"] is None else float(plain["residual_df"]),
        None if plain.get("n_clusters") is None else int(plain["n_clusters"]),
        None if plain.get("basis") is None else numbers(plain["basis"], size, size),
        numbers(plain["drift"], -1, size) if plain.get("drift") else None,
    )
    if estimates.names != plain["names"] or {n for e in design.expressions for n in e.names()} - {
        *design.variables
    }:
        raise ValueError("its coefficients and terms do not belong together")
    return estimates
