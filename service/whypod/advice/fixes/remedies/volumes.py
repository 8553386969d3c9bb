"""Findings and edits for claims and volumes. Little about them can be patched, so most edits are done by hand."""

import dataclasses
import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from whypod.advice.autoscaling.implied_labels import zones_of_volumes
from whypod.advice.autoscaling.labels import allowed_values, modernized, selector_terms
from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.findings.immediate_binding import bound_out_of_reach
from whypod.advice.fixes.edit import ADD_NODE, Edit, ObjectChange, PodTemplate, Risk
from whypod.advice.fixes.new_nodes import enlarged
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.fixes.remedies.room import is_movable, move_edits, move_holder_edits
from whypod.advice.fixes.remedies.static_volumes import (
    VolumeNearMiss,
    classes_of_volumes,
    named_volume_miss,
    nearest_volume,
)
from whypod.advice.text.lookalikes import NameIndex, lookalike
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import listed
from whypod.core.caches import cached
from whypod.core.grouping import grouped
from whypod.kube.admission.classes import default_storage_class
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL
from whypod.kube.pods import Pod
from whypod.kube.podspec import Volume
from whypod.kube.selectors import Requirement
from whypod.kube.storage import NO_PROVISIONER, PersistentVolume, PersistentVolumeClaim, StorageClass
from whypod.placement.claims import ClaimBlocker, ClaimProblem, PodClaim
from whypod.placement.rules.node_volume_limits import VolumeLimitBlocker
from whypod.placement.rules.volume_binding import BindingProblem, VolumeBindingBlocker
from whypod.placement.rules.volume_restrictions import VolumeInUseBlocker
from whypod.placement.rules.volume_zone import VolumeZoneBlocker
from whypod.placement.state.cluster_state import ClusterState, cached_per_kind
from whypod.placement.visible_pods import claim_count, claim_users, pods_on_node

_DEFAULT_ANNOTATION = "storageclass.kubernetes.io/is-default-class"
_AFFIX = re.compile(r"^(pvc|claim)-|-(pvc|claim|pv-claim|volume)$")


@notes_for(ClaimBlocker)
def claim_notes(blocked: BlockerOnNodes, blocker: ClaimBlocker) -> Iterator[Finding]:
    claim, catalog = blocker.claim, blocked.state.catalog
    path = f"spec.volumes[{claim.volume_index}]"
    classes = sorted(each.name for each in catalog.all(StorageClass))
    if blocker.problem is ClaimProblem.MISSING:
        if alike := _similar_claim(blocked, claim):
            yield note("CLAIM_NEAR_MISS", f"there is a claim {alike[0]} ({alike[1]})", path)
        elif others := _namespaces_with(blocked.state, claim.name):
            message = f"namespace {listed(others)} has a claim of that name, but a pod can use only those of its own"
            yield note("CLAIM_NEAR_MISS", message, path)
    elif blocker.problem is ClaimProblem.UNBOUND and claim.claim and claim.volume_name:
        if miss := named_volume_miss(blocked.state, claim.claim):
            message = f"that volume will never bind to it: {'; '.join(miss.differences)}"
            is_default = claim.storage_class is not None and claim.storage_class.is_default
            if is_default and miss.volume.storage_class_name != claim.class_name:
                message += ". A claim without storageClassName gets the default class, even if it names a volume"
            yield note("NAMED_VOLUME_DIFFERS", message, path)
    elif blocker.problem is ClaimProblem.UNBOUND and (miss := _volume_near_miss(blocked, claim)):
        yield note("VOLUME_NEAR_MISS", miss.message(claim.name), path)
    elif blocker.problem is ClaimProblem.UNBOUND and claim.storage_class is None:
        existing = f"the classes are {listed(classes)}" if classes else "the cluster has no StorageClass at all"
        if alike := lookalike(claim.class_name, classes):
            yield note("STORAGE_CLASS_NEAR_MISS", f"there is a StorageClass {alike[0]} ({alike[1]})", path)
        elif claim.claim and claim.claim.spec.storage_class_name == "" and default_storage_class(catalog):
            message = f'storageClassName: "" turns off the default class, so nothing will provision it; {existing}'
            yield note("NO_STORAGE_CLASS", message, path)
        elif claim.class_name or default_storage_class(catalog):
            yield note("NO_STORAGE_CLASS", f"nothing will provision it; {existing}", path)
        else:
            message = f"no class is the default, so nothing will ever provision it; {existing}"
            yield note("NO_DEFAULT_STORAGE_CLASS", message, path)


