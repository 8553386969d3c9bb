"""A cluster's pods as a few layers: one large batch, and small ones for what has changed since.

A change copies two arrays and leaves the large batch's indexes alone. That is what makes both a new snapshot and a
hypothetical cheap.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, compress, repeat

import msgspec
import numpy as np

from whypod.core.deadlines import check_deadline, in_steps
from whypod.core.lazy import lazy
from whypod.kube.base import FactKey
from whypod.kube.cluster import Release
from whypod.kube.pods import Pod
from whypod.kube.selectors import LabelSelector
from whypod.kube.visibility import ALL_VISIBLE, VisibleNamespaces
from whypod.placement.state.columns import NO_ROWS, Indexes, Mask, Numbers, totals
from whypod.placement.state.pod_batch import PodBatch

NOWHERE = -1
# From this many on, a change is merged with the last layers, as far as those are not much larger.
_MANY_LAYERS, _MERGE_RATIO = 6, 2
# The first batch is rebuilt once the changes to it exceed both of these.
_REBUILD_SHARE, _REBUILD_FLOOR = 0.1, 500


@dataclass(frozen=True, eq=False)
class Layer:
    """A batch of pods as one state has it: which of them still exist, and on which node each one is."""

    batch: PodBatch
    alive: Mask
    node_rows: Indexes
    """The row of each slot's node, or `NOWHERE` if the pod is gone, unbound, or on an unknown node."""
    node_count: int
    _used: dict[tuple[str, bool], Numbers] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: PodBatch, row_of: dict[str, int]) -> "Layer":
        row_of_code = np.array([row_of.get(name, NOWHERE) for name in batch.node_names.values], np.intp)
        return cls(batch, np.ones(len(batch.pods), np.bool_), row_of_code[batch.node_names.codes], len(row_of))

    def placed(self, slots: Indexes) -> Indexes:
        """Keep only the slots whose pods are on a node."""
        return slots.compress(self.node_rows[slots] != NOWHERE) if len(slots) else slots

    def used(self, resource: str, for_scoring: bool) -> Numbers:
        key = (resource, for_scoring)
        if key not in self._used:
            self._used[key] = self._sum(key, np.flatnonzero(self.node_rows != NOWHERE))
        return self._used[key]

    def without(self, slots: Indexes) -> "Layer":
        if not len(slots):
            return self
        alive, node_rows = self.alive.copy(), self.node_rows.copy()
        alive[slots], node_rows[slots] = False, NOWHERE
        leaving = self.placed(slots)
        used = {key: amounts - self._sum(key, leaving) for key, amounts in list(self._used.items())}
        return Layer(self.batch, alive, node_rows, self.node_count, used)

    def moved(self, new_rows: Indexes, joined: dict[str, int], node_count: int) -> "Layer":
        """Return the layer after nodes have come or gone. `new_rows` has what has become of each former row."""
        # NOWHERE, as an index, finds itself at the end.
        node_rows = np.append(new_rows, NOWHERE).take(self.node_rows)
        arrived = self.batch.on_nodes(joined)
        arrived = arrived[self.alive[arrived]]
        node_rows[arrived] = [joined[self.batch.node_names[slot]] for slot in arrived.tolist()]
        layer, kept = Layer(self.batch, self.alive, node_rows, node_count), new_rows != NOWHERE
        for key, amounts in list(self._used.items()):
            layer._used[key] = layer._sum(key, arrived) + totals(new_rows[kept], amounts[kept], node_count)
        return layer

    def pods(self, slots: Indexes) -> list[Pod]:
        return list(map(self.batch.pods.__getitem__, slots[self.alive[slots]].tolist())) if len(slots) else []

    def build_indexes_like(self, model: "Layer") -> None:
        self.batch.build_indexes_like(model.batch)
        for key in list(model._used):
            self.used(*key)

    def _sum(self, key: tuple[str, bool], slots: Indexes) -> Numbers:
        amounts = self.batch.requests(key[0], slots, for_scoring=key[1])
        return totals(self.node_rows[slots], amounts, self.node_count)


