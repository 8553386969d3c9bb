"""VolumeZone: a node must be in the zone and region that a bound volume's labels name."""

from collections.abc import Iterator
from dataclasses import dataclass

from whypod.kube.nodes import ZONE_LABEL
from whypod.kube.storage import PersistentVolume
from whypod.placement import reasons
from whypod.placement.claims import ClaimProblem, PodClaim, claim_rejection, has_storage, pod_claims
from whypod.placement.filters import FilterInput, FilterResult, Rejection, Rule, RuleSpec, first_row
from whypod.placement.state.columns import Mask
from whypod.placement.state.node_table import NodeTable

_RULE = Rule.VOLUME_ZONE
_REGION_LABEL = "topology.kubernetes.io/region"
# Each label of a volume, and the label that is compared instead on a node that lacks it.
_FALLBACK_LABELS = {
    "failure-domain.beta.kubernetes.io/zone": ZONE_LABEL,
    "failure-domain.beta.kubernetes.io/region": _REGION_LABEL,
    ZONE_LABEL: ZONE_LABEL,
    _REGION_LABEL: _REGION_LABEL,
}


@dataclass(frozen=True, slots=True)
class VolumeZoneBlocker:
    """A node is outside the zones or regions that a bound volume's label allows."""

    claim: PodClaim
    label: str
    allowed: tuple[str, ...]
    found: str | None

    @property
    def message(self) -> str:
        return (
            f"volume {self.claim.volume_name} of claim {self.claim.name} is in {self.label}={' or '.join(self.allowed)}"
        )


def check(filter_input: FilterInput) -> Iterator[FilterResult]:
    if not filter_input.spec.volumes:
        return
    for claim in {claim.name: claim for claim in pod_claims(filter_input)[0] if not claim.is_ephemeral}.values():
        if claim.volume is not None:
            yield from _zone_rejections(filter_input.nodes, claim, claim.volume)
        elif not claim.waits_for_consumer:
            yield claim_rejection(filter_input, _RULE, claim, *_problem(claim))


def _problem(claim: PodClaim) -> tuple[ClaimProblem, str]:
    if claim.claim is None:
        return ClaimProblem.MISSING, claim.not_found
    if claim.volume_name:
        problem = ClaimProblem.VOLUME_MISSING if claim.claim.is_bound else ClaimProblem.UNBOUND
        return problem, reasons.VOLUME_MISSING.format(volume=claim.volume_name)
    if not claim.class_name:
        return ClaimProblem.UNBOUND, "PersistentVolumeClaim had no pv name and storageClass name"
    if claim.storage_class is None:
        return ClaimProblem.UNBOUND, f'storageclass.storage.k8s.io "{claim.class_name}" not found'
    return ClaimProblem.UNBOUND, "PersistentVolume had no name"


def _zone_rejections(nodes: NodeTable, claim: PodClaim, volume: PersistentVolume) -> Iterator[Rejection]:
    return (_zone_rejection(nodes, claim, label, allowed) for label, allowed in zone_labels(volume))


def zone_labels(volume: PersistentVolume) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each of a volume's labels that names zones or regions, with those."""
    for label in _FALLBACK_LABELS:
        if label in volume.labels and all(allowed := tuple(map(str.strip, volume.labels[label].split("__")))):
            yield label, allowed


def nodes_outside(nodes: NodeTable, label: str, allowed: tuple[str, ...]) -> Mask:
    """Return the nodes that such a label rules out."""
    zoned = nodes.nowhere()
    for key in _FALLBACK_LABELS:
        zoned |= nodes.labels[key].present
    own, fallback = nodes.labels[label], nodes.labels[_FALLBACK_LABELS[label]]
    return zoned & ~(own.among(allowed) | (~own.present & fallback.among(allowed)))


def _zone_rejection(nodes: NodeTable, claim: PodClaim, label: str, allowed: tuple[str, ...]) -> Rejection:
    own, fallback = nodes.labels[label], nodes.labels[_FALLBACK_LABELS[label]]

    def evidence(group: Mask) -> VolumeZoneBlocker:
        row = first_row(group)
        return VolumeZoneBlocker(claim, label, allowed, own[row] if own.present[row] else fallback[row])

    mask = nodes_outside(nodes, label, allowed)
    return Rejection(_RULE, f"claim {claim.name}: {label}", mask, reasons.VOLUME_ZONE, evidence, selects_nodes=True)


SPEC = RuleSpec(
    title="Volume zone",
    cause_code="VOLUME",
    check=check,
    kubelet_check=None,
    applies_to=has_storage,
    helped_by_new_node=False,
)
