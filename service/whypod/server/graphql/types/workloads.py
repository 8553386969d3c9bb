"""GraphQL types for pods, and for the workloads that own them."""

from collections.abc import Hashable
from typing import Annotated, TypeVar

import strawberry

from whypod.advice.summary.not_waiting import describe_status
from whypod.fleet.paging import FleetPage
from whypod.fleet.questions.capacity import headroom_of
from whypod.fleet.questions.pending import missing_pod_count
from whypod.fleet.questions.waits import waits_of
from whypod.fleet.questions.what_if import standing_eviction
from whypod.fleet.views import ClusterView, PodView, WorkloadView
from whypod.history.gaps import Window
from whypod.history.pages import Page
from whypod.history.stages import Stage
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, Info, argument, size
from whypod.server.graphql.declarations import DateTime, attribute, object_type, resolver
from whypod.server.graphql.types.common import FleetConnection, Label
from whypod.server.graphql.types.coverage import Coverage
from whypod.server.graphql.types.evictions import Eviction
from whypod.server.graphql.types.explanation import Explanation
from whypod.server.graphql.types.headroom import Headroom
from whypod.server.graphql.types.stages import Hold
from whypod.server.graphql.types.waits import Wait, WaitConnection
from whypod.server.graphql.types.workload_state import WorkloadManager, WorkloadState

T = TypeVar("T")


def cluster_page(cluster: ClusterView, page: Page[T]) -> FleetPage[T]:
    """A page of one cluster's list, which names the cluster if it is stale."""
    return FleetPage(page, [] if cluster.stale_reason is None else [cluster.name])


