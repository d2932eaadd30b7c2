"""Refuse an ordinal model that the user cannot have meant."""

from __future__ import annotations

import re

import numpy as np

from rmscal.data.vectors import Vector, collation_key
from rmscal.errors import RmscalError, listing
from rmscal.formula.open_text import FACTOR_CALLS
from rmscal.formula.syntax import Node
from rmscal.numerics.arrays import Bools, Floats, Ints

_RARE, _RARE_THIRD_LEVEL = 0.02, 0.07  # shares of the subjects
_MISSING_CODE = re.compile(r"-[1-9]|-?(7+|8+|9+[6-9]?)")
_MISSING_WORD = re.compile(
    r"|[-.?]|n/?a|nan|null|unk|unknown|missing|refused|unsure|do(n.?t| not) know"
    r"|not (known|applicable|recorded|stated|assessed|available)"
)
_ROMAN = ("", "I", "II", "III", "IV", "V", "VI", "VII", "VIII")


def check_ordinal(levels: tuple[str, ...], counts: Floats, written: Node, kind: str) -> None:
    """`written` is the outcome as the formula has it, and `kind` that of its values."""
    wrapped = written.is_call(*FACTOR_CALLS)
    arguments = written.bind(("x", "levels", "labels")) if wrapped else {"x": written}
    if len(arguments) > 1 or (kind == "ordered" and not wrapped):
        return
    name = arguments["x"]
    values = Vector(np.empty(0), "factor", levels).level_numbers()
    if not written.is_call("ordered") and len(stray := _stray(levels, values, counts)):
        raise RmscalError(
            f"The outcome {name} has {listing(levels[i] for i in stray)} in "
            f"{counts[stray].sum():,.0f} of {counts.sum():,.0f} rows, which looks like a stray "
            "value or a code for missing, and would be ranked with the other levels. Correct it or "
            f"make it missing. If it is a level of an ordinal outcome, write ordered({name})."
        )
    if kind != "labelled" and _is_merely_alphabetical(levels, values):
        raise RmscalError(
            f"The levels of the outcome {name} have no order but the alphabet's: {listing(levels)}. "
            f"Give their order, as in ordered({name}, levels = c(<lowest>, ..., <highest>)) with "
            "each level in quotes, or use an ordered Categorical."
        )


def _stray(levels: tuple[str, ...], values: Floats, counts: Floats) -> Ints:
    """The places of the levels that do not belong with the others."""
    words = [level.strip().casefold() for level in levels]
    stray = np.array([bool(_MISSING_WORD.fullmatch(word)) for word in words])
    if not stray.any() and {"no", "yes"} <= set(words):
        stray = ~np.isin(words, ["no", "yes"])
    if not stray.any() and np.isfinite(values).all():
        stray = _distant_codes(levels, values)
    if not stray.any() and len(levels) == 3:
        stray = _third_level(values, counts)
    if stray.any():
        return np.flatnonzero(stray)
    rare = np.sort(np.argsort(counts, kind="stable")[:-2])
    return rare if counts[rare].sum() <= max(1, _RARE * counts.sum()) else rare[:0]


def _distant_codes(levels: tuple[str, ...], values: Floats) -> Bools:
    """Such as 9, 99 or -9, where they lie apart from the rest of the scale."""
    codes = np.array([bool(_MISSING_CODE.fullmatch(level)) for level in levels])
    while np.count_nonzero(~codes) >= 2:
        scale = np.sort(values[~codes])
        span = scale[-1] - scale[0]
        below = scale[0] - values >= max(2, span / 2)
        above = values - scale[-1] >= np.where(values > 9, max(4, 2 * span), 4)
        distant = codes & (below | above)
        if (distant == codes).all():
            return codes & _could_be_codes(values[codes], scale)
        codes = distant
    return np.zeros(len(levels), bool)


def _could_be_codes(codes: Floats, scale: Floats) -> bool:
    """One digit is as likely a count or a score, unless the rest is an unbroken run."""
    if ((codes <= -9) | (codes > 9)).any():
        return True
    is_a_count = len(scale) > 2 and np.isin(codes, (7, 8)).all()
    return bool((np.diff(scale) == 1).all() and not is_a_count)


def _third_level(values: Floats, counts: Floats) -> Bools:
    """What a 0/1 outcome has besides, if that is rare or not the next number."""
    third = ~np.isin(values, (0, 1))
    if np.count_nonzero(third) != 1:
        return np.zeros(len(values), bool)
    near = -1 <= values[third][0] <= 2
    return third & (not near or counts[third][0] / counts.sum() < _RARE_THIRD_LEVEL)


def _is_merely_alphabetical(levels: tuple[str, ...], values: Floats) -> bool:
    """Not so for labels that number themselves: A, B, C; stage I, stage II; 1 mild, 2 severe."""
    if [*levels] not in (sorted(levels), sorted(levels, key=collation_key)):
        return False
    if np.isfinite(values).all():
        return bool((np.diff(values) < 0).any())
    pairs = enumerate(zip(min(levels), max(levels), strict=False))
    shared = next((place for place, (a, b) in pairs if a != b), len(min(levels)))
    rests = [level[shared:] for level in levels]
    numbers = [int(found[0]) for rest in rests if (found := re.match(r"\d+", rest))]
    if len(numbers) == len(levels):
        return bool((np.diff(numbers) <= 0).any())
    lettered = all(len(rest) == 1 for rest in rests) and (np.diff([*map(ord, rests)]) == 1).all()
    return not lettered and not set(rests) <= set(_ROMAN)
