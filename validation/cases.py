"""The cases that R and rmscal both run. `r/run_cases.R` says what each step means in R."""

from __future__ import annotations

from typing import Any

from validation.cox_cases import cox_cases

Case = dict[str, Any]

MODELS: dict[str, Case] = {
    "birthwt": {"formula": "low ~ age + lwt + catg(race) + smoke + ht + ui"},
    "birthwt splines": {"formula": "low ~ rcs(age, 4) + rcs(lwt, 3) * smoke + ht"},
    "birthwt rare level": {"formula": "low ~ age + lwt + catg(ptl)"},
    "birthwt weight": {"fit": "ols", "formula": "bwt ~ rcs(age, 3) + lwt + catg(race) + smoke + ui"},
    "Pima.tr2": {"formula": "type ~ rcs(glu, 4) + rcs(bmi, 3) + pol(age, 2) + log(ped) + bp + npreg"},
    "Pima.tr2 restricted": {"formula": "type ~ rcs(glu, 4) + rcs(age, 3) + rcs(glu, 4) %ia% rcs(age, 3)"},
    "Pima.tr2 everything": {"formula": "type ~ ."},
    "biopsy": {"formula": "class ~ V1 + V4 + V6 + V7"},
    "nodal tied": {"formula": "r ~ stage + xray"},
    "infert": {"formula": "case ~ scored(spontaneous) + induced + education + lsp(age, c(28, 35))"},
    "infert crossed": {"formula": "case ~ (spontaneous + induced + parity)^2"},
    "Melanoma": {"formula": "status == 1 ~ sex * ulcer + rcs(log(thickness), 3) + age"},
    "kyphosis": {"formula": "Kyphosis ~ pol(Age, 2) + Number + Start"},
    "remission separated": {"formula": "r ~ LI"},
    "urine": {"formula": "r ~ gravity + ph + urea + calc"},
    "bacteria": {"formula": "y ~ trt + rcs(week, c(1, 4, 8)) + hilo"},
    "Cars93 rare level": {"formula": "Origin ~ Cylinders + Width + I(RPM / 1000)"},
    "gbsg": {"formula": "status ~ rcs(age, 4) + rcs(pgr, 4) + sqrt(nodes) + scored(grade) + hormon"},
    "gbsg grade": {"formula": "grade ~ age + rcs(size, 3) + log(pgr + 1) + meno"},
    "pbc stage": {"formula": "stage ~ age + sex + log(bili) + rcs(albumin, 3) + platelet"},
    "pbc bilirubin": {"fit": "ols", "formula": "log(bili) ~ rcs(albumin, 3) * sex + age + copper + edema"},
    # The levels are in the order that R gives them when it reads the file.
    "housing": {"formula": "factor(Sat, c('High', 'Low', 'Medium')) ~ Infl + Type + Cont", "repeat_by": "Freq"},
    "housing binary": {"formula": "Sat == 'High' ~ Infl * Cont + Type", "repeat_by": "Freq"},
    "Boston": {"fit": "ols", "formula": "medv ~ rcs(lstat, 5) + rcs(rm, 4) + rcs(zn, 4) + chas + age + indus"},
    "Boston three-way": {"fit": "ols", "formula": "medv ~ rcs(lstat, 3) * rm * chas"},
    "airquality": {"fit": "ols", "formula": "Ozone ~ rcs(Temp, 3) * rcs(Wind, 3) + Solar.R + catg(Month)"},
    "airquality month": {"formula": "Month ~ Temp + Wind"},
    "swiss": {"fit": "ols", "formula": "Fertility ~ ."},
}  # fmt: skip

CV, OUT_OF_BAG, PERMUTE = ({"method": m} for m in ("crossvalidation", ".632", "randomization"))
BW = {"bw": True}
BY_P = {"bw": True, "rule": "p", "sls": 0.2, "type": "individual"}
BY_KIND = {"simple": 2, "nonlinear": 10, "interaction": 15}

