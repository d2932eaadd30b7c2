"""Whether rows are subjects, or the start-stop pieces of subjects' follow-up."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rmscal.data.rows import Origin
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints

_BY_CHANCE = 1e-6  # a pattern that independent rows show less often than this is no accident
_FIRST_LOOK = 2000  # rows, which are enough to rule most columns out
_UNLESS = "If each row is a subject, pass id=range(len(data))."


def doubt_about_rows(y: Floats, origin: Origin) -> str | None:
    """Why rows without an `id` look like pieces of subjects. `y` is by record."""
    cluster = origin.cluster
    if not (y[0] > 0).any():
        if cluster is None or not _only_last_rows_fail(y, cluster):
            return None
        return (
            "Only the last row of a cluster ever has an event, so these look like start-stop rows "
            f"without their starts. Write the outcome as Surv(entry, exit, status). {_UNLESS}"
        )
    if cluster is not None and not overlaps(y, cluster):
        return None
    if looks_split(y) or _looks_restarted(y):
        sign = "Rows enter at the very times at which others end"
    elif (column := _column_of_subjects(y, origin)) is not None:
        sign = f"Rows with the same {column!r} follow one another in time"
    else:
        return None
    return (
        f"{sign}, so these look like start-stop rows, several to a subject. Name the subjects with "
        f"cph(..., id=), so that they are counted and resampled whole. {_UNLESS}"
    )


def goes_on_after_event(y: Floats, subject: Ints) -> bool:
    """Whether some subject is at risk again after an event."""
    order = np.lexsort((y[1], subject))
    return bool(((y[2, order[:-1]] != 0) & (np.diff(subject[order]) == 0)).any())


def overlaps(y: Floats, group: Ints) -> bool:
    """Whether two rows of some group are at risk at once, as one subject's cannot be."""
    order = np.lexsort((y[1], group))
    entry, time = y[:2, order]
    early = (entry[1:] < time[:-1]) | (entry[1:] <= 0)
    return bool((early & (np.diff(group[order]) == 0)).any())


def looks_split(y: Floats) -> bool:
    """Whether the rows that enter late can each be paired with one that is censored just then.

    Subjects who all enter late have first rows that nothing precedes; then a third will do, provided
    that the times are too fine to meet by chance.
    """
    entry, time, status = y
    entries, starting = np.unique(entry[entry > 0], return_counts=True)
    if starting.sum() < 2:
        return False
    exits = np.sort(time[status == 0])
    ending = exits.searchsorted(entries, "right") - exits.searchsorted(entries)
    paired = np.minimum(starting, ending).sum() / starting.sum()
    events = time[status != 0]
    by_chance = np.isin(events, entries).mean() if len(events) else 0.0
    return bool(paired == 1 or (paired >= 1 / 3 and by_chance < paired / 10))


def _looks_restarted(y: Floats) -> bool:
    """Whether each late row begins as another ends in any way, more surely than ties explain."""
    entries, starting = np.unique(y[0, y[0] > 0], return_counts=True)
    exits = np.sort(y[1, (y[1] >= entries[0]) & (y[1] <= entries[-1])])
    if (exits.searchsorted(entries, "right") - exits.searchsorted(entries) < starting).any():
        return False
    alone = (np.unique(exits, return_counts=True)[1] == 1).sum() / len(exits)
    return bool(len(entries) > 2 and (1 - alone) ** len(entries) < _BY_CHANCE)


def _column_of_subjects(y: Floats, origin: Origin) -> str | None:
    """A column whose equal values are never at risk together, whatever gaps lie between them."""
    if origin.frame is None:
        return None
    n, used = y.shape[1], np.flatnonzero(origin.used)
    apart = np.sort(y[1]).searchsorted(y[0, y[0] > 0], "right").sum() / max(n * (n - 1) / 2, 1)
    if apart ** (n - 1) >= _BY_CHANCE or apart == 0:
        return None
    for name in origin.frame.names:
        try:
            values = origin.frame.series(name)
            first = pd.factorize(values.iloc[used[:_FIRST_LOOK]], use_na_sentinel=False)[0]
            if overlaps(y[:, :_FIRST_LOOK], first):
                continue
            group, distinct = pd.factorize(values.iloc[used], use_na_sentinel=False)
        except (RmscalError, TypeError, NotImplementedError):  # such as lists, which name no one
            continue
        if apart ** (n - len(distinct)) < _BY_CHANCE and not overlaps(y, group):
            return name
    return None


def _only_last_rows_fail(y: Floats, cluster: Ints) -> bool:
    failed = y[2] != 0
    order = np.lexsort((~failed, y[1], cluster))
    earlier = order[:-1][np.diff(cluster[order]) == 0]
    return bool(not failed[earlier].any() and (1 - failed.mean()) ** len(earlier) < _BY_CHANCE)
