"""A type for each kind of blocker, with its evidence as fields."""

from collections.abc import Callable
from enum import Enum
from typing import Any

from whypod.graphql.declare import attribute, enum_type, interface, member, object_type
from whypod.graphql.types.common import PodReference, Quantity, Taint
from whypod.kube.quantity import amount
from whypod.placement import absent_nodes, claims, scene
from whypod.placement.rules import (
    inter_pod_affinity,
    node_affinity,
    node_name,
    node_ports,
    node_resources_fit,
    node_unschedulable,
    node_volume_limits,
    pod_topology_spread,
    taint_toleration,
    volume_binding,
    volume_restrictions,
    volume_zone,
)

Rule = enum_type(scene.Rule)


@interface
class Blocker:
    """One thing that keeps a pod off a node. Each rule has its own type, with the evidence as fields."""

    rule: scene.Rule = attribute("The scheduler's filter that objects.")
    message: str = attribute("Plain text for a person.")


@object_type
class CordonBlocker(Blocker):
    """The node is cordoned."""

    @staticmethod
    def evidence(blocker: node_unschedulable.CordonBlocker) -> dict[str, Any]:
        return {}


@object_type
class NodeNameBlocker(Blocker):
    """The pod's spec names another node."""

    requested_node_name: str = attribute("Its `spec.nodeName`.")

    @staticmethod
    def evidence(blocker: node_name.NodeNameBlocker) -> dict[str, Any]:
        return {"requested_node_name": blocker.requested_node_name}


@object_type
class TaintBlocker(Blocker):
    """The pod does not tolerate a taint of the node."""

    taint: Taint = attribute("The taint.")

    @staticmethod
    def evidence(blocker: taint_toleration.TaintBlocker) -> dict[str, Any]:
        return {"taint": Taint.of(blocker.taint)}


@object_type
class SelectorMismatch:
    """A requirement of the pod that the node does not meet."""

    path: str = attribute("Where it stands in the pod.")
    key: str = attribute("A label's key, or `metadata.name`.")
    operator: str = attribute("As in a node affinity. A nodeSelector entry is `In`.")
    values: list[str] = attribute("The operator's values.")
    node_value: str | None = attribute("What the node has. Null when it lacks the label.")


@object_type
class NodeAffinityBlocker(Blocker):
    """The node does not meet the pod's nodeSelector or required node affinity."""

    mismatches: list[SelectorMismatch] = attribute("One, or the first for each of several alternative terms.")

    @staticmethod
    def evidence(blocker: node_affinity.NodeAffinityBlocker) -> dict[str, Any]:
        return {
            "mismatches": [
                SelectorMismatch(
                    path=each.path,
                    key=each.requirement.key,
                    operator=each.requirement.operator,
                    values=list(each.requirement.values),
                    node_value=each.found[0],
                )
                for each in blocker.mismatches
            ]
        }


@object_type
class AbsentNodeBlocker(Blocker):
    """The pod names a node that does not exist, and the scheduler of this release then tries none of the others."""

    absent_node_name: str = attribute("The node that does not exist.")

    @staticmethod
    def evidence(blocker: absent_nodes.AbsentNodeBlocker) -> dict[str, Any]:
        return {"absent_node_name": blocker.node_name}


@object_type
class BlockerWithPods(Blocker):
    """What the blockers that involve other pods have in common."""

    pods: list[PodReference] = attribute(f"The first {scene.MOST_PODS_NAMED} of the pods that are involved.")
    pod_count: int = attribute("How many pods are involved.")


def _pods(in_the_way: scene.PodsInTheWay) -> dict[str, Any]:
    return {"pods": [PodReference.of(pod) for pod in in_the_way.pods], "pod_count": in_the_way.count}


@object_type
class PortBlocker(BlockerWithPods):
    """Other pods hold a host port that the pod needs."""

    host_port: int = attribute("The port's number.")
    protocol: str = attribute("TCP, UDP or SCTP.")
    host_ip: str | None = attribute("The address that the pod asks for. Null means all.")

    @staticmethod
    def evidence(blocker: node_ports.PortBlocker) -> dict[str, Any]:
        port = blocker.port
        address = {"host_port": port.host_port, "protocol": port.protocol, "host_ip": port.host_ip or None}
        return address | _pods(blocker.holders)


@enum_type
class RequestOrigin(Enum):
    """A part of a pod's spec that requests resources."""

    CONTAINER = member("CONTAINER", "An ordinary container.")
    INIT_CONTAINER = member("INIT_CONTAINER", "An init container that needs more than all the ordinary ones.")
    SIDECAR = member("SIDECAR", "An init container that keeps running.")
    POD = member("POD", "`spec.resources`, which replaces the containers' total.")
    OVERHEAD = member("OVERHEAD", "What the RuntimeClass adds.")


