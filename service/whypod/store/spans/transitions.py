"""Reads the transitions of nodes: the starts and ends of taint, label and state spans that were real changes."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import sqlalchemy as sa

from whypod.core.time import MINUTE
from whypod.history.spans import EndReason, NodeState, SpanFilter
from whypod.kube.devices import DeviceId
from whypod.kube.transitions import MIRROR_TAINTS, AttributeChange, NodeAttribute, Subject, Transition
from whypod.store.db.database import Condition, Query, Row, using
from whypod.store.db.tables import SpanTable, device_taint_spans, label_spans, node_spans, taint_spans
from whypod.store.snapshots.clusters import published
from whypod.store.spans.actors import Actors
from whypod.store.spans.filters import in_pool, span_conditions

_STATES = {
    Subject.NODE: NodeState.PRESENT.value,
    Subject.CORDON: NodeState.CORDONED.value,
    Subject.READINESS: NodeState.NOT_READY.value,
}
_SUBJECTS = {state: subject for subject, state in _STATES.items()}
_OF_TAINTS = {taint_spans: Subject.TAINT, device_taint_spans: Subject.DEVICE_TAINT}
# The controller may write the taint only after a brief state has ended.
_MIRROR_DELAY = MINUTE


def read_transitions(
    connection: sa.Connection, head: Row, wanted: SpanFilter, subjects: Collection[Subject], with_startup: bool
) -> list[Transition]:
    """The transitions from `since` to `until`, which must be set, oldest first. `among` narrows only the taints."""
    found: list[Transition] = []
    for spans, conditions in _sources(subjects):
        narrowed = replace(
            wanted, since=None, until=None, pool=None, among=wanted.among if spans in _OF_TAINTS else None
        )
        conditions += [spans.table.c.cluster_id == head.id, published(spans.table, [head])]
        conditions += span_conditions(connection, spans.table, narrowed, [head])
        if spans is node_spans and not with_startup:
            conditions.append(~_is_starting_up(head))
        begun = connection.execute(_beginnings(spans, wanted).where(*conditions)).all()
        # No field manager is recorded for a removal.
        ended = connection.execute(_ends(spans, wanted).where(*conditions)).all() if wanted.manager is None else ()
        actors = Actors(connection, spans, [*begun, *ended], {head.id: head})
        found += (_transition(spans, row, actors, began=True) for row in begun)
        found += (_transition(spans, row, actors, began=False) for row in ended)
    return sorted(found, key=lambda each: (each.at, each.serial))


def _sources(subjects: Collection[Subject]) -> Iterator[tuple[SpanTable, list[Condition]]]:
    if Subject.TAINT in subjects:
        yield taint_spans, [~_mirrors(key, subject) for key, subject in MIRROR_TAINTS.items() if subject in subjects]
    if Subject.DEVICE_TAINT in subjects:
        yield device_taint_spans, []
    if Subject.LABEL in subjects:
        yield label_spans, []
    if states := [state for subject, state in _STATES.items() if subject in subjects]:
        yield node_spans, [node_spans.table.c.key.in_(states)]


@cache
def _columns(spans: SpanTable, *, began: bool) -> list[Any]:
    """What `_transition` unpacks, in its order, and then the columns that are read by name."""
    c = spans.table.c
    change: list[Any]
    if began:
        change = [c.pool, _previous_value(spans).label("previous"), c.last_seen_absent_at, c.added_by_manager]
    else:
        change = [_last_pool(spans).label("last_pool"), sa.null().label("previous"), c.last_seen_at, sa.null()]
    unpacked = [*c["id", "node_name", "node_uid", "key", "effect", "value", "start_at", "end_at"], *change]
    named = ("cluster_id", "start_version", "end_version", "driver", "device_pool", "device", "rule")
    return [*unpacked, *(c[name] for name in named if name in c)]


def _beginnings(spans: SpanTable, wanted: SpanFilter) -> Query:
    c, previous = spans.table.c, _previous_value(spans)
    query = sa.select(*_columns(spans, began=True)).where(
        c.start_at.between(wanted.since, wanted.until), c.last_seen_absent_at.is_not(None)
    )
    if wanted.pool is not None:
        moved_out = (c.key == NodeState.PRESENT.value) & (previous == wanted.pool)
        query = query.where(in_pool(c.pool, wanted.pool) | (moved_out if spans is node_spans else sa.false()))
    return using(_node_index(spans, wanted) or spans.by_cluster, query)


@cache
def _previous_value(spans: SpanTable) -> sa.ColumnElement[str]:
    c = spans.table.c
    old, of_node = _of_same_node(spans, spans)
    replaced = of_node.where(
        old.end_at == c.start_at,
        old.key == c.key,
        old.effect == c.effect,
        old.end_reason == EndReason.REPLACED.value,
        old.id < c.id,
    )
    if spans is device_taint_spans:
        replaced = replaced.where(*(old[name] == c[name] for name in ("driver", "device_pool", "device", "rule")))
    return replaced.order_by(old.id.desc()).limit(1).scalar_subquery()


def _ends(spans: SpanTable, wanted: SpanFilter) -> Query:
    """Select the ends that are transitions. A replacement counts as a start, and a deletion once for its node."""
    c = spans.table.c
    is_transition = c.end_reason == EndReason.REMOVED.value
    if spans is node_spans:
        is_transition |= (c.key == NodeState.PRESENT.value) & (c.end_reason == EndReason.NODE_DELETED.value)
    pool = _last_pool(spans)
    query = sa.select(*_columns(spans, began=False)).where(c.end_at.between(wanted.since, wanted.until), is_transition)
    if wanted.pool is not None:
        query = query.where(in_pool(pool, wanted.pool))
    return using(_node_index(spans, wanted) or spans.by_end, query)


@cache
def _last_pool(spans: SpanTable) -> sa.ColumnElement[str]:
    """The node's pool when the span ended. It may have moved since the span began."""
    c = spans.table.c
    presence, of_node = _of_same_node(spans, node_spans)
    presences = of_node.where(
        presence.key == NodeState.PRESENT.value, presence.start_at < c.end_at, presence.start_at >= c.start_at
    )
    return sa.func.coalesce(presences.order_by(presence.id.desc()).limit(1).scalar_subquery(), c.pool)