class PodSelection(msgspec.Struct, frozen=True, eq=False, dict=True):
    """Some of the pods that are on nodes, as their slots in each layer of a table."""

    table: "PodTable"
    slots: list[Indexes]

    def __len__(self) -> int:
        return sum(map(len, self.slots))

    def __and__(self, other: "PodSelection") -> "PodSelection":
        pairs = zip(self.slots, other.slots, strict=True)
        return PodSelection(self.table, [own[np.isin(own, others, kind="table")] for own, others in pairs])

    @lazy
    def node_rows(self) -> Indexes:
        """The row of each pod's node."""
        return np.concatenate([layer.node_rows[slots] for layer, slots in self._parts()])

    @lazy
    def per_node(self) -> Numbers:
        """How many of the pods each node has."""
        return np.bincount(self.node_rows, minlength=self.table.node_count)

    def where(self, keep: Callable[[PodBatch, Indexes], Mask]) -> "PodSelection":
        return self._narrowed(lambda layer, slots: keep(layer.batch, slots))

    def visible_only(self) -> "PodSelection":
        """Keep only the pods that the caller may see."""
        visible = self.table.visible
        return (
            self if visible.has_all_namespaces else self.where(lambda batch, slots: batch.restricted_to(visible, slots))
        )

    def on(self, nodes: Mask) -> "PodSelection":
        """Keep only the pods on these nodes."""
        return self._narrowed(lambda layer, slots: nodes.take(layer.node_rows[slots]))

    def pods(self, limit: int | None = None) -> list[Pod]:
        found = [pod for layer, slots in self._parts() if len(slots) for pod in layer.pods(np.sort(slots)[:limit])]
        return sorted(found, key=lambda pod: (pod.namespace, pod.name))[:limit]

    def located(self) -> Iterator[tuple[Pod, int]]:
        """Yield each pod with its node's row, in no particular order."""
        pods = (pod for layer, slots in self._parts() for pod in layer.pods(slots))
        return zip(pods, self.node_rows.tolist(), strict=True)

    def _narrowed(self, keep: Callable[[Layer, Indexes], Mask]) -> "PodSelection":
        kept = [slots.compress(keep(layer, slots)) if len(slots) else slots for layer, slots in self._parts()]
        return PodSelection(self.table, kept)

    def _parts(self) -> Iterator[tuple[Layer, Indexes]]:
        return zip(self.table.layers, self.slots, strict=True)


