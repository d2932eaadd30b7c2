"""Fitting, what is run on a fit, and a user's own procedure."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd
import statsmodels.formula.api as smf
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import RepeatedKFold, cross_validate

import rmscal as rc
from benchmarks import inputs
from benchmarks.case import Case, simple

SHAPES = [
    (1000, 10, "plain"),
    (10_000, 20, "plain"),
    (10_000, 150, "dummies"),
    (100_000, 30, "rare"),
]
ON_A_FIT = {
    "anova": (lambda fit, data: fit.anova(), "anova(fit)"),
    "effects": (
        lambda fit, data: fit.effects(),
        "dd <<- datadist(d); options(datadist = 'dd'); summary(fit); options(datadist = NULL)",
    ),
    "predict": (
        lambda fit, data: fit.predict(data, conf_int=0.95),
        "predict(fit, d, conf.int = 0.95)",
    ),
    "fastbw": (lambda fit, data: rc.fastbw(fit), "fastbw(fit)"),
    "pentrace": (lambda fit, data: rc.pentrace(fit, [1, 2, 4, 8]), "pentrace(fit, c(1, 2, 4, 8))"),
}


def cases() -> Iterator[Case]:
    peers = {"rms": f"lrm({inputs.EXAMPLE}, d, x = TRUE, y = TRUE)"}
    yield Case(
        "lrm",
        "the example",
        inputs.example,
        simple(partial(rc.lrm, inputs.EXAMPLE)),
        peers,
        None,
        "d <- example()",
    )
    for shape in SHAPES:
        data, label = partial(inputs.cohort, *shape), inputs.label(*shape)
        for work, fitter, outcome in (
            ("lrm", "lrm", "y"),
            ("lrm, ordinal", "lrm", "grade"),
            ("ols", "ols", "score"),
        ):
            formula = inputs.formula(outcome, inputs.cohort(100, *shape[1:]))
            peers = {"rms": f"{fitter}({formula}, d, x = TRUE, y = TRUE)"}
            if work == "lrm":
                peers["statsmodels"] = simple(
                    lambda data, formula=formula: smf.logit(formula, data).fit(disp=0)
                )
            yield Case(
                work,
                label,
                data,
                simple(partial(getattr(rc, fitter), formula)),
                peers,
                2 if shape[0] > 1000 else None,
            )
        formula = inputs.formula("y", inputs.cohort(100, *shape[1:]))
        setup = f"fit <- lrm({formula}, d, x = TRUE, y = TRUE)"
        for work, (call, code) in ON_A_FIT.items() if shape[2] != "dummies" else ():
            yield Case(
                work, label, data, partial(_on_a_fit, call, formula), {"rms": code}, None, setup
            )
        if shape[2] == "plain":
            peers = {"R by hand": "instability_by_hand(fit, 200)"}
            yield Case(
                "instability",
                f"{label}, B=200",
                data,
                partial(_instability, formula),
                peers,
                2,
                setup,
            )
            yield Case(
                "read",
                f"CSV, {label}",
                data,
                partial(_read, rc.read),
                {"read.csv": "read.csv(written)", "pandas, no checks": partial(_read, pd.read_csv)},
                None,
            )
    for label, data in {
        "300,000 x 20": partial(_table, 300_000),
        "1,000 x 20": partial(_table, 1000),
    }.items():
        peer = {"pandas, exact doubles": partial(_read, _exact_pandas)}
        target = 0.5 if label.startswith("300") else None
        yield Case("read", f"clean CSV, {label}", data, partial(_read, rc.read), peer, target)
    peers = {
        "scikit-learn, 1 core": partial(_cross_validate, cores=1),
        "2 cores": partial(_cross_validate, cores=2),
    }
    yield Case(
        "validate",
        "a forest, 1,000 x 10, 50 folds",
        partial(inputs.cohort, 1000, 10),
        _forest,
        peers,
        1.7,
    )


def _on_a_fit(
    call: Callable, formula: str, data: pd.DataFrame, cores: int = 2
) -> Callable[[], object]:
    return partial(call, rc.lrm(formula, data), data)


def _instability(formula: str, data: pd.DataFrame, cores: int) -> Callable[[], object]:
    return partial(rc.instability, rc.lrm(formula, data), seed=1, n_jobs=cores)


def _read(reader: Callable, data: pd.DataFrame, cores: int = 2) -> Callable[[], object]:
    folder = tempfile.TemporaryDirectory()
    data.to_csv(Path(folder.name) / "data.csv", index=False)
    return lambda: reader(Path(folder.name) / "data.csv")


def _table(rows: int) -> pd.DataFrame:
    return inputs.cohort(rows, 15).assign(sex=["Male", "Female"] * (rows // 2))


def _exact_pandas(path: Path) -> pd.DataFrame:
    """From pandas 3.1 on, that is the default."""
    is_exact = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
    return pd.read_csv(path, **({} if is_exact else {"float_precision": "round_trip"}))


def _forest(data: pd.DataFrame, cores: int) -> Callable[[], object]:
    procedure = rc.procedure(RandomForestClassifier(), data.filter(like="x"), data["y"])
    return partial(rc.validate, procedure, seed=1, n_jobs=cores)


def _cross_validate(data: pd.DataFrame, cores: int) -> Callable[[], object]:
    options = {
        "cv": RepeatedKFold(n_splits=10, n_repeats=5),
        "scoring": ["roc_auc", "neg_brier_score"],
        "n_jobs": cores,
    }
    return partial(
        cross_validate, RandomForestClassifier(), data.filter(like="x"), data["y"], **options
    )
