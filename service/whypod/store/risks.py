"""Stores and lists the risks that the last assessment of each cluster found."""

from collections.abc import Collection, Sequence

import sqlalchemy as sa

from whypod.history.pages import Page
from whypod.history.risks import LIST_NAME, Assessment, ListedRisk, RiskFilter, RiskKind
from whypod.kube.workloads import WorkloadKey
from whypod.store.db.database import Database, Row
from whypod.store.db.id_lists import one_of
from whypod.store.db.pages import Ordering
from whypod.store.db.scope_filter import scoped_rows
from whypod.store.db.tables import clusters, recorders, risks
from whypod.store.snapshots.clusters import read_head, read_heads

_Found = Collection[tuple[WorkloadKey, RiskKind]]

_KINDS = list(RiskKind)
_KEY = risks.c["kind", "namespace", "workload_name", "workload_kind"]
_MOST_URGENT_FIRST = Ordering(LIST_NAME, (risks.c.kind, clusters.c.name, *_KEY[1:]))


def write_assessment(database: Database, assessment: Assessment, found: _Found) -> None:
    """Replace a cluster's risks, unless a later snapshot has been assessed. A risk that stays keeps its row."""
    with database.write() as connection:
        _write(connection, assessment, found)


def _write(connection: sa.Connection, assessment: Assessment, found: _Found) -> None:
    cluster_id = read_head(connection, assessment.cluster).id
    is_newest = sa.func.coalesce(recorders.c.assessed_at, 0) <= assessment.at
    note = recorders.update().where(recorders.c.cluster_id == cluster_id, is_newest)
    note = note.values(
        assessed_at=assessment.at,
        assessed_sequence=assessment.sequence,
        assessed_without=" ".join(assessment.missing_kinds),
    )
    if not connection.execute(note).rowcount:
        return
    of_cluster = risks.c.cluster_id == cluster_id
    old = set(map(tuple, connection.execute(sa.select(*_KEY).where(of_cluster))))
    new = {(kind.rank, key.namespace, key.name, key.kind) for key, kind in found}
    if gone := [dict(zip(_KEY.keys(), each, strict=True)) for each in old - new]:
        connection.execute(risks.delete().where(of_cluster, *(each == sa.bindparam(each.name) for each in _KEY)), gone)
    if added := [dict(zip(_KEY.keys(), each, strict=True)) for each in new - old]:
        connection.execute(risks.insert().values(cluster_id=cluster_id, since=assessment.at), added)


def read_assessments(connection: sa.Connection, names: Sequence[str] | None) -> list[Assessment]:
    """The last assessment of each of the clusters that has had one."""
    heads = read_heads(connection, names)
    query = sa.select(recorders).where(one_of(recorders.c.cluster_id, heads), recorders.c.assessed_at.is_not(None))
    return [
        Assessment(
            heads[row.cluster_id].name, row.assessed_at, row.assessed_sequence, tuple(row.assessed_without.split())
        )
        for row in connection.execute(query)
    ]


def search_risks(connection: sa.Connection, wanted: RiskFilter, first: int, after: str | None) -> Page[ListedRisk]:
    heads = read_heads(connection, wanted.clusters)
    query = scoped_rows(connection, risks, heads).add_columns(clusters.c.name)
    query = query.where(one_of(risks.c.cluster_id, heads), clusters.c.id == risks.c.cluster_id)
    if wanted.namespaces is not None:
        query = query.where(risks.c.namespace.in_(wanted.namespaces))
    if wanted.kinds is not None:
        query = query.where(risks.c.kind.in_({kind.rank for kind in wanted.kinds}))
    page = _MOST_URGENT_FIRST.page(connection, query, first, after)
    return page.with_items(list(map(_to_risk, page.items)))


def _to_risk(row: Row) -> ListedRisk:
    key = WorkloadKey(row.workload_kind, row.namespace, row.workload_name)
    return ListedRisk(row.name, key, _KINDS[row.kind], row.since)
