"""What is queued as Alertmanager posts alerts. Times are seconds, and `quiet_minutes` is 30."""

import json

import pytest
from structlog.testing import capture_logs

from tests.ingest.recorder.watching import API, MAINTENANCE, Watched, at, replica, web
from tests.support.callers import bearer, new_token, refusal
from tests.support.objects import deployment, node, pod_of, workload
from tests.support.service import Client, put, snapshot
from whypod.core.time import format_time
from whypod.notify.notifier import Notifier
from whypod.store.service.outbox import OutboxTables
from whypod.store.store import Store

TOKEN = "a token for alerts only"
CHAT = {"chat": {"type": "slack", "url": "http://127.0.0.1/unused"}}


def alert(name="KubePodNotReady", start=60, status="firing", **labels):
    labels = {"alertname": name, "namespace": "default", **labels}
    fingerprint = "-".join(value for key, value in labels.items() if key != "alertname") + name[-8:]
    return {"status": status, "labels": labels, "startsAt": format_time(at(start)), "fingerprint": fingerprint[-64:]}


class Team:
    """Each request goes to a server that has just started, as after a restart or on another replica."""

    def __init__(self, cluster, access=None, **rule):
        self.cluster, self.store = cluster, cluster.store
        rules = {"team": {"destinations": ["chat"], "events": ["alert"], **rule}}
        self.settings = {"notifications": {"destinations": CHAT, "rules": rules}, "access": access or {}}

    def post(self, moment, *alerts, **options):
        client = Client(self.store, at(moment), **self.settings)
        return client.request("POST", "/alertmanager", json={"version": "4", "alerts": alerts}, **options)

    def notices(self, moment, *alerts, **options):
        self.cluster.commit(moment)
        if alerts:
            assert self.post(moment, *alerts, **options).status_code == 200
        else:
            Notifier(Client(self.store, at(moment), **self.settings).fleet, self.store.outbox, "team").advance()
        return self.queued(moment)

    def queued(self, moment):
        found = []
        while message := self.store.outbox.claim("chat", at(moment), 0):
            self.store.outbox.remove(message)
            found.append(json.loads(message.body))
        return found

    def workloads(self, moment, *alerts, **options):
        return [each["data"]["workloadName"] for each in self.notices(moment, *alerts, **options)]


