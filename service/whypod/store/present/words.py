"""Finds workloads and pools by the words of their names, whatever separates those."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.history.search import NODE
from whypod.store.present.names import Named

KINDS_WITHOUT_WORDS = frozenset({NODE, "ReplicaSet", "ReplicationController"})
"""Their names are generated. With its numbers in another order, a node's name is that of another node."""

_WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> list[str]:
    """Splits a text into its runs of letters and digits, in lower case."""
    return _WORD.findall(text.lower())


@lru_cache(maxsize=8192)
def terms_of(name: str) -> tuple[str, ...]:
    """What a typed word is compared with: each word of a name, and all of them run together."""
    words = words_of(name)
    return tuple(map(sys.intern, {*words, "".join(words)} - {""}))


class WordIndex:
    """The objects that have no owner, by the terms of their names, namespaces and Backstage ids. It is immutable."""

    def __init__(self, objects: Iterable[Named]) -> None:
        self.objects = frozenset(
            replace(each, row_id=0) for each in objects if each.owner is None and each.kind not in KINDS_WITHOUT_WORDS
        )

    def updated(self, objects: Iterable[Named]) -> "WordIndex":
        """The index of these objects. Most changes to a cluster leave it the same, and so keep its tables."""
        new = WordIndex(objects)
        return self if new.objects == self.objects else new

    @lazy
    def by_term(self) -> dict[str, list[Named]]:
        found = defaultdict(list)
        for each in self.objects:
            for term in {*terms_of(each.name), *terms_of(each.namespace), *terms_of(each.backstage_id)}:
                found[term].append(each)
        return dict(found)

    @lazy
    def by_backstage_id(self) -> dict[str, list[Named]]:
        return grouped((each for each in self.objects if each.backstage_id), lambda each: each.backstage_id)
