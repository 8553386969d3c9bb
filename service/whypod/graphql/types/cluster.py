"""A cluster, with its nodes, pods and workloads."""

from typing import Annotated

import strawberry

from whypod.fleet import ClusterView, PodView, WorkloadView
from whypod.fleet.timelines import TimelineFilter
from whypod.fleet.what_if import standing_eviction, standing_evictions_on, what_if
from whypod.graphql.declare import (
    PAGE_SIZE,
    After,
    DateTime,
    First,
    Info,
    Selector,
    argument,
    attribute,
    object_type,
    resolver,
    size,
)
from whypod.graphql.types.common import Connection, Finding, FleetConnection, Label, Quantity, Taint, paging
from whypod.graphql.types.comparisons import ClusterDiff, PoolDiff
from whypod.graphql.types.coverage import Coverage
from whypod.graphql.types.evictions import Eviction, EvictionConnection
from whypod.graphql.types.explanation import Explanation
from whypod.graphql.types.gaps import GapConnection
from whypod.graphql.types.node_changes import NodeChange
from whypod.graphql.types.timeline import Timeline
from whypod.graphql.types.waits import WaitConnection
from whypod.graphql.types.what_if import Impact
from whypod.kube import nodes
from whypod.kube.selectors import parse_selector
from whypod.store import Page, SpanFilter, Window
from whypod.store.waits import WaitSearch

Name = Annotated[str, argument("Its exact name.")]
Namespace = Annotated[str, argument("Its namespace.")]
InNamespace = Annotated[str | None, argument("Only this namespace.")]
Since = Annotated[DateTime | None, argument("The start of the window, which ends at the cluster's moment.")]


def _stale(cluster: ClusterView) -> list[str]:
    return [] if cluster.stale_reason is None else [cluster.name]


