"""The collector's own process. Decoding a large cluster in the serving process would stall every query."""

import multiprocessing
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection

import structlog

from whypod.cli.logs import configure_logging
from whypod.collect.live import Target
from whypod.settings import Settings

_RESTART_SECONDS, _STOP_SECONDS, _POLL_SECONDS = 2.0, 10.0, 0.1
_log = structlog.get_logger()


@contextmanager
def supervised_collector(database_url: str, targets: Sequence[Target], settings: Settings) -> Iterator[None]:
    """Keeps one running, and at the end lets it store what it has seen."""
    stop = threading.Event()
    supervisor = threading.Thread(target=_supervise, args=(stop, database_url, targets, settings), name="supervisor")
    supervisor.start()
    try:
        yield
    finally:
        stop.set()
        supervisor.join()


def _supervise(stop: threading.Event, database_url: str, targets: Sequence[Target], settings: Settings) -> None:
    context = multiprocessing.get_context("spawn")
    while not stop.is_set():
        lifeline, held_end = context.Pipe(duplex=False)
        process = context.Process(target=_collect, args=(lifeline, database_url, targets, settings), name="collector")
        process.start()
        lifeline.close()
        while process.is_alive() and not stop.wait(_POLL_SECONDS):
            pass
        held_end.close()
        process.join(_STOP_SECONDS)
        process.kill()
        if not stop.is_set():
            _log.error("the collector stopped, and is started again", exit_code=process.exitcode)
            stop.wait(_RESTART_SECONDS)


def _collect(lifeline: Connection, database_url: str, targets: Sequence[Target], settings: Settings) -> None:
    """It stops when the lifeline closes, which also happens when the parent is killed."""
    from whypod.cli.collecting import collecting
    from whypod.store import Store

    stop = threading.Event()

    def wait_for_parent() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        stop.set()

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    threading.Thread(target=wait_for_parent, daemon=True).start()
    configure_logging(settings)
    with Store.open(database_url, patience=settings.database_wait) as store, collecting(store, targets, settings):
        stop.wait()
