"""Splits the nodes that do not fit into node sets, and pairs each set with its blockers as the input of remedies."""

from collections import Counter

import msgspec
import numpy as np

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import Risk
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.names import name_nodes
from whypod.core.caches import cached
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.taints import Taint
from whypod.placement.evaluation import Evaluation, RejectedNodes
from whypod.placement.filters import Blocker, Rejection, Rule, first_row, nearest_row
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, first_rows, has_any, mask_key
from whypod.placement.state.node_table import NodeTable

MOST_NODE_SETS = 5
"""For how many node sets the advice to add capacity is worked out."""
_MOST_SPLITS = 4
_MOST_NODES_EDITED = 3


class BlockerOnNodes(msgspec.Struct, frozen=True, eq=False):
    """One blocker on a set of nodes that are alike enough for one edit to serve them all."""

    attempt: FixAttempt
    rejection: Rejection
    blocker: Blocker
    nodes: Mask
    row: int
    """The row of the node in `nodes` that is nearest to fitting."""

    @property
    def review(self) -> PodUnderReview:
        return self.attempt.review

    @property
    def state(self) -> ClusterState:
        return self.attempt.state

    @property
    def pod(self) -> Pod:
        return self.attempt.pod

    @property
    def spec(self) -> PodSpec:
        return self.attempt.evaluation.filter_input.spec

    @property
    def node(self) -> Node:
        return self.state.nodes[self.row]

    @property
    def on_nearest(self) -> Blocker:
        """The blocker as it applies to the nearest node alone."""
        return _on_one_node(self.attempt.evaluation, self.rejection, self.row)

    @property
    def is_selected_by_pod(self) -> bool:
        """Whether the pod's author picked these nodes over others."""
        evaluation = self.review.evaluation
        if not has_any(evaluation.meant) and all(edit.risk is Risk.LOW for edit in self.attempt.edits):
            # A misspelt selector picks what it picks once it is corrected.
            evaluation = self.attempt.evaluation
        meant, spec = evaluation.meant, evaluation.filter_input.spec
        picks = spec.node_selector.keys() - {"kubernetes.io/os"} or spec.affinity.node_affinity.required
        is_tied = any(each.selects_nodes and each.rule is not Rule.NODE_AFFINITY for each in evaluation.rejections)
        return bool(picks or is_tied) and bool(meant[self.row])

    def nodes_to_edit(self) -> tuple[list[Node], str]:
        """The few nodes to change so that the waiting pods might fit, and a phrase that names them."""
        wanted = min(len(self.review.waiting_replicas) or 1, _MOST_NODES_EDITED)
        rows = list(dict.fromkeys([self.row, *first_rows(self.nodes, wanted)]))[:wanted]
        nodes = [self.state.nodes[row] for row in rows]
        return nodes, name_nodes(self.review, self.state.nodes.named(node.name for node in nodes))


@cached(size=64)
def _on_one_node(evaluation: Evaluation, rejection: Rejection, row: int) -> Blocker:
    node = evaluation.filter_input.nodes.nowhere()
    node[row] = True
    return rejection.evidence(node)


def note(code: str, message: str, path: str | None = None, severity: Severity = Severity.WARNING) -> Finding:
    return Finding(code, severity, message, path)


@cached(key=lambda within=None: None if within is None else mask_key(within), size=8)
def node_sets(evaluation: Evaluation, within: Mask | None = None) -> list[Mask]:
    """The groups of nodes that do not fit, in their order, split where they differ in their untolerated taints."""
    found = []
    for group in evaluation.groups:
        shared = group.count if within is None else np.count_nonzero(within.take(group.rows))
        if shared == group.count:
            found += _split_group(evaluation, group)
        elif shared and within is not None:
            found += _by_taint_values(evaluation, group, group.mask & within)
    return found


@cached()
def _split_group(evaluation: Evaluation, group: RejectedNodes) -> list[Mask]:
    return _by_taint_values(evaluation, group, group.mask)


def _by_taint_values(evaluation: Evaluation, group: RejectedNodes, mask: Mask) -> list[Mask]:
    causes = {rejection.cause for rejection in group.rejections if rejection.rule is Rule.TAINT_TOLERATION}
    if causes.isdisjoint(_taints_with_several_values(evaluation.filter_input.nodes)):
        return [mask]
    column = evaluation.filter_input.nodes.taint_lists
    alike: dict[frozenset[str], list[tuple[Taint, ...]]] = {}
    for taints in column.counts(mask):
        alike.setdefault(frozenset(str(t) for t in taints if f"{t.key}:{t.effect}" in causes), []).append(taints)
    # Some taints carry a timestamp as their value. Those nodes stay together.
    if not 1 < len(alike) <= _MOST_SPLITS:
        return [mask]
    return [mask & column.among(lists) for lists in alike.values()]


@cached()
def _taints_with_several_values(nodes: NodeTable) -> set[str]:
    """Each as key:effect, which is the cause of a rejection for a taint."""
    distinct = {taint for taints in nodes.taint_lists.values for taint in taints}
    return {cause for cause, count in Counter(f"{each.key}:{each.effect}" for each in distinct).items() if count > 1}


def blockers_on(attempt: FixAttempt, node_set: Mask) -> list[BlockerOnNodes]:
    """Everything that keeps the pod off a node set, with each cause once."""
    row, blockers = _nearest_row_and_blockers(attempt.evaluation, node_set)
    return [BlockerOnNodes(attempt, rejection, blocker, node_set, row) for rejection, blocker in blockers]


@cached(key=mask_key, size=32)
def _nearest_row_and_blockers(evaluation: Evaluation, node_set: Mask) -> tuple[int, list[tuple[Rejection, Blocker]]]:
    first = first_row(node_set)
    rejections = [rejection for rejection in evaluation.rejections if rejection.mask[first]]
    distances = [rejection.distance() for rejection in rejections if rejection.distance is not None]
    row = nearest_row(node_set, sum(distances[1:], distances[0])) if distances else first
    own = [rejection for rejection in rejections if not rejection.is_duplicate] or rejections
    return row, [(each, evaluation.evidence(each, node_set)) for each in own]
