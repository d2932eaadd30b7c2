"""Recalibration of predicted risks, judged on rows that the correction has not seen."""

from __future__ import annotations

import copy
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import to_numbers
from rmscal.data.vectors import to_series
from rmscal.display.numbers import significant
from rmscal.display.printout import Heading, Note, Part
from rmscal.errors import RmscalError, flag
from rmscal.files import storage
from rmscal.files.writing import StrPath, write_text
from rmscal.measures.censored.assessment import CONCORDANCES
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.outcomes.coding import from_plain
from rmscal.outcomes.event import check_same_target, marked
from rmscal.outcomes.outcome import Outcome
from rmscal.resampling.model import Model
from rmscal.resampling.observers import HeldOut
from rmscal.verbs.external.assess import Assessment, assessment
from rmscal.verbs.external.censored import observations_of, observe_at
from rmscal.verbs.external.observations import Observations, check_risks
from rmscal.verbs.internal.study import Study
from rmscal.verbs.recalibration.comparison import BeforeAndAfter, cross_fit, cross_fitted_note
from rmscal.verbs.recalibration.risk_maps import CORRECTORS, Line, RiskMap, Steps
from rmscal.verbs.seeds import Seed

_COMPARED = ["AUC", "Brier", "Log loss", "Observed/expected", "Slope", "ICI"]
_TITLES = {
    "intercept": "Recalibration of the intercept",
    "logistic": "Logistic recalibration (Platt scaling)",
    "isotonic": "Isotonic recalibration",
    "prevalence": "Correction for a change of prevalence",
}


