"""Collects the clusters that are assigned to this process, and follows changes of the assignment."""

import gc
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

import structlog

from whypod.advice.configuration import configured_facts, pool_labels
from whypod.core.errors import ConflictError, InvalidInputError, WhypodError
from whypod.core.threads import in_background
from whypod.core.time import SECOND, Millis
from whypod.history.clusters import ClusterRecord
from whypod.ingest.collector.assignment import assign_clusters
from whypod.ingest.collector.cluster_collector import ClusterCollector
from whypod.ingest.identity import is_stored_cluster
from whypod.ingest.live.failures import ClusterError
from whypod.ingest.live.probe import read_identity
from whypod.ingest.live.targets import ClusterTarget, find_targets
from whypod.ingest.recorder.recorder import recording_fleet
from whypod.ingest.recorder.risks import BackgroundAssessor
from whypod.ingest.retention import pruning_in_background
from whypod.settings import Settings
from whypod.store.store import Store
from whypod.store.writing.lease import LEASE_DURATION, RENEWAL_SECONDS

_TICK_SECONDS, _GRACE_SECONDS = 0.5, 3.0
_IDENTITY_SECONDS, _CLUSTERS_AT_ONCE = 3, 32
_ABSENCE_SECONDS = 2.5 * RENEWAL_SECONDS
_log = structlog.get_logger()


def targets_of(settings: Settings) -> list[ClusterTarget]:
    """The clusters that the settings select for collection."""
    targets = find_targets(settings.kubeconfig, settings.contexts, settings.all_contexts, settings.aliases)
    if settings.cluster_name and len(targets) > 1:
        raise InvalidInputError(
            f"--cluster-name names one cluster, but {len(targets)} are chosen. Set `clusters.NAME.context` for each."
        )
    return [replace(target, name=settings.cluster_name or target.name) for target in targets]


def refuse_taken_names(store: Store, targets: Sequence[ClusterTarget]) -> None:
    """Raise `ConflictError` if a running collector has one of these names for another cluster."""
    offers = store.collectors.collector_list().offers
    shared = [(each, record) for each in targets if each.name in offers and (record := store.reader.cluster(each.name))]

    def is_another(target: ClusterTarget, record: ClusterRecord) -> bool:
        try:
            return is_stored_cluster(store, record, read_identity(target, _IDENTITY_SECONDS)) is False
        except ClusterError:  # It is compared again before its first snapshot is stored.
            return False

    with ThreadPoolExecutor(_CLUSTERS_AT_ONCE) as pool:
        answers = [(target.name, pool.submit(is_another, target, record)) for target, record in shared]
    if taken := [name for name, answer in answers if answer.result()]:
        raise ConflictError(
            f"A running collector has the name {taken[0]} for another cluster than your kubeconfig's. Give this one its"
            " own name with --cluster-name, or its own database with --database-url. If the other has just stopped,"
            f" try again in {LEASE_DURATION // SECOND} seconds."
        )


def register_clusters(store: Store, targets: Sequence[ClusterTarget], interval: float) -> None:
    """Add the clusters to the store as stale, so that the fleet does not look empty until the first snapshots."""
    refuse_taken_names(store, targets)
    for target in targets:
        if store.reader.cluster(target.name) is None:
            with suppress(ConflictError):
                store.writer(target.name, interval=round(interval * SECOND)).close()


def collect_fleet(store: Store, targets: Sequence[ClusterTarget], settings: Settings, stop: threading.Event) -> None:
    """Collect the assigned clusters. Returns once `stop` is set and the last snapshots are stored."""
    assigned, last_error_type = _AssignedClusters(store, targets, settings), None
    try:
        while not stop.is_set():
            try:
                assigned.adjust()
                last_error_type = None
            except WhypodError as error:
                if type(error) is not last_error_type:
                    _log.warning("cannot take or keep clusters", reason=str(error))
                    if isinstance(error, ConflictError):  # A newer release has migrated the database.
                        assigned.release_all()
                last_error_type = type(error)
            except Exception:
                _log.exception("sharing out the clusters failed")
                stop.wait(RENEWAL_SECONDS)
            stop.wait(_TICK_SECONDS)
    finally:
        assigned.release_all()


class _AssignedClusters:
    """Offers this process for each of its targets, and runs a `ClusterCollector` for each that it is assigned."""

    def __init__(self, store: Store, targets: Sequence[ClusterTarget], settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._targets = {target.name: target for target in targets}
        self._failed_at: dict[str, Millis | None] = dict.fromkeys(self._targets)
        self._cluster_collectors: dict[str, ClusterCollector] = {}
        self._standing_by: set[str] = set()
        self._offered_at: float | None = None
        self._reassign_after = 0.0

    def adjust(self) -> None:
        self._renew_offers()
        collectors = self._store.collectors
        collector_list = collectors.collector_list()
        # If its own offers are missing, this process was just evicted, and `_renew_offers` will put them back.
        if time.monotonic() < self._reassign_after or not any(
            collectors.identity in each for each in collector_list.offers.values()
        ):
            return
        for identity in collector_list.silent:
            _log.warning("another collector has gone silent", collector=identity)
            collectors.evict(identity)
        plan = assign_clusters(collector_list)
        for name in self._targets:
            if plan.get(name) == collectors.identity:
                self._start(name)
            else:
                self._stop(name)

    def release_all(self) -> None:
        for cluster_collector in self._cluster_collectors.values():
            cluster_collector.stop.set()
        for cluster_collector in self._cluster_collectors.values():
            cluster_collector.thread.join()
        self._store.collectors.withdraw()

    def _renew_offers(self) -> None:
        if self._offered_at is not None and time.monotonic() < self._offered_at + RENEWAL_SECONDS:
            return
        self._store.check()
        self._failed_at |= {
            name: cluster_collector.failed_at for name, cluster_collector in self._cluster_collectors.items()
        }
        self._store.collectors.offer(self._failed_at)
        now = time.monotonic()
        if self._offered_at is not None and now > self._offered_at + _ABSENCE_SECONDS:
            # After a database outage the other collectors only seem dead, so they get time to renew their offers.
            self._reassign_after = now + _GRACE_SECONDS
        self._offered_at = now

    def _start(self, name: str) -> None:
        self._standing_by.discard(name)
        if name not in self._cluster_collectors or not self._cluster_collectors[name].thread.is_alive():
            self._cluster_collectors[name] = ClusterCollector(self._store, self._targets[name], self._settings)

    def _stop(self, name: str) -> None:
        if name not in self._standing_by:
            _log.info("standing by, since another collector has it", cluster=name)
            self._standing_by.add(name)
        if cluster_collector := self._cluster_collectors.get(name):
            cluster_collector.stop.set()
            if not cluster_collector.thread.is_alive():
                del self._cluster_collectors[name]


@contextmanager
def collecting(store: Store, targets: Sequence[ClusterTarget], settings: Settings) -> Iterator[None]:
    """Collect, record, assess and prune during the `with` block. On exit, store what has been observed so far."""
    gc.freeze()  # Otherwise each full garbage collection during a list would walk all the modules.
    assessor = BackgroundAssessor(store, settings)
    with (
        pruning_in_background(store, settings),
        in_background("risks", assessor.run),
        recording_fleet(store, pool_labels(settings), settings.interval, configured_facts(settings), assessor),
        in_background("collectors", partial(collect_fleet, store, targets, settings)),
    ):
        yield
