"""Tries the advice to add a node, on a node that is modelled on a present one."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from whypod.advice.autoscaling.prospects import try_on
from whypod.advice.autoscaling.shapes import exceeds_any_machine
from whypod.advice.fixes.attempt import FixAttempt
from whypod.kube.base import Labels
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from whypod.kube.quantity import amount, format_amount
from whypod.kube.selectors import Requirement
from whypod.kube.virtual_nodes import virtual_node_label
from whypod.placement.filters import Rejection, Rule
from whypod.placement.requests import pod_requests
from whypod.placement.rules.inter_pod_affinity import PodAffinityBlocker
from whypod.placement.state.columns import rows

# No real node can have this name.
_NAME = "a new node"
_RULES_OF_THE_NODE_ALONE = (Rule.NODE_RESOURCES_FIT, Rule.NODE_AFFINITY, Rule.TAINT_TOLERATION, Rule.NODE_UNSCHEDULABLE)


def is_larger_than_any_machine(attempt: FixAttempt) -> bool:
    """Whether the pod requests more than any machine has, in a cloud or in this cluster."""
    nodes = attempt.state.nodes
    return any(
        all(virtual_node_label(nodes[row]) for row in rows(nodes.allocatable(resource) >= requested))
        for resource, requested in attempt.evaluation.filter_input.requests.items()
        if exceeds_any_machine(resource, requested)
    )


def new_node_would_fit(attempt: FixAttempt, model: Node, labels: Labels) -> bool:
    """Whether the pod would fit on a new node that is large enough, untainted, and has the model's labels and these."""
    evaluation, spec, row = attempt.evaluation, attempt.pod.spec, attempt.state.nodes.row_of[model.name]
    # An overlay with one more node costs more than the rest of the search, so it is made only when it can matter.
    rejections = (each for each in evaluation.rejections if labels or each.mask[row])
    needs_neighbour = any(each.topology_key == HOSTNAME_LABEL for each in spec.affinity.pod_affinity.required)
    if not needs_neighbour and all(map(_ends_at_the_node, rejections)):
        return True
    if ZONE_LABEL in labels:
        # Storage drivers have zone labels of their own.
        labels = {key: labels[ZONE_LABEL] for key in model.labels if key.endswith("/zone")} | labels
    labels = model.labels | labels | {HOSTNAME_LABEL: _NAME}
    node = Node(uid=_NAME, name=_NAME, labels=labels, allocatable=model.allocatable, ready=True)
    return not try_on(attempt.review, enlarged(attempt, node)).blockers


def _ends_at_the_node(rejection: Rejection) -> bool:
    """Whether a rejection is only about the nodes themselves and the pods on them, and so spares a suitable new one."""
    if rejection.rule is not Rule.INTER_POD_AFFINITY:
        return rejection.rule in _RULES_OF_THE_NODE_ALONE
    blocker = rejection.evidence(rejection.mask)
    return isinstance(blocker, PodAffinityBlocker) and blocker.term.topology_key == HOSTNAME_LABEL


def is_tied_to_a_host(attempt: FixAttempt) -> bool:
    """Whether the pod or one of its volumes names a node. A new node would have another name."""
    ties = (each for each in attempt.evaluation.rejections if each.selects_nodes)
    return bool(attempt.pod.pinned_node or attempt.pod.spec.node_name) or any(map(_names_a_host, ties))


def _names_a_host(rejection: Rejection) -> bool:
    # The cause has a nodeSelector's key, while the evidence counts the values of every node.
    is_node_selector = rejection.cause.startswith("spec.nodeSelector")
    return HOSTNAME_LABEL in (rejection.cause if is_node_selector else rejection.evidence(rejection.mask).message)


def enlarged(attempt: FixAttempt, node: Node) -> Node:
    """The node with the pod's requests added to what it has, so that the pod has room on it."""
    requests = {"pods": 1} | pod_requests(attempt.pod.spec, attempt.state.release)
    sizes = {name: asked + amount(name, node.allocatable.get(name, 0)) for name, asked in requests.items()}
    return replace(node, allocatable=node.allocatable | {name: format_amount(name, n) for name, n in sizes.items()})


def labels_meeting(requirements: Iterable[Requirement]) -> Labels | None:
    """Labels with which a new node would meet the requirements. None if they cannot simply be given to one."""
    labels: dict[str, str] = {}
    for each in requirements:
        values: Sequence[str] = each.values or [""]
        if each.key == HOSTNAME_LABEL or each.operator not in ("In", "Exists") or not each.is_valid:
            return None
        if not each.accepts(labels.setdefault(each.key, values[0])):
            return None
    return labels
