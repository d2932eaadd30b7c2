"""Harrell's and Uno's C up to the horizon, each with its influence function.

A subject with a competing event never has the event of interest, so outlasts everyone who does
(Wolbers and others 2014).
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from rmscal.measures.censored.completion import GivenPrediction, KaplanMeierWeights
from rmscal.measures.censored.follow_up import COMPETING, EVENT, FollowUp
from rmscal.measures.censored.sample import CensoredSample
from rmscal.numerics.arrays import Floats
from rmscal.numerics.cox.pairs import Pairs, harrell_c
from rmscal.numerics.cox.risk_sets import RiskSets
from rmscal.numerics.ranks import sort_rows, tie_starts

_MOST_RANKS = 4096  # neighbours that share one are all but tied, and move C by under 1e-5


def harrell_pairs(follow_up: FollowUp) -> Pairs:
    time = np.where(follow_up.status == COMPETING, follow_up.horizon, follow_up.exit)
    entry = follow_up.entry if follow_up.is_delayed else None
    return Pairs(RiskSets.of(time, follow_up.status == EVENT, entry))


class Concordances:
    """Of a sample of one set. An estimate's error is the weighted mean of its influence."""

    def __init__(self, sample: CensoredSample) -> None:
        self.sample, self.follow_up = sample, sample.follow_up

    @cached_property
    def harrell(self) -> tuple[float, Floats]:
        """Over the pairs whose order is seen, so it hangs on the censoring."""
        return self._estimate(self._count(harrell_pairs(self.follow_up), self.sample.weight))

    def uno(self) -> tuple[float, Floats]:
        """With Kaplan-Meier weights for censoring, which are taken as known, as in R."""
        follow_up, weight = self.follow_up, self.sample.weight
        weighted = KaplanMeierWeights(self.sample)
        pairs = Pairs(RiskSets.of(follow_up.exit, follow_up.status == EVENT, follow_up.entry))
        mass = weighted.table.mass[:, follow_up.times.searchsorted(pairs.sets.time)]
        counts = self._count(pairs, weight, (mass * self.sample.n[0]) ** 2)
        if follow_up.has_competing:  # each event, with the competing events before it
            event, rival = follow_up.status == EVENT, follow_up.status == COMPETING
            entry = np.where(rival, follow_up.exit, np.nextafter(follow_up.exit, -np.inf))
            time = np.where(rival, follow_up.horizon, follow_up.exit)
            factor = weighted.per_row * (event | rival)
            earlier = self._count(Pairs(RiskSets.of(time, event, entry)), weight * factor)
            counts += earlier * factor[0, :, None]
        return self._estimate(counts)

    def uno_given(self, completion: GivenPrediction) -> tuple[float, Floats]:
        """What Uno's C estimates, C had no one been censored, from completed outcomes.

        They place an event only in a piece of time, so two in one piece are taken to be in order as
        often as two that were seen.
        """
        follow_up, ranking = self.follow_up, self.sample.risks.ranking
        if not (follow_up.lost.any() or follow_up.is_delayed):
            return self.harrell
        order, starts = ranking.order[0], tie_starts(ranking.score[0])
        rank = np.empty(len(order), np.int64)
        steps = starts * min(len(order), _MOST_RANKS) // len(order)
        rank[order] = np.repeat(steps, np.diff(starts, append=len(order)))
        fates = *completion.timing(), completion.shares[0, 0]
        parts = np.array([np.bincount(rank, fate * self.sample.weight[0]) for fate in fates])
        below, total = np.cumsum(parts, axis=1) - parts / 2, parts.sum(axis=1)
        # How far a case in each piece is outlasted by those in each piece, and by the controls.
        alike = np.diag(np.append(follow_up.pieces.untied / 2, 0))
        outlast = np.triu(np.ones(alike.shape), 1) + alike
        pairs, excess = total @ outlast @ total, self._within_pieces() - 0.5
        c = ((outlast * (parts @ below.T)).sum() + excess * total @ alike @ total) / pairs
        worth = (outlast - outlast.T) @ below
        worth += (((1 - c) * outlast.T - c * outlast + 2 * excess * alike) @ total)[:, None]
        worth = (worth * (self.sample.n[0] / pairs)).take(rank, axis=1)
        return float(np.clip(c, 0, 1)), completion.influence(worth[:-1], worth[-1])

    def _within_pieces(self) -> float:
        """Harrell's C among events in the same piece."""
        follow_up = self.follow_up
        rows = np.flatnonzero(follow_up.status == EVENT)
        if len(rows) < 2:
            return 0.5
        piece = follow_up.pieces.clocks[0].at_exit[0][rows]
        sets = RiskSets.of(follow_up.exit[rows], np.ones(len(rows)), stratum=piece)
        ranked = sort_rows(self.sample.risks.values[:, rows])
        weight = self.sample.weight[:, rows]
        counts = Pairs(sets).count(*ranked, weight)[0]
        return float(harrell_c(counts)) if counts.sum() > 1e-12 * weight.sum() ** 2 else 0.5

    def _count(self, pairs: Pairs, weight: Floats, per_time: Floats | None = None) -> Floats:
        if not len(pairs.sets.time):
            return np.zeros((weight.shape[1], 3))
        ranking = self.sample.risks.ranking
        return np.asarray(pairs.count_by_row(ranking.score, ranking.order, weight, per_time)[0])

    def _estimate(self, counts: Floats) -> tuple[float, Floats]:
        twice = self.sample.weight[0] @ counts
        c = float(harrell_c(twice))
        return c, counts @ (np.array([1, 0, 0.5]) - c) * (2 * self.sample.n[0] / twice.sum())
