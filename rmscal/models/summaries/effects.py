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
from rmscal.models.fits.estimates import Estimates
from rmscal.models.fits.predictions import Wanted, predict_frame
from rmscal.models.summaries.settings import MISSING, Settings, spell
from rmscal.numerics.arrays import Floats
from rmscal.regression.separation import UNBOUNDED

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ODDS_RATIO = " Odds Ratio"
_RATIO_FOR = "Odds ratio for"


@dataclass(frozen=True, repr=False, eq=False)
class Effects(Printable):
    """Each variable's effect, with the others held fixed.

    Attributes:
        table: R's rows and columns. In a logistic model an odds ratio follows each effect.
        adjusted_to: Where the variables that interact were held.
    """

    table: pd.DataFrame
    response: str
    adjusted_to: Mapping[str, Any]

    def printout(self) -> list[Part]:
        parts: list[Part] = [Heading(f"Effects          Response: {self.response}")]
        parts.append(Table.of(self.table, default=lambda value: significant(value, 5)))
        if self.adjusted_to:
            parts.append(Note(f"Adjusted to: {spell(self.adjusted_to)}"))
        if self.table["Effect"].isna().any():
            parts.append(Note(UNBOUNDED))
        return parts

    def plot(self, ax: Axes | None = None) -> Axes:
        """A forest plot, of odds ratios for a logistic model."""
        ratios = ODDS_RATIO in self.table.index
        shown = self.table[1::2].set_axis(self.table.index[::2]) if ratios else self.table
        return effect_plots.forest(ax, shown, self.response, spell(self.adjusted_to), ratios)