@dataclass(frozen=True, repr=False, eq=False)
class Recalibration(BeforeAndAfter):
    """What `recalibrate` returns for predicted risks.

    Attributes:
        method: "logistic", "intercept", "isotonic" or "prevalence".
        scores: Whether it takes raw scores.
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
        """`Intercept` and `Slope` on the logit scale, or for a censored outcome the cloglog scale.

        If isotonic, the risk at each corner.
        """
        if isinstance(self.risk_map, Steps):
            corners = pd.Index(self.risk_map.corners, name="predicted")
            return pd.Series(self.risk_map.heights, corners, name="recalibrated", copy=True)
        return pd.Series({"Intercept": self.risk_map.intercept, "Slope": self.risk_map.slope})

    def predict(self, p: Any) -> pd.Series:
        """Apply the correction.

        Args:
            p: Predictions like those that it was fitted to.

        Returns:
            The recalibrated risks, NaN where `p` is missing.
        """
        series = to_series([p] if np.isscalar(p) else p, "p")
        values = to_numbers(series, "p")
        if not self.scores:
            check_risks(values)
        if self.outcome:
            check_same_target(p, self.outcome)
        risks = pd.Series(self.risk_map(values, self.scores), series.index, name="predicted")
        return marked(risks, self.outcome) if self.outcome else risks

    def save(self, path: StrPath) -> None:
        """Write the correction, without the comparison, as JSON for `load`."""
        content = {"method": self.method, "scores": self.scores, "map": asdict(self.risk_map)}
        if self.outcome:
            content["outcome"] = self.outcome.to_plain()
        write_text(path, storage.to_json("recalibration", content))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Recalibration:
        stored, method = plain["map"], [*_TITLES][[*_TITLES].index(plain["method"])]
        outcome = from_plain(plain["outcome"]) if "outcome" in plain else None
        risk_map: RiskMap
        if method == "isotonic":
            risk_map = Steps(*storage.numbers([stored["corners"], stored["heights"]], 2, -1))
        else:
            intercept, slope, *ends = storage.numbers(
                [stored["intercept"], stored["slope"], *stored["ends"]], -1
            ).tolist()
            risk_map = CORRECTORS[(outcome or Outcome).link].line(intercept, slope, tuple(ends))
        return cls({}, (), None, method, risk_map, bool(plain["scores"]), outcome)

    def printout(self) -> list[Part]:
        title, link = _TITLES[self.method], (self.outcome or Outcome).link
        if isinstance(self.risk_map, Steps):
            what = f"A rising curve of {len(np.unique(self.risk_map.heights)):,} steps."
        else:
            a, b = (significant(value, 5) for value in self.params)
            what = f"{link}(risk) = {a} + {b} * {'score' if self.scores else f'{link}(p)'}"
            if link != "logit":
                what += ", where cloglog(p) = log(-log(1 - p))"
                title = title.replace(
                    _TITLES["logistic"], "Recalibration of the intercept and slope"
                )
        title += f", for the risk of {self.event}" if self.event else ""
        return [Heading(title), Note(what), *self._comparison(_COMPARED)]


def of_predictions(
    p: Any,
    y: Any,
    method: str = "logistic",
    u: float | None = None,
    scores: bool = False,
    weights: Any = None,
    cluster: Any = None,
    event: object = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
) -> Recalibration:
    if flag("scores", scores) and method == "intercept":
        raise RmscalError('Raw scores have no scale to keep: use method="logistic".')
    seen = observe_at(p, y, u, event, weights=weights, cluster=cluster, scores=scores)
    result = recalibrate_risks(seen, method, scores, B, *Seed.open(seed))
    before = result.comparison.get("before")
    if event is None and before and before.overall.loc["AUC", "upper"] < 0.5:
        raise RmscalError(f"The predictions run against {seen.event}. {seen.if_reversed}")
    return result


def of_procedure(
    model: Model,
    method: str = "logistic",
    u: float | None = None,
    cluster: Any = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
    n_jobs: int | None = None,
) -> Recalibration:
    origin, stream = Seed.open(seed)
    options: Any = {"B": B, "seed": stream, "cluster": cluster, "n_jobs": n_jobs, "u": u}
    with Study.open(model, options | {"method": "cross", "repeats": 1}, "recalibrate") as study:
        model.outcome.require_risk("recalibrate")
        record = study.resample([], [held_out := HeldOut(study.model)])[0]
    rows, clusters = np.concatenate(held_out.rows), study.units.cluster
    note = f"The predictions are out of fold, from {record.description}."
    seen = observations_of(study.model.outcome)(
        np.concatenate(held_out.predictions),
        model.rows.y[..., rows],
        study.model.outcome,
        np.ones(len(rows), bool),
        pd.Index(rows),
        cluster=None if clusters is None else clusters[rows].astype(float),
        dropped=(note, *record.notes, *record.failures.notes()),
    )
    return recalibrate_risks(seen, method, False, B, origin, stream)


@single_threaded_blas()
@np.errstate(all="ignore")
def recalibrate_risks(
    seen: Observations, method: str, scores: bool, folds: int | None, origin: Seed, stream: RRandom
) -> Recalibration:
    corrector = CORRECTORS[seen.outcome.link](seen, scores)
    risk_map, crossed = corrector.fit(method), np.empty(seen.n)
    notes = [f"{seen.heading()}.", *seen.dropped, *seen.survey_notes()]
    notes += [*seen.method_notes(), *seen.doubts()]
    notes += [] if scores or method == "isotonic" else seen.certainty_notes()
    # Cross-fitting parts tied risks by a hair and against their outcomes, which loess would chase.
    has_ties = method == "isotonic" or 2 * len(np.unique(seen.p)) < seen.n
    smoother = seen.smoother_of_ties if has_ties else None
    # Raw scores have nothing to assess but their order, which the whole correction keeps.
    before = assessment(
        replace(seen, p=risk_map(seen.p, True)) if scores else seen, copy.copy(stream), (), smoother
    )
    results: dict[str, Assessment] = {} if scores else {"before": before}
    held_out = list(cross_fit(seen.n, seen.cluster, folds, stream, seen.cases))
    try:
        for rows in held_out:
            others = corrector.fit(method, ~rows)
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
            kept = ["AUC", *CONCORDANCES, *(["Slope"] if method == "intercept" else [])]
            unchanged = before.table.index.intersection(kept)
            results["after"].table.loc[unchanged] = before.table.loc[unchanged]
    return Recalibration(results, tuple(notes), origin, method, risk_map, scores, seen.outcome)
