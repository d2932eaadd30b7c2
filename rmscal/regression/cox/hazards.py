"""From linear predictors to risks over time, with their limits."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from rmscal.data.surv import AT_THE_HORIZON
from rmscal.errors import RmscalError, brief, listing, number
from rmscal.measures.censored.sample import cloglog, from_cloglog
from rmscal.numerics.arrays import Floats, Ints
from rmscal.numerics.cox.incidence import incidence

_HIGHEST = 500.0  # a log hazard that is certain failure, and still finite


@dataclass(frozen=True)
class Profiles:
    """Subjects to predict for.

    Attributes:
        x: Centred, in the columns' own units.
        linear: (causes, rows): the linear predictors.
    """

    x: Floats
    linear: Floats
    stratum: Ints

    def take(self, rows: Ints) -> Profiles:
        return Profiles(self.x[rows], self.linear[:, rows], self.stratum[rows])


class Baselines(Protocol):
    """Every cause's baseline hazard in each stratum, the cause of interest first."""

    @property
    def is_exact(self) -> bool:
        """Whether every step is known."""

    def note(self) -> str | None:
        """For the printout."""

    @property
    def ends(self) -> Floats:
        """Per stratum, the last time that can be predicted."""

    def times(self, stratum: int) -> Floats:
        """Where the baselines are known to change."""

    def check(self, stratum: int, times: Floats) -> None:
        """Raise or warn if these times are not known exactly."""

    def steps(self, stratum: int, after: float, until: float) -> Floats:
        """(causes, steps): of the cumulative hazards between two times."""

    def tabulated(self, stated: Floats) -> Baselines:
        """As a saved model keeps them, and exact at the `stated` times."""

    def hazard(self, stratum: int, times: Floats) -> Floats:
        """The first cause's cumulative hazard where the linear predictor is 0."""

    def relative_error(self, stratum: int, times: Floats, x: Floats) -> Floats:
        """(rows, times): the standard error of that hazard at `x`, over the hazard."""

    def incidence_error(self, stratum: int, time: float, x: Floats, relative: Floats) -> Floats:
        """With competing causes, the standard error of each row's risk."""


@dataclass(frozen=True)
class Hazards:
    """What a Cox model has besides its coefficients.

    Attributes:
        strata: Their labels; one empty label if there are none.
        competing: (other causes, columns): their coefficients.
        offset_centre: The offset at which the baselines hold.
    """

    baselines: Baselines
    strata: tuple[str, ...]
    competing: Floats
    offset_centre: float = 0.0

    def risks(self, who: Profiles, times: Floats, z: float | None = None) -> Floats:
        """(1 or 3, rows, times) at rising times: the risk, and with `z` its lower and upper limit."""
        risks = np.empty((1 if z is None else 3, len(who.stratum), len(times)))
        for stratum in np.unique(who.stratum):
            self.check(stratum, times)
            rows = np.flatnonzero(who.stratum == stratum)
            predict = self._among_causes if len(self.competing) else self._of_one_cause
            with np.errstate(all="ignore"):
                risks[:, rows] = predict(who.take(rows), stratum, times * AT_THE_HORIZON, z)
        return risks

    def check(self, stratum: int, times: Floats) -> None:
        if times[-1] > (end := self.baselines.ends[stratum]) * AT_THE_HORIZON:
            where = f" in the stratum {self.strata[stratum]}" if len(self.strata) > 1 else ""
            raise RmscalError(
                f"u={times[-1]:g} is past the end of follow-up{where}, which the model knows up to "
                f"{max(end, 0):g}. Choose an earlier horizon, in the units of the time."
            )
        self.baselines.check(stratum, times)

    def baseline(self, stratum: int, times: Floats) -> Floats:
        """The first cause's cumulative hazard."""
        return self.baselines.hazard(stratum, times * AT_THE_HORIZON)

    def _of_one_cause(self, who: Profiles, stratum: int, times: Floats, z: float | None) -> Floats:
        """The limits are rms's: symmetric on the scale of the cumulative hazard."""
        baseline = np.log(self.baselines.hazard(stratum, times))
        hazard = np.exp(
            np.minimum(who.linear[0, :, None] - self.offset_centre + baseline, _HIGHEST)
        )
        if z is not None:
            reach = z * self.baselines.relative_error(stratum, times, who.x)
            hazard = hazard * [np.ones(reach.shape), np.maximum(1 - reach, 0), 1 + reach]
        return np.asarray(-np.expm1(-hazard))

    def _among_causes(self, who: Profiles, stratum: int, times: Floats, z: float | None) -> Floats:
        """The limits are symmetric on the scale of log(-log(1 - risk))."""
        relative = np.exp(np.minimum(who.linear - self.offset_centre, _HIGHEST))
        risk, so_far, free = np.empty((len(who.x), len(times))), 0.0, 1.0
        for place, (after, until) in enumerate(zip([-1, *times], times, strict=False)):
            steps = self.baselines.steps(stratum, after, until)
            gained, staying = incidence(steps[None], relative[None])
            so_far, free = so_far + free * gained[0], free * staying[0]
            risk[:, place] = np.minimum(so_far, 1)
        if z is None:
            return risk
        errors = [self.baselines.incidence_error(stratum, u, who.x, relative) for u in times]
        reach = z * np.column_stack(errors) / ((risk - 1) * np.log1p(-risk))
        reach = np.where((risk > 0) & (risk < 1), reach, 0)
        return np.array([risk, *(from_cloglog(cloglog(risk) + side) for side in (-reach, reach))])


def horizons(u: Any, argument: str = "u") -> Floats:
    """One or several, as given."""
    given = list(np.ravel(np.array(u, object))) if np.ndim(u) else [u]
    times = np.array([number(argument, each, 0) for each in given])
    if not len(times) or len(set(times)) < len(times):
        shown = listing(given) or brief(u)
        raise RmscalError(f"{argument} must be a time, or several different ones, not {shown}.")
    return times
