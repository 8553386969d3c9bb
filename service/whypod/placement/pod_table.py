"""A cluster's pods as a few layers: one large batch, and small ones for what has changed since.

A change copies two arrays and leaves the large batch's indexes alone. That is what makes both a new snapshot and a
hypothetical cheap.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from whypod.kube.base import FactKey
from whypod.kube.cluster import Release
from whypod.kube.pods import Pod
from whypod.kube.selectors import LabelSelector
from whypod.kube.sight import FULL_SIGHT, Sight
from whypod.placement.columns import NO_ROWS, Indexes, Mask, Numbers, totals
from whypod.placement.pod_batch import PodBatch

_NOWHERE = -1
_MOST_LAYERS = 5
# The first batch is rebuilt once the changes to it exceed both of these.
_REBUILD_SHARE, _REBUILD_FLOOR = 0.1, 500


@dataclass(frozen=True, eq=False)
class Layer:
    batch: PodBatch
    alive: Mask
    node_rows: Indexes
    """For each slot, the row of the pod's node. `_NOWHERE` when it is gone, unbound, or on an unknown node."""
    node_count: int
    _used: dict[tuple[str, bool], Numbers] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: PodBatch, row_of: dict[str, int], alive: Mask | None = None) -> "Layer":
        alive = np.ones(len(batch.pods), np.bool_) if alive is None else alive
        row_of_code = np.array([row_of.get(name, _NOWHERE) for name in batch.node_names.values], np.intp)
        return cls(batch, alive, np.where(alive, row_of_code[batch.node_names.codes], _NOWHERE), len(row_of))

    def placed(self, slots: Indexes) -> Indexes:
        return np.compress(self.node_rows[slots] != _NOWHERE, slots)

    def used(self, resource: str, for_scoring: bool) -> Numbers:
        key = (resource, for_scoring)
        if key not in self._used:
            self._used[key] = self._sum(key, np.flatnonzero(self.node_rows != _NOWHERE))
        return self._used[key]

    def without(self, slots: Indexes) -> "Layer":
        if not len(slots):
            return self
        alive, node_rows = self.alive.copy(), self.node_rows.copy()
        alive[slots], node_rows[slots] = False, _NOWHERE
        leaving = self.placed(slots)
        used = {key: amounts - self._sum(key, leaving) for key, amounts in list(self._used.items())}
        return Layer(self.batch, alive, node_rows, self.node_count, used)

    def pods(self, slots: Indexes) -> list[Pod]:
        return [self.batch.pods[slot] for slot in slots[self.alive[slots]].tolist()]

    def _sum(self, key: tuple[str, bool], slots: Indexes) -> Numbers:
        amounts = self.batch.requests(key[0], slots, for_scoring=key[1])
        return totals(self.node_rows[slots], amounts, self.node_count)


@dataclass(frozen=True, eq=False)
class Selection:
    """Some of the pods that are on nodes."""

    table: "PodTable"
    slots: list[Indexes]

    def __len__(self) -> int:
        return sum(map(len, self.slots))

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(self.table, [np.intersect1d(*pair) for pair in zip(self.slots, other.slots, strict=True)])

    @cached_property
    def per_node(self) -> Numbers:
        node_rows = [layer.node_rows[slots] for layer, slots in self._parts()]
        return np.bincount(np.concatenate(node_rows), minlength=self.table.node_count).astype(np.int64)

    def where(self, keep: Callable[[PodBatch], Mask]) -> "Selection":
        return Selection(self.table, [slots[keep(layer.batch)[slots]] for layer, slots in self._parts()])

    def seen(self) -> "Selection":
        """Those that the reader may be told about."""
        sight = self.table.sight
        return self if sight.has_all_namespaces else self.where(lambda batch: batch.seen_with(sight))

    def on(self, nodes: Mask) -> "Selection":
        return Selection(self.table, [slots[nodes[layer.node_rows[slots]]] for layer, slots in self._parts()])

    def pods(self, limit: int | None = None) -> list[Pod]:
        found = [pod for layer, slots in self._parts() for pod in layer.pods(np.sort(slots)[:limit])]
        return sorted(found, key=lambda pod: (pod.namespace, pod.name))[:limit]

    def _parts(self) -> Iterator[tuple[Layer, Indexes]]:
        return zip(self.table.layers, self.slots, strict=True)


