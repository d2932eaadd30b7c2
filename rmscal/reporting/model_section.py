"""The sections on the model itself."""

from __future__ import annotations

from typing import Any

import pandas as pd

from rmscal.display.printout import Heading, Note, Part, Printable, Table, Verbatim
from rmscal.errors import RmscalError
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.regression.refitting import RegressionModel
from rmscal.reporting.page import Figure, Section
from rmscal.verbs.internal.study import Study
from rmscal.verbs.recalibration.step_down import after_step_down

_MOST_EFFECTS_DRAWN = 40


def model_sections(study: Study, fit: Any) -> list[Section]:
    model = study.model
    if not isinstance(model, RegressionModel):
        return (
            [Section("Model", "item 12c", model.printout())] if isinstance(model, Printable) else []
        )
    if not isinstance(fit, Fit):
        selected = pd.DataFrame({"Coef": model.own_parameters()}, model.regression.names)
        return [Section("Model", "item 22", [Table.of(selected)])]
    parts, tests = fit.printout(), list[Part]()
    parts.append(Note("The indexes beside the model are apparent; the corrected ones follow."))
    if model.step_down:
        parts.append(Note("That is the model before step-down. The equation is the one selected."))
        tests.append(Note("These are the effects and tests before step-down."))
    parts += equation_parts(after_step_down(fit, study), study.options["u"])
    effects = fit.effects()
    tests += [*fit.anova().printout(), *effects.printout(), *_assumptions(fit)]
    caption = "Each predictor's effect between its quartiles or levels, with 95% limits."
    forest = Figure(caption, effects.plot, (5.8, 1.2 + 0.3 * len(effects.rows)))
    return [
        Section("Model", "items 12b, 12c and 22", parts),
        Section(
            "Effects",
            "item 22",
            tests,
            [forest] if len(effects.rows) <= _MOST_EFFECTS_DRAWN else [],
        ),
    ]


def equation_parts(fit: Fit, u: float | None) -> list[Part]:
    if not isinstance(fit, CoxFit):
        return [Heading("Equation"), Verbatim(fit.equation().text)]
    if fit.competing.empty:
        try:
            return [Heading("Equation"), Verbatim(fit.equation(u=u).text)]
        except RmscalError as error:  # a stratum ends before the horizon
            return [
                Heading("Equation"),
                Verbatim(fit.equation().text),
                Note(f"No baseline: {error}"),
            ]
    why = (
        "This is the linear predictor of the event's own hazard. The risk also needs the competing "
        "causes' models, below, and every baseline hazard, which the saved model holds."
    )
    return [Heading("Equation"), Verbatim(fit.equation().text), Note(why), Table.of(fit.competing)]


def _assumptions(fit: Fit) -> list[Part]:
    """Tests only: a plot of residuals would show single subjects."""
    try:
        return fit.proportional_hazards().printout() if isinstance(fit, CoxFit) else []
    except RmscalError as error:
        return [Note(f"Proportional hazards could not be tested. {error}")]
