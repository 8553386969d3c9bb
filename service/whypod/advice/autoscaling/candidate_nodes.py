"""Builds the nodes that a pool might add for a pod, from the pool's template and the machine types that are known."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from msgspec.structs import replace

from whypod.advice.autoscaling.daemons import daemons_for, total_requests
from whypod.advice.autoscaling.labels import (
    ALIASES,
    OS_LABEL,
    SelectorTerm,
    accepted,
    allowed_values,
    modernized,
    named_values,
    selector_terms,
)
from whypod.advice.autoscaling.pools import PoolSource, ScalablePool
from whypod.advice.autoscaling.shapes import SIZE_LABELS, capacity_of, exceeds_any_machine, least_capacity, size_range
from whypod.core.caches import cached
from whypod.core.deadlines import check_deadline
from whypod.kube.base import Labels
from whypod.kube.nodes import HOSTNAME_LABEL, INSTANCE_TYPE_LABEL, ZONE_LABEL, Node
from whypod.kube.podspec import PodSpec
from whypod.kube.quantity import Resources, amount, format_amount, is_extended
from whypod.kube.selectors import Requirement
from whypod.placement.requests import pod_requests
from whypod.placement.state.cluster_state import ClusterState

_KUBELET_DEFAULTS: Resources = {"pods": 110}


@dataclass(frozen=True, slots=True, kw_only=True)
class MachineChoice:
    """The machine type that suits a pod best, as far as a pool's types are known."""

    model: Node | None
    """A node of that type."""
    needed: dict[str, int]
    """What the pod and the node's DaemonSet pods request together."""
    any_size: bool
    """Whether the pool may also use types that have not been seen."""
    too_small: dict[str, int]
    """For each size label whose bound leaves too little for the pod, the most capacity that it allows."""
    fitting: list[Node]
    """A node of each known type that would hold the pod."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CandidateNode:
    """A node that a pool might add, and what is uncertain about it."""

    node: Node
    machine: MachineChoice
    selector_term: SelectorTerm
    """The alternative of the pod's selectors that it was made for."""
    guessed: tuple[str, ...]
    """The keys of labels that the pod depends on, but that the pool does not promise."""

    @property
    def unmet(self) -> list[Requirement]:
        return [each for each in self.selector_term if not each.accepts(self.node.labels.get(each.key))]

    def may_have_more(self, resource: str) -> bool:
        is_bounded = any(SIZE_LABELS[key][0] == resource for key in self.machine.too_small)
        if is_bounded or exceeds_any_machine(resource, self.machine.needed.get(resource, 0)):
            return False
        return self.machine.any_size or not (resource in self.node.allocatable or is_extended(resource))


def candidate_nodes(
    state: ClusterState, pool: ScalablePool, spec: PodSpec, implied: SelectorTerm = ()
) -> list[CandidateNode]:
    """The nodes that a pool might add: at least one, and first those that come nearest to the pod's selectors.

    Where the pool leaves a label open, it gets a value that suits the pod. `implied` is added to each of its terms.
    """
    # Terms that ask the same of the machine share a choice.
    choose = cache(partial(_choose_machine, state, pool, {"pods": 1} | pod_requests(spec, state.release)))
    found: list[CandidateNode] = []
    for selector_term in dict.fromkeys(modernized(each + implied) for each in selector_terms(spec) or [()]):
        check_deadline()
        machine = choose(tuple(each for each in selector_term if pool.is_type_label(each.key)))
        found += _for_term(state, pool, spec, selector_term, machine)
    return sorted(found, key=lambda candidate: len(candidate.unmet))


def _for_term(
    state: ClusterState, pool: ScalablePool, spec: PodSpec, selector_term: SelectorTerm, machine: MachineChoice
) -> Iterator[CandidateNode]:
    """The candidates for one selector term, one for each zone that is worth trying."""
    labels, guessed = _labels(pool, selector_term, machine.model)
    allocatable = _allocatable(pool, machine.model)
    for key, most in machine.too_small.items():
        resource = SIZE_LABELS[key][0]
        allocatable[resource] = format_amount(resource, min(most, machine.needed[resource] - 1))
    for zone, is_guess in _zones(state, pool, selector_term, spec):
        node = _node(state, pool, labels | ({} if zone is None else {ZONE_LABEL: zone}), allocatable)
        unsure = (*guessed, ZONE_LABEL) if is_guess else guessed
        yield CandidateNode(node=node, machine=machine, selector_term=selector_term, guessed=unsure)


def _allocatable(pool: ScalablePool, model: Node | None) -> Resources:
    return _KUBELET_DEFAULTS | (model.allocatable if model else {}) | pool.allocatable


