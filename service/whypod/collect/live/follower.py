"""Following one kind: list it, watch it, and start again when that fails."""

import time
from http import HTTPStatus

import msgspec
import structlog

from whypod.collect.live.connection import Connection, Status, decode
from whypod.collect.live.failures import BrokenStreamError, ClusterError, as_cluster_error
from whypod.collect.live.feed import Feed
from whypod.collect.live.timing import Backoff, Pace, jittered, now
from whypod.errors import InvalidInputError
from whypod.kube.base import Fact, Millis, Part
from whypod.kube.reading import FactReader, read_writers
from whypod.kube.snapshot import Change, Listing

PAGE_SIZE = 500
RELIST_SECONDS = 8 * 3600
UNSERVED_RECHECK_SECONDS = 600
# The API server gives up on a request after a minute.
_PAGE_TIMEOUT = 70
_SHORTEST_WATCH = 0.5

_log = structlog.get_logger()


class _PageMetadata(Part, frozen=True):
    resource_version: str
    next_page: str = msgspec.field(default="", name="continue")


class _Page(Part, frozen=True):
    metadata: _PageMetadata
    items: list[msgspec.Raw] | None


class _Event(Part, frozen=True):
    type: str
    object: msgspec.Raw


class _Metadata(Part, frozen=True):
    resource_version: str = ""
    uid: str = ""
    name: str = ""
    namespace: str = ""

    def describe(self, error: InvalidInputError) -> str:
        return f"{self.namespace}/{self.name} ({error})".removeprefix("/")


class _Object(Part, frozen=True):
    metadata: _Metadata = _Metadata()


