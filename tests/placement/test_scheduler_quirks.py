"""Where the engine once disagreed with kube-scheduler. Each expected value is what that release really did."""

import pytest

from tests.placement.evaluations import evaluate_new_pod, feasible
from tests.support.objects import (
    anti_affinity,
    budget,
    claim,
    container,
    csi_node,
    node,
    node_affinity,
    node_term,
    pod,
    requirement,
    storage_class,
    volume,
)
from whypod.kube.storage import NO_PROVISIONER
from whypod.placement.message import predicted_message
from whypod.placement.preemption import preempt
from whypod.placement.scores import rank

WEB = {"app": "web"}


def _named(*names):
    return node_affinity(*(node_term("metadata.name", "In", name) for name in names))


def _emptiness(evaluation):
    return next(each.scores.tolist() for each in rank(evaluation).plugins if each.plugin == "NodeResourcesFit")


def _choice(evaluation):
    best = preempt(evaluation, evaluation.filter_input.pod).candidates[0]
    return best.node_name, {victim.pod.name for victim in best.victims}


@pytest.mark.parametrize(("version", "expected"), [("1.33.4", ["a"]), ("1.34.3", [])])
def test_a_negative_namespace_selector_excludes_nothing_since_1_34(version, expected):
    not_blue = {"matchExpressions": [requirement("kubernetes.io/metadata.name", "NotIn", "blue")]}
    new = pod("new", affinity=anti_affinity(WEB, namespaceSelector=not_blue))
    assert (
        feasible(evaluate_new_pod(node("a"), pod("web", "blue", on="a", labels=WEB), new, version=version)) == expected
    )


@pytest.mark.parametrize(("own_rules", "expected"), [({}, ["a", "b"]), (anti_affinity({"app": "none"}), ["b"])])
def test_a_nominated_pod_repels_only_when_the_rule_runs_for_another_reason(own_rules, expected):
    rival = pod("rival", affinity=anti_affinity(WEB), status={"nominatedNodeName": "a"})
    assert (
        feasible(evaluate_new_pod(node("a"), node("b"), rival, pod("new", labels=WEB, affinity=own_rules))) == expected
    )


def test_a_nominated_node_is_tried_although_narrowed_out():
    new = pod("new", cpu="5", affinity=_named("a"), status={"nominatedNodeName": "b"})
    assert predicted_message(evaluate_new_pod(node("a"), node("b"), node("c"), new)) == (
        "0/3 nodes are available: 1 Insufficient cpu, 1 node(s) didn't match Pod's node affinity/selector, "
        "1 node(s) didn't satisfy plugin(s) [NodeAffinity]."
    )


@pytest.mark.parametrize(("version", "message"), [("1.29.4", 'nodeinfo not found for node name "x"'), ("1.31.4", None)])
def test_one_absent_node_among_those_named_stops_an_old_scheduler(version, message):
    assert (
        predicted_message(evaluate_new_pod(node("a"), pod("new", affinity=_named("a", "x")), version=version))
        == message
    )


def test_an_old_scheduler_misses_a_claim_before_it_misses_a_named_node():
    new = pod("new", affinity=_named("a", "x"), claims=["missing"])

    assert predicted_message(evaluate_new_pod(node("a"), new, version="1.29.4")) == (
        '0/1 nodes are available: persistentvolumeclaim "missing" not found.'
    )


def test_an_in_tree_disk_counts_against_the_limit_without_the_migration_annotation():
    new = pod("new", volumes=[{"name": "v", "awsElasticBlockStore": {"volumeID": "vol-1"}}])
    assert feasible(evaluate_new_pod(node("a"), node("b"), csi_node("a", {"ebs.csi.aws.com": 0}), new)) == ["b"]


@pytest.mark.parametrize(("volume_count", "expected"), [(1, []), (2, ["a"])])
def test_a_waiting_claim_that_is_mounted_twice_needs_two_volumes(volume_count, expected):
    storage = [storage_class("local", NO_PROVISIONER), claim("data", storageClassName="local")]
    volumes = [volume(f"v{number}", storageClassName="local") for number in range(volume_count)]
    new = pod("new", volumes=[{"name": name, "persistentVolumeClaim": {"claimName": "data"}} for name in "xy"])
    evaluation = evaluate_new_pod(node("a"), *storage, *volumes, new)
    assert feasible(evaluation) == expected
    assert len(evaluation.rejections) == (not expected)


def test_evicting_one_of_two_holders_frees_a_host_port():
    holders = [pod("low", on="a", host_port=80), pod("high", on="a", host_port=80, priority=99)]
    assert _choice(evaluate_new_pod(node("a"), *holders, pod("new", host_port=80, priority=9))) == ("a", {"low"})


def test_evicting_one_of_two_users_frees_an_exclusive_claim():
    storage = [claim("data", volume="v", mode="ReadWriteOncePod"), volume("v", mode="ReadWriteOncePod")]
    users = [pod(f"on-{name}", on=name, claims=["data"]) for name in "ab"]
    new = pod("new", claims=["data"], priority=9, affinity=_named("b"))
    assert _choice(evaluate_new_pod(node("a"), node("b"), *storage, *users, new)) == ("b", {"on-b"})


@pytest.mark.parametrize(("version", "chosen"), [("1.29.4", "a"), ("1.31.4", "b")])
def test_an_old_scheduler_takes_a_budgets_victim_for_the_most_important(version, chosen):
    placed = [
        pod("guarded-a", on="a", cpu="2", priority=1, labels=WEB),
        pod("other-a", on="a", cpu="2", priority=9),
        pod("guarded-b", on="b", cpu="2", priority=5, labels=WEB),
        pod("other-b", on="b", cpu="2", priority=5),
    ]
    new = pod("new", cpu="4", priority=100)
    assert (
        _choice(evaluate_new_pod(node("a"), node("b"), budget("web", WEB), *placed, new, version=version))[0] == chosen
    )


def test_the_emptiness_score_overlooks_the_new_pods_pod_level_requests():
    new = pod("new", resources={"requests": {"cpu": "2", "memory": "8Gi"}})
    assert _emptiness(evaluate_new_pod(node("a"), node("b"), new)) == [97, 97]


@pytest.mark.parametrize(("version", "expected"), [("1.31.4", [72, 97]), ("1.32.3", [60, 97])])
def test_the_emptiness_score_adds_a_placed_pods_sidecars_since_1_32(version, expected):
    old = pod(
        "old",
        on="a",
        cpu="1",
        memory="0",
        initContainers=[container("side", cpu="2", memory="0", restartPolicy="Always")],
    )
    assert _emptiness(evaluate_new_pod(node("a"), node("b"), old, pod("new"), version=version)) == expected
