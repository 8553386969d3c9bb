"""VolumeBinding: a node must reach the pod's bound volumes, and each waiting claim must find or get one there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from whypod.core.deadlines import in_steps
from whypod.kube import releases
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.quantity import Quantity, amount, thousandths
from whypod.kube.storage import (
    NO_PROVISIONER,
    CSIDriver,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from whypod.placement import reasons
from whypod.placement.claims import ClaimProblem, PodClaim, claim_rejection, has_storage, pod_claims
from whypod.placement.filters import FilterInput, FilterResult, Narrowing, Rejection, Rule, RuleSpec
from whypod.placement.in_tree import nodes_reaching
from whypod.placement.state.cluster_state import ClusterState, cached_per_kind
from whypod.placement.state.columns import Indexes, Mask

_RULE = Rule.VOLUME_BINDING


class BindingProblem(Enum):
    """Why a claim cannot have its volume on a node."""

    VOLUME_ELSEWHERE = "volume elsewhere"
    PROMISED_ELSEWHERE = "promised elsewhere"
    NO_FREE_VOLUME = "no free volume"
    TOPOLOGY_NOT_ALLOWED = "topology not allowed"
    NO_CAPACITY = "no capacity"


@dataclass(frozen=True, slots=True)
class VolumeBindingBlocker:
    """A node cannot use a claim's bound volume, or the claim cannot get a volume there."""

    claim: PodClaim
    problem: BindingProblem
    candidates: tuple[PersistentVolume, ...] = ()
    """The free volumes that would suit the claim on some other node."""

    @property
    def message(self) -> str:
        name, claim, storage_class = self.claim.name, self.claim.claim, self.claim.storage_class
        if volume := self.claim.volume:
            where = volume.node_affinity or "its CSI driver reports the volume's zone"
            return f"volume {volume.name} of claim {name} can only be used where {where}"
        assert claim is not None
        assert storage_class is not None
        match self.problem:
            case BindingProblem.PROMISED_ELSEWHERE:
                return f"claim {name} is being provisioned for node {claim.selected_node}"
            case BindingProblem.TOPOLOGY_NOT_ALLOWED:
                allowed = storage_class.allowed_topologies
                return f"StorageClass {storage_class.name} makes volumes for claim {name} only where {allowed}"
            case BindingProblem.NO_CAPACITY:
                return f"StorageClass {storage_class.name} has no room for the {_size(claim)} of claim {name}"
        return f"no free volume suits claim {name}, and StorageClass {storage_class.name} provisions none"


def check(filter_input: FilterInput) -> Iterator[FilterResult]:
    if not filter_input.spec.volumes:
        return
    mounted, unchecked = pod_claims(filter_input)
    yield from unchecked
    claims = list({claim.name: claim for claim in mounted}.values())
    problems = [(claim, *found) for claim in claims if (found := _problem(filter_input, claim))]
    # The scheduler looks for unbound claims only once it has found all of them to exist.
    for claim, problem, reason in sorted(problems, key=lambda each: each[1] is ClaimProblem.UNBOUND):
        yield claim_rejection(filter_input, _RULE, claim, problem, reason)
    broken = {claim.name for claim, _, _ in problems}
    sound = [each for each in claims if each.name not in broken]
    yield from _check_bound(filter_input, [each for each in sound if not each.waits_for_consumer])
    # It seeks a volume for each mention of a claim. The last search fails wherever an earlier one does.
    waiting = _check_waiting(
        filter_input, [each for each in mounted if each.name not in broken and each.waits_for_consumer]
    )
    yield from {each.cause if isinstance(each, Rejection) else each: each for each in waiting}.values()


def _problem(filter_input: FilterInput, pod_claim: PodClaim) -> tuple[ClaimProblem, str] | None:
    claim, pod, name = pod_claim.claim, filter_input.pod, pod_claim.name
    if claim is None and pod_claim.is_ephemeral:
        return ClaimProblem.NOT_CREATED_YET, reasons.CLAIM_AWAITED.format(claim=name)
    if claim is None:
        return ClaimProblem.MISSING, pod_claim.not_found
    if claim.phase == "Lost":
        return ClaimProblem.VOLUME_MISSING, reasons.CLAIM_LOST.format(claim=name, volume=pod_claim.volume_name)
    if claim.deleting:
        return ClaimProblem.DELETING, reasons.CLAIM_DELETING.format(claim=name)
    if pod_claim.is_ephemeral and claim.owner_uid != pod.uid:
        reason = reasons.CLAIM_NOT_OWNED.format(namespace=pod.namespace, claim=name, pod=pod.full_name)
        return ClaimProblem.NOT_OWNED, reason
    if not claim.is_bound and not pod_claim.waits_for_consumer:
        return ClaimProblem.UNBOUND, reasons.CLAIM_UNBOUND
    return None


