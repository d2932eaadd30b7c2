"""rmscal: can this risk model's probabilities be trusted?

The public names are listed in `__init__.pyi`. Each is imported on first use, so that
`import rmscal` itself is instant.
"""

import importlib

__version__ = "0.1.0"

with open(f"{__path__[0]}/__init__.pyi", encoding="utf-8") as _stub:
    _HOMES = {words[3]: words[1] for words in map(str.split, _stub) if words[:1] == ["from"]}

__all__ = [*_HOMES]


def __getattr__(name: str) -> object:
    if name == "datasets":
        return importlib.import_module("rmscal.datasets")
    if name not in _HOMES:
        raise AttributeError(f"module 'rmscal' has no attribute {name!r}")
    globals()[name] = value = getattr(importlib.import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
