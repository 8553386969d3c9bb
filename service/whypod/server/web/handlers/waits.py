"""The list of waits. Within a window it counts them as the report does, so a report's figure can lead here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from whypod.advice.prevention import Remedy
from whypod.advice.text.code_words import cause_words
from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.fleet.questions.report_window import ReportWindow
from whypod.fleet.questions.reports import Reports
from whypod.fleet.questions.waits import WaitView, find_waits, not_fully_recorded, wait_views
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import kind_named
from whypod.history.pages import Page
from whypod.history.waits import CauseCode, WaitFilter
from whypod.kube.moments import parse_duration
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage
from whypod.server.web.window_form import chosen_clusters, read_team_choice, read_window, window_shortcuts

_WAITS = 50
_CAUSES = {code.value: code for code in CauseCode}
_REMEDIES = {remedy.value: remedy.advice for remedy in Remedy}
_OVERLAPPING = "overlapping"
_NONE = "(none)"
"""Stands for no pool or no taint, since an empty parameter filters nothing."""


@dataclass(frozen=True, slots=True)
class Listing:
    page: Page[WaitView]
    stale_clusters: Sequence[str]
    window: tuple[Millis, Millis] | None = None
    rolled_up: int = 0
    """How many more waits count, of which only sums are kept."""
    left_to_later: int = 0
    """How many are not listed because they lasted beyond the window."""


def waits(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    asked, least = read_window(request_context, page_request), page_request.get("min_duration")
    kind, namespace, name = _read_workload(page_request)
    wanted = WaitFilter(
        clusters=chosen_clusters(request_context, page_request),
        namespaces=None if namespace is None else [namespace],
        workload_kind=kind,
        workload_name=name,
        cause=page_request.choice("cause", _CAUSES),
        least_duration=parse_duration(least) if least else None,
    )
    has_window = (asked.since, asked.until, page_request.at) != (None, None, None)
    if has_window or any(map(page_request.get, ("team", "pool", "taint", "remedy"))):
        listing = _as_in_reports(request_context, page_request, asked, wanted)
    else:
        # All the waits that are kept count, and an index finds their first page without reading the others.
        found = find_waits(request_context, wanted, _WAITS, page_request.get("after"))
        listing = Listing(found.page, found.stale_clusters)
    values = {
        "listing": listing,
        "zone": asked.zone,
        "causes": {code.value: cause_words(code) for code in CauseCode},
        "remedies": _REMEDIES,
        "shortcuts": window_shortcuts(request_context, page_request, asked.zone),
        "cluster_names": [each.name for each in request_context.clusters()],
    }
    return WebPage("waits.html", values)


def link_to_waits(
    page_request: PageRequest, reports: Reports, window: Mapping[str, str | None], group: Mapping[str, str | None]
) -> str:
    """Returns the address of the waits that a report counts in a group. `window` has the report's own parameters."""
    values = {key: value or _NONE for key, value in group.items()}
    if name := values.pop("workload_name", None):
        values["name"] = f"{values.pop('workload_kind')} {values.pop('namespace')}/{name}"
    # Such a report counts the waits that still last. By the time of the click, they end after its window.
    counted = _OVERLAPPING if reports.reaches_present else None
    return page_request.to("/waits", **{**window, **values}, counted=counted)


def _read_workload(page_request: PageRequest) -> tuple[str | None, str | None, str | None]:
    """Returns the kind, the namespace and the name. The field `name` also takes `Deployment shop/checkout`."""
    kind, namespace = page_request.get("kind"), page_request.get("namespace")
    written_kind, _, path = (page_request.get("name") or "").rpartition(" ")
    written_namespace, _, name = path.rpartition("/")
    if namespace and written_namespace not in ("", namespace):
        raise InvalidInputError(f"{path!r} is not in the namespace {namespace}. Clear one of the two fields.")
    kind = written_kind.strip() or kind
    return kind and kind_named(kind), written_namespace or namespace, name or None


def _as_in_reports(
    request_context: RequestContext, page_request: PageRequest, asked: ReportWindow, wanted: WaitFilter
) -> Listing:
    chosen = request_context.clusters_at(wanted.clusters)
    if page_request.at is not None and (asked.until is None or asked.until > page_request.at):
        asked = replace(asked, until=page_request.at + 1)  # A wait that began at that very moment belongs to it.
    if asked.since is None:
        kept_since = min((view.record.history_since or 0 for view in chosen.views), default=0)
        asked = replace(asked, since=kept_since if asked.until is None or kept_since < asked.until else 0)
    reports = Reports(request_context, asked, wanted.clusters, read_team_choice(page_request))
    values = {
        "namespace": wanted.namespaces[0] if wanted.namespaces else None,
        "workload_kind": wanted.workload_kind,
        "workload_name": wanted.workload_name,
        "cause": wanted.cause and wanted.cause.value,
        "pool": page_request.get("pool"),
        "taint": page_request.get("taint"),
        "remedy": page_request.choice("remedy", {name: name for name in _REMEDIES}),
    }
    among = {key: ["" if value == _NONE else value] for key, value in values.items() if value}
    with_later = bool(page_request.choice("counted", {_OVERLAPPING: True}))
    found = reports.counted_waits(among, wanted.least_duration or 0, with_later, _WAITS, page_request.get("after"))
    return Listing(
        found.page.with_items(wait_views(request_context, found.page.items)),
        not_fully_recorded(request_context, chosen),
        (reports.since, reports.until),
        found.rolled_up,
        0 if with_later else found.later,
    )
