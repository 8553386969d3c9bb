"""Works out which labels a node that does not exist yet would need, to meet a pod's selectors."""

from collections.abc import Iterable, Sequence
from functools import reduce

from whypod.core.deadlines import check_deadline
from whypod.kube.nodes import INSTANCE_TYPE_LABEL, ZONE_LABEL, Node
from whypod.kube.podspec import PodSpec
from whypod.kube.selectors import Requirement, equalities, parse_integer
from whypod.kube.taints import is_tolerated
from whypod.placement.state.node_table import NodeTable

ARCH_LABEL = "kubernetes.io/arch"
CAPACITY_TYPE_LABEL = "karpenter.sh/capacity-type"
OS_LABEL = "kubernetes.io/os"

# Each of the other spellings, with the label whose value it repeats.
ALIASES = {
    "beta.kubernetes.io/arch": ARCH_LABEL,
    "beta.kubernetes.io/os": OS_LABEL,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE_LABEL,
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "topology.ebs.csi.aws.com/zone": ZONE_LABEL,
}
WELL_KNOWN = frozenset({*ALIASES.values(), "node.kubernetes.io/windows-build"})
"""The labels that the kubelet or the cloud sets on every node, so that no template has to."""
_ANY_VALUE = "any"

SelectorTerm = tuple[Requirement, ...]
"""One way to satisfy a pod's nodeSelector and node affinity together. All its requirements must hold."""


def selector_terms(spec: PodSpec) -> list[SelectorTerm]:
    """The alternative ways to satisfy a pod's selectors, without terms that are empty or name existing nodes."""
    selector, required = equalities(spec.node_selector), spec.affinity.node_affinity.required
    if required is None:
        return [selector]
    return [
        selector + term.match_expressions
        for term in required.node_selector_terms
        if term.match_expressions and not any(field.operator == "In" for field in term.match_fields)
    ]


def modernized(requirements: Iterable[Requirement]) -> SelectorTerm:
    return tuple(Requirement(ALIASES.get(each.key, each.key), each.operator, each.values) for each in requirements)


def accepted(values: Iterable[str | None], requirement: Requirement) -> list[str | None]:
    """The values that meet a requirement, at a cost that does not multiply their number with that of its own."""
    check_deadline()
    if requirement.operator not in ("In", "NotIn"):
        return list(filter(requirement.accepts, values))
    named, is_wanted = set(requirement.values), requirement.operator == "In"
    return [value for value in values if (value in named) == is_wanted]


def selects(spec: PodSpec, node: Node) -> bool:
    return bool(NodeTable([node]).selected_by(spec)[0])


def admits(node: Node, spec: PodSpec) -> bool:
    """Whether a node's labels and taints allow a pod. This needs no overlay."""
    return all(is_tolerated(taint, spec.tolerations) for taint in node.taints if taint.is_hard) and selects(spec, node)


def named_values(key: str, requirements: Sequence[Requirement]) -> list[str | None] | None:
    """All the values that the requirements allow for a key, or None if they do not list them."""
    is_listed = any(each.key == key and each.operator == "In" for each in requirements)
    return allowed_values(key, requirements) if is_listed else None


def allowed_values(key: str, requirements: Sequence[Requirement], seen: Iterable[str] = ()) -> list[str | None]:
    """Values that meet all the requirements on the key, the likeliest first. None stands for no such label."""
    on_key = [each for each in requirements if each.key == key]
    candidates: list[str | None] = [value for each in on_key if each.operator == "In" for value in each.values]
    candidates += seen
    # Far enough to step over every value that a NotIn rules out.
    steps = range(1, 2 + sum(len(other.values) for other in on_key))
    for each in on_key:
        check_deadline()
        if each.operator in ("Gt", "Lt") and each.values and (bound := parse_integer(each.values[0])) is not None:
            candidates += (str(bound + step if each.operator == "Gt" else bound - step) for step in steps)

    def allowed(values: Iterable[str | None]) -> list[str | None]:
        return reduce(accepted, on_key, list(dict.fromkeys(values)))

    return allowed(candidates) or allowed([_ANY_VALUE if on_key else None, None])[:1]
