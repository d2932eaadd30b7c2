"""The Python that repeats a report. Users' text enters only as quoted literals."""

from __future__ import annotations

from typing import Any

import numpy as np

from rmscal.data.frames import Frame, named_column
from rmscal.data.groups import names_in
from rmscal.models.fits.fit import Fit
from rmscal.numerics.rrandom import RRandom
from rmscal.reporting.request import Brief

_SILENT = ("seed", "n_jobs", "progress")


def internal(brief: Brief, seed: Any, verbs: list[str], by_names: list[str]) -> str:
    """`by_names` are the columns that `by` lists, if it does."""
    fit, options = brief.subject, brief.options
    lines, seeding = _opening(brief), _seeding(seed)
    if isinstance(fit, Fit) and fit.data:
        outcome = fit.outcome
        given: dict[str, Any] = {"event": outcome.levels[1]} if len(outcome.levels) == 2 else {}
        given |= {
            option: name or _Named(option) for option, name in fit.data.weight_columns.items()
        }
        given |= {"penalty": dict(fit.penalty)} if fit.penalty else {}
        origin = fit.data.regression.origin
        if origin.cluster is not None:
            given["cluster"] = origin.cluster_column or _Named("cluster")
        fitter, shown = "lrm" if outcome.levels else "ols", "fit"
        lines.append(f"fit = {_call(fitter, [fit.formula, _Named('data')], given)}")
        if options.cluster is not None:
            cluster, shown = named_column(options.cluster) or _Named("cluster"), "robust"
            lines.append(f"robust = fit.with_cluster({cluster!r})")
        lines.append(f"print({shown}, {shown}.anova(), {shown}.effects(), sep='\\n\\n')")
    else:
        lines.append("# fit: the model or procedure that was reported on")
    chosen = {name: getattr(options, name) for name in options.changed() if name not in _SILENT}
    chosen |= {
        name: named_column(chosen[name]) or _Named(name)
        for name in ("group", "cluster")
        if name in chosen
    }
    lines += seeding
    for verb in verbs:
        given = chosen | {"seed": _Named("stream()") if seeding else seed}
        if verb == "instability":
            given = {
                name: value for name, value in given.items() if name not in ("method", "as_rms")
            }
            given |= {"threshold": brief.thresholds[0]} if brief.thresholds else {}
        given = {k: v for k, v in given.items() if (verb, k) != ("decision_curve", "as_rms")}
        if verb != "assess":
            lines.append(f"print({_call(verb, [_Named('fit')], given)})")
    if brief.by is not None:
        by = named_column(brief.by) or by_names or _Named("by")
        given = chosen | {"seed": given["seed"], "by": by}
        lines.append(f"print({_call('report', [_Named('fit')], given)}.results['assess'])")
    return "\n".join(lines)


def external(brief: Brief, seed: Any) -> str:
    lines, seeding = _opening(brief), _seeding(seed)
    p, y = (_column(brief, name, values) for name, values in (("p", brief.subject), ("y", brief.y)))
    if isinstance(brief.subject, Fit):
        saved = brief.source and brief.source.model
        lines.append(
            f"model = rc.load({saved!r})" if saved else "# model: the model that was reported on"
        )
        p, y = (
            _Named("model.predict(data)"),
            _Named("model.outcomes(data)") if brief.y is None else y,
        )
    lines += [f"p, y = {p!r}, {y!r}", *seeding]
    columns = {"weights": brief.weights, "cluster": brief.options.cluster}
    shared: dict[str, Any] = {
        name: _column(brief, name, v) for name, v in columns.items() if v is not None
    }
    event = brief.event
    if event is None and isinstance(brief.subject, Fit) and brief.y is not None:
        event = brief.subject.outcome.levels[1]
    shared |= {} if event is None else {"event": event}
    shared |= {"conf_int": brief.options.conf_int} if "conf_int" in brief.options.changed() else {}
    own: dict[str, Any] = {} if brief.by is None else {"by": _column(brief, "by", brief.by)}
    own |= {"thresholds": brief.thresholds} if brief.thresholds else {}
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


def _opening(brief: Brief) -> list[str]:
    if brief.source is None:
        return [
            "import rmscal as rc",
            "",
            "# data, and any other name not defined here, stand for what was passed in",
        ]
    return [
        "import rmscal as rc",
        "",
        f"data = {_call('read', [brief.source.name], brief.source.options)}",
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


def _column(brief: Brief, argument: str, values: Any) -> _Named:
    if brief.data is None:
        return _Named(argument)
    frame, name = Frame(brief.data), named_column(values)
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
