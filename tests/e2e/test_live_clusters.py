"""`whypod serve` as a process, against real control planes."""

import json
import os
import re
import signal
import subprocess

import pytest

from tests.cli.client.asking import whypod
from tests.ingest.live.test_access import grant
from tests.support.control_plane import write_kubeconfig
from tests.support.objects import IMAGE, claim, container, deployment, node, pod, storage_class
from tests.support.polling import eventually
from tests.support.service import Service
from whypod.core.clock import now
from whypod.core.time import parse_time

PATIENCE = 90
SECRET = "correct-horse-battery-staple"

HISTORY = """{ taintHistory { items {
  id clusterName nodeName nodeUid taint { text }
  lastSeenAbsentAt firstSeenAt lastSeenAt endedAt endReason addedByManager
} } }"""
WAITING = """query ($at: DateTime) { pendingWorkloads(filter: {placed: false}, at: $at) { staleClusters items {
  clusterName kind name pendingPodCount
  explanation {
    verdict summary reportedMessage predictedMessage unchecked { code message }
    groups { blockers { ... on TaintBlocker { taint { key value effect } } } }
  }
} } }"""


@pytest.fixture
def serve(tmp_path):
    def start(kubeconfig, *flags):
        return Service(tmp_path / "whypod.log", "--kubeconfig", kubeconfig, "--interval=0.3", *flags)

    return start


def clusters(service):
    found = service.query("{ clusters { name asOf stale staleReason } }")["clusters"]
    return {cluster["name"]: cluster for cluster in found}


def catch_up(service, *names):
    """Wait until these clusters have a snapshot from after this call."""
    moment = now()

    def caught_up():
        known = clusters(service)
        assert all(known[name]["asOf"] and parse_time(known[name]["asOf"]) > moment for name in names), known

    eventually(caught_up, PATIENCE)


def waiting(service, **variables):
    return service.query(WAITING, **variables)["pendingWorkloads"]


def spans(service):
    return service.query(HISTORY)["taintHistory"]["items"]


def test_taint_is_the_cause_and_its_history_outlives_a_restart(
    control_plane, start_control_plane, empty_database_url, serve, tmp_path
):
    other = start_control_plane()
    for plane in (control_plane, other):
        plane.api.create(node("worker"))
    control_plane.start_controllers()
    control_plane.start_scheduler()
    kubeconfig = write_kubeconfig(tmp_path / "kubeconfig", control_plane, other)
    flags = (kubeconfig, "--all-contexts", "--database-url", empty_database_url)

    with serve(*flags) as service:
        assert clusters(service).keys() == {"test", "other"}, "they are listed before their first snapshots"
        catch_up(service, "test", "other")
        before_tainting = now()
        control_plane.kubectl("taint", "node", "worker", "dedicated=payments:NoSchedule")
        after_tainting = now()
        control_plane.kubectl("create", "deployment", "api", f"--image={IMAGE}", "--replicas=2")

        def stuck():
            items = waiting(service)["items"]
            assert [item["pendingPodCount"] for item in items] == [2]
            assert items[0]["explanation"]["reportedMessage"]
            return items[0]

        workload = eventually(stuck, PATIENCE)
        stuck_at = clusters(service)["test"]["asOf"]
        explanation = workload["explanation"]
        taint = {"key": "dedicated", "value": "payments", "effect": "NO_SCHEDULE"}
        assert (workload["clusterName"], workload["kind"], workload["name"]) == ("test", "Deployment", "api")
        assert explanation["verdict"] == "UNSCHEDULABLE"
        assert explanation["groups"] == [{"blockers": [{"taint": taint}]}]
        assert "dedicated=payments:NoSchedule" in explanation["summary"]
        assert explanation["reportedMessage"].startswith(explanation["predictedMessage"])

        before_untainting = now()
        control_plane.kubectl("taint", "node", "worker", "dedicated-")
        after_untainting = now()
        eventually(lambda: spans(service)[0]["endedAt"] and not waiting(service)["items"], PATIENCE)
        [span] = history = spans(service)
        assert (span["clusterName"], span["nodeName"]) == ("test", "worker")
        assert span["nodeUid"] == control_plane.api.get("Node", "worker")["metadata"]["uid"]
        assert (span["endReason"], span["addedByManager"]) == ("REMOVED", "kubectl-taint")
        # Each write happened while its kubectl ran, so true bounds must reach into that time.
        absent, first, last, ended = (
            parse_time(span[bound]) for bound in ("lastSeenAbsentAt", "firstSeenAt", "lastSeenAt", "endedAt")
        )
        assert absent < first <= parse_time(stuck_at) <= last < ended
        assert absent < after_tainting
        assert first >= before_tainting
        assert last < after_untainting
        assert ended >= before_untainting
        assert service.stop() == 0

    with serve(*flags) as service:
        catch_up(service, "test", "other")
        assert spans(service) == history
        [then] = waiting(service, at=stuck_at)["items"]
        assert then["explanation"]["groups"] == explanation["groups"]

        other.stop("apiserver")
        eventually(lambda: "refused" in (clusters(service)["other"]["staleReason"] or ""), PATIENCE)
        control_plane.kubectl("cordon", "worker")
        cordoned = '{ cluster(name: "test") { node(name: "worker") { cordoned } } }'
        eventually(lambda: service.query(cordoned)["cluster"]["node"]["cordoned"], PATIENCE)
        eventually(lambda: waiting(service)["staleClusters"] == ["other"], PATIENCE)
        assert "Traceback" not in service.output


