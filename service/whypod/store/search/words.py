"""Finds names that do not contain the typed text: by Backstage's id, by their words in any order, and with typos."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from math import ceil
from operator import attrgetter

import sqlalchemy as sa
from rapidfuzz import process
from rapidfuzz.distance import OSA

from whypod.core.deadlines import check_deadline
from whypod.core.grouping import grouped
from whypod.history.pending import PendingFilter
from whypod.history.search import POD, POOL, Match, NameMatch
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.db import tables
from whypod.store.db.database import Condition
from whypod.store.db.intervals import holding
from whypod.store.present.names import (
    BACKSTAGE_LABEL,
    LABEL_FIELDS,
    OWNER_FIELD,
    WORKLOAD_COLUMNS,
    Named,
    workload_fields,
)
from whypod.store.present.pod_names import named_pods, unowned_pods
from whypod.store.present.words import KINDS_WITHOUT_WORDS, WordIndex, terms_of, words_of
from whypod.store.search import objects, pods
from whypod.store.search.labels import labels_may_contain, may_have_label
from whypod.store.search.lookup import MOST_ROWS, Lookup

_MOST_WORDS = 12
_SHORTEST_BEGINNING = 3
_SHORTEST_WITH_TYPOS = 4, 9
"""The lengths from which a word may have one typo, and two."""
_MOST_POD_NAMES = 5
"""How many names of pods without a workload are looked up, with a statement each."""

_Reading = list[set[str]]
"""For each typed word, the terms that it can stand for."""


def with_backstage_id(lookup: Lookup) -> Iterator[NameMatch]:
    """The workloads whose Backstage id is the text."""
    text = lookup.wanted.text
    stored = _stored_workloads(lookup, lambda rows: may_have_label(lookup.connection, rows, BACKSTAGE_LABEL, [text]))
    indexes = [*(each.words for each in lookup.clusters.indexes.values()), WordIndex(stored)]
    found = (each for index in indexes for each in index.by_backstage_id.get(text, ()))
    return _matches(lookup, _wanted(lookup, found), Match.BACKSTAGE_ID)


def similar(lookups: Sequence[Lookup]) -> list[NameMatch]:
    """The workloads, pods and pools that have every typed word, or failing that, every word but for a typo."""
    searches = [_WordSearch(each) for each in lookups if 0 < len(words_of(each.wanted.text)) <= _MOST_WORDS]
    for match in (Match.WORDS, Match.TYPO):
        found = (each for search in searches for each in search.find(match))
        if unique := {(each.cluster, each.kind, each.namespace, each.name): each for each in found}:
            return list(unique.values())
    return []


class _WordSearch:
    """One search by words. Terms come from every namespace, so objects must pass `_wanted` before they count."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        indexed = (part for each in lookup.clusters.indexes.values() for part in (each.words, each.pod_names.unowned))
        waiting = lookup.sources.waiting(lookup.clusters, PendingFilter(namespaces=lookup.wanted.namespaces))
        stored = grouped(_stored(lookup), attrgetter("cluster_id")).values()
        indexes = (*indexed, *(each.words for each in waiting), *map(WordIndex, stored))
        self._indexes = [each for each in indexes if each.objects]
        self._terms = list(set[str]().union(*(each.by_term for each in self._indexes)))

    def find(self, match: Match) -> list[NameMatch]:
        """The matches of that sort. If the text has all the words of some names, the other names are left out."""
        words = words_of(self._lookup.wanted.text)
        readings = [[self._terms_for(word, match) for word in words]]
        if len(words) > 1:
            readings.append([{"".join(words)}])
        whole, others = [], []
        for reading in readings:
            is_typed = cache(partial(_is_covered, set[str]().union(*reading)))
            for each in _wanted(self._lookup, self._having(words, reading)):
                # Pods are named after a ReplicaSet, which adds a hash to the name that people know.
                other_name = each.name.rpartition("-")[0] if each.kind == POD else each.backstage_id
                if each.kind == POOL or is_typed(each.name) or is_typed(other_name):
                    whole.append(each)
                else:
                    others.append(each)
        found = list(self._resolved(whole, match))
        # A pool is often named after a team, and must not hide that team's workloads.
        return found if any(each.kind != POOL for each in found) else [*found, *self._resolved(others, match)]

    def _terms_for(self, word: str, match: Match) -> set[str]:
        """The terms that a word can stand for. One with a digit stands only for itself: `v2` is no typo of `v1`."""
        check_deadline()
        if not word.isalpha() or len(word) < _SHORTEST_BEGINNING:
            return {word}
        found = {word, *(term for term in self._terms if term.startswith(word))}
        if match is Match.TYPO and (allowed := _typos_allowed(word)):
            close = process.extract(word, self._terms, scorer=OSA.distance, score_cutoff=allowed, limit=None)
            found.update(term for term, _, _ in close if term.isalpha())
        return found

    def _having(self, words: list[str], reading: _Reading) -> Iterator[Named]:
        """The objects that have a term for each word. Words of the cluster's name may be typed too."""
        heads = self._lookup.heads
        # Where one cluster's whole name is typed, `prod` must not also stand for `prod-eu`.
        named = {each for each, head in heads.items() if _is_covered(words, head.name)} or heads.keys()
        for index in self._indexes:
            cluster_id = next(iter(index.objects)).cluster_id
            of_cluster = terms_of(heads[cluster_id].name) if cluster_id in named else ()
            needed = [terms for word, terms in zip(words, reading, strict=False) if word not in of_cluster]
            by_term, found = index.by_term, None
            for terms in needed or reading:
                having = {each for term in by_term.keys() & terms for each in by_term[term]}
                if not (found := having if found is None else found & having):
                    break
            yield from found or ()

    def _resolved(self, found: list[Named], match: Match) -> Iterator[NameMatch]:
        """Turns objects into matches. Only the rows can tell whether a pod is still there, and what owns it."""
        lookup = self._lookup
        pod_names = grouped((each for each in found if each.kind == POD), lambda each: each.name)
        for name in sorted(pod_names, key=lambda each: (len(each), each))[:_MOST_POD_NAMES]:
            places = {(lookup.heads[each.cluster_id].name, each.namespace) for each in pod_names[name]}
            rows = pods.existing(lookup.with_text(name.lower()), {each.cluster_id for each in pod_names[name]})
            its_own = (each for each in rows if (each.cluster, each.namespace) in places and _is_of(each, name))
            yield from _with_waiting(lookup, (replace(each, match=match) for each in its_own))
        yield from _matches(lookup, [each for each in found if each.kind != POD], match)


