"""The report on a model and its own data: one pass over the resamples serves every section."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rmscal.data.frames import named_column
from rmscal.data.groups import names_in
from rmscal.display.numbers import percent, rounded, with_limits
from rmscal.display.printout import Heading, Note, Part, Table
from rmscal.errors import RmscalError
from rmscal.models.fits.fit import Fit
from rmscal.regression.refitting import RegressionModel
from rmscal.reporting import internal_groups, python_code, r_code
from rmscal.reporting.methods import internal_methods
from rmscal.reporting.model_section import model_sections
from rmscal.reporting.page import WIDE, Figure, Section
from rmscal.reporting.request import Findings, Request
from rmscal.reporting.subgroups import subgroups
from rmscal.resampling.bootstrap import Bootstrap
from rmscal.resampling.plan import Plan
from rmscal.verbs.decision_curve import chosen_thresholds, corrected_decision_curve
from rmscal.verbs.external.assess import Assessment
from rmscal.verbs.external.model_pairs import cluster_column
from rmscal.verbs.internal.calibrate import calibration, calibration_gap
from rmscal.verbs.internal.instability import Instability, instability_of, watch_spread
from rmscal.verbs.internal.study import Study
from rmscal.verbs.internal.validate import Validation, validation

RESAMPLES = 500
_HEADLINES = {
    "AUC": "AUC at the horizon",
    "Dxy": "AUC (C)",
    "B": "Brier score",
    "Brier": "Brier score",
    "R2": "Nagelkerke R2",
    "Intercept": "Calibration intercept",
    "R-square": "R2",
    "MSE": "Mean squared error",
    "Slope": "Calibration slope",
}
_IN_THE_SUMMARY = ("AUC at the horizon", "AUC (C)", "Harrell's C", "R2", "Calibration slope")


def internal(request: Request) -> Findings:
    fit, options = request.subject, request.options
    if request.weights is not None or request.event is not None:
        raise RmscalError("With a fit, weights= and event= belong in the call that fits it.")
    with Study.open(fit, options, "report", RESAMPLES) as study:
        if options["B"] is None and isinstance(study.plan, Bootstrap):  # for the code to repeat
            options = options | {"B": study.plan.size}
        smoother = study.model.outcome.smoother(None)
        if request.by is not None:
            study.model.outcome.require_risk("by=")
        results, of_event = _resample(study, request.cuts)
        record, seed = results["validate"].resampled.record, results["validate"].seed
        apparent, caveat, censoring = None, "", list[str]()
        if study.model.outcome.is_risk:
            apparent, censoring = internal_groups.apparent(study)
            results["assess"] = apparent
            if request.by is not None or study.model.may_memorise:
                results["assess"], caveat = internal_groups.out_of_fold(study, record, request.by)
        headlines = _headlines(of_event, apparent)
        if isinstance(fit, Fit) and options["cluster"] is not None:
            fit = fit.with_cluster(options["cluster"])
        sections = [
            _data(study, fit),
            *model_sections(study, fit),
            _performance(results["validate"], headlines),
            _curves(results, smoother),
            _instability(results.get("instability")),
        ]
    if "assess" in results:
        sections += subgroups(results["assess"], caveat)
    shown = headlines.loc[headlines.index.isin(_IN_THE_SUMMARY), "Corrected"]
    summary = (
        f"n = {study.model.n_subjects:,}{_subset(study)}. Corrected for overfitting by "
        f"{record.description}: "
        + "; ".join(
            f"{name.replace('Calibration', 'calibration')} {value}" for name, value in shown.items()
        )
        + f"; mean absolute calibration error {rounded(results['calibrate'].mae, 3)}."
    )
    methods = internal_methods(study, fit, results, censoring)
    findings = Findings(
        f"Internal validation: {study.model.outcome.label}",
        summary,
        sections,
        methods,
        results,
        seed,
    )
    findings.methods_items = "items 12a, 12c and 12e"
    if isinstance(fit, Fit):  # only then are missing values and the predictors' coding known
        findings.methods_items = "items 11, 12a to 12c and 12e"
    request = replace(request, options=options)
    by_names = names_in(request.by, int(study.model.origin.used.sum()))
    findings.code["Python"] = python_code.internal(request, seed, list(results), by_names)
    if isinstance(fit, Fit) and study.plan.name != Plan.name:  # R has no plan of the user's
        origin = study.model.origin
        if options["cluster"] is None and origin.cluster is not None:  # R's verbs inherit none
            options = options | {"cluster": cluster_column(fit) or origin.cluster}
        findings.code["R"] = r_code.internal(request, replace(study, options=options), seed)
    return findings


def _subset(study: Study) -> str:
    if study.subset is None:
        return ""
    condition = named_column(study.options["subset"])
    which = f"with {condition}" if condition else "in the subset"
    return f", of whom the {study.subset.sum():,} {which} are scored"


def _resample(study: Study, thresholds: list[float]) -> tuple[dict[str, Any], Validation]:
    """Each verb's result, and the indexes of the one event that the report is about."""
    outcome, gap = study.model.outcome, calibration_gap(study)
    benefit = outcome.net_benefit(chosen_thresholds())
    measures: dict[str, Any] = {"indexes": study.model.indexes(study.as_rms), "gap": gap}
    if outcome.is_risk:
        measures["benefit"] = benefit
    if of_target := outcome.indexes_of_target():
        measures["event"] = of_target
    spread = None
    if study.plan.name == "boot":
        spread = watch_spread(study, thresholds[0] if thresholds else None, study.conf_int or 0.95)
    run = study.run(list(measures.values()), [spread] if spread else [])
    resampled = dict(zip(measures, run, strict=True))
    results: dict[str, Any] = {
        "validate": validation(study, measures["indexes"], resampled["indexes"]),
        "calibrate": calibration(study, gap, resampled["gap"]),
    }
    if outcome.is_risk:
        results["decision_curve"] = corrected_decision_curve(study, benefit, resampled["benefit"])
    if spread:
        results["instability"] = instability_of(study, spread, gap, resampled["gap"])
    if of_target:
        return results, validation(study, of_target, resampled["event"])
    return results, results["validate"]


