"""The devices that a cluster's drivers publish, as columns. A device's row is its place in the allocator's order."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from whypod.core.caches import CacheOwner, cached
from whypod.core.deadlines import check_deadline, in_steps
from whypod.core.grouping import grouped
from whypod.core.lazy import lazy
from whypod.kube import releases
from whypod.kube.catalog import Catalog
from whypod.kube.cluster import Release
from whypod.kube.device_selectors import Selector, SelectorFailure, compile_selector
from whypod.kube.devices import (
    Attribute,
    Device,
    DeviceClass,
    DeviceId,
    DeviceSelector,
    DeviceTaint,
    DeviceTaintRule,
    NodeAccess,
    ResourceSlice,
)
from whypod.kube.quantity import Quantity, thousandths
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Column, Indexes, Mask, Numbers, rows
from whypod.placement.state.node_table import NodeTable

_SOURCE_KINDS = ("ResourceSlice", "DeviceTaintRule", "DeviceClass")
_LARGEST_COUNTER = 2**55


@dataclass(frozen=True, slots=True)
class PoolFault:
    """A pool whose slices are incomplete, as while its driver updates them, or contradict each other."""

    driver: str
    pool: str
    problem: str
    """What is wrong, worded to follow the pool's name."""
    is_invalid: bool
    accesses: frozenset[NodeAccess]
    rows: range

    def __str__(self) -> str:
        return f"pool {self.driver}/{self.pool} {self.problem}"


@dataclass(frozen=True, eq=False, slots=True)
class SelectorResults:
    """What one selector makes of every device."""

    matching: Mask
    failing: Mask
    by_code: list[bool | SelectorFailure]
    codes: Indexes

    def failure(self, row: int) -> SelectorFailure | None:
        result = self.by_code[self.codes[row]]
        return result if isinstance(result, SelectorFailure) else None


@dataclass(frozen=True, eq=False, slots=True)
class Counters:
    """The counters that partitions share, and who uses how much of them. Amounts are in thousandths."""

    names: list[str]
    limits: Numbers
    scopes: Indexes
    """For each counter, a number for the pool that it is in."""
    uses: dict[int, tuple[tuple[int, int], ...]]
    """By a device's row, the counters that it uses, each with the amount."""
    flat_uses: Numbers
    """The same as three columns: the device's row, the counter and the amount."""


