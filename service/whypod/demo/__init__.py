"""A sample fleet with a week of history, made by a small simulation that the real engine drives."""

from whypod.demo.clusters import simulate_fleet
from whypod.demo.snapshots import to_snapshots
from whypod.kube.base import Millis
from whypod.record import Recorder
from whypod.store.store import Store

__all__ = ["load_sample_fleet"]


def load_sample_fleet(store: Store, now: Millis) -> None:
    """The store must be empty. The same `now` gives the same fleet."""
    for cluster in simulate_fleet(now):
        # Without an interval no further snapshot is due, so the cluster never turns stale.
        with store.writer(cluster.name, interval=None) as writer:
            for snapshot in to_snapshots(cluster):
                writer.commit(snapshot)
        Recorder(store, cluster.name).catch_up()
