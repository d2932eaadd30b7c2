"""The loops of the partial likelihood: one walk back through time gives every risk set's sums.

With R and E the weighted totals of exp(lp) at risk and failing at a time, d tied events of mean
weight m add -m log(R - f E) to the log likelihood for each f = 0, 1/d, ..., (d - 1)/d. That is
Efron's rule; Breslow's takes them as one event of their whole weight.

The loops avoid branches that depend on which rows a resample drew, which would triple their time.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rmscal.numerics.arrays import Floats, Ints, kernel

if TYPE_CHECKING:
    from rmscal.numerics.cox.risk_sets import RiskSets

# Per risk set, sums over its tied events of m times these, with D = R - f E:
HAZARD = 0  # 1 / D
SPARED = 1  # f / D: the part of the hazard that the events themselves escape
SQUARE = 2  # 1 / D^2
CROSS = 3  # f / D^2
TIED_SQUARE = 4  # f^2 / D^2

Places = NDArray[Any]  # unsigned integers, which need no test for wrapping around
_ONE = np.uint64(1)
_BLOCK = 512  # rows whose products are summed at once, so that they stay in cache
_HUGE, _TINY = 1e100, 1e-100


@dataclass(frozen=True)
class Walk:
    """Back through each stratum's time, a row joins the running totals at its exit.

    At its entry it leaves them, which is a second move with the opposite sign. Each stratum starts
    with an idle move, of sign 0.

    Attributes:
        row, sign, event: Per move.
        segments: (strata, 4): each stratum's first move and last + 1, and the same of its sets.
        before, after: Per risk set, the move before its events, and the last of them.
        slot: Per move, twice the number of the set that it leads up to, and 1 more for an event.
    """

    row: Ints
    sign: Floats
    event: Floats
    segments: Places
    before: Places
    after: Places
    slot: Places

    @classmethod
    def through(cls, sets: RiskSets) -> Walk:
        first, stop = sets.stratum_starts[:-1], sets.stratum_starts[1:]
        first, stop = first[stop > first][::-1], stop[stop > first][::-1]
        idle, late = np.zeros(len(stop), np.int64), sets.late
        # Moves are ordered by their set, backward, and within it: idle or leaving, censored, event.
        own_set = np.concatenate([stop - 1, sets.first_set[late] - 1, sets.last_set[::-1]])
        sign = np.repeat([0.0, -1.0, 1.0], [len(idle), len(late), len(sets.order)])
        event = np.concatenate([idle, np.zeros(len(late)), sets.event[::-1]])
        row = sets.order[np.concatenate([idle, late, np.arange(len(sets.order))[::-1]])]
        order = np.argsort(-own_set, kind="stable")
        own_set, sign, event = own_set[order], sign[order], event[order]
        after = np.cumsum(np.bincount(own_set, minlength=len(sets.time))[::-1])[::-1] - 1
        starts = np.append(np.flatnonzero(sign == 0), len(sign))
        return cls(
            row[order],
            sign,
            event.astype(float),
            np.column_stack([starts[:-1], starts[1:], first, stop]).astype(np.uint64),
            (after - sets.n_events).astype(np.uint32),
            after.astype(np.uint32),
            (2 * own_set + event).astype(np.uint32),
        )


@kernel()
def count_events(
    weight: Floats, copies: Floats, efron: bool, before: Places, after: Places, mean_weight: Floats,
    ties: Places, tied: Places, n_tied: Places,
) -> None:  # fmt: skip
    """Per fit and set, m and d. Lists the sets whose d is more than 1."""
    for fit in range(len(weight)):
        w, several = weight[fit], np.uint64(0)
        for k in range(len(before)):
            mass, count = w[after[k]], w[after[k]] * copies[after[k]]
            for j in range(before[k] + _ONE, np.uint64(after[k])):
                mass += w[j]
                count += w[j] * copies[j]
            d = np.uint32(max(count + 0.5, 1.0) if efron else 1.0)
            mean_weight[fit, k], ties[fit, k] = mass / d, d
            tied[fit, several] = k
            several += np.uint64(d > 1)
        n_tied[fit] = several


@kernel()
def sum_risk_sets(
    risk: Floats, weight: Floats, mean_weight: Floats, ties: Places, tied: Places,
    n_tied: Places, segments: Places, before: Places, after: Places, slot: Places,
    running: Floats, hazards: Floats, terms: Floats, denominator: Floats, spilled: Floats,
    expected: Floats,
) -> None:  # fmt: skip
    """`risk` comes as exp(lp), and is weighted here.

    `denominator` is each set's product of R - f E. Where that would overflow, m times the log of a
    part of it is added to `spilled`. `running` and `hazards` are work space.
    """
    for fit in range(len(risk)):
        r, product, out = risk[fit], denominator[fit], expected[fit]
        w, own = weight[fit % len(weight)], fit % len(weight)
        m, sums = mean_weight[own], terms[fit]
        for j in range(len(r)):
            r[j] = r[j] * w[j] if w[j] != 0 else 0.0
        for s in range(len(segments)):
            total = 0.0
            for j in range(segments[s, 0], segments[s, 1]):
                total += r[j]
                running[j] = total
        for k in range(len(m)):
            product[k] = running[after[k]]
        hazard, square = sums[HAZARD], sums[SQUARE]
        for k in range(len(m)):
            product[k] = product[k] if m[k] > 0 else 1.0
            inverse = 1 / product[k]
            hazard[k], square[k] = m[k] * inverse, m[k] * inverse * inverse
        for part in (SPARED, CROSS, TIED_SQUARE):
            for k in range(len(m)):
                sums[part, k] = 0.0
        for place in range(n_tied[own]):
            k = tied[own, place]
            at_risk = multiplied = product[k]
            failing, share = at_risk - running[before[k]], 1 / ties[own, k]
            once = spared = twice = cross = both = 0.0
            for tie in range(1, ties[own, k]):
                f = tie * share
                left = at_risk - f * failing
                if not _TINY < multiplied < _HUGE:
                    spilled[fit] += m[k] * np.log(multiplied)
                    multiplied = 1.0
                multiplied *= left
                inverse = 1 / left
                once, spared = once + inverse, spared + f * inverse
                inverse *= inverse
                twice, cross, both = twice + inverse, cross + f * inverse, both + f * f * inverse
            product[k] = multiplied
            hazard[k] += m[k] * once
            square[k] += m[k] * twice
            sums[SPARED, k], sums[CROSS, k] = m[k] * spared, m[k] * cross
            sums[TIED_SQUARE, k] = m[k] * both
        for s in range(len(segments)):
            total = 0.0
            for k in range(segments[s, 2], segments[s, 3]):
                total += hazard[k]
                hazards[k + k], hazards[k + k + _ONE] = total, total - sums[SPARED, k]
        for j in range(len(r)):
            out[j] = r[j] * hazards[slot[j]]


@kernel()
def sum_information(
    fits: Ints, x: Floats, risk: Floats, expected: Floats, terms: Floats, tied: Places,
    n_tied: Places, segments: Places, before: Places, after: Places, places: Places, work: Floats,
    gaps: Floats, information: Floats,
) -> None:  # fmt: skip
    """The lower triangle of some fits' information, as a weighted sum of squared gaps.

    As in Welford's running variance, each move adds the square of its row's gap from the mean so
    far. A set of tied events adds that of the shift that they give to the mean. `places`, `work`
    and `gaps` are work space.
    """
    move, kept_at, ends, last = places[0], places[1], places[2], x.shape[1] - 1
    r, inverse, weight, left_mean, right_mean = work[0], work[1], work[2], work[3], work[4]
    for place in range(len(fits)):
        fit, own = fits[place] % len(risk), fits[place] % len(tied)
        columns, sums, kept = x[fits[place] % len(x)], terms[fit], np.uint64(0)
        for s in range(len(segments)):  # keep the rows that were drawn, and the idle move
            total = 0.0
            for j in range(segments[s, 0], segments[s, 1]):
                total += risk[fit, j]
                move[kept], r[kept], inverse[kept] = j, risk[fit, j], total
                weight[kept] = expected[fit, j]
                kept += np.uint64((risk[fit, j] != 0) | (j == segments[s, 0]))
                kept_at[j] = kept - _ONE
            ends[s] = kept
        for t in range(n_tied[own]):
            k = tied[own, t]
            rest = inverse[kept_at[before[k]]]
            weight[kept + t] = rest * (sums[SPARED, k] - rest * sums[TIED_SQUARE, k])
        for t in range(kept):
            inverse[t] = 1 / inverse[t] if inverse[t] != 0 else 0.0
            weight[t] *= 1 - r[t] * inverse[t] if inverse[t] != 0 else 0.0
        for c in range(0, last + 1, 2):  # two at once, as each running sum waits on itself
            d = min(c + 1, last)
            left, right, left_gap, right_gap = columns[c], columns[d], gaps[c], gaps[d]
            start = np.uint64(0)
            for s in range(len(segments)):
                left_sum = right_sum = left_so_far = right_so_far = 0.0
                for t in range(start, np.uint64(ends[s])):
                    one, other, risk_here, share = left[move[t]], right[move[t]], r[t], inverse[t]
                    left_gap[t], right_gap[t] = one - left_so_far, other - right_so_far
                    left_sum, right_sum = left_sum + risk_here * one, right_sum + risk_here * other
                    left_so_far, right_so_far = left_sum * share, right_sum * share
                    left_mean[t], right_mean[t] = left_so_far, right_so_far
                start = np.uint64(ends[s])
            for t in range(n_tied[own]):
                a, b = kept_at[after[tied[own, t]]], kept_at[before[tied[own, t]]]
                left_gap[kept + t] = left_mean[a] - left_mean[b]
                right_gap[kept + t] = right_mean[a] - right_mean[b]
        _add_products(gaps, weight, np.int64(kept + n_tied[own]), information[place])


@kernel(reorder_sums=True, inner=True)
def _add_products(x: Floats, w: Floats, count: Any, out: Floats) -> None:
    """Add X W X' to the lower triangle, three columns by three so that each load serves thrice."""
    last = len(x) - 1
    if last == 0:
        total = 0.0
        for i in range(count):
            total += w[i] * x[0, i] * x[0, i]
        out[0, 0] += total
        return
    for start in range(0, count, _BLOCK):
        for a in range(0, last + 1, 3):
            a0, a1, a2 = x[a], x[min(a + 1, last)], x[min(a + 2, last)]
            for b in range(0, a + 1, 3):
                b0, b1, b2 = x[b], x[min(b + 1, last)], x[min(b + 2, last)]
                s00 = s01 = s02 = s10 = s11 = s12 = s20 = s21 = s22 = 0.0
                for i in range(np.uint64(start), np.uint64(min(start + _BLOCK, count))):
                    u0, u1, u2 = w[i] * a0[i], w[i] * a1[i], w[i] * a2[i]
                    s00, s01, s02 = s00 + u0 * b0[i], s01 + u0 * b1[i], s02 + u0 * b2[i]
                    s10, s11, s12 = s10 + u1 * b0[i], s11 + u1 * b1[i], s12 + u1 * b2[i]
                    s20, s21, s22 = s20 + u2 * b0[i], s21 + u2 * b1[i], s22 + u2 * b2[i]
                tile = (s00, s01, s02, s10, s11, s12, s20, s21, s22)
                for i in range(min(3, last + 1 - a)):
                    for j in range(min(3, last + 1 - b)):
                        out[a + i, b + j] += tile[3 * i + j]
