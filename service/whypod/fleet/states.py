"""Cluster states in memory. They follow the store, so it makes no difference which process writes to it."""

import threading
from collections import OrderedDict, defaultdict
from contextlib import suppress
from dataclasses import dataclass

from whypod.errors import OutOfRangeError
from whypod.kube.base import Millis
from whypod.placement.state import State
from whypod.store import ClusterRecord, Store

# Rough sizes, with the indexes and a share of the workloads and specs.
_BYTES_PER_POD, _BYTES_PER_NODE, _BYTES_PER_STATE = 700, 4000, 200_000

_Key = tuple[str, Millis | None]


@dataclass(frozen=True, slots=True)
class _Generation:
    state: State
    sequence: int
    size: int

    @classmethod
    def of(cls, state: State, sequence: int) -> "_Generation":
        size = _BYTES_PER_STATE + _BYTES_PER_POD * len(state.pods) + _BYTES_PER_NODE * len(state.nodes)
        return cls(state, sequence, size)


class StateCache:
    """The state that was used longest ago is dropped when the budget is spent."""

    def __init__(self, store: Store, budget_bytes: int) -> None:
        self._store = store
        self._budget = budget_bytes
        self._generations: OrderedDict[_Key, _Generation] = OrderedDict()
        self._lock = threading.Lock()
        # Loading is slow. Whoever needs the same state waits for it, and nobody else does.
        self._loading: defaultdict[tuple[str, bool], threading.Lock] = defaultdict(threading.Lock)

    def state(self, record: ClusterRecord, at: Millis | None) -> State:
        """At least as new as the record or, with `at`, as the cluster was then."""
        if record.as_of is None:
            return State.of([])
        if at is not None:
            record.check_known(at)
        key = (record.name, at if at is not None and at < record.as_of else None)
        if (generation := self._get(key)) and _is_good(generation, key, record):
            return generation.state
        with self._lock:
            loading = self._loading[record.name, key[1] is None]
        with loading:
            generation = self._get(key)
            if generation is None or not _is_good(generation, key, record):
                generation = self._read(key, generation)
            self._put(key, generation)
            return generation.state

    def _read(self, key: _Key, outdated: _Generation | None) -> _Generation:
        if outdated is not None:
            with suppress(OutOfRangeError):  # It has missed removals that are pruned by now.
                delta = self._store.changes(key[0], outdated.sequence)
                return _Generation.of(outdated.state.advanced(delta.upserts, delta.removals), delta.sequence)
        loaded = self._store.load(*key)
        return _Generation.of(State.of(loaded.facts), loaded.sequence)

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
    return key[1] is not None or generation.sequence >= record.revision
