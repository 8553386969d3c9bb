"""NodeVolumeLimits: a CSI driver can attach only so many volumes to a node, and may have to be installed there."""

from collections.abc import Collection, Container, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from whypod.core.caches import cached
from whypod.kube import releases
from whypod.kube.catalog import Catalog
from whypod.kube.pods import Pod
from whypod.kube.storage import (
    DRIVER_OF_PLUGIN,
    CSIDriver,
    CSINode,
    Disk,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
    migrated_disk,
)
from whypod.placement import reasons
from whypod.placement.claims import ClaimProblem, claim_rejection, has_storage, pod_claims
from whypod.placement.filters import FilterInput, FilterResult, Rejection, Rule, RuleSpec, Unchecked, nearest_row
from whypod.placement.in_tree import migrated_nodes
from whypod.placement.state.cluster_state import ClusterState, cached_per_kind
from whypod.placement.state.columns import Mask, Numbers, has_any, mask_key
from whypod.placement.state.pod_batch import DISKS
from whypod.placement.state.pod_table import PodTable

_RULE = Rule.NODE_VOLUME_LIMITS
_NEVER_COUNTED = "kubernetes.io/vsphere-volume"
_NO_LIMIT = 2**40
_IN_TREE_LIMITS = {
    f"kubernetes.io/{name}": f"attachable-volumes-{name}" for name in ("aws-ebs", "gce-pd", "azure-disk")
}
_LOWEST_DEFAULT_LIMIT = 16
_DisksByClaim = dict[tuple[str, str], Disk | None]


@dataclass(frozen=True, slots=True)
class VolumeLimitBlocker:
    """A node cannot attach as many more of a driver's volumes as the pod needs."""

    driver: str
    limit: int
    attached: int
    needed: int

    @property
    def message(self) -> str:
        return (
            f"needs {self.needed} more of driver {self.driver}'s volumes, with {self.attached} of {self.limit} attached"
        )


@dataclass(frozen=True, slots=True)
class DriverMissingBlocker:
    """A CSI driver that has not registered on a node keeps the pods with its volumes off that node."""

    driver: str

    @property
    def message(self) -> str:
        return f"CSI driver {self.driver} is not installed on the node, and sets preventPodSchedulingIfMissing"


def check(filter_input: FilterInput) -> Iterator[FilterResult]:
    if not filter_input.spec.volumes:
        return
    for claim in pod_claims(filter_input)[0]:
        if claim.claim is None:
            problem = ClaimProblem.NOT_CREATED_YET if claim.is_ephemeral else ClaimProblem.MISSING
        elif claim.is_ephemeral and claim.claim.owner_uid != filter_input.pod.uid:
            problem = ClaimProblem.NOT_OWNED
        else:
            continue
        reason = f"looking up PVC {filter_input.pod.namespace}/{claim.name}: {claim.not_found}"
        yield claim_rejection(filter_input, _RULE, claim, problem, reason, in_prefilter=False)
    disks = _disks(filter_input.catalog, filter_input.pod)
    if not disks:
        return
    yield from filter_input.unknown(["CSINode", "VolumeAttachment"], "The limit on attached volumes")
    if filter_input.release in releases.IN_TREE_VOLUME_LIMITS:
        yield from _in_tree_limits(filter_input, disks)
    drivers = sorted({disk.driver for disk in disks if _handles({disk}, disk.driver)})
    if filter_input.release in releases.CSI_DRIVERS_CAN_BE_REQUIRED:
        yield from filter_input.unknown(["CSIDriver"], "Whether its CSI drivers must be on the node")
        for driver in drivers:
            yield from _missing_driver(filter_input, driver)
    for driver in drivers:
        yield _rejection(filter_input, driver, _limits(filter_input.state, driver), _handles(disks, driver))


def _missing_driver(filter_input: FilterInput, driver: str) -> Iterator[FilterResult]:
    csi_driver = filter_input.catalog.get(CSIDriver, driver)
    if csi_driver is None or not csi_driver.is_required_on_node:
        return
    # If CSINodes were not imported, every node would seem to lack the driver.
    if unknown := filter_input.unknown(["CSINode"], f"Which nodes have the CSI driver {driver}", named=True):
        yield from unknown
        return
    lacking, reason = ~nodes_with_driver(filter_input.state, driver), reasons.DRIVER_MISSING.format(driver=driver)
    yield Rejection(_RULE, f"{driver} missing", lacking, reason, lambda _: DriverMissingBlocker(driver), True)


