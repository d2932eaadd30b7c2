"""Recalibration that yields a model with its own equation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rmscal.data.frames import Frame, to_weights
from rmscal.data.left_out import drop_incomplete
from rmscal.display.printout import Part
from rmscal.errors import RmscalError, choice
from rmscal.formula.syntax import Node, call
from rmscal.measures.sample import Ranking
from rmscal.models.fits.fit import Fit
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.numerics.threads import single_threaded_blas
from rmscal.verbs.external.model_pairs import cluster_in
from rmscal.verbs.external.observations import observe
from rmscal.verbs.internal.validate import Validation, validate
from rmscal.verbs.recalibration.risks import Recalibration, recalibrate_risks
from rmscal.verbs.seeds import Seed

NO_DATA = (
    "A model is calibrated to its own rows already. Update it with new ones as data=, or correct "
    'its overfitting with method="shrink".'
)


@dataclass(frozen=True, repr=False, eq=False)
class UpdatedFit(Fit):
    """A model with recalibrated coefficients. It has no standard errors, and holds no data.

    Attributes:
        recalibration: After an update of a binary or Cox model: the correction, with its cross-fitted
            `.table` and `.plot()`.
    """

    recalibration: Recalibration | None = None

    def printout(self) -> list[Part]:
        return super().printout() + (self.recalibration.printout() if self.recalibration else [])


@single_threaded_blas()
@np.errstate(all="ignore")
def update(
    fit: Fit,
    data: Any = None,
    method: str = "logistic",
    weights: Any = None,
    cluster: Any = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
) -> UpdatedFit:
    """Refit the intercepts, and for "logistic" one common slope, to new data."""
    if data is None:
        raise RmscalError(NO_DATA)
    method = choice("To update a model, method", method, ("logistic", "intercept"))
    frame, y, logits = Frame(data), fit.outcomes(data), fit.predict(data, "lp")
    if not len(frame):
        raise RmscalError("The data have no rows.")
    if cluster is None and fit.outcome.is_one_event:
        cluster = cluster_in(fit, frame)
    weights, cluster = (
        v if v is None else frame.beside(n, v)
        for n, v in (("weights", weights), ("cluster", cluster))
    )
    notes: tuple[str, ...]
    if fit.outcome.is_one_event:
        seen = observe(fit.predict(data), y, weights=weights, cluster=cluster)
        recalibration = recalibrate_risks(seen, method, False, B, *Seed.open(seed))
        used, weight, notes = seen.used, seen.weights, ()
    else:
        if cluster is not None or B is not None or seed is not None:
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
    fixed = 1.0 if method == "intercept" else None
    intercepts, slope = _refit(fit, logits.to_numpy()[used], y.to_numpy(float)[used], weight, fixed)
    what = "" if method == "intercept" else f" and overall slope ({slope:.4f})"
    note = f"Updated: {used.sum():,} new rows gave the intercept{what}."
    return replace(rescaled(fit, intercepts, slope, (note, *notes)), recalibration=recalibration)


def shrink(
    fit: Fit,
    B: int = 200,
    seed: int | RRandom | None = None,
    cluster: Any = None,
    n_jobs: int | None = None,
) -> UpdatedFit:
    """Multiply the slopes by the bootstrap's corrected slope, and refit the intercepts."""
    rows = fit.regression("Shrinking").rows
    result = validate(fit, B=B, seed=seed, cluster=cluster, n_jobs=n_jobs)
    slope, notes = shrinkage(result, "intercept")
    weight = rows.by_record(rows.weight / rows.count) * (
        1 if rows.frequencies is None else rows.frequencies
    )
    intercepts, _ = _refit(
        fit, fit.predict(type="lp").to_numpy(), rows.by_record(rows.y), weight, slope
    )
    return rescaled(fit, intercepts, slope, notes)


def shrinkage(result: Validation, refitted: str) -> tuple[float, tuple[str, ...]]:
    """The corrected slope, and the notes of a model that is shrunk by it."""
    slope, record = float(result.table.loc["Slope", "index.corrected"]), result.resampled.record
    if not slope > 0:
        raise RmscalError(
            f"The corrected slope is {slope:.3g}: the model has no signal left to shrink."
        )
    note = (
        f"The coefficients were shrunk by {slope:.4f}, the corrected slope from {record.description} "
        f"(seed {record.seed.start}), and the {refitted} was refitted."
    )
    return slope, (note, *record.failures.notes())


def rescaled(fit: Fit, intercepts: Floats, slope: float, notes: tuple[str, ...]) -> UpdatedFit:
    """With these intercepts, and the rest of the linear predictor multiplied by `slope`."""
    offsets = fit.design.offsets
    if slope != 1:
        factor = Node("number", repr(abs(slope)))
        factor = factor if slope > 0 else Node("operator", "-", (factor,))
        offsets = tuple(Node("operator", "*", (factor, call("", node))) for node in offsets)
    coefficients = np.append(intercepts, slope * fit.slopes)
    scaled = f" The offset is multiplied by {slope:.6g}." if offsets and slope != 1 else ""
    model = fit.with_coefficients(coefficients, " ".join(notes) + scaled)
    parts = model.family, replace(fit.design, offsets=offsets), model.estimate, model.stats
    return UpdatedFit(*parts, fit.formula, fit.response, notes=model.notes)


def _refit(
    fit: Fit, predictor: Floats, y: Floats, weight: Floats | None, slope: float | None
) -> tuple[Floats, float]:
    """The new intercepts, and the slope, which is fitted unless given. `predictor` has the first."""
    outcome, old = fit.outcome, fit.intercepts
    ranking = Ranking(predictor[None], fit.family.prediction_scale, 0, old[None] - old[0])
    sample = outcome.sample(
        ranking, y, np.ones(len(y)) if weight is None else weight / weight.mean()
    )
    with np.errstate(all="ignore"):
        intercepts, slope = outcome.line(sample, slope)
    return intercepts + slope * old[0], slope
