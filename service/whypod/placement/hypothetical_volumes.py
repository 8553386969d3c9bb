"""Adds claims to a hypothetical state and binds them, as the volume controller and the provisioners would."""

from collections.abc import Container, Iterable, Iterator, Sequence

from msgspec.structs import replace

from whypod.kube.admission import admit_claim
from whypod.kube.base import Fact
from whypod.kube.pods import Pod
from whypod.kube.storage import (
    NO_PROVISIONER,
    ClaimReference,
    Disk,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from whypod.placement.devices.demands import claims_once_placed
from whypod.placement.rules.volume_binding import suitable_volumes, volumes_open_to
from whypod.placement.state.cluster_state import ClusterState

_HYPOTHETICAL_UID = "supposed volume "


def with_new_claims(
    state: ClusterState, claims: Iterable[PersistentVolumeClaim], taken: Container[str] = ()
) -> ClusterState:
    """Return the state with these claims admitted, and bound unless they wait for a pod.

    A claim that exists already stays as it is, and none gets a volume whose name is in `taken`. Raises
    `AdmissionRefusedError`.
    """
    new: dict[tuple[str, str], PersistentVolumeClaim] = {}
    for written in claims:
        key = written.namespace, written.name
        if key not in new and not state.catalog.get(PersistentVolumeClaim, written.name, written.namespace):
            new[key] = admit_claim(written, state.catalog)
    if not new:
        return state
    immediate = [claim for claim in new.values() if claim.spec.volume_name or not waits_for_consumer(state, claim)]
    return state.changed([*new.values(), *_bindings(state, immediate, None, taken)])


def with_pod_placed(state: ClusterState, pod: Pod, node_name: str) -> ClusterState:
    """Return the state with the pod on a node, and its unbound claims bound to volumes there, and its devices taken."""
    claims = (state.catalog.get(PersistentVolumeClaim, name, pod.namespace) for name in dict.fromkeys(pod.claim_names))
    waiting = [claim for claim in claims if claim and not claim.is_bound]
    devices = claims_once_placed(state, pod, node_name)
    return state.changed([*_bindings(state, waiting, node_name), *devices, replace(pod, node_name=node_name)])


def is_hypothetical_volume(volume_name: str, state: ClusterState) -> bool:
    """Whether the volume has yet to be provisioned, so that nobody can tell where it will be."""
    volume = state.catalog.get(PersistentVolume, volume_name)
    return volume is not None and volume.uid.startswith(_HYPOTHETICAL_UID)


def _class_of(state: ClusterState, claim: PersistentVolumeClaim) -> StorageClass | None:
    return state.catalog.get(StorageClass, claim.spec.storage_class_name or "")


def waits_for_consumer(state: ClusterState, claim: PersistentVolumeClaim) -> bool:
    storage_class = _class_of(state, claim)
    return storage_class is not None and storage_class.waits_for_consumer


def _bindings(
    state: ClusterState, claims: Sequence[PersistentVolumeClaim], node_name: str | None, taken: Container[str] = ()
) -> Iterator[Fact]:
    """Yield each claim that gets a volume, and that volume, as they are once they are bound."""
    volumes = volumes_open_to(state, claims) if claims else []
    free = {each.name: each for each in volumes if each.phase != "Bound" and each.name not in taken}
    for claim in claims:
        if volume := _free_volume(state, free.values(), claim, node_name) or _provisioned(state, claim):
            free.pop(volume.name, None)
            yield replace(volume, phase="Bound", claim_ref=ClaimReference(claim.namespace, claim.name, claim.uid))
            yield replace(claim, spec=replace(claim.spec, volume_name=volume.name), phase="Bound", bind_completed=True)


def _free_volume(
    state: ClusterState, free: Iterable[PersistentVolume], claim: PersistentVolumeClaim, node_name: str | None
) -> PersistentVolume | None:
    """Return the first free volume that suits the claim and, if a node is given, can be used on it."""
    named, class_name = claim.spec.volume_name, claim.spec.storage_class_name or ""
    volumes = [each for each in free if named in ("", each.name)]
    for index in suitable_volumes(replace(claim, spec=replace(claim.spec, storage_class_name=class_name)), volumes):
        reached = state.nodes.matching(volumes[index].node_affinity, by_name_too=False)
        if node_name is None or (reached & state.nodes.named([node_name])).any():
            return volumes[index]
    return None


def _provisioned(state: ClusterState, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    """Return the volume that the claim's StorageClass would provision, if it provisions any."""
    storage_class, name = _class_of(state, claim), f"new-{claim.namespace}-{claim.name}"
    if claim.spec.volume_name or storage_class is None or storage_class.provisioner in ("", NO_PROVISIONER):
        return None
    return PersistentVolume(
        uid=_HYPOTHETICAL_UID + name,
        name=name,
        storage_class_name=storage_class.name,
        node_affinity=storage_class.allowed_topologies,
        disk=Disk(storage_class.provisioner, name),
    )