# model, label, options of validate and calibrate, other fields of the case
RESAMPLED: list[tuple[str, str, Case, Case]] = [
    *((model, "boot", {}, {}) for model in MODELS),
    *((model, "folds", {**CV, "B": 5}, {}) for model in ("birthwt", "Pima.tr2", "gbsg", "pbc stage", "Boston", "swiss")),
    *((model, ".632", OUT_OF_BAG, {}) for model in ("birthwt", "birthwt rare level", "Melanoma", "gbsg grade", "Boston")),
    *((model, "permuted", PERMUTE, {}) for model in ("infert", "housing binary", "gbsg grade", "airquality")),
    *((model, "step-down", BW, {}) for model in ("Pima.tr2", "gbsg", "pbc stage", "Boston", "swiss")),
    *((model, "step-down by p", BY_P, {}) for model in ("birthwt", "Melanoma", "gbsg grade", "birthwt weight")),
    *((model, "penalised", {}, {"penalty": 5}) for model in ("birthwt", "Cars93 rare level", "pbc stage", "Boston")),
    *((model, "penalised by kind", {}, {"penalty": BY_KIND}) for model in ("birthwt splines", "airquality")),
    ("birthwt", "forced", {**BW, "force": [1, 3]}, {}),
    ("Pima.tr2", "aics", {**BW, "aics": 4}, {}),
    ("Pima.tr2", "penalised step-down", BW, {"penalty": 3}),
    ("biopsy", "step-down folds", {**BW, **CV, "B": 10}, {}),
    ("gbsg", "step-down .632", {**BW, **OUT_OF_BAG}, {}),
    ("birthwt", "grouped by outcome", {"group": "low"}, {}),
    ("birthwt", "group of one", {"group": "ptl"}, {}),
    ("pbc stage", "grouped", {"group": "stage"}, {}),
    ("bacteria", "clustered", {"cluster": "ID"}, {}),
    ("infert", "clustered", {"cluster": "stratum"}, {}),
    ("airquality", "clustered", {"cluster": "Day"}, {}),
    ("pbc stage", "first intercept", {"kint": 1}, {}),
    ("pbc stage", "last intercept", {"kint": 3}, {}),
    ("birthwt", "90% limits", {"conf_int": 0.9}, {}),
    ("birthwt", "few resamples", {"B": 7}, {}),
    ("birthwt", "old sampler", {}, {"rounding": True}),
    ("birthwt", "subset", {"subset": "age > 22"}, {}),
    ("birthwt", "penalised subset", {"subset": "smoke == 0"}, {"penalty": 5}),
    ("birthwt weight", "subset", {"subset": "lwt < 140"}, {}),
    ("Pima.tr2", "step-down subset", {"subset": "age > 25", **BW}, {}),
    ("gbsg", "subset .632", {"subset": "meno == 1", **OUT_OF_BAG}, {}),
    ("pbc stage", "subset folds", {"subset": "age > 45", **CV, "B": 3}, {}),
]  # fmt: skip

# model, label, step, its options
ON_A_FIT: list[tuple[str, str, str, Case]] = [
    ("birthwt splines", "likelihood ratios", "anova", {"test": "LR"}),
    ("pbc stage", "likelihood ratios", "anova", {"test": "LR"}),
    ("birthwt splines", "chosen tests", "anova", {"variables": ["age", "lwt"]}),
    ("birthwt splines", "tests in another order", "anova", {"variables": ["ht", "smoke", "lwt"]}),
    ("Boston", "chosen tests", "anova", {"variables": ["lstat", "age"]}),
    ("pbc stage", "each level", "levels", {}),
    ("birthwt splines", "against the typical", "partial", {"variable": "lwt", "values": [100, 150, 200], "at": {"smoke": 1}, "ref_zero": True}),
    ("Boston", "individual limits", "partial", {"variable": "rm", "values": [5, 6, 7], "conf_type": "individual"}),
]  # fmt: skip

EXTERNAL = {
    "birthwt": "smoke", "Pima.tr2 everything": "age", "biopsy": None, "infert": "induced",
    "Melanoma": "sex", "gbsg": "meno",
}  # fmt: skip

# Each has been traced to R's stopping rule; see the tolerances.
R_STOPS_EARLY = ("Cars93 rare level: model",)


def _case(model: str, steps: list[Case], **fields: Any) -> Case:
    return {"data": model.split()[0], "fit": "lrm", **MODELS[model], **fields, "steps": steps}


def _steps(*calls: str, **options: Any) -> list[Case]:
    return [{"call": call, **options} for call in calls]


def all_cases() -> dict[str, Case]:
    """By name. A case's steps share one stream, so `calibrate` continues from `validate`."""
    cases = {
        "InstEval example": {
            "data": "InstEval",
            "rows": {"seed": 124, "size": 1000},
            "fit": "lrm",
            "formula": "y > 3 ~ studage + lectage + service + dept",
            "steps": [
                *_steps("fit", "loess"),
                *_steps("calibrate", B=400),
                *_steps("validate", "next_draw"),
            ],
        }
    }
    for model in MODELS:
        cases[f"{model}: model"] = _case(
            model, _steps("fit", "anova", "effects", "predict", "fastbw")
        )
    for seed, (model, label, options, fields) in enumerate(RESAMPLED, start=1):
        steps = [*_steps("validate", "calibrate", **options), *_steps("next_draw")]
        steps = _steps("fit") + steps if "penalty" in fields else steps
        cases[f"{model}: {label}"] = _case(model, steps, seed=seed, **fields)
    for model, label, call, options in ON_A_FIT:
        cases[f"{model}: {label}"] = _case(model, _steps(call, **options))
    for label, options in (
        ("given grid", {"predy": [0.5, 0.1, 0.3, 0.99]}),
        ("loess", {"smoother": "loess"}),
    ):
        cases[f"birthwt: {label}"] = _case("birthwt", _steps("calibrate", **options), seed=1)
    for model, penalty in (
        ("birthwt", [1, 4, 16]),
        ("Boston", [1, 4, 16]),
        ("pbc stage", [2, 20]),
        ("birthwt splines", {"simple": [0, 3], "nonlinear": [1, 10], "interaction": [5, 50]}),
    ):
        cases[f"{model}: pentrace"] = _case(model, _steps("pentrace", penalty=penalty))
    for model, smaller in (
        ("birthwt", "low ~ age + lwt"),
        ("swiss", "Fertility ~ Education"),
        ("gbsg grade", "grade ~ age"),
    ):
        cases[f"{model}: lrtest"] = _case(model, _steps("lrtest", formula=smaller))
    for model, group in EXTERNAL.items():
        cases[f"{model}: external"] = _case(
            model, _steps("external", **({"group": group} if group else {}))
        )
    for name in R_STOPS_EARLY:
        cases[name]["tolerance"] = "R stops early"
    return cases | cox_cases()
