"""The report that `whypod report` writes, as a page."""

from whypod.fleet import Inquiry
from whypod.fleet.reports import ReportWindow
from whypod.kube.base import format_time
from whypod.reporting.html import report_context
from whypod.store.reports import GROUPINGS
from whypod.web.pages import Screen
from whypod.web.visit import Visit


def reports(inquiry: Inquiry, visit: Visit) -> Screen:
    asked = ReportWindow.read(*map(visit.get, ("since", "until", "month", "time_zone")))
    if visit.at is not None and (asked.until is None or asked.until > visit.at):
        asked = ReportWindow(asked.since, visit.at, asked.zone)
    chosen = inquiry.select_clusters(visit.one_or_all("cluster"), visit.get("cluster_selector"))
    found = inquiry.reports(asked, chosen)
    same_window = {
        **{name: visit.get(name) for name in ("cluster", "cluster_selector", "time_zone")},
        "since": format_time(found.since),
        "until": format_time(found.until),
    }
    values = {
        **report_context(found),
        "cluster_names": [each.name for each in inquiry.clusters()],
        "downloads": {
            report: visit.then(None).to(f"/api/v1/reports/{report}.csv", **same_window, group_by=",".join(dimensions))
            for report, dimensions in GROUPINGS.items()
        },
    }
    return Screen("reports.html", values)
