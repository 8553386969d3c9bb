"""Caches cluster states in memory. They follow the database, whichever process writes to it."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

from cachetools import Cache

from whypod.core.deadlines import without_deadline
from whypod.core.errors import OutOfRangeError
from whypod.core.time import DAY, Millis
from whypod.fleet.scope.redactor import Redactor
from whypod.history.clusters import ClusterRecord
from whypod.history.state_parts import StatePart
from whypod.kube.base import Fact
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.codec.encoding import decoding
from whypod.store.snapshots.ranges import ChangesInRange
from whypod.store.snapshots.states import FactChanges
from whypod.store.store import Store

T = TypeVar("T")

# What a state grows to once every workload has been asked about: with its indexes, and what it remembers.
_BYTES_PER_STATE, _BYTES_PER_POD, _BYTES_PER_NODE, _BYTES_PER_OTHER_FACT = 600_000, 650, 4000, 1500
_IN_USE_FOR_SECONDS = 900
_NEARBY = DAY  # Over a longer time most pods are replaced, and a load is quicker.
_FEW_ROWS = 1000  # Reading these takes no longer than a few statements do.


class Key(NamedTuple):
    """Identifies a cached state. Scopes that hide the same share a state, and each restricts it to its namespaces."""

    cluster: str
    at: Millis | None
    redactor: Redactor | None
    part: StatePart | None = None
    """None for the whole state."""

    def redact(self, value: T) -> T:
        return self.redactor.redact(value) if self.redactor else value


@dataclass(frozen=True, slots=True)
class CachedState:
    state: ClusterState
    sequence: int
    lease_epoch: str
    size: int

    @classmethod
    def of(cls, state: ClusterState, sequence: int, lease_epoch: str) -> "CachedState":
        size = _BYTES_PER_STATE + _BYTES_PER_POD * len(state.pods) + _BYTES_PER_NODE * len(state.nodes)
        return cls(state, sequence, lease_epoch, size + _BYTES_PER_OTHER_FACT * state.catalog.fact_count)


@dataclass(slots=True)
class _Entry:
    cached: CachedState
    used_at: float


class _LeastRecentlyUsed(Cache[Key, _Entry]):
    """Evicts by `used_at`. An `LRUCache` would count the refresher's reads and writes as uses too."""

    def popitem(self) -> tuple[Key, _Entry]:
        key = min(self, key=lambda each: self[each].used_at)
        return key, self.pop(key)


class WantedMoments:
    """The past moments of a cluster that one page needs, and what has been read for them."""

    def __init__(self, moments: Iterable[Millis]) -> None:
        runs: list[list[Millis]] = []
        for at in sorted(set(moments)):
            if not runs or at - runs[-1][-1] > _NEARBY:
                runs.append([])
            runs[-1].append(at)
        self._ranges = [range(run[0], run[-1] + 1) for run in runs if len(run) > 1]
        self.changes: dict[range, ChangesInRange | None] = {}
        """What changed in each range that has been read, or None if it was too much."""

    def range_of(self, at: Millis) -> range:
        """The time that is covered by the moments near this one. It is empty if there are none."""
        return next((each for each in self._ranges if at in each), range(0))


