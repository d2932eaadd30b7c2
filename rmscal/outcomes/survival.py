"""Times to an event, some of them censored. `y` is (3, rows): entry, time, and the cause's code."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from rmscal.data.surv import Surv, check_horizon, to_horizon
from rmscal.data.vectors import Vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError
from rmscal.measures.censored.accuracy import CensoredNetBenefit, HorizonIndexes
from rmscal.measures.censored.curves import CensoredGap, to_smoother
from rmscal.measures.censored.follow_up import EVENT, FollowUp
from rmscal.measures.censored.line import recalibration_line
from rmscal.measures.censored.sample import CensoredSample, Risks
from rmscal.measures.curves import Smoother
from rmscal.measures.measure import Indexes
from rmscal.measures.sample import Ranking
from rmscal.numerics.arrays import Bools, Floats
from rmscal.outcomes.outcome import Outcome

FEW_AT_RISK = 10


@dataclass(frozen=True)
class Survival(Outcome):
    """The target is the first of `causes` by the `horizon`. `name` is the status's.

    Attributes:
        causes: The values of the status that are events; see `Surv`.
        censored: The value that is not, if any.
    """

    causes: tuple[str, ...] = ("1",)
    censored: str | None = "0"
    time_name: str = "time"
    horizon: float | None = None

    is_risk, link, dtype = True, "cloglog", float

    @classmethod
    def of(cls, given: Surv) -> Self:
        return cls(given.name, given.causes, given.censored, given.time_name)

    @property
    def event(self) -> str:
        """In words, whenever it happens."""
        return self.event_of(EVENT)

    def event_of(self, code: int) -> str:
        cause = self.causes[code - 1]
        return self.name if cause == "TRUE" else f"{self.name} = {cause}"

    @property
    def label(self) -> str:
        return self.event if self.horizon is None else f"{self.event} by time {self.horizon:g}"

    def at(self, kint: int | None = None, u: float | None = None) -> Self:
        """Without `u` the horizon stays as it is."""
        super().at(kint)
        return self if u is None else replace(self, horizon=to_horizon(u))

    def require_target(self) -> None:
        to_horizon(self.horizon)

    def check_target(self, y: Floats) -> None:
        if self.horizon is None:
            return
        check_horizon(self.horizon, y[1])
        if not self.classes(y)[0].any():
            times = y[1][y[2] == EVENT]
            raise RmscalError(
                f"No row has {self.label}"
                + (f": the first is at {times.min():g}. Choose a later u." if len(times) else ".")
            )

    def target_notes(self, y: Floats, count: Floats) -> list[str]:
        if self.horizon is None:
            return []
        seen, notes = self.follow_up(y), []
        if seen.lost.any() and (followed := int(count[seen.survived].sum())) < FEW_AT_RISK:
            notes.append(
                f"Only {plural(followed, 'row')} can be followed to the horizon, so the figures "
                "lean on very few, and any limits are too narrow. An earlier horizon would be safer."
            )
        if (first := seen.entry.min()) > 0:
            notes.append(f"No one enters before time {first:g}, so the risks run from then.")
        return notes

    def code(self, response: Vector) -> Floats:
        raise RmscalError(f"The outcome {self.event} is censored. Pass it as Surv(time, status).")

    def follow_up(self, y: Floats, weight: Floats | None = None) -> FollowUp:
        return FollowUp.until(y, to_horizon(self.horizon), weight)

    def observed(self, y: Floats) -> Floats:
        """NaN for a row censored before the horizon."""
        seen = self.follow_up(y.reshape(3, -1))
        return np.where(seen.lost, np.nan, seen.status == EVENT).reshape(y.shape[1:])

    def classes(self, y: Floats) -> list[Bools]:
        event = y[2] == EVENT
        if self.horizon is not None:
            event &= FollowUp.snapped(y[1], self.horizon) <= self.horizon
        return [event, ~event]

    def unfit(self, y: Floats, weight: Floats) -> dict[int, str]:
        events = (weight * (y[2] == EVENT)).sum(axis=1)
        return {int(place): f"no row has {self.event}" for place in np.flatnonzero(events == 0)}

    def sample(self, ranking: Ranking, y: Floats, weight: Floats) -> CensoredSample:
        return CensoredSample.of(Risks(ranking.unsorted), y, to_horizon(self.horizon), weight)

    def indexes(self, ideal_training: bool, as_rms: bool, stepped_down: bool) -> Indexes:
        return HorizonIndexes(as_rms)

    def smoother(self, given: object) -> Smoother:
        self.require_target()
        return to_smoother(given)

    def calibration_gap(self, grid: Floats, smoother: Smoother, weighted: bool) -> CensoredGap:
        return CensoredGap(grid, smoother)

    def net_benefit(self, thresholds: Floats) -> CensoredNetBenefit:
        self.require_target()
        return CensoredNetBenefit(thresholds)

    def line(self, sample: Any, slope: float | None) -> tuple[Floats, float]:
        """On the cloglog of the risk by the horizon."""
        intercept, slope = recalibration_line(sample, slope)
        return np.array([intercept]), slope
