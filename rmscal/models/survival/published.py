"""A published Cox model's outcome and baseline survival."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError, brief, listing, number
from rmscal.formula.design import Design
from rmscal.formula.surv_call import part_name, surv_parts
from rmscal.formula.syntax import Node
from rmscal.numerics.arrays import Floats
from rmscal.outcomes.survival import Survival
from rmscal.regression.cox.baselines import TabulatedBaselines
from rmscal.regression.cox.family import Cox
from rmscal.regression.cox.hazards import Hazards


def published_cox(
    response: Node,
    design: Design,
    labels: Mapping[str, tuple[str, ...]],
    baseline: Any,
    center: Any,
) -> Cox:
    """See `from_coefficients`."""
    parts = {role: part_name(node) for role, node in surv_parts(response).items()}
    if not parts:
        raise RmscalError(f"A Cox model's outcome is Surv(time, status), not {response}.")
    status = parts.get("status", "the event")
    if len(levels := labels.get(status, ("0", "1"))) > 2:
        raise RmscalError(
            f"levels gives {status} several causes. Their risks need every cause's whole baseline "
            "hazard, which a baseline survival does not give."
        )
    outcome = Survival(status, levels[1:], levels[0], parts["time"])
    stratifying = [design.predictors[place].column_names() for place in design.strata]
    strata, centre = tuple(map(", ".join, product(*stratifying))), np.zeros(len(design.columns))
    if baseline is None:
        if center is not None:
            raise RmscalError("center= says where baseline_survival= holds. Give that too.")
        return Cox(outcome, strata=strata, centre=centre)
    by_stratum = baseline if design.strata else {"": baseline}
    if not isinstance(by_stratum, Mapping) or set(by_stratum) != set(strata):
        raise RmscalError(f"baseline_survival needs a dict for each of {listing(strata, 40)}.")
    times, values = zip(*(_curve(by_stratum[label]) for label in strata), strict=True)
    if any(not np.array_equal(own, times[0]) for own in times):
        raise RmscalError("baseline_survival must have the same times in every stratum.")
    ends = np.full(len(strata), times[0][-1])
    table = TabulatedBaselines(times[0], -np.log([values]), ends, interpolates=False)
    shift = 0.0 if center is None else number("center", center)
    hazards = Hazards(table, strata, np.empty((0, len(centre))), shift)
    return Cox(outcome, strata=strata, centre=centre, hazards=hazards)


def _curve(given: Any) -> tuple[Floats, Floats]:
    if not isinstance(given, Mapping | pd.Series) or not len(given):
        raise RmscalError(
            f"baseline_survival must give the survival at each time, such as {{5: 0.82}}, not "
            f"{brief(given)}."
        )
    pairs = (
        (number("A time of baseline_survival", time, 0), number("baseline_survival", value, 0, 1))
        for time, value in given.items()
    )
    times, survival = np.array(sorted(pairs)).T
    if (np.diff(survival) > 0).any() or not survival.all():
        raise RmscalError(
            f"baseline_survival must stay above 0 and not rise with time, but is "
            f"{listing(survival)}. If these are risks, give 1 less each."
        )
    return times, survival
