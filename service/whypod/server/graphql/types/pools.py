"""GraphQL types for node pools, and for the taints and tolerations that match nothing."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import strawberry

from whypod.advice.pools import pool as advice
from whypod.advice.pools.mismatches import MismatchKind
from whypod.fleet.paging import page_of
from whypod.fleet.questions.mismatches import MismatchView
from whypod.fleet.questions.pool_history import pool_query
from whypod.fleet.questions.pools import PoolView
from whypod.fleet.questions.report_window import DEFAULT_DAYS, ReportWindow
from whypod.fleet.questions.reports import Reports
from whypod.fleet.views import ClusterView, workload_views
from whypod.history.reports import Dimension, Report
from whypod.kube.workloads import WorkloadKey
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, Info, argument, size
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.common import FleetConnection, Quantity, Taint
from whypod.server.graphql.types.nodes import Node, NodeConnection
from whypod.server.graphql.types.reports import (
    IdleReportConnection,
    IdleReportRow,
    ReportRow,
    UsageReportConnection,
    UsageReportRow,
    report_page,
)
from whypod.server.graphql.types.workloads import Workload, WorkloadConnection, cluster_page

Since = Annotated[
    DateTime | None, argument(f"The window's start. It ends at the time asked about. Unset means {DEFAULT_DAYS} days.")
]

described_enum(
    MismatchKind,
    "Whether a taint lacks a toleration, or a toleration lacks a taint.",
    name="TaintMismatchKind",
    UNTOLERATED_TAINT="A lasting taint of a pool that no workload of its cluster tolerates by its key.",
    UNMATCHED_TOLERATION="A toleration that matches no taint of any node or pool template in the caller's clusters.",
)


def _workload_page(
    cluster: ClusterView, keys: Sequence[WorkloadKey], first: int | None, after: str | None
) -> WorkloadConnection:
    page = page_of(keys, advice.workload_order, size(first), after)
    views = page.with_items(workload_views([(cluster, key) for key in page.items]))
    return WorkloadConnection.of(cluster_page(cluster, views), Workload.of, unrecorded_clusters=[])


@object_type
class PoolTaint:
    """A taint of a pool's nodes or of its template."""

    taint: Taint = attribute("The taint that the nodes or the template have.")
    node_count: int = attribute("How many of the pool's nodes have the taint. 0 when only its template has it.")


@object_type
class PoolResource:
    """The amount of one resource that a pool's nodes offer, and how much of it is requested."""

    resource: str = attribute("The resource's name, such as `cpu` or `nvidia.com/gpu`.")
    allocatable: Quantity = attribute("The total amount that the pool's nodes offer to pods.")
    requested: Quantity = attribute("The amount that the pods on those nodes request together.")


@object_type
class PoolLimit:
    """The most of one resource that a Karpenter NodePool may provision."""

    resource: str = attribute("The resource's name, such as `cpu` or `nodes`.")
    limit: Quantity = attribute("The amount at which Karpenter stops adding nodes.")
    provisioned: Quantity = attribute("The capacity that the NodePool's nodes have together.")


