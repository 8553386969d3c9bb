"""Reads the fields that the pages of reports and of waits share: the window, the clusters and the team."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo

from whypod.core.time import DAY, format_time, to_datetime
from whypod.fleet.questions.reports import ReportWindow, TeamChoice
from whypod.fleet.request_context import RequestContext
from whypod.server.web.page_request import PageRequest


def read_window(request_context: RequestContext, page_request: PageRequest) -> ReportWindow:
    month, since, until, time_zone = map(page_request.get, ("month", "since", "until", "time_zone"))
    return ReportWindow.read_relative(request_context, since, until, month, time_zone)


def chosen_clusters(request_context: RequestContext, page_request: PageRequest) -> Sequence[str] | None:
    return request_context.select_clusters(page_request.one_or_all("cluster"), page_request.get("cluster_selector"))


def read_team_choice(page_request: PageRequest) -> TeamChoice:
    return TeamChoice(page_request.get("team_label"), page_request.one_or_all("team"))


def window_shortcuts(request_context: RequestContext, page_request: PageRequest, zone: tzinfo) -> dict[str, str]:
    """Returns the links to this page for the usual windows, by their label. They count back from its moment."""
    at = page_request.at
    today = to_datetime(request_context.present if at is None else at).astimezone(zone).date()

    def last(days: int) -> dict[str, str]:
        return {"since": f"{days}d" if at is None else format_time(at - days * DAY)}

    windows = {
        "Last 24 hours": last(1),
        "Yesterday": {"since": str(today - timedelta(1)), "until": str(today)},
        "Last 7 days": last(7),
        "Last 30 days": last(30),
        "This month": {"month": f"{today:%Y-%m}"},
        "Last month": {"month": f"{today.replace(day=1) - timedelta(1):%Y-%m}"},
    }
    unset = dict.fromkeys(("month", "since", "until"))
    return {label: page_request.here(**unset | window) for label, window in windows.items()}
