"""Which spans a question is about, as SQL conditions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.store.database import Condition, Row, using
from whypod.store.gaps import Window
from whypod.store.tables import SpanTable, label_spans


@dataclass(frozen=True, slots=True)
class TaintSet:
    """All the taints with these keys, but for some values."""

    keys: Sequence[str]
    without: Mapping[str, Sequence[str]]
    only: Mapping[str, Sequence[str]]
    """Further keys, of which only these values count."""


@dataclass(frozen=True, slots=True)
class SpanFilter:
    """None is no restriction, and an empty list matches nothing."""

    clusters: Sequence[str] | None = None
    node_name: str | None = None
    node_uids: Sequence[str] | None = None
    key: str | None = None
    value: str | None = None
    effect: str | None = None
    since: Millis | None = None
    until: Millis | None = None
    """With `since`, a window that the span must overlap or touch."""
    open_only: bool | None = False
    changed_only: bool = False
    """Leave out those that were there at the first sight of their node."""
    pool: str | None = None
    node_selector: LabelSelector | None = None
    """Like `pool`, it is about the node as it was when the span began."""
    manager: str | None = None
    least_duration: Millis | None = None
    among: TaintSet | None = None

    @property
    def window(self) -> Window:
        return Window(self.clusters, self.since, self.until)


def span_conditions(
    connection: sa.Connection, table: sa.Table, wanted: SpanFilter, heads: Iterable[Row]
) -> Iterator[Condition]:
    """For all of the filter but its clusters."""
    c = table.c
    equal = {
        c.node_name: wanted.node_name,
        c.key: wanted.key,
        c.value: wanted.value,
        c.effect: wanted.effect,
        c.pool: wanted.pool,
        c.added_by_manager: wanted.manager,
    }
    yield from (column == value for column, value in equal.items() if value is not None)
    if wanted.node_uids is not None:
        yield c.node_uid.in_(wanted.node_uids)
    if wanted.since is not None:
        yield c.end_at.is_(None) | (c.end_at >= wanted.since)
    if wanted.until is not None:
        yield c.start_at <= wanted.until
    if wanted.changed_only:
        yield c.last_seen_absent_at.is_not(None)
    if wanted.open_only:
        yield c.end_at.is_(None)
    if wanted.least_duration:
        yield sa.func.coalesce(c.end_at, _last_seen(table, heads)) - c.start_at >= _big(wanted.least_duration)
    if wanted.among is not None:
        yield _is_among(table, wanted.among)
    for requirement in wanted.node_selector.requirements if wanted.node_selector else ():
        yield _node_meets(connection, table, requirement)


def distinct_keys(connection: sa.Connection, spans: SpanTable) -> list[str]:
    """One index lookup for each key. DISTINCT would read every span."""
    key = spans.table.c.key
    least = using(spans.by_key, sa.select(sa.func.min(key).label("key")))
    found = least.cte(recursive=True)
    following = least.where(key > found.c.key).scalar_subquery()
    found = found.union_all(sa.select(following).where(found.c.key.is_not(None)))
    return list(connection.scalars(sa.select(found.c.key).where(found.c.key.is_not(None))))


def _big(number: int) -> sa.ColumnElement[int]:
    return sa.literal(number, sa.BigInteger)


def _last_seen(table: sa.Table, heads: Iterable[Row]) -> sa.ColumnElement[int]:
    seen = {head.id: _big(head.nodes_seen_at) for head in heads if head.nodes_seen_at is not None}
    return sa.case(seen, value=table.c.cluster_id) if seen else table.c.start_at


def _is_among(table: sa.Table, taints: TaintSet) -> Condition:
    c = table.c
    return sa.and_(
        c.key.in_([*taints.keys, *taints.only]),
        *((c.key != key) | c.value.in_(values) for key, values in taints.only.items()),
        *((c.key != key) | c.value.not_in(values) for key, values in taints.without.items()),
    )


def _node_meets(connection: sa.Connection, table: sa.Table, requirement: Requirement) -> Condition:
    labels, span = label_spans.table.alias(), table.c
    label = labels.c
    found = sa.select(label.id).with_hint(labels, f"INDEXED BY {label_spans.by_node_uid.name}", "sqlite")
    found = found.where(
        label.node_uid == span.node_uid,
        label.cluster_id == span.cluster_id,
        label.key == requirement.key,
        label.start_at <= span.start_at,
        label.end_at.is_(None) | (label.end_at > span.start_at),
    )
    if requirement.operator in ("In", "NotIn"):
        found = found.where(label.value.in_(requirement.values))
    elif requirement.operator in ("Gt", "Lt"):
        # The databases disagree with Kubernetes, and with each other, on which text is a number.
        c = label_spans.table.c
        values = using(label_spans.by_key, sa.select(c.value).where(c.key == requirement.key).distinct())
        found = found.where(label.value.in_(list(filter(requirement.accepts, connection.scalars(values)))))
    return ~found.exists() if requirement.accepts(None) else found.exists()
