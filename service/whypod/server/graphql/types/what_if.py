"""GraphQL types for `whatIf`: the changes to nodes that it takes, and their simulated effect."""

from typing import Annotated

import strawberry

from whypod.advice.headroom.headroom import MOST_REPLICAS
from whypod.advice.text.lines import TextFormat
from whypod.advice.what_if import budgets, changes, daemons, impact, rescheduling, scaling, stranded
from whypod.advice.what_if.scenario import MOST_NEW_NODES
from whypod.advice.what_if.summary import summarize
from whypod.fleet.paging import page_of
from whypod.fleet.questions.what_if import eviction_page
from whypod.fleet.views import ClusterView, PodView, WorkloadView, workload_views
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, argument, size
from whypod.server.graphql.declarations import attribute, from_source, input_type, object_type, optional, resolver
from whypod.server.graphql.types.common import Connection, Finding
from whypod.server.graphql.types.coverage import NodeNameConnection
from whypod.server.graphql.types.evictions import EvictionConnection
from whypod.server.graphql.types.explanation import Explanation, Format, text_format
from whypod.server.graphql.types.headroom import HeadroomLimit
from whypod.server.graphql.types.links import PodLink, WorkloadLink, to_pod, to_workload


@input_type
class NewNodes:
    """The nodes to add in a `whatIf` change.

    Give either `like` or `pool`, after which they are named, as in `worker-new-1`.
    """

    like: str | None = optional("The name of a node to copy, without its cordon and its transient taints.")
    pool: str | None = optional("The pool to grow. If it has no known template, one of its nodes is copied.")
    count: int = attribute(f"How many nodes to add, at most {MOST_NEW_NODES:,} over all changes.", default=1)


@input_type
class Scale:
    """A workload to scale in a `whatIf` change."""

    name: str = attribute("The workload's exact name.")
    replicas: int = attribute(f"The number of replicas to scale the workload to, from 0 to {MOST_REPLICAS:,}.")
    namespace: str | None = optional("The workload's namespace. It is needed only if the name is in several.")
    kind: str | None = optional(
        "The workload's kind, such as `Deployment`. It is needed only if several have the name."
    )

    def read(self) -> changes.Scale:
        return changes.Scale(name=self.name, replicas=self.replicas, namespace=self.namespace, kind=self.kind)


@input_type
class NodeChange:
    """A simulated change to the nodes that `nodeNames`, `selector` and `pool` select, to new nodes, or a scaling."""

    node_names: list[str] | None = optional("The exact names of the nodes to change.")
    selector: str | None = optional(
        "A label selector for the nodes to change. An empty one matches every node. With `nodeNames`, both must match."
    )
    pool: str | None = optional("The pool whose nodes to change. Nodes with a `pool` label of this value count too.")
    add_nodes: NewNodes | None = optional("New nodes to add. The other actions then apply to them.")
    taints: list[str] | None = optional("Taint changes as for `kubectl taint`: key=value:Effect adds, key- removes.")
    labels: list[str] | None = optional("Label changes as for `kubectl label`: key=value sets, key- removes.")
    cordon: bool = attribute("Whether to mark the nodes unschedulable.", default=False)
    uncordon: bool = attribute("Whether to mark the nodes schedulable.", default=False)
    drain: bool = attribute("Whether to cordon the nodes and evict all but DaemonSet and static pods.", default=False)
    remove: bool = attribute("Whether to delete the nodes, with all pods still on them.", default=False)
    scale: Scale | None = optional("A workload to scale. No other field may be given with it.")

    def read(self) -> changes.NodeChange:
        new = self.add_nodes
        return changes.NodeChange(
            node_names=tuple(self.node_names or ()),
            selector=self.selector,
            pool=self.pool,
            add=changes.NewNodes(new.like, new.pool, new.count) if new else None,
            taints=tuple(self.taints or ()),
            labels=tuple(self.labels or ()),
            cordon=self.cordon,
            uncordon=self.uncordon,
            drain=self.drain,
            remove=self.remove,
            scale=self.scale.read() if self.scale else None,
        )


@object_type
class BudgetConflict:
    """A PodDisruptionBudget that slows or blocks a simulated drain."""

    source: strawberry.Private[budgets.BudgetConflict]
    namespace: str = attribute("The budget's namespace.")
    name: str = attribute("The budget's name.")
    disruptions_allowed: int = attribute("How many disruptions the budget's status currently allows.")
    pod_count: int = attribute("How many of the budget's running pods the drain evicts.")

    @classmethod
    def of(cls, conflict: budgets.BudgetConflict) -> "BudgetConflict":
        budget = conflict.budget
        return cls(
            source=conflict,
            namespace=budget.namespace,
            name=budget.name,
            disruptions_allowed=budget.disruptions_allowed,
            pod_count=len(conflict.pods),
        )

    blocks: bool = from_source(
        "Whether the budget blocks the drain for good. If false, the drain waits for replacements to be ready."
    )
    message: str = from_source("The conflict in plain text, ready to show to a person.")


