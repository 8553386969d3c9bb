"""What no control plane here can stage: autoscalers, and the cases that are left out as noise."""

import pytest

from tests.advice.risks.helpers import advice_by_risk, cron_job, disk, job, rolling, running
from tests.support.autoscalers import (
    autoscaler_status,
    karpenter_node,
    machine_node,
    machine_set,
    node_group,
    node_pool,
)
from tests.support.objects import (
    anti_affinity,
    api_object,
    deployment,
    node,
    node_affinity,
    node_term,
    pod,
    pod_affinity,
    requirement,
    state,
    workload,
)
from whypod.advice.risks.assessor import missing_kinds
from whypod.kube.nodes import ZONE_LABEL
from whypod.kube.virtual_nodes import FARGATE_LABEL

WEB = {"role": "web"}
ELSEWHERE = node("elsewhere", zone="b")
TAINTED = node("a", labels=WEB, taints=["x:NoSchedule"])


def risks(*objects):
    return {(name, kind.name) for name, kind in advice_by_risk(state(*objects))}


def web(*node_names, **options):
    return running(rolling(deployment("web", replicas=len(node_names), nodeSelector=WEB, **options)), *node_names)


@pytest.mark.parametrize(
    ("pool", "expected"),
    [
        ({}, set()),
        # The lost node frees its part of the limit. A rollout loses none.
        ({"limits": {"cpu": "4"}, "used": {"cpu": "4"}}, {"ROLLOUT_DEADLOCK"}),
        ({"taints": ["other:NoSchedule"]}, {"ROLLOUT_DEADLOCK", "NODE_LOSS"}),
    ],
)
def test_a_node_that_karpenter_would_bring_is_a_place(pool, expected):
    cluster = [node_pool("web", labels=WEB, **pool), karpenter_node("a", "web", labels=WEB, zone="a"), ELSEWHERE]
    assert {kind for _, kind in risks(*cluster, *web("a", cpu="3"))} == expected


@pytest.mark.parametrize(("zones", "expected"), [(["a"], {("web", "ZONE_LOSS")}), (["a", "b"], set())])
def test_karpenter_makes_up_for_a_zone_only_if_it_may_use_another(zones, expected):
    pool = node_pool("web", requirement(ZONE_LABEL, "In", *zones), labels=WEB)
    assert risks(pool, karpenter_node("a", "web", labels=WEB, zone="a"), ELSEWHERE, *web("a")) == expected


def test_a_machine_set_replaces_its_node_but_stays_in_its_zone():
    cluster = [machine_set("web", 1, labels=WEB), machine_node("a", "web", labels=WEB, zone="a"), ELSEWHERE]
    assert risks(*cluster, *web("a")) == {("web", "ZONE_LOSS")}


@pytest.mark.parametrize(("max_size", "expected"), [(2, {("web", "ROLLOUT_DEADLOCK")}), (3, set())])
def test_a_node_group_at_its_maximum_gives_no_room_to_surge(max_size, expected):
    nodes = [node(zone, labels=WEB | {"eks.amazonaws.com/nodegroup": "web"}, zone=zone) for zone in "ab"]
    status = autoscaler_status(node_group("web", 2, max_size=max_size))
    assert risks(status, *nodes, *web("a", "b", cpu="3")) == expected


def test_a_taint_put_on_by_hand_strands_nothing_if_new_nodes_come_without_it():
    tainted = karpenter_node("a", "web", labels=WEB, taints=["by-hand:NoSchedule"])
    assert risks(tainted, *web("a")) == {("web", "STRANDED")}
    assert risks(tainted, node_pool("web", labels=WEB), *web("a")) == set()


def test_no_new_node_reaches_a_local_volume():
    cluster = [node_pool("web", labels=WEB), karpenter_node("a", "web", labels=WEB), ELSEWHERE]
    database = running(workload("StatefulSet", "db", claims=["data"]), "a")
    assert risks(*cluster, *disk("data", "kubernetes.io/hostname", "a"), *database) == {("db", "NODE_LOSS")}


def test_a_node_that_has_lost_the_label_of_a_volume_strands_its_pod():
    database = running(workload("StatefulSet", "db", claims=["data"]), "a")
    assert risks(node("a"), ELSEWHERE, *disk("data", "rack", "1"), *database) == {("db", "STRANDED")}


