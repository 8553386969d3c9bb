"""The `workloads` question: the workloads with certain labels, in any cluster, whether they wait or not."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from whypod.advice.imported_data import NODES_AND_PODS
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage, checked_size, key_in, page_of
from whypod.fleet.request_context import RequestContext, from_readable
from whypod.fleet.views import ClusterView, WorkloadView, workload_views
from whypod.history.pages import Page
from whypod.kube.selectors import LabelSelector
from whypod.kube.workloads import WORKLOAD_KINDS, WorkloadKey


@dataclass(frozen=True, slots=True)
class WorkloadFilter:
    """Which workloads count. A field that is None restricts nothing."""

    clusters: Sequence[str] | None = None
    namespaces: Sequence[str] | None = None
    selector: LabelSelector = field(default_factory=LabelSelector)
    kinds: Container[str] | None = None


def find_workloads(
    request: RequestContext, wanted: WorkloadFilter, at: Millis | None, first: int, after: str | None
) -> FleetPage[WorkloadView]:
    """Returns a page of the matching workloads. Only the clusters in which the labels occur have their state loaded."""
    chosen = request.clusters_at(wanted.clusters, at)
    likely = set(request.reader.clusters_that_may_match(chosen.names, wanted.selector, at))
    clusters = sorted(chosen.with_history_among(likely), key=lambda cluster: cluster.name)
    namespaces = [None] if wanted.namespaces is None else set(wanted.namespaces)

    @cache
    def keys_in(cluster: ClusterView) -> list[WorkloadKey]:
        keys = (key for namespace in namespaces for key in cluster.workload_keys(namespace, wanted.selector))
        return [key for key in keys if wanted.kinds is None or key.kind in wanted.kinds]

    def count() -> int:
        return from_readable(clusters, lambda readable: sum(len(keys_in(each)) for each in readable))

    page = from_readable(clusters, lambda readable: _page(readable, keys_in, first, after))
    return FleetPage(replace(page, total=count), chosen.stale((*NODES_AND_PODS, *WORKLOAD_KINDS)))


def _page(
    clusters: Sequence[ClusterView], keys_in: Callable[[ClusterView], list[WorkloadKey]], first: int, after: str | None
) -> Page[WorkloadView]:
    """Looks only into the clusters that the page needs, since each one's state has to be loaded."""
    last = "" if after is None else key_in(after)
    found: dict[str, tuple[ClusterView, WorkloadKey]] = {}
    for cluster in clusters:
        if cluster.name >= last.partition("\n")[0] and len(found) <= checked_size(first):
            placed = (("\n".join((cluster.name, key.namespace, key.name, key.kind)), key) for key in keys_in(cluster))
            found.update((place, (cluster, key)) for place, key in placed if place > last)
    page = page_of(sorted(found), str, first, None)
    return page.with_items(workload_views([found[each] for each in page.items]))
