import json

import pytest

from tests.advice.helpers import explain_p, offered, said
from tests.support.objects import deployment, node, pod, pod_of, workload
from tests.support.service import NOW
from whypod.advice.taint_catalogue import TRANSIENT_CATEGORIES, WELL_KNOWN
from whypod.core.time import format_time

TAINTED = node("a", taints=["dedicated=payments:NoSchedule"])


def of_deployment(*objects, **spec):
    web = deployment("web", **spec)
    return explain_p(*objects, web, pod_of(web, "p"))


@pytest.mark.parametrize(
    ("toleration", "field", "words", "mended"),
    [
        ("dedicated=payments:NoExecute", "effect", "its effect is NoExecute, the taint's is NoSchedule", "NoSchedule"),
        ("dedicated=Payments:NoSchedule", "value", "(letter case differs)", "payments"),
        ("dedicted=payments:NoSchedule", "key", "its key is dedicted", "dedicated"),
    ],
)
def test_a_near_miss_is_named_and_only_its_field_is_changed(toleration, field, words, mended):
    explanation = of_deployment(TAINTED, tolerations=["other:", toleration])
    [finding] = explanation.findings
    assert (finding.code, finding.path) == ("TOLERATION_NEAR_MISS", f"spec.tolerations[1].{field}")
    assert words in finding.message
    best = explanation.fixes[0]
    assert (best.risk.name, best.verified) == ("LOW", True)
    assert [each for each in json.loads(best.patches[0].json_patch) if each["op"] != "test"] == [
        {"op": "replace", "path": f"/spec/template/spec/tolerations/1/{field}", "value": mended}
    ]


def test_a_toleration_without_value_or_operator_is_no_wildcard():
    explanation = of_deployment(TAINTED, tolerations=[{"key": "dedicated", "effect": "NoSchedule"}])
    assert "without operator Exists it matches only an empty value" in said(explanation, "TOLERATION_NEAR_MISS")


def test_a_toleration_that_another_taint_needs_is_left_alone():
    both = node("a", taints=["dedicated=payments:NoSchedule", "dedicated=payments:NoExecute"])
    best = of_deployment(both, tolerations=["dedicated=payments:NoExecute"]).fixes[0]
    assert [operation["path"] for operation in best.patches[0].operations] == ["/spec/template/spec/tolerations/-"]


@pytest.mark.parametrize(
    "key", [each.key.replace("*", "x") for each in WELL_KNOWN if each.category in TRANSIENT_CATEGORIES]
)
def test_a_health_drain_or_startup_taint_is_never_tolerated_or_removed(key):
    agents = [workload("DaemonSet", name) for name in ("cilium", "x-csi-node")]
    [fix] = explain_p(node("a", taints=[f"{key}:NoSchedule"]), *agents, pod("p")).fixes
    assert (fix.verified, fix.patches) == (False, [])
    assert f"Do not tolerate {key}" in fix.description


def test_a_cordon_is_lifted_together_with_its_taint():
    cordoned = node("a", taints=["node.kubernetes.io/unschedulable:NoSchedule"], unschedulable=True)
    explanation = explain_p(cordoned, pod("p"))
    assert offered(explanation) == [("uncordon a", "MEDIUM", True)]
    assert explanation.fixes[0].commands == ["kubectl --context prod uncordon a"]


def test_removing_a_taint_says_who_else_it_lets_in():
    elsewhere = pod("picky", nodeSelector={"pool": "other"})
    explanation = explain_p(TAINTED, node("b", cpu="0"), pod("p", cpu="1"), pod("rival", "shop"), elsewhere)
    [removal] = [fix for fix in explanation.fixes if fix.action.startswith("remove the taint")]
    assert removal.risk.name == "HIGH"
    assert "lets in every other pod" in removal.description
    assert "Pod shop/rival" in removal.description
    assert "picky" not in removal.description


def test_a_taint_that_the_provider_keeps_is_not_offered_for_removal():
    spot = node("a", taints=["kubernetes.azure.com/scalesetpriority=spot:NoSchedule"])
    assert not [fix for fix in explain_p(spot, pod("p")).fixes if "remove" in fix.action]


def test_a_failed_worker_is_repaired_before_the_control_plane_is_opened():
    failed = node("w", taints=[f"node.kubernetes.io/unreachable:{effect}" for effect in ("NoSchedule", "NoExecute")])
    explanation = of_deployment(node("m", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]), failed)
    assert explanation.fixes[0].action.startswith("on w, check the machine")
    assert explanation.node_sets[0].blockers[0].node.name == "w"


@pytest.mark.parametrize(
    ("key", "ages", "advice"),
    [
        ("node.kubernetes.io/not-ready", [45], "wait for the start-up to end: the node joined 45 s ago. If it takes"),
        ("karpenter.sh/unregistered", [10, 45], "wait for the start-up to end: the first of them joined 45 s ago"),
        ("node.kubernetes.io/not-ready", [45, 3600], "repair the node"),
        ("node.kubernetes.io/disk-pressure", [45], "free disk space"),
    ],
)
def test_a_node_that_has_just_joined_is_waited_for_and_not_repaired(key, ages, advice):
    nodes = [node(f"new-{age}", taints=[f"{key}:NoSchedule"]) for age in ages]
    for each, age in zip(nodes, ages, strict=True):
        each["metadata"]["creationTimestamp"] = format_time(NOW - age * 1000)
    fixes = explain_p(*nodes, workload("DaemonSet", "flannel"), pod("p")).fixes
    assert fixes[0].action.partition(", ")[2].startswith(advice)
