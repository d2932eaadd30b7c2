"""Collect each row's predictions by the refits that did not see it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rmscal.measures.sample import Ranking, Sample
from rmscal.models.base import Model
from rmscal.numerics.arrays import Floats, Ints


@dataclass
class HeldOut:
    """A watcher for cross-validation."""

    rows: list[Ints] = field(default_factory=list)
    predictions: list[Floats] = field(default_factory=list)

    def __call__(self, predictions: Floats, tested: Floats) -> None:
        self.rows.append(np.nonzero(tested)[1])
        self.predictions.append(predictions[tested > 0])

    def sample(self, model: Model) -> Sample:
        """All of them beside their outcomes, weighted to stand for the rows once."""
        rows, ranking = (
            np.concatenate(self.rows),
            Ranking(np.concatenate(self.predictions)[None], model.scale),
        )
        weight = np.full((1, len(rows)), len(model.rows.y) / len(rows))
        return Sample(
            ranking, ranking.arrange(model.rows.y[rows]), weight, len(model.outcome.levels)
        )
