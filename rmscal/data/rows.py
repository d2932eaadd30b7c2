"""The rows that a model was fitted to, and where they came from."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.doubts import check_spelling
from rmscal.data.frames import Frame, aligned, named_column
from rmscal.data.vectors import to_vector
from rmscal.display.numbers import plural
from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Bools, Floats, Ints

SAMPLING_WEIGHTS = (
    "Sampling weights: their scale changes nothing, resampled rows carry them along, and standard "
    "errors are sandwich estimates."
)


@dataclass(frozen=True)
class Origin:
    """Where a model's records came from, so that `group=` and `cluster=` can be matched to them.

    Attributes:
        index: Of all the user's rows.
        used: Which of them were fitted.
        frame: For looking up a column by name. It is never pickled: it may hold anything.
        cluster: Each fitted record's cluster, numbered from 0, if the fit has clusters.
        cluster_column: The name of their column, if they were given by name.
    """

    index: pd.Index
    used: Bools
    frame: Frame | None = None
    cluster: Ints | None = None
    cluster_column: str | None = None

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return Origin, (self.index, self.used, None, self.cluster, self.cluster_column)

    @property
    def n_clusters(self) -> int | None:
        return None if self.cluster is None else int(self.cluster.max()) + 1

    @property
    def used_index(self) -> pd.Index:
        return self.index if self.used.all() else self.index[self.used]

    def per_record(self, argument: str, values: Any) -> pd.Series:
        """A column's name, or values for all rows or for those used, as one value per record."""
        if isinstance(values, str):
            if self.frame is None:
                raise RmscalError(
                    f"This model has no data frame to find {values!r} in. Pass the values "
                    f"themselves as {argument}=."
                )
            values = self.frame.series(values).set_axis(self.index)
        labelled = self.frame is not None or not isinstance(self.index, pd.RangeIndex)
        if hasattr(values, "__len__") and len(values) == self.used.sum():
            return aligned(argument, values, self.used_index, labelled=labelled)
        return aligned(argument, values, self.index, labelled=labelled)[self.used]

    def level_numbers(self, argument: str, values: Any) -> Ints:
        """Each record's `group` or `cluster`, numbered from 0."""
        vector = to_vector(self.per_record(argument, values), argument, dates_as_levels=True)
        check_spelling(vector, argument)
        if missing := int(vector.missing.sum()):
            raise RmscalError(
                f"{argument} is missing for {plural(missing, 'row')} that the fit used."
            )
        return pd.factorize(vector.values, sort=True)[0].astype(np.int64)

    def with_cluster(self, cluster: Any) -> Origin:
        """`cluster` is a column's name, or values."""
        numbers = self.level_numbers("cluster", cluster)
        if not numbers.any():
            raise RmscalError("cluster has one value in all the rows used. It needs at least 2.")
        return replace(self, cluster=numbers, cluster_column=named_column(cluster))


@dataclass(frozen=True)
class Rows:
    """The rows that resamples are counted over.

    A *record* is a fitted row of the user's data, and stands for `frequencies` *subjects*, who are
    what is drawn. Identical records share one *row*, which spares every refit the repeats.

    Attributes:
        y: Each row's outcome.
        count: Each row's subjects.
        sampling_weight: Each row's, scaled to a mean of 1 over subjects.
        of_record: Each record's row; None if they are the same.
    """

    y: Floats
    count: Floats
    sampling_weight: Floats | None = None
    of_record: Ints | None = None
    frequencies: Ints | None = None

    @classmethod
    def of(cls, y: Floats) -> Rows:
        """A row for each subject, given their outcomes."""
        return cls(y, np.ones(y.shape[-1]))

    @property
    def size(self) -> int:
        return len(self.count)

    @cached_property
    def n_subjects(self) -> int:
        return int(self.count.sum())

    @cached_property
    def weight(self) -> Floats:
        return self.weigh(self.count)

    def weigh(self, counts: Floats) -> Floats:
        return counts if self.sampling_weight is None else counts * self.sampling_weight

    def by_record(self, per_row: np.ndarray) -> np.ndarray:
        return per_row if self.of_record is None else per_row[..., self.of_record]

    def by_subject(self, per_record: np.ndarray) -> np.ndarray:
        return per_record if self.frequencies is None else np.repeat(per_record, self.frequencies)

    @cached_property
    def of_subject(self) -> Ints:
        rows = self.by_record(np.arange(self.size))
        return rows if len(rows) == self.n_subjects else self.by_subject(rows)

    def one_per_subject(self) -> Rows:
        weight = None if self.sampling_weight is None else self.sampling_weight[self.of_subject]
        return Rows(
            self.y[..., self.of_subject], np.ones(self.n_subjects), weight, None, self.frequencies
        )

    def weight_notes(self) -> list[str]:
        """Which reading of weights was used."""
        notes = []
        if self.frequencies is not None:
            notes.append(
                f"Frequency weights: {len(self.frequencies):,} rows stand for "
                f"{self.n_subjects:,} subjects."
            )
        if self.sampling_weight is not None:
            notes.append(SAMPLING_WEIGHTS)
        return notes
