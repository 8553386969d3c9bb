"""Places several pods one after another, to find how many of a workload's replicas get a node."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from whypod.kube.pods import Pod
from whypod.kube.replicas import ORDINAL_LABELS, Replica, next_replica
from whypod.kube.workloads import Workload
from whypod.placement.daemon_sets import daemon_set_nodes
from whypod.placement.devices.demands import claims_once_placed
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import Rule
from whypod.placement.hypothetical_volumes import with_new_claims, with_pod_placed
from whypod.placement.plugins import applying_rules
from whypod.placement.requests import host_ports
from whypod.placement.rules.node_resources_fit import checked_requests
from whypod.placement.scores import rank
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Numbers

MOST_PLACED_SINGLY = 200
# `room_per_node` accounts for these. If any other rule applies to the pods, they are placed one by one.
_COUNTED_RULES = {
    *(Rule.NODE_UNSCHEDULABLE, Rule.NODE_NAME, Rule.TAINT_TOLERATION, Rule.NODE_AFFINITY),
    *(Rule.NODE_PORTS, Rule.NODE_RESOURCES_FIT),
}


class ReplicaFit(NamedTuple):
    """How many replicas a workload wants, and how many of them fit."""

    wanted: int
    fitting: int
    is_exact: bool = True
    """Whether all were counted. If counting stopped early, more may fit."""


def wanted_count(state: ClusterState, workload: Workload | None) -> int:
    """Return how many pods a workload wants. A bare pod, for which `workload` is None, counts as one."""
    if workload is None:
        return 1
    if workload.replicas is not None or workload.template is None:
        return workload.replicas or 0
    return int(daemon_set_nodes(state.nodes, workload.template).wanted.sum())


def fit_replicas(state: ClusterState, first: Pod, workload: Workload | None) -> ReplicaFit:
    """Count the replicas that fit. `first` must have been through admission, and its claims must be in the state."""
    wanted, feasible = wanted_count(state, workload), evaluate(state, first).feasible_count
    if first.spec.scheduling_gates:
        return ReplicaFit(wanted, 0)
    if workload is None or wanted <= 1 or not feasible or workload.kind == "DaemonSet":
        return ReplicaFit(wanted, min(wanted, feasible))
    if compete_only_for_resources(state, [first]):
        return ReplicaFit(wanted, room_for(state, first, wanted))
    fitting = sum(1 for _ in place_replicas(state, first, workload))
    return ReplicaFit(wanted, fitting, is_exact=fitting == wanted or fitting < MOST_PLACED_SINGLY)


def evaluate_first_unplaced(state: ClusterState, first: Pod, workload: Workload, fit: ReplicaFit) -> Evaluation:
    """Evaluate the replica that comes after the last one that fits."""
    if compete_only_for_resources(state, [first]):
        room = enumerate(room_per_node(state, first, fit.wanted).tolist())
        placed = (
            replace(first, name=f"{first.name}-{row}-{n}", node_name=state.nodes[row].name)
            for row, count in room
            for n in range(count)
        )
        return evaluate(state.changed(placed), first)
    *_, state = place_replicas(state, first, workload)
    replica = next(islice(replicas_of(first, workload), fit.fitting, None))
    return evaluate(with_new_claims(state, replica.claims), replica.pod)


def place_replicas(state: ClusterState, first: Pod, workload: Workload | None) -> Iterator[ClusterState]:
    """Yield the state after each replica is placed, until one finds no node."""
    for replica in islice(replicas_of(first, workload), min(wanted_count(state, workload), MOST_PLACED_SINGLY)):
        state, pod = with_new_claims(state, replica.claims), replica.pod
        [node_name] = place_in_turn(state, [pod])
        if node_name is None:
            return
        state = with_pod_placed(state, pod, node_name)
        yield state


def replicas_of(first: Pod, workload: Workload | None, present: Iterable[str] = ()) -> Iterator[Replica]:
    """Yield the workload's replicas, which differ from the first only in their names and claims.

    They leave out the names of the `present` pods.
    """
    yield Replica(first, ())
    taken = {first.name, *present}
    while workload is not None:
        replica = next_replica(workload, first.own_spec, taken)
        own_labels = {key: value for key, value in replica.pod.labels.items() if key in ORDINAL_LABELS}
        spec = replace(first.own_spec, volumes=replica.pod.spec.volumes)
        pod = replace(replica.pod, spec=spec, labels=first.labels | own_labels, handwritten=first.handwritten)
        taken.add(pod.name)
        yield Replica(pod, replica.claims)


def place_in_turn(state: ClusterState, pods: Sequence[Pod]) -> Iterator[str | None]:
    """Yield each pod's node, or None. Each takes the node that scores best once those before it have theirs."""
    for pod in pods:
        ranking = rank(evaluate(state, pod))
        node_name = state.nodes[int(ranking.rows[0])].name if ranking else None
        if node_name:
            state = state.changed([*claims_once_placed(state, pod, node_name), replace(pod, node_name=node_name)])
        yield node_name


def count_placed(state: ClusterState, pods: Sequence[Pod]) -> int:
    """Return how many of the pods get a node."""
    if not compete_only_for_resources(state, pods):
        return sum(node_name is not None for node_name in place_in_turn(state, pods))
    return room_for(state, pods[0], len(pods))


def room_for(state: ClusterState, first: Pod, count: int) -> int:
    """Return how many of `count` copies of a pod fit, if they compete only for resources."""
    return min(int(room_per_node(state, first, count).sum()), count)


def room_per_node(state: ClusterState, first: Pod, count: int) -> Numbers:
    """Return how many copies of a pod each node's scarcest resource allows, if they compete only for resources."""
    evaluation = evaluate(state, first)
    feasible, filter_input = evaluation.feasible, evaluation.filter_input
    has_ports = any(host_ports(first.spec, state.release)) and filter_input.profile.runs(
        Rule.NODE_PORTS.value, "filter"
    )
    room = np.where(feasible, 1 if has_ports else count, 0)
    for resource, requested in checked_requests(filter_input).items():
        if requested:
            room = np.minimum(room, (state.nodes.allocatable(resource) - state.pods.used(resource)) // requested)
    return room * feasible


def compete_only_for_resources(state: ClusterState, pods: Sequence[Pod]) -> bool:
    """Whether the pods are alike and affect each other only through resources and host ports."""
    first = pods[0]
    return not (
        first.spec.volumes
        or applying_rules(state, first) - _COUNTED_RULES
        or any((pod.spec, pod.labels, pod.pinned_node) != (first.spec, first.labels, first.pinned_node) for pod in pods)
        or state.pods.nominated
    )
