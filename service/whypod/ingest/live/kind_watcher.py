"""Lists and watches one kind, like a client-go reflector, and puts what it sees into a `KindBuffer`."""

import time
from contextlib import suppress
from http import HTTPStatus

import msgspec
import structlog

from whypod.core.clock import now
from whypod.core.errors import InvalidInputError
from whypod.core.time import SECOND, Millis
from whypod.ingest.live.connection import ApiStatus, Connection, decode
from whypod.ingest.live.failures import BrokenStreamError, ClusterError, NoAnswerError, as_cluster_error
from whypod.ingest.live.kind_buffer import KindBuffer
from whypod.ingest.live.lists import ItemMetadata, list_failure, list_kind, metadata_of
from whypod.ingest.live.timeouts import Backoff, Timeouts, jittered
from whypod.kube.base import Part
from whypod.kube.decoding.nodes import read_field_managers
from whypod.kube.decoding.reader import FactReader
from whypod.kube.snapshot import Change, Listing

RELIST_SECONDS = 8 * 3600
UNSERVED_RECHECK_SECONDS = 600
_SHORTEST_WATCH = 0.5
# A watch that lasted this share of its timeout was not cut short. The server's clock may run a little faster.
_FULL_WATCH = 0.9

_log = structlog.get_logger()


class _WatchEvent(Part, frozen=True):
    type: str
    object: msgspec.Raw


