"""rmscal: can this risk model's probabilities be trusted?

Each name is imported on first use, so that `import rmscal` itself is instant.
"""

from __future__ import annotations

import importlib

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rmscal import datasets as datasets
    from rmscal.errors import RmscalError as RmscalError
    from rmscal.errors import RmscalWarning as RmscalWarning
    from rmscal.models.fitting import lrm as lrm
    from rmscal.models.fitting import ols as ols
    from rmscal.models.procedure import procedure as procedure
    from rmscal.models.published import from_coefficients as from_coefficients
    from rmscal.numerics.rrandom import RRandom as RRandom
    from rmscal.readers.reading import read as read
    from rmscal.reporting.report import report as report
    from rmscal.workflows.assess import assess as assess
    from rmscal.workflows.cal_curve import cal_curve as cal_curve
    from rmscal.workflows.calibrate import calibrate as calibrate
    from rmscal.workflows.decision_curve import decision_curve as decision_curve
    from rmscal.workflows.fastbw import fastbw as fastbw
    from rmscal.workflows.instability import instability as instability
    from rmscal.workflows.load import load as load
    from rmscal.workflows.lrtest import lrtest as lrtest
    from rmscal.workflows.pentrace import pentrace as pentrace
    from rmscal.workflows.quantile_calibration import quantile_calibration as quantile_calibration
    from rmscal.workflows.recalibrate import recalibrate as recalibrate
    from rmscal.workflows.val_prob import val_prob as val_prob
    from rmscal.workflows.validate import validate as validate

_VERBS = (
    "assess", "cal_curve", "calibrate", "decision_curve", "fastbw", "instability", "load", "lrtest",
    "pentrace", "quantile_calibration", "recalibrate", "val_prob", "validate",
)  # fmt: skip
_HOMES = {
    "RmscalError": "errors",
    "RmscalWarning": "errors",
    "RRandom": "numerics.rrandom",
    "lrm": "models.fitting",
    "ols": "models.fitting",
    "procedure": "models.procedure",
    "from_coefficients": "models.published",
    "read": "readers.reading",
    "report": "reporting.report",
    **{verb: f"workflows.{verb}" for verb in _VERBS},
}

__all__ = ["datasets", *_HOMES]


def __getattr__(name: str) -> object:
    if name == "datasets":
        return importlib.import_module("rmscal.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'rmscal' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(f"rmscal.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
