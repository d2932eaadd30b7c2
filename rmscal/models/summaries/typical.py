"""Typical values and ranges of the predictors: what rms keeps in a `datadist`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rmscal.data.vectors import Vector, label
from rmscal.errors import RmscalError, suggestion
from rmscal.formula.design import Design
from rmscal.formula.open_text import FACTOR_CALLS

_GRID_POINTS = 200
OTHER, MISSING = "(other)", "(missing)"  # stand for the values that a formula does not name


@dataclass(frozen=True)
class TypicalValues:
    """A design, and its variables' values if they are at hand."""

    design: Design
    columns: Mapping[str, Vector]

    def check(self, names: Any) -> None:
        for name in names:
            if name not in self.design.variables:
                raise RmscalError(
                    f"The model has no variable {name!r}. {suggestion(name, self.design.variables)}"
                )

    def levels(self, name: str) -> list[Any]:
        """The values of a variable that the model treats as categories; else empty."""
        variable = self.design.variables[name]
        if name in self.design.open_variables:
            return self._open_levels(name)
        for predictor in self.design.predictors:
            plain = predictor.expression.kind == "name" or predictor.expression.is_call(
                *FACTOR_CALLS
            )
            if plain and predictor.levels and predictor.expression.names() == [name]:
                if variable.is_factor and set(predictor.levels) <= set(variable.levels):
                    return list(predictor.levels)
                if not variable.is_factor:
                    return self._numeric_levels(name, predictor.levels)
        if variable.is_factor and name in self.columns:
            return list(self.columns[name].as_factor().levels)
        return list(variable.levels)

    def value(self, name: str) -> Any:
        """The median, the most frequent level, or the middle one of numeric ordered levels."""
        variable, levels = self.design.variables[name], self.levels(name)
        if name in self.design.open_variables:
            return self._commonest_open_level(name)
        if variable.is_factor:
            if variable.kind == "ordered" and np.isfinite(variable.level_numbers()).all():
                return levels[(len(levels) - 1) // 2]
            counts = np.bincount(self._known(name).astype(int), minlength=len(variable.levels))
            return max(levels, key=lambda level: counts[variable.levels.index(level)])
        values = self._known(name)
        distinct = _distinct(values)
        middle = distinct[(len(distinct) - 1) // 2] if len(distinct) <= 3 else np.median(values)
        return float(min(levels, key=lambda level: abs(level - middle)) if levels else middle)

    def effect_range(self, name: str) -> tuple[float, float]:
        """The quartiles; the whole range where they say nothing."""
        return self._range(name, 0.25)

    def display_values(self, name: str) -> list[Any]:
        """Every level, or a grid that leaves out the 10 most extreme subjects at each end."""
        if levels := self.levels(name):
            return levels
        values = self._known(name)
        if len(distinct := _distinct(values)) <= 10:
            return list(distinct.tolist())
        return list(np.linspace(*self._range(name, 10 / max(len(values), 200)), _GRID_POINTS))

    def _open_levels(self, name: str) -> list[str]:
        named = self.design.variables[name].levels
        if self.design.open_variables[name] == {"is.na"}:
            return [OTHER, MISSING]
        if name in self.columns and set(self.columns[name].as_factor().levels) <= set(named):
            return list(named)
        return [*named, OTHER] if named else [OTHER, "(another)"]  # as in a == b

    def _commonest_open_level(self, name: str) -> str:
        codes, levels = self._known(name).astype(int), self._open_levels(name)
        column = self.columns[name]
        counts = Counter({MISSING: int(column.missing.sum())})
        for level, count in zip(column.levels, np.bincount(codes).tolist(), strict=False):
            counts[level if level in levels else OTHER] += count
        return max(levels, key=counts.__getitem__)

    def _range(self, name: str, tail: float) -> tuple[float, float]:
        values = self._known(name)
        low, high = np.quantile(values, [tail, 1 - tail])
        if low == high or len(_distinct(values)) <= 3:
            low, high = values.min(), values.max()
        return float(low), float(high)

    def _numeric_levels(self, name: str, labels: tuple[str, ...]) -> list[float]:
        as_numbers = Vector(np.empty(0), "factor", labels).level_numbers()
        if np.isfinite(as_numbers).all():
            return list(as_numbers.tolist())
        return list(np.unique(self._known(name)).tolist())  # a logical, or relabelled numbers

    def _known(self, name: str) -> np.ndarray:
        if name not in self.columns:
            raise RmscalError(
                f"This model holds no data, so give the values of {name!r} to use in at=."
            )
        values = self.columns[name].values
        return np.asarray(values[np.isfinite(values)])


def _distinct(values: np.ndarray) -> np.ndarray:
    """All of them if they are 10 or fewer; else more than 10."""
    first = np.unique(values[:100])
    return first if len(first) > 10 else np.unique(values)


def spell(held: Mapping[str, Any]) -> str:
    """Held values, as rms lists them."""
    return " ".join(
        f"{name}={f'{value:.7g}' if isinstance(value, float) else label(value)}"
        for name, value in held.items()
    )
