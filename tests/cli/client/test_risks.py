"""`whypod risks` with each of its sources, and the background work of a real server."""

import json

import pytest

from tests.advice.risks.helpers import rolling, running
from tests.cli.client.asking import data, manifest, whypod
from tests.scheduler.loading import load
from tests.support.objects import deployment, node
from tests.support.polling import eventually
from tests.support.service import Service
from whypod.cli.commands.questions.risks import KINDS
from whypod.history.risks import RiskKind
from whypod.render.questions.risks import KIND_TITLES

WEB = running(rolling(deployment("web", "shop")), "a")


def test_every_kind_can_be_chosen_and_has_a_title():
    assert list(KINDS) == list(KIND_TITLES) == list(RiskKind.__members__)


@pytest.mark.slow
def test_the_sample_fleet_has_every_kind():
    found = data("risks --demo")
    assert {each["kind"] for each in found["items"]} == set(KINDS)
    assert all(each["fix"] and each["since"] for each in found["items"])


@pytest.mark.slow
def test_an_imported_dump_is_enough_and_one_that_lacks_nodes_gives_no_all_clear(tmp_path, sqlite_url):
    def risks_of(cluster, *objects):
        identified = [{**each, "metadata": {**each["metadata"], "uid": each["metadata"]["name"]}} for each in objects]
        dump = manifest(tmp_path / "dump.yaml", *identified)
        assert whypod(f"import --cluster {cluster} --whole-cluster --database-url", sqlite_url, dump).exit_code == 0
        return whypod(f"risks -A --cluster {cluster} --database-url", sqlite_url)

    tainted = risks_of("tainted", node("a", taints=["x:NoSchedule"]), *WEB)
    assert (tainted.exit_code, tainted.stdout.splitlines()[2]) == (0, "Stranded: Deployment shop/web in tainted")
    sound = risks_of("sound", node("a"), *WEB)
    assert (sound.exit_code, sound.stdout[:16]) == (0, "No risk in sound")
    assert "Not assessed: bare pods" in sound.stdout
    partial = risks_of("partial", *WEB)
    assert (partial.exit_code, partial.stdout[:13]) == (3, "No known risk")
    assert "Not all Node objects of partial are known" in partial.stdout


def test_a_kubeconfig_is_enough_and_a_server_follows_a_taint(control_plane, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    load(control_plane, [node("a"), *WEB])

    def listed():
        answer = service.request("GET", "/api/v1/risks").json()
        return None if answer["unassessedClusters"] else [(each["kind"], each["cause"]) for each in answer["items"]]

    with Service(tmp_path / "log", "--interval=0.2", "--database-url", f"sqlite:///{tmp_path}/whypod.db") as service:
        eventually(lambda: listed() == [])
        control_plane.kubectl("taint", "node", "a", "x:NoSchedule")
        [(kind, cause)] = eventually(lambda: listed())
        assert kind == "STRANDED"
        assert "What changed: taint x:NoSchedule was added to a" in cause
        [direct] = json.loads(whypod("risks -A --direct -o json").stdout)["items"]
        assert (direct["kind"], direct["since"]) == ("STRANDED", None)
        control_plane.kubectl("taint", "node", "a", "x-")
        eventually(lambda: listed() == [])
