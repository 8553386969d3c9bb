"""The recorded spans against what the test really did, through every kind of interruption."""

import os
import signal
import time
from dataclasses import dataclass

from tests.e2e.test_live_clusters import PATIENCE, catch_up, clusters
from tests.support.objects import node, taint
from tests.support.service import Service
from tests.support.waiting import eventually
from whypod.fleet.clock import now
from whypod.kube.base import parse_time

BOUNDS = ("lastSeenAbsentAt", "firstSeenAt", "lastSeenAt", "endedAt")
FIELDS = f"{' '.join(BOUNDS)} endReason addedByManager gaps {{ totalCount }}"
HISTORY = f"""{{
  taintHistory(filter: {{changesOnly: true}}) {{ items {{ mark: taint {{ key }} {FIELDS} }} }}
  labelHistory(filter: {{changesOnly: true}}) {{ items {{ mark: label {{ key }} {FIELDS} }} }}
  gaps {{ items {{ startedAt endedAt }} }}
}}"""


@dataclass
class Stay:
    """Each write happened between the two times."""

    added: tuple[int, int]
    removed: tuple[int, int] | None = None


class Ledger:
    """Puts a taint and a label of one key on the node in one write, with the key as the manager's name."""

    def __init__(self, api):
        self._api = api
        self._standing = set()
        self.stays = {}

    def add(self, key):
        self._standing.add(key)
        self.stays[key] = Stay(self._write(key, "yes"))

    def remove(self, key):
        self._standing.remove(key)
        self.stays[key].removed = self._write(key, None)

    def _write(self, key, value):
        taints = [taint(f"{each}:NoSchedule") for each in sorted(self._standing)]
        patch = {"metadata": {"labels": {key: value}}, "spec": {"taints": taints}}
        headers = {"Content-Type": "application/merge-patch+json"}
        before = now()
        self._api.request("PATCH", "/api/v1/nodes/worker", patch, headers=headers, params={"fieldManager": key})
        return before, now()


def recorded(service, field):
    spans = service.query(HISTORY)[field]["items"]
    for span in spans:
        span.update({bound: parse_time(span[bound]) for bound in BOUNDS if span[bound]})
    by_key = {span["mark"]["key"]: span for span in spans}
    assert len(by_key) == len(spans), "a stay was cut in two"
    return by_key


def stay_between_two_snapshots(service, ledger):
    """On a busy machine a snapshot may fall within the second, so it tries again."""
    key = f"brief-{len(ledger.stays)}"
    catch_up(service, "test")
    ledger.add(key)
    time.sleep(1)
    ledger.remove(key)
    catch_up(service, "test")
    span = recorded(service, "taintHistory")[key]
    return span["lastSeenAt"] == span["firstSeenAt"] and key


def test_interruptions_lose_no_span_and_invent_none(control_plane, tmp_path):
    api = control_plane.api
    api.create(node("worker"))
    ledger = Ledger(api)
    flags = (tmp_path / "whypod.log", "--kubeconfig", control_plane.kubeconfig, "--interval=2")

    with Service(*flags) as service:
        catch_up(service, "test")
        for key in ("throughout", "until-expiry", "until-restart", "until-kill"):
            ledger.add(key)
        brief = eventually(lambda: stay_between_two_snapshots(service, ledger), PATIENCE)

        # A new API server knows no earlier version, so the watch that whypod wakes up with has expired.
        os.killpg(service.process.pid, signal.SIGSTOP)
        try:
            version = api.get("Node", "worker")["metadata"]["resourceVersion"]
            api.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "later"}})
            control_plane.start_apiserver()
            ledger.add("after-expiry")
            ledger.remove("until-expiry")
            watch = api.request("GET", "/api/v1/nodes", params={"watch": "true", "resourceVersion": version})
            assert watch["object"]["reason"] == "Expired"
        finally:
            os.killpg(service.process.pid, signal.SIGCONT)
        catch_up(service, "test")

        control_plane.stop("apiserver")
        eventually(lambda: clusters(service)["test"]["stale"], PATIENCE)
        assert service.query(HISTORY)["gaps"]["items"][0]["endedAt"] is None
        control_plane.start_apiserver()
        ledger.add("after-restart")
        ledger.remove("until-restart")
        catch_up(service, "test")

        # It dies with this write in memory at most.
        ledger.add("before-kill")
        os.killpg(service.process.pid, signal.SIGKILL)

    ledger.add("unseen")
    ledger.remove("unseen")
    ledger.add("while-dead")
    ledger.remove("until-kill")
    with Service(*flags) as service:
        catch_up(service, "test")
        histories = [recorded(service, field) for field in ("taintHistory", "labelHistory")]
        gaps = [[parse_time(at) for at in gap.values()] for gap in service.query(HISTORY)["gaps"]["items"]]

    unseen = ledger.stays.pop("unseen")
    assert any(start < unseen.added[0] and unseen.removed[1] < end for start, end in gaps)
    for spans in histories:
        assert spans.keys() == ledger.stays.keys()
        for key, stay in ledger.stays.items():
            check_span(key, spans[key], stay)
        assert spans[brief]["firstSeenAt"] < spans[brief]["endedAt"]
        assert spans[brief]["gaps"]["totalCount"] == 0
        assert spans["throughout"]["gaps"]["totalCount"] >= 3


def check_span(key, span, stay):
    assert span["lastSeenAbsentAt"] <= stay.added[1], key
    assert span["firstSeenAt"] >= stay.added[0], key
    assert span["endReason"] == ("REMOVED" if stay.removed else None), key
    if stay.removed:
        assert span["lastSeenAt"] <= stay.removed[1], key
        assert span["endedAt"] >= stay.removed[0], key
    # The last two raced with a new watch and with a snapshot.
    managers = {"after-expiry": {None}, "while-dead": {None}, "after-restart": {None, key}, "before-kill": {None, key}}
    assert span["addedByManager"] in managers.get(key, {key}), key
