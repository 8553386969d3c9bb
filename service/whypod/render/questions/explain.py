"""The text of the `explain` question. The lines of the explanation itself are made in `advice.summary`."""

from whypod.advice.text.lines import Line
from whypod.advice.text.phrases import clock_time, did_you_mean, excerpt
from whypod.core.time import Millis, parse_time
from whypod.questions.explain import Explained, ExplainResult
from whypod.render.questions.footers import stale_lines


def explained_lines(result: Explained, now: Millis) -> list[Line]:
    notes = filter(None, (result.correction, is_gone(result, now) if result.gone else None))
    return [*map(Line, notes), *(result.why_not or result.explanation).summary_lines]


def is_gone(result: Explained, now: Millis) -> str:
    when = clock_time(parse_time(result.as_of), now)
    return f"{result.kind} {result.name} is gone. This is how things stood {when}."


def has_no_pod(path: str) -> str:
    return f"{path} has no pod to explain."


def nothing_named(what: str, name: str, result: ExplainResult, place: str = "") -> str:
    """Says that a name means nothing, with similar names and any stale clusters that may be the reason."""
    stale = "".join(f" {line.text}" for line in stale_lines(result.stale_clusters))
    where = f" in {place}" if place else ""
    return f"There is no {what} like {excerpt(name, 100)!r}{where}.{did_you_mean(result.suggestions)}{stale}"
