import pytest

from tests.advice.helpers import explain, explain_p, said
from tests.support.objects import anti_affinity, deployment, node, pod, pod_of
from whypod.advice.summary import summarize
from whypod.advice.summary.short_cause import short_cause

QUEUE = deployment("queue", affinity=anti_affinity({"app": "queue"}))
TAINTED = node("a", taints=["x:NoSchedule"], cpu="1")
POOLS = [
    *(node(f"{pool}-{n}", labels={"pool": pool}, cpu="1") for pool in ("web", "data", "batch") for n in range(2)),
    node("pay", labels={"pool": "payments"}, taints=["pci:NoSchedule", "audit:NoSchedule"]),
]


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([node("a"), node("b"), pod("p", claims=["uploads"])], "Claim uploads does not exist."),
        ([TAINTED, pod("p", claims=["uploads"])], "Claim uploads does not exist (with 1 more cause)."),
        ([TAINTED, pod("p")], "Taint x:NoSchedule is not tolerated (on 1 node)."),
        ([TAINTED, pod("p", cpu="2")], "Taint x:NoSchedule is not tolerated (on 1 node, with 1 more cause)."),
        (
            [node("a"), QUEUE, pod_of(QUEUE, "q", on="a"), pod_of(QUEUE, "p")],
            "Its anti-affinity against app=queue rules out sharing a node with pod default/q (on 1 node).",
        ),
        (
            [*POOLS, pod("p", nodeSelector={"pool": "payment"})],
            "No node has pool=payment: nodes have pool=payments, not payment (probably a typo).",
        ),
    ],
)
def test_it_begins_with_the_cause_and_counts_only_other_causes(objects, cause):
    assert short_cause(explain_p(*objects)) == cause


def test_what_remains_after_a_typo_is_that_of_the_meant_nodes():
    summary = summarize(explain_p(*POOLS, pod("p", nodeSelector={"pool": "payment"}, cpu="2")))
    assert "Even with that mended, on pay: taint" in summary


@pytest.mark.parametrize(("value", "is_near"), [("search", False), ("payment", True)])
def test_a_toleration_for_another_pool_is_no_near_miss(value, is_near):
    nodes = [node(team, taints=[f"dedicated={team}:NoSchedule"], cpu="1") for team in ("search", "payments")]
    explanation = explain_p(*nodes, pod("p", tolerations=[f"dedicated={value}:NoSchedule"], cpu="2"))
    assert said(explanation, "TOLERATION_NEAR_MISS").count("nearly matches") == is_near


def test_pods_that_fail_on_their_named_node_are_not_blamed_on_the_controller():
    probe = deployment("probe", nodeName="a", cpu="150m")
    explanation = explain(probe, node("a"), node("b"), pod("hog", on="a", cpu="3900m"))
    assert short_cause(explanation) == "It lacks 1 pod. Its template has nodeName: a, where each new pod fails."
    assert explanation.fixes[0].action.startswith("drop nodeName a")


def test_the_values_that_exist_begin_with_the_near_miss():
    explanation = explain_p(*POOLS, pod("p", nodeSelector={"pool": "payment"}))
    assert "with the values payments, " in said(explanation, "SELECTOR_MATCHES_NOTHING")


@pytest.mark.parametrize(
    "taint",
    [
        "virtual-kubelet.io/provider=azure:NoSchedule",
        "eks.amazonaws.com/compute-type=fargate:NoSchedule",
        "node-role.kubernetes.io/control-plane:NoSchedule",
        "dedicated=search:NoSchedule",
    ],
)
def test_it_names_the_full_node_and_not_one_that_is_kept_for_others(taint):
    explanation = explain_p(node("v", taints=[taint]), node("real"), pod("hog", on="real", cpu="4"), pod("p", cpu="2"))
    assert short_cause(explanation) == "Requests 2 cpu, with 0 free of 4 (on 1 node)."
