"""Observed against predicted in groups of predicted risk: rms's `calibrate(cmethod="KM")`.

It works on R's scale of survival, which with competing events is 1 less the risk of the event.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.measures.censored.follow_up import CENSORED, EVENT, FollowUp
from rmscal.measures.censored.sample import CensoredSample
from rmscal.measures.sample import Role
from rmscal.numerics.arrays import Floats, Ints, kernel, owned
from rmscal.numerics.ranks import quantiles

_ON_THE_CUT = 1e-12  # a cut is often some subject's own prediction, which rounding must not move
_FEWEST_IN_A_GROUP = 2
_SIZE, _WEIGHT, _PREDICTED, _FOLLOWED, _AT_RISK, _FREE, _RISK, _GREENWOOD = range(8)


def quantile_cuts(survival: Floats, count: Floats, per_group: float) -> Floats:
    """As rms: quantiles of the predictions with 0 and 1 added, for groups of `per_group` or more."""
    values, count = np.append(survival, [0, 1]), np.append(count, [1, 1])
    order, groups = np.argsort(values), max(int((count.sum() - 2) // per_group), 1)
    return np.unique(quantiles(values[order], count[order], np.linspace(0, 1, groups + 1)))


@dataclass(frozen=True)
class Groups:
    """Each (sets, groups), and NaN for a group of under two or one that is not followed to the end.

    Attributes:
        error: The standard error of the log of `observed`, by Greenwood's formula. It holds without
            competing events or sampling weights.
    """

    size: Floats
    weight: Floats
    predicted: Floats
    observed: Floats
    error: Floats


@dataclass(frozen=True, eq=False)
class GroupGaps:
    """Observed less predicted survival, between fixed `cuts` that are closed on the left.

    Attributes:
        weighted: Whether the rows' own weights are sampling weights, which count no subjects.
    """

    follow_up: FollowUp
    cuts: Floats
    weighted: bool = False

    def __call__(self, sample: CensoredSample, role: Role) -> Floats:
        groups = self.of(sample)
        return groups.observed - groups.predicted

    def of(self, sample: CensoredSample) -> Groups:
        follow_up, risk = sample.follow_up, sample.risks.risk
        moves = self._moves if follow_up is self.follow_up else _moves(follow_up)
        copies = 1 / follow_up.weight if self.weighted else np.ones(len(follow_up))
        # Beyond each end lies a group that is not shown; the cuts fill a tree of even depth.
        edges = np.append(self.cuts[:-1] - _ON_THE_CUT, self.cuts[-1] + _ON_THE_CUT)
        tree = np.full(1 << len(edges).bit_length(), np.inf)
        tree[: len(edges)] = edges
        sums = np.zeros((len(sample.weight), len(edges) + 1, 8))
        sums[:, :, _FREE] = 1
        _tabulate(
            owned(risk), owned(sample.weight), copies, owned(follow_up.survived),
            owned(follow_up.entry <= 0), tree, *moves, np.empty(len(follow_up), np.uint64), sums,
        )  # fmt: skip
        size, weight, predicted, followed, _, free, risk, greenwood = sums[:, 1:-1].transpose(
            2, 0, 1
        )
        known = (size > _FEWEST_IN_A_GROUP - 1e-9) & ((followed > 0) | (free == 0))
        observed = 1 - risk if follow_up.has_competing else free
        return Groups(
            size,
            weight,
            predicted / np.where(weight > 0, weight, np.nan),
            np.where(known, observed, np.nan),
            np.where(known, np.sqrt(greenwood), np.nan),
        )

    @cached_property
    def _moves(self) -> tuple[Ints, Ints]:
        return _moves(self.follow_up)


_ENTERS, _LEAVES, _COMPETES, _FAILS = 3, 2, 1, 0


def _moves(follow_up: FollowUp) -> tuple[Ints, Ints]:
    """The rows that enter or leave before the horizon, in order of time, and how."""
    present = follow_up.entry < follow_up.exit
    leave = np.flatnonzero(present & ~follow_up.survived)
    enter = np.flatnonzero(present & (follow_up.entry > 0))
    status = follow_up.status[leave]
    kind = np.select([status == EVENT, status == CENSORED], [_FAILS, _LEAVES], _COMPETES)
    kind = np.append(kind, np.full(len(enter), _ENTERS)).astype(np.int64)
    order = np.lexsort((kind, np.append(follow_up.exit[leave], follow_up.entry[enter])))
    return np.append(leave, enter)[order], kind[order]


@kernel()
def _tabulate(
    risk: Floats, weight: Floats, copies: Floats, survived: Floats, from_the_start: Floats,
    tree: Floats, row: Ints, kind: Ints, group: Ints, sums: Floats,
) -> None:  # fmt: skip
    """Tied events may be taken one by one: the products and sums telescope."""
    for fit in range(len(weight)):
        p, w, out = risk[fit % len(risk)], weight[fit], sums[fit]
        for i in range(len(w)):
            place, stride = np.uint64(0), np.uint64(len(tree) // 2)
            while stride:
                place += stride * np.uint64(tree[place + stride - np.uint64(1)] <= 1 - p[i])
                stride >>= np.uint64(1)
            group[i] = place
            out[place, _SIZE] += w[i] * copies[i]
            out[place, _WEIGHT] += w[i]
            out[place, _PREDICTED] += w[i] * (1 - p[i])
            out[place, _FOLLOWED] += w[i] * survived[i]
            out[place, _AT_RISK] += w[i] * from_the_start[i]
        for move in range(len(row)):
            own, mass = out[group[row[move]]], w[row[move]]
            if kind[move] == _ENTERS:
                own[_AT_RISK] += mass
            elif mass > 0:
                before = own[_AT_RISK]
                after = own[_AT_RISK] = before - mass if before - mass > 1e-9 * mass else 0.0
                if kind[move] != _LEAVES:
                    failing = own[_FREE] * (1 - after / (after + mass))
                    own[_RISK] += failing if kind[move] == _FAILS else 0.0
                    own[_FREE] -= failing
                    own[_GREENWOOD] += mass / ((after + mass) * after)
