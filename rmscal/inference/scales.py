"""How a difference in a linear predictor is reported."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class EffectScale:
    """The scale of an effect.

    Attributes:
        ratio: What its exponential is called, such as "Odds ratio"; None for a plain difference.
    """

    ratio: str | None = None

    @property
    def is_ratio(self) -> bool:
        return self.ratio is not None

    def quantity(self, logged: bool = False) -> str:
        """The words that go before an outcome's name."""
        if self.ratio is None:
            return "Difference in"
        return f"Log {self.ratio.lower()} for" if logged else f"{self.ratio} for"


DIFFERENCE, ODDS_RATIO = EffectScale(), EffectScale("Odds ratio")
