"""The `seed` option: a number, a stream to continue, or nothing."""

from __future__ import annotations

import copy
import secrets
from dataclasses import dataclass

from rmscal.errors import RmscalError, brief
from rmscal.numerics.rrandom import MAX_INTEGER, RRandom


@dataclass(frozen=True)
class Seed:
    """Where a computation's stream began."""

    start: int | RRandom
    drawn: bool = False

    @classmethod
    def open(cls, seed: int | RRandom | None) -> tuple[Seed, RRandom]:
        """The record, and the stream to draw from."""
        if isinstance(seed, RRandom):
            fresh = seed.words_drawn == 0 and seed.sample_kind == "rejection"
            return cls(seed.seed if fresh else copy.copy(seed)), seed
        if type(seed).__module__.startswith("numpy.random"):
            raise RmscalError(f"seed must be a whole number or an RRandom, not {brief(seed)}.")
        stream = RRandom(secrets.randbelow(MAX_INTEGER) if seed is None else seed)
        return cls(stream.seed, seed is None), stream

    def value(self) -> int | RRandom:
        """What to pass as `seed=` to repeat the computation."""
        return copy.copy(self.start)

    def notes(self) -> list[str]:
        return [f"No seed was given: pass seed={self.start} to repeat this."] if self.drawn else []
