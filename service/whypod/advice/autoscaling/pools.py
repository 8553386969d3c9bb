"""The node pools that can grow, read from the autoscalers' objects and the config file into one type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum

import msgspec

from whypod.advice.autoscaling.labels import ALIASES, CAPACITY_TYPE_LABEL, WELL_KNOWN
from whypod.advice.autoscaling.node_groups import pool_of_group
from whypod.advice.autoscaling.shapes import distinct_shapes
from whypod.advice.context import AdviceContext
from whypod.core.caches import CacheOwner, cached
from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.kube import pools
from whypod.kube.base import Labels
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import HOSTNAME_LABEL, ZONE_LABEL, Node
from whypod.kube.pools import NODE_POOL_LABEL, AutoscalerStatus, Machine, MachineGroup, NodeGroup, NodePool
from whypod.kube.quantity import Resources, amount
from whypod.kube.selectors import Requirement
from whypod.kube.taints import Taint
from whypod.placement.state.cluster_state import ClusterState

# A generated name is a prefix, cut to this length, and a random suffix.
_LONGEST_PREFIX, _SUFFIX_LENGTH = 58, 5
# A kubelet keeps back less than the rest. A smaller node is of an earlier machine type.
_LEAST_ALLOCATABLE_SHARE = 0.7
_CLUSTER_API_GROUPS = (pools.MachineDeployment, pools.MachinePool, pools.ClusterApiMachineSet)

_AUTO_MODE_GROUP = "eks.amazonaws.com"
_AUTO_MODE_LABELS = {"eks.amazonaws.com/compute-type": "auto"}
_AUTO_MODE_TYPE_LABELS = ("eks.amazonaws.com/instance-",)
_KARPENTER_TYPE_LABELS = ("karpenter.k8s.aws/", "karpenter.azure.com/")
_OFFERING_LABELS = (ZONE_LABEL, CAPACITY_TYPE_LABEL, "topology.k8s.aws/zone-id")


class PoolSource(Enum):
    KARPENTER = "NodePool"
    MACHINE_SET = "MachineSet"
    CLUSTER_API = "machine group"
    NODE_GROUP = "node group"
    CONFIGURED = "pool"


@dataclass(frozen=True, eq=False, kw_only=True)
class ScalablePool(CacheOwner):
    name: str
    source: PoolSource
    nodes: list[Node]
    labels: Labels
    taints: tuple[Taint, ...]
    other_nodes: Sequence[Node] = ()
    """Further nodes that show the sizes of its machines: its former ones, and for Karpenter those of other pools."""
    requirements: tuple[Requirement, ...] = ()
    allocatable: Resources = field(default_factory=dict)
    max_size: int | None = None
    node_pool: NodePool | None = None
    machine_group: MachineGroup | None = None
    failed_machines: Sequence[Machine] = ()
    node_groups: Sequence[NodeGroup] = ()
    """What the cluster autoscaler reports about it. A pool may have a group in each zone."""

    @cached()
    def label_values(self, key: str) -> set[str | None]:
        """The values that its nodes have for a label. None stands for a node without it."""
        return {node.labels.get(key) for node in self.nodes}

    @lazy
    def shapes(self) -> list[Node]:
        """A node of each machine type that is known to it, its own first."""
        if self.node_pool is None and self.nodes:
            return distinct_shapes(self.nodes)
        return distinct_shapes([*self.nodes, *self.other_nodes])

    @lazy
    def headroom(self) -> dict[str, int]:
        """How much of each resource a NodePool may still add before it reaches its limit."""
        limits = self.node_pool.limits if self.node_pool else {}
        return {resource: amount(resource, limit) - self.provisioned(resource) for resource, limit in limits.items()}

    def provisioned(self, resource: str) -> int:
        reported = self.node_pool.provisioned if self.node_pool else {}
        return amount(resource, reported.get(resource, len(self.nodes) if resource == "nodes" else 0))

    @lazy
    def is_auto_mode(self) -> bool:
        return self.node_pool is not None and _is_auto_mode(self.node_pool)

    @property
    def autoscaler(self) -> str | None:
        """The name of what adds nodes to it for pending pods. None if nothing is known to."""
        if self.node_pool:
            return "EKS Auto Mode" if self.is_auto_mode else "Karpenter"
        is_autoscaled = self.node_groups or (self.machine_group and self.machine_group.max_size is not None)
        return "the cluster autoscaler" if is_autoscaled else None

    @cached(key=lambda context: None)
    def unchanged_since(self, context: AdviceContext) -> Millis | None:
        """When its machine group was last seen to change, which dates the wait for the machines that it lacks."""
        return context.history.unchanged_since(self.machine_group) if self.machine_group else None

    @property
    def awaited_machines(self) -> int:
        wanted = self.machine_group.replicas if self.machine_group else 0
        return max(wanted - len(self.nodes) - len(self.failed_machines), 0)

    def is_type_label(self, key: str) -> bool:
        """Whether a label follows from the machine type, so that the template does not have to set it."""
        prefixes = _AUTO_MODE_TYPE_LABELS if self.is_auto_mode else _KARPENTER_TYPE_LABELS if self.node_pool else ()
        return (key in WELL_KNOWN and key != ZONE_LABEL) or key.startswith(prefixes)

    def is_offering_label(self, key: str) -> bool:
        """Whether Karpenter chooses a label's value for each node, whatever the machine type."""
        return self.node_pool is not None and key in _OFFERING_LABELS

    def __str__(self) -> str:
        if self.machine_group and self.source is PoolSource.CLUSTER_API:
            return f"{KINDS[self.machine_group.kind].api_kind} {self.name}"
        return f"{self.source.value} {self.name}"


