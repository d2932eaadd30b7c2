"""Recalibration that yields a model with its own equation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import Frame, to_weights
from rmscal.data.rows import Origin
from rmscal.display.printout import Part
from rmscal.errors import RmscalError
from rmscal.formula.syntax import Node, call
from rmscal.models.fits.fit import Fit
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.regression.records import Records
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.regression import Regression
from rmscal.verbs.external.observations import drop_incomplete, observe
from rmscal.verbs.internal.study import Study
from rmscal.verbs.internal.validate import validate
from rmscal.verbs.recalibration.risks import Recalibration, recalibrate_risks
from rmscal.verbs.seeds import Seed


@dataclass(frozen=True, repr=False, eq=False)
class UpdatedFit(Fit):
    """A model with recalibrated coefficients. It has no standard errors, and holds no data.

    Attributes:
        recalibration: After an update of a binary model: the correction, with its cross-fitted
            `.table` and `.plot()`.
    """

    recalibration: Recalibration | None = None

    def printout(self) -> list[Part]:
        return super().printout() + (self.recalibration.printout() if self.recalibration else [])


def update(
    fit: Fit,
    data: Any,
    method: str,
    weights: Any,
    cluster: Any,
    folds: int | None,
    origin: Seed,
    stream: RRandom,
) -> UpdatedFit:
    """Refit the intercepts, and for "logistic" one common slope, to new data."""
    frame, y, logits = Frame(data), fit.outcomes(data), fit.predict(data, "lp")
    if not len(frame):
        raise RmscalError("The data have no rows.")
    weights, cluster = (
        v if v is None else frame.beside(n, v)
        for n, v in (("weights", weights), ("cluster", cluster))
    )
    notes: tuple[str, ...]
    if len(fit.outcome.levels) == 2:
        seen = observe(fit.predict(data), y, weights=weights, cluster=cluster)
        recalibration = recalibrate_risks(seen, method, False, folds, origin, stream)
        used, weight, notes = seen.used, seen.weights, ()
    else:
        if cluster is not None or folds is not None or not origin.drawn:
            raise RmscalError(
                "cluster, B and seed serve a comparison that only a binary model gets."
            )
        weight = None if weights is None else to_weights(weights, "weights")
        absent = {
            "a predictor missing": logits.isna().to_numpy(),
            "the outcome missing": y.isna().to_numpy(),
        }
        used, notes = drop_incomplete(
            absent | ({} if weight is None else {"weights missing or 0": ~(weight > 0)})
        )
        recalibration, weight = None, None if weight is None else weight[used]
    records = Records(np.empty((used.sum(), 0)), y.to_numpy(float)[used], weights=weight)
    intercepts, slope = _refit(
        fit, logits.to_numpy()[used], records, 1.0 if method == "intercept" else None
    )
    what = "" if method == "intercept" else f" and overall slope ({slope:.4f})"
    note = f"Updated: {used.sum():,} new rows gave the intercept{what}."
    return replace(rescaled(fit, intercepts, slope, (note, *notes)), recalibration=recalibration)


def shrink(
    fit: Fit, resamples: int | None, seed: Any, cluster: Any, n_jobs: int | None
) -> UpdatedFit:
    """Multiply the slopes by the bootstrap's corrected slope, and refit the intercepts."""
    rows = fit.regression("Shrinking").rows
    result = validate(
        fit, B=200 if resamples is None else resamples, seed=seed, cluster=cluster, n_jobs=n_jobs
    )
    slope, account = float(result.table.loc["Slope", "index.corrected"]), result.resampled.account
    if not slope > 0:
        raise RmscalError(
            f"The corrected slope is {slope:.3g}: the model has no signal left to shrink."
        )
    weight = rows.by_record(rows.weight / rows.count) * (
        1 if rows.frequencies is None else rows.frequencies
    )
    records = Records(np.empty((len(weight), 0)), rows.by_record(rows.y), weights=weight)
    intercepts, _ = _refit(fit, fit.predict(type="lp").to_numpy(), records, slope)
    note = (
        f"The coefficients were shrunk by {slope:.4f}, the corrected slope from {account.description} "
        f"(seed {account.seed.start}), and the intercept was refitted."
    )
    return rescaled(fit, intercepts, slope, (note, *account.failures.notes()))


def rescaled(fit: Fit, intercepts: Floats, slope: float, notes: tuple[str, ...]) -> UpdatedFit:
    """With these intercepts, and the rest of the linear predictor multiplied by `slope`."""
    offsets = fit.design.offsets
    if slope != 1:
        factor = Node("number", repr(abs(slope)))
        factor = factor if slope > 0 else Node("operator", "-", (factor,))
        offsets = tuple(Node("operator", "*", (factor, call("", node))) for node in offsets)
    coefficients = np.append(intercepts, slope * fit.slopes)
    scaled = f" The offset is multiplied by {slope:.6g}." * bool(offsets and slope != 1)
    model = fit.with_coefficients(coefficients, " ".join(notes) + scaled)
    parts = model.family, replace(fit.design, offsets=offsets), model.estimate, model.stats
    return UpdatedFit(*parts, fit.formula, fit.response, notes=model.notes)


def after_step_down(fit: Fit, study: Study) -> Fit:
    """The selected model, refitted. The terms dropped have coefficients of 0."""
    if not isinstance(study.model, RegressionModel) or not study.model.step_down:
        return fit
    return fit.with_coefficients(
        study.model.own_parameters(), "Step-down set the terms dropped to 0."
    )


def _refit(
    fit: Fit, predictor: Floats, records: Records, slope: float | None
) -> tuple[Floats, float]:
    """The new intercepts, and the slope, which is fitted unless given."""
    outcome, predictor = fit.outcome, predictor - fit.estimate.values[0]
    for level in set(range(len(outcome.levels))) - set(records.y.tolist()):
        raise RmscalError(
            f"No new row has {outcome.name} = {outcome.levels[level]}, so no intercept fits."
        )
    names = ["the linear predictor"] * (slope is None)
    records = (
        replace(records, x=predictor[:, None])
        if slope is None
        else replace(records, offset=slope * predictor)
    )
    origin = Origin(pd.RangeIndex(len(predictor)), np.ones(len(predictor), bool))
    line = Regression.pose(records, fit.family, origin, names, names).solve()
    if line.separated:
        raise RmscalError("The predictions separate the outcome's levels, so no finite slope fits.")
    values = line.scaling.own_parameters(line.polish().parameters)
    return values[: line.n_intercepts], float(values[-1]) if slope is None else slope
