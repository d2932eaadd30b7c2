"""`validate`: indexes of accuracy, corrected for optimism."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rmscal.display import index_plot
from rmscal.display.numbers import count, percent
from rmscal.display.printout import Note, Part, Table
from rmscal.measures.measure import Indexes
from rmscal.numerics.rrandom import RRandom
from rmscal.regression.refitting import RegressionModel
from rmscal.verbs.internal.options import Options
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Validation(ResampledResult):
    """Apparent and corrected indexes.

    Attributes:
        table: R's rows and columns. `Lower` and `Upper` exist for the bootstrap only.
        whole_outcome: The name of an ordinal outcome, if some rows are about all its levels.
    """

    event: str
    whole_outcome: str | None = None

    def printout(self) -> list[Part]:
        account = self.resampled.account
        shown = self.table if account.conf_int else self.table.drop(columns=["Lower", "Upper"])
        limits = f", with {percent(account.conf_int)} limits" if account.conf_int else ""
        about = f"Predictions of {self.event}: {account.description}{limits}."
        if self.whole_outcome:
            about = (
                f"The ordinal model of {self.whole_outcome}: {account.description}{limits}. Dxy, R2, "
                f"Slope, D and g are the whole model's, over all levels. B and gp are those of "
                f"{self.event}; Intercept and Emax pair its intercept with the whole model's slope."
            )
        return [
            Table.of(shown, {"n": count}),
            Note(about),
            *account.printout(self.resampled.corrections),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each index before and after correction, with the corrected value's limits."""
        account = self.resampled.account
        return index_plot.apparent_and_corrected(
            ax, self.table, account.conf_int, account.description
        )


def validate(
    fit: Any,
    *,
    B: int | None = None,
    method: str | None = None,
    seed: int | RRandom | None = None,
    bw: bool = False,
    rule: str = "aic",
    type: str = "residual",
    sls: float = 0.05,
    aics: float = 0,
    force: Any = None,
    group: Any = None,
    cluster: Any = None,
    subset: Any = None,
    kint: int | None = None,
    repeats: int | None = None,
    conf_int: float | None = 0.95,
    as_rms: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Validation:
    """rms's `validate`: how much of a model's apparent accuracy is overfitting.

    Args:
        fit: From `lrm`, `ols` or `procedure`, or a statsmodels Logit, binomial GLM or OLS result.
        B: Resamples (40 by default), or folds (10).
        method: "boot", "crossvalidation", ".632" or "randomization". The default is "boot", but
            repeated cross-validation for a procedure.
        seed: R's `set.seed(seed)` just before the call, or an `RRandom` to continue. Without one,
            a seed is drawn and kept in the result.
        bw: Repeat `fastbw`'s step-down in each resample, with the next five options.
        rule: "aic" or "p".
        type: Stop on the "residual" statistic of all terms dropped, or each "individual" one.
        sls: With `rule="p"`, the significance level for staying.
        aics: With `rule="aic"`, terms go until chi-square less twice the d.f. would pass this.
        force: Terms to keep: names, or column numbers that count from 1, as in R.
        group: Resample within these strata: a column's name, or values.
        cluster: Resample these clusters whole: a column's name, or values. By default the fit's
            own. A procedure does not fit a column that is named here.
        subset: Fit all rows, but score only these: true or false per row, or a condition such as
            `"sex == 'female'"`, which sees the subjects that the fit used.
        kint: For an ordinal model, the intercept to judge, from 1. By default the middle one.
        repeats: How often to repeat cross-validation: once, or 5 times for a procedure.
        conf_int: The level of the bootstrap's limits; None for no limits.
        as_rms: Reproduce R's figures even where they are wrong.
        n_jobs: Workers; by default the cores available. It changes no result.
        progress: Show a bar. By default long runs do, in a terminal or a notebook.
    """
    options = Options.among(locals())
    with Study.open(fit, options, "validate") as study:
        measure = indexes(study)
        return validation(study, measure, *study.run([measure]))


def indexes(study: Study) -> Indexes:
    """The measure that suits the model."""
    model, as_rms = study.model, study.options.as_rms
    ideal = (
        isinstance(model, RegressionModel)
        and model.regression.offset is None
        and (model.regression.penalty is None or as_rms)
    )
    return model.outcome.indexes(ideal, as_rms, study.options.bw)


def validation(study: Study, measure: Indexes, resampled: Resampled) -> Validation:
    outcome, names = study.model.outcome, measure.names
    if not study.options.as_rms:
        for note in _corrections(study, resampled, names):
            resampled = resampled.noting(note)
        low, high = np.transpose([measure.possible.get(name, (-np.inf, np.inf)) for name in names])
        if held := np.compress(resampled.corrected.outside(low, high), names).tolist():
            resampled = resampled.noting(f"Held within the possible range: {', '.join(held)}.")
        resampled = resampled.within(low, high)
    whole_outcome = outcome.name if outcome.indexes_of_target() else None
    table = pd.DataFrame(resampled.corrected.columns(), names)
    return Validation(table, resampled, study.event, whole_outcome)


def _corrections(study: Study, resampled: Resampled, names: tuple[str, ...]) -> list[str]:
    model, replicates, notes = study.model, resampled.replicates, []
    if not isinstance(model, RegressionModel):
        return []
    tested = np.vstack([replicates.test, replicates.training]) if study.subset else replicates.test
    if reversals := np.count_nonzero(tested[:, names.index("Slope")] < 0):
        notes.append(
            f"In {reversals:,} of the test samples the predictions ran against the outcome, and "
            "are scored so."
        )
    if study.subset:  # its training samples are scored as test samples, in R too
        return notes
    if model.regression.penalty is not None:
        notes.append("The penalised model's training indexes are measured, without the penalty.")
    if model.outcome.indexes_of_target():
        notes.append(f"Training gp is that of {study.event}, as test gp is.")
    return notes
