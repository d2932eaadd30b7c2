"""The report on a model and its own data: one pass over the resamples serves every section."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rmscal.display.numbers import percent, rounded
from rmscal.display.printout import Heading, Note, Part, Table, Verbatim
from rmscal.errors import RmscalError
from rmscal.formula.frames import column_name
from rmscal.measures.sample import on_outcome_scale
from rmscal.models.fit import Fit
from rmscal.models.procedure import Procedure
from rmscal.models.refitting import RegressionModel
from rmscal.reporting import python_code, r_code
from rmscal.reporting.methods import internal_methods
from rmscal.reporting.page import WIDE, Figure, Section
from rmscal.reporting.request import Brief, Findings
from rmscal.reporting.subgroups import subgroups, without_small_groups
from rmscal.workflows.assess import Assessment, assessment, with_limits
from rmscal.workflows.calibrate import calibration, calibration_gap
from rmscal.workflows.decision_curve import corrected_decision_curve, net_benefit
from rmscal.workflows.instability import Instability, instability_of, watch_spread
from rmscal.workflows.observations import observe
from rmscal.workflows.study import Study
from rmscal.workflows.update_model import after_step_down
from rmscal.workflows.validate import Validation, indexes, validation

RESAMPLES = 500
_HEADLINES = {
    "Dxy": "AUC (C)",
    "B": "Brier score",
    "R2": "Nagelkerke R2",
    "Intercept": "Calibration intercept",
}
_HEADLINES |= {"R-square": "R2", "MSE": "Mean squared error", "Slope": "Calibration slope"}
_MOST_EFFECTS_DRAWN = 40


def internal(brief: Brief) -> Findings:
    fit, options = brief.subject, brief.options
    if brief.weights is not None or brief.event is not None:
        raise RmscalError("With a fit, weights= and event= belong in the call that fits it.")
    folded = "crossvalidation".startswith(str(options.method)) or (
        isinstance(fit, Procedure) and not options.method
    )
    options = options if folded or options.B is not None else replace(options, B=RESAMPLES)
    with Study.open(fit, options, "report") as study:
        if brief.by is not None:
            study.require_event("by=")
        results = _resample(study, brief.thresholds)
        seed = results["validate"].seed
        if study.model.outcome.levels:
            results["assess"] = _apparent(study, brief)
        headlines = _headlines(results["validate"], results.get("assess"))
        sections = [
            _data(study, fit),
            *_model(study, fit),
            _performance(results["validate"], headlines),
            _curves(results),
            _instability(results.get("instability")),
        ]
    if "assess" in results:
        caveat = (
            "These figures are apparent: the model was fitted to the same rows, so they flatter it."
        )
        sections += subgroups(results["assess"], caveat)
    shown = headlines.loc[headlines.index.isin(["AUC (C)", "R2", "Calibration slope"]), "Corrected"]
    summary = (
        f"n = {study.model.rows.n_subjects:,}. Corrected for overfitting by "
        f"{results['validate'].resampled.account.description}: "
        + "; ".join(
            f"{name.replace('Calibration', 'calibration')} {value}" for name, value in shown.items()
        )
        + f"; mean absolute calibration error {rounded(results['calibrate'].mae, 3)}."
    )
    methods = internal_methods(study, fit, results)
    findings = Findings(
        f"Internal validation: {study.event}", summary, sections, methods, results, seed
    )
    brief = replace(brief, options=options)
    findings.code["Python"] = python_code.internal(brief, seed, list(results))
    if isinstance(fit, Fit):
        findings.code["R"] = r_code.internal(brief, study, seed)
    return findings


def _resample(study: Study, thresholds: list[float]) -> dict[str, Any]:
    gap, benefit = calibration_gap(study), net_benefit()
    measures: list[Any] = [indexes(study), gap, *([benefit] if study.model.outcome.levels else [])]
    spread = None
    if study.method == "boot":
        spread = watch_spread(study, thresholds[0] if thresholds else None, study.conf_int or 0.95)
    scores, curves, *benefits = study.run(measures, spread)
    results: dict[str, Any] = {
        "validate": validation(study, scores),
        "calibrate": calibration(study, gap, curves),
    }
    if benefits:
        results["decision_curve"] = corrected_decision_curve(study, benefit, benefits[0])
    if spread:
        results["instability"] = instability_of(study, spread, gap, curves)
    return results


def _apparent(study: Study, brief: Brief) -> Assessment:
    model, rows = study.model, study.model.rows
    risks = on_outcome_scale(study.original.ranking.unsorted[0], model.scale)[rows.of_subject]
    y = pd.Series(rows.y[rows.of_subject] >= model.event_level, name=study.event)
    cluster, by, records = (
        study.levels("cluster"),
        None,
        rows.by_subject(np.arange(model.origin.used.sum())),
    )
    if brief.by is not None:
        by = (
            model.origin.per_record("by", brief.by)
            .iloc[records]
            .reset_index(drop=True)
            .rename(column_name(brief.by))
        )
    weights = None if rows.sampling_weight is None else rows.sampling_weight[rows.of_subject]
    cluster = None if cluster is None else cluster[records]
    seen = observe(risks, y, weights=weights, cluster=cluster, by=by)
    return assessment(without_small_groups(seen), 1, level=study.conf_int or 0.95)


def _data(study: Study, fit: Any) -> Section:
    model, rows, used = study.model, study.model.rows, study.model.origin.used
    counts = {"Rows": len(used), "Left out": (~used).sum(), "Used": used.sum()}
    counts |= {} if rows.frequencies is None else {"Subjects": rows.n_subjects}
    notes = rows.weight_notes()
    if model.outcome.levels:
        counts[f"With {study.event}"] = events = int(rows.count[rows.y >= model.event_level].sum())
        if isinstance(model, RegressionModel) and len(model.outcome.levels) == 2:
            fewer, slopes = min(events, rows.n_subjects - events), len(model.regression.names) - 1
            notes.append(
                f"The rarer outcome has {fewer / slopes:.1f} subjects per candidate coefficient."
            )
    parts: list[Part] = [Table(list(counts), [[f"{count:,}" for count in counts.values()]], 0)]
    if isinstance(fit, Fit) and fit.data and fit.data.dropped:
        reasons = [[reason, f"{count:,}"] for reason, count in fit.data.dropped.items()]
        parts.append(Table(["Reason to leave a row out", "Rows"], reasons))
    return Section("Data", "items 11, 20a and 21", [*parts, *map(Note, notes)])


def _model(study: Study, fit: Any) -> list[Section]:
    items, model = "items 12b, 12c and 22", study.model
    if not isinstance(model, RegressionModel):
        return [Section("Model", items, fit.printout())]
    selected = pd.DataFrame({"Coef": model.own_parameters()}, model.regression.names)
    if not isinstance(fit, Fit):
        return [Section("Model", items, [Table.of(selected)])]
    parts, estimates = fit.printout(), fit.estimates
    if model.step_down:
        parts.append(Note("That is the model before step-down. The equation is the one selected."))
    parts += [Heading("Equation"), Verbatim(after_step_down(fit, study).equation().text)]
    effects = fit.effects()
    rows = len(effects.table) // (2 if estimates.outcome.levels else 1)
    caption = "Each predictor's effect between its quartiles or levels, with 95% limits."
    forest = [Figure(caption, effects.plot, (5.8, 1.2 + 0.3 * rows))] * (
        rows <= _MOST_EFFECTS_DRAWN
    )
    before = [Note("These are the effects and tests before step-down.")] * bool(model.step_down)
    return [
        Section("Model", items, parts),
        Section(
            "Effects", "item 22", [*before, *fit.anova().printout(), *effects.printout()], forest
        ),
    ]


def _headlines(result: Validation, apparent: Assessment | None) -> pd.DataFrame:
    table = result.table.loc[[name for name in _HEADLINES if name in result.table.index]]
    if "Dxy" in table.index:
        table = table.astype(float)
        table.loc["Dxy"] = 0.5 + table.loc["Dxy"] / 2
    cells = pd.DataFrame(
        {
            "Apparent": table[["index.orig"]]
            .assign(a=np.nan, b=np.nan)
            .apply(with_limits, axis=1, decimals=3),
            "Corrected": table[["index.corrected", "Lower", "Upper"]].apply(
                with_limits, axis=1, decimals=3
            ),
        }
    )
    if apparent:
        for name, measure in (("Dxy", "AUC"), ("B", "Brier")):
            own = apparent.overall.loc[measure]
            if np.isclose(own["estimate"], table.loc[name, "index.orig"]):  # not if ordinal
                cells.loc[name, "Apparent"] = with_limits(own, 3)
    return cells.rename(index=_HEADLINES)


def _performance(result: Validation, headlines: pd.DataFrame) -> Section:
    level = result.resampled.account.conf_int
    title = "Apparent and corrected performance" + (
        f", with {percent(level)} limits" if level else ""
    )
    parts = [
        Heading(title),
        Table.of(headlines),
        Heading("All of rms's indexes"),
        *result.printout(),
    ]
    return Section("Performance", "items 12c and 23a", parts)


def _curves(results: dict[str, Any]) -> Section:
    curve = results["calibrate"]
    figures = [
        Figure("Observed against predicted (lowess), before and after correction.", curve.plot)
    ]
    parts: list[Part] = [curve.printout()[0], *map(Note, curve.resampled.corrections)]
    parts += [
        Note(f"These errors leave out {curve.n_off_grid:,} subjects beyond the curve's ends.")
    ] * bool(curve.n_off_grid)
    if benefit := results.get("decision_curve"):
        figures.append(Figure("Net benefit at each decision threshold.", benefit.plot, WIDE))
    return Section(
        "Calibration" + " and net benefit" * bool(benefit), "items 12e and 23a", parts, figures
    )


def _instability(result: Instability | None) -> Section:
    if result is None:
        return Section("Instability", "item 12c", [Note('It needs the bootstrap: method="boot".')])
    captions = {
        "prediction": "Each bootstrap model's predictions against the original model's.",
        "calibration": "Each bootstrap model's calibration curve in the original data.",
    }
    if result.threshold is not None:
        captions["mape"] = "How far the bootstrap models' predictions lie from the original's."
        captions["classification"] = "How often a bootstrap model would change the decision."
    figures = [
        Figure(caption, partial(result.plot, kind=kind), (5.2, 5.2) if place < 2 else WIDE)
        for place, (kind, caption) in enumerate(captions.items())
    ]
    return Section("Instability", "items 12c and 23a", result.printout()[1:4], figures)
