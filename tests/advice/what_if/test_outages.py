"""A what-if names the services that drop to zero running replicas."""

import pytest

from tests.advice.what_if.helpers import briefly, on, what_if
from tests.support.objects import budget, deployment, node, pod_of, workload
from whypod.advice.what_if.summary import summarize

NODES = [node("a", labels={"pool": "x"}), node("b", labels={"pool": "x"}), node("c")]


def running(owner, *node_names):
    name = owner["metadata"]["name"]
    return [owner, *(pod_of(owner, f"{name}-{n}", on=each) for n, each in enumerate(node_names))]


def outages(impact):
    return {each.key.name: (each.pod_count, each.comes_back) for each in impact.outages}


def test_only_services_that_lose_every_replica_drop_to_zero():
    objects = [
        *running(deployment("pinned", replicas=2, nodeSelector={"pool": "x"}), "a", "b"),
        *running(deployment("movable"), "a"),
        *running(deployment("spread", replicas=2), "a", "c"),
        *running(workload("Job", "batch"), "a"),
    ]
    impact = what_if([*NODES, *objects], on("a", "b", remove=True))
    assert outages(impact) == {"pinned": (2, False), "movable": (1, True)}
    assert summarize(impact).splitlines()[2:4] == [
        "Deployment default/pinned drops to zero replicas, and no replacement finds a free node.",
        "Deployment default/movable drops to zero replicas until a replacement is up.",
    ]


@pytest.mark.parametrize(("allowed", "expected"), [(1, {}), (2, {"web": (2, True)})])
def test_a_budget_that_holds_the_drain_back_prevents_the_outage(allowed, expected):
    objects = [*running(deployment("web", replicas=2), "a", "a"), budget("web", {"app": "web"}, allowed=allowed)]
    assert outages(what_if([*NODES, *objects], on("a", drain=True))) == expected


@pytest.mark.parametrize(("allowed", "expected"), [(0, {}), (1, {"api": (1, True), "web": (1, True)})])
def test_a_shared_budget_that_only_slows_the_drain_protects_no_single_replica(allowed, expected):
    owners = [deployment(name, labels={"app": name, "team": "shop"}) for name in ("api", "web")]
    objects = [*running(owners[0], "a"), *running(owners[1], "a"), budget("shop", {"team": "shop"}, allowed=allowed)]
    assert outages(what_if([*NODES, *objects], on("a", drain=True))) == expected


def test_a_replica_that_is_replaced_before_the_last_one_leaves_prevents_the_outage():
    objects = running(deployment("web", replicas=2, tolerations=[briefly("late", 600)]), "a", "b")
    changes = on("a", remove=True), on("b", taints=("late:NoExecute",))
    assert outages(what_if([*NODES, *objects], *changes)) == {}


@pytest.mark.parametrize("change", [on("a", drain=True), on("a", taints=("repair:NoExecute",))])
def test_an_unplaced_replacement_is_explained_by_the_other_nodes_and_not_by_the_one_it_left(change):
    others = [node("b", taints=["late:NoSchedule"], cpu="1"), node("c", taints=["late:NoSchedule"], cpu="1")]
    summary = summarize(what_if([node("a"), *others, *running(deployment("web", cpu="2"), "a")], change))
    assert "for web-0: taint late:NoSchedule is not tolerated; requests 2 cpu" in summary
