"""Reads a cluster's facts at a moment, and what has changed since a snapshot."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import cast

import sqlalchemy as sa

from whypod.core.deadlines import check_deadline
from whypod.core.errors import OutOfRangeError
from whypod.core.gc_pause import gc_paused
from whypod.core.time import Millis
from whypod.history.state_parts import StatePart
from whypod.kube.base import Fact, FactKey
from whypod.kube.catalog import CatalogEntry, decoded_fact
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.store.codec import encoding
from whypod.store.codec.contents import Contents
from whypod.store.codec.encoding import decoding
from whypod.store.codec.fact_rows import STORED_COLUMNS, FactDecoder, is_readable
from whypod.store.codec.pod_rows import PodDecoder
from whypod.store.db import tables
from whypod.store.db.database import Condition, Query, Row, using
from whypod.store.db.id_lists import one_of
from whypod.store.db.intervals import CLOSED_CLASSES, FAR, ended_since, holding, rows_holding
from whypod.store.db.tables import contents, facts, pods
from whypod.store.snapshots.clusters import published, to_record

_ROWS_AT_ONCE = 2000
# A generated name keeps at least this much of its owner's.
_NAME_PREFIX_KEPT = 50
_MOST_SIBLINGS = 200
_NODE = Node.__name__
_kind = itemgetter(STORED_COLUMNS.index("kind"))


@dataclass(frozen=True, slots=True)
class LoadedFacts:
    sequence: int
    """The cluster's newest snapshot when the facts were read, also if they are those of an earlier moment."""
    entries: list[CatalogEntry]
    """Nodes and pods as facts, and the rest as lazy facts, which are decoded on first use."""

    @property
    def facts(self) -> list[Fact]:
        return list(map(decoded_fact, self.entries))


@dataclass(frozen=True, slots=True)
class FactChanges:
    """The changes since a snapshot. Apply the removals first: they may name facts that came and went in between."""

    sequence: int
    upserts: list[Fact]
    removals: list[FactKey]

    def limited_to(self, part: StatePart) -> "FactChanges":
        """The changes for the facts of `load_part`. A pod that has lost its DaemonSet leaves them."""
        others = [fact.key for fact in self.upserts if isinstance(fact, Pod) and not part.includes(fact)]
        return FactChanges(self.sequence, list(filter(part.includes, self.upserts)), self.removals + others)


def load(connection: sa.Connection, head: Row, at: Millis | None, brief: bool) -> LoadedFacts:
    if at is not None:
        to_record(head).check_known(at)
    fact_query = holding(tables.facts_by_moment, at, facts.c.cluster_id == head.id, published(facts, [head]))
    pod_query = holding(tables.pods_by_moment, at, pods.c.cluster_id == head.id, published(pods, [head]))
    with gc_paused(), decoding(head.name):
        entries = [*_read_facts(connection, head, fact_query, brief), *read_pods(connection, head, pod_query, at)]
    return LoadedFacts(head.sequence, entries)


def load_part(connection: sa.Connection, head: Row, at: Millis | None, part: StatePart) -> LoadedFacts:
    if at is not None:
        to_record(head).check_known(at)
    of_kinds = facts.c.cluster_id == head.id, facts.c.kind.in_(part.value), published(facts, [head])
    fact_query = (
        using(tables.facts_open, sa.select(facts).where(*of_kinds, facts.c.end_at.is_(None)))
        if at is None
        else holding(tables.facts_by_moment, at, *of_kinds)
    )
    with gc_paused(), decoding(head.name):
        entries: list[CatalogEntry] = list(_read_facts(connection, head, fact_query, brief=True))
        if part is StatePart.DAEMON_SETS:
            in_cluster = pods.c.cluster_id == head.id, published(pods, [head])
            all_pods, stored = holding(tables.pods_by_moment, at, *in_cluster).subquery(), Contents(head.id)
            traits_ids = connection.scalars(sa.select(all_pods.c.traits_id).distinct()).all()
            stored.fetch(connection, traits_ids)
            owned = [each for each in traits_ids if part.includes(stored.decode(each, Pod))]
            pod_query = holding(tables.pods_by_moment, at, *in_cluster, one_of(pods.c.traits_id, owned))
            entries += read_pods(connection, head, pod_query, at)
    return LoadedFacts(head.sequence, entries)


