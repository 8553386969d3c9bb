"""Measures what assessing risks costs a collector: `python -m benchmarks.risks SIZE CLUSTERS SECONDS`.

Every cluster gets a snapshot every 5 s, in which its pods turn over at the rate of once an hour. The real recorder
follows them, first without the assessor and then with it.
"""

import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from statistics import median

from benchmarks.cluster import Cluster
from benchmarks.cluster.model import EPOCH, SIZES
from benchmarks.databases import first_snapshot
from benchmarks.turnover import Turnover
from whypod.core.threads import in_background
from whypod.core.time import HOUR, MINUTE, SECOND
from whypod.ingest.recorder.recorder import recording_fleet
from whypod.ingest.recorder.risks import BackgroundAssessor
from whypod.kube.nodes import POOL_LABELS
from whypod.settings import Settings
from whypod.store.store import Store

_INTERVAL_SECONDS = 5


def _cpu_seconds(thread_name: str) -> float:
    [ident] = [each.ident for each in threading.enumerate() if each.name == thread_name and each.ident]
    return time.clock_gettime(time.pthread_getcpuclockid(ident))


def measure(cluster: Cluster, count: int, seconds: int, share: float) -> None:
    interval, first = _INTERVAL_SECONDS * SECOND, first_snapshot(cluster)
    length = max(seconds * SECOND, 10 * MINUTE)
    lifetimes = cluster.size.pods * length // HOUR
    snapshots = list(Turnover(cluster, every_step=True).snapshots(EPOCH, length, lifetimes, interval))
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        # The clock of the leases stands still, since nothing renews them while the first snapshots are written.
        store = stack.enter_context(Store.open(f"sqlite:///{folder}/risks.db", lambda: EPOCH))
        writers = [stack.enter_context(store.writer(f"c{number}", interval=interval)) for number in range(count)]
        for writer in writers:
            writer.commit(first)
        assessor = BackgroundAssessor(store, Settings(risk_cpu_share=share))
        stack.enter_context(in_background("risks", assessor.run))
        stack.enter_context(recording_fleet(store, POOL_LABELS, _INTERVAL_SECONDS, assessor=assessor))
        while len(store.reader.recorded_until()) < count:
            time.sleep(1)
        began, commits, ages = time.monotonic(), [], []
        before = {name: _cpu_seconds(name) for name in ("MainThread", "recorder", "risks")}
        for number, snapshot in enumerate(snapshots[: seconds // _INTERVAL_SECONDS], 1):
            for writer in writers:
                start = time.monotonic()
                writer.commit(snapshot)
                commits.append(time.monotonic() - start)
            time.sleep(max(began + number * _INTERVAL_SECONDS - time.monotonic(), 0))
            ages += [(1 + number - each.sequence) * _INTERVAL_SECONDS for each in store.reader.assessments()]
        elapsed = time.monotonic() - began
        print(f"risk_cpu_share {share}: a commit takes {1000 * median(commits):.1f} ms in the median")
        for name, start in before.items():
            print(f"  the thread {name} takes {(_cpu_seconds(name) - start) / elapsed:.1%} of a core")
        assessed = len(store.reader.assessments())
        print(f"  {assessed} of {count} clusters are assessed, and none was over {max(ages, default=0):.0f} s behind")


if __name__ == "__main__":
    size, clusters, duration = sys.argv[1:]
    generated = Cluster(SIZES[size])
    for each in (0, Settings().risk_cpu_share):
        measure(generated, int(clusters), int(duration), each)
