"""The schema's `Query` type, whose fields are the entry points for reading."""

from dataclasses import replace
from typing import Annotated

from whypod.fleet.questions import reports
from whypod.fleet.questions.comparisons import drift
from whypod.fleet.questions.daemon_set_gaps import daemon_set_gaps
from whypod.fleet.questions.gaps import find_gaps
from whypod.fleet.questions.manifests import check_manifest
from whypod.fleet.questions.messages import explain_message
from whypod.fleet.questions.mismatches import taint_mismatches
from whypod.fleet.questions.pending import pending_pods, pending_workloads
from whypod.fleet.questions.pools import find_pools
from whypod.fleet.questions.report_window import DEFAULT_DAYS, ReportWindow, TeamChoice
from whypod.fleet.questions.risks import find_risks
from whypod.fleet.questions.search import search
from whypod.fleet.questions.spans import label_history, taint_history
from whypod.fleet.questions.stages import find_stages, unrecorded_clusters
from whypod.fleet.questions.waits import find_evictions, find_waits
from whypod.fleet.questions.workloads import find_workloads
from whypod.server.graphql.arguments import (
    PAGE_SIZE,
    After,
    At,
    Clusters,
    ClusterSelector,
    Filter,
    First,
    Info,
    argument,
    size,
)
from whypod.server.graphql.declarations import DateTime, object_type, resolver
from whypod.server.graphql.types.cluster import Cluster
from whypod.server.graphql.types.comparisons import Drift, DriftConnection
from whypod.server.graphql.types.coverage import DaemonSetGap, DaemonSetGapConnection, DaemonSetGapFilter
from whypod.server.graphql.types.events import TaintEventFilter, WaitEventFilter
from whypod.server.graphql.types.filters import (
    DriftFilter,
    GapFilter,
    LabelFilter,
    PodFilter,
    TaintFilter,
    TimelineFilter,
    WorkloadFilter,
)
from whypod.server.graphql.types.gaps import Gap, GapConnection
from whypod.server.graphql.types.manifests import ManifestCheck
from whypod.server.graphql.types.messages import MessageExplanation
from whypod.server.graphql.types.pools import Pool, PoolConnection, TaintMismatch, TaintMismatchConnection
from whypod.server.graphql.types.reports import Reports
from whypod.server.graphql.types.risks import WorkloadRiskConnection, WorkloadRiskFilter
from whypod.server.graphql.types.search import SearchHitConnection
from whypod.server.graphql.types.spans import LabelSpan, LabelSpanConnection, TaintSpan, TaintSpanConnection
from whypod.server.graphql.types.stages import (
    StageEventFilter,
    StageFilter,
    StagePeriod,
    StagePeriodConnection,
)
from whypod.server.graphql.types.timeline import Timeline
from whypod.server.graphql.types.waits import (
    EvictionFilter,
    RecordedEviction,
    RecordedEvictionConnection,
    Wait,
    WaitConnection,
    WaitFilter,
)
from whypod.server.graphql.types.workloads import Pod, PodConnection, Workload, WorkloadConnection

Devices = Annotated[bool | None, argument("Whether it is about the taints of devices in place of those of nodes.")]


def _present_cursor(info: Info, wanted: WaitEventFilter | StageEventFilter | TaintEventFilter) -> str:
    cursor = wanted.poll(info.context, None).cursor
    # A state that is read after the cursor must not be older, or the events between the two would be lost.
    info.context.wait_for_heads()
    return cursor


