"""The `workloads` question: the workloads with certain labels, in any cluster, whether they wait or not."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from functools import cache

from whypod.advice.imported_data import NODES_AND_PODS
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage
from whypod.fleet.request_context import RequestContext, page_by_cluster
from whypod.fleet.views import ClusterView, WorkloadView, workload_views
from whypod.kube.selectors import LabelSelector
from whypod.kube.workloads import WORKLOAD_KINDS, WorkloadKey


@dataclass(frozen=True, slots=True)
class WorkloadFilter:
    """Which workloads count. A field that is None restricts nothing."""

    clusters: Sequence[str] | None = None
    namespaces: Sequence[str] | None = None
    selector: LabelSelector = field(default_factory=LabelSelector)
    kinds: Container[str] | None = None


def find_workloads(
    request: RequestContext, wanted: WorkloadFilter, at: Millis | None, first: int, after: str | None
) -> FleetPage[WorkloadView]:
    """Returns a page of the matching workloads. Only the clusters in which the labels occur have their state loaded."""
    chosen = request.clusters_at(wanted.clusters, at)
    likely = set(request.reader.clusters_that_may_match(chosen.names, wanted.selector, at))
    namespaces = [None] if wanted.namespaces is None else set(wanted.namespaces)

    @cache
    def workloads_in(cluster: ClusterView) -> list[tuple[ClusterView, WorkloadKey]]:
        keys = (key for namespace in namespaces for key in cluster.workload_keys(namespace, wanted.selector))
        return [(cluster, key) for key in keys if wanted.kinds is None or key.kind in wanted.kinds]

    page = page_by_cluster(chosen.with_history_among(likely), workloads_in, _order, first, after)
    return FleetPage(page.with_items(workload_views(page.items)), chosen.stale((*NODES_AND_PODS, *WORKLOAD_KINDS)))


def _order(workload: tuple[ClusterView, WorkloadKey]) -> str:
    cluster, key = workload
    return "\n".join((cluster.name, key.namespace, key.name, key.kind))
