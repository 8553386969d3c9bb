"""The `capacity` question: the headroom of one workload that is named loosely, or of a page of workloads."""

from dataclasses import asdict
from typing import Any

from whypod.advice.headroom.headroom import SCALABLE_KINDS, Headroom
from whypod.advice.headroom.room import Limit, Room
from whypod.advice.headroom.summary import headroom_lines
from whypod.advice.text.lines import TextFormat, render
from whypod.advice.text.phrases import did_you_mean, excerpt
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.fleet.paging import FleetPage, page_of
from whypod.fleet.questions.explain import ambiguous_name_error, search_name
from whypod.fleet.questions.explanation import plain_findings
from whypod.fleet.questions.search import path_of
from whypod.fleet.questions.workloads import WorkloadFilter, find_workloads
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import WorkloadView
from whypod.kube.selectors import parse_selector
from whypod.questions import capacity as results
from whypod.questions.base import paging
from whypod.questions.capacity import CapacityConnection, CapacityQuery
from whypod.questions.explain import ExplainQuery


def headroom_of(view: WorkloadView) -> Headroom | None:
    """Returns a workload's headroom, or None if it has no replicas to scale or only its pods are known."""
    return Headroom.of(view.cluster.state, view.cluster.context, view.key)


def answer_capacity(request: RequestContext, query: CapacityQuery) -> CapacityConnection:
    """Answers for the workload that a name means, or else for a page of all that match. A vague name is an error."""
    if query.name and query.selector:
        raise InvalidInputError("Give either a name or a selector.")
    correction = None
    if query.name:
        found, correction = _named(request, query, query.name)
    else:
        namespaces, selector = [query.namespace] if query.namespace else None, parse_selector(query.selector or "")
        wanted = WorkloadFilter(request.clusters_of(query), namespaces, selector, SCALABLE_KINDS)
        found = find_workloads(request, wanted, request.moment(query.at), query.first, query.after)
    items = [
        results.WorkloadCapacity(view.cluster.name, *view.key, path_of(view.cluster.name, *view.key), _plain(view))
        for view in found.page.items
    ]
    return CapacityConnection(
        items=items, correction=correction, stale_clusters=found.stale_clusters, **paging(found.page)
    )


def _named(request: RequestContext, query: CapacityQuery, name: str) -> tuple[FleetPage[WorkloadView], str | None]:
    """Finds the workload that a name means. Also says what the name was taken for, unless it matched exactly."""
    shared = ("cluster", "cluster_selector", "namespace", "default_namespace", "at")
    found = search_name(request, ExplainQuery(name=name, **{field: getattr(query, field) for field in shared}))
    hits = [hit for hit in found.candidates if hit.explainable and not hit.gone]
    if len(hits) > 1:
        raise ambiguous_name_error(name, [hit.path for hit in hits])
    view = hits[0].workload() if hits else None
    if view is None:
        raise NotFoundError(f"There is no workload like {excerpt(name, 100)!r}.{did_you_mean(found.suggestions())}")
    if view.key.kind in ("DaemonSet", "Pod"):
        path = path_of(view.cluster.name, *view.key)
        raise InvalidInputError(f"{path} has no number of replicas to raise. `why` says where its pods can run.")
    return FleetPage(page_of([view], lambda each: each.key.name, 1, None), found.stale_clusters), found.correction


def _plain(view: WorkloadView) -> results.Headroom | None:
    if (headroom := headroom_of(view)) is None:
        return None
    lines, growth, autoscaler, rollout = (
        headroom_lines(headroom),
        headroom.growth,
        headroom.autoscaler,
        headroom.rollout,
    )
    pools = [results.PoolGrowth(each.name, each.new_nodes, each.message) for each in growth.pools] if growth else []
    return results.Headroom(
        **_room_fields(headroom.present),
        placed_replicas=headroom.placed_replicas,
        with_growth=results.GrowthHeadroom(**_room_fields(growth.room), pools=pools) if growth else None,
        autoscaler=results.AutoscalerReach(**asdict(autoscaler)) if autoscaler else None,
        rollout=results.RolloutRoom(**asdict(rollout), has_room=rollout.has_room) if rollout else None,
        unchecked=plain_findings(headroom.unchecked),
        summary=render(lines, TextFormat.PLAIN),
        summary_lines=lines,
    )


def plain_limit(limit: Limit) -> results.HeadroomLimit:
    rule = limit.rule.name if limit.rule else None
    return results.HeadroomLimit(limit.kind.name, limit.name, rule, limit.node_count, limit.message)


def _room_fields(room: Room) -> dict[str, Any]:
    limits = list(map(plain_limit, room.limits))
    count = {"replicas": room.replicas, "exact": room.is_exact, "depends_on_order": room.depends_on_order}
    return {**count, "limited_by": next(iter(limits), None), "limits": limits}