@object_type
class Workload:
    """The top owner of pods: a Deployment, DaemonSet, CronJob and so on. A pod without an owner is its own workload."""

    view: strawberry.Private[WorkloadView]
    cluster_name: str = attribute("Its cluster.")
    kind: str = attribute("Such as `Deployment`.")
    namespace: str = attribute("Its namespace.")
    name: str = attribute("Its name.")

    @classmethod
    def of(cls, view: WorkloadView) -> "Workload":
        kind, namespace, name = view.key
        return cls(view=view, cluster_name=view.cluster.name, kind=kind, namespace=namespace, name=name)

    @resolver
    def labels(self) -> list[Label]:
        """Its own labels. Empty when only its pods are known."""
        return Label.all(self.view.fact.labels if self.view.fact else {})

    @resolver
    def replicas(self) -> int | None:
        """How many pods it wants. Null for a DaemonSet, and when only its pods are known."""
        return self.view.fact.replicas if self.view.fact else None

    @resolver
    def pending_pod_count(self) -> int:
        """How many of its pods have not started. In `pendingWorkloads`, only those that pass the filter count."""
        return self.view.waiting.pod_count

    @resolver
    def waiting_since(self) -> DateTime | None:
        """When the longest of those waits began."""
        return self.view.waiting.since

    @resolver
    def pods(
        self,
        pending_only: Annotated[bool, argument("Only those that have not started.")] = False,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> "PodConnection":
        """Its pods, by name."""
        return PodConnection.of(self.view.pods(pending_only, size(first), after), _stale(self.view.cluster))

    @resolver
    def explanation(self) -> Explanation | None:
        """For its longest-waiting pod or, when none waits, for one more replica. A DaemonSet's covers every node.

        A pod without a node goes before one that has a node.
        """
        explanation = self.view.explanation()
        return Explanation(source=explanation) if explanation else None

    @resolver
    def waits(
        self,
        info: Info,
        since: Annotated[DateTime | None, argument("Only those that had not ended before this moment.")] = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> WaitConnection:
        """The recorded waits of its pods, newest first. For a past moment, those that had begun by then."""
        wanted = WaitSearch(
            clusters=[self.cluster_name],
            namespaces=[self.namespace],
            workload_kind=self.kind,
            workload_name=self.name,
            since=since,
            until=self.view.cluster.at,
        )
        return WaitConnection.of(info.context.waits(wanted, size(first), after), wanted.window)

    @resolver
    def coverage(self) -> Coverage | None:
        """For a DaemonSet, how things stand on each node. Null for other kinds, and when only its pods are known."""
        return Coverage.of(self.view)


@object_type
class Pod:
    """A pod that waits or runs. One that has succeeded or failed is not kept."""

    view: strawberry.Private[PodView]
    cluster_name: str = attribute("Its cluster.")
    namespace: str = attribute("Its namespace.")
    name: str = attribute("Its name.")
    uid: str = attribute("It tells pods of the same name apart.")
    node_name: str | None = attribute("Null until it is bound.")
    nominated_node_name: str | None = attribute("The node on which the scheduler is making room for it.")
    priority: int = attribute("From its PriorityClass.")
    terminating: bool = attribute("It is being deleted, and still takes up room.")
    waiting_since: DateTime | None = attribute("When it was created. Null once it has started.")

    @classmethod
    def of(cls, view: PodView) -> "Pod":
        pod = view.pod
        return cls(
            view=view,
            cluster_name=view.cluster.name,
            namespace=pod.namespace,
            name=pod.name,
            uid=pod.uid,
            node_name=pod.node_name or None,
            nominated_node_name=pod.nominated_node or None,
            priority=pod.priority,
            terminating=pod.deletion_time is not None,
            waiting_since=view.waiting_since,
        )

    @resolver
    def labels(self) -> list[Label]:
        """By key."""
        return Label.all(self.view.pod.labels)

    @resolver
    def workload(self) -> Workload | None:
        """Its top owner."""
        return Workload.of(self.view.workload)

    @resolver
    def explanation(self) -> Explanation | None:
        """Why it waits and where it could run. For a pod on a node: where it could go if it had to be placed again."""
        return Explanation(source=self.view.explanation())

    @resolver
    def eviction(self) -> Eviction | None:
        """When a NoExecute taint that stands on its node will evict it. Null when none will."""
        view = standing_eviction(self.view)
        return Eviction.of(view) if view else None


@object_type
class NodeResource:
    """One resource of a node."""

    resource: str = attribute("Such as `cpu` or `nvidia.com/gpu`.")
    allocatable: Quantity = attribute("What the node offers to pods.")
    requested: Quantity = attribute("What its pods request.")


@object_type
class Node:
    """A machine of a cluster."""

    cluster: strawberry.Private[ClusterView]
    fact: strawberry.Private[nodes.Node]
    name: str = attribute("Its name.")
    uid: str = attribute("It tells nodes of the same name apart.")
    pool: str | None = attribute("From the provider's pool label, or from a configured one.")
    cordoned: bool = attribute("Whether `spec.unschedulable` is set.")
    ready: bool | None = attribute("Its Ready condition. Null when that is unknown.")

    @classmethod
    def of(cls, cluster: ClusterView, node: nodes.Node) -> "Node":
        return cls(
            cluster=cluster,
            fact=node,
            name=node.name,
            uid=node.uid,
            pool=node.pool(cluster.pool_labels),
            cordoned=node.unschedulable,
            ready=node.ready,
        )

    @resolver
    def taints(self) -> list[Taint]:
        """In the node's own order."""
        return [Taint.of(taint) for taint in self.fact.taints]

    @resolver
    def labels(self) -> list[Label]:
        """By key."""
        return Label.all(self.fact.labels)

    @resolver
    def findings(self) -> list[Finding]:
        """Remarks about it, such as POOL_DRIFT when it lacks a label or taint that its pool's template has."""
        return [Finding.of(finding) for finding in self.cluster.findings_on(self.fact)]

    @resolver
    def resources(self) -> list[NodeResource]:
        """What it offers and how much of that is requested, by name."""
        state = self.cluster.state
        row = state.nodes.row_of[self.name]
        return [
            NodeResource(
                resource=resource,
                allocatable=Quantity.of(resource, int(state.nodes.allocatable(resource)[row])),
                requested=Quantity.of(resource, int(state.pods.used(resource)[row])),
            )
            for resource in sorted(self.fact.allocatable)
        ]

    @resolver
    def pods(self, first: First = PAGE_SIZE, after: After = None) -> "PodConnection":
        """The pods on it, by namespace and name."""
        return PodConnection.of(self.cluster.pods_on(self.fact, size(first), after), _stale(self.cluster))

    @resolver
    def evictions(self, first: First = PAGE_SIZE, after: After = None) -> EvictionConnection:
        """The pods that its NoExecute taints will evict."""
        return EvictionConnection.of(standing_evictions_on(self.cluster, self.fact, size(first), after))

    @resolver
    def timeline(self, info: Info, since: Since = None, first: First = PAGE_SIZE, after: After = None) -> Timeline:
        """What happened to this very node. For one that is gone, use `Query.timeline`."""
        spans = SpanFilter([self.cluster.name], node_uids=[self.uid], since=since, until=self.cluster.at)
        return Timeline.of(info, TimelineFilter(spans), size(first), after)


@object_type
class PodConnection(FleetConnection):
    """A page of pods."""

    items: list[Pod] = attribute("The pods on this page.")

    @classmethod
    def of(cls, page: Page[PodView], stale_clusters: list[str]) -> "PodConnection":
        return cls(**paging(page), items=[Pod.of(view) for view in page.items], stale_clusters=stale_clusters)


@object_type
class WorkloadConnection(FleetConnection):
    """A page of workloads."""

    items: list[Workload] = attribute("The workloads on this page.")

    @classmethod
    def of(cls, page: Page[WorkloadView], stale_clusters: list[str]) -> "WorkloadConnection":
        return cls(**paging(page), items=[Workload.of(view) for view in page.items], stale_clusters=stale_clusters)


@object_type
class NodeConnection(Connection):
    """A page of nodes."""

    items: list[Node] = attribute("By name.")


@object_type
class UnreadableKind:
    """A kind of object whose facts are missing or out of date."""

    kind: str = attribute("Such as `PersistentVolume`.")
    reason: str = attribute("What the cluster answered.")


@object_type
class Cluster:
    """A cluster at one moment."""

    view: strawberry.Private[ClusterView]

    @resolver
    def name(self) -> str:
        """Its kubeconfig context, its alias, or the name that it was imported under."""
        return self.view.name

    @resolver
    def labels(self) -> list[Label]:
        """From the config file as it is now, by key. `clusterSelector` matches them."""
        return Label.all(self.view.labels)

    @resolver
    def as_of(self) -> DateTime | None:
        """The last moment at which this data was known to be current. Null before the first snapshot."""
        return self.view.as_of

    @resolver
    def stale(self) -> bool:
        """Whether collection is behind or, for a past moment, was interrupted then. An import is never stale."""
        return self.view.stale_reason is not None

    @resolver
    def stale_reason(self) -> str | None:
        """Why it is stale."""
        return self.view.stale_reason

    @resolver
    def imported(self) -> bool:
        """Whether its newest snapshot came from files, and not from collection."""
        return self.view.record.imported

    @resolver
    def history_since(self) -> DateTime | None:
        """The earliest moment that can be asked about. Pruning moves it, as the setting `detail_days` decides."""
        return self.view.record.history_since

    @resolver
    def kubernetes_version(self) -> str:
        """The release whose rules are applied: the API server's, else the newest kubelet's, else the newest known."""
        return str(self.view.state.release)

    @resolver
    def unreadable_kinds(self) -> list[UnreadableKind]:
        """Explanations that need one of these say so in `unchecked`."""
        return [UnreadableKind(kind=kind, reason=why) for kind, why in sorted(self.view.state.info.unreadable.items())]

    @resolver
    def pod(self, namespace: Namespace, name: Name) -> Pod | None:
        """Null when there is none of that name at this moment."""
        view = self.view.pod(namespace, name)
        return Pod.of(view) if view else None

    @resolver
    def pods(
        self, namespace: InNamespace = None, selector: Selector = None, first: First = PAGE_SIZE, after: After = None
    ) -> PodConnection:
        """Waiting and running pods, by namespace and name."""
        page = self.view.pods(namespace, parse_selector(selector or ""), size(first), after)
        return PodConnection.of(page, _stale(self.view))

    @resolver
    def workload(
        self, kind: Annotated[str, argument("Such as `Deployment`, in any case.")], namespace: Namespace, name: Name
    ) -> Workload | None:
        """Null when neither it nor any pod of it is known at this moment."""
        view = self.view.workload(kind, namespace, name)
        return Workload.of(view) if view else None

    @resolver
    def workloads(
        self, namespace: InNamespace = None, selector: Selector = None, first: First = PAGE_SIZE, after: After = None
    ) -> WorkloadConnection:
        """Top owners, by namespace and name. The selector may match a workload's own labels or those of its pods."""
        page = self.view.workloads(namespace, parse_selector(selector or ""), size(first), after)
        return WorkloadConnection.of(page, _stale(self.view))

    @resolver
    def node(self, name: Name) -> Node | None:
        """Null when there is none of that name at this moment."""
        node = self.view.node(name)
        return Node.of(self.view, node) if node else None

    @resolver
    def nodes(self, selector: Selector = None, first: First = PAGE_SIZE, after: After = None) -> NodeConnection:
        """By name."""
        page = self.view.nodes(parse_selector(selector or ""), size(first), after)
        return NodeConnection(**paging(page), items=[Node.of(self.view, node) for node in page.items])

    @resolver
    def timeline(
        self,
        info: Info,
        pool: Annotated[str | None, argument("Only this pool.")] = None,
        since: Since = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> Timeline:
        """What happened to its nodes. `Query.timeline` has more filters."""
        spans = SpanFilter([self.view.name], pool=pool, since=since, until=self.view.at)
        return Timeline.of(info, TimelineFilter(spans), size(first), after)

    @resolver
    def gaps(self, info: Info, since: Since = None, first: First = PAGE_SIZE, after: After = None) -> GapConnection:
        """The times in which it was not watched, newest first."""
        return GapConnection.of(info.context.gaps(Window([self.view.name], since, self.view.at), size(first), after))

    @resolver
    def diff(self, info: Info, since: Annotated[DateTime, argument("The earlier moment.")]) -> ClusterDiff | None:
        """How its nodes differ from what they were at an earlier moment."""
        pools = info.context.diff(self.view.name, since, self.view.at)
        return ClusterDiff(window=Window([self.view.name], since, self.view.at), pools=list(map(PoolDiff.of, pools)))

    @resolver
    def what_if(self, changes: Annotated[list[NodeChange], argument("Applied in order.")]) -> Impact | None:
        """What would follow from changes to nodes. Nothing is written to the cluster."""
        return Impact(cluster=self.view, source=what_if(self.view, [change.read() for change in changes]))
