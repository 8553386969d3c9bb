"""Finds the cluster as the scheduler saw it when it chose a placed pod's node."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from whypod.advice.context import ClusterPast
from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.time import SECOND, Millis
from whypod.history.bindings import BoundPod
from whypod.kube.base import Fact
from whypod.kube.devices import ResourceClaim
from whypod.kube.pods import Pod
from whypod.kube.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from whypod.placement.devices.claims import pod_device_claims
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import find_pod, with_pods_bound, without_pods

_BINDING_TAKES: Millis = SECOND
# A pod that is bound later than this may have waited for a scheduler to start, which queues such pods in any order.
_QUEUE_TAKES: Millis = 5 * SECOND


@dataclass(frozen=True, slots=True)
class Binding:
    """An observed binding of a pod to its node."""

    at: Millis
    evaluation: Evaluation
    """The pod as it was then, on the cluster just before the scheduler's choice."""
    was_nominated: bool
    """Whether its node had been nominated for it. The scheduler takes such a node, if it fits, without scores."""
    is_certain: bool
    """Whether it can be told which of the changes and bindings around that time the scheduler had counted."""

    @classmethod
    def of(cls, review: PodUnderReview) -> "Binding | None":
        """None if the pod has no node, or its binding was not observed or is older than the kept history."""
        history, pod = review.context.history, review.pod
        at = history.bound_at(pod) if pod.node_name and not review.bypassed_scheduler else None
        # After a gap, the newest earlier state is from before the gap.
        if at is None or history.follows_gap(at):
            return None
        chosen_at = min([at, *_reservations(review, at)])
        state = history.state_before(chosen_at)
        if state is None:
            return None
        waiting = find_pod(state, pod.namespace, pod.name)
        nominated = waiting.status.nominated_node if waiting and waiting.status else ""
        # Tolerations, labels and requests can all have changed since.
        then, queue = history.pod_at(pod, at) or pod, _QueuePlace.of(history, pod, chosen_at)
        evaluation, is_certain = evaluate(queue.applied_to(state), then), queue.is_known
        # The choice is made a little before the binding. Where many nodes open at once, the first to open gets the pod.
        if is_certain and (earlier := history.state_before(queue.chosen_after)):
            changed = _fitting(evaluation) ^ _fitting(evaluate(queue.applied_to(earlier), then))
            is_certain = changed <= {pod.node_name}
        return cls(at, evaluation, nominated == pod.node_name, is_certain)


def _fitting(evaluation: Evaluation) -> set[str]:
    return {name for name, row in evaluation.filter_input.nodes.row_of.items() if evaluation.feasible[row]}


@dataclass(frozen=True, slots=True)
class _QueuePlace:
    """Where a pod stood in the scheduler's queue, among those that were bound around the same time.

    The scheduler counts a pod from its choice on, and binds in parallel. So the order of bindings is not that of its
    choices. The order of its queue is: by priority, and then as the watch reported the pods.
    """

    ahead: list[Pod]
    behind: list[Pod]
    is_known: bool
    """False if there is a pod of which it cannot be told whether it was ahead."""
    chosen_after: Millis

    @classmethod
    def of(cls, history: ClusterPast, pod: Pod, chosen_at: Millis) -> "_QueuePlace":
        others = {each.pod.uid: each for each in history.bound_since(chosen_at - _QUEUE_TAKES, chosen_at)}
        own = others.pop(pod.uid, None)
        if own and (
            own.was_held
            or chosen_at - own.first_seen_at > _QUEUE_TAKES
            or own.first_seen_at == history.since
            or history.follows_gap(own.first_seen_at)
        ):
            own = None  # When it entered the queue is not known.
        chosen_after = own.first_seen_at if own else chosen_at - _BINDING_TAKES
        ahead: list[Pod] = []
        behind: list[Pod] = []
        is_known = True
        for other in (each for each in others.values() if each.bound_at >= chosen_after):
            if own and (was_ahead := _was_ahead(other, own)) is not None:
                (ahead if was_ahead else behind).append(other.pod)
            # One that was never refused can have had its node for long, and waited for a volume.
            elif other.bound_at <= chosen_at + _BINDING_TAKES or not other.was_held:
                is_known = False
        return cls(ahead, behind, is_known, chosen_after)

    def applied_to(self, state: ClusterState) -> ClusterState:
        """Returns the state with the pods ahead on their nodes, and without those behind."""
        if not (self.ahead or self.behind):
            return state
        return without_pods(with_pods_bound(state, self.ahead), self.behind)


def _was_ahead(other: BoundPod, own: BoundPod) -> bool | None:
    """Whether the scheduler took the other pod from its queue first. None if that cannot be told."""
    if other.was_held or other.pod.spec.scheduler_name != own.pod.spec.scheduler_name:
        return None
    came_first = (other.first_seen_at, other.position) < (own.first_seen_at, own.position)
    earlier, later = (other, own) if came_first else (own, other)
    return came_first if earlier.pod.priority >= later.pod.priority else None


def _reservations(review: PodUnderReview, bound_at: Millis) -> Iterator[Millis]:
    """Yields when the scheduler reserved volumes and devices for the pod.

    It does so between its choice and the binding, which can be minutes apart. Those objects then rule out the other
    nodes, but they are a result of the choice and not its reason.
    """
    pod, catalog = review.pod, review.state.catalog

    def reserved_since(fact: Fact) -> Iterator[Millis]:
        versions = review.context.history.earlier(fact.kind, fact.namespace, fact.name, bound_at)
        reserved = list(takewhile(lambda version: _is_reserved(version.fact), versions))
        # What was reserved before the pod existed, as for an earlier replica, is a reason.
        if reserved and pod.created_at is not None and reserved[-1].start > pod.created_at:
            yield reserved[-1].start

    for name in pod.claim_names:
        claim = catalog.get(PersistentVolumeClaim, name, pod.namespace)
        storage_class = catalog.get(StorageClass, claim.spec.storage_class_name or "") if claim else None
        if claim and storage_class and storage_class.waits_for_consumer:
            yield from reserved_since(claim)
            if volume := catalog.get(PersistentVolume, claim.spec.volume_name):
                yield from reserved_since(volume)
    for each in pod_device_claims(review.state, pod):
        if each.claim:
            yield from reserved_since(each.claim)


def _is_reserved(fact: Fact) -> bool:
    match fact:
        case PersistentVolumeClaim():
            return bool(fact.selected_node or fact.spec.volume_name)
        case PersistentVolume():
            return fact.claim_ref is not None
    return isinstance(fact, ResourceClaim) and fact.allocation is not None
