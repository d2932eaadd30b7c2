"""Saved files: versioned JSON with a checksum. Reading one runs no code."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rmscal.errors import RmscalError, brief
from rmscal.files.writing import StrPath
from rmscal.numerics.arrays import Floats

VERSION = 2
MAX_BYTES = 100_000_000
_FORMAT = "rmscal"

_Loaded = TypeVar("_Loaded")


def to_json(kind: str, content: Mapping[str, Any]) -> str:
    plain = json.loads(
        json.dumps(content, default=np.ndarray.tolist), parse_constant=lambda _: None
    )
    stamp = {"format": _FORMAT, "version": VERSION, "kind": kind, "sha256": _checksum(plain)}
    return json.dumps(stamp | {"content": plain}, indent=1) + "\n"


def read(path: StrPath, readers: Mapping[str, Callable[[Any], _Loaded]]) -> _Loaded:
    """Check the file, and hand its content to the reader of its kind."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise RmscalError(
                f"{path} is no saved model: it is past the limit of {MAX_BYTES:,} bytes."
            )
        stored = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise RmscalError(f"Cannot read {path}: {error.strerror}.") from None
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError):
        raise RmscalError(
            f"{path} is not valid JSON: it is damaged, or no file that rmscal saved."
        ) from None
    if not isinstance(stored, dict) or stored.get("format") != _FORMAT:
        raise RmscalError(f"{path} is not a file that rmscal saved.")
    if isinstance(version := stored.get("version"), int) and version > VERSION:
        raise RmscalError(
            f"{path} has format version {version}, and this rmscal reads up to {VERSION}. Upgrade it."
        )
    try:
        if version not in range(1, VERSION + 1) or stored["sha256"] != _checksum(stored["content"]):
            raise ValueError("its version or checksum does not match its content")
        return readers[stored["kind"]](stored["content"])
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        cause = str(error) if isinstance(error, ValueError) else f"{brief(error)}"
        raise RmscalError(
            f"{path} is damaged or was edited: {cause.rstrip('.')}. To write a model by hand, use "
            "from_coefficients."
        ) from None


def numbers(values: Any, *shape: int) -> Floats:
    """A stored array, which must be finite and of this shape; -1 is any length."""
    array = np.array(values, float)
    if array.ndim != len(shape) or not np.isfinite(array).all():
        raise ValueError("a list of numbers is incomplete")
    return array.reshape(shape)


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
