"""Writes a span for each taint on a device, whether its ResourceSlice has it or a DeviceTaintRule adds it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.history.spans import EndReason, NodeState
from whypod.kube import releases
from whypod.kube.base import Fact
from whypod.kube.cluster import SKIPPED, ClusterInfo, parse_release
from whypod.kube.device_selectors import UnsupportedSelectorError, compile_selector
from whypod.kube.devices import Device, DeviceClass, DeviceTaintRule, DeviceTaintSelector, ResourceSlice
from whypod.store.codec.contents import Contents
from whypod.store.codec.fact_rows import FactDecoder
from whypod.store.db.database import using
from whypod.store.db.tables import device_taint_spans, facts, facts_open, node_spans
from whypod.store.writing.batch import Batch, Values
from whypod.store.writing.facts import FactWriter
from whypod.store.writing.nodes import NodePlace
from whypod.store.writing.observations import ObjectObservation

_SLICE, _RULE, _CLASS = ResourceSlice.__name__, DeviceTaintRule.__name__, DeviceClass.__name__
DEVICE_TAINT_KINDS = (_SLICE, _RULE, _CLASS)
"""The kinds that decide which devices have which taints."""

_EVERY_DEVICE = DeviceTaintSelector()

_Pool = tuple[str, str]
"""A driver, and the name of one of its pools of devices."""


class FactChange(NamedTuple):
    at: Millis
    before: Fact | None
    after: Fact | None


class ChangeKeeper(FactWriter):
    """A `FactWriter` that also adds each change to a list."""

    def __init__(self, batch: Batch, kind: str, changes: list[FactChange]) -> None:
        super().__init__(batch, kind)
        self._changes = changes

    def record(self, uid: str, observation: ObjectObservation) -> bool:
        before = self.live_fact(uid)
        if has_changed := super().record(uid, observation):
            self._changes.append(FactChange(observation.at, before, observation.fact))
        return has_changed


class _SpanKey(NamedTuple):
    """What a span is of, within its pool. The fields are named after their columns."""

    device: str
    node_name: str
    rule: str
    key: str
    effect: str
    value: str


class DeviceTaintWriter:
    """Brings the spans up to date with one snapshot's changes. `info` is what was stored before that snapshot."""

    def __init__(
        self,
        batch: Batch,
        info: ClusterInfo,
        version: str,
        watched_until: Millis | None,
        nodes: Mapping[str, NodePlace],
    ) -> None:
        self._batch = batch
        self._nodes = dict(nodes)
        release = parse_release(version or info.version)
        self._needs_selectors = release is not None and release in releases.TAINT_RULES_NEED_SELECTOR
        self._known_until = {kind: _known_until(info, kind, watched_until) for kind in (_SLICE, _RULE)}
        self._slices: defaultdict[_Pool, dict[str, ResourceSlice]] = defaultdict(dict)
        self._rules: dict[str, DeviceTaintRule] = {}
        self._classes: dict[str, DeviceClass] = {}
        self._open_spans: defaultdict[_Pool, dict[_SpanKey, Values]] = defaultdict(dict)

    def write(self, changes: list[FactChange]) -> None:
        self._read_open_spans()
        self._apply(FactChange(0, None, rule) for rule in self._stored(_RULE))
        # Most clusters have no device taint at all, and their slices need not be read.
        if not (self._open_spans or self._rules or any(_has_taints(change.after) for change in changes)):
            return
        self._apply(FactChange(0, None, fact) for kind in (_SLICE, _CLASS) for fact in self._stored(kind))
        for at, group in groupby(sorted(changes, key=attrgetter("at")), attrgetter("at")):
            together = list(group)
            changed = (fact for change in together for fact in (change.before, change.after) if fact)
            published = {pool: self._published(pool).keys() for pool in self._pools_concerned(changed)}
            self._apply(together)
            for pool, names in published.items():
                self._update_pool(pool, at, set(names))

    def _pools_concerned(self, changed: Iterable[Fact]) -> set[_Pool]:
        pools: set[_Pool] = set()
        for fact in changed:
            if isinstance(fact, ResourceSlice):
                pools.add((fact.driver, fact.pool))
            elif isinstance(fact, DeviceTaintRule):
                pools.update(pool for pool in self._slices if _may_select(fact, pool))
            else:
                pools.update(self._slices)
        return pools

    def _apply(self, changes: Iterable[FactChange]) -> None:
        for _, before, after in changes:
            match before:
                case ResourceSlice():
                    self._slices[before.driver, before.pool].pop(before.uid, None)
                case DeviceTaintRule():
                    self._rules.pop(before.uid, None)
                case DeviceClass() if self._classes.get(before.name) == before:
                    del self._classes[before.name]
            match after:
                case ResourceSlice():
                    self._slices[after.driver, after.pool][after.uid] = after
                case DeviceTaintRule():
                    self._rules[after.uid] = after
                case DeviceClass():
                    self._classes[after.name] = after

    def _published(self, pool: _Pool) -> dict[str, tuple[ResourceSlice, Device]]:
        """A pool's devices by name. While a driver rewrites a pool slice by slice, the older slices still count."""
        slices = sorted(self._slices[pool].values(), key=attrgetter("generation"))
        newest = [each for each in slices if each.generation == slices[-1].generation]
        is_complete = bool(newest) and len(newest) >= newest[0].slice_count
        return {device.name: (each, device) for each in (newest if is_complete else slices) for device in each.devices}

    def _taints(self, pool: _Pool, published: Iterable[tuple[ResourceSlice, Device]]) -> Iterator[_SpanKey]:
        rules = [rule for rule in self._rules.values() if _may_select(rule, pool)]
        for resource_slice, device in published:
            node_name = (device.access or resource_slice.access).node_name
            taints = [("", taint) for taint in device.taints]
            taints += ((rule.name, rule.taint) for rule in rules if self._selects(rule, pool[0], device))
            for rule_name, taint in taints:
                effect = taint.effect if taint.is_hard else "None"
                yield _SpanKey(device.name, node_name, rule_name, taint.key, effect, taint.value)

    def _selects(self, rule: DeviceTaintRule, driver: str, device: Device) -> bool:
        """Whether a rule that selects a device's pool selects the device too."""
        wanted = rule.selector or _EVERY_DEVICE
        if wanted.device not in ("", device.name) or (rule.selector is None and self._needs_selectors):
            return False
        selectors = wanted.selectors
        if wanted.device_class_name:
            if wanted.device_class_name not in self._classes:
                return False
            selectors += self._classes[wanted.device_class_name].selectors
        return all(_matches(each.cel.expression, driver, device) for each in selectors)

    def _update_pool(self, pool: _Pool, at: Millis, published_before: set[str]) -> None:
        published, open_spans = self._published(pool), self._open_spans[pool]
        standing = dict.fromkeys(self._taints(pool, published.values()))
        added = [span for span in standing if span not in open_spans]
        replaced = {span._replace(value="") for span in added}
        for span in [span for span in open_spans if span not in standing]:
            if span.device not in published:
                reason = EndReason.DEVICE_REMOVED
            else:
                reason = EndReason.REPLACED if span._replace(value="") in replaced else EndReason.REMOVED
            row = open_spans.pop(span)
            last_seen_at = max(row["start_at"], self._unchanged_at(span) or 0)
            self._batch.end(device_taint_spans.table, row, at, last_seen_at=last_seen_at, end_reason=reason.value)
        for span in added:
            node = self._node(span.node_name)
            columns: Values = {
                **span._asdict(),
                "driver": pool[0],
                "device_pool": pool[1],
                "node_uid": node.uid,
                "pool": node.pool,
                "last_seen_absent_at": self._unchanged_at(span) if span.device in published_before else None,
            }
            open_spans[span] = self._batch.begin(device_taint_spans.table, at, columns)

    def _unchanged_at(self, span: _SpanKey) -> Millis | None:
        """When the objects that decide on a span were last known to be as they were stored."""
        of_slices, of_rules = self._known_until[_SLICE], self._known_until[_RULE if span.rule else _SLICE]
        return None if of_slices is None or of_rules is None else min(of_slices, of_rules)

    def _node(self, name: str) -> NodePlace:
        if name not in self._nodes:
            c = node_spans.table.c
            query = sa.select(c.node_uid, c.value).where(
                c.node_name == name,
                c.cluster_id == self._batch.head.id,
                c.key == NodeState.PRESENT.value,
                c.end_at.is_(None),
            )
            uid, pool = self._batch.reader.execute(using(node_spans.by_node_name, query)).first() or ("", "")
            self._nodes[name] = NodePlace(uid, pool or None)
        return self._nodes[name]

    def _read_open_spans(self) -> None:
        c = device_taint_spans.table.c
        query = sa.select(*c["id", "start_at", "driver", "device_pool", *_SpanKey._fields]).where(
            c.cluster_id == self._batch.head.id, c.end_at.is_(None)
        )
        for span_id, start_at, driver, pool, *key in self._batch.reader.execute(
            using(device_taint_spans.by_end, query)
        ):
            self._open_spans[driver, pool][_SpanKey(*key)] = {"id": span_id, "start_at": start_at}

    def _stored(self, kind: str) -> Iterable[Fact]:
        """The objects of a kind as they were before this snapshot, which may have staged newer ones."""
        head, reader, c = self._batch.head, self._batch.reader, facts.c
        query = sa.select(facts).where(c.cluster_id == head.id, c.kind == kind, c.end_at.is_(None), c.id < head.next_id)
        return FactDecoder(Contents(head.id)).decode(reader, reader.execute(using(facts_open, query)).all())


