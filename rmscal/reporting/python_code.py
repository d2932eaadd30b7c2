"""The Python that repeats a report. Users' text enters only as quoted literals."""

from __future__ import annotations

from typing import Any

import numpy as np

from rmscal.data.frames import Frame, named_column
from rmscal.data.groups import names_in
from rmscal.models.fits.fit import Fit
from rmscal.models.survival.fit import CoxFit
from rmscal.numerics.rrandom import RRandom
from rmscal.reporting.request import Request
from rmscal.resampling.options import ResamplingOptions
from rmscal.signatures import changed

_SILENT = ("seed", "n_jobs", "progress")


def internal(request: Request, seed: Any, verbs: list[str], by_names: list[str]) -> str:
    """`by_names` are the columns that `by` lists, if it does."""
    fit, options = request.subject, request.options
    lines, seeding = _opening(request), _seeding(seed)
    if isinstance(fit, Fit) and fit.data:
        given: dict[str, Any] = dict(fit.family.fitter_options)
        given |= {
            option: name or _Named(option) for option, name in fit.data.weight_columns.items()
        }
        given |= {"penalty": dict(fit.penalty)} if fit.penalty else {}
        origin = fit.data.regression.origin
        if origin.cluster is not None:
            given["cluster"] = origin.cluster_column or _Named("cluster")
        fitter, shown = fit.family.fitter, "fit"
        lines.append(f"fit = {_call(fitter, [fit.formula, _Named('data')], given)}")
        if options["cluster"] is not None:
            cluster, shown = named_column(options["cluster"]) or _Named("cluster"), "robust"
            lines.append(f"robust = fit.with_cluster({cluster!r})")
        lines.append(f"print({shown}, {shown}.anova(), {shown}.effects(), sep='\\n\\n')")
        if isinstance(fit, CoxFit):
            lines.append(f"print({shown}.proportional_hazards())")
    else:
        lines.append("# fit: the model or procedure that was reported on")
    given = {name: value for name, value in options.items() if name not in _SILENT}
    chosen = {name: given[name] for name in changed(ResamplingOptions, given)}
    for name in chosen.keys() & {"group", "cluster", "subset", "method"}:
        chosen[name] = named_column(chosen[name]) or _Named(name)
    lines += seeding
    for verb in verbs:
        given = chosen | {"seed": _Named("stream()") if seeding else seed}
        if verb == "instability":
            given.pop("method", None)
            given |= {"threshold": request.cuts[0]} if request.cuts else {}
        if verb != "assess":
            lines.append(f"print({_call(verb, [_Named('fit')], given)})")
    if request.by is not None:
        by = named_column(request.by) or by_names or _Named("by")
        given = chosen | {"seed": given["seed"], "by": by}
        lines.append(f"print({_call('report', [_Named('fit')], given)}.results['assess'])")
    return "\n".join(lines)


def external(request: Request, seed: Any) -> str:
    lines, seeding = _opening(request), _seeding(seed)
    p, y = (
        _column(request, name, values)
        for name, values in (("p", request.subject), ("y", request.y))
    )
    u = request.options["u"]
    if request.source and request.source.outcome:
        y = _Named(request.source.outcome)
    if isinstance(request.subject, Fit):
        saved = request.source and request.source.model
        lines.append(
            f"model = rc.load({saved!r})" if saved else "# model: the model that was reported on"
        )
        p, y = (
            _Named("model.predict(data)" if u is None else f"model.predict(data, u={u!r})"),
            _Named("model.outcomes(data)") if request.y is None else y,
        )
    lines += [f"p, y = {p!r}, {y!r}", *seeding]
    columns = {"weights": request.weights, "cluster": request.options["cluster"]}
    shared: dict[str, Any] = {
        name: _column(request, name, v) for name, v in columns.items() if v is not None
    }
    event = request.event
    if event is None and isinstance(request.subject, Fit) and request.y is not None:
        event = request.subject.family.fitter_options.get("event")
    shared |= {} if event is None else {"event": event}
    if u is not None:
        shared["u"] = u
    if request.options["conf_int"] != 0.95:
        shared["conf_int"] = request.options["conf_int"]
    own: dict[str, Any] = {} if request.by is None else {"by": _column(request, "by", request.by)}
    own |= {"thresholds": request.cuts} if request.cuts else {}
    own["seed"], pair = _Named("stream()") if seeding else seed, [_Named("p"), _Named("y")]
    lines += [
        f"print({_call('assess', pair, shared | own)})",
        f"print({_call('decision_curve', pair, shared)})",
    ]
    return "\n".join(lines)


class _Named(str):
    """Code that stands as it is."""

    def __repr__(self) -> str:
        return str(self)


def _opening(request: Request) -> list[str]:
    if request.source is None:
        return [
            "import rmscal as rc",
            "",
            "# data, and any other name not defined here, stand for what was passed in",
        ]
    return [
        "import rmscal as rc",
        "",
        f"data = {_call('read', [request.source.name], request.source.options)}",
    ]


def _seeding(seed: Any) -> list[str]:
    if not isinstance(seed, RRandom):
        return []
    return [
        "def stream():  # where the random stream stood",
        f"    rng = rc.RRandom({seed.seed}, {seed.sample_kind!r})",
        f"    rng.runif({seed.words_drawn})",
        "    return rng",
    ]


def _column(request: Request, argument: str, values: Any) -> _Named:
    if request.data is None:
        return _Named(argument)
    frame, name = Frame(request.data), named_column(values)
    if argument == "by" and not name and (names := names_in(values, len(frame))):
        return _Named(f"data[{[frame.spelling(each) for each in names]!r}]")
    return _Named(f"data[{frame.spelling(name)!r}]" if name else argument)


def _call(function: str, positional: list[Any], named: dict[str, Any]) -> str:
    def spelt(value: Any) -> str:
        return repr(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)

    arguments = [
        *map(spelt, positional),
        *(f"{name}={spelt(value)}" for name, value in named.items()),
    ]
    return f"rc.{function}({', '.join(arguments)})"
