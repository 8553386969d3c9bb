"""Simulates the scheduler's queue after evictions: new DaemonSet pods, the pods that wait, and the replacements."""

from msgspec.structs import replace

from whypod.advice.context import AdviceContext
from whypod.advice.explanation import Explanation, waiting_pods
from whypod.advice.pod_under_review import PodUnderReview, longest_wait_first
from whypod.advice.what_if import evictions
from whypod.advice.what_if.batch_scheduler import BatchScheduler
from whypod.advice.what_if.daemons import DaemonSetController, is_daemon
from whypod.advice.what_if.evictions import PredictedEviction
from whypod.core.deadlines import in_steps
from whypod.core.lazy import lazy
from whypod.kube.admission import AdmissionRefusedError, admit_claim
from whypod.kube.pods import Pod
from whypod.kube.replicas import ephemeral_claims
from whypod.kube.storage import PersistentVolumeClaim
from whypod.placement.devices.claims import pod_device_claims
from whypod.placement.eviction import TaintEviction, taint_eviction
from whypod.placement.state.cluster_state import ClusterState


class ReschedulingResult:
    """Where pods end up after some evictions.

    All evicted pods are gone before the first replacement is placed. The queue is worked through only as far as needed.
    """

    def __init__(
        self,
        state: ClusterState,
        context: AdviceContext,
        daemons: DaemonSetController,
        evicted: list[PredictedEviction],
    ) -> None:
        self.evictions = evicted
        self._state = state
        self._context = context
        self._daemons = daemons

    @classmethod
    def of_present_taints(cls, state: ClusterState, context: AdviceContext) -> "ReschedulingResult":
        evicted = evictions.from_present_taints(state, context)
        return cls(state, context, DaemonSetController(state, state, context), evicted)

    @lazy
    def by_pod_uid(self) -> dict[str, PredictedEviction]:
        return {each.pod.uid: each for each in self.evictions}

    @lazy
    def waiting(self) -> list[Pod]:
        """The pods that the scheduler is already trying to place, longest wait first."""
        pods = waiting_pods(self._unbound)
        tried = (
            pod for pod in pods if not (pod.spec.scheduling_gates or (is_daemon(pod) and self._daemons.deletes(pod)))
        )
        return sorted(tried, key=longest_wait_first)

    @lazy
    def batch_scheduler(self) -> BatchScheduler:
        queue = list(self._queue.values())
        leaving = [pod.key for pod in (*self._unbound, *(each.pod for each in self.evictions))]
        existing = {pod.uid for pod in self._unbound}
        claims = [claim for pod in in_steps(queue) if pod.uid not in existing for claim in new_claims(self._state, pod)]
        # The waiting pods only leave to join the queue, so they keep the claims that were generated for them.
        own = (each for pod in self._unbound for each in pod_device_claims(self._state, pod) if each.template_name)
        kept = [each.claim for each in own if each.claim]
        return BatchScheduler(self._state.changed([*claims, *kept], leaving), queue)

    @lazy
    def settled(self) -> ClusterState:
        return self.batch_scheduler.state_before(len(self._queue))

    def is_replaced(self, pod: Pod) -> bool:
        return pod.uid in self._queue

    def node_for(self, pod: Pod) -> str | None:
        """Where a waiting pod goes, or the replacement of an evicted one. Preemption does not count."""
        return self.batch_scheduler.node_of(self._turns[pod.uid]) if pod.uid in self._queue else None

    def next_eviction(self, pod: Pod) -> TaintEviction | None:
        """When a replacement is evicted again, if it lands on a node whose taint it tolerates only for a time."""
        node = self._state.nodes.find(self.node_for(pod) or "")
        return taint_eviction(pod.spec.tolerations, node.taints) if node else None

    def explanation(self, pod: Pod) -> Explanation | None:
        """Explain an evicted pod's replacement, as things stand when its turn comes."""
        if pod.uid not in self._queue:
            return None
        state = self.batch_scheduler.state_before(self._turns[pod.uid])
        return self._explain_replacement(state, pod, self._queue[pod.uid])

    def explanation_if_replaced(self, pod: Pod) -> Explanation:
        """Explain the replacement that a pod which stays would get if it were lost afterwards."""
        replacement = replacement_pod(self._state, pod)
        state = self.settled.changed(new_claims(self._state, replacement), [pod.key])
        return self._explain_replacement(state, pod, replacement)

    def _explain_replacement(self, state: ClusterState, pod: Pod, replacement: Pod) -> Explanation:
        key = self._state.workload_of(pod)
        return Explanation(PodUnderReview(state, self._context, replacement, key, hypothetical=True, replaces=pod.name))

    @lazy
    def _unbound(self) -> list[Pod]:
        return self._state.pods.listed(lambda batch: batch.unbound)

    @lazy
    def _queue(self) -> dict[str, Pod]:
        """The pods to place, in order, each under the uid of the pod that it is or replaces."""
        entries = [(0, pod.uid, pod) for pod in self.waiting]
        entries += (
            (each.after_seconds, each.pod.uid, replacement_pod(self._state, each.pod))
            for each in in_steps(self.evictions)
            if _has_replacement(self._state, self._daemons, each.pod)
        )
        entries.sort(key=lambda entry: (entry[0], -entry[2].priority))
        return {pod.uid: pod for pod in self._daemons.new_pods()} | {uid: pod for _, uid, pod in entries}

    @lazy
    def _turns(self) -> dict[str, int]:
        return {uid: turn for turn, uid in enumerate(self._queue)}


def _has_replacement(state: ClusterState, daemons: DaemonSetController, pod: Pod) -> bool:
    """Whether a controller would replace the pod. One that whypod does not know is assumed to."""
    if pod.owner is None or pod.is_static:
        return False
    if is_daemon(pod):
        return daemons.replaces(pod)
    owner = state.controller_of(pod)
    return owner is None or not (owner.finished or owner.replicas == 0 or (owner.kind == "Job" and owner.suspended))


def replacement_pod(state: ClusterState, pod: Pod) -> Pod:
    """Build the replacement as a copy of the pod, since a real pod shows what the cluster's webhooks add."""
    owner, spec = state.controller_of(pod), pod.spec
    if owner and owner.template and owner.template.node_name:
        spec = replace(spec, node_name=owner.template.node_name)
    # Its claims follow from its name.
    keeps_name = any(
        each.persistent_volume_claim and each.persistent_volume_claim.ends_with_pod_name for each in spec.volumes
    )
    return Pod(
        uid=f"after {pod.uid}",
        name=pod.name if keeps_name else f"{pod.name}-(replacement)",
        namespace=pod.namespace,
        spec=spec,
        labels=pod.labels,
        owner=pod.owner,
        pinned_node=pod.node_name if is_daemon(pod) else pod.pinned_node,
        handwritten=pod.handwritten,
    )


def new_claims(state: ClusterState, pod: Pod) -> list[PersistentVolumeClaim]:
    """The claims of a new pod's ephemeral volumes. If admission refuses them, their absence blocks the pod."""
    try:
        return [admit_claim(claim, state.catalog) for claim in ephemeral_claims(pod)]
    except AdmissionRefusedError:
        return []
