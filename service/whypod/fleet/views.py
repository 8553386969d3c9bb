"""Views of a cluster, a pod and a workload at one moment. A cluster's state is loaded only if an answer needs it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from whypod.advice.autoscaling.drift import drift_of
from whypod.advice.autoscaling.startup_taints import with_startup_taints
from whypod.advice.configuration import opt_in, pool_labels, pool_templates, taint_catalogue
from whypod.advice.context import AdviceContext
from whypod.advice.explanation import Explanation, waiting_pods
from whypod.advice.findings import Finding, pools
from whypod.advice.imported_data import NODES_AND_PODS, incomplete_import, outdated_import
from whypod.advice.what_if.rescheduling import ReschedulingResult
from whypod.advice.workload_status import WorkloadStatus
from whypod.core.lazy import lazy
from whypod.core.time import Millis
from whypod.fleet import links
from whypod.fleet.history import StoredHistory
from whypod.fleet.loader import WorkloadLoader
from whypod.fleet.paging import page_of
from whypod.fleet.scope.scoped_reader import ScopedReader
from whypod.history.clusters import ClusterRecord, UnreadableClusterError
from whypod.history.gaps import Gap
from whypod.history.pages import Page
from whypod.history.stages import PodProgress, StageFilter
from whypod.history.state_parts import StatePart
from whypod.kube.cluster import ClusterInfo
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.selectors import LabelSelector
from whypod.kube.text_types import Holds
from whypod.kube.workloads import WORKLOAD_KINDS, Workload, WorkloadKey
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import rows
from whypod.settings import Settings
from whypod.settings.clusters import IN_CLUSTER

_KINDS_BY_SPELLING = {kind.lower(): kind for kind in (*WORKLOAD_KINDS, "Pod")}


class ClusterView:
    """One cluster at one moment, within a caller's scope. `at` is None if the moment is its newest snapshot.

    It keeps the first state that it loads, so all its answers agree.
    """

    def __init__(
        self,
        reader: ScopedReader,
        settings: Settings,
        record: ClusterRecord,
        now: Millis,
        at: Millis | None,
        part: StatePart | None = None,
    ) -> None:
        self._part = part
        self.record = record
        self.name = record.name
        self.at = at if at is not None and record.as_of is not None and at < record.as_of else None
        self.labels = settings.cluster(record.name).labels
        self.pool_labels = pool_labels(settings)
        self.public_url = settings.public_url
        self._reader = reader
        self._settings = settings
        self.redact_input = reader.redact_input
        self.now = now
        self.asked_at = at
        self._asked_about = record.cluster_time(now) if at is None else min(at, record.cluster_time(now))
        self.failure: UnreadableClusterError | None = None

    def read_through(self, reader: ScopedReader) -> None:
        """Makes the view use another reader of the same scope from now on, such as one that batches a page's reads."""
        self._reader = reader

    def limited_to(self, part: StatePart) -> "ClusterView":
        """Returns a view whose state may have only that part, and is much quicker to load."""
        if "state" in vars(self) or self.failure:
            return self
        return ClusterView(self._reader, self._settings, self.record, self.now, self.asked_at, part)

    @lazy
    def state(self) -> ClusterState:
        if self.failure:
            raise self.failure
        try:
            return self._reader.state(self.record, self.at, part=self._part)
        except UnreadableClusterError as error:
            self.failure = error
            raise

    @lazy
    def gap(self) -> Gap | None:
        """The gap in which the moment lies, if the cluster was not observed then."""
        return None if self.at is None else next(iter(self._reader.gaps(self.name, self.at, self.at)), None)

    @lazy
    def info(self) -> ClusterInfo:
        """Which kinds and namespaces the cluster's data covers. Reading it loads no state."""
        try:
            return self._reader.info_of(self.record, self.at)
        except UnreadableClusterError as error:
            self.failure = error
            return ClusterInfo()

    @property
    def uid(self) -> str:
        """The uid of the namespace kube-system, which identifies the cluster. It is empty if it is unknown."""
        return self._reader.cluster_uid(self.name, self.at)

    @property
    def as_of(self) -> Millis | None:
        """The last moment at which its nodes and pods are known to have been like this."""
        oldest = self.info.oldest_import(NODES_AND_PODS) if self.record.imported else None
        return oldest[0] if oldest else self._moment

    @property
    def _moment(self) -> Millis | None:
        if self.at is None:
            return self.record.as_of
        return self.gap.start if self.gap else self.at

    @property
    def stale_reason(self) -> str | None:
        """Why its nodes and pods are not current, or not all known."""
        return self.stale_reason_for(NODES_AND_PODS)

    def stale_reason_for(self, kinds: Collection[str]) -> str | None:
        """Why an answer that needs these kinds is not current, or is not complete."""
        return self._outdated(kinds) or (incomplete_import(self.info, kinds) if self.record.imported else None)

    def _outdated(self, kinds: Collection[str]) -> str | None:
        info = self.info if self.record.imported else None
        if self.failure:
            return str(self.failure)
        if self.gap:
            return self.gap.reason
        record, now = self.record, self._asked_about + self.record.clock_skew
        if info is None:
            return record.stale_reason(now) if self.at is None else None
        clock_fault = record.clock_fault(self.now) if self.at is None else None
        return clock_fault or outdated_import(info, kinds, self._asked_about)

    @property
    def _kube_context(self) -> str | None:
        """The context for printed kubectl commands. No kubeconfig has one for the in-cluster account."""
        alias_for = self._settings.cluster(self.name).context
        return next((name for name in (alias_for, self.name) if name and name != IN_CLUSTER), None)

    @property
    def context(self) -> AdviceContext:
        """What `advice` needs to know besides the state: the moment, the settings and the history."""
        return self.context_for(())

    def context_for(self, batch: Collection[WorkloadKey]) -> AdviceContext:
        """Returns a context whose history reads the earlier versions of all these workloads in one statement."""
        return AdviceContext(
            cluster_name=self.name,
            moment=self._moment or self._asked_about,
            kube_context=self._kube_context,
            stale_reason=self._outdated(NODES_AND_PODS),
            asked_about=self._asked_about if self.record.imported and not self.gap else None,
            pool_labels=self.pool_labels,
            pool_templates=self._reader.redact(pool_templates(self._settings, self.name)),
            opt_in=self._reader.redact(opt_in(self._settings.cluster(self.name), self.state)),
            taints=with_startup_taints(taint_catalogue(self._settings), self.state),
            history=StoredHistory(self._reader, self.record, self.at, self.state, batch),
        )

    @lazy
    def standing_evictions(self) -> ReschedulingResult:
        """The evictions that the NoExecute taints now on the nodes will cause."""
        return ReschedulingResult.of_present_taints(self.state, self.context)

    def includes(self, namespace: str) -> bool:
        """Says whether the caller's scope includes a namespace of this cluster."""
        visible = self._reader.visible_in(self.name)
        return visible is not None and visible.includes(namespace)

    def node(self, name: str) -> Node | None:
        return self.state.nodes.find(name)

    def all_nodes(self) -> list[Node]:
        """Reads the nodes from the store, without loading the state and its pods."""
        return self._reader.nodes(self.name, self.at)

    def findings_on(self, node: Node) -> list[Finding]:
        drift = drift_of(self.state, self.context, node)
        return [pools.describe(drift, [node.name])] if drift else []

    def nodes(self, selector: LabelSelector, first: int, after: str | None, pool: str | None = None) -> Page[Node]:
        """Returns a page of the matching nodes by name, from one pool or from all."""
        table, selector = self.state.nodes, self.redact_input(selector, Holds.NODE_LABELS)
        mask = table.labels.meeting_all(selector.requirements)
        if pool is not None:
            mask = mask & table.pools(self.pool_labels).among([None if pool in ("", links.NO_POOL) else pool])
        return page_of([table[row] for row in rows(mask)], lambda node: node.name, first, after)

    def pod(self, namespace: str, name: str) -> "PodView | None":
        pod = self.state.pods.find(namespace, name) if self.includes(namespace) else None
        return self.view_of(pod) if pod else None

    def pods(self, namespace: str | None, selector: LabelSelector, first: int, after: str | None) -> Page["PodView"]:
        namespaces = None if namespace is None else [namespace]
        return self.pod_page(self.state.pods.listed(lambda batch: batch.matching(selector, namespaces)), first, after)

    def pods_on(self, node: Node, first: int, after: str | None) -> Page["PodView"]:
        return self.pod_page(self.state.pods.on_nodes([node.name]), first, after)

    def workload(self, kind: str, namespace: str, name: str) -> "WorkloadView | None":
        key = WorkloadKey(kind_named(kind), namespace, name)
        exists = self.includes(namespace) and (self.state.catalog.workload(key) or self.state.pods_of(key))
        return workload_views([(self, key)])[0] if exists else None

    def workloads(
        self, namespace: str | None, selector: LabelSelector, first: int, after: str | None
    ) -> Page["WorkloadView"]:
        page = page_of(
            sorted(self.workload_keys(namespace, selector), key=_workload_order), _workload_order, first, after
        )
        return page.with_items(workload_views([(self, key) for key in page.items]))

    def workload_keys(self, namespace: str | None, selector: LabelSelector) -> list[WorkloadKey]:
        """Returns the workloads whose own labels or whose pods' labels match."""
        state = self.state
        if required := next((each for each in selector.requirements if each.operator == "In"), None):
            by_value = state.catalog.top_workloads_labelled(required.key)
            workloads = [workload for value in required.values for workload in by_value.get(value, ())]
        else:
            workloads = state.top_workloads()
        keys = {
            WorkloadKey(workload.kind, workload.namespace, workload.name)
            for workload in workloads
            if namespace in (None, workload.namespace)
            and (selector.matches(workload.labels) or selector.matches(workload.template_labels))
        }
        pods = state.pods.listed(lambda batch: batch.matching(selector, None if namespace is None else [namespace]))
        keys.update(map(state.workload_of, {(pod.namespace, pod.owner or pod.name): pod for pod in pods}.values()))
        return [key for key in keys if self.includes(key.namespace)]

    def view_of(self, pod: Pod) -> "PodView":
        return pod_views([(self, pod, self.state.workload_of(pod))])[0]

    def recorded_start(self, key: WorkloadKey) -> Millis | None:
        """Since when a workload has lacked pods, by the recorded stages. The cluster's objects often do not say."""
        kind, namespace, name = key
        wanted = StageFilter(
            clusters=[self.name],
            namespaces=[namespace],
            workload_kind=kind,
            workload_name=name,
            since=self._moment,
            until=self.at,
        )
        periods = self._reader.stages(wanted).items
        return next((each.waiting_since for each in periods if each.group is PodProgress.MISSING), None)

    def pod_page(self, pods: list[Pod], first: int, after: str | None) -> Page["PodView"]:
        page = page_of(sorted(self.state.visible.seen(pods), key=_pod_order), _pod_order, first, after)
        return page.with_items(pod_views([(self, pod, self.state.workload_of(pod)) for pod in page.items]))


