"""The `risks` question. The list is the stored one, and each risk on a page is worded from its cluster's state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from whypod.advice.context import AdviceContext
from whypod.advice.risks.assessor import Assessor, missing_kinds
from whypod.advice.risks.wording import RiskAdvice, RiskFix
from whypod.core.caches import cached
from whypod.core.errors import ForbiddenError
from whypod.core.lazy import lazy
from whypod.core.time import MINUTE, Millis, format_time
from whypod.fleet.paging import FleetPage, checked_size
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView
from whypod.history.clusters import ClusterRecord, UnreadableClusterError
from whypod.history.pages import Page
from whypod.history.risks import Assessment, ListedRisk, RiskFilter, sort_key_in
from whypod.placement.state.cluster_state import ClusterState
from whypod.questions.base import paging, time_or_null
from whypod.questions.risks import RiskAssessment, RisksQuery, WorkloadRisk, WorkloadRiskConnection

_LONGEST_LAG: Millis = 15 * MINUTE
"""A cluster whose assessment is further behind its snapshots counts as stale."""
_RESOLVED = "It has gone since the cluster was assessed, and is about to leave this list."


@dataclass(frozen=True)
class RiskView:
    """A listed risk. Its cluster's state is loaded only when its cause or its fix is read."""

    listed: ListedRisk
    cluster: ClusterView
    assessor_of: Callable[[ClusterView], Assessor]

    @lazy
    def advice(self) -> RiskAdvice | None:
        """None if the risk is resolved, or the cluster cannot be read."""
        try:
            risks = self.assessor_of(self.cluster).risks_of(self.listed.workload)
        except UnreadableClusterError:
            return None
        risk = next((each for each in risks if each.kind is self.listed.kind), None)
        return RiskAdvice(risk, self.cluster.context) if risk else None

    @property
    def is_resolved(self) -> bool:
        return self.advice is None and self.cluster.failure is None

    @property
    def cause(self) -> str:
        return self.advice.cause if self.advice else str(self.cluster.failure or _RESOLVED)

    @property
    def fix(self) -> RiskFix | None:
        return self.advice.fix if self.advice else None


@dataclass(frozen=True, slots=True)
class FoundRisks:
    """A page of risks, and what it rests on. Each assessment's `at` is the last moment for which it holds."""

    risks: FleetPage[RiskView]
    assessments: list[Assessment]
    unassessed_clusters: list[str]

    @property
    def as_of(self) -> Millis | None:
        return min((each.at for each in self.assessments), default=None)


def find_risks(
    request: RequestContext, wanted: RiskFilter, first: int, after: str | None, *, assess_now: bool = False
) -> FoundRisks:
    """Returns a page of risks. `assess_now` assesses the clusters that no background work keeps up with."""
    chosen, size = request.clusters_at(wanted.clusters), checked_size(first)
    for namespace in wanted.namespaces or ():
        # An empty list would say that the namespace has no risk.
        if chosen.names and not any(view.includes(namespace) for view in chosen.views):
            raise ForbiddenError(f"The namespace {namespace[:63]} is outside your scope. Name one of yours, or none.")
    stored = {each.cluster: each for each in request.reader.assessments(chosen.names)}
    assessments, fresh = {}, {}
    for record in chosen.records:
        if assessment := stored.get(record.name):
            is_current = assessment.sequence >= record.revision
            assessments[record.name] = replace(assessment, at=record.as_of or 0) if is_current else assessment
        if assess_now and record.as_of is not None and _lags(record, assessments.get(record.name)):
            view = chosen.view(record.name)
            fresh[record.name] = _assessed_now(view.state, view.context)
            assessments[record.name] = Assessment(view.name, record.as_of, record.sequence, missing_kinds(view.state))
    page = request.reader.risks(replace(wanted, clusters=[name for name in stored if name not in fresh]), size, after)
    if added := [each for risks in fresh.values() for each in risks if wanted.includes(each)]:
        page = _merged(page, added, size, after)
    assessor_of = cache(lambda view: Assessor(view.state, view.context))
    views = [RiskView(each, chosen.view(each.cluster), assessor_of) for each in page.items]
    lagging = [each.name for each in chosen.records if each.name in assessments and _lags(each, assessments[each.name])]
    return FoundRisks(
        FleetPage(page.with_items(views), sorted({*chosen.stale(), *lagging})),
        list(assessments.values()),
        [name for name in chosen.names if name not in assessments],
    )


def _lags(record: ClusterRecord, assessment: Assessment | None) -> bool:
    return assessment is None or (record.as_of or 0) - assessment.at > (0 if record.imported else _LONGEST_LAG)


@cached(key=lambda context: None, size=1)
def _assessed_now(state: ClusterState, context: AdviceContext) -> list[ListedRisk]:
    found = (each for risks in Assessor(state, context).assess_all() for each in risks)
    return [
        ListedRisk(context.cluster_name, key, kind, None)
        for key, kind in found
        if state.visible.includes(key.namespace)
    ]


def _merged(page: Page[ListedRisk], added: list[ListedRisk], size: int, after: str | None) -> Page[ListedRisk]:
    """A page of the stored risks together with further ones."""
    last = None if after is None else sort_key_in(after)
    later = [each for each in added if last is None or each.sort_key > last]
    items = sorted([*page.items, *later], key=lambda each: each.sort_key)
    shown, has_next = items[:size], page.has_next or len(items) > size
    return Page(shown, page.total_count + len(added), has_next, shown[-1].cursor if shown else None)


def answer_risks(request: RequestContext, query: RisksQuery, *, assess_now: bool = False) -> WorkloadRiskConnection:
    wanted = RiskFilter(request.clusters_of(query), query.namespace or None, query.kind or None)
    found = find_risks(request, wanted, query.first, query.after, assess_now=assess_now)
    return WorkloadRiskConnection(
        items=list(map(_plain_risk, found.risks.page.items)),
        stale_clusters=found.risks.stale_clusters,
        as_of=time_or_null(found.as_of),
        assessments=[
            RiskAssessment(each.cluster, format_time(each.at), list(each.missing_kinds)) for each in found.assessments
        ],
        unassessed_clusters=found.unassessed_clusters,
        **paging(found.risks.page),
    )


def _plain_risk(view: RiskView) -> WorkloadRisk:
    listed, fix = view.listed, view.fix
    return WorkloadRisk(
        cluster_name=listed.cluster,
        namespace=listed.workload.namespace,
        workload_kind=listed.workload.kind,
        workload_name=listed.workload.name,
        kind=listed.kind.name,
        since=time_or_null(listed.since),
        resolved=view.is_resolved,
        cause=view.cause,
        fix=fix.description if fix else None,
        commands=list(fix.commands) if fix else [],
    )
