import asyncio
import re

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from structlog.testing import capture_logs

from tests.support.callers import bearer, new_token
from tests.support.manual import PAGES
from tests.support.objects import node, pod
from tests.support.service import NOW, Client, snapshot
from whypod.core.time import MINUTE, format_time
from whypod.fleet.fleet import Fleet
from whypod.history.outbox import NewMessage
from whypod.ingest.recorder.recorder import Recorder
from whypod.server.collector_app import create_collector_app
from whypod.settings import Settings
from whypod.store.db.database import Database
from whypod.store.store import Store

MANUAL = PAGES["operations.md"]
TOKEN = "s" * 32
REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1"}]}


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as store:
        yield store


def samples(client, name, **options):
    families = text_string_to_metric_families(client.request("GET", "/metrics", **options).text)
    found = (sample for family in families for sample in family.samples if sample.name == name)
    return {tuple(value for _, value in sorted(each.labels.items())): each.value for each in found if each.value}


def ask_collector(store, path, headers=(), **settings):
    async def send():
        transport = httpx.ASGITransport(create_collector_app(Fleet(store, Settings(**settings))))
        async with httpx.AsyncClient(transport=transport) as http:
            return await http.get(f"http://localhost{path}", headers=headers)

    return asyncio.run(send())


def test_stored_figures_follow_the_fleet(database_url):
    tainted, plain = node("a", taints=["gpu:NoSchedule"]), node("a")
    pods = [pod(name, cpu="64", status=REFUSED) for name in ("one", "two")]
    with Store.open(database_url) as store, store.writer("prod", interval=MINUTE) as writer:
        client = Client(store)
        writer.commit(snapshot(NOW - 3 * MINUTE, tainted, pod("small", status=REFUSED)))
        writer.commit(snapshot(NOW - 2 * MINUTE, tainted, pod("small", status=REFUSED), continuous=True))
        assert samples(client, "whypod_recording_lag_seconds") == {("prod",): 60}
        Recorder(store, "prod").catch_up()
        assert samples(client, "whypod_waiting_pods") == {("TAINT", "prod"): 1}

        writer.commit(snapshot(NOW - MINUTE, plain, *pods, continuous=True))
        Recorder(store, "prod").catch_up()
        store.outbox.advance("rule", None, b"", [NewMessage("chat", each, b"") for each in "12"], NOW - 5000)

        assert samples(client, "whypod_waiting_pods") == {("RESOURCES", "prod"): 2}
        assert samples(client, "whypod_snapshot_age_seconds") == {("prod",): 60}
        assert samples(client, "whypod_outbox_messages") == {("chat",): 2}
        assert samples(client, "whypod_outbox_age_seconds") == {("chat",): 5}
        assert samples(client, "whypod_cluster_stale") == {}
        client.now += 3 * MINUTE
        assert samples(client, "whypod_cluster_stale") == {("prod",): 1}


def waiting_in_three_namespaces(store):
    """Two pods of shop have waited for 30 and 20 minutes, one of ml for 10, and one of blog for 5."""
    waits = {("shop", "a"): 30, ("shop", "b"): 20, ("ml", "c"): 10, ("blog", "d"): 5}
    pods = [
        pod(name, namespace, cpu="64", status=REFUSED, metadata={"creationTimestamp": format_time(NOW - age * MINUTE)})
        for (namespace, name), age in waits.items()
    ]
    with store.writer("prod", interval=MINUTE) as writer:
        for at in (NOW - 2 * MINUTE, NOW):
            writer.commit(snapshot(at, node("a"), *pods, continuous=at == NOW))
    Recorder(store, "prod").catch_up()


