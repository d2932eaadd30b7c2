"""What the resampling engine needs of a model."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

from rmscal.data.rows import Origin, Rows
from rmscal.measures.sample import Ranking, Sample, Scale
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.outcomes.outcome import Outcome


@dataclass(frozen=True)
class Training:
    """A batch of training samples.

    Attributes:
        counts: (resamples, rows).
        y: (1, rows), or one outcome per resample where it is permuted.
        seeds: One per resample, for a learner that draws random numbers.
    """

    counts: Floats
    y: Floats
    seeds: Ints
    permuted: bool = False


@dataclass(frozen=True)
class Refits:
    """A batch of refitted models. The arrays hold those that did not fail.

    Attributes:
        predictions: (models, rows), for every row.
        failures: For each one that failed, its place in the batch and the reason.
        kept: (models, terms), after step-down.
        penalty: b' P b.
        thresholds: For an ordinal model, each intercept less the event's.
        recall: (models, 3), for a procedure: its squared error on the rows it saw and on the
            others, and how many of its risks are exactly 0 or 1.
        warnings: What a procedure warned of, once for each refit that did.
    """

    predictions: Floats
    separated: Bools
    failures: dict[int, str] = field(default_factory=dict)
    kept: Bools | None = None
    penalty: Floats | None = None
    thresholds: Floats | None = None
    recall: Floats | None = None
    warnings: tuple[str, ...] = ()


class Model(Protocol):
    """A way to fit, with the rows it was first fitted to."""

    @property
    def rows(self) -> Rows: ...
    @property
    def origin(self) -> Origin: ...
    @property
    def outcome(self) -> Outcome: ...
    @property
    def scale(self) -> Scale: ...
    @property
    def event_level(self) -> int: ...
    @property
    def resolution(self) -> float: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def runs_users_code(self) -> bool: ...

    def apparent(self) -> Refits:
        """The model of all the rows."""

    def refit(self, training: Training) -> Refits:
        """Fit each training sample afresh, and predict all the rows."""

    def one_row_per_subject(self) -> Model:
        """The same model without shared rows, so that outcomes can be permuted."""


def training_sample(
    model: Model, refits: Refits, y: Floats, counts: Floats, fits: slice = slice(None)
) -> Sample:
    """Some refits' predictions, beside outcomes and counts that are in the rows' own order."""
    thresholds, penalty = (v if v is None else v[fits] for v in (refits.thresholds, refits.penalty))
    ranking = Ranking(refits.predictions[fits], model.scale, model.resolution, thresholds)
    outcome, weight = ranking.arrange(y), ranking.arrange(model.rows.weigh(counts))
    return Sample(ranking, outcome, weight, len(model.outcome.levels), model.event_level, penalty)


def apparent_sample(model: Model, fitted: Refits) -> Sample:
    return training_sample(model, fitted, model.rows.y, model.rows.count)
