"""Answers the questions that advice asks about one cluster's past, from the stored history."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice

import msgspec

from whypod.advice.context import (
    AllocatableReduction,
    ClusterPast,
    LabelChange,
    NodeRemoval,
    ObjectVersion,
    PastNode,
    PastPreemption,
    PastVersion,
    TaintAddition,
)
from whypod.core.caches import CacheOwner, Latest, cached
from whypod.core.time import HOUR, MINUTE, Millis
from whypod.fleet.past_nodes import PastNodes
from whypod.fleet.scope.scoped_reader import ScopedReader
from whypod.history.bindings import BoundPod
from whypod.history.clusters import ClusterRecord
from whypod.history.gaps import Gap
from whypod.history.pages import LARGEST_PAGE
from whypod.history.spans import EndReason, LabelSpan, NodeState, SpanFilter
from whypod.history.waits import CauseCode
from whypod.kube.base import Fact
from whypod.kube.nodes import INSTANCE_TYPE_LABEL, POOL_LABELS, Node
from whypod.kube.pods import Pod, WaitStatus
from whypod.kube.quantity import amount
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.node_table import NodeTable
from whypod.placement.visible_pods import AnyPod, hide_if_out_of_scope

_MOST_SPANS, _MOST_VERSIONS, _MOST_LIFETIMES = 5000, 20, 200
_MOST_WAITS = 100
_CAUSES_WITH_A_FITTING_NODE = (CauseCode.NOT_BLOCKED, CauseCode.UNKNOWN, CauseCode.GATED)
_MOST_ENDED = 2000
_END_OF_TIME = 2**62
# How long before its replacement is made a victim may be gone, and how long after that it may be first seen leaving.
_REPLACED_WITHIN, _SEEN_WITHIN = MINUTE, 15 * MINUTE


def _nodes(history: "StoredHistory") -> NodeTable:
    """Return the owner of cached results about nodes, which then last until a node changes, whatever the pods do."""
    return history.state.nodes


def _nodes_and_actors(history: "StoredHistory") -> CacheOwner:
    """Return the owner of cached results that say who made a change.

    Scopes share a node table whether or not they may see users, and audit events arrive while it stays the same.
    The store may be ahead of the record, so even the results of revision 0 can have names.
    """
    return _actors_owner(history.state.nodes, history.record.audit_revision if history.reader.shows_users else None)


@cached(size=3)
def _actors_owner(nodes: NodeTable, audit_revision: int | None) -> CacheOwner:
    return CacheOwner()


@dataclass(frozen=True)
class StoredHistory(ClusterPast):
    """One cluster's past, as one scope sees it from a moment.

    What is read about nodes is cached on the state's node table, so it lasts until a node changes.
    """

    reader: ScopedReader
    record: ClusterRecord
    at: Millis | None
    state: ClusterState
    batch: Collection[tuple[str, str, str]] = ()
    """The workloads of the page that is being answered. Their earlier versions are read in one statement."""

    @property
    def since(self) -> Millis | None:
        return self.record.history_since

    def gaps(self, since: Millis, until: Millis) -> Sequence[tuple[Millis, Millis]]:
        # A snapshot that changes nothing may still end a gap, so the sequence is part of the cache's key.
        gaps = self._gaps(self.record.sequence)
        return [(gap.start, gap.end) for gap in gaps if gap.end > since and gap.start < until]

    @cached(on=lambda self: self.state, size=1)
    def _gaps(self, sequence: int) -> list[Gap]:
        return self.reader.gaps(self.record.name)

    @cached(on=_nodes_and_actors)
    def taint_additions(self, taint: Taint) -> Sequence[TaintAddition]:
        return [
            TaintAddition(
                span.node_name, span.last_seen_absent_at, span.first_seen_at, span.added_by_manager, span.added_by
            )
            for span in self.reader.open_taint_spans(self.record.name, taint, self.at, changed_only=True)
            if span.last_seen_absent_at is not None
        ]

    def cordons(self) -> Sequence[TaintAddition]:
        return [
            TaintAddition(span.node_name, span.last_seen_absent_at, span.first_seen_at, None, span.added_by)
            for span in self._open_spans(NodeState.CORDONED)
            if span.last_seen_absent_at is not None
        ]

    @cached(on=_nodes_and_actors)
    def label_changes(self, key: str) -> list[LabelChange]:
        ended = {span.node_uid: span for span in reversed(self.reader.removed_labels(self.record.name, key, self.at))}
        open_spans = self._open_spans(key)
        added = {span.node_uid: span for span in open_spans}
        changes = []
        for uid, span in (ended | added).items():
            node, old, new = self.state.nodes.find(span.node_name), ended.get(uid), added.get(uid)
            if node is None or node.uid != uid:
                continue
            # A value that was taken off long before the present one came is not what that replaced.
            before = old.value if old and (new is None or old.ended_at == new.first_seen_at) else None
            at = new.first_seen_at if new else span.ended_at or span.last_seen_at
            not_before = (new.last_seen_absent_at or at) if new else span.last_seen_at
            manager = new.added_by_manager if new else None
            actor = new.added_by if new else span.removed_by
            changes.append(LabelChange(node.name, before, node.labels.get(key), at, manager, not_before, actor))
        return changes

    @cached(on=_nodes, size=32)
    def allocatable_reductions(self, since: Millis) -> Sequence[AllocatableReduction]:
        found: dict[tuple[str, str], AllocatableReduction] = {}
        # The state can be newer than the record, so the present has no upper bound.
        for version in self.reader.ended_versions(
            self.record.name, "Node", since, self.at or _END_OF_TIME, _MOST_ENDED
        ):
            old, node = version.fact, self.state.nodes.find(version.fact.name)
            if node is None or not isinstance(old, Node) or old.allocatable == node.allocatable:
                continue
            for resource, quantity in old.allocatable.items():
                before, after = amount(resource, quantity), amount(resource, node.allocatable.get(resource, 0))
                later = found.get((node.name, resource))
                if before > (later.before if later else after):
                    # A version does not record when it was last seen, so nothing narrows the time down.
                    times = later.at if later else version.end, self.since or 0
                    found[node.name, resource] = AllocatableReduction(node.name, resource, before, after, *times)
        return list(found.values())

    @cached(on=_nodes_and_actors)
    def node_removals(self) -> Sequence[NodeRemoval]:
        spans = self.reader.removed_nodes(self.record.name, self.at)
        return [
            NodeRemoval(
                span.node_name,
                span.value or None,
                span.ended_at or span.last_seen_at,
                span.last_seen_at,
                span.removed_by,
            )
            for span in spans
        ]

    def node_additions(self, pool: str | None) -> Sequence[Millis]:
        spans = self._open_spans(NodeState.PRESENT)
        return [span.first_seen_at for span in spans if span.value == (pool or "")]

    @cached(on=_nodes_and_actors, key=lambda subject: (isinstance(subject, NodeState), subject))
    def _open_spans(self, subject: NodeState | str) -> list[LabelSpan]:
        """The spans that were open at the moment in question, and that began as a change to their node."""
        at, reader = self.at, self.reader
        read, key = (
            (reader.node_spans, subject.value) if isinstance(subject, NodeState) else (reader.label_spans, subject)
        )
        wanted = SpanFilter([self.record.name], key=key, since=at, until=at, open_only=at is None, changed_only=True)
        return [span for span in read(wanted, _MOST_SPANS).items if at is None or span.ended_at != at]

    def earlier(self, kind: str, namespace: str, name: str, until: Millis) -> Sequence[ObjectVersion]:
        key, cluster = (kind, namespace, name), self.record.name
        if key not in self.batch:
            if kind == "Node":
                return self._node_versions(name, until)
            return self.reader.versions_of(cluster, key, None, until, _MOST_VERSIONS)
        if until != self.record.as_of or (fact := self.state.catalog.find(*key)) is None:
            return self._versions_in_batch(key, until)
        # They hold until the workload's fact is replaced, even by an equal one.
        latest, inputs = self._latest_versions(key), (id(fact), fact)
        if (versions := latest.find(inputs)) is None:
            versions = self._versions_in_batch(key, until)
            if versions and versions[0].fact == fact:  # The state can be newer than the record.
                latest.keep(inputs, versions)
        return versions

    @cached(on=_nodes, size=32)
    def _latest_versions(self, key: tuple[str, str, str]) -> Latest[Sequence[ObjectVersion]]:
        return Latest()

    def _versions_in_batch(self, key: tuple[str, str, str], until: Millis) -> Sequence[ObjectVersion]:
        # No version began between the last change and the newest snapshot.
        cluster = self.record.name
        known = self._loaded_versions(self.record.revision, None if until == self.record.as_of else until)
        if key not in known:
            others = (each for each in self.batch if each not in known)
            keys = list({key, *islice(others, LARGEST_PAGE)})
            known.update(zip(keys, self.reader.latest_versions(cluster, keys, until, _MOST_VERSIONS), strict=True))
        return known[key]

    def ended_versions(self, kind: str, since: Millis, until: Millis) -> Sequence[PastVersion]:
        # No version ended between the last change and the newest snapshot.
        return self._ended_versions(kind, since, None if until == self.record.as_of else until)

    @cached(on=lambda self: self.state, size=8)
    def _ended_versions(self, kind: str, since: Millis, until: Millis | None) -> Sequence[PastVersion]:
        return self.reader.ended_versions(self.record.name, kind, since, until or self.record.as_of or 0, _MOST_ENDED)

    @cached(on=_nodes)
    def _node_versions(self, name: str, until: Millis) -> Sequence[ObjectVersion]:
        return self.reader.versions_of(self.record.name, ("Node", "", name), None, until, _MOST_VERSIONS)

    @cached(on=lambda self: self.state)
    def _loaded_versions(
        self, revision: int, until: Millis | None
    ) -> dict[tuple[str, str, str], Sequence[ObjectVersion]]:
        """Return the workloads' versions that have been read so far, for `earlier` to add to."""
        return {}

    def later(self, kind: str, namespace: str, name: str, until: Millis) -> Sequence[ObjectVersion]:
        return self.reader.versions_of(self.record.name, (kind, namespace, name), self.at, until, _MOST_VERSIONS)[::-1]

    def wait_end(self, pod: Pod) -> tuple[Millis, str | None] | None:
        end = None if self.at is None else self.reader.wait_end(self.record.name, pod)
        return (end.at, end.node_name) if end else None

    def was_blocked(self, pod: Pod, workload: WorkloadKey, since: Millis, until: Millis) -> bool:
        [page] = self.reader.latest_waits([(self.record.name, workload)], since, until, _MOST_WAITS)
        # In a very large workload, the newest replicas stand in for a pod that is not among them.
        own = [periods for wait, periods in page.items if wait.pod.uid == pod.uid]
        for periods in own or [periods for _, periods in page.items if len(page.items) == _MOST_WAITS]:
            ends = [*(period.start for period in periods[1:]), until]
            for period, end in zip(periods, ends, strict=True):
                if period.start <= until and end > since and period.causes[0].code not in _CAUSES_WITH_A_FITTING_NODE:
                    return True
        return False

    @cached(on=lambda self: self.state, key=lambda pod: pod.uid)
    def earlier_statuses(self, pod: Pod) -> Sequence[WaitStatus]:
        return self.reader.statuses_of(self.record.name, pod, self.at, _MOST_VERSIONS)

    def pod_at(self, pod: Pod, at: Millis) -> Pod | None:
        return next(iter(self.reader.pods_at(self.record.name, [pod.uid], at)), None)

    def pods_gone_by(self, node_names: Collection[str], at: Millis) -> Sequence[AnyPod]:
        pods = self.state.pods.on_nodes(node_names)
        remaining = {pod.uid for pod in self.reader.pods_at(self.record.name, [pod.uid for pod in pods], at)}
        return [hide_if_out_of_scope(self.state.visible, pod) for pod in pods if pod.uid not in remaining]

    def preemption_before(self, pod: Pod) -> PastPreemption | None:
        if pod.owner is None or pod.created_at is None:
            return None
        since, pods = pod.created_at - _REPLACED_WITHIN, self.state.pods
        # Most waits have no preemption behind them, and this spares those a statement.
        if all(layer.batch.latest_start_above(pod.priority) < since for layer in pods.layers):
            return None
        if (victim := self._preempted_sibling(pod, since, pod.created_at + _SEEN_WITHIN)) is None:
            return None
        successors = [
            hide_if_out_of_scope(self.state.visible, each)
            for each in pods.on_nodes([victim.node_name])
            if each.priority > victim.priority and (each.start_time or 0) >= since
            if (each.created_at or 0) <= (victim.deletion_time or 0)
        ]
        return PastPreemption(victim, successors)

    @cached(on=lambda self: self.state, key=lambda pod, since, seen_by: (pod.namespace, pod.owner, since))
    def _preempted_sibling(self, pod: Pod, since: Millis, seen_by: Millis) -> Pod | None:
        return self.reader.preempted_sibling(self.record.name, pod, since, seen_by, self.at)

    def bound_at(self, pod: Pod) -> Millis | None:
        return self.reader.bound_at(self.record.name, pod)

    def bound_since(self, since: Millis, at: Millis) -> Sequence[BoundPod]:
        return self.reader.bound_since(self.record.name, since, at)

    def first_together(self, pod: Pod, taint: Taint) -> Millis | None:
        tainted_at = self._first_seen_by_node(taint).get(pod.node_name)
        arrived_at = pod.start_time or self.bound_at(pod) or pod.created_at
        return max(filter(None, (tainted_at, arrived_at)), default=None)

    @cached(on=_nodes)
    def _first_seen_by_node(self, taint: Taint) -> dict[str, Millis]:
        spans = self.reader.open_taint_spans(self.record.name, taint, self.at)
        return {span.node_name: span.first_seen_at for span in spans}

    # The key is a digest, since the requirements are a caller's and can be megabytes.
    @cached(on=_nodes, key=lambda alternatives: hashlib.sha256(msgspec.msgpack.encode(alternatives)).digest())
    def last_node_meeting(self, alternatives: Sequence[Sequence[Requirement]]) -> PastNode | None:
        return PastNodes(self.reader, self.record.name, self.at, self.state.nodes).last_meeting(alternatives)

    @cached(on=_nodes)
    def past_nodes(self) -> Sequence[Node]:
        nodes = self.state.nodes
        present = frozenset((*nodes.labels[INSTANCE_TYPE_LABEL].values, *nodes.pools(POOL_LABELS).values))
        # While the same types and pools are present, only one that came and went in between can be news.
        return self.reader.cached_past_nodes(self.record.name, self.at, (present, (self.record.as_of or 0) // HOUR))

    @cached(on=_nodes)
    def taint_lifetimes(self, key: str) -> Sequence[Millis]:
        spans = self.reader.taint_spans(SpanFilter([self.record.name], key=key, until=self.at), _MOST_LIFETIMES).items
        lifted = (span for span in spans if span.end_reason is EndReason.REMOVED and span.last_seen_absent_at is None)
        return [span.duration for span in lifted if self.at is None or (span.ended_at or 0) <= self.at]

    def unchanged_since(self, fact: Fact) -> Millis | None:
        return self.reader.unchanged_since(self.record.name, fact, self.at)

    def state_before(self, moment: Millis) -> ClusterState | None:
        return None if self.since is None or moment <= self.since else self.reader.state(self.record, moment - 1)
