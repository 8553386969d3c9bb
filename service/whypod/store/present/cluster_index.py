"""Builds what is kept in memory of one cluster's present, and brings it up to date from the rows that changed."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from whypod.history.search import NODE
from whypod.kube.selectors import Requirement
from whypod.kube.workloads import WORKLOAD_KINDS
from whypod.store.codec.contents import Contents
from whypod.store.codec.encoding import decoding
from whypod.store.codec.pod_labels import STORED_LABEL_SET
from whypod.store.db import tables
from whypod.store.db.database import Query, Row, using
from whypod.store.db.intervals import holding
from whypod.store.db.tables import facts, pods
from whypod.store.present.names import (
    LABEL_FIELDS,
    OWNER_FIELD,
    WORKLOAD_COLUMNS,
    Named,
    NameIndex,
    nodes_and_pools_now,
    workload_fields,
)
from whypod.store.present.pod_names import PodNames
from whypod.store.present.waiting import POD_COLUMNS, Waiting, held_now, pending_pods, read_waiting
from whypod.store.present.words import WordIndex
from whypod.store.snapshots.clusters import published, to_record

_SPARE_LABELS = 1000
# Advancing holds all the changed rows in memory, and a request may be waiting for it.
_MOST_NEW_ROWS = 20_000


def _changed(index: sa.Index, query: Query) -> Query:
    assert index.table is not None
    c = index.table.c
    since, until = (sa.bindparam(name, type_=sa.BigInteger) for name in ("since", "until"))
    return using(index, query).where(c.cluster_id == sa.bindparam("cluster"), c.sequence > since, c.sequence <= until)


_CHANGED_PODS = _changed(
    tables.pods_by_sequence, sa.select(*pods.c[*POD_COLUMNS, "namespace"], tables.pod_waits_now.label("waits"))
)
_CHANGED_FACTS = _changed(tables.facts_by_sequence, sa.select(*facts.c[*WORKLOAD_COLUMNS, "end_at"])).where(
    facts.c.kind.in_(sorted({NODE, *WORKLOAD_KINDS}))
)


class LabelHashes:
    """The labels that occur on a cluster's workloads and pods. Labels that are gone stay until it is built anew."""

    def __init__(self, hashes: Iterable[int], first_count: int | None = None) -> None:
        self._hashes = array("q", sorted(set(hashes)))
        self._first_count = len(self._hashes) if first_count is None else first_count

    @staticmethod
    def wanted_by(requirement: Requirement) -> list[int]:
        """The hashes of which a cluster has at least one if something in it meets an `In` requirement."""
        return [hash((requirement.key, value)) for value in (*requirement.values, None)]

    def extended(self, hashes: Iterable[int]) -> "LabelHashes":
        new = [each for each in set(hashes) if not self.has(each)]
        return LabelHashes((*self._hashes, *new), self._first_count) if new else self

    @property
    def has_outgrown_its_start(self) -> bool:
        return len(self._hashes) > 2 * self._first_count + _SPARE_LABELS

    def has(self, wanted: int) -> bool:
        place = bisect_left(self._hashes, wanted)
        return place < len(self._hashes) and self._hashes[place] == wanted


def _hashes(label_sets: Iterable[Mapping[str, object]]) -> Iterator[int]:
    """A value that differs from pod to pod is not in the set that pods share. It counts as None, which means any."""
    return (
        hash((key, value if isinstance(value, str) else None)) for each in label_sets for key, value in each.items()
    )