@object_type
class Query:
    """The entry points for reading. Lists are paged, enums may gain values, and errors have an `extensions.code`."""

    @resolver
    def now(self, info: Info) -> DateTime | None:
        """The current time by the clusters' clocks, which their histories keep. Count `at` and `since` back from it."""
        return info.context.present

    @resolver
    def isolated(self) -> "Query | None":
        """The same entry points again. If one of them fails in here, only this field is null, and not all of `data`."""
        return Query()

    @resolver
    def clusters(self, info: Info, selector: ClusterSelector = None) -> list[Cluster]:
        """Every cluster that has been collected or imported, sorted by name."""
        return [Cluster(view=view) for view in info.context.clusters(info.context.select_clusters(None, selector))]

    @resolver
    def cluster(
        self, info: Info, name: Annotated[str, argument("The cluster's name.")], at: At = None
    ) -> Cluster | None:
        """One cluster as it is now or, with `at`, as it was then. Everything reached through it is of that time."""
        return Cluster(view=info.context.cluster(name, at))

    @resolver
    def pending_pods(
        self, info: Info, filter: Filter[PodFilter] = None, at: At = None, first: First = PAGE_SIZE, after: After = None
    ) -> PodConnection:
        """The pods that have not started, across the fleet, longest wait first."""
        found = pending_pods(info.context, (filter or PodFilter()).read(info.context), at, size(first), after)
        return PodConnection.of(found, Pod.of)

    @resolver
    def pending_workloads(
        self, info: Info, filter: Filter[PodFilter] = None, at: At = None, first: First = PAGE_SIZE, after: After = None
    ) -> WorkloadConnection:
        """The workloads whose pods have not started or do not exist yet, across the fleet, longest wait first.

        Pods that do not exist count as `placed: false`, and have the labels of their template.
        """
        wanted = (filter or PodFilter()).read(info.context)
        found = pending_workloads(info.context, wanted, at, size(first), after)
        unrecorded = unrecorded_clusters(info.context, wanted.clusters, at)
        return WorkloadConnection.of(found, Workload.of, unrecorded_clusters=unrecorded)

    @resolver
    def risks(
        self, info: Info, filter: Filter[WorkloadRiskFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> WorkloadRiskConnection | None:
        """The workloads that run now but could not come back, across the fleet, the most urgent kind first."""
        wanted = (filter or WorkloadRiskFilter()).read(info.context)
        return WorkloadRiskConnection.of_found(find_risks(info.context, wanted, size(first), after))

    @resolver
    def workloads(
        self,
        info: Info,
        filter: Filter[WorkloadFilter] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> WorkloadConnection:
        """The workloads of the fleet, whether or not their pods wait, sorted by cluster, namespace and name."""
        found = find_workloads(info.context, (filter or WorkloadFilter()).read(info.context), at, size(first), after)
        return WorkloadConnection.of(found, Workload.of, unrecorded_clusters=[])

    @resolver
    def search(
        self,
        info: Info,
        text: Annotated[str, argument("A name or part of one, such as `api`, `deploy/api` or `prod-eu/payments/api`.")],
        clusters: Clusters = None,
        cluster_selector: ClusterSelector = None,
        namespace: Annotated[str | None, argument("The namespace to search. It excludes nodes and pools.")] = None,
        kinds: Annotated[list[str] | None, argument("The kinds to find, spelt as for kubectl, or `pool`.")] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> SearchHitConnection:
        """The workloads, pods, nodes and pools that match a name. Stuck ones come first, then the closest names."""
        names = info.context.select_clusters(clusters, cluster_selector)
        found = search(
            info.context, text, clusters=names, namespace=namespace, kinds=kinds, at=at, first=size(first), after=after
        )
        return SearchHitConnection.of_result(found)

    @resolver
    def daemon_set_gaps(
        self,
        info: Info,
        filter: Filter[DaemonSetGapFilter] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> DaemonSetGapConnection:
        """The nodes that taints keep DaemonSets off, across the fleet. No pod waits there, and no event says so."""
        wanted = (filter or DaemonSetGapFilter()).read(info.context)
        found = daemon_set_gaps(info.context, wanted, at, size(first), after)
        return DaemonSetGapConnection.of(found, DaemonSetGap.of)

    @resolver
    def waits(
        self, info: Info, filter: Filter[WaitFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> WaitConnection:
        """The recorded waits of pods for a node, with their causes, newest first. Records outlast their pods."""
        wanted = (filter or WaitFilter()).read(info.context)
        found = find_waits(info.context, wanted, size(first), after)
        return WaitConnection.of(found, Wait.of, window=wanted.window)

    @resolver
    def stage_periods(
        self, info: Info, filter: Filter[StageFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> StagePeriodConnection | None:
        """The recorded periods in which workloads were held, with their stages and causes, newest first."""
        wanted = (filter or StageFilter()).read_stages(info.context)
        found, unrecorded = find_stages(info.context, wanted, size(first), after)
        return StagePeriodConnection.of(found, StagePeriod.of, window=wanted.window, unrecorded_clusters=unrecorded)

    @resolver
    def evictions(
        self,
        info: Info,
        filter: Filter[EvictionFilter] = None,
        first: First = PAGE_SIZE,
        after: After = None,
        devices: Devices = False,
    ) -> RecordedEvictionConnection:
        """The recorded evictions of pods by taints, newest first."""
        wanted = replace((filter or EvictionFilter()).read(info.context), devices=bool(devices))
        found = find_evictions(info.context, wanted, size(first), after)
        return RecordedEvictionConnection.of(found, RecordedEviction.of, window=wanted.window)

    @resolver
    def taint_history(
        self, info: Info, filter: Filter[TaintFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> TaintSpanConnection:
        """The periods in which nodes had taints or, with the filter `devices`, devices did. Newest first."""
        filter = filter or TaintFilter()
        wanted = filter.read(info.context)
        found = taint_history(info.context, wanted, size(first), after, filter.read_categories())
        return TaintSpanConnection.of(found, TaintSpan.of, window=wanted.window)

    @resolver
    def wait_event_cursor(self, info: Info) -> str:
        """A cursor for the present, to pass as `after` to `waitEvents`. Get it before the state it will update."""
        return _present_cursor(info, WaitEventFilter())

    @resolver
    def stage_event_cursor(self, info: Info) -> str | None:
        """A cursor for the present, to pass as `after` to `stageEvents`. Get it before the state it will update."""
        return _present_cursor(info, StageEventFilter())

    @resolver
    def taint_event_cursor(self, info: Info, devices: Devices = False) -> str:
        """A cursor for the present, to pass as `after` to `taintEvents`. Get it before the state it will update."""
        return _present_cursor(info, TaintEventFilter(devices=devices))

    @resolver
    def label_history(
        self, info: Info, filter: Filter[LabelFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> LabelSpanConnection:
        """The periods in which nodes had labels, newest first."""
        wanted = (filter or LabelFilter()).read(info.context)
        found = label_history(info.context, wanted, size(first), after)
        return LabelSpanConnection.of(found, LabelSpan.of, window=wanted.window)

    @resolver
    def timeline(
        self, info: Info, filter: Filter[TimelineFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> Timeline:
        """The changes to the nodes of the fleet, newest first. The same change to many nodes is one event."""
        return Timeline.of(info, (filter or TimelineFilter()).read_timeline(info.context), size(first), after)

    @resolver
    def gaps(
        self, info: Info, filter: Filter[GapFilter] = None, first: First = PAGE_SIZE, after: After = None
    ) -> GapConnection:
        """The periods in which clusters were not watched, newest first. A stale cluster has an open one."""
        found = find_gaps(info.context, (filter or GapFilter()).window(info.context), size(first), after)
        return GapConnection.of(found, Gap.of)

    @resolver
    def drift(
        self,
        info: Info,
        filter: Filter[DriftFilter] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> DriftConnection:
        """The taints and labels in which pools of the same name differ between clusters."""
        wanted = (filter or DriftFilter()).read(info.context)
        found = drift(info.context, wanted, at, size(first), after)
        return DriftConnection.of(found, Drift.of)

    @resolver
    def pools(
        self,
        info: Info,
        clusters: Clusters = None,
        cluster_selector: ClusterSelector = None,
        name: Annotated[str | None, argument("The name of the pools. It is an error if none has it.")] = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> PoolConnection | None:
        """The node pools of the fleet, sorted by cluster and name."""
        chosen = info.context.select_clusters(clusters, cluster_selector)
        return PoolConnection.of(find_pools(info.context, chosen, name, at, size(first), after), Pool.of)

    @resolver
    def taint_mismatches(
        self,
        info: Info,
        clusters: Clusters = None,
        cluster_selector: ClusterSelector = None,
        at: At = None,
        first: First = PAGE_SIZE,
        after: After = None,
    ) -> TaintMismatchConnection | None:
        """The taints that no workload tolerates, and the tolerations that match no taint anywhere in the fleet."""
        chosen = info.context.select_clusters(clusters, cluster_selector)
        found = taint_mismatches(info.context, chosen, at, size(first), after)
        return TaintMismatchConnection.of(found, TaintMismatch.of)

    @resolver
    def reports(
        self,
        info: Info,
        since: Annotated[
            DateTime | None, argument(f"The window's start. Unset means {DEFAULT_DAYS} days before `until`.")
        ] = None,
        until: Annotated[DateTime | None, argument("The window's end, which is excluded. Unset means now.")] = None,
        month: Annotated[str | None, argument("A month, such as `2026-03`, in place of `since` and `until`.")] = None,
        time_zone: Annotated[str | None, argument("The IANA time zone for days and months. Unset means UTC.")] = None,
        clusters: Clusters = None,
        cluster_selector: ClusterSelector = None,
        team_label: Annotated[
            str | None, argument("The namespace label that names a team. Unset means the setting `team_label`.")
        ] = None,
        teams: Annotated[
            list[str] | None, argument("The teams whose waits, stages and evictions count. Unset means all.")
        ] = None,
    ) -> Reports:
        """Totals of taints, waits, stages, evictions, requests and observed time. They outlast the detailed history."""
        chosen = info.context.select_clusters(clusters, cluster_selector)
        window = ReportWindow.read(since, until, month, time_zone)
        source = reports.Reports(info.context, window, chosen, TeamChoice(team_label, teams))
        return Reports(source=source, time_zone=str(source.zone))

    @resolver
    def check_manifest(
        self,
        info: Info,
        manifest: Annotated[str, argument("The manifest, as YAML or JSON with any number of objects.")],
        clusters: Clusters = None,
        cluster_selector: ClusterSelector = None,
        namespace: Annotated[
            str | None, argument("The namespace for objects without one. Unset means `default`.")
        ] = None,
        at: At = None,
        allow_stale: Annotated[bool, argument("Whether stale data or an old import may decide `outcome`.")] = False,
    ) -> ManifestCheck:
        """Where the workloads of a manifest would run, and what is wrong with them. Nothing is applied."""
        names = info.context.select_clusters(clusters, cluster_selector)
        return ManifestCheck.of(check_manifest(info.context, manifest, names, namespace, at, allow_stale=allow_stale))

    @resolver
    def explain_message(
        self,
        info: Info,
        text: Annotated[str, argument("A message, events, log lines, or the output of `kubectl describe`.")],
        cluster: Annotated[str | None, argument("The message's cluster, so that its nodes can be named.")] = None,
        at: At = None,
    ) -> MessageExplanation:
        """Who wrote a pasted message, what it means, and what to do next. This works without a cluster too."""
        return MessageExplanation.of(explain_message(info.context, text, cluster, at))
