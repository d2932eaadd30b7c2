"""An estimator's own cross-validations, made to keep a cluster or a row's copies in one fold."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from rmscal.errors import RmscalError
from rmscal.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Marked:
    """Training rows. Those with the same mark are a cluster, or else copies of one row."""

    y: np.ndarray
    marks: Ints
    clustered: bool

    def take(self, rows: Ints) -> Marked:
        return Marked(self.y[rows], self.marks[rows], self.clustered)


@dataclass(frozen=True, eq=False)
class KeptTogether:
    """A splitter that lets `cv` split the marks, and their rows follow.

    Attributes:
        expected: What it may be asked to split: all the training rows first, then the training
            parts of the cross-validations that it is nested in.
    """

    cv: Any
    expected: list[Marked]
    classifier: bool

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Ints, Ints]]:
        y = np.asarray(y).ravel()
        return self.split_marked(y, self._marks(X, y))

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        if X is None or y is None:
            return sum(1 for _ in self.split_marked(self.expected[0].y, self.expected[0].marks))
        return sum(1 for _ in self.split(X, y))

    def split_marked(self, y: np.ndarray, marks: Ints) -> Iterator[tuple[Ints, Ints]]:
        from sklearn.model_selection import check_cv

        if _needs_groups(self.cv):
            yield from self.cv.split(np.zeros(len(y)), y, marks)
            return
        unit = pd.factorize(marks)[0]
        outcome = self._outcome_of_units(y, unit)
        splitter = check_cv(self.cv, outcome, classifier=self.classifier)
        for train, test in splitter.split(np.zeros(len(outcome)), outcome):
            yield np.flatnonzero(np.isin(unit, train)), np.flatnonzero(np.isin(unit, test))

    def _outcome_of_units(self, y: np.ndarray, unit: Ints) -> np.ndarray:
        """What to stratify by: for an event, whether a unit has more than its share."""
        y = y["event"] if y.dtype.names else y  # scikit-survival's
        values: Floats = (y == np.unique(y)[-1]) * 1.0 if self.classifier else y
        means = np.bincount(unit, values) / np.bincount(unit)
        return (means > values.mean()).astype(int) if self.classifier else means

    def _marks(self, X: Any, y: np.ndarray) -> Ints:
        """A splitter is not told which rows it has, so they are known by their outcomes."""
        everyone = self.expected[0]
        if len(y) == len(everyone.y):
            return everyone.marks
        if not everyone.clustered:
            return _runs_of_equal_rows(X)
        matches = [
            part.marks for part in self.expected if np.array_equal(_ranks(part.y), _ranks(y))
        ]
        if len({pd.factorize(marks)[0].tobytes() for marks in matches}) != 1:
            raise RmscalError(
                "The clusters cannot be followed into this estimator's inner cross-validation, "
                "since an earlier step changes the rows. Fit it in a function of (X, y, groups)."
            )
        return matches[0]


def inner_splitters(
    estimator: Any, settings: Mapping[str, Any], rows: Marked, classifier: bool, seed: int
) -> dict[str, Any]:
    """A new value for each `cv` among an estimator's `settings` that needs one."""
    has_groups = rows.clustered or bool((rows.marks[1:] == rows.marks[:-1]).any())
    splitters: dict[str, Any] = {}
    for name in sorted((name for name in settings if name.rpartition("__")[2] == "cv"), key=len):
        owner, cv = settings.get(name.rpartition("__")[0], estimator), settings[name]
        if _needs_groups(cv) and not rows.clustered:
            raise RmscalError(f"{name} is a {type(cv).__name__}, which needs cluster=.")
        if getattr(cv, "random_state", 0) is None:
            splitters[name] = cv = copy.copy(cv)
            cv.random_state = seed
        if not has_groups or not _takes_splitter(owner, cv):
            continue
        if isinstance(cv, float):  # the share to hold out, as in TunedThresholdClassifierCV
            from sklearn.model_selection import StratifiedShuffleSplit

            cv = StratifiedShuffleSplit(1, test_size=cv, random_state=seed)
        expected = [rows]
        for outer_name, outer in splitters.items():
            encloses = name.startswith(outer_name.removesuffix("cv"))
            if rows.clustered and encloses and isinstance(outer, KeptTogether):
                expected += _training_parts(outer)
        splitters[name] = KeptTogether(cv, expected, classifier)
    return splitters


def _training_parts(splitter: KeptTogether) -> list[Marked]:
    return [
        part.take(train)
        for part in splitter.expected
        for train, _ in splitter.split_marked(part.y, part.marks)
    ]


def _ranks(y: np.ndarray) -> Ints:
    """The same however an estimator has encoded the labels."""
    return np.unique(y, return_inverse=True)[1]


def _runs_of_equal_rows(X: Any) -> Ints:
    """However the rows have been thinned, a row's copies are still neighbours."""
    dense = X @ np.random.default_rng(0).random(X.shape[1]) if hasattr(X, "tocsr") else X
    hashes = pd.util.hash_pandas_object(pd.DataFrame(np.asarray(dense)), index=False).to_numpy()
    return np.cumsum(np.append(True, hashes[1:] != hashes[:-1]))


def _needs_groups(cv: Any) -> bool:
    routing = getattr(cv, "get_metadata_routing", None)
    return routing is not None and bool(routing().consumes("split", ["groups"]))


def _takes_splitter(owner: Any, cv: Any) -> bool:
    """Not "prefit", nor ridge's exact leave-one-out, nor an option that must be a number."""
    kind = type(owner).__name__
    if isinstance(cv, str) or (cv is None and kind.startswith("Ridge")):
        return False
    return kind != "TargetEncoder" or _target_encoder_takes_splitter()


@cache
def _target_encoder_takes_splitter() -> bool:
    """Older versions of scikit-learn want a number of folds."""
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import TargetEncoder

    try:
        TargetEncoder(cv=KFold(2)).fit_transform(np.zeros((4, 1)), [0, 1, 0, 1])
    except ValueError:
        return False
    return True
