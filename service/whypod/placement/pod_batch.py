"""A fixed list of pods with its indexes. Pods that share labels or a spec are indexed once."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from whypod.kube.cluster import Release
from whypod.kube.pods import Owner, Pod
from whypod.kube.selectors import LabelSelector
from whypod.kube.sight import Sight
from whypod.placement.columns import Column, Indexes, LabelColumns, Mask, Numbers
from whypod.placement.requests import assumed_requests, pod_requests

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)


class PodBatch:
    """Immutable. A pod's slot is its place in the list. Sharing is by identity, which the readers of facts ensure."""

    def __init__(self, pods: Sequence[Pod], release: Release) -> None:
        self.pods = pods
        self.release = release
        self.node_names = Column(pod.node_name for pod in pods)
        self._derived: dict[Hashable, Any] = {}

    def derived(self, build: Callable[["PodBatch"], T]) -> T:
        """A rule's own index over these pods, built once."""
        if build not in self._derived:
            self._derived[build] = build(self)
        index: T = self._derived[build]
        return index

    @cached_property
    def slot_of(self) -> dict[str, dict[str, int]]:
        """By namespace, then name."""
        slots: dict[str, dict[str, int]] = {}
        for slot, pod in enumerate(self.pods):
            slots.setdefault(pod.namespace, {})[pod.name] = slot
        return slots

    @cached_property
    def specs(self) -> Column[tuple[str, int, int]]:
        return Column((pod.namespace, id(pod.spec), id(pod.resize)) for pod in self.pods)

    @cached_property
    def examples(self) -> list[Pod]:
        """One pod for each code of `specs`."""
        return [self.pods[slot] for slot in self.specs.first_rows]

    def index_specs(self, entries: Callable[[Pod], Iterable[K]]) -> dict[K, list[int]]:
        """The codes of `specs` by whatever is found in a pod's spec and namespace."""
        index: dict[K, list[int]] = {}
        for code, pod in enumerate(self.examples):
            for entry in set(entries(pod)):
                index.setdefault(entry, []).append(code)
        return index

    @cached_property
    def owners(self) -> Column[tuple[str, Owner | None]]:
        return Column((pod.namespace, pod.owner) for pod in self.pods)

    @cached_property
    def terminating(self) -> Mask:
        return np.array([pod.deletion_time is not None for pod in self.pods], np.bool_)

    @cached_property
    def priorities(self) -> Numbers:
        return np.array([pod.priority for pod in self.examples], np.int64)[self.specs.codes]

    @cached_property
    def unbound(self) -> Indexes:
        return np.flatnonzero(self.node_names.among([""]))

    @cached_property
    def nominated(self) -> list[int]:
        return [slot for slot in self.unbound.tolist() if self.pods[slot].nominated_node]

    @cached_property
    def claim_users(self) -> dict[tuple[str, str], list[int]]:
        """The slots of the pods that use each claim, by its namespace and name."""
        with_volumes = [code for code, pod in enumerate(self.examples) if pod.spec.volumes]
        users: dict[tuple[str, str], list[int]] = {}
        for slot in self.specs.rows_with(with_volumes).tolist():
            pod = self.pods[slot]
            for name in set(pod.claim_names):
                users.setdefault((pod.namespace, name), []).append(slot)
        return users

    def requests(self, resource: str, slots: Indexes, *, for_scoring: bool = False) -> Numbers:
        """What each of these pods takes of a resource. Every pod takes one of `pods`."""
        if resource == "pods":
            return np.ones(len(slots), np.int64)
        by_resource = self._assumed_requests if for_scoring else self._requests
        if resource not in by_resource:
            return np.zeros(len(slots), np.int64)
        return by_resource[resource][self.specs.codes[slots]]

    def seen_with(self, sight: Sight) -> Mask:
        label_sets, namespaces, _ = self._label_sets
        return namespaces.where(sight.sees)[label_sets.codes]

    def matching(self, selector: LabelSelector, namespaces: Collection[str] | None) -> Indexes:
        """The slots of the pods with these labels, in these namespaces or in all."""
        label_sets, namespace_column, labels = self._label_sets
        mask = labels.meeting_all(selector.requirements)
        if namespaces is not None:
            mask &= namespace_column.among(namespaces)
        return label_sets.rows_with(np.flatnonzero(mask))

    @cached_property
    def _label_sets(self) -> tuple[Column[tuple[str, int]], Column[str], LabelColumns]:
        label_sets = Column((pod.namespace, id(pod.labels)) for pod in self.pods)
        examples = [self.pods[slot] for slot in label_sets.first_rows]
        return label_sets, Column(pod.namespace for pod in examples), LabelColumns([pod.labels for pod in examples])

    @cached_property
    def _requests(self) -> dict[str, Numbers]:
        return self._by_resource([pod_requests(pod.spec, self.release, pod.resize) for pod in self.examples])

    @cached_property
    def _assumed_requests(self) -> dict[str, Numbers]:
        return self._by_resource([assumed_requests(pod.spec, self.release, pod.resize) for pod in self.examples])

    @staticmethod
    def _by_resource(requests: list[dict[str, int]]) -> dict[str, Numbers]:
        resources = {resource for each in requests for resource in each}
        return {name: np.array([each.get(name, 0) for each in requests], np.int64) for name in resources}