def nodes(connection: sa.Connection, head: Row, at: Millis | None) -> list[Node]:
    if at is not None:
        to_record(head).check_known(at)
    wanted = (facts.c.cluster_id == head.id, facts.c.kind == _NODE, published(facts, [head]))
    now = using(tables.facts_open, sa.select(facts).where(*wanted, facts.c.end_at.is_(None)))
    rows = connection.execute(now if at is None else holding(tables.facts_by_moment, at, *wanted)).all()
    with decoding(head.name):
        return cast(list[Node], FactDecoder(Contents(head.id)).decode(connection, rows))


def changes(connection: sa.Connection, head: Row, since_sequence: int) -> FactChanges:
    if since_sequence >= head.revision:
        return FactChanges(head.sequence, [], [])
    if since_sequence < (head.pruned_sequence or 0):
        raise OutOfRangeError(f"Some changes to {head.name} since snapshot {since_sequence} have been pruned.")

    values = {"cluster": head.id, "since": since_sequence, "until": head.sequence}
    open_facts = [row for row in connection.execute(_OPEN_FACTS, values) if is_readable(row.kind)]
    with decoding(head.name):
        upserts, decoder = FactDecoder(Contents(head.id)).decode(connection, open_facts), PodDecoder(Contents(head.id))
        for rows in connection.execute(_OPEN_PODS, values).partitions(_ROWS_AT_ONCE):
            check_deadline()
            upserts += decoder.decode(connection, rows)
    return _fact_changes(head, upserts, (connection.execute(query, values) for query in _ENDED))


def changes_between(connection: sa.Connection, head: Row, known: Millis, wanted: Millis) -> FactChanges:
    """The changes that turn the facts of one past moment into those of another, which may be the earlier one."""
    for moment in (known, wanted):
        to_record(head).check_known(moment)
    earlier, later = sorted((known, wanted))

    def rows_of(table: sa.Table) -> Query:
        return sa.select(table).where(table.c.cluster_id == head.id, published(table, [head]))

    def is_absent(table: sa.Table, at: Millis) -> Condition:
        return (table.c.start_at > at) | (table.c.end_at <= at)

    # A pod's row gains values as it is bound, starts and terminates, and its status changes until it runs.
    c = pods.c
    gained = (each.between(earlier, later) for each in (c.bound_at, c.accepted_at, c.terminating_at))
    may_differ = sa.or_(is_absent(pods, known), c.running_at.is_(None), c.running_at > earlier, *gained)
    new_facts = rows_holding(tables.facts_by_moment, wanted, rows_of(facts).where(is_absent(facts, known)))
    new_pods = rows_holding(tables.pods_by_moment, wanted, rows_of(pods).where(may_differ))
    with gc_paused(), decoding(head.name):
        fact_rows = [row for row in connection.execute(new_facts) if is_readable(row.kind)]
        upserts = FactDecoder(Contents(head.id)).decode(connection, fact_rows)
        upserts += read_pods(connection, head, new_pods, wanted)
    ended = (
        rows_holding(index, known, _keys_of(table, rows_of(table)).where(is_absent(table, wanted)))
        for index, table in ((tables.facts_by_moment, facts), (tables.pods_by_moment, pods))
    )
    # What is cached about the nodes' history lasts until a node changes, and one that came and went has.
    f = facts.c
    within = f.duration_class.in_(CLOSED_CLASSES), f.start_at > earlier, f.end_at > earlier, f.end_at <= later
    brief_nodes = using(tables.facts_by_moment, _keys_of(facts, rows_of(facts))).where(f.kind == _NODE, *within)
    return _fact_changes(head, upserts, map(connection.execute, (*ended, brief_nodes)))


def _keys_of(table: sa.Table, rows: Query) -> Query:
    kind = sa.literal(Pod.__name__) if table is pods else table.c.kind
    return rows.with_only_columns(kind, *table.c["namespace", "name", "uid"])


def _touched(index: sa.Index, table: sa.Table) -> Query:
    """Select a cluster's rows that the snapshots after `since` and up to `until` have written."""
    c = table.c
    return using(index, sa.select(table)).where(
        c.cluster_id == sa.bindparam("cluster"), c.sequence > sa.bindparam("since"), c.sequence <= sa.bindparam("until")
    )


