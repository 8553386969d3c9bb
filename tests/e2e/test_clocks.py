"""A collector whose clock is wrong, against an API server whose clock is right."""

import os
import time

import pytest

from tests.support.objects import node, pod, taint
from tests.support.polling import eventually
from tests.support.service import Client, Service, run_whypod, snapshot
from whypod.core import clock
from whypod.core.time import parse_time
from whypod.store.db.database import default_database_url
from whypod.store.store import Store

pytestmark = pytest.mark.usefixtures("default_database")

HOUR = 3_600_000
SHIFTED_CLOCK = """
import pathlib, time
real, ahead = time.time_ns, pathlib.Path(__file__).with_name("ahead")
time.time_ns = lambda: real() + int(ahead.read_text()) * 1_000_000
time.time = lambda: time.time_ns() / 1e9
"""
SPANS = "{ taintHistory { items { firstSeenAt endedAt } } }"


class Clock:
    """The clock of the processes that are started with its `environment`."""

    def __init__(self, folder, ahead):
        self._file = folder / "ahead"
        (folder / "sitecustomize.py").write_text(SHIFTED_CLOCK)
        self.environment = os.environ | {"PYTHONPATH": str(folder)}
        self.set(ahead)

    def set(self, ahead):
        self._file.with_suffix(".new").write_text(str(ahead))
        self._file.with_suffix(".new").rename(self._file)


def serve(control_plane, tmp_path, **options):
    return Service(tmp_path / "log", f"--kubeconfig={control_plane.kubeconfig}", "--interval=0.3", **options)


def await_current(service, since=0):
    def is_current():
        [cluster] = service.query("{ clusters { stale asOf } }")["clusters"]
        return not cluster["stale"] and since < parse_time(cluster["asOf"]) < clock.now() + 3000

    eventually(is_current)


def assert_a_taint_keeps_its_times(control_plane, service):
    earlier = len(service.query(SPANS)["taintHistory"]["items"])
    added = clock.now()
    control_plane.api.patch("Node", "worker", {"spec": {"taints": [taint("repair:NoSchedule")]}})
    time.sleep(2)
    control_plane.api.patch("Node", "worker", {"spec": {"taints": []}})
    removed = clock.now()

    def span():
        spans = service.query(SPANS)["taintHistory"]["items"]
        return len(spans) > earlier and spans[0]["endedAt"] is not None and spans[0]

    start, end = map(parse_time, eventually(span).values())
    assert start == pytest.approx(added, abs=3000)
    assert end - start == pytest.approx(removed - added, abs=1500)


def test_the_history_keeps_the_time_of_the_api_server(control_plane, tmp_path):
    wrong = Clock(tmp_path, 2 * HOUR)
    control_plane.api.create(node("worker"))
    with serve(control_plane, tmp_path, env=wrong.environment) as service:
        await_current(service)
        created = parse_time(
            control_plane.api.create(pod("gated", schedulingGates=[{"name": "a"}]))["metadata"]["creationTimestamp"]
        )
        assert_a_taint_keeps_its_times(control_plane, service)
        [wait] = eventually(lambda: service.query("{ waits { items { durationSeconds } } }")["waits"]["items"])
        metrics = service.request("GET", "/metrics").text
        [skew] = [line.split()[1] for line in metrics.splitlines() if line.startswith("whypod_clock_skew_seconds{")]

        assert 0 <= wait["durationSeconds"] <= (clock.now() - created) / 1000 + 3
        assert float(skew) == pytest.approx(7200, abs=3)

        assert parse_time(service.query("{ now }")["now"]) == pytest.approx(clock.now(), abs=5000)
        recent = service.request("GET", "/api/v1/timeline", params={"since": "10m", "format": "text"})
        typed = run_whypod("taints", "--since=10m", f"--server={service.url}", env=wrong.environment)
        assert "repair:NoSchedule" in recent.text
        assert "repair:NoSchedule" in typed.stdout
        assert "the history begins" in service.request("GET", "/api/v1/pending", params={"at": "1h"}).text

    doctor = run_whypod("doctor", f"--kubeconfig={control_plane.kubeconfig}", env=wrong.environment)
    with Store.open(default_database_url()) as store:
        assert Client(store, clock.now()).query("{ clusters { stale } }")["clusters"] == [{"stale": True}]
    assert doctor.returncode == 1
    assert "s ahead of the API server's" in doctor.stderr

    with serve(control_plane, tmp_path) as service:
        await_current(service, since=clock.now())
        assert_a_taint_keeps_its_times(control_plane, service)


def test_a_clock_that_is_set_right_leaves_a_gap_and_no_wrong_times(control_plane, tmp_path):
    wrong = Clock(tmp_path, 2 * HOUR)
    control_plane.api.create(node("worker"))
    with serve(control_plane, tmp_path, env=wrong.environment) as service:
        await_current(service)
        wrong.set(0)
        await_current(service, since=clock.now() + 1000)
        assert_a_taint_keeps_its_times(control_plane, service)

        assert "clock" in service.query("{ gaps { items { reason } } }")["gaps"]["items"][0]["reason"]


def test_a_snapshot_in_the_future_is_a_fault_and_nothing_is_squeezed_in_after_it(control_plane, tmp_path):
    with Store.open(default_database_url()) as store:
        with store.writer("test", interval=300) as writer:
            writer.commit(snapshot(clock.now() + 2 * HOUR, node("worker")))
        client, doctor = Client(store, clock.now()), run_whypod("doctor", "--no-collect")
        metrics = client.request("GET", "/metrics").text

        assert "in the future" in client.query("{ clusters { staleReason } }")["clusters"][0]["staleReason"]
        assert 'whypod_cluster_stale{cluster="test"} 1.0' in metrics
        assert 'whypod_snapshot_in_future{cluster="test"} 1.0' in metrics
        assert doctor.returncode == 1
        assert "in the future" in doctor.stderr

        with serve(control_plane, tmp_path):
            eventually(lambda: "Collection goes on when" in (store.reader.cluster("test").failure or ""))
        assert store.reader.cluster("test").sequence == 1