class PodTable:
    """Immutable."""

    def __init__(self, layers: Sequence[Layer], row_of: dict[str, int], sight: Sight) -> None:
        self.layers = layers
        self.sight = sight
        self.row_of = row_of
        self.node_count = len(row_of)
        self.release = layers[0].batch.release

    @classmethod
    def of(cls, pods: Sequence[Pod], row_of: dict[str, int], release: Release, sight: Sight = FULL_SIGHT) -> "PodTable":
        return cls([Layer.of(PodBatch(pods, release), row_of)], row_of, sight)

    def __len__(self) -> int:
        return sum(int(np.count_nonzero(layer.alive)) for layer in self.layers)

    def __iter__(self) -> Iterator[Pod]:
        return iter(self.listed(lambda batch: np.arange(len(batch.pods))))

    def find(self, namespace: str, name: str) -> Pod | None:
        place = self._locate(namespace, name)
        return self.layers[place[0]].batch.pods[place[1]] if place else None

    def listed(self, slots_in: Callable[[PodBatch], Indexes | list[int]]) -> list[Pod]:
        """The pods, bound or not, that a look-up finds in each batch."""
        return [pod for layer in self.layers for pod in layer.pods(np.asarray(slots_in(layer.batch), np.intp))]

    def select(self, slots_in: Callable[[PodBatch], Indexes | list[int]]) -> Selection:
        """The pods on nodes that a look-up finds in each batch."""
        return Selection(self, [layer.placed(np.asarray(slots_in(layer.batch), np.intp)) for layer in self.layers])

    def matching(self, selector: LabelSelector | None, namespaces: Collection[str] | None) -> Selection:
        return self.select(lambda batch: NO_ROWS if selector is None else batch.matching(selector, namespaces))

    def on_nodes(self, names: Collection[str]) -> list[Pod]:
        def slots_in(batch: PodBatch) -> Indexes:
            column = batch.node_names
            return column.rows_with([column.code_of[name] for name in names if name in column.code_of])

        return self.listed(slots_in)

    def used(self, resource: str, *, for_scoring: bool = False) -> Numbers:
        """What the pods on each node request of a resource."""
        first, *rest = (layer.used(resource, for_scoring) for layer in self.layers)
        return sum(rest, first)

    def with_layers(self, layers: Sequence[Layer]) -> "PodTable":
        return PodTable(layers, self.row_of, self.sight)

    def without(self, selection: Selection) -> "PodTable":
        layers = [layer.without(slots) for layer, slots in zip(self.layers, selection.slots, strict=True)]
        return self.with_layers(layers)

    def changed(self, upserts: Sequence[Pod] = (), removals: Sequence[FactKey] = ()) -> "PodTable":
        if not upserts and not removals:
            return self
        leaving: list[set[int]] = [set() for _ in self.layers]
        # A pod takes the place of any other of its name, while a removal is meant for one uid.
        for namespace, name, uid in [*(key[1:] for key in removals), *((p.namespace, p.name, None) for p in upserts)]:
            place = self._locate(namespace, name)
            if place and uid in (None, self.layers[place[0]].batch.pods[place[1]].uid):
                leaving[place[0]].add(place[1])
        layers = [layer.without(np.fromiter(slots, np.intp)) for layer, slots in zip(self.layers, leaving, strict=True)]
        if len(layers) >= _MOST_LAYERS:
            layers, upserts = layers[:1], [*self.with_layers(layers[1:]), *upserts]
        if upserts:
            layers.append(Layer.of(PodBatch(upserts, self.release), self.row_of))
        return self.with_layers(layers)

    def for_nodes(self, row_of: dict[str, int]) -> "PodTable":
        """The same pods, after nodes have come or gone."""
        if row_of is self.row_of:
            return self
        return PodTable([Layer.of(layer.batch, row_of, layer.alive) for layer in self.layers], row_of, self.sight)

    def compacted(self) -> "PodTable":
        """Rebuilt as one batch, if enough has changed for that to pay."""
        first = self.layers[0]
        changes = np.count_nonzero(~first.alive) + sum(len(layer.alive) for layer in self.layers[1:])
        if changes <= max(_REBUILD_FLOOR, _REBUILD_SHARE * len(first.alive)):
            return self
        return PodTable.of(list(self), self.row_of, self.release, self.sight)

    def _locate(self, namespace: str, name: str) -> tuple[int, int] | None:
        for index, layer in enumerate(self.layers):
            slot = layer.batch.slot_of.get(namespace, {}).get(name)
            if slot is not None and layer.alive[slot]:
                return index, slot
        return None
