"""Finds the ResourceClaims that a pod has or will get, and what is wrong with them whatever the node."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from whypod.core.caches import cached
from whypod.kube import releases
from whypod.kube.devices import (
    AllocatedDevice,
    DeviceClaim,
    DeviceClass,
    DeviceRequest,
    ExactRequest,
    ResourceClaim,
    ResourceClaimTemplate,
)
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodResourceClaim, PodSpec
from whypod.kube.quantity import amount, thousandths
from whypod.kube.quotas import ResourceQuota, device_claim_cost
from whypod.placement.quotas import QuotaCharge
from whypod.placement.requests import pod_requests
from whypod.placement.state.cluster_state import ClusterState, cached_per_kind
from whypod.placement.state.columns import Mask

MOST_CONSUMERS = 256
_IMPLICIT_RESOURCE_PREFIX = "deviceclass.resource.kubernetes.io/"


class DeviceClaimProblem(Enum):
    """What is wrong with a claim itself, rather than with the devices on a node."""

    MISSING = "does not exist"
    TEMPLATE_MISSING = "does not exist, so the pod's claim cannot be created"
    OVER_QUOTA = "cannot be made into a claim"
    DELETING = "is being deleted"
    NOT_OWNED = "was generated for another pod"
    CLASS_MISSING = "asks for a DeviceClass that does not exist"
    FULL = f"is reserved for {MOST_CONSUMERS} pods, which is the limit"
    ELSEWHERE = "is already allocated"
    BINDING_FAILED = "has a device that its driver could not make ready"
    NOT_ALLOCATED = "is not allocated, and only the scheduler allocates claims, which a pod with a nodeName bypasses"


@dataclass(frozen=True, slots=True)
class PodDeviceClaim:
    """One of a pod's `resourceClaims`, or the claim that the scheduler makes for its extended resources."""

    reference: PodResourceClaim | None
    """None for extended resources."""
    spec: DeviceClaim | None
    """None if neither the claim nor its template exists."""
    claim: ResourceClaim | None = None
    """None until it has been created."""

    @property
    def template_name(self) -> str:
        return self.reference.resource_claim_template_name if self.reference else ""

    @property
    def name(self) -> str:
        """The name of its ResourceClaim, which is empty until one is generated."""
        return self.claim.name if self.claim else self.reference.resource_claim_name if self.reference else ""

    @property
    def is_allocated(self) -> bool:
        return self.claim is not None and self.claim.allocation is not None

    @property
    def class_names(self) -> Iterator[tuple[str, str]]:
        """Each request's name as the scheduler writes it, with the class that it asks for."""
        for request in self.spec.requests if self.spec else ():
            for each in request.alternatives:
                yield f"{request.name}/{each.name}".rstrip("/"), each.device_class_name

    def __str__(self) -> str:
        """The object that a person wrote, which for a generated claim is its template."""
        if self.reference is None:
            return "the pod"
        return f"claim template {self.template_name}" if self.template_name else f"claim {self.name}"


def pod_device_claims(state: ClusterState, pod: Pod) -> list[PodDeviceClaim]:
    """The claims that a pod's spec names. One that has not been generated yet has its template's requests."""
    catalog, found = state.catalog, dict[str, PodDeviceClaim]()
    # A pod that was made up as a copy of a real one gets claims of its own.
    generated = {} if pod.is_hypothetical else pod.generated_claims or {}
    for reference in pod.spec.resource_claims:
        if generated.get(reference.name) == "":
            continue
        name = reference.resource_claim_name or generated.get(reference.name) or supposed_name(pod, reference.name)
        claim = catalog.get(ResourceClaim, name, pod.namespace)
        source = claim or catalog.get(ResourceClaimTemplate, reference.resource_claim_template_name, pod.namespace)
        found.setdefault(name, PodDeviceClaim(reference, source.spec if source else None, claim))
    return list(found.values())


def supposed_name(pod: Pod, claim_name: str) -> str:
    """The name under which a hypothetical state holds the claim that would be generated for a pod."""
    return f"{pod.name}-{claim_name} (supposed)"


def is_idle(claim: ResourceClaim, pod: Pod) -> bool:
    """Whether no other pod uses the claim, so that the scheduler may release its devices to place this pod."""
    return all(each.uid == pod.uid for each in claim.reserved_for)


def extended_resource_claims_of(state: ClusterState, pod: Pod) -> list[ResourceClaim]:
    """The claim that the scheduler has made for a pod's extended resources, which it does just before binding it."""
    claims = state.catalog.all(ResourceClaim, pod.namespace) if extended_resources(state, pod.spec) else ()
    return [each for each in claims if each.for_extended_resources and each.owner_uid == pod.uid]