@cached_per_kind(CSINode)
def nodes_with_driver(state: ClusterState, driver: str) -> Mask:
    """Return the nodes on which a CSI driver has registered."""
    return state.nodes.named(each.name for each in state.catalog.all(CSINode) if driver in (each.drivers or ()))


def with_driver(state: ClusterState, node_name: str, drivers: Iterable[str]) -> CSINode:
    """Return a node's CSINode as it would be once these drivers have registered there."""
    present = state.catalog.get(CSINode, node_name) or CSINode(uid=f"CSINode {node_name}", name=node_name)
    return replace(present, drivers=(*(present.drivers or ()), *drivers))


def _in_tree_limits(filter_input: FilterInput, disks: set[Disk]) -> Iterator[Unchecked]:
    """Report as unchecked where one of the filters that older releases have for each in-tree plugin might object."""
    for plugin in sorted({disk.in_tree_plugin for disk in disks} & _IN_TREE_LIMITS.keys()):
        driver, stated = DRIVER_OF_PLUGIN[plugin], filter_input.nodes.allocatable(_IN_TREE_LIMITS[plugin])
        limits = np.where(stated > 0, stated, _LOWEST_DEFAULT_LIMIT)
        room = limits - len(_handles(disks, driver))
        at_risk = _usage(filter_input, driver, room).count > room
        if (at_risk & ~migrated_nodes(filter_input.state, plugin)).any():
            message = f"Some nodes may be at this release's limit on {plugin} volumes, which is not evaluated."
            yield Unchecked("IN_TREE_VOLUME", message, "spec.volumes")


def _usage(filter_input: FilterInput, driver: str, room: Numbers) -> "_Usage":
    """Count a driver's volumes, but only on the nodes that might have more than `room`, since counting is slow."""
    state, pods = filter_input.state, filter_input.pods_on_nodes
    near_limit = _may_exceed(state, pods, room)
    if pods is state.pods:
        return _actual_usage(state, driver, near_limit, False)
    return _Usage.of(state, pods, driver, near_limit, {})


def _may_exceed(state: ClusterState, pods: PodTable, room: Numbers) -> Mask:
    return pods.used(DISKS) + _attachments_per_node(state) > room


@cached(key=lambda driver, nodes, by_volumes: (driver, mask_key(nodes), by_volumes))
def _actual_usage(state: ClusterState, driver: str, nodes: Mask, by_volumes: bool) -> "_Usage":
    """With `by_volumes`, it reads all the volumes and few claims, which is less work if there are many nodes."""
    return _Usage.of(state, state.pods, driver, nodes, _disks_by_claim(state.observed) if by_volumes else {})


@cached_per_kind(PersistentVolume)
def _disks_by_claim(state: ClusterState) -> _DisksByClaim:
    """The disks of the bound volumes. Their claims need not be read, since one that a pod uses cannot be replaced."""
    bound = (each for each in state.catalog.all(PersistentVolume) if each.phase == "Bound")
    return {(claim.namespace, claim.name): each.disk for each in bound if (claim := each.claim_ref)}


@cached_per_kind(VolumeAttachment)
def _attachments_per_node(state: ClusterState) -> Numbers:
    row_of = state.nodes.row_of
    rows = [row_of[each.node_name] for each in state.catalog.all(VolumeAttachment) if each.node_name in row_of]
    return np.bincount(np.array(rows, np.intp), minlength=len(row_of))


def attachable_copies(
    filter_input: FilterInput, own_claims: Container[str], most: Numbers
) -> Iterator[tuple[str, Numbers, Collection[str]]]:
    """Yield each driver, how many replicas' volumes each node can attach, and the ids of the disks in use there.

    Each replica has claims like `own_claims` to itself, and shares its other volumes with the others. The count is
    exact up to the node's `most`.
    """
    state, catalog, pod = filter_input.state, filter_input.catalog, filter_input.pod
    disks = _disks(catalog, pod)
    own_volumes = tuple(each for each in pod.spec.volumes if (pod.claim_name(each) or "") in own_claims)
    own_disks = _disks(catalog, replace(pod, spec=replace(pod.spec, volumes=own_volumes)))
    for driver in sorted({disk.driver for disk in own_disks if _handles({disk}, disk.driver)}):
        own, limits = _handles(own_disks, driver), _limits(state, driver)
        shared = _handles(disks, driver) - own
        near_limit = (most > 0) & _may_exceed(state, state.pods, limits - len(shared) - len(own) * (most + 1))
        in_use = _actual_usage(state, driver, near_limit, has_any(near_limit))
        free = limits - in_use.count - len(shared)
        for handle in shared:
            free[list(in_use.nodes_with.get(handle, ()))] += 1
        yield driver, free // len(own), in_use.nodes_with


