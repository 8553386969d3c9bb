"""The entry point for front ends: it holds the caches, and makes a context for each request."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial

from whypod.advice.configuration import check_pool_templates, configured_facts
from whypod.core import clock
from whypod.core.threads import in_background
from whypod.core.time import Millis
from whypod.fleet.cache.answers import AnswerCache
from whypod.fleet.cache.heads import HeadCache
from whypod.fleet.cache.refresher import StateRefresher
from whypod.fleet.cache.states import StateCache
from whypod.fleet.metrics import StoredMetrics
from whypod.fleet.request_context import RequestContext
from whypod.fleet.scope.redactor import Redactor
from whypod.fleet.scope.scope import Scope, check_scopes
from whypod.fleet.scope.scoped_reader import ScopedReader
from whypod.history.feed import FeedChange, FeedPosition
from whypod.history.outbox import Outbox
from whypod.history.tokens import Tokens
from whypod.settings import Settings
from whypod.store.present.fleet_index import FleetIndex
from whypod.store.store import Store

_MOST_SCOPES_KEPT = 1024


class Fleet:
    """The clusters in one store, with what is cached of them for as long as the process runs. It is thread-safe."""

    def __init__(self, store: Store, settings: Settings, now: Callable[[], Millis] = clock.now) -> None:
        check_pool_templates(settings)
        check_scopes(settings)
        self._store = store
        self.settings = settings
        self.tokens: Tokens = store.tokens
        self.outbox: Outbox = store.outbox
        self.seen_requests = store.seen_requests
        self.node_writes = store.node_writes
        self.now = now
        self.metrics = StoredMetrics(store, now)
        self._states = StateCache(store, settings.cache_megabytes * 2**20, configured_facts(settings))
        self._heads = HeadCache(store, now)
        self.index = FleetIndex(store.database, lambda: self._heads.current().stored_versions)
        self._answers = AnswerCache(settings.answers_megabytes * 2**20)
        self._redactor = cache(partial(Redactor, store))
        self._readers = lru_cache(_MOST_SCOPES_KEPT)(self._new_reader)

    def check(self) -> None:
        """Raise unless the database can answer."""
        self._store.check()

    def feed_changes(self, since: FeedPosition | None) -> tuple[FeedPosition, set[FeedChange]]:
        """Find where events have happened, to wake subscribers.

        This knows no scope, so none of it may reach a caller.
        """
        return self._store.feed_changes(since)

    @contextmanager
    def refreshing(self) -> Iterator[None]:
        """Run the background threads that follow the heads, and apply new snapshots to the index and the states."""
        with (
            in_background("head poller", self._heads.poll),
            in_background("indexer", self.index.keep_fresh),
            in_background(
                "state refresher", lambda stop: StateRefresher(self._heads.current, self._states, stop).run()
            ),
        ):
            yield

    def request_context(self, scope: Scope, *, fresh: bool = False) -> RequestContext:
        """Make the context of one request. Only a `fresh` one is sure to know a snapshot that was stored just now."""
        self._heads.note_request()
        read_heads = self._heads.read if fresh else self._heads.current
        return RequestContext(self._readers(scope), self.settings, self.now(), read_heads, self._answers)

    def kept_answer(self, scope: Scope, key: Hashable) -> bytes | None:
        """Return what `RequestContext.kept` has kept under the key, if it still holds. This never waits."""
        self._heads.note_request()
        answer = (heads := self._heads.recent()) and self._answers.find((scope, key), heads)
        return answer.content if answer else None

    def _new_reader(self, scope: Scope) -> ScopedReader:
        policy = scope.redaction_policy(self.settings)
        return ScopedReader(
            self._store, self._states, self.index, self.settings, scope, self._redactor(policy) if policy else None
        )
