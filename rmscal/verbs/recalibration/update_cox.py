"""Recalibration that yields a Cox model: its coefficients times a slope, and a new baseline."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from rmscal.data.frames import Frame
from rmscal.data.surv import AT_THE_HORIZON, to_horizon
from rmscal.errors import RmscalError, choice
from rmscal.models.summaries.equation import Equation
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rrandom import RRandom
from rmscal.regression.cox.baselines import TabulatedBaselines
from rmscal.regression.cox.family import Cox
from rmscal.regression.cox.hazards import Hazards
from rmscal.regression.cox.regression import CoxRegression
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.model_pairs import cluster_in
from rmscal.verbs.internal.validate import validate
from rmscal.verbs.recalibration.risks import recalibrate_risks
from rmscal.verbs.recalibration.update_model import NO_DATA, UpdatedFit, rescaled, shrinkage
from rmscal.verbs.seeds import Seed


@dataclass(frozen=True, repr=False, eq=False)
class UpdatedCoxFit(UpdatedFit, CoxFit):  # type: ignore[misc]
    """A Cox model with recalibrated coefficients and baseline."""

    def equation(self, digits: int = 10, *, u: float | None = None) -> Equation:
        """As `CoxFit.equation`. After an update, `u` is by default the one horizon that it has."""
        if u is None and self.recalibration is not None:
            baselines = cast(Cox, self.family).known_hazards.baselines
            u = float(cast(TabulatedBaselines, baselines).grid[0])
        return super().equation(digits, u=u)


def update(
    fit: CoxFit,
    data: Any = None,
    u: float | None = None,
    method: str = "logistic",
    weights: Any = None,
    cluster: Any = None,
    B: int | None = None,
    seed: int | RRandom | None = None,
) -> UpdatedFit:
    """The model whose risks by `u` are the recalibrated ones. It predicts no other time."""
    if data is None:
        raise RmscalError(NO_DATA)
    method = choice("To update a model, method", method, ("logistic", "intercept"))
    frame, hazards, times = Frame(data), fit.family.known_hazards, np.array([to_horizon(u)])
    if len(hazards.competing):
        raise RmscalError(
            "A recalibrated model of competing causes is no Cox model. Recalibrate its risks: "
            "recalibrate(fit.predict(data, u=u), fit.outcomes(data), u=u)."
        )
    given = {"weights": weights, "cluster": cluster_in(fit, frame) if cluster is None else cluster}
    columns = {name: frame.beside(name, v) for name, v in given.items() if v is not None}
    seen = observe_at(fit.predict(data, u=u), fit.outcomes(data), u, **columns)
    recalibration = recalibrate_risks(seen, method, False, B, *Seed.open(seed))
    intercept, slope = map(float, recalibration.params)
    if not slope > 0:
        raise RmscalError(f"The slope is {slope:.3g}: the model has no signal in these data.")
    old = np.array([hazards.baseline(stratum, times) for stratum in range(len(hazards.strata))])
    ends = np.minimum(hazards.baselines.ends, times)
    table = TabulatedBaselines(
        times, np.exp(intercept) * old[None] ** slope, ends, interpolates=False
    )
    what = "" if method == "intercept" else f" and overall slope ({slope:.4f})"
    note = f"Updated: {seen.n:,} new rows gave the baseline at time {times[0]:g}{what}."
    model = rescaled(fit, np.empty(0), slope, (note,))
    hazards = replace(hazards, baselines=table, offset_centre=slope * hazards.offset_centre)
    return replace(_with_hazards(model, fit, hazards), recalibration=recalibration)


def shrink(
    fit: CoxFit,
    B: int = 200,
    seed: int | RRandom | None = None,
    cluster: Any = None,
    n_jobs: int | None = None,
    u: float | None = None,
) -> UpdatedFit:
    """Shrink the event's coefficients, and refit its baseline, which is exact at `u` if given."""
    regression = cast(CoxRegression, fit.regression("Shrinking"))
    if fit.design.offsets:
        raise RmscalError("A Cox model with an offset cannot be shrunk: the slope is partly its.")
    result = validate(fit, B=B, seed=seed, cluster=cluster, n_jobs=n_jobs)
    slope, notes = shrinkage(result, "baseline")
    hazards = refitted_hazards(fit, slope * regression.parameters, u)
    return _with_hazards(rescaled(fit, np.empty(0), slope, notes), fit, hazards)


def refitted_hazards(fit: CoxFit, parameters: Floats, u: float | None) -> Hazards:
    """With the event's baseline that goes with other coefficients of the scaled columns."""
    regression = cast(CoxRegression, fit.regression("Refitting the baseline"))
    hazards = fit.family.tabulated(np.array([] if u is None else [to_horizon(u)])).known_hazards
    table = cast(TabulatedBaselines, hazards.baselines)
    refitted = regression.design.likelihood(regression.rows.weight[None]).at(parameters[None])
    values = np.vstack([refitted.cumulative_hazard(table.grid * AT_THE_HORIZON), table.values[1:]])
    return replace(hazards, baselines=replace(table, values=values, spread=None))


def _with_hazards(model: UpdatedFit, fit: CoxFit, hazards: Hazards) -> UpdatedCoxFit:
    parts = replace(fit.family, hazards=hazards), model.design, model.estimate, model.stats
    return UpdatedCoxFit(*parts, model.formula, model.response, notes=model.notes)
