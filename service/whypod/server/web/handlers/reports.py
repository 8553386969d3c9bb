"""The report that `whypod report` writes, as a page."""

from dataclasses import replace
from functools import partial

from whypod.core.time import format_time
from whypod.fleet.questions.reports import Reports
from whypod.fleet.request_context import RequestContext
from whypod.history.reports import GROUPINGS
from whypod.render.html import report_context
from whypod.server.web.handlers.waits import link_to_waits
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage
from whypod.server.web.window_form import chosen_clusters, read_team_choice, read_window, window_shortcuts


def reports(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    asked = read_window(request_context, page_request)
    if page_request.at is not None and (asked.until is None or asked.until > page_request.at):
        asked = replace(asked, until=page_request.at)
    found = Reports(
        request_context, asked, chosen_clusters(request_context, page_request), read_team_choice(page_request)
    )
    same_window = {
        **{name: page_request.get(name) for name in ("cluster", "cluster_selector", "time_zone", "team", "team_label")},
        "since": format_time(found.since),
        "until": format_time(found.until),
    }
    values = {
        **report_context(found, partial(link_to_waits, page_request, found, same_window)),
        "shortcuts": window_shortcuts(request_context, page_request, asked.zone),
        "team_label": request_context.team_label,
        "cluster_names": [each.name for each in request_context.clusters()],
        "downloads": {
            report: page_request.with_moment(None).to(
                f"/api/v1/reports/{report}.csv", **same_window, group_by=",".join(dimensions)
            )
            for report, dimensions in GROUPINGS.items()
        },
    }
    return WebPage("reports.html", values)
