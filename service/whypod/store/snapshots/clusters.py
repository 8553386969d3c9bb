"""Reads the heads of clusters: their rows in `clusters`, which say how far each history reaches."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import sqlalchemy as sa

from whypod.core.errors import NotFoundError
from whypod.history.clusters import ClusterRecord, LeaseEpoch, Progress
from whypod.store.db.database import Condition, Row, scope_filter_of
from whypod.store.db.tables import clusters, recorders, rollup_ranges

_LEASE_EPOCHS_KEPT = 8
_is_listed = sa.or_(clusters.c.sequence > 0, clusters.c.snapshot_interval.is_not(None))
_HEADS = sa.select(clusters).where(_is_listed).order_by(clusters.c.name)
_HEAD = _HEADS.where(clusters.c.name == sa.bindparam("name"))
_NAMED_HEADS = _HEADS.where(clusters.c.name.in_(sa.bindparam("names", expanding=True)))
_PROGRESS = (
    *recorders.c["until", "stages_since", "sequence", "next_id", "assessed_at", "assessed_sequence"],
    clusters.c.cleared_to,
    *rollup_ranges.c["start_at", "end_at"],
)
_HEADS_WITH_PROGRESS = (
    _HEADS.add_columns(*(column.label(None) for column in _PROGRESS))
    .outerjoin(recorders, recorders.c.cluster_id == clusters.c.id)
    .outerjoin(rollup_ranges, rollup_ranges.c.cluster_id == clusters.c.id)
)
_FEW_NAMES = 20  # A longer list costs more to send than the other rows do to read.


@lru_cache(maxsize=2048)  # Most heads are as the last request found them.
def to_record(head: Row) -> ClusterRecord:
    return ClusterRecord(
        name=head.name,
        first_at=head.first_at,
        as_of=head.as_of,
        sequence=head.sequence,
        revision=head.revision,
        imported=head.snapshot_interval is None,
        interval=head.snapshot_interval,
        failure=head.failure,
        horizon=head.horizon,
        spared_until=head.spared_until,
        clock_skew=head.clock_skew or 0,
        lease_epochs=_lease_epochs(head.terms),
        devices_since=head.devices_since,
        audit_revision=head.audit_revision or 0,
    )


def _lease_epochs(column: str | None) -> tuple[LeaseEpoch, ...]:
    pairs = (entry.split(":") for entry in (column or "").split())
    return tuple(LeaseEpoch(name, int(sequence)) for name, sequence in pairs)


def with_lease_epoch(column: str | None, new: LeaseEpoch) -> str:
    """The value of `clusters.terms` after a new lease: the last few epochs, oldest first."""
    return " ".join(f"{name}:{sequence}" for name, sequence in (*_lease_epochs(column), new)[-_LEASE_EPOCHS_KEPT:])


def read_records(connection: sa.Connection, names: Sequence[str] | None) -> list[ClusterRecord]:
    return [to_record(head) for head in read_heads(connection, names).values()]


def read_records_with_progress(connection: sa.Connection) -> list[tuple[ClusterRecord, Progress]]:
    return list(map(_with_progress, _in_scope(connection, connection.execute(_HEADS_WITH_PROGRESS).all())))


@lru_cache(maxsize=2048)
def _with_progress(row: Row) -> tuple[ClusterRecord, Progress]:
    until, stages_since, *counters = row[-len(_PROGRESS) :]
    return to_record(row), Progress(until, stages_since, (row.id, *counters))


def read_heads(connection: sa.Connection, names: Sequence[str] | None = None) -> dict[int, Row]:
    """The heads within the connection's scope, by id and in order of name. A first import in progress has none."""
    if names is not None and len(names) == 1:
        rows = connection.execute(_HEAD, {"name": names[0]})
    elif names is not None and len(names) <= _FEW_NAMES:
        rows = connection.execute(_NAMED_HEADS, {"names": list(names)})
    else:
        rows = connection.execute(_HEADS)
    return heads_named({head.id: head for head in _in_scope(connection, rows.all())}, names)


def _in_scope(connection: sa.Connection, heads: Sequence[Row]) -> list[Row]:
    scope_filter = scope_filter_of(connection)
    return [head for head in heads if scope_filter is None or scope_filter(head.name)]


def heads_named(heads: dict[int, Row], names: Sequence[str] | None) -> dict[int, Row]:
    if names is None:
        return heads
    wanted = set(names)
    return {cluster_id: head for cluster_id, head in heads.items() if head.name in wanted}


def ids_by_name(heads: Mapping[int, Row]) -> dict[str, int]:
    return {head.name: cluster_id for cluster_id, head in heads.items()}


def read_head(connection: sa.Connection, name: str) -> Row:
    for head in read_heads(connection, [name]).values():
        return head
    raise NotFoundError(f"There is no cluster named {name!r}.")


def lock_head(connection: sa.Connection, cluster_id: int) -> Row:
    """Read and lock a head, so that no snapshot of the cluster is published until this write transaction ends."""
    return connection.execute(sa.select(clusters).where(clusters.c.id == cluster_id).with_for_update()).one()


def published(table: sa.Table, heads: Iterable[Row]) -> Condition:
    """The condition that leaves out the staged rows of these clusters. Usually there are none, and it is empty."""
    staged = [(table.c.cluster_id == head.id) & (table.c.id >= head.next_id) for head in heads if head.staging]
    return sa.and_(sa.true(), *map(sa.not_, staged))
