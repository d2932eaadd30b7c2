"""From hazards in each piece of time to the chances of what happens, and back to a gradient."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rmscal.numerics.arrays import Floats


class Worth(NamedTuple):
    """What each fate adds to a statistic, per row: (rows,), or (pieces, rows) if the time matters."""

    event: Floats
    competing: Floats
    survival: Floats

    def take(self, rows: np.ndarray) -> Worth:
        return Worth(*(values[..., rows] for values in self))


@dataclass(frozen=True)
class Fates:
    """Of rows that go through the pieces in turn.

    Attributes:
        hazards: (causes, sets, pieces, rows): the event's, and any competing events'.
        rivalry: See `Pieces.rivalry`.
    """

    hazards: Floats
    rivalry: Floats

    @cached_property
    def survival(self) -> Floats:
        """(sets, rows): the chance of no event at all."""
        return np.exp(-self._total.sum(axis=1))

    @cached_property
    def risk(self) -> Floats:
        """(sets, rows): the chance of the event."""
        if len(self.hazards) == 1:
            return -np.expm1(-self._total.sum(axis=1))
        return np.minimum(self.events.sum(axis=1), 1 - self.survival)

    @cached_property
    def events(self) -> Floats:
        """(sets, pieces, rows): the chance of the event in each piece."""
        return self._reaching * self._event

    def expect(self, worth: Worth) -> tuple[Floats, Floats]:
        """The first set's expected worth, and its (causes, pieces, rows) gradient in log hazards."""
        own, passing, event = self.hazards[0, 0], self._passing[0], self._event[0]
        if_event, if_competing = (np.broadcast_to(each, own.shape) for each in worth[:2])
        ahead, following = np.empty(own.shape), worth.survival  # the worth of outlasting a piece
        for piece in reversed(range(len(own))):
            ahead[piece] = following - if_competing[piece]
            following = if_competing[piece] + passing[piece] * ahead[piece]
            following += event[piece] * (if_event[piece] - if_competing[piece])
        gradient = self._event_slopes * (if_event - if_competing)
        gradient -= self.hazards[:, 0] * (passing * ahead)
        return following, gradient * self._reaching[0]

    @cached_property
    def _total(self) -> Floats:
        return self.hazards[0] if len(self.hazards) == 1 else self.hazards.sum(axis=0)

    @cached_property
    def _passing(self) -> Floats:
        return np.exp(-self._total)

    @cached_property
    def _reaching(self) -> Floats:
        reaching = np.ones(self._total.shape)
        for piece in range(1, len(self.rivalry)):
            np.multiply(reaching[:, piece - 1], self._passing[:, piece - 1], out=reaching[:, piece])
        return reaching

    @cached_property
    def _race(self) -> Floats:
        """The hazard of whatever may forestall the event, itself included."""
        rivals = self.hazards[1:].sum(axis=0) * self.rivalry[:, None]
        return np.maximum(self.hazards[0] + rivals, 1e-100)

    @cached_property
    def _event(self) -> Floats:
        """The chance of the event within a piece, once it is reached."""
        return -np.expm1(-self._race) * self.hazards[0] / self._race

    @cached_property
    def _event_slopes(self) -> Floats:
        """Of the first set's `_event`, in the log of each hazard."""
        own, race, event = self.hazards[0, 0], self._race[0], self._event[0]
        in_race = (own * np.exp(-race) - event) / race
        slopes = [event + own * in_race, (race - own) * in_race]
        return np.array(slopes[: len(self.hazards)])
