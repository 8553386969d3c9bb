"""Reads the fields that the pages of reports and of waits share: the window, the clusters and the team."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo
from typing import NamedTuple

from whypod.core.time import to_datetime
from whypod.fleet.questions.report_window import ReportWindow, TeamChoice
from whypod.fleet.request_context import RequestContext
from whypod.server.web.page_request import PageRequest


def read_window(request_context: RequestContext, page_request: PageRequest) -> ReportWindow:
    month, since, until, time_zone = map(page_request.get, ("month", "since", "until", "time_zone"))
    return ReportWindow.read_relative(request_context, since, until, month, time_zone, page_request.at)


def chosen_clusters(request_context: RequestContext, page_request: PageRequest) -> Sequence[str] | None:
    return request_context.select_clusters(page_request.one_or_all("cluster"), page_request.get("cluster_selector"))


def read_team_choice(page_request: PageRequest) -> TeamChoice:
    return TeamChoice(page_request.get("team_label"), page_request.one_or_all("team"))


class Shortcut(NamedTuple):
    """A link to this page with one of the usual windows."""

    label: str
    href: str
    is_shown: bool


def window_shortcuts(request_context: RequestContext, page_request: PageRequest, zone: tzinfo) -> list[Shortcut]:
    """Returns the links for the usual windows, which count back from the page's moment."""
    at = page_request.at
    today = to_datetime(request_context.present if at is None else at).astimezone(zone).date()
    windows = {
        "Last 24 hours": {"since": "1d"},
        "Yesterday": {"since": str(today - timedelta(1)), "until": str(today)},
        "Last 7 days": {"since": "7d"},
        "Last 30 days": {"since": "30d"},
        "This month": {"month": f"{today:%Y-%m}"},
        "Last month": {"month": f"{today.replace(day=1) - timedelta(1):%Y-%m}"},
    }
    unset = dict.fromkeys(("month", "since", "until"))
    shown = {name: value for name in unset if (value := page_request.get(name))}
    return [Shortcut(label, page_request.here(**unset | window), window == shown) for label, window in windows.items()]
