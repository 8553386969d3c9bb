"""Each test stores a few moments of a cluster, ten minutes apart and ending now, and asks for the fixes of pod p."""

import json

import pytest

from tests.support.objects import deployment, node, pod, pod_of
from tests.support.service import NOW, Client, put
from whypod.core.time import MINUTE
from whypod.store.store import Store

QUERY = """{ cluster(name: "prod") { pod(namespace: "default", name: "p") { explanation {
    fixes { description risk verified commands patches { jsonPatch } sideEffects { kind nodeNames } } } } } }"""
PAY = {"pool": "pay"}
STUCK, OTHER = pod("p", nodeSelector=PAY), node("other")


@pytest.fixture
def fixes_after(sqlite_url):
    with Store.open(sqlite_url) as store:

        def ask(*moments):
            for ago, objects in enumerate(moments, 1 - len(moments)):
                put(store, "prod", NOW + 10 * MINUTE * ago, *objects)
            return Client(store).query(QUERY)["cluster"]["pod"]["explanation"]["fixes"]

        yield ask


@pytest.mark.parametrize(
    ("afterwards", "command"),
    [
        (node("a", labels=PAY, unschedulable=True), "uncordon a"),
        (node("a"), "label node a pool=pay --overwrite"),
        (node("a", labels={"pool": "web"}), "label node a pool=pay --overwrite"),
    ],
)
def test_a_change_to_a_node_is_undone_first(fixes_after, afterwards, command):
    best = fixes_after([OTHER, node("a", labels=PAY)], [OTHER, afterwards], [OTHER, afterwards, STUCK])[0]
    assert (best["risk"], best["verified"]) == ("MEDIUM", True)
    assert best["commands"][0].endswith(command)
    assert "That undoes the change seen at 11:50 UTC" in best["description"]


def test_removing_a_new_taint_is_less_risky_than_removing_an_old_one_but_opens_the_node(fixes_after):
    tainted = node("a", labels=PAY, taints=["x=y:NoSchedule"])
    fixes = fixes_after([OTHER, node("a", labels=PAY)], [OTHER, tainted, STUCK])
    [undoing] = [fix for fix in fixes if fix["description"].startswith("Remove the taint x=y:NoSchedule from a.")]
    assert (undoing["risk"], undoing["sideEffects"]) == ("MEDIUM", [{"kind": "NODES_OPENED", "nodeNames": ["a"]}])


@pytest.mark.parametrize("new", ["team=b:NoSchedule", "team=a:NoExecute"])
def test_a_changed_taint_is_changed_back_and_not_removed(fixes_after, new):
    stuck = pod("p", nodeSelector=PAY, tolerations=["team=a:NoSchedule"])
    before, after = (node("a", labels=PAY, taints=[taint]) for taint in ("team=a:NoSchedule", new))
    [undoing] = [fix for fix in fixes_after([OTHER, before], [OTHER, after, stuck]) if "undoes" in fix["description"]]
    assert undoing["description"].startswith(f"Change the taint {new} back to team=a:NoSchedule on a.")
    assert (undoing["verified"], undoing["sideEffects"]) == (True, [])
    assert "team=a:NoSchedule" in " ".join(undoing["commands"])


def test_the_taint_of_a_failure_is_not_undone(fixes_after):
    failing = node("a", labels=PAY, taints=["node.kubernetes.io/disk-pressure:NoSchedule"])
    fixes = fixes_after([OTHER, node("a", labels=PAY)], [OTHER, failing, STUCK])
    assert fixes
    assert not any("taint node" in command for fix in fixes for command in fix["commands"])


def test_a_removed_node_is_replaced_before_the_selector_is_dropped(fixes_after):
    fixes = fixes_after([OTHER, node("a", labels=PAY)], [OTHER, STUCK])
    assert fixes[0]["description"] == "Add a node to pool pay, in place of a."
    assert sum(fix["description"].startswith("Add a node") for fix in fixes) == 1


def test_of_a_new_template_only_what_blocks_the_pod_is_put_back(fixes_after):
    old = deployment("web", cpu="1", tolerations=["spot:NoSchedule"])
    new = deployment("web", cpu="40")
    best = fixes_after([OTHER, old], [OTHER, new, pod_of(new, "p")])[0]
    assert best["description"].startswith("Put its requests and limits back as before the change at 12:00 UTC.")
    assert best["verified"]
    path = "/spec/template/spec/containers/0"
    assert json.loads(best["patches"][0]["jsonPatch"]) == [
        {"op": "test", "path": f"{path}/name", "value": "app"},
        {"op": "add", "path": f"{path}/resources/requests", "value": {"cpu": "1"}},
    ]
