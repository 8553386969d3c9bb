"""Edits that bring something new into the cluster, such as a node, a label or a device, and cannot be verified.

Advice to add a node is tried here. Other advice has an `effect`, with which the search tries it.
"""

import dataclasses
from collections.abc import Iterator
from functools import reduce

from msgspec.structs import replace

from whypod.advice.autoscaling.implied_labels import zones_of_volumes
from whypod.advice.autoscaling.pools import pools_of
from whypod.advice.autoscaling.prospects import is_meant, prospect
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, Effect, Risk, chained, relabelled
from whypod.advice.fixes.new_nodes import (
    enlarged,
    is_tied_to_a_host,
    labels_meeting,
    new_node_would_fit,
)
from whypod.advice.fixes.remedies import pod_affinity, selectors, spread, taints
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.remedies.devices import explain_absence, similar_resource
from whypod.advice.fixes.remedies.requests import unit_slip
from whypod.advice.fixes.remedies.tolerations import add_toleration
from whypod.advice.text.names import name_pods
from whypod.advice.text.phrases import counted, listed
from whypod.kube.node_labels import is_set_by_people
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodAffinity, PodSpec
from whypod.kube.quantity import describe_amount, is_extended
from whypod.kube.selectors import equalities
from whypod.kube.virtual_nodes import virtual_node_label
from whypod.placement.devices.blockers import DeviceBlocker, DeviceClaimBlocker
from whypod.placement.devices.claims import extended_resources
from whypod.placement.evaluation import competing_nominated_pods
from whypod.placement.filters import Rule, first_row
from whypod.placement.requests import pod_requests
from whypod.placement.rules import RULES
from whypod.placement.rules.inter_pod_affinity import AffinityDirection, PodAffinityBlocker
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker, checked_requests
from whypod.placement.rules.pod_topology_spread import SpreadBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import has_any
from whypod.placement.visible_pods import AnyPod, is_node_agent, pods_on_node, resource_users, total_free, without_pods

_MOST_NODE_SETS = 5
_VOLUME_RULES = (Rule.VOLUME_BINDING, Rule.VOLUME_ZONE)
_NODE_AGENT_PRIORITY = 2_000_000_000
_NODE_CRITICAL_PRIORITY = 2_000_001_000
_DEFAULT_MAX_PODS = 110


def capacity_edits(attempt: FixAttempt) -> Iterator[Edit]:
    evaluation = attempt.evaluation
    if not len(attempt.state.nodes) and attempt.review.lacks_node_import:
        yield Edit(action="import the cluster's nodes too, from kubectl get nodes -o json", risk=Risk.LOW, by_hand=True)
        return
    if not len(attempt.state.nodes):
        yield Edit(action="add a node", topic=ADD_NODE, risk=Risk.LOW, by_hand=True)
    if edit := _tolerate_empty_pool(attempt):
        yield edit
        return
    candidates = [blockers_on(attempt, each) for each in node_sets(evaluation, evaluation.meant)[:_MOST_NODE_SETS]]
    from_classes = extended_resources(attempt.state, attempt.pod.spec)
    for resource, requested in checked_requests(evaluation.filter_input).items():
        needs_plugin = is_extended(resource) and resource not in from_classes
        if requested and needs_plugin and not attempt.state.nodes.allocatable(resource).any():
            if not similar_resource(attempt.state, resource) and (edit := explain_absence(attempt, resource).edit):
                yield from _with_device(attempt, edit, resource, candidates[0] if candidates else [])
            return
    nearest = blockers_on(attempt, node_sets(evaluation)[0]) if evaluation.groups else []
    for blocked in nearest:
        yield from _supply_edits(blocked)
    yield from _one_more_neighbour(attempt)
    if nearest and not candidates:
        yield from _missing_kind_of_node(attempt, nearest)
    crowded = (list(_more_room(attempt, found)) for found in candidates if all(map(_is_lack_of_room, found)))
    if edits := next(filter(None, crowded), None):
        yield from edits
    elif edit := next(_larger_behind_taints(attempt), None) or next(_in_a_new_domain(attempt, candidates), None):
        yield edit
    elif candidates and evaluation.meant.all():
        are_reserved = all(any(map(_is_reserved_by_taint, found)) for found in candidates)
        if are_reserved and new_node_would_fit(attempt, candidates[0][0].node, {}):
            yield Edit(action="add a pool without taints", risk=Risk.MEDIUM, breadth=3, by_hand=True)


