"""The question `pools`: the node pools of the fleet, and how much of their resources pods request."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.pools.pool import Pool, ResourceUsage, pools_in
from whypod.advice.text.phrases import listed
from whypod.core.errors import NotFoundError
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage
from whypod.fleet.questions.taints import taint_result
from whypod.fleet.request_context import RequestContext, from_readable, page_by_cluster
from whypod.fleet.views import ClusterView
from whypod.history.state_parts import StatePart
from whypod.kube.nodes import Node
from whypod.kube.quantity import format_amount
from whypod.kube.workloads import WorkloadKey
from whypod.questions import pools as results
from whypod.questions.base import paging


@dataclass(frozen=True, slots=True)
class PoolView:
    cluster: ClusterView
    pool: Pool


def find_pools(
    request: RequestContext,
    clusters: Sequence[str] | None,
    name: str | None,
    at: Millis | None,
    first: int,
    after: str | None,
) -> FleetPage[PoolView]:
    """Lists the pools by cluster and name. An empty name means the nodes in no pool, and an unknown one is an error."""
    chosen = request.clusters_at(clusters, at)

    def count_of(cluster: ClusterView) -> int:
        return sum(name in (None, each) for each in _pool_names(cluster))

    def pools_of(cluster: ClusterView) -> list[PoolView]:
        if name is not None and len(chosen.names) > 1 and not count_of(cluster):
            return []
        pools = pools_in(cluster.state, cluster.context)
        return [PoolView(cluster, pool) for pool in pools if name in (None, pool.name or "")]

    page = page_by_cluster(chosen.with_history, pools_of, _order, first, after, count_of)
    if name is not None and not page.items and not page.total_count:
        known = from_readable(chosen.with_history, lambda readable: set().union(*map(_pool_names, readable)) - {""})
        choices = f" Choose among: {listed(sorted(known), 10, 'or')}." if known else ""
        raise NotFoundError(f"There is no pool {name!r} in {listed(chosen.names) or 'any cluster'}.{choices}")
    return FleetPage(page, chosen.stale())


def _pool_names(cluster: ClusterView) -> list[str]:
    without_pods = cluster.limited_to(StatePart.POOLS)
    return [pool.name or "" for pool in pools_in(without_pods.state, without_pods.context)]


def _order(view: PoolView) -> str:
    return f"{view.cluster.name}\n{view.pool.name or ''}"


def answer_pools(request: RequestContext, query: results.PoolsQuery) -> results.PoolConnection:
    clusters, at = request.clusters_of(query), request.moment(query.at)
    found = find_pools(request, clusters, query.pool, at, query.first, query.after)
    items = [_result(request, each, query.workloads) for each in found.page.items]
    return results.PoolConnection(items, stale_clusters=found.stale_clusters, **paging(found.page))


def _result(request: RequestContext, view: PoolView, with_workloads: bool) -> results.Pool:
    pool = view.pool
    return results.Pool(
        cluster_name=view.cluster.name,
        name=pool.name,
        node_count=len(pool.rows),
        not_ready_count=pool.not_ready_count,
        cordoned_count=pool.cordoned_count,
        max_size=pool.max_size,
        autoscaler=pool.autoscaler,
        limits=[
            results.PoolLimit(each.resource, *_quantities(each.resource, each.limit, each.provisioned))
            for each in pool.limits
        ],
        taints=[results.PoolTaint(taint_result(taint, request.taints), count) for taint, count in pool.taints],
        resources=[
            results.PoolResource(name, *_quantities(name, each.requested, each.allocatable))
            for name, each in pool.resources.items()
        ],
        gpu_count=pool.gpus.allocatable,
        used_gpu_count=pool.gpus.requested,
        workloads=first_workloads(pool.workloads) if with_workloads else None,
    )


def _quantities(resource: str, *amounts: int) -> list[results.Quantity]:
    unit = 1000 if resource == "cpu" else 1
    return [results.Quantity(format_amount(resource, each), each / unit) for each in amounts]


def first_workloads(keys: Sequence[WorkloadKey]) -> results.Workloads:
    return results.Workloads([results.WorkloadReference(*key) for key in keys[: results.MOST_WORKLOADS]], len(keys))


def whole_cluster(cluster: ClusterView) -> Pool:
    """Returns all of a cluster's nodes as if they were one pool."""
    return Pool(cluster.state, cluster.context, None, list(range(len(cluster.state.nodes))))


def has_pool(cluster: ClusterView, pool: str) -> bool:
    return pool in cluster.state.nodes.pools(cluster.pool_labels).values


def usage_of(cluster: ClusterView, node: Node) -> dict[str, ResourceUsage]:
    """Returns the usage of each resource that a node offers, sorted by name."""
    alone = Pool(cluster.state, cluster.context, None, [cluster.state.nodes.row_of[node.name]])
    return {resource: alone.usage(resource) for resource in sorted(node.allocatable)}
