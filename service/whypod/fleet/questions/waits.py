"""The `waits` and `evictions` questions, which read what the recorder wrote down about pods in the past."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

from whypod.advice.explanation import Explanation
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.core.time import MINUTE, Millis, format_time
from whypod.fleet.loader import ClusterWorkload, WorkloadLoader
from whypod.fleet.paging import FleetPage, checked_size
from whypod.fleet.request_context import ChosenClusters, RequestContext
from whypod.fleet.scope.page_reader import PageReader, PastItem
from whypod.fleet.views import ClusterView, WorkloadView
from whypod.history.gaps import Gap
from whypod.history.pages import Page
from whypod.history.waits import WAIT_THRESHOLD, Eviction, EvictionFilter, Period, Wait, WaitFilter

ViewAt = Callable[[str, Millis | None], ClusterView]

_LONGEST_LAG = 10 * MINUTE


@dataclass(frozen=True, slots=True)
class WaitView:
    """One recorded wait with its periods, which can also explain the pod as it was then."""

    wait: Wait
    periods: list[Period]
    view_at: ViewAt
    gaps_of: Callable[[str], list[Gap]]
    loader: WorkloadLoader | None = None
    """The workloads of the page's open waits, whose history is read together."""

    @property
    def duration(self) -> Millis:
        """How long it lasted. A wait that has not ended counts up to the cluster's newest snapshot."""
        wait = self.wait
        return (wait.end or self.view_at(wait.cluster, None).as_of or wait.start) - wait.start

    @property
    def overlaps_gap(self) -> bool:
        """Whether the cluster was unobserved during any part of it."""
        wait = self.wait
        if wait.end is None and self.view_at(wait.cluster, None).stale_reason is not None:
            return True
        gaps = self.gaps_of(wait.cluster)
        return any(gap.end > wait.start and (wait.end is None or gap.start < wait.end) for gap in gaps)

    def moment_in(self, period: Period) -> Millis | None:
        """An early moment of a period at which its causes are known to have held. None if it is no longer kept."""
        record = self.view_at(self.wait.cluster, None).record
        end = next((each.start for each in self.periods if each.start > period.start), self.wait.end)
        last = record.as_of or period.start if end is None else max(end - 1, period.start)
        moment = period.start
        if period.start == self.wait.start:
            # It is dated back to the pod's creation. The pod was seen, and its causes were found, a little later.
            moment = min(period.start + WAIT_THRESHOLD, last)
        moment = max(moment, record.history_since or moment)
        return moment if moment <= last else None

    def explanation(self, at: Millis | None) -> Explanation | None:
        """Explains the pod at a moment of the wait. Returns None if that is before its first period.

        Without a moment, it takes the present if the pod still waits, and else a moment when the main cause held.
        """
        wait = self.wait
        if at is not None:
            if at < wait.start or (wait.end is not None and at > wait.end):
                end = "now" if wait.end is None else format_time(wait.end)
                raise InvalidInputError(
                    f"{format_time(at)} is outside the wait, which ran from {format_time(wait.start)} to {end}."
                )
            found = self._explained(at)
            if found is None and self.periods and at >= self.periods[0].start:
                first = self.moment_in(self.periods[0])
                return self._explained(first) if first is not None and at < first else None
            return found
        # The recorder is a little behind the snapshots, so a wait that is open may have just ended.
        present = self._explained(None) if wait.end is None else None
        if present and not present.review.pod.node_name:
            return present
        kept_since = self.view_at(wait.cluster, None).record.history_since or wait.stuck_at
        moment = max(wait.stuck_at, kept_since)
        gap = self.view_at(wait.cluster, moment).gap
        last_seen = self._explained(gap.start) if gap and gap.start >= kept_since else None
        return last_seen or self._explained(moment)

    def _explained(self, at: Millis | None) -> Explanation | None:
        pod = self.wait.pod
        found = self.view_at(self.wait.cluster, at).pod(pod.workload.namespace, pod.name)
        if found is None or found.pod.uid != pod.uid:
            return None
        return (replace(found, loader=self.loader) if self.loader and at is None else found).explanation()