def _with_device(attempt: FixAttempt, supply: Edit, resource: str, meant: list[BlockerOnNodes]) -> Iterator[Edit]:
    """The advice that brings a device to the nearest node and, if the pod selects no node, to add one that has it."""
    if not attempt.evaluation.groups:
        yield supply
        return
    nearest = meant or blockers_on(attempt, node_sets(attempt.evaluation)[0])
    # Without a node that it selects, adding one is a fix of its own.
    action = supply.action if meant else supply.action.removesuffix(", or add such nodes")
    yield dataclasses.replace(supply, action=action, effect=_room_on(nearest[0]))
    for edit in () if meant else _missing_kind_of_node(attempt, nearest):
        yield dataclasses.replace(edit, action=f"{edit.action}, whose device plugin advertises {resource}")


def _missing_kind_of_node(attempt: FixAttempt, nearest: list[BlockerOnNodes]) -> Iterator[Edit]:
    """Add a node for a pod whose selectors and volumes, taken together, allow none of the present nodes."""
    nodes, zone = attempt.state.nodes, next(iter(zones_of_volumes(attempt.evaluation.filter_input)), None)
    selected = nodes.selected_by(attempt.pod.spec)
    if attempt.pod.pinned_node or attempt.pod.spec.node_name:
        return
    if selected.any():
        model, wanted = nodes[first_row(selected)], []
        pools = nodes.pools(attempt.review.context.pool_labels).counts(selected)
        what = f" to pool {next(iter(pools))}" if len(pools) == 1 and None not in pools else ""
        if not what and not selected.all():
            what = f" like {model.name}"
    else:
        unmet = [(each, each.blocker) for each in nearest if isinstance(each.blocker, NodeAffinityBlocker)]
        mismatches = [mismatch for _, blocker in unmet for mismatch in blocker.mismatches]
        notes = (note for each, blocker in unmet for note in selectors.notes(each, blocker))
        is_slip = any(note.code == "SELECTOR_NEAR_MISS" for note in notes)
        if is_slip or not mismatches or any(each.is_by_name for each in mismatches):
            return
        model, wanted = nearest[0].node, [each.requirement for each in mismatches]
        # The labels that the nearest node does have are as necessary as those that it lacks.
        others = (each for each in equalities(attempt.pod.spec.node_selector) if each.key != "kubernetes.io/os")
        what = f" with {listed(dict.fromkeys([*wanted, *others]), 6)}"
    labels = labels_meeting([*wanted, *equalities({ZONE_LABEL: zone} if zone else {})])
    if labels and new_node_would_fit(attempt, model, labels):
        action = f"add a node{what}{f' in {zone}' if zone else ''}"
        yield Edit(action=action, topic=ADD_NODE, risk=Risk.MEDIUM, breadth=1.8, by_hand=True)


def _in_a_new_domain(attempt: FixAttempt, candidates: list[list[BlockerOnNodes]]) -> Iterator[Edit]:
    """Add a node in a further zone or the like, for a pod whose anti-affinity or `minDomains` needs one."""
    for blocked in candidates[0] if candidates and not is_tied_to_a_host(attempt) else ():
        match blocker := blocked.blocker:
            case PodAffinityBlocker() if blocker.direction is not AffinityDirection.AFFINITY:
                key = blocker.term.topology_key
            case SpreadBlocker(lacks_domains=True) if blocker.domain is not None:
                key = blocker.constraint.topology_key
            case _:
                continue
        if key != HOSTNAME_LABEL and new_node_would_fit(attempt, blocked.node, {key: "a new domain"}):
            where = "in a further zone" if key == ZONE_LABEL else f"with a new value of {key}"
            yield Edit(action=f"add a node {where}", topic=ADD_NODE, risk=Risk.MEDIUM, breadth=3, by_hand=True)
        return


def _room_on(blocked: BlockerOnNodes) -> Effect:
    """The effect of advice after which the nearest node has all the resources that the pod requests."""
    return lambda state, pod: (state.changed([enlarged(blocked.attempt, state.nodes[blocked.row])]), pod)


