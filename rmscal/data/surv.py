"""`Surv`: times and what ended them, checked and coded."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import aligned, check_row_count, column_name, to_numbers
from rmscal.data.vectors import Vector, label, to_series, to_vector
from rmscal.errors import RmscalError, brief, listing, number, suggestion, warn
from rmscal.numerics.arrays import Bools, Floats

AT_THE_HORIZON = 1 + 1e-9  # a time that only rounding puts past a horizon is at it
_ROUNDING = float(np.finfo(float).eps) ** 0.5  # of a typical time, as in R's coxph
_MOST_CAUSES = 20
_PLAIN_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"), ("1", "2"))
_CENSORING_WORDS = ("0", "false", "no", "n", "none", "alive", "cens", "censor", "censored")


class Surv:
    """A censored outcome, taken wherever `y` is.

    Args:
        time: When the event happened or follow-up ended, from 0 up.
        status: 1 or True for the event, and 0 or False if censored. As in R, a status of only 1 and
            2 means 1 censored and 2 the event. Any other codes need `cause`.
        entry: When each row came under observation, if that was later than time 0.
        cause: The value of `status` that is the event. Other events then compete with it.
        censored: The value of `status` that means censored, if it is not 0 or a word that says so.

    Attributes:
        time, entry: As given, except that times parted only by rounding error are equal. An entry
            of 0, or none, is minus infinity: the row is at risk even at time 0.
        unmerged: (2, rows): the same before any were made equal.
        codes: 0 if censored, or else the place in `causes`, from 1. NaN marks what is missing.
        causes: The values of `status` that are events, the one of interest first.

    Examples:
        >>> Surv([2, 3, 5, 8], [1, 0, 2, 1], cause=1)
        Surv of 4 rows: 2 with status = 1, 1 with a competing event, 1 censored

    References:
        Therneau and Grambsch (2000). Modeling Survival Data. Springer.
    """

    def __init__(
        self,
        time: Any,
        status: Any,
        *,
        entry: Any = None,
        cause: object = None,
        censored: object = None,
    ) -> None:
        given = {"time": time, "status": status} | ({} if entry is None else {"entry": entry})
        names = {argument: column_name(values) or argument for argument, values in given.items()}
        labelled = [values.index for values in given.values() if isinstance(values, pd.Series)]
        index = to_series(time, "time").index
        check_row_count(len(index))
        self.is_labelled = bool(labelled)
        self.index = labelled[0] if labelled and len(labelled[0]) == len(index) else index
        series = {name: aligned(name, values, self.index) for name, values in given.items()}
        exits = _times(series["time"], names["time"])
        entries = np.zeros(len(exits))
        if entry is not None:
            entries = _times(series["entry"], names["entry"])
            _check_order(entries, exits, names)
        self.name, self.time_name = names["status"], names["time"]
        self.codes, self.causes, self.censored = _code(
            to_vector(series["status"], self.name), self.name, cause, censored
        )
        self.unmerged = np.array([np.where(entries == 0, -np.inf, entries), exits])
        self.entry, self.time = _merge_rounded(self.unmerged)

    @property
    def y(self) -> Floats:
        """(3, rows): entry, time and codes."""
        return np.array([self.entry, self.time, self.codes])

    @property
    def missing(self) -> Bools:
        return np.asarray(np.isnan(self.entry) | np.isnan(self.time) | np.isnan(self.codes))

    @property
    def event(self) -> str:
        """In words."""
        return self.name if self.causes[0] == "TRUE" else f"{self.name} = {self.causes[0]}"

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Any) -> Surv:
        """Some rows, by position or by a mask. The status is read as it was for all of them."""
        if isinstance(rows, pd.Series):
            if rows.dtype.kind == "b" and self.is_labelled:
                aligned("The mask", rows, self.index)
            rows = rows.to_numpy()
        rows, part = np.atleast_1d(np.arange(len(self))[rows]), copy.copy(self)
        part.index, part.codes = self.index[rows], self.codes[rows]
        part.entry, part.time = self.entry[rows], self.time[rows]
        part.unmerged = self.unmerged[:, rows]
        return part

    def __repr__(self) -> str:
        status = self.y[2][~self.missing]
        parts = [f"{(status == 1).sum():,} with {self.event}"]
        if len(self.causes) > 1:
            parts.append(f"{(status > 1).sum():,} with a competing event")
        parts.append(f"{(status == 0).sum():,} censored")
        if self.missing.any():
            parts.append(f"{self.missing.sum():,} incomplete")
        return f"Surv of {len(self):,} rows: {', '.join(parts)}"


def _times(series: pd.Series, name: str) -> Floats:
    times = to_numbers(series, name)
    if (negative := times < 0).any():
        raise RmscalError(
            f"{name} is negative in {negative.sum():,} of {len(times):,} rows, down to "
            f"{np.nanmin(times):g}. Times count from 0: correct those rows, or leave them out."
        )
    return times


def _check_order(entry: Floats, time: Floats, names: dict[str, str]) -> None:
    if (wrong := (entry >= time) & (entry > 0)).any():
        first = wrong.argmax()
        raise RmscalError(
            f"The entry must come before the exit, but in {wrong.sum():,} of {len(time):,} rows it "
            f"does not: one has {names['entry']} = {entry[first]:g} and {names['time']} = "
            f"{time[first]:g}. Correct those rows, or leave them out."
        )


def _merge_rounded(times: Floats) -> Floats:
    """Each run of times that differ by rounding error alone becomes its first."""
    finite = np.isfinite(times)
    distinct = np.unique(times[finite])
    if len(distinct) < 2 or (apart := np.diff(distinct) > _ROUNDING * distinct.mean()).all():
        return times
    kept, merged = distinct[np.append(True, apart)], times.copy()
    moved = np.isin(times, distinct[1:][~apart])
    merged[moved] = kept[kept.searchsorted(times[moved]) - 1]
    return merged


def _code(
    status: Vector, name: str, cause: object, censored: object
) -> tuple[Floats, tuple[str, ...], str | None]:
    """Each row's code, the levels that are events, and the one that is not."""
    factor = status.as_factor()
    levels = factor.levels
    if len(levels) > _MOST_CAUSES + 1:
        raise RmscalError(
            f"The status {name} has {len(levels):,} distinct values, such as {listing(levels, 3)}. "
            "The time comes first and the status second: Surv(time, status)."
        )
    no_event = None if censored is None else _level(censored, levels)
    if no_event is not None and no_event not in (*levels, "0"):
        raise RmscalError(
            f"censored={brief(censored)} is not a value of {name}. {suggestion(censored, levels)}"
        )
    if cause is None:
        event, no_event = _plain_event(name, levels, no_event)
    else:
        event = _level(cause, levels)
        if event not in levels:
            raise RmscalError(
                f"cause={brief(cause)} is not a value of {name}. {suggestion(cause, levels)}"
            )
        if event == no_event:
            raise RmscalError(f"cause and censored are both {brief(cause)}. They must differ.")
        no_event = no_event or _censoring_level(name, factor, event)
    causes = (event, *(level for level in levels if level not in (event, no_event)))
    codes = [causes.index(level) + 1 if level in causes else 0 for level in levels]
    return factor.look_up(codes), causes, no_event