def find_waits(request: RequestContext, wanted: WaitFilter, first: int, after: str | None) -> FleetPage[WaitView]:
    chosen = request.clusters_during(wanted.window)
    page = request.reader.waits(wanted, checked_size(first), after)
    return FleetPage(page.with_items(wait_views(request, page.items)), not_fully_recorded(request, chosen))


def find_wait(request: RequestContext, cluster: str, wait_id: int) -> WaitView:
    for view in find_waits(request, WaitFilter(clusters=[cluster], wait_id=wait_id), 1, None).page.items:
        return view
    raise NotFoundError(f"{cluster} has no wait {wait_id}. Waits are kept for as long as `detail_days` says.")


def waits_of(
    request: RequestContext, workload: WorkloadView, since: Millis | None, first: int, after: str | None
) -> FleetPage[WaitView]:
    """Returns a page of one workload's waits. The first pages of all the workloads in its list are read together."""
    (kind, namespace, name), cluster = workload.key, workload.cluster
    whose = WaitFilter(clusters=[cluster.name], namespaces=[namespace], workload_kind=kind, workload_name=name)
    wanted = replace(whose, since=since, until=cluster.at)
    if after is not None:
        return find_waits(request, wanted, first, after)
    chosen, size = request.clusters_during(wanted.window), checked_size(first)
    page = workload.loader.load((cluster.name, workload.key), _first_pages, request, since, cluster.at, size)
    return FleetPage(page, not_fully_recorded(request, chosen))


def _first_pages(
    workloads: list[ClusterWorkload], request: RequestContext, since: Millis | None, until: Millis | None, first: int
) -> list[Page[WaitView]]:
    pages = request.reader.latest_waits(workloads, since=since, until=until, first=first)
    views = iter(wait_views(request, [found for page in pages for found in page.items]))
    return [page.with_items(list(islice(views, len(page.items)))) for page in pages]


def wait_views(request: RequestContext, found: Sequence[tuple[Wait, list[Period]]]) -> list[WaitView]:
    """Makes the views of some waits. They share one read of each cluster's gaps, and one of its workloads."""

    @cache
    def gaps_of(cluster: str) -> list[Gap]:
        return request.reader.gaps(cluster, since=min(wait.start for wait, _ in found))

    loader = WorkloadLoader((wait.cluster, wait.pod.workload) for wait, _ in found if wait.end is None)
    ended = [PastItem(wait.cluster, wait.stuck_at, wait.pod.workload, wait.pod.uid) for wait, _ in found if wait.end]
    view_at = views_sharing_reads(request, ended)
    return [WaitView(wait, periods, view_at, gaps_of, loader) for wait, periods in found]


def views_sharing_reads(request: RequestContext, items: Sequence[PastItem]) -> ViewAt:
    """Returns a source of views in which the past moments of each cluster share one reader for the page's items."""

    @cache
    def reader_of(cluster: str) -> PageReader | None:
        own = [item for item in items if item.cluster == cluster]
        if len(own) < 2:
            return None
        reader = PageReader(request.reader, request.cluster(cluster).record, own)
        weakref.finalize(request, reader.release)
        return reader

    def view_at(cluster: str, at: Millis | None) -> ClusterView:
        view = request.cluster(cluster, at)
        if view.at is not None and (reader := reader_of(cluster)):
            view.read_through(reader)
        return view

    return view_at


def find_evictions(
    request: RequestContext, wanted: EvictionFilter, first: int, after: str | None
) -> FleetPage[Eviction]:
    chosen = request.clusters_during(wanted.window)
    return FleetPage(request.reader.evictions(wanted, checked_size(first), after), not_fully_recorded(request, chosen))


def not_fully_recorded(request: RequestContext, chosen: ChosenClusters) -> list[str]:
    """Names the clusters that are stale, and those whose recorder is far behind their snapshots."""
    stale = {*chosen.stale(), *chosen.stale(["Node"])}
    return [
        view.name
        for view in chosen.views
        if view.name in stale or (view.as_of or 0) - request.recorded_until.get(view.name, 0) > _LONGEST_LAG
    ]
