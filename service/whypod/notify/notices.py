"""A message before it has a format."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from whypod.advice.text import Line
from whypod.kube.base import Millis


@dataclass(frozen=True, slots=True)
class Notice:
    """It is stored in the outbox as JSON."""

    type: str
    at: Millis
    lines: list[Line]
    path: str
    """Of the web page's view to link to."""
    data: dict[str, Any]
    """For programs."""
    rule: str | None = None


@dataclass(frozen=True, slots=True)
class Draft:
    """A notice may need an explanation, which is not worth making for one that is only counted."""

    headline: str
    finish: Callable[[], Notice]
