"""What is wrong in a manifest, and where."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from rapidfuzz.distance import DamerauLevenshtein

from whypod.kube.cluster import Release

Path = tuple[str | int, ...]
Tree = dict[str, Any]

FIRST_RELEASE, LAST_RELEASE = Release(0, 0), Release(10_000, 0)
_LONGEST_QUOTE = 80


@dataclass(frozen=True, slots=True)
class Problem:
    code: str
    message: str
    """It holds the corrected form, where there is one."""
    path: Path = ()
    refused_since: Release = FIRST_RELEASE
    refused_before: Release = LAST_RELEASE
    is_error: bool = True
    line: int | None = None
    subject: str = ""
    """The object, such as Deployment web."""

    def is_refused_by(self, release: Release) -> bool:
        return self.refused_since <= release < self.refused_before


def invalid(path: Path, message: str, since: Release = FIRST_RELEASE) -> Problem:
    return Problem("INVALID_VALUE", message, path, since)


def missing(path: Path, message: str) -> Problem:
    return Problem("MISSING_FIELD", message, path)


def format_path(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{shortened(step)}" for step in path).removeprefix(".")


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."


def shown(value: object) -> str:
    """As YAML on one line, with whatever is invisible or only looks like a letter spelled out."""
    return shortened(json.dumps(value))


def nearest(written: str, names: Iterable[str], most_edits: int) -> str | None:
    """Letter case costs nothing."""
    lower = written[: 2 * _LONGEST_QUOTE].lower()
    distances = ((DamerauLevenshtein.distance(lower, name.lower(), score_cutoff=most_edits), name) for name in names)
    distance, name = min(distances, default=(most_edits + 1, ""))
    return name if distance <= most_edits else None
