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
    if state.catalog.has_any(["ResourceSlice"]):
        devices = devices_on_nodes(state)
        gpus = _whole_gpus(devices.table)
        in_use = gpus & device_usage(devices.table, state.catalog).in_use
        published, claimed = (
            np.bincount(devices.node_rows[each], minlength=len(offered) + 1)[:-1] for each in (gpus, in_use)
        )
        # A node that offers its GPUs in both ways has them only once.
        used = np.where(offered > 0, used + claimed, claimed)
        offered = np.maximum(offered, published)
    return offered, used


@cached()
def _whole_gpus(table: DeviceTable) -> Mask:
    """The devices of drivers such as gpu.nvidia.com. Partitions overlap, so their number says nothing."""
    is_whole = np.array([not device.consumes_counters for device in table.devices], np.bool_)
    return table.drivers.where(lambda name: name.startswith("gpu.")) & is_whole
