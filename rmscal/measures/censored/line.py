"""The calibration intercept and slope at the horizon, on the complementary log-log scale.

Where hazards are proportional the slope is a Cox model's. Where they are not, it is still 1 for
risks that are right, which a Cox model's is not.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rmscal.errors import RmscalError
from rmscal.measures.censored.completion import GivenPrediction
from rmscal.measures.censored.follow_up import EVENT
from rmscal.measures.censored.sample import CensoredSample, Risks
from rmscal.measures.sample import Sample
from rmscal.numerics.arrays import Floats
from rmscal.numerics.rates import RateTable

_BARELY = 1e-10  # a penalty that only keeps the information regular


@dataclass(frozen=True)
class CloglogLine:
    """A binomial regression of completed outcomes on the predictions' cloglog.

    Attributes:
        slope: What to hold it at, if it is not to be fitted.
    """

    sample: Sample
    slope: float | None = None

    @cached_property
    def parameters(self) -> Floats:
        """(sets, 1 or 2): the intercept, and any slope."""
        shift = self._table.maximise()
        return shift + np.arange(shift.shape[1])

    def influence(self) -> Floats:
        """(parameters, rows), of the first set."""
        table, shift = self._table, self.parameters - np.arange(self.parameters.shape[1])
        rate = table.rate(shift)
        residual = np.where(self.sample.observed[0] == 1, table.event_score(rate), -rate)[0, 0]
        inverse = np.linalg.inv(table.derivatives(shift, rate)[1][0])
        return np.asarray(inverse @ table.columns[0] * residual * self.sample.n[0])

    @cached_property
    def _table(self) -> RateTable:
        x = Risks(self.sample.predicted).cloglog[:, None]
        columns = np.concatenate([np.ones(x.shape), x][: 2 if self.slope is None else 1], 1)
        offset = x if self.slope is None else self.slope * x
        cases, size = (self.sample.weight * self.sample.observed)[:, None], columns.shape[1]
        controls = self.sample.weight[:, None] - cases
        return RateTable(
            cases, controls, offset, np.ones(1), columns, np.eye(size)[None], np.full(size, _BARELY)
        )


def is_separated(sample: CensoredSample) -> bool:
    """Whether the first set's cases and controls that were seen do not overlap in prediction."""
    risk, present = sample.risks.values[0], sample.weight[0] > 0
    cases = risk[present & (sample.follow_up.status == EVENT)]
    controls = risk[present & sample.follow_up.spared]
    if not len(cases) or not len(controls):
        return True
    return bool(cases.min() >= controls.max() or cases.max() <= controls.min())


def recalibration_line(sample: CensoredSample, slope: float | None) -> tuple[float, float]:
    """One set's intercept, and its slope unless that is given."""
    present = sample.weight[0] > 0
    if not (sample.follow_up.status[present] == EVENT).any():
        raise RmscalError("No row has the event by the horizon, so no intercept fits.")
    if not sample.follow_up.spared[present].any():
        raise RmscalError("No row reaches the horizon without the event, so no intercept fits.")
    if slope is None and is_separated(sample):
        constant = np.ptp(sample.risks.values[0, present]) == 0
        cause = "are all equal" if constant else "separate events from non-events"
        raise RmscalError(
            f'The predictions {cause}, so no finite slope fits. Use method="intercept".'
        )
    line = CloglogLine(GivenPrediction(sample).as_binary(), slope).parameters[0]
    if np.isnan(line).any():
        raise RmscalError('No line could be fitted to these predictions. Use method="isotonic".')
    return float(line[0]), float(line[1]) if slope is None else slope