# These run for every snapshot of every cached state, and building them would take longer than running them.
_TOUCHED = {facts: _touched(tables.facts_by_sequence, facts), pods: _touched(tables.pods_by_sequence, pods)}
_OPEN_FACTS, _OPEN_PODS = (rows.where(table.c.end_at.is_(None)) for table, rows in _TOUCHED.items())
_ENDED = [_keys_of(table, rows).where(table.c.end_at.is_not(None)) for table, rows in _TOUCHED.items()]


def _fact_changes(head: Row, upserts: list[Fact], ended: Iterable[Iterable[Row]]) -> FactChanges:
    removals = {FactKey(*row) for rows in ended for row in rows}
    return FactChanges(head.sequence, upserts, sorted(removals.difference(fact.key for fact in upserts)))


def bound_at(connection: sa.Connection, head: Row, pod: Pod) -> Millis | None:
    node_id = sa.select(contents.c.id).where(
        contents.c.cluster_id == head.id, contents.c.digest == encoding.digest(encoding.encode(pod.node_name))
    )
    query = sa.select(pods.c.bound_at).where(
        pods.c.cluster_id == head.id,
        pods.c.uid == pod.uid,
        pods.c.node_id == node_id.scalar_subquery(),
        published(pods, [head]),
    )
    return connection.scalar(using(tables.pods_by_uid, query).order_by(pods.c.start_at.desc()).limit(1))


def pods_at(connection: sa.Connection, head: Row, uids: Sequence[str], at: Millis) -> list[Pod]:
    c = pods.c
    is_held = (c.start_at <= at) & (c.end_at.is_(None) | (c.end_at > at))
    query = sa.select(pods).where(c.cluster_id == head.id, c.uid.in_(uids), is_held, published(pods, [head]))
    with decoding(head.name):
        return read_pods(connection, head, using(tables.pods_by_uid, query), at)


def preempted_sibling(
    connection: sa.Connection, head: Row, pod: Pod, since: Millis, seen_by: Millis, at: Millis | None
) -> Pod | None:
    c, prefix = pods.c, pod.owner.name[:_NAME_PREFIX_KEPT] if pod.owner else ""
    siblings = using(tables.pods_by_moment, sa.select(pods)).where(
        c.cluster_id == head.id,
        c.namespace == pod.namespace,
        c.name.startswith(prefix, autoescape=True),
        c.deletion_time >= since,
        c.end_at <= (FAR if at is None else at),
        published(pods, [head]),
    )
    ended = sa.union_all(*map(siblings.where, ended_since(c, CLOSED_CLASSES, since, seen_by))).subquery()
    with decoding(head.name):
        found = read_pods(connection, head, sa.select(ended).order_by(ended.c.end_at).limit(_MOST_SIBLINGS), None)
    return next((each for each in found if each.preempted and each.owner == pod.owner), None)


def _read_facts(connection: sa.Connection, head: Row, query: sa.SelectBase, brief: bool) -> Iterator[CatalogEntry]:
    node_decoder = FactDecoder(Contents(head.id), brief=brief)
    for rows in connection.execute(sa.select(*query.subquery().c[STORED_COLUMNS])).partitions(_ROWS_AT_ONCE):
        yield from node_decoder.decode(connection, [row for row in rows if _kind(row) == _NODE])
        others = [row for row in rows if _kind(row) != _NODE and is_readable(_kind(row))]
        yield from FactDecoder(Contents(head.id), brief=brief).decode_lazily(connection, head.name, others)


def read_pods(connection: sa.Connection, head: Row, query: sa.SelectBase, at: Millis | None) -> list[Pod]:
    found = []
    for some in PodDecoder(Contents(head.id), at).read(connection, query.subquery()):
        check_deadline()
        found += some
    return found


def unchanged_since(connection: sa.Connection, head: Row, fact: Fact, at: Millis | None) -> Millis | None:
    c = facts.c
    query = sa.select(sa.func.max(c.start_at)).where(
        c.cluster_id == head.id,
        c.name == fact.name,
        c.namespace == fact.namespace,
        c.kind == fact.kind,
        c.start_at <= (head.as_of if at is None else at),
    )
    since: Millis | None = connection.scalar(using(tables.facts_by_name, query))
    return since
