"""The account of resamples that were dropped, or kept with a caveat."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

_MOST_REASONS = 5


@dataclass(frozen=True)
class Failures:
    """How many resamples failed, and why. It is true, and has a length, when any did.

    Attributes:
        resamples: How many were drawn.
        reasons: How many were dropped for each reason.
        separated: How many were kept, as R keeps them, though their fit had no maximum.
    """

    resamples: int
    reasons: Mapping[str, int]
    separated: int = 0

    @property
    def count(self) -> int:
        """How many resamples were dropped."""
        return sum(self.reasons.values())

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return " ".join(self.notes()) or f"All {self.resamples:,} resamples were used."

    def notes(self) -> list[str]:
        notes = []
        if self.reasons:
            reasons = [f"in {count:,}, {reason}" for reason, count in self.reasons.items()]
            more = "; and others, listed in .failures" * (len(reasons) > _MOST_REASONS)
            notes.append(
                f"{self.count:,} of {self.resamples:,} resamples were dropped: "
                f"{'; '.join(reasons[:_MOST_REASONS])}{more}."
            )
        if self.separated:
            notes.append(
                f"{self.separated:,} of {self.resamples:,} resamples were separated (some "
                "coefficient had no finite estimate); they are kept, as in R."
            )
        return notes
