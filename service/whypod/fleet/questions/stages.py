"""The `stages` question: the recorded periods in which workloads were held."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.explanation import Explanation
from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.time import Millis
from whypod.fleet.paging import FleetPage, checked_size
from whypod.fleet.questions.waits import ViewAt, not_fully_recorded, views_sharing_reads
from whypod.fleet.request_context import RequestContext
from whypod.fleet.scope.page_reader import PastItem
from whypod.history.clusters import ClusterRecord
from whypod.history.stages import PodProgress, StageFilter, StagePeriod


@dataclass(frozen=True, slots=True)
class StagePeriodView:
    """One recorded period, which can also explain its workload as it was then."""

    period: StagePeriod
    view_at: ViewAt

    @property
    def duration(self) -> Millis:
        """How long it lasted. A period that has not ended counts up to the cluster's newest snapshot."""
        period = self.period
        end = self.view_at(period.cluster, None).record.as_of if period.end is None else period.end
        return max((end or 0) - period.start, 0)

    @property
    def explained_at(self) -> Millis | None:
        """The moment that stands for the period: its middle or, while it lasts, None for the present."""
        period = self.period
        kept_since = self.view_at(period.cluster, None).record.history_since or 0
        return None if period.end is None else max(_middle(period.start, period.end), kept_since)

    def explanation(self) -> Explanation | None:
        """Explains the held pods as they are now or, once the period has ended, as they were halfway through it."""
        period = self.period
        cluster = self.view_at(period.cluster, self.explained_at)
        if cluster.workload(*period.workload) is None:
            return None
        if period.group is PodProgress.MISSING:
            review = PodUnderReview.of_next_replica(cluster.state, cluster.context, period.workload)
            return Explanation(review) if review else None
        placed = period.group is PodProgress.PLACED
        return Explanation.of_workload(cluster.state, cluster.context, period.workload, placed)


def _middle(start: Millis, end: Millis) -> Millis:
    return (start + end) // 2


def find_stages(
    request: RequestContext, wanted: StageFilter, first: int, after: str | None
) -> tuple[FleetPage[StagePeriodView], list[str]]:
    """Returns a page of periods, newest first, and the clusters whose stages are not known for all the window."""
    chosen = request.clusters_during(wanted.window)
    page = request.reader.stages(wanted, checked_size(first), after)
    ended = [PastItem(each.cluster, _middle(each.start, each.end), each.workload) for each in page.items if each.end]
    view_at = views_sharing_reads(request, ended)
    views = [StagePeriodView(period, view_at) for period in page.items]
    unrecorded = unrecorded_clusters(request, chosen.names, wanted.since or 0)
    return FleetPage(page.with_items(views), not_fully_recorded(request, chosen)), unrecorded


def unrecorded_clusters(request: RequestContext, clusters: Sequence[str] | None, since: Millis | None) -> list[str]:
    """Names the clusters whose history from that moment on has a part from before stages were recorded.

    None is the present.
    """

    def may_lack_stages(record: ClusterRecord) -> bool:
        until, stages_since, _ = request.progress(record.name)
        moment = record.as_of if since is None else since
        return until is not None and (stages_since is None or stages_since > (moment or 0))

    candidates = [each.name for each in request.clusters_at(clusters).records if may_lack_stages(each)]
    extents = request.reader.report_extents(candidates) if candidates else []
    return [
        each.cluster
        for each in extents
        if each.lacks_at(each.as_of if since is None else max(since, each.detail_from), each.stages_since)
    ]
