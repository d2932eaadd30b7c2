"""The one engine: plan -> refit a batch -> measure on training and test samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rmscal.errors import RmscalError
from rmscal.measures.sample import Role, Sample
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.failures import Failures
from rmscal.resampling.model import Model, Refits, Training, apparent_sample, training_sample
from rmscal.resampling.plans import Plan, Splits, batch_sizes
from rmscal.resampling.progress import progress_bar
from rmscal.resampling.workers import Workers

Measure = Callable[[Sample, Role], Floats]
"""Scores a sample: one row of indexes per set."""

Watcher = Callable[[Floats, Floats], None]
"""Is shown, in order, each batch of refits' predictions and test counts, as (refits, rows)."""

_MEASURED_CELLS = 1 << 17
_MOST_DRAWS_AT_ONCE = 1 << 23
_WORTH_A_THREAD = 1 << 16  # cells


@dataclass(frozen=True)
class Replicates:
    """One measure's values. A failed resample has a row of NaN.

    Attributes:
        apparent: (indexes,), of the original model on all rows.
        training: (resamples, indexes).
        test: (resamples, indexes).
    """

    apparent: Floats
    training: Floats
    test: Floats


@dataclass(frozen=True)
class Run:
    """What the engine returns.

    Attributes:
        replicates: One per measure.
        share: Each resample's weight in the mean of the test values, if they differ.
        kept: After step-down, (usable resamples, terms).
        recall: For a procedure; see `Refits`.
    """

    replicates: list[Replicates]
    usable: Bools
    failures: Failures
    share: Floats | None
    kept: Bools | None
    recall: Floats | None


@dataclass(frozen=True)
class _Batch:
    size: int
    refits: Refits
    share: Floats | None
    scores: list[tuple[Floats, Floats]]
    shown: list[tuple[Floats, Floats]]


@dataclass(frozen=True)
class _Job:
    """All that a worker needs besides the draws."""

    model: Model
    plan: Plan
    measures: Sequence[Measure]
    watched: bool

    def __call__(self, task: tuple[Ints, Ints]) -> _Batch:
        drawn, seeds = task
        splits = self.plan.split(drawn)
        y = self.model.rows.y[None] if splits.outcome is None else splits.outcome
        with np.errstate(all="ignore"):  # an index that does not exist is NaN, and is counted
            refits = self.model.refit(Training(splits.train, y, seeds, splits.outcome is not None))
            scores = self._score(splits, y, refits)
        shown = []
        if self.watched and len(refits.predictions):
            tested = np.broadcast_to(splits.test, splits.train.shape)
            shown.append((refits.predictions, np.delete(tested, list(refits.failures), axis=0)))
        refits = replace(refits, predictions=np.empty(0))
        return _Batch(len(drawn), refits, splits.share, scores, shown)

    def _score(self, splits: Splits, y: Floats, refits: Refits) -> list[tuple[Floats, Floats]]:
        model, parts = self.model, []
        usable = np.delete(np.arange(len(splits.train)), list(refits.failures))
        at_once = max(_MEASURED_CELLS // len(model.rows.y), 1)
        for start in range(0, len(usable), at_once):
            fits, places = slice(start, start + at_once), usable[start : start + at_once]
            train = training_sample(model, refits, _of(y, places), splits.train[places], fits)
            arrange = train.ranking.arrange
            test = replace(
                train,
                outcome=train.outcome if splits.outcome is None else arrange(model.rows.y),
                weight=arrange(model.rows.weigh(_of(splits.test, places))),
                penalty=None,
            )
            parts.append(
                [(measure(train, "training"), measure(test, "test")) for measure in self.measures]
            )
        return [
            (
                np.concatenate([train for train, _ in part]),
                np.concatenate([test for _, test in part]),
            )
            for part in zip(*parts, strict=True)
        ]


def original_sample(model: Model) -> tuple[Sample, Refits]:
    """The model of all the rows, and its predictions beside their outcomes."""
    with np.errstate(all="ignore"):
        fitted = model.apparent()
    if fitted.failures:
        raise RmscalError(f"The model cannot be fitted to all the rows: {fitted.failures[0]}.")
    return apparent_sample(model, fitted), fitted


def run(
    model: Model,
    original: Sample,
    plan: Plan,
    measures: Sequence[Measure],
    stream: RRandom,
    n_jobs: int | None = None,
    progress: bool | None = None,
    watcher: Watcher | None = None,
) -> Run:
    """Refit on every resample of the plan, and score each refit by every measure."""
    with np.errstate(all="ignore"):
        apparent = [measure(original, "apparent")[0] for measure in measures]
    _keep_work_arrays_mapped()
    workers = Workers.of(n_jobs, users_code=model.runs_users_code)
    most = min(model.batch_size, max(_MOST_DRAWS_AT_ONCE // plan.units.n, 1))
    if plan.size * len(model.rows.y) >= _WORTH_A_THREAD:  # an equal number of batches each
        most = -(-plan.size // (workers.count * -(-plan.size // (most * workers.count))))
    sizes = batch_sizes(plan.size, most)
    seeds = np.split(_learner_seeds(stream, plan.size), np.cumsum(sizes)[:-1])
    plan = plan.prepare(stream, most)
    tasks = zip(plan.draw(stream, sizes), seeds, strict=True)
    job, batches = _Job(model, plan, measures, watcher is not None), []
    with (
        progress_bar(plan.size, progress) as advance,
        closing(workers.map(job, tasks, len(sizes))) as done,
    ):
        for batch in done:
            if watcher and batch.shown:
                watcher(*batch.shown.pop())
            batches.append(batch)
            advance(batch.size)
    return _gather(batches, apparent)


@cache
def _keep_work_arrays_mapped() -> None:
    """glibc stops handing back blocks smaller than the largest it has freed, up to 32 MB."""
    np.empty(30_000_000, np.uint8)


def _learner_seeds(stream: RRandom, count: int) -> Ints:
    """They follow from the stream's place, and leave it there."""
    entropy = np.random.SeedSequence([stream.seed % 2**32, stream.words_drawn])
    return (entropy.generate_state(count) >> 1).astype(np.int64)


def _of(values: Floats, places: Ints) -> Floats:
    return values if len(values) == 1 else values[places]


def _gather(batches: list[_Batch], apparent: list[Floats]) -> Run:
    usable = np.array([i not in b.refits.failures for b in batches for i in range(b.size)])
    reasons = Counter(reason for batch in batches for reason in batch.refits.failures.values())
    separated = sum(int(batch.refits.separated.sum()) for batch in batches)
    warned = Counter(message for batch in batches for message in batch.refits.warnings)
    failures = Failures(
        len(usable), dict(reasons.most_common()), separated, dict(warned.most_common())
    )
    if not usable.any():
        raise RmscalError(f"No resample is left. {failures}")
    scored = [batch for batch in batches if batch.scores]
    replicates = []
    for place, values in enumerate(apparent):
        filled = np.full((2, len(usable), len(values)), np.nan)
        filled[:, usable] = np.concatenate([batch.scores[place] for batch in scored], axis=1)
        replicates.append(Replicates(values, filled[0], filled[1]))
    shares = [batch.share for batch in batches if batch.share is not None]
    kept = [batch.refits.kept for batch in scored if batch.refits.kept is not None]
    recall = [batch.refits.recall for batch in batches if batch.refits.recall is not None]
    return Run(
        replicates,
        usable,
        failures,
        np.concatenate(shares) if shares else None,
        np.concatenate(kept) if kept else None,
        np.concatenate(recall) if recall else None,
    )
