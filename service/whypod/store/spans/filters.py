"""Turns a `SpanFilter` into SQL conditions.

A node selector is about the labels that the node had when the span began. A taint span refers to that label set. For
the hostname, and for other spans, the label spans are searched.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec.structs import replace

from whypod.history.spans import SpanFilter, TaintSet
from whypod.kube.base import Labels
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.selectors import Operator, Requirement
from whypod.store.db import tables
from whypod.store.db.database import Condition, Query, Row, using
from whypod.store.db.id_lists import fleet_key, one_of
from whypod.store.db.intervals import lasting, overlapping
from whypod.store.db.pages import count_of
from whypod.store.db.tables import SpanTable, label_spans, label_spans_by_value, node_labels


def taint_table(wanted: SpanFilter) -> SpanTable:
    return tables.device_taint_spans if wanted.devices else tables.taint_spans


def span_conditions(
    connection: sa.Connection, table: sa.Table, wanted: SpanFilter, heads: Iterable[Row]
) -> Iterator[Condition]:
    """The conditions for everything in the filter except its clusters."""
    c = table.c
    yield from trait_conditions(wanted, table)
    if wanted.node_name is not None:
        yield c.node_name == wanted.node_name
    if wanted.driver is not None:
        yield c.driver == wanted.driver
    if wanted.device_name is not None:
        yield c.device == wanted.device_name
    if wanted.node_uids is not None:
        yield c.node_uid.in_(wanted.node_uids)
    yield from overlapping(table, wanted.since, wanted.until)
    if wanted.open_only:
        yield c.end_at.is_(None)
    if wanted.least_duration:
        yield from lasting(table, wanted.least_duration, tables.clusters.c.nodes_seen_at, heads)
    for requirement in wanted.node_selector.requirements if wanted.node_selector else ():
        yield node_meets(connection, table, requirement)


def trait_conditions(wanted: SpanFilter, table: sa.Table) -> Iterator[Condition]:
    """The conditions of the filter that also apply to a tally."""
    c = table.c
    equal = {
        "key": wanted.key,
        "value": wanted.value,
        "effect": wanted.effect,
        "added_by_manager": wanted.manager,
    }
    yield from (c[name] == value for name, value in equal.items() if value is not None)
    if wanted.pool is not None:
        yield in_pool(c.pool, wanted.pool)
    if wanted.label_in is not None:
        yield (c.key == wanted.label_in.key) & c.value.in_(wanted.label_in.values)
    if wanted.changed_only:
        yield c.last_seen_absent_at.is_not(None)
    if wanted.among is not None:
        yield _is_among(table, wanted.among)


def in_pool(column: sa.ColumnElement[str], pool: str) -> Condition:
    """The condition that a column names a pool. The empty name stands for no pool, which spans store as NULL."""
    return column == pool if pool else sa.func.coalesce(column, "") == ""


def _is_among(table: sa.Table, taints: TaintSet) -> Condition:
    c = table.c
    return sa.and_(
        c.key.in_([*taints.keys, *taints.only]),
        *((c.key != key) | c.value.in_(values) for key, values in taints.only.items()),
        *((c.key != key) | c.value.not_in(values) for key, values in taints.without.items()),
    )


_OPPOSITES: dict[Operator, Operator] = {"NotIn": "In", "DoesNotExist": "Exists"}


def shared_labels(labels: Labels) -> Labels:
    """The labels that go into a label set: all but the hostname."""
    return {key: value for key, value in labels.items() if key != HOSTNAME_LABEL}


def uses_label_sets(table: sa.Table, requirement: Requirement) -> bool:
    """Whether a requirement must be tested on label sets. Label spans may be pruned before a taint span is."""
    return "node_labels_id" in table.c and requirement.key != HOSTNAME_LABEL


class LabelSets:
    """The stored label sets that meet a requirement."""

    def __init__(self, connection: sa.Connection, requirement: Requirement) -> None:
        c = node_labels.c
        query = using(tables.node_labels_by_value, sa.select(c.value, c.cluster_id, c.id)).where(
            c.key == requirement.key
        )
        if requirement.operator in ("In", "NotIn"):
            query = query.where(c.value.in_(requirement.values))
        self._accepts_none = requirement.accepts(None)
        rows = connection.execute(query).all()
        # The sets that fare otherwise than one without the label.
        others = [(cluster, each) for value, cluster, each in rows if requirement.accepts(value) != self._accepts_none]
        self._keys = [fleet_key(*each) for each in others]
        self._clusters = {cluster for cluster, _ in others}

    def may_be_in(self, cluster_id: int) -> bool:
        return self._accepts_none or cluster_id in self._clusters

    def hold(self, table: sa.Table) -> Condition:
        """The condition that a row's label set is among these. It is very cheap."""
        is_listed = one_of(fleet_key(table.c.cluster_id, table.c.node_labels_id), self._keys)
        return ~is_listed if self._accepts_none else is_listed


