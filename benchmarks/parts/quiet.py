"""Snapshots in which nothing changed, as the collector commits them and the recorder follows them."""

import sqlite3
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from benchmarks.cluster import NAME
from benchmarks.cluster.infrastructure import VERSION
from benchmarks.cluster.shapes import EPOCH
from benchmarks.databases import bytes_by_table, url_of
from benchmarks.run import Run
from whypod.kube.snapshot import Snapshot
from whypod.record import Recorder
from whypod.store import Store

_INTERVAL = 5000
_SNAPSHOTS = 720
"""An hour, since the use of pools is written once for each."""


def measure(run: Run) -> None:
    url = url_of(run.copy_of_database("quiet"))
    moments = iter(range(EPOCH + _INTERVAL, 2**62, _INTERVAL))
    with Store.open(url) as store, store.writer(NAME, interval=_INTERVAL) as writer:
        recorder = Recorder(store, NAME)

        def take_snapshot() -> float:
            start = time.thread_time()
            writer.commit(Snapshot(next(moments), continuous=True, version=VERSION))
            recorder.catch_up()
            return time.thread_time() - start

        take_snapshot()
        before = sum(bytes_by_table(url).values())
        times = [take_snapshot() for _ in range(_SNAPSHOTS)]
        run.note("quiet.growth_bytes", (sum(bytes_by_table(url).values()) - before) / _SNAPSHOTS)
        run.note("quiet.cpu_ms", statistics.median(times) * 1000)
        run.note("quiet.mean_cpu_ms", statistics.mean(times) * 1000)
        counts = []
        for _ in range(5):
            with _counting_steps() as steps:
                take_snapshot()
            counts.append(len(steps))
        run.note("quiet.sqlite_steps", statistics.median(counts))


@contextmanager
def _counting_steps() -> Iterator[list[None]]:
    """One item for each step of SQLite's virtual machine: a measure of work that has no noise."""
    steps: list[None] = []

    def count(connection: sqlite3.Connection, *_: object) -> None:
        connection.set_progress_handler(lambda: steps.append(None), 1)

    sa.event.listen(sa.pool.Pool, "checkout", count)
    try:
        yield steps
    finally:
        sa.event.remove(sa.pool.Pool, "checkout", count)
