"""The one engine: plan -> refit a batch -> measure on training and test samples."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rmscal.errors import RmscalError
from rmscal.measures.measure import Measure
from rmscal.measures.sample import Scored
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.failures import Failures
from rmscal.resampling.model import Details, Model, Refits, Training
from rmscal.resampling.optimism import Replicates
from rmscal.resampling.plan import Plan, Splits, batch_sizes
from rmscal.resampling.progress import progress_bar
from rmscal.resampling.units import Units
from rmscal.resampling.workers import Workers

_MEASURED_CELLS = 1 << 17
_MOST_DRAWS_AT_ONCE = 1 << 23
_WORTH_A_THREAD = 1 << 16  # cells


@dataclass(frozen=True)
class Predictions:
    """A batch of refits' risks or means, (refits, rows), with their counts and training outcomes."""

    predicted: Floats
    trained: Floats
    tested: Floats
    y: Floats
    permuted: bool


Observer = Callable[[Predictions], None]
"""Is shown each batch, in order."""


@dataclass(frozen=True)
class Run:
    """What the engine returns.

    Attributes:
        replicates: One per measure.
        share: Each resample's weight in the mean of the test values, if they differ.
        details: Those of the usable refits; see `Refits`.
    """

    replicates: list[Replicates]
    usable: Bools
    failures: Failures
    share: Floats | None
    details: Details


@dataclass(frozen=True)
class _Batch:
    size: int
    refits: Refits
    share: Floats | None
    scores: list[tuple[Floats, Floats]]


@dataclass(frozen=True)
class Job:
    """All that a worker needs besides the draws."""

    model: Model
    plan: Plan
    units: Units
    measures: Sequence[Measure]
    observed: bool = False

    def __call__(self, task: tuple[Ints, Ints]) -> tuple[_Batch, Predictions | None]:
        (drawn, seeds), own = task, self.model.rows.y
        splits = self.plan.split(self.units, drawn)
        permuted = splits.permutation is not None
        y = own[..., splits.permutation] if permuted else own[..., None, :]
        with np.errstate(all="ignore"):  # an index that does not exist is NaN, and is counted
            refits = self.model.refit(
                Training(splits.train, y, seeds, permuted, splits.permutation)
            )
            usable = np.delete(np.arange(len(drawn)), list(refits.failures))
            _check_shape(refits, len(usable), self.model)
            scores = self._score(splits, y, refits, usable)
        shown = None
        if self.observed and len(usable):
            tested = np.broadcast_to(splits.test, splits.train.shape)[usable]
            predicted = self.model.predicted(refits)
            shown = Predictions(predicted, splits.train[usable], tested, _of(y, usable), permuted)
        small = Refits(
            np.empty(0), refits.failures, refits.separated, refits.warnings, refits.details
        )
        return _Batch(len(drawn), small, splits.share, scores), shown

    def _score(
        self, splits: Splits, y: Floats, refits: Refits, usable: Ints
    ) -> list[tuple[Floats, Floats]]:
        rows, parts = self.model.rows, []
        at_once = max(_MEASURED_CELLS // rows.size, 1)
        for start in range(0, len(usable), at_once):
            fits, places = slice(start, start + at_once), usable[start : start + at_once]
            train = self.model.sample(
                refits, fits, _of(y, places), rows.weigh(splits.train[places])
            )
            true = None if splits.permutation is None else rows.y
            test = train.tested_on(rows.weigh(_of(splits.test, places)), true)
            parts.append([(each(train, "training"), each(test, "test")) for each in self.measures])
        return [
            (np.concatenate([a for a, _ in part]), np.concatenate([b for _, b in part]))
            for part in zip(*parts, strict=True)
        ]


def apparent(model: Model) -> Refits:
    """The model of all the rows."""
    with np.errstate(all="ignore"):
        fitted = model.apparent()
    if fitted.failures:
        raise RmscalError(f"The model cannot be fitted to all the rows: {fitted.failures[0]}.")
    _check_shape(fitted, 1, model)
    return fitted


def original_sample(model: Model, fitted: Refits) -> Scored:
    return model.sample(fitted, slice(None), model.rows.y, model.rows.weight[None])


def run(
    job: Job,
    original: Scored,
    stream: RRandom,
    observers: Sequence[Observer] = (),
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Run:
    """Refit on every resample of the plan, and score each refit by every measure."""
    model, units, size = job.model, job.units, job.plan.size
    with np.errstate(all="ignore"):
        own = [measure(original, "apparent")[0] for measure in job.measures]
    _keep_work_arrays_mapped()
    workers = Workers.of(n_jobs, model.runs_users_code)
    most = min(model.batch_size, max(_MOST_DRAWS_AT_ONCE // units.n, 1))
    if size * model.rows.size >= _WORTH_A_THREAD:  # an equal number of batches each
        most = -(-size // (workers.count * -(-size // (most * workers.count))))
    sizes = batch_sizes(size, most)
    seeds = np.split(_learner_seeds(stream, size), np.cumsum(sizes)[:-1])
    job = replace(job, plan=job.plan.prepare(units, stream, most), observed=bool(observers))
    tasks, batches = zip(job.plan.draw(units, stream, sizes), seeds, strict=True), []
    with (
        progress_bar(size, progress) as advance,
        closing(workers.map(job, tasks, len(sizes))) as done,
    ):
        for batch, shown in done:
            if shown:
                for observe in observers:
                    observe(shown)
            batches.append(batch)
            advance(batch.size)
    return _gather(batches, own)


def _check_shape(refits: Refits, count: int, model: Model) -> None:
    """The kernels trust it, and the model may be a user's own."""
    if count and np.shape(refits.predictions) != (count, model.rows.size):
        raise RmscalError(
            f"refit must predict all {model.rows.size:,} rows for each of the {count:,} resamples "
            f"that did not fail, but its predictions have the shape {np.shape(refits.predictions)}."
        )


@cache
def _keep_work_arrays_mapped() -> None:
    """glibc stops handing back blocks smaller than the largest it has freed, up to 32 MB."""
    np.empty(30_000_000, np.uint8)


def _learner_seeds(stream: RRandom, count: int) -> Ints:
    """They follow from the stream's place, and leave it there."""
    entropy = np.random.SeedSequence([stream.seed % 2**32, stream.words_drawn])
    return (entropy.generate_state(count) >> 1).astype(np.int64)


def _of(values: Floats, places: Ints) -> Floats:
    return values if values.shape[-2] == 1 else values[..., places, :]


def _gather(batches: list[_Batch], apparent: list[Floats]) -> Run:
    usable = np.array([i not in b.refits.failures for b in batches for i in range(b.size)])
    reasons = Counter(reason for batch in batches for reason in batch.refits.failures.values())
    separated = sum(batch.refits.separated for batch in batches)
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
    details = [b.refits.details for b in batches if len(b.refits.failures) < b.size]
    gathered = {name: np.concatenate([each[name] for each in details]) for name in details[0]}
    return Run(replicates, usable, failures, np.concatenate(shares) if shares else None, gathered)
