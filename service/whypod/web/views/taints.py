"""Which taints stood where: in the fleet, a cluster, a pool, or on one node."""

from dataclasses import replace

from whypod.errors import InvalidInputError, NotFoundError, OutOfRangeError
from whypod.fleet import Inquiry
from whypod.fleet.pools import has_pool, loads_on
from whypod.fleet.reports import Reports, ReportWindow
from whypod.fleet.timelines import TimelineFilter
from whypod.kube.base import Millis
from whypod.kube.moments import parse_duration
from whypod.kube.transitions import Subject
from whypod.reporting.html import time_ticks
from whypod.reporting.timeline import taint_timeline, unobserved
from whypod.store import SpanFilter
from whypod.web.lanes import node_lanes
from whypod.web.pages import Screen
from whypod.web.visit import Visit

_WINDOWS = {"1h": "1 hour", "6h": "6 hours", "1d": "1 day", "7d": "7 days", "30d": "30 days"}
_USUAL_WINDOW = "7d"
_SPANS, _EVENTS, _PODS = 200, 20, 25


def taints(inquiry: Inquiry, visit: Visit) -> Screen:
    pool = visit.get("pool")
    clusters = [visit.need("cluster")] if pool else visit.one_or_all("cluster")
    reports = _window(inquiry, visit, clusters)
    spans = SpanFilter(clusters, pool=pool, since=reports.since, until=reports.until)
    timeline = taint_timeline(reports, pool)
    # A misspelt pool must not read as one without taints.
    is_unknown = bool(
        pool and clusters and not timeline.clusters and not has_pool(inquiry.cluster(clusters[0], visit.at), pool)
    )
    values = {
        "is_unknown": is_unknown,
        "cluster": clusters and clusters[0],
        "pool": pool,
        "cluster_names": [each.name for each in inquiry.clusters()],
        "timeline": timeline,
        **_history(inquiry, visit, reports, TimelineFilter(spans, subjects=[Subject.TAINT])),
        **(_lanes(inquiry, visit, reports, spans) if pool else {}),
    }
    return Screen("taints.html", values, status=404 if is_unknown else 200)


def node(inquiry: Inquiry, visit: Visit) -> Screen:
    cluster, name = inquiry.cluster(visit.need("cluster"), visit.at), visit.need("name")
    found, spans = cluster.node(name), SpanFilter([cluster.name], node_name=name)
    if found is None and not inquiry.label_history(spans, 1, None).page.items:
        raise NotFoundError(f"{cluster.name} has no node {name}, and its history has none either.")
    reports = _window(inquiry, visit, [cluster.name])
    spans = replace(spans, since=reports.since, until=reports.until)
    values = {
        "cluster": cluster,
        "name": name,
        "node": found,
        **_history(inquiry, visit, reports, TimelineFilter(spans)),
        **_lanes(inquiry, visit, reports, spans),
    }
    if found:
        values |= {
            "taints": [(taint, inquiry.taints.find(taint)) for taint in found.taints],
            "findings": cluster.findings_on(found),
            "loads": loads_on(cluster, found),
            "pods": cluster.pods_on(found, _PODS, visit.get("pods_after")),
        }
    return Screen("node.html", values, visit.moment_of(cluster))


def _window(inquiry: Inquiry, visit: Visit, clusters: list[str] | None) -> Reports:
    """It ends at the moment. If all the snapshots are older than it, it ends at the newest."""
    length = parse_duration(visit.get("window") or _USUAL_WINDOW)
    if length < 60_000:
        raise InvalidInputError("The window must be at least a minute long.")

    def ending(until: Millis) -> Reports:
        return inquiry.reports(ReportWindow(max(until - length, min(until, 0)), until + 1), clusters)

    end = inquiry.now if visit.at is None else visit.at
    try:
        return ending(end)
    except OutOfRangeError:
        newest = max((each.as_of or 0 for each in inquiry.clusters(clusters)), default=0)
        if not 0 < newest < end - length:
            raise
        return ending(newest)


def _history(inquiry: Inquiry, visit: Visit, reports: Reports, wanted: TimelineFilter) -> dict[str, object]:
    return {
        "reports": reports,
        "ticks": time_ticks(reports),
        "window": visit.get("window") or _USUAL_WINDOW,
        "windows": _WINDOWS,
        "events": inquiry.timeline(wanted, _EVENTS, visit.get("events_after")),
    }


def _lanes(inquiry: Inquiry, visit: Visit, reports: Reports, wanted: SpanFilter) -> dict[str, object]:
    spans = inquiry.taint_history(wanted, _SPANS, visit.get("after")).page
    return {
        "spans": spans,
        "lanes": node_lanes(spans.items, reports.since, reports.until),
        "gaps": unobserved(reports),
    }
