"""The model that step-down selects, as one that can be written out and saved."""

from __future__ import annotations

from dataclasses import replace

from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.regression.refitting import RegressionModel
from rmscal.verbs.internal.study import Study
from rmscal.verbs.recalibration.update_cox import refitted_hazards


def after_step_down(fit: Fit, study: Study) -> Fit:
    """The selected model, refitted. The terms dropped have coefficients of 0."""
    model = study.model
    if not isinstance(model, RegressionModel) or not model.step_down:
        return fit
    selected = fit.with_coefficients(
        model.own_parameters(), "Step-down set the terms dropped to 0."
    )
    if not isinstance(fit, CoxFit):
        return selected
    hazards = refitted_hazards(fit, model.selected_parameters(), study.options["u"])
    return replace(selected, family=replace(fit.family, hazards=hazards))
