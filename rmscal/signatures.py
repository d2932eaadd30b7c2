"""Options that several verbs share, each defined once with its type, default and help.

A group of options is a TypedDict. A verb takes it as `**options: Unpack[Group]`, which editors
read, and `@spelt_out` writes it into the signature and the docstring, which `help()` reads.
"""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, wraps
from typing import Any, TypeVar, cast, get_args, get_type_hints

import numpy as np

_Verb = TypeVar("_Verb", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    default: object
    help: str


@cache
def options_of(group: type) -> dict[str, tuple[object, Option]]:
    """Each option's type and description, by name."""
    hints = get_type_hints(group, include_extras=True)
    return {name: get_args(hint) for name, hint in hints.items()}


def with_defaults(group: type, given: Mapping[str, Any]) -> Any:
    return {
        name: given.get(name, option.default) for name, (_, option) in options_of(group).items()
    }


def changed(group: type, given: Mapping[str, Any]) -> list[str]:
    """The options that differ from their defaults."""
    pairs = ((name, option.default) for name, (_, option) in options_of(group).items())
    return [
        name
        for name, usual in pairs
        if (
            given.get(name) is not None
            if usual is None
            else np.any(given.get(name, usual) != usual)
        )
    ]


def spelt_out(group: type) -> Callable[[_Verb], _Verb]:
    """The verb gets every option, with its default. Its own docstring may describe one anew."""

    def decorate(verb: _Verb) -> _Verb:
        *own, _ = inspect.signature(verb).parameters.values()
        taken = {parameter.name for parameter in own}
        shared = {name: each for name, each in options_of(group).items() if name not in taken}
        defaults = {name: option.default for name, (_, option) in shared.items()}

        added = [
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=o.default, annotation=kind
            )
            for name, (kind, o) in shared.items()
        ]
        verb.__signature__ = inspect.signature(verb).replace(parameters=own + added)  # type: ignore[attr-defined]
        verb.__doc__ = _with_help(inspect.getdoc(verb) or "", shared)

        @wraps(verb)
        def checked(*positional: Any, **named: Any) -> Any:
            for name in named.keys() - taken - shared.keys():
                raise TypeError(f"{verb.__name__}() got an unexpected keyword argument {name!r}")
            return verb(*positional, **defaults | named)

        return cast(_Verb, checked)

    return decorate


def _with_help(doc: str, options: Mapping[str, tuple[object, Option]]) -> str:
    entries = [
        textwrap.fill(
            f"{name}: {' '.join(option.help.split())}",
            96,
            initial_indent=" " * 4,
            subsequent_indent=" " * 8,
        )
        for name, (_, option) in options.items()
        if f"\n    {name}: " not in doc
    ]
    return re.sub(r"Args:(\n +.*)+", lambda args: "\n".join([args[0], *entries]), doc, count=1)