@notes_for(VolumeBindingBlocker)
def binding_notes(blocked: BlockerOnNodes, blocker: VolumeBindingBlocker) -> Iterator[Finding]:
    is_unserved = blocker.problem is BindingProblem.NO_FREE_VOLUME and not blocker.candidates
    if is_unserved and (miss := _volume_near_miss(blocked, blocker.claim)):
        yield note("VOLUME_NEAR_MISS", miss.message(blocker.claim.name))
    for volume in blocker.candidates[:1]:
        reaching = blocked.state.nodes.matching(volume.node_affinity, by_name_too=False)
        place = name_nodes(blocked.review, reaching) if reaching.any() else f"{volume.node_affinity}, which no node has"
        message = f"volume {volume.name} suits claim {blocker.claim.name}, but is tied to {place}"
        yield note("VOLUME_TIED_ELSEWHERE", message, None, Severity.INFO)


@edits_for(ClaimBlocker)
def claim_edits(blocked: BlockerOnNodes, blocker: ClaimBlocker) -> Iterator[Edit]:
    claim = blocker.claim
    by_hand = partial(_by_hand, blocked, claim)
    match blocker.problem:
        case ClaimProblem.MISSING:
            if alike := _similar_claim(blocked, claim):
                action = f"use claim {alike[0]} instead of {claim.name}"
                rename, caution = partial(_renamed, claim.name, alike[0]), "Only if that claim is meant for its data."
                yield Edit(action=action, risk=Risk.LOW, breadth=0.5, change_template=rename, caution=caution)
            if _is_from_claim_template(blocked, claim):
                yield by_hand(f"delete the pod, so that the StatefulSet creates it again with claim {claim.name}")
            else:
                yield by_hand(f"create claim {claim.name} in namespace {blocked.pod.namespace}")
        case ClaimProblem.NOT_CREATED_YET:
            yield by_hand(f"see in the pod's events why claim {claim.name} is not created, such as a quota")
        case ClaimProblem.NOT_OWNED:
            yield by_hand(f"delete the leftover claim {claim.name}, or rename the pod or its volume", Risk.HIGH)
        case ClaimProblem.DELETING:
            yield by_hand(f"let the deletion of claim {claim.name} finish, and create it again", Risk.MEDIUM)
        case ClaimProblem.VOLUME_MISSING:
            yield by_hand(f"restore volume {claim.volume_name}, or create claim {claim.name} again", Risk.MEDIUM)
        case ClaimProblem.UNBOUND:
            yield from _volume_near_miss_edits(blocked, claim)
            yield from _for_unbound(blocked, claim)


@edits_for(VolumeBindingBlocker, VolumeZoneBlocker)
def placement_edits(blocked: BlockerOnNodes, blocker: VolumeBindingBlocker | VolumeZoneBlocker) -> Iterator[Edit]:
    claim, node = blocker.claim, blocked.node.name
    problem = blocker.problem if isinstance(blocker, VolumeBindingBlocker) else None
    on_node = partial(_by_hand, blocked, claim, node_name=node)
    if claim.volume and any(each.name == claim.name for each in bound_out_of_reach(blocked.review)):
        action = f"create claim {claim.name} again, with a StorageClass whose volumeBindingMode is WaitForFirstConsumer"
        caution = "The data on its volume is lost, so copy it first if a pod has ever written there."
        yield dataclasses.replace(_by_hand(blocked, claim, action, Risk.MEDIUM), breadth=0.5, caution=caution)
    elif problem is BindingProblem.NO_FREE_VOLUME:
        yield from _volume_near_miss_edits(blocked, claim)
        yield on_node(f"create a volume of class {claim.class_name} for claim {claim.name} on {node}")
    elif problem is BindingProblem.NO_CAPACITY:
        yield on_node(f"add storage of class {claim.class_name} for {node}, or ask for less")
    elif problem is BindingProblem.TOPOLOGY_NOT_ALLOWED and blocked.rejection.mask.all():
        action = f"add a node within the allowedTopologies of StorageClass {claim.class_name}, or use another class"
        yield _by_hand(blocked, claim, action, Risk.MEDIUM)
    elif claim.volume and blocked.rejection.mask.all() and not _selects_other_zones(blocked):
        action = f"bring back a node that can reach volume {claim.volume_name}, or restore its data to a new claim"
        caution = ""
        if _is_from_claim_template(blocked, claim) and HOSTNAME_LABEL in blocker.message:
            action = (
                f"bring back the node of volume {claim.volume_name} or, if it is gone for good, delete claim "
                f"{claim.name} and then the pod, so that the StatefulSet creates both again"
            )
            caution = "The new volume is empty, so its data has to come from the other replicas or a backup."
        edit, effect = _by_hand(blocked, claim, action, Risk.MEDIUM), partial(_as_if_brought_back, blocked, claim)
        yield dataclasses.replace(edit, topic=ADD_NODE, caution=caution, effect=effect)
    elif claim.volume and (blocked.rejection.mask.all() or not blocked.review.evaluation.meant.any()):
        action = f"copy the data of claim {claim.name} to a new volume that {node} can reach"
        yield on_node(action, Risk.HIGH)


