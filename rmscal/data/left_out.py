"""The one account of rows that are left out."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from rmscal.display.numbers import plural
from rmscal.errors import RmscalError, warn
from rmscal.numerics.arrays import Bools


def count_reasons(absent: Mapping[str, Bools], used: Bools) -> dict[str, int]:
    """How many rows each reason applies to. It is an error if no row is left."""
    reasons = {reason: int(rows.sum()) for reason, rows in absent.items() if rows.any()}
    if not used.any():
        raise RmscalError(f"None of the {len(used):,} rows is complete ({_listed(reasons)}).")
    return reasons


def left_out_note(used: Bools, reasons: Mapping[str, int]) -> str:
    return f"{(~used).sum():,} of {plural(len(used), 'row')} left out ({_listed(reasons)})."


def drop_incomplete(absent: Mapping[str, Bools]) -> tuple[Bools, tuple[str, ...]]:
    """The rows that no reason applies to, and a note, also raised as a warning, on the others."""
    used = ~np.any(list(absent.values()), axis=0)
    if used.all():
        return used, ()
    warn(note := left_out_note(used, count_reasons(absent, used)))
    return used, (note,)


def _listed(reasons: Mapping[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in reasons.items())
