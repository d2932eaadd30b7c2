"""Recalibration of predicted risks, judged on rows that the correction has not seen."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.data.frames import to_numbers
from rmscal.data.rows import Rows
from rmscal.data.vectors import to_series
from rmscal.display.numbers import significant, with_limits
from rmscal.display.printout import Heading, Note, Part, Printable, Table
from rmscal.errors import RmscalError, whole_number
from rmscal.files import storage
from rmscal.files.writing import StrPath, write_text
from rmscal.measures.sample import Ranking
from rmscal.numerics.arrays import Bools, Floats, Ints
from rmscal.numerics.rrandom import RRandom
from rmscal.outcomes.coding import with_levels
from rmscal.outcomes.event import marked
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.plans import CrossValidation, Units
from rmscal.verbs.external.assess import Assessment, assessment
from rmscal.verbs.external.observations import Observations, check_risks
from rmscal.verbs.recalibration.risk_maps import Line, RiskMap, Steps, fit_map
from rmscal.verbs.seeds import Seed

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COMPARED = ["AUC", "Brier", "Log loss", "Observed/expected", "Slope", "ICI"]
_TITLES = {
    "intercept": "Recalibration of the intercept",
    "logistic": "Logistic recalibration (Platt scaling)",
    "isotonic": "Isotonic recalibration",
    "prevalence": "Correction for a change of prevalence",
}


@dataclass(frozen=True, repr=False, eq=False)
class Compared(Printable):
    """A correction, with the results "before" and "after" it where it was fitted to data."""

    comparison: Mapping[str, Any]
    notes: tuple[str, ...]
    origin: Seed | None

    @property
    def table(self) -> pd.DataFrame:
        """Each measure's `estimate`, `lower` and `upper`, under "before" and "after"."""
        return pd.concat({when: result.table for when, result in self._results().items()}, axis=1)

    @property
    def seed(self) -> int | RRandom | None:
        """What to pass as `seed=` to repeat the comparison."""
        return self.origin.value() if self.origin else None

    def plot(self, ax: Axes | None = None) -> Axes:
        """The calibration curves before and after."""
        for when, result in self._results().items():
            ax = result.plot(ax, label=when.capitalize())
        assert ax is not None
        return ax

    def _comparison(self, rows: Any) -> list[Part]:
        cells = {
            when: r.table.loc[rows].apply(with_limits, axis=1, decimals=3)
            for when, r in self.comparison.items()
        }
        table: list[Part] = [Table.of(pd.DataFrame(cells).rename_axis(None))] if cells else []
        return [*table, *map(Note, (*self.notes, *(self.origin.notes() if self.origin else ())))]

    def _results(self) -> Mapping[str, Any]:
        if not self.comparison:
            raise RmscalError("This recalibration holds no comparison. Use assess on new data.")
        return self.comparison


@dataclass(frozen=True, repr=False, eq=False)
class Recalibration(Compared):
    """What `recalibrate` returns for predicted risks.

    Attributes:
        outcome: The outcome's name and levels, the event last; None if no outcomes were seen.
    """

    method: str
    risk_map: RiskMap
    scores: bool = False
    outcome: Outcome | None = None

    @property
    def event(self) -> str | None:
        """What the recalibrated predictions are the risk of."""
        return self.outcome.label if self.outcome else None

    @property
    def params(self) -> pd.Series:
        """`Intercept` and `Slope` on the logit scale; or, if isotonic, the risk at each corner."""
        if isinstance(self.risk_map, Steps):
            corners = pd.Index(self.risk_map.corners, name="predicted")
            return pd.Series(self.risk_map.heights, corners, name="recalibrated", copy=True)
        return pd.Series({"Intercept": self.risk_map.intercept, "Slope": self.risk_map.slope})

    def predict(self, p: Any) -> pd.Series:
        """The recalibrated risks, NaN where `p` is missing."""
        series = to_series([p] if np.isscalar(p) else p, "p")
        values = to_numbers(series, "p")
        if not self.scores:
            check_risks(values)
        risks = pd.Series(self.risk_map(values, self.scores), series.index, name="predicted")
        return marked(risks, self.outcome) if self.outcome else risks

    def save(self, path: StrPath) -> None:
        """Write the correction, without the comparison, as JSON for `load`."""
        content = {"method": self.method, "scores": self.scores, "map": asdict(self.risk_map)}
        if self.outcome:
            content["outcome"] = {"name": self.outcome.name, "levels": self.outcome.levels}
        write_text(path, storage.to_json("recalibration", content))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Recalibration:
        stored, method = plain["map"], [*_TITLES][[*_TITLES].index(plain["method"])]
        risk_map: RiskMap
        if method == "isotonic":
            risk_map = Steps(*storage.numbers([stored["corners"], stored["heights"]], 2, -1))
        else:
            intercept, slope, *ends = storage.numbers(
                [stored["intercept"], stored["slope"], *stored["ends"]], -1
            ).tolist()
            risk_map = Line(intercept, slope, tuple(ends))
        named = plain.get("outcome")
        outcome = with_levels(named["name"], tuple(named["levels"])) if named else None
        return cls({}, (), None, method, risk_map, bool(plain["scores"]), outcome)

    def printout(self) -> list[Part]:
        if isinstance(self.risk_map, Steps):
            what = f"A rising curve of {len(np.unique(self.risk_map.heights)):,} steps."
        else:
            a, b = (significant(value, 5) for value in self.params)
            what = f"logit(risk) = {a} + {b} * {'score' if self.scores else 'logit(p)'}"
        title = _TITLES[self.method] + (f", for the risk of {self.event}" if self.event else "")
        return [Heading(title), Note(what), *self._comparison(_COMPARED)]


