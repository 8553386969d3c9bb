"""The fleet, one cluster, and the search."""

from dataclasses import dataclass

from whypod.advice.explanation import Explanation
from whypod.errors import OutOfRangeError
from whypod.fleet import ClusterView, Inquiry, WorkloadView
from whypod.fleet.partial import UnreadableClusterError
from whypod.fleet.pools import nodes_in, tally_cluster, tally_pools
from whypod.kube.base import Millis
from whypod.kube.selectors import parse_selector
from whypod.reporting.briefs import short_cause
from whypod.store import WaitFilter
from whypod.web.pages import Screen
from whypod.web.visit import Visit

_WORKLOADS, _POOLS, _NODES, _HITS = 20, 30, 25, 30
_PLACED = {"false": False, "true": True}


@dataclass(frozen=True, slots=True)
class Health:
    cluster: ClusterView
    stuck_count: int | None
    """None when nothing is known about the cluster at that moment."""


def fleet(inquiry: Inquiry, visit: Visit) -> Screen:
    clusters = [_health(inquiry, cluster, visit.at) for cluster in inquiry.clusters()]
    # The stale ones first, then those with the most to look into.
    clusters.sort(key=lambda each: (each.cluster.stale_reason is None, -(each.stuck_count or 0)))
    chosen = inquiry.select_clusters(visit.one_or_all("cluster"), visit.get("cluster_selector"))
    pod_count = inquiry.pending_pods(WaitFilter(), visit.at, 0, None).page.total_count
    return Screen("fleet.html", {"clusters": clusters, "pod_count": pod_count, **_stuck(inquiry, visit, chosen)})


def _health(inquiry: Inquiry, cluster: ClusterView, at: Millis | None) -> Health:
    try:
        then = inquiry.cluster(cluster.name, at)
    except OutOfRangeError:
        return Health(cluster, None)
    count = inquiry.pending_workloads(WaitFilter([cluster.name]), at, 0, None).page.total_count
    return Health(then, None if then.as_of is None else count)


def cluster(inquiry: Inquiry, visit: Visit) -> Screen:
    view = inquiry.cluster(visit.need("cluster"), visit.at)
    selector = parse_selector(visit.get("node_selector") or "")
    values = {
        "cluster": view,
        "total": tally_cluster(view),
        "pools": tally_pools(view, _POOLS, visit.get("pools_after")),
        "nodes": nodes_in(view, visit.get("pool"), selector, _NODES, visit.get("nodes_after")),
    }
    return Screen("cluster.html", values | _stuck(inquiry, visit, [view.name]), visit.moment_of(view))


def _stuck(inquiry: Inquiry, visit: Visit, clusters: list[str] | None) -> dict[str, object]:
    selector = visit.get("selector")
    wanted = WaitFilter(
        clusters,
        visit.one_or_all("namespace"),
        parse_selector(selector) if selector else None,
        visit.choice("placed", _PLACED),
    )
    found = inquiry.pending_workloads(wanted, visit.at, _WORKLOADS, visit.get("after"))
    return {"stuck": found.page.with_items(list(map(_row, found.page.items))), "stale_clusters": found.stale_clusters}


def _row(workload: WorkloadView) -> tuple[WorkloadView, Explanation | None, str]:
    """One cluster that cannot be read must not hide the others."""
    try:
        explanation = workload.explanation()
    except UnreadableClusterError as error:
        return workload, None, str(error)
    return workload, explanation, short_cause(explanation) if explanation else ""


def search(inquiry: Inquiry, visit: Visit) -> Screen:
    text = visit.get("q")
    found = text and inquiry.search(text, at=visit.at, first=_HITS, after=visit.get("after"))
    return Screen("search.html", {"text": text, "found": found})
