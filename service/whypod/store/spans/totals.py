"""Running totals of the taint spans that had begun and ended by each UTC midnight, for the commonest filters.

The spans in a window are those that had begun by its end, less those that had ended before its start. Each of the two
is the total at the nearest midnight, corrected by the few index entries in between. The work is thus the same for any
window, however many taints stand in it. A span that is pruned stays in both totals, and so cancels out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import sqlalchemy as sa

from whypod.core.time import DAY, Millis
from whypod.history.reports import utc_midnight
from whypod.history.spans import SpanFilter, TaintSet
from whypod.store.db import tables
from whypod.store.db.database import Condition, Database, Query, Row, using
from whypod.store.db.id_lists import ids_parameter, one_of
from whypod.store.db.intervals import CLOSED_CLASSES, FAR
from whypod.store.db.tables import clusters, taint_spans, taint_totals
from whypod.store.snapshots.clusters import lock_head, read_head
from whypod.store.spans.filters import trait_conditions

_TRAITS = ("key", "effect", "pool")
_STATEMENTS_KEPT = 256
_span, _total = taint_spans.table.c, taint_totals.c


def add_up(database: Database, cluster: str) -> Iterator[None]:
    """Bring the totals up to the last midnight by which nodes were seen, in one transaction for each day."""
    while True:
        with database.write() as connection:
            head = lock_head(connection, read_head(connection, cluster).id)
            if head.nodes_seen_at is None:
                return
            last = head.totalled_until if _has_totals(head) else None
            following = utc_midnight(last or head.horizon or head.first_at) + DAY
            if following > head.nodes_seen_at:
                _drop_pruned(connection, head)
                return
            _add_day(connection, head.id, last, following)
        yield


def _has_totals(head: Row) -> bool:
    """Whether any of a cluster's totals is of a midnight from which on no span has been pruned."""
    return head.totalled_until is not None and head.totalled_until >= _first_usable(head)


def _first_usable(head: Row) -> Millis:
    # Before a history begins there are no rows, which is the right total.
    return 0 if head.horizon is None else -utc_midnight(-head.horizon)


def _add_day(connection: sa.Connection, cluster_id: int, last: Millis | None, at: Millis) -> None:
    """Write the totals of a midnight from those of the last one or, without any, from the spans alone."""
    is_own, since = _total.cluster_id == cluster_id, -FAR if last is None else last
    if last is None:
        connection.execute(taint_totals.delete().where(is_own))
    spans = sa.select(*_span[_TRAITS]).where(_span.cluster_id == cluster_id)
    zero, one = sa.literal(0), sa.literal(1)
    begun = spans.add_columns(one, zero).where(_span.start_at >= since, _span.start_at < at)
    ended = spans.add_columns(zero, one).where(_span.end_at >= since, _span.end_at < at)
    carried = sa.select(*_total[*_TRAITS, "begun", "ended"]).where(is_own, _total.at == since)
    c = sa.union_all(carried, using(taint_spans.by_cluster, begun), using(taint_spans.by_end, ended)).subquery().c
    place = sa.literal(cluster_id), sa.literal(at, sa.BigInteger), sa.func.row_number().over()
    sums = sa.select(*place, *c[_TRAITS], sa.func.sum(c.begun), sa.func.sum(c.ended)).group_by(*c[_TRAITS])
    connection.execute(taint_totals.insert().from_select(list(_total), sums))
    connection.execute(clusters.update().where(clusters.c.id == cluster_id).values(totalled_until=at))


def _drop_pruned(connection: sa.Connection, head: Row) -> None:
    """Delete the totals before the horizon, and those of the taints that no span has had since."""
    own, first = taint_totals.delete().where(_total.cluster_id == head.id), _first_usable(head)
    if not connection.execute(own.where(_total.at < first)).rowcount:
        return

    def totals(column: str, at: Millis) -> Query:
        return sa.select(*_total[*_TRAITS, column]).where(_total.cluster_id == head.id, _total.at == at)

    for row in connection.execute(sa.intersect(totals("ended", first), totals("begun", head.totalled_until))).all():
        connection.execute(own.where(*(_total[name] == row._mapping[name] for name in _TRAITS)))


