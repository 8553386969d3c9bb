"""Stores what a cluster's recorder finds (waits, stages, evictions and pool usage) together with its position."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import sqlalchemy as sa

from whypod.core.errors import ConflictError
from whypod.core.time import Millis
from whypod.history.stages import StagePeriod
from whypod.history.waits import CauseCode, Eviction, Means, Period, Steps, Wait
from whypod.store.db import tables
from whypod.store.db.database import Database, chunks, using
from whypod.store.db.intervals import OPEN, duration_class
from whypod.store.db.tables import (
    evictions,
    pool_idle,
    pool_usage,
    recorders,
    stage_events,
    stage_periods,
    wait_causes,
    wait_events,
    waits,
)
from whypod.store.reports.steps import encode_steps
from whypod.store.snapshots import replay
from whypod.store.snapshots.clusters import read_head
from whypod.store.waits.recorded import read_periods, to_wait
from whypod.store.waits.stages import held_at, period_columns, to_period

_bit = sa.case({code.value: code.bit for code in CauseCode}, value=wait_causes.c.cause)
_NOTE_CAUSES = waits.update().values(
    causes=sa.select(sa.func.coalesce(sa.func.sum(_bit.distinct()), 0))
    .where(wait_causes.c.cluster_id == waits.c.cluster_id, wait_causes.c.wait_id == waits.c.id)
    .scalar_subquery()
)


@dataclass(frozen=True, slots=True)
class RecorderPosition:
    until: Millis
    """Everything up to this moment is written down. Each write moves it on."""
    sequence: int
    next_id: int


@dataclass(slots=True)
class RecordedRows:
    """The rows that one write stores. Each replaces the row with the same key, if there is one."""

    waits: list[Wait] = field(default_factory=list)
    periods: list[tuple[int, Period, Millis | None]] = field(default_factory=list)
    """The id of a wait, one of its periods, and that period's end."""
    events: list[tuple[Millis, int, bool]] = field(default_factory=list)
    """When a wait was noticed or ended, its id, and whether that is its end. Each is written once."""
    stages: list[StagePeriod] = field(default_factory=list)
    stage_events: list[tuple[Millis, int, bool]] = field(default_factory=list)
    """The same as `events`, for the periods of stages."""
    evictions: list[Eviction] = field(default_factory=list)
    usage: list[Means] = field(default_factory=list)
    """The requested and allocatable amount, by pool and resource."""
    idle: list[Means] = field(default_factory=list)
    """The idle CPU, memory and GPUs and the number of waiting pods, by pool, taint and namespace."""
    usage_steps: list[Steps] = field(default_factory=list)
    idle_steps: list[Steps] = field(default_factory=list)
    estimated: tuple[Millis, Millis] | None = None
    """From the first to the last of the changes that were not each measured for `usage` and `idle`."""


