"""Tracks which pods wait, and why, during a replay of a cluster's history."""

import heapq
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from itertools import takewhile

from whypod.advice.wait_causes import Diagnosis, diagnose
from whypod.core.time import SECOND, Millis
from whypod.history.waits import WAIT_THRESHOLD, Period, PodIdentity, Wait
from whypod.ingest.recorder.open_wait import OpenWait
from whypod.ingest.recorder.replayed_state import ReplayedState
from whypod.kube.pods import Pod
from whypod.kube.workloads import WORKLOAD_KINDS, WorkloadKey
from whypod.placement.equivalence import diagnosis_key
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.waits.recording import RecordedRows

_DIAGNOSIS_LIFETIME = SECOND


@dataclass(slots=True)
class _UnboundPod:
    pod: Pod
    start: Millis
    seen_at: Millis
    diagnosis_key: Hashable = None
    open: OpenWait | None = None


class WaitTracker:
    def __init__(
        self,
        cluster: str,
        state: ReplayedState,
        pool_labels: tuple[str, ...],
        new_id: Callable[[], int],
        on_waiting: Callable[[Pod, Millis], None],
    ) -> None:
        """`on_waiting` is called when a pod's wait begins or is resumed, and when its spec changes during the wait."""
        self.distinct_count = 0
        """How many evaluations the last review took."""
        self._cluster = cluster
        self._state = state
        self._pool_labels = pool_labels
        self._new_id = new_id
        self._on_waiting = on_waiting
        self._unbound: dict[str, _UnboundPod] = {}
        self._deadlines: list[tuple[Millis, str]] = []
        self._undiagnosed: dict[str, Millis] = {}
        self._ended: list[OpenWait] = []
        self._diagnoses: dict[Hashable, tuple[Millis, Diagnosis]] = {}

    def resume(self, at: Millis, stored: Iterable[tuple[Wait, list[Period]]]) -> None:
        state = self._state.current
        for wait, periods in stored:
            each = OpenWait(wait, periods, is_stored=True)
            pod = state.pods.find(wait.pod.workload.namespace, wait.pod.name)
            pod = pod if pod and pod.uid == wait.pod.uid else None
            if pod and is_waiting(pod):
                self._unbound[pod.uid] = _UnboundPod(pod, wait.start, at, diagnosis_key(pod), each)
                self._on_waiting(pod, at)
            else:
                # The history in which it ended was pruned before it had been read.
                each.end(at, pod.node_name if pod else "")
                self._ended.append(each)
        for pod in state.pods.listed(lambda batch: batch.unbound):
            if pod.uid not in self._unbound and is_waiting(pod):
                self.observe(pod, at)

    @property
    def deadline(self) -> Millis | None:
        """When the next unbound pod reaches `WAIT_THRESHOLD`."""
        while self._deadlines:
            unbound = self._unbound.get(self._deadlines[0][1])
            if unbound and not unbound.open:
                return self._deadlines[0][0]
            heapq.heappop(self._deadlines)
        return None

    @property
    def next_undiagnosed(self) -> Millis | None:
        """When the next pod that is still to be diagnosed began to wait, or changed."""
        return next(iter(self._undiagnosed.values()), None)

    def mark_overdue(self, at: Millis) -> None:
        while (deadline := self.deadline) is not None and deadline <= at:
            self._queue_diagnosis(self._unbound[heapq.heappop(self._deadlines)[1]].pod, at)

    def observe(self, pod: Pod, at: Millis) -> None:
        """Note a new version of a pod that has no node."""
        unbound = self._unbound.get(pod.uid)
        if unbound is None:
            # The API server's clock may be ahead.
            unbound = self._unbound[pod.uid] = _UnboundPod(pod, min(pod.created_at or at, at), at)
            heapq.heappush(self._deadlines, (max(unbound.start + WAIT_THRESHOLD, at), pod.uid))
        unbound.pod = pod
        if unbound.open:
            if message := _message(pod):
                unbound.open.wait = replace(unbound.open.wait, message=message)
            if diagnosis_key(pod) != unbound.diagnosis_key or pod.uid in self._undiagnosed:
                self._queue_diagnosis(pod, at)
        elif pod.spec.scheduling_gates or (pod.status and pod.status.reason) or pod.uid in self._undiagnosed:
            self._queue_diagnosis(pod, at)

    def _queue_diagnosis(self, pod: Pod, at: Millis) -> None:
        self._undiagnosed.setdefault(pod.uid, at)
        self._on_waiting(pod, at)

    def end(self, pod: Pod, at: Millis, unchanged_until: Millis) -> None:
        """End the wait of a pod that has got a node or is being deleted."""
        if pod.uid in self._undiagnosed:
            self._diagnose(pod.uid)
        unbound = self._unbound.pop(pod.uid, None)
        if unbound and unbound.open:
            unbound.open.confirm(unchanged_until)
            unbound.open.end(at, pod.node_name)
            self._ended.append(unbound.open)

    def diagnose_new(self, until: Millis) -> None:
        """Diagnose the pods that have begun to wait, or have changed, by a moment."""
        for uid, _ in list(takewhile(lambda each: each[1] <= until, self._undiagnosed.items())):
            self._diagnose(uid)

    def forget_diagnoses(self) -> None:
        self._diagnoses.clear()

    def review(self, at: Millis, unchanged_until: Millis) -> None:
        """Diagnose all waiting pods again, after the cluster has changed."""
        self.forget_diagnoses()
        for unbound in self._unbound.values():
            if unbound.open:
                unbound.open.confirm(unchanged_until)
                unbound.open.review(self._diagnosis(unbound, at), at)
        self.distinct_count = len(self._diagnoses)

    def write(self, now: Millis, entries: RecordedRows) -> None:
        state = self._state.current
        for each in (*self._ended, *(unbound.open for unbound in self._unbound.values() if unbound.open)):
            _update_workload(each, state)
            each.write(now, entries)
        self._ended.clear()

    def _diagnose(self, uid: str) -> None:
        unbound, at = self._unbound[uid], self._undiagnosed.pop(uid)
        unbound.diagnosis_key = diagnosis_key(unbound.pod)
        diagnosis = self._diagnosis(unbound, at)
        if unbound.open:
            unbound.open.review(diagnosis, at)
        else:
            unbound.open = self._begin(unbound, diagnosis, at)

    def _diagnosis(self, unbound: _UnboundPod, at: Millis) -> Diagnosis:
        known = self._diagnoses.get(unbound.diagnosis_key)
        if known is None or at - known[0] > _DIAGNOSIS_LIFETIME:
            known = self._diagnoses[unbound.diagnosis_key] = (
                at,
                diagnose(self._state.current, unbound.pod, self._pool_labels),
            )
        return known[1]

    def _begin(self, unbound: _UnboundPod, diagnosis: Diagnosis, at: Millis) -> OpenWait:
        pod = unbound.pod
        wait = Wait(
            cluster=self._cluster,
            id=self._new_id(),
            pod=PodIdentity(pod.uid, pod.name, self._state.with_stale_pods.workload_of(pod)),
            start=unbound.start,
            cause=replace(diagnosis.causes[0], pool=diagnosis.pool),
            stuck_at=at,
            message=_message(pod),
        )
        # Nothing is known about the causes from before the pod was first seen.
        since = unbound.start if unbound.seen_at - unbound.start <= WAIT_THRESHOLD else unbound.seen_at
        return OpenWait(wait, [Period(since, diagnosis.causes)], is_stored=False)


def is_waiting(pod: Pod) -> bool:
    return not pod.node_name and pod.deletion_time is None


def _message(pod: Pod) -> str | None:
    return (pod.status.message or None) if pod.status else None


def _update_workload(each: OpenWait, state: ClusterState) -> None:
    """Move a wait to its workload's owner, which may arrive after the pod since each kind has its own watch."""
    known = each.wait.pod.workload
    if (workload := state.catalog.workload(known)) and workload.owner and workload.owner.kind in WORKLOAD_KINDS:
        top = WorkloadKey(workload.owner.kind, known.namespace, workload.owner.name)
        each.wait = replace(each.wait, pod=replace(each.wait.pod, workload=top))
