"""Tells the nodes that a pod is likely to be meant for from others, such as the control plane and virtual nodes."""

from whypod.advice.taint_catalogue import TaintCatalogue, TaintCategory
from whypod.advice.text.lookalikes import NameIndex
from whypod.core.caches import cached
from whypod.kube.taints import Toleration
from whypod.placement.evaluation import Evaluation, RejectedNodes
from whypod.placement.filters import Rule
from whypod.placement.state.columns import Mask, has_any
from whypod.placement.state.node_table import NodeTable


def likely_nodes(evaluation: Evaluation, catalogue: TaintCatalogue) -> list[Mask]:
    """For each sign that a pod is not meant for a node, the nodes without it. The strongest sign comes first."""
    by_taints = evaluation.filter_input.nodes, evaluation.filter_input.pod.spec.tolerations, catalogue
    unlikely = _control_plane(*by_taints), _without_the_resource(evaluation), _not_selected(evaluation)
    return [~each for each in (*unlikely, _kept_for_others(*by_taints))]


def likeliest_group(evaluation: Evaluation, catalogue: TaintCatalogue, left_node: str | None = None) -> RejectedNodes:
    """The group of rejected nodes whose blockers best explain a wait. The evaluation must have a group.

    For a pod that had to leave `left_node`, the question is why no other node takes it, so that group comes last.
    """
    meant = [group for group in evaluation.groups if group.is_meant]
    if len(meant) < 2:
        return evaluation.groups[0]
    if left_node:
        left = evaluation.filter_input.nodes.named([left_node])
        meant = [group for group in meant if not has_any(left.take(group.rows))]
    likely = likely_nodes(evaluation, catalogue)
    return min(meant, key=lambda group: [not has_any(each.take(group.rows)) for each in likely])


@cached(size=16)
def _control_plane(nodes: NodeTable, tolerations: tuple[Toleration, ...], catalogue: TaintCatalogue) -> Mask:
    """The nodes with an untolerated system taint, which a pod is unlikely to be meant for."""
    untolerated, find = nodes.untolerated(tolerations), catalogue.find
    return nodes.tainted(t for t in untolerated if (known := find(t)) and known.category is TaintCategory.SYSTEM)


def _without_the_resource(evaluation: Evaluation) -> Mask:
    """The nodes that lack a requested resource. A pod that asks for a GPU is meant for nodes with one."""
    nodes = evaluation.filter_input.nodes
    lacking = nodes.nowhere()
    for resource, requested in evaluation.filter_input.requests.items():
        if requested:
            lacking |= nodes.allocatable(resource) == 0
    return lacking


def _not_selected(evaluation: Evaluation) -> Mask:
    """The nodes that its own selectors rule out. If those that it selects lack its devices, they are the ones meant."""
    selecting = (each for each in evaluation.rejections if each.selects_nodes)
    return evaluation.blocked_by(each for each in selecting if each.rule is not Rule.DYNAMIC_RESOURCES)


@cached(size=16)
def _kept_for_others(nodes: NodeTable, tolerations: tuple[Toleration, ...], catalogue: TaintCatalogue) -> Mask:
    """The nodes with a lasting taint that the pod makes no attempt to tolerate."""
    lasting = [taint for taint in nodes.untolerated(tolerations) if not catalogue.is_transient(taint)]
    tolerated_keys = {toleration.key for toleration in tolerations}
    other_keys = {taint.key for taint in lasting} - tolerated_keys
    index = NameIndex(tolerated_keys if other_keys else ())
    unattempted = {key for key in other_keys if not index.lookalike(key)}
    return nodes.tainted(taint for taint in lasting if taint.key in unattempted)