def pools_of(state: ClusterState, context: AdviceContext) -> list[ScalablePool]:
    """The cluster's pools, sorted by name. A configured template overrides the cluster's own description."""
    if not (context.pool_templates or state.catalog.has_any(pools.POOL_KINDS)):
        return []
    return _pools(state, context)


@cached(key=lambda context: (msgspec.msgpack.encode(context.pool_templates), context.pool_labels))
def _pools(state: ClusterState, context: AdviceContext) -> list[ScalablePool]:
    past = context.history.past_nodes()
    described = (*_node_pools(state, past), *_machine_sets(state, past), *_cluster_api_groups(state, past))
    found = {pool.name: pool for pool in described}
    for template in context.pool_templates:
        found[template.name] = _configured(state, context, template, found.get(template.name), past)
    if status := autoscaler_status(state):
        found |= {pool.name: pool for pool in _with_node_groups(state, context, status, found, past)}
    return sorted(found.values(), key=lambda pool: pool.name)


def autoscaler_status(state: ClusterState) -> AutoscalerStatus | None:
    return next(state.catalog.all(AutoscalerStatus), None)


def _node_pools(state: ClusterState, past: Sequence[Node]) -> Iterator[ScalablePool]:
    if facts := list(state.catalog.all(NodePool)):
        members = grouped(state.nodes.nodes, lambda node: node.labels.get(NODE_POOL_LABEL))
        shapes = distinct_shapes(node for node in (*state.nodes.nodes, *past) if NODE_POOL_LABEL in node.labels)
        yield from (of_node_pool(fact, members.get(fact.name, []), shapes) for fact in facts)


def _is_auto_mode(fact: NodePool) -> bool:
    has_its_labels = any(each.key.startswith(_AUTO_MODE_TYPE_LABELS) for each in fact.requirements)
    return has_its_labels or fact.node_class.group == _AUTO_MODE_GROUP


def of_node_pool(fact: NodePool, nodes: list[Node], other_nodes: Sequence[Node]) -> ScalablePool:
    provided = _AUTO_MODE_LABELS if _is_auto_mode(fact) else {}
    return ScalablePool(
        name=fact.name,
        source=PoolSource.KARPENTER,
        nodes=nodes,
        other_nodes=other_nodes,
        labels=fact.labels | provided | {NODE_POOL_LABEL: fact.name},
        taints=fact.taints,
        requirements=fact.requirements,
        node_pool=fact,
    )


def _machine_sets(state: ClusterState, past: Sequence[Node]) -> Iterator[ScalablePool]:
    if facts := list(state.catalog.all(pools.MachineSet)):
        members, former = (grouped(each, lambda n: n.machine[:-_SUFFIX_LENGTH]) for each in (state.nodes.nodes, past))
        for fact in facts:
            prefix = f"{fact.name}-"[:_LONGEST_PREFIX]
            yield _of_machine_group(state, fact, members.get(prefix, []), former.get(prefix, []))


