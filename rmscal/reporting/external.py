"""The report on predictions that were made without these outcomes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from rmscal.data.frames import Frame
from rmscal.data.groups import OVERALL, names_in
from rmscal.data.surv import Surv
from rmscal.display.numbers import percent, with_limits
from rmscal.display.printout import Note, Part, Table
from rmscal.errors import RmscalError, confidence_level
from rmscal.models.fits.fit import Fit
from rmscal.reporting import python_code
from rmscal.reporting.model_section import equation_parts
from rmscal.reporting.page import WIDE, Figure, Section
from rmscal.reporting.request import Findings, Request
from rmscal.reporting.subgroups import subgroups, without_small_groups
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import changed
from rmscal.verbs.decision_curve import chosen_thresholds, decision_curve_of
from rmscal.verbs.external.assess import Assessment, assessment
from rmscal.verbs.external.censored import observe_at
from rmscal.verbs.external.model_pairs import cluster_in, risks_and_outcomes
from rmscal.verbs.external.observations import Observations


def external(request: Request) -> Findings:
    options, model = request.options, request.subject if isinstance(request.subject, Fit) else None
    for name in changed(ResamplingOptions, options):
        if name not in ("seed", "cluster", "conf_int", "u"):
            raise RmscalError(f"{name}= is for resampling a fit, not for external validation.")
    u, cluster = options["u"], options["cluster"]
    if model and request.data is not None and cluster is None:
        cluster = cluster_in(model, Frame(request.data))
        request = replace(request, options=options | {"cluster": cluster})
    columns = {"weights": request.weights, "cluster": cluster, "by": request.by}
    p, y = request.subject, request.y
    if request.data is not None:
        frame = Frame(request.data)
        by = columns.pop("by")
        columns = {n: v if v is None else frame.beside(n, v) for n, v in columns.items()}
        columns["by"] = [frame.series(name) for name in names_in(by, len(frame))] or by
        if model:
            p, y = risks_and_outcomes(model, request.data, y, request.event, u)
        else:
            p, y = frame.beside("p", p), y if isinstance(y, Surv) else frame.beside("y", y)
    elif model:
        raise RmscalError("To validate a model on new rows, pass them as data=.")
    level = confidence_level(options["conf_int"])
    seen = observe_at(p, y, u, request.event, **columns)
    result = assessment(without_small_groups(seen), options["seed"], request.cuts, level=level)
    benefit = decision_curve_of(seen, chosen_thresholds(), level)
    counts = [
        f"{count:,}"
        for count in (len(seen.used), (~seen.used).sum(), seen.n, int(seen.cases.sum()))
    ]
    data: list[Part] = [Table(["Rows", "Left out", "Used", f"With {seen.event}"], [counts], 0)]
    smoother, limits = result.calibration.smoother, f"{percent(level)} confidence limits"
    sections = [
        Section("Data", "items 11, 20a and 21", [*data, *map(Note, seen.dropped)]),
        *([_model(model, u)] if model else []),
        Section("Performance", "item 23a", [*result.overall_printout(), *map(Note, result.notes)]),
        Section(
            "Calibration and net benefit",
            "items 12e and 23a",
            [],
            [
                Figure(
                    f"The {smoother} calibration curve, with {limits}.",
                    partial(result.plot, group=OVERALL),
                ),
                Figure(
                    f"Net benefit at each decision threshold, with {limits}.", benefit.plot, WIDE
                ),
            ],
        ),
        *subgroups(result),
    ]
    auc, ratio, slope = (
        with_limits(result.overall.loc[name]) for name in ("AUC", "Observed/expected", "Slope")
    )
    summary = f"{seen.heading()}. AUC {auc}; observed/expected {ratio}; calibration slope {slope}."
    summary += f" {result.verdict}"
    results = {"assess": result, "decision_curve": benefit}
    findings = Findings(
        f"External validation: {seen.event}",
        summary,
        sections,
        _methods(seen, result, model),
        results,
        result.seed,
    )
    findings.code["Python"] = python_code.external(request, result.seed)
    return findings


def _model(model: Fit, u: float | None) -> Section:
    parts: list[Part] = [
        *map(Note, model.notes),
        *equation_parts(model, u),
    ]
    return Section("Model", "item 12g", parts)


def _methods(seen: Observations, result: Assessment, model: Fit | None) -> list[str]:
    origin = "were computed from the model's equation and " if model else ""
    left_out = (
        f" ({(~seen.used).sum():,} incomplete rows were left out)" if not seen.used.all() else ""
    )
    ranks, auc = "the AUC", " (DeLong's method for the AUC)"
    if "Uno's C" in result.overall.index:
        ranks, auc = "the AUC at the horizon, Harrell's C and Uno's C", ""
    sentences = [
        f"Predicted risks of {seen.event} {origin}were compared with the outcomes of {seen.n:,} "
        f"subjects, {seen.cases.sum():,} of whom had the event{left_out}.",
        *seen.definitions(),
        f"Discrimination was measured by {ranks}, and overall accuracy by the Brier score and log "
        "loss.",
        "Calibration was measured by the ratio of observed to expected events, "
        "calibration-in-the-large (the intercept with the slope held at 1), the calibration slope, and "
        f"a {result.calibration.smoother} curve with its mean (ICI), median, 90th percentile and "
        "largest distance from the diagonal.",
        "Clinical usefulness was measured by net benefit.",
        f"The {percent(result.calibration.conf_int)} intervals come from influence functions{auc}, "
        "and for distances from the diagonal from 1,000 simulated curves.",
    ]
    if seen.weights is not None:
        sentences.append("Estimates and intervals use sampling weights.")
    if seen.cluster is not None:
        sentences.append(f"Intervals allow for {seen.survey.n_units:,} clusters.")
    if len(result.counts) > 1:
        sentences.append(f"Performance was also assessed by {seen.by_name or 'subgroup'}.")
    return sentences
