"""The store and the states as one scope sees them. An inquiry has nothing else, so this is where scope is enforced."""

from functools import cache, partial
from typing import TypeVar

from whypod.errors import NotFoundError
from whypod.fleet.scope import Scope
from whypod.fleet.states import StateCache
from whypod.fleet.veil import Veil
from whypod.kube.base import Millis
from whypod.placement.state import State
from whypod.settings import Settings
from whypod.store import ClusterRecord, Store

T = TypeVar("T")


class Sources:
    """Any number of threads may use it."""

    def __init__(self, store: Store, states: StateCache, settings: Settings, scope: Scope, veil: Veil | None) -> None:
        self.sight_of = cache(partial(scope.sight_of, settings))
        self.veil = veil
        confined = store if scope.is_whole_fleet(settings) else store.confined(self.sight_of)
        self.store = veil.over(confined) if veil else confined
        self._states = states

    def state(self, record: ClusterRecord, at: Millis | None) -> State:
        """It has the pods of every namespace, since they all take room. Its `sight` says which may be named."""
        sight = self.sight_of(record.name)
        if sight is None:
            raise NotFoundError(f"There is no cluster {record.name!r}.")
        return self._states.state(record, at, self.veil).seen_with(sight)

    def veiled(self, value: T) -> T:
        """For what tells of nodes and does not come from the store."""
        return self.veil.drawn(value) if self.veil else value