@dataclass(frozen=True, slots=True)
class ClusterIndex:
    """One cluster at its head, with every namespace and without redaction. It is immutable."""

    head: Row
    waiting: Waiting
    workloads: NameIndex
    nodes_and_pools: NameIndex
    labels: LabelHashes
    words: WordIndex
    """The workloads and the pools."""
    pod_names: PodNames

    @classmethod
    def read(cls, connection: sa.Connection, head: Row, past_pod_rows: int) -> "ClusterIndex":
        query = sa.select(*facts.c[WORKLOAD_COLUMNS]).where(
            facts.c.cluster_id == head.id,
            facts.c.kind.in_(WORKLOAD_KINDS),
            facts.c.end_at.is_(None),
            published(facts, [head]),
        )
        workloads, labels = _workloads(connection, head, connection.execute(using(tables.facts_open, query)).all())
        live = holding(tables.pods_by_moment, None, pods.c.cluster_id == head.id, published(pods, [head])).subquery()
        labels.update(_pod_labels(connection, head, set(connection.scalars(sa.select(live.c.labels_id).distinct()))))
        [waiting] = read_waiting(connection, {head.id: head}, None)
        nodes, pod_names = nodes_and_pools_now(connection, head), PodNames.read(connection, head, past_pod_rows)
        words = WordIndex([*workloads, *nodes.objects])
        return cls(head, waiting, NameIndex(workloads), nodes, LabelHashes(labels), words, pod_names)

    @property
    def has_outgrown_its_start(self) -> bool:
        """Whether it holds so much that is gone that it should be built anew."""
        return self.labels.has_outgrown_its_start or self.pod_names.has_outgrown_its_start

    def advanced(self, connection: sa.Connection, head: Row) -> "ClusterIndex | None":
        """The index at a later head. None if the history was replaced, or the changes are too many or were pruned."""
        old = self.head
        if head.id != old.id or old.sequence < min(head.pruned_sequence or 0, head.revision):
            return None
        if head.next_id - old.next_id > _MOST_NEW_ROWS:
            return None
        if head != old and not to_record(head).descends_from(to_record(old).lease_epoch, old.sequence):
            return None
        index = self
        if head.revision > old.sequence:
            window = {"cluster": head.id, "since": old.sequence, "until": head.sequence}
            index = index._with_pods(connection, connection.execute(_CHANGED_PODS, window).all())
            index = index._with_facts(connection, head, connection.execute(_CHANGED_FACTS, window).all())
        # Stages are recorded behind the snapshots, and their rows do not say when they changed.
        if (held := held_now(connection, head.id)) != index.waiting.held:
            index = replace(index, waiting=replace(index.waiting, held=held))
        return replace(index, head=head)

    def _with_pods(self, connection: sa.Connection, rows: Sequence[Row]) -> "ClusterIndex":
        head, waiting, changed = self.head, self.waiting, {row.id for row in rows}
        kept = [pod for pod in waiting.pods if pod.row_id not in changed]
        new = pending_pods(connection, {head.id: head}, (row for row in rows if row.waits))
        if new or len(kept) < len(waiting.pods):
            waiting = replace(waiting, pods=kept + new)
        # A pod whose labels change gets a new row.
        begun = [row for row in rows if row.id >= head.next_id]
        labels = _pod_labels(connection, head, {row.labels_id for row in begun})
        pod_names = self.pod_names.extended(connection, head, begun)
        return replace(self, waiting=waiting, labels=self.labels.extended(labels), pod_names=pod_names)

    def _with_facts(self, connection: sa.Connection, head: Row, rows: Sequence[Row]) -> "ClusterIndex":
        workloads, nodes, first_new_id = self.workloads, self.nodes_and_pools, self.head.next_id
        if any(row.kind == NODE for row in rows):
            nodes = nodes_and_pools_now(connection, head)
        # A row that is changed in place, as for a workload's readiness, keeps its name, owner and labels.
        ended = {row.id for row in rows if row.kind != NODE and row.end_at is not None}
        begun = [row for row in rows if row.kind != NODE and row.end_at is None and row.id >= first_new_id]
        new, labels = _workloads(connection, head, begun)
        if ended or new:
            workloads = NameIndex([*(each for each in workloads.objects if each.row_id not in ended), *new])
        is_same = workloads is self.workloads and nodes is self.nodes_and_pools
        words = self.words if is_same else self.words.updated([*workloads.objects, *nodes.objects])
        return replace(
            self, workloads=workloads, nodes_and_pools=nodes, labels=self.labels.extended(labels), words=words
        )


def _workloads(connection: sa.Connection, head: Row, rows: Sequence[Row]) -> tuple[list[Named], set[int]]:
    """The workloads in rows of `facts`, and the hashes of their own and their templates' labels."""
    found = list(workload_fields(connection, {head.id: head}, rows, (OWNER_FIELD, *LABEL_FIELDS)))
    with decoding(head.name):
        return [named for named, _ in found], {each for _, fields in found for each in _hashes(fields.values())}


def _pod_labels(connection: sa.Connection, head: Row, label_set_ids: set[int]) -> set[int]:
    stored = Contents(head.id)
    stored.fetch(connection, label_set_ids)
    with decoding(head.name):
        return set(_hashes(stored.decode(each, STORED_LABEL_SET)[0] for each in label_set_ids))
