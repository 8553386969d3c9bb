"""Says who made a set of changes, of which the audit log may cover only some."""

from collections.abc import Iterable, Sequence

from whypod.advice.text.phrases import listed
from whypod.kube.audit import Actor

MOST_ACTORS = 50


def distinct_actors(actors: Iterable[Actor | None]) -> list[Actor]:
    """The first `MOST_ACTORS` users who are known, each once, with the first of their changes."""
    first: dict[str, Actor] = {}
    for actor in filter(None, actors):
        first.setdefault(str(actor), actor)
    return list(first.values())[:MOST_ACTORS]


def by_whom(actors: Sequence[Actor | None]) -> str:
    """A phrase such as ` by ana and ben`, to append to a clause, given one item for each change. It may be empty."""
    names = dict.fromkeys(str(actor) for actor in actors if actor)
    return f" {'' if all(actors) else 'in part '}by {listed(names)}" if names else ""
