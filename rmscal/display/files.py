"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rmscal.errors import RmscalError

StrPath = str | os.PathLike[str]


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path`."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise RmscalError(f"Cannot write {path}: it exists, and is not a file.")
    try:
        with tempfile.TemporaryDirectory(prefix=".rmscal-", dir=target.parent) as folder:
            yield (draft := Path(folder) / target.name)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise RmscalError(f"Cannot write {path}: {error.strerror or error}.") from None
