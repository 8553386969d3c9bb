"""Counting and paging the taint spans or waits of a whole fleet, without reading all their rows.

A count is exact. Whole weeks come from the tallies, and the rest from a few ranges of the index by moment.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.store.database import Condition, Query, Row, one_of, using
from whypod.store.intervals import CLOSED_CLASSES, OPEN, duration_class, ended_since
from whypod.store.paging import Ordering
from whypod.store.tables import tally_ranges
from whypod.store.tallies import ALL_WEEKS, Tallied, edges

_EVER = -(2**62)


class _Weeks(NamedTuple):
    since: Millis
    before: Millis
    are_all: bool


@dataclass(frozen=True)
class Selection:
    """The rows of some clusters that overlap a window."""

    tallied: Tallied
    heads: Mapping[int, Row]
    since: Millis | None
    until: Millis | None
    least_duration: Millis | None
    conditions: Sequence[Condition]
    """All but those on the clusters and the window."""
    traits: Callable[[sa.Table], Iterable[Condition]] | None
    """The same for the tally, without the duration. None if the tally cannot tell."""

    def count(self, connection: sa.Connection) -> int:
        alike = defaultdict(list)
        weeks = self._whole_weeks(connection) if self.traits else {}
        for cluster_id in self.heads:
            alike[weeks.get(cluster_id)].append(cluster_id)
        return sum(self._count(connection, ids, tallied) for tallied, ids in alike.items())

    def rows(
        self, connection: sa.Connection, ordering: Ordering, query: Query, most: int, after: str | None
    ) -> list[Row]:
        """`query` reads them newest first. Past the window's start it would read all the history for a few more."""
        c = self.tallied.table.c
        if self.least_duration:
            newest = max((head.as_of or 0 for head in self.heads.values()), default=0)
            query = query.where(c.start_at <= newest - self.least_duration)
        if self.since is None:
            return ordering.rows(connection, query, most, after)
        found = ordering.rows(connection, query.where(c.start_at >= self.since), most, after)
        if len(found) < most:
            ranges = [self._is_open, *ended_since(c, self._classes, self.since, self.since - 1)]
            keys = self._within(connection, sa.select(*ordering.columns), list(self.heads)).where(
                c.start_at < self.since
            )
            older = sa.union_all(*map(keys.where, ranges))
            found += newest_of(connection, self.tallied.table, older, ordering, most - len(found), after)
        return found

    @property
    def _classes(self) -> range:
        """Those in which a row can be long enough."""
        return range(duration_class(self.least_duration or 0), CLOSED_CLASSES.stop)

    def _whole_weeks(self, connection: sa.Connection) -> dict[int, _Weeks]:
        """What ended within the window overlaps it. A week that has lost rows to pruning is no use."""
        weeks = {}
        for cluster_id, start, end in connection.execute(sa.select(tally_ranges)):
            if head := self.heads.get(cluster_id):
                earliest = max(_EVER if moment is None else moment for moment in (self.since, head.horizon))
                latest = end if self.until is None else self.until
                if len(inside := [edge for edge in edges(start, end) if earliest <= edge <= latest]) > 1:
                    weeks[cluster_id] = _Weeks(inside[0], inside[-1], (inside[0], inside[-1]) == (start, end))
        return weeks

    def _count(self, connection: sa.Connection, cluster_ids: list[int], weeks: _Weeks | None) -> int:
        c, classes = self.tallied.table.c, self._classes
        since = _EVER if self.since is None else self.since
        ranges, parts = [self._is_open], []
        if weeks and self.traits:
            # Only some rows of the shortest class are long enough.
            doubtful, classes = (classes[:1], classes[1:]) if self.least_duration else ((), classes)
            ranges += ended_since(c, doubtful, since, self.until)
            if since < weeks.since:
                ranges.append(c.duration_class.in_(classes) & (c.end_at >= since) & (c.end_at < weeks.since))
            since, t = weeks.before, self.tallied.tally.c
            is_then = t.at == ALL_WEEKS if weeks.are_all else (t.at >= weeks.since) & (t.at < weeks.before)
            in_weeks = one_of(connection, t.cluster_id, cluster_ids), is_then
            tallied = sa.select(sa.func.sum(t["count"])).where(*in_weeks, *self.traits(self.tallied.tally))
            parts.append(tallied.where(t.duration_class >= classes.start) if self.least_duration else tallied)
        ranges += ended_since(c, classes, since, self.until)
        parts += map(self._within(connection, sa.select(sa.func.count()), cluster_ids).where, ranges)
        return sum(count or 0 for count in connection.scalars(sa.union_all(*parts)))

    @property
    def _is_open(self) -> Condition:
        c = self.tallied.table.c
        return (c.duration_class == OPEN) & (sa.true() if self.until is None else c.start_at <= self.until)

    def _within(self, connection: sa.Connection, query: Query, cluster_ids: list[int]) -> Query:
        table = self.tallied.table
        query = query.select_from(table).where(one_of(connection, table.c.cluster_id, cluster_ids), *self.conditions)
        return using(self.tallied.by_moment, query)


def newest_of(
    connection: sa.Connection,
    table: sa.Table,
    keys: Query | sa.CompoundSelect[*tuple[Any, ...]],
    ordering: Ordering,
    most: int,
    after: str | None,
) -> list[Row]:
    """It sorts just the keys, which are the ordering's columns and come from an index, and then reads a few rows."""
    # The offset keeps the order out of the choice of index.
    found = keys.offset(0).subquery()
    chosen = replace(ordering, columns=list(found.c)).limited(sa.select(found), most, after).subquery()
    is_chosen = (table.c.cluster_id == chosen.c.cluster_id) & (table.c.id == chosen.c.id)
    rows = connection.execute(sa.select(table).join_from(chosen, table, is_chosen))
    return sorted(rows, key=lambda row: (row.start_at, row.cluster_id, row.id), reverse=True)