@object_type
class BudgetConflictConnection(Connection):
    """A page of the PodDisruptionBudgets that slow or block a drain."""

    items: list[BudgetConflict] = attribute("The budgets on this page, sorted by namespace and name.")


@object_type
class StrandedWorkload:
    """A workload whose pods keep running after a simulated change, but could no longer be scheduled again."""

    source: strawberry.Private[stranded.StrandedWorkload]
    outcome: strawberry.Private[rescheduling.ReschedulingResult]
    workload: WorkloadLink = attribute("The stranded workload, as it is before the change.")
    pod_count: int = attribute("How many of the workload's pods could no longer be scheduled again.")

    @resolver
    def explanation(self) -> Explanation:
        """The explanation for the replacement of one stranded pod, after the change."""
        return Explanation(source=self.outcome.explanation_if_replaced(self.source.pods[0]))


@object_type
class StrandedWorkloadConnection(Connection):
    """A page of workloads whose pods could no longer be scheduled again."""

    items: list[StrandedWorkload] = attribute("The workloads on this page, sorted by kind, namespace and name.")


@object_type
class Outage:
    """A service that a simulated change leaves without any running replica."""

    workload: WorkloadLink = attribute("The workload, as it is before the change.")
    pod_count: int = attribute("How many running pods the workload loses.")
    comes_back: bool = attribute("Whether a replacement gets one of the present nodes, which ends the outage.")


@object_type
class OutageConnection(Connection):
    """A page of services that drop to zero replicas."""

    items: list[Outage] = attribute("The outages on this page, sorted by kind, namespace and name.")


@object_type
class DaemonSetChange:
    """A DaemonSet that gains or loses nodes through a simulated change."""

    source: strawberry.Private[daemons.DaemonSetChange]
    workload: WorkloadLink = attribute("The DaemonSet, as it is before the change.")

    @resolver
    def gained_nodes(self, first: First = PAGE_SIZE, after: After = None) -> NodeNameConnection:
        """The names of the nodes that get a pod of the DaemonSet, sorted."""
        return NodeNameConnection.of(self.source.gained, size(first), after)

    @resolver
    def lost_nodes(self, first: First = PAGE_SIZE, after: After = None) -> NodeNameConnection:
        """The names of the nodes on which the DaemonSet no longer wants a pod, sorted."""
        return NodeNameConnection.of(self.source.lost, size(first), after)

    @resolver
    def lingering_nodes(self, first: First = PAGE_SIZE, after: After = None) -> NodeNameConnection:
        """The lost nodes that only a NoSchedule taint excludes. A pod there stays, but would not be replaced."""
        return NodeNameConnection.of(self.source.lingering, size(first), after)


@object_type
class DaemonSetChangeConnection(Connection):
    """A page of DaemonSets that gain or lose nodes."""

    items: list[DaemonSetChange] = attribute("The DaemonSets on this page, sorted by namespace and name.")


@object_type
class PlacedPod:
    """A waiting pod that gets a node because of a simulated change."""

    view: strawberry.Private[PodView]
    outcome: strawberry.Private[rescheduling.ReschedulingResult]

    @resolver
    def pod(self) -> PodLink:
        """The waiting pod, as it is before the change."""
        return to_pod(self.view)

    @resolver
    def node_name(self) -> str | None:
        """The node that the pod is predicted to get."""
        return self.outcome.node_for(self.view.pod)


@object_type
class PlacedPodConnection(Connection):
    """A page of waiting pods that get a node because of a simulated change."""

    items: list[PlacedPod] = attribute("The pods on this page, sorted by namespace and name.")


@object_type
class Scaling:
    """How far a workload would get once a simulated change has scaled it."""

    source: strawberry.Private[scaling.Scaling]
    view: strawberry.Private[WorkloadView]
    from_replicas: int = from_source("How many replicas the workload wants now.")
    to_replicas: int = from_source("How many replicas the change scales the workload to.")
    placed_replicas: int = from_source("How many of `toReplicas` would have a node, after all the changes.")
    placed_with_growth: int = from_source("How many of `toReplicas` would have a node once the pools have grown.")
    exact: bool = from_source("Whether all replicas were counted. If false, at least `placedReplicas` get a node.")
    depends_on_order: bool = from_source("Whether the scheduler's choice among the nodes may lead to other numbers.")

    @resolver
    def workload(self) -> WorkloadLink:
        """The scaled workload, as it is before the change."""
        return to_workload(self.view)

    @resolver
    def limited_by(self) -> HeadroomLimit | None:
        """What keeps the other replicas from running. Null if all would run, or no limit is known."""
        return HeadroomLimit(source=self.source.limited_by) if self.source.limited_by else None


