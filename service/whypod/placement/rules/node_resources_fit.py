"""NodeResourcesFit: what a pod requests must be free on the node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from whypod.core.lazy import lazy
from whypod.kube import releases
from whypod.kube.quantity import describe_amount, is_extended
from whypod.placement import reasons
from whypod.placement.devices.claims import extended_resources
from whypod.placement.filters import FilterInput, Rejection, Rule, RuleSpec, nearest_row
from whypod.placement.requests import RequestPart, request_parts
from whypod.placement.state.columns import Fractions, Mask, Numbers, has_any


@dataclass(frozen=True, slots=True)
class ResourceBlocker:
    """A node has less of a resource free than the pod requests."""

    resource: str
    requested: int
    free: int
    """What is left on the node, which is negative if it is overcommitted."""
    allocatable: int
    parts: tuple[RequestPart, ...]
    least_free: int
    """The least that any node of the group has free. `free` and `allocatable` are of the node with the most room."""
    sizes: tuple[int, int]
    """The smallest and the largest allocatable amount in the group."""

    @property
    def message(self) -> str:
        if self.resource == "pods":
            return f"the node is full: it runs {self.allocatable - self.free} of at most {self.allocatable} pods"
        asked = f"requests {self._text(self.requested)} {self.resource}"
        if not self.allocatable:
            return f"{asked}, which the node does not offer"
        least, most = self._text(max(self.least_free, 0)), self._text(max(self.free, 0))
        smallest, largest = map(self._text, self.sizes)
        if smallest != largest:
            return f"{asked}, with at most {most} free on a node; the largest has {largest} in all"
        return f"{asked}, with {'' if least == most else 'at most '}{most} free of {largest}"

    def _text(self, value: int) -> str:
        return describe_amount(self.resource, value)


def checked_requests(filter_input: FilterInput) -> dict[str, int]:
    """Return what must be free on a node: a pod slot, and the requests that the pod's profile does not ignore."""
    profile = filter_input.profile
    if not profile.runs(Rule.NODE_RESOURCES_FIT.value, "filter"):
        return {}
    requests = {"pods": 1} | filter_input.requests
    return {resource: requested for resource, requested in requests.items() if not profile.ignores(resource)}


def check(filter_input: FilterInput) -> Iterator[Rejection]:
    from_classes = extended_resources(filter_input.state, filter_input.spec)
    for resource, requested in checked_requests(filter_input).items():
        free, least_free = filter_input.pods_on_nodes.free(resource, filter_input.nodes.allocatable(resource))
        if requested <= least_free:
            continue
        short = (free < requested) & ~from_classes[resource] if resource in from_classes else free < requested
        if has_any(short):
            yield _rejection(filter_input, resource, requested, free, short)


def too_small(filter_input: FilterInput) -> Mask:
    """Return the nodes on which the scheduler sees that no eviction could free enough."""
    mask, from_classes = filter_input.nodes.nowhere(), extended_resources(filter_input.state, filter_input.spec)
    if filter_input.release in releases.SMALL_NODES_NOT_PREEMPTED:
        for resource, requested in checked_requests(filter_input).items():
            if resource != "pods":
                mask |= (filter_input.nodes.allocatable(resource) < requested) & ~from_classes.get(resource, np.False_)
    return mask


def _rejection(filter_input: FilterInput, resource: str, requested: int, free: Numbers, short: Mask) -> Rejection:
    lack = _Shortage(filter_input, resource, requested, free)
    reason = reasons.TOO_MANY_PODS if resource == "pods" else reasons.INSUFFICIENT.format(resource=resource)
    rule = Rule.NODE_RESOURCES_FIT
    return Rejection(
        rule, resource, short, reason, lack.on, resolvable=True, message_group=resource, distance=lambda: lack.distance
    )


@dataclass(eq=False)
class _Shortage:
    """Computes the distance and the evidence for one resource, when they are asked for."""

    filter_input: FilterInput
    resource: str
    requested: int
    free: Numbers

    @lazy
    def distance(self) -> Fractions:
        distance: Fractions = 0.9 * (1 - (self.free / self.requested).clip(0, 1))
        # A node whose resource is used up is nearer than one that has none.
        distance[self.filter_input.nodes.allocatable(self.resource) <= 0] = 1
        return distance

    @lazy
    def parts(self) -> tuple[RequestPart, ...]:
        return () if self.resource == "pods" else tuple(request_parts(self.filter_input.spec, self.resource))

    def on(self, group: Mask) -> ResourceBlocker:
        row, free = nearest_row(group, self.distance), self.free.compress(group)
        allocatable = self.filter_input.nodes.allocatable(self.resource)
        figures, of_group = (int(self.free[row]), int(allocatable[row])), allocatable.compress(group)
        sizes = int(of_group[of_group.argmin()]), int(of_group[of_group.argmax()])
        return ResourceBlocker(self.resource, self.requested, *figures, self.parts, int(free[free.argmin()]), sizes)


def _kubelet_check(filter_input: FilterInput) -> Iterator[Rejection]:
    """The kubelet ignores a request for an extended resource that its node does not list at all."""
    nodes, node = filter_input.nodes, filter_input.nodes.find(filter_input.spec.node_name)
    for rejection in check(filter_input):
        if not is_extended(rejection.cause):
            yield rejection
        elif node and rejection.cause in node.allocatable:
            yield replace(rejection, mask=rejection.mask & nodes.named([node.name]))


SPEC = RuleSpec(
    title="Resources",
    cause_code="RESOURCES",
    check=check,
    kubelet_check=_kubelet_check,
    applies_to=lambda spec, release: True,
    helped_by_new_node=True,
)