def test_only_the_pods_without_a_place_count_as_stranded():
    nodes = [node("a", labels=WEB, taints=["x:NoSchedule"]), node("b", labels=WEB)]
    [advice] = advice_by_risk(state(*nodes, *web("a", "b", cpu="3"))).values()
    assert advice.cause.startswith("1 of its 2 pods runs, but could not be scheduled again.")


def test_a_pod_that_is_lost_with_the_zone_keeps_nothing_out():
    rack = {"rack": "across-zones"}
    nodes = [node("a1", zone="a"), node("a2", zone="a", labels=rack), node("b", zone="b", labels=rack)]
    shy = running(rolling(deployment("web", affinity=anti_affinity({"app": "noisy"}, "rack"))), "a1")
    assert risks(*nodes, *shy, node("a3", zone="a"), pod("noisy", on="a2", labels={"app": "noisy"})) == set()
    assert risks(*nodes, *shy, node("a3", zone="a"), pod("noisy", on="b", labels={"app": "noisy"})) == {
        ("web", "ZONE_LOSS")
    }


def test_daemons_and_bare_pods_are_left_out():
    assert risks(TAINTED, *running(workload("DaemonSet", "agent"), "a"), pod("p", on="a")) == set()


def test_a_job_is_listed_only_if_it_is_stranded_and_no_fix_restarts_it():
    training = running(job("training", nodeSelector=WEB, cpu="3"), "a")
    assert risks(node("a", labels=WEB, zone="a"), ELSEWHERE, *training) == set()
    for stranding in (TAINTED, node("a", labels=WEB, taints=["nvidia.com/gpu:NoSchedule"]), node("a")):
        [advice] = advice_by_risk(state(stranding, ELSEWHERE, *training)).values()
        assert advice.cause.startswith("Its only pod runs, but could not be scheduled again.")
        assert not [each for each in advice.fix.commands if " job " in each]


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ([TAINTED, ELSEWHERE], "Taint x:NoSchedule is not tolerated"),
        ([ELSEWHERE], "nodeSelector asks for role=web"),
        ([node("a", labels=WEB, cpu="1")], "Requests 2 cpu"),
    ],
)
def test_a_cron_job_is_stranded_if_every_node_rules_out_its_next_run(nodes, cause):
    [advice] = advice_by_risk(state(*nodes, cron_job("backup", nodeSelector=WEB, cpu="2"))).values()
    assert advice.cause.startswith(f"Its next run could not be scheduled. {cause}")


TOLERANT = job("other", tolerations=["x:NoSchedule"])


@pytest.mark.parametrize(
    ("others", "options", "is_listed"),
    [
        pytest.param([], {"suspend": True}, False, id="suspended"),
        pytest.param([node("b"), pod("filler", on="b", cpu="4")], {}, False, id="it only has to wait for room"),
        pytest.param([node("b")], {"affinity": pod_affinity({"app": "later"})}, False, id="or for another pod"),
        pytest.param([node_pool("new")], {}, False, id="Karpenter adds a node"),
        pytest.param([autoscaler_status(node_group("unseen", 0))], {}, False, id="a group at zero may"),
        pytest.param([node("f", labels=dict([FARGATE_LABEL]), taints=["f:NoSchedule"])], {}, False, id="Fargate may"),
        pytest.param([job("other"), running(TOLERANT, "a")[1]], {}, False, id="admission adds the toleration"),
        pytest.param(running(TOLERANT, "a"), {}, True, id="a neighbour has it from its template"),
    ],
)
def test_a_cron_job_has_the_benefit_of_the_doubt(others, options, is_listed):
    found = risks(TAINTED, *others, cron_job("backup", cpu="1", **options))
    assert (("backup", "STRANDED") in found) == is_listed


