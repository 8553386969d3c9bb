"""Keeps each cluster's recorded waits, stages, evictions and pool usage up to date with its snapshots."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass

import structlog

from whypod.core.errors import ConflictError, UnavailableError
from whypod.core.threads import in_background
from whypod.core.time import MINUTE, Millis
from whypod.history.clusters import ClusterRecord
from whypod.history.gaps import Gap
from whypod.ingest.live.session import STILL_LISTING
from whypod.ingest.recorder.history_replay import HistoryReplay
from whypod.ingest.recorder.risks import BackgroundAssessor, RecordedState
from whypod.kube.base import Fact
from whypod.kube.nodes import POOL_LABELS
from whypod.placement.state.cluster_state import ClusterState
from whypod.store.store import Store
from whypod.store.waits.recording import RecorderPosition

_IDLE_WRITE_INTERVAL = 5 * MINUTE
"""How often pool usage is written while nothing in the cluster changes."""


@dataclass(frozen=True, slots=True)
class _Progress:
    replay: HistoryReplay
    stored: RecorderPosition | None
    until: Millis
    sequence: int


class Recorder:
    """Records one cluster. It loads the state once, and then applies each new batch of history. Not thread-safe.

    Unless the cluster was `watched`, the time between its snapshots counts as unobserved. `configured` has the facts
    that the settings add to its states. A caller that has those states already gives `state_at` instead.
    """

    def __init__(
        self,
        store: Store,
        cluster: str,
        pool_labels: Sequence[str] = POOL_LABELS,
        *,
        watched: bool = True,
        configured: Sequence[Fact] = (),
        state_at: Callable[[Millis], ClusterState] | None = None,
    ) -> None:
        self._store = store
        self._cluster = cluster
        self._pool_labels = tuple(pool_labels)
        self._watched = watched
        self._state_at = state_at or self._load_state
        self._configured = configured
        self._recording = store.recording(cluster)
        self._progress: _Progress | None = None

    def catch_up(self) -> None:
        while record := self._store.reader.cluster(self._cluster):
            with suppress(ConflictError):
                if not self.advance(record):
                    return

    def advance(self, record: ClusterRecord) -> bool:
        """Record the next batch, and return whether there was one. Raises `ConflictError` if another recorder did."""
        known_since = record.history_since
        if known_since is None or record.as_of is None:
            return False
        # After any failure the replay is ahead of what is stored, and has to start again from there.
        progress, self._progress = self._progress, None
        if progress is None or progress.until < known_since:
            progress = self._resume(known_since)
        if progress.stored and not _has_work(progress, record.as_of, record.revision):
            self._progress = progress
            return False
        chunk = self._recording.next_chunk(progress.until, progress.sequence)
        gaps = chunk.gaps if self._watched else [Gap(progress.until, chunk.until, "It was imported.")]
        entries = progress.replay.play(chunk.steps, chunk.until, gaps)
        position = RecorderPosition(chunk.until, chunk.sequence, progress.replay.next_id)
        self._recording.write(progress.stored, position, entries)
        self._progress = _Progress(progress.replay, position, position.until, position.sequence)
        return True

    def recorded_state(self) -> RecordedState | None:
        """The state up to which it has recorded. None before it has begun, and after a failure."""
        if (progress := self._progress) is None:
            return None
        return RecordedState(self._cluster, progress.replay.state, progress.until, progress.sequence)

    def _resume(self, known_since: Millis) -> _Progress:
        stored, open_waits, open_stages = self._recording.resume()
        position = stored or RecorderPosition(known_since, sequence=0, next_id=1)
        at = max(position.until, known_since)
        replay = HistoryReplay(
            self._store,
            self._cluster,
            self._state_at(at),
            self._pool_labels,
            at,
            position.next_id,
            open_waits,
            open_stages,
            self._watched,
        )
        return _Progress(replay, stored, at, position.sequence)

    def _load_state(self, at: Millis) -> ClusterState:
        return ClusterState.of([*self._store.load(self._cluster, at, brief=True).entries, *self._configured])


def _has_work(progress: _Progress, as_of: Millis, revision: int) -> bool:
    deadline = progress.replay.deadline
    is_due = as_of >= progress.until + _IDLE_WRITE_INTERVAL or (deadline is not None and as_of >= deadline)
    return as_of > progress.until and (revision > progress.sequence or is_due)


_LONGEST_POLL_SECONDS, _TRANSIENT_RETRY_SECONDS, _DEFECT_RETRY_SECONDS = 1.0, 5.0, 30.0
_log = structlog.get_logger()


def recording_fleet(
    store: Store,
    pool_labels: Sequence[str],
    interval: float,
    configured: Mapping[str, Sequence[Fact]] | None = None,
    assessor: BackgroundAssessor | None = None,
) -> AbstractContextManager[None]:
    """Record the clusters that this process collects, in a thread, during the `with` block and once more on exit.

    `assessor` is offered each cluster's state.
    """
    recorders = _RoundRobin(store, pool_labels, configured or {}, assessor)

    def record_until_stopped(stop: threading.Event) -> None:
        while not stop.is_set():
            if not recorders.advance_each():
                stop.wait(min(interval, _LONGEST_POLL_SECONDS))
        recorders.advance_each()

    return in_background("recorder", record_until_stopped)


class _RoundRobin:
    """Advances each cluster's recorder by one batch in turn, so that one cluster's backlog delays no other."""

    def __init__(
        self,
        store: Store,
        pool_labels: Sequence[str],
        configured: Mapping[str, Sequence[Fact]],
        assessor: BackgroundAssessor | None = None,
    ) -> None:
        self._assessor = assessor
        self._configured = configured
        self._store = store
        self._pool_labels = pool_labels
        # Keyed by lease epoch: between two leases, another process has recorded or the history was replaced.
        self._recorders: dict[str, Recorder] = {}
        self._retry_at: dict[str, float] = {}

    def advance_each(self) -> bool:
        """Record one batch for each cluster, and return whether there was any."""
        try:
            records = [record for record in self._store.reader.clusters() if self._store.collectors.wrote_last(record)]
        except UnavailableError:
            return False  # The collectors log the outage.
        self._recorders = {
            record.lease_epoch: self._recorders.get(record.lease_epoch)
            or Recorder(self._store, record.name, self._pool_labels, configured=self._configured.get(record.name, ()))
            for record in records
        }
        if self._assessor:
            self._assessor.keep_only(set(self._recorders))
        advanced = False
        for record in records:
            if time.monotonic() < self._retry_at.get(record.name, 0) or _is_being_listed(record):
                continue
            try:
                recorder = self._recorders[record.lease_epoch]
                advanced |= recorder.advance(record)
                if self._assessor:
                    self._assessor.offer(record.lease_epoch, record.revision, recorder.recorded_state)
            except Exception as error:
                # Starting again loads a state, so it must not happen at every snapshot.
                is_transient = isinstance(error, UnavailableError | ConflictError)
                self._retry_at[record.name] = time.monotonic() + (
                    _TRANSIENT_RETRY_SECONDS if is_transient else _DEFECT_RETRY_SECONDS
                )
                if isinstance(error, UnavailableError):
                    _log.warning("waiting to record", cluster=record.name, reason=str(error))
                elif not isinstance(error, ConflictError):
                    _log.exception("recording failed", cluster=record.name)
        return advanced


def _is_being_listed(record: ClusterRecord) -> bool:
    """Whether the first lists of this lease are still running. Loading a state then would add to their memory peak."""
    is_first = record.sequence == record.lease_epochs[-1].began_at_sequence
    return is_first and (not record.failure or record.failure.startswith(STILL_LISTING))
