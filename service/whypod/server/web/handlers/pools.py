"""The pages of the fleet's pools, of one pool, and of the taints and tolerations that match nothing."""

from whypod.advice.pools.pool import Pool, workload_order
from whypod.core.errors import NotFoundError
from whypod.fleet import links
from whypod.fleet.paging import page_of
from whypod.fleet.questions.mismatches import taint_mismatches
from whypod.fleet.questions.pools import PoolView, find_pools
from whypod.fleet.request_context import RequestContext
from whypod.render.document import ABOUT_IDLE
from whypod.render.pool_charts import idle_chart, usage_charts
from whypod.render.questions.pools import part_of
from whypod.render.taint_chart import gap_bars
from whypod.server.web.handlers.taints import window_reports, window_values
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_POOLS, _WORKLOADS, _MISMATCHES = 30, 30, 30


def pools(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    clusters = page_request.one_or_all("cluster")
    reports = window_reports(request_context, page_request, clusters)
    values = {
        "cluster_names": request_context.known_names(None),
        "found": find_pools(request_context, clusters, None, page_request.at, _POOLS, page_request.get("after")),
        "idle": idle_chart(reports),
        "about_idle": ABOUT_IDLE,
    }
    return WebPage("pools.html", values | window_values(page_request, reports))


def pool(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    clusters, asked = [page_request.require("cluster")], page_request.require("name")
    name = "" if asked == links.NO_POOL else asked
    reports = window_reports(request_context, page_request, clusters)
    charts = usage_charts(reports, name)
    try:
        [view] = find_pools(request_context, clusters, name, page_request.at, 1, None).page.items
    except NotFoundError:
        if not charts:
            raise
        # The pool is gone, and the window still has its history.
        cluster = request_context.cluster(clusters[0], page_request.at)
        view = PoolView(cluster, Pool(cluster.state, cluster.context, name or None, []))
    values = {
        "cluster": view.cluster,
        "pool": view.pool,
        "workloads": page_of(view.pool.workloads, workload_order, _WORKLOADS, page_request.get("after")),
        "charts": charts,
        "part_of": part_of,
        "gaps": gap_bars(reports),
        "idle": idle_chart(reports, name),
        "about_idle": ABOUT_IDLE,
    }
    return WebPage("pool.html", values | window_values(page_request, reports), page_request.moment_of(view.cluster))


def mismatches(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    clusters, after = page_request.one_or_all("cluster"), page_request.get("after")
    found = taint_mismatches(request_context, clusters, page_request.at, _MISMATCHES, after)
    return WebPage("mismatches.html", {"cluster_names": request_context.known_names(None), "found": found})
