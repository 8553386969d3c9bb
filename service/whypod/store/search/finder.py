"""Runs a search by name: the cheap sources first, and the costly ones only if those leave the answer open."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from whypod.history.search import NODE, POD, POOL, Match, NameMatch, NameSearch
from whypod.store.present.sources import Sources
from whypod.store.search import objects, pods, words
from whypod.store.search.lookup import Lookup
from whypod.store.snapshots.clusters import ids_by_name

# An owner's name, then an ordinal or what `generateName` adds.
_POD_NAME = re.compile(r"(.+)-(?:[0-9]+|[bcdfghjklmnpqrstvwxz2456789]{5})")


class _Matches:
    """The matches so far, one for each object. One that exists replaces one that is gone; otherwise the first stays."""

    def __init__(self) -> None:
        self.by_identity: dict[tuple[str, str, str, str], NameMatch] = {}

    def add(self, found: Iterable[NameMatch]) -> None:
        for new in found:
            identity = new.cluster, new.kind, new.namespace, new.name
            if (old := self.by_identity.setdefault(identity, new)) is new:
                continue
            kept = new if old.last_moment is not None and new.last_moment is None else old
            since = min(filter(None, (old.waiting_since, new.waiting_since)), default=None)
            self.by_identity[identity] = replace(kept, match=min(old.match, new.match), waiting_since=since)

    def exact(self) -> list[NameMatch]:
        return [each for each in self.by_identity.values() if each.match is Match.EXACT]


def find_names(sources: Sources, searches: Sequence[NameSearch]) -> list[NameMatch]:
    """The objects that any of the searches finds, in no order. The searches are interpretations of one typed text."""
    is_everywhere = any(wanted.clusters is None for wanted in searches)
    names = None if is_everywhere else list({name for wanted in searches for name in wanted.clusters or ()})
    clusters = sources.clusters(names)
    lookups = [Lookup(sources, clusters.named(wanted.clusters), wanted) for wanted in searches]
    found = _by_part_of_name([each for each in lookups if not each.wanted.by_words])
    return found or words.similar([each for each in lookups if each.wanted.by_words])


def _by_part_of_name(lookups: list[Lookup]) -> list[NameMatch]:
    found = _Matches()
    for lookup in lookups:
        found.add(objects.nodes_and_pools(lookup))
    lookups = [each for each in lookups if each.wanted.kinds is None or set(each.wanted.kinds) - {NODE, POOL}]
    for lookup in lookups:
        found.add(pods.waiting(lookup))
        found.add(objects.workloads(lookup))
    if not any(each.kind not in (NODE, POOL) for each in found.exact()):
        for lookup in lookups:
            found.add(words.with_backstage_id(lookup))
    read = [_add_likely_pods(lookup, found) for lookup in lookups]
    if not found.by_identity:
        for lookup, done in zip(lookups, read, strict=True):
            rest = lookup.heads.keys() - done
            found.add(pods.existing(lookup, rest))
            found.add(() if found.by_identity else pods.ended(lookup, rest, len(lookup.heads)))
    return list(found.by_identity.values())


def _add_likely_pods(lookup: Lookup, found: _Matches) -> set[int]:
    """Search the pods of the clusters that probably have the wanted one, and return those clusters' ids."""
    ids = ids_by_name(lookup.heads)

    def clusters_of(things: Iterable[NameMatch]) -> set[int]:
        return {ids[each.cluster] for each in things if each.cluster in ids}

    if not any(each.kind not in (NODE, POD, POOL) for each in found.exact()):
        found.add(pods.recorded(lookup))
    owner = _POD_NAME.fullmatch(lookup.wanted.text)
    with_owner = objects.clusters_with_owner(lookup, owner[1]) if owner and lookup.wants(POD) else set()
    with_owner -= clusters_of(each for each in found.exact() if each.kind == POD and each.last_moment is None)
    # A pod that is gone may have a successor of its name.
    likely = with_owner | clusters_of(each for each in found.exact() if each.wait and each.kind == POD)
    likely |= objects.clusters_without_workloads(lookup)
    found.add(pods.existing(lookup, likely))
    if owner or not found.by_identity:
        rest = likely - clusters_of(found.exact())
        found.add(pods.ended(lookup, rest, len(rest)))
    return likely