class PodTable:
    """All of a cluster's pods, whatever the caller's scope. Immutable. Advice uses `visible_pods` instead."""

    def __init__(self, layers: Sequence[Layer], row_of: dict[str, int], visible: VisibleNamespaces) -> None:
        self.layers = layers
        self.visible = visible
        self.row_of = row_of
        self.node_count = len(row_of)
        self.release = layers[0].batch.release
        self._used: dict[tuple[str, bool], Numbers] = {}
        self._free: dict[str, tuple[Numbers, Numbers, int]] = {}

    @classmethod
    def of(
        cls, pods: Sequence[Pod], row_of: dict[str, int], release: Release, visible: VisibleNamespaces = ALL_VISIBLE
    ) -> "PodTable":
        return cls([Layer.of(PodBatch(pods, release), row_of)], row_of, visible)

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(layer.alive)) for layer in self.layers)

    def __iter__(self) -> Iterator[Pod]:
        return chain.from_iterable(in_steps(compress(each.batch.pods, each.alive.tobytes())) for each in self.layers)

    @lazy
    def nominated(self) -> list[Pod]:
        return self.listed(lambda batch: batch.nominated)

    def find(self, namespace: str, name: str) -> Pod | None:
        place = self._locate(namespace, name)
        return self.layers[place[0]].batch.pods[place[1]] if place else None

    def listed(self, slots_in: Callable[[PodBatch], Indexes | list[int]]) -> list[Pod]:
        """Return the pods, bound or not, whose slots a function finds in each batch."""
        return [pod for layer in self.layers for pod in layer.pods(np.asarray(slots_in(layer.batch), np.intp))]

    def select(self, slots_in: Callable[[PodBatch], Indexes | list[int]]) -> PodSelection:
        """Select the pods on nodes whose slots a function finds in each batch."""
        check_deadline()
        return PodSelection(self, [layer.placed(np.asarray(slots_in(layer.batch), np.intp)) for layer in self.layers])

    def matching(self, selector: LabelSelector | None, namespaces: Collection[str] | None) -> PodSelection:
        return self.select(lambda batch: NO_ROWS if selector is None else batch.matching(selector, namespaces))

    def on_nodes(self, names: Collection[str]) -> list[Pod]:
        return self.listed(lambda batch: batch.on_nodes(names))

    def users(self, resource: str, node_name: str) -> Iterator[tuple[Pod, int]]:
        """Yield the pods on a node, with what each requests of a resource."""
        for layer in self.layers:
            if len(slots := layer.placed(layer.batch.on_nodes([node_name]))):
                yield from zip(layer.pods(slots), layer.batch.requests(resource, slots).tolist(), strict=True)

    def used(self, resource: str, *, for_scoring: bool = False) -> Numbers:
        """Return what the pods on each node request of a resource in total."""
        key = (resource, for_scoring)
        if key not in self._used:
            first, *rest = (layer.used(*key) for layer in self.layers)
            self._used[key] = sum(rest, first)
        return self._used[key]

    def free(self, resource: str, allocatable: Numbers) -> tuple[Numbers, int]:
        """Return what the pods leave of each node's allocatable amount, and the least that they leave on any node."""
        kept = self._free.get(resource)
        # States with different nodes may share a table of pods.
        if kept is None or kept[0] is not allocatable:
            free = allocatable - self.used(resource)
            kept = self._free[resource] = allocatable, free, int(free[free.argmin()]) if len(free) else 0
        return kept[1:]

    def with_layers(self, layers: Sequence[Layer]) -> "PodTable":
        return PodTable(layers, self.row_of, self.visible)

    def without(self, selection: PodSelection) -> "PodTable":
        layers = [layer.without(slots) for layer, slots in zip(self.layers, selection.slots, strict=True)]
        return self.with_layers(layers)

    def changed(self, upserts: Sequence[Pod] = (), removals: Sequence[FactKey] = ()) -> "PodTable":
        if not upserts and not removals:
            return self
        leaving: list[set[int]] = [set() for _ in self.layers]
        # A pod takes the place of any other of its name, while a removal is meant for one uid.
        places = chain((key[1:] for key in removals), ((pod.namespace, pod.name, None) for pod in upserts))
        for namespace, name, uid in in_steps(places):
            place = self._locate(namespace, name)
            if place and uid in (None, self.layers[place[0]].batch.pods[place[1]].uid):
                leaving[place[0]].add(place[1])
        layers = [layer.without(np.fromiter(slots, np.intp)) for layer, slots in zip(self.layers, leaving, strict=True)]
        return self.with_layers(self._stacked(layers, upserts, merge=len(layers) >= _MANY_LAYERS))

    def for_nodes(self, row_of: dict[str, int]) -> "PodTable":
        """Return the same pods after nodes have come or gone."""
        if row_of is self.row_of:
            return self
        new_rows = np.fromiter(map(row_of.get, self.row_of, repeat(NOWHERE)), np.intp, self.node_count)
        joined = {name: row_of[name] for name in row_of.keys() - self.row_of.keys()}
        return PodTable([layer.moved(new_rows, joined, len(row_of)) for layer in self.layers], row_of, self.visible)

    def rebuilt(self, threshold_factor: float = 1) -> "PodTable":
        """Return the pods as one batch if enough has changed for that to pay. `threshold_factor` raises the bar."""
        first = self.layers[0]
        changes = np.count_nonzero(~first.alive) + sum(len(layer.alive) for layer in self.layers[1:])
        if changes <= threshold_factor * max(_REBUILD_FLOOR, _REBUILD_SHARE * len(first.alive)):
            return self
        return PodTable.of(list(self), self.row_of, self.release, self.visible)

    def merged(self) -> "PodTable":
        """Merge the last layers if they are of similar size, so that a pod is indexed only a few times."""
        *layers, last = self.layers
        if len(layers) < 2 or len(layers[-1].alive) > _MERGE_RATIO * len(last.alive):
            return self
        return self.with_layers(self._stacked(layers, list(self.with_layers([last])), merge=True))

    def build_indexes_like(self, model: "PodTable") -> None:
        for layer in self.layers:
            layer.build_indexes_like(model.layers[0])

    def _stacked(self, layers: list[Layer], pods: Sequence[Pod], *, merge: bool) -> list[Layer]:
        while merge and len(layers) > 1 and len(layers[-1].alive) <= _MERGE_RATIO * len(pods):
            layers, pods = layers[:-1], [*self.with_layers(layers[-1:]), *pods]
        return [*layers, Layer.of(PodBatch(pods, self.release), self.row_of)] if pods else layers

    def _locate(self, namespace: str, name: str) -> tuple[int, int] | None:
        for index, layer in enumerate(self.layers):
            slot = layer.batch.slot_of.get(namespace, {}).get(name)
            if slot is not None and layer.alive[slot]:
                return index, slot
        return None
