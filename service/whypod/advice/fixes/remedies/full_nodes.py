"""Advice for a pod that the nodes it was meant for have no room for: add a node, or make room on one."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, Effect, Risk
from whypod.advice.fixes.new_nodes import (
    is_tied_to_a_host,
    new_node_would_fit,
)
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes
from whypod.advice.fixes.remedies.requests import unit_slip
from whypod.advice.text.names import name_pods
from whypod.advice.text.phrases import counted, listed
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.quantity import describe_amount
from whypod.kube.virtual_nodes import virtual_node_label
from whypod.placement.devices.blockers import DeviceBlocker, DeviceClaimBlocker
from whypod.placement.evaluation import competing_nominated_pods
from whypod.placement.filters import Rule
from whypod.placement.rules import RULES
from whypod.placement.rules.inter_pod_affinity import PodAffinityBlocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import AnyPod, is_node_agent, pods_on_node, resource_users, total_free, without_pods

_VOLUME_RULES = (Rule.VOLUME_BINDING, Rule.VOLUME_ZONE)
_NODE_AGENT_PRIORITY = 2_000_000_000
_NODE_CRITICAL_PRIORITY = 2_000_001_000
_DEFAULT_MAX_PODS = 110


def is_lack_of_room(blocked: BlockerOnNodes) -> bool:
    """Whether an empty node of the same sort would not have this blocker."""
    blocker = blocked.blocker
    if isinstance(blocker, PodAffinityBlocker):
        return blocked.rejection.resolvable and blocker.term.topology_key == HOSTNAME_LABEL
    if isinstance(blocker, ResourceBlocker):
        slipped = blocker.parts and unit_slip(blocker.resource, blocker.parts[0], blocker.allocatable)
        return blocker.allocatable > 0 and not slipped
    if isinstance(blocker, DeviceBlocker | DeviceClaimBlocker):
        return isinstance(blocker, DeviceBlocker) and bool(blocker.holding_claims)
    return RULES[blocked.rejection.rule].helped_by_new_node


def more_room(attempt: FixAttempt, found: list[BlockerOnNodes]) -> Iterator[Edit]:
    """The edits that give the pod room, given the blockers on one node set, all of which are a lack of room."""
    node, pod = found[0].node, attempt.pod
    if virtual_node_label(node):
        return
    resources = [each.blocker for each in found if isinstance(each.blocker, ResourceBlocker)]
    too_large = [each for each in resources if each.requested > _left_by_node_agents(found[0], each.resource)]
    pool = node.pool(attempt.review.context.pool_labels)
    # Such a cluster is most often a virtual machine on a laptop, where a second node adds nothing.
    is_standalone = len(attempt.state.nodes) == 1 and not pool
    if len(found) == 1 and resources and resources[0].resource == "pods":
        action = f"raise the kubelet's maxPods on {node.name}, if it has addresses to spare"
        breadth = 2.5 if is_standalone or _has_outgrown_default_pod_limit(found[0]) else 3.5
        yield Edit(action=action, risk=Risk.MEDIUM, breadth=breadth, by_hand=True, effect=_one_more_pod_slot(node))
    if attempt.target.kind == "DaemonSet" and pod.pinned_node:
        # Evicting the holder of a port would only make that one wait, and pods with claimed devices are not preempted.
        is_futile = any(each.rejection.rule in (Rule.DYNAMIC_RESOURCES, Rule.NODE_PORTS) for each in found)
        if not too_large and not is_futile and pod.priority < _NODE_AGENT_PRIORITY:
            yield from _higher_priority(found)
        return
    placed = [each for each in attempt.state.pods_of(attempt.review.workload_key) if each.node_name]
    placed = [each for each in placed if each.deletion_time is None]
    is_in_own_way = not resources and any(each.node_name == node.name for each in placed)
    is_one_revision = all((each.owner, each.spec) == (pod.owner, pod.spec) for each in placed)
    has_too_many = is_in_own_way and is_one_revision and not attempt.review.hypothetical
    if has_too_many and attempt.target.kind in ("Deployment", "StatefulSet", "ReplicaSet"):
        yield _fewer_replicas(attempt, placed)
    ties = [rejection for rejection in attempt.evaluation.rejections if rejection.selects_nodes]
    if is_tied_to_a_host(attempt):
        yield from _smaller_neighbour(found)
        return
    if not new_node_would_fit(attempt, node, {}):
        return
    where = f" to pool {pool}" if pool else "" if too_large else f" like {node.name}"
    is_zonal = ZONE_LABEL in pod.spec.node_selector or any(rejection.rule in _VOLUME_RULES for rejection in ties)
    is_zonal |= any(key == ZONE_LABEL for key in _topology_keys(pod.spec))
    if is_zonal and ZONE_LABEL in node.labels:
        where += f" in {node.labels[ZONE_LABEL]}"
    if too_large:
        need = f"{describe_amount(too_large[0].resource, too_large[0].requested)} {too_large[0].resource}"
        action = f"add a larger node{where}, with at least {need} free"
    elif is_standalone and len(resources) == len(found) and {each.resource for each in resources} <= {"cpu", "memory"}:
        action = f"give {node.name} more {listed(each.resource for each in resources)}, or add a node{where}"
    else:
        action = f"add a node{where}"
    yield Edit(action=action, topic=ADD_NODE, risk=Risk.MEDIUM, breadth=3, by_hand=True)


def _left_by_node_agents(blocked: BlockerOnNodes, resource: str) -> int:
    """How much of a resource a new node like the nearest one has once its DaemonSet pods run."""
    users = resource_users(blocked.state, resource, blocked.node.name)
    taken = sum(size for pod, size in users if is_node_agent(pod))
    return int(blocked.state.nodes.allocatable(resource)[blocked.row]) - taken


def _has_outgrown_default_pod_limit(blocked: BlockerOnNodes) -> bool:
    """Whether the nearest node is half idle, with a pod limit that is not a provider's count of addresses."""
    state, node = blocked.state, blocked.state.nodes.named([blocked.node.name])
    size = {each: int(state.nodes.allocatable(each)[blocked.row]) for each in ("pods", "cpu", "memory")}
    is_idle = all(2 * total_free(state, each, node) >= size[each] for each in ("cpu", "memory"))
    return is_idle and size["pods"] >= _DEFAULT_MAX_PODS