@object_type
class RequestPart:
    """One term of the sum that is a pod's request."""

    origin: RequestOrigin = attribute("The part of the spec.")
    container: str | None = attribute("The container's name, if it is one.")
    requested: Quantity = attribute("Its share.")


@object_type
class ResourceBlocker(Blocker):
    """Too little of a resource is free. The resource `pods` is the node's limit on their number."""

    resource: str = attribute("Such as `cpu` or `nvidia.com/gpu`.")
    requested: Quantity = attribute("What the pod asks for.")
    free: Quantity = attribute("What the node's pods leave. Negative when they request more than it has.")
    allocatable: Quantity = attribute("What the node offers in all.")
    parts: list[RequestPart] = attribute("Where the request comes from, largest first.")

    @staticmethod
    def evidence(blocker: node_resources_fit.ResourceBlocker) -> dict[str, Any]:
        resource = blocker.resource
        return {
            "resource": resource,
            "requested": Quantity.of(resource, blocker.requested),
            "free": Quantity.of(resource, blocker.free),
            "allocatable": Quantity.of(resource, blocker.allocatable),
            "parts": [
                RequestPart(
                    origin=RequestOrigin[part.origin.name],
                    container=part.container or None,
                    requested=Quantity.of(resource, amount(resource, part.quantity)),
                )
                for part in blocker.parts
            ],
        }


@object_type
class VolumeInUseBlocker(BlockerWithPods):
    """Other pods use a disk or a ReadWriteOncePod claim that cannot be shared."""

    claim_name: str | None = attribute("The claim, if it is one.")
    disk: str | None = attribute("The type and identity of the inline disk, if it is one.")

    @staticmethod
    def evidence(blocker: volume_restrictions.VolumeInUseBlocker) -> dict[str, Any]:
        claim, disk = (blocker.volume, None) if blocker.is_claim else (None, blocker.volume)
        return {"claim_name": claim, "disk": disk} | _pods(blocker.holders)


@object_type
class VolumeLimitBlocker(Blocker):
    """A CSI driver cannot attach more volumes to the node."""

    driver: str = attribute("The driver's name.")
    limit: int = attribute("The most that it can attach there.")
    attached: int = attribute("How many it has attached.")
    needed: int = attribute("How many more the pod needs.")

    @staticmethod
    def evidence(blocker: node_volume_limits.VolumeLimitBlocker) -> dict[str, Any]:
        return {
            "driver": blocker.driver,
            "limit": blocker.limit,
            "attached": blocker.attached,
            "needed": blocker.needed,
        }


@object_type
class BlockerWithClaim(Blocker):
    """What the blockers about a claim have in common."""

    claim_name: str = attribute("The PersistentVolumeClaim.")
    volume_name: str | None = attribute("The PersistentVolume that it names.")
    storage_class_name: str | None = attribute("The StorageClass that it names.")


def _claim(claim: claims.PodClaim) -> dict[str, Any]:
    return {
        "claim_name": claim.name,
        "volume_name": claim.volume_name or None,
        "storage_class_name": claim.class_name or None,
    }


@enum_type
class ClaimProblem(Enum):
    """What is wrong with a claim, whatever the node."""

    MISSING = member("MISSING", "It does not exist.")
    NOT_CREATED_YET = member("NOT_CREATED_YET", "It is an ephemeral volume's, and has not been created.")
    NOT_OWNED = member("NOT_OWNED", "It has an ephemeral volume's name, but belongs to something else.")
    DELETING = member("DELETING", "It is being deleted.")
    VOLUME_MISSING = member("VOLUME_MISSING", "Its volume does not exist.")
    UNBOUND = member("UNBOUND", "It has to be bound before the pod can be scheduled, and is not.")


@object_type
class ClaimBlocker(BlockerWithClaim):
    """A claim keeps the pod off every node. It stands under each rule that stumbles over it."""

    problem: ClaimProblem = attribute("What is wrong with it.")

    @staticmethod
    def evidence(blocker: claims.ClaimBlocker) -> dict[str, Any]:
        return {"problem": ClaimProblem[blocker.problem.name]} | _claim(blocker.claim)


@enum_type
class BindingProblem(Enum):
    """Why a claim cannot have its volume on a node."""

    VOLUME_ELSEWHERE = member("VOLUME_ELSEWHERE", "Its volume's node affinity excludes the node.")
    PROMISED_ELSEWHERE = member("PROMISED_ELSEWHERE", "Its volume is being made for another node.")
    NO_FREE_VOLUME = member("NO_FREE_VOLUME", "No volume there suits it, and its class makes none.")
    TOPOLOGY_NOT_ALLOWED = member("TOPOLOGY_NOT_ALLOWED", "Its class makes no volumes there.")
    NO_CAPACITY = member("NO_CAPACITY", "Its driver reports too little storage there.")


