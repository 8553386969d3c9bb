"""Reads the pods that were on their way through the scheduler around a moment."""

import sqlalchemy as sa

from whypod.core.grouping import grouped
from whypod.core.time import Millis
from whypod.history.bindings import BoundPod
from whypod.store.codec.encoding import decoding
from whypod.store.db import tables
from whypod.store.db.database import Row, chunks, using
from whypod.store.db.intervals import rows_holding
from whypod.store.db.tables import pod_statuses, pods
from whypod.store.snapshots.clusters import published
from whypod.store.snapshots.states import read_pods


def bound_since(connection: sa.Connection, head: Row, since: Millis, at: Millis) -> list[BoundPod]:
    c, statuses = pods.c, pod_statuses.c
    in_cluster = c.cluster_id == head.id, published(pods, [head])
    # A pod whose labels change before its binding, or with it, has several rows, and the first ones have no node.
    unbound_then = sa.select(c.uid).where(*in_cluster, c.node_id.is_(None) | (c.bound_at >= since))
    uids = connection.scalars(rows_holding(tables.pods_by_moment, at, unbound_then)).all()
    first_status = sa.select(sa.func.min(statuses.start_at)).where(
        statuses.cluster_id == c.cluster_id, statuses.pod_id == c.id
    )
    found = []
    for some in chunks(uids):
        rows = using(tables.pods_by_uid, sa.select(pods)).where(*in_cluster, c.uid.in_(some))
        times = rows.with_only_columns(c.uid, c.start_at, c.id, c.bound_at, first_status.label("status_at"))
        versions = grouped(connection.execute(times), lambda row: row.uid)
        with decoding(head.name):
            bound = {pod.uid: pod for pod in read_pods(connection, head, rows.where(c.bound_at >= since), None)}
        for uid, pod in bound.items():
            first_seen_at, position = min((row.start_at, row.id) for row in versions[uid])
            bound_at = max(row.bound_at or 0 for row in versions[uid])
            was_held = any(row.status_at is not None and row.status_at < bound_at for row in versions[uid])
            found.append(BoundPod(pod, first_seen_at, position, bound_at, was_held))
    return found
