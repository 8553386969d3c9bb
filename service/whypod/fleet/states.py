"""Cluster states in memory. They follow the store, so it makes no difference which process writes to it."""

import threading
from collections import OrderedDict, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from whypod.errors import OutOfRangeError
from whypod.fleet.veil import Veil
from whypod.kube.base import Millis
from whypod.placement.state import State
from whypod.store import ClusterRecord, Store

# Rough sizes, with the indexes and a share of the workloads and specs.
_BYTES_PER_POD, _BYTES_PER_NODE, _BYTES_PER_STATE = 700, 4000, 200_000

_Key = tuple[str, Millis | None, Veil | None]


@dataclass(frozen=True, slots=True)
class _Generation:
    state: State
    sequence: int
    term: str
    size: int

    @classmethod
    def of(cls, state: State, sequence: int, term: str) -> "_Generation":
        size = _BYTES_PER_STATE + _BYTES_PER_POD * len(state.pods) + _BYTES_PER_NODE * len(state.nodes)
        return cls(state, sequence, term, size)


class StateCache:
    """The state that was used longest ago is dropped when the budget is spent."""

    def __init__(self, store: Store, budget_bytes: int) -> None:
        self._store = store
        self._budget = budget_bytes
        self._generations: OrderedDict[_Key, _Generation] = OrderedDict()
        self._lock = threading.Lock()
        # Loading is slow. Whoever needs the same state waits for it, and nobody else does.
        self._loading: defaultdict[tuple[str, bool, Veil | None], threading.Lock] = defaultdict(threading.Lock)

    def state(self, record: ClusterRecord, at: Millis | None, veil: Veil | None = None) -> State:
        """At least as new as the record or, with `at`, as the cluster was then."""
        if record.as_of is None:
            return State.of([])
        if at is not None:
            record.check_known(at)
        key = (record.name, at if at is not None and at < record.as_of else None, veil)
        if (generation := self._get(key)) and _is_good(generation, key, record):
            return generation.state
        with self._lock:
            loading = self._loading[record.name, key[1] is None, veil]
        with loading:
            generation = self._get(key)
            if generation and not record.descends_from(generation.term, generation.sequence):
                # Either the record is the older of the two, or the history was replaced.
                record = self._store.cluster(record.name) or record
                if not record.descends_from(generation.term, generation.sequence):
                    generation = None
            if generation is None or not _is_good(generation, key, record):
                generation = self._read(key, generation, record.term)
            self._put(key, generation)
            return generation.state

    def _read(self, key: _Key, outdated: _Generation | None, term: str) -> _Generation:
        name, at, veil = key
        store = veil.store if veil else self._store
        if outdated is not None:
            with suppress(OutOfRangeError):  # It has missed removals that are pruned by now.
                delta = store.changes(name, outdated.sequence)
                return _Generation.of(outdated.state.advanced(delta.upserts, delta.removals), delta.sequence, term)
        loaded = store.load(name, at)
        return _Generation.of(State.of(loaded.facts), loaded.sequence, term)

    def _get(self, key: _Key) -> _Generation | None:
        with self._lock:
            if key in self._generations:
                self._generations.move_to_end(key)
            return self._generations.get(key)

    def _put(self, key: _Key, generation: _Generation) -> None:
        with self._lock:
            self._generations[key] = generation
            self._generations.move_to_end(key)
            while len(self._generations) > 1 and sum(each.size for each in self._generations.values()) > self._budget:
                self._generations.popitem(last=False)


def _is_good(generation: _Generation, key: _Key, record: ClusterRecord) -> bool:
    is_recent = key[1] is not None or generation.sequence >= record.revision
    return is_recent and record.descends_from(generation.term, generation.sequence)
