"""Advice to supply what the present nodes lack: a device, a label, huge pages, or a pod to be beside."""

import dataclasses
from collections.abc import Iterator

from msgspec.structs import replace

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import Edit, Effect, Risk, relabelled
from whypod.advice.fixes.new_nodes import (
    enlarged,
)
from whypod.advice.fixes.remedies import pod_affinity, selectors, spread
from whypod.advice.fixes.remedies.blocker_on_nodes import MOST_NODE_SETS, BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.remedies.missing_nodes import missing_kind_of_node
from whypod.kube.node_labels import is_set_by_people
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.podspec import PodAffinity, PodSpec
from whypod.placement.rules.inter_pod_affinity import AffinityDirection, PodAffinityBlocker
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.rules.pod_topology_spread import SpreadBlocker


def with_device(attempt: FixAttempt, supply: Edit, resource: str, meant: list[BlockerOnNodes]) -> Iterator[Edit]:
    """The advice that brings a device to the nearest node and, if the pod selects no node, to add one that has it."""
    if not attempt.evaluation.groups:
        yield supply
        return
    nearest = meant or blockers_on(attempt, node_sets(attempt.evaluation)[0])
    # Without a node that it selects, adding one is a fix of its own.
    action = supply.action if meant else supply.action.removesuffix(", or add such nodes")
    yield dataclasses.replace(supply, action=action, effect=_room_on(nearest[0]))
    for edit in () if meant else missing_kind_of_node(attempt, nearest):
        yield dataclasses.replace(edit, action=f"{edit.action}, whose device plugin advertises {resource}")


def supply_edits(blocked: BlockerOnNodes) -> Iterator[Edit]:
    """The edits that supply what a blocker says is missing."""
    if isinstance(blocked.blocker, NodeAffinityBlocker):
        yield from selectors.pool_edits(blocked, blocked.blocker)
    if blocked.rejection.mask.all() and (action := _supply_action(blocked)):
        yield Edit(action=action, risk=Risk.MEDIUM, breadth=2.2, by_hand=True, effect=_once_supplied(blocked))


def one_more_neighbour(attempt: FixAttempt) -> Iterator[Edit]:
    """Run another of the pods that it must be beside, when each of them has one of its replicas already."""
    affinity = attempt.pod.spec.affinity
    if len(affinity.pod_affinity.required) != 1 or not affinity.pod_anti_affinity.required:
        return
    for node_set in node_sets(attempt.evaluation)[:MOST_NODE_SETS]:
        blocked, *others = blockers_on(attempt, node_set)
        blocker = blocked.blocker
        if others or not isinstance(blocker, PodAffinityBlocker) or blocker.direction is not AffinityDirection.AFFINITY:
            continue
        if blocker.pods.count and blocker.term.topology_key == HOSTNAME_LABEL:
            action = f"get one more pod with {blocker.term.label_selector} running, on {blocked.node.name}"
            yield Edit(action=action, risk=Risk.MEDIUM, breadth=2.2, by_hand=True, effect=_once_supplied(blocked))
            return


def _room_on(blocked: BlockerOnNodes) -> Effect:
    """The effect of advice after which the nearest node has all the resources that the pod requests."""
    return lambda state, pod: (state.changed([enlarged(blocked.attempt, state.nodes[blocked.row])]), pod)


def _once_supplied(blocked: BlockerOnNodes) -> Effect:
    """The effect of supplying what a blocker says is missing, so that the search sees what else is in the way."""
    match blocked.blocker:
        case SpreadBlocker(constraint=constraint):
            labelled = relabelled(constraint.topology_key, "any", blocked.node)
            return lambda state, pod: (state.changed([replace(state.nodes[blocked.row], labels=labelled.labels)]), pod)
        case PodAffinityBlocker():
            return lambda state, pod: (state, replace(pod, spec=_without_pod_affinity(pod.spec)))
    return _room_on(blocked)


def _without_pod_affinity(spec: PodSpec) -> PodSpec:
    return replace(spec, affinity=replace(spec.affinity, pod_affinity=PodAffinity()))


def _supply_action(blocked: BlockerOnNodes) -> str | None:
    """Say how to supply what is missing, or return None if a near miss is the likelier explanation."""
    match blocker := blocked.blocker:
        case SpreadBlocker(domain=None) if not any(spread.notes(blocked, blocker)):
            key = blocker.constraint.topology_key
            if is_set_by_people(key, blocked.review.context.pool_labels):
                return f"give the nodes the label {key}"
        case PodAffinityBlocker(direction=AffinityDirection.AFFINITY) if not blocker.pods.count:
            return pod_affinity.supply_action(blocked, blocker)
        case ResourceBlocker(allocatable=0) if blocker.resource.startswith("hugepages-"):
            return f"set aside {blocker.resource} on a node, and restart its kubelet"
    return None
