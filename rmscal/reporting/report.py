"""`report`: the validation section of a paper, as one HTML file."""

from __future__ import annotations

import platform
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import rmscal
from rmscal.display.printout import Heading, Note, Part, Verbatim
from rmscal.errors import RmscalError, listening
from rmscal.files.writing import StrPath, check_writable
from rmscal.models.fits.fit import Fit
from rmscal.numerics.rrandom import RRandom
from rmscal.reporting.external import external
from rmscal.reporting.internal import internal
from rmscal.reporting.page import Report, Section, render
from rmscal.reporting.request import Brief, Findings, Source
from rmscal.verbs.external.observations import to_thresholds
from rmscal.verbs.internal.options import Options

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "statsmodels", "matplotlib")


def report(
    fit: Any,
    y: Any = None,
    *,
    out: StrPath | None = None,
    data: Any = None,
    title: str | None = None,
    by: Any = None,
    thresholds: Any = None,
    weights: Any = None,
    event: object = None,
    B: int | None = None,
    method: str | None = None,
    seed: int | RRandom | None = None,
    bw: bool = False,
    rule: str = "aic",
    type: str = "residual",
    sls: float = 0.05,
    aics: float = 0,
    force: Any = None,
    group: Any = None,
    cluster: Any = None,
    kint: int | None = None,
    repeats: int | None = None,
    conf_int: float = 0.95,
    as_rms: bool = False,
    n_jobs: int | None = None,
    progress: bool | None = None,
    source: Source | None = None,
    warnings: tuple[str, ...] = (),
) -> Report:
    """A self-contained page with the model, its validation, the methods, and the code to repeat it.

    `report(fit)` validates a model on its own data, with the resampling options of `validate` and
    500 resamples. `report(p, y)` and `report(model, data=new)` validate externally.

    Args:
        out: The HTML file to write.
        data: New rows for a model to predict, or the frame whose columns `fit` and `y` name.
        by: Subgroups: a column's name or values, or a list of names, whose combinations are the
            groups. Those of under 10 rows are not shown. A fit's are judged out of fold.
        thresholds: Decision thresholds. Classification instability uses the lowest.
        weights: For external validation, sampling weights.
        source: Set by the command line: the file that the code should read.
        warnings: Earlier warnings to list with the report's own.
    """
    options = Options.among(locals())
    if out is not None:
        check_writable(out, (".html", ".htm"))
    brief = Brief(
        fit, y, data, by, to_thresholds(thresholds, 100).tolist(), weights, event, options, source
    )
    is_internal = y is None and data is None
    if is_internal and pd.api.types.is_list_like(fit):
        raise RmscalError("report takes a fit, or else predictions and outcomes.")
    with listening() as heard:
        findings = internal(brief) if is_internal else external(brief)
    earlier = fit.data.warnings if is_internal and isinstance(fit, Fit) and fit.data else ()
    sections = [
        *findings.sections,
        *_closing(findings, list(dict.fromkeys([*warnings, *earlier, *heard]))),
    ]
    page = Report(
        render(
            title or findings.title,
            findings.summary + " See the warnings." * bool(warnings or earlier or heard),
            sections,
        ),
        findings.results,
        findings.code,
    )
    if out is None:
        return page
    page.save(out)
    return replace(page, path=Path(out))


def _closing(findings: Findings, warnings: list[str]) -> list[Section]:
    software = f"The analysis used rmscal {rmscal.__version__}, with the seed {findings.seed}."
    versions = [
        f"Python {platform.python_version()}",
        *(f"{name} {version(name)}" for name in _LIBRARIES),
    ]
    code: list[Part] = [Note(f"{software} It ran on {', '.join(versions)}.")]
    for language, text in findings.code.items():
        code += [Heading(language), Verbatim(text)]
    return [
        Section("Warnings", "", list(map(Note, warnings or ["None was raised."]))),
        Section("Methods", findings.methods_items, [Note(" ".join([*findings.methods, software]))]),
        Section("Reproducing this", "item 18f", code),
    ]
