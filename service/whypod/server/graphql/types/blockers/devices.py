"""GraphQL types for the blockers of dynamic resource allocation."""

from typing import Any

from whypod.placement.devices import blockers
from whypod.placement.devices.candidates import DeviceStep
from whypod.placement.devices.claims import DeviceClaimProblem, PodDeviceClaim
from whypod.server.graphql.declarations import attribute, described_enum, object_type
from whypod.server.graphql.types.blockers.base import Blocker

_MOST_LISTED = 50

described_enum(
    DeviceClaimProblem,
    "What is wrong with a ResourceClaim itself, or with its template.",
    MISSING="The claim does not exist.",
    TEMPLATE_MISSING="The template does not exist.",
    OVER_QUOTA="A ResourceQuota refuses the claim that would be made from the template.",
    DELETING="The claim is being deleted.",
    NOT_OWNED="The claim was generated for another pod.",
    CLASS_MISSING="The claim asks for a DeviceClass that does not exist.",
    FULL="The claim is reserved for as many pods as one claim can be.",
    ELSEWHERE="The claim is allocated, and its devices cannot be used on the node.",
    BINDING_FAILED="One of the claim's devices has a binding failure condition, and other pods keep it allocated.",
    NOT_ALLOCATED="The pod names its node, so no scheduler allocates the claim.",
)
described_enum(
    DeviceStep,
    "The step of allocation after which too few devices are left for a request.",
    CLASS="The node has no device of the class.",
    POOL="The devices are in a pool that is incomplete or invalid.",
    SELECTOR="No device meets one of the request's selectors.",
    CAPACITY="No device can give the capacity that is requested.",
    COUNT="Fewer devices match than are requested.",
    TAINT="The request does not tolerate the taints of matching devices.",
    TAKEN="Other claims hold the matching devices, or their capacity.",
    COUNTERS="Other partitions of the same hardware are allocated.",
    CONSTRAINT="No set of free devices meets a `matchAttribute` or `distinctAttribute`.",
    TOGETHER="Each request can be served, but not all of them at once.",
    DEFECT="A set of devices exists, and a known defect of Kubernetes' allocator misses it.",
    ERROR="The allocator ends in an error, which keeps the pod off every node.",
)

_CLAIM = "The name of the ResourceClaim. Null while there is none, as for a pod that does not exist yet."
_TEMPLATE = "The name of the ResourceClaimTemplate. Null if the pod names the claim itself."


def _names(claim: PodDeviceClaim) -> dict[str, Any]:
    is_supposed = claim.claim is not None and claim.claim.is_hypothetical and bool(claim.template_name)
    return {"claim_name": None if is_supposed else claim.name or None, "template_name": claim.template_name or None}


@object_type
class DeviceClaimBlocker(Blocker):
    """One of the pod's ResourceClaims, or its template, has a problem of its own."""

    claim_name: str | None = attribute(_CLAIM)
    template_name: str | None = attribute(_TEMPLATE)
    device_claim_problem: DeviceClaimProblem = attribute("What is wrong with the claim.")
    device_class_name: str | None = attribute("The DeviceClass that does not exist. Null for any other problem.")

    @staticmethod
    def evidence(blocker: blockers.DeviceClaimBlocker) -> dict[str, Any]:
        own = {"device_claim_problem": blocker.problem, "device_class_name": blocker.missing_class or None}
        return _names(blocker.claim) | own


@object_type
class DeviceHolder:
    """A workload or a claim that holds devices which the pod could otherwise get."""

    name: str = attribute("The holder as `namespace/name`, or a phrase if it is outside the caller's scope.")
    device_count: int = attribute("How many of those devices it holds.")


@object_type
class DeviceOffer:
    """The values that the devices have for an attribute or a capacity which the request names."""

    name: str = attribute("The name of the attribute or the capacity, without its domain.")
    values: list[str] = attribute(f"The first {_MOST_LISTED} values, the most frequent first.")


@object_type
class DeviceBlocker(Blocker):
    """The node has too few suitable and free devices for a request of one of the pod's claims."""

    claim_name: str | None = attribute(_CLAIM)
    template_name: str | None = attribute(_TEMPLATE)
    request_name: str = attribute(
        "The request's name, as `request/alternative` in `firstAvailable`. Or an extended resource."
    )
    device_class_name: str | None = attribute("The DeviceClass that the request asks for. Never null in this type.")
    step: DeviceStep = attribute("The step after which too few devices are left.")
    requested_count: int | None = attribute("How many devices the request asks for. Null if it asks for all.")
    matching_count: int = attribute("The most devices on one of the nodes that match the request, free or not.")
    available_count: int = attribute("The most devices on one of the nodes that match, are free and are tolerated.")
    expression: str | None = attribute("The selector that no device meets, or that fails. Null at other steps.")
    offers: list[DeviceOffer] = attribute("What the devices have in place of what the selector or capacity asks for.")
    holders: list[DeviceHolder] = attribute(f"The {_MOST_LISTED} largest holders of matching devices on the nodes.")
    device_taints: list[str] = attribute("The taints that keep matching devices from it, as `key=value:Effect`.")

    @staticmethod
    def evidence(blocker: blockers.DeviceBlocker) -> dict[str, Any]:
        candidates = blocker.candidates
        return _names(blocker.claim) | {
            "request_name": candidates.name,
            "device_class_name": candidates.device_class.name,
            "step": blocker.step,
            "requested_count": None if candidates.exact.wants_all else min(candidates.least_count, 2**31 - 1),
            "matching_count": blocker.most_on_a_node(blocker.matching),
            "available_count": blocker.most_on_a_node(candidates.available),
            "expression": blocker.selector or None,
            "offers": [
                DeviceOffer(name=name, values=values[:_MOST_LISTED]) for name, values in blocker.offered.items()
            ],
            "holders": [
                DeviceHolder(name=each.name, device_count=each.count) for each in blocker.holders[:_MOST_LISTED]
            ],
            "device_taints": list(map(str, blocker.taints[:_MOST_LISTED])),
        }
