"""One completed sample as a binary one, whose standard errors allow for the completing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from rmscal.measures.censored.completion import Completion
from rmscal.measures.sample import Ranking, Sample
from rmscal.measures.uncertainty import Interval, Survey, exact_limits
from rmscal.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class SplitSurvey(Survey):
    """Of cases and controls that are parts of subjects.

    Attributes:
        subjects: How the subjects were drawn.
        subject: Whose each part is.
        seen: Per subject, 1 if its fate at the horizon is known.
        carry: Takes the influence of the parts to that of the subjects.
    """

    subjects: Survey = field(kw_only=True)
    subject: Ints = field(kw_only=True)
    seen: Floats = field(kw_only=True)
    carry: Callable[[Floats], Floats] = field(kw_only=True)

    @cached_property
    def n_units(self) -> int:
        return self.subjects.n_units

    def error_of_mean(self, influence: Floats) -> float:
        scale = float(self.subjects.weight.sum() / self.weight.sum())
        return self.subjects.error_of_mean(self.carry(influence)) * scale

    def exact_proportion(self, values: Floats, level: float) -> Interval:
        if values.any() and not values.all():
            return super().exact_proportion(values, level)
        weight, cluster = self.subjects.weight * self.seen, self.subjects.cluster
        units = weight if cluster is None else np.bincount(cluster, weight)
        limits = exact_limits(values[0], units.sum() ** 2 / (units @ units), level)
        return Interval(values[0], *map(float, limits))


def split(completion: Completion, subjects: Survey) -> tuple[Sample, SplitSurvey]:
    """The first set's cases and controls of some weight."""
    whole, follow_up = completion.as_binary(), completion.follow_up
    kept = np.flatnonzero(whole.weight[0])
    ranking = Ranking(whole.predicted.take(kept, axis=1), "risk")
    kept = kept[ranking.order[0]]
    parts = whole.ranking.order[0][kept]
    sample = Sample(ranking, whole.outcome.take(kept, axis=1), whole.weight.take(kept, axis=1))

    def carry(influence: Floats) -> Floats:
        values = np.zeros(2 * len(follow_up))
        values[parts] = influence
        return completion.influence(values[1::2], values[::2])

    cluster = None if subjects.cluster is None else subjects.cluster[parts // 2]
    seen = (follow_up.survived | (follow_up.status > 0)).astype(float)
    own: Any = {"subjects": subjects, "subject": parts // 2, "seen": seen, "carry": carry}
    return sample, SplitSurvey(sample.weight[0], cluster, True, subjects.n_rarer, **own)
