"""NodeResourcesFit: what a pod requests must be free on the node."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whypod.kube.cluster import Release
from whypod.kube.quantity import describe_amount
from whypod.placement import reasons
from whypod.placement.columns import Mask
from whypod.placement.requests import RequestPart, pod_requests, request_parts
from whypod.placement.scene import Block, Outcome, Rule, Scene, nearest_row

# From then on, preemption is not tried on a node that is smaller than the request.
_KNOWS_TOO_LARGE_SINCE = Release(1, 34)


@dataclass(frozen=True, slots=True)
class ResourceBlocker:
    resource: str
    requested: int
    free: int
    """Negative on a node that is overcommitted."""
    allocatable: int
    parts: tuple[RequestPart, ...]
    least_free: int
    """Over a group of nodes. The other figures are those of the node with the most room."""

    @property
    def message(self) -> str:
        if self.resource == "pods":
            return f"the node is full: it runs {self.allocatable - self.free} of at most {self.allocatable} pods"
        asked = f"requests {self._text(self.requested)} {self.resource}"
        if not self.allocatable:
            return f"{asked}, which the node does not offer"
        least, most = self._text(max(self.least_free, 0)), self._text(max(self.free, 0))
        free = most if least == most else f"{least} to {most}"
        return f"{asked}, with {free} free of {self._text(self.allocatable)}"

    def _text(self, value: int) -> str:
        return describe_amount(self.resource, value)


def check(scene: Scene) -> Iterator[Outcome]:
    for resource, requested in ({"pods": 1} | pod_requests(scene.spec, scene.release)).items():
        if requested:
            yield _block(scene, resource, requested)


def too_small(scene: Scene) -> Mask:
    """The nodes on which the scheduler sees that no eviction could free enough."""
    mask = scene.nodes.nowhere()
    if scene.release >= _KNOWS_TOO_LARGE_SINCE:
        for resource, requested in pod_requests(scene.spec, scene.release).items():
            mask |= scene.nodes.allocatable(resource) < requested
    return mask


def _block(scene: Scene, resource: str, requested: int) -> Block:
    allocatable = scene.nodes.allocatable(resource)
    free = allocatable - scene.residents.used(resource)
    # A node whose resource is used up is nearer than one that has none.
    distance = np.where(allocatable > 0, 0.9 * (1 - np.clip(free / requested, 0, 1)), 1.0)

    def evidence(group: Mask) -> ResourceBlocker:
        row = nearest_row(group, distance)
        parts = () if resource == "pods" else tuple(request_parts(scene.spec, resource))
        return ResourceBlocker(
            resource, requested, int(free[row]), int(allocatable[row]), parts, int(free[group].min())
        )

    reason = reasons.TOO_MANY_PODS if resource == "pods" else reasons.INSUFFICIENT.format(resource=resource)
    return Block(
        Rule.NODE_RESOURCES_FIT,
        resource,
        free < requested,
        reason,
        evidence,
        resolvable=True,
        lane=resource,
        distance=distance,
    )
