"""What a model says about each variable: rms's `summary` and `Predict`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.vectors import label
from rmscal.display import effect_plots
from rmscal.display.numbers import significant
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, brief, number, suggestion
from rmscal.formula.evaluate import Columns
from rmscal.inference.scales import EffectScale
from rmscal.models.summaries.typical import MISSING, TypicalValues, spell
from rmscal.numerics.arrays import Floats
from rmscal.regression.families.family import PredictionOptions
from rmscal.regression.fitted import FittedModel, predict
from rmscal.regression.separation import UNBOUNDED

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Printable):
    """What `Fit.effects` returns: each variable's effect, with the others held fixed.

    Attributes:
        table: R's rows, with `Low`, `High`, `Diff.`, `Effect`, `S.E.` and the limits. For a factor,
            `Low` and `High` number its levels. In a logistic model an odds ratio follows each effect.
        response: The outcome's name.
        adjusted_to: Where the variables that interact were held.
        scale: Whether effects are ratios (`scale.is_ratio`), and of what.
        conf_int: The level of the limits.
    """

    table: pd.DataFrame
    response: str
    adjusted_to: Mapping[str, Any]
    scale: EffectScale
    conf_int: float

    @property
    def rows(self) -> pd.DataFrame:
        """`table` with one row for each effect: its ratio, where there are ratios."""
        if self.scale.is_ratio:
            return self.table[1::2].set_axis(self.table.index[::2])
        return self.table

    def printout(self) -> list[Part]:
        parts: list[Part] = [Heading(f"Effects          Response: {self.response}")]
        parts.append(Table.of(self.table, default=lambda value: significant(value, 5)))
        if self.adjusted_to:
            parts.append(Note(f"Adjusted to: {spell(self.adjusted_to)}"))
        if self.table["Effect"].isna().any():
            parts.append(Note(UNBOUNDED))
        return parts

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw a forest plot, of odds ratios for a logistic model.

        Args:
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.
        """
        label = f"{self.scale.quantity()} {self.response} ({self.conf_int:g} limits)"
        held = spell(self.adjusted_to)
        return effect_plots.forest(ax, self.rows, label, held, self.scale.is_ratio)