@pytest.mark.parametrize("kind", ["Cluster", "StrimziPodSet", "CloneSet"])
def test_the_pods_that_a_known_operator_owns_directly_are_assessed(kind):
    owner = deployment("db") | {"apiVersion": "operator.example/v1", "kind": kind}
    objects = [
        ELSEWHERE,
        *disk("data", "kubernetes.io/hostname", "a"),
        pod("db-1", on="a", owner=owner, claims=["data"]),
    ]
    [loss] = advice_by_risk(state(node("a"), *objects)).values()
    assert loss.cause.endswith("Its data (claim data) cannot be reached from another node.")
    [stranded] = advice_by_risk(state(node("a", taints=["x:NoSchedule"]), *objects)).values()
    assert stranded.risk.kind.name == "STRANDED"
    assert not [each for each in stranded.fix.commands if " patch " in each]


@pytest.mark.parametrize(
    ("strategy", "stops"),
    [
        ({"canary": {}}, True),  # 25% of two replicas lets none stop first.
        ({"canary": {"maxUnavailable": 1}}, False),
        ({"blueGreen": {"activeService": "web"}}, True),
        ({"canary": {"steps": [{"setCanaryScale": {"replicas": 1}}]}}, False),
        ({"canary": "unreadable"}, False),
    ],
)
def test_an_argo_rollout_is_played_by_its_own_strategy(strategy, stops):
    rollout = deployment("web", replicas=2, cpu="3") | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}
    rollout["spec"]["strategy"] = strategy
    found = risks(node("a"), node("b"), *running(rollout, "a", "b"))
    assert found == ({("web", "ROLLOUT_DEADLOCK")} if stops else set())


def test_the_only_node_and_the_only_zone_of_a_cluster_are_no_news():
    assert risks(node("a", labels=WEB, zone="a"), *web("a")) == set()
    assert risks(node("a", labels=WEB, zone="a"), node("b", labels=WEB, zone="a"), *web("a")) == set()


def test_the_room_of_a_terminating_pod_counts_as_free():
    nodes = [node(name, labels=WEB) for name in "ab"]
    leaving = pod("old", on="b", cpu="3", metadata={"deletionTimestamp": "2026-03-01T12:00:00Z"})
    assert risks(*nodes, *web("a", cpu="3"), leaving) == set()
    assert len(risks(*nodes, *web("a", cpu="3"), pod("old", on="b", cpu="3"))) == 2


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ({"nodeName": "a"}, "Its template names that node."),
        ({"nodeSelector": {"kubernetes.io/hostname": "a"}}, "Its template names that node."),
        ({"affinity": node_affinity(node_term("metadata.name", "In", "a"))}, "Its template names that node."),
        ({"nodeSelector": {ZONE_LABEL: "a"}}, "Its template selects that zone."),
    ],
)
def test_no_node_is_advised_that_the_template_would_not_select(choice, cause):
    pinned = running(rolling(deployment("web", **choice)), "a")
    [advice] = advice_by_risk(state(node("a", zone="a"), node("a2", zone="a"), ELSEWHERE, *pinned)).values()
    assert advice.cause.endswith(cause)


def test_the_fix_for_a_single_replica_warns_of_its_downtime_and_respects_helm():
    objects = web("a", cpu="3")
    objects[0]["metadata"] |= {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {"meta.helm.sh/release-name": "web"},
    }
    [advice] = advice_by_risk(state(node("a", labels=WEB), *objects)).values()
    assert "since Helm would undo a patch. Its only pod is then down" in advice.fix.description
    assert advice.fix.commands == ()


def test_a_quota_that_was_lowered_below_the_running_pods_stops_any_strategy():
    quota = api_object("ResourceQuota", "pods", spec={"hard": {"pods": "1"}})
    objects = running(rolling(deployment("web", replicas=3), unavailable=1), "a", "a", "a")
    [advice] = advice_by_risk(state(node("a"), quota, *objects)).values()
    assert advice.fix.description == "Raise the quota, or lower its pods' requests."


def test_an_assessment_says_what_it_lacked():
    usual = ("Deployment", "Node", "Pod")
    assert missing_kinds(state(pod("p"), known_kinds=usual)) == ()
    assert missing_kinds(state(pod("p", claims=["data"]), known_kinds=usual)) == (
        "PersistentVolume",
        "PersistentVolumeClaim",
    )
    partial = state(known_kinds=("Node", "Pod"), unreadable={"ResourceQuota": "forbidden"})
    assert missing_kinds(partial) == ("Deployment", "ResourceQuota")
