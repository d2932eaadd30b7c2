"""What the engine needs of a model."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd

from rmscal.data.rows import Origin, Rows
from rmscal.errors import RmscalError
from rmscal.measures.measure import Indexes
from rmscal.measures.sample import Ranking, Scored
from rmscal.numerics.arrays import Floats, Ints
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.options import ResamplingOptions

Details = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Training:
    """A batch of training samples. Iterating gives each one's row numbers, outcomes and seed.

    Attributes:
        counts: (resamples, rows): how often each row was drawn.
        y: (1, rows), or (resamples, rows) where the outcome is permuted.
        seeds: One per resample, for a learner that draws random numbers.
        permuted: Whether the outcome is.
        permutation: If so, (resamples, rows): the row whose outcome each has.
    """

    counts: Floats
    y: Floats
    seeds: Ints
    permuted: bool = False
    permutation: Ints | None = None

    def __iter__(self) -> Iterator[tuple[Ints, Floats, int]]:
        for place, (counts, seed) in enumerate(zip(self.counts, self.seeds, strict=True)):
            rows = np.repeat(np.arange(len(counts)), counts.astype(int))
            yield rows, self.y[..., place if self.permuted else 0, rows], int(seed)


@dataclass(frozen=True)
class Refits:
    """A batch of refitted models. The arrays hold those that did not fail.

    Attributes:
        predictions: (models, rows): every row's risk or mean, whether or not it was drawn.
        failures: For each resample that failed, its place in the batch and the reason.
        separated: How many were kept though their fit has no maximum.
        warnings: What the fitting warned of, once for each refit that did.
        details: Anything small that is wanted of every refit, by name: an array with a row per
            model. "kept" tells which of the model's `terms` a selection kept.
    """

    predictions: Floats
    failures: dict[int, str] = field(default_factory=dict)
    separated: int = 0
    warnings: tuple[str, ...] = ()
    details: Details = field(default_factory=dict)


@runtime_checkable
class Model(Protocol):
    """A way to fit, with the rows that it was first fitted to. Every resampling verb takes one.

    Subclass it, set `outcome` and `rows`, and write `refit`. The rest has defaults.

    Attributes:
        outcome: What is predicted; see `code_outcome`.
        rows: The outcome of each row, and how many subjects it stands for.
        description: What is repeated in each resample, in words.
        may_memorise: Whether it might learn its rows by heart. If so, it is cross-validated by
            default, and judged by its out-of-fold predictions alone; if not, bootstrapped.
        runs_users_code: If not, it is refitted in threads, with BLAS held to one each.
        batch_size: How many training samples `refit` should get at once.
        terms: What a selection chooses among.

    Examples:
        >>> import numpy as np, rmscal as rc
        >>> class GroupRates(rc.Model):
        ...     may_memorise = False
        ...     def __init__(self, group, y):
        ...         self.outcome, values = rc.code_outcome(y)
        ...         self.rows, self.group = rc.Rows.of(values), np.asarray(group)
        ...     def refit(self, training):
        ...         rates = [
        ...             np.bincount(self.group[rows], y) / np.bincount(self.group[rows])
        ...             for rows, y, seed in training
        ...         ]
        ...         return rc.Refits(np.array(rates)[:, self.group])
        >>> data = rc.datasets.gbsg()
        >>> rc.validate(GroupRates(data["meno"], data["hormon"]), seed=1).B
        40
    """

    outcome: Outcome
    rows: Rows
    description: str = "the whole procedure"
    may_memorise: bool = True
    runs_users_code: bool = True
    batch_size: int = 1
    terms: tuple[str, ...] = ()

    @abstractmethod
    def refit(self, training: Training) -> Refits:
        """Fit each training sample afresh, and predict all the rows."""

    @property
    def origin(self) -> Origin:
        """Where the rows came from, for `group=`, `cluster=` and `subset=`."""
        return Origin(pd.RangeIndex(self.rows.size), np.ones(self.rows.size, bool))

    @property
    def n_subjects(self) -> int:
        """How many the rows stand for."""
        return self.rows.n_subjects

    def apparent(self) -> Refits:
        """The model of all the rows."""
        y = self.rows.y[..., None, :]
        return self.refit(Training(self.rows.count[None], y, np.zeros(1, np.int64)))

    def configured(self, options: ResamplingOptions) -> Model:
        """The model that a verb's options ask for."""
        if options["bw"] or options["kint"] is not None:
            name = "bw" if options["bw"] else "kint"
            raise RmscalError(
                f"{name}= does not apply to a procedure, which makes its own choices."
            )
        if options["u"] is None:
            self.outcome.require_target()
            return self
        model = copy.copy(self)  # which may be frozen
        object.__setattr__(model, "outcome", self.outcome.at(u=options["u"]))
        return model

    def one_row_per_subject(self) -> Model:
        """The same model without shared rows, so that outcomes can be permuted."""
        return self

    def without_selection(self) -> Model:
        """The same model with all its `terms`."""
        return self

    def predicted(self, refits: Refits) -> Floats:
        """Risks or means, for a model whose `refit` gives its predictions on another scale."""
        return refits.predictions

    def sample(self, refits: Refits, fits: slice, y: Floats, weight: Floats) -> Scored:
        """Some refits' predictions, beside the outcomes and weights that they were trained on."""
        ranking = Ranking(refits.predictions[fits], "risk" if self.outcome.is_risk else "mean")
        return self.outcome.sample(ranking, y, weight)

    def indexes(self, as_rms: bool) -> Indexes:
        """The rows of `validate`."""
        return self.outcome.indexes(False, as_rms, False)

    def notes(self) -> list[str]:
        """What a reader of any result should know about the model."""
        return []

    def departures(self, details: Details) -> list[str]:
        """Where the default training indexes differ from R's, given every fit's details."""
        return []
