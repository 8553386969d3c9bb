"""Tracks in which stages each workload is held, during a replay of a cluster's history."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from whypod.advice.context import AdviceContext
from whypod.advice.events import events_about
from whypod.advice.workload_status import Hold, WorkloadStatus
from whypod.core.time import SECOND, Millis
from whypod.history.stages import PodProgress, Stage, StagePeriod
from whypod.history.waits import WAIT_THRESHOLD
from whypod.ingest.recorder.replayed_state import ReplayedState
from whypod.kube.base import Fact
from whypod.kube.events import FIELD_SELECTORS, Event
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.queued_resources import record_owner
from whypod.kube.workloads import WORKLOAD_KINDS, Workload, WorkloadKey
from whypod.placement.equivalence import diagnosis_key
from whypod.placement.queues.holds import queue_hold
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.waits.recording import RecordedRows

# A workload is reviewed this long after it or one of its pods has changed, by when most starts are over. The workloads
# that are held are also reviewed after any other change, with a delay that grows with their number.
_AFTER_OWN_CHANGE, _AFTER_ANY_CHANGE, _PER_OPEN_PERIOD = 10 * SECOND, 30 * SECOND, 50

_GroupKey = tuple[WorkloadKey, PodProgress]


@dataclass(slots=True)
class _Candidate:
    """A group of pods that is held, but not yet for long enough to be recorded."""

    seen_at: Millis
    progress: Hashable
    """A value that changes when the workload gets on, which starts the time again."""
    due_at: Millis


class StageTracker:
    """A hold is recorded once it has lasted for `WAIT_THRESHOLD`, and a refusal at once.

    Unless the cluster is `watched`, every hold is recorded at once, since no later snapshot may come to confirm it.
    """

    def __init__(
        self, cluster: str, state: ReplayedState, pool_labels: tuple[str, ...], new_id: Callable[[], int], watched: bool
    ) -> None:
        self._cluster = cluster
        self._state = state
        self._pool_labels = pool_labels
        self._new_id = new_id
        self._threshold = WAIT_THRESHOLD if watched else 0
        self._open: dict[_GroupKey, StagePeriod] = {}
        self._oldest_pods: dict[_GroupKey, Hashable] = {}
        self._candidates: dict[_GroupKey, _Candidate] = {}
        self._changed: dict[Hashable, tuple[Pod | WorkloadKey, Millis]] = {}
        self._rows = RecordedRows()
        self._resumed_at = self._last_change = self._reviewed_at = 0
        self._nodes_changed = False
        self._review_at: Millis | None = None
        self._full_review_at: Millis | None = None

    def resume(self, at: Millis, stored: Iterable[StagePeriod]) -> None:
        state = self._state.current
        self._resumed_at = self._last_change = at
        self._open = {(period.workload, period.group): period for period in stored}
        keys = [*(key for key, _ in self._open), *map(_key_of, state.top_workloads())]
        self._changed = {key: (key, at) for key in keys}
        for pod in state.pods:
            if not pod.running:
                self._note_pod(pod, at)
        self.review(at)

    @property
    def deadline(self) -> Millis | None:
        """When the next review is due."""
        return min((at for at in (self._review_at, self._full_review_at) if at is not None), default=None)

    def observe(self, fact: Fact, at: Millis) -> None:
        """Note that an object has changed or is gone."""
        self._last_change = at
        if isinstance(fact, Pod):
            self._note_pod(fact, at)
        elif isinstance(fact, Workload):
            self._note(_key_of(fact), at)
            if fact.owner and fact.owner.kind in WORKLOAD_KINDS:
                self._note(WorkloadKey(fact.owner.kind, fact.namespace, fact.owner.name), at)
        elif isinstance(fact, Event):
            self._note(WorkloadKey(fact.subject_kind, fact.namespace, fact.subject_name), at)
        elif owner := record_owner(fact):
            self._note(WorkloadKey(owner.kind, fact.namespace, owner.name), at)
        self._nodes_changed |= isinstance(fact, Node)
        if self._changed:
            self._review_by(at + _AFTER_OWN_CHANGE)
        if self._full_review_at is None and (self._open or self._nodes_changed):
            self._full_review_at = at + _AFTER_ANY_CHANGE + _PER_OPEN_PERIOD * len(self._open)

    def review(self, now: Millis) -> None:
        """Review the workloads that have changed, and those whose review is due."""
        now = self._reviewed_at = max(now, self._last_change, self._reviewed_at)
        is_full = self._full_review_at is not None and (self._full_review_at <= now or not self._threshold)
        if not is_full and not self._changed and (self._review_at is None or self._review_at > now):
            return
        state = self._state.current
        changed_at = {key: now for (key, _), each in self._candidates.items() if each.due_at <= now}
        if is_full:
            daemon_sets = state.catalog.workloads("DaemonSet") if self._nodes_changed else ()
            keys = [*(key for key, _ in self._open), *map(_key_of, daemon_sets)]
            changed_at |= dict.fromkeys(keys, self._last_change)
            self._full_review_at, self._nodes_changed = None, False
        for subject, at in sorted(self._changed.values(), key=lambda each: each[1]):
            changed_at |= dict.fromkeys(_affected_workloads(state, subject), at)
        self._changed = {}

        context = AdviceContext(cluster_name=self._cluster, moment=now, pool_labels=self._pool_labels)
        known: dict[Hashable, Hold | None] = {}
        for key, at in sorted(changed_at.items()):
            status = WorkloadStatus(state, context, key) if _is_top(state, key) else None
            for group in PodProgress:
                self._review_group((key, group), status, at, now, known)
        self._review_at = min((each.due_at for each in self._candidates.values()), default=None)

    def write(self, entries: RecordedRows) -> None:
        # A period that began and ended since the last write is here twice.
        entries.stages += {period.id: period for period in self._rows.stages}.values()
        entries.stage_events += self._rows.stage_events
        self._rows = RecordedRows()

    def _note(self, key: WorkloadKey, at: Millis) -> None:
        self._changed[key] = key, at

    def _note_pod(self, pod: Pod, at: Millis) -> None:
        self._changed[pod.namespace, pod.name if pod.is_static else pod.owner or pod.name] = pod, at

    def _review_by(self, at: Millis) -> None:
        self._review_at = at if self._review_at is None else min(self._review_at, at)

    def _review_group(
        self, key: _GroupKey, status: WorkloadStatus | None, at: Millis, now: Millis, known: dict[Hashable, Hold | None]
    ) -> None:
        group, candidate = key[1], self._candidates.pop(key, None)
        pods = status.pending(group) if status else []
        hold = status.hold_of(group) if status and group is PodProgress.MISSING else None
        if status is None or not (pods or hold):
            self._end(key, at)
            return

        # The missing pods of a controller that keeps creating pods are not held. Nor are pods that keep starting.
        progress: Hashable = None
        if hold is None:
            progress, since = pods[0].uid, (pods[0].start_time or pods[0].created_at)
        elif hold.stage is Stage.CREATING:
            progress, since = max(((pod.created_at or 0, pod.uid) for pod in status.pods), default=None), None
        else:
            since = hold.since
        current = self._open.get(key)
        # The pods that were held are gone, and those that follow them have only begun.
        is_fresh = hold is None and since is not None and now < since + self._threshold
        if current and is_fresh and self._oldest_pods.get(key) != progress:
            self._end(key, at)
            current = None
        if current is None:
            seen_at = candidate.seen_at if candidate and candidate.progress == progress else at
            # What was there at the start may have been held for long. The API server's clock may be ahead.
            began = min(since or seen_at, seen_at) if seen_at == self._resumed_at else seen_at
            if now < began + self._threshold and not (hold and hold.stage is Stage.REFUSED):
                self._candidates[key] = _Candidate(seen_at, progress, began + self._threshold)
                return
            at = seen_at

        if hold := hold or self._hold_of_pods(status, group, pods[0], known):
            self._hold(key, status, hold, at, min(since or at, at))
            self._oldest_pods[key] = progress

    def _hold_of_pods(
        self, status: WorkloadStatus, group: PodProgress, pod: Pod, known: dict[Hashable, Hold | None]
    ) -> Hold | None:
        """The hold of existing pods. Workloads whose unbound pods are alike share one, for its stage and cause."""
        if group is PodProgress.PLACED:
            return status.hold_of(group)
        reasons = frozenset(event.reason for event in events_about(self._state.current, pod, FIELD_SELECTORS))
        queue = queue_hold(self._state.current, pod)
        likeness = diagnosis_key(pod), bool(pod.nominated_node), reasons, queue and queue.queue
        if likeness not in known:
            known[likeness] = status.hold_of(group)
        return known[likeness]

    def _hold(self, key: _GroupKey, status: WorkloadStatus, hold: Hold, at: Millis, since: Millis) -> None:
        """Begin a period, unless the open one has the same stage, cause and detail."""
        if current := self._open.get(key):
            if (current.stage, current.cause, current.detail) == (hold.stage, hold.cause, hold.detail):
                return
            at, since = max(at, current.start), current.waiting_since
            self._end(key, at)
        period = self._open[key] = StagePeriod(
            cluster=self._cluster,
            id=self._new_id(),
            workload=key[0],
            group=key[1],
            stage=hold.stage,
            cause=hold.cause,
            detail=hold.detail,
            start=at,
            waiting_since=since,
            pod_labels=status.workload.template_labels if status.workload and key[1] is PodProgress.MISSING else {},
        )
        self._rows.stages.append(period)
        self._rows.stage_events.append((at if at == self._resumed_at else self._reviewed_at, period.id, False))

    def _end(self, key: _GroupKey, at: Millis) -> None:
        self._oldest_pods.pop(key, None)
        if period := self._open.pop(key, None):
            self._rows.stages.append(replace(period, end=max(at, period.start)))
            self._rows.stage_events.append((self._reviewed_at, period.id, True))


def _key_of(workload: Workload) -> WorkloadKey:
    return WorkloadKey(workload.kind, workload.namespace, workload.name)


def _is_top(state: ClusterState, key: WorkloadKey) -> bool:
    """Whether no workload owns this one. A static pod is left out, since its name tells that of its node."""
    if key.kind == "Pod":
        pod = state.pods.find(key.namespace, key.name)
        return pod is not None and not pod.is_static
    workload = state.catalog.ownership(key)
    return workload is None or workload.owner is None or workload.owner.kind not in WORKLOAD_KINDS


def _affected_workloads(state: ClusterState, subject: Pod | WorkloadKey) -> list[WorkloadKey]:
    if isinstance(subject, Pod):
        return [state.workload_of(subject)]
    if subject.kind == "Pod":
        pod = state.pods.find(subject.namespace, subject.name)
        return [state.workload_of(pod)] if pod else []
    workload = state.catalog.ownership(subject)
    if workload and workload.owner and workload.owner.kind in WORKLOAD_KINDS:
        # It may have been taken for a top workload before its own object arrived.
        return [subject, WorkloadKey(workload.owner.kind, subject.namespace, workload.owner.name)]
    return [subject]
