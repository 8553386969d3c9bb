"""The types that all rules share: the list of rules, a rule's declaration, its input and its results."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import ClassVar, Protocol

import msgspec

from whypod.core.lazy import lazy
from whypod.kube.catalog import Catalog
from whypod.kube.cluster import Release
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.schedulers import SchedulerProfile
from whypod.kube.visibility import pods_elsewhere
from whypod.placement.profiles import profile_of
from whypod.placement.requests import pod_requests
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Column, Fractions, Mask, Numbers
from whypod.placement.state.node_table import NodeTable
from whypod.placement.state.pod_table import PodSelection, PodTable
from whypod.placement.visible_pods import HiddenPod

MOST_PODS_NAMED = 10


class Rule(Enum):
    """kube-scheduler's filter plugins, in the order in which it runs them."""

    NODE_UNSCHEDULABLE = "NodeUnschedulable"
    NODE_NAME = "NodeName"
    TAINT_TOLERATION = "TaintToleration"
    NODE_AFFINITY = "NodeAffinity"
    NODE_PORTS = "NodePorts"
    NODE_RESOURCES_FIT = "NodeResourcesFit"
    VOLUME_RESTRICTIONS = "VolumeRestrictions"
    NODE_VOLUME_LIMITS = "NodeVolumeLimits"
    VOLUME_BINDING = "VolumeBinding"
    VOLUME_ZONE = "VolumeZone"
    POD_TOPOLOGY_SPREAD = "PodTopologySpread"
    INTER_POD_AFFINITY = "InterPodAffinity"
    DYNAMIC_RESOURCES = "DynamicResources"
    NODE_DECLARED_FEATURES = "NodeDeclaredFeatures"


class Blocker(Protocol):
    """The evidence for one thing that keeps a pod off one node."""

    @property
    def message(self) -> str: ...


@dataclass(frozen=True, slots=True)
class PodsInTheWay:
    """The other pods that are involved in a blocker: the first few of them, and how many there are."""

    pods: tuple[Pod, ...]
    """The first few that the caller may see."""
    count: int
    hidden: tuple[HiddenPod, ...] = ()
    """The hidden pods among the first few of all."""

    _MOST_IN_TEXT: ClassVar[int] = 3

    @classmethod
    def of(cls, selection: PodSelection) -> "PodsInTheWay":
        named, visible = selection.visible_only().pods(MOST_PODS_NAMED), selection.table.visible
        others = () if visible.has_all_namespaces else selection.pods(MOST_PODS_NAMED)
        hidden = tuple(HiddenPod.of(pod) for pod in others if not visible.includes(pod.namespace))
        return cls(tuple(named), len(selection), hidden)

    def __str__(self) -> str:
        if self.hidden and not self.pods:
            return pods_elsewhere(self.count)
        names = [pod.full_name for pod in self.pods[: self._MOST_IN_TEXT]]
        more = f" and {self.count - len(names)} more" if self.count > len(names) else ""
        return f"{'pod' if self.count == 1 else 'pods'} {', '.join(names)}{more}"


class Rejection(msgspec.Struct, frozen=True, eq=False):
    """One cause for which a rule refuses the pod, with all the nodes that it rules out.

    The evidence is computed only for the nodes that somebody asks about.
    """

    rule: Rule
    cause: str
    """What tells it from the rule's other rejections, such as a resource, or a taint's key and effect."""
    mask: Mask
    reason: str
    """The scheduler's own words for it, as in a FailedScheduling event."""
    evidence: Callable[[Mask], Blocker]
    """Builds the blocker for the given nodes. Its figures are those of the node that is nearest to passing."""
    resolvable: bool = False
    """Whether the scheduler thinks that evicting pods could help."""
    selects_nodes: bool = False
    """Whether it says where the pod was meant to go, as a selector does, rather than what is in the way there."""
    in_prefilter: bool = False
    """Whether the scheduler gives up on it in the PreFilter phase, before it looks at any node."""
    ends_attempt: bool = False
    """Whether it is an error, which ends the whole attempt once one of its nodes has passed the earlier rules."""
    is_duplicate: bool = False
    """Whether another rule reports the same cause."""
    message_group: str = ""
    """The scheduler's message has a rule's first rejection from each group. Most rules have only one group."""
    distance: Callable[[], Fractions] | None = None
    """Computes how far each node is from passing, from 0 to 1. Most evaluations never need it."""


@dataclass(frozen=True, slots=True)
class Unchecked:
    """Something that bears on the pod and could not be evaluated."""

    code: str
    message: str
    path: str | None = None


@dataclass(frozen=True, slots=True)
class Narrowing:
    """A rule's list of the only nodes that the scheduler will consider, which it calls a PreFilterResult."""

    rule: Rule
    names: frozenset[str]


FilterResult = Rejection | Unchecked | Narrowing