def _rejection(
    claim: PodClaim, problem: BindingProblem, mask: Mask, reason: str, candidates: tuple[PersistentVolume, ...] = ()
) -> Rejection:
    # Where some node has a volume for the claim, that is where the pod was meant to go.
    selects_nodes = problem is not BindingProblem.NO_CAPACITY and not mask.all()
    message_group = "waiting" if claim.waits_for_consumer else ""
    blocker = VolumeBindingBlocker(claim, problem, candidates)
    return Rejection(
        _RULE,
        f"claim {claim.name}: {problem.value}",
        mask,
        reason,
        lambda _: blocker,
        selects_nodes=selects_nodes,
        message_group=message_group,
    )


def _check_bound(filter_input: FilterInput, claims: list[PodClaim]) -> Iterator[FilterResult]:
    reason = (
        reasons.VOLUME_ELSEWHERE
        if filter_input.release in releases.VOLUME_AFFINITY_REWORDED
        else reasons.VOLUME_ELSEWHERE_OLD
    )
    for claim in claims:
        if claim.volume is None:
            missing = reasons.VOLUMES_MISSING
            yield claim_rejection(filter_input, _RULE, claim, ClaimProblem.VOLUME_MISSING, missing, in_prefilter=False)
            continue
        if hosts := _hosts_named(filter_input.state, claim.volume):
            yield Narrowing(_RULE, hosts)
        elsewhere = ~nodes_for_bound(filter_input.state, claim.volume)
        yield _rejection(claim, BindingProblem.VOLUME_ELSEWHERE, elsewhere, reason)


def nodes_for_bound(state: ClusterState, volume: PersistentVolume) -> Mask:
    """Return the nodes that this rule allows for a pod with this bound volume."""
    reaching, hosts = nodes_reaching(state, volume), _hosts_named(state, volume)
    return reaching & state.nodes.named(hosts) if hosts else reaching


def _hosts_named(state: ClusterState, volume: PersistentVolume) -> frozenset[str]:
    """The values of the hostname label in a volume's node affinity, in the releases that take them for node names."""
    hosts: frozenset[str] = frozenset()
    affinity = volume.node_affinity if state.release in releases.LOCAL_VOLUMES_NARROW else None
    for term in affinity.node_selector_terms if affinity else ():
        lists = [set(r.values) for r in term.match_expressions if r.key == HOSTNAME_LABEL and r.operator == "In"]
        hosts |= set.intersection(*lists) if lists else set()
    return hosts


def _check_waiting(filter_input: FilterInput, pod_claims: list[PodClaim]) -> Iterator[FilterResult]:
    """Check the claims that wait for their first consumer: each needs a free volume, or a new one, on the node."""
    if not pod_claims:
        return
    if unknown := filter_input.unknown(
        ["PersistentVolume", "CSIDriver", "CSIStorageCapacity"], "Where its volumes can be"
    ):
        yield from unknown
        return
    bindings = list(plan_bindings(filter_input, pod_claims))
    for binding in bindings:
        if node_name := binding.claim.selected_node:
            elsewhere = ~filter_input.nodes.named([node_name])
            yield _rejection(binding.pod_claim, BindingProblem.PROMISED_ELSEWHERE, elsewhere, reasons.NO_VOLUME)
    for pod_claim, claim, storage_class, free, _, needs_new in bindings:
        if storage_class.provisioner in ("", NO_PROVISIONER):
            yield _rejection(pod_claim, BindingProblem.NO_FREE_VOLUME, needs_new, reasons.NO_VOLUME, free)
            continue
        allowed = filter_input.nodes.matching(storage_class.allowed_topologies)
        yield _rejection(pod_claim, BindingProblem.TOPOLOGY_NOT_ALLOWED, needs_new & ~allowed, reasons.NO_VOLUME)
        no_room = needs_new & allowed & ~_having_capacity(filter_input, claim, storage_class)
        yield _rejection(pod_claim, BindingProblem.NO_CAPACITY, no_room, reasons.NO_STORAGE)


class Binding(NamedTuple):
    """How a claim that waits for its first consumer would get its volume on each node."""

    pod_claim: PodClaim
    claim: PersistentVolumeClaim
    storage_class: StorageClass
    candidates: tuple[PersistentVolume, ...]
    """The free volumes that suit it, smallest first."""
    taken: Indexes
    """For each node, the position in `candidates` of the volume that it would bind there, or -1."""
    needs_new: Mask
    """The nodes on which a volume would have to be provisioned."""


def plan_bindings(filter_input: FilterInput, pod_claims: list[PodClaim]) -> Iterator[Binding]:
    volumes = volumes_open_to(filter_input.state, [each.claim for each in pod_claims if each.claim])
    left: dict[int, Indexes] = {}
    waiting = [(each, each.claim, each.storage_class) for each in pod_claims if each.claim and each.storage_class]
    # Claims that are being provisioned come first. Then the smallest claim gets the first pick.
    waiting.sort(key=lambda each: (0, 0) if each[1].selected_node else (1, thousandths(_size(each[1]))))
    for pod_claim, claim, storage_class in waiting:
        candidates = [] if claim.selected_node else suitable_volumes(claim, volumes)
        taken = _take_volumes(filter_input, volumes, candidates, left)
        needs_new = filter_input.nodes.named([claim.selected_node]) if claim.selected_node else taken < 0
        yield Binding(pod_claim, claim, storage_class, tuple(volumes[index] for index in candidates), taken, needs_new)


