"""`load`: read back whatever was saved."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from rmscal.files import storage
from rmscal.files.writing import StrPath
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.verbs.recalibration.quantiles import QuantileRecalibration
from rmscal.verbs.recalibration.risks import Recalibration


def load(path: StrPath) -> Any:
    """A model or a recalibration that `.save` wrote, with this release or any before it.

    This is the way to keep a model across releases. A pickle is not: it names internal modules.

    Args:
        path: The JSON file. Reading it runs no code.

    Returns:
        A `Fit` without its data, a `Recalibration` or a `QuantileRecalibration`.

    Examples:
        >>> import tempfile, rmscal as rc
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     rc.lrm("hormon ~ age", rc.datasets.gbsg()).save(f"{folder}/model.json")
        ...     rc.load(f"{folder}/model.json").formula
        'hormon ~ age'
    """
    readers: Any = {
        "model": Fit.from_plain,
        "cox model": CoxFit.from_plain,
        "recalibration": Recalibration.from_plain,
        "quantile recalibration": QuantileRecalibration.from_plain,
    }
    return storage.read(Path(path).expanduser(), readers)
