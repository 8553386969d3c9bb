"""Reads the stored history: one method for each query that a request can run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar, TypeVarTuple, cast

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.bindings import BoundPod
from whypod.history.clusters import ClusterRecord, Progress
from whypod.history.feed import FeedEvents, RecordedWait
from whypod.history.gaps import ClusterGap, Gap, Window
from whypod.history.pages import Page
from whypod.history.pending import PendingFilter, WaitingPod, WaitingWorkload
from whypod.history.reports import CountedWaits, Extent, Figures, Grouping, ReportQuery
from whypod.history.risks import Assessment, ListedRisk, RiskFilter
from whypod.history.search import NODE, NameMatch, NameSearch
from whypod.history.spans import LabelSpan, SpanFilter, TaintSpan, UserTaintChanges
from whypod.history.stages import StageFilter, StagePeriod
from whypod.history.teams import Teams
from whypod.history.waits import ClusterWorkload, Eviction, EvictionFilter, WaitFilter
from whypod.kube.base import Fact
from whypod.kube.cluster import ClusterInfo
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod, WaitStatus
from whypod.kube.selectors import LabelSelector
from whypod.kube.taints import Taint
from whypod.kube.transitions import Subject, Transition
from whypod.kube.workloads import WorkloadKey
from whypod.store.db import tables
from whypod.store.db.database import Database, Row, ScopeFilter, distinct_values
from whypod.store.feed import events
from whypod.store.present.fleet_index import FleetIndex
from whypod.store.present.sources import Sources
from whypod.store.reports import figures
from whypod.store.reports.counted_waits import counted_waits
from whypod.store.reports.detail_window import read_extents
from whypod.store.reports.namespace_labels import read_teams
from whypod.store.reports.steps import estimated_times
from whypod.store.reports.users import taint_changes_by_user
from whypod.store.risks import read_assessments, search_risks
from whypod.store.search.finder import find_names
from whypod.store.search.labels import clusters_that_may_match
from whypod.store.snapshots import bindings, states, versions
from whypod.store.snapshots.clusters import read_head, read_records, read_records_with_progress
from whypod.store.snapshots.gaps import gap_page, read_gaps
from whypod.store.snapshots.past_nodes import past_nodes
from whypod.store.snapshots.versions import Version, WaitEnd
from whypod.store.spans import queries
from whypod.store.spans.filters import taint_table
from whypod.store.spans.queries import span_page, to_label_span, to_taint_span
from whypod.store.spans.transitions import read_transitions
from whypod.store.waits import pending, recorded, stages

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

PAGE_SIZE = 50


class HistoryReader:
    """Answers queries about the history, within a scope if it is given one. It is thread-safe.

    Each call reads the database as it was at one moment. `at=None` means the newest snapshot. A call about one cluster
    raises `NotFoundError` if the scope has none of that name, and any call raises `UnavailableError` if the database
    fails. Every method passes its arguments through `_unredact` and its result through `redact`, which the subclass
    for requests overrides.
    """

    def __init__(
        self, database: Database, scope_filter: ScopeFilter | None = None, index: FleetIndex | None = None
    ) -> None:
        """With an index, the methods that can answer the present from it are as new as its heads."""
        self._database = database.scoped(scope_filter) if scope_filter else database
        self._sources = partial(Sources, self._database, index, scope_filter)

    def redact(self, value: T) -> T:
        """Hide what the caller may not see of nodes. This class hides nothing."""
        return value

    def _unredact(self, value: T, *, is_about_labels: bool = False) -> T:
        """Turn the aliases in an argument back into what is stored."""
        return value

    def _read(self, query: Callable[[sa.Connection, *Arguments], T], *arguments: *Arguments) -> T:
        stored = cast("tuple[*Arguments]", tuple(map(self._unredact, arguments)))
        with self._database.read() as connection:
            result = query(connection, *stored)
        return self.redact(result)

    def _read_indexed(self, query: Callable[[Sources, *Arguments], T], at: Millis | None, *arguments: *Arguments) -> T:
        stored = cast("tuple[*Arguments]", tuple(map(self._unredact, arguments)))
        with self._sources(at) as sources:
            result = query(sources, *stored)
        return self.redact(result)

    def _read_cluster(self, cluster: str, query: Callable[[sa.Connection, Row, *Arguments], T], *rest: *Arguments) -> T:
        return self._read(lambda connection, *stored: query(connection, read_head(connection, cluster), *stored), *rest)

    def clusters(self) -> list[ClusterRecord]:
        """The clusters, by name."""
        return self._read(read_records, None)

    def heads(self) -> list[tuple[ClusterRecord, Progress]]:
        """The clusters, each with how far its recording and pruning have come."""
        return self._read(read_records_with_progress)

    def cluster(self, name: str) -> ClusterRecord | None:
        return next(iter(self._read(read_records, [name])), None)

    def cluster_info(self, cluster: str, at: Millis | None = None) -> ClusterInfo:
        """What the cluster's data covers, and which cluster it is, without loading its state."""
        return self._read_cluster(cluster, versions.cluster_info, at)

    def cluster_uid(self, cluster: str, at: Millis | None = None) -> str:
        """The uid of the cluster's namespace kube-system, or an empty string if it is not known."""
        return self._read_cluster(cluster, versions.cluster_uid, at)

    def nodes(self, cluster: str, at: Millis | None = None) -> list[Node]:
        """The cluster's nodes, without loading its state."""
        return self._read_cluster(cluster, states.nodes, at)

    def bound_at(self, cluster: str, pod: Pod) -> Millis | None:
        """When the pod's binding to its node was observed. None if it has no node, or was first seen bound."""
        return self._read_cluster(cluster, states.bound_at, pod)

    def bound_since(self, cluster: str, since: Millis, at: Millis) -> list[BoundPod]:
        """The pods of every namespace that existed at `at`, and were seen to get their nodes at `since` or later."""
        return self._read_cluster(cluster, bindings.bound_since, since, at)

    def pods_at(self, cluster: str, uids: Sequence[str], at: Millis) -> list[Pod]:
        """Those of the pods with these uids that existed at a moment, without loading the cluster's state."""
        return self._read_cluster(cluster, states.pods_at, uids, at)

    def preempted_sibling(
        self, cluster: str, pod: Pod, since: Millis, seen_by: Millis, at: Millis | None
    ) -> Pod | None:
        """A preempted pod of the same owner that terminated between `since` and `seen_by`, and was gone at `at`."""
        return self._read_cluster(cluster, states.preempted_sibling, pod, since, seen_by, at)

    def unchanged_since(self, cluster: str, fact: Fact, at: Millis | None = None) -> Millis | None:
        """When the version of the fact that held at that moment began. The fact must not be a pod."""
        return self._read_cluster(cluster, states.unchanged_since, fact, at)

    def versions_of(
        self, cluster: str, key: tuple[str, str, str], since: Millis | None, until: Millis | None, most: int
    ) -> list[Version]:
        """The versions that began in (since, until] of the object with this kind, namespace and name, newest first."""
        # The fields of a `WorkloadKey` say what they hold, so the alias of a node is turned back into its name.
        typed_key = WorkloadKey(*key) if key[0] == NODE else key
        return self._read_cluster(cluster, versions.versions, typed_key, since, until, most)

    def ended_versions(
        self, cluster: str, kind: str, since: Millis, until: Millis, most: int
    ) -> list[versions.EndedVersion]:
        """The versions of a kind's objects that ended in (since, until], the last to end first."""
        return self._read_cluster(cluster, versions.ended_versions, kind, since, until, most)

    def latest_versions(
        self, cluster: str, keys: Sequence[tuple[str, str, str]], until: Millis, most: int
    ) -> list[list[Version]]:
        """The newest versions of each of several objects, in one statement."""
        return self._read_cluster(cluster, versions.latest_versions, keys, until, most)

    def wait_end(self, cluster: str, pod: Pod) -> WaitEnd | None:
        """When a pod without a node got one, or was deleted. None if neither has happened."""
        return self._read_cluster(cluster, versions.wait_end, pod)

    def statuses_of(self, cluster: str, pod: Pod, until: Millis | None, most: int) -> list[WaitStatus]:
        """The newest statuses that a pod had before it started, newest first."""
        return self._read_cluster(cluster, versions.statuses, pod, until, most)

    def gaps(self, cluster: str, since: Millis | None = None, until: Millis | None = None) -> list[Gap]:
        """The gaps that overlap the window, oldest first. A gap is recorded by the snapshot that ends it."""
        return self._read_cluster(cluster, read_gaps, since, until)

    def gap_page(
        self, window: Window, still_open: Sequence[ClusterGap], first: int, after: str | None
    ) -> Page[ClusterGap]:
        """The gaps of several clusters, newest first. The caller passes the open ones, which depend on its clock."""
        return self._read(gap_page, window, still_open, first, after)

    def waiting_pods(
        self, filter: PendingFilter, at: Millis | None = None, first: int = PAGE_SIZE, after: str | None = None
    ) -> Page[WaitingPod]:
        """The pods that have not started, longest wait first."""
        return self._read_indexed(pending.waiting_pods, at, filter, first, after)

    def waiting_workloads(
        self, filter: PendingFilter, at: Millis | None = None, first: int = PAGE_SIZE, after: str | None = None
    ) -> Page[WaitingWorkload]:
        """The workloads whose pods pass the filter and have not started or do not exist, longest wait first."""
        return self._read_indexed(pending.waiting_workloads, at, filter, first, after)

    def clusters_that_may_match(self, names: Sequence[str], selector: LabelSelector, at: Millis | None) -> list[str]:
        """The named clusters, without those in which no workload or pod can have such labels."""
        return self._read_indexed(clusters_that_may_match, at, names, selector)

    def find_names(self, searches: Sequence[NameSearch], at: Millis | None = None) -> list[NameMatch]:
        """The workloads, pods, nodes and pools that any of the searches finds, in no order."""
        return self._read_indexed(find_names, at, searches)

    def recorded_until(self) -> dict[str, Millis]:
        """The moment up to which each cluster's waits and evictions are recorded."""
        return self._read(recorded.recorded_until)

    def waits(self, wanted: WaitFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[RecordedWait]:
        """The recorded waits, newest first."""
        return self.redact(recorded.search_waits(self._database, self._unredact(wanted), first, after))

    def latest_waits(
        self, workloads: Sequence[ClusterWorkload], since: Millis | None, until: Millis | None, first: int
    ) -> list[Page[RecordedWait]]:
        """The first page of `waits` for each of the workloads."""
        return self._read_indexed(recorded.latest_waits, None, workloads, since, until, first)

    def risks(self, wanted: RiskFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[ListedRisk]:
        """The risks that each cluster's last assessment found, the most urgent kind first."""
        return self._read(search_risks, wanted, first, after)

    def assessments(self, clusters: Sequence[str] | None = None) -> list[Assessment]:
        """The last assessment for risks of each cluster that has had one."""
        return self._read(read_assessments, clusters)

    def stages(self, wanted: StageFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[StagePeriod]:
        """The recorded periods in which workloads were held, newest first."""
        return self._read(stages.search_stages, wanted, first, after)

    def stage_events(
        self, wanted: StageFilter, ends: bool | None, after: str | None, most: int
    ) -> FeedEvents[StagePeriod]:
        """The stages that began or ended after the cursor. Raises `OutOfRangeError` if some have been pruned."""
        return self._read(events.stage_events, wanted, ends, after, most)

    def evictions(self, wanted: EvictionFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[Eviction]:
        """The recorded evictions, newest first."""
        return self._read(recorded.search_evictions, wanted, first, after)

    def wait_events(
        self, wanted: WaitFilter, ends: bool | None, after: str | None, most: int
    ) -> FeedEvents[RecordedWait]:
        """The waits that began or ended after the cursor. Raises `OutOfRangeError` if some have been pruned."""
        return self._read(events.wait_events, wanted, ends, after, most)

    def taint_events(
        self, wanted: SpanFilter, ends: bool | None, after: str | None, most: int
    ) -> FeedEvents[TaintSpan]:
        """The taints that were added or removed after the cursor. Raises `OutOfRangeError` if some have been pruned."""
        return self._read(events.taint_events, wanted, ends, after, most)

    def taint_spans(self, filter: SpanFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[TaintSpan]:
        """The spans of taints on nodes, or else on devices, newest first."""
        stored, build = self._unredact(filter), queries.to_device_taint_span if filter.devices else to_taint_span
        return self.redact(span_page(self._database, taint_table(filter), build, stored, first, after))

    def label_spans(self, filter: SpanFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[LabelSpan]:
        """The spans of labels on nodes, newest first."""
        stored = self._unredact(filter, is_about_labels=True)
        return self.redact(span_page(self._database, tables.label_spans, to_label_span, stored, first, after))

    def node_spans(self, filter: SpanFilter, first: int = PAGE_SIZE, after: str | None = None) -> Page[LabelSpan]:
        """The spans in which nodes existed, were cordoned or were not ready, keyed by `NodeState`, newest first."""
        stored = self._unredact(filter, is_about_labels=True)
        return self.redact(span_page(self._database, tables.node_spans, to_label_span, stored, first, after))

    def open_taint_spans(
        self, cluster: str, taint: Taint, at: Millis | None = None, *, changed_only: bool = False
    ) -> list[TaintSpan]:
        """The spans of exactly that taint that were open at that moment, newest first."""
        return self._read_cluster(cluster, queries.open_taint_spans, taint, at, changed_only)

    def removed_labels(self, cluster: str, key: str, until: Millis | None) -> list[LabelSpan]:
        """The last thousand spans of a label that ended while their node remained, the latest end first."""
        return self._read_cluster(cluster, queries.removed_labels, key, until)

    def past_nodes(self, cluster: str, until: Millis | None) -> list[Node]:
        """The latest node of each instance type, and the last deleted one of each pool, as it was when last ready."""
        return self._read_cluster(cluster, past_nodes, until)

    def removed_nodes(self, cluster: str, until: Millis | None) -> list[LabelSpan]:
        """The spans of the last thousand nodes that were deleted, the latest deletion first."""
        return self._read_cluster(cluster, queries.removed_nodes, until)

    def taint_keys(self, *, devices: bool = False) -> list[str]:
        """Every key that a taint in the history has, in any cluster. This is for building filters, not for answers."""
        return self._read(distinct_values, taint_table(SpanFilter(devices=devices)).by_key)

    def transitions(
        self, cluster: str, filter: SpanFilter, subjects: Collection[Subject], *, with_startup: bool
    ) -> list[Transition]:
        """The changes to nodes within the filter's window, oldest first.

        `with_startup` includes the moment at which a new node first became ready.
        """
        return self._read_cluster(cluster, read_transitions, filter, subjects, with_startup)

    def report(self, question: ReportQuery, first: int = PAGE_SIZE, after: str | None = None) -> Page[Figures]:
        """A page of a report's rows, by period, and within a period the largest first."""
        return self._read(figures.report_page, question, first, after)

    def report_rows(self, question: ReportQuery) -> Iterator[Figures]:
        """All the rows of a report. The iterator holds a connection until it is exhausted."""
        stored = self._unredact(question)
        with self._database.read() as connection:
            yield from map(self.redact, figures.report_rows(connection, stored))

    def report_tables(self, question: ReportQuery, groupings: Sequence[Grouping]) -> list[Page[Figures]]:
        """Several groupings of a report that has teams. Its records are read once, by the question's dimensions."""
        return self._read(lambda db, stored: figures.report_tables(db, stored, groupings), question)

    def counted_waits(
        self, question: ReportQuery, least_duration: Millis, with_later: bool, first: int, after: str | None
    ) -> CountedWaits:
        """The waits that a report counts, newest first. `with_later` adds those that lasted beyond its window."""
        return self._read(counted_waits, question, least_duration, with_later, first, after)

    def teams(self, clusters: Sequence[str], label: str, since: Millis, until: Millis) -> Teams:
        """The values that a label had on the namespaces, as far as reports on that window need them."""
        return self._read(read_teams, clusters, label, since, until)

    def taint_changes_by_user(self, clusters: Sequence[str], since: Millis, until: Millis) -> list[UserTaintChanges]:
        """How often each user added and removed each taint, as far as audit logs tell. The largest counts are first."""
        return self._read(taint_changes_by_user, clusters, since, until)

    def estimated_times(self, clusters: Sequence[str], since: Millis, until: Millis) -> dict[str, Millis]:
        """For how long within a window pool usage and idle resources are estimates, by cluster, where they are."""
        return self._read(estimated_times, clusters, since, until)

    def report_extents(self, clusters: Sequence[str]) -> list[Extent]:
        """How far the roll-ups and the detail of each cluster reach."""
        return self._read(read_extents, clusters)