def _data(study: Study, fit: Any) -> Section:
    model, rows, used = study.model, study.model.rows, study.model.origin.used
    counts = {"Rows": len(used), "Left out": (~used).sum(), "Used": used.sum()}
    counts |= {} if model.n_subjects == used.sum() else {"Subjects": model.n_subjects}
    if (cluster := study.units.cluster) is not None:
        counts["Clusters"] = cluster.max() + 1
    notes = rows.weight_notes()
    if model.outcome.is_risk:
        counts[f"With {study.model.outcome.label}"] = events = study.n_events
        if isinstance(model, RegressionModel) and model.regression.n_intercepts == 1:
            fewer, slopes = min(events, rows.n_subjects - events), len(model.regression.names) - 1
            notes.append(
                f"The rarer outcome has {fewer / slopes:.1f} subjects per candidate coefficient."
            )
    parts: list[Part] = [Table(list(counts), [[f"{count:,}" for count in counts.values()]], 0)]
    if isinstance(fit, Fit) and fit.data and fit.data.dropped:
        reasons = [[reason, f"{count:,}"] for reason, count in fit.data.dropped.items()]
        parts.append(Table(["Reason to leave a row out", "Rows"], reasons))
    items = "items 11, 20a and 21" if isinstance(model, RegressionModel) else "items 20a and 21"
    return Section("Data", items, [*parts, *map(Note, notes)])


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
    names = _HEADLINES | ({"Dxy": "Harrell's C"} if "AUC" in table.index else {})
    for name, measure in (("Dxy", "AUC"), ("AUC", "AUC"), ("B", "Brier"), ("Brier", "Brier")):
        if apparent and name in table.index:
            own = apparent.overall.loc[measure]
            if np.isclose(own["estimate"], table.loc[name, "index.orig"]):  # as_rms may differ
                cells.loc[name, "Apparent"] = with_limits(own, 3)
    return cells.rename(index=names)


def _performance(result: Validation, headlines: pd.DataFrame) -> Section:
    level = result.resampled.record.conf_int
    title = f"Apparent and corrected performance for {result.event}"
    if level:
        title += f", with {percent(level)} limits"
    parts = [
        Heading(title),
        Table.of(headlines),
        Heading("All of rms's indexes" + (", for the whole model" if result.whole_outcome else "")),
        *result.printout(),
    ]
    return Section("Performance", "items 12c and 23a", parts)


def _curves(results: dict[str, Any], smoother: object) -> Section:
    curve = results["calibrate"]
    figures = [
        Figure(f"Observed against predicted ({smoother}), before and after correction.", curve.plot)
    ]
    parts = [curve.errors(), *curve.left_out(), *map(Note, curve.resampled.corrections)]
    if benefit := results.get("decision_curve"):
        figures.append(Figure("Net benefit at each decision threshold.", benefit.plot, WIDE))
    return Section(
        "Calibration and net benefit" if benefit else "Calibration",
        "items 12e and 23a",
        parts,
        figures,
    )


def _instability(result: Instability | None) -> Section:
    if result is None:
        return Section("Instability", "", [Note("It needs the bootstrap: see instability().")])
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
    return Section("Instability", "items 12c and 23a", result.findings(), figures)