@pytest.fixture
def prod(sqlite_url):
    with Store.open(sqlite_url) as store, store.writer("prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "prod")
        cluster.begin(web("web-1", MAINTENANCE), API)
        cluster.put(10, *(replica(f"api-{n}", 10, refused="no") for n in range(3)))
        cluster.commit(20)
        yield cluster


def test_all_the_alerts_about_one_workload_get_one_explanation(prod):
    team, pods = Team(prod), [alert(pod=f"api-{n}") for n in range(3)]
    mismatch = alert("KubeDeploymentReplicasMismatch", 7000, deployment="api", pod="kube-state-metrics-1")

    [notice] = team.notices(900, *pods)
    assert notice["lines"][0]["text"].startswith("Deployment default/api in prod: 3 pods have waited")
    assert MAINTENANCE in json.dumps(notice["lines"])
    assert (notice["type"], notice["data"]["alertName"]) == ("alert.explained", "KubePodNotReady")
    assert team.notices(901, *pods) == team.notices(7200, mismatch) == []
    assert team.notices(3 * 86_400, *pods) == []


def test_an_incident_ends_when_its_alerts_have_been_resolved_for_the_quiet_time(prod):
    team = Team(prod)

    assert team.workloads(100, alert(pod="api-0")) == ["api"]
    assert team.workloads(200, alert(pod="api-0", status="resolved")) == []
    assert team.workloads(1900, alert(pod="api-0")) == []
    assert team.workloads(1950, alert(pod="api-1", start=1900)) == []
    assert team.workloads(2000, alert(pod="api-1", start=1900, status="resolved")) == []
    assert team.workloads(3800, alert(pod="api-1", start=3700)) == ["api"]


def test_an_alert_that_begins_again_is_a_new_incident_even_if_no_resolution_came(prod):
    team = Team(prod)

    assert team.workloads(100, alert(deployment="api")) == ["api"]
    assert team.workloads(7200, alert(deployment="api", start=7000)) == ["api"]


def test_daemon_sets_jobs_and_renamed_labels_are_understood(prod):
    nightly = workload("CronJob", "nightly")
    job, agent = workload("Job", "nightly-1", owner=nightly), workload("DaemonSet", "agent")
    prod.put(30, node("plain"), nightly, job, pod_of(job, "nightly-1-a"), agent)
    alerts = (
        alert("KubeDaemonSetNotScheduled", daemonset="agent"),
        alert("KubeJobNotCompleted", job_name="nightly-1"),
        alert(namespace="monitoring", pod="kube-state-metrics-1", exported_namespace="default", exported_pod="api-0"),
        alert("Watchdog"),
    )

    assert Team(prod).workloads(900, *alerts) == ["agent", "nightly", "api"]


def test_a_healthy_workload_is_explained_only_once_it_is_not(prod):
    shop, team = deployment("shop", replicas=1), Team(prod)
    prod.put(30, shop, pod_of(shop, "shop-1", on="web-1"))

    assert team.workloads(100, alert(deployment="shop"), alert(pod="gone")) == []
    prod.delete(110, pod_of(shop, "shop-1"))
    prod.put(110, pod_of(shop, "shop-2"))
    assert team.workloads(200, alert(deployment="shop")) == ["shop"]


def test_stale_data_does_not_call_a_workload_healthy_and_use_up_its_incident(prod):
    shop, team = deployment("shop", replicas=1), Team(prod)
    prod.put(30, shop, pod_of(shop, "shop-1", on="web-1"))
    prod.commit(31)

    team.post(5000, alert(deployment="shop"), alert(deployment="api"))
    [notice] = team.queued(5000)
    assert (notice["data"]["workloadName"], "The data is stale" in notice["lines"][1]["text"]) == ("api", True)
    prod.return_from_outage(6000, web("web-1", MAINTENANCE), shop, pod_of(shop, "shop-2"))
    assert team.workloads(6010, alert(deployment="shop")) == ["shop"]


def test_an_alert_about_an_imported_cluster_is_logged(prod):
    with prod.store.writer("dump", interval=None) as writer:
        writer.commit(snapshot(at(10), API, replica("api-0")))

    with capture_logs() as logs:
        assert Team(prod).notices(30, alert(pod="api-0", cluster="dump")) == []

    assert [each["clusters"] for each in logs if "imported" in each["event"]] == [["dump"]]


def test_a_rule_explains_only_its_own_namespaces(prod):
    assert Team(prod, namespaces=["shop"]).notices(100, alert(pod="api-0"), alert(deployment="api")) == []


@pytest.mark.parametrize("first", ["alert.explained", "workload.stuck"])
def test_a_rule_with_both_events_posts_the_first_and_then_the_recovery(prod, first):
    team = Team(prod, events=["alert", "stuck", "recovered"], recovery_minutes=0)
    steps = [(alert(pod="api-0"),), ()] if first == "alert.explained" else [(), (alert(pod="api-0"),)]

    assert team.notices(30) == []
    assert [each["type"] for n, step in enumerate(steps) for each in team.notices(700 + n, *step)] == [first]
    prod.put(800, *(replica(f"api-{n}", 10, on="web-1") for n in range(3)))
    assert [each["type"] for each in team.notices(810)] == ["workload.recovered"]


def test_of_two_replicas_that_get_an_alert_at_once_one_explains_it(prod, monkeypatch):
    team, advance = Team(prod), OutboxTables.advance

    def overtaken(*arguments):
        monkeypatch.setattr(OutboxTables, "advance", advance)
        assert team.post(20, alert(pod="api-1")).json()["messageCount"] == 1
        advance(*arguments)

    monkeypatch.setattr(OutboxTables, "advance", overtaken)

    assert team.post(20, alert(pod="api-0")).json() == {"alertCount": 1, "messageCount": 0}
    assert len(team.queued(20)) == 1


def test_among_several_clusters_none_is_guessed(prod):
    put(prod.store, "staging", at(10), node("a"))
    team = Team(prod)

    assert team.workloads(30, alert(pod="api-0", cluster="elsewhere")) == []
    assert refusal(team.post(30, alert(pod="api-0"), params={"cluster": "prd"}))[:2] == (404, "NOT_FOUND")
    status, _, message = refusal(team.post(30, alert(pod="api-0"), alert(pod="api-1", cluster="prod")))
    assert (status, "?cluster=NAME" in message, len(team.queued(30))) == (400, True, 1)
    later = alert(pod="api-2", start=90_000, cluster="eu-1")
    assert team.workloads(90_000, later, params={"cluster": "prod"}) == ["api"]


def test_only_the_alerts_token_may_post_and_it_may_do_nothing_else(prod):
    reader = bearer(new_token(prod.store))

    def status(access, headers):
        return Team(prod, access).post(30, headers=headers).status_code

    guarded = {"tokens": True, "alerts_token": TOKEN}
    assert [status(guarded, each) for each in (bearer(TOKEN), reader, {})] == [200, 401, 401]
    assert [status(each, reader) for each in ({"tokens": True}, {"anonymous": True})] == [403, 403]
    assert (
        Client(prod.store, access=guarded).request("GET", "/api/v1/pending", headers=bearer(TOKEN)).status_code == 401
    )


def test_a_body_or_a_set_up_that_cannot_work_is_refused_with_the_cause(prod):
    assert "`startsAt`" in refusal(Team(prod).post(30, {"status": "firing", "labels": {}}))[2]
    assert "the event `alert`" in refusal(Team(prod, events=["stuck"]).post(30))[2]
