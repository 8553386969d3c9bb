"""What is kept in memory of the names of a cluster's pods, so that a search can skip most clusters' rows."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import sqlalchemy as sa

from whypod.history.search import POD
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.db import tables
from whypod.store.db.database import Query, Row, using
from whypod.store.db.intervals import holding
from whypod.store.db.tables import facts, pods
from whypod.store.present.names import Named
from whypod.store.present.words import WordIndex
from whypod.store.snapshots.clusters import published

MOST_PAST_ROWS = 100_000
"""How many rows are read, across all clusters, to find a pod that is gone and never waited."""

_COLUMNS = ("namespace", "name")
_SPARE_CHARACTERS = 50_000


def unowned_pods(rows: sa.Subquery) -> Query:
    """Selects the cluster, name and namespace of those pods whose owner, if any, is not a stored workload.

    Pods whose names begin with their owner's, as an operator's mostly do, give that name once.
    """
    name = sa.func.coalesce(sa.func.substr(rows.c.name, 1, rows.c.owner_name_length), rows.c.name)
    c = sa.select(rows.c.cluster_id, name.label("name"), rows.c.namespace).distinct().subquery().c
    owner = sa.select(facts.c.id).where(
        facts.c.cluster_id == c.cluster_id,
        facts.c.name == c.name,
        facts.c.namespace == c.namespace,
        facts.c.kind.in_(WORKLOAD_KINDS),
    )
    return sa.select(*c).where(~using(tables.facts_by_name, owner).exists())


def named_pods(rows: Iterable[Row]) -> list[Named]:
    """Turns the rows of `unowned_pods` into objects."""
    return [Named(cluster_id, POD, name, namespace) for cluster_id, name, namespace in rows]


_NEW_UNOWNED = unowned_pods(
    sa.select(pods)
    .where(pods.c.cluster_id == sa.bindparam("cluster"), pods.c.id >= sa.bindparam("first", type_=sa.BigInteger))
    .subquery()
)


@dataclass(frozen=True, slots=True)
class PodNames:
    """The names of the present pods and of those that changed last. Names stay until it is built anew.

    Replicas differ only after their last dash, so the beginnings and the endings are kept apart, each once.
    """

    past_rows: int
    """How many of the rows that changed last it covers, at least."""
    unowned: WordIndex
    _parts: dict[str, str]
    """The beginnings and endings in each namespace, one on a line."""
    _room: int
    """By how many characters they may still grow."""

    @classmethod
    def read(cls, connection: sa.Connection, head: Row, past_rows: int) -> "PodNames":
        live = holding(tables.pods_by_moment, None, pods.c.cluster_id == head.id, published(pods, [head])).subquery()
        latest = using(tables.pods_by_sequence, sa.select(*pods.c[_COLUMNS])).where(pods.c.cluster_id == head.id)
        queries = sa.select(*live.c[_COLUMNS]), latest.order_by(pods.c.sequence.desc()).limit(past_rows)
        parts = _parts_by_namespace(row for query in queries for row in connection.execute(query))
        unowned = WordIndex(named_pods(connection.execute(unowned_pods(live))))
        return cls(past_rows, unowned, parts, sum(map(len, parts.values())) + _SPARE_CHARACTERS)

    def extended(self, connection: sa.Connection, old_head: Row, rows: list[Row]) -> "PodNames":
        """Adds the pods whose rows were written after that head."""
        if not rows:
            return self
        new = named_pods(connection.execute(_NEW_UNOWNED, {"cluster": old_head.id, "first": old_head.next_id}))
        unowned = self.unowned if self.unowned.objects.issuperset(new) else WordIndex([*self.unowned.objects, *new])
        added = _parts_by_namespace(rows)
        parts = self._parts | {namespace: self._parts.get(namespace, "") + text for namespace, text in added.items()}
        return PodNames(self.past_rows, unowned, parts, self._room - sum(map(len, added.values())))

    @property
    def has_outgrown_its_start(self) -> bool:
        return self._room < 0

    def may_contain(self, text: str, namespaces: Iterable[str] | None) -> bool:
        """Whether a name in those namespaces may contain the text, which is in lower case."""
        chosen = self._parts.values() if namespaces is None else (self._parts.get(each, "") for each in namespaces)
        parts = "".join(chosen)
        beginning, dash, ending = text.rpartition("-")
        return text in parts or (bool(dash) and f"{beginning}-\n" in parts and f"\n-{ending}" in parts)


def _parts_by_namespace(rows: Iterable[Row]) -> dict[str, str]:
    found: defaultdict[str, set[str]] = defaultdict(set)
    for row in rows:
        beginning, _, ending = row.name.lower().rpartition("-")
        found[row.namespace].update((f"{beginning}-", f"-{ending}"))
    return {sys.intern(namespace): "\n".join(["", *parts, ""]) for namespace, parts in found.items()}