@dataclass(frozen=True, slots=True)
class PodView:
    cluster: ClusterView
    pod: Pod
    workload_key: WorkloadKey
    loader: WorkloadLoader

    @property
    def waiting_since(self) -> Millis | None:
        return None if self.pod.running else self.pod.created_at

    @property
    def workload(self) -> "WorkloadView":
        return WorkloadView(self.cluster, self.workload_key, self.loader)

    def explanation(self) -> Explanation:
        state = self.cluster.state
        # The state's own copy shares its spec with its siblings, and so shares their evaluation.
        current = state.pods.find(self.pod.namespace, self.pod.name)
        pod = current if current and current.uid == self.pod.uid else self.pod
        return Explanation.of_pod(state, self.cluster.context_for(self.loader.keys_in(self.cluster.name)), pod)


@dataclass(frozen=True, slots=True)
class WaitingPods:
    """How many of a workload's pods wait, and since when the first does."""

    pod_count: int
    since: Millis | None


@dataclass(frozen=True)
class WorkloadView:
    cluster: ClusterView
    key: WorkloadKey
    loader: WorkloadLoader
    counted: WaitingPods | None = None
    """The pods that the pending list has counted already under its filter, if the view comes from that list."""
    placed: bool | None = None
    """That list's `placed` filter, so that the pod that is explained is one that was counted."""

    @property
    def fact(self) -> Workload | None:
        """The workload's own object, or None if only its pods are known."""
        return self.cluster.state.catalog.workload(self.key)

    @lazy
    def waiting(self) -> WaitingPods:
        if self.counted:
            return self.counted
        status = self.status
        pods = waiting_pods(status.pods)
        starts = [pod.created_at for pod in pods]
        if hold := status.hold_of(PodProgress.MISSING):
            starts.append(hold.since or self.cluster.recorded_start(self.key))
        return WaitingPods(len(pods), min(filter(None, starts), default=None))

    @lazy
    def status(self) -> WorkloadStatus:
        context = self.cluster.context_for(self.loader.keys_in(self.cluster.name))
        return WorkloadStatus(self.cluster.state, context, self.key)

    @property
    def url(self) -> str:
        """The address of its web page at this moment. Without the setting `public_url`, it is only the path."""
        return (self.cluster.public_url or "") + links.workload(self.cluster.name, *self.key, self.cluster.at)

    def pods(self, only_waiting: bool, first: int, after: str | None) -> Page[PodView]:
        pods = self.cluster.state.pods_of(self.key)
        return self.cluster.pod_page(waiting_pods(pods) if only_waiting else pods, first, after)

    def explanation(self) -> Explanation | None:
        return self.status.explanation(self.placed)


def pod_views(pods: Sequence[tuple[ClusterView, Pod, WorkloadKey]]) -> list[PodView]:
    """Makes the views of a page's pods, which share one loader."""
    loader = WorkloadLoader((cluster.name, key) for cluster, _, key in pods)
    return [PodView(cluster, pod, key, loader) for cluster, pod, key in pods]


def workload_views(workloads: Sequence[tuple[ClusterView, WorkloadKey]]) -> list[WorkloadView]:
    """Makes the views of a page's workloads, which share one loader."""
    loader = WorkloadLoader((cluster.name, key) for cluster, key in workloads)
    return [WorkloadView(cluster, key, loader) for cluster, key in workloads]


def kind_named(text: str) -> str:
    """Returns a kind in Kubernetes' spelling, whatever its case. An unknown kind stays as it is."""
    return _KINDS_BY_SPELLING.get(text.lower(), text)


def _pod_order(pod: Pod) -> str:
    return f"{pod.namespace} {pod.name}"


def _workload_order(key: WorkloadKey) -> str:
    return f"{key.namespace} {key.name} {key.kind}"
