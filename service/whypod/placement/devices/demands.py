"""What a pod needs allocated on each node, and the claims as they are once it has been placed there."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from whypod.core.caches import cached
from whypod.kube.devices import (
    AllocatedDevice,
    Allocation,
    Consumer,
    DeviceClaim,
    DeviceClass,
    NodeAccess,
    ResourceClaim,
    ResourceSlice,
)
from whypod.kube.pods import Pod, pin_to
from whypod.kube.podspec import PodSpec
from whypod.kube.selectors import NodeSelector, NodeSelectorTerm
from whypod.placement.devices.allocation import Allocator
from whypod.placement.devices.candidates import Candidates, DeviceStep
from whypod.placement.devices.claims import (
    PodDeviceClaim,
    extended_resource_claim,
    extended_resources,
    pod_device_claims,
    supposed_name,
    uses_devices,
)
from whypod.placement.devices.table import DevicesOnNodes, DeviceTable, devices_on_nodes
from whypod.placement.devices.usage import DeviceUsage, device_usage
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, Numbers, partition


@dataclass(frozen=True, eq=False, slots=True)
class Demand:
    """The claims that must be allocated together on some nodes."""

    nodes: Mask
    claims: list[PodDeviceClaim]
    allocator: Allocator


def demands(state: ClusterState, pod: Pod, claims: Sequence[PodDeviceClaim]) -> Iterator[Demand]:
    """Yield what a pod needs allocated. That differs between nodes only in which extended resources it includes.

    A claim that does not exist, or whose class does not, is left out.
    """
    catalog, extended = state.catalog, extended_resources(state, pod.spec)
    waiting = [
        each
        for each in claims
        if each.spec and not each.is_allocated and all(catalog.get(DeviceClass, name) for _, name in each.class_names)
    ]
    for node_rows in partition(list(extended.values())) if extended else [None]:
        own, nodes = waiting, state.nodes.everywhere()
        if node_rows is not None:
            nodes = state.nodes.nowhere()
            nodes[node_rows] = True
            if resources := [name for name, mask in extended.items() if mask[node_rows[0]]]:
                own = [*waiting, extended_resource_claim(state, pod.spec, resources)]
        if own:
            devices = devices_on_nodes(state)
            specs = [each.spec for each in own if each.spec]
            yield Demand(nodes, own, _allocator(device_usage(devices.table, catalog), devices, specs))


@cached(key=lambda devices, specs: (devices, msgspec.msgpack.encode(specs)), size=32)
def _allocator(usage: DeviceUsage, devices: DevicesOnNodes, specs: list[DeviceClaim]) -> Allocator:
    return Allocator(devices, usage, specs)


def class_devices(state: ClusterState, spec: PodSpec, resource: str) -> tuple[Numbers, Numbers]:
    """For each node, how many devices it has of the class that provides a resource, and how many are in use."""
    devices, claim = devices_on_nodes(state), extended_resource_claim(state, spec, [resource])
    assert claim.spec
    usage = device_usage(devices.table, state.catalog)
    of_class = _allocator(usage, devices, [claim.spec]).candidates[0].left_after(DeviceStep.CLASS)
    return devices.count(of_class), devices.count(of_class & usage.in_use)


def claims_once_placed(state: ClusterState, pod: Pod, node_name: str) -> list[ResourceClaim]:
    """The pod's claims as the scheduler would leave them on placing it there: allocated, and reserved for it."""
    if not uses_devices(state, pod.spec) or (row := state.nodes.row_of.get(node_name)) is None:
        return []
    claims, consumer = pod_device_claims(state, pod), Consumer(pod.uid, pod.name)
    placed = [each.claim for each in claims if each.claim and each.is_allocated]
    for demand in demands(state, pod, claims):
        picks = demand.allocator.allocate(row) if demand.nodes[row] else None
        for index, each in enumerate(demand.claims if picks is not None else ()):
            own = [(candidates, device_row) for claim, candidates, device_row in picks or () if claim == index]
            allocation = _allocation(demand.allocator.devices.table, own, node_name)
            placed.append(replace(each.claim or _generated(pod, each), allocation=allocation))
    return [replace(each, reserved_for=tuple(dict.fromkeys((*each.reserved_for, consumer)))) for each in placed]


def _generated(pod: Pod, claim: PodDeviceClaim) -> ResourceClaim:
    own_name = claim.reference.name if claim.reference else "extended-resources"
    recorded = None if pod.is_hypothetical else (pod.generated_claims or {}).get(own_name)
    name = recorded or supposed_name(pod, own_name)
    spec = claim.spec or DeviceClaim()
    return ResourceClaim(
        uid=f"claim {pod.namespace}/{name}", name=name, namespace=pod.namespace, spec=spec, owner_uid=pod.uid
    )


def _allocation(table: DeviceTable, picks: list[tuple[Candidates, int]], node_name: str) -> Allocation:
    results, terms, is_local = [], list[NodeSelectorTerm](), False
    for candidates, row in picks:
        device, access, exact = table.devices[row], table.accesses[row], candidates.exact
        result = AllocatedDevice(*table.id_of(row), candidates.name, exact.admin_access, exact.tolerations)
        if device.allow_multiple_allocations:
            used = zip(device.capacity, candidates.consumption(row) or (), strict=False)
            result = replace(result, share_id="supposed", consumed_capacity={name: f"{each}m" for name, each in used})
        results.append(result)
        is_local = is_local or bool(access.node_name) or device.binds_to_node
        terms += access.node_selector.node_selector_terms[:1] if access.node_selector else ()
    expressions = tuple(dict.fromkeys(each for term in terms for each in term.match_expressions))
    fields = tuple(dict.fromkeys(each for term in terms for each in term.match_fields))
    everywhere_reached = NodeSelector((NodeSelectorTerm(expressions, fields),)) if terms else None
    return Allocation(tuple(results), pin_to(node_name) if is_local else everywhere_reached)


def with_claims_renewed(state: ClusterState, pod: Pod) -> tuple[ClusterState, Pod]:
    """The state and the pod without the claims that were generated for it, so that it gets new ones."""
    generated = [each.claim.key for each in pod_device_claims(state, pod) if each.claim and each.template_name]
    return state.changed(removals=generated) if generated else state, replace(pod, generated_claims=None)


def slices_like(state: ClusterState, model_name: str, node_names: Sequence[str]) -> list[ResourceSlice]:
    """The slices of new nodes whose drivers publish what those of a present node do, without their taints."""
    return [
        replace(
            each,
            uid=f"{each.uid} on {node_name}",
            name=f"{each.name} on {node_name}",
            pool=f"{each.pool} on {node_name}",
            access=NodeAccess(node_name),
            devices=tuple(replace(device, taints=()) for device in each.devices),
        )
        for each in state.catalog.all(ResourceSlice)
        if each.access.node_name == model_name
        for node_name in node_names
    ]