@dataclass(frozen=True, eq=False)
class FilterInput:
    """What a rule is given: one pod, and one cluster state.

    The scheduler sometimes checks a node as if other pods were on it: with those that are nominated for it, or without
    those that it might evict. It does so for one node at a time. `pods_on_nodes` holds those hypothetical pods for all
    nodes at once, and a rule must apply to each node only the changes to that node's own pods.
    """

    state: ClusterState
    pod: Pod
    spec: PodSpec
    pods_on_nodes: PodTable
    profile: SchedulerProfile
    kinds_read: set[str] = field(default_factory=set)
    """The kinds on which the checks have relied so far. They decide how old the answer is."""

    @classmethod
    def of(cls, state: ClusterState, pod: Pod) -> "FilterInput":
        return cls(state, pod, pod.own_spec, state.pods, profile_of(state, pod.spec))

    @property
    def nodes(self) -> NodeTable:
        return self.state.nodes

    @property
    def catalog(self) -> Catalog:
        return self.state.catalog

    @property
    def release(self) -> Release:
        return self.state.release

    @lazy
    def requests(self) -> dict[str, int]:
        return pod_requests(self.spec, self.release)

    def count_pods(self, select: Callable[[PodTable], PodSelection]) -> "PodCounts":
        """Select some pods twice: among the actual pods, and among the hypothetical `pods_on_nodes`."""
        actual = select(self.state.pods)
        return PodCounts(actual, actual if self.pods_on_nodes is self.state.pods else select(self.pods_on_nodes))

    def unknown(self, kinds: Sequence[str], needed_for: str, *, named: bool = False) -> list[Unchecked]:
        """Declare that a check reads these kinds, and return why it cannot be made if their facts are missing.

        A kind that was never imported counts as empty. The exceptions are nodes, pods, and a kind of which a pod from a
        real cluster has `named` an object.
        """
        info = self.state.info
        found = []
        for kind in kinds:
            if kind in info.unreadable:
                message = f"{needed_for} could not be checked: {kind} objects cannot be read ({info.unreadable[kind]})."
                found.append(Unchecked("KIND_UNREADABLE", message))
            elif reason := info.not_imported(kind, self.pod.namespace if named and not self.pod.handwritten else None):
                found.append(Unchecked("KIND_NOT_IMPORTED", f"{needed_for} could not be checked: {reason}."))
            else:
                self.kinds_read.add(kind)
        return found


@dataclass(frozen=True, eq=False, slots=True)
class PodCounts:
    """One selection of pods, as they actually are and as each node is assumed to have them."""

    actual: PodSelection
    hypothetical: PodSelection

    @property
    def change(self) -> Numbers:
        """For each node, how many more of the pods it is assumed to have than it has."""
        return self.hypothetical.per_node - self.actual.per_node

    def occupied(self, column: Column[str | None]) -> Mask:
        """Return the nodes that share a topology domain with one of the pods, counting each node's own change."""
        if self.hypothetical is self.actual:
            return column.alike(self.actual.node_rows)
        return column.present & (column.domain_totals(self.actual.per_node) + self.change > 0)

    def seen_from(self, nodes: Mask, domains: Mask) -> PodsInTheWay:
        """Return the pods in the domains: the hypothetical ones on `nodes`, and the actual ones elsewhere."""
        if self.hypothetical is self.actual:
            return PodsInTheWay.of(self.actual.on(domains))
        own, others = PodsInTheWay.of(self.hypothetical.on(nodes)), PodsInTheWay.of(self.actual.on(domains & ~nodes))
        named = (own.pods + others.pods)[:MOST_PODS_NAMED]
        return PodsInTheWay(named, own.count + others.count, own.hidden + others.hidden)


Check = Callable[[FilterInput], Iterable[FilterResult]]


@dataclass(frozen=True, kw_only=True)
class RuleSpec:
    """Everything that the rest of whypod must know about a rule. No field has a default, so none can be forgotten."""

    title: str
    """A short heading for people, such as "Host ports"."""
    cause_code: str
    """The `CauseCode` under which waits are recorded. It is a string since `placement` may not import `history`."""
    check: Check
    """What kube-scheduler checks."""
    kubelet_check: Check | None
    """What the kubelet checks for a pod with `spec.nodeName`, or None if it ignores the rule."""
    applies_to: Callable[[PodSpec, Release], object]
    """Whether a spec has anything that the rule could object to. Placing many pods skips the other rules."""
    helped_by_new_node: bool
    """Whether an empty copy of a rejected node can pass, so that adding a node may be suggested."""


def first_row(mask: Mask) -> int:
    return int(mask.argmax())


def nearest_row(mask: Mask, distance: Numbers | Fractions) -> int:
    """Return the masked row with the smallest distance."""
    candidates = mask.nonzero()[0]
    return int(candidates[distance[candidates].argmin()])
