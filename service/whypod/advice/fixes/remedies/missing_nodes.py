"""Advice to add a node that is unlike the present ones: with other labels, in another domain, or larger."""

import dataclasses
from collections.abc import Iterator
from functools import reduce

from whypod.advice.autoscaling.implied_labels import zones_of_volumes
from whypod.advice.autoscaling.pools import pools_of
from whypod.advice.autoscaling.prospects import is_meant, prospect
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, Risk, chained
from whypod.advice.fixes.new_nodes import (
    is_tied_to_a_host,
    labels_meeting,
    new_node_would_fit,
)
from whypod.advice.fixes.remedies import selectors, taints
from whypod.advice.fixes.remedies.blocker_on_nodes import MOST_NODE_SETS, BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.remedies.full_nodes import is_lack_of_room, more_room
from whypod.advice.fixes.remedies.tolerations import add_toleration
from whypod.advice.text.phrases import listed
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.selectors import equalities
from whypod.placement.filters import Rule, first_row
from whypod.placement.requests import pod_requests
from whypod.placement.rules.inter_pod_affinity import AffinityDirection, PodAffinityBlocker
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.rules.pod_topology_spread import SpreadBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.columns import has_any


def missing_kind_of_node(attempt: FixAttempt, nearest: list[BlockerOnNodes]) -> Iterator[Edit]:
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


def in_a_new_domain(attempt: FixAttempt, candidates: list[list[BlockerOnNodes]]) -> Iterator[Edit]:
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


def larger_behind_taints(attempt: FixAttempt) -> Iterator[Edit]:
    """Add a larger node and a toleration, for a pod that needs both to use the nodes it was meant for."""
    nodes, suitable = attempt.state.nodes, attempt.evaluation.meant
    shortages = (each for each in attempt.evaluation.rejections if each.rule is Rule.NODE_RESOURCES_FIT)
    if all(has_any(suitable & ~each.mask) for each in shortages):
        return
    for resource in pod_requests(attempt.pod.spec, attempt.state.release):
        suitable = suitable & (nodes.allocatable(resource) > 0)
    for node_set in node_sets(attempt.evaluation, suitable)[:MOST_NODE_SETS]:
        found = blockers_on(attempt, node_set)
        crowding = [each for each in found if is_lack_of_room(each)]
        if not any(map(_is_larger_than_all, crowding)):
            continue
        tolerations = [_intended_toleration(each) for each in found if each not in crowding]
        if all(tolerations):
            for larger in more_room(attempt, crowding):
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


def tolerate_empty_pool(attempt: FixAttempt) -> Edit | None:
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
