"""Chooses among the edits that bring something new into the cluster, such as a node, a label or a device.

None of them can be verified. Advice to add a node is tried where it is made. Other advice has an `effect`, with which
the search tries it.
"""

from collections.abc import Iterator

from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, Risk
from whypod.advice.fixes.new_nodes import (
    new_node_would_fit,
)
from whypod.advice.fixes.remedies import taints
from whypod.advice.fixes.remedies.blocker_on_nodes import MOST_NODE_SETS, BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.remedies.devices import explain_absence, similar_resource
from whypod.advice.fixes.remedies.full_nodes import is_lack_of_room, more_room
from whypod.advice.fixes.remedies.missing_nodes import (
    in_a_new_domain,
    larger_behind_taints,
    missing_kind_of_node,
    tolerate_empty_pool,
)
from whypod.advice.fixes.remedies.supplies import one_more_neighbour, supply_edits, with_device
from whypod.kube.quantity import is_extended
from whypod.placement.devices.claims import extended_resources
from whypod.placement.rules.node_resources_fit import checked_requests
from whypod.placement.rules.taint_toleration import TaintBlocker


def capacity_edits(attempt: FixAttempt) -> Iterator[Edit]:
    evaluation = attempt.evaluation
    if not len(attempt.state.nodes) and attempt.review.lacks_node_import:
        yield Edit(action="import the cluster's nodes too, from kubectl get nodes -o json", risk=Risk.LOW, by_hand=True)
        return
    if not len(attempt.state.nodes):
        yield Edit(action="add a node", topic=ADD_NODE, risk=Risk.LOW, by_hand=True)
    if edit := tolerate_empty_pool(attempt):
        yield edit
        return
    candidates = [blockers_on(attempt, each) for each in node_sets(evaluation, evaluation.meant)[:MOST_NODE_SETS]]
    from_classes = extended_resources(attempt.state, attempt.pod.spec)
    for resource, requested in checked_requests(evaluation.filter_input).items():
        needs_plugin = is_extended(resource) and resource not in from_classes
        if requested and needs_plugin and not attempt.state.nodes.allocatable(resource).any():
            if not similar_resource(attempt.state, resource) and (edit := explain_absence(attempt, resource).edit):
                yield from with_device(attempt, edit, resource, candidates[0] if candidates else [])
            return
    nearest = blockers_on(attempt, node_sets(evaluation)[0]) if evaluation.groups else []
    for blocked in nearest:
        yield from supply_edits(blocked)
    yield from one_more_neighbour(attempt)
    if nearest and not candidates:
        yield from missing_kind_of_node(attempt, nearest)
    crowded = (list(more_room(attempt, found)) for found in candidates if all(map(is_lack_of_room, found)))
    if edits := next(filter(None, crowded), None):
        yield from edits
    elif edit := next(larger_behind_taints(attempt), None) or next(in_a_new_domain(attempt, candidates), None):
        yield edit
    elif candidates and evaluation.meant.all():
        are_reserved = all(any(map(_is_reserved_by_taint, found)) for found in candidates)
        if are_reserved and new_node_would_fit(attempt, candidates[0][0].node, {}):
            yield Edit(action="add a pool without taints", risk=Risk.MEDIUM, breadth=3, by_hand=True)


def _is_reserved_by_taint(blocked: BlockerOnNodes) -> bool:
    if not isinstance(blocked.blocker, TaintBlocker) or any(taints.notes(blocked, blocked.blocker)):
        return False
    return not blocked.review.context.taints.is_transient(blocked.blocker.taint)
