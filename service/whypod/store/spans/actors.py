"""Stores the writes that audit logs tell of, and finds among them who began and ended a span.

The two are matched when they are read, so the order in which they were stored makes no difference.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import sqlalchemy as sa

from whypod.core.time import SECOND, Millis
from whypod.history.spans import NodeState
from whypod.kube import audit
from whypod.kube.audit import Actor, NodeWrite
from whypod.kube.taints import CORDON
from whypod.store.db.bulk import insert_rows
from whypod.store.db.database import Database, Row, chunks, shows_users
from whypod.store.db.tables import SpanTable, clusters, label_spans, node_writes, taint_spans
from whypod.store.snapshots.clusters import lock_head, read_head

_CLOCK_ERROR: Millis = 2 * SECOND
"""How far the times of the history may be behind the API server's clock."""
_WRITES_PER_TRANSACTION = 10_000
_STATE_FIELDS = {NodeState.PRESENT: audit.ALL_FIELDS, NodeState.CORDONED: audit.UNSCHEDULABLE}
_OF_VERSIONS = sa.select(*node_writes.c[NodeWrite._fields]).where(
    node_writes.c.cluster_id == sa.bindparam("cluster_id"),
    node_writes.c.node_uid.in_(sa.bindparam("uids", expanding=True)),
    node_writes.c.version.in_(sa.bindparam("versions", expanding=True)),
)
_VERSIONS_PER_QUERY = 50  # A database may try each of the uids with each of the versions.


class NodeWrites:
    """Stores writes to nodes. It needs no lease, so it works beside the cluster's collector."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, cluster: str, writes: Iterable[NodeWrite]) -> int:
        """Store the writes in short transactions, and count the new ones. Raises `NotFoundError` before the first."""
        with self._database.read() as connection:
            cluster_id = read_head(connection, cluster).id
        added = 0
        for some in chunks(writes, _WRITES_PER_TRANSACTION):
            rows = [{"cluster_id": cluster_id, **each._asdict()} for each in some]
            with self._database.write() as connection:
                revision = lock_head(connection, cluster_id).audit_revision or 0
                if new := insert_rows(connection, node_writes, rows, only_new=True):
                    added += new
                    head = clusters.update().where(clusters.c.id == cluster_id)
                    connection.execute(head.values(audit_revision=revision + 1))
        return added


class Actors:
    """Who began and ended some spans of one table. It knows nobody if the connection's scope hides users."""

    def __init__(
        self, connection: sa.Connection, spans: SpanTable, rows: Iterable[Row], heads: Mapping[int, Row]
    ) -> None:
        self._spans = spans
        self._writes: defaultdict[tuple[int, str, str], set[NodeWrite]] = defaultdict(set)
        audited = {each for each, head in heads.items() if head.audit_revision} if shows_users(connection) else ()
        wanted: defaultdict[int, set[tuple[str, str]]] = defaultdict(set)
        for row in rows if audited else ():
            if row.cluster_id in audited:
                wanted[row.cluster_id].update(
                    (row.node_uid, each) for each in (row.start_version, row.end_version) if each
                )
        for cluster_id, pairs in wanted.items():
            for some in chunks(sorted(pairs), _VERSIONS_PER_QUERY):
                uids, versions = (list(set(column)) for column in zip(*some, strict=True))
                found = connection.execute(_OF_VERSIONS, {"cluster_id": cluster_id, "uids": uids, "versions": versions})
                for write in map(NodeWrite._make, found):
                    self._writes[cluster_id, write.node_uid, write.version].add(write)

    def who_began(self, row: Row) -> Actor | None:
        return self._find(row, row.start_version, row.start_at) if self._writes else None

    def who_ended(self, row: Row) -> Actor | None:
        return self._find(row, row.end_version, row.end_at) if self._writes else None

    def _find(self, row: Row, version: str, seen_at: Millis) -> Actor | None:
        writes = self._writes.get((row.cluster_id, row.node_uid, version))
        return _author(writes, self._fields(row.key), seen_at) if writes else None

    def _fields(self, key: str) -> int:
        """The fields of which a request must have named one to begin or end a span with this key."""
        if self._spans is taint_spans:
            return audit.TAINTS | audit.UNSCHEDULABLE if key == CORDON.key else audit.TAINTS
        return audit.label_bit(key) if self._spans is label_spans else _STATE_FIELDS.get(NodeState(key), 0)


def _author(writes: Collection[NodeWrite], fields: int, seen_at: Millis) -> Actor | None:
    """Choose, among the requests that were answered with one version, the one that made it. The rest changed nothing.

    That request may be missing from the log, so one that came after the change was seen is never chosen, and one that
    could be a prompt repetition is unconfirmed. If requests of different users were under way together, nothing tells
    which came first, and neither is chosen.
    """
    able = [each for each in writes if each.fields & fields]
    if not able:
        return None
    first = min(able, key=lambda each: each.answered_micros)
    confirmed = bool(first.fields & audit.SAW_OLD_NODE)
    # GKE logs a single time, which may be that of the answer, and does not tell `kubectl taint` from `kubectl patch`.
    may_compare = first.received_micros == first.answered_micros and (first.client or "").startswith("kubectl")
    leeway = _CLOCK_ERROR if confirmed or may_compare else 0
    version_existed = any(each.answered_micros < first.received_micros for each in writes)
    if version_existed or first.received_micros // 1000 > seen_at + leeway:
        return None
    rivals = (each for each in able if each.received_micros <= first.answered_micros)
    if len({(each.user_name, each.real_user_name) for each in rivals}) != 1:
        return None
    return Actor(first.user_name, first.real_user_name, first.client, first.received_micros // 1000, confirmed)