@dataclass(frozen=True, repr=False, eq=False)
class PartialEffect(Printable):
    """Predictions along one variable.

    Attributes:
        table: The varied variables as the index, with `predicted`, `lower` and `upper`.
        adjusted_to: Where the other variables were held.
    """

    table: pd.DataFrame
    quantity: str
    adjusted_to: Mapping[str, Any]
    conf_int: float | None

    def printout(self) -> list[Part]:
        step = max(len(self.table) // 20, 1) if len(self.table) > 50 else 1
        shown = self.table.iloc[::step].rename(
            index=lambda v: v if isinstance(v, str) else significant(v, 5)
        )
        notes = [f"Limits are {self.conf_int:g} confidence limits."] if self.conf_int else []
        notes += [f"Adjusted to: {spell(self.adjusted_to)}."] * bool(self.adjusted_to)
        notes += [f"One row in {step} is shown; all are in .table."] * (step > 1)
        return [Heading(self.quantity), Table.of(shown), Note(" ".join(notes))]

    def plot(self, ax: Axes | None = None) -> Axes:
        """The predictions with their confidence limits."""
        held, ratios = spell(self.adjusted_to), self.quantity.startswith(_RATIO_FOR)
        return effect_plots.partial_effect(ax, self.table, self.quantity, held, ratios)


def effects(
    estimates: Estimates, settings: Settings, at: Mapping[str, Any], conf_int: float
) -> Effects:
    design = estimates.design
    if not design.columns:
        raise RmscalError("The model has no predictors, so no effects.")
    given = _given(settings, at)
    held = {name: _held(settings, name, given.get(name, [])) for name in design.variables}
    varied = dict.fromkeys(name for each in design.predictors for name in each.expression.names())
    labels, shown, pairs = [], [], []
    for name in sorted(varied, key=lambda name: bool(settings.levels(name))):
        for text, low, high, numbers in _comparisons(
            settings, name, held[name], given.get(name, [])
        ):
            labels.append(text)
            shown.append(numbers)
            pairs += [held | {name: low}, held | {name: high}]
    if not pairs:
        raise RmscalError("No variable has two values to compare. Give them in at=.")
    effect, error = _differences(estimates, pd.DataFrame(pairs))
    reach = estimates.critical_value(conf_int) * error
    values = np.column_stack([shown, effect, error, effect - reach, effect + reach])
    if estimates.outcome.levels:
        values = np.repeat(values, 2, axis=0)
        with np.errstate(over="ignore"):
            values[1::2, 3:] = np.exp(values[1::2, 3:]) * [1, np.nan, 1, 1]
        labels = [text for name in labels for text in (name, ODDS_RATIO)]
    columns = [
        "Low",
        "High",
        "Diff.",
        "Effect",
        "S.E.",
        f"Lower {conf_int:g}",
        f"Upper {conf_int:g}",
    ]
    table = pd.DataFrame(values, pd.Index(labels, name="Factor"), columns)
    return Effects(table, estimates.outcome.name, _interacting(estimates, held))


def partial_effect(
    estimates: Estimates,
    settings: Settings,
    variable: str,
    values: Any,
    by: str | None,
    at: Mapping[str, Any],
    wanted: Wanted,
    against_typical: bool,
) -> PartialEffect:
    if not isinstance(variable, str):
        raise RmscalError(
            f"variable must be one name, not {brief(variable)}. A second goes in by=."
        )
    given = _given(settings, at if values is None else {**at, variable: values})
    settings.check([variable] if by is None else [variable, by])
    if by == variable:
        raise RmscalError(f"by must be a variable other than {variable!r}.")
    grids = {variable: given.get(variable) or settings.display_values(variable)}
    if by is not None:
        grids[by] = (
            given.get(by)
            or settings.levels(by)
            or sorted({*settings.effect_range(by), settings.typical(by)})
        )
    others = [name for name in estimates.design.variables if name not in grids]
    for name in others:
        if len(given.get(name, ())) > 1:
            raise RmscalError(f"at gives several values of {name!r}. To vary it, use by={name!r}.")
    held = {name: given[name][0] if name in given else settings.typical(name) for name in others}
    grid = pd.DataFrame([row[::-1] for row in product(*[*grids.values()][::-1])], columns=[*grids])
    rows = pd.concat([grid, pd.DataFrame(held, grid.index)], axis=1)
    names = ("Probability of", "Log odds of", "Predicted")
    if against_typical:
        names = (_RATIO_FOR, "Log odds ratio for", "Difference in")
        table = _against_typical(estimates, settings, rows, wanted)
    else:
        table = pd.DataFrame(predict_frame(estimates, _as_data(estimates, rows), wanted))
    table.index = grid.set_index([*grids]).index
    quantity = names[wanted.type == "lp" if estimates.outcome.levels else 2]
    event = estimates.outcome.at(wanted.kint or 1).label
    if against_typical:
        compared = {name: settings.typical(name) for name in (*grids, *given)}
        event += f", against {spell(compared)}"
    return PartialEffect(table, f"{quantity} {event}", held, wanted.conf_int)


def _as_data(estimates: Estimates, rows: pd.DataFrame) -> pd.DataFrame:
    names = estimates.design.open_variables
    return rows.assign(**{name: rows[name].mask(rows[name] == MISSING) for name in names})


def _differences(estimates: Estimates, pairs: pd.DataFrame) -> tuple[Floats, Floats]:
    """Each second row's linear predictor less that of the row before, and its standard error."""
    design = estimates.design
    x, _, complete = design.apply(design.read(Frame(_as_data(estimates, pairs))), len(pairs))
    if not complete.all():
        raise RmscalError("at= cannot hold a missing value.")
    change = x[1::2] - x[::2]
    slopes = estimates.coefficients[estimates.n_intercepts :]
    error = estimates.contrast(np.zeros(1), change)
    return np.where(np.isnan(error), np.nan, change @ slopes), error


def _against_typical(
    estimates: Estimates, settings: Settings, rows: pd.DataFrame, wanted: Wanted
) -> pd.DataFrame:
    if wanted.individual:
        raise RmscalError('conf_type="individual" does not apply to a difference.')
    typical = pd.DataFrame({name: settings.typical(name) for name in rows}, rows.index)
    effect, error = _differences(estimates, pd.concat([typical, rows]).sort_index(kind="stable"))
    table = pd.DataFrame({"predicted": effect})
    if wanted.conf_int:
        reach = estimates.critical_value(wanted.conf_int) * error
        table = table.assign(lower=effect - reach, upper=effect + reach)
    return table.apply(np.exp) if wanted.type == "fitted" else table


def _given(settings: Settings, at: Mapping[str, Any]) -> dict[str, list[Any]]:
    """`at` with a list of checked values for each variable."""
    if not isinstance(at, Mapping):
        raise RmscalError(f'at must be a dict such as {{"age": (50, 70)}}, not {brief(at)}.')
    settings.check(at)
    given: dict[str, list[Any]] = {}
    for name, value in at.items():
        items = list(value) if pd.api.types.is_list_like(value) else [value]
        if settings.design.variables[name].is_factor:
            given[name] = [label(item) for item in items]
        else:
            given[name] = [number(name, float(i) if isinstance(i, bool) else i) for i in items]
        levels = [] if name in settings.design.open_variables else settings.levels(name)
        for item in given[name] if levels else ():
            if item not in levels:
                raise RmscalError(f"{name} has no level {brief(item)}. {suggestion(item, levels)}")
    return given


def _held(settings: Settings, name: str, given: list[Any]) -> Any:
    """The one value given, or the middle of three. Without data, the lower of two."""
    if len(given) % 2:
        return given[len(given) // 2]
    return given[0] if given and name not in settings.columns else settings.typical(name)


def _comparisons(
    settings: Settings, name: str, held: Any, given: list[Any]
) -> list[tuple[str, Any, Any, tuple[float, float, float]]]:
    """Each contrast's label, its two values, and R's Low, High and Diff. for it."""
    if len(given) > 3:
        raise RmscalError(f"at gives {len(given)} values of {name!r}; effects takes 1, 2 or 3.")
    if levels := settings.levels(name):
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
    low, high = (given[0], given[-1]) if len(given) > 1 else settings.effect_range(name)
    return [(name, low, high, (low, high, high - low))]


def _interacting(estimates: Estimates, held: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that matter: those of variables that share a term with another."""
    design, shared = estimates.design, set()
    for term in design.terms:
        names = {n for member in term.members for n in design.predictors[member].expression.names()}
        shared |= names if len(names) > 1 else set()
    return {name: value for name, value in held.items() if name in shared}
