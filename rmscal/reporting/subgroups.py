"""The section on subgroups, which internal and external reports share."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from rmscal.data.vectors import Vector
from rmscal.display.numbers import plural
from rmscal.display.printout import Note, Part
from rmscal.errors import warn
from rmscal.reporting.page import Figure, Section
from rmscal.verbs.external.assess import Assessment
from rmscal.verbs.external.observations import Observations

SMALLEST_GROUP = 10
_MOST_DRAWN = 24


def without_small_groups(seen: Observations) -> Observations:
    """Their figures would describe single subjects. They stay in the overall ones."""
    if seen.by is None:
        return seen
    large = np.bincount(seen.by.codes + 1)[1:] >= SMALLEST_GROUP
    if large.all():
        return seen
    warn(
        f"Subgroups of under {SMALLEST_GROUP} rows are not shown: {plural(int((~large).sum()), 'group')}."
    )
    kept = Vector(
        seen.by.look_up(np.where(large, np.arange(len(large)), np.nan)), "factor", seen.by.levels
    )
    return replace(seen, by=kept.as_factor() if large.any() else None)


def subgroups(assessment: Assessment, caveat: str = "") -> list[Section]:
    names = list(assessment.counts.index[:-1])
    parts: list[Part] = [*([Note(caveat)] if caveat else []), *assessment.groups_printout()]
    if len(names) > _MOST_DRAWN:
        parts.append(Note(f"Curves are drawn for the first {_MOST_DRAWN} groups."))
    figures = [
        Figure(
            f"Calibration where {assessment.calibration.title(name)}.",
            partial(assessment.plot, group=name),
        )
        for name in names[:_MOST_DRAWN]
    ]
    return [Section("Subgroups", "items 14 and 23a", parts, figures)] if names else []
