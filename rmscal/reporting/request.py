"""What a report was asked for, and what it is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from rmscal.resampling.options import ResamplingOptions
from rmscal.verbs.external.observations import to_thresholds

if TYPE_CHECKING:
    from rmscal.reporting.page import Section


@dataclass(frozen=True)
class Source:
    """The file behind a report, where the command line knows it.

    Attributes:
        options: Those given to `read`.
        layout: What the reader found out.
        model: A saved model's file name.
        outcome: The Python that makes a censored outcome of its columns.
    """

    name: str
    options: dict[str, Any]
    layout: dict[str, Any]
    model: str | None = None
    outcome: str | None = None


@dataclass(frozen=True)
class Request:
    """The arguments of `report`."""

    subject: Any
    y: Any
    options: ResamplingOptions
    data: Any = None
    title: str | None = None
    by: Any = None
    thresholds: Any = None
    weights: Any = None
    event: object = None
    source: Source | None = None

    @property
    def cuts(self) -> list[float]:
        """The thresholds, checked."""
        return list(to_thresholds(self.thresholds, 100).tolist())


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
