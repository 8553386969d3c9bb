"""The page of the workloads that run now, but could not come back."""

from whypod.core.time import parse_time
from whypod.fleet.questions.risks import answer_risks
from whypod.fleet.request_context import RequestContext
from whypod.history.pages import Page
from whypod.history.risks import RiskKind
from whypod.questions.risks import RisksQuery
from whypod.render.questions.risks import KIND_TITLES, assessment_notes, risks_headline
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_RISKS = 20


def risks(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    kind = page_request.choice("kind", RiskKind.__members__)
    query = RisksQuery(
        cluster=page_request.one_or_all("cluster") or [],
        cluster_selector=page_request.get("cluster_selector"),
        namespace=page_request.one_or_all("namespace") or [],
        kind=[kind] if kind else [],
        first=_RISKS,
        after=page_request.get("after"),
    )
    found = answer_risks(request_context, query)
    rows = [(each, each.since and parse_time(each.since)) for each in found.items]
    values = {
        "page": Page(rows, found.total_count, found.page_info.has_next_page, found.page_info.end_cursor),
        "headline": risks_headline(found, query, request_context.present),
        "notes": list(assessment_notes(found)),
        "stale_clusters": found.stale_clusters,
        "cluster_names": request_context.known_names(None),
        "kinds": KIND_TITLES,
    }
    return WebPage("risks.html", values)
