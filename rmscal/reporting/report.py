"""`report`: the validation section of a paper, as one HTML file."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

import rmscal
from rmscal.display.printout import Heading, Note, Part, Verbatim
from rmscal.errors import RmscalError, listening
from rmscal.files.writing import StrPath, check_writable
from rmscal.models.fits.fit import Fit
from rmscal.reporting.external import external
from rmscal.reporting.internal import internal
from rmscal.reporting.page import Report, Section, render
from rmscal.reporting.request import Findings, Request
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import spelt_out

_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "statsmodels", "matplotlib")


@spelt_out(ResamplingOptions)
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
    **options: Unpack[ResamplingOptions],
) -> Report:
    """A self-contained page with the model, its validation, the methods, and the code to repeat it.

    `report(fit)` validates a model on its own data. `report(p, y)` and `report(model, data=new)`
    validate externally, and of the resampling options take `seed`, `cluster` and `conf_int`.

    Args:
        fit: A model, as for `validate`; or predicted probabilities, or their column's name.
        y: With predictions, the outcomes or their column's name.
        out: The HTML file to write.
        data: New rows for a model to predict, or the frame whose columns `fit` and `y` name.
        title: Of the page.
        by: Subgroups: a column's name or values, or a list of names, whose combinations are the
            groups. Those of under 10 rows are not shown. A fit's are judged out of fold.
        thresholds: Decision thresholds. Classification instability uses the lowest.
        weights: For external validation, sampling weights.
        event: For external validation, the value of `y` that is predicted, as in `assess`.
        B: Resamples (500 by default), or folds (10).

    Returns:
        The page, the results that it shows, and its code.

    Examples:
        >>> import rmscal as rc
        >>> fit = rc.lrm("hormon ~ age + meno", rc.datasets.gbsg())
        >>> sorted(rc.report(fit, B=20, seed=1).results)
        ['assess', 'calibrate', 'decision_curve', 'instability', 'validate']

    References:
        Collins et al. (2024). TRIPOD+AI statement. BMJ 385, e078378.
    """
    if out is not None:
        check_writable(out, (".html", ".htm"))
    page = report_of(Request(fit, y, options, data, title, by, thresholds, weights, event))
    if out is None:
        return page
    page.save(out)
    return replace(page, path=Path(out))


def report_of(request: Request, warnings: Sequence[str] = ()) -> Report:
    """`warnings` are earlier ones, to be listed with the report's own."""
    fit, is_internal = request.subject, request.y is None and request.data is None
    if is_internal and pd.api.types.is_list_like(fit):
        raise RmscalError("report takes a fit, or else predictions and outcomes.")
    with listening() as heard:
        findings = internal(request) if is_internal else external(request)
    earlier = fit.data.warnings if is_internal and isinstance(fit, Fit) and fit.data else ()
    listed = list(dict.fromkeys([*warnings, *earlier, *heard]))
    summary = findings.summary + (" See the warnings." if listed else "")
    sections = [*findings.sections, *_closing(findings, listed)]
    page = render(request.title or findings.title, summary, sections)
    return Report(page, findings.results, findings.code)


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
