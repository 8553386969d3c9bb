"""The pages of the whole fleet, of one cluster, and of a search's results."""

from dataclasses import dataclass

from whypod.advice.text.code_words import stage_words
from whypod.core.errors import OutOfRangeError
from whypod.core.time import Millis
from whypod.fleet.questions.pending import answer_pending, pending_pods, pending_workloads
from whypod.fleet.questions.pools import find_pools, whole_cluster
from whypod.fleet.questions.search import search
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView
from whypod.history.pages import Page
from whypod.history.pending import PendingFilter
from whypod.history.stages import Stage
from whypod.kube.selectors import parse_selector
from whypod.questions.base import time_or_null
from whypod.questions.pending import PendingQuery
from whypod.render.questions.pending import unrecorded_note
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_WORKLOADS, _POOLS, _NODES, _HITS = 20, 30, 25, 30
_PLACED = {"false": False, "true": True}


@dataclass(frozen=True, slots=True)
class ClusterRow:
    cluster: ClusterView
    stuck_count: int | None
    """The number of pending workloads, or None if nothing is known about the cluster at that moment."""


def fleet(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    clusters = [_cluster_row(request_context, cluster, page_request.at) for cluster in request_context.clusters()]
    # The stale ones first, then those with the most to look into.
    clusters.sort(key=lambda each: (each.cluster.stale_reason is None, -(each.stuck_count or 0)))
    chosen = request_context.select_clusters(page_request.one_or_all("cluster"), page_request.get("cluster_selector"))
    pod_count = pending_pods(request_context, PendingFilter(), page_request.at, 0, None).page.total_count
    return WebPage(
        "fleet.html", {"clusters": clusters, "pod_count": pod_count, **_stuck(request_context, page_request, chosen)}
    )


def _cluster_row(request_context: RequestContext, cluster: ClusterView, at: Millis | None) -> ClusterRow:
    try:
        then = request_context.cluster(cluster.name, at)
    except OutOfRangeError:
        return ClusterRow(cluster, None)
    count = pending_workloads(request_context, PendingFilter([cluster.name]), at, 0, None).page.total_count
    return ClusterRow(then, None if then.as_of is None else count)


def cluster(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    view = request_context.cluster(page_request.require("cluster"), page_request.at)
    selector = parse_selector(page_request.get("node_selector") or "")
    pools = find_pools(request_context, [view.name], None, page_request.at, _POOLS, page_request.get("pools_after"))
    values = {
        "cluster": view,
        "total": whole_cluster(view),
        "pools": pools.page,
        "nodes": view.nodes(selector, _NODES, page_request.get("nodes_after"), page_request.get("pool")),
    }
    return WebPage(
        "cluster.html", values | _stuck(request_context, page_request, [view.name]), page_request.moment_of(view)
    )


def _stuck(request_context: RequestContext, page_request: PageRequest, clusters: list[str] | None) -> dict[str, object]:
    """Returns the template's values for the table of pending workloads."""
    query = PendingQuery(
        cluster=clusters or [],
        namespace=page_request.one_or_all("namespace") or [],
        selector=page_request.get("selector"),
        placed=page_request.choice("placed", _PLACED),
        stage=page_request.choice("stage", Stage.__members__),
        brief=True,
        at=time_or_null(page_request.at),
        first=_WORKLOADS,
        after=page_request.get("after"),
    )
    found = answer_pending(request_context, query)
    return {
        "stuck": Page(found.items, found.total_count, found.page_info.has_next_page, found.page_info.end_cursor),
        "stale_clusters": found.stale_clusters,
        "unrecorded_note": unrecorded_note(found.unrecorded_clusters),
        "stages": {stage.name: stage_words(stage) for stage in Stage},
    }


def search_results(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    text = page_request.get("q")
    found = text and search(request_context, text, at=page_request.at, first=_HITS, after=page_request.get("after"))
    return WebPage("search.html", {"text": text, "found": found})