def recalibrate_risks(
    seen: Observations, method: str, scores: bool, folds: int | None, origin: Seed, stream: RRandom
) -> Recalibration:
    ranking = Ranking(seen.p[None], "logit" if scores else "risk")
    y = ranking.arrange(seen.y)[0]
    weight = np.ones(len(y)) if seen.weights is None else seen.weights / seen.weights.mean()
    risk_map, crossed = fit_map(method, ranking, y, ranking.arrange(weight)[0]), np.empty(len(y))
    notes = [f"{seen.heading()}.", *seen.dropped, *seen.survey_notes()]
    notes += [] if scores or method == "isotonic" else seen.certainty_notes()
    # Cross-fitting parts tied risks by a hair and against their outcomes, which loess would chase.
    has_ties = method == "isotonic" or 2 * len(np.unique(seen.p)) < len(y)
    smoother = "lowess" if has_ties else None
    # Raw scores have nothing to assess but their order, which the whole correction keeps.
    before = assessment(
        replace(seen, p=risk_map(seen.p, True)) if scores else seen, copy.copy(stream), (), smoother
    )
    results: dict[str, Assessment] = {} if scores else {"before": before}
    held_out = list(cross_fit(len(y), seen.cluster, folds, stream, seen.y))
    try:
        for rows in held_out:
            others = fit_map(method, ranking, y, ranking.arrange(weight * ~rows)[0])
            crossed[rows] = others(seen.p[rows], scores)
    except RmscalError as error:
        notes.append(f"The result could not be checked, since without one of the folds: {error}")
    else:
        results["after"] = assessment(replace(seen, p=crossed), stream, (), smoother)
        curves = " and then the ".join(
            dict.fromkeys(r.calibration.smoother for r in results.values())
        )
        notes += [cross_fitted_note(len(held_out)), f"ICI measures the {curves} curve."]
        if isinstance(risk_map, Line) and risk_map.slope > 0:
            # The correction cannot change these, though pooling folds with different ones would.
            unchanged = ["AUC", "Slope"] if method == "intercept" else ["AUC"]
            results["after"].table.loc[unchanged] = before.table.loc[unchanged]
    return Recalibration(results, tuple(notes), origin, method, risk_map, scores, seen.outcome)


def cross_fit(
    n: int, cluster: Floats | None, folds: int | None, stream: RRandom, events: Floats | None = None
) -> Iterator[Bools]:
    """The rows of each fold: whole clusters, or else an even share of the events."""
    codes: Ints | None = None if cluster is None else pd.factorize(cluster, sort=True)[0]
    strata = None if events is None or cluster is not None else events.astype(np.int64)
    units = Units.of(Rows(np.zeros(n), np.ones(n)), strata, codes)
    plan = CrossValidation(
        units, min(10, units.n // 2) if folds is None else whole_number("B", folds, 2, 1000)
    )
    return (plan.split(drawn).test[0] > 0 for drawn in plan.draw(stream, [1] * plan.size))


def cross_fitted_note(folds: int) -> str:
    return f'"after" is cross-fitted: each of {folds} folds is corrected by a fit to the others.'