def test_the_longest_waits_keep_their_namespace_and_the_rest_are_summed(store, monkeypatch):
    waiting_in_three_namespaces(store)
    client = Client(store, access={"metrics_token": TOKEN})

    def by_namespace(name):
        return {key[1]: value for key, value in samples(client, name, headers=bearer(TOKEN)).items()}

    assert by_namespace("whypod_namespace_waiting_workloads") == {"shop": 2, "ml": 1, "blog": 1}
    monkeypatch.setattr("whypod.fleet.metrics.MOST_NAMESPACE_SERIES", 1)
    assert by_namespace("whypod_namespace_waiting_workloads") == {"shop": 2, "(other)": 2}
    assert by_namespace("whypod_namespace_longest_wait_seconds") == {"shop": 1800, "(other)": 600}
    assert samples(client, "whypod_waiting_workloads") == {("prod", "SCHEDULING"): 4}


def test_an_anonymous_scrape_names_no_namespace(store):
    waiting_in_three_namespaces(store)
    public = {"public_metrics": True, "metrics_token": TOKEN}

    def names_shop(access, token=None):
        response = Client(store, access=access).request("GET", "/metrics", headers=bearer(token) if token else {})
        assert "whypod_waiting_workloads{" in response.text
        return "shop" in response.text

    assert not any(names_shop(access) for access in ({}, {"anonymous": True}, public, public | {"tokens": True}))
    assert not names_shop(public | {"tokens": True}, "wrong" * 8)
    assert "shop" not in ask_collector(store, "/metrics").text
    assert names_shop(public, TOKEN)
    assert names_shop({"tokens": True}, new_token(store))


def test_callers_cannot_make_up_labels(store):
    client = Client(store)
    for number in range(3):
        client.request("GET", f"/absent/{number}")
        client.request(f"MADEUP{number}", "/healthz")
        client.query("{ clusters { name } }")

    assert samples(client, "whypod_http_request_duration_seconds_count") == {
        ("GET", "other", "404"): 3,
        ("other", "/healthz", "405"): 3,
        ("POST", "/graphql", "200"): 3,
    }


def test_request_log_has_neither_query_strings_nor_probes(store):
    client = Client(store, log_requests=True)
    with capture_logs() as logs:
        client.request("GET", "/absent?token=hunter2")
        client.request("GET", "/readyz")
        Client(store).request("GET", "/absent")

    assert [(each["event"], each["path"], each["status"]) for each in logs] == [("request", "/absent", 404)]
    assert "hunter2" not in str(logs)


def test_replica_is_not_ready_once_a_newer_release_has_migrated(store, tmp_path):
    client, database = Client(store), Database(f"sqlite:///{tmp_path}/whypod.db")
    assert client.request("GET", "/readyz").status_code == 200
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    database.close()

    assert [client.request("GET", path).status_code for path in ("/healthz", "/readyz")] == [200, 503]


@pytest.mark.parametrize(
    ("settings", "headers", "status"),
    [
        ({}, {}, 200),
        ({}, {"Host": "rebound.example"}, 403),
        ({"host": "0.0.0.0"}, {}, 403),
        ({"host": "0.0.0.0", "access": {"public_metrics": True}}, {}, 200),
        ({"access": {"metrics_token": "s" * 32}}, {}, 403),
        ({"host": "0.0.0.0", "access": {"metrics_token": "s" * 32}}, {"Authorization": "Bearer " + "s" * 32}, 200),
    ],
)
def test_a_collector_guards_its_metrics_and_not_its_probes(store, settings, headers, status):
    answers = [ask_collector(store, path, headers, **settings) for path in ("/metrics", "/readyz")]

    assert [answer.status_code for answer in answers] == [status, 200]


def test_the_manual_lists_the_metrics_that_there_are(store):
    text = ask_collector(store, "/metrics", bearer(TOKEN), access={"metrics_token": TOKEN}).text
    text += Client(store).request("GET", "/metrics").text
    served = {
        *re.findall(r"# TYPE (whypod_\w+)", text),
        "whypod_collector_restarts_total",
        "whypod_process_restarts_total",
    }

    assert {name.removesuffix("_bucket") for name in re.findall(r"whypod_\w+", MANUAL)} == served