class Recording:
    """One cluster's recorded tables. It needs no lease: of two recorders at one position, only one can write."""

    def __init__(self, database: Database, cluster: str) -> None:
        self._database = database
        self._cluster = cluster

    def resume(self) -> tuple[RecorderPosition | None, list[tuple[Wait, list[Period]]], list[StagePeriod]]:
        """Read the recorder's position, and the waits and the periods of stages that were open there."""
        with self._database.read() as connection:
            head = read_head(connection, self._cluster)
            row = connection.execute(sa.select(recorders).where(recorders.c.cluster_id == head.id)).first()
            query = sa.select(waits).where(waits.c.cluster_id == head.id, waits.c.end_at.is_(None))
            found = [to_wait(each, head.name) for each in connection.execute(using(tables.waits_open, query))]
            periods = read_periods(connection, [(head.id, wait.id) for wait in found])
            held = connection.execute(sa.select(held_at(connection, {head.id: head}, None)))
            stages = [to_period(each, head.name) for each in held]
        position = RecorderPosition(row.until, row.sequence, row.next_id) if row else None
        return position, [(wait, periods[head.id, wait.id]) for wait in found], stages

    def next_chunk(self, since: Millis, sequence: int) -> replay.ReplayChunk:
        with self._database.read() as connection:
            return replay.read_chunk(connection, read_head(connection, self._cluster), since, sequence)

    def write(self, old: RecorderPosition | None, new: RecorderPosition, found: RecordedRows) -> None:
        """Store the rows and the new position. Raises `ConflictError`, and writes nothing, if `old` is outdated."""
        rows = {
            waits: list(map(_wait_columns, found.waits)),
            wait_causes: [columns for each in found.periods for columns in _cause_columns(*each)],
            stage_periods: list(map(period_columns, found.stages)),
            evictions: list(map(_eviction_columns, found.evictions)),
            pool_usage: [_mean_columns(pool_usage, each) for each in found.usage],
            pool_idle: [_mean_columns(pool_idle, each) for each in found.idle],
            tables.pool_usage_steps: list(map(_step_columns, found.usage_steps)),
            tables.pool_idle_steps: list(map(_step_columns, found.idle_steps)),
            tables.pool_estimates: [
                {"start_at": start, "end_at": end} for start, end in filter(None, [found.estimated])
            ],
        }
        with self._database.write() as connection:
            head = read_head(connection, self._cluster)
            cluster_id = head.id
            move: sa.Insert | sa.Update
            if old is None:
                first = {"cluster_id": cluster_id, "stages_since": head.first_at, "idle_since": head.first_at}
                move = self._database.insert(recorders).values(first).on_conflict_do_nothing()
            else:
                move = recorders.update().where(recorders.c.cluster_id == cluster_id, recorders.c.until == old.until)
                for since in (recorders.c.stages_since, recorders.c.idle_since):
                    move = move.values({since: sa.func.coalesce(since, recorders.c.until)})
            if connection.execute(move.values(asdict(new)).returning(recorders.c.cluster_id)).first() is None:
                raise ConflictError(f"Another recorder has moved on in cluster {self._cluster}.")
            for table, values in rows.items():
                self._upsert(connection, table, [each | {"cluster_id": cluster_id} for each in values])
            for ids in chunks({wait.id for wait in found.waits}.union(each[0] for each in found.periods)):
                connection.execute(_NOTE_CAUSES.where(waits.c.cluster_id == cluster_id, waits.c.id.in_(ids)))
            # A wait that was there in the first snapshot gets no event for its start. The feed relies on the bounds.
            earliest = (old.until if old else head.first_at) + 1
            for table, found_events in ((wait_events, found.events), (stage_events, found.stage_events)):
                if events := [
                    {"cluster_id": cluster_id, "at": min(max(at, earliest), new.until), "serial": 2 * row_id + is_end}
                    for at, row_id, is_end in found_events
                    if is_end or at > head.first_at
                ]:
                    connection.execute(table.insert(), events)

    def _upsert(self, connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
        if rows:
            insert = self._database.insert(table)
            changes = {column.name: insert.excluded[column.name] for column in table.c if not column.primary_key}
            connection.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=changes), rows)


def _wait_columns(wait: Wait) -> dict[str, Any]:
    return wait.pod.columns() | {
        "id": wait.id,
        "start_at": wait.start,
        "end_at": wait.end,
        "duration_class": OPEN if wait.end is None else duration_class(wait.end - wait.start),
        "outcome": wait.outcome and wait.outcome.value,
        "node_name": wait.node_name,
        "pool": wait.cause.pool,
        "cause": wait.cause.code.value,
        "detail": wait.cause.detail,
        "taint": wait.cause.detail if wait.cause.code is CauseCode.TAINT else None,
        "stuck_at": wait.stuck_at,
        "message": wait.message,
    }


def _cause_columns(wait_id: int, period: Period, end: Millis | None) -> list[dict[str, Any]]:
    shared = {"wait_id": wait_id, "start_at": period.start, "end_at": end}
    return [
        shared | {"rank": rank, "cause": cause.code.value, "detail": cause.detail, "pool": cause.pool}
        for rank, cause in enumerate(period.causes)
    ]


def _eviction_columns(eviction: Eviction) -> dict[str, Any]:
    names = ("id", "at", "node_uid", "node_name", "pool", "tainted_at")
    columns = {name: getattr(eviction, name) for name in names}
    device = str(eviction.device or "") if eviction.by_device else None
    return eviction.pod.columns() | columns | {"taint": str(eviction.taint or ""), "device": device}


def _step_columns(batch: Steps) -> dict[str, Any]:
    return {"start_at": batch.start, "end_at": batch.end, "steps": encode_steps(batch)}


def _mean_columns(table: sa.Table, means: Means) -> dict[str, Any]:
    values = (means.start, *means.key, means.end, *means.amounts)
    return dict(zip(table.c.keys()[1:], values, strict=True))
