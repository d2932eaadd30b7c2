"""Censored outcomes made whole: how much each row counts as a case, and as a control.

A case has the event by the horizon. A control does not, having outlasted it or had a competing
event. Once each row is split in two, every measure of a binary outcome applies as it stands.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from rmscal.measures.censored.follow_up import COMPETING, EVENT, LifeTable, totals
from rmscal.measures.censored.hazards.fates import Fates, Worth
from rmscal.measures.sample import Sample
from rmscal.numerics.arrays import Bools, Floats, Ints

if TYPE_CHECKING:
    from rmscal.measures.censored.sample import CensoredSample

_RAREST_ENTRANT = 0.05  # so that no late entrant stands for more than 20 subjects
_NOTHING = 1e-15


class Completion(ABC):
    """All arrays are per unit of a row's weight. Influence is that on the first set."""

    def __init__(self, sample: CensoredSample) -> None:
        self.sample, self.follow_up = sample, sample.follow_up

    @property
    @abstractmethod
    def shares(self) -> Floats:
        """(2, sets, rows): as a control, and as a case."""

    @abstractmethod
    def influence(self, if_case: Floats, if_control: Floats) -> Floats:
        """How each row moves the weighted sum of these values over all cases and controls.

        It does so by its own outcome, and by what it teaches about those that were not seen.
        `if_case` is (rows,), or (pieces, rows) if the time of the event matters.
        """

    def as_binary(self) -> Sample:
        ranking, weights = self.sample.risks.twice, self.shares * self.sample.weight
        weight = ranking.arrange(np.stack(list(weights), axis=2).reshape(weights.shape[1], -1))
        return Sample(ranking, (ranking.order % 2).astype(float), weight)

    @cached_property
    def _seen(self) -> Floats:
        """(2, rows): whether each is seen to be a control, and a case."""
        status = self.follow_up.status
        return np.array([self._survived | (status == COMPETING), status == EVENT], float)

    @cached_property
    def _survived(self) -> Bools:
        return self.follow_up.survived

    def _seen_worth(self, if_case: Floats, if_control: Floats) -> Floats:
        """The value of each row's own fate; 0 where that was not seen."""
        if if_case.ndim == 2:
            piece = self.follow_up.pieces.clocks[0].at_exit[0]
            if_case = if_case[piece, np.arange(len(piece))]
        control, case = self._seen
        return np.asarray(case * if_case + control * if_control)


class GivenPrediction(Completion):
    """A censored row is shared out by what happens later to rows with predictions like its own.

    So censoring may depend on the predicted risk (Li, Greene and Hu 2018). Likewise a late entrant
    also stands for those like it who had an event before they could enter (Turnbull 1976).
    """

    @cached_property
    def shares(self) -> Floats:
        shares = np.repeat(self._seen[:, None], len(self.sample.weight), axis=1)
        risk = np.where(self._after_exit.risk < _NOTHING, 0.0, self._after_exit.risk)
        shares[:, :, self._lost] = 1 - risk, risk
        if len(self._late):
            before = self._before_entry
            rivals = np.maximum(1 - before.survival - before.risk, 0)
            shares[:, :, self._late] += np.array([rivals, before.risk]) / self._entering
        return shares

    def timing(self) -> Floats:
        """(pieces, rows): the first set's cases, by when they have the event."""
        pieces = self.follow_up.pieces
        timing = (np.arange(len(pieces))[:, None] == pieces.clocks[0].at_exit[0]) * self._seen[1]
        timing[:, self._lost] = self._after_exit.events[0]
        if len(self._late):
            timing[:, self._late] += self._before_entry.events[0] / self._entering[0]
        return timing

    def influence(self, if_case: Floats, if_control: Floats) -> Floats:
        worth, weight = Worth(if_case, if_control, if_control), self.sample.weight[0]
        influence = self._seen_worth(if_case, if_control)
        if len(self._lost) and if_case.ndim == 1:  # the usual kind, whose gradients are all alike
            control = if_control[self._lost]
            gain = if_case[self._lost] - control
            influence[self._lost] = control + gain * self._after_exit.risk[0]
            columns = self._lost_columns * gain
            influence += self.sample.hazards.influence(columns, self._risk_gradient)
        elif len(self._lost):
            expected, gradient = self._after_exit.expect(worth.take(self._lost))
            influence[self._lost] = expected
            gradient *= weight[self._lost]
            influence += self.sample.hazards.influence(self._lost_columns, gradient)
        if len(self._late):
            unseen = worth.take(self._late)._replace(survival=np.zeros(len(self._late)))
            expected, gradient = self._before_entry.expect(unseen)
            entering = self._entering[0]
            gradient += self._before_entry.hazards[:, 0] * expected * (entering > _RAREST_ENTRANT)
            influence[self._late] += expected / entering
            gradient *= weight[self._late] / entering
            influence += self.sample.hazards.influence(self._late_columns, gradient)
        return influence

    @cached_property
    def _lost(self) -> Ints:
        return np.flatnonzero(self.follow_up.lost)

    @cached_property
    def _late(self) -> Ints:
        follow_up = self.follow_up
        return np.flatnonzero((follow_up.first > 0) & (follow_up.entry < follow_up.horizon))

    @cached_property
    def _lost_columns(self) -> Floats:
        return self.sample.hazards.columns(self.sample.risks.cloglog.take(self._lost, axis=1))

    @cached_property
    def _late_columns(self) -> Floats:
        return self.sample.hazards.columns(self.sample.risks.cloglog.take(self._late, axis=1))

    @cached_property
    def _after_exit(self) -> Fates:
        places, clocks = self.follow_up.last[self._lost], self.follow_up.pieces.clocks
        ahead = np.array([clock.width[:, None] - clock.passed(places) for clock in clocks])
        return self.sample.hazards.fates(self._lost_columns, ahead)

    @cached_property
    def _risk_gradient(self) -> Floats:
        """Of each lost row's weight as a case."""
        weight = self.sample.weight[0, self._lost]
        return self._after_exit.expect(Worth(weight, 0 * weight, 0 * weight))[1]

    @cached_property
    def _before_entry(self) -> Fates:
        places, clocks = self.follow_up.first[self._late], self.follow_up.pieces.clocks
        passed = np.array([clock.passed(places) for clock in clocks])
        return self.sample.hazards.fates(self._late_columns, passed)

    @cached_property
    def _entering(self) -> Floats:
        return np.maximum(self._before_entry.survival, _RAREST_ENTRANT)


