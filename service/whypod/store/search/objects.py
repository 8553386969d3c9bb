"""Finds workloads, nodes and pools by name."""

from collections.abc import Iterator
from operator import attrgetter

import sqlalchemy as sa

from whypod.history.search import NODE, POOL, Match, NameMatch
from whypod.history.spans import NodeState
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.db import tables
from whypod.store.db.database import Condition, Query, using
from whypod.store.db.id_lists import ids_parameter, one_of
from whypod.store.db.intervals import FAR, holding
from whypod.store.db.tables import clusters, facts, node_spans
from whypod.store.present.names import OWNER_FIELD, WORKLOAD_COLUMNS, Named, workload_fields
from whypod.store.search.lookup import MOST_ROWS, Lookup

# Each group is limited by itself, so that old ReplicaSets and finished Jobs do not crowd out the rest.
_MOSTLY_OWNED = ({"ReplicaSet", "ReplicationController"}, {"Job"})
_KIND_GROUPS = (WORKLOAD_KINDS.difference(*_MOSTLY_OWNED), *_MOSTLY_OWNED)
_order = attrgetter("name", "cluster_id", "row_id")

_span = node_spans.table.c
_is_present = _span.key == NodeState.PRESENT.value
_DELETED_NODES = (
    using(node_spans.by_node_name, sa.select(_span.cluster_id, sa.func.max(_span.end_at).label("end_at")))
    .where(
        one_of(_span.cluster_id, ids_parameter("clusters")),
        _span.id < sa.select(clusters.c.next_id).where(clusters.c.id == _span.cluster_id).scalar_subquery(),
        _is_present,
        _span.node_name == sa.bindparam("name"),
        _span.end_at <= sa.bindparam("until", type_=sa.BigInteger),
    )
    .group_by(_span.cluster_id)
)


def workloads(lookup: Lookup) -> Iterator[NameMatch]:
    """The matching workloads. An owned one is reported as its owner, such as a ReplicaSet as its Deployment."""
    indexed = list(lookup.indexed_workloads())
    found: dict[tuple[int, str, str, str], Match] = {}
    for group in _KIND_GROUPS:
        kinds = set(filter(lookup.wants, group))
        candidates = [*(each for each in indexed if each.kind in kinds), *_stored_workloads(lookup, sorted(kinds))]
        for each in lookup.closest(candidates, _order):
            if (match := lookup.match(each.name)) is not None:
                kind, name = each.owner or (each.kind, each.name)
                identity = each.cluster_id, kind, each.namespace, name
                found[identity] = min(match, found.get(identity, match))
    for (cluster_id, kind, namespace, name), match in found.items():
        yield NameMatch(lookup.heads[cluster_id].name, kind, namespace, name, match)


def _stored_workloads(lookup: Lookup, kinds: list[str]) -> list[Named]:
    """The closest workloads of these kinds in the clusters that have no index."""
    if not (heads := lookup.clusters.unindexed) or not kinds:
        return []
    query = workload_rows(lookup, facts.c.kind.in_(kinds), lookup.contains(facts.c.name))
    c = query.selected_columns
    query = query.order_by(*lookup.closest_first(c.name), c.cluster_id, c.id).limit(MOST_ROWS)
    rows = lookup.connection.execute(query).all()
    return [named for named, _ in workload_fields(lookup.connection, heads, rows, [OWNER_FIELD])]


def workload_rows(lookup: Lookup, *conditions: Condition) -> Query:
    """Selects the `WORKLOAD_COLUMNS` of the facts at the search's moment, in the clusters that have no index."""
    conditions = (*lookup.within(facts, lookup.clusters.unindexed), *conditions)
    if lookup.at is not None:
        return sa.select(*holding(tables.facts_by_moment, lookup.at, *conditions).subquery().c[WORKLOAD_COLUMNS])
    return using(tables.facts_open, sa.select(*facts.c[WORKLOAD_COLUMNS]).where(*conditions, facts.c.end_at.is_(None)))


def clusters_with_owner(lookup: Lookup, name: str) -> set[int]:
    """The ids of the clusters that have or had a workload of that name."""
    c = facts.c
    query = sa.select(c.cluster_id).where(*lookup.within(facts), c.name == name, c.kind.in_(WORKLOAD_KINDS))
    return set(lookup.connection.scalars(using(tables.facts_by_name, query).distinct()))


def clusters_without_workloads(lookup: Lookup) -> set[int]:
    """The ids of the clusters that have no workload, as after an import of only nodes and pods."""
    found = {each for each, index in lookup.clusters.indexes.items() if not index.workloads.objects}
    if lookup.clusters.unindexed:
        c, ids = facts.c, clusters.c.id
        some = sa.select(c.uid).where(c.cluster_id == ids, c.kind.in_(WORKLOAD_KINDS), c.end_at.is_(None))
        query = sa.select(ids).where(one_of(ids, lookup.clusters.unindexed), ~using(tables.facts_open, some).exists())
        found.update(lookup.connection.scalars(query))
    return found


def nodes_and_pools(lookup: Lookup) -> Iterator[NameMatch]:
    """The matching nodes and pools, and deleted nodes of exactly that name. A search in namespaces finds none."""
    if lookup.wanted.namespaces is not None:
        return
    text = lookup.wanted.text
    indexed = [each for index in lookup.clusters.indexes.values() for each in index.nodes_and_pools.containing(text)]
    for kind in filter(lookup.wants, (NODE, POOL)):
        candidates = [*(each for each in indexed if each.kind == kind), *stored_nodes_or_pools(lookup, kind)]
        for each in lookup.closest(candidates, _order):
            yield from lookup.named(each.cluster_id, kind, "", each.name, lookup.match(each.name))
    if lookup.wants(NODE):
        values = {"clusters": lookup.heads, "name": text, "until": FAR if lookup.at is None else lookup.at}
        for cluster_id, end_at in lookup.connection.execute(_DELETED_NODES, values):
            yield from lookup.named(cluster_id, NODE, "", text, Match.EXACT, last_moment=end_at - 1)


def stored_nodes_or_pools(lookup: Lookup, kind: str) -> list[Named]:
    """The closest nodes or pools in the clusters that have no index."""
    if not (heads := lookup.clusters.unindexed):
        return []
    table, name = node_spans.table, _span.node_name if kind == NODE else _span.value
    query = sa.select(_span.cluster_id, name).group_by(_span.cluster_id, name)
    query = query.where(
        *lookup.within(table, heads), _is_present, lookup.holds(table), name != "", lookup.contains(name)
    )
    query = using(node_spans.by_end, query).order_by(*lookup.closest_first(name), _span.cluster_id).limit(MOST_ROWS)
    return [Named(cluster_id, kind, found) for cluster_id, found in lookup.connection.execute(query)]