class StateCache:
    """The states that were used last, within a budget of bytes. It is thread-safe."""

    def __init__(self, store: Store, budget_bytes: int, configured: Mapping[str, Sequence[Fact]] | None = None) -> None:
        """`configured` has the facts that the settings add to each cluster's states."""
        self._store = store
        self._configured = configured or {}
        # A state that is larger than the whole budget is still kept, alone.
        budget = max(budget_bytes, 1)
        self._cache = _LeastRecentlyUsed(budget, getsizeof=lambda entry: min(entry.cached.size, budget))
        self._lock = threading.Lock()
        # Loading is slow. Whoever needs the same state waits for it, and nobody else does.
        self._loading: defaultdict[tuple[str, bool, Redactor | None], threading.Lock] = defaultdict(threading.Lock)

    def state(
        self,
        record: ClusterRecord,
        at: Millis | None,
        redactor: Redactor | None = None,
        *,
        part: StatePart | None = None,
        among: WantedMoments | None = None,
    ) -> ClusterState:
        """The cluster's state: at least as new as the record or, with `at`, as it was then.

        With `part` it may lack everything else.
        With `among`, the changes between all those moments are read at once.
        """
        if record.as_of is None:
            return ClusterState.of([])
        if at is not None:
            record.check_known(at)
        key = Key(record.name, at if at is not None and at < record.as_of else None, redactor)
        if part and self._peek(key) is None:
            key = key._replace(part=part)
        if (cached := self._get(key)) and _is_current(cached, key, record):
            return cached.state
        with self._loading_of(key):
            cached = self._get(key)
            if cached and not record.descends_from(cached.lease_epoch, cached.sequence):
                # Either the record is the older of the two, or the history was replaced.
                record = self._store.reader.cluster(record.name) or record
                if not record.descends_from(cached.lease_epoch, cached.sequence):
                    cached = None
            if cached is None or not _is_current(cached, key, record):
                with without_deadline() if key.at is None else nullcontext():
                    nearby = self._from_nearby_moment(key, record, among or WantedMoments(()))
                    cached = nearby or self._read(key, cached, record.lease_epoch)
            self._put(key, cached)
            return cached.state

    def in_use(self) -> dict[Key, ClusterState]:
        """The present states that were asked for lately."""
        since = time.monotonic() - _IN_USE_FOR_SECONDS
        with self._lock:
            return {
                key: each.cached.state for key, each in self._cache.items() if key.at is None and each.used_at > since
            }

    def catch_up(self, key: Key, record: ClusterRecord) -> CachedState | None:
        """Apply new snapshots to a cached state, without counting as a use. None if it would need a full load."""
        with self._loading_of(key):
            cached = self._peek(key)
            if cached is None or not record.descends_from(cached.lease_epoch, cached.sequence):
                return None
            if _is_current(cached, key, record):
                return cached
            return self._renew(key, self._advanced(key, cached, record.lease_epoch))

    def exchange(self, key: Key, cached: CachedState, equal: ClusterState) -> None:
        """Replace a cached state with one that has the same facts, and apply any snapshots that came since."""
        with self._loading_of(key):
            fresh = replace(cached, state=equal)
            if self._peek(key) is cached:
                self._renew(key, fresh)
            elif (record := self._store.reader.cluster(key.cluster)) and record.descends_from(
                fresh.lease_epoch, fresh.sequence
            ):
                self._renew(key, self._advanced(key, fresh, record.lease_epoch))

    def _loading_of(self, key: Key) -> threading.Lock:
        with self._lock:
            return self._loading[key.cluster, key.at is None, key.redactor]

    def _advanced(self, key: Key, outdated: CachedState, lease_epoch: str) -> CachedState | None:
        try:
            changes = self._store.changes(key.cluster, outdated.sequence)
        except OutOfRangeError:  # It has missed removals that are pruned by now.
            return None
        return _with_changes(key, outdated, changes, lease_epoch)

    def _from_nearby_moment(self, key: Key, record: ClusterRecord, among: WantedMoments) -> CachedState | None:
        """Make a past state from the cached one that is nearest in time. The waits of a page are seldom far apart."""
        if (at := key.at) is None:
            return None
        with self._lock:
            nearby = {
                other.at: entry.cached
                for other, entry in self._cache.items()
                if other.at is not None
                and abs(other.at - at) <= _NEARBY
                and other._replace(at=at) == key
                and record.descends_from(entry.cached.lease_epoch, entry.cached.sequence)
            }
        if not nearby:
            return None
        wanted = among.range_of(at)
        known = min(nearby, key=lambda other: (other not in wanted, abs(other - at)))
        try:
            if known in wanted and wanted not in among.changes:
                # The request holds them outside the budget, so they may have no more rows than one state has pods.
                most = max(len(nearby[known].state.pods), _FEW_ROWS)
                among.changes[wanted] = self._store.changes_in_range(key.cluster, wanted[0], wanted[-1], most)
            in_range = among.changes[wanted] if known in wanted else None
            changes = in_range.between(known, at) if in_range else self._store.changes_between(key.cluster, known, at)
        except OutOfRangeError:  # That moment has been pruned since.
            return None
        return _with_changes(key, nearby[known], changes, record.lease_epoch)

    def _read(self, key: Key, outdated: CachedState | None, lease_epoch: str) -> CachedState:
        if outdated and (advanced := self._advanced(key, outdated, lease_epoch)):
            return advanced
        load = partial(self._store.load_part, part=key.part) if key.part else self._store.load
        loaded = key.redact(load(key.cluster, key.at))
        with decoding(key.cluster):
            entries = [*loaded.entries, *key.redact(self._configured.get(key.cluster, ()))]
            return CachedState.of(ClusterState.of(entries), loaded.sequence, lease_epoch)

    def _peek(self, key: Key) -> CachedState | None:
        with self._lock:
            return entry.cached if (entry := self._cache.get(key)) else None

    def _get(self, key: Key) -> CachedState | None:
        with self._lock:
            if entry := self._cache.get(key):
                entry.used_at = time.monotonic()
            return entry.cached if entry else None

    def _put(self, key: Key, cached: CachedState) -> None:
        with self._lock:
            self._cache.pop(key, None)  # Otherwise room is made for both the old state and the new.
            self._cache[key] = _Entry(cached, time.monotonic())

    def _renew(self, key: Key, cached: CachedState | None) -> CachedState | None:
        with self._lock:
            if cached and (entry := self._cache.pop(key, None)):
                self._cache[key] = _Entry(cached, entry.used_at)
        return cached


def _with_changes(key: Key, cached: CachedState, changes: FactChanges, lease_epoch: str) -> CachedState:
    changes = key.redact(changes.limited_to(key.part) if key.part else changes)
    with decoding(key.cluster):
        return CachedState.of(cached.state.advanced(changes.upserts, changes.removals), changes.sequence, lease_epoch)


def _is_current(cached: CachedState, key: Key, record: ClusterRecord) -> bool:
    is_recent = key.at is not None or cached.sequence >= record.revision
    return is_recent and record.descends_from(cached.lease_epoch, cached.sequence)