class DeviceTable(CacheOwner):
    """The devices of the newest generation of every pool. It is immutable, and shared by all scopes."""

    def __init__(self, catalog: Catalog, release: Release) -> None:
        # A table is found by the ids of these, so it must keep them alive.
        self._sources = [catalog.section(kind) for kind in _SOURCE_KINDS]
        self.release = release
        self.slices: list[ResourceSlice] = []
        """The slice of each device."""
        self.devices: list[Device] = []
        self.faults: list[PoolFault] = []
        self._pools: list[tuple[list[ResourceSlice], range]] = []
        for pool in _pools(catalog, release):
            start = len(self.devices)
            for each in pool:
                self.slices += [each] * len(each.devices)
                self.devices += each.devices
            self._pools.append((pool, own_rows := range(start, len(self.devices))))
            self.faults += _faults(pool, own_rows)
        self.classes = {each.name: each for each in catalog.all(DeviceClass)}
        self._rules = sorted(catalog.all(DeviceTaintRule), key=lambda rule: rule.name)

    def __len__(self) -> int:
        return len(self.devices)

    def id_of(self, row: int) -> DeviceId:
        return self.slices[row].id_of(self.devices[row])

    def mask_of(self, device_rows: Sequence[int]) -> Mask:
        mask = np.zeros(len(self), np.bool_)
        mask[list(device_rows)] = True
        return mask

    @lazy
    def rows_of(self) -> dict[DeviceId, list[int]]:
        """The rows of each device. It has several only if its name is used twice."""
        return grouped(range(len(self)), self.id_of)

    @lazy
    def accesses(self) -> Column[NodeAccess]:
        return Column(device.access or each.access for each, device in zip(self.slices, self.devices, strict=True))

    @lazy
    def drivers(self) -> Column[str]:
        return Column(each.driver for each in self.slices)

    @lazy
    def shareable(self) -> Mask:
        return np.array([device.allow_multiple_allocations for device in self.devices], np.bool_)

    @lazy
    def attribute_names(self) -> list[str]:
        """The names of all attributes, as the drivers wrote them: with a domain or without."""
        return sorted(set().union(*(device.attributes for device in self.devices)))

    @lazy
    def capacity_names(self) -> list[str]:
        return sorted(set().union(*(device.capacity for device in self.devices)))

    @cached()
    def attribute(self, name: str) -> Column[Attribute | None]:
        """Each device's attribute with this name as its driver wrote it."""
        return Column(device.attributes.get(name) for device in self.devices)

    @cached()
    def capacity(self, name: str) -> Column[Quantity | None]:
        return Column(device.capacity[name].value if name in device.capacity else None for device in self.devices)

    @cached()
    def qualified_attribute(self, name: str) -> Column[Attribute | None]:
        """Each device's attribute of the name `domain/name`, which the domain's own driver may write without it."""
        domain, _, short = name.partition("/")
        return Column(
            device.attributes.get(name) or (device.attributes.get(short) if each.driver == domain else None)
            for each, device in zip(self.slices, self.devices, strict=True)
        )

    @cached()
    def select(self, expression: str) -> SelectorResults:
        """Evaluate a selector once for each group of devices that it cannot tell apart.

        Raises `UnsupportedSelectorError`.
        """
        selector = compile_selector(expression)
        attributes = tuple(filter(selector.reads, self.attribute_names))
        capacities = tuple(filter(selector.reads, self.capacity_names))
        first_rows, codes = self._groups(attributes, capacities)
        results = [self._run(selector, row, attributes, capacities) for row in in_steps(first_rows, 50)]
        matching = np.array([each is True for each in results], np.bool_)
        failing = np.array([isinstance(each, SelectorFailure) for each in results], np.bool_)
        return SelectorResults(matching[codes], failing[codes], results, codes)

    @cached(size=32)
    def _groups(self, attributes: tuple[str, ...], capacities: tuple[str, ...]) -> tuple[list[int], Indexes]:
        """Group the devices that agree in these. Returns a row of each group, and each device's group."""
        codes = self.drivers.codes.astype(np.intp) * 2 + self.shareable
        columns: list[Column[Any]] = [*map(self.attribute, attributes), *map(self.capacity, capacities)]
        for column in columns:
            codes = np.unique(codes * len(column.values) + column.codes, return_inverse=True)[1]
        _, first_rows, codes = np.unique(codes, return_index=True, return_inverse=True)
        return first_rows.tolist(), codes

    def _run(
        self, selector: Selector, row: int, attributes: Sequence[str], capacities: Sequence[str]
    ) -> bool | SelectorFailure:
        device = self.devices[row]
        return selector.matches(
            self.slices[row].driver,
            {name: device.attributes[name] for name in attributes if name in device.attributes},
            {name: device.capacity[name].value for name in capacities if name in device.capacity},
            device.allow_multiple_allocations,
        )

    @lazy
    def taints(self) -> Column[tuple[DeviceTaint, ...]]:
        """Each device's taints: its driver's, and then those of the rules. Raises `UnsupportedSelectorError`."""
        found = [device.taints for device in self.devices]
        for rule in self._rules:
            check_deadline()
            for row in self.rows_tainted_by(rule):
                found[row] = (*found[row], rule.taint)
        return Column(found)

    def rows_tainted_by(self, rule: DeviceTaintRule) -> list[int]:
        wanted, selectors = rule.selector, list[DeviceSelector]()
        if wanted is None:
            return [] if self.release in releases.TAINT_RULES_NEED_SELECTOR else list(range(len(self)))
        if wanted.device_class_name:
            if wanted.device_class_name not in self.classes:
                return []
            selectors += self.classes[wanted.device_class_name].selectors
        mask = self.drivers.among([wanted.driver]) if wanted.driver else np.ones(len(self), np.bool_)
        if wanted.pool:
            mask &= self._pool_names.among([wanted.pool])
        for selector in (*selectors, *wanted.selectors):
            mask &= self.select(selector.cel.expression).matching
        return [row for row in rows(mask) if wanted.device in ("", self.devices[row].name)]

    @lazy
    def _pool_names(self) -> Column[str]:
        return Column(each.pool for each in self.slices)

    @lazy
    def counters(self) -> Counters:
        names, limits, scopes, uses = list[str](), list[int](), list[int](), {}
        for scope, (pool, own_rows) in enumerate(self._pools):
            index_of = {}
            for each in pool:
                for set_name, counters in each.shared_counters.items():
                    for name, limit in counters.items():
                        # Up to 1.34 a set belongs to one slice, and another slice may use its name again.
                        index_of[each.name, set_name, name] = index_of["", set_name, name] = len(names)
                        names.append(name)
                        limits.append(_amount(limit))
                        scopes.append(scope)
            for row in own_rows if index_of else ():
                uses[row] = tuple(
                    (index_of.get((self.slices[row].name, set_name, name), last), _amount(used))
                    for set_name, counters in self.devices[row].consumes_counters.items()
                    for name, used in counters.items()
                    if (last := index_of.get(("", set_name, name))) is not None
                )
        flat = np.array([(row, *use) for row, own in uses.items() for use in own], np.int64).reshape(-1, 3).T
        return Counters(names, np.array(limits, np.int64), np.array(scopes, np.intp), uses, flat)


def _amount(quantity: Quantity) -> int:
    return min(thousandths(quantity), _LARGEST_COUNTER)


def _pools(catalog: Catalog, release: Release) -> list[list[ResourceSlice]]:
    """Return the slices of each pool's newest generation. Older releases look only at those that reach the node."""
    is_whole = release in releases.DEVICE_POOLS_CHECKED_WHOLE

    def pool_of(each: ResourceSlice) -> Hashable:
        return each.driver, each.pool, is_whole or each.access

    ordered = sorted(catalog.all(ResourceSlice), key=lambda each: (each.driver, each.pool, each.name))
    pools = []
    for slices in grouped(ordered, pool_of).values():
        newest = max(each.generation for each in slices)
        pools.append([each for each in slices if each.generation == newest])
        if release in releases.BINDING_SLICES_TRIED_LAST:
            pools[-1].sort(key=_has_binding_conditions)
    return sorted(pools, key=lambda pool: any(map(_has_binding_conditions, pool)))


