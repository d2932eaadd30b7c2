"""Predictions beside outcomes: the one input that every measure takes."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

from rmscal.numerics.arrays import Bools, Floats, expit, logit, row_dot
from rmscal.numerics.columns import OwnColumn
from rmscal.numerics.likelihood import Binary, Likelihood
from rmscal.numerics.ordinal import Ordinal
from rmscal.numerics.ranks import arrange, sort_rows

Scale = Literal["logit", "risk", "mean"]
Role = Literal["apparent", "training", "test"]
"""Whose rows a sample holds: the original fit's, a refit's own, or those it is tested on."""

_CERTAIN_LOGIT = math.log(999)


class Ranking:
    """A batch of predictions, (sets, rows), each set sorted once for all its samples.

    Args:
        scale: "logit" and "risk" predict an event, "mean" a continuous outcome.
        resolution: Predictions closer than this are tied.
        thresholds: For an ordinal model, what to add to the logit to get that of each level.
    """

    def __init__(
        self,
        predictions: Floats,
        scale: Scale,
        resolution: float = 0.0,
        thresholds: Floats | None = None,
    ) -> None:
        self.unsorted, self.scale, self.thresholds = predictions, scale, thresholds
        self.score, self.order = sort_rows(predictions, resolution)

    @cached_property
    def predicted(self) -> Floats:
        """On the outcome's scale."""
        return on_outcome_scale(self.score, self.scale)

    @cached_property
    def logit(self) -> Floats:
        """Finite even for a risk of 0 or 1: see `certain_logits`."""
        if self.scale != "risk":
            return self.score
        logits = logit(self.score)
        if np.isfinite(logits[:, [0, -1]]).all():
            return logits
        return np.clip(logits, *certain_logits(logits))

    def arrange(self, values: Floats) -> Floats:
        """Values in the rows' own order, (1 or sets, rows), put in the predictions' order."""
        return arrange(np.atleast_2d(values), self.order)


def certain_logits(logits: Floats) -> tuple[Floats, Floats]:
    """Per set, the logits that stand for risks of 0 and 1: those of 0.001 and 0.999.

    Where other risks go as far, it is the next whole logit beyond them, which keeps the order.
    """
    ends = []
    for side in (-logits, logits):
        farthest = side.max(axis=1, keepdims=True, where=np.isfinite(side), initial=0)
        ends.append(np.where(farthest < _CERTAIN_LOGIT, _CERTAIN_LOGIT, np.floor(farthest) + 1))
    return -ends[0], ends[1]


def on_outcome_scale(predictions: Floats, scale: Scale) -> Floats:
    return expit(predictions) if scale == "logit" else predictions


class Scored(Protocol):
    """What the engine and the verbs need of a sample of any kind of outcome."""

    def tested_on(self, weight: Floats, y: Floats | None = None) -> Scored:
        """The same predictions beside other weights, and outcomes, in the rows' own order."""

    def only(self, rows: Bools) -> Scored:
        """With no weight on the other rows."""

    def ordered(self) -> Sample:
        """In rising order of prediction, each beside what it predicts or the best guess at that."""

    def arrange(self, values: Floats) -> Floats:
        """Values in the rows' own order, put in that of `ordered`."""


@dataclass(frozen=True)
class Sample:
    """Outcomes and weights in the order of `ranking`. A weight of k counts as k rows.

    Attributes:
        outcome: A continuous value, or a level from 0 to `n_levels - 1`.
        event_level: The lowest level that counts as the predicted event.
        penalty: In a training sample, each fit's b' P b.
    """

    ranking: Ranking
    outcome: Floats
    weight: Floats
    n_levels: int = 2
    event_level: int = 1
    penalty: Floats | None = None

    @property
    def predicted(self) -> Floats:
        return self.ranking.predicted

    @cached_property
    def observed(self) -> Floats:
        """What `predicted` predicts."""
        if self.n_levels <= 2:
            return self.outcome
        return (self.outcome >= self.event_level).astype(float)

    @cached_property
    def n(self) -> Floats:
        return self.weight.sum(axis=1)

    @cached_property
    def likelihood(self) -> Likelihood:
        """Of the outcome, given intercepts and a slope on the predicted logit."""
        return line_likelihood(self.ranking.logit, self.outcome, self.weight, self.n_levels)

    @cached_property
    def level_weights(self) -> Floats:
        return self.likelihood.level_weights()

    def tested_on(self, weight: Floats, y: Floats | None = None) -> Sample:
        outcome = self.outcome if y is None else self.ranking.arrange(y)
        return replace(self, outcome=outcome, weight=self.ranking.arrange(weight), penalty=None)

    def only(self, rows: Bools) -> Sample:
        return replace(
            self, weight=self.weight * self.ranking.arrange(rows.astype(float)), penalty=None
        )

    def ordered(self) -> Sample:
        return self

    def arrange(self, values: Floats) -> Floats:
        return self.ranking.arrange(values)

    def as_given(self) -> Floats:
        """The parameters of `likelihood` that leave the predictions as they are."""
        thresholds = self.ranking.thresholds
        thresholds = np.zeros((len(self.weight), 1)) if thresholds is None else thresholds
        return np.column_stack([thresholds, np.ones(len(thresholds))])

    def mean(self, values: Floats) -> Floats:
        return row_dot(self.weight, values) / self.n

    def is_constant(self) -> Bools:
        """Whether all rows of some weight have the same prediction."""
        present, sets = self.weight > 0, np.arange(len(self.weight))
        first, last = present.argmax(axis=1), -1 - present[:, ::-1].argmax(axis=1)
        return np.asarray(self.ranking.score[sets, first] == self.ranking.score[sets, last])


def line_likelihood(logits: Floats, outcome: Floats, weight: Floats, n_levels: int) -> Likelihood:
    family = Binary if n_levels == 2 else Ordinal
    return family(OwnColumn(logits, n_levels == 2), outcome, weight, n_levels, n_levels - 1)
