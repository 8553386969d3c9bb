"""Assesses clusters for risks on the recorder's states, in a thread that keeps to a share of one core."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import NamedTuple

import structlog

from whypod.advice.configuration import settings_context
from whypod.advice.risks.assessor import Assessor, missing_kinds
from whypod.core.deadlines import Deadline, Stopped, without_deadline
from whypod.core.errors import NotFoundError, UnavailableError
from whypod.core.time import Millis
from whypod.history.risks import Assessment
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.node_table import NodeTable
from whypod.settings import Settings
from whypod.store.risks import write_assessment
from whypod.store.store import Store

# The least time between two assessments of a cluster. Pods change all the time, and nodes seldom.
_AFTER_NODES_SECONDS, _AFTER_OTHERS_SECONDS = 2.0, 30.0
_BURST_SECONDS, _TURN_SECONDS, _IDLE_SECONDS = 0.002, 0.1, 0.25
_log = structlog.get_logger()


class RecordedState(NamedTuple):
    """A cluster's state at the snapshot up to which it is recorded."""

    cluster: str
    state: ClusterState
    at: Millis
    sequence: int


def assess(store: Store, settings: Settings, recorded: RecordedState | None) -> None:
    """Assess a cluster at once, and store the result. There is nothing to assess before its first snapshot."""
    for _ in _assessment_steps(store, settings, recorded) if recorded else ():
        pass


def _assessment_steps(store: Store, settings: Settings, recorded: RecordedState) -> Iterator[None]:
    """Assess one workload at each step, and store the result after the last."""
    cluster, state, at, sequence = recorded
    found = []
    for risks in Assessor(state, settings_context(settings, cluster, state, at)).assess_all():
        found += risks
        yield
    assessment = Assessment(cluster, at, sequence, missing_kinds(state))
    # A pause inside the transaction would hold up the collector.
    with without_deadline():
        write_assessment(store.database, assessment, found)


class _Pace(Deadline):
    """Keeps a thread to a share of one core, by sleeping wherever the engine checks its deadline."""

    def __init__(self, stop: threading.Event, share: float) -> None:
        super().__init__()
        self._stop, self._share = stop, share
        self._paid_until = time.thread_time()

    def applied(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Unlike a request, this work is not counted among what other background work waits for."""
        return self._as_current()

    def check(self) -> None:
        if (spent := time.thread_time() - self._paid_until) >= _BURST_SECONDS:
            self._paid_until += spent
            # Time spent waiting for a core is no rest: the thread may hold the interpreter lock meanwhile.
            if self._stop.wait(spent * (1 / self._share - 1)):
                raise Stopped


@dataclass(slots=True)
class _Attempt:
    """A cluster's latest assessment, which may still be running."""

    sequence: int | None
    """The snapshot that it is about. None once it has failed."""
    nodes: NodeTable
    ended_at: float | None = None


class BackgroundAssessor:
    """Assesses the clusters that have changed. They take turns, so that a large one does not hold up the small ones.

    The recorder's thread calls `offer`, and another thread calls `run`. States are immutable, so they share them.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._attempts: dict[str, _Attempt] = {}
        self._turns: SimpleQueue[tuple[str, _Attempt, Iterator[None]]] = SimpleQueue()

    def keep_only(self, lease_epochs: set[str]) -> None:
        self._attempts = {epoch: each for epoch, each in self._attempts.items() if epoch in lease_epochs}

    def offer(self, lease_epoch: str, revision: int, read: Callable[[], RecordedState | None]) -> None:
        """Queue an assessment of a cluster if one is due. Only then is its state read."""
        last = self._attempts.get(lease_epoch)
        if not self._settings.risk_cpu_share or (last and last.sequence is not None and last.sequence >= revision):
            return
        rested = float("inf") if last is None else 0 if last.ended_at is None else time.monotonic() - last.ended_at
        if rested < _AFTER_NODES_SECONDS or (recorded := read()) is None or recorded.sequence < revision:
            return
        if last and rested < _AFTER_OTHERS_SECONDS and (last.sequence is None or last.nodes is recorded.state.nodes):
            return
        attempt = self._attempts[lease_epoch] = _Attempt(recorded.sequence, recorded.state.nodes)
        self._turns.put((recorded.cluster, attempt, _assessment_steps(self._store, self._settings, recorded)))

    def run(self, stop: threading.Event) -> None:
        pace = _Pace(stop, self._settings.risk_cpu_share)
        with suppress(Stopped), pace.applied():
            while not stop.wait(_IDLE_SECONDS):
                while not self._turns.empty():
                    self._take_turn(*self._turns.get())
                    pace.check()

    def _take_turn(self, cluster: str, attempt: _Attempt, steps: Iterator[None]) -> None:
        until = time.thread_time() + _TURN_SECONDS
        try:
            for _ in steps:
                if time.thread_time() > until:
                    self._turns.put((cluster, attempt, steps))
                    return
        except (UnavailableError, NotFoundError):  # The collectors log an outage, and a removed cluster is no fault.
            attempt.sequence = None
        except Exception:
            _log.exception("assessing risks failed", cluster=cluster)
            attempt.sequence = None
        attempt.ended_at = time.monotonic()