@dataclass(frozen=True, repr=False, eq=False)
class PartialEffect(Printable):
    """What `Fit.partial_effect` returns: predictions along one variable.

    Attributes:
        table: The varied variables as the index, with `predicted`, `lower` and `upper`.
        quantity: What is predicted, in words.
        adjusted_to: Where the other variables were held.
        conf_int: The level of the limits, if there are any.
        against: With `ref_zero`, the values that are compared with.
        is_ratio: Whether the predictions are ratios, which are drawn on a log scale.
    """

    table: pd.DataFrame
    quantity: str
    adjusted_to: Mapping[str, Any]
    conf_int: float | None
    against: Mapping[str, Any] | None = None
    is_ratio: bool = False

    def printout(self) -> list[Part]:
        step = max(len(self.table) // 20, 1) if len(self.table) > 50 else 1
        shown = self.table.iloc[::step].rename(
            index=lambda v: v if isinstance(v, str) else significant(v, 5)
        )
        notes = [f"Limits are {self.conf_int:g} confidence limits."] if self.conf_int else []
        if self.adjusted_to:
            notes.append(f"Adjusted to: {spell(self.adjusted_to)}.")
        if step > 1:
            notes.append(f"One row in {step} is shown; all are in .table.")
        return [Heading(self._title(", ")), Table.of(shown), Note(" ".join(notes))]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the predictions with their confidence limits.

        Args:
            ax: The axes to draw on; by default those of a new figure.

        Returns:
            The axes.
        """
        title, held = self._title("\n"), spell(self.adjusted_to)
        return effect_plots.partial_effect(ax, self.table, title, held, self.is_ratio)

    def _title(self, separator: str) -> str:
        if self.against is None:
            return self.quantity
        return f"{self.quantity}{separator}against {spell(self.against)}"


def effects(
    model: FittedModel, typical: TypicalValues, at: Mapping[str, Any], conf_int: float
) -> Effects:
    design = model.design
    if not design.columns:
        raise RmscalError("The model has no predictors, so no effects.")
    given = _given(typical, at)
    held = {name: _held(typical, name, given.get(name, [])) for name in design.variables}
    varied = dict.fromkeys(name for each in design.predictors for name in each.expression.names())
    varied = {name: None for name in varied if name not in design.only_in_strata}
    labels, shown, pairs = [], [], []
    for name in sorted(varied, key=lambda name: bool(typical.levels(name))):
        for text, low, high, numbers in _comparisons(
            typical, name, held[name], given.get(name, [])
        ):
            labels.append(text)
            shown.append(numbers)
            pairs += [held | {name: low}, held | {name: high}]
    if not pairs:
        raise RmscalError("No variable has two values to compare. Give them in at=.")
    effect, error = _differences(model, pd.DataFrame(pairs))
    limits, scale = model.estimate.limits(effect, error, conf_int), model.estimate.scale
    values = np.column_stack([shown, effect, error, *limits.values()])
    if scale.ratio:
        values = np.repeat(values, 2, axis=0)
        with np.errstate(over="ignore"):
            values[1::2, 3:] = np.exp(values[1::2, 3:]) * [1, np.nan, 1, 1]
        labels = [text for name in labels for text in (name, f" {scale.ratio.title()}")]
    columns = ["Low", "High", "Diff.", "Effect", "S.E."]
    columns += [f"Lower {conf_int:g}", f"Upper {conf_int:g}"]
    table = pd.DataFrame(values, pd.Index(labels, name="Factor"), columns)
    return Effects(table, model.outcome.name, _interacting(model, held), scale, conf_int)


def partial_effect(
    model: FittedModel,
    typical: TypicalValues,
    variable: str,
    values: Any,
    by: str | None,
    at: Mapping[str, Any],
    options: PredictionOptions,
    against_typical: bool,
) -> PartialEffect:
    if not isinstance(variable, str):
        raise RmscalError(
            f"variable must be one name, not {brief(variable)}. A second goes in by=."
        )
    given = _given(typical, at if values is None else {**at, variable: values})
    typical.check([variable] if by is None else [variable, by])
    if by == variable:
        raise RmscalError(f"by must be a variable other than {variable!r}.")
    grids = {variable: given.get(variable) or typical.display_values(variable)}
    if by is not None:
        grids[by] = (
            given.get(by)
            or typical.levels(by)
            or sorted({*typical.effect_range(by), typical.value(by)})
        )
    others = [name for name in model.design.variables if name not in grids]
    for name in others:
        if len(given.get(name, ())) > 1:
            raise RmscalError(f"at gives several values of {name!r}. To vary it, use by={name!r}.")
    held = {name: given[name][0] if name in given else typical.value(name) for name in others}
    grid = pd.DataFrame([row[::-1] for row in product(*[*grids.values()][::-1])], columns=[*grids])
    rows = pd.concat([grid, pd.DataFrame(held, grid.index)], axis=1)
    index, event = grid.set_index([*grids]).index, model.family.target(options).label
    if not against_typical:
        table = pd.DataFrame(predict(model, _read(model, rows), index, options))
        quantity = f"{model.family.quantities[options.type]} {event}"
        return PartialEffect(table, quantity, held, options.conf_int)
    scale = model.estimate.scale
    is_ratio = scale.is_ratio and options.type == "fitted"
    table = _against_typical(model, typical, rows, options).set_axis(index)
    table = table.apply(np.exp) if is_ratio else table
    quantity = f"{scale.quantity(logged=not is_ratio)} {event}"
    against = {name: typical.value(name) for name in (*grids, *given)}
    return PartialEffect(table, quantity, held, options.conf_int, against, is_ratio)


def _read(model: FittedModel, rows: pd.DataFrame) -> Columns:
    gaps = {name: rows[name].mask(rows[name] == MISSING) for name in model.design.open_variables}
    return model.design.read(Frame(rows.assign(**gaps)))


def _differences(model: FittedModel, pairs: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each second row's linear predictor less that of the row before, and its standard error."""
    x, _, complete = model.design.apply(_read(model, pairs), len(pairs))
    if not complete.all():
        raise RmscalError("at= cannot hold a missing value.")
    return model.estimate.contrast(model.contrast_weights(0, x[1::2] - x[::2]))


def _against_typical(
    model: FittedModel, typical: TypicalValues, rows: pd.DataFrame, options: PredictionOptions
) -> pd.DataFrame:
    if options.individual:
        raise RmscalError('conf_type="individual" does not apply to a difference.')
    usual = pd.DataFrame({name: typical.value(name) for name in rows}, rows.index)
    effect, error = _differences(model, pd.concat([usual, rows]).sort_index(kind="stable"))
    limits = model.estimate.limits(effect, error, options.conf_int) if options.conf_int else {}
    return pd.DataFrame({"predicted": effect, **limits})


def _given(typical: TypicalValues, at: Mapping[str, Any]) -> dict[str, list[Any]]:
    """`at` with a list of checked values for each variable."""
    if not isinstance(at, Mapping):
        raise RmscalError(f'at must be a dict such as {{"age": (50, 70)}}, not {brief(at)}.')
    typical.check(at)
    given: dict[str, list[Any]] = {}
    for name, value in at.items():
        items = list(value) if pd.api.types.is_list_like(value) else [value]
        if typical.design.variables[name].is_factor:
            given[name] = [label(item) for item in items]
        else:
            given[name] = [number(name, float(i) if isinstance(i, bool) else i) for i in items]
        levels = [] if name in typical.design.open_variables else typical.levels(name)
        for item in given[name] if levels else ():
            if item not in levels:
                raise RmscalError(f"{name} has no level {brief(item)}. {suggestion(item, levels)}")
    return given


def _held(typical: TypicalValues, name: str, given: list[Any]) -> Any:
    """The one value given, or the middle of three. Without data, the lower of two."""
    if len(given) % 2:
        return given[len(given) // 2]
    return given[0] if given and name not in typical.columns else typical.value(name)


def _comparisons(
    typical: TypicalValues, name: str, held: Any, given: list[Any]
) -> list[tuple[str, Any, Any, tuple[float, float, float]]]:
    """Each contrast's label, its two values, and R's Low, High and Diff. for it."""
    if len(given) > 3:
        raise RmscalError(f"at gives {len(given)} values of {name!r}; effects takes 1, 2 or 3.")
    if levels := typical.levels(name):
        levels += [item for item in dict.fromkeys(given) if item not in levels]
        reference, others = (given[0], given[-1:]) if len(given) > 1 else (held, levels)
        return [
            (
                f"{name} - {label(level)}:{label(reference)}",
                reference,
                level,
                (levels.index(reference) + 1, levels.index(level) + 1, np.nan),
            )
            for level in others
            if level != reference
        ]
    low, high = (given[0], given[-1]) if len(given) > 1 else typical.effect_range(name)
    return [(name, low, high, (low, high, high - low))]


def _interacting(model: FittedModel, held: Mapping[str, Any]) -> dict[str, Any]:
    """The values that matter: those of variables that share a term with another."""
    design, shared = model.design, set()
    for term in design.terms:
        names = {n for member in term.members for n in design.predictors[member].expression.names()}
        shared |= names if len(names) > 1 else set()
    return {name: value for name, value in held.items() if name in shared}