def _size(claim: PersistentVolumeClaim) -> Quantity:
    return claim.spec.resources.requests.get("storage", 0)


def volumes_open_to(state: ClusterState, claims: Sequence[PersistentVolumeClaim]) -> list[PersistentVolume]:
    """Return the volumes that are free or reserved for one of the claims, smallest first. Most volumes are neither."""

    index = volumes_by_claim(state)
    found = [each for key in {None, *((each.namespace, each.name) for each in claims)} for each in index.get(key, ())]
    return [volume for _, volume in sorted(found, key=lambda each: (thousandths(each[1].capacity), each[0]))]


@cached_per_kind(PersistentVolume)
def volumes_by_claim(state: ClusterState) -> dict[tuple[str, str] | None, list[tuple[int, PersistentVolume]]]:
    """Index the volumes, with their positions, by the claim that they are reserved for. Free ones are under None."""
    index: dict[tuple[str, str] | None, list[tuple[int, PersistentVolume]]] = {}
    for position, volume in enumerate(state.catalog.all(PersistentVolume)):
        claim = volume.claim_ref
        index.setdefault((claim.namespace, claim.name) if claim else None, []).append((position, volume))
    return index


def suitable_volumes(claim: PersistentVolumeClaim, volumes: list[PersistentVolume]) -> list[int]:
    """Return the indexes of the volumes that the claim could bind. One that is reserved for it is its only choice."""
    spec, found = claim.spec, []
    for index, volume in enumerate(in_steps(volumes)):
        if (
            volume.storage_class_name != spec.storage_class_name
            or thousandths(volume.capacity) < thousandths(_size(claim))
            or volume.volume_mode != spec.volume_mode
            or volume.volume_attributes_class_name != spec.volume_attributes_class_name
            or volume.deleting
        ):
            continue
        if reference := volume.claim_ref:
            names_claim = (reference.namespace, reference.name) == (claim.namespace, claim.name)
            if names_claim and reference.uid in ("", claim.uid):
                return [index]
        elif (
            volume.phase == "Available"
            and (spec.selector is None or spec.selector.matches(volume.labels))
            and set(spec.access_modes) <= set(volume.access_modes)
        ):
            found.append(index)
    return found


def _take_volumes(
    filter_input: FilterInput, volumes: list[PersistentVolume], candidates: list[int], left: dict[int, Indexes]
) -> Indexes:
    """Return which candidate a claim gets on each node, or -1: the smallest there that no earlier claim took.

    `left` has, for each volume that a claim has looked at, the rows of the nodes on which it can still be had.
    """
    taken = np.full(len(filter_input.nodes), -1, np.intp)
    for position, index in enumerate(in_steps(candidates)):
        if index not in left:
            left[index] = filter_input.nodes.matching(volumes[index].node_affinity, by_name_too=False).nonzero()[0]
        if len(rows := left[index]):
            is_served = taken[rows] >= 0
            left[index] = rows[is_served]
            taken[rows[~is_served]] = position
            if taken.min() >= 0:
                break
    return taken


def _having_capacity(filter_input: FilterInput, claim: PersistentVolumeClaim, storage_class: StorageClass) -> Mask:
    if not is_capacity_tracked(filter_input, claim, storage_class):
        return filter_input.nodes.everywhere()
    mask = filter_input.nodes.nowhere()
    for _, nodes in sufficient_capacities(filter_input, claim):
        mask |= nodes
    return mask


def is_capacity_tracked(filter_input: FilterInput, claim: PersistentVolumeClaim, storage_class: StorageClass) -> bool:
    driver = filter_input.catalog.get(CSIDriver, storage_class.provisioner)
    return driver is not None and driver.tracks_capacity and "storage" in claim.spec.resources.requests


def sufficient_capacities(
    filter_input: FilterInput, claim: PersistentVolumeClaim
) -> Iterator[tuple[CSIStorageCapacity, Mask]]:
    """Yield the capacities of a claim's class that have room for it, each with the nodes that reach it."""
    for capacity in filter_input.catalog.all(CSIStorageCapacity):
        if (
            capacity.storage_class_name == claim.spec.storage_class_name
            and capacity.node_topology is not None
            and capacity.largest_volume is not None
            and amount("storage", capacity.largest_volume) >= amount("storage", _size(claim))
        ):
            yield capacity, filter_input.nodes.labels.meeting_all(capacity.node_topology.requirements)


SPEC = RuleSpec(
    title="Volume binding",
    cause_code="VOLUME",
    check=check,
    kubelet_check=None,
    applies_to=has_storage,
    helped_by_new_node=False,
)
