"""What a report was asked for, and what it is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from rmscal.reporting.page import Section
from rmscal.verbs.internal.options import Options


@dataclass(frozen=True)
class Source:
    """The file behind a report, where the command line knows it.

    Attributes:
        options: Those given to `read`.
        layout: What the reader found out.
        model: A saved model's file name.
    """

    name: str
    options: dict[str, Any]
    layout: dict[str, Any]
    model: str | None = None


@dataclass(frozen=True)
class Brief:
    """The arguments of `report`."""

    subject: Any
    y: Any
    data: Any
    by: Any
    thresholds: list[float]
    weights: Any
    event: object
    options: Options
    source: Source | None


@dataclass
class Findings:
    """All of a report but its frame.

    Attributes:
        methods_items: The TRIPOD+AI items that `methods` serves.
    """

    title: str
    summary: str
    sections: list[Section]
    methods: list[str]
    results: dict[str, Any]
    seed: Any
    code: dict[str, str] = field(default_factory=dict)
    methods_items: str = "item 12e"