def _cluster_api_groups(state: ClusterState, past: Sequence[Node]) -> Iterator[ScalablePool]:
    """The machine groups of this cluster. A management cluster also holds those of other clusters."""
    facts = [fact for kind in _CLUSTER_API_GROUPS for fact in state.catalog.all(kind)]
    own_clusters = {node.machine_cluster for node in state.nodes.nodes} if facts else set()

    def made_by(fact: MachineGroup, node: Node) -> bool:
        if isinstance(fact, pools.MachineDeployment):  # Its MachineSets have generated names.
            return node.machine_owner.rpartition("-")[0] == fact.name[: _LONGEST_PREFIX - 1]
        return node.machine_owner == fact.name

    for fact in facts:
        if fact.cluster in own_clusters:
            nodes, former = ([node for node in each if made_by(fact, node)] for each in (state.nodes.nodes, past))
            yield _of_machine_group(state, fact, nodes, former)


def _of_machine_group(state: ClusterState, fact: MachineGroup, nodes: list[Node], former: list[Node]) -> ScalablePool:
    is_openshift = isinstance(fact, pools.MachineSet)
    machines = state.catalog.all(Machine if is_openshift else pools.ClusterApiMachine, fact.namespace)
    return ScalablePool(
        name=fact.name,
        source=PoolSource.MACHINE_SET if is_openshift else PoolSource.CLUSTER_API,
        nodes=nodes,
        other_nodes=former,
        labels=fact.labels,
        taints=fact.taints,
        allocatable=_allocatable(fact.capacity, [*nodes, *former]),
        max_size=fact.max_size,
        machine_group=fact,
        failed_machines=[machine for machine in machines if machine.group == fact.name],
    )


def _allocatable(capacity: Resources, nodes: list[Node]) -> Resources:
    """Estimate what a new node leaves for pods, from a node of that capacity if one is known."""

    def is_that_size(node: Node) -> bool:
        sizes = ((amount(name, node.allocatable.get(name, 0)), amount(name, size)) for name, size in capacity.items())
        return all(_LEAST_ALLOCATABLE_SHARE * whole <= left <= whole for left, whole in sizes)

    return next((node.allocatable for node in nodes if capacity and is_that_size(node)), capacity)


def _configured(
    state: ClusterState,
    context: AdviceContext,
    template: pools.PoolTemplate,
    known: ScalablePool | None,
    past: Sequence[Node],
) -> ScalablePool:
    def belongs(node: Node) -> bool:
        if name := node.pool(context.pool_labels):
            return name == template.name
        return bool(template.labels) and template.labels.items() <= node.labels.items()

    return ScalablePool(
        name=template.name,
        source=PoolSource.CONFIGURED,
        nodes=known.nodes if known else list(filter(belongs, state.nodes.nodes)),
        other_nodes=list(filter(belongs, past)),
        labels=template.labels,
        taints=template.taints,
        allocatable=template.allocatable,
        max_size=template.max_size,
        machine_group=known.machine_group if known else None,
        failed_machines=known.failed_machines if known else (),
    )


def _with_node_groups(
    state: ClusterState,
    context: AdviceContext,
    status: AutoscalerStatus,
    known: dict[str, ScalablePool],
    past: Sequence[Node],
) -> Iterator[ScalablePool]:
    """The pools that the cluster autoscaler manages. Like it, this takes a missing template from the pool's nodes."""
    members, former = (grouped(each, lambda node: node.pool(context.pool_labels)) for each in (state.nodes.nodes, past))
    names = {*filter(None, (*members, *former)), *known}
    for name, groups in grouped(status.groups, lambda group: pool_of_group(group.name, names)).items():
        if name in known and known[name].node_pool is None:
            yield replace(known[name], node_groups=groups)
        elif name is not None and name not in known:
            models = [node for node in members.get(name, ()) if node.ready] or members.get(name) or former[name]
            shared = set(models[0].labels.items()).intersection(*(node.labels.items() for node in models))
            # Another group of the pool may be in another zone.
            varying = (HOSTNAME_LABEL, *ALIASES, *(key for key, _ in shared if len(groups) > 1 and "/zone" in key))
            lasting = (taint for taint in models[0].taints if not context.taints.is_transient(taint))
            yield ScalablePool(
                name=name,
                source=PoolSource.NODE_GROUP,
                nodes=members.get(name, []),
                other_nodes=former.get(name, ()),
                labels={key: value for key, value in sorted(shared) if key not in varying},
                taints=tuple(taint for taint in lasting if all(taint in node.taints for node in models)),
                node_groups=groups,
            )
