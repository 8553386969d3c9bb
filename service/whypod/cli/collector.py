"""The collector's own process. Decoding a large cluster in the serving process would stall every query."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import structlog
from prometheus_client.metrics_core import CounterMetricFamily, Metric
from prometheus_client.registry import Collector

from whypod.background import in_background
from whypod.cli.logs import configure_logging
from whypod.collect.live import Target
from whypod.settings import Settings

_RESTART_SECONDS, _STOP_SECONDS, _POLL_SECONDS, _REPORT_SECONDS = 2.0, 10.0, 0.1, 1.0
_log = structlog.get_logger()


class RelayedMetrics(Collector):
    """Those that the collector's process sent last."""

    def __init__(self) -> None:
        self._latest: list[Metric] = []
        self.restarts = 0

    def collect(self) -> list[Metric]:
        meaning = "The times that the collector's process had to be started again."
        return [*self._latest, CounterMetricFamily("whypod_collector_restarts", meaning, value=self.restarts)]

    def receive(self, reports: Connection) -> None:
        with suppress(EOFError, OSError), reports:
            while True:
                self._latest = reports.recv()


@contextmanager
def supervised_collector(
    database_url: str, targets: Sequence[Target], settings: Settings, metrics: RelayedMetrics
) -> Iterator[None]:
    """Keeps one running, and at the end lets it store what it has seen."""
    with in_background("supervisor", lambda stop: _supervise(stop, metrics, database_url, targets, settings)):
        yield


def _supervise(stop: threading.Event, metrics: RelayedMetrics, *job: object) -> None:
    context = multiprocessing.get_context("spawn")
    while not stop.is_set():
        lifeline, held_end = context.Pipe(duplex=False)
        reports, reporting_end = context.Pipe(duplex=False)
        process = context.Process(target=_collect, args=(lifeline, reporting_end, *job), name="collector")
        process.start()
        lifeline.close()
        reporting_end.close()
        threading.Thread(target=metrics.receive, args=(reports,), name="metrics", daemon=True).start()
        while process.is_alive() and not stop.wait(_POLL_SECONDS):
            pass
        held_end.close()
        process.join(_STOP_SECONDS)
        process.kill()
        if not stop.is_set():
            _log.error("the collector stopped, and is started again", exit_code=process.exitcode)
            metrics.restarts += 1
            stop.wait(_RESTART_SECONDS)


def _collect(
    lifeline: Connection, reports: Connection, database_url: str, targets: Sequence[Target], settings: Settings
) -> None:
    """It stops when the lifeline closes, which also happens when the parent is killed."""
    from whypod.cli.collecting import collecting
    from whypod.fleet.tenure import COLLECTION_METRICS
    from whypod.store import Store

    stop = threading.Event()

    def wait_for_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        stop.set()

    def report() -> None:
        with suppress(OSError):
            while not stop.wait(_REPORT_SECONDS):
                reports.send(list(COLLECTION_METRICS.collect()))

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=wait_for_parent, daemon=True).start()
    threading.Thread(target=report, daemon=True).start()
    configure_logging(settings)
    with (
        Store.open(database_url, patience=settings.database_wait_seconds) as store,
        collecting(store, targets, settings),
    ):
        stop.wait()
