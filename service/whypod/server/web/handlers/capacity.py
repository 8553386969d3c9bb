"""The page that lists workloads with their headroom."""

from types import SimpleNamespace

from whypod.core.time import format_time
from whypod.fleet.questions.capacity import answer_capacity
from whypod.fleet.request_context import RequestContext
from whypod.questions.capacity import CapacityQuery
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_WORKLOADS = 25


def capacity(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    query = CapacityQuery(
        cluster=page_request.one_or_all("cluster") or [],
        namespace=page_request.get("namespace"),
        selector=page_request.get("selector"),
        at=None if page_request.at is None else format_time(page_request.at),
        first=_WORKLOADS,
        after=page_request.get("after"),
    )
    found = answer_capacity(request_context, query)
    page = {"items": found.items, "has_next": found.page_info.has_next_page, "end_cursor": found.page_info.end_cursor}
    values = {
        "page": SimpleNamespace(**page, total_count=found.total_count),
        "stale_clusters": found.stale_clusters,
        "cluster_names": [each.name for each in request_context.clusters()],
    }
    return WebPage("capacity.html", values)
