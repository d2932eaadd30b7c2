"""Each row's predictions by the refits that did not see it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rmscal.measures.sample import Ranking, Sample
from rmscal.numerics.arrays import Floats, Ints
from rmscal.resampling.engine import Measure, Replicates, Run
from rmscal.resampling.model import Model


@dataclass
class HeldOut:
    """A watcher for cross-validation. Its lists have an entry per usable fold."""

    rows: list[Ints] = field(default_factory=list)
    predictions: list[Floats] = field(default_factory=list)

    def __call__(self, predictions: Floats, tested: Floats) -> None:
        for predicted, counts in zip(predictions, tested, strict=True):
            self.rows.append(np.flatnonzero(counts))
            self.predictions.append(predicted[counts > 0])

    def first_predictions(self, n_rows: int) -> Floats:
        """Each row's, from the first repeat that has one; else NaN."""
        predicted = np.full(n_rows, np.nan)
        for rows, predictions in zip(self.rows[::-1], self.predictions[::-1], strict=True):
            predicted[rows] = predictions
        return predicted

    def sample(self, model: Model, folds: Sequence[int] | None = None) -> Sample:
        """Some folds' predictions beside their outcomes; or all, weighted to stand for the rows once."""
        chosen = range(len(self.rows)) if folds is None else folds
        rows = np.concatenate([self.rows[fold] for fold in chosen])
        ranking = Ranking(
            np.concatenate([self.predictions[fold] for fold in chosen])[None], model.scale
        )
        weight = np.full((1, len(rows)), min(len(model.rows.y) / len(rows), 1))
        return Sample(
            ranking, ranking.arrange(model.rows.y[rows]), weight, len(model.outcome.levels)
        )

    def pooled(self, run: Run, model: Model, measures: Sequence[Measure], folds: int) -> Run:
        """One replicate per repeat, tested on all its folds together.

        A slope or a curve fitted within one small fold is wild, and the mean of many is biased.
        """
        repeat = np.flatnonzero(run.usable) // folds
        samples = [
            self.sample(model, np.flatnonzero(repeat == each).tolist())
            for each in np.unique(repeat)
        ]
        replicates = []
        for measure, values in zip(measures, run.replicates, strict=True):
            training = pd.DataFrame(values.training[run.usable]).groupby(repeat).mean().to_numpy()
            with np.errstate(all="ignore"):
                test = np.concatenate([measure(sample, "test") for sample in samples])
            replicates.append(Replicates(values.apparent, training, test))
        return replace(run, replicates=replicates, usable=np.ones(len(samples), bool))