def _larger_behind_taints(attempt: FixAttempt) -> Iterator[Edit]:
    """Add a larger node and a toleration, for a pod that needs both to use the nodes it was meant for."""
    nodes, suitable = attempt.state.nodes, attempt.evaluation.meant
    shortages = (each for each in attempt.evaluation.rejections if each.rule is Rule.NODE_RESOURCES_FIT)
    if all(has_any(suitable & ~each.mask) for each in shortages):
        return
    for resource in pod_requests(attempt.pod.spec, attempt.state.release):
        suitable = suitable & (nodes.allocatable(resource) > 0)
    for node_set in node_sets(attempt.evaluation, suitable)[:_MOST_NODE_SETS]:
        found = blockers_on(attempt, node_set)
        crowding = [each for each in found if _is_lack_of_room(each)]
        if not any(map(_is_larger_than_all, crowding)):
            continue
        tolerations = [_intended_toleration(each) for each in found if each not in crowding]
        if all(tolerations):
            for larger in _more_room(attempt, crowding):
                yield reduce(_with_toleration, filter(None, tolerations), larger)


def _is_larger_than_all(blocked: BlockerOnNodes) -> bool:
    blocker, meant = blocked.blocker, blocked.attempt.evaluation.meant
    if not isinstance(blocker, ResourceBlocker):
        return False
    return blocker.requested > int(blocked.state.nodes.allocatable(blocker.resource)[meant].max())


def _intended_toleration(blocked: BlockerOnNodes) -> Edit | None:
    edits = taints.edits(blocked, blocked.blocker) if isinstance(blocked.blocker, TaintBlocker) else ()
    return next((edit for edit in edits if edit.change_template and edit.risk is Risk.LOW), None)


def _with_toleration(edit: Edit, toleration: Edit) -> Edit:
    both = chained(edit.change_template, toleration.change_template)
    return dataclasses.replace(edit, action=f"{edit.action}, and {toleration.action}", change_template=both)


def _is_reserved_by_taint(blocked: BlockerOnNodes) -> bool:
    if not isinstance(blocked.blocker, TaintBlocker) or any(taints.notes(blocked, blocked.blocker)):
        return False
    return not blocked.review.context.taints.is_transient(blocked.blocker.taint)


def _is_lack_of_room(blocked: BlockerOnNodes) -> bool:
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


def _more_room(attempt: FixAttempt, found: list[BlockerOnNodes]) -> Iterator[Edit]:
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


def _tolerate_empty_pool(attempt: FixAttempt) -> Edit | None:
    """Tolerate the taints of a pool without nodes that the pod selects, if nothing else is in the way."""
    review = attempt.review
    if review.evaluation.meant.any() or review.pod.pinned_node or review.pod.spec.node_name:
        return None
    found = [prospect(review, pool) for pool in pools_of(review.state, review.context) if is_meant(review, pool)]
    if not all(each.blockers for each in found):
        return None
    for each in found:
        taints = [blocker.taint for _, blocker in each.blockers if isinstance(blocker, TaintBlocker)]
        if len(taints) == len(each.blockers) and not any(map(review.context.taints.must_not_be_tolerated, taints)):
            actions, changes = zip(*map(add_toleration, taints), strict=True)
            action = f"{', and '.join(actions)}, so that pool {each.pool} can add a node for it"
            return Edit(action=action, risk=Risk.LOW, change_template=chained(*changes), by_hand=True)
    return None


def _supply_edits(blocked: BlockerOnNodes) -> Iterator[Edit]:
    if isinstance(blocked.blocker, NodeAffinityBlocker):
        yield from selectors.pool_edits(blocked, blocked.blocker)
    if blocked.rejection.mask.all() and (action := _supply_action(blocked)):
        yield Edit(action=action, risk=Risk.MEDIUM, breadth=2.2, by_hand=True, effect=_once_supplied(blocked))


def _one_more_neighbour(attempt: FixAttempt) -> Iterator[Edit]:
    """Run another of the pods that it must be beside, when each of them has one of its replicas already."""
    affinity = attempt.pod.spec.affinity
    if len(affinity.pod_affinity.required) != 1 or not affinity.pod_anti_affinity.required:
        return
    for node_set in node_sets(attempt.evaluation)[:_MOST_NODE_SETS]:
        blocked, *others = blockers_on(attempt, node_set)
        blocker = blocked.blocker
        if others or not isinstance(blocker, PodAffinityBlocker) or blocker.direction is not AffinityDirection.AFFINITY:
            continue
        if blocker.pods.count and blocker.term.topology_key == HOSTNAME_LABEL:
            action = f"get one more pod with {blocker.term.label_selector} running, on {blocked.node.name}"
            yield Edit(action=action, risk=Risk.MEDIUM, breadth=2.2, by_hand=True, effect=_once_supplied(blocked))
            return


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
