"""Reads the events that come after a subscription's cursor.

A cursor has a position in each cluster, since their commits have no common order. Clients store it, so keep its format.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple, TypeVar

import msgspec
import sqlalchemy as sa

from whypod.core import cursors
from whypod.core.errors import InvalidInputError, OutOfRangeError
from whypod.core.time import Millis, format_time
from whypod.history.feed import FeedEvent, FeedEvents, RecordedWait, Topic
from whypod.history.spans import SpanFilter, TaintSpan
from whypod.history.stages import StageFilter, StagePeriod
from whypod.history.waits import WaitFilter
from whypod.store.db.database import Condition, Row
from whypod.store.db.scope_filter import scope_condition
from whypod.store.db.tables import stage_periods, waits
from whypod.store.feed.sources import SOURCES, PublishedRange, read_published_ranges
from whypod.store.snapshots.clusters import read_heads
from whypod.store.spans.actors import Actors
from whypod.store.spans.filters import span_conditions, taint_table
from whypod.store.spans.queries import to_device_taint_span, to_taint_span
from whypod.store.waits.recorded import read_periods, to_wait, wait_conditions
from whypod.store.waits.stages import stage_conditions, to_period

T = TypeVar("T")

_START_ANEW = "Ask for the present state, and subscribe again without the cursor."


_Natural = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_DECODER = msgspec.msgpack.Decoder(tuple[str, dict[_Natural, tuple[_Natural, _Natural]]])


class ClusterPosition(NamedTuple):
    """The earliest event that has not been read yet."""

    at: Millis
    serial: int = 0


def write_cursor(topic: str, positions: Mapping[int, ClusterPosition]) -> str:
    return cursors.to_text(msgspec.msgpack.encode((topic, positions))).rstrip("=")


def read_cursor(topic: str, cursor: str) -> dict[int, ClusterPosition]:
    try:
        found, positions = _DECODER.decode(cursors.to_bytes(cursor))
    except (ValueError, msgspec.DecodeError):
        found, positions = None, {}
    if found != topic:
        raise InvalidInputError(f"The cursor is not one of {topic} events. Pass the cursor of the last one you got.")
    return {cluster_id: ClusterPosition(*position) for cluster_id, position in positions.items()}


class _Found(NamedTuple):
    position: ClusterPosition
    bounds: PublishedRange
    row: Row


def wait_events(
    connection: sa.Connection, wanted: WaitFilter, ends: bool | None, after: str | None, most: int
) -> FeedEvents[RecordedWait]:
    """The starts and ends of waits after the cursor; none without one. `ends` keeps only ends, or only starts."""

    def conditions(bounds: PublishedRange) -> Iterable[Condition]:
        yield scope_condition(connection, waits, {bounds.name: bounds.cluster_id})
        yield from wait_conditions(replace(wanted, clusters=None), {})

    def subjects(bounds: PublishedRange, rows: list[Row]) -> list[RecordedWait]:
        periods = read_periods(connection, [(row.cluster_id, row.id) for row in rows])
        return [(to_wait(row, bounds.name), periods[row.cluster_id, row.id]) for row in rows]

    return _EventReader(connection, Topic.WAIT, wanted.clusters, after).events(conditions, ends, most, subjects)


def stage_events(
    connection: sa.Connection, wanted: StageFilter, ends: bool | None, after: str | None, most: int
) -> FeedEvents[StagePeriod]:
    """The starts and ends of workloads' stages after the cursor, with the same arguments as `wait_events`."""

    def conditions(bounds: PublishedRange) -> Iterable[Condition]:
        yield scope_condition(connection, stage_periods, {bounds.name: bounds.cluster_id})
        yield from stage_conditions(wanted)

    def subjects(bounds: PublishedRange, rows: list[Row]) -> list[StagePeriod]:
        return [to_period(row, bounds.name) for row in rows]

    return _EventReader(connection, Topic.STAGE, wanted.clusters, after).events(conditions, ends, most, subjects)


