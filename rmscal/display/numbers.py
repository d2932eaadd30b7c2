"""Numbers spelt as R prints them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from decimal import Decimal

Format = Callable[[float], str]


def fixed(decimals: int) -> Format:
    """A set number of decimals, and never "-0.00"."""
    return lambda value: "NA" if math.isnan(value) else f"{value:z.{decimals}f}"


def significant(value: float, digits: int = 7) -> str:
    """As R's `cat`: no trailing zeros, and an exponent only where that is shorter."""
    if not math.isfinite(value):
        return "NA" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value:z.{digits - 1}e}".split("e")
    scientific = f"{mantissa.rstrip('0').rstrip('.') if '.' in mantissa else mantissa}e{exponent}"
    plain = format(Decimal(scientific).normalize(), "f")
    return plain if len(plain) <= len(scientific) else scientific


def rounded(value: float, decimals: int) -> str:
    """R's `round`, then `cat`; but a value too small to show keeps two digits, not 0."""
    shown = round(float(value), decimals)
    return significant(shown) if shown or abs(value) < 1e-14 else significant(value, 2)


def count(value: float) -> str:
    """A count, or a fractional one such as effective degrees of freedom."""
    return "NA" if math.isnan(value) else f"{value:.3f}".rstrip("0").rstrip(".")


def p_value(value: float) -> str:
    return "<0.0001" if value < 0.0001 else fixed(4)(value)


def percent(share: float) -> str:
    return f"{significant(100 * share, 3)}%"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def with_limits(interval: Iterable[float], decimals: int = 0) -> str:
    """As "0.76 (0.71 to 0.80)". By default small figures, such as rare risks, get more decimals."""
    values = list(interval)
    if not decimals:
        largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
        decimals = 3 if abs(values[0]) < 0.1 else 2
        if 0 < largest < 0.01:
            decimals = min(1 - math.floor(math.log10(largest)), 6)
    estimate, lower, upper = map(fixed(decimals), values)
    return estimate if lower == "NA" else f"{estimate} ({lower} to {upper})"
