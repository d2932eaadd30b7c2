"""R's `Surv(...)` as a formula's outcome."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.surv import Surv
from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError
from rmscal.formula.evaluate import require_numbers
from rmscal.formula.syntax import Node

_ROLES = {1: ("time",), 2: ("time", "status"), 3: ("entry", "time", "status")}
_R_ORDER = ("time", "time2", "event")


def surv_parts(response: Node) -> dict[str, Node]:
    """The expressions of its "time" and any "status" and "entry"; none for another outcome."""
    if not response.is_call("Surv"):
        return {}
    given = response.bind(_R_ORDER)
    return dict(zip(_ROLES[len(given)], (given[k] for k in _R_ORDER if k in given), strict=True))


def refuse_surv(response: Node, fitter: str) -> None:
    if response.is_call("Surv"):
        raise RmscalError(f"{response} is a censored outcome, which {fitter} cannot fit. Use cph.")


def part_name(node: Node) -> str:
    return node.value if node.kind == "name" else str(node)


def to_surv(
    response: Node, values: Mapping[str, Vector], index: pd.Index, cause: object, censored: object
) -> Surv:
    """From the values of `surv_parts`. Without a status, every time is that of an event."""
    parts = surv_parts(response)
    series = {
        role: pd.Series(require_numbers(values[role], node, response), index, name=part_name(node))
        for role, node in parts.items()
        if role != "status"
    }
    if "status" not in parts:
        status = pd.Series(np.ones(len(index), bool), index, name="the event")
    else:
        given = values["status"]
        coded: Any = given.values
        if given.kind != "number":
            factor = given.as_factor()
            coded = pd.Categorical.from_codes(factor.codes, pd.Index(factor.levels, object))
        status = pd.Series(coded, index, name=part_name(parts["status"]))
    return Surv(series["time"], status, entry=series.get("entry"), cause=cause, censored=censored)
