"""Says who made a set of changes, of which the audit log may cover only some."""

from collections.abc import Iterable, Sequence

from whypod.advice.text.phrases import listed
from whypod.core.grouping import grouped
from whypod.kube.audit import Actor

MOST_ACTORS = 50


def distinct_actors(actors: Iterable[Actor | None]) -> list[Actor]:
    """The first `MOST_ACTORS` users who are known, each once."""
    return _one_for_each_user(actors)[:MOST_ACTORS]


def by_whom(actors: Sequence[Actor | None]) -> str:
    """A phrase such as ` by ana and ben`, to append to a clause, given one item for each change. It may be empty."""
    names = list(map(str, _one_for_each_user(actors)))
    return f" {'' if all(actors) else 'in part '}by {listed(names)}" if names else ""


def _one_for_each_user(actors: Iterable[Actor | None]) -> list[Actor]:
    """Each user's first confirmed change, or else the first."""
    by_user = grouped(filter(None, actors), lambda each: (each.user, each.real_user))
    return [max(own, key=lambda each: each.confirmed) for own in by_user.values()]
