"""`calibrate` and `validate` against rms, with the same data, options and B on both sides."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

import rmscal as rc
from benchmarks import inputs
from benchmarks.case import Case

BINARY = [
    (200, 5, "plain", 400),
    (1000, 10, "plain", 200),
    (1000, 6, "tied", 200),
    (3000, 40, "dummies", 100),
    (5000, 8, "rare", 100),
    (10_000, 20, "plain", 100),
    (5000, 150, "plain", 40),
    (100_000, 30, "plain", 40),
]
OTHERS = {
    "ordinal": ("lrm", "grade", 0, {}),
    "ols": ("ols", "score", 0, {}),
    "penalised": ("lrm", "y", 5, {}),
    "bw=True": ("lrm", "y", 0, {"bw": True}),
    "clustered": ("lrm", "y", 0, {"cluster": "family"}),
    ".632": ("lrm", "y", 0, {"method": ".632"}),
}


def cases() -> Iterator[Case]:
    setup = f"d <- example(); fit <- lrm({inputs.EXAMPLE}, d, x = TRUE, y = TRUE)"
    for verb, target in (("calibrate", 100), ("validate", 50)):
        peers = {"rms": f"{verb}(fit, B = 400)"}
        peers |= {"R by hand": "by_hand(fit, 400)"} if verb == "calibrate" else {}
        ours = partial(_call, verb, "lrm", inputs.EXAMPLE, 0, {"B": 400})
        yield Case(verb, "the example, B=400", inputs.example, ours, peers, target, setup)
    for rows, columns, shape, size in BINARY:
        for verb in ("calibrate", "validate"):
            label = f"{inputs.label(rows, columns, shape)}, B={size}"
            yield _case(verb, label, (rows, columns, shape), "lrm", "y", 0, {"B": size}, 50)
    for rows, size in ((1000, 200), (20_000, 40)):
        for kind, (fitter, outcome, penalty, options) in OTHERS.items():
            for verb in ("calibrate", "validate"):
                label, chosen = f"{kind}, {rows:,} x 10, B={size}", {"B": size, **options}
                yield _case(verb, label, (rows, 10), fitter, outcome, penalty, chosen, 25)
    for verb in ("calibrate", "validate"):
        yield _case(verb, "1,000 x 10, default B=40", (1000, 10), "lrm", "y", 0, {"B": 40}, 50)
        folds = {"B": 10, "method": "crossvalidation"}
        yield _case(verb, "1,000 x 10, 10 folds", (1000, 10), "lrm", "y", 0, folds, 50)


def _case(
    verb: str,
    label: str,
    shape: tuple,
    fitter: str,
    outcome: str,
    penalty: float,
    options: dict,
    target: float,
) -> Case:
    data = partial(inputs.cohort, *shape)
    formula = inputs.formula(outcome, inputs.cohort(100, *shape[1:]))
    spelt = {name: json.dumps(value).replace("true", "TRUE") for name, value in options.items()}
    spelt |= {"cluster": "d$family"} if "cluster" in options else {}
    call = f"{verb}(fit, {', '.join(f'{name} = {value}' for name, value in spelt.items())})"
    setup = f"fit <- {fitter}({formula}, d, x = TRUE, y = TRUE, penalty = {penalty})"
    ours = partial(_call, verb, fitter, formula, penalty, options)
    return Case(verb, label, data, ours, {"rms": call}, target, setup)


def _call(
    verb: str,
    fitter: str,
    formula: str,
    penalty: float,
    options: dict,
    data: pd.DataFrame,
    cores: int,
) -> Callable[[], object]:
    fit = getattr(rc, fitter)(formula, data, penalty=penalty)
    return lambda: getattr(rc, verb)(fit, seed=1, n_jobs=cores, **options)
