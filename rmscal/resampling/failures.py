"""The account of resamples that were dropped, or kept with a caveat."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

_MOST_REASONS = 5


@dataclass(frozen=True)
class Failures:
    """How many resamples failed, and why. It is true, and has a length, when any did.

    Attributes:
        resamples: How many were drawn.
        reasons: How many were dropped for each reason.
        separated: How many were kept, as R keeps them, though their fit had no maximum.
        warnings: How many were kept though a procedure gave each warning.
    """

    resamples: int
    reasons: Mapping[str, int]
    separated: int = 0
    warnings: Mapping[str, int] = field(default_factory=dict)

    @property
    def count(self) -> int:
        """How many resamples were dropped."""
        return sum(self.reasons.values())

    def __len__(self) -> int:
        return self.count

    def __str__(self) -> str:
        return " ".join(self.notes()) or f"All {self.resamples:,} resamples were used."

    def notes(self) -> list[str]:
        notes = self.alerts()
        if self.separated:
            notes.append(
                f"{self.separated:,} of {self.resamples:,} resamples were separated (some "
                "coefficient had no finite estimate); they are kept, as in R."
            )
        return notes

    def alerts(self) -> list[str]:
        """The notes that are also raised as warnings."""
        dropped = f"{self.count:,} of {self.resamples:,} resamples were dropped"
        warned = f"The procedure gave warnings among the {self.resamples:,} resamples"
        return [
            f"{opening}: {_tallied(counts)}."
            for opening, counts in ((dropped, self.reasons), (warned, self.warnings))
            if counts
        ]


def _tallied(counts: Mapping[str, int]) -> str:
    parts = [f"in {count:,}, {what}" for what, count in counts.items()]
    more = "; and others, listed in .failures" if len(parts) > _MOST_REASONS else ""
    return "; ".join(parts[:_MOST_REASONS]) + more
