"""Keeps the edits that a remedy proposes, for as long as the nodes and the blocker on them stay the same.

They outlast snapshots in which other pods come and go. The search still tries each on the state that is asked about, so
it finds what a search from nothing would. An edit that is kept must not refer to a state, a review or an attempt.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from whypod.advice.fixes.edit import Edit
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes
from whypod.core.caches import Latest, cached
from whypod.kube.pods import Pod
from whypod.kube.quantity import is_extended
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.node_resources_fit import ResourceBlocker
from whypod.placement.rules.node_unschedulable import CordonBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.columns import mask_key
from whypod.placement.state.node_table import NodeTable
from whypod.placement.visible_pods import resource_users

_Inputs = tuple[object, ...]


def kept_or_new(blocked: BlockerOnNodes, propose: Callable[[BlockerOnNodes, Any], Iterable[Edit]]) -> Iterable[Edit]:
    """Return the edits that `propose` gave when its inputs were last the same, or else ask it."""
    review, rejection = blocked.review, blocked.rejection
    if review.from_manifest or (own_inputs := _inputs_of_remedy(blocked)) is None:
        return propose(blocked, blocked.blocker)
    inputs = own_inputs, _inputs_of_every_remedy(blocked)
    actions = tuple(edit.action for edit in blocked.attempt.edits)
    key = review.state.visible, review.pod.key, actions, rejection.rule, rejection.cause, mask_key(blocked.nodes)
    latest = _latest_edits(blocked.state.nodes, key)
    if (edits := latest.find(inputs)) is None:
        latest.keep(inputs, edits := tuple(propose(blocked, blocked.blocker)))
    return edits


@cached(size=384)
def _latest_edits(nodes: NodeTable, key: Hashable) -> Latest[Sequence[Edit]]:
    return Latest()


def _inputs_of_every_remedy(blocked: BlockerOnNodes) -> _Inputs:
    attempt, review = blocked.attempt, blocked.review
    return (
        (blocked.blocker, blocked.row, blocked.pod, blocked.is_selected_by_pod),
        (attempt.target, attempt.evaluation.meant_key),
        (review.pod, len(review.waiting_replicas), review.evaluation.meant_key),
        (review.state.release, review.context.settings),
    )


def _inputs_of_remedy(blocked: BlockerOnNodes) -> _Inputs | None:
    """What else the blocker's remedy reads. None if that may be anything, such as the time, and so nothing is kept."""
    match blocked.blocker:
        case CordonBlocker() | NodeAffinityBlocker():
            return ()
        case TaintBlocker():
            # Such a taint waits for an agent, and the advice depends on that agent's pods.
            return None if any(map(blocked.review.context.taints.must_not_be_tolerated, blocked.node.taints)) else ()
        case ResourceBlocker(resource=resource, allocatable=allocatable):
            if not allocatable or is_extended(resource) or blocked.spec.overhead:
                return None
            state, namespace = blocked.state, blocked.pod.namespace
            users = resource_users(state, resource, blocked.node.name)
            workloads = [
                state.workload_of(pod) for pod, _ in users if isinstance(pod, Pod) and pod.namespace == namespace
            ]
            return blocked.on_nearest, users, workloads
    return None
