"""The `whatIf` question, which tries changes on a copy of a cluster, and the pages of predicted evictions.

An eviction is "standing" if it follows from a NoExecute taint that a node really has, and not from a change.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from whypod.advice.text.lines import TextFormat, render
from whypod.advice.text.phrases import listed
from whypod.advice.what_if.changes import NodeChange
from whypod.advice.what_if.commands import parse_changes
from whypod.advice.what_if.evictions import PredictedEviction
from whypod.advice.what_if.impact import Impact
from whypod.advice.what_if.rescheduling import ReschedulingResult
from whypod.advice.what_if.summary import impact_lines
from whypod.core.errors import AmbiguousNameError, NotFoundError
from whypod.core.time import Millis
from whypod.fleet.paging import page_of
from whypod.fleet.questions.capacity import plain_limit
from whypod.fleet.questions.explanation import plain_findings
from whypod.fleet.questions.search import search
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView, PodView
from whypod.history.pages import LARGEST_PAGE, Page
from whypod.history.search import NODE, POOL, Match
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.questions import what_if as results
from whypod.questions.base import FirstItems
from whypod.questions.what_if import WhatIfQuery

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, slots=True)
class EvictionView:
    """A predicted eviction, with the rescheduling that says where the pod's replacement would go."""

    cluster: ClusterView
    rescheduling: ReschedulingResult
    eviction: PredictedEviction


def what_if(cluster: ClusterView, changes: Sequence[NodeChange]) -> Impact:
    if cluster.as_of is None:
        raise NotFoundError(f"There is no snapshot of {cluster.name} yet.")
    return Impact(cluster.state, cluster.context, cluster.redact_input(list(changes)))


def answer_what_if(request: RequestContext, query: WhatIfQuery) -> results.Impact:
    """Tries the changes in the one cluster that they can be meant for. If there are several, the error lists them."""
    changes, at = parse_changes(query.text), request.moment(query.at)
    names = request.known_names(request.clusters_of(query))
    if len(names) > 1:
        names = _clusters_with(changes[0], request, names, at) or names
    if not names:
        raise NotFoundError("There is no cluster yet.")
    if len(names) > 1:
        raise AmbiguousNameError(f"Name one cluster: {listed(names, 20, 'or')}.", names)
    chosen = request.clusters_at(names, at)
    impact = what_if(chosen.views[0], changes)
    lines, node_for = impact_lines(impact), impact.rescheduling.node_for
    return results.Impact(
        cluster_name=names[0],
        summary=render(lines, TextFormat.PLAIN),
        summary_lines=lines,
        evictions=_first(
            impact.evictions,
            lambda one: results.Eviction(
                results.EvictedPod(one.pod.namespace, one.pod.name, one.pod.node_name),
                one.after_seconds,
                one.cause.name,
                node_for(one.pod),
            ),
        ),
        budgets=_first(
            impact.budgets,
            lambda one: results.BudgetConflict(one.budget.namespace, one.budget.name, one.blocks, one.message),
        ),
        stranded_workloads=_first(
            impact.stranded, lambda one: results.StrandedWorkload(results.WorkloadName(*one.key), len(one.pods))
        ),
        outages=_first(
            impact.outages, lambda one: results.Outage(results.WorkloadName(*one.key), one.pod_count, one.comes_back)
        ),
        placed_pods=_first(
            chosen.views[0].state.visible.seen(impact.newly_placed),
            lambda pod: results.PlacedPod(results.PodName(pod.namespace, pod.name), node_for(pod)),
        ),
        findings=plain_findings(impact.findings),
        stale_clusters=chosen.stale(),
        scalings=[
            results.Scaling(
                results.WorkloadName(*one.key),
                *(one.from_replicas, one.to_replicas, one.placed_replicas, one.placed_with_growth, one.exact),
                plain_limit(one.limited_by) if one.limited_by else None,
                one.depends_on_order,
            )
            for one in impact.scalings
        ],
    )


def _clusters_with(change: NodeChange, request: RequestContext, names: list[str], at: Millis | None) -> list[str]:
    """Names those of the clusters that have the node, the pool or the workload of a change."""
    if scale := change.scale:
        hits = search(
            request, scale.name, clusters=names, namespace=scale.namespace, at=at, first=LARGEST_PAGE
        ).page.items
        return sorted({hit.cluster_name for hit in hits if hit.name == scale.name and hit.namespace and not hit.gone})
    node = change.add.like if change.add else next(iter(change.node_names), None)
    if not (name := node or (change.add.pool if change.add else change.pool)):
        return []
    found = search(request, name, clusters=names, kinds=[NODE if node else POOL], at=at, first=LARGEST_PAGE)
    return sorted({hit.cluster_name for hit in found.page.items if hit.match is Match.EXACT and not hit.gone})


def _first(items: Sequence[T], convert: Callable[[T], U]) -> FirstItems[U]:
    return FirstItems([convert(each) for each in items[:LARGEST_PAGE]], len(items))


def eviction_page(
    cluster: ClusterView,
    rescheduling: ReschedulingResult,
    evictions: Sequence[PredictedEviction],
    first: int,
    after: str | None,
) -> Page[EvictionView]:
    """Returns a page of the evictions that a change would cause, soonest first."""
    page = page_of(evictions, lambda each: _order(each.after_seconds, each.pod), first, after)
    return page.with_items([EvictionView(cluster, rescheduling, each) for each in page.items])


def standing_eviction(view: PodView) -> EvictionView | None:
    """Returns the eviction that the taints on a pod's node will cause, if any."""
    if not view.pod.node_name:
        return None
    rescheduling = view.cluster.standing_evictions
    eviction = rescheduling.by_pod_uid.get(view.pod.uid)
    return EvictionView(view.cluster, rescheduling, eviction) if eviction else None


def standing_evictions_on(cluster: ClusterView, node: Node, first: int, after: str | None) -> Page[EvictionView]:
    """Returns a page of the evictions that a node's taints will cause, soonest first."""
    rescheduling, state = cluster.standing_evictions, cluster.state
    found = (rescheduling.by_pod_uid.get(pod.uid) for pod in state.visible.seen(state.pods.on_nodes([node.name])))

    def order(eviction: PredictedEviction) -> str:
        # The seconds that are left shrink between two pages, and the deadline stays.
        return _order(eviction.deadline, eviction.pod)

    page = page_of(sorted(filter(None, found), key=order), order, first, after)
    return page.with_items([EvictionView(cluster, rescheduling, each) for each in page.items])


def _order(time: int, pod: Pod) -> str:
    return f"{time:024} {2**31 - pod.priority:011} {pod.namespace} {pod.name}"