def unready_devices(state: ClusterState, pod: Pod) -> list[tuple[ResourceClaim, AllocatedDevice]]:
    """The devices that are allocated for a pod, and whose binding conditions keep the scheduler from binding it."""
    if not state.catalog.section("ResourceClaim") or pod.node_name or pod.spec.node_name:
        return []
    own = [each.claim for each in pod_device_claims(state, pod) if each.claim]
    return [
        (claim, device)
        for claim in (*own, *extended_resource_claims_of(state, pod))
        if claim.allocation and any(each.uid == pod.uid for each in claim.reserved_for)
        for device in claim.allocation.devices
        if device.awaited_conditions or device.failure
    ]


def exceeded_quota(state: ClusterState, namespace: str, new: Iterable[DeviceClaim]) -> QuotaCharge | None:
    """The first entry of a quota that refuses these new claims."""
    return next((charge for charge in device_charges(state, namespace, new) if not charge.pods_admitted), None)


def device_charges(state: ClusterState, namespace: str, new: Iterable[DeviceClaim]) -> Iterator[QuotaCharge]:
    """Yield what new claims cost together under each entry of a quota. The state's hypothetical ones count as used."""
    quotas = sorted(state.catalog.all(ResourceQuota, namespace), key=lambda quota: quota.name)
    for entry, cost in sorted((+_cost_of(new)).items()) if quotas else ():
        for quota in (quota for quota in quotas if entry in quota.hard and not quota.scopes):
            used = _charged(state, namespace)[entry]
            if entry in quota.used:
                used += thousandths(quota.used[entry]) - _charged(state.observed, namespace)[entry]
            yield QuotaCharge(quota, entry, cost, max(used, 0), thousandths(quota.hard[entry]))


@cached()
def _charged(state: ClusterState, namespace: str) -> Counter[str]:
    return _cost_of(each.spec for each in state.catalog.all(ResourceClaim, namespace))


def _cost_of(specs: Iterable[DeviceClaim]) -> Counter[str]:
    total: Counter[str] = Counter()
    for spec in specs:
        total.update(device_claim_cost(spec))
    return total


def extended_resources(state: ClusterState, spec: PodSpec) -> dict[str, Mask]:
    """The pod's extended resources that a DeviceClass provides, each with the nodes on which no device plugin does."""
    if not state.catalog.section("DeviceClass") or not (classes := _classes_by_resource(state)):
        return {}
    requested = sorted(pod_requests(spec, state.release).keys() & classes.keys())
    return {resource: _left_to_classes(state, resource) for resource in requested}


def uses_devices(state: ClusterState, spec: PodSpec) -> bool:
    """Whether a pod may need devices through dynamic resource allocation."""
    return bool(spec.resource_claims or extended_resources(state, spec))


def extended_resource_claim(state: ClusterState, spec: PodSpec, resources: Iterable[str]) -> PodDeviceClaim:
    """The claim that the scheduler would make for these extended resources. Each request is named after one."""
    requests, classes = [], _classes_by_resource(state)
    for resource in resources:
        if state.release in releases.INIT_CONTAINERS_SHARE_DEVICES:
            count = pod_requests(spec, state.release)[resource]
        else:
            containers = (*spec.init_containers, *spec.containers)
            count = sum(amount(resource, each.resources.requests.get(resource, 0)) for each in containers)
        requests.append(DeviceRequest(resource, ExactRequest(device_class_name=classes[resource], count=count)))
    return PodDeviceClaim(None, DeviceClaim(tuple(requests)))


@cached_per_kind(DeviceClass)
def _classes_by_resource(state: ClusterState) -> dict[str, str]:
    """The name of the class that provides each extended resource. Of two, the newer one counts."""
    by_name = sorted(state.catalog.all(DeviceClass), key=lambda each: each.name, reverse=True)
    classes = sorted(by_name, key=lambda each: each.created_at or 0)
    named = {each.extended_resource_name: each.name for each in classes if each.extended_resource_name}
    # The API server drops that field while its feature gate is off.
    is_on = state.release in releases.EXTENDED_RESOURCES_FROM_CLASSES or bool(named)
    if not is_on or state.release not in releases.CLASSES_HAVE_IMPLICIT_RESOURCES:
        return named
    return {_IMPLICIT_RESOURCE_PREFIX + each.name: each.name for each in classes} | named


@cached_per_kind(DeviceClass)
def _left_to_classes(state: ClusterState, resource: str) -> Mask:
    nodes = state.nodes
    if state.release in releases.EMPTY_DEVICE_PLUGINS_IGNORED:
        return ~nodes.allocatable(resource).astype(bool)
    return nodes.named(node.name for node in nodes.nodes if resource not in node.allocatable)
