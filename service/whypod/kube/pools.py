"""The facts that describe future nodes: those of Karpenter, machine groups and the cluster autoscaler."""

from typing import Annotated

from whypod.core.time import Millis
from whypod.kube.base import Fact, Part
from whypod.kube.quantity import Resources
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.kube.text_types import ClusterText, Holds, NodeLabels, NodeName, Public
from whypod.kube.workloads import ManagedBy

NODE_POOL_LABEL = "karpenter.sh/nodepool"
STATUS_CONFIG_MAP = "cluster-autoscaler-status"
CLUSTER_API_MAX_SIZE = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size"


class PoolRequirement(Requirement, frozen=True):
    """One of a NodePool's requirements."""

    min_values: int | None = None
    """How many values of this label the instance types that suit a pod must have between them."""
    inclusive: bool = False
    """Whether it was written with Gte or Lte. It is kept as Gt or Lt, with the bound moved by one."""


class NodeClassReference(Part, frozen=True):
    group: Public = ""
    kind: Public = ""
    name: Public = ""


class ReportedFailure(Part, frozen=True):
    """An error that a controller reports in an object's status."""

    reason: Public = ""
    message: ClusterText = ""
    at: Millis | None = None


class NodePool(Fact, frozen=True, kw_only=True):
    labels: NodeLabels = {}
    """The labels of its node template."""
    requirements: Annotated[tuple[PoolRequirement, ...], Holds.NODE_LABELS] = ()
    taints: tuple[Taint, ...] = ()
    """The taints of its nodes, without the start-up taints, which are gone by the time a node takes pods."""
    limits: Resources = {}
    provisioned: Resources = {}
    """The total over its nodes, for the resources that have a limit."""
    startup_taints: tuple[Taint, ...] = ()
    replicas: int | None = None
    """The number of nodes of a static pool. None for a pool that grows for pending pods."""
    node_class: NodeClassReference = NodeClassReference()
    not_ready: ReportedFailure | None = None
    """Why the pool is not Ready, in which case Karpenter ignores it."""
    registration_failure: ReportedFailure | None = None
    """Why its latest nodes did not launch or join the cluster."""
    source: ManagedBy | None = None


class NodeClaim(Fact, frozen=True, kw_only=True):
    """Karpenter's request for one node. It is kept only until the node is initialized."""

    labels: NodeLabels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Resources = {}
    node_name: NodeName = ""
    created_at: Millis | None = None
    launched: bool = False
    failure: ClusterText = ""
    """Why it could not be launched."""


class MachineGroup(Fact, frozen=True, kw_only=True):
    """A number of machines that are made from one template, by OpenShift's Machine API or by Cluster API."""

    labels: NodeLabels = {}
    """The labels that its new nodes get."""
    taints: tuple[Taint, ...] = ()
    capacity: Resources = {}
    """The resources of one machine, before the kubelet's reservations."""
    replicas: int = 0
    ready_replicas: int = 0
    """The ready machines. Losing one thus makes a new version, which dates the wait for its replacement."""
    max_size: int | None = None
    """The size up to which the cluster autoscaler may grow it. None if it is not autoscaled."""
    failure: ClusterText = ""
    cluster: Public = ""
    """The Cluster API cluster that its machines join, as namespace/name. A management cluster has many."""
    in_topology: bool = False
    """Whether it is generated from a Cluster's topology, which overwrites changes to it."""
    source: ManagedBy | None = None


class MachineSet(MachineGroup, frozen=True, kw_only=True):
    """An OpenShift MachineSet."""


class MachineDeployment(MachineGroup, frozen=True, kw_only=True):
    """A Cluster API MachineDeployment."""


class MachinePool(MachineGroup, frozen=True, kw_only=True):
    """A Cluster API MachinePool."""


class ClusterApiMachineSet(MachineGroup, frozen=True, kw_only=True):
    """A Cluster API MachineSet that belongs to no MachineDeployment."""


class Machine(Fact, frozen=True, kw_only=True):
    """An OpenShift Machine. It is kept only if it has failed."""

    group: Public = ""
    """The name of its machine group."""
    failure: ReportedFailure = ReportedFailure()
    had_node: bool = False
    """Whether it joined the cluster before it failed, so that its template is not at fault."""


class ClusterApiMachine(Machine, frozen=True, kw_only=True):
    """A Cluster API Machine. It is kept only if it has failed."""


class NodeGroup(Part, frozen=True):
    """One of the node groups that the cluster autoscaler manages."""

    name: Public
    """The cloud's name for it, without the URL or the namespace before it."""
    target: int = 0
    ready: int = 0
    max_size: int | None = None
    is_unhealthy: bool = False
    growing_since: Millis | None = None
    backoff: ReportedFailure | None = None
    """The failed scale-up after which the autoscaler leaves the group alone for a while."""


class AutoscalerStatus(Fact, frozen=True, kw_only=True):
    """The cluster autoscaler's status ConfigMap, without the probe times, which change every few seconds."""

    is_unhealthy: bool = False
    """Whether so many nodes are not ready that the autoscaler has stopped scaling."""
    groups: tuple[NodeGroup, ...] = ()


POOL_KINDS = tuple(
    kind.__name__
    for kind in (NodePool, MachineSet, MachineDeployment, MachinePool, ClusterApiMachineSet, AutoscalerStatus)
)
"""The kinds that can describe a pool."""


class PoolTemplate(Part, frozen=True):
    """A pool that the cluster does not describe itself, such as a cloud provider's node group."""

    name: Public
    labels: NodeLabels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Resources = {}
    max_size: int | None = None