@object_type
class Workload:
    """The top-level owner of pods, such as a Deployment or a CronJob. A pod without an owner is its own workload."""

    view: strawberry.Private[WorkloadView]
    cluster_name: str = attribute("The name of the workload's cluster.")
    kind: str = attribute("The workload's kind, such as `Deployment`.")
    namespace: str = attribute("The workload's namespace.")
    name: str = attribute("The workload's name.")

    @classmethod
    def of(cls, view: WorkloadView) -> "Workload":
        kind, namespace, name = view.key
        return cls(view=view, cluster_name=view.cluster.name, kind=kind, namespace=namespace, name=name)

    def kept_as(self) -> tuple[str, Hashable]:
        """Its cluster, and all else that its fields depend on. With this, a plan keeps its JSON between requests."""
        view = self.view
        return self.cluster_name, (view.key, view.cluster.asked_at, view.counted, view.placed)

    @resolver
    def id(self) -> strawberry.ID:
        """The workload's identifier, from its cluster, namespace, kind and name. It stays when it is created again."""
        return strawberry.ID(f"{self.cluster_name}/{self.namespace}/{self.kind.lower()}/{self.name}")

    @resolver
    def url(self) -> str:
        """The address of the workload's web page. Without the server's setting `public_url`, it is only the path."""
        return self.view.url

    @resolver
    def state(self) -> WorkloadState | None:
        """What the workload is doing. Show this first: `explanation.verdict` may be about a pod that nobody wants."""
        return self.view.status.state

    @resolver
    def state_summary(self) -> str | None:
        """The workload's state in a few words of plain text, such as `2 of 2 running`."""
        return describe_status(self.view.status)

    @resolver
    def running_replicas(self) -> int | None:
        """How many of the workload's pods have started, and are not being deleted."""
        return self.view.status.running

    @resolver
    def ready_replicas(self) -> int | None:
        """How many of the workload's pods are ready, by its controller's count.

        Null if that is unknown: for a pod without a known controller, and at some past moments.
        """
        return self.view.status.ready

    @resolver
    def managed_by(self) -> WorkloadManager | None:
        """The tool or operator that writes the workload. Null if none is known."""
        return WorkloadManager.of(self.view.fact) if self.view.fact else None

    @resolver
    def labels(self) -> list[Label] | None:
        """The workload's own labels, sorted by key. Empty when only its pods are known."""
        return Label.all(self.view.fact.labels if self.view.fact else {})

    @resolver
    def replicas(self) -> int | None:
        """How many pods the workload wants. Null for a DaemonSet, and when only its pods are known."""
        return self.view.fact.replicas if self.view.fact else None

    @resolver
    def pending_pod_count(self) -> int:
        """How many of the workload's pods have not started. In `pendingWorkloads`, only matching pods count."""
        return self.view.waiting.pod_count

    @resolver
    def missing_pod_count(self) -> int | None:
        """How many of the pods that the workload waits for do not exist, as when a quota refuses them."""
        return missing_pod_count(self.view)

    @resolver
    def stage(self) -> Stage | None:
        """The earliest stage in which pods of the workload are held. Null when it does not wait."""
        hold = self.view.status.hold
        return hold.stage if hold else None

    @resolver
    def holds(self) -> list[Hold] | None:
        """Where the workload's pods are held: those that do not exist, those without a node, and those on one."""
        return list(map(Hold.of, self.view.status.holds))

    @resolver
    def waiting_since(self) -> DateTime | None:
        """When the workload's longest current wait began. Null when it does not wait, or the start is unknown."""
        return self.view.waiting.since

    @resolver
    def pods(
        self,
        pending_only: Annotated[bool, argument("Whether to list only the pods that have not started.")] = False,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> "PodConnection | None":
        """The workload's pods, sorted by name."""
        page = self.view.pods(pending_only, size(first), after)
        return PodConnection.of(cluster_page(self.view.cluster, page), Pod.of)

    @resolver
    def explanation(self) -> Explanation | None:
        """The explanation for the workload's longest-waiting pod or, when none waits, for one more replica.

        A pod without a node goes before one that has a node. A DaemonSet's explanation covers every node.
        """
        explanation = self.view.explanation()
        return Explanation(source=explanation) if explanation else None

    @resolver
    def waits(
        self,
        info: Info,
        since: Annotated[DateTime | None, argument("The start of the window that the waits must overlap.")] = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> WaitConnection:
        """The recorded waits of the workload's pods, newest first. For a past time, those that had begun by then."""
        found = waits_of(info.context, self.view, since, size(first), after)
        return WaitConnection.of(found, Wait.of, window=Window([self.cluster_name], since, self.view.cluster.at))

    @resolver
    def headroom(self) -> Headroom | None:
        """How many more replicas would run, and what limits that.

        Null for a DaemonSet, a pod without an owner, and when only the workload's pods are known.
        """
        return Headroom(source=found) if (found := headroom_of(self.view)) else None

    @resolver
    def coverage(self) -> Coverage | None:
        """The state of a DaemonSet on each node. Null for other kinds, and when only its pods are known."""
        return Coverage.of(self.view)


@object_type
class Pod:
    """A pending or running pod. whypod does not keep pods that have succeeded or failed."""

    view: strawberry.Private[PodView]
    cluster_name: str = attribute("The name of the pod's cluster.")
    namespace: str = attribute("The pod's namespace.")
    name: str = attribute("The pod's name.")
    uid: str = attribute("The pod's UID, which tells pods of the same name apart.")
    node_name: str | None = attribute("The node that the pod is bound to. Null until it is bound.")
    nominated_node_name: str | None = attribute(
        "The node on which the scheduler makes room for the pod or, from 1.35, will bind it."
    )
    priority: int = attribute("The pod's priority, from its PriorityClass.")
    terminating: bool = attribute("Whether the pod is being deleted. It still takes up room on its node.")
    waiting_since: DateTime | None = attribute("When the pod's wait began, at its creation. Null once it has started.")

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
        """The pod's labels, sorted by key."""
        return Label.all(self.view.pod.labels)

    @resolver
    def workload(self) -> Workload | None:
        """The pod's top-level owner. A pod without an owner is its own workload."""
        return Workload.of(self.view.workload)

    @resolver
    def explanation(self) -> Explanation | None:
        """Why the pod waits and where it could run. For a pod on a node, where it could go if placed again."""
        return Explanation(source=self.view.explanation())

    @resolver
    def eviction(self) -> Eviction | None:
        """The eviction that a NoExecute taint on the pod's node will cause. Null when none will."""
        view = standing_eviction(self.view)
        return Eviction.of(view) if view else None


@object_type
class PodConnection(FleetConnection):
    """A page of pods."""

    items: list[Pod] = attribute("The pods on this page.")


@object_type
class WorkloadConnection(FleetConnection):
    """A page of workloads."""

    items: list[Workload] = attribute("The workloads on this page.")
    unrecorded_clusters: list[str] = attribute(
        "The clusters for which `pendingWorkloads` lacks the workloads without pods, since no stages were recorded "
        "at that time. Empty in other lists."
    )
