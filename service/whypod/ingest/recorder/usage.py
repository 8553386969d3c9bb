"""Measures each pool's requested and allocatable resources."""

import numpy as np

from whypod.ingest.recorder.meter import Amounts
from whypod.kube.quantity import is_extended
from whypod.placement.state.cluster_state import ClusterState


def measure_usage(state: ClusterState, pool_labels: tuple[str, ...]) -> Amounts:
    """Return the requested and the allocatable amount, by pool and resource."""
    nodes, amounts_by_pool = state.nodes, dict[tuple[str, ...], tuple[float, ...]]()
    pools = nodes.pools(pool_labels)
    for resource in nodes.resources:
        if resource in ("cpu", "memory") or is_extended(resource):
            requested = np.bincount(pools.codes, state.pods.used(resource)).tolist()
            allocatable = np.bincount(pools.codes, nodes.allocatable(resource)).tolist()
            for pool, *amounts in zip(pools.values, requested, allocatable, strict=True):
                if any(amounts):
                    amounts_by_pool[pool or "", resource] = amounts[0], amounts[1]
    return amounts_by_pool
