"""Scores for how full a node would be, and for how evenly its resources would be used."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from whypod.kube import releases
from whypod.kube.podspec import ResourceRequirements
from whypod.kube.schedulers import CPU_AND_MEMORY, ResourceWeight, ScoringStrategy, ShapePoint
from whypod.placement.devices.claims import extended_resources
from whypod.placement.devices.demands import class_devices
from whypod.placement.filters import FilterInput
from whypod.placement.requests import ASSUMED_REQUESTS, pod_requests
from whypod.placement.state.columns import Mask, Numbers

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


def fit(filter_input: FilterInput, feasible: Mask) -> Numbers:
    """Score how full each node would be, by the profile's strategy."""
    strategy = filter_input.profile.scoring_strategy
    # This score overlooks the new pod's pod-level requests, though not those of the pods on the node.
    spec = replace(filter_input.spec, resources=ResourceRequirements())
    requests = pod_requests(spec, filter_input.release, assumed=ASSUMED_REQUESTS)
    has_shape = strategy.type == "RequestedToCapacityRatio"
    total, weights = np.zeros((2, len(filter_input.nodes)), np.int64)
    for resource, weight in _scored(strategy.resources, requests):
        allocatable, used = _size_and_use(filter_input, resource, for_scoring=resource in ASSUMED_REQUESTS)
        scores = fullness_scores(strategy, used + requests.get(resource, 0), allocatable)
        counted = weight * ((allocatable > 0) & (scores > 0) if has_shape else allocatable > 0)
        total += scores * counted
        weights += counted
    weights = np.maximum(weights, 1)
    # Only the strategy with a shape rounds to the nearest number.
    mean: Numbers = (2 * total + weights) // (2 * weights) if has_shape else total // weights
    return mean


def fullness_scores(strategy: ScoringStrategy, used: Numbers, allocatable: Numbers) -> Numbers:
    """Return a strategy's scores for one resource."""
    used = np.minimum(used, allocatable)
    counted = allocatable - used if strategy.type == "LeastAllocated" else used
    percent: Numbers = counted * 100 // np.maximum(allocatable, 1)
    has_shape = strategy.type == "RequestedToCapacityRatio"
    return _scores_by_percent(strategy.requested_to_capacity_ratio.shape)[percent] if has_shape else percent


def _scores_by_percent(shape: tuple[ShapePoint, ...]) -> Numbers:
    """Return the score for each utilization from 0 to 100, on straight lines between the shape's points."""
    scores = np.full(101, 10 * shape[0].score, np.int64)
    for start, end in pairwise(shape):
        width = end.utilization - start.utilization
        rise = 10 * (end.score - start.score) * np.minimum(np.arange(101 - start.utilization), width)
        scores[start.utilization :] = 10 * start.score + np.trunc(rise / width)
    return scores


def balanced_allocation(filter_input: FilterInput, feasible: Mask) -> Numbers | None:
    """Score a node higher the less the used shares of its resources would differ."""
    requests = pod_requests(filter_input.spec, filter_input.release)
    resources = [resource for resource, _ in _scored(filter_input.profile.balanced_resources, requests)]
    if filter_input.release in releases.BEST_EFFORT_BALANCE_SKIPPED and not any(map(requests.get, resources)):
        return None
    with_pod = _balance(filter_input, resources, requests)
    if filter_input.release not in releases.BALANCE_CHANGE_SCORED:
        return with_pod
    # A pod that leaves the balance as it is scores 75.
    return 50 + (50 + with_pod - _balance(filter_input, resources, {})) // 2


def _balance(filter_input: FilterInput, resources: list[str], requests: dict[str, int]) -> Numbers:
    """Return 100 where the used shares would be equal with these requests added, and down to 50 where they differ."""
    shares = np.zeros((len(resources), len(filter_input.nodes)))
    offered = np.zeros(shares.shape, np.bool_)
    for row, resource in enumerate(resources):
        allocatable, used = _size_and_use(filter_input, resource)
        used = used + requests.get(resource, 0)
        offered[row] = allocatable > 0
        shares[row] = np.minimum(used / np.maximum(allocatable, 1), 1) * offered[row]
    count = np.maximum(offered.sum(axis=0), 1)
    # For two resources the scheduler has a formula of its own, which rounds differently.
    of_two = (shares.max(axis=0, initial=0) - shares.min(axis=0, initial=1, where=offered)) / 2
    of_more = np.sqrt(((shares - shares.sum(axis=0) / count) ** 2 * offered).sum(axis=0) / count)
    scores: Numbers = ((1 - np.where(count == 2, of_two, of_more)) * 100).astype(np.int64)
    return scores


def _size_and_use(filter_input: FilterInput, resource: str, *, for_scoring: bool = False) -> tuple[Numbers, Numbers]:
    """Return how much of a resource each node has, and how much is in use. For a DeviceClass, that is its devices."""
    state, spec = filter_input.state, filter_input.spec
    allocatable, used = state.nodes.allocatable(resource), state.pods.used(resource, for_scoring=for_scoring)
    may_be_devices = resource not in _ALWAYS_SCORED and state.release in releases.CLASS_DEVICES_SCORED
    if not may_be_devices or (from_class := extended_resources(state, spec).get(resource)) is None:
        return allocatable, used
    published, allocated = class_devices(state, spec, resource)
    return np.where(from_class, published, allocatable), np.where(from_class, allocated, used)


def _scored(resources: tuple[ResourceWeight, ...], requests: dict[str, int]) -> Iterator[tuple[str, int]]:
    """Yield the resources that count, with their weights. An extended one counts only if the pod requests it."""
    for each in resources or CPU_AND_MEMORY:
        if each.name in _ALWAYS_SCORED or each.name in requests:
            yield each.name, each.weight or 1
