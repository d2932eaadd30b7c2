"""`load`: read back whatever was saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rmscal.display.files import StrPath
from rmscal.models import storage
from rmscal.models.fit import Fit
from rmscal.workflows.recalibrate_quantiles import QuantileRecalibration
from rmscal.workflows.recalibrate_risks import Recalibration


def load(path: StrPath) -> Any:
    """A model or a recalibration that `.save` wrote."""
    readers: Any = {
        "model": Fit.from_plain,
        "recalibration": Recalibration.from_plain,
        "quantile recalibration": QuantileRecalibration.from_plain,
    }
    return storage.read(Path(path).expanduser(), readers)
