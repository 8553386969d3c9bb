"""Writes the history of nodes: their versions, and a span for each taint, label and state."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.spans import EndReason, NodeState
from whypod.kube.audit import DELETED
from whypod.kube.nodes import Node
from whypod.kube.snapshot import FieldManagers
from whypod.kube.taints import CORDON
from whypod.store.db.database import using
from whypod.store.db.tables import NODE_SPAN_TABLES, SpanTable, label_spans, node_labels, node_spans, taint_spans
from whypod.store.spans.filters import shared_labels
from whypod.store.writing.batch import Batch, Values
from whypod.store.writing.facts import FactWriter
from whypod.store.writing.observations import ObjectObservation


class _Attribute(NamedTuple):
    """A taint, a label or a state."""

    key: str
    effect: str
    value: str


_CORDONED, _CORDON_TAINT = _Attribute(NodeState.CORDONED.value, "", ""), _Attribute(CORDON.key, CORDON.effect, "")


class NodePlace(NamedTuple):
    uid: str
    pool: str | None


class NodeWriter(FactWriter):
    def __init__(
        self, batch: Batch, pool_labels: Sequence[str], unchanged_at: Millis | None, *, some_were_skipped: bool
    ) -> None:
        super().__init__(batch, Node.__name__)
        self._pool_labels = pool_labels
        self._some_were_skipped = some_were_skipped
        self._open_spans: defaultdict[tuple[SpanTable, str], dict[_Attribute, Values]] = defaultdict(dict)
        # An event arrives after its write, so the arrival of the one before is no lower bound. A snapshot is.
        self._unchanged_at = unchanged_at
        self._first_visible: dict[str, Millis] = {}
        self._cordons: dict[str, Values] = {}
        """The latest cordon of each node that has had one put on or lifted in this snapshot."""
        self._label_sets: dict[frozenset[tuple[str, str]], int] = {}
        self.written: dict[str, NodePlace] = {}
        """The nodes that this snapshot adds or changes, by name."""

    def begin_chunk(self, uids: list[str]) -> None:
        super().begin_chunk(uids)
        for spans in NODE_SPAN_TABLES if uids else ():
            c = spans.table.c
            query = sa.select(c.id, c.start_at, c.node_uid, c.key, c.effect, c.value).where(
                c.node_uid.in_(uids), c.end_at.is_(None), c.cluster_id == self._batch.head.id
            )
            for span_id, start_at, uid, *attribute in self._batch.reader.execute(using(spans.by_node_uid, query)):
                self._open_spans[spans, uid][_Attribute(*attribute)] = {"id": span_id, "start_at": start_at}

    def record(self, uid: str, observation: ObjectObservation) -> bool:
        was_live = self.is_live(uid)
        version_began_at = self._live[uid][0]["start_at"] if was_live else observation.at
        if not super().record(uid, observation):
            return False
        at, node, writers = observation.at, cast(Node | None, observation.fact), observation.writers or FieldManagers()
        unchanged_at = self._first_visible.setdefault(uid, at) if self._unchanged_at is None else self._unchanged_at
        if self._some_were_skipped and observation.writers is None:
            # Only a write that follows one that was read has writers. This node may have been unreadable for long.
            unchanged_at = min(unchanged_at, version_began_at)
        version = observation.resource_version
        if node is None:
            for spans in NODE_SPAN_TABLES:
                for row in self._open_spans.pop((spans, uid), {}).values():
                    self._end_span(spans, row, unchanged_at, at, EndReason.NODE_DELETED, version and DELETED)
            return True
        taints = {_Attribute(taint.key, taint.effect, taint.value): writers.taints for taint in node.taints}
        labels = {_Attribute(key, "", value): writers.labels.get(key) for key, value in node.labels.items()}
        pool = node.pool(self._pool_labels)
        self.written[node.name] = NodePlace(uid, pool)
        states: dict[_Attribute, str | None] = dict.fromkeys(_states(node, pool))
        # Whether this write leaves the cordon as it was, so that a change of the cordon's taint only repeats it.
        repeats_cordon = bool(version) and (_CORDONED in self._open_spans[node_spans, uid]) == node.unschedulable
        for spans, managers in ((taint_spans, taints), (label_spans, labels), (node_spans, states)):
            open_spans = self._open_spans[spans, uid]
            added = [attribute for attribute in managers if attribute not in open_spans]
            for attribute in [attribute for attribute in open_spans if attribute not in managers]:
                is_replaced = any((new.key, new.effect) == (attribute.key, attribute.effect) for new in added)
                reason = EndReason.REPLACED if is_replaced else EndReason.REMOVED
                row, end_version = open_spans.pop(attribute), version
                if repeats_cordon and attribute == _CORDON_TAINT and not node.unschedulable:
                    cordon = self._last_cordon(uid)
                    if cordon and (cordon["end_at"] or 0) >= row["start_at"]:
                        end_version = cordon["end_version"]
                self._end_span(spans, row, unchanged_at, at, reason, end_version)
                if spans is node_spans and attribute == _CORDONED:
                    self._cordons[uid] = row
            for attribute in added:
                columns: Values = {
                    **attribute._asdict(),
                    "node_uid": uid,
                    "node_name": node.name,
                    "pool": pool,
                    "last_seen_absent_at": unchanged_at if was_live else self._absent_at(spans, attribute),
                    "last_seen_at": None,
                    "end_reason": None,
                    "added_by_manager": managers[attribute],
                    "start_version": version,
                }
                if repeats_cordon and attribute == _CORDON_TAINT and node.unschedulable:
                    columns["start_version"] = (self._last_cordon(uid) or columns)["start_version"]
                if spans is taint_spans:
                    columns["node_labels_id"] = self._labels_id(node)
                open_spans[attribute] = self._batch.begin(spans.table, at, columns)
                if spans is node_spans and attribute == _CORDONED:
                    self._cordons[uid] = columns
        return True

    def _last_cordon(self, uid: str) -> Values | None:
        """The span of the node's latest cordon.

        A controller repeats a cordon as a taint, in a write of its own. That taint's span gets the cordon's versions,
        so that it is credited to whoever cordoned or uncordoned.
        """
        if uid in self._cordons:
            return self._cordons[uid]
        c = node_spans.table.c
        query = sa.select(c.end_at, c.start_version, c.end_version).where(
            c.node_uid == uid, c.cluster_id == self._batch.head.id, c.key == _CORDONED.key
        )
        row = self._batch.reader.execute(using(node_spans.by_node_uid, query).order_by(c.id.desc()).limit(1)).first()
        return row._asdict() if row else None

    def finish_chunk(self) -> None:
        super().finish_chunk()
        self._open_spans.clear()
        self._cordons.clear()

    def _labels_id(self, node: Node) -> int:
        shared = shared_labels(node.labels)
        key = frozenset(shared.items())
        if key not in self._label_sets:
            # Wrapped, it cannot equal a value that was stored without these rows.
            self._label_sets[key] = labels_id = self._batch.content_id({"nodeLabels": shared})
            for name, value in shared.items():
                self._batch.describe_content(labels_id, node_labels, {"key": name, "value": value})
        return self._label_sets[key]

    def _absent_at(self, spans: SpanTable, attribute: _Attribute) -> Millis | None:
        """When a new node's span was last seen absent. That is known only of its presence, after the first snapshot."""
        return self._unchanged_at if spans is node_spans and attribute.key == NodeState.PRESENT else None

    def _end_span(
        self, spans: SpanTable, row: Values, unchanged_at: Millis, at: Millis, reason: EndReason, version: str | None
    ) -> None:
        last_seen_at = max(row["start_at"], unchanged_at)
        self._batch.end(spans.table, row, at, last_seen_at=last_seen_at, end_reason=reason.value, end_version=version)


def _states(node: Node, pool: str | None) -> Iterator[_Attribute]:
    yield _Attribute(NodeState.PRESENT.value, "", pool or "")
    if node.unschedulable:
        yield _Attribute(NodeState.CORDONED.value, "", "")
    if not node.ready:
        yield _Attribute(NodeState.NOT_READY.value, "", "Unknown" if node.ready is None else "False")