class Follower:
    def __init__(self, cluster: str, connection: Connection, feed: Feed, pace: Pace) -> None:
        self._connection, self._feed, self._pace = connection, feed, pace
        self._kind = feed.kind
        self._selection = {"fieldSelector": feed.selector} if feed.selector else {}
        self._log = _log.bind(cluster=cluster, kind=feed.kind.name)
        self._backoff = Backoff(pace)
        self._resource_version = ""
        """Where the next watch starts. Empty when a list is needed first."""
        self._behind_since: Millis = 0
        self._relist_at = 0.0
        self._was_interrupted = False

    def run(self) -> None:
        """Until the connection is closed."""
        delay = 0.0
        while not self._connection.closed.wait(delay):
            try:
                delay = self._advance()
            except Exception as error:
                if not self._connection.closed.is_set():
                    delay = self._recover(as_cluster_error(error))

    def _advance(self) -> float:
        """One watch, after a list if that is due. Returns how long to wait before the next."""
        if not self._resource_version or time.monotonic() >= self._relist_at:
            self._resource_version = ""
            self._feed.mark_interrupted(self._feed.failure)
            try:
                self._list()
            except ClusterError as error:
                if not self._is_unserved(error):
                    raise
                self._feed.add_listing(Listing(self._kind.name, (), now(), self._feed.part), {})
                self._feed.mark_current(now())
                return jittered(UNSERVED_RECHECK_SECONDS)
        started = time.monotonic()
        self._watch()
        self._backoff.reset()
        self._was_interrupted = False
        return max(0, started + _SHORTEST_WATCH - time.monotonic())

    def _recover(self, error: ClusterError) -> float:
        is_first = not self._was_interrupted
        self._was_interrupted = True
        may_resume = error.status == HTTPStatus.TOO_MANY_REQUESTS or (is_first and isinstance(error, BrokenStreamError))
        if not may_resume:
            self._resource_version = ""
        is_routine = is_first and (error.status == HTTPStatus.GONE or isinstance(error, BrokenStreamError))
        failure = "" if is_routine else str(error)
        # The collector logs what makes the whole cluster stale.
        if failure and failure != self._feed.failure and error.status and not self._kind.essential:
            self._log.warning("cannot read a kind", reason=failure)
        self._feed.mark_interrupted(failure)
        return self._backoff.next_delay(error.retry_after)

    def _is_unserved(self, error: ClusterError) -> bool:
        if self._kind.essential:
            return False
        if error.status == HTTPStatus.FORBIDDEN and self._kind.group:
            # Rights are checked before existence, but anyone may ask whether an API group exists.
            try:
                self._connection.get(f"/apis/{self._kind.api_version}", {}, Part, self._pace.answer_timeout)
            except ClusterError as discovery_error:
                error = discovery_error
        return error.status == HTTPStatus.NOT_FOUND

    def _list(self) -> None:
        self._behind_since = now()
        reader = FactReader()
        facts: list[Fact] = []
        skipped: dict[str, str] = {}
        position = self._read_page("", reader, facts, skipped)
        while position.next_page:
            position = self._read_page(position.next_page, reader, facts, skipped)
        if skipped:
            self._log.warning("skipped unreadable objects", count=len(skipped), first=next(iter(skipped.values())))
        self._feed.add_listing(Listing(self._kind.name, facts, now(), self._feed.part, frozenset(skipped)), skipped)
        self._resource_version = position.resource_version
        self._relist_at = time.monotonic() + jittered(RELIST_SECONDS)

    def _read_page(self, token: str, reader: FactReader, facts: list[Fact], skipped: dict[str, str]) -> _PageMetadata:
        query: dict[str, str | int] = {**self._selection, "limit": PAGE_SIZE, **({"continue": token} if token else {})}
        page = self._connection.get(self._kind.path, query, _Page, _PAGE_TIMEOUT)
        for item in page.items or ():
            try:
                if fact := reader.decode(self._kind.name, item):
                    facts.append(fact)
            except InvalidInputError as error:
                metadata = decode(item, _Object).metadata
                skipped[metadata.uid] = metadata.describe(error)
        return page.metadata

    def _watch(self) -> None:
        seconds = self._pace.watch_seconds(self._kind)
        query: dict[str, str | int] = {
            **self._selection,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._resource_version,
            "timeoutSeconds": seconds,
        }
        reader = FactReader()
        with self._connection.stream(self._kind.path, query, seconds + self._pace.answer_timeout) as lines:
            self._feed.mark_current(_replay_end(self._behind_since))
            self._behind_since = now()
            for line in lines:
                self._handle(decode(line, _Event), reader)
        self._behind_since = now()
        self._feed.mark_paused()

    def _handle(self, event: _Event, reader: FactReader) -> None:
        arrived_at = now()
        if event.type == "ERROR":
            raise self._connection.refusal(decode(event.object, Status))
        metadata = decode(event.object, _Object).metadata
        if not metadata.resource_version or event.type not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
            raise ClusterError("the server sent a malformed watch event")
        if event.type != "BOOKMARK":
            change = self._read_change(event, metadata, reader, arrived_at)
            if change and not self._feed.add_change(change):
                raise ClusterError("too many changes are waiting to be stored", HTTPStatus.GONE)
        self._resource_version = metadata.resource_version

    def _read_change(self, event: _Event, metadata: _Metadata, reader: FactReader, at: Millis) -> Change | None:
        try:
            # A pod that finishes leaves the field selector, and so arrives as deleted.
            fact = None if event.type == "DELETED" else reader.decode(self._kind.name, event.object)
        except InvalidInputError as error:
            if self._feed.skip(metadata.uid, metadata.describe(error)):
                self._log.warning("skipped an unreadable object", object=metadata.describe(error))
            return None
        # After a skipped write, it is not known which write made the difference.
        follows_skip = self._feed.unskip(metadata.uid)
        has_writers = self._kind.name == "Node" and fact is not None and not follows_skip
        return Change(self._kind.name, metadata.uid, fact, at, read_writers(event.object) if has_writers else None)


def _replay_end(behind_since: Millis) -> Millis:
    """No marker ends the replay of what a watch has missed, but it runs many times faster than the events came."""
    opened_at = now()
    return opened_at + min(100 + (opened_at - behind_since) // 10, 10_000)
