"""Finds the cluster as the scheduler saw it when it chose a placed pod's node."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.time import SECOND, Millis
from whypod.kube.base import Fact
from whypod.kube.devices import ResourceClaim
from whypod.kube.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from whypod.placement.devices.claims import pod_device_claims
from whypod.placement.evaluation import Evaluation, evaluate

_MOST_REPLICAS_ASKED = 6


@dataclass(frozen=True, slots=True)
class Binding:
    """An observed binding of a pod to its node."""

    at: Millis
    evaluation: Evaluation
    """The pod as it was then, on the cluster just before the scheduler's choice."""
    was_nominated: bool
    """Whether its node had been nominated for it. The scheduler takes such a node, if it fits, without scores."""

    @classmethod
    def of(cls, review: PodUnderReview) -> "Binding | None":
        """None if the pod has no node, or its binding was not observed or is older than the kept history."""
        history, pod = review.context.history, review.pod
        at = history.bound_at(pod) if pod.node_name and not review.bypassed_scheduler else None
        # After a gap, the newest earlier state is from before the gap.
        if at is None or history.follows_gap(at):
            return None
        state = history.state_before(min([at, *_reservations(review, at)]))
        if state is None:
            return None
        waiting = state.pods.find(pod.namespace, pod.name)
        nominated = waiting.status.nominated_node if waiting and waiting.status else ""
        # Tolerations, labels and requests can all have changed since.
        return cls(at, evaluate(state, history.pod_at(pod, at) or pod), nominated == pod.node_name)

    def was_one_of_several(self, review: PodUnderReview) -> bool:
        """Whether other replicas were bound within a second of it.

        The scheduler counts a pod from its choice on, and binds in parallel. So the order of such bindings is not that
        of its choices, and the scores that it saw cannot be told exactly.
        """
        pod, states = review.pod, (self.evaluation.filter_input.state, review.state)
        others = {each.uid: each for state in states for each in state.pods_of(review.workload_key) if each.node_name}
        others.pop(pod.uid, None)
        nearest = sorted(others.values(), key=lambda each: abs((each.created_at or 0) - (pod.created_at or 0)))
        times = map(review.context.history.bound_at, nearest[:_MOST_REPLICAS_ASKED])
        return any(at is not None and abs(at - self.at) <= SECOND for at in times)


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
