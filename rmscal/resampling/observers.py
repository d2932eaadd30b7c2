"""Observers: what is learnt from the refits' predictions besides the measures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rmscal.measures.measure import Measure
from rmscal.measures.sample import Scored
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.resampling.engine import Predictions, Run
from rmscal.resampling.model import Model, Refits
from rmscal.resampling.optimism import Replicates

_MEMORISING = 0.65  # error in the rows seen, over that in the others


@dataclass
class HeldOut:
    """Each row's predictions by the refits that did not see it. The lists have an entry per fold.

    Attributes:
        scored: The rows to keep, if not all.
        varies: Whether any refit tells one row from another.
    """

    model: Model
    scored: Bools | None = None
    rows: list[Ints] = field(default_factory=list)
    predictions: list[Floats] = field(default_factory=list)
    varies: bool = False

    def __call__(self, batch: Predictions) -> None:
        self.varies |= bool((batch.predicted != batch.predicted[:, :1]).any())
        for predicted, counts in zip(batch.predicted, batch.tested, strict=True):
            self.rows.append(
                np.flatnonzero(counts if self.scored is None else counts * self.scored)
            )
            self.predictions.append(predicted[self.rows[-1]])

    def first_predictions(self) -> Floats:
        """Each row's, from the first repeat that has one; else NaN."""
        predicted = np.full(self.model.rows.size, np.nan)
        for rows, predictions in zip(self.rows[::-1], self.predictions[::-1], strict=True):
            predicted[rows] = predictions
        return predicted

    def sample(self, folds: Sequence[int] | None = None) -> Scored:
        """Some folds' predictions beside their outcomes; or all, weighted to stand for the rows once."""
        chosen = range(len(self.rows)) if folds is None else folds
        rows = np.concatenate([self.rows[fold] for fold in chosen])
        predicted = np.concatenate([self.predictions[fold] for fold in chosen])
        if not self.varies:  # the mean of the other folds would rank the rows, backwards
            predicted = np.full(len(rows), predicted.mean())
        pooled = Refits(predicted[None])
        n = self.model.rows.size if self.scored is None else self.scored.sum()
        weight = np.full((1, len(rows)), min(n / len(rows), 1))
        return Model.sample(self.model, pooled, slice(None), self.model.rows.y[..., rows], weight)

    def pooled(self, run: Run, measures: Sequence[Measure], folds: int) -> Run:
        """One replicate per repeat, tested on all its folds together.

        A slope or a curve fitted within one small fold is wild, and the mean of many is biased.
        """
        repeat = np.flatnonzero(run.usable) // folds
        samples = [self.sample(np.flatnonzero(repeat == r).tolist()) for r in np.unique(repeat)]
        replicates = []
        for measure, values in zip(measures, run.replicates, strict=True):
            training = pd.DataFrame(values.training[run.usable]).groupby(repeat).mean().to_numpy()
            with np.errstate(all="ignore"):
                test = np.concatenate([measure(sample, "test") for sample in samples])
            replicates.append(Replicates(values.apparent, training, test))
        return replace(run, replicates=replicates, usable=np.ones(len(samples), bool))


@dataclass
class Memorising:
    """Per refit: its squared error in the rows seen and in the others, and its risks of 0 or 1."""

    model: Model
    refits: list[tuple[float, float, int]] = field(default_factory=list)

    def __call__(self, batch: Predictions) -> None:
        outcome = self.model.outcome
        taught = np.broadcast_to(outcome.observed(batch.y), batch.predicted.shape)
        for predicted, counts, y in zip(batch.predicted, batch.trained, taught, strict=True):
            errors = pd.Series((y - predicted) ** 2)
            unseen = errors[counts == 0].mean()
            if batch.permuted:  # every row was seen, but a new one's outcome would be any row's
                unseen = np.nanvar(y) + np.mean((predicted - np.nanmean(y)) ** 2)
            certain = np.isin(predicted, outcome.bounds).sum()
            self.refits.append((errors[counts > 0].mean(), unseen, int(certain)))

    def evidence(self) -> str | None:
        """If the learner has its rows by heart."""
        seen, unseen, _ = pd.DataFrame(self.refits).mean()
        variance = np.nanvar(self.model.outcome.observed(self.model.rows.y))
        if seen < _MEMORISING * unseen and unseen - seen > 0.1 * variance:
            return f"its squared error is {seen:.3g} in those it saw and {unseen:.3g} in others"
        return None

    def notes(self) -> list[str]:
        if not (certain := np.mean(self.refits, axis=0)[2]):
            return []
        count = f"{certain:,.1f}" if certain >= 1 else f"{certain:.1g}"
        return [
            f"A refit gives {count} rows a risk of exactly 0 or 1, on average. On the logit "
            "scale they count as 0.001 and 0.999, or as just beyond the other risks if those go further."
        ]
