"""Observed against predicted in groups of predicted risk: rms's `calibrate(cmethod="KM")`.

It works on R's scale of survival, which with competing events is 1 less the risk of the event.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.measures.censored.follow_up import CENSORED, EVENT, FollowUp
from rmscal.measures.censored.sample import CensoredSample
from rmscal.measures.sample import Role
from rmscal.numerics.arrays import Floats, kernel, owned
from rmscal.numerics.ranks import quantiles

_ON_THE_CUT = 1e-12  # a cut is often some subject's own prediction, which rounding must not move
_FEWEST_IN_A_GROUP, _R_FEWEST_EVENTS = 2, 5
_SIZE, _WEIGHT, _PREDICTED, _FOLLOWED, _AT_RISK, _FREE, _RISK, _GREENWOOD = range(8)
_CELLS = 1 << 14  # of a table from survival to group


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
        as_rms: Give nothing for a sample with under five events, as R does.
    """

    follow_up: FollowUp
    cuts: Floats
    weighted: bool = False
    as_rms: bool = False

    def __call__(self, sample: Any, role: Role) -> Floats:
        groups = self.of(sample)
        gaps = groups.observed - groups.predicted
        if self.as_rms:
            gaps[sample.weight @ (sample.follow_up.y[2] == EVENT) < _R_FEWEST_EVENTS] = np.nan
        return gaps

    def of(self, sample: CensoredSample) -> Groups:
        follow_up = sample.follow_up
        course = self._course if follow_up is self.follow_up else self._course_of(follow_up)
        sums = np.zeros((len(sample.weight), len(self.cuts) - 1, 8))
        sums[:, :, _FREE] = 1
        _tabulate(
            owned(sample.risks.risk), owned(sample.weight), *self._look_up, *course,
            np.empty(len(follow_up), np.uint32), np.empty(len(course[1]), np.uint32), sums,
        )  # fmt: skip
        size, weight, predicted, followed, _, free, risk, greenwood = sums.transpose(2, 0, 1)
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
    def _look_up(self) -> tuple[Floats, Any]:
        """Where each group ends, and the first group that each of many equal cells reaches."""
        ends = np.append(self.cuts[1:-1] - _ON_THE_CUT, np.inf)
        return ends, ends.searchsorted(np.arange(_CELLS + 1) / _CELLS, "right").astype(np.uint32)

    @cached_property
    def _course(self) -> tuple[Floats, Any, Floats]:
        return self._course_of(self.follow_up)

    def _course_of(self, follow_up: FollowUp) -> tuple[Floats, Any, Floats]:
        """What `_tabulate` needs of the outcomes.

        Per row: the subjects in a unit of its weight, and whether it is at risk at the horizon and
        at the start. Then the rows that leave or enter before the horizon, in order of time, and for
        each whether it leaves (1) or enters (-1), whether by an event, and whether by the event.
        """
        present, status = follow_up.entry < follow_up.exit, follow_up.status
        copies = 1 / follow_up.weight if self.weighted else np.ones(len(follow_up))
        per_row = np.column_stack([copies, follow_up.survived, follow_up.entry <= 0])
        leave = np.flatnonzero(present & ~follow_up.survived)
        enter = np.flatnonzero(present & (follow_up.entry > 0))
        leaving = np.column_stack([np.ones(len(status)), status != CENSORED, status == EVENT])[
            leave
        ]
        moves = np.vstack([leaving, np.tile([-1.0, 0, 0], (len(enter), 1))])
        times = np.append(follow_up.exit[leave], follow_up.entry[enter])
        order = np.lexsort((-moves[:, 0] - moves[:, 1], times))
        return per_row, np.append(leave, enter)[order].astype(np.uint32), moves[order]


@kernel()
def _tabulate(
    risk: Floats, weight: Floats, ends: Floats, first_group: Any, per_row: Floats, row: Any,
    moves: Floats, group: Any, drawn: Any, sums: Floats,
) -> None:  # fmt: skip
    """Tied events may be taken one by one: the products and sums telescope."""
    for fit in range(len(weight)):
        p, w, out = risk[fit % len(risk)], weight[fit], sums[fit]
        for i in range(len(w)):
            survival = min(1 - p[i], 1.0) if p[i] < 1 else 0.0
            place = np.uint64(first_group[np.uint64(survival * _CELLS)])
            while ends[place] <= survival:
                place += np.uint64(1)
            group[i] = place
            out[place, _SIZE] += w[i] * per_row[i, 0]
            out[place, _WEIGHT] += w[i]
            out[place, _PREDICTED] += w[i] * survival
            out[place, _FOLLOWED] += w[i] * per_row[i, 1]
            out[place, _AT_RISK] += w[i] * per_row[i, 2]
        count = np.uint64(0)
        for move in range(len(row)):
            drawn[count] = move
            count += np.uint64(w[row[move]] > 0)
        for move in drawn[:count]:
            own, mass = out[group[row[move]]], w[row[move]]
            before = own[_AT_RISK]
            after = before - mass * moves[move, 0]
            after = own[_AT_RISK] = after if after > 1e-9 * mass else 0.0
            hazard = moves[move, 1] * mass / (after + mass)
            own[_RISK] += own[_FREE] * hazard * moves[move, 2]
            own[_FREE] *= 1 - hazard
            own[_GREENWOOD] += hazard / (after + (1 - moves[move, 1]))
