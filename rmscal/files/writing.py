"""Write a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rmscal.errors import RmscalError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath, suffixes: tuple[str, ...] = ()) -> Path:
    """Find out before the work is done, not after."""
    target = Path(path).expanduser().resolve()
    if suffixes and Path(path).suffix.lower() not in suffixes:
        raise RmscalError(f"Cannot write {path}: its name must end in {' or '.join(suffixes)}.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise RmscalError(f"Cannot write {path}: it exists, and is not a file.")
    if not os.path.isdir(target.parent):
        raise RmscalError(f"Cannot write {path}: there is no such folder.")
    return target


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yields a draft to write, which then takes the place of `path`."""
    target = check_writable(path)
    # Not from tempfile, whose files and folders only their owner may read.
    draft = target.with_name(f".rmscal-{secrets.token_hex(8)}")
    try:
        draft.touch((target.stat().st_mode | 0o200) if target.exists() else 0o666, exist_ok=False)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except PermissionError as error:
        raise RmscalError(
            f"Cannot write {path}: {error.strerror}. If it is open in another program, close it."
        ) from None
    except OSError as error:
        raise RmscalError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_text(path: StrPath, text: str) -> None:
    """The same bytes on every platform."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="replace", newline="\n")
