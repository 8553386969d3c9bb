"""The sample fleet of `--demo`: a week of history, simulated with the real engine as its scheduler."""

from whypod.core.time import DAY, Millis
from whypod.demo.fleet import simulate_fleet
from whypod.demo.snapshots import to_snapshots
from whypod.ingest.recorder.recorder import Recorder
from whypod.ingest.recorder.risks import assess
from whypod.settings import Settings
from whypod.store.store import Store

# With an interval the week counts as watched, and with one of a year the clusters do not turn stale.
_INTERVAL: Millis = 365 * DAY


def load_sample_fleet(store: Store, now: Millis) -> None:
    """Write the sample fleet into an empty store. The same `now` always gives the same fleet."""
    for cluster in simulate_fleet(now):
        with store.writer(cluster.name, interval=_INTERVAL) as writer:
            for snapshot in to_snapshots(cluster):
                writer.commit(snapshot)
        store.node_writes.add(cluster.name, cluster.audit_log)
        recorder = Recorder(store, cluster.name)
        recorder.catch_up()
        assess(store, Settings.model_construct(), recorder.recorded_state())
