"""`validate`: indexes of accuracy, corrected for optimism."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from rmscal.display import index_plot
from rmscal.display.numbers import count, percent
from rmscal.display.printout import Note, Part, Table
from rmscal.errors import warn
from rmscal.measures.measure import Indexes
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import spelt_out
from rmscal.verbs.internal.resampled import Resampled, ResampledResult
from rmscal.verbs.internal.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WILD_SLOPE = 2.0  # between the mean and the median


@dataclass(frozen=True, repr=False, eq=False)
class Validation(ResampledResult):
    """Apparent and corrected indexes.

    Attributes:
        table: R's rows and columns. `Lower` and `Upper` exist for the bootstrap only.
        event: What is predicted, in words.
        whole_outcome: The name of an ordinal outcome, if some rows are about all its levels.
    """

    event: str
    whole_outcome: str | None = None

    def printout(self) -> list[Part]:
        record = self.resampled.record
        shown = self.table if record.conf_int else self.table.drop(columns=["Lower", "Upper"])
        limits = f", with {percent(record.conf_int)} limits" if record.conf_int else ""
        about = f"Predictions of {self.event}: {record.description}{limits}."
        if self.whole_outcome:
            about = (
                f"The ordinal model of {self.whole_outcome}: {record.description}{limits}. Dxy, R2, "
                f"Slope, D and g are the whole model's, over all levels. B and gp are those of "
                f"{self.event}; Intercept and Emax pair its intercept with the whole model's slope."
            )
        return [
            Table.of(shown, {"n": count}),
            Note(about),
            *record.printout(self.resampled.corrections),
        ]

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each index before and after correction, with the corrected value's limits."""
        record = self.resampled.record
        return index_plot.apparent_and_corrected(
            ax, self.table, record.conf_int, record.description
        )


@spelt_out(ResamplingOptions)
def validate(fit: Any, **options: Unpack[ResamplingOptions]) -> Validation:
    """rms's `validate`: how much of a model's apparent accuracy is overfitting.

    The model is refitted in each resample, and each index is measured in the training sample and
    in a test sample. Optimism is the mean of training less test, and the corrected index is the
    apparent one less that. A Cox model has rms's seven rows, and with `u` also AUC and Brier.

    Args:
        fit: From `lrm`, `ols`, `cph` or `procedure`; a statsmodels Logit, binomial GLM or OLS result; or
            a `Model` of your own.

    Returns:
        A row per index, with its apparent and corrected value in `.table`.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.lrm("hormon ~ rcs(age, 3) + meno + nodes", rc.datasets.gbsg())
        >>> table = rc.validate(fit, B=100, seed=1).table
        >>> table.loc["Dxy", ["index.orig", "index.corrected"]].round(3).tolist()
        [0.333, 0.322]

    References:
        Efron (1983). Estimating the error rate of a prediction rule. JASA 78, 316-331.

        Harrell, Lee and Mark (1996). Multivariable prognostic models. Stat Med 15, 361-387.
    """
    with Study.open(fit, options, "validate") as study:
        measure = study.model.indexes(study.as_rms)
        return validation(study, measure, *study.run([measure]))


def validation(study: Study, measure: Indexes, resampled: Resampled) -> Validation:
    outcome, names = study.model.outcome, measure.names
    if not study.as_rms:
        for note in _departures(study, resampled, names):
            resampled = resampled.noting(note)
        low, high = np.transpose([measure.possible.get(name, (-np.inf, np.inf)) for name in names])
        if held := np.compress(resampled.corrected.outside(low, high), names).tolist():
            resampled = resampled.noting(f"Held within the possible range: {', '.join(held)}.")
        resampled = resampled.within(low, high)
    _warn_of_wild_slopes(resampled, names)
    whole_outcome = outcome.name if outcome.indexes_of_target() else None
    table = pd.DataFrame(resampled.corrected.columns(), names)
    return Validation(table, resampled, outcome.label, whole_outcome)


def _warn_of_wild_slopes(resampled: Resampled, names: tuple[str, ...]) -> None:
    """A refit whose predictions barely vary can have any slope, and one such sets the mean."""
    if "Slope" not in names or resampled.record.method != "boot":
        return
    slopes = pd.Series(resampled.replicates.test[:, names.index("Slope")]).dropna()
    if len(slopes) and abs(slopes.mean() - slopes.median()) > _WILD_SLOPE:
        warn(
            f"The mean test Slope, {slopes.mean():.3g}, is set by a few refits whose predictions "
            f"barely vary; the median is {slopes.median():.3g}. Do not shrink the model by it."
        )


def _departures(study: Study, resampled: Resampled, names: tuple[str, ...]) -> list[str]:
    """With a subset the training samples are scored as test samples, in R too."""
    replicates, notes = resampled.replicates, []
    tested = [replicates.test] if study.subset is None else [replicates.test, replicates.training]
    reversals = np.count_nonzero(np.vstack(tested)[:, names.index("Slope")] < 0)
    if reversals and not study.model.may_memorise:
        notes.append(
            f"In {reversals:,} of the test samples the predictions ran against the outcome, and "
            "are scored so."
        )
    if study.subset is None:
        refits, own = resampled.record.details, study.apparent.details
        notes += study.model.departures({name: np.append(refits[name], own[name]) for name in own})
    return notes
