"""A top workload's status in a state: how many pods it wants and has, and in which stages the others are held."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from whypod.advice.context import AdviceContext
from whypod.advice.explanation import Explanation, Verdict, waiting_pods
from whypod.advice.findings.kubelet_refusals import current_refusals
from whypod.advice.findings.provisioning import awaited_driver
from whypod.advice.pod_under_review import PodUnderReview, longest_wait_first
from whypod.advice.refusals import past_refusal, refusal
from whypod.advice.refusals.reports import pod_makers
from whypod.advice.stage_causes import refusal_stage_cause, scheduling_cause, starting_cause
from whypod.core.caches import cached
from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.history.stages import PodProgress, Stage, StageCause
from whypod.kube.pods import Pod
from whypod.kube.queued_resources import QueuedResource
from whypod.kube.workloads import Workload, WorkloadKey
from whypod.placement.devices.claims import unready_devices
from whypod.placement.queues.holds import queue_hold
from whypod.placement.replica_fit import wanted_count
from whypod.placement.state.cluster_state import ClusterState

# Every other verdict about a pod without a node is SCHEDULING.
_STAGE_OF_VERDICT = {
    Verdict.GATED: Stage.GATED,
    Verdict.AWAITING_CAPACITY: Stage.AWAITING_CAPACITY,
    Verdict.PREEMPTING: Stage.AWAITING_CAPACITY,
}


class WorkloadState(StrEnum):
    """What a workload is doing, in one word."""

    RUNNING = "RUNNING"
    """It has all the pods that it wants. They have started, and none is known not to be ready."""
    NOT_READY = "NOT_READY"
    """It has all the pods that it wants and they have started, but some are not ready, as when they keep crashing."""
    WAITING = "WAITING"
    """Some of the pods that it wants do not exist, or have not started."""
    SUSPENDED = "SUSPENDED"
    """A Job or CronJob that is suspended, and not by a queue."""
    PAUSED = "PAUSED"
    """A Deployment whose rollout is paused."""
    SCALED_TO_ZERO = "SCALED_TO_ZERO"
    IDLE = "IDLE"
    """It wants no pods here for now: a CronJob between runs, or a DaemonSet that selects no node."""
    RETRYING = "RETRYING"
    """A Job whose pods have failed, and whose controller backs off before it creates the next."""
    FINISHED = "FINISHED"
    """A Job that has completed or failed, or a workload that is being deleted."""
    UNKNOWN = "UNKNOWN"
    """The data does not tell whether it has its pods, as in an import without them."""


@dataclass(frozen=True, slots=True)
class Hold:
    """Some of a workload's pods, held in one stage. The stage and cause are those of the one that waited longest."""

    stage: Stage
    cause: StageCause
    detail: str | None
    """What the cause is about, such as the name of the quota, the queue or the image."""
    pod_count: int
    since: Millis | None
    """When the cluster's objects say that it began. For pods that do not exist, they often do not say."""


