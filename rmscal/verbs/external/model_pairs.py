"""A model's predictions for new rows, beside those rows' outcomes."""

from __future__ import annotations

from typing import Any

import pandas as pd

from rmscal.data.frames import Frame
from rmscal.data.surv import Surv
from rmscal.data.vectors import to_vector
from rmscal.errors import RmscalError
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit


def risks_and_outcomes(
    model: Fit, data: Any, y: Any, event: object, u: float | None = None
) -> tuple[pd.Series, Any]:
    """The event is the model's own, unless `event` names it among other labels in `y`."""
    outcome = model.outcome.at(u=u)
    if isinstance(model, CoxFit):
        if event is not None or not isinstance(y, Surv | None):
            raise RmscalError(
                f"The model reads its own outcome, {model.response}. Leave out the event, and leave "
                "out the outcome or give it as a Surv."
            )
        return model.predict(data, u=u), model.outcomes(data) if y is None else y
    if not outcome.is_one_event:
        raise RmscalError(f"This needs a model of a binary outcome, which {outcome.name} is not.")
    if y is None and event is not None:
        raise RmscalError(f"The model has its own event, {outcome.label}. Leave event out.")
    if y is None:
        return model.predict(data), model.outcomes(data)
    risks, given = model.predict(data), Frame(data).beside("y", y)
    if event is None:
        try:
            given = pd.Series(outcome.code(to_vector(given, "y")), name=outcome.label)
        except RmscalError as error:
            raise RmscalError(
                f"{error} Say with event which value means {outcome.label}."
            ) from None
    return risks, given.set_axis(risks.index)


def cluster_column(model: Fit) -> str | None:
    """The name of the column that holds a fit's clusters, or else its subjects."""
    if (data := model.data) is None:
        return None
    return data.regression.origin.cluster_column or data.weight_columns.get("id")


def cluster_in(model: Fit, frame: Frame) -> str | None:
    """The column that the model was clustered by, if the new rows have it too."""
    name = cluster_column(model)
    if not name or frame.spelling(name) not in frame.names:
        return None
    return name if frame.series(name).nunique() > 1 else None
