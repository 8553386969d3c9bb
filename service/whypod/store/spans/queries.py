"""Reads and counts the spans of taints, labels and states on nodes, choosing the cheapest query for a filter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import sqlalchemy as sa

from whypod.core.time import DAY, Millis
from whypod.history.pages import Page
from whypod.history.spans import EndReason, LabelSpan, NodeState, Span, SpanFilter, TaintSpan
from whypod.kube.devices import DeviceId, DeviceTaint
from whypod.kube.taints import Taint
from whypod.store.db import tables
from whypod.store.db.database import Condition, Database, Query, Row, scope_filter_of, using
from whypod.store.db.intervals import CLOSED_CLASSES, holding, overlapping
from whypod.store.db.pages import Ordering, count_of
from whypod.store.snapshots.clusters import published, read_heads
from whypod.store.spans import tallies, totals
from whypod.store.spans.actors import Actors
from whypod.store.spans.counts import WindowRows, newest_of
from whypod.store.spans.filters import (
    LabelledSpans,
    LabelSets,
    node_meets,
    span_conditions,
    trait_conditions,
    uses_label_sets,
)
from whypod.store.spans.kept_pages import kept_page

S = TypeVar("S", bound=Span)
MOST_ENDED = 1000
_LONGEST_KEPT_FILTER = 5000
_STAGING = sa.select(tables.clusters).where(tables.clusters.c.staging)

_SPARSE = 10
"""Where fewer than one span in so many has a node with the labels, a page is found from the labels."""


class SpanSearch:
    """One search of a span table, within one transaction."""

    def __init__(
        self, connection: sa.Connection, spans: tables.SpanTable, wanted: SpanFilter, heads: dict[int, Row]
    ) -> None:
        self.heads = heads
        self._connection, self._spans, self._wanted = connection, spans, wanted
        self._requirements = wanted.node_selector.requirements if wanted.node_selector else ()
        self._matches_few_rows = wanted.node_uids is not None or wanted.node_name is not None or wanted.open_only
        is_by_sets = all(uses_label_sets(spans.table, each) for each in self._requirements)
        self._label_sets = [LabelSets(connection, each) for each in self._requirements] if is_by_sets else []
        table = spans.table
        plain = replace(wanted, since=None, until=None, node_selector=None)
        self._conditions = list(span_conditions(connection, table, plain, self.heads.values()))
        self._bounds = list(overlapping(table, wanted.since, wanted.until))
        if wanted.clusters is None and scope_filter_of(connection) is None:
            # Unlisted clusters count here: an import may be staging its first rows.
            staging = connection.execute(_STAGING)
            self._conditions.append(published(table, staging))
        else:
            self._conditions.append(published(table, self.heads.values()))
            self._bounds.append(table.c.cluster_id.in_(self.heads))

    @property
    def _ordering(self) -> Ordering:
        c = self._spans.table.c
        return Ordering(self._spans.table.name, (c.start_at, c.cluster_id, c.id), descending=True)

    def count(self) -> int:
        return self._count(self._node_conditions())

    def page(self, first: int, after: str | None, total: Callable[[], int]) -> Page[Row]:
        ordering = self._ordering
        if not self._requirements or self._matches_few_rows:
            return ordering.page_of(self._rows(ordering, first + 1, after), first, after, total)
        if self._label_sets:
            return ordering.page_of(self._rows_by_sets(ordering, first + 1, after), first, after, total)
        return self._page_by_label_spans(ordering, first, after)

    def page_from_totals(self, first: int, after: str | None) -> Page[Row]:
        """Read a page that `totals.can_count`. It counts first, which spares the search for rows that do not exist."""
        wanted, ordering = self._wanted, self._ordering
        # Unlike the index by key, the one by pool has both.
        index = tables.taint_spans_by_pool if wanted.pool and len(self.heads) > 1 else self._best_index()
        count = totals.count(self._connection, wanted, self.heads, index)
        found = self._rows(ordering, min(first + 1, count), after) if count else ordering.none(first + 1, after)
        return ordering.page_of(found, first, after, count)

    def _rows_by_sets(self, ordering: Ordering, most: int, after: str | None) -> list[Row]:
        """Try the last day, which usually fills a page. Otherwise the labels are rare or old, so sort all matches."""
        node_conditions = self._node_conditions()
        newest = max((head.as_of or 0 for head in self.heads.values()), default=0)
        begun_by = min(newest, self._wanted.until or newest, newest if after is None else ordering.values_in(after)[0])
        recent = self._query([*node_conditions, self._spans.table.c.start_at >= max(begun_by, 0) - DAY])
        if len(found := ordering.rows(self._connection, recent, most, after)) == most:
            return found
        selection = self._selection(node_conditions)
        assert selection is not None
        return selection.rows_by_sorting(self._connection, ordering, most, after)

    def _page_by_label_spans(self, ordering: Ordering, first: int, after: str | None) -> Page[Row]:
        conditions, unselected = [*self._conditions, *self._bounds], self._count([])
        labelled = LabelledSpans(self._connection, self._spans, list(self.heads), conditions, unselected, self._count)
        count = labelled.count(self._requirements)
        if not count:
            found = ordering.none(first + 1, after)
        elif count * _SPARSE < unselected and (query := labelled.from_labels(self._requirements)) is not None:
            keys = query.with_only_columns(*ordering.columns)
            found = newest_of(self._connection, self._spans.table, keys, ordering, first + 1, after)
        else:
            found = self._rows(ordering, first + 1, after)
        return ordering.page_of(found, first, after, count)

    def _rows(self, ordering: Ordering, most: int, after: str | None) -> list[Row]:
        node_conditions = self._node_conditions()
        if selection := self._selection(node_conditions):
            return selection.rows(self._connection, ordering, self._query(node_conditions), most, after)
        return ordering.rows(self._connection, self._query(node_conditions), most, after)

    def _count(self, node_conditions: Sequence[Condition]) -> int:
        if selection := self._selection(node_conditions):
            return selection.count(self._connection)
        return count_of(self._connection, self._query(node_conditions))

    def _node_conditions(self) -> list[Condition]:
        if self._label_sets:
            return [sets.hold(self._spans.table) for sets in self._label_sets]
        return [node_meets(self._connection, self._spans.table, each) for each in self._requirements]

    def _selection(self, node_conditions: Sequence[Condition]) -> WindowRows | None:
        wanted = self._wanted
        if self._spans is not tables.taint_spans or self._matches_few_rows:
            return None
        label_sets = self._label_sets if node_conditions else []

        def traits(tally: sa.Table) -> list[Condition]:
            return [*trait_conditions(wanted, tally), *(sets.hold(tally) for sets in label_sets)]

        is_tallied = len(node_conditions) == len(label_sets) and not wanted.may_test_a_stamp
        return WindowRows(
            tallies.LABELLED_TAINTS if label_sets else tallies.TAINTS,
            {each: head for each, head in self.heads.items() if all(sets.may_be_in(each) for sets in label_sets)},
            wanted.since,
            wanted.until,
            wanted.least_duration,
            [*self._conditions, *node_conditions],
            traits if is_tallied else None,
            repr((replace(wanted, since=None, until=None), bool(node_conditions))),
        )

    def _query(self, node_conditions: Sequence[Condition]) -> Query:
        query = sa.select(self._spans.table).where(*self._conditions, *self._bounds, *node_conditions)
        return using(self._best_index(), query)

    def _best_index(self) -> sa.Index:
        spans, wanted = self._spans, self._wanted
        of_taints = spans is tables.taint_spans
        narrowest_first = (
            (wanted.node_uids, spans.by_node_uid),
            (wanted.node_name is not None, spans.by_node_name),
            (spans is tables.label_spans and wanted.changed_only and len(self.heads) == 1, tables.label_spans_changed),
            # This reads one cluster's open spans, where the key would lead through the whole fleet's history.
            (wanted.open_only and len(self.heads) == 1, spans.by_end),
            (wanted.key is not None, spans.by_key),
            (of_taints and wanted.manager is not None, tables.taint_spans_by_manager),
            (of_taints and wanted.pool, tables.taint_spans_by_pool),
            # With one cluster, SQLite would read and sort all the rows of those keys.
            (wanted.among is not None and len(self.heads) != 1, spans.by_key),
            (wanted.clusters or (self.heads and scope_filter_of(self._connection)), spans.by_cluster),
            (wanted.open_only, spans.open),
        )
        return next((index for applies, index in narrowest_first if applies), spans.by_start)


def removed_labels(connection: sa.Connection, head: Row, key: str, until: Millis | None) -> list[LabelSpan]:
    return _ended(
        connection, head, tables.label_spans, tables.label_spans_changed, key, tables.label_was_taken_off, until
    )


def removed_nodes(connection: sa.Connection, head: Row, until: Millis | None) -> list[LabelSpan]:
    was_deleted = tables.node_spans.table.c.end_reason == EndReason.NODE_DELETED.value
    return _ended(
        connection, head, tables.node_spans, tables.node_spans.by_end, NodeState.PRESENT.value, was_deleted, until
    )


def _ended(
    connection: sa.Connection,
    head: Row,
    spans: tables.SpanTable,
    index: sa.Index,
    key: str,
    how: Condition,
    until: Millis | None,
) -> list[LabelSpan]:
    c = spans.table.c
    query = sa.select(spans.table).where(
        c.key == key, c.cluster_id == head.id, c.end_at <= (head.as_of if until is None else until), how
    )
    rows = connection.execute(using(index, query).order_by(c.end_at.desc(), c.id.desc()).limit(MOST_ENDED)).all()
    actors = Actors(connection, spans, rows, {head.id: head})
    return [to_label_span(row, head, actors) for row in rows]


def open_taint_spans(
    connection: sa.Connection,
    head: Row,
    taint: Taint,
    at: Millis | None,
    changed_only: bool,
    since: Millis | None = None,
) -> list[TaintSpan]:
    """The spans of a taint that were open at a moment or, with `since`, at any time from then up to that moment."""
    table = tables.taint_spans.table
    c = table.c
    is_that_taint = sa.and_(c.key == taint.key, c.value == taint.value, c.effect == taint.effect)
    if changed_only:
        is_that_taint &= c.last_seen_absent_at.is_not(None)
    index, own = tables.taint_spans_by_moment, (c.cluster_id == head.id, is_that_taint, published(table, [head]))
    rows = list(connection.execute(holding(index, at, *own)))
    if since is not None:
        ended = c.duration_class.in_(CLOSED_CLASSES), c.end_at > since, c.end_at <= at
        rows += connection.execute(using(index, sa.select(table)).where(*own, *ended))
    rows.sort(key=lambda row: (row.start_at, row.id), reverse=True)
    actors = Actors(connection, tables.taint_spans, rows, {head.id: head})
    return [to_taint_span(row, head, actors) for row in rows]


def span_page(
    database: Database,
    spans: tables.SpanTable,
    build: Callable[[Row, Row, Actors], S],
    wanted: SpanFilter,
    first: int,
    after: str | None,
) -> Page[S]:
    def count(connection: sa.Connection) -> int:
        return SpanSearch(connection, spans, wanted, read_heads(connection, wanted.clusters)).count()

    with database.read() as connection:
        heads = read_heads(connection, wanted.clusters)

        def from_totals() -> Page[Row]:
            return SpanSearch(connection, spans, wanted, heads).page_from_totals(first, after)

        if spans is not tables.taint_spans or not totals.can_count(wanted, heads):
            page = SpanSearch(connection, spans, wanted, heads).page(first, after, database.later(count))
        elif wanted.until is None and after is None and len(question := repr(wanted)) <= _LONGEST_KEPT_FILTER:
            # These are the pages that a portal asks for again and again.
            page = kept_page((database.identity, question, first), heads, from_totals)
        else:
            page = from_totals()
        actors = Actors(connection, spans, page.items, heads)
    return page.with_items([build(row, heads[row.cluster_id], actors) for row in page.items])


def to_taint_span(row: Row, head: Row, actors: Actors) -> TaintSpan:
    return TaintSpan(taint=Taint(key=row.key, value=row.value, effect=row.effect), **_span_fields(row, head, actors))


def to_device_taint_span(row: Row, head: Row, actors: Actors) -> TaintSpan:
    return TaintSpan(
        taint=DeviceTaint(key=row.key, value=row.value, effect=row.effect),
        device=DeviceId(row.driver, row.device_pool, row.device),
        rule_name=row.rule or None,
        **_span_fields(row, head, actors),
    )


def to_label_span(row: Row, head: Row, actors: Actors) -> LabelSpan:
    return LabelSpan(key=row.key, value=row.value, **_span_fields(row, head, actors))


def _span_fields(row: Row, head: Row, actors: Actors) -> dict[str, Any]:
    is_open = row.end_at is None
    return {
        "id": f"{row.cluster_id}-{row.id}",
        "cluster": head.name,
        "node_name": row.node_name,
        "node_uid": row.node_uid,
        "pool": row.pool,
        "last_seen_absent_at": row.last_seen_absent_at,
        "first_seen_at": row.start_at,
        "last_seen_at": max(row.start_at, head.nodes_seen_at) if is_open else row.last_seen_at,
        "ended_at": row.end_at,
        "end_reason": None if is_open else EndReason(row.end_reason),
        "added_by_manager": row.added_by_manager,
        "added_by": actors.who_began(row),
        "removed_by": actors.who_ended(row),
    }
