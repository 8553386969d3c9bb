"""The nodes that a pod was meant for, in sets that have the same blockers, with the likeliest set first."""

from dataclasses import dataclass

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes import remedies
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.target import PatchTarget
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.taint_catalogue import TaintCatalogue, TaintCategory
from whypod.advice.text.lookalikes import NameIndex
from whypod.core.caches import cached
from whypod.core.lazy import lazy
from whypod.kube.taints import Toleration
from whypod.placement.filters import Rule
from whypod.placement.state.columns import Mask, has_any
from whypod.placement.state.node_table import NodeTable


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
        by_taints = review.state.nodes, review.pod.spec.tolerations, review.context.taints
        unlikely = _control_plane(*by_taints), _without_the_resource(review), _not_selected(review)
        likely = [~each for each in (*unlikely, _kept_for_others(*by_taints))]
        found = sorted(found, key=lambda nodes: [not has_any(each & nodes) for each in likely])
    return [NodeSet(attempt, nodes) for nodes in found]


@cached(size=16)
def _control_plane(nodes: NodeTable, tolerations: tuple[Toleration, ...], catalogue: TaintCatalogue) -> Mask:
    """The nodes with an untolerated system taint, which a pod is unlikely to be meant for."""
    untolerated, find = nodes.untolerated(tolerations), catalogue.find
    return nodes.tainted(t for t in untolerated if (known := find(t)) and known.category is TaintCategory.SYSTEM)


def _without_the_resource(review: PodUnderReview) -> Mask:
    """The nodes that lack a requested resource. A pod that asks for a GPU is meant for nodes with one."""
    nodes = review.state.nodes
    lacking = nodes.nowhere()
    for resource, requested in review.evaluation.filter_input.requests.items():
        if requested:
            lacking |= nodes.allocatable(resource) == 0
    return lacking


def _not_selected(review: PodUnderReview) -> Mask:
    """The nodes that its own selectors rule out. If those that it selects lack its devices, they are the ones meant."""
    selecting = (each for each in review.evaluation.rejections if each.selects_nodes)
    return review.evaluation.blocked_by(each for each in selecting if each.rule is not Rule.DYNAMIC_RESOURCES)


@cached(size=16)
def _kept_for_others(nodes: NodeTable, tolerations: tuple[Toleration, ...], catalogue: TaintCatalogue) -> Mask:
    """The nodes with a lasting taint that the pod makes no attempt to tolerate."""
    lasting = [taint for taint in nodes.untolerated(tolerations) if not catalogue.is_transient(taint)]
    tolerated_keys = {toleration.key for toleration in tolerations}
    other_keys = {taint.key for taint in lasting} - tolerated_keys
    index = NameIndex(tolerated_keys if other_keys else ())
    unattempted = {key for key in other_keys if not index.lookalike(key)}
    return nodes.tainted(taint for taint in lasting if taint.key in unattempted)