def _choose_machine(
    state: ClusterState, pool: ScalablePool, requests: dict[str, int], selector_term: SelectorTerm
) -> MachineChoice:
    """Choose the roomiest known type within the pool's limits, or else the smallest that holds the pod."""
    wanted = [each for each in modernized(pool.requirements) if pool.is_type_label(each.key)] + [*selector_term]
    named = named_values(INSTANCE_TYPE_LABEL, wanted)
    are_all_known = named is not None and {each.labels.get(INSTANCE_TYPE_LABEL) for each in pool.shapes} >= {*named}
    suitable = _meeting(pool.shapes, wanted)
    # Only Karpenter turns to another machine type when the known ones do not suit.
    if not suitable and (pool.node_pool is None or are_all_known):
        suitable = [each for each in pool.shapes if named is None or each.labels.get(INSTANCE_TYPE_LABEL) in named]

    def needed_on(model: Node | None) -> dict[str, int]:
        overhead = _daemon_requests(pool, state, model)
        return {name: asked + overhead.get(name, 0) for name, asked in requests.items() if asked}

    def room(model: Node) -> float:
        return min(amount(name, model.allocatable.get(name, 0)) / needed for name, needed in needed_on(model).items())

    fitting = [each for each in suitable if room(each) >= 1]
    affordable = [each for each in fitting if all(capacity_of(each, r) <= left for r, left in pool.headroom.items())]
    if fitting and not affordable:
        model: Node | None = min(fitting, key=lambda each: capacity_of(each, "cpu"))
    else:
        model = max(affordable or suitable, key=room, default=None)
    needed, too_small = needed_on(model), {}
    for key in SIZE_LABELS.keys() & {each.key for each in wanted} if not fitting else ():
        resource, most = SIZE_LABELS[key][0], size_range(key, wanted)[1]
        if most is not None and resource in needed and most < least_capacity(resource, needed[resource]):
            too_small[key] = most
    any_size = not pool.allocatable and (model is None or (pool.node_pool is not None and not are_all_known))
    return MachineChoice(model=model, needed=needed, any_size=any_size, too_small=too_small, fitting=fitting)


def _meeting(nodes: list[Node], requirements: list[Requirement]) -> list[Node]:
    for each in requirements:
        values = set(accepted({node.labels.get(each.key) for node in nodes}, each))
        nodes = [node for node in nodes if node.labels.get(each.key) in values]
    return nodes


@cached(key=lambda state, model: model and model.uid, size=1024)
def _daemon_requests(pool: ScalablePool, state: ClusterState, model: Node | None) -> dict[str, int]:
    return total_requests(state, daemons_for(state, _node(state, pool, _labels(pool, (), model)[0], {})))


def _labels(pool: ScalablePool, selector_term: SelectorTerm, model: Node | None) -> tuple[Labels, tuple[str, ...]]:
    own = modernized(pool.requirements)
    labels = {key: value for key, value in (model.labels if model else {}).items() if pool.is_type_label(key)}
    labels |= pool.labels
    promised = {each.key for each in own}
    if OS_LABEL not in promised:
        labels.setdefault(OS_LABEL, "linux")
    guessed = []
    for key in dict.fromkeys(each.key for each in own + selector_term):
        if key in labels or key in (ZONE_LABEL, HOSTNAME_LABEL):
            continue
        if key in promised or pool.is_offering_label(key) or (model is None and pool.is_type_label(key)):
            values = allowed_values(key, own + selector_term) or allowed_values(key, own)
        else:
            # What all its nodes have may come from an agent, or from somebody's hand.
            shared = pool.label_values(key)
            values = list(shared) if len(shared) == 1 else []
        if values and values[0] is not None:
            labels[key] = values[0]
            if key not in promised and not (pool.is_offering_label(key) and values[0] in pool.label_values(key)):
                guessed.append(key)
    return labels, tuple(guessed)


def _zones(
    state: ClusterState, pool: ScalablePool, selector_term: SelectorTerm, spec: PodSpec
) -> list[tuple[str | None, bool]]:
    """The zones worth trying, each with whether it is only a guess that the pool can add a node there."""
    if ZONE_LABEL in pool.labels:
        return [(pool.labels[ZONE_LABEL], False)]
    own = modernized(pool.requirements)
    known = sorted(zone for zone in pool.label_values(ZONE_LABEL) if zone is not None)
    if known and pool.source is PoolSource.MACHINE_SET:
        return [(known[0], False)]
    known += [value for each in own if each.key == ZONE_LABEL and each.operator == "In" for value in each.values]
    seen = [*known, *sorted(filter(None, state.nodes.labels[ZONE_LABEL].values))]
    zones = allowed_values(ZONE_LABEL, own + selector_term, seen) or allowed_values(ZONE_LABEL, own, seen) or [None]
    if not _depends_on_zone(spec) and all(each.key != ZONE_LABEL for each in selector_term):
        return [(zones[0] if zones[0] in known else None, False)]
    return sorted(((zone, zone is not None and zone not in known) for zone in zones), key=lambda each: each[1])


def _depends_on_zone(spec: PodSpec) -> bool:
    terms = spec.affinity.pod_affinity.required + spec.affinity.pod_anti_affinity.required
    keys = [term.topology_key for term in terms]
    constraints = spec.topology_spread_constraints
    keys += (each.topology_key for each in constraints if each.when_unsatisfiable == "DoNotSchedule")
    has_claims = any(volume.persistent_volume_claim or volume.ephemeral for volume in spec.volumes)
    return has_claims or any(key.endswith("/zone") for key in keys)


def _node(state: ClusterState, pool: ScalablePool, labels: Labels, allocatable: Resources) -> Node:
    # No real node can have this name.
    name = f"new node of {pool.name}"
    repeated = {alias: labels[key] for alias, key in ALIASES.items() if key in labels}
    if ZONE_LABEL in labels:
        # Storage drivers have zone labels of their own, and volumes name those.
        repeated |= {key: labels[ZONE_LABEL] for key in state.nodes.labels.keys if key.endswith("/zone")}
    labels = repeated | labels | {HOSTNAME_LABEL: name}
    node = Node(uid=name, name=name, labels=labels, taints=pool.taints, allocatable=allocatable, ready=True)
    return with_declared_features(node, pool.nodes or state.nodes.nodes)


def with_declared_features(node: Node, present: Sequence[Node]) -> Node:
    """Give a new node the features of the newest of these nodes, whose kubelet it is taken to have."""
    newest = max(present, key=lambda each: each.created_at or 0, default=None)
    return replace(node, declared_features=newest.declared_features) if newest else node
