"""The options that the resampling verbs share."""

from __future__ import annotations

from typing import Annotated, Any, TypedDict

from rmscal.numerics.rrandom import RRandom
from rmscal.resampling.plan import Plan
from rmscal.signatures import Option


# fmt: off
class StepDownOptions(TypedDict, total=False):
    rule: Annotated[str, Option("aic", 'Step down by "aic", or by "p" values.')]
    type: Annotated[str, Option("residual", """
        Stop on the "residual" statistic of all the terms dropped, or on each "individual" one.""")]
    sls: Annotated[float, Option(0.05, 'With `rule="p"`, the significance level for staying.')]
    aics: Annotated[float, Option(0, """
        With `rule="aic"`, terms go until chi-square less twice the d.f. would pass this.""")]
    force: Annotated[Any, Option(None, """
        Terms to keep: names, or column numbers that count from 1, as in R.""")]


class ResamplingOptions(StepDownOptions, total=False):
    B: Annotated[int | None, Option(None, "Resamples (40 by default), or folds (10).")]
    method: Annotated[str | Plan | None, Option(None, """
        "boot", "crossvalidation", ".632", "randomization", or a `Plan` of your own. The default is
        "boot", but repeated cross-validation for a procedure.""")]
    repeats: Annotated[int | None, Option(None, """
        How often to repeat cross-validation: once, or 5 times for a procedure.""")]
    seed: Annotated[int | RRandom | None, Option(None, """
        R's `set.seed(seed)` just before the call, or an `RRandom` to continue. Without one, a seed
        is drawn and kept in the result.""")]
    bw: Annotated[bool, Option(False, """
        Repeat `fastbw`'s step-down in each resample, by `rule`, `type`, `sls`, `aics` and
        `force`.""")]
    group: Annotated[Any, Option(None, "Resample within these strata: a column's name, or values.")]
    cluster: Annotated[Any, Option(None, """
        Resample these clusters whole: a column's name, or values. By default the fit's own. A
        procedure does not fit a column that is named here.""")]
    subset: Annotated[Any, Option(None, """
        Fit all rows, but score only these: true or false per row, or a condition such as
        `"sex == 'female'"`, which sees the subjects that the fit used.""")]
    kint: Annotated[int | None, Option(None, """
        For an ordinal model, the intercept to judge, from 1. By default the middle one.""")]
    u: Annotated[float | None, Option(None, """
        For a censored outcome, the horizon: the time by which risks are predicted.""")]
    conf_int: Annotated[float | None, Option(0.95, """
        The level of the bootstrap's limits; None for no limits.""")]
    as_rms: Annotated[bool, Option(False, "Reproduce R's figures even where they are wrong.")]
    n_jobs: Annotated[int | None, Option(None, """
        Workers; by default the cores available. It changes no result.""")]
    progress: Annotated[bool | None, Option(None, """
        Show a bar. By default long runs do, in a terminal or a notebook.""")]
# fmt: on