def _has_binding_conditions(resource_slice: ResourceSlice) -> bool:
    return any(device.binding_conditions for device in resource_slice.devices)


def _faults(pool: list[ResourceSlice], own_rows: range) -> list[PoolFault]:
    first, devices = pool[0], [device for each in pool for device in each.devices]
    problems = []
    if len(pool) != first.slice_count:
        problems.append((f"has {len(pool)} of its {first.slice_count} slices", False))
    if len({device.name for device in devices}) < len(devices):
        [(name, _)] = Counter(device.name for device in devices).most_common(1)
        problems.append((f"is invalid: duplicate device name {name}", True))
    elif not problems:
        known = {name for each in pool for name in each.shared_counters}
        unknown = [name for device in devices for name in device.consumes_counters if name not in known]
        problems += [(f"is invalid: counter set {name} not found", True) for name in unknown[:1]]
    if not problems:
        return []
    accesses = frozenset([*(each.access for each in pool), *(device.access for device in devices if device.access)])
    return [PoolFault(first.driver, first.pool, *problem, accesses, own_rows) for problem in problems]


class DevicesOnNodes:
    """Which devices each node can use."""

    def __init__(self, table: DeviceTable, nodes: NodeTable) -> None:
        self.table, self.nodes = table, nodes
        column, nowhere = table.accesses, len(nodes)
        only_nodes: list[int] = []
        self.shared: list[tuple[Mask, Indexes]] = []
        """The devices that several nodes can use, in groups, each after those nodes."""
        for code, access in enumerate(column.values):
            reached = [nodes.row_of.get(access.node_name, nowhere)] if access.node_name else rows(self.reached(access))
            only_nodes.append(reached[0] if len(reached) == 1 else nowhere)
            if len(reached) > 1:
                self.shared.append((self.reached(access), column.with_codes([code]).nonzero()[0]))
        self.node_rows: Indexes = np.array(only_nodes, np.intp)[column.codes]
        """The one node that can use each device. If there is no such node, it is the row after the last node's."""

    def reached(self, access: NodeAccess) -> Mask:
        if access.node_name:
            return self.nodes.named([access.node_name])
        return (
            self.nodes.matching(access.node_selector)
            if access.all_nodes or access.node_selector
            else self.nodes.nowhere()
        )

    def count(self, devices: Mask) -> Numbers:
        """For each node, how many of these devices it can use."""
        counts = np.bincount(self.node_rows[devices], minlength=len(self.nodes) + 1)[:-1]
        for nodes, shared_rows in self.shared:
            counts += nodes * np.count_nonzero(devices[shared_rows])
        return counts

    def devices_of(self, nodes: Mask) -> Mask:
        """The devices that any of these nodes can use."""
        mask: Mask = np.append(nodes, False)[self.node_rows]
        for group in np.flatnonzero(self._groups_by_node[nodes].any(axis=0)) if self.shared else ():
            mask[self.shared[group][1]] = True
        return mask

    @lazy
    def _groups_by_node(self) -> Mask:
        """A line for each node, which says whether it reaches each group of `shared`."""
        return np.stack([reached for reached, _ in self.shared], axis=1)

    @lazy
    def by_node(self) -> Indexes:
        """The rows of the devices, in the order of `node_rows`."""
        return np.argsort(self.node_rows, kind="stable")

    @lazy
    def faults(self) -> list[tuple[PoolFault, Mask]]:
        """The faulty pools, each with the nodes that it reaches."""
        return [(each, np.logical_or.reduce(list(map(self.reached, each.accesses)))) for each in self.table.faults]

    @lazy
    def with_invalid_pool(self) -> Mask:
        """The nodes that a pool reaches which is invalid. An incomplete one is not looked at that closely."""
        incomplete = {(each.driver, each.pool) for each in self.table.faults if not each.is_invalid}
        invalid = (nodes for each, nodes in self.faults if (each.driver, each.pool) not in incomplete)
        mask: Mask = np.logical_or.reduce([self.nodes.nowhere(), *invalid])
        return mask


_TABLES: WeakValueDictionary[Hashable, DeviceTable] = WeakValueDictionary()


def devices_on_nodes(state: ClusterState) -> DevicesOnNodes:
    """Return a state's devices. States with the same slices, classes and rules share one table."""
    key = state.release, *(id(state.catalog.section(kind)) for kind in _SOURCE_KINDS)
    if (table := _TABLES.get(key)) is None:
        table = _TABLES[key] = DeviceTable(state.catalog, state.release)
    return _on_nodes(state.nodes, table)


@cached(size=3)
def _on_nodes(nodes: NodeTable, table: DeviceTable) -> DevicesOnNodes:
    return DevicesOnNodes(table, nodes)
