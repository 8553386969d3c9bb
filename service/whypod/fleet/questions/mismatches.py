"""The question `taint-mismatches`: the taints that nothing tolerates, and the tolerations that match no taint."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.pools.mismatches import (
    MismatchKind,
    TaintMismatch,
    known_taints,
    unmatched_tolerations,
    untolerated_taints,
)
from whypod.core.errors import OutOfRangeError
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage
from whypod.fleet.questions.pools import first_workloads
from whypod.fleet.request_context import RequestContext, page_by_cluster
from whypod.fleet.views import ClusterView
from whypod.history.clusters import UnreadableClusterError
from whypod.history.state_parts import StatePart
from whypod.kube.taints import Taint, Toleration
from whypod.questions import pools as results
from whypod.questions.base import PageInfo


@dataclass(frozen=True, slots=True)
class MismatchView:
    cluster: ClusterView
    mismatch: TaintMismatch


class _FleetTaints:
    """The taints of all the clusters in the caller's scope. A cluster is read only once a toleration needs it."""

    def __init__(self, request: RequestContext, at: Millis | None) -> None:
        self._request, self._at = request, at
        self._unread = request.known_names(None)
        self._by_key: dict[str, set[Taint]] = defaultdict(set)
        self.stale_clusters: set[str] = set()

    def has_match(self, toleration: Toleration) -> bool:
        while not any(map(toleration.tolerates, self._by_key[toleration.key])):
            if not self._unread:
                return False
            self._read(self._unread.pop())
        return True

    def _read(self, name: str) -> None:
        try:
            cluster = self._request.cluster(name, self._at).limited_to(StatePart.POOLS)
            for taint in known_taints(cluster.state, cluster.context):
                self._by_key[taint.key].add(taint)
            if cluster.stale_reason_for(["Node"]):
                self.stale_clusters.add(name)
        except (OutOfRangeError, UnreadableClusterError):
            self.stale_clusters.add(name)


def taint_mismatches(
    request: RequestContext, clusters: Sequence[str] | None, at: Millis | None, first: int, after: str | None
) -> FleetPage[MismatchView]:
    """Lists the mismatches in some clusters. Their tolerations are compared with the taints of all clusters."""
    chosen, fleet = request.clusters_at(clusters, at), _FleetTaints(request, at)

    def mismatches_of(cluster: ClusterView) -> list[MismatchView]:
        taints = untolerated_taints(cluster.state, cluster.context)
        tolerations = unmatched_tolerations(cluster.state, cluster.context, fleet.has_match)
        return [MismatchView(cluster, each) for each in (*taints, *tolerations)]

    page = page_by_cluster(chosen.with_history, mismatches_of, _order, first, after)
    return FleetPage(page, sorted(fleet.stale_clusters.union(chosen.stale())))


def _order(view: MismatchView) -> str:
    each = view.mismatch
    return "\n".join((view.cluster.name, str(list(MismatchKind).index(each.kind)), each.pool or "", each.text))


def answer_taint_mismatches(
    request: RequestContext, query: results.TaintMismatchesQuery
) -> results.TaintMismatchConnection:
    found = taint_mismatches(request, request.clusters_of(query), request.moment(query.at), query.first, query.after)
    items = [_result(each.cluster.name, each.mismatch) for each in found.page.items]
    page = found.page
    return results.TaintMismatchConnection(
        items=items,
        total_count=page.total if isinstance(page.total, int) else None,
        page_info=PageInfo(page.has_next, page.end_cursor),
        stale_clusters=found.stale_clusters,
    )


def _result(cluster: str, found: TaintMismatch) -> results.TaintMismatch:
    workloads = first_workloads(found.workloads)
    return results.TaintMismatch(
        found.kind.name, cluster, found.text, found.message, found.pool, found.node_count, workloads
    )
