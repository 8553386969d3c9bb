"""Claims, volumes, and the objects that say where a volume can be made or attached."""

from whypod.kube.base import Fact, Labels, Part
from whypod.kube.podspec import ClaimSpec, DiskSources
from whypod.kube.quantity import Quantity
from whypod.kube.selectors import LabelSelector, NodeSelector

NO_PROVISIONER = "kubernetes.io/no-provisioner"

# In-tree disk type: its plugin, and the CSI driver that has taken over from it.
_MIGRATIONS = {
    "aws_elastic_block_store": ("kubernetes.io/aws-ebs", "ebs.csi.aws.com"),
    "gce_persistent_disk": ("kubernetes.io/gce-pd", "pd.csi.storage.gke.io"),
    "azure_disk": ("kubernetes.io/azure-disk", "disk.csi.azure.com"),
    "cinder": ("kubernetes.io/cinder", "cinder.csi.openstack.org"),
    "vsphere_volume": ("kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"),
    "portworx_volume": ("kubernetes.io/portworx-volume", "pxd.portworx.com"),
}
DRIVER_OF_PLUGIN = dict(_MIGRATIONS.values())


class Disk(Part, frozen=True):
    """A volume as a CSI driver attaches it."""

    driver: str
    handle: str
    in_tree_plugin: str = ""
    """Set when the driver serves it only on nodes where that plugin has been migrated."""


def migrated_disk(sources: DiskSources) -> Disk | None:
    for field, (plugin, driver) in _MIGRATIONS.items():
        if source := getattr(sources, field):
            return Disk(driver, source.volume_id or source.pd_name or source.disk_uri or source.volume_path, plugin)
    return None


class PersistentVolumeClaim(Fact, frozen=True, kw_only=True):
    spec: ClaimSpec = ClaimSpec()
    phase: str = "Pending"
    bind_completed: bool = False
    selected_node: str = ""
    """The node that the scheduler chose for provisioning."""
    deleting: bool = False
    owner_uid: str = ""
    """Of its controller. An ephemeral volume's claim must belong to the pod."""

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and self.bind_completed


class ClaimReference(Part, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class PersistentVolume(Fact, frozen=True, kw_only=True):
    labels: Labels = {}
    storage_class_name: str = ""
    capacity: Quantity = 0
    access_modes: tuple[str, ...] = ()
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    node_affinity: NodeSelector | None = None
    claim_ref: ClaimReference | None = None
    disk: Disk | None = None
    phase: str = "Pending"
    deleting: bool = False


class StorageClass(Fact, frozen=True, kw_only=True):
    provisioner: str = ""
    waits_for_consumer: bool = False
    allowed_topologies: NodeSelector | None = None
    is_default: bool = False
    created_at: int | None = None


class CSINode(Fact, frozen=True, kw_only=True):
    limits: dict[str, int] = {}
    """The most volumes that each driver can attach to the node of this name."""
    migrated_plugins: tuple[str, ...] = ()


class CSIDriver(Fact, frozen=True, kw_only=True):
    tracks_capacity: bool = False


class CSIStorageCapacity(Fact, frozen=True, kw_only=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    largest_volume: Quantity | None = None


class VolumeAttachment(Fact, frozen=True, kw_only=True):
    driver: str = ""
    node_name: str = ""
    volume_name: str = ""
    error: str = ""