def test_env_value_never_reaches_the_database(control_plane, serve, tmp_path):
    leaky = [container(env=[{"name": "PASSWORD", "value": SECRET}], args=[SECRET], command=[SECRET])]
    objects = [node("worker"), pod("bare", containers=leaky), deployment("api", containers=leaky)]
    manifest = tmp_path / "manifest.json"
    manifest.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    # `apply` also copies the whole manifest into an annotation.
    control_plane.kubectl("apply", "-f", manifest)
    dump = control_plane.kubectl("get", "nodes,pods,deployments", "-A", "-o", "json")
    database = ("--database-url", f"sqlite:///{tmp_path}/data/whypod.db")
    (tmp_path / "data").mkdir()

    with serve(control_plane.kubeconfig, *database) as service:
        catch_up(service, "test")
        control_plane.api.create(pod("watched", containers=leaky))
        assert whypod("import - --cluster=dumped", *database, input=dump).exit_code == 0
        assert whypod("import --cluster=written", manifest, *database).exit_code == 0
        eventually(lambda: sum(item["pendingPodCount"] for item in waiting(service)["items"]) == 4, PATIENCE)
        stored = b"".join(path.read_bytes() for path in (tmp_path / "data").iterdir())

    assert SECRET in dump
    assert IMAGE.encode() in stored, "specs are stored as text, so a search can find what is in them"
    assert SECRET.encode() not in stored
    assert SECRET not in service.output


def test_what_rbac_forbids_is_stale_or_unchecked(control_plane, serve):
    for obj in (node("worker"), storage_class("fast"), claim("data", storageClassName="fast")):
        control_plane.api.create(obj)
    control_plane.api.create(pod("plain"))
    control_plane.api.create(pod("stateful", claims=["data"]))

    def explanations():
        return {item["name"]: item["explanation"] for item in waiting(service)["items"]}

    def verdicts():
        return {name: explanation["verdict"] for name, explanation in explanations().items()}

    with serve(control_plane.reader_kubeconfig) as service:
        eventually(lambda: "403" in clusters(service)["test"]["staleReason"], PATIENCE)
        assert waiting(service) == {"staleClusters": ["test"], "items": []}

        grant(control_plane, without=["persistentvolumeclaims"])
        eventually(lambda: verdicts() == {"plain": "SCHEDULABLE", "stateful": "UNKNOWN"}, PATIENCE)
        unchecked = explanations()["stateful"]["unchecked"]
        assert {each["code"] for each in unchecked} == {"KIND_UNREADABLE"}
        assert any('cannot list resource "persistentvolumeclaims"' in each["message"] for each in unchecked)


def test_scores_of_a_placed_pod_are_from_before_its_binding(control_plane, serve):
    control_plane.api.create(node("large", cpu="16"))
    control_plane.api.create(node("small", cpu="4"))
    control_plane.start_scheduler()
    question = """{ cluster(name: "test") { pod(namespace: "default", name: "api") { nodeName explanation {
      verdict choice { beforeBinding actual { nodeName rank } nodes { nodeName } }
    } } } }"""

    with serve(control_plane.kubeconfig) as service:
        catch_up(service, "test")
        control_plane.api.create(pod("api", cpu="2"))
        eventually(lambda: control_plane.api.get("Pod", "api")["spec"].get("nodeName") == "large", PATIENCE)
        catch_up(service, "test")
        # Placed again now, it would prefer the other node.
        control_plane.api.create(pod("hog", on="large", cpu="14", memory="12Gi"))
        pods = '{ cluster(name: "test") { pods { totalCount } } }'
        eventually(lambda: service.query(pods)["cluster"]["pods"]["totalCount"] == 2, PATIENCE)
        explanation = service.query(question)["cluster"]["pod"]["explanation"]

    assert explanation["verdict"] == "PLACED"
    assert explanation["choice"] == {
        "beforeBinding": True,
        "actual": {"nodeName": "large", "rank": 1},
        "nodes": [{"nodeName": "large"}, {"nodeName": "small"}],
    }


def test_collector_holds_its_cluster_is_restarted_and_dies_with_its_parent(control_plane, serve):
    def collector_id():
        refusal = whypod("import - --cluster=test", input=json.dumps(node("imported")))
        assert refusal.exit_code == 1
        return int(re.search(r"being written by a collector \(process (\d+)", refusal.stderr)[1])

    def is_alive(process_id):
        status = subprocess.run(["ps", "-o", "stat=", "-p", str(process_id)], capture_output=True, text=True).stdout
        return status.strip()[:1] not in ("", "Z")

    with serve(control_plane.kubeconfig) as service:
        catch_up(service, "test")
        first = collector_id()
        os.kill(first, signal.SIGKILL)
        eventually(lambda: "started again" in service.output, PATIENCE)
        catch_up(service, "test")
        second = collector_id()
        assert second not in (first, service.process.pid)
        assert is_alive(second)

        os.kill(service.process.pid, signal.SIGKILL)
        eventually(lambda: not is_alive(second), PATIENCE)
