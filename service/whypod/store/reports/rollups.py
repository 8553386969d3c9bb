"""Sums whole UTC days into roll-ups, so that reports outlive the detail, and need to read less of it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC

import sqlalchemy as sa

from whypod.core.time import DAY, Millis
from whypod.history.reports import Extent, Periods, utc_midnight
from whypod.store.db.database import Database, Row
from whypod.store.db.tables import rollup_ranges
from whypod.store.reports.detail_window import DetailWindow, read_extents
from whypod.store.reports.measures import MEASURES, Measure, detail_parts, summed
from whypod.store.reports.records import RECORD_MEASURES, insert_day
from whypod.store.reports.sql import number
from whypod.store.snapshots.clusters import read_head

_LONGEST_STEP = 16 * DAY
ROLLUP_TABLES = [each.rollup for each in MEASURES.values()] + [each.rollup for each in RECORD_MEASURES.values()]


def roll_up(database: Database, cluster: str, before: Millis) -> Millis:
    with database.read() as connection:
        read_head(connection, cluster)
        extent = next(iter(read_extents(connection, [cluster])), None)
    if extent is None:
        return 0
    # A wait that still lasts counts on the day of the instant before the newest snapshot, so that day stays detail.
    goal = utc_midnight(min(before, extent.as_of - 1))
    while extent.detail_from < goal:
        with database.write() as connection:
            extent = _roll_up_day(database, connection, extent, goal)
    return goal


def sum_ahead(database: Database, cluster: str) -> Iterator[None]:
    """Roll up every fully recorded day for the measures that allow it, yielding after each short transaction."""
    with database.read() as connection:
        extent = next(iter(read_extents(connection, [cluster])), None)
    if extent is None or extent.recorded_until is None:
        return
    goal = utc_midnight(min(extent.recorded_until, extent.as_of - 1))
    while extent.summed_until < goal:
        with database.write() as connection:
            extent = _locked(database, connection, extent)
            if extent.summed_until < goal:
                days = Periods.days(
                    extent.summed_until, min(goal, utc_midnight(extent.summed_until) + _LONGEST_STEP), UTC
                )
                for measure in (each for each in MEASURES.values() if each.is_summed_ahead):
                    _insert_sums(connection, measure, extent, days)
                _move_range(connection, extent.cluster_id, summed_until=days.until)
                extent = replace(extent, summed_until=days.until)
        yield


def drop_rollups(database: Database, cluster: str, before: Millis) -> None:
    while True:
        with database.write() as connection:
            held = _lock_range(connection, read_head(connection, cluster).id)
            if held is None or (end := utc_midnight(held.start_at) + DAY) > min(before, held.end_at):
                return
            for table in ROLLUP_TABLES:
                connection.execute(table.delete().where(table.c.cluster_id == held.cluster_id, table.c.at < end))
            _move_range(connection, held.cluster_id, start_at=end)


def _roll_up_day(database: Database, connection: sa.Connection, extent: Extent, goal: Millis) -> Extent:
    """Roll up the next day. Which one is read under a lock, since another process may be doing the same."""
    extent = _locked(database, connection, extent)
    if extent.detail_from >= goal:
        return extent
    day = Periods((extent.detail_from, utc_midnight(extent.detail_from) + DAY))
    for measure in MEASURES.values():
        if not measure.is_summed_ahead or extent.summed_until < day.until:
            _insert_sums(connection, measure, extent, day)
    insert_day(connection, extent, day)
    _move_range(connection, extent.cluster_id, end_at=day.until, summed_until=max(day.until, extent.summed_until))
    return replace(extent, detail_from=day.until)


def _locked(database: Database, connection: sa.Connection, extent: Extent) -> Extent:
    empty = {"cluster_id": extent.cluster_id, "start_at": extent.kept_from, "end_at": extent.detail_from}
    connection.execute(database.insert(rollup_ranges).values(empty).on_conflict_do_nothing())
    held = _lock_range(connection, extent.cluster_id)
    assert held is not None
    summed_until = held.summed_until or held.end_at
    return replace(extent, kept_from=held.start_at, detail_from=held.end_at, summed_until=summed_until)


def _insert_sums(connection: sa.Connection, measure: Measure, extent: Extent, days: Periods) -> None:
    names = ["cluster_id", *measure.keys]
    window = DetailWindow(connection, days, [extent], ["period", *names])
    rows = sa.union_all(*detail_parts(measure, window, ["period", *names, *measure.amounts])).subquery()
    keys = [rows.c[name] for name in names]
    middles = {index: number(extent.middle_of_day(start)) for index, start in enumerate(days.edges[:-1])}
    at = sa.case(middles, value=rows.c.period)
    sums = sa.select(at, *keys, *summed(measure, rows)).group_by(rows.c.period, *keys)
    connection.execute(measure.rollup.insert().from_select(["at", *names, *measure.amounts], sums))


def _lock_range(connection: sa.Connection, cluster_id: int) -> Row | None:
    query = sa.select(rollup_ranges).where(rollup_ranges.c.cluster_id == cluster_id)
    return connection.execute(query.with_for_update()).first()


def _move_range(connection: sa.Connection, cluster_id: int, **edges: Millis) -> None:
    connection.execute(rollup_ranges.update().where(rollup_ranges.c.cluster_id == cluster_id).values(edges))