def _known_until(info: ClusterInfo, kind: str, watched_until: Millis | None) -> Millis | None:
    """The last moment at which the stored objects of a kind are known to have been current, if there is one."""
    if kind not in info.known_kinds or not info.unreadable.get(kind, SKIPPED).startswith(SKIPPED):
        return None
    imported = info.oldest_import([kind])
    return imported[0] if imported else watched_until


def _has_taints(fact: Fact | None) -> bool:
    if isinstance(fact, ResourceSlice):
        return any(device.taints for device in fact.devices)
    return isinstance(fact, DeviceTaintRule)


def _matches(expression: str, driver: str, device: Device) -> bool:
    """Whether a device meets a selector. One that fails, or that whypod cannot evaluate, selects nothing."""
    try:
        selector = compile_selector(expression)
        attributes = {name: each for name, each in device.attributes.items() if selector.reads(name)}
        capacity = {name: each.value for name, each in device.capacity.items() if selector.reads(name)}
        return selector.matches(driver, attributes, capacity, device.allow_multiple_allocations) is True
    except UnsupportedSelectorError:
        return False


def _may_select(rule: DeviceTaintRule, pool: _Pool) -> bool:
    selector = rule.selector or _EVERY_DEVICE
    return selector.driver in ("", pool[0]) and selector.pool in ("", pool[1])
