"""What the engine asks of a measure."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from rmscal.measures.sample import Role
from rmscal.numerics.arrays import Floats

Ranges = Mapping[str, tuple[float, float]]
Measure = Callable[[Any, Role], Floats]
"""Scores a batch of samples, of the class that the outcome makes: (sets, values)."""


class Indexes(Protocol):
    """A measure whose values have names.

    Attributes:
        possible: The range of each index that cannot take just any value.
    """

    names: ClassVar[tuple[str, ...]]
    possible: ClassVar[Ranges]

    def __call__(self, sample: Any, role: Role) -> Floats: ...
