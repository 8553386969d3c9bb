"""A fixed list of pods with its indexes. Pods that share labels or a spec are indexed once."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from operator import attrgetter
from typing import TypeVar

import numpy as np

from whypod.core.caches import cached
from whypod.core.deadlines import in_steps
from whypod.core.lazy import lazy
from whypod.kube.cluster import Release
from whypod.kube.pods import Owner, Pod, Resize
from whypod.kube.podspec import PodSpec, Volume
from whypod.kube.selectors import LabelSelector, Requirement
from whypod.kube.visibility import VisibleNamespaces
from whypod.placement.requests import assumed_requests, pod_requests
from whypod.placement.state.columns import Column, Indexes, LabelColumns, Mask, Numbers
from whypod.placement.state.indexes import Indexed

K = TypeVar("K", bound=Hashable)
_SPECS_PER_STEP = 100

DISKS = "(disks)"
"""A pseudo-resource that counts a pod's volumes that may have to be attached to its node."""


class PodBatch(Indexed):
    """An immutable list of pods with its indexes. A pod's slot is its position in the list.

    Specs and labels are compared by identity, since whatever decodes pods makes equal ones the same object.
    """

    def __init__(self, pods: Sequence[Pod], release: Release) -> None:
        self.pods = pods
        self.release = release
        self.node_names = Column(map(attrgetter("node_name"), pods))

    @lazy
    def slot_of(self) -> dict[str, dict[str, int]]:
        """Each pod's slot, by namespace and then by name."""
        slots: dict[str, dict[str, int]] = {}
        for slot, pod in enumerate(in_steps(self.pods)):
            slots.setdefault(pod.namespace, {})[pod.name] = slot
        return slots

    @lazy
    def specs(self) -> Column[tuple[str, int, int]]:
        """A code for each pod, which is the same for pods with the same namespace, spec and resize."""
        return Column((pod.namespace, id(pod.spec), id(pod.resize)) for pod in self.pods)

    @lazy
    def examples(self) -> list[Pod]:
        """One pod for each code of `specs`."""
        return [self.pods[slot] for slot in self.specs.first_rows]

    def index_specs(self, entries: Callable[[Pod], Iterable[K]]) -> dict[K, list[int]]:
        """Build an index from whatever `entries` finds in a pod's spec to the codes of the specs that have it."""
        index: dict[K, list[int]] = {}
        for code, pod in enumerate(in_steps(self.examples, _SPECS_PER_STEP)):
            for entry in set(entries(pod)):
                index.setdefault(entry, []).append(code)
        return index

    @lazy
    def owners(self) -> Column[tuple[str, Owner | None]]:
        return Column(map(attrgetter("namespace", "owner"), self.pods))

    @lazy
    def terminating(self) -> Mask:
        return np.array([pod.deletion_time is not None for pod in in_steps(self.pods)], np.bool_)

    @lazy
    def priorities(self) -> Numbers:
        return np.array([pod.priority for pod in self.examples], np.int64)[self.specs.codes]

    def less_important_than(self, priority: int) -> Indexes:
        """Return the slots of the pods with a lower priority."""
        column = self._priority_column
        return column.rows_with([code for code, each in enumerate(column.values) if each < priority])

    def latest_start_above(self, priority: int) -> int:
        """Return the latest start time of a pod with a higher priority, or 0 if there is none."""
        return max((start for each, start in self._latest_starts.items() if each > priority), default=0)

    @lazy
    def _latest_starts(self) -> dict[int, int]:
        latest: dict[int, int] = {}
        for priority, pod in zip(self.priorities.tolist(), self.pods, strict=True):
            if pod.start_time and pod.start_time > latest.get(priority, 0):
                latest[priority] = pod.start_time
        return latest

    @lazy
    def _priority_column(self) -> Column[int]:
        return Column(self.priorities.tolist())

    @lazy
    def unbound(self) -> Indexes:
        return np.flatnonzero(self.node_names.among([""]))

    @lazy
    def nominated(self) -> list[int]:
        return [slot for slot in self.unbound.tolist() if self.pods[slot].nominated_node]

    @lazy
    def with_disks(self) -> Indexes:
        return self.specs.rows_with(self._disk_counts.nonzero()[0])

    @lazy
    def claim_users(self) -> dict[tuple[str, str], list[int]]:
        """The slots of the pods that use each claim, by its namespace and name."""
        users: dict[tuple[str, str], list[int]] = {}
        for slot in in_steps(self.with_disks.tolist()):
            pod = self.pods[slot]
            for name in set(pod.claim_names):
                users.setdefault((pod.namespace, name), []).append(slot)
        return users

    def on_nodes(self, names: Collection[str]) -> Indexes:
        return self.node_names.rows_with(self.node_names.codes_of(names))

    def requests(self, resource: str, slots: Indexes, *, for_scoring: bool = False) -> Numbers:
        """Return what each of these pods takes of a resource. Every pod takes one of the resource `pods`."""
        if resource == DISKS:
            return self._disk_counts[self.specs.codes[slots]]
        if resource == "pods":
            return np.ones(len(slots), np.int64)
        by_resource = self._assumed_requests if for_scoring else self._requests
        if resource not in by_resource:
            return np.zeros(len(slots), np.int64)
        return by_resource[resource][self.specs.codes[slots]]

    def restricted_to(self, visible: VisibleNamespaces, slots: Indexes) -> Mask:
        """Return which of these slots hold pods that the caller may see."""
        return self.derived(PodBatch._label_sets_restricted_to, visible)[self._label_sets.codes[slots]]

    def _label_sets_restricted_to(self, visible: VisibleNamespaces) -> Mask:
        return self._namespaces.where(visible.includes)

    def matching(self, selector: LabelSelector, namespaces: Collection[str] | None) -> Indexes:
        """Return the slots of the pods with these labels, in these namespaces or in all."""
        return self._matching(selector.requirements, None if namespaces is None else tuple(namespaces))

    # The search for fixes asks about the same few selectors many times. A result may have a slot for every pod.
    @cached(size=4)
    def _matching(self, requirements: tuple[Requirement, ...], namespaces: tuple[str, ...] | None) -> Indexes:
        found = self._labels.rows_meeting_all(requirements)
        if namespaces is not None and len(found):
            found = found[self._namespaces.among(namespaces, found)]
        return self._label_sets.rows_with(found)

    @lazy
    def _label_sets(self) -> Column[tuple[str, int]]:
        return Column((pod.namespace, id(pod.labels)) for pod in self.pods)

    @lazy
    def _namespaces(self) -> Column[str]:
        """The namespace for each code of `_label_sets`."""
        return Column(namespace for namespace, _ in self._label_sets.values)

    @lazy
    def _labels(self) -> LabelColumns:
        return LabelColumns([self.pods[slot].labels for slot in self._label_sets.first_rows])

    @lazy
    def _disk_counts(self) -> Numbers:
        specs = (pod.spec for pod in in_steps(self.examples, _SPECS_PER_STEP))
        return np.array([sum(each != Volume(each.name) for each in spec.volumes) for spec in specs], np.int64)

    @lazy
    def _requests(self) -> dict[str, Numbers]:
        return self._by_resource(pod_requests)

    @lazy
    def _assumed_requests(self) -> dict[str, Numbers]:
        return self._by_resource(assumed_requests)

    def _by_resource(self, add_up: Callable[[PodSpec, Release, Resize | None], dict[str, int]]) -> dict[str, Numbers]:
        requests = [add_up(pod.spec, self.release, pod.resize) for pod in in_steps(self.examples, _SPECS_PER_STEP)]
        resources = {resource for each in requests for resource in each}
        return {name: np.array([each.get(name, 0) for each in requests], np.int64) for name in resources}