@object_type
class Pool:
    """A group of nodes that are managed together. It has no nodes if an autoscaler has scaled it to zero."""

    cluster: strawberry.Private[ClusterView]
    source: strawberry.Private[advice.Pool]
    cluster_name: str = attribute("The name of the pool's cluster.")
    name: str | None = from_source("The pool's name. Null for the nodes that are in no pool.")
    node_count: int = attribute("How many nodes the pool has.")
    not_ready_count: int = from_source("How many of the pool's nodes are not ready.")
    cordoned_count: int = from_source("How many of the pool's nodes are cordoned.")
    max_size: int | None = from_source("The most nodes that the pool may have. Null when no maximum is known.")
    autoscaler: str | None = from_source("What adds nodes to the pool, such as `Karpenter`. Null when none is known.")

    @classmethod
    def of(cls, view: PoolView) -> "Pool":
        cluster, pool = view.cluster, view.pool
        return cls(cluster=cluster, source=pool, cluster_name=cluster.name, node_count=len(pool.rows))

    @resolver
    def limits(self) -> list[PoolLimit]:
        """The limits of the pool's Karpenter NodePool, sorted by resource. Empty for other pools."""
        return [
            PoolLimit(
                resource=each.resource,
                limit=Quantity.of(each.resource, each.limit),
                provisioned=Quantity.of(each.resource, each.provisioned),
            )
            for each in self.source.limits
        ]

    @resolver
    def taints(self) -> list[PoolTaint]:
        """The taints of the pool's nodes and of its template, the commonest first."""
        return [PoolTaint(taint=Taint.of(taint), node_count=count) for taint, count in self.source.taints]

    @resolver
    def resources(self) -> list[PoolResource]:
        """The requested and allocatable CPU and memory, and then each extended resource that the nodes offer."""
        return [
            PoolResource(
                resource=name,
                allocatable=Quantity.of(name, each.allocatable),
                requested=Quantity.of(name, each.requested),
            )
            for name, each in self.source.resources.items()
        ]

    @resolver
    def gpu_count(self) -> int:
        """How many GPUs the pool's nodes offer, as an extended resource or as devices."""
        return self.source.gpus.allocatable

    @resolver
    def used_gpu_count(self) -> int:
        """How many of the pool's GPUs are requested or claimed."""
        return self.source.gpus.requested

    @resolver
    def nodes(self, first: First = PAGE_SIZE, after: After = None) -> NodeConnection:
        """The pool's nodes, sorted by name."""
        page = page_of(self.source.nodes, lambda node: node.name, size(first), after)
        return NodeConnection(page=page, items=[Node.of(self.cluster, node) for node in page.items])

    @resolver
    def workloads(self, first: First = PAGE_SIZE, after: After = None) -> WorkloadConnection | None:
        """The workloads whose selectors and tolerations allow a node of the pool, by namespace and name.

        Free room is not considered, and neither are the taints of unhealthy, draining or starting nodes.
        """
        return _workload_page(self.cluster, self.source.workloads, first, after)

    @resolver
    def usage(
        self, info: Info, since: Since = None, first: First = PAGE_SIZE, after: After = None
    ) -> UsageReportConnection | None:
        """The pool's requested and allocatable amounts over time, with a row for each UTC day and resource."""
        page = self._report(info, Report.USAGE, UsageReportRow, Dimension.DAY, since, first, after)
        return UsageReportConnection(**page)

    @resolver
    def idle(
        self, info: Info, since: Since = None, first: First = PAGE_SIZE, after: After = None
    ) -> IdleReportConnection | None:
        """What each of the pool's taints kept idle while pods waited."""
        page = self._report(info, Report.IDLE, IdleReportRow, Dimension.TAINT, since, first, after)
        return IdleReportConnection(**page)

    def _report(
        self,
        info: Info,
        report: Report,
        row_type: Callable[..., ReportRow],
        group_by: Dimension,
        since: DateTime | None,
        first: int | None,
        after: str | None,
    ) -> dict[str, Any]:
        reports = Reports(info.context, ReportWindow(since, self.cluster.at), [self.cluster_name])
        query = pool_query(reports, report, self.source.name or "", [group_by])
        page = report_page(reports.page_of(query, size(first), after), row_type)
        return page | {"read_notes": lambda: reports.notes_on(report)}


@object_type
class PoolConnection(FleetConnection):
    """A page of pools."""

    items: list[Pool] = attribute("The pools on this page, by cluster and name.")


@object_type
class TaintMismatch:
    """A taint that no workload tolerates, or a toleration that matches no taint in the fleet."""

    view: strawberry.Private[MismatchView]
    kind: MismatchKind = attribute("Whether it is about a taint or a toleration.")
    cluster_name: str = attribute("The name of the cluster that has the taint or the toleration.")
    text: str = attribute("The taint or the toleration, as `key=value:Effect`. In a toleration, `*` is any value.")
    message: str = attribute("The mismatch in plain text, with what nearly matches, if anything does.")
    pool: str | None = attribute("The pool that has the taint. Null for a toleration, and for nodes in no pool.")
    node_count: int = attribute("How many of the pool's nodes have the taint. 0 for a toleration.")

    @classmethod
    def of(cls, view: MismatchView) -> "TaintMismatch":
        fields = {name: getattr(view.mismatch, name) for name in ("kind", "text", "message", "pool", "node_count")}
        return cls(view=view, cluster_name=view.cluster.name, **fields)

    @resolver
    def workloads(self, first: First = PAGE_SIZE, after: After = None) -> WorkloadConnection | None:
        """The workloads that have the toleration, or one that nearly matches the taint, by namespace and name."""
        return _workload_page(self.view.cluster, self.view.mismatch.workloads, first, after)


@object_type
class TaintMismatchConnection(FleetConnection):
    """A page of taints and tolerations that match nothing."""

    items: list[TaintMismatch] = attribute("The mismatches on this page, by cluster, taints before tolerations.")
