"""Giving volumes to claims that do not exist yet, as the volume controller and the provisioners would."""

from collections.abc import Iterable

from msgspec.structs import replace

from whypod.kube.admission import admit_claim
from whypod.kube.pods import Pod
from whypod.kube.quantity import thousandths
from whypod.kube.storage import (
    NO_PROVISIONER,
    ClaimReference,
    Disk,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from whypod.placement.rules.volume_binding import suitable_volumes
from whypod.placement.state import State

_SUPPOSED = "supposed volume "


def with_new_claims(state: State, claims: Iterable[PersistentVolumeClaim]) -> State:
    """Those that exist stay as they are. Raises `AdmissionRefusedError`."""
    for written in claims:
        if not state.catalog.get(PersistentVolumeClaim, written.name, written.namespace):
            claim = admit_claim(written, state.catalog)
            storage_class = _class_of(state, claim)
            state = state.changed([claim])
            if claim.spec.volume_name or not (storage_class and storage_class.waits_for_consumer):
                state = _bound(state, claim, None)
    return state


def with_pod_placed(state: State, pod: Pod, node_name: str) -> State:
    """Its waiting claims take their volumes there."""
    for name in pod.claim_names:
        claim = state.catalog.get(PersistentVolumeClaim, name, pod.namespace)
        if claim and not claim.is_bound:
            state = _bound(state, claim, node_name)
    return state.changed([replace(pod, node_name=node_name)])


def is_supposed(volume_name: str, state: State) -> bool:
    """Whether the volume has yet to be provisioned, in a place that nobody can tell."""
    volume = state.catalog.get(PersistentVolume, volume_name)
    return volume is not None and volume.uid.startswith(_SUPPOSED)


def _class_of(state: State, claim: PersistentVolumeClaim) -> StorageClass | None:
    return state.catalog.get(StorageClass, claim.spec.storage_class_name or "")


def _bound(state: State, claim: PersistentVolumeClaim, node_name: str | None) -> State:
    volume = _free_volume(state, claim, node_name) or _provisioned(state, claim)
    if volume is None:
        return state
    volume = replace(volume, phase="Bound", claim_ref=ClaimReference(claim.namespace, claim.name, claim.uid))
    bound = replace(claim, spec=replace(claim.spec, volume_name=volume.name), phase="Bound", bind_completed=True)
    return state.changed([volume, bound])


def _free_volume(state: State, claim: PersistentVolumeClaim, node_name: str | None) -> PersistentVolume | None:
    """The smallest that suits."""
    named, class_name = claim.spec.volume_name, claim.spec.storage_class_name or ""
    volumes = [
        each
        for each in state.catalog.all(PersistentVolume)
        if each.storage_class_name == class_name and each.phase != "Bound" and named in ("", each.name)
    ]
    volumes.sort(key=lambda volume: thousandths(volume.capacity))
    for index in suitable_volumes(replace(claim, spec=replace(claim.spec, storage_class_name=class_name)), volumes):
        reached = state.nodes.matching(volumes[index].node_affinity, by_name_too=False)
        if node_name is None or (reached & state.nodes.named([node_name])).any():
            return volumes[index]
    return None


def _provisioned(state: State, claim: PersistentVolumeClaim) -> PersistentVolume | None:
    storage_class, name = _class_of(state, claim), f"new-{claim.namespace}-{claim.name}"
    if claim.spec.volume_name or storage_class is None or storage_class.provisioner in ("", NO_PROVISIONER):
        return None
    return PersistentVolume(
        uid=_SUPPOSED + name,
        name=name,
        storage_class_name=storage_class.name,
        node_affinity=storage_class.allowed_topologies,
        disk=Disk(storage_class.provisioner, name),
    )
