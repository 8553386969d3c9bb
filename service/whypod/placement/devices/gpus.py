"""Counts each node's GPUs, whether a device plugin or a driver for dynamic resource allocation offers them."""

import re

import numpy as np

from whypod.core.caches import cached
from whypod.placement.devices.table import DeviceTable, devices_on_nodes
from whypod.placement.devices.usage import device_usage
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, Numbers

_GPU_RESOURCE = re.compile(r".+/gpu|gpu\.intel\.com/(i915|xe)")


@cached()
def gpus_per_node(state: ClusterState) -> tuple[Numbers, Numbers]:
    """Return how many GPUs each node has, and how many of them are in use."""
    offered, used = np.zeros((2, len(state.nodes)), np.int64)
    for resource in filter(_GPU_RESOURCE.fullmatch, state.nodes.resources):
        offered += state.nodes.allocatable(resource)
        used += state.pods.used(resource)
    if by_driver := gpu_devices_per_node(state):
        published, claimed = np.sum(list(by_driver.values()), axis=0)
        # A node that offers its GPUs in both ways has them only once.
        offered, used = np.maximum(offered, published), used * (offered > 0) + claimed
    return offered, used


@cached()
def gpu_devices_per_node(state: ClusterState) -> dict[str, tuple[Numbers, Numbers]]:
    """Return how many GPUs each driver publishes for each node, and how many of them are claimed."""
    if not state.catalog.has_any(["ResourceSlice"]):
        return {}
    devices = devices_on_nodes(state)

    def per_node(chosen: Mask) -> Numbers:
        return np.bincount(devices.node_rows[chosen], minlength=len(state.nodes) + 1)[:-1]

    return {
        driver: (per_node(gpus), per_node(gpus & device_usage(devices.table, state.catalog).in_use))
        for driver, gpus in _gpus_by_driver(devices.table).items()
    }


@cached()
def _gpus_by_driver(table: DeviceTable) -> dict[str, Mask]:
    """The devices of drivers such as gpu.nvidia.com. Partitions overlap, so their number says nothing."""
    is_whole = np.array([not device.consumes_counters for device in table.devices], np.bool_)
    drivers = (name for name in table.drivers.values if name.startswith("gpu."))
    return {name: is_whole & table.drivers.where(name.__eq__) for name in drivers}
