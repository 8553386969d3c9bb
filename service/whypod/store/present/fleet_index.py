"""Holds the index of each cluster's present, and keeps it as new as the cluster's head."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import structlog

from whypod.core.deadlines import LowPriorityWork, Stopped
from whypod.core.errors import WhypodError
from whypod.history.clusters import UnreadableClusterError
from whypod.store.db.database import Database
from whypod.store.present.cluster_index import ClusterIndex
from whypod.store.present.pod_names import MOST_PAST_ROWS
from whypod.store.snapshots.clusters import read_heads

_POLL_SECONDS = 0.1
_IN_USE_FOR_SECONDS = 900
_POLL_SECONDS_WHILE_UNUSED = 30
_SECONDS_AFTER_THE_START = 5  # The first answers come before it.
_SECONDS_AFTER_A_FAILURE = 60
_log = structlog.get_logger()


class _Entry(NamedTuple):
    version: Hashable
    """The cluster's version before the index was read, so the index is at least that new."""
    cluster: ClusterIndex


class FleetIndex:
    """The indexes of all clusters, without any scope. It is thread-safe.

    Only `refresh` builds an index, so that no request waits for that, and a process that answers once builds none.
    """

    def __init__(self, database: Database, versions: Callable[[], Mapping[str, Hashable]]) -> None:
        """`versions` returns a value for each cluster that changes whenever anything that is stored of it does."""
        self._database = database
        self._versions = versions
        self._entries: dict[str, _Entry] = {}
        self._advancing: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._retry_at: dict[str, float] = {}
        self._used_at = -float("inf")

    def current(self, names: Iterable[str]) -> dict[str, ClusterIndex]:
        """The indexes of those of the clusters that have one. An outdated one is brought up to date first."""
        self._used_at = time.monotonic()
        return self._current(names, self._versions()) if self._entries else {}

    def keep_fresh(self, stop: threading.Event) -> None:
        """Refresh the indexes until `stop` is set: at once while requests use them, and now and then otherwise.

        They are built before they are needed, since under load this thread gets little of the interpreter, and the
        requests that lack an index take the most of it.
        """
        low_priority_work, due_at = LowPriorityWork(stop), time.monotonic() + _SECONDS_AFTER_THE_START
        with suppress(Stopped):
            while not stop.wait(_POLL_SECONDS):
                now = time.monotonic()
                if now - self._used_at > _IN_USE_FOR_SECONDS and now < due_at:
                    continue
                due_at = now + _POLL_SECONDS_WHILE_UNUSED
                try:
                    self.refresh(low_priority_work.check)
                except Exception as error:
                    if not isinstance(error, WhypodError):  # A request meets those too, and reports them.
                        _log.exception("indexing a cluster failed")
                    stop.wait(_SECONDS_AFTER_A_FAILURE)

    def refresh(self, before_each_build: Callable[[], None] = lambda: None) -> None:
        """Bring the indexes up to date, and build those that are missing."""
        versions = self._versions()
        indexes = self._current(list(self._entries), versions)
        for name, version in versions.items():
            is_needed = name not in indexes or indexes[name].has_outgrown_its_start
            if is_needed and time.monotonic() >= self._retry_at.get(name, 0):
                before_each_build()
                self._build(name, version, MOST_PAST_ROWS // len(versions))

    def _current(self, names: Iterable[str], versions: Mapping[str, Hashable]) -> dict[str, ClusterIndex]:
        found = {}
        for name in names:
            entry, version = self._entries.get(name), versions.get(name)
            if entry and entry.version != version:
                entry = self._advance(name, version)
            if entry:
                found[name] = entry.cluster
        return found

    def _advance(self, name: str, version: Hashable) -> _Entry | None:
        with self._advancing[name]:
            entry = self._entries.get(name)
            if entry is None or entry.version == version:
                return entry
            # Where this fails, the request reads the rows, and reports the damage if it meets it.
            with suppress(UnreadableClusterError), self._database.read() as connection:
                for head in read_heads(connection, [name]).values():
                    if index := entry.cluster.advanced(connection, head):
                        self._entries[name] = entry = _Entry(version, index)
                        return entry
            self._entries.pop(name, None)
            return None

    def _build(self, name: str, version: Hashable, past_pod_rows: int) -> None:
        try:
            with self._database.read() as connection:
                for head in read_heads(connection, [name]).values():
                    self._entries[name] = _Entry(version, ClusterIndex.read(connection, head, past_pod_rows))
        except UnreadableClusterError:
            self._retry_at[name] = time.monotonic() + _SECONDS_AFTER_A_FAILURE
