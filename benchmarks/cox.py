"""Cox models against rms, survival, lifelines and scikit-survival."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

import rmscal as rc
from benchmarks import inputs
from benchmarks.case import Case, simple

HORIZON = 3
SIZES = [(300, 5, 400), (3000, 12, 100), (20_000, 20, 40)]


def cases() -> Iterator[Case]:
    for rows, columns, size in SIZES:
        data, label = partial(cohort, rows, columns), inputs.label(rows, columns)
        formula = inputs.formula("Surv(time, event)", cohort(100, columns))
        setup = (
            f"library(survival); fit <- cph({formula}, d, x = TRUE, y = TRUE, surv = TRUE, "
            f"time.inc = {HORIZON})"
        )
        peers = {"coxph": f"coxph({formula}, d)", "rms": f"cph({formula}, d)"}
        peers |= {"lifelines": _lifelines, "scikit-survival": _scikit_survival}
        ours = simple(partial(rc.cph, formula))
        yield Case("cph", label, data, ours, peers, 2 if rows >= 3000 else None, setup)
        groups = {"u": HORIZON, "cmethod": "KM", "m": min(150, rows // 5)}
        for work, verb, options, target in (
            ("validate, Cox", "validate", {}, 50),
            ("calibrate, Cox, KM", "calibrate", groups, 100),
            ("calibrate, Cox", "calibrate", {"u": HORIZON}, 50),
        ):
            spelt = "".join(f", {name} = {value!r}" for name, value in options.items())
            call = partial(_resample, verb, formula, {"B": size, **options})
            peer = {"rms": f"{verb}(fit, B = {size}{spelt})"}
            yield Case(work, f"{label}, B={size}", data, call, peer, target, setup)
    data, formula = (
        partial(cohort, 1_000_000, 20),
        inputs.formula("Surv(time, event)", cohort(100, 20)),
    )
    yield Case("cph", "1,000,000 x 20", data, simple(partial(rc.cph, formula)))
    call = partial(_resample, "validate", formula, {"B": 10, "u": HORIZON})
    yield Case("validate, Cox", "1,000,000 x 20, B=10, with u", data, call)


@cache
def cohort(rows: int, columns: int) -> pd.DataFrame:
    """Predictors `x1`..., and a `time` that ends in the `event` for a little over half."""
    rng = np.random.default_rng([rows, columns])
    x = rng.normal(size=(rows, columns)).round(6)
    time, end = rng.exponential(5 * np.exp(-x.sum(axis=1) / columns**0.5)), rng.uniform(0, 10, rows)
    data = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(columns)])
    return data.assign(time=np.minimum(time, end), event=(time <= end).astype(int))


def _resample(
    verb: str, formula: str, options: dict, data: pd.DataFrame, cores: int
) -> Callable[[], object]:
    return partial(getattr(rc, verb), rc.cph(formula, data), seed=1, n_jobs=cores, **options)


def _lifelines(data: pd.DataFrame) -> Callable[[], object]:
    from lifelines import CoxPHFitter

    return partial(CoxPHFitter().fit, data, "time", "event")


def _scikit_survival(data: pd.DataFrame) -> Callable[[], object]:
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    y = Surv.from_dataframe("event", "time", data)
    return partial(CoxPHSurvivalAnalysis(ties="efron").fit, data.filter(like="x"), y)
