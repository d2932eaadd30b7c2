"""The methods paragraph of an internal validation, from what was run."""

from __future__ import annotations

from typing import Any

from rmscal.display.numbers import percent, significant
from rmscal.formula.predictors import Predictor
from rmscal.models.fits.fit import Fit
from rmscal.regression.clusters import cluster_note
from rmscal.regression.refitting import RegressionModel
from rmscal.regression.stepdown import StepDown
from rmscal.verbs.internal.study import Study


def internal_methods(
    study: Study, fit: Any, results: dict[str, Any], censoring: list[str]
) -> list[str]:
    model, record = study.model, results["validate"].resampled.record
    step_down = model.step_down if isinstance(model, RegressionModel) else None
    sentences = [_fitting(study)]
    if isinstance(fit, Fit):
        sentences += filter(None, map(_coding, fit.design.predictors))
        sentences += _terms(fit)
        if n_clusters := fit.estimate.n_clusters:
            sentences.append(cluster_note(n_clusters))
    sentences += [_selection(step_down)] if step_down else []
    sentences.append(
        f"Performance was corrected for overfitting by {record.description}, with {model.description} "
        "repeated in each."
    )
    sentences += record.failures.notes()
    if study.subset is not None:
        sentences.append(f"It was measured in a subset of {study.subset.sum():,} subjects.")
    names, usefulness = results["validate"].table.index, ""
    line = "the jointly fitted calibration intercept and slope"
    measures = f"R2, the mean squared error, {line}"
    if "AUC" in names:
        measures = "the AUC and the Brier score at the horizon, Harrell's C, the calibration slope"
    elif model.outcome.is_risk:
        measures = f"the AUC (C), the Brier score, Nagelkerke's R2, {line}"
    if model.outcome.is_risk:
        usefulness = ", and clinical usefulness by net benefit"
    curve = f"a {model.outcome.smoother(None)} calibration curve"
    sentences.append(f"It was measured by {measures}, and {curve}{usefulness}.")
    sentences += censoring
    if model.outcome.indexes_of_target():
        sentences.append(
            f"These measures are of the predicted risk of {study.model.outcome.label}."
        )
    if record.conf_int:
        sentences.append(
            f"The corrected values have the approximate {percent(record.conf_int)} bootstrap "
            "limits of rms 8.1."
        )
    if "instability" in results:
        sentences.append("Instability was examined in the same resamples (Riley and Collins 2023).")
    if "assess" in results and len(results["assess"].counts) > 1:
        by = results["assess"].calibration.by or "subgroup"
        sentences.append(f"Performance was also assessed by {by}, from out-of-fold predictions.")
    return sentences


def _fitting(study: Study) -> str:
    model, rows, outcome = study.model, study.model.rows, study.model.outcome
    kind = model.regression.family.words if isinstance(model, RegressionModel) else "prediction"
    sentence = f"A {kind} model of {outcome.name} was fitted to {model.n_subjects:,} subjects"
    if outcome.is_risk:
        sentence += f", {study.n_events:,} of them with {outcome.label}"
    if rows.sampling_weight is not None:
        sentence += ", with sampling weights"
    if left_out := int((~model.origin.used).sum()):
        sentence += f"; {left_out:,} incomplete rows were left out, and none was imputed"
    return sentence + "."


def _coding(predictor: Predictor) -> str:
    knots = ", ".join(significant(knot, 4) for knot in predictor.numbers)
    how = {
        "rcs": f"a restricted cubic spline with knots at {knots}",
        "lsp": f"a linear spline with knots at {knots}",
        "pol": f"a polynomial of degree {len(predictor.numbers)}",
    }.get(predictor.coding)
    return f"The predictor {predictor.expression} was modelled by {how}." if how else ""


def _terms(fit: Fit) -> list[str]:
    design = fit.design
    terms = (
        " by ".join(str(design.predictors[m].expression) for m in term.members)
        for term in design.terms
    )
    sentences = [f"The terms were {', '.join(terms)}."]
    if design.offsets:
        sentences.append(f"The offset was {' + '.join(map(str, design.offsets))}.")
    if fit.penalty:
        factors = {significant(factor) for factor in fit.penalty.values()}
        each = ", ".join(
            f"{factor:g} for {kind.replace('_', ' ')} terms" for kind, factor in fit.penalty.items()
        )
        sentences.append(
            f"A fixed ridge penalty was applied: {factors.pop() if len(factors) == 1 else each}."
        )
    return sentences


def _selection(step_down: StepDown) -> str:
    rule = f"a significance level of {step_down.sls:g}" if step_down.rule == "p" else "AIC"
    if step_down.aics != 0:
        rule += f" (threshold {step_down.aics:g})"
    forced = f", with {step_down.forced.sum()} of them forced in" if step_down.forced.any() else ""
    return (
        f"Terms were selected by fast backward elimination on {rule}, using {step_down.type} "
        f"statistics{forced}."
    )
