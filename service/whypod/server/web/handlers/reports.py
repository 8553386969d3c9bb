"""The report that `whypod report` writes, as a page."""

from whypod.core.time import format_time
from whypod.fleet.questions.reports import Reports, ReportWindow
from whypod.fleet.request_context import RequestContext
from whypod.history.reports import GROUPINGS
from whypod.render.html import report_context
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage


def reports(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    asked = ReportWindow.read_relative(
        request_context, *map(page_request.get, ("since", "until", "month", "time_zone"))
    )
    if page_request.at is not None and (asked.until is None or asked.until > page_request.at):
        asked = ReportWindow(asked.since, page_request.at, asked.zone)
    chosen = request_context.select_clusters(page_request.one_or_all("cluster"), page_request.get("cluster_selector"))
    found = Reports(request_context, asked, chosen)
    same_window = {
        **{name: page_request.get(name) for name in ("cluster", "cluster_selector", "time_zone")},
        "since": format_time(found.since),
        "until": format_time(found.until),
    }
    values = {
        **report_context(found),
        "cluster_names": [each.name for each in request_context.clusters()],
        "downloads": {
            report: page_request.with_moment(None).to(
                f"/api/v1/reports/{report}.csv", **same_window, group_by=",".join(dimensions)
            )
            for report, dimensions in GROUPINGS.items()
        },
    }
    return WebPage("reports.html", values)