def _typos_allowed(word: str) -> int:
    return sum(len(word) >= length for length in _SHORTEST_WITH_TYPOS) if word.isalpha() else 0


def _is_of(found: NameMatch, name: str) -> bool:
    """Whether a match is the pod or the owner of that name, one of its pods, or the owner's own owner."""
    return name.startswith(found.name) or (found.kind == POD and found.name.startswith(f"{name}-"))


def _is_covered(typed: Collection[str], name: str) -> bool:
    """Whether the typed terms make up the whole name."""
    words = words_of(name)
    return bool(words) and ("".join(words) in typed or all(word in typed for word in words))


def _wanted(lookup: Lookup, found: Iterable[Named]) -> list[Named]:
    """Those of the objects that are within the scope, and of the wanted kinds and namespaces."""
    namespace_test = cache(lookup.namespace_test)
    return [
        each
        for each in found
        if lookup.wants(each.kind)
        and (lookup.wanted.namespaces is None if each.kind == POOL else namespace_test(each.cluster_id)(each.namespace))
    ]


def _matches(lookup: Lookup, found: list[Named], match: Match) -> Iterator[NameMatch]:
    """The matches for the closest of the objects, and for all that wait."""
    heads = lookup.heads
    unique = {NameMatch(heads[each.cluster_id].name, each.kind, each.namespace, each.name, match) for each in found}
    matches = sorted(
        _with_waiting(lookup, unique),
        key=lambda each: (each.waiting_since is None, len(each.name), each.name, each.cluster, each.namespace),
    )
    return (each for place, each in enumerate(matches) if place < MOST_ROWS or each.waiting_since is not None)


def _with_waiting(lookup: Lookup, found: Iterable[NameMatch]) -> Iterator[NameMatch]:
    """The matches, with how many of their pods wait and since when."""
    if not (by_cluster := grouped(found, lambda each: each.cluster)):
        return
    wanted = PendingFilter(namespaces=lookup.wanted.namespaces)
    waiting = {
        (lookup.heads[cluster.cluster_id].name, *each.workload): each
        for cluster in lookup.sources.waiting(lookup.clusters.named(list(by_cluster)), wanted)
        for each in cluster.workloads
    }
    for matches in by_cluster.values():
        for each in matches:
            pending = waiting.get((each.cluster, each.kind, each.namespace, each.name))
            yield replace(each, waiting_count=pending.pod_count, waiting_since=pending.since) if pending else each


def _stored(lookup: Lookup) -> list[Named]:
    """What the word indexes would hold, for the clusters that have no index."""
    if not (heads := lookup.clusters.unindexed):
        return []
    found = [
        *_stored_workloads(lookup, partial(_may_have_words, lookup)),
        *objects.stored_nodes_or_pools(lookup.with_text(""), POOL),
    ]
    if lookup.wants(POD):
        live = holding(tables.pods_by_moment, lookup.at, *lookup.within(tables.pods, heads)).subquery()
        found += named_pods(lookup.connection.execute(unowned_pods(live)))
    return found


def _may_have_words(lookup: Lookup, rows: sa.Subquery) -> Condition:
    """Whether a workload's row may have the longest typed word, so that few rows have to be decoded.

    The word is cut into one piece more than it may have typos, with a letter left out at each cut. A typo, even a
    swap, then spoils at most one piece.
    """
    of_clusters = {term for head in lookup.heads.values() for term in terms_of(head.name)}
    if not (words := [word for word in words_of(lookup.wanted.text) if word not in of_clusters]):
        return sa.true()
    word = max(words, key=len)
    step = ceil((len(word) + 1) / (_typos_allowed(word) + 1))
    pieces = [word[start : start + step - 1] for start in range(0, len(word), step)]
    name = sa.func.replace(rows.c.namespace + rows.c.name, "-", "", type_=rows.c.name.type)
    in_labels = labels_may_contain(lookup.connection, rows, [piece.encode() for piece in pieces])
    return sa.or_(*(lookup.with_text(piece).contains(name) for piece in pieces), in_labels)


def _stored_workloads(lookup: Lookup, condition: Callable[[sa.Subquery], Condition]) -> list[Named]:
    """The workloads whose rows meet the condition, in the clusters that have no index."""
    kinds = sorted(filter(lookup.wants, WORKLOAD_KINDS - KINDS_WITHOUT_WORDS))
    if not (heads := lookup.clusters.unindexed) or not kinds:
        return []
    rows = objects.workload_rows(lookup, tables.facts.c.kind.in_(kinds)).subquery()
    found = lookup.connection.execute(sa.select(*rows.c[WORKLOAD_COLUMNS]).where(condition(rows))).all()
    return [named for named, _ in workload_fields(lookup.connection, heads, found, (OWNER_FIELD, *LABEL_FIELDS))]