def can_count(wanted: SpanFilter, heads: Mapping[int, Row]) -> bool:
    """Whether the filter asks only for what the totals tell apart, and the clusters have totals or need none."""
    since, until, among = wanted.since, wanted.until, wanted.among
    covered = SpanFilter(
        wanted.clusters, key=wanted.key, effect=wanted.effect, pool=wanted.pool, since=since, until=until, among=among
    )
    # Front ends have several ways to leave these unset.
    given = replace(
        wanted,
        open_only=bool(wanted.open_only),
        least_duration=wanted.least_duration or None,
        node_selector=wanted.node_selector if wanted.node_selector and wanted.node_selector.requirements else None,
    )
    return (
        given == covered
        and wanted.pool != ""
        and not (among and (among.only or among.without))
        and (since is None or until is None or since <= until)
        and all(not head.staging and (_has_totals(head) or _is_new(head)) for head in heads.values())
    )


def _is_new(head: Row) -> bool:
    """Whether a cluster has so short a history of nodes that all its spans can be counted one by one."""
    return head.nodes_seen_at is None or (head.horizon is None and head.nodes_seen_at - head.first_at <= 2 * DAY)


def count(connection: sa.Connection, wanted: SpanFilter, heads: Mapping[int, Row], by_start: sa.Index) -> int:
    """Count the spans for a filter that `can_count` accepts. `by_start` is the index that its pages are read from."""
    since, before = -FAR if wanted.since is None else wanted.since, FAR if wanted.until is None else wanted.until + 1
    ranges = defaultdict(list)
    for cluster_id, head in heads.items():
        ranges[_first_usable(head), head.totalled_until or 0].append(cluster_id)
    alike: defaultdict[tuple[Millis, ...], list[int]] = defaultdict(list)
    for (first, last), ids in ranges.items():
        alike[tuple(min(max(utc_midnight(edge + DAY // 2), first), last) for edge in (since, before))] += ids
    total, keys = 0, None if wanted.among is None else tuple(wanted.among.keys)
    for (near_since, near_before), ids in alike.items():
        # An index of the whole fleet would lead a few clusters that lag behind through the spans of all the others.
        index = by_start if 2 * len(ids) > len(heads) else taint_spans.by_cluster
        values = {
            "clusters": ids,
            "near_since": near_since,
            "near_before": near_before,
            "ended_from": min(since, near_since),
            "ended_before": max(since, near_since),
            "begun_from": min(before, near_before),
            "begun_before": max(before, near_before),
        }
        statement = _counting(wanted.key, wanted.effect, wanted.pool, keys, index)
        begun, begun_between, ended, ended_between = (int(n or 0) for n in connection.execute(statement, values).one())
        total += begun + (begun_between if near_before < before else -begun_between)
        total -= ended + (ended_between if near_since < since else -ended_between)
    return total


@lru_cache(_STATEMENTS_KEPT)  # Building the statement takes longer than running it.
def _counting(
    key: str | None, effect: str | None, pool: str | None, keys: tuple[str, ...] | None, by_start: sa.Index
) -> Query:
    wanted = SpanFilter(key=key, effect=effect, pool=pool, among=None if keys is None else TaintSet(keys, {}, {}))

    def moment(name: str) -> sa.BindParameter[int]:
        return sa.bindparam(name, type_=sa.BigInteger)

    def matching(table: sa.Table) -> list[Condition]:
        return [one_of(table.c.cluster_id, ids_parameter("clusters")), *trait_conditions(wanted, table)]

    def total(column: str, at: str) -> Query:
        return sa.select(sa.func.sum(_total[column])).where(*matching(taint_totals), _total.at == moment(at))

    spans = sa.select(sa.func.count()).select_from(taint_spans.table).where(*matching(taint_spans.table))
    begun = spans.where(_span.start_at >= moment("begun_from"), _span.start_at < moment("begun_before"))
    ended = spans.where(_span.end_at >= moment("ended_from"), _span.end_at < moment("ended_before"))
    if wanted == SpanFilter():
        ended = using(taint_spans.by_end, ended)
    else:
        ended = using(tables.taint_spans_by_moment, ended.where(_span.duration_class.in_(CLOSED_CLASSES)))
    parts = total("begun", "near_before"), using(by_start, begun), total("ended", "near_since"), ended
    return sa.select(*(part.scalar_subquery() for part in parts))
