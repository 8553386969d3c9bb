"""GraphQL types for the reports, which total taints, waits, stages, evictions and usage over a time window."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import strawberry

from whypod.advice.prevention import Remedy
from whypod.advice.text.code_words import cause_words
from whypod.core.errors import InvalidInputError
from whypod.fleet.paging import checked_size
from whypod.fleet.questions import reports
from whypod.fleet.questions.report_rows import FIGURES, Row
from whypod.history.pages import Page
from whypod.history.reports import FLAPS_PER_DAY, Dimension, Report
from whypod.history.teams import NO_TEAM, UNKNOWN_TEAM
from whypod.server.graphql.arguments import PAGE_SIZE, After, First, argument, size
from whypod.server.graphql.declarations import DateTime, attribute, described_enum, from_source, object_type, resolver
from whypod.server.graphql.types.actors import UserTaintChanges
from whypod.server.graphql.types.common import STALE_CLUSTERS, Connection

described_enum(
    Dimension,
    "A property by which a report's rows can be grouped. One that the report lacks is an `INVALID_INPUT` error.",
    name="ReportDimension",
    DAY="The calendar day, in the report's time zone.",
    CLUSTER="The cluster's name.",
    POOL="The node's pool. For a wait, the pool of the nodes that the pod's selectors allow.",
    NODE="The node, together with its cluster.",
    TEAM="The value that the label `teamLabel` had on the pod's namespace at the time.",
    REMEDY="What would have prevented the wait or the stage's period, going by its main cause.",
    NAMESPACE="The pod's namespace.",
    WORKLOAD="The pod's top-level owner, together with its namespace.",
    STAGE="The stage in which a workload was held.",
    CAUSE="The cause of a stage, or a wait's main cause, which is the one that held longest.",
    DETAIL="What a stage's cause is about, such as the quota, queue or image. The scheduler's causes have none here.",
    TAINT="The taint that was on the node, blocked the pod or evicted it.",
)


GroupBy = Annotated[list[Dimension] | None, argument("The dimensions to group by. Unset means one total.")]
Compare = Annotated[
    bool | None,
    argument("Whether rows have `previous`. The groups that occur only in the window before then follow, with zeros."),
]


@object_type
class ReportGroup:
    """The values that a report row is grouped by.

    A field is null if the report is not grouped by it, or if what was counted has no such value.
    """

    day: str | None = attribute("The calendar day in the report's time zone, such as `2026-03-29`.")
    cluster_name: str | None = attribute("The cluster's name.")
    pool: str | None = attribute("The node pool's name.")
    node_name: str | None = attribute("The node's name.")
    team: str | None = attribute(
        f"The value that the namespace's team label had. It is `{NO_TEAM}` if there was no such label, and"
        f" `{UNKNOWN_TEAM}` if the history lacks the namespace."
    )
    namespace: str | None = attribute("The namespace of the pods.")
    workload_kind: str | None = attribute("The workload's kind, such as `Deployment`.")
    workload_name: str | None = attribute("The workload's name.")
    stage: str | None = attribute("The stage, as the name of a `Stage`.")
    cause: str | None = attribute("The cause, as the name of a `WaitCauseCode` or, for stages, of a `StageCause`.")
    detail: str | None = attribute("What the stage's cause is about, such as the quota, queue or image.")
    taint: str | None = attribute("The taint as kubectl writes it: `key=value:Effect`.")
    remedy: str | None = attribute("What would have prevented it, as a code such as `ADD_CAPACITY`.")
    resource: str | None = attribute("The resource's name, such as `cpu`. Null except in the rows of `usage`.")

    @resolver
    def cause_text(self) -> str | None:
        """The cause in words, such as `Selector or affinity`."""
        return self.cause and cause_words(self.cause)

    @resolver
    def remedy_text(self) -> str | None:
        """The remedy in words, such as `Add nodes sooner, or request less`."""
        return self.remedy and Remedy(self.remedy).advice


@object_type
class ReportRow:
    """The fields of every report row. Figures are floats, since counts and sums can exceed 32 bits."""

    group: ReportGroup = attribute("The values that this row is grouped by.")
    row: strawberry.Private[Row]
    is_compared: strawberry.Private[bool]


@object_type
class PreviousFigures:
    """The figures of a row's group in the window before. One that the row's report does not have is null."""

    count: float = attribute("The number of waits, periods or evictions.")
    total_seconds: float | None = attribute("The time that pods waited, or that workloads were held.")
    p50_seconds: float | None = attribute("The median length of the waits. Null when there were none.")
    p95_seconds: float | None = attribute("The 95th percentile of the waits' lengths. Null when there were none.")
    workload_count: float | None = attribute("How many different workloads were held.")


@object_type
class ComparedReportRow(ReportRow):
    """The fields of every report row that is compared with the window before."""

    @resolver
    def previous(self) -> PreviousFigures | None:
        """The same group's figures in the window before. Null if there is no such window, and for a row by day.

        It needs `compare: true`.
        """
        if not self.is_compared:
            raise InvalidInputError("`previous` needs `compare: true`, which also lists the groups that have gone.")
        if (row := self.row.previous) is None:
            return None
        figures = {name: row.values.get(name) for name in (*FIGURES[Report.WAITS], *FIGURES[Report.STAGES])}
        del figures["count"]
        return PreviousFigures(count=row["count"], **figures)


@object_type
class TaintReportRow(ReportRow):
    """A report row that says how long nodes had taints."""

    node_hours: float = attribute("The hours for which nodes had the taints, summed over each taint on each node.")
    additions: float = attribute("How often a taint was added to a node that had been seen without it.")


@object_type
class DeviceTaintReportRow(ReportRow):
    """A report row that says how long devices had taints."""

    device_hours: float = attribute("The hours for which devices had the taints, summed over each taint span.")
    additions: float = attribute("How often a taint was added to a device that had been seen without it.")


@object_type
class FlappingReportRow(ReportRow):
    """A report row about nodes that got the same taint again and again."""

    node_count: float = attribute(f"How many nodes got one taint at least {FLAPS_PER_DAY} times in a day.")
    additions: float = attribute("How often the flapping nodes got the taint on the days on which it flapped.")


@object_type
class WaitReportRow(ComparedReportRow):
    """A report row that says how often and how long pods waited for a node."""

    count: float = attribute("The number of waits. Each counts when it ends, or at the newest snapshot if it lasts.")
    total_seconds: float = attribute("The time that pods waited within the window or day, over all overlapping waits.")
    p50_seconds: float | None = attribute("The median full length of the counted waits. Null when there are none.")
    p95_seconds: float | None = attribute("The 95th percentile (nearest rank) of the waits' lengths. Null without any.")


@object_type
class StageReportRow(ComparedReportRow):
    """A report row that says how often and how long workloads were held, whether or not their pods existed."""

    count: float = attribute("The number of periods. Each counts when it ends, or at the newest snapshot if it lasts.")
    total_seconds: float = attribute("The time that workloads were held within the window or day, whatever their size.")
    workload_count: float = attribute("How many different workloads were held.")


@object_type
class EvictionReportRow(ComparedReportRow):
    """A report row that counts the pods that taints evicted."""

    count: float = attribute("How many pods were evicted.")


@object_type
class UsageReportRow(ReportRow):
    """A report row that compares the requested and the allocatable amount of one resource."""

    requested_hours: float = attribute(
        "The amount that pods on the nodes requested: cores, bytes or units, times hours."
    )
    allocatable_hours: float = attribute("The amount that the nodes offered: cores, bytes or units, times hours.")
    requested_share: float | None = attribute(
        "The ratio of requested to allocatable hours. Null if nothing was offered."
    )


@object_type
class IdleReportRow(ReportRow):
    """A report row that says what stood idle on nodes while pods waited that only one taint kept off those nodes.

    Rows add up: a node's room counts once, however many pods waited for it.
    """

    cpu_hours: float = attribute("The CPU that no pod requested on those nodes, in cores times hours.")
    memory_hours: float = attribute("The memory that no pod requested on those nodes, in bytes times hours.")
    gpu_hours: float = attribute("The GPUs that no pod used on those nodes, times hours.")
    pod_hours: float = attribute("The hours that the pods waited. A pod's time is divided evenly among those nodes.")


@object_type
class ObservationReportRow(ReportRow):
    """A report row that says how much of the time whypod watched the clusters."""

    observed_hours: float = attribute("The hours for which clusters were watched, summed over the clusters.")
    unobserved_hours: float = attribute("The hours in gaps, before a cluster's history and after its newest snapshot.")
    observed_share: float | None = attribute("The share of the time for which clusters were watched, from 0 to 1.")


_ORDER = "The rows on this page, by day and then the largest first."


@object_type
class TaintReportConnection(Connection):
    """A page of the report on taints."""

    items: list[TaintReportRow] = attribute(_ORDER)


@object_type
class DeviceTaintReportConnection(Connection):
    """A page of the report on the taints of devices."""

    items: list[DeviceTaintReportRow] = attribute(_ORDER)


@object_type
class FlappingReportConnection(Connection):
    """A page of the report on flapping."""

    items: list[FlappingReportRow] = attribute(_ORDER)


@object_type
class WaitReportConnection(Connection):
    """A page of the report on waits."""

    items: list[WaitReportRow] = attribute(_ORDER)


@object_type
class StageReportConnection(Connection):
    """A page of the report on stages."""

    items: list[StageReportRow] = attribute(_ORDER)


@object_type
class EvictionReportConnection(Connection):
    """A page of the report on evictions."""

    items: list[EvictionReportRow] = attribute(_ORDER)


@object_type
class PoolReportConnection(Connection):
    """The fields of a page of requests or of idle resources."""

    read_notes: strawberry.Private[Callable[[], list[str]]]

    @resolver
    def notes(self) -> list[str]:
        """All the caveats to show with these figures, such as that some are estimates."""
        return self.read_notes()


@object_type
class UsageReportConnection(PoolReportConnection):
    """A page of the report on resource requests."""

    items: list[UsageReportRow] = attribute("The rows on this page, by day and then the fullest first.")


@object_type
class IdleReportConnection(PoolReportConnection):
    """A page of the report on the resources that taints kept idle."""

    items: list[IdleReportRow] = attribute("The rows on this page, by day and then the most idle CPU first.")


@object_type
class ObservationReportConnection(Connection):
    """A page of the report on observed time."""

    items: list[ObservationReportRow] = attribute("The rows on this page, by day and then most unobserved time first.")


@object_type
class Reports:
    """The reports for one time window.

    To page through a window that reaches the present, pass its `until` with the later pages.
    """

    source: strawberry.Private[reports.Reports]
    since: DateTime = from_source("The start of the window, after it is cut to the history that is kept.")
    until: DateTime = from_source("The end of the window, which is now at the latest.")
    time_zone: str = attribute("The time zone in which the reports divide the window into days.")
    rolled_up_until: DateTime | None = from_source(
        "The time before which figures come from sums of whole UTC days, with percentiles within 5%. Null if none do."
    )
    notes: list[str] = from_source("Caveats to show with the figures, such as that the window was cut.")
    device_notes: list[str] = from_source("Further caveats for `deviceTaints` and `deviceEvictions`.")
    idle_notes: list[str] = from_source("Further caveats for `idle`.")
    stale_clusters: list[str] = from_source(STALE_CLUSTERS)
    team_label: str = from_source("The namespace label whose value is the team.")
    comparison_note: str = from_source("A sentence that says which window is the one before, or why there is none.")

    @resolver
    def previous_since(self) -> DateTime | None:
        """The start of the window before, with which rows are compared. Null if the history does not cover it."""
        return self.source.previous.since if self.source.previous else None

    @resolver
    def previous_until(self) -> DateTime | None:
        """The end of the window before, which is excluded. Null if the history does not cover that window."""
        return self.source.previous.until if self.source.previous else None

    @resolver
    def taints(self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None) -> TaintReportConnection:
        """The node-hours spent under taints. Can be grouped by day, cluster, pool and taint."""
        return TaintReportConnection(**self._page(Report.TAINTS, TaintReportRow, group_by, first, after))

    @resolver
    def taint_changes_by_user(self, first: First = PAGE_SIZE) -> list[UserTaintChanges]:
        """Who added and removed taints according to audit logs, the most changes first.

        It leaves out Kubernetes' own components and days that are rolled up. It is empty if your scope hides users.
        """
        return [UserTaintChanges.of(each) for each in self.source.taint_changes_by_user()[: checked_size(size(first))]]

    @resolver
    def flapping(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None
    ) -> FlappingReportConnection:
        """The nodes whose taints keep coming and going. Can be grouped by day, cluster, pool, node and taint."""
        return FlappingReportConnection(**self._page(Report.FLAPPING, FlappingReportRow, group_by, first, after))

    @resolver
    def waits(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None, compare: Compare = False
    ) -> WaitReportConnection:
        """The number and length of waits. Can be grouped by any dimension except node, stage and detail."""
        return WaitReportConnection(**self._page(Report.WAITS, WaitReportRow, group_by, first, after, compare))

    @resolver
    def stages(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None, compare: Compare = False
    ) -> StageReportConnection:
        """The time in each stage. Can be grouped by any dimension except pool, node and taint."""
        return StageReportConnection(**self._page(Report.STAGES, StageReportRow, group_by, first, after, compare))

    @resolver
    def evictions(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None, compare: Compare = False
    ) -> EvictionReportConnection:
        """Evictions by nodes' taints. Can be grouped by day, cluster, pool, team, namespace, workload, taint."""
        return EvictionReportConnection(
            **self._page(Report.EVICTIONS, EvictionReportRow, group_by, first, after, compare)
        )

    @resolver
    def device_taints(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None
    ) -> DeviceTaintReportConnection:
        """The device-hours spent under taints. Can be grouped by day, cluster, pool and taint."""
        page = self._page(Report.DEVICE_TAINTS, DeviceTaintReportRow, group_by, first, after)
        return DeviceTaintReportConnection(**page)

    @resolver
    def device_evictions(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None, compare: Compare = False
    ) -> EvictionReportConnection:
        """The number of evictions by the taints of devices. Can be grouped like `evictions`."""
        page = self._page(Report.DEVICE_EVICTIONS, EvictionReportRow, group_by, first, after, compare)
        return EvictionReportConnection(**page)

    @resolver
    def usage(self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None) -> UsageReportConnection:
        """The requested and allocatable amounts, with a row per resource. Can be grouped by day, cluster, pool."""
        page = self._page(Report.USAGE, UsageReportRow, group_by, first, after)
        return UsageReportConnection(**page, read_notes=partial(self.source.notes_on, Report.USAGE))

    @resolver
    def idle(self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None) -> IdleReportConnection:
        """What taints kept idle while pods waited. Can be grouped by day, cluster, pool, namespace and taint."""
        page = self._page(Report.IDLE, IdleReportRow, group_by, first, after)
        return IdleReportConnection(**page, read_notes=partial(self.source.notes_on, Report.IDLE))

    @resolver
    def observation(
        self, group_by: GroupBy = None, first: First = PAGE_SIZE, after: After = None
    ) -> ObservationReportConnection:
        """The share of the time for which clusters were watched. Can be grouped by day and cluster."""
        page = self._page(Report.OBSERVATION, ObservationReportRow, group_by, first, after)
        return ObservationReportConnection(**page)

    def _page(
        self,
        report: Report,
        row_type: Callable[..., ReportRow],
        group_by: list[Dimension] | None,
        first: int | None,
        after: str | None,
        compare: bool | None = False,
    ) -> dict[str, Any]:
        page = self.source.page(report, group_by or [], size(first), after, bool(compare))
        return report_page(page, row_type, bool(compare))


def report_page(page: Page[Row], row_type: Callable[..., ReportRow], is_compared: bool = False) -> dict[str, Any]:
    """The fields of a report's connection."""
    rows = [
        row_type(group=ReportGroup(**row.labels), row=row, is_compared=is_compared, **row.values) for row in page.items
    ]
    return {"page": page, "items": rows}
