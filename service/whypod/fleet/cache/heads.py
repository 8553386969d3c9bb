"""Keeps the heads of all clusters in memory, and tells when anything that an answer could show has changed."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from whypod.core.errors import WhypodError
from whypod.core.time import SECOND, Millis
from whypod.history.clusters import ClusterRecord, Progress
from whypod.store.store import Store

_POLL_SECONDS = 0.08
OLDEST_SECONDS = 0.18
"""How long heads are used while they are polled. A new snapshot therefore shows in every answer within 200 ms."""
_IN_USE_FOR_SECONDS = 900
_LONGEST_WAIT_SECONDS = 1  # A database that does not answer would otherwise fail the requests one after the other.


@dataclass(frozen=True, eq=False, slots=True)
class Heads:
    """The heads of all clusters at one moment, without any scope. `generation` rises whenever a version changes."""

    generation: int = 0
    records: Mapping[str, ClusterRecord] = field(default_factory=dict)
    versions: Mapping[str, Hashable] = field(default_factory=dict)
    """For each cluster, a value that changes whenever an answer about it could."""
    changed_in: Mapping[str, int] = field(default_factory=dict)
    """The generation in which each cluster's version last changed."""
    progress: Mapping[str, Progress] = field(default_factory=dict)
    stored_versions: Mapping[str, Hashable] = field(default_factory=dict)
    """Versions that change only with what is stored, and never with the clock."""

    def are_unchanged(self, clusters: Collection[str] | None, since: int) -> bool:
        """Whether the clusters are as they were in an earlier generation. None stands for the whole fleet."""
        if since >= self.generation or clusters is None:
            return since >= self.generation
        return all(self.changed_in.get(name, self.generation) <= since for name in clusters)


class HeadCache:
    """The newest heads. While nothing polls them, they are read anew for each request. It is thread-safe."""

    def __init__(self, store: Store, now: Callable[[], Millis]) -> None:
        self._store = store
        self._now = now
        self._lock = threading.Lock()
        self._reading = threading.Lock()
        self._heads, self._read_at = Heads(), -float("inf")
        self._used_at = -float("inf")
        self._is_polled = False

    def note_request(self) -> None:
        """Keeps the polling going for a while."""
        self._used_at = time.monotonic()

    def recent(self) -> Heads | None:
        """Returns the heads if they are recent enough to answer from. It never waits, so the event loop may call it."""
        return self._heads if self._is_polled and time.monotonic() - self._read_at < OLDEST_SECONDS else None

    def current(self) -> Heads:
        return self.recent() or self.read(OLDEST_SECONDS if self._is_polled else 0)

    def read(self, oldest_seconds: float = 0) -> Heads:
        """Returns heads that were read at most so long before this call.

        Threads share a read. Under load the poller is late, and if each request then read the heads for itself, the
        poller would be later still.
        """
        oldest = time.monotonic() - oldest_seconds
        has_turn = self._reading.acquire(timeout=_LONGEST_WAIT_SECONDS)
        try:
            return self._heads if self._read_at > oldest else self._read()
        finally:
            if has_turn:
                self._reading.release()

    def _read(self) -> Heads:
        began, now = time.monotonic(), self._now()
        found = self._store.reader.heads()
        stored = {record.name: (record, record.lease_epochs, progress) for record, progress in found}
        versions = {record.name: _version(record, stored[record.name], now) for record, _ in found}
        with self._lock:
            # A read that began later may have ended earlier.
            if began > self._read_at:
                if versions != (old := self._heads).versions:
                    generation = old.generation + 1
                    changed_in = {
                        name: old.changed_in[name] if old.versions.get(name) == version else generation
                        for name, version in versions.items()
                    }
                    records, progress = {each.name: each for each, _ in found}, {each.name: far for each, far in found}
                    self._heads = Heads(generation, records, versions, changed_in, progress, stored)
                self._read_at = began
            return self._heads

    def poll(self, stop: threading.Event) -> None:
        """Keeps the heads recent until `stop` is set, as long as requests come."""
        self._is_polled = True
        try:
            while not stop.wait(_POLL_SECONDS):
                if time.monotonic() - self._used_at < _IN_USE_FOR_SECONDS:
                    with suppress(WhypodError):  # A request then reads them itself, and reports the error.
                        self.read(_POLL_SECONDS / 2)
        finally:
            self._is_polled = False


def _version(record: ClusterRecord, stored: Hashable, now: Millis) -> Hashable:
    # Answers give the age of an import, and the current time for a cluster that has no snapshot.
    second = now // SECOND if record.imported or record.as_of is None else None
    return stored, record.stale_reason(now), second