@object_type
class Impact:
    """The simulated effect of changes to nodes. Each field is computed only if the query asks for it."""

    cluster: strawberry.Private[ClusterView]
    source: strawberry.Private[impact.Impact]

    @resolver
    def summary(self, format: Format = TextFormat.PLAIN) -> str:
        """The whole effect of the changes in a few lines, ready to show to a person."""
        return summarize(self.source, text_format(format))

    @resolver
    def evictions(
        self,
        first: First = PAGE_SIZE,
        after: After = None,
        unplaced_only: Annotated[bool, argument("Whether to list only pods whose replacement gets no node.")] = False,
    ) -> EvictionConnection:
        """The pods that the changes take off their nodes, earliest first."""
        outcome = self.source.rescheduling
        unplaced = (outcome.by_pod_uid[pod.uid] for pod in self.source.unplaced) if unplaced_only else None
        chosen = self.source.evictions if unplaced is None else list(unplaced)
        return EvictionConnection.of(eviction_page(self.cluster, outcome, chosen, size(first), after))

    @resolver
    def budgets(self, first: First = PAGE_SIZE, after: After = None) -> BudgetConflictConnection:
        """The PodDisruptionBudgets that slow or block a drain, sorted by namespace and name."""
        page = page_of(self.source.budgets, lambda c: f"{c.budget.namespace} {c.budget.name}", size(first), after)
        return BudgetConflictConnection(page=page, items=[BudgetConflict.of(each) for each in page.items])

    @resolver
    def outages(self, first: First = PAGE_SIZE, after: After = None) -> OutageConnection:
        """The services, such as Deployments and StatefulSets, that drop to zero running replicas."""
        page = page_of(self.source.outages, lambda each: " ".join(each.key), size(first), after)
        views = workload_views([(self.cluster, each.key) for each in page.items])
        items = [
            Outage(workload=to_workload(view), pod_count=each.pod_count, comes_back=each.comes_back)
            for each, view in zip(page.items, views, strict=True)
        ]
        return OutageConnection(page=page, items=items)

    @resolver
    def stranded_workloads(self, first: First = PAGE_SIZE, after: After = None) -> StrandedWorkloadConnection:
        """The workloads whose pods keep running, but could no longer be scheduled again."""
        page = page_of(self.source.stranded, lambda each: " ".join(each.key), size(first), after)
        views = workload_views([(self.cluster, each.key) for each in page.items])
        items = [
            StrandedWorkload(
                source=each,
                outcome=self.source.rescheduling,
                workload=to_workload(view),
                pod_count=len(each.pods),
            )
            for each, view in zip(page.items, views, strict=True)
        ]
        return StrandedWorkloadConnection(page=page, items=items)

    @resolver
    def daemon_sets(self, first: First = PAGE_SIZE, after: After = None) -> DaemonSetChangeConnection:
        """The DaemonSets that gain or lose nodes, sorted by namespace and name."""
        page = page_of(self.source.daemon_sets, lambda each: " ".join(each.key), size(first), after)
        views = workload_views([(self.cluster, each.key) for each in page.items])
        items = [
            DaemonSetChange(source=each, workload=to_workload(view))
            for each, view in zip(page.items, views, strict=True)
        ]
        return DaemonSetChangeConnection(page=page, items=items)

    @resolver
    def placed_pods(self, first: First = PAGE_SIZE, after: After = None) -> PlacedPodConnection:
        """The waiting pods that get a node, and would get none without the changes."""
        page = self.cluster.pod_page(self.source.newly_placed, size(first), after)
        items = [PlacedPod(view=view, outcome=self.source.rescheduling) for view in page.items]
        return PlacedPodConnection(page=page, items=items)

    @resolver
    def scalings(self) -> list[Scaling]:
        """How far each scaled workload would get, in the order of the changes."""
        found = self.source.scalings
        views = workload_views([(self.cluster, each.key) for each in found])
        return [Scaling(source=each, view=view) for each, view in zip(found, views, strict=True)]

    @resolver
    def findings(self) -> list[Finding]:
        """Remarks about the simulation, such as changes without effect and kinds of object that were left out."""
        return [Finding.of(finding) for finding in self.source.findings]