class WorkloadStatus:
    """The status of one top workload. The counts are cheap, and each hold is evaluated when it is first asked for."""

    def __init__(self, state: ClusterState, context: AdviceContext, key: WorkloadKey) -> None:
        self.key = key
        self.workload = state.catalog.workload(key)
        self._cluster = state
        self._context = context
        self._all_pods = state.pods_of(key)
        self.pods = [pod for pod in self._all_pods if pod.deletion_time is None]
        """Its pods, without those that are terminating."""
        self._holds: dict[PodProgress, Hold | None] = {}

    @lazy
    def wanted(self) -> int | None:
        """How many pods it wants now, without a rollout's surge. None if only its pods are known."""
        workload = self.workload
        if workload is None:
            return 1 if self.key.kind == "Pod" else None
        if workload.kind == "CronJob":
            return sum(map(self._wanted_by, self._makers))
        return self._wanted_by(workload)

    @property
    def existing(self) -> int:
        return len(self.pods)

    @lazy
    def running(self) -> int:
        """How many of its pods have left the Pending phase."""
        return sum(pod.running for pod in self.pods)

    @lazy
    def ready(self) -> int | None:
        """How many of its pods are ready, by its controller's count. None if that is not known for this moment."""
        if not self.running and self._cluster.info.has_pods_of(self.key.namespace):
            return 0
        if self.workload is None:
            return None
        counters = [job for job in self._makers if not job.finished] if self.key.kind == "CronJob" else [self.workload]
        if not counters or any(
            each.ready is None or (each.ready_since or 0) > self._context.moment for each in counters
        ):
            return None
        count = sum(each.ready or 0 for each in counters)
        # The status lags behind the pods, and may count terminating ones.
        return min(count, self.running) if self.running else count

    @property
    def not_ready(self) -> int:
        """How many of its pods have started and are known not to be ready."""
        return 0 if self.ready is None else max(self.running - self.ready, 0)

    @lazy
    def missing(self) -> int:
        """How many pods are wanted and do not exist. In a rollout, that includes the surge."""
        if self.workload is None or not self._cluster.info.has_pods_of(self.key.namespace):
            return 0
        if self.workload.deleting:
            return 0
        if self.workload.kind == "CronJob":
            return sum(self._short_makers.values())
        return max((self.wanted or 0) - self.existing, sum(self._short_makers.values()))

    @lazy
    def state(self) -> WorkloadState:
        workload = self.workload
        if self.holds:
            return WorkloadState.WAITING
        if workload is None:
            return WorkloadState.RUNNING if self.pods else WorkloadState.FINISHED
        if workload.finished or workload.deleting:
            return WorkloadState.FINISHED
        if workload.suspended:
            return WorkloadState.SUSPENDED if _is_batch(workload) else WorkloadState.PAUSED
        if workload.replicas == 0:
            return WorkloadState.SCALED_TO_ZERO
        if self.missing and all(maker.suspended for maker in self._short) and self._short:
            return WorkloadState.SUSPENDED
        if self.missing and self._is_retrying:
            return WorkloadState.RETRYING
        if self.missing or not self._cluster.info.has_pods_of(self.key.namespace):
            return WorkloadState.UNKNOWN
        if self.not_ready:
            return WorkloadState.NOT_READY
        return WorkloadState.RUNNING if self.pods else WorkloadState.IDLE

    @property
    def holds(self) -> list[Hold]:
        """Where its pods are held: the missing ones, then those without a node, then those on a node."""
        return [hold for group in PodProgress if (hold := self.hold_of(group))]

    @property
    def hold(self) -> Hold | None:
        """The hold at the earliest stage, or None if the workload does not wait."""
        return next(filter(None, map(self.hold_of, PodProgress)), None)

    def hold_of(self, group: PodProgress) -> Hold | None:
        if group not in self._holds:
            self._holds[group] = self._missing_hold() if group is PodProgress.MISSING else self._pod_hold(group)
        return self._holds[group]

    def explanation(self, placed: bool | None = None) -> Explanation | None:
        """Explain its earliest hold. Pods that cannot be created come before those that are merely starting."""
        if self._kubelet_hold and not any(map(self.pending, PodProgress)):
            # A pod of it may exist, but only until it is refused too.
            review = PodUnderReview.of_next_replica(self._cluster, self._context, self.key)
            return Explanation(review) if review else None
        is_starting = placed is None and self.pending(PodProgress.PLACED)
        if is_starting and (hold := self.hold_of(PodProgress.MISSING)) and hold.stage is Stage.REFUSED:
            placed = False
        return Explanation.of_workload(self._cluster, self._context, self.key, placed)

    def pending(self, group: PodProgress) -> list[Pod]:
        """The existing pods of a group, longest wait first."""
        if group is PodProgress.MISSING:
            return []
        pods = waiting_pods(self.pods, group is PodProgress.PLACED)
        if self._kubelet_hold:
            pods = [pod for pod in pods if pod.status]
        return sorted(pods, key=longest_wait_first)

    def _pod_hold(self, group: PodProgress) -> Hold | None:
        if not (pods := self.pending(group)):
            return None
        pod = pods[0]
        review = PodUnderReview(self._cluster, self._context, pod, self.key)
        if group is PodProgress.PLACED:
            return Hold(Stage.STARTING, *starting_cause(review), len(pods), pod.start_time or pod.created_at)
        if queue := queue_hold(self._cluster, pod):
            return Hold(Stage.QUEUED, StageCause.QUEUE, queue.queue or None, len(pods), pod.created_at)
        stage = _STAGE_OF_VERDICT.get(Explanation(review).verdict, Stage.SCHEDULING)
        cause, detail = scheduling_cause(review)
        if cause in (StageCause.NOT_BLOCKED, StageCause.VOLUME) and (driver := awaited_driver(review)):
            stage, cause, detail = Stage.AWAITING_CAPACITY, StageCause.VOLUME, driver
        elif review.evaluation.feasible_count and (unready := unready_devices(self._cluster, pod)):
            stage, cause, detail = Stage.AWAITING_CAPACITY, StageCause.DEVICES, unready[0][1].driver
        return Hold(stage, cause, detail, len(pods), pod.created_at)

    @lazy
    def _kubelet_hold(self) -> Hold | None:
        """The hold of pods that kubelets keep refusing. Each lives for a moment, so they all count as missing."""
        refusals = current_refusals(self._cluster, self._context.moment, self.key)
        if not refusals or self.workload is None or not self.wanted or self.workload.suspended:
            return None
        # Nobody has reported on these yet, so they may be the next to be refused.
        untried = sum(not pod.status for pod in waiting_pods(self.pods))
        count = self.missing + untried
        return Hold(Stage.STARTING, StageCause.KUBELET_REFUSED, refusals[0].reason, count, None) if count else None

    def _missing_hold(self) -> Hold | None:
        hold = self._creation_hold()
        is_before_kubelet = hold is not None and hold.stage in (Stage.QUEUED, Stage.REFUSED)
        return hold if is_before_kubelet else self._kubelet_hold or hold

    def _creation_hold(self) -> Hold | None:
        workload = self.workload
        if workload is None or not self.missing or (workload.suspended and not _is_batch(workload)):
            return None
        suspended = [job for job in self._short if job.suspended and _is_batch(job)]
        holds = filter(None, (queue_hold(self._cluster, job) for job in suspended))
        if queued := [hold for hold in holds if not hold.is_deliberate]:
            since = min(filter(None, (hold.since for hold in queued)), default=None)
            return Hold(Stage.QUEUED, StageCause.QUEUE, queued[0].queue or None, self.missing, since)
        has_pending_pods = bool(waiting_pods(self.pods))
        is_ordered = workload.kind == "StatefulSet" and not workload.starts_in_parallel
        if is_ordered and has_pending_pods:
            return None  # The controller does not try to create the next pod before that one is ready.
        if suspended and len(suspended) == len(self._short):
            return None
        review = PodUnderReview.of_next_replica(self._cluster, self._context, self.key)
        if review and refusal(review):
            since = min(filter(None, (each.failing_since for each in (workload, *self._short))), default=None)
            return Hold(Stage.REFUSED, *refusal_stage_cause(review), self.missing, since)
        if has_pending_pods or self._is_retrying:
            return None
        if review and not (is_ordered and self.pods) and _is_refused_by_named_node(review):
            return Hold(Stage.STARTING, StageCause.KUBELET_REFUSED, None, self.missing, None)
        info = self._cluster.info
        # No controller has seen hand-written objects, and a pod that could not be read may well exist.
        if info.handwritten or "Pod" in info.unreadable:
            return None
        if review and past_refusal(review):
            cause = StageCause.BACKOFF
        elif len(self._all_pods) > self.existing:
            cause = StageCause.TERMINATING_PODS
        else:
            cause = StageCause.ORDERED_READY if is_ordered and self.pods else StageCause.CONTROLLER
        return Hold(Stage.CREATING, cause, None, self.missing, None)

    @lazy
    def _makers(self) -> list[Workload]:
        return pod_makers(self._cluster, self.workload) if self.workload else []

    @lazy
    def _short_makers(self) -> dict[str, int]:
        """How many pods each of the objects that create them is short of, by its name."""
        return self._shortfalls(self.key)

    @cached(on=lambda self: self._cluster, size=384)
    def _shortfalls(self, key: WorkloadKey) -> dict[str, int]:
        made = Counter(pod.owner.name for pod in self.pods if pod.owner)
        lacking = ((maker.name, self._wanted_by(maker) - made[maker.name]) for maker in self._makers)
        return {name: count for name, count in lacking if count > 0}

    @lazy
    def _short(self) -> list[Workload]:
        return [maker for maker in self._makers if maker.name in self._short_makers]

    @property
    def _is_retrying(self) -> bool:
        return bool(self._short) and all(maker.has_failed_pods for maker in self._short)

    def _wanted_by(self, workload: Workload) -> int:
        if workload.finished or workload.deleting:
            return 0
        if workload.remaining == 0:  # Such a Job lets the pods that it has run to their end.
            return sum(pod.owner is not None and pod.owner.name == workload.name for pod in self.pods)
        return workload.remaining or wanted_count(self._cluster, workload)


def _is_refused_by_named_node(review: PodUnderReview) -> bool:
    """Whether the template names a node whose kubelet refuses the pod. Such pods fail at once, and Events expire."""
    return review.pod.spec.node_name in review.state.nodes.row_of and not review.evaluation.feasible_count


def _is_batch(workload: Workload) -> bool:
    """Whether it has no pods while it is suspended, unlike a paused Deployment."""
    return workload.kind in ("Job", "CronJob") or isinstance(workload, QueuedResource)


def workload_status(state: ClusterState, context: AdviceContext, key: WorkloadKey) -> WorkloadStatus | None:
    """The status of a top workload, or None if the state has neither its object nor a pod of it."""
    status = WorkloadStatus(state, context, key)
    return status if status.workload or state.pods_of(key) else None
