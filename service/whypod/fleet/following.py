"""Preparing the states that are in use for the next question, so that no request has to."""

import threading
from contextlib import suppress

import structlog

from whypod.deadlines import SpareTime, Stopped
from whypod.errors import UnavailableError
from whypod.fleet.states import Key, StateCache
from whypod.placement.state import State
from whypod.store import ClusterRecord, Store

_POLL_SECONDS = 0.1
_SECONDS_AFTER_A_FAILURE = 10
_log = structlog.get_logger()


class Follower:
    """It only saves time: a request that comes first does for itself whatever it needs."""

    def __init__(self, store: Store, states: StateCache, stop: threading.Event) -> None:
        self._store = store
        self._states = states
        self._stop = stop
        self._spare_time = SpareTime(stop)
        self._prepared: dict[Key, State] = {}

    def run(self) -> None:
        with suppress(Stopped):
            while not self._stop.wait(_POLL_SECONDS):
                try:
                    self.look()
                except UnavailableError:
                    self._stop.wait(_SECONDS_AFTER_A_FAILURE)
                except Exception:
                    _log.exception("preparing a state failed")
                    self._stop.wait(_SECONDS_AFTER_A_FAILURE)

    def look(self) -> None:
        in_use = self._states.in_use()
        self._prepared = {key: self._prepared.get(key, state) for key, state in in_use.items()}
        if not in_use:
            return
        self._spare_time.check()
        records = {record.name: record for record in self._store.clusters()}
        for key in in_use:
            if key.cluster in records:
                self._prepare(key, records[key.cluster])

    def _prepare(self, key: Key, record: ClusterRecord) -> None:
        # Not in spare time, since a request may be waiting for just this.
        generation, model = self._states.catch_up(key, record), self._prepared[key]
        if generation is None or generation.state is model:
            return
        with self._spare_time.applied():
            generation.state.index_like(model)
            tidied = generation.state.tidied()
            tidied.index_like(generation.state)
        if tidied is not generation.state:
            self._states.exchange(key, generation, tidied)
        self._prepared[key] = tidied
