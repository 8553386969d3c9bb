"""Measures each pool's requested and allocatable resources."""

import numpy as np

from whypod.ingest.recorder.meter import Amounts
from whypod.kube.quantity import is_extended
from whypod.placement.devices.gpus import gpu_devices_per_node
from whypod.placement.state.cluster_state import ClusterState


def measure_usage(state: ClusterState, pool_labels: tuple[str, ...]) -> Amounts:
    """Return the requested and the allocatable amount, by pool and resource. GPU devices go by their driver's name."""
    nodes, amounts_by_pool = state.nodes, dict[tuple[str, ...], tuple[float, ...]]()
    pools = nodes.pools(pool_labels)
    per_node = gpu_devices_per_node(state) | {
        resource: (nodes.allocatable(resource), state.pods.used(resource))
        for resource in nodes.resources
        if resource in ("cpu", "memory") or is_extended(resource)
    }
    for resource, columns in per_node.items():
        sums = (np.bincount(pools.codes, each).tolist() for each in columns)
        for pool, allocatable, requested in zip(pools.values, *sums, strict=True):
            if requested or allocatable:
                amounts_by_pool[pool or "", resource] = requested, allocatable
    return amounts_by_pool
