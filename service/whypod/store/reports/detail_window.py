"""Builds the queries that clip the detail to a report's window, and divide it among the periods.

Each method gives a query with `cluster_id`, the keys, `period` if it is grouped by that, and amounts that add up.
Unless `cluster_id` is among the keys, its value means nothing.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from itertools import pairwise
from types import MappingProxyType
from typing import Self, get_args

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.reports import Extent, Group, Periods
from whypod.kube.taints import Effect
from whypod.kube.visibility import HIDDEN_VALUE
from whypod.store.db.columns import Text
from whypod.store.db.database import Condition, Query, using
from whypod.store.db.intervals import CLOSED_CLASSES, OPEN, longest_in
from whypod.store.db.scope_filter import scope_condition
from whypod.store.db.tables import recorders, rollup_ranges
from whypod.store.reports import sql
from whypod.store.reports.sql import Expression, Greatest, Least, number, one_if, period_index, total
from whypod.store.snapshots.clusters import read_heads

Expressions = Mapping[str, Expression]
Days = tuple[Millis, Millis]
"""Whole UTC days, from one midnight to another."""
Intervals = Mapping[int, Sequence[tuple[Millis, Millis]]]
"""Intervals of time, by cluster id."""

_CLASSES = sql.constants("classes", ["number", "longest"], [(each, longest_in(each)) for each in CLOSED_CLASSES])


def labelled(named: Expressions) -> list[Expression]:
    return [expression.label(name) for name, expression in named.items()]


def _around(since: Millis, until: Millis, holes: Sequence[tuple[Millis, Millis]]) -> list[tuple[Millis, Millis]]:
    """The parts of an interval that are left around some holes, which do not overlap. A part may be empty."""
    edges = [since, *(edge for hole in sorted(holes) for edge in hole), until]
    return list(zip(edges[::2], edges[1::2], strict=True))


class DetailWindow:
    """The part of a report's window for which each cluster has detail. There must be at least one extent."""

    def __init__(
        self,
        connection: sa.Connection,
        periods: Periods,
        extents: Sequence[Extent],
        keys: Sequence[str],
        only: Sequence[Group] | None = None,
        hides_taint_values: bool = False,
        summed: Mapping[int, Days] = MappingProxyType({}),
    ) -> None:
        """`keys` are the columns to group by. `summed` has each cluster's days that come from roll-ups instead."""
        self.connection = connection
        self.extents = extents
        self._summed = summed
        self._hides_taint_values = hides_taint_values
        self.periods = periods
        self.by_period = "period" in keys
        self._keys = keys
        self._only = only
        self._cluster_ids = {each.cluster: each.cluster_id for each in extents}
        self.bounds = self._bounds({})
        rows = [(index, *edges) for index, edges in enumerate(pairwise(periods.edges))]
        self._calendar = sql.constants("periods", ["period", "start_at", "end_at"], rows)

    def without(self, intervals: Intervals) -> Self:
        """The same window, less some intervals that lie outside the summed days. Use it in place of this one."""
        rest = copy(self)
        rest.bounds = self._bounds(intervals)
        return rest

    def _bounds(self, left_out: Intervals) -> sa.CTE:
        names = ["cluster_id", "kept_from", "as_of", "imported", "since", "until", "before"]
        # `before` is just past the newest snapshot: it takes in what happened then, and nothing that is staged.
        bounds = [
            (each.cluster_id, each.kept_from, each.as_of, int(each.imported), since, until, min(until, each.as_of + 1))
            for each in self.extents
            for since, until in _around(
                max(self.periods.since, each.detail_from),
                self.periods.until,
                [*left_out.get(each.cluster_id, ()), *filter(None, [self._summed.get(each.cluster_id)])],
            )
        ]
        return sql.constants("bounds", names, bounds)

    def chosen(self, keys: Expressions) -> dict[str, Expression]:
        return {name: key for name, key in keys.items() if name in self._keys}

    def shown(self, name: str, key: Expression) -> Expression:
        if name != "taint" or not self._hides_taint_values:
            return key
        start = sa.func.substr(key, 1, sql.Position(key, "="), type_=Text)
        effects = (*get_args(Effect), "None")  # The last is for devices.
        hidden = ((key.like(f"%=%:{effect}"), start + f"{HIDDEN_VALUE}:{effect}") for effect in effects)
        return sa.type_coerce(sa.case(*hidden, else_=key), Text)

    @property
    def only_taints(self) -> set[str] | None:
        return {group.taint or "" for group in self._only} if self._only is not None and "taint" in self._keys else None

    def wanted(self, table: sa.FromClause, keys: Expressions) -> Condition:
        is_permitted = scope_condition(self.connection, table, self._cluster_ids)
        if self._only is None:
            return is_permitted
        names = [name for name in keys if name in self._keys and name in Group.__slots__ and name != "period"]
        groups = [
            (cluster_id, *(getattr(group, name) or "" for name in names))
            for group in self._only
            for cluster, cluster_id in self._cluster_ids.items()
            if group.cluster in (None, cluster)
        ]
        return is_permitted & sa.tuple_(table.c.cluster_id, *(self.shown(n, keys[n]) for n in names)).in_(groups)

    def events(self, table: sa.Table, at: Expression, keys: Expressions, *conditions: Condition) -> Query:
        """Select one row for each event in the window, always with its period."""
        b = self.bounds.c
        return (
            sa.select(b.cluster_id, *labelled(keys), period_index(self.periods, at).label("period"))
            .join_from(self.bounds, table, table.c.cluster_id == b.cluster_id)
            .where(b.since < b.before, at >= b.since, at < b.before, self.wanted(table, keys), *conditions)
        )

    def overlapping(
        self, source: sa.Table | sa.Index, columns: Sequence[Expression], *conditions: Condition
    ) -> list[Query]:
        """Select the rows that overlap the window, as the parts of a union. An open row holds until `as_of`.

        An index by moment as the source, or a condition, keeps it from reading the whole history.
        """
        table = source if isinstance(source, sa.Table) else source.table
        assert table is not None
        b, c = self.bounds.c, table.c
        # What is open at a cluster's only snapshot has lasted no time, and still belongs to the window.
        reaches_in = sa.func.coalesce(c.end_at, Greatest(b.as_of, b.kept_from + 1)) > b.since
        rows = (
            sa.select(*columns)
            .join_from(self.bounds, table, c.cluster_id == b.cluster_id)
            .where(b.since < b.before, *conditions, c.start_at < b.before, reaches_in | (c.start_at >= b.since))
        )
        if isinstance(source, sa.Table):
            return [rows]
        rows, k = using(source, rows), _CLASSES.c
        ended = rows.join(_CLASSES, c.duration_class == k.number).where(c.end_at.between(b.since, b.before + k.longest))
        return [rows.where(c.duration_class == OPEN), ended]

    def spans(
        self,
        source: sa.Table | sa.Index,
        keys: Expressions,
        weights: Expressions,
        opening: Expressions | None = None,
        within: Condition | None = None,
    ) -> Query:
        """Sum each weight times the time that the rows held, of those that `overlapping` finds `within` a condition.

        `opening` counts rows under a condition, in the period of their first instant.
        """
        table = source if isinstance(source, sa.Table) else source.table
        assert table is not None
        b, c = self.bounds.c, table.c
        start = Greatest(c.start_at, b.since)
        times = {"start_at": start, "end_at": Greatest(Least(sa.func.coalesce(c.end_at, b.as_of), b.until), start)}
        opened = {name: one_if((c.start_at >= b.since) & test) for name, test in (opening or {}).items()}
        columns = [b.cluster_id, *labelled({**keys, **weights, **opened, **times})]
        rows = self.overlapping(source, columns, sa.true() if within is None else within, self.wanted(table, keys))
        return self.spread(sa.union_all(*rows).subquery(), list(keys), list(weights), list(opened))

    def spread(
        self,
        rows: sa.Subquery,
        keys: Sequence[str],
        weights: Sequence[str],
        opening: Sequence[str] = (),
    ) -> Query:
        """Divide the weighted time of rows that lie within the window among the periods.

        Rows with the same first and last period are summed before they are joined with the periods, so a taint that is
        on a thousand nodes all month is joined once.
        """
        r = rows.c
        groups = [r[name] for name in ("cluster_id", *keys) if name in self._keys]
        shown = groups if "cluster_id" in self._keys else [number(0).label("cluster_id"), *groups]
        counts = {name: total(r[name]) for name in opening}
        if not self.by_period:
            times = {name: r[name] * (r.end_at - r.start_at) for name in weights}
            totals = {name: total(time) for name, time in times.items()}
            return sa.select(*shown, *labelled(totals | counts)).group_by(*groups)

        origin = number(self.periods.since)  # Sums of whole timestamps could overflow.
        sums = dict(counts)
        for name in weights:
            sums[name] = total(r[name])
            sums[f"{name}_starts"] = total(r[name] * (r.start_at - origin))
            sums[f"{name}_ends"] = total(r[name] * (r.end_at - origin))
        first = period_index(self.periods, r.start_at).label("first_period")
        last = period_index(self.periods, Greatest(r.end_at - 1, r.start_at)).label("last_period")
        bundles = sa.select(*shown, first, last, *labelled(sums)).group_by(*groups, first, last).cte()

        b, p = bundles.c, self._calendar.c
        is_first, is_last = p.period == b.first_period, p.period == b.last_period
        amounts: dict[str, Expression] = {}
        for name in weights:
            starts = sa.case((is_first, b[f"{name}_starts"]), else_=b[name] * (p.start_at - origin))
            amounts[name] = sa.case((is_last, b[f"{name}_ends"]), else_=b[name] * (p.end_at - origin)) - starts
        amounts |= {name: b[name] * one_if(is_first) for name in opening}
        # Most lie within one period, and need not be compared with them all.
        whole = {name: b[f"{name}_ends"] - b[f"{name}_starts"] if name in weights else b[name] for name in amounts}
        named, is_short = sa.select(b.cluster_id, *(b[name] for name in keys)), b.first_period == b.last_period
        crossing = named.add_columns(p.period, *labelled(amounts)).join_from(
            bundles, self._calendar, p.period.between(b.first_period, b.last_period)
        )
        short = named.add_columns(b.first_period.label("period"), *labelled(whole))
        return sa.select(sa.union_all(short.where(is_short), crossing.where(~is_short)).subquery())


def read_extents(connection: sa.Connection, names: Sequence[str] | None) -> list[Extent]:
    """The extents of the clusters, in order of name. A cluster without a snapshot has none."""
    ranges = {row.cluster_id: row[1:] for row in connection.execute(sa.select(rollup_ranges))}
    recorded = {row.cluster_id: row for row in connection.execute(sa.select(recorders))}
    extents = []
    for head in read_heads(connection, names).values():
        if head.as_of is not None:
            kept_from, detail_from, summed = ranges.get(head.id, (head.first_at, head.first_at, None))
            imported = head.snapshot_interval is None
            row = recorded.get(head.id)
            recorded_until, *begun = (row.until, row.stages_since, row.idle_since) if row else (None, None, None)
            reach = kept_from, detail_from, head.as_of, imported, recorded_until, summed or detail_from
            extents.append(Extent(head.id, head.name, *reach, *begun))
    return extents
