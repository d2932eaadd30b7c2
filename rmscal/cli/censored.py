"""`Surv(...)` as a command's outcome."""

from __future__ import annotations

import re
from typing import Any

from rmscal.data.frames import Frame
from rmscal.data.surv import Surv
from rmscal.errors import RmscalError
from rmscal.formula.surv_call import surv_parts
from rmscal.formula.syntax import parse


def is_surv(text: str) -> bool:
    return bool(re.match(r"\s*Surv\s*\(", text))


def censored_outcome(text: str, frame: Frame, coding: dict[str, Any]) -> tuple[Surv, str]:
    """The outcome, and the Python that makes it from `data`."""
    parts = surv_parts(parse(text))
    if "status" not in parts or any(node.kind != "name" for node in parts.values()):
        raise RmscalError(
            f"--outcome must name columns, as Surv(time, status) or Surv(entry, time, status), not "
            f"{text}. Say with --cause which value of the status is the event."
        )
    names = {role: frame.spelling(node.value) for role, node in parts.items()}
    columns = {role: frame.series(name) for role, name in names.items()}
    arguments = [f"{role}=data[{name!r}]" for role, name in names.items()]
    arguments += [f"{option}={value!r}" for option, value in coding.items()]
    return Surv(**columns, **coding), f"rc.Surv({', '.join(arguments)})"
