"""What the intervals of an assessment show, in words."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from rmscal.display.numbers import plural, with_limits
from rmscal.measures.uncertainty import FEW_EVENTS

_ENOUGH_FOR_A_SLOPE = 10
_ENOUGH_TO_REASSURE = 100  # Collins, Ogundimu and Altman 2016


@dataclass(frozen=True)
class Verdict:
    """On one group: its table from `assess`, and its counts."""

    table: pd.DataFrame
    events: int
    non_events: int

    def __str__(self) -> str:
        return f"{self.finding or self._no_finding()} {self._size()}"

    @property
    def finding(self) -> str:
        """Only what the intervals support; empty if that is nothing."""
        slope, faults = self.table.loc["Slope"], self._level()
        if self._rarer >= _ENOUGH_FOR_A_SLOPE:
            if slope["upper"] < 0 or self.table.loc["AUC", "upper"] < 0.5:
                return "The predictions run against the outcome: is the right event named?"
            if slope["upper"] < 1:
                faults.append("too extreme (high risks too high, or low ones too low)")
            if slope["lower"] > 1:
                faults.append("too timid (high risks too low, or low ones too high)")
            if not faults and self.table.loc["ICI", "lower"] > 0:
                faults.append("off in part of their range, as the curve shows")
        return f"The predicted risks are {', and '.join(faults)}." if faults else ""

    @property
    def has_too_few(self) -> bool:
        """Whether finding no fault says little."""
        return self._rarer < _ENOUGH_TO_REASSURE

    @property
    def _rarer(self) -> int:
        return min(self.events, self.non_events)

    def _level(self) -> list[str]:
        """With few events the ratio's limits are exact, and need no second opinion."""
        ratio, shift = (
            self.table.loc[n] for n in ("Observed/expected", "Calibration-in-the-large")
        )
        exact = self._rarer < FEW_EVENTS
        if ratio["upper"] < 1 and (exact or not shift["upper"] >= 0):
            return ["too high on average"]
        if ratio["lower"] > 1 and (exact or not shift["lower"] <= 0):
            return ["too low on average"]
        return []

    def _no_finding(self) -> str:
        noun = "event" if self._rarer == self.events else "non-event"
        too_few = f"too few {noun}s to judge ({plural(self._rarer, noun)}; 100 is the usual least)"
        if self._rarer < FEW_EVENTS:
            return f"There are {too_few}."
        nothing = (
            "The intervals do not show risks that are too high or too low, too extreme or too timid"
        )
        return f"{nothing}, but there are {too_few}." if self.has_too_few else f"{nothing}."

    def _size(self) -> str:
        ratio, error = (with_limits(self.table.loc[name]) for name in ("Observed/expected", "ICI"))
        return f"Observed/expected is {ratio}, and a risk is off by {error} on average."
