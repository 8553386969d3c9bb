"""Keeping the store fed from live clusters, each in a thread of its own so that none holds up another."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from whypod.collect.live import Target, collect_cluster, find_targets
from whypod.errors import ConflictError, InvalidInputError, WhypodError
from whypod.fleet.pool_templates import pool_labels
from whypod.settings import Settings
from whypod.store import Store

_RETRY_SECONDS = 1.0
_log = structlog.get_logger()


def targets_of(settings: Settings) -> list[Target]:
    targets = find_targets(settings.kubeconfig, settings.contexts, settings.all_contexts, settings.aliases)
    if settings.cluster_name and len(targets) > 1:
        raise InvalidInputError(
            f"--cluster-name names one cluster, but {len(targets)} are chosen. Set `clusters.NAME.context` for each."
        )
    return [replace(target, name=settings.cluster_name or target.name) for target in targets]


def enrol(store: Store, targets: Sequence[Target], interval: float) -> None:
    """List the clusters at once, as stale. Until the collector is up, the fleet would seem to have nothing waiting."""
    for target in targets:
        if store.cluster(target.name) is None:
            with suppress(ConflictError):
                store.writer(target.name, interval=round(interval * 1000)).close()


def collect_fleet(store: Store, targets: Sequence[Target], settings: Settings, stop: threading.Event) -> None:
    """Returns once `stop` is set and what had been seen is stored."""
    threads = [
        threading.Thread(target=_follow, args=(store, target, settings, stop), name=target.name) for target in targets
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def _follow(store: Store, target: Target, settings: Settings, stop: threading.Event) -> None:
    """Another writer may hold the cluster, or the database may be away. Either can end, so keep trying."""
    complaint, interval = None, settings.interval
    while not stop.is_set():
        try:
            with store.writer(
                target.name, interval=round(interval * 1000), pool_labels=pool_labels(settings)
            ) as writer:
                complaint = None
                collect_cluster(target, writer, interval, stop)
        except WhypodError as error:
            if type(error) is not complaint:
                _log.warning("waiting to collect", cluster=target.name, reason=str(error))
            complaint = type(error)
        except Exception:
            _log.exception("collection failed", cluster=target.name)
            stop.wait(interval)
        stop.wait(_RETRY_SECONDS)