def _node_index(spans: SpanTable, wanted: SpanFilter) -> sa.Index | None:
    if wanted.node_uids:
        return spans.by_node_uid
    return None if wanted.node_name is None else spans.by_node_name


def _is_starting_up(head: Row) -> Condition:
    c = node_spans.table.c
    return sa.and_(c.key == NodeState.NOT_READY.value, c.last_seen_absent_at.is_(None), c.start_at > head.first_at)


@cache
def _mirrors(key: str, subject: Subject) -> Condition:
    taint = taint_spans.table.c
    state, of_node = _of_same_node(taint_spans, node_spans)
    overlapping = of_node.where(
        state.key == _STATES[subject],
        taint.end_at.is_(None) | (state.start_at <= taint.end_at),
        state.end_at.is_(None) | (state.end_at >= taint.start_at - _MIRROR_DELAY),
    )
    return (taint.key == key) & overlapping.exists()


@cache
def _of_same_node(outer: SpanTable, inner: SpanTable) -> tuple[Any, Query]:
    """The columns of the inner table, and a subquery for its values on the outer row's node."""
    alias, c = inner.table.alias(), outer.table.c
    query = sa.select(alias.c.value).where(alias.c.node_uid == c.node_uid, alias.c.cluster_id == c.cluster_id)
    return alias.c, query.with_hint(alias, f"INDEXED BY {inner.by_node_uid.name}", "sqlite")


def _transition(spans: SpanTable, row: Row, actors: Actors, *, began: bool) -> Transition:
    # A page of the fleet's timeline reads some 15,000 rows, and unpacking is much quicker than a row's attributes.
    span_id, node_name, node_uid, key, effect, value, start, end, pool, previous, not_before, manager, *_ = row
    if spans is node_spans:
        attribute = NodeAttribute(_SUBJECTS[key])
    else:
        attribute = NodeAttribute(_OF_TAINTS.get(spans, Subject.LABEL), key, effect)
    return Transition(
        node_name=node_name,
        node_uid=node_uid,
        pool=pool or None,
        change=AttributeChange(attribute, previous, value) if began else AttributeChange(attribute, value, None),
        not_before=not_before,
        at=start if began else end,
        span_start=start,
        span_end=end,
        serial=2 * span_id + (not began),
        manager=manager,
        actor=actors.who_began(row) if began else actors.who_ended(row),
        device=DeviceId(row.driver, row.device_pool, row.device) if spans is device_taint_spans else None,
        rule_name=row.rule or None if spans is device_taint_spans else None,
    )