@object_type
class VolumeBindingBlocker(BlockerWithClaim):
    """A claim cannot have its volume on the node."""

    problem: BindingProblem = attribute("Why not.")

    @staticmethod
    def evidence(blocker: volume_binding.VolumeBindingBlocker) -> dict[str, Any]:
        return {"problem": BindingProblem[blocker.problem.name]} | _claim(blocker.claim)


@object_type
class VolumeZoneBlocker(BlockerWithClaim):
    """The node is outside the zone or region that a volume's labels name."""

    label: str = attribute("The volume's label.")
    allowed: list[str] = attribute("The zones or regions in it.")
    node_value: str | None = attribute("The node's.")

    @staticmethod
    def evidence(blocker: volume_zone.VolumeZoneBlocker) -> dict[str, Any]:
        zone = {"label": blocker.label, "allowed": list(blocker.allowed), "node_value": blocker.found}
        return zone | _claim(blocker.claim)


@object_type
class DomainCount:
    """The matching pods in one domain."""

    domain: str = attribute("A value of the topology key.")
    pod_count: int = attribute("How many there are.")


@object_type
class SpreadBlocker(Blocker):
    """A topology spread constraint would be broken."""

    topology_key: str = attribute("The label that defines the domains.")
    max_skew: int = attribute("The largest difference that is allowed.")
    domain: str | None = attribute("The node's domain. Null when it lacks the label, which is then the objection.")
    skew: int | None = attribute("The difference that the pod would bring about there.")
    pod_count: int | None = attribute("The matching pods in the node's domain.")
    minimum: int | None = attribute("What that is compared with: the lowest count, or 0 with fewer than minDomains.")
    domain_count: int | None = attribute("How many domains count.")
    counts: list[DomainCount] = attribute("The 50 emptiest of them, emptiest first.")

    @staticmethod
    def evidence(blocker: pod_topology_spread.SpreadBlocker) -> dict[str, Any]:
        figures = ("skew", "pod_count", "minimum", "domain_count")
        return {
            "topology_key": blocker.constraint.topology_key,
            "max_skew": blocker.constraint.max_skew,
            "domain": blocker.domain,
            "counts": [DomainCount(domain=each.domain, pod_count=each.pod_count) for each in blocker.counts],
        } | {name: None if blocker.domain is None else getattr(blocker, name) for name in figures}


@enum_type
class AffinityDirection(Enum):
    """Whose rule it is, and which way it pulls."""

    AFFINITY = member("AFFINITY", "The pod needs others nearby. `pods` are those that match, elsewhere.")
    ANTI_AFFINITY = member("ANTI_AFFINITY", "The pod avoids `pods`.")
    EXISTING_ANTI_AFFINITY = member("EXISTING_ANTI_AFFINITY", "`pods` avoid the pod.")


@object_type
class PodAffinityBlocker(BlockerWithPods):
    """A required inter-pod affinity or anti-affinity would be broken."""

    direction: AffinityDirection = attribute("Whose rule it is.")
    topology_key: str = attribute("The label that defines nearby.")
    selector: str | None = attribute("The term's label selector, as kubectl takes it. Null matches no pod.")
    domain: str | None = attribute("The node's value for the topology key.")

    @staticmethod
    def evidence(blocker: inter_pod_affinity.PodAffinityBlocker) -> dict[str, Any]:
        selector = blocker.term.label_selector
        return {
            "direction": AffinityDirection[blocker.direction.name],
            "topology_key": blocker.term.topology_key,
            "selector": None if selector is None else str(selector),
            "domain": blocker.domain,
        } | _pods(blocker.pods)


# Each has the name of the engine's class for that evidence.
BLOCKER_TYPES: list[Any] = [
    CordonBlocker,
    NodeNameBlocker,
    TaintBlocker,
    NodeAffinityBlocker,
    AbsentNodeBlocker,
    PortBlocker,
    ResourceBlocker,
    VolumeInUseBlocker,
    VolumeLimitBlocker,
    ClaimBlocker,
    VolumeBindingBlocker,
    VolumeZoneBlocker,
    SpreadBlocker,
    PodAffinityBlocker,
]
_BY_NAME = {each.__name__: each for each in BLOCKER_TYPES}


def to_blockers(found: list[tuple[scene.Block, scene.Blocker]]) -> list[Blocker]:
    def convert(block: scene.Block, blocker: scene.Blocker) -> Blocker:
        graphql_type = _BY_NAME[type(blocker).__name__]
        build: Callable[..., Blocker] = graphql_type
        return build(rule=block.rule, message=blocker.message, **graphql_type.evidence(blocker))

    return [convert(*each) for each in found]