class KindWatcher:
    def __init__(self, cluster: str, connection: Connection, buffer: KindBuffer, timeouts: Timeouts) -> None:
        self._connection, self._buffer, self._timeouts = connection, buffer, timeouts
        self._kind = buffer.kind
        self._path = buffer.kind.path
        self._selection = {"fieldSelector": buffer.selector} if buffer.selector else {}
        self._log = _log.bind(cluster=cluster, kind=buffer.kind.name)
        self._backoff = Backoff(timeouts)
        self._resource_version = ""
        """Where the next watch starts. Empty when a list is needed first."""
        self._behind_since: Millis = 0
        self._heard_at: Millis | None = None
        """When the open watch last showed that it is alive."""
        self._relist_at = 0.0
        self._was_interrupted = False

    def run(self) -> None:
        """List and watch until the connection is closed, and start again after any failure."""
        delay = 0.0
        while not self._connection.closed.wait(delay):
            try:
                delay = self._list_and_watch()
            except Exception as error:
                if not self._connection.closed.is_set():
                    delay = self._recover(as_cluster_error(error))

    def _list_and_watch(self) -> float:
        """Run one watch, after a list if one is due. Returns the seconds to wait before the next."""
        if not self._resource_version or time.monotonic() >= self._relist_at:
            self._resource_version = ""
            self._buffer.mark_interrupted(self._buffer.failure)
            try:
                self._list()
            except ClusterError as error:
                if failure := list_failure(self._connection, self._kind, error, self._timeouts.answer_timeout):
                    raise failure from None
                self._buffer.add_listing(Listing(self._kind.name, (), now(), self._buffer.part), {})
                self._buffer.mark_current(now())
                return jittered(UNSERVED_RECHECK_SECONDS)
        started = time.monotonic()
        self._watch()
        self._backoff.reset()
        self._was_interrupted = False
        return max(0, started + _SHORTEST_WATCH - time.monotonic())

    def _recover(self, error: ClusterError) -> float:
        if isinstance(error, NoAnswerError):
            self._buffer.silent_since = self._buffer.silent_since or self._heard_at
        self._heard_at = None
        is_first = not self._was_interrupted
        self._was_interrupted = True
        may_resume = error.status == HTTPStatus.TOO_MANY_REQUESTS or (is_first and isinstance(error, BrokenStreamError))
        if not may_resume:
            self._resource_version = ""
        is_routine = is_first and (error.status == HTTPStatus.GONE or isinstance(error, BrokenStreamError))
        failure = "" if is_routine else str(error)
        # The collector logs what makes the whole cluster stale.
        if failure and failure != self._buffer.failure and error.status and not self._kind.essential:
            self._log.warning("cannot read a kind", reason=failure)
        self._buffer.mark_interrupted(failure)
        return self._backoff.next_delay(error.retry_after)

    def _list(self) -> None:
        self._behind_since = now()
        facts, skipped, resource_version, self._path = list_kind(self._connection, self._kind, self._buffer.selector)
        if skipped:
            self._log.warning("skipped unreadable objects", count=len(skipped), first=next(iter(skipped.values())))
        self._buffer.add_listing(Listing(self._kind.name, facts, now(), self._buffer.part, frozenset(skipped)), skipped)
        self._resource_version = resource_version
        self._relist_at = time.monotonic() + jittered(RELIST_SECONDS)

    def _watch(self) -> None:
        seconds = self._timeouts.watch_seconds(self._kind)
        query: dict[str, str | int] = {
            **self._selection,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._resource_version,
            "timeoutSeconds": seconds,
        }
        reader = FactReader()
        newest_version, started = self._newest_event_version(), time.monotonic()
        with self._connection.stream(self._path, query, seconds + self._timeouts.answer_timeout) as lines:
            self._buffer.mark_current(_replay_end(self._behind_since))
            self._behind_since = self._heard_at = now()
            for line in lines:
                self._heard_at = now()
                self._handle(decode(line, _WatchEvent), reader)
        self._behind_since, self._heard_at = now(), None
        self._buffer.mark_paused()
        # A watch that stayed empty for its whole time shows that nothing matched up to the moment before it began.
        was_empty = self._resource_version == query["resourceVersion"]
        if newest_version and was_empty and time.monotonic() - started >= _FULL_WATCH * seconds:
            self._resource_version = newest_version

    def _newest_event_version(self) -> str:
        """The resource version that Events have reached by now. It is empty for other kinds, and if the request fails.

        The API server does not cache Events, so their watches get no bookmarks. Without this, a quiet one would resume
        from an ever older version, and need a new list each time that etcd is compacted, which is every five minutes.
        """
        if self._kind.name == "Event":
            with suppress(ClusterError):
                # Asking for one name in one namespace reads a single key, where a list reads every Event.
                path, query = "/api/v1/namespaces/default/events", {"fieldSelector": "metadata.name=whypod"}
                answer = self._connection.get(path, query, msgspec.Raw, self._timeouts.answer_timeout)
                return metadata_of(answer).resource_version
        return ""

    def _handle(self, event: _WatchEvent, reader: FactReader) -> None:
        arrived_at = now()
        if event.type == "ERROR":
            raise self._connection.refusal(decode(event.object, ApiStatus))
        metadata = metadata_of(event.object)
        if not metadata.resource_version or event.type not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
            raise ClusterError("the server sent a malformed watch event")
        if event.type != "BOOKMARK":
            change = self._read_change(event, metadata, reader, arrived_at)
            if change and not self._buffer.add_change(change):
                raise ClusterError("too many changes are waiting to be stored", HTTPStatus.GONE)
        self._resource_version = metadata.resource_version

    def _read_change(self, event: _WatchEvent, metadata: ItemMetadata, reader: FactReader, at: Millis) -> Change | None:
        try:
            # A pod that finishes leaves the field selector, and so arrives as deleted.
            fact = None if event.type == "DELETED" else reader.decode(self._kind.name, event.object)
        except InvalidInputError as error:
            if self._buffer.skip(metadata.uid, metadata.describe(error)):
                self._log.warning("skipped an unreadable object", object=metadata.describe(error))
            return None
        # After a skipped write, it is not known which write made the difference.
        follows_skip = self._buffer.unskip(metadata.uid)
        if self._kind.name != "Node" or follows_skip:
            return Change(self._kind.name, metadata.uid, fact, at)
        writers = None if fact is None else read_field_managers(event.object)
        return Change(self._kind.name, metadata.uid, fact, at, writers, metadata.resource_version)


def _replay_end(behind_since: Millis) -> Millis:
    """Estimate when a new watch will have replayed what it missed. No event says so, but a replay is fast."""
    opened_at = now()
    return opened_at + min(100 + (opened_at - behind_since) // 10, 10 * SECOND)
