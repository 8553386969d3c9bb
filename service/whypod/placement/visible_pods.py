"""A cluster's pods as a caller may know them. This is how advice looks up pods, instead of reading `state.pods`.

The rules count every pod. But one in a namespace outside the caller's scope leaves this module as a `HiddenPod`, or not
at all, so advice has no name to print and mypy refuses any code that tries.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from whypod.core.caches import cached
from whypod.core.time import Millis
from whypod.kube.base import FactKey
from whypod.kube.pods import Pod
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Toleration
from whypod.kube.visibility import VisibleNamespaces
from whypod.kube.workloads import WorkloadKey
from whypod.placement.requests import host_ports, pod_requests
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask


@dataclass(frozen=True, slots=True)
class HiddenPod:
    """Another team's pod: what it takes to decide whether to move it, and no name, namespace or labels."""

    node_name: str
    priority: int
    deletion_time: Millis | None
    is_node_agent: bool
    claim_count: int
    _key: FactKey = field(repr=False)

    @classmethod
    def of(cls, pod: Pod) -> "HiddenPod":
        return cls(pod.node_name, pod.priority, pod.deletion_time, is_node_agent(pod), claim_count(pod), pod.key)


AnyPod = Pod | HiddenPod


def is_node_agent(pod: AnyPod) -> bool:
    """Whether the pod is a static pod or a DaemonSet's, which comes straight back if it is removed."""
    if isinstance(pod, HiddenPod):
        return pod.is_node_agent
    return pod.is_static or (pod.owner is not None and pod.owner.kind == "DaemonSet")


def claim_count(pod: AnyPod) -> int:
    return pod.claim_count if isinstance(pod, HiddenPod) else len(pod.claim_names)


def hide_if_out_of_scope(visible: VisibleNamespaces, pod: Pod) -> AnyPod:
    return pod if visible.includes(pod.namespace) else HiddenPod.of(pod)


def without_pods(state: ClusterState, pods: Iterable[AnyPod]) -> ClusterState:
    return state.changed(removals=[_key_of(pod) for pod in pods])


def _key_of(pod: AnyPod) -> FactKey:
    return pod._key if isinstance(pod, HiddenPod) else pod.key


def pods_on_node(state: ClusterState, node_name: str) -> list[AnyPod]:
    return [hide_if_out_of_scope(state.visible, pod) for pod in state.pods.on_nodes([node_name])]


@cached()
def resource_users(state: ClusterState, resource: str, node_name: str) -> list[tuple[AnyPod, int]]:
    """Return the pods on a node that request a resource, each with its request, largest first."""
    users = [(pod, amount) for pod, amount in state.pods.users(resource, node_name) if amount]
    users.sort(key=lambda user: (-user[1], user[0].full_name))
    visible = state.visible
    return [(hide_if_out_of_scope(visible, pod), amount) for pod, amount in users]


def pending_resizes(state: ClusterState, resource: str, node_name: str) -> list[tuple[AnyPod, int, int]]:
    """Return the pods on a node that wait to be granted more, each with its granted and its counted request."""
    found = []
    is_possible = resource != "pods" and any(pod.resize for pod in state.pods.on_nodes([node_name]))
    for pod, size in state.pods.users(resource, node_name) if is_possible else ():
        granted = (
            pod_requests(pod.spec, state.release, _as_granted(pod).resize).get(resource, 0) if pod.resize else size
        )
        if granted < size:
            found.append((pod, granted, size))
    found.sort(key=lambda each: (-each[2], each[0].full_name))
    return [(hide_if_out_of_scope(state.visible, pod), granted, size) for pod, granted, size in found]


def without_pending_resizes(state: ClusterState, pods: Collection[AnyPod]) -> ClusterState:
    keys = {_key_of(pod) for pod in pods}
    neighbours = state.pods.on_nodes({pod.node_name for pod in pods})
    return state.changed([_as_granted(pod) for pod in neighbours if pod.key in keys])


def _as_granted(pod: Pod) -> Pod:
    """The pod as it counts without its pending resize, which is how one with an infeasible resize counts."""
    return replace(pod, resize=pod.resize and replace(pod.resize, infeasible=True))


def without_terminating_pods(state: ClusterState) -> ClusterState:
    return without_pods(state, state.pods.listed(lambda batch: batch.terminating.nonzero()[0]))


