"""`load`: read back whatever was saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rmscal.files import storage
from rmscal.files.writing import StrPath
from rmscal.models.fits.fit import Fit
from rmscal.verbs.recalibration.quantiles import QuantileRecalibration
from rmscal.verbs.recalibration.risks import Recalibration


def load(path: StrPath) -> Any:
    """A model or a recalibration that `.save` wrote."""
    readers: Any = {
        "model": Fit.from_plain,
        "recalibration": Recalibration.from_plain,
        "quantile recalibration": QuantileRecalibration.from_plain,
    }
    return storage.read(Path(path).expanduser(), readers)