def taint_events(
    connection: sa.Connection, wanted: SpanFilter, ends: bool | None, after: str | None, most: int
) -> FeedEvents[TaintSpan]:
    """The additions and removals of taints after the cursor, with the same arguments as `wait_events`."""

    def conditions(bounds: PublishedRange) -> Iterable[Condition]:
        return span_conditions(connection, taint_table(wanted).table, wanted, [])

    def subjects(bounds: PublishedRange, rows: list[Row]) -> list[TaintSpan]:
        [head] = read_heads(connection, [bounds.name]).values()
        actors = Actors(connection, taint_table(wanted), rows, {head.id: head})
        return [(to_device_taint_span if wanted.devices else to_taint_span)(row, head, actors) for row in rows]

    topic = Topic.of_taints(devices=wanted.devices)
    return _EventReader(connection, topic, wanted.clusters, after).events(conditions, ends, most, subjects)


class _EventReader:
    def __init__(self, connection: sa.Connection, topic: Topic, names: Sequence[str] | None, after: str | None) -> None:
        self._connection = connection
        self._topic = topic
        self._ranges = [
            each for each in read_published_ranges(connection, topic) if names is None or each.name in names
        ]
        given = None if after is None else read_cursor(topic, after)
        self._positions = {
            bounds.cluster_id: _end(bounds) if given is None else _checked(bounds, given.get(bounds.cluster_id))
            for bounds in self._ranges
        }

    def events(
        self,
        conditions: Callable[[PublishedRange], Iterable[Condition]],
        ends: bool | None,
        most: int,
        subjects: Callable[[PublishedRange, list[Row]], list[T]],
    ) -> FeedEvents[T]:
        found: list[_Found] = []
        last: dict[PublishedRange, ClusterPosition] = {}
        for bounds in self._ranges:
            if its_own := self._find(bounds, conditions, ends, most + 1):
                found += its_own
                last[bounds] = its_own[-1].position
            else:
                self._positions[bounds.cluster_id] = _end(bounds)
        chosen = sorted(found, key=lambda each: each[:2])[:most]
        built = {
            bounds: iter(subjects(bounds, [each.row for each in chosen if each.bounds == bounds]))
            for bounds in {each.bounds for each in chosen}
        }
        items = []
        for position, bounds, _ in chosen:
            # One more than fits was fetched, so a cluster whose last one is chosen has no others.
            following = _end(bounds) if position == last[bounds] else ClusterPosition(position.at, position.serial + 1)
            self._positions[bounds.cluster_id] = following
            items.append(FeedEvent(position.at, position.serial % 2 == 1, next(built[bounds]), self._cursor()))
        return FeedEvents(items, self._cursor(), len(found) > most)

    def _find(
        self,
        bounds: PublishedRange,
        conditions: Callable[[PublishedRange], Iterable[Condition]],
        ends: bool | None,
        most: int,
    ) -> list[_Found]:
        start = self._positions[bounds.cluster_id]
        found: list[_Found] = []
        for source in SOURCES[self._topic] if bounds.newest >= start.at else ():
            at, serial = source.at, sa.type_coerce(source.serial, sa.BigInteger)
            query = source.between(bounds.cluster_id, start.at, bounds.until)
            query = query.where((at > start.at) | (serial >= start.serial), *conditions(bounds))
            if ends is not None:
                query = query.where(serial % 2 == int(ends))
            query = query.add_columns(at.label("event_at"), serial.label("event_serial")).order_by(at, serial)
            rows = self._connection.execute(query.limit(most))
            found += (_Found(ClusterPosition(row.event_at, row.event_serial), bounds, row) for row in rows)
        return sorted(found, key=lambda each: each.position)[:most]

    def _cursor(self) -> str:
        return write_cursor(self._topic, self._positions)


def _end(bounds: PublishedRange) -> ClusterPosition:
    return ClusterPosition(bounds.until + 1)


def _checked(bounds: PublishedRange, position: ClusterPosition | None) -> ClusterPosition:
    """Where to resume in a cluster. One that the cursor lacks is new, and is read from its beginning."""
    if position is None:
        return ClusterPosition(bounds.horizon)
    if position.at < bounds.horizon:
        raise OutOfRangeError(
            f"The cursor is too old: the events of {bounds.name} before {format_time(bounds.horizon)} are no"
            f" longer kept, as the setting detail_days decides. {_START_ANEW}"
        )
    if position > _end(bounds):
        raise OutOfRangeError(
            f"The cursor is ahead of the history of {bounds.name}. It is from another database, or from before this"
            f" one was restored. {_START_ANEW}"
        )
    return position
