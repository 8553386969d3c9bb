"""The catalog: a cluster's facts, looked up by kind, namespace and name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import is_not
from typing import TypeVar, cast

import msgspec

from whypod.kube.base import Fact, FactKey
from whypod.kube.pods import Owner
from whypod.kube.queued_resources import RECORD_KINDS, QueuedResource, queued_resource
from whypod.kube.workloads import WORKLOAD_KINDS, Owned, Workload, WorkloadKey

F = TypeVar("F", bound=Fact)
_CHILD_KINDS = ("Job", "StatefulSet", "Deployment")


class LazyFact(msgspec.Struct, frozen=True, gc=False):
    """A stored fact that is decoded on first use. Most of a cluster's workloads are never asked about."""

    kind: str
    namespace: str
    name: str
    owner: Owner | None
    """A workload's owner, so that a chain of owners can be followed without decoding any of them."""

    def open(self) -> Fact:
        raise NotImplementedError


CatalogEntry = Fact | LazyFact
_ByName = dict[str, CatalogEntry]


def decoded_fact(entry: CatalogEntry) -> Fact:
    return entry.open() if isinstance(entry, LazyFact) else entry


class Catalog:
    """An immutable set of facts. `changed` returns a copy that shares everything that did not change."""

    def __init__(self, facts: Iterable[CatalogEntry] = ()) -> None:
        self._kinds: dict[str, dict[str, _ByName]] = {}
        self._owned_names: dict[tuple[str, str], dict[tuple[str, str], list[str]]] = {}
        self._queued: dict[str, tuple[list[object], dict[WorkloadKey, QueuedResource]]] = {}
        self._by_label: dict[str, dict[str, list[Workload]]] = {}
        self._apply(facts, ())

    def changed(self, upserts: Iterable[CatalogEntry] = (), removals: Iterable[FactKey] = ()) -> "Catalog":
        copy = Catalog()
        copy._kinds, copy._queued = dict(self._kinds), dict(self._queued)
        copy._apply(upserts, removals)
        return copy

    @property
    def fact_count(self) -> int:
        return sum(len(facts) for namespaces in self._kinds.values() for facts in namespaces.values())

    def get(self, fact_type: type[F], name: str, namespace: str = "") -> F | None:
        return cast("F | None", self.find(fact_type.__name__, namespace, name))

    def all(self, fact_type: type[F], namespace: str | None = None) -> Iterator[F]:
        return cast("Iterator[F]", self.of_kind(fact_type.__name__, namespace))

    def workload(self, key: WorkloadKey) -> Workload | None:
        fact = self.find(*key)
        if fact is None and (key.kind == "Job" or key.kind not in (*WORKLOAD_KINDS, "Pod")):
            return self._queued_resources(key.namespace).get(key)
        return fact if isinstance(fact, Workload) else None

    def _queued_resources(self, namespace: str) -> dict[WorkloadKey, QueuedResource]:
        """The custom resources that a queue holds, without those that have a Job or the like to be listed by."""
        sections: list[object] = [self._kinds.get(kind, {}).get(namespace) for kind in (*RECORD_KINDS, *_CHILD_KINDS)]
        known = self._queued.get(namespace)
        if known is None or any(map(is_not, known[0], sections)):
            records = (record for kind in RECORD_KINDS for record in self.of_kind(kind, namespace))
            found = {
                WorkloadKey(each.kind, namespace, each.name): each
                for each in filter(None, map(queued_resource, records))
                if not any(any(self.owned_by(each, kind)) for kind in _CHILD_KINDS)
            }
            known = self._queued[namespace] = sections, found
        return known[1]

    def workloads(self, kind: str, namespace: str | None = None) -> Iterator[Workload]:
        return cast("Iterator[Workload]", self.of_kind(kind, namespace))

    def ownership(self, key: WorkloadKey) -> Owned | None:
        """Look up a workload only to read its owner, without decoding it."""
        entry = self._kinds.get(key.kind, {}).get(key.namespace, {}).get(key.name)
        return cast("Owned | None", entry) if key.kind in WORKLOAD_KINDS else None

    def owned_by(self, parent: Workload, kind: str) -> Iterator[Workload]:
        """The workloads of a kind that `parent` controls."""
        facts = self._kinds.get(kind, {}).get(parent.namespace, {})
        # Indexed on first use, or asking for every workload of a namespace would take quadratic time.
        if (by_owner := self._owned_names.get((kind, parent.namespace))) is None:
            by_owner = {}
            for name, entry in facts.items():
                if owner := cast("Owned", entry).owner:
                    by_owner.setdefault((owner.kind, owner.name), []).append(name)
            self._owned_names[kind, parent.namespace] = by_owner
        for name in by_owner.get((parent.kind, parent.name), ()):
            yield cast("Workload", _decode_in_place(facts, name))

    def top_workloads(self) -> Iterator[Workload]:
        """The workloads that no other workload owns. The others, which are the majority, are not decoded."""
        for namespace in {namespace for kind in RECORD_KINDS for namespace in self._kinds.get(kind, ())}:
            yield from self._queued_resources(namespace).values()
        for kind in WORKLOAD_KINDS:
            for facts in self._kinds.get(kind, {}).values():
                for name, entry in facts.items():
                    owner = cast("Workload | LazyFact", entry).owner
                    if owner is None or owner.kind not in WORKLOAD_KINDS:
                        yield cast("Workload", _decode_in_place(facts, name))

    def top_workloads_labelled(self, key: str) -> Mapping[str, Sequence[Workload]]:
        """The top workloads by the value of a label, which is their own or their template's."""
        if (by_value := self._by_label.get(key)) is None:
            by_value = {}
            for workload in self.top_workloads():
                for value in {labels[key] for labels in (workload.labels, workload.template_labels) if key in labels}:
                    by_value.setdefault(value, []).append(workload)
            if by_value:  # Callers choose the key, so only those that occur are kept.
                self._by_label[key] = by_value
        return by_value

    def find(self, kind: str, namespace: str, name: str) -> Fact | None:
        facts = self._kinds.get(kind, {}).get(namespace, {})
        entry = facts.get(name)
        return _decode_in_place(facts, name) if isinstance(entry, LazyFact) else entry

    def of_kind(self, kind: str, namespace: str | None = None) -> Iterator[Fact]:
        namespaces = self._kinds.get(kind, {})
        for facts in namespaces.values() if namespace is None else [namespaces.get(namespace, {})]:
            for name, entry in facts.items():
                yield entry if isinstance(entry, Fact) else _decode_in_place(facts, name)

    def section(self, kind: str) -> Mapping[str, Mapping[str, object]] | None:
        """A kind's entries. The object stays the same until one of them changes, so it can key a derived index."""
        return self._kinds.get(kind)

    def has_any(self, kinds: Iterable[str]) -> bool:
        """Whether it has, or has had, a fact of any of these kinds."""
        return not self._kinds.keys().isdisjoint(kinds)

    def _apply(self, upserts: Iterable[CatalogEntry], removals: Iterable[FactKey]) -> None:
        copied: set[str | tuple[str, str]] = set()

        def writable(kind: str, namespace: str) -> _ByName:
            if kind not in copied:
                self._kinds[kind] = dict(self._kinds.get(kind, {}))
            if (kind, namespace) not in copied:
                self._kinds[kind][namespace] = dict(self._kinds[kind].get(namespace, {}))
                copied.update((kind, (kind, namespace)))
            return self._kinds[kind][namespace]

        for kind, namespace, name, uid in removals:
            present = self.find(kind, namespace, name)
            if present is not None and present.uid == uid:
                del writable(kind, namespace)[name]
        for fact in upserts:
            writable(fact.kind, fact.namespace)[fact.name] = fact


def _decode_in_place(facts: _ByName, name: str) -> Fact:
    """Decode an entry and keep the result. A race between threads is harmless: they store equal facts."""
    fact = facts[name] = decoded_fact(facts[name])
    return fact