def _one_more_pod_slot(node: Node) -> Effect:
    def raised(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
        limit = {"pods": str(len(pods_on_node(state, node.name)) + len(competing_nominated_pods(state, pod)) + 1)}
        return state.changed([replace(node, allocatable=node.allocatable | limit)]), pod

    return raised


def _higher_priority(found: list[BlockerOnNodes]) -> Iterator[Edit]:
    """Raise a DaemonSet's priority, so that its pod preempts others. As in the scheduler, the more important stay.

    Predicting the preemption in full would take ten times as long as the rest of the explanation.
    """
    victims: list[AnyPod] = []
    for blocked in found:
        if not isinstance(blocker := blocked.on_nearest, ResourceBlocker):
            continue
        users = resource_users(blocked.state, blocker.resource, blocked.node.name)
        lower = [(pod, size) for pod, size in users if pod.priority < _NODE_CRITICAL_PRIORITY]
        kept = sum(size for pod, size in users if pod.priority >= _NODE_CRITICAL_PRIORITY)
        spare = blocker.allocatable - kept - blocker.requested
        for pod, size in sorted((each for each in lower if each[0] not in victims), key=lambda each: -each[0].priority):
            if size <= spare:
                spare -= size
            else:
                victims.append(pod)
        if spare < 0:
            return
    if victims:
        action = "give the DaemonSet a higher priority, such as system-node-critical, so that it can evict other pods"
        yield Edit(
            action=action,
            risk=Risk.MEDIUM,
            by_hand=True,
            effect=_without(tuple(victims)),
            stopped_pods=tuple(victims),
            caution="The scheduler may pick other pods, and does the same on any other full node.",
        )


def _without(pods: tuple[AnyPod, ...]) -> Effect:
    return lambda state, pod: (without_pods(state, pods), pod)


def _fewer_replicas(attempt: FixAttempt, placed: list[Pod]) -> Edit:
    """Scale down to the replicas that have a node. A StatefulSet gives up its last ordinals, even if those run."""
    action = f"scale it to {counted(len(placed), 'replica')}"
    edit = Edit(action=action, risk=Risk.MEDIUM, breadth=3.2, by_hand=True, weakens=True)
    if attempt.target.kind != "StatefulSet":
        return edit
    by_ordinal = sorted([*placed, *attempt.review.waiting_replicas], key=lambda pod: (len(pod.name), pod.name))
    removed = by_ordinal[len(placed) :]
    stopped = tuple(each for each in removed if each.node_name)
    # A waiting pod that stays has to fit in the room that the others leave.
    stays = all(each.name != attempt.pod.name for each in removed)
    return dataclasses.replace(edit, stopped_pods=stopped, effect=_without(stopped) if stays else None)


def _smaller_neighbour(found: list[BlockerOnNodes]) -> Iterator[Edit]:
    """Lower the largest request on the only node that a pod can use, if half of it would make the room."""
    blocked, blocker = found[0], found[0].on_nearest
    if len(found) > 1 or not isinstance(blocker, ResourceBlocker) or blocker.resource not in ("cpu", "memory"):
        return
    resource, missing = blocker.resource, blocker.requested - blocker.free
    for pod, size in resource_users(blocked.state, resource, blocked.node.name)[:1]:
        if size >= 2 * missing:
            action = (
                f"lower the {resource} request of {name_pods([pod])} by {describe_amount(resource, missing)}, "
                f"if it uses that much less, or else give {blocked.node.name} more {resource}"
            )
            yield Edit(action=action, risk=Risk.MEDIUM, breadth=3.5, by_hand=True, weakens=True)


def _topology_keys(spec: PodSpec) -> Iterator[str]:
    """The labels whose domains the pod's required affinities and spread constraints count in."""
    yield from (term.topology_key for term in spec.affinity.pod_affinity.required)
    yield from (term.topology_key for term in spec.affinity.pod_anti_affinity.required)
    hard = (each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule")
    yield from (each.topology_key for each in hard)
