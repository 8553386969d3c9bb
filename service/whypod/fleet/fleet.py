"""What lives as long as the service does."""

from collections.abc import Callable

from whypod.fleet import clock
from whypod.fleet.inquiry import Inquiry
from whypod.fleet.pool_templates import check_pool_templates
from whypod.fleet.scope import Scope
from whypod.fleet.states import StateCache
from whypod.kube.base import Millis
from whypod.settings import Settings
from whypod.store import Store


class Fleet:
    """Any number of threads may use it."""

    def __init__(self, store: Store, settings: Settings, now: Callable[[], Millis] = clock.now) -> None:
        check_pool_templates(settings)
        self._store = store
        self.settings = settings
        self.tokens = store.tokens
        self._now = now
        self._states = StateCache(store, settings.cache_megabytes * 2**20)

    def check(self) -> None:
        """Raises unless questions can be answered."""
        self._store.check()

    def inquiry(self, scope: Scope) -> Inquiry:
        return Inquiry(self._store, self._states, self.settings, self._now(), scope)
