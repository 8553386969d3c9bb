"""The `taints` and `timeline` questions: which taints stood where, and what happened to nodes."""

from collections import Counter

from msgspec.structs import replace

from whypod.advice.node_history.events import NodeEvent
from whypod.advice.node_history.phrases import EventKind, kind_of
from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.advice.text.actors import distinct_actors
from whypod.core.errors import InvalidInputError
from whypod.core.time import SECOND, format_time
from whypod.fleet.questions.gaps import gaps_of_answer
from whypod.fleet.questions.spans import taint_history
from whypod.fleet.questions.timelines import TimelineEntry, TimelineFilter, timeline
from whypod.fleet.request_context import RequestContext
from whypod.history import spans
from whypod.history.search import NODE
from whypod.kube import audit, taints
from whypod.kube.devices import DeviceTaint
from whypod.kube.moments import parse_moment
from whypod.kube.selectors import parse_selector
from whypod.kube.transitions import Subject
from whypod.questions.base import PAGE_SIZE, PageInfo, paging, time_or_null
from whypod.questions.explain import Candidate
from whypod.questions.explanation import MOST_NODES
from whypod.questions.taints import (
    Actor,
    DeviceReference,
    Gap,
    Gaps,
    HistoryQuery,
    KnownTaint,
    NodeTaints,
    Taint,
    TaintEffect,
    TaintSpan,
    TaintSpanConnection,
    TaintsQuery,
    Timeline,
    TimelineEvent,
    TimelineNode,
    TimelineQuery,
)


def answer_taints(request: RequestContext, query: TaintsQuery) -> TaintSpanConnection:
    if query.at is not None:
        if (query.since, query.until) != (None, None):
            raise InvalidInputError("Give either at, or since and until.")
        query = replace(query, since=query.at, until=query.at)
    wanted = _span_filter(request, query)
    found = taint_history(request, wanted, query.first, query.after)
    gaps = gaps_of_answer(request, wanted.window, PAGE_SIZE, None).page
    newest_gaps = [Gap(gap.cluster, format_time(gap.start), time_or_null(gap.end), gap.reason) for gap in gaps.items]
    return TaintSpanConnection(
        [_span(span, request.taints) for span in found.page.items],
        Gaps(newest_gaps, gaps.total_count),
        stale_clusters=found.stale_clusters,
        **paging(found.page),
    )


def answer_timeline(request: RequestContext, query: TimelineQuery) -> Timeline:
    wanted = TimelineFilter(_span_filter(request, query), subjects=query.subject or None)
    page = timeline(request, wanted, query.first, query.after)
    return Timeline([*map(_event, page.entries)], PageInfo(page.has_next, page.end_cursor), page.stale_clusters)


def node_taints(request: RequestContext, meant: Candidate, since: str, most_changes: int) -> NodeTaints:
    """Reads the taints that stand on a node or a pool, and their changes since then or since the history began."""
    at = request.moment(meant.at)
    cluster, is_node = request.view(meant.cluster_name, at), meant.kind == NODE
    nodes = [
        one for one in cluster.all_nodes() if meant.name == (one.name if is_node else one.pool(cluster.pool_labels))
    ]
    standing = Counter(taint_result(taint, request.taints) for node in nodes for taint in node.taints)
    start = max(parse_moment(since, at or request.present), cluster.record.history_since or 0)
    query = TimelineQuery(
        cluster=[cluster.name],
        node_name=meant.name if is_node else None,
        pool=None if is_node else meant.name,
        since=format_time(start),
        until=meant.at,
        # The taints that mirror a cordon or a node's readiness are recorded as events of those two subjects.
        subject=[Subject.TAINT, Subject.DEVICE_TAINT, Subject.CORDON, Subject.READINESS],
        first=most_changes,
    )
    return NodeTaints(meant, len(nodes), standing.most_common(), format_time(start), answer_timeline(request, query))


def taint_result(taint: taints.Taint | DeviceTaint, catalogue: TaintCatalogue) -> Taint:
    known = KnownTaint(entry.meaning) if (entry := catalogue.find(taint)) else None
    return Taint(taint.key, taint.value, TaintEffect.of(taint.effect), str(taint), known)


def _span_filter(request: RequestContext, query: HistoryQuery) -> spans.SpanFilter:
    return spans.SpanFilter(
        clusters=request.clusters_of(query),
        pool=query.pool,
        node_name=query.node_name,
        node_selector=parse_selector(query.node_selector or ""),
        key=query.key,
        value=query.value,
        effect=query.effect.spelling if query.effect else None,
        devices=query.devices,
        driver=query.driver,
        device_name=query.device_name,
        since=None if query.since is None else request.time_of(query.since),
        until=None if query.until is None else request.time_of(query.until),
    )


def _span(span: spans.TaintSpan, catalogue: TaintCatalogue) -> TaintSpan:
    return TaintSpan(
        id=span.id,
        cluster_name=span.cluster,
        node_name=span.node_name,
        node_uid=span.node_uid,
        pool=span.pool,
        taint=taint_result(span.taint, catalogue),
        last_seen_absent_at=time_or_null(span.last_seen_absent_at),
        first_seen_at=format_time(span.first_seen_at),
        last_seen_at=format_time(span.last_seen_at),
        ended_at=time_or_null(span.ended_at),
        duration_seconds=span.duration / SECOND,
        end_reason=span.end_reason.name if span.end_reason else None,
        added_by_manager=span.added_by_manager,
        device=DeviceReference(*span.device) if span.device else None,
        rule_name=span.rule_name,
        added_by=_actor(span.added_by) if span.added_by else None,
        removed_by=_actor(span.removed_by) if span.removed_by else None,
    )


def _actor(actor: audit.Actor) -> Actor:
    return Actor(actor.user, actor.real_user, actor.client, format_time(actor.at), actor.confirmed)


def _event(entry: TimelineEntry) -> TimelineEvent:
    what, cluster = entry.what, entry.position.cluster
    if not isinstance(what, NodeEvent):
        start = format_time(what.start)
        return TimelineEvent(EventKind.GAP.name, cluster, entry.description, start, start, time_or_null(what.end), True)
    return TimelineEvent(
        kind=(EventKind.FLAPPING if what.is_flapping else kind_of(what.first.change)).name,
        cluster_name=cluster,
        description=entry.description,
        not_before=format_time(what.not_before),
        first_seen_at=format_time(what.first.at),
        last_seen_at=format_time(what.last_at),
        overlaps_gap=entry.overlaps_gap,
        pool=what.first.pool,
        manager=what.manager,
        actors=[*map(_actor, distinct_actors(what.actors))],
        node_count=len(what.outcomes),
        nodes=[TimelineNode(each.node_name) for each in what.outcomes[:MOST_NODES]],
        devices=[DeviceReference(*each.device) for each in what.device_outcomes[:MOST_NODES] if each.device],
    )