@edits_for(VolumeInUseBlocker)
def in_use_edits(blocked: BlockerOnNodes, blocker: VolumeInUseBlocker) -> Iterator[Edit]:
    if blocker.is_claim:
        for edit in move_holder_edits(blocked):
            action = f"stop {listed(pod.full_name for pod in blocker.holders.pods)}, to release claim {blocker.volume}"
            stop = Edit(action=action, risk=Risk.HIGH, effect=edit.effect, by_hand=True, stopped_pods=edit.moved_pods)
            yield edit if edit.risk is Risk.LOW else stop
    else:
        yield from move_holder_edits(blocked)


@edits_for(VolumeLimitBlocker)
def limit_edits(blocked: BlockerOnNodes, blocker: VolumeLimitBlocker) -> Iterator[Edit]:
    users = [
        pod for pod in pods_on_node(blocked.state, blocked.node.name) if claim_count(pod) and is_movable(blocked, pod)
    ]
    yield from move_edits(blocked, sorted(users, key=lambda pod: -claim_count(pod))[:1], " to free volume slots")


def _is_from_claim_template(blocked: BlockerOnNodes, claim: PodClaim) -> bool:
    workload = blocked.review.workload
    return workload is not None and claim.name in (f"{each}-{blocked.pod.name}" for each in workload.claim_templates)


def _namespaces_with(state: ClusterState, claim_name: str) -> list[str]:
    namesakes = _claims_by_name(state).get(claim_name, [])
    return sorted(each.namespace for each in state.visible.seen(namesakes))


@cached_per_kind(PersistentVolumeClaim)
def _claims_by_name(state: ClusterState) -> dict[str, list[PersistentVolumeClaim]]:
    return grouped(state.catalog.all(PersistentVolumeClaim), lambda claim: claim.name)


def _volume_near_miss(blocked: BlockerOnNodes, claim: PodClaim) -> VolumeNearMiss | None:
    """The volume that nearly suits a claim, if no provisioner serves the claim."""
    is_served = claim.storage_class is not None and claim.storage_class.provisioner != NO_PROVISIONER
    return None if claim.claim is None or is_served or claim.volume_name else nearest_volume(blocked.state, claim.claim)


def _volume_near_miss_edits(blocked: BlockerOnNodes, claim: PodClaim) -> Iterator[Edit]:
    if miss := _volume_near_miss(blocked, claim):
        yield dataclasses.replace(_by_hand(blocked, claim, miss.action(claim.name)), breadth=1.5)


def _similar_claim(blocked: BlockerOnNodes, claim: PodClaim) -> tuple[str, str] | None:
    if _is_from_claim_template(blocked, claim):
        # Similar claims are those of the other replicas.
        return None
    index, by_stem, by_start = _index_of_claims(blocked.state, blocked.pod.namespace)
    affixed = by_stem.get(_AFFIX.sub("", claim.name))
    if alike := index.lookalike(claim.name) or ((affixed, "they differ only in an affix") if affixed else None):
        return alike
    related = [*by_start.get(claim.name, ()), claim.name.rpartition("-")[0]]
    state, namespace = blocked.state, blocked.pod.namespace
    existing = [each for each in related if state.catalog.get(PersistentVolumeClaim, each, namespace)]
    if len(existing) == 1 and not claim_users(state, namespace, existing[0]):
        return existing[0], "they differ only in a last word, and no running pod uses it"
    return None


@cached_per_kind(PersistentVolumeClaim)
def _index_of_claims(state: ClusterState, namespace: str) -> tuple[NameIndex, dict[str, str], dict[str, list[str]]]:
    """The names of a namespace's claims: to find lookalikes, without their affixes, and without their last words."""
    names = sorted((each.name for each in state.catalog.all(PersistentVolumeClaim, namespace)), reverse=True)
    return (
        NameIndex(names),
        {_AFFIX.sub("", name): name for name in names},
        grouped(names, lambda name: name.rpartition("-")[0]),
    )


