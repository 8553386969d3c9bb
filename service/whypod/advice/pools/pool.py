"""A node pool: its nodes, their taints and resources, how far it may grow, and who may run there."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.autoscaling.candidate_nodes import candidate_nodes
from whypod.advice.autoscaling.pools import ScalablePool, pools_of
from whypod.advice.context import AdviceContext
from whypod.advice.pools.workloads import AlikeWorkloads, alike_workloads
from whypod.core.caches import cached
from whypod.core.deadlines import in_steps
from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.kube.nodes import Node
from whypod.kube.podspec import PodSpec
from whypod.kube.quantity import amount, is_extended
from whypod.kube.taints import Taint, is_tolerated
from whypod.kube.workloads import WorkloadKey
from whypod.placement.devices.gpus import gpus_per_node
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import total_requested


@dataclass(frozen=True, slots=True)
class ResourceUsage:
    requested: int
    allocatable: int


@dataclass(frozen=True, slots=True)
class PoolLimit:
    """The most of a resource that a Karpenter NodePool may provision, and how much it has."""

    resource: str
    limit: int
    provisioned: int


@dataclass(frozen=True, eq=False)
class Pool:
    """The nodes that have one value of the pool label, or a pool without nodes that an autoscaler could grow."""

    state: ClusterState
    context: AdviceContext
    name: str | None
    """None for the nodes that are in no pool."""
    rows: list[int]
    templates: Sequence[ScalablePool] = ()
    """What makes its nodes. It can have several, such as a MachineSet in each zone."""

    @lazy
    def nodes(self) -> list[Node]:
        return [self.state.nodes[row] for row in self.rows]

    @property
    def not_ready_count(self) -> int:
        return sum(not node.ready for node in self.nodes)

    @property
    def cordoned_count(self) -> int:
        return sum(node.unschedulable for node in self.nodes)

    @lazy
    def taints(self) -> list[tuple[Taint, int]]:
        """Each taint with the number of nodes that have it, the commonest first. A template's may have 0."""
        counts = Counter(taint for node in self.nodes for taint in node.taints)
        counts.update({taint: 0 for template in self.templates for taint in template.taints})
        return counts.most_common()

    def usage(self, resource: str) -> ResourceUsage:
        allocatable = sum(self.state.nodes.allocatable(resource)[self.rows].tolist())
        return ResourceUsage(total_requested(self.state, resource, self.rows), allocatable)

    @property
    def resources(self) -> dict[str, ResourceUsage]:
        """The usage of CPU, memory and each extended resource that its nodes offer."""
        extended = {name: self.usage(name) for name in sorted(filter(is_extended, self.state.nodes.resources))}
        offered = {name: usage for name, usage in extended.items() if usage.allocatable}
        return {name: self.usage(name) for name in ("cpu", "memory")} | offered

    @property
    def gpus(self) -> ResourceUsage:
        offered, used = gpus_per_node(self.state)
        return ResourceUsage(int(used[self.rows].sum()), int(offered[self.rows].sum()))

    @property
    def autoscaler(self) -> str | None:
        return next(filter(None, (each.autoscaler for each in self.templates)), None)

    @property
    def max_size(self) -> int | None:
        """The most nodes that it may have. None unless all its templates have a maximum."""
        sizes = list(map(_max_size, self.templates))
        return sum(filter(None, sizes)) if sizes and None not in sizes else None

    @property
    def limits(self) -> list[PoolLimit]:
        return [
            PoolLimit(resource, amount(resource, limit), template.provisioned(resource))
            for template in self.templates
            if template.node_pool
            for resource, limit in sorted(template.node_pool.limits.items())
        ]

    @lazy
    def workloads(self) -> list[WorkloadKey]:
        """The workloads in the caller's scope whose selectors and tolerations allow one of its nodes, room aside.

        Taints that mark a node as unhealthy, draining or starting are ignored. Without nodes, a new one decides.
        """
        groups = in_steps(alike_workloads(self.state, self.context), 100)
        keys = set[WorkloadKey]().union(*(each.keys for each in groups if self._admits(each)))
        return sorted(keys, key=workload_order)

    def _admits(self, workloads: AlikeWorkloads) -> bool:
        if self.rows:
            return self.name in _allowed_pools(self.state, self.context, workloads)
        return any(self._admits_on_new_node(template, workloads.spec) for template in self.templates)

    def _admits_on_new_node(self, template: ScalablePool, spec: PodSpec) -> bool:
        lasting = (each for each in template.taints if each.is_hard and not self.context.taints.is_transient(each))
        if spec.node_name or not all(is_tolerated(taint, spec.tolerations) for taint in lasting):
            return False
        return not candidate_nodes(self.state, template, spec)[0].unmet


def workload_order(key: WorkloadKey) -> str:
    return f"{key.namespace} {key.name} {key.kind}"


@cached(key=lambda context: None)
def pools_in(state: ClusterState, context: AdviceContext) -> list[Pool]:
    """A cluster's pools by name, after the nodes that are in none, if there are any."""
    column = state.nodes.pools(context.pool_labels)
    names = [column.values[code] for code in column.codes.tolist()]
    rows = grouped(range(len(names)), names.__getitem__)
    templates = grouped(
        pools_of(state, context), lambda each: each.nodes[0].pool(context.pool_labels) if each.nodes else each.name
    )
    return [
        Pool(state, context, name, rows.get(name, []), templates.get(name, ()))
        for name in sorted({*rows, *templates}, key=lambda name: name or "")
    ]


def _max_size(template: ScalablePool) -> int | None:
    if template.node_pool:
        most = template.node_pool.limits.get("nodes")
        return template.node_pool.replicas if most is None else amount("nodes", most)
    sizes = [group.max_size for group in template.node_groups]
    if template.max_size is None and sizes and None not in sizes:
        return sum(filter(None, sizes))
    return template.max_size


@cached(key=lambda context, workloads: workloads, size=100_000)
def _allowed_pools(state: ClusterState, context: AdviceContext, workloads: AlikeWorkloads) -> set[str | None]:
    nodes, spec = state.nodes, workloads.spec
    selected = nodes.named([spec.node_name]) if spec.node_name else nodes.selected_by(spec)
    in_the_way = _lasting_taints(state, context) - nodes.tolerated(spec.tolerations)
    return set(nodes.pools(context.pool_labels).counts(selected & ~nodes.tainted(in_the_way)))


@cached(key=lambda context: None)
def _lasting_taints(state: ClusterState, context: AdviceContext) -> set[Taint]:
    return {taint for taint in state.nodes.taints if taint.is_hard and not context.taints.is_transient(taint)}
