"""Whether rows are subjects, or the start-stop pieces of subjects' follow-up."""

from __future__ import annotations

import numpy as np

from rmscal.numerics.arrays import Floats, Ints

SPLIT = (
    "Rows enter at the very times at which others are censored, so these look like start-stop "
    "rows, several to a subject. Name the subjects with cph(..., id=), so that they are counted and "
    "resampled whole. If each row is a subject, pass id=range(len(data))."
)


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
