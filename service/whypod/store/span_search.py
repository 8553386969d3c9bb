"""The cheapest way to a page of spans, and to their number."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.store import tables, tallies
from whypod.store.clusters import published, read_heads
from whypod.store.counts import Selection, newest_of
from whypod.store.database import Condition, Query, Row, confines_of, using
from whypod.store.intervals import overlapping
from whypod.store.node_labels import LabelledSpans, is_about_shared_label, label_set_meets, node_meets
from whypod.store.paging import Ordering, Page, count_of
from whypod.store.span_filters import SpanFilter, span_conditions, trait_conditions

_DAY = 86_400_000
_FEW_NODES = 20_000
"""Where fewer have had a label, it is sooner to sort all their spans than to pass those of the others."""


class SpanSearch:
    """Within one transaction."""

    def __init__(self, connection: sa.Connection, spans: tables.SpanTable, wanted: SpanFilter) -> None:
        self.heads = read_heads(connection, wanted.clusters)
        self._connection, self._spans, self._wanted = connection, spans, wanted
        self._requirements = wanted.node_selector.requirements if wanted.node_selector else ()
        self._is_of_few = wanted.node_uids is not None or wanted.node_name is not None or wanted.open_only
        is_by_sets = spans is tables.taint_spans and all(map(is_about_shared_label, self._requirements))
        self._label_sets = [label_set_meets(connection, each) for each in self._requirements] if is_by_sets else []
        table = spans.table
        plain = replace(wanted, since=None, until=None, node_selector=None)
        self._conditions = list(span_conditions(connection, table, plain, self.heads.values()))
        self._bounds = list(overlapping(table, wanted.since, wanted.until))
        if wanted.clusters is None and confines_of(connection) is None:
            # Unlisted clusters count here: an import may be staging its first rows.
            staging = connection.execute(sa.select(tables.clusters).where(tables.clusters.c.staging))
            self._conditions.append(published(table, staging))
        else:
            self._conditions.append(published(table, self.heads.values()))
            self._bounds.append(table.c.cluster_id.in_(self.heads))

    def count(self) -> int:
        return self._count(self._probes())

    def page(self, first: int, after: str | None, total: Callable[[], int]) -> Page[Row]:
        c = self._spans.table.c
        ordering = Ordering(self._spans.table.name, (c.start_at, c.cluster_id, c.id), descending=True)
        if not self._requirements or self._is_of_few:
            return ordering.page_of(self._rows(ordering, first + 1, after), first, after, total)
        conditions = [*self._conditions, *self._bounds]
        labelled = LabelledSpans(self._connection, self._spans, list(self.heads), conditions, self._count)
        count = self.count() if self._label_sets else labelled.count(self._requirements, self._count([]))
        # Mostly the last day fills a page. If not, the labels may be rare, or of nodes that are long gone.
        is_recent = c.start_at >= self._newest_moment() - _DAY if count else sa.false()
        found = ordering.rows(self._connection, self._query([*self._probes(), is_recent]), first + 1, after)
        if len(found) < min(first + 1, count):
            if (query := labelled.from_labels(self._requirements, _FEW_NODES)) is None:
                found = self._rows(ordering, first + 1, after)
            else:
                keys = query.with_only_columns(*ordering.columns)
                found = newest_of(self._connection, self._spans.table, keys, ordering, first + 1, after)
        return ordering.page_of(found, first, after, count)

    def _newest_moment(self) -> Millis:
        newest: Millis = max(head.as_of or 0 for head in self.heads.values())
        return newest if self._wanted.until is None else min(newest, self._wanted.until)

    def _rows(self, ordering: Ordering, most: int, after: str | None) -> list[Row]:
        probes = self._probes()
        if selection := self._selection(probes):
            return selection.rows(self._connection, ordering, self._query(probes), most, after)
        return ordering.rows(self._connection, self._query(probes), most, after)

    def _count(self, probes: Sequence[Condition]) -> int:
        if selection := self._selection(probes):
            return selection.count(self._connection)
        return count_of(self._connection, self._query(probes))

    def _probes(self) -> list[Condition]:
        if self._label_sets:
            return [meets(self._spans.table) for meets in self._label_sets]
        return [node_meets(self._connection, self._spans.table, each) for each in self._requirements]

    def _selection(self, probes: Sequence[Condition]) -> Selection | None:
        wanted = self._wanted
        if self._spans is not tables.taint_spans or self._is_of_few:
            return None
        label_sets = self._label_sets if probes else []

        def traits(tally: sa.Table) -> list[Condition]:
            return [*trait_conditions(wanted, tally), *(meets(tally) for meets in label_sets)]

        is_tallied = len(probes) == len(label_sets) and not wanted.may_test_a_stamp
        return Selection(
            tallies.LABELLED_TAINTS if label_sets else tallies.TAINTS,
            self.heads,
            wanted.since,
            wanted.until,
            wanted.least_duration,
            [*self._conditions, *probes],
            traits if is_tallied else None,
        )

    def _query(self, probes: Sequence[Condition]) -> Query:
        query = sa.select(self._spans.table).where(*self._conditions, *self._bounds, *probes)
        return using(self._best_index(), query)

    def _best_index(self) -> sa.Index:
        spans, wanted = self._spans, self._wanted
        of_taints = spans is tables.taint_spans
        narrowest_first = (
            (wanted.node_uids, spans.by_node_uid),
            (wanted.node_name is not None, spans.by_node_name),
            (spans is tables.label_spans and wanted.changed_only and len(self.heads) == 1, tables.label_spans_changed),
            # It reads what stands in that cluster, where the key would lead through the whole fleet's history.
            (wanted.open_only and len(self.heads) == 1, spans.by_end),
            (wanted.key is not None, spans.by_key),
            (of_taints and wanted.manager is not None, tables.taint_spans_by_manager),
            (of_taints and wanted.pool is not None, tables.taint_spans_by_pool),
            # With one cluster, SQLite would read and sort all the rows of those keys.
            (wanted.among is not None and len(self.heads) != 1, spans.by_key),
            (wanted.clusters or (self.heads and confines_of(self._connection)), spans.by_cluster),
            (wanted.open_only, spans.open),
        )
        return next((index for applies, index in narrowest_first if applies), spans.by_start)