def _level(value: object, levels: tuple[str, ...]) -> str:
    """As the levels spell it: 1 and True are one value."""
    alike = {"1": "TRUE", "0": "FALSE", "TRUE": "1", "FALSE": "0"}.get(label(value))
    return alike if alike in levels and label(value) not in levels else label(value)


def _plain_event(
    name: str, levels: tuple[str, ...], no_event: str | None
) -> tuple[str, str | None]:
    """The event and the censoring level, where `cause` is not given."""
    if no_event is not None:
        if len(events := [level for level in levels if level != no_event]) <= 1:
            return (events[0] if events else "1"), no_event
    else:
        spelt = {level.strip().casefold(): level for level in levels}
        for absent, present in _PLAIN_PAIRS:
            if len(spelt) == len(levels) and set(spelt) <= {absent, present}:
                return spelt.get(present, present.upper()), spelt.get(absent, absent.upper())
    example = next(level for level in (*levels, "1") if not _says_censored(level, no_event))
    raise RmscalError(
        f"The status {name} has the values {listing(levels)}. Which is the event? Name it, such as "
        f"cause={example if example.isdigit() else repr(example)}; any other events then compete "
        "with it."
    )


def _says_censored(level: str, no_event: str | None = None) -> bool:
    return level == no_event or level.strip().casefold() in _CENSORING_WORDS


def _censoring_level(name: str, factor: Vector, event: str) -> str | None:
    others = [level for level in factor.levels if level != event]
    said = [level for level in others if _says_censored(level)]
    numbered = not np.isnan(factor.level_numbers()).any()
    if len(said) == 1 or not others:
        return said[0] if said else None
    if not numbered:
        raise RmscalError(
            f"The status {name} has the values {listing(factor.levels)}. Which means censored? Name "
            f"it, such as censored={others[0]!r}, or pass censored=0 if none does."
        )
    if (event, others) != ("1", ["2"]):  # two causes, and all followed to the end
        warn(
            f"The status {name} is never 0, so no row counts as censored, and {listing(others)} as "
            "competing events. Name the value that means censored as censored=, or pass censored=0 "
            "if none does."
        )
    return None


def to_horizon(u: object) -> float:
    """The `u` option."""
    if u is None:
        raise RmscalError(
            "A censored outcome needs a horizon: the time by which the risks apply, in the unit of "
            "the outcome's times, such as u=5."
        )
    if (horizon := number("u", u)) <= 0:
        raise RmscalError(f"u must be a time after 0, not {brief(u)}.")
    return horizon


def check_horizon(horizon: float, time: Floats) -> None:
    if horizon > (longest := time.max()) * AT_THE_HORIZON:
        raise RmscalError(
            f"u = {horizon:g} is past the end of follow-up, which is at {longest:.8g}. Choose an "
            "earlier horizon, in the unit of the outcome's times."
        )
