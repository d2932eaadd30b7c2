"""The families by name, and the usual one for each kind of outcome."""

from __future__ import annotations

from rmscal.outcomes.categorical import Binary, Ordinal
from rmscal.outcomes.continuous import Continuous
from rmscal.outcomes.outcome import Outcome
from rmscal.regression.families.family import Family
from rmscal.regression.families.linear import Linear
from rmscal.regression.families.logistic import BinaryLogistic
from rmscal.regression.families.proportional_odds import ProportionalOdds

_USUAL: dict[type[Outcome], type[Family]] = {
    Binary: BinaryLogistic,
    Ordinal: ProportionalOdds,
    Continuous: Linear,
}
BY_NAME = {family.name: family for family in _USUAL.values()}  # all that a saved file can hold


def usual_family(outcome: Outcome) -> Family:
    return _USUAL[type(outcome)](outcome)