def _for_unbound(blocked: BlockerOnNodes, pod_claim: PodClaim) -> Iterator[Edit]:
    claim, catalog = pod_claim.claim, blocked.state.catalog
    by_hand = partial(_by_hand, blocked, pod_claim)
    provisioning = (each for each in catalog.all(StorageClass) if each.provisioner != NO_PROVISIONER)
    classes = sorted(provisioning, key=lambda each: each.name)
    named = catalog.get(PersistentVolume, claim.spec.volume_name) if claim else None
    if claim and named and named.storage_class_name != (claim.spec.storage_class_name or ""):
        yield by_hand(
            f'create claim {claim.name} with storageClassName: "{named.storage_class_name}", as volume {named.name} '
            f'has it. They cannot bind while its class is "{claim.spec.storage_class_name or ""}"'
        )
    elif claim and (miss := named_volume_miss(blocked.state, claim)):
        yield by_hand(miss.action(claim.name))
    elif claim is None or pod_claim.volume_name:
        yield by_hand(f"make volume {pod_claim.volume_name} exist and suit claim {pod_claim.name}")
    elif not classes and pod_claim.class_name in classes_of_volumes(blocked.state):
        yield by_hand(
            f"create a PersistentVolume for claim {claim.name}: nothing provisions one, and none is free for it"
        )
    elif pod_claim.storage_class:
        provisioner = pod_claim.storage_class.provisioner
        yield by_hand(f"check that provisioner {provisioner} runs; the claim's events say why it fails")
    elif claim.spec.storage_class_name is not None:
        alike = lookalike(pod_claim.class_name, (each.name for each in classes))
        how = f"with StorageClass {alike[0]}" if alike else "with a StorageClass that exists"
        if not alike and (default := default_storage_class(catalog)):
            how = f"without storageClassName, to get the default class {default.name}"
        yield by_hand(f"create claim {claim.name} again {how}, since a claim's class cannot be changed")
    else:
        # Only a class that is unset can be set later.
        for storage_class in classes[:2]:
            yield _storage_class_edit(blocked, pod_claim, claim, storage_class)
        what = "mark a StorageClass" if classes else "install a storage provisioner, and mark its StorageClass"
        yield by_hand(f"{what} as the default with the annotation {_DEFAULT_ANNOTATION}=true")


def _storage_class_edit(
    blocked: BlockerOnNodes, pod_claim: PodClaim, claim: PersistentVolumeClaim, storage_class: StorageClass
) -> Edit:
    def classed(fact: PersistentVolumeClaim) -> PersistentVolumeClaim:
        return replace(fact, spec=replace(fact.spec, storage_class_name=storage_class.name))

    # With immediate binding, the pod fits only once the provisioner has done its part.
    waits = storage_class.waits_for_consumer
    return Edit(
        action=f"set the storageClassName of claim {claim.name} to {storage_class.name}",
        risk=Risk.LOW,
        object_changes=(ObjectChange(claim.key, classed),),
        effect=None if waits else partial(_as_if_served, _volume_names(blocked, pod_claim)),
        by_hand=not waits,
    )


def _volume_names(blocked: BlockerOnNodes, claim: PodClaim) -> list[str]:
    return _volume_names_by_claim(blocked).get(claim.name, [])


@cached(on=lambda blocked: blocked.attempt.evaluation)
def _volume_names_by_claim(blocked: BlockerOnNodes) -> dict[str | None, list[str]]:
    names: dict[str | None, list[str]] = {}
    for volume in blocked.spec.volumes:
        names.setdefault(blocked.pod.claim_name(volume), []).append(volume.name)
    return names


def _by_hand(blocked: BlockerOnNodes, claim: PodClaim, action: str, risk: Risk = Risk.LOW, node_name: str = "") -> Edit:
    effect = partial(_as_if_served, _volume_names(blocked, claim))
    return Edit(action=action, risk=risk, breadth=2, effect=effect, by_hand=True, node_name=node_name)


def _as_if_served(volume_names: list[str], state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
    """Drop these volumes from the pod, since nobody knows where a volume that does not exist yet will be."""
    volumes = (Volume(volume.name) if volume.name in volume_names else volume for volume in pod.spec.volumes)
    return state, replace(pod, spec=replace(pod.spec, volumes=tuple(volumes)))


def _selects_other_zones(blocked: BlockerOnNodes) -> bool:
    """Whether the pod's own selectors rule out its volume's zone, so that no node there would help it."""
    if not (zones := zones_of_volumes(blocked.attempt.evaluation.filter_input)):
        return False
    in_zone = Requirement(ZONE_LABEL, "In", zones)
    return not any(allowed_values(ZONE_LABEL, (*modernized(term), in_zone)) for term in selector_terms(blocked.spec))


def _as_if_brought_back(
    blocked: BlockerOnNodes, claim: PodClaim, state: ClusterState, pod: Pod
) -> tuple[ClusterState, Pod]:
    """Let the nearest node stand for the one that comes back, of which its own taints and load say nothing."""
    returned = replace(enlarged(blocked.attempt, state.nodes[blocked.row]), taints=(), unschedulable=False)
    return _as_if_served(_volume_names(blocked, claim), state.changed([returned]), pod)


def _renamed(old: str, new: str, template: PodTemplate) -> PodTemplate:
    def changed(volume: Volume) -> Volume:
        source = volume.persistent_volume_claim
        if source is None or source.claim_name != old:
            return volume
        return replace(volume, persistent_volume_claim=replace(source, claim_name=new))

    return template.with_spec(volumes=tuple(map(changed, template.spec.volumes)))
