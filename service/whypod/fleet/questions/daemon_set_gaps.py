"""The `daemonSetGaps` question: the nodes that a DaemonSet misses because it does not tolerate one of their taints."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.daemon_sets.coverage import DaemonSetGap, cluster_gaps
from whypod.advice.imported_data import NODES_AND_PODS
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage, page_of
from whypod.fleet.request_context import RequestContext, from_readable
from whypod.fleet.views import ClusterView, WorkloadView, workload_views
from whypod.history.pages import Page
from whypod.history.state_parts import StatePart
from whypod.placement.state.node_table import NodeTable


@dataclass(frozen=True, slots=True)
class DaemonSetGapFilter:
    """Which DaemonSet gaps count. A field that is None restricts nothing."""

    clusters: Sequence[str] | None = None
    namespaces: Sequence[str] | None = None
    taint_key: str | None = None


@dataclass(frozen=True, slots=True)
class DaemonSetGapView:
    workload: WorkloadView
    gap: DaemonSetGap
    nodes: NodeTable
    """The table that the gap's mask is about."""


def daemon_set_gaps(
    request: RequestContext, wanted: DaemonSetGapFilter, at: Millis | None, first: int, after: str | None
) -> FleetPage[DaemonSetGapView]:
    chosen = request.clusters_at(wanted.clusters, at)
    page = from_readable(chosen.with_history, lambda readable: _page(readable, wanted, first, after))
    return FleetPage(page, chosen.stale((*NODES_AND_PODS, "DaemonSet")))


def _page(
    clusters: Sequence[ClusterView], wanted: DaemonSetGapFilter, first: int, after: str | None
) -> Page[DaemonSetGapView]:
    states = {each.name: each.limited_to(StatePart.DAEMON_SETS).state for each in clusters}
    found = [
        (cluster, gap)
        for cluster in clusters
        for gap in cluster_gaps(states[cluster.name])
        if (wanted.namespaces is None or gap.key.namespace in wanted.namespaces)
        and wanted.taint_key in (None, gap.taint.key)
    ]
    page = page_of(sorted(found, key=_order), _order, first, after)
    workloads = workload_views([(cluster, gap.key) for cluster, gap in page.items])
    gaps = zip(workloads, page.items, strict=True)
    return page.with_items([DaemonSetGapView(view, gap, states[cluster.name].nodes) for view, (cluster, gap) in gaps])


def _order(found: tuple[ClusterView, DaemonSetGap]) -> str:
    cluster, gap = found
    return "\n".join((cluster.name, *gap.key, str(gap.taint)))
