"""DynamicResources' score, which is higher the earlier in their `firstAvailable` the claims' requests are served."""

from collections.abc import Collection

import numpy as np

from whypod.kube import releases
from whypod.placement.devices.claims import PodDeviceClaim, pod_device_claims
from whypod.placement.devices.demands import demands
from whypod.placement.filters import FilterInput
from whypod.placement.scores.node_preferences import share_of_highest
from whypod.placement.state.columns import Mask, Numbers

_MOST_ALTERNATIVES = 8


def score(filter_input: FilterInput, feasible: Mask) -> Numbers | None:
    state, pod = filter_input.state, filter_input.pod
    if filter_input.release not in releases.DEVICE_ALTERNATIVES_SCORED or not pod.spec.resource_claims:
        return None
    claims = pod_device_claims(state, pod)
    if not any(request.first_available for each in claims if each.spec for request in each.spec.requests):
        return None
    of_allocated = sum(
        _points(each, {device.request for device in each.claim.allocation.devices})
        for each in claims
        if each.claim and each.claim.allocation
    )
    points = np.zeros(len(feasible), np.int64)
    for demand in demands(state, pod, claims):
        for node_rows, served in demand.allocator.served_requests(demand.nodes & feasible):
            points[node_rows] = of_allocated + sum(_points(demand.claims[index], [name]) for index, name in served)
    return share_of_highest(points, feasible)


def _points(claim: PodDeviceClaim, served: Collection[str]) -> int:
    """Give 8 points for each first alternative that is served, 7 for each second one, and so on."""
    return sum(
        _MOST_ALTERNATIVES - position
        for request in (claim.spec.requests if claim.spec else ())
        for position, each in enumerate(request.first_available)
        if f"{request.name}/{each.name}" in served
    )
