"""The Cox models that R and rmscal both run. `r/run_cases.R` says what each step means in R."""

from __future__ import annotations

from typing import Any

Case = dict[str, Any]

# The formula, the horizon, and how many subjects each of `calibrate`'s groups has.
MODELS: dict[str, tuple[str, float, int]] = {
    "gbsg Cox": ("Surv(rfstime, status) ~ rcs(age, 4) + rcs(log(pgr + 1), 4) + sqrt(nodes) + scored(grade) + hormon", 1500, 100),
    "gbsg strata": ("Surv(rfstime, status) ~ rcs(age, 3) + log(nodes) + size + strat(hormon)", 1000, 150),
    "pbc Cox": ("Surv(time, status == 2) ~ age + log(bili) + rcs(albumin, 3) + log(protime) + edema + sex + platelet", 2000, 80),
    "pbc strata": ("Surv(time, status > 0) ~ age + log(bili) * strat(hepato) + albumin + strat(trt)", 1500, 60),
    "Melanoma Cox": ("Surv(time, status == 1) ~ sex * ulcer + rcs(log(thickness), 3) + age", 1800, 50),
    "lung": ("Surv(time, status) ~ age + sex + ph.ecog + pol(wt.loss, 2) + pat.karno", 365, 50),
    "veteran": ("Surv(time, status) ~ rcs(karno, 3) + celltype + trt + age + diagtime", 100, 30),
    "mgus2": ("Surv(futime, death) ~ rcs(age, 4) * sex + hgb + log(creat) + mspike", 120, 150),
    "kidney": ("Surv(time, status) ~ age + sex + disease", 100, 25),
    "heart": ("Surv(start, stop, event) ~ age + year + surgery + transplant", 200, 0),
    "flchain skewed": ("Surv(futime, death) ~ kappa * lambda + creatinine", 3000, 1000),
    "rotterdam": ("Surv(dtime, death) ~ rcs(age, 4) + size + rcs(nodes, c(0, 1, 9)) + catg(grade) + log(pgr + 1) + chemo", 1826, 150),
}  # fmt: skip

CV, OUT_OF_BAG, PERMUTE = ({"method": m} for m in ("crossvalidation", ".632", "randomization"))
BW = {"bw": True}
BY_P = {"bw": True, "rule": "p", "sls": 0.2, "type": "individual"}

# model, label, options of validate and calibrate, options of the fit
RESAMPLED: list[tuple[str, str, Case, Case]] = [
    *((model, "boot", {}, {}) for model in MODELS if model != "flchain skewed"),
    *((model, "folds", {**CV, "B": 5}, {}) for model in ("gbsg Cox", "gbsg strata", "veteran", "mgus2")),
    *((model, ".632", OUT_OF_BAG, {}) for model in ("pbc Cox", "lung", "gbsg strata")),
    *((model, "permuted", PERMUTE, {}) for model in ("Melanoma Cox", "veteran", "gbsg strata")),
    *((model, "step-down", BW, {}) for model in ("pbc Cox", "lung", "veteran", "gbsg strata")),
    *((model, "step-down by p", BY_P, {}) for model in ("gbsg Cox", "mgus2")),
    ("lung", "forced", {**BW, "force": [1]}, {}),
    ("veteran", "step-down folds", {**BW, **CV, "B": 4}, {}),
    ("Melanoma Cox", "grouped", {"group": "ulcer"}, {}),
    ("kidney", "clustered", {"cluster": "id"}, {}),
    ("heart", "by subject", {"cluster": "id"}, {}),
    ("gbsg Cox", "subset", {"subset": "meno == 1"}, {}),
    ("mgus2", "Breslow", {}, {"ties": "breslow"}),
    ("veteran", "Breslow", {}, {"ties": "breslow"}),
    ("lung", "to the maximum", {}, {"eps": 1e-9}),
    ("flchain skewed", "halved steps", {"B": 10}, {}),
]  # fmt: skip

# By riskRegression: the formula, the cause, and the horizons.
COMPETING = {
    "pbc": ("Surv(time, status) ~ age + log(bili) + albumin", 2, [1000, 3000]),
    "pbc strata": ("Surv(time, status) ~ age + albumin + strat(sex)", 1, [2000]),
    "mgus2": ("Surv(ptime, ifelse(pstat == 1, 1, 2 * death)) ~ age + sex + dxyr", 1, [60, 120]),
    "veteran four causes": ("Surv(time, status * (1 + diagtime %% 4)) ~ karno + age", 1, [50]),
}


def _case(model: str, steps: list[Case], **fields: Any) -> Case:
    formula, u, _ = MODELS[model]
    data = model.split()[0]
    return {"data": data, "fit": "cph", "formula": formula, "u": u, **fields, "steps": steps}


def cox_cases() -> dict[str, Case]:
    """By name. R's `calibrate` cannot take start-stop rows."""
    cases = {}
    for model, (_, u, _) in MODELS.items():
        steps = [{"call": call} for call in ("fit", "anova", "effects", "predict", "fastbw")]
        steps += [{"call": "survival", "times": [u / 2, u]}, {"call": "proportional"}]
        cases[f"{model}: model"] = _case(model, steps)
    for seed, (model, label, options, fields) in enumerate(RESAMPLED, start=1):
        formula, u, m = MODELS[model]
        steps = [{"call": "fit"}] if fields else []
        steps.append({"call": "validate", **options, **({"u": u} if "strat" in formula else {})})
        if m:
            steps.append({"call": "calibrate", **options, "u": u, "m": m, "cmethod": "KM"})
        steps.append({"call": "next_draw"})
        cases[f"{model}: {label}"] = _case(model, steps, seed=seed, **fields)
    cuts = {"call": "calibrate", "u": 365, "cuts": [0, 0.35, 0.5, 1], "cmethod": "KM"}
    cases["lung: given cuts"] = _case("lung", [cuts], seed=1)
    for label, (formula, cause, times) in COMPETING.items():
        cases[f"{label}: competing risks"] = {
            "data": label.split()[0],
            "fit": "CSC",
            "formula": formula,
            "cause": cause,
            "steps": [{"call": "absolute_risk", "times": times}],
        }
    return cases
