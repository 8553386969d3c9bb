"""The nodes that a pod was meant for, in sets that have the same blockers, with the likeliest set first."""

from dataclasses import dataclass

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes import remedies
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.target import PatchTarget
from whypod.advice.likely_nodes import likely_nodes
from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.lazy import lazy
from whypod.placement.state.columns import Mask, has_any


@dataclass(frozen=True, eq=False)
class NodeSet:
    attempt: FixAttempt
    nodes: Mask

    @lazy
    def blockers(self) -> list[BlockerOnNodes]:
        return blockers_on(self.attempt, self.nodes)

    @lazy
    def remarks(self) -> list[tuple[BlockerOnNodes, list[Finding]]]:
        """Each blocker on these nodes, with the findings that say more about it."""
        return [(blocked, list(remedies.notes(blocked))) for blocked in self.blockers]

    @property
    def notes(self) -> list[Finding]:
        return [note for _, notes in self.remarks for note in notes]


def find_node_sets(review: PodUnderReview) -> list[NodeSet]:
    """The sets of meant nodes, the nearest to fitting first. If no node is meant, all nodes are used."""
    attempt, meant = FixAttempt(review, PatchTarget.of(review)), review.evaluation.meant
    found = node_sets(review.evaluation, meant if meant.any() else None)
    if len(found) > 1:
        likely = likely_nodes(review.evaluation, review.context.taints)
        found = sorted(found, key=lambda nodes: [not has_any(each & nodes) for each in likely])
    return [NodeSet(attempt, nodes) for nodes in found]
