"""A cluster at one moment, indexed for questions."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from whypod.kube.base import Fact, FactKey, Labels
from whypod.kube.catalog import Catalog
from whypod.kube.cluster import NEWEST_RELEASE, ClusterInfo, Release, parse_release
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.policies import NAMESPACE_NAME_LABEL, Namespace
from whypod.kube.sight import Sight
from whypod.kube.workloads import WorkloadKey, top_owner
from whypod.placement.node_table import NodeTable
from whypod.placement.pod_batch import PodBatch
from whypod.placement.pod_table import PodTable

T = TypeVar("T")
_MOST_REMEMBERED = 256
_UNKNOWN: Any = object()


class State:
    """Immutable. `changed` makes the next generation, and any hypothetical, without touching this one."""

    def __init__(self, nodes: NodeTable, pods: PodTable, catalog: Catalog) -> None:
        self.nodes = nodes
        self.pods = pods
        self.catalog = catalog
        self.info = catalog.get(ClusterInfo, "cluster") or ClusterInfo()
        self._remembered: dict[Hashable, Any] = {}

    @classmethod
    def of(cls, facts: Iterable[Fact]) -> "State":
        node_list, pods, others = _split(facts)
        nodes, catalog = NodeTable(node_list), Catalog(others)
        return cls(nodes, PodTable.of(pods, nodes.row_of, _release(catalog, nodes)), catalog)

    @property
    def release(self) -> Release:
        return self.pods.release

    @property
    def sight(self) -> Sight:
        """Whatever names an object of a namespace other than the pod's own must ask this first."""
        return self.pods.sight

    def seen_with(self, sight: Sight) -> "State":
        """It shares the facts and indexes, but not what is remembered, which may hold names."""
        if sight == self.sight:
            return self
        pods = PodTable(self.pods.layers, self.pods.row_of, sight)
        return self.remember(sight, lambda: State(self.nodes, pods, self.catalog))

    def changed(self, upserts: Iterable[Fact] = (), removals: Sequence[FactKey] = ()) -> "State":
        new_nodes, new_pods, others = _split(upserts)
        nodes = self.nodes.changed(new_nodes, [key for key in removals if key.kind == "Node"])
        pods = self.pods.for_nodes(nodes.row_of).changed(new_pods, [key for key in removals if key.kind == "Pod"])
        other_removals = [key for key in removals if key.kind not in ("Node", "Pod")]
        catalog = self.catalog.changed(others, other_removals) if others or other_removals else self.catalog
        return State(nodes, pods, catalog)

    def advanced(self, upserts: Iterable[Fact], removals: Sequence[FactKey]) -> "State":
        """Like `changed`, for a state that will be kept: it also tidies up, and notices an upgrade."""
        state = self.changed(upserts, removals)
        release = _release(state.catalog, state.nodes)
        if release == state.release:
            return State(state.nodes, state.pods.compacted(), state.catalog)
        return State(state.nodes, PodTable.of(list(state.pods), state.nodes.row_of, release, self.sight), state.catalog)

    def remember(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """A result that depends only on this state and the key."""
        if (known := self._remembered.get(key, _UNKNOWN)) is _UNKNOWN:
            if len(self._remembered) >= _MOST_REMEMBERED:
                self._remembered = {}
            known = self._remembered[key] = work_out()
        result: T = known
        return result

    def namespace_labels(self, name: str) -> Labels:
        namespace = self.catalog.get(Namespace, name)
        return namespace.labels if namespace else {NAMESPACE_NAME_LABEL: name}

    @cached_property
    def namespaces(self) -> frozenset[str]:
        """A namespace that has pods exists, whether or not its object is known."""
        known = (namespace.name for namespace in self.catalog.all(Namespace))
        return frozenset(known).union(*(layer.batch.slot_of for layer in self.pods.layers))

    def workload_of(self, pod: Pod) -> WorkloadKey:
        return top_owner(pod, self.catalog.workload)

    def pods_of(self, workload: WorkloadKey) -> list[Pod]:
        """The pods whose top owner this is."""
        if workload.kind == "Pod":
            pod = self.pods.find(workload.namespace, workload.name)
            return [pod] if pod and self.workload_of(pod) == workload else []

        def slots_in(batch: PodBatch) -> list[int]:
            owners = batch.owners
            codes = [
                code
                for code in batch.derived(_owners_by_namespace).get(workload.namespace, ())
                if self.workload_of(batch.pods[owners.first_rows[code]]) == workload
            ]
            slots: list[int] = owners.rows_with(codes).tolist()
            return slots

        return self.remember(("pods of", workload), lambda: self.pods.listed(slots_in))


def _owners_by_namespace(batch: PodBatch) -> dict[str, list[int]]:
    codes: dict[str, list[int]] = {}
    for code, (namespace, owner) in enumerate(batch.owners.values):
        if owner is not None:
            codes.setdefault(namespace, []).append(code)
    return codes


def _split(facts: Iterable[Fact]) -> tuple[list[Node], list[Pod], list[Fact]]:
    nodes, pods, others = [], [], []
    for fact in facts:
        if isinstance(fact, Pod):
            pods.append(fact)
        elif isinstance(fact, Node):
            nodes.append(fact)
        else:
            others.append(fact)
    return nodes, pods, others


def _release(catalog: Catalog, nodes: NodeTable) -> Release:
    """From the version endpoint or else the newest kubelet, since none may be newer than the control plane."""
    info = catalog.get(ClusterInfo, "cluster")
    if info and (release := parse_release(info.version)):
        return release
    versions = {node.kubelet_version for node in nodes.nodes}
    return max(filter(None, map(parse_release, versions)), default=NEWEST_RELEASE)