class KaplanMeierWeights(Completion):
    """A row whose fate is seen also stands for those censored before it, whatever their risk.

    Without delayed entry these are the usual inverse probability of censoring weights.
    """

    @cached_property
    def table(self) -> LifeTable:
        return self.follow_up.life_table(self.sample.weight)

    @cached_property
    def per_row(self) -> Floats:
        """(sets, rows). NaN in a set whose follow-up stops short of the horizon."""
        survivors, free = self.sample.weight @ self._survived, self.table.free[:, -1]
        last = np.where((survivors == 0) & (free > 1e-9), np.nan, free)
        last /= np.where(survivors > 0, survivors, 1)
        masses = np.column_stack([self.table.mass, last]) + 0 * last[:, None]
        return np.asarray(
            masses.take(self._place, axis=1) * self.sample.n[:, None] * self._seen.sum(axis=0)
        )

    @cached_property
    def shares(self) -> Floats:
        return self._seen[:, None] * self.per_row

    def influence(self, if_case: Floats, if_control: Floats) -> Floats:
        follow_up, table, weight = self.follow_up, self.table, self.sample.weight[0]
        own = self._seen_worth(if_case, if_control) * self.per_row[0]
        at = totals(self._place, (weight * own)[None], len(follow_up.times) + 1)[0]
        later, hazard = np.cumsum(at[:0:-1])[::-1], table.hazard[0]
        per_event = later * table.per_unit[0] / np.where(hazard < 1 - 1e-12, 1 - hazard, np.inf)
        while_at_risk = np.append(0, np.cumsum(per_event * hazard - at[:-1] * table.per_unit[0]))
        influence = own + while_at_risk[follow_up.last] - while_at_risk[follow_up.first]
        at_end = np.append(per_event, at[-1] / (weight @ self._survived or 1))
        influence -= at_end[self._place] * self._seen.sum(axis=0)
        return np.asarray(influence + at.sum() / self.sample.n[0])

    def pseudo_values(self) -> Floats:
        """The first set's, by the infinitesimal jackknife."""
        risk, ones = self.table.risk[0], np.ones(len(self.follow_up))
        return np.asarray(risk + self.influence((1 - risk) * ones, -risk * ones))

    @cached_property
    def _place(self) -> Ints:
        """Each row's among the times of events; for one without any, the place after them all."""
        follow_up = self.follow_up
        return np.where(follow_up.status > 0, follow_up.last - 1, len(follow_up.times))


class ScoreWeights(KaplanMeierWeights):
    """As in R's riskRegression, a row censored at the horizon itself is no control.

    Where follow-up ends there, which leaves R with none, it is one.
    """

    @cached_property
    def _survived(self) -> Bools:
        follow_up = self.follow_up
        later = follow_up.snapped(follow_up.y[1], follow_up.horizon) > follow_up.horizon
        return beyond if (beyond := follow_up.survived & later).any() else follow_up.survived


def complete(sample: CensoredSample, as_rms: bool = False) -> Completion:
    return ScoreWeights(sample) if as_rms else GivenPrediction(sample)
