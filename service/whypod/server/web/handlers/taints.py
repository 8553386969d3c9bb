"""The pages that show which taints stood where: in the fleet, a cluster or a pool, or on one node."""

from dataclasses import replace

from whypod.core.errors import InvalidInputError, NotFoundError, OutOfRangeError
from whypod.core.grouping import grouped
from whypod.core.time import MINUTE, Millis
from whypod.fleet import links
from whypod.fleet.questions.gaps import find_gaps
from whypod.fleet.questions.pools import has_pool, usage_of
from whypod.fleet.questions.report_window import ReportWindow
from whypod.fleet.questions.reports import Reports
from whypod.fleet.questions.spans import label_history, taint_history
from whypod.fleet.questions.timelines import TimelineFilter, timeline
from whypod.fleet.request_context import RequestContext
from whypod.history.spans import SpanFilter
from whypod.kube.moments import parse_duration
from whypod.kube.transitions import Subject
from whypod.render.html import time_ticks
from whypod.render.taint_chart import gap_bars, taint_chart
from whypod.server.web.lanes import node_lanes
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_WINDOWS = {"1h": "1 hour", "6h": "6 hours", "1d": "1 day", "7d": "7 days", "30d": "30 days"}
_DEFAULT_WINDOW = "7d"
_SPANS, _EVENTS, _PODS = 200, 20, 25


def taints(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    asked = page_request.get("pool")
    pool = "" if asked == links.NO_POOL else asked
    clusters = [page_request.require("cluster")] if asked else page_request.one_or_all("cluster")
    reports = window_reports(request_context, page_request, clusters)
    spans = SpanFilter(clusters, pool=pool, since=reports.since, until=reports.until)
    timeline = taint_chart(reports, pool)
    # A misspelt pool must not read as one without taints.
    is_unknown = bool(
        pool
        and clusters
        and not timeline.clusters
        and not has_pool(request_context.cluster(clusters[0], page_request.at), pool)
    )
    values = {
        "is_unknown": is_unknown,
        "cluster": clusters and clusters[0],
        "pool": asked,
        "cluster_names": [each.name for each in request_context.clusters()],
        "timeline": timeline,
        **_history(
            request_context,
            page_request,
            reports,
            TimelineFilter(spans, subjects=[Subject.TAINT, Subject.DEVICE_TAINT]),
        ),
        **_device_lanes(request_context, page_request, reports, spans),
        **(_lanes(request_context, page_request, reports, spans) if asked else {}),
    }
    return WebPage("taints.html", values, status=404 if is_unknown else 200)


def node(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    cluster, name = (
        request_context.cluster(page_request.require("cluster"), page_request.at),
        page_request.require("name"),
    )
    found, spans = cluster.node(name), SpanFilter([cluster.name], node_name=name)
    if found is None and not label_history(request_context, spans, 1, None).page.items:
        raise NotFoundError(f"{cluster.name} has no node {name}, and its history has none either.")
    reports = window_reports(request_context, page_request, [cluster.name])
    spans = replace(spans, since=reports.since, until=reports.until)
    gaps = find_gaps(request_context, spans.window, _SPANS, None).page.items
    values = {
        "cluster": cluster,
        "name": name,
        "is_unwatched": lambda since, until: cluster.record.imported or any(gap.overlaps(since, until) for gap in gaps),
        "node": found,
        **_history(request_context, page_request, reports, TimelineFilter(spans, subjects=list(Subject))),
        **_device_lanes(request_context, page_request, reports, spans),
        **_lanes(request_context, page_request, reports, spans),
    }
    if found:
        values |= {
            "taints": [(taint, request_context.taints.find(taint)) for taint in found.taints],
            "findings": cluster.findings_on(found),
            "loads": usage_of(cluster, found),
            "pods": cluster.pods_on(found, _PODS, page_request.get("pods_after")),
        }
    return WebPage("node.html", values, page_request.moment_of(cluster))


def window_reports(request_context: RequestContext, page_request: PageRequest, clusters: list[str] | None) -> Reports:
    """Opens the reports for a window that ends at the page's moment, or at the newest snapshot if it holds none."""
    length = parse_duration(page_request.get("window") or _DEFAULT_WINDOW)
    if length < MINUTE:
        raise InvalidInputError("The window must be at least a minute long.")

    def ending(until: Millis) -> Reports:
        return Reports(request_context, ReportWindow(max(until - length, min(until, 0)), until + 1), clusters)

    end = request_context.present if page_request.at is None else page_request.at
    try:
        return ending(end)
    except OutOfRangeError:
        newest = max((each.as_of or 0 for each in request_context.clusters(clusters)), default=0)
        if not 0 < newest < end - length:
            raise
        return ending(newest)


def _history(
    request_context: RequestContext, page_request: PageRequest, reports: Reports, wanted: TimelineFilter
) -> dict[str, object]:
    events = timeline(request_context, wanted, _EVENTS, page_request.get("events_after"))
    return window_values(page_request, reports) | {"events": events}


def window_values(page_request: PageRequest, reports: Reports) -> dict[str, object]:
    """Returns the template's values for a time axis and for the choice of its window."""
    return {
        "reports": reports,
        "ticks": time_ticks(reports),
        "window": page_request.get("window") or _DEFAULT_WINDOW,
        "windows": _WINDOWS,
    }


def _device_lanes(
    request_context: RequestContext, page_request: PageRequest, reports: Reports, wanted: SpanFilter
) -> dict[str, object]:
    """The lanes of the devices' taints, by cluster."""
    wanted = replace(wanted, devices=True)
    spans = taint_history(request_context, wanted, _SPANS, page_request.get("devices_after")).page
    by_cluster = grouped(spans.items, lambda span: span.cluster)
    lanes = {name: node_lanes(by_cluster[name], reports.since, reports.until) for name in sorted(by_cluster)}
    return {"device_spans": spans, "device_lanes": lanes}


def _lanes(
    request_context: RequestContext, page_request: PageRequest, reports: Reports, wanted: SpanFilter
) -> dict[str, object]:
    spans = taint_history(request_context, wanted, _SPANS, page_request.get("after")).page
    return {
        "spans": spans,
        "lanes": node_lanes(spans.items, reports.since, reports.until),
        "gaps": gap_bars(reports),
    }