def node_meets(connection: sa.Connection, table: sa.Table, requirement: Requirement) -> Condition:
    """The condition that a span's node met the requirement. Without label sets, it costs a lookup for each row."""
    if uses_label_sets(table, requirement):
        return LabelSets(connection, requirement).hold(table)
    labels = label_spans.table.alias()
    found = _having(connection, labels, label_spans.by_node_uid, requirement).where(_held_then(labels, table))
    return ~found.exists() if requirement.accepts(None) else found.exists()


@dataclass(frozen=True)
class LabelledSpans:
    """Counts and finds spans by a node selector, starting from the spans or the labels, whichever are fewer."""

    connection: sa.Connection
    spans: SpanTable
    cluster_ids: Sequence[int]
    conditions: Sequence[Condition]
    unselected: int
    """How many there are without the selector."""
    count_with: Callable[[Sequence[Condition]], int]

    def count(self, requirements: Sequence[Requirement]) -> int:
        if not requirements or not self.unselected:
            return self.unselected
        if (query := self.from_labels(requirements)) is not None:
            return count_of(self.connection, query)
        if all(each.accepts(None) for each in requirements):
            first, *rest = requirements
            return self.count(rest) - self.count([replace(first, operator=_OPPOSITES[first.operator]), *rest])
        return self.count_with([node_meets(self.connection, self.spans.table, each) for each in requirements])

    def from_labels(self, requirements: Sequence[Requirement]) -> Query | None:
        """A query that starts from the rarest required label, or None if none is rarer than the spans."""
        labels, table = label_spans.table.alias(), self.spans.table
        fewest, chosen = self.unselected, None
        for requirement in (each for each in requirements if not (each.accepts(None) or uses_label_sets(table, each))):
            having = _having(self.connection, labels, label_spans_by_value, requirement)
            having = having.where(labels.c.cluster_id.in_(self.cluster_ids))
            counting = sa.select(sa.func.count()).select_from(having.limit(fewest).subquery())
            if (size := self.connection.execute(counting).scalar_one()) < fewest:
                fewest, chosen = size, (requirement, having)
        if chosen is None:
            return None
        others = (node_meets(self.connection, table, each) for each in requirements if each is not chosen[0])
        query = chosen[1].with_only_columns(table).join_from(labels, table, _held_then(labels, table))
        return using(self.spans.by_node_uid, query.where(*self.conditions, *others))


def _held_then(labels: sa.FromClause, table: sa.Table) -> Condition:
    label, span = labels.c, table.c
    return sa.and_(
        label.node_uid == span.node_uid,
        label.cluster_id == span.cluster_id,
        label.start_at <= span.start_at,
        label.end_at.is_(None) | (label.end_at > span.start_at),
    )


def _having(connection: sa.Connection, labels: sa.FromClause, index: sa.Index, requirement: Requirement) -> Query:
    """Select the label spans with the requirement's key and, where it has any, with its values."""
    label = labels.c
    found = sa.select(label.cluster_id).with_hint(labels, f"INDEXED BY {index.name}", "sqlite")
    found = found.where(label.key == requirement.key)
    if requirement.operator in ("In", "NotIn"):
        return found.where(label.value.in_(requirement.values))
    if requirement.operator in ("Gt", "Lt"):
        # The databases disagree with Kubernetes, and with each other, on which text is a number.
        c = label_spans.table.c
        values = using(label_spans_by_value, sa.select(c.value).where(c.key == requirement.key).distinct())
        return found.where(label.value.in_(list(filter(requirement.accepts, connection.scalars(values)))))
    return found