def with_pods_bound(state: ClusterState, pods: Iterable[Pod]) -> ClusterState:
    """Return the state with these pods on their nodes. Those that it has stay as they are in all else."""
    return state.changed(
        replace(state.pods.find(pod.namespace, pod.name) or pod, node_name=pod.node_name) for pod in pods
    )


def total_requested(state: ClusterState, resource: str, rows: list[int]) -> int:
    """Return how much of a resource the pods on these nodes request together."""
    total: int = sum(state.pods.used(resource)[rows].tolist())
    return total


def total_free(state: ClusterState, resource: str, nodes: Mask) -> int:
    """Return how much of a resource these nodes have free together."""
    free = state.nodes.allocatable(resource) - state.pods.used(resource)
    # As floats, since the sum over many nodes can exceed 64 bits.
    return int(free.sum(dtype=float, where=nodes & (free > 0)))


def has_pods_below_priority(state: ClusterState, priority: int, nodes: Mask) -> bool:
    """Whether a pod of any namespace with a lower priority is on one of these nodes."""
    return bool(state.pods.select(lambda batch: (batch.priorities < priority).nonzero()[0]).on(nodes))


def host_ports_in_use(state: ClusterState, node_name: str) -> set[int]:
    return {port.host_port for pod in state.pods.on_nodes([node_name]) for port in host_ports(pod.spec, state.release)}


def find_pod(state: ClusterState, namespace: str, name: str) -> Pod | None:
    """Return the pod of this name, or None if it does not exist or is hidden."""
    return state.pods.find(namespace, name) if state.visible.includes(namespace) else None


def unbound_pods(state: ClusterState) -> list[Pod]:
    """Return the visible pods that have no node."""
    return state.visible.seen(state.pods.listed(lambda batch: batch.unbound))


def unbound_workloads(state: ClusterState) -> Iterable[tuple[WorkloadKey, list[Pod]]]:
    """Return the visible workloads that have pods without a node, each with those pods."""
    return (entry for entry in state.unbound_by_workload.items() if state.visible.includes(entry[0].namespace))


def placed_pods(
    state: ClusterState, selector: LabelSelector, namespaces: Collection[str] | None, most: int
) -> list[Pod]:
    """Return the first visible pods on nodes that match a selector, in these namespaces or in all."""
    return state.pods.matching(selector, namespaces).visible_only().pods(most)


def claim_users(state: ClusterState, namespace: str, claim_name: str) -> list[Pod]:
    """Return the visible pods on nodes that use a claim."""
    return state.pods.select(lambda batch: batch.claim_users.get((namespace, claim_name), [])).visible_only().pods()


def owned_pods(state: ClusterState) -> Iterator[Pod]:
    """Yield the visible pods that have an owner."""
    return (pod for pod in state.pods if pod.owner and state.visible.includes(pod.namespace))


def distinct_pods(state: ClusterState) -> list[Pod]:
    """Return one visible pod for each owner and spec, and every one without an owner. Static pods are left out."""
    return state.visible.seen(_distinct_pods(state))


def hidden_tolerations(state: ClusterState) -> set[Toleration]:
    """Return the tolerations of other teams' pods. They are for judging taints, and must not be printed."""
    hidden = (pod for pod in _distinct_pods(state) if not state.visible.includes(pod.namespace))
    return {each for pod in hidden for each in pod.spec.tolerations}


@cached()
def _distinct_pods(state: ClusterState) -> list[Pod]:
    pods = []
    for layer in state.pods.layers:
        owners, specs, slots = layer.batch.owners, layer.batch.specs, layer.alive.nonzero()[0]
        is_bare = owners.where(lambda each: each[1] is None)[slots]
        codes = np.where(is_bare, -1 - slots, owners.codes[slots] * len(specs.values) + specs.codes[slots])
        pods += layer.pods(slots[np.unique(codes, return_index=True)[1]])
    return [pod for pod in pods if not pod.is_static]


def has_pods_with_claims(state: ClusterState) -> bool:
    return any(pod.claim_names for layer in state.pods.layers for pod in layer.batch.examples)


def has_only_handwritten_pods(state: ClusterState) -> bool:
    """Whether there are pods, and none of them came from a real cluster."""
    return next(iter(state.pods), None) is not None and all(pod.handwritten for pod in state.pods)
