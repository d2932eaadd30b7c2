"""R's default random stream, draw for draw."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rmscal.errors import RmscalError, brief, choice, flag, whole_number
from rmscal.numerics.arrays import Floats, Ints, kernel
from rmscal.numerics.unequal_sampling import sample_unequal

MAX_INTEGER = 2**31 - 1  # R's largest integer
MAX_DRAWS = 10**9
_WORDS_AT_ONCE = 1 << 16  # fits the processor's cache
_HASHED_ABOVE = 10**7  # past this, R draws a small sample by rejecting repeats


class RRandom:
    """The random stream that R has after `set.seed(seed)`.

    Pass it as `seed=` to continue one stream across calls, as an R script does.

    Args:
        seed: The number given to R's `set.seed`.
        sample_kind: "rejection" is R's sampler since 3.6; "rounding" is the one before.

    Examples:
        >>> RRandom(124).sample(73421, 5) + 1
        array([26791, 19160, 56155, 69142, 67554])
        >>> RRandom(124).runif(2).round(6)
        array([0.083015, 0.408795])
    """

    def __init__(self, seed: int, sample_kind: str = "rejection") -> None:
        self.seed = whole_number("seed", seed, -MAX_INTEGER, MAX_INTEGER)
        self.sample_kind = choice("sample_kind", sample_kind, ("rejection", "rounding"))
        # 69069^k s + (1 + 69069 + ... + 69069^(k-1)) is the k-th value of R's seed scrambler.
        powers = np.cumprod(np.full(675, 69069, np.uint32), dtype=np.uint32)
        sums = np.cumsum(powers, dtype=np.uint32) - powers + np.uint32(1)
        key = (powers * np.uint32(self.seed % 2**32) + sums)[51:]
        self._twister = np.random.MT19937(0)
        self._twister.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": 624}}
        self._unread: NDArray[np.uint64] = np.empty(0, np.uint64)
        self.words_drawn = 0

    def __repr__(self) -> str:
        kind = "" if self.sample_kind == "rejection" else f", sample_kind={self.sample_kind!r}"
        used = f" after {self.words_drawn:,} draws" if self.words_drawn else ""
        return f"RRandom({self.seed}{kind}){used}"

    def __copy__(self) -> RRandom:
        """A stream at the same place, which goes its own way."""
        twin = RRandom(self.seed, self.sample_kind)
        twin._twister.state = self._twister.state
        twin._unread, twin.words_drawn = self._unread, self.words_drawn
        return twin

    def runif(self, n: int, min: ArrayLike = 0, max: ArrayLike = 1) -> Floats:
        """R's `runif(n, min, max)`."""
        count = whole_number("n", n, 0, MAX_DRAWS)
        low = _per_draw("min", min, count)
        return low + _spread("max less min", _per_draw("max", max, count) - low, self._uniforms)

    def rnorm(self, n: int, mean: ArrayLike = 0, sd: ArrayLike = 1) -> Floats:
        """R's `rnorm(n, mean, sd)`."""
        count = whole_number("n", n, 0, MAX_DRAWS // 2)
        return _per_draw("mean", mean, count) + _spread(
            "sd", _per_draw("sd", sd, count), self._normals
        )

    def rbinom(self, n: int, size: int, p: ArrayLike) -> Ints:
        """R's `rbinom(n, 1, p)`; `p` is one probability or `n` of them."""
        count = whole_number("n", n, 0, MAX_DRAWS)
        if size != 1:
            raise RmscalError(f"rbinom draws 0/1 outcomes only: size must be 1, not {brief(size)}.")
        risk = _non_negative("p", p)
        if risk.size not in (1, count) or (risk > 1).any():
            raise RmscalError(f"p must be 1 or {count} probabilities, not {brief(p)}.")
        risk = np.broadcast_to(risk, count)
        uncertain = (risk > 0) & (risk < 1)  # a certain outcome takes no draw
        rarer = np.zeros(count, bool)
        rarer[uncertain] = (
            self.runif(int(uncertain.sum())) >= 1 - np.minimum(risk, 1 - risk)[uncertain]
        )
        return (rarer ^ (risk > 0.5)).astype(np.int64)

    def sample(
        self, n: Any, size: int | None = None, *, replace: bool = False, prob: Any = None
    ) -> NDArray[Any]:
        """R's `sample(n, size, replace, prob)`, less one: positions that count from zero.

        Given a list of values in place of `n`, it draws from those.
        """
        if np.ndim(n) == 1:
            return np.asarray(n)[self.sample(len(n), size, replace=replace, prob=prob)]
        n = whole_number("n", n, 1, MAX_INTEGER)
        size = whole_number("size", n if size is None else size, 0, MAX_DRAWS)
        if not flag("replace", replace) and size > n:
            raise RmscalError(f"Cannot take {size:,} of {n:,} items without replace=True.")
        if prob is not None:
            weights = _non_negative("prob", prob)
            needed = 1 if replace else max(size, 1)
            if weights.size != n or np.count_nonzero(weights) < needed:
                raise RmscalError(f"prob must hold {n:,} numbers, at least {needed:,} positive.")
            return sample_unequal(self, weights, size, replace)
        if replace or size < 2:
            return self.indices(np.array([n]), np.array([size]))
        if n > _HASHED_ABOVE and size <= n / 2:
            return self._sample_by_rejecting_repeats(n, size)
        return self.permutations(n, size, 1)[0]

    def indices(self, bounds: Ints, counts: Ints) -> Ints:
        """For each bound in turn, its count of indices below it."""
        total = int(counts.sum())
        if self.sample_kind == "rounding":
            return (self._uniforms(total) * np.repeat(bounds, counts)).astype(np.int64)
        drawn, ends = np.empty(total, np.int64), np.cumsum(counts)
        filled = 0
        while filled < total:
            words = self._peek(min(2 * (total - filled), _WORDS_AT_ONCE))
            run = int(ends.searchsorted(filled, "right"))
            used, filled = _accept(words, bounds, ends, run, filled, drawn)
            self._advance(used)
        return drawn

    def indices_and_uniforms(self, n: int, size: int) -> tuple[Ints, Floats]:
        """`size` times, an index below n and a uniform; the old sampler made both of one draw."""
        if self.sample_kind == "rounding":
            uniform, index = np.modf(self._uniforms(size) * n)
            return index.astype(np.int64), uniform
        drawn = self.indices(np.tile([n, 0], size), np.ones(2 * size, np.int64))
        return drawn[::2], drawn[1::2].astype(float) * 2.0**-32

    def permutations(self, n: int, size: int, times: int) -> Ints:
        """`times` rows, each R's `sample(n, size)` less one."""
        bounds = np.tile(np.arange(n, n - size, -1), times)
        places = self.indices(bounds, np.ones_like(bounds)).reshape(times, size)
        _take_from_urn(places, np.empty(n, np.int64))
        return places

    def _uniforms(self, count: int) -> Floats:
        words = self._peek(count)[:count]
        self._advance(count)
        return np.maximum(words * 2.0**-32, 0.5 / (2**32 - 1))  # R never returns 0

    def _normals(self, count: int) -> Floats:
        from scipy.special import ndtri

        uniform = self._uniforms(2 * count)
        return np.asarray(ndtri((np.floor(uniform[::2] * 2**27) + uniform[1::2]) / 2**27))

    def _sample_by_rejecting_repeats(self, n: int, size: int) -> Ints:
        drawn = np.empty(0, np.int64)
        while len(drawn) < size:
            drawn = np.append(drawn, self.indices(np.array([n]), np.array([size - len(drawn)])))
            drawn = drawn[np.sort(np.unique(drawn, return_index=True)[1])]
        return drawn

    def _peek(self, count: int) -> NDArray[np.uint64]:
        """At least `count` of the twister's next outputs, which stay unread."""
        if len(self._unread) < count:
            fresh = self._twister.random_raw(count - len(self._unread))
            self._unread = np.concatenate([self._unread, fresh]) if len(self._unread) else fresh
        return self._unread

    def _advance(self, count: int) -> None:
        self._unread = self._unread[count:].copy()
        self.words_drawn += count


def _per_draw(argument: str, values: Any, count: int) -> Floats:
    array = np.asarray(values).ravel()
    if (
        array.dtype.kind not in "biuf"
        or array.size not in (1, count)
        or not np.isfinite(array).all()
    ):
        raise RmscalError(f"{argument} must be 1 or {count:,} finite numbers, not {brief(values)}.")
    return np.broadcast_to(array.astype(np.float64), count)


def _spread(argument: str, scale: Floats, draw: Callable[[int], Floats]) -> Floats:
    """Draws times their scales. As in R, a scale of 0 takes no draw."""
    spread = _non_negative(argument, scale)
    spread[scale > 0] *= draw(int(np.count_nonzero(scale)))
    return spread


def _non_negative(argument: str, values: Any) -> Floats:
    array = np.asarray(values).ravel()
    if array.dtype.kind not in "biuf" or not (np.isfinite(array) & (array >= 0)).all():
        raise RmscalError(f"{argument} must hold finite numbers from 0 up, not {brief(values)}.")
    return array.astype(np.float64)


@kernel()
def _accept(
    words: NDArray[np.uint64], bounds: Ints, ends: Ints, run: int, filled: int, drawn: Ints
) -> tuple[int, int]:
    """Rejection sampling, until the words run out. Returns words used and indices filled.

    A bound of 0 takes one word as it is.
    """
    used = 0
    while run < len(bounds):
        bound, end = bounds[run], ends[run]
        if bound == 0:
            if used == len(words):
                break
            drawn[filled] = words[used]
            used, filled, run = used + 1, filled + 1, run + 1
            continue
        mask = bound - 1
        for shift in range(5):
            mask |= mask >> (1 << shift)
        width = 2 if mask >= 0xFFFF else 1
        while filled < end:
            if used + width > len(words):
                return used, filled
            high, low = np.int64(words[used]) >> 16, np.int64(words[used + width - 1]) >> 16
            candidate = (high << 16 | low) & mask
            drawn[filled] = candidate
            filled += candidate < bound  # no branch: up to half of them are rejected
            used += width
        run += 1
    return used, filled


@kernel()
def _take_from_urn(places: Ints, urn: Ints) -> None:
    """Replace each drawn place by its item; the last item fills the gap."""
    for row in range(len(places)):
        for item in range(len(urn)):
            urn[item] = item
        for draw in range(places.shape[1]):
            place = places[row, draw]
            places[row, draw] = urn[place]
            urn[place] = urn[len(urn) - 1 - draw]
