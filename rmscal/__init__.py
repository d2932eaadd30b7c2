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
    from rmscal.models.fits.fitting import lrm as lrm
    from rmscal.models.fits.fitting import ols as ols
    from rmscal.models.fits.published import from_coefficients as from_coefficients
    from rmscal.models.procedures.procedure import procedure as procedure
    from rmscal.numerics.rrandom import RRandom as RRandom
    from rmscal.readers.reading import read as read
    from rmscal.reporting.report import report as report
    from rmscal.verbs.decision_curve import decision_curve as decision_curve
    from rmscal.verbs.external.assess import assess as assess
    from rmscal.verbs.external.cal_curve import cal_curve as cal_curve
    from rmscal.verbs.external.quantile_calibration import (
        quantile_calibration as quantile_calibration,
    )
    from rmscal.verbs.external.val_prob import val_prob as val_prob
    from rmscal.verbs.internal.calibrate import calibrate as calibrate
    from rmscal.verbs.internal.instability import instability as instability
    from rmscal.verbs.internal.validate import validate as validate
    from rmscal.verbs.load import load as load
    from rmscal.verbs.recalibration.recalibrate import recalibrate as recalibrate
    from rmscal.verbs.selection.fastbw import fastbw as fastbw
    from rmscal.verbs.selection.lrtest import lrtest as lrtest
    from rmscal.verbs.selection.pentrace import pentrace as pentrace

_HOMES = {
    "RmscalError": "errors",
    "RmscalWarning": "errors",
    "RRandom": "numerics.rrandom",
    "lrm": "models.fits.fitting",
    "ols": "models.fits.fitting",
    "procedure": "models.procedures.procedure",
    "from_coefficients": "models.fits.published",
    "read": "readers.reading",
    "report": "reporting.report",
    **{verb: f"verbs.{verb}" for verb in ("decision_curve", "load")},
    **{verb: f"verbs.selection.{verb}" for verb in ("fastbw", "lrtest", "pentrace")},
    **{verb: f"verbs.internal.{verb}" for verb in ("calibrate", "instability", "validate")},
    **{
        v: f"verbs.external.{v}"
        for v in ("assess", "cal_curve", "quantile_calibration", "val_prob")
    },
    "recalibrate": "verbs.recalibration.recalibrate",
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
