"""The conditions and the matching that all sources of a search by name share."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.search import NODE, Match, NameMatch, NameSearch
from whypod.store.db.database import Condition, Row
from whypod.store.db.id_lists import one_of
from whypod.store.db.scope_filter import scope_condition
from whypod.store.present.names import Named
from whypod.store.present.sources import Clusters, Sources
from whypod.store.snapshots.clusters import ids_by_name, published

T = TypeVar("T")

MOST_ROWS = 500
"""How many rows one source returns, the closest names first."""


@dataclass(frozen=True, slots=True)
class Lookup:
    """One search by name in some clusters."""

    sources: Sources
    clusters: Clusters
    wanted: NameSearch

    @property
    def connection(self) -> sa.Connection:
        return self.sources.connection

    @property
    def heads(self) -> dict[int, Row]:
        return self.clusters.heads

    @property
    def at(self) -> Millis | None:
        return self.sources.at

    def with_text(self, text: str) -> "Lookup":
        return replace(self, wanted=replace(self.wanted, text=text))

    def wants(self, kind: str) -> bool:
        if kind == NODE and self.wanted.without_nodes:
            return False
        return self.wanted.kinds is None or kind in self.wanted.kinds

    def match(self, name: str) -> Match | None:
        text, name = self.wanted.text, name.lower()
        if text not in name:
            return None
        return Match.EXACT if name == text else Match.PREFIX if name.startswith(text) else Match.PART

    def named(
        self, cluster_id: int, kind: str, namespace: str, name: str, match: Match | None, **more: Any
    ) -> list[NameMatch]:
        """A list of one match, or an empty list if the name does not match or its kind is not wanted."""
        if match is None or not self.wants(kind):
            return []
        return [NameMatch(self.heads[cluster_id].name, kind, namespace, name, match, **more)]

    def namespace_test(self, cluster_id: int) -> Callable[[str], bool]:
        """Tells whether a namespace of the cluster is wanted and within the scope. It is `in_namespaces` for memory."""
        return self.sources.namespace_test(self.heads[cluster_id], self.wanted.namespaces) or (lambda _: True)

    def indexed_workloads(self) -> Iterator[Named]:
        """The matching workloads in the clusters that have an index."""
        for cluster_id, index in self.clusters.indexes.items():
            if found := list(index.workloads.containing(self.wanted.text)):
                is_wanted = self.namespace_test(cluster_id)
                yield from (each for each in found if is_wanted(each.namespace))

    def closest(self, found: Iterable[T], key: Callable[[T], tuple[str, int, int]]) -> list[T]:
        """The first `MOST_ROWS` in the order of `closest_first`. The key is a name, a cluster's id and a row's id."""

        def closeness(each: T) -> tuple[Any, ...]:
            name, *ids = key(each)
            return not name.lower().startswith(self.wanted.text), len(name), name, *ids

        found = list(found)
        return found if len(found) <= MOST_ROWS else heapq.nsmallest(MOST_ROWS, found, closeness)

    def within(self, table: sa.Table, cluster_ids: Collection[int] | None = None) -> list[Condition]:
        ids = self.heads if cluster_ids is None else cluster_ids
        return [
            one_of(table.c.cluster_id, ids),
            published(table, self.sources.stored_heads.values()),
            *self.in_namespaces(table),
        ]

    def in_namespaces(self, table: sa.FromClause) -> list[Condition]:
        namespaces = self.wanted.namespaces
        asked = [] if namespaces is None or "namespace" not in table.c else [table.c.namespace.in_(namespaces)]
        return [*asked, scope_condition(self.connection, table, ids_by_name(self.heads))]

    def contains(self, name: sa.ColumnElement[str]) -> Condition:
        # SQLite's LIKE ignores case already, and is twice as fast without lower().
        is_sqlite = self.connection.dialect.name == "sqlite"
        return (name.contains if is_sqlite else name.icontains)(self.wanted.text, autoescape=True)

    def closest_first(self, name: sa.ColumnElement[str]) -> list[sa.ColumnElement[Any]]:
        return [~name.istartswith(self.wanted.text, autoescape=True), sa.func.length(name), name]

    def holds(self, table: sa.FromClause) -> Condition:
        c = table.c
        if self.at is None:
            return c.end_at.is_(None)
        return (c.start_at <= self.at) & (c.end_at.is_(None) | (c.end_at > self.at))

    def begun(self, table: sa.FromClause) -> Condition:
        return sa.true() if self.at is None else table.c.start_at <= self.at