def _rejection(filter_input: FilterInput, driver: str, limits: Numbers, handles: set[str]) -> Rejection:
    in_use = _usage(filter_input, driver, limits - len(handles))
    needed = np.full(len(filter_input.nodes), len(handles), np.int64)
    for handle in handles:
        needed[list(in_use.nodes_with.get(handle, ()))] -= 1
    excess = in_use.count + needed - limits

    def evidence(group: Mask) -> VolumeLimitBlocker:
        row = nearest_row(group, excess)
        return VolumeLimitBlocker(driver, int(limits[row]), int(in_use.count[row]), int(needed[row]))

    return Rejection(_RULE, driver, (needed > 0) & (excess > 0), reasons.VOLUME_LIMIT, evidence, True)


@dataclass(frozen=True, slots=True)
class _Usage:
    """One driver's volumes on the nodes."""

    nodes_with: dict[str, set[int]]
    """The rows of the nodes whose pods use each volume."""
    count: Numbers

    @classmethod
    def of(cls, state: ClusterState, pods: PodTable, driver: str, nodes: Mask, known: _DisksByClaim) -> "_Usage":
        if not has_any(nodes):
            return cls({}, np.zeros(len(nodes), np.int64))
        row_of = state.nodes.row_of
        nodes_with: dict[str, set[int]] = {}
        for pod, node_row in pods.select(lambda batch: batch.with_disks).on(nodes).located():
            for handle in _handles(_disks(state.catalog, pod, known), driver):
                nodes_with.setdefault(handle, set()).add(node_row)
        attached = {(handle, row) for handle, rows in nodes_with.items() for row in rows}
        # A volume stays attached for a while after its pod has gone.
        for attachment in (
            state.catalog.all(VolumeAttachment) if state.release in releases.VOLUME_ATTACHMENTS_COUNTED else ()
        ):
            row = row_of.get(attachment.node_name)
            if row is None or not nodes[row] or attachment.driver != driver:
                continue
            volume = state.catalog.get(PersistentVolume, attachment.volume_name)
            if volume and volume.disk and not volume.disk.in_tree_plugin:
                attached.add((volume.disk.handle, row))
        rows = np.array([row for _, row in attached], np.intp)
        return cls(nodes_with, np.bincount(rows, minlength=len(row_of)).astype(np.int64))


def _disks(catalog: Catalog, pod: Pod, known: _DisksByClaim | None = None) -> set[Disk]:
    disks = set()
    for volume in pod.spec.volumes:
        if (name := pod.claim_name(volume)) is None:
            disk = migrated_disk(volume)
        elif known and (pod.namespace, name) in known:
            disk = known[pod.namespace, name]
        else:
            claim = catalog.get(PersistentVolumeClaim, name, pod.namespace)
            disk = _disk_of(catalog, claim) if claim else None
        if disk:
            disks.add(disk)
    return disks


def _disk_of(catalog: Catalog, claim: PersistentVolumeClaim) -> Disk | None:
    if volume := catalog.get(PersistentVolume, claim.spec.volume_name):
        return volume.disk
    storage_class = catalog.get(StorageClass, claim.spec.storage_class_name or "")
    if storage_class is None:
        return None
    provisioner, handle = storage_class.provisioner, f"to be made for {claim.namespace}/{claim.name}"
    if provisioner in DRIVER_OF_PLUGIN:
        return Disk(DRIVER_OF_PLUGIN[provisioner], handle, provisioner)
    return Disk(provisioner, handle)


def _handles(disks: set[Disk], driver: str) -> set[str]:
    """Return the ids of a driver's disks.

    An in-tree disk counts too, whether or not the node has migrated the plugin.
    """
    return {disk.handle for disk in disks if disk.driver == driver and disk.in_tree_plugin != _NEVER_COUNTED}


@cached_per_kind(CSINode)
def _limits(state: ClusterState, driver: str) -> Numbers:
    limits = np.full(len(state.nodes), _NO_LIMIT, np.int64)
    for csi_node in state.catalog.all(CSINode):
        if driver in csi_node.limits and csi_node.name in state.nodes.row_of:
            limits[state.nodes.row_of[csi_node.name]] = csi_node.limits[driver]
    return limits


SPEC = RuleSpec(
    title="Volume limits",
    cause_code="VOLUME",
    check=check,
    kubelet_check=None,
    applies_to=has_storage,
    helped_by_new_node=True,
)
