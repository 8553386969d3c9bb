"""What says how future nodes will look: Karpenter's objects, OpenShift's MachineSets, and configured templates."""

from whypod.kube.base import Fact, Labels, Millis, Part
from whypod.kube.quantity import Resources
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint

NODE_POOL_LABEL = "karpenter.sh/nodepool"


class NodePool(Fact, frozen=True, kw_only=True):
    labels: Labels = {}
    """Those of its template."""
    requirements: tuple[Requirement, ...] = ()
    taints: tuple[Taint, ...] = ()
    """Without the start-up taints, which are gone by the time a node takes pods."""
    limits: Resources = {}
    provisioned: Resources = {}
    """The total over its nodes, for the resources that have a limit."""


class NodeClaim(Fact, frozen=True, kw_only=True):
    """Karpenter's order for one node. Once the node is ready for pods the claim says nothing more, and is no fact."""

    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Resources = {}
    node_name: str = ""
    created_at: Millis | None = None
    launched: bool = False
    failure: str = ""
    """Why it could not be launched."""


class MachineSet(Fact, frozen=True, kw_only=True):
    labels: Labels = {}
    """Those that its new nodes get."""
    taints: tuple[Taint, ...] = ()
    capacity: Resources = {}
    """Of one machine, before the kubelet keeps some back."""
    replicas: int = 0
    ready_replicas: int = 0
    """Kept so that the loss of a node makes a new version, which dates the wait for its replacement."""
    max_size: int | None = None
    failure: str = ""


class PoolTemplate(Part, frozen=True):
    """A pool that the cluster does not describe itself, such as a cloud provider's node group."""

    name: str
    labels: Labels = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Resources = {}
    max_size: int | None = None
