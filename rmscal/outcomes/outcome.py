"""What every kind of outcome tells the rest of rmscal."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

from rmscal.data.vectors import Vector
from rmscal.errors import RmscalError, choice
from rmscal.measures.curves import CalibrationGap, Smoother
from rmscal.measures.measure import Indexes
from rmscal.measures.net_benefit import NetBenefit
from rmscal.measures.sample import Ranking, Sample
from rmscal.numerics.arrays import Bools, Floats


@dataclass(frozen=True)
class Outcome(ABC):
    """An outcome without its rows, and the *target* in it that predictions are about.

    Its rows' values, `y`, are an array with the rows on the last axis. Nothing outside `outcomes`
    and the families reads them, except through these methods.

    Attributes:
        name: The column or expression.
        is_risk: Whether a prediction is the probability of an event, and not a mean.
        is_one_event: Whether that event is all there is to predict.
        link: The scale on which a risk is recalibrated.
    """

    name: str

    is_risk: ClassVar[bool]
    is_one_event: ClassVar[bool] = False
    link: ClassVar[str] = "logit"
    dtype: ClassVar[type]

    @property
    def label(self) -> str:
        """The target in words, such as "grade >= 2"."""
        return self.name

    @property
    def column_name(self) -> str:
        """For a column of `y` that a user is handed."""
        return self.label

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the most that can be predicted."""
        return (0, 1) if self.is_risk else (-math.inf, math.inf)

    @property
    def labels(self) -> tuple[str, ...]:
        """What `y`'s values 0, 1, ... stand for, if they are codes."""
        return ()

    def at(self, kint: int | None = None, u: float | None = None) -> Self:
        """The same outcome with the target that a verb's options ask for."""
        if kint not in (None, 1):
            raise RmscalError(f"kint must be at most 1, not {kint!r}: {self.name} is not ordinal.")
        if u is not None:
            raise RmscalError(
                f"u= is the horizon of a censored outcome, and {self.name} is not one. Leave it "
                "out, or give the outcome as Surv(time, status)."
            )
        return self

    def require_target(self) -> None:  # noqa: B027
        """Raise unless enough has been said to predict it."""

    def target_notes(self, y: Floats, count: Floats) -> list[str]:
        """Where these rows, of `count` subjects each, say little about the target."""
        return []

    def check_target(self, y: Floats) -> None:  # noqa: B027
        """Raise if these rows cannot show it."""

    def to_plain(self) -> dict[str, Any]:
        """For a saved file; `coding.from_plain` reads it."""
        return asdict(self)

    @abstractmethod
    def code(self, response: Vector) -> Floats:
        """New rows' values as `y`; NaN where missing."""

    def observed(self, y: Floats) -> Floats:
        """Per row, what a prediction is to be compared with: 1 for the event, or the value."""
        return y

    def classes(self, y: Floats) -> list[Bools]:
        """The kinds of row that folds should share out evenly, the events first."""
        return []

    def unfit(self, y: Floats, weight: Floats) -> dict[int, str]:
        """Which of a batch of training samples no model can be fitted to, and why."""
        return {}

    @abstractmethod
    def sample(self, ranking: Ranking, y: Floats, weight: Floats) -> Any:
        """A `Scored` batch of predictions, beside outcomes and weights in the rows' own order."""

    @abstractmethod
    def indexes(self, ideal_training: bool, as_rms: bool, stepped_down: bool) -> Indexes:
        """The rows of `validate`."""

    def indexes_of_target(self) -> Indexes | None:
        """Those of the target alone, where `indexes` judge the whole outcome."""
        return None

    def smoother(self, given: object) -> Smoother:
        """`calibrate`'s option, checked; None asks for the default."""
        if callable(given):
            return given
        return choice("smoother", "lowess" if given is None else given, ("lowess", "loess"))

    def calibration_gap(self, grid: Floats, smoother: Smoother, weighted: bool) -> CalibrationGap:
        """The measure behind `calibrate`."""
        return CalibrationGap(grid, smoother, weighted)

    def net_benefit(self, thresholds: Floats) -> NetBenefit:
        """The measure behind `decision_curve`."""
        return NetBenefit(thresholds)

    @abstractmethod
    def line(self, sample: Sample, slope: float | None) -> tuple[Floats, float]:
        """Recalibrate one set of linear predictors: the intercepts, and the slope unless given."""

    def require_risk(self, purpose: str) -> None:
        if not self.is_risk:
            raise RmscalError(f"{purpose} needs a model of risk, and this one predicts a mean.")
