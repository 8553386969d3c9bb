"""The Prometheus metrics that are read from the database at each scrape. All processes on it give the same."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from whypod.core.errors import UnavailableError
from whypod.core.time import SECOND, Millis
from whypod.history.stages import Stage
from whypod.history.waits import CauseCode
from whypod.store.maintenance.operations import HeldWorkloads, StoreMetrics
from whypod.store.service.collectors import CollectorList
from whypod.store.store import Store

MOST_NAMESPACE_SERIES = 2000
_OTHER_NAMESPACES = "(other)"


class StoredMetrics(Collector):
    def __init__(self, store: Store, now: Callable[[], Millis], *, names_namespaces: bool = False) -> None:
        self._store = store
        self._now = now
        self._names_namespaces = names_namespaces

    def with_namespaces(self) -> "StoredMetrics":
        """These metrics and those that name namespaces, which tell who runs what."""
        return StoredMetrics(self._store, self._now, names_namespaces=True)

    def collect(self) -> Iterator[Metric]:
        """Read the metrics. A database that is down fails no scrape, since the process's own metrics matter then."""
        try:
            store_metrics = self._store.maintenance.store_metrics()
            collector_list = self._store.collectors.collector_list()
        except UnavailableError:
            yield _database_up(False)
            return
        yield _database_up(True)
        yield from _of_clusters(store_metrics, collector_list, self._now())
        yield from _of_notifications(store_metrics, self._now())
        if self._names_namespaces:
            yield from _of_namespaces(store_metrics)


def _database_up(is_up: bool) -> Metric:
    return GaugeMetricFamily("whypod_database_up", "1 if the database answered this scrape.", value=is_up)


def _of_clusters(store_metrics: StoreMetrics, collector_list: CollectorList, now: Millis) -> list[Metric]:
    def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(name, meaning, labels=["cluster", *labels])

    age = gauge("whypod_snapshot_age_seconds", "The age of the newest snapshot.")
    stale = gauge("whypod_cluster_stale", "1 if a cluster that should be collected is not current.")
    skew = gauge("whypod_clock_skew_seconds", "How far the collector's clock is ahead of the API server's.")
    future = gauge("whypod_snapshot_in_future", "1 if the newest snapshot lies in the future, so some clock is wrong.")
    able = gauge("whypod_collectors", "The live collectors that could take the cluster.")
    lag = gauge("whypod_recording_lag_seconds", "How far the recorded waits are behind the newest snapshot.")
    waiting = gauge("whypod_waiting_pods", "The pods that wait for a node, by their leading cause.", "cause")
    held = gauge("whypod_waiting_workloads", "The workloads that are held, by their stage.", "stage")
    counts, held_counts = Counter(store_metrics.waiting), Counter[tuple[str, str]]()
    for each in store_metrics.held:
        held_counts[each.cluster, each.stage] += each.workload_count
    for record in store_metrics.clusters:
        name = _label(record.name)
        stale.add_metric([name], record.stale_reason(now) is not None)
        future.add_metric([name], record.clock_fault(now) is not None)
        if not record.imported:
            skew.add_metric([name], record.clock_skew / SECOND)
        able.add_metric([name], len(collector_list.offers.get(record.name, ())))
        if record.as_of is not None and record.first_at is not None:
            age.add_metric([name], max(record.cluster_time(now) - record.as_of, 0) / SECOND)
            lag.add_metric(
                [name], (record.as_of - store_metrics.recorded_until.get(record.name, record.first_at)) / SECOND
            )
            for cause in CauseCode:
                waiting.add_metric([name, cause.value], counts[record.name, cause.value])
            for stage in Stage:
                held.add_metric([name, stage.value], held_counts[record.name, stage.value])
    return [age, stale, skew, future, able, lag, waiting, held]


def _of_namespaces(store_metrics: StoreMetrics) -> list[Metric]:
    """The longest waits keep their namespace's name, so that an alert on them never loses its series."""
    labels, as_of = ["cluster", "namespace", "stage"], {each.name: each.as_of or 0 for each in store_metrics.clusters}
    count = GaugeMetricFamily("whypod_namespace_waiting_workloads", "The workloads that are held.", labels=labels)
    age = GaugeMetricFamily("whypod_namespace_longest_wait_seconds", "The longest of their waits.", labels=labels)
    series: dict[tuple[str, ...], list[HeldWorkloads]] = {}
    for position, each in enumerate(sorted(store_metrics.held, key=lambda each: each.waiting_since)):
        namespace = each.namespace if position < MOST_NAMESPACE_SERIES else _OTHER_NAMESPACES
        series.setdefault((_label(each.cluster), _label(namespace), each.stage), []).append(each)
    for values, held in series.items():
        count.add_metric(values, sum(each.workload_count for each in held))
        age.add_metric(values, max(as_of[held[0].cluster] - held[0].waiting_since, 0) / SECOND)
    return [count, age]


def _of_notifications(store_metrics: StoreMetrics, now: Millis) -> list[Metric]:
    labels = ["destination"]
    backlog = GaugeMetricFamily("whypod_outbox_messages", "The notifications that wait for delivery.", labels=labels)
    age = GaugeMetricFamily("whypod_outbox_age_seconds", "How long the oldest of them has waited.", labels=labels)
    for destination, (count, queued_at) in store_metrics.undelivered.items():
        backlog.add_metric([_label(destination)], count)
        age.add_metric([_label(destination)], max(now - queued_at, 0) / SECOND)
    return [backlog, age]


def _label(name: str) -> str:
    """Escape a name for use as a label. Half a surrogate pair in one name would fail the whole scrape."""
    return name.encode(errors="backslashreplace").decode()
