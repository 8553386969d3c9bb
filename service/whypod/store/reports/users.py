"""Counts the taints that each user added and removed in a window."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.spans import EndReason, UserTaintChanges
from whypod.kube.audit import Actor
from whypod.store.db.database import chunks, shows_users, using
from whypod.store.db.id_lists import one_of
from whypod.store.db.tables import node_writes, taint_spans
from whypod.store.snapshots.clusters import published, read_heads
from whypod.store.spans.actors import Actors

_COMPONENTS = ("system:node:", "system:serviceaccount:kube-system:", "system:kube-")
"""How the names of Kubernetes' own components begin. They make nearly all changes, and are left out."""


def taint_changes_by_user(
    connection: sa.Connection, clusters: Sequence[str], since: Millis, until: Millis
) -> list[UserTaintChanges]:
    """The counts from `since` up to `until`, largest first. What a node arrived or left with does not count."""
    span, write = taint_spans.table.c, node_writes.c
    is_component = sa.or_(*(write.user_name.startswith(each) for each in _COMPONENTS)) & write.real_user_name.is_(None)
    counts: Counter[tuple[tuple[str, str, str, str], bool]] = Counter()
    latest: dict[tuple[str, str, str, str], Actor] = {}
    heads = read_heads(connection, clusters) if shows_users(connection) else {}
    written = sa.select(write.cluster_id, write.node_uid, write.version).where(one_of(write.cluster_id, heads))
    for cluster_id, writes in groupby(
        connection.execute(written.where(~is_component).order_by(write.cluster_id)).all(), itemgetter(0)
    ):
        head, versions = heads[cluster_id], {(row.node_uid, row.version) for row in writes}
        for uids in chunks({uid for uid, _ in versions}):
            query = sa.select(taint_spans.table).where(
                span.node_uid.in_(uids),
                span.cluster_id == head.id,
                span.start_at.between(since, until - 1) | span.end_at.between(since, until - 1),
                published(taint_spans.table, [head]),
            )
            found = connection.execute(using(taint_spans.by_node_uid, query))
            rows = [
                row for row in found if {(row.node_uid, row.start_version), (row.node_uid, row.end_version)} & versions
            ]
            actors = Actors(connection, taint_spans, rows, {head.id: head})
            for row in rows:
                was_added = row.last_seen_absent_at is not None and since <= row.start_at < until
                was_removed = row.end_reason == EndReason.REMOVED.value and since <= row.end_at < until
                changes = (actors.who_began(row) if was_added else None, actors.who_ended(row) if was_removed else None)
                for is_removal, actor in enumerate(changes):
                    if actor and (actor.real_user or not actor.user.startswith(_COMPONENTS)):
                        group = head.name, str(actor), row.key, row.effect
                        counts[group, bool(is_removal)] += 1
                        latest[group] = max(actor, latest.get(group, actor), key=lambda each: each.at)
    totals = [
        UserTaintChanges(group[0], actor, *group[2:], counts[group, False], counts[group, True])
        for group, actor in sorted(latest.items(), key=lambda item: item[0])
    ]
    return sorted(totals, key=lambda each: -each.changes)
