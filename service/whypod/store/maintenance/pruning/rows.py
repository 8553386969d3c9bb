"""Deletes the rows that ended before the horizon."""

from collections.abc import Callable, Iterator, Sequence

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.store.db import tables
from whypod.store.db.database import Condition, Database, Row, using
from whypod.store.db.tables import clusters, facts, pod_statuses, pods, waits
from whypod.store.reports.namespace_labels import MARGIN
from whypod.store.snapshots.clusters import lock_head
from whypod.store.snapshots.versions import rows_of_live_owners

ROWS_PER_TRANSACTION = 500

Expiry = Callable[[sa.Table, Millis], Condition]


def _ended(table: sa.Table, horizon: Millis) -> Condition:
    return table.c.end_at < horizon


def _happened(table: sa.Table, horizon: Millis) -> Condition:
    return table.c.at < horizon


def _fact_ended(table: sa.Table, horizon: Millis) -> Condition:
    """A namespace's versions stay for as long as the roll-ups, whose rows are grouped by its labels."""
    ranges = tables.rollup_ranges.c
    is_rolled_up = sa.exists().where(
        ranges.cluster_id == table.c.cluster_id, ranges.start_at <= table.c.end_at + MARGIN
    )
    return _ended(table, horizon) & ~(tables.fact_is_namespace & is_rolled_up)


def _estimate_ended(table: sa.Table, horizon: Millis) -> Condition:
    """An estimate is remembered for as long as the roll-ups that it went into."""
    ranges = tables.rollup_ranges.c
    is_rolled_up = sa.exists().where(ranges.cluster_id == table.c.cluster_id, ranges.start_at < table.c.end_at)
    return _ended(table, horizon) & ~is_rolled_up


def _status_ended(table: sa.Table, horizon: Millis) -> Condition:
    c, later = table.c, table.alias().c
    is_superseded = sa.exists().where(
        later.cluster_id == c.cluster_id,
        later.pod_id == c.pod_id,
        later.start_at > c.start_at,
        later.start_at < horizon,
    )
    wait_is_over = sa.exists().where(
        pods.c.cluster_id == c.cluster_id, pods.c.id == c.pod_id, _ended(pods, horizon) | (pods.c.running_at < horizon)
    )
    return (c.start_at < horizon) & (is_superseded | wait_is_over)


def _wait_ended(table: sa.Table, horizon: Millis) -> Condition:
    c = table.c
    return _ended(table, horizon) & sa.exists().where(
        waits.c.cluster_id == c.cluster_id, waits.c.id == c.wait_id, _ended(waits, horizon)
    )


def _write_is_unused(table: sa.Table, horizon: Millis) -> Condition:
    """An old write is kept for as long as a span that it began or ended."""
    c = table.c
    used = (
        sa.exists(
            using(spans.by_node_uid, sa.select(span.id)).where(
                span.node_uid == c.node_uid,
                span.cluster_id == c.cluster_id,
                (span.start_version == c.version) | (span.end_version == c.version),
            )
        )
        for spans in tables.NODE_SPAN_TABLES
        for span in [spans.table.c]
    )
    return sa.and_(c.received_micros < horizon * 1000, *map(sa.not_, used))


EXPIRIES: dict[sa.Table, Expiry] = {
    pod_statuses: _status_ended,
    pods: _ended,
    facts: _fact_ended,
    **{spans.table: _ended for spans in tables.SPAN_TABLES},
    tables.node_writes: _write_is_unused,
    tables.gaps: _ended,
    tables.wait_events: _happened,
    tables.wait_causes: _wait_ended,
    waits: _ended,
    tables.stage_events: _happened,
    tables.stage_periods: _ended,
    tables.evictions: _happened,
    tables.pool_usage: _ended,
    tables.pool_idle: _ended,
    tables.pool_usage_steps: _ended,
    tables.pool_idle_steps: _ended,
    tables.pool_estimates: _estimate_ended,
}
"""When each table's rows expire. A row is deleted before the one it belongs to, so an interruption leaves no orphan."""


def delete_expired(database: Database, head: Row) -> Iterator[int]:
    with database.read() as connection:
        owners = rows_of_live_owners(connection, head.id)
    for table, expiry in EXPIRIES.items():
        for found in _expired(database, table, head.id, expiry(table, head.horizon)):
            if rows := [row for row in found if table is not facts or row.id not in owners]:
                _delete(database, table, head.id, rows)
                yield len(rows)


def _key(table: sa.Table) -> list[sa.Column[object]]:
    return [column for column in table.primary_key if column.name != "cluster_id"]


def _expired(database: Database, table: sa.Table, cluster_id: int, has_expired: Condition) -> Iterator[Sequence[Row]]:
    """Batches of expired rows in key order, so that no version outlives a later one. Searching takes no lock."""
    key = _key(table)
    columns = [*key, table.c.sequence] if table in (facts, pods) else key
    query = sa.select(*columns).where(table.c.cluster_id == cluster_id, has_expired)
    remaining = query = query.order_by(*key).limit(ROWS_PER_TRANSACTION)
    while True:
        with database.read() as connection:
            rows = connection.execute(remaining).all()
        yield rows
        if len(rows) < ROWS_PER_TRANSACTION:
            return
        remaining = query.where(sa.tuple_(*key) > rows[-1][: len(key)])


def _delete(database: Database, table: sa.Table, cluster_id: int, rows: Sequence[Row]) -> None:
    is_that_row = (column == sa.bindparam(column.name) for column in _key(table))
    with database.write() as connection:
        head = lock_head(connection, cluster_id)
        statement = table.delete().where(table.c.cluster_id == cluster_id, *is_that_row)
        connection.execute(statement, [row._asdict() for row in rows])
        if table in (facts, pods):
            newest = max(head.pruned_sequence or 0, *(row.sequence for row in rows))
            connection.execute(clusters.update().where(clusters.c.id == cluster_id).values(pruned_sequence=newest))
